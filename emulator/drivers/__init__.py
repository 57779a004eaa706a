"""Stand-ins for a phone's drivers, which compute for real and can be told to misbehave."""

from edgeemulator.drivers.build import build_library
from edgeemulator.drivers.gpu import install_gpu
from edgeemulator.drivers.nnapi import Accelerator, Latency, install_nnapi

__all__ = [
    "Accelerator",
    "Latency",
    "build_library",
    "install_gpu",
    "install_nnapi",
]
