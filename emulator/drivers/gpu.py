"""The stand-in for the classic GPU delegate, which has no Linux build."""

from pathlib import Path

from edgeemulator.drivers.build import install_library


def install_gpu(folder: Path, *, has_opencl: bool = True) -> Path:
    """Put the library in a folder. Without OpenCL it falls back to OpenGL, as the real one does."""
    library = install_library("gpu", folder)
    marker = library.with_name(f"{library.name}.no-opencl")
    if has_opencl:
        marker.unlink(missing_ok=True)
    else:
        marker.touch()
    return library
