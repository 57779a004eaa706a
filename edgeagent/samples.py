"""Input files and input names: the rules that the host and a deployment's own script share."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from edgeagent.errors import InputError
from edgeagent.model.file import Port
from edgeagent.values import Value, byte_size

ARRAY_SUFFIXES = (".npy", ".npz")
RAW_SUFFIXES = (".raw", ".bin")

_CLUTTER = ("thumbs.db", "desktop.ini")

T = TypeVar("T")


class Files(Sequence[Path]):
    """Files of one folder. A `Path` for each would take five times the memory."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        self._folder, self._names = folder, names

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, index: Any) -> Any:
        found = self._names[index]
        return Files(self._folder, found) if isinstance(index, slice) else self._folder / found


def list_inputs(path: Path, suffixes: Collection[str] | None) -> tuple[Sequence[Path], list[str]]:
    """A file, or a folder's files with these suffixes (None: any), numbers in order. Then the others' names."""
    if not path.is_dir():
        if not path.exists():
            raise InputError(f"The input {path} does not exist. Check the path.")
        return [path], []
    files, skipped = [], []
    for entry in os.scandir(path):
        if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
            continue
        if entry.is_file() and (suffixes is None or os.path.splitext(entry.name)[1].lower() in suffixes):
            files.append(entry.name)
        else:
            skipped.append(entry.name)
    if not files:
        kinds = f" of the kinds {', '.join(sorted(suffixes))}" if suffixes else ""
        raise InputError(f"The folder {path} holds no input files{kinds}. Subfolders are not searched.")
    files.sort()
    files.sort(key=_natural_order)
    return Files(path, files), sorted(skipped)


def check_output_names(files: Iterable[Path], out: Path) -> None:
    """Refuse inputs whose outputs would overwrite each other, on any file system, or the inputs themselves."""
    seen: dict[str, str] = {}
    folders = set()
    for file in files:
        if (stem := file.stem.casefold()) in seen:
            raise InputError(f"{seen[stem]} and {file.name} would both give {file.stem}.npz. Rename one.")
        seen[stem] = file.name
        if file.suffix.lower() == ".npz":
            folders.add(file.parent)
    if out.exists() and any(out.samefile(folder) for folder in folders):
        raise InputError(f"The outputs would overwrite the inputs in {out}. Give another output folder.")


def position_of(name: str, ports: Sequence[Port], kind: str) -> int:
    """Where the port with this tensor name or signature name is."""
    for names in ([port.name for port in ports], [port.alias for port in ports]):
        if name in names:
            return names.index(name)
    raise InputError(f"The model has no {kind} named {name!r}. Its {kind}s are {describe_ports(ports)}.")


def by_position(named: Mapping[str, T], ports: Sequence[Port], needed: Sequence[int]) -> dict[int, T]:
    """One sample's items by input position. A lone item for a lone input may have any name."""
    if len(named) == len(needed) == 1:
        return {needed[0]: next(iter(named.values()))}
    given = {position_of(name, ports, "input"): item for name, item in named.items()}
    if len(given) < len(named):
        raise InputError("One input is given twice, by its tensor name and by its signature name. Drop one.")
    if missing := [ports[position] for position in needed if position not in given]:
        raise InputError(f"The sample lacks {describe_ports(missing)}. Give an .npz with an array per input.")
    return given


def fitted_shape(shape: tuple[int, ...], port: Port) -> tuple[int, ...]:
    """The shape in which an array enters the model. Axes of size one may be missing or spare."""
    wanted = port.shape_signature
    if not wanted and shape not in ((), (1,)):
        return shape  # Converters store an unknown rank as a scalar's.
    for candidate in (shape, (1, *shape), (*shape, 1), (1, *shape, 1)):
        if len(candidate) == len(wanted) and all(
            want in (-1, got) for want, got in zip(wanted, candidate, strict=True)
        ):
            return candidate
    if [size for size in shape if size != 1] == [size for size in port.shape if size != 1]:
        return port.shape
    raise InputError(f"An array of shape {list(shape)} does not fit the input {describe_ports([port])}.")


def raw_value(data: bytes, port: Port) -> Value:
    """A file that holds nothing but the tensor's bytes."""
    if len(data) != (size := byte_size(port.dtype, port.shape)):
        takes = f"takes {size:,}" if size is not None else "is no plain array"
        raise InputError(
            f"As a raw tensor it has {len(data):,} bytes, but the input {describe_ports([port])} {takes}. "
            "Give an .npy or .npz file."
        )
    return Value(port.dtype, port.shape, data)


def describe_ports(ports: Sequence[Port]) -> str:
    def describe(port: Port) -> str:
        alias = f" or {port.alias!r}" if port.alias and port.alias != port.name else ""
        return f"{port.name!r}{alias} ({port.dtype} {list(port.shape_signature)})"

    return ", ".join(map(describe, ports)) or "none"


def _natural_order(name: str) -> str:
    """frame2 comes before frame10: each number gets its length in front."""
    return re.sub(r"0*([0-9]+)", lambda found: f"\0{chr(len(found[1]))}{found[1]}", name.casefold())
