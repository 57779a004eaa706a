"""Running a user's Python script on a device, with `edgeagent` and numpy."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO

from edgeagent.atomic import staged_file
from edgeagent.errors import EdgeError, InputError, LinkError
from edgeagent.plan import Config, Part, Plan
from edgeagent.protocol import Header
from edgeagent.service.script_ops import CHUNK_BYTES
from edgehost.backends import candidates
from edgehost.device.connected import Device
from edgehost.options import Options, PathLike

TIMED_OUT = 124  # As the `timeout` command exits.


@dataclass(frozen=True)
class Script:
    """A script, its arguments, and the files that lie beside it on the device, by their names there."""

    name: str
    arguments: tuple[str, ...]
    files: dict[str, Path]

    @classmethod
    def gather(cls, path: PathLike, arguments: Sequence[str] = (), push: Sequence[PathLike] = ()) -> Script:
        """Raises InputError for a file that is missing, before any device is touched."""
        script = Path(path)
        if not script.is_file():
            raise InputError(f"There is no script {script}. Give the path of a Python file.")
        files = {script.name: script}
        for given in map(Path, push):
            if not given.exists():
                raise InputError(f"Cannot push {given}: it does not exist. Check the path.")
            name = _name_on_device(given)
            for file in sorted(given.rglob("*")) if given.is_dir() else [given]:
                there = (name / file.relative_to(given).as_posix()).as_posix()
                if file.is_file() and not files.setdefault(there, file).samefile(file):
                    raise InputError(
                        f"{files[there]} and {file} would both be {there} on the device. Rename one."
                    )
        return cls(script.name, tuple(arguments), files)


def run_script(
    device: Device, script: Script, options: Options, out: PathLike | None, stdout: BinaryIO, stderr: BinaryIO
) -> int:
    """Returns the exit status as a shell would. The files that the script writes are copied to `out`."""
    configs = [Config("cpu"), Config("numpy")]
    if options.backend or options.runtime != "litert" or options.flex_library:
        configs += [
            found.config for found in candidates(device, replace(options, backend=options.backend or "cpu"))
        ]
    folders = device.connection.folders(Plan("", tuple(map(Part, configs))))
    device.link.ask("script.begin")
    try:
        _push(device, script.files)
        environment = device.environment(folders, cache=False)
        device.link.ask(
            "script.start", script=script.name, arguments=script.arguments, environment=environment
        )
        ending = _follow(device, {"stdout": stdout, "stderr": stderr}, options.timeout)
        if ending is None:
            device.progress.note(f"{script.name} ran for over {options.timeout:g} s, and was stopped.")
            return TIMED_OUT
        if out is not None:
            _pull(device, ending["written"], Path(out))
        elif ending["written"]:
            device.progress.note(
                f"{script.name} wrote {len(ending['written'])} file(s). Give --out DIR to keep them."
            )
        code = int(ending["exit_code"])
        if code < 0:
            device.progress.note(f"{script.name} died of signal {-code} on {device.name}.")
        return 128 - code if code < 0 else code
    finally:
        with suppress(LinkError):
            device.link.ask("script.end")


def _name_on_device(path: Path) -> PurePosixPath:
    """A path below the current folder keeps its place, so that the script can name it as it would here."""
    is_below = not path.anchor and ".." not in path.parts
    return PurePosixPath(path.as_posix() if is_below else Path(os.path.abspath(path)).name)


def _push(device: Device, files: dict[str, Path]) -> None:
    total = sum(path.stat().st_size for path in files.values())
    with device.progress.task(f"Sending files to {device.name}", total, in_bytes=True) as advance:
        for name, path in files.items():
            with open(path, "rb") as file:
                while True:
                    chunk = file.read(CHUNK_BYTES)
                    device.link.call("script.put", [chunk], name=name)
                    advance(len(chunk))
                    if len(chunk) < CHUNK_BYTES:
                        break


def _follow(device: Device, streams: dict[str, BinaryIO], timeout_s: float | None) -> Header | None:
    """Pass the script's output on until it ends. None: it ran out of time."""
    deadline = time.monotonic() + (timeout_s or float("inf"))
    while time.monotonic() < deadline:
        reply, data = device.link.call("script.poll")
        if "exit_code" in reply and "written" in reply:
            return reply
        if stream := streams.get(reply.get("stream", "")):
            stream.write(data)
            stream.flush()
    return None


def _pull(device: Device, names: Sequence[str], out: Path) -> None:
    for name in names:
        # Windows' rules are the stricter: a backslash or a drive letter leads out of a folder too.
        path = PureWindowsPath(name)
        if path.anchor or not path.parts or ".." in path.parts:
            device.progress.note(f"Left {name!r} behind: its name leads out of {out}.")
            continue
        try:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            with staged_file(out / name) as file:
                while chunk := device.link.call("script.get", name=name, offset=file.tell())[1]:
                    file.write(chunk)
        except EdgeError:
            raise
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot write {name[:200]!r} in {out}: {error}. Check the name and the folder."
            ) from None
