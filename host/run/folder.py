"""The folder that outputs go to. A journal in it lets a broken-off run go on where it stopped."""

import hashlib
from pathlib import Path

from edgeagent.errors import InputError
from edgeagent.model.file import Signature
from edgeagent.npy import write_npz
from edgeagent.plan import Plan
from edgeagent.values import Value
from edgehost.inputs import Sample

JOURNAL = ".edge-unfinished"


class OutputFolder:
    def __init__(self, path: Path, plan: Plan, signature: Signature) -> None:
        if path.exists() and not path.is_dir():
            raise InputError(f"--out {path} is a file. Give a folder.")
        self._path, self._plan = path, repr(plan).encode()
        self._names = [port.name for port in signature.outputs]
        self._journal = path / JOURNAL
        # A line holds the hash of a sample's name, then of its plan and inputs. A name's last line counts.
        self._was_broken_off = self._journal.exists()
        lines = self._journal.read_bytes().splitlines() if self._was_broken_off else []
        self._done = {line[:64]: line for line in lines}
        self._skipped = 0

    def has(self, sample: Sample) -> bool:
        """Whether an unfinished run has already put this very sample through this very plan."""
        line = self._line(sample) if self._done else None
        is_done = line is not None and self._done.get(line[:64]) == line and self._file(sample).exists()
        self._skipped += is_done
        return is_done

    def write(self, sample: Sample, outputs: list[Value]) -> Path:
        if not self._journal.exists():
            self._path.mkdir(parents=True, exist_ok=True)
        line = self._line(sample)
        with open(self._journal, "ab", buffering=0) as journal:
            if line[:64] in self._done:
                journal.write(line[:64] + b"\n")  # What it said of the old file holds no longer.
            write_npz(self._file(sample), dict(zip(self._names, outputs, strict=True)))
            journal.write(line + b"\n")
        return self._file(sample)

    def finish(self) -> list[str]:
        """Ends the journal, and returns notes for the user."""
        for abandoned in self._path.glob(".????????????????.part") if self._was_broken_off else ():
            abandoned.unlink()
        self._journal.unlink(missing_ok=True)
        return [f"Kept {self._skipped:,} outputs from the run that was broken off."] if self._skipped else []

    def _file(self, sample: Sample) -> Path:
        return self._path / f"{sample.name}.npz"

    def _line(self, sample: Sample) -> bytes:
        content = hashlib.sha256(self._plan + sample.digest)
        return (hashlib.sha256(ascii(sample.name).encode()).hexdigest() + content.hexdigest()).encode()
