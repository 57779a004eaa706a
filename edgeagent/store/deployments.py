"""Deployments: a name, its versions, and the script that runs the current one.

The script names its version, and nothing else does. So one rename switches the host and the script together.
"""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from edgeagent.atomic import staged_file
from edgeagent.errors import DamagedRecord, DeviceError, InputError
from edgeagent.store.folder import Folder

FORMAT = 1
KEPT_VERSIONS = 5
SCRIPT = "run.cmd" if sys.platform == "win32" else "run"
LAUNCH_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH")

# A version is another's equal if these are. The rest of a record is what was measured, and when.
_IDENTITY = ("plan", "folders", "launcher", "variables")

Record = dict[str, Any]


def read_record(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        version = record["format"]
    except (ValueError, KeyError, TypeError, FileNotFoundError):
        raise DamagedRecord(f"The record {path} is damaged. Deploy the model again.") from None
    if version > FORMAT:
        raise DeviceError(f"A newer edge wrote {path}, in format {version}. Upgrade edge to use it.")
    return record


class Deployments:
    """Call the methods that change anything inside `Folder.changing`."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def all(self) -> list[Record]:
        scripts = sorted(self._folder.deployments.glob(f"*/{SCRIPT}"))
        return [self._current(script.parent) for script in scripts]

    def current(self, name: str) -> Record:
        return self._current(self._existing(name))

    def find(self, name: str) -> Record | None:
        return self._intact_current(self._home(name))

    def models(self) -> set[str]:
        """The hashes that any version of any deployment mentions, whatever its format."""
        texts = (path.read_text("ascii", "replace") for path in self._folder.deployments.glob("*/*.json"))
        return {found for text in texts for found in re.findall(r"\b[0-9a-f]{64}\b", text)}

    def install(self, record: Record, launcher: list[str]) -> tuple[Record, bool]:
        """Make this the current version. Returns it, and whether it is a new one."""
        home = self._home(record["name"])
        home.mkdir(exist_ok=True)
        variables = {name: os.environ[name] for name in LAUNCH_VARIABLES if name in os.environ}
        record = {"format": FORMAT, **record, "launcher": launcher, "variables": variables}
        current = self._intact_current(home)
        is_new = current is None or any(current[key] != record[key] for key in _IDENTITY)
        if current and not is_new:
            record |= {key: current[key] for key in ("version", "previous", "created")}
        else:
            version = max(_versions(home), default=0) + 1
            record |= {"version": version, "previous": current and current["version"], "created": time.time()}
        self._write(home / f"{record['version']}.json", json.dumps(record, indent=1))
        self._switch(home, record)
        kept = self._history(home, record)[:KEPT_VERSIONS]
        for version in set(_versions(home)) - set(kept):
            (home / f"{version}.json").unlink()
        return self._current(home), is_new

    def rollback(self, name: str) -> Record:
        home = self._existing(name)
        history = self._current(home)["history"]
        if len(history) < 2:
            raise InputError(
                f"{name!r} has no earlier version on this device. Deploy the model that you want."
            )
        self._switch(home, read_record(home / f"{history[1]}.json"))
        return self._current(home)

    def remove(self, name: str) -> None:
        doomed = self._folder.staging / os.urandom(8).hex()
        os.replace(self._existing(name), doomed)
        shutil.rmtree(doomed)

    def _home(self, name: str) -> Path:
        """A plain name is its folder's. Any other is made safe for every file system, and kept apart."""
        plain = re.sub(r"[^a-z0-9_.-]+", "_", name.lower())[:80].strip(".-")
        digest = hashlib.sha256(name.encode(errors="surrogatepass")).hexdigest()[:12]
        return self._folder.deployments / (name if name and name == plain else f"{plain}+{digest}")

    def _existing(self, name: str) -> Path:
        if (self._home(name) / SCRIPT).exists():
            return self._home(name)
        import difflib

        close = difflib.get_close_matches(name, [record["name"] for record in self.all()], 1)
        advice = f"Did you mean {close[0]!r}?" if close else "`edge status` lists the deployments."
        raise InputError(f"Nothing named {name!r} is deployed on this device. {advice}")

    def _current(self, home: Path) -> Record:
        found = re.search(rb"edge version (\d+)", (home / SCRIPT).read_bytes())
        record = read_record(home / f"{int(found[1]) if found else 0}.json")
        return {**record, "script": str(home / SCRIPT), "history": self._history(home, record)}

    def _intact_current(self, home: Path) -> Record | None:
        try:
            return self._current(home)
        except (FileNotFoundError, DamagedRecord):
            return None

    def _history(self, home: Path, record: Record) -> list[int]:
        """This version, then those that rollbacks would reach."""
        history = [record["version"]]
        while (path := home / f"{record['previous']}.json").exists() and record["previous"] < history[-1]:
            record = read_record(path)
            history.append(record["version"])
        return history

    def _switch(self, home: Path, record: Record) -> None:
        command = [
            *record["launcher"],
            "-m",
            "edgeagent.service.standalone",
            str(home / f"{record['version']}.json"),
        ]
        variables = {**record["variables"]}
        if npu := record["folders"].get("npu"):
            variables["LD_LIBRARY_PATH"] = os.pathsep.join(
                filter(None, [npu, variables.get("LD_LIBRARY_PATH")])
            )
        if sys.platform == "win32":
            lines = [f"@rem edge version {record['version']}", "@chcp 65001 >nul", "@setlocal"]
            lines += [f'@set "{name}={value}"' for name, value in variables.items()]
            lines.append(f"@{subprocess.list2cmdline(command)} %*")
        else:
            shell = "/system/bin/sh" if os.path.exists("/system/bin/sh") else "/bin/sh"
            lines = [f"#!{shell}", f"# edge version {record['version']}. Usage: run INPUT OUT_DIR"]
            lines += [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]
            lines.append(f'exec {shlex.join(command)} "$@"')
        self._write(home / SCRIPT, os.linesep.join([*lines, ""]), mode=0o700)

    def _write(self, path: Path, text: str, mode: int = 0o600) -> None:
        with staged_file(path, self._folder.staging, durable=True) as file:
            file.write(os.fsencode(text))
            os.chmod(file.name, mode)


def _versions(home: Path) -> list[int]:
    return [int(path.stem) for path in home.glob("*.json") if path.stem.isdigit()]
