"""Stand-ins for a phone's drivers, which compute for real and can be told to misbehave."""

from edgeemulator.drivers.build import build_library
from edgeemulator.drivers.gpu import install_gpu
from edgeemulator.drivers.nnapi import Accelerator, Latency, configure_nnapi, install_nnapi, nnapi_files

__all__ = [
    "Accelerator",
    "Latency",
    "build_library",
    "configure_nnapi",
    "install_gpu",
    "install_nnapi",
    "nnapi_files",
]
