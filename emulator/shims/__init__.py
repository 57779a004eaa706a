"""Small native files that let programs for Android run on glibc. `device_payload/build.py` builds them."""

from pathlib import Path

BUILT = Path(__file__).parent / "built"

# A library whose Py_BytesMain becomes the executable named PYTHON_EXEC_TARGET in its own folder.
PYTHON_EXEC_LIBRARY = BUILT / "libpython_exec.so"
PYTHON_EXEC_TARGET = "python"
