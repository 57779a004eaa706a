from pathlib import Path

import pytest

from edgeemulator.runtime import LOCK_NAME, Sources, installed_sources
from edgeemulator.runtime.archives import build_archives
from edgeemulator.runtime.cpython import Python
from support.devices import connection_to, run_edge
from support.phones import attached_phones

pytestmark = pytest.mark.phone

DEBIAN_PYTHON = Path("/usr/bin/python3")
PROBE = """
import ctypes, hashlib, importlib.util, os, platform, sys, sysconfig, _hashlib
assert sys.platform == "android" and platform.system() and sysconfig.get_config_var("LDLIBRARY").endswith(".so")
assert not hasattr(os, "memfd_create") and importlib.util.find_spec("pytest") is None
try:
    import _multiprocessing
except ImportError:
    print("as on Android")
"""


def probe(tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    return run_edge("exec", tmp_path / "probe.py").stdout.strip()


def test_the_phones_python_lacks_what_androids_lacks(shared_phone, tmp_path):
    assert probe(tmp_path) == "as on Android"
    assert not list(shared_phone.phone.data_folder.rglob("libcrypto.so"))


@pytest.mark.optin
@pytest.mark.skipif(not DEBIAN_PYTHON.exists(), reason="Debian's python3 is not installed")
def test_a_python_with_no_libpython_serves(tmp_path, monkeypatch, small_model):
    """As on a fresh Debian, where that library is a package of its own."""
    monkeypatch.setattr(Python, "shared_library", None)
    build_archives(
        Sources(DEBIAN_PYTHON.resolve(), None, installed_sources().litert, None), tmp_path / "a/b", LOCK_NAME
    )
    monkeypatch.setenv("EDGE_RUNTIME_LOCK", str(tmp_path / "a/b" / LOCK_NAME))
    with attached_phones() as lab:
        with connection_to() as connection:
            assert connection.info.launch == "trampoline"
        assert list(lab.phones[0].data_folder.rglob("lib/python"))
        assert (
            run_edge("compare", small_model, "--backend", "cpu", "--json").json["results"][0]["verdict"]
            == "pass"
        )
