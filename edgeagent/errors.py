"""The failures that users are told about. The type says whose fault it is, and so the exit status."""

from typing import Any


class EdgeError(Exception):
    """A failure whose message names the thing, the cause and the next step."""

    exit_status = 1

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.details = details  # The same facts as data. They cross the wire with the message.


class InputError(EdgeError, ValueError):
    """Bad usage or a bad input file. Retrying cannot help."""

    exit_status = 2


class ModelError(InputError):
    """The file is not a model that can be read."""


class DeviceError(EdgeError):
    """The device cannot do what was asked, until something on it is put right."""

    exit_status = 3


class LinkError(DeviceError):
    """The link to the device was lost. Retrying may help."""


class Unsupported(EdgeError, RuntimeError):
    """A backend is missing, refused the model, took none of its nodes or failed to run it."""


class Cancelled(EdgeError, RuntimeError):
    """An inference was stopped on request. The interpreter can run again."""


class NotAllocated(InputError, RuntimeError):
    """An interpreter was used before `allocate_tensors`. LiteRT raises either base class, by the method."""


class WorkerError(EdgeError, RuntimeError):
    """A worker ended without answering. Its details are `exit_code`, `signal` and `log`."""


class WorkerCrash(WorkerError):
    """The worker died; the message holds the signal and its last log lines."""


class WorkerTimeout(WorkerError):
    """The worker hung and was killed."""


class MissingPart(DeviceError):
    """A job needs the runtime part that the detail `part` names. The host installs it and asks again."""


class DamagedPart(DeviceError):
    """A runtime part's files are not those of its manifest. The host packs it anew and sends it again."""


class DamagedRecord(DeviceError):
    """A deployment's record cannot be read. Unlike one that a newer edge wrote, the next deploy replaces it."""
