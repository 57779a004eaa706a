"""The Python API. Methods take the command line's options as keywords, with `_` for `-`."""

import os
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from edgeagent.delegates import Kernel
from edgeagent.errors import InputError
from edgehost.device.connected import Device
from edgehost.job import Job
from edgehost.options import Options, PathLike
from edgehost.progress import Progress
from edgehost.results import Report
from edgehost.transport import find_transports

if TYPE_CHECKING:
    from edgehost.device.remote import RemoteInterpreter
    from edgehost.run import RunReport


class Phone(Device):
    """A phone, a board or this computer. Close it, or use it in a `with` block."""

    def deploy(
        self, model: PathLike, name: str | None = None, package: str | None = None, **options: Any
    ) -> Report:
        """Try the backends, and install the fastest one that passes."""
        from edgehost.deploy import deploy, deployment_name
        from edgehost.verify import Checker

        job = Job.load(model, Options.of(options))
        with Checker(job) as checker:
            return deploy(self, job, checker, deployment_name(job, name), package)

    def compare(self, model: PathLike, **options: Any) -> Report:
        """Check each backend's outputs against the reference."""
        from edgehost.verify import Checker
        from edgehost.verify.compare import compare

        with Checker(Job.load(model, Options.of(options))) as checker:
            return compare(self, checker.start())

    def diagnose(
        self,
        model: PathLike,
        out: PathLike | None = None,
        fix: PathLike | None = None,
        layers: bool = False,
        **options: Any,
    ) -> Report:
        """Find the operators at fault. `out` receives models that show them, and `fix` the repaired model."""
        from edgehost.diagnose.command import Diagnosis
        from edgehost.verify import Checker

        with Checker(Job.load(model, Options.of(options))) as checker:
            return Diagnosis(checker.start(), out, fix, layers).run(self)

    def bench(self, *models: PathLike | Sequence[PathLike], **options: Any) -> Report:
        """Time each model, or those of a .toml sweep file, on each backend, with its verdict."""
        from edgehost.bench.entries import entries_of
        from edgehost.bench.sweep import Sweep

        paths = [
            path for item in models for path in ([item] if isinstance(item, str | os.PathLike) else item)
        ]
        with Sweep(entries_of(paths, options)) as sweep:
            return sweep.on_device(self)

    def run(
        self, name_or_model: PathLike, inputs: Any, out: PathLike | None = None, **options: Any
    ) -> RunReport:
        """Stream inputs through the device. Without `out`, the report's `outputs` holds the arrays."""
        from edgehost.run import run

        return run(self, name_or_model, out, Options.of({"inputs": inputs, **options}))

    @cached_property
    def dropped_kernels(self) -> list[Kernel]:
        """Of interpreters that were collected, which may happen mid-request. The next one closes them."""
        return []

    def interpreter(
        self, model_path: PathLike | None = None, model_content: bytes | None = None, **options: Any
    ) -> RemoteInterpreter:
        """A `tf.lite.Interpreter` whose model runs on this device. It takes that class's keywords too."""
        from edgehost.device.remote import RemoteInterpreter

        return RemoteInterpreter(self, model_path, model_content, **options)

    def status(self) -> list[dict[str, Any]]:
        """The deployments on this device."""
        from edgehost.deploy.manage import status

        return status(self).deployments

    def rollback(self, name: str) -> dict[str, Any]:
        """Go back to the previous version, and return it."""
        from edgehost.deploy.manage import rollback

        return rollback(self, name).deployments[0]

    def remove(self, name: str) -> None:
        from edgehost.deploy.manage import remove

        remove(self, name)

    def clean(self) -> None:
        """Remove all of edge's files, and disconnect."""
        self.connection.erase()


def connect(device: str | None = None, progress: Progress | None = None) -> Phone:
    """`device` is a serial, `local` or `ssh://user@host`. Default: ANDROID_SERIAL, else the only phone."""
    transports = find_transports([device] if device else [])
    if len(transports) != 1:
        names = ", ".join(transport.name for transport in transports)
        raise InputError(f"`connect` takes one device, but {device!r} means {names}. Name one.")
    return Phone(transports[0], progress)
