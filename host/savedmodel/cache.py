"""Converts a SavedModel once. A result is known by the content of the model and of the converter."""

import hashlib
import json
import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

import edgeagent
from edgeagent.atomic import staged_file
from edgehost.paths import cache_dir
from edgehost.savedmodel.locate import PathLike, graph_file, unreadable


def converted(path: PathLike, signature: str | None = None) -> Path:
    """The .tflite file, which is named after the SavedModel's folder. Flex operators are logged as warnings."""
    graph = graph_file(path)
    place = cache_dir() / "converted" / _key(graph, signature)
    place.mkdir(parents=True, exist_ok=True)
    target, record = place / f"{graph.parent.resolve().name}.tflite", place / "record.json"
    with FileLock(place / "lock"):
        try:
            remembered = json.loads(record.read_bytes())
            intact = [file for file in (target, *place.glob("*.tflite")) if file.exists()]
            source = next(file for file in intact if _sha256(file) == remembered["sha256"])
        except FileNotFoundError, ValueError, StopIteration:
            from edgehost.savedmodel.conversion import convert

            notes = convert(path, target, signatures=[signature] if signature else []).flex_notes
            source, remembered = target, {"sha256": _sha256(target), "notes": notes}
            with staged_file(record) as file:
                file.write(json.dumps(remembered).encode())
        if source != target:  # The same model, in a folder of another name.
            with open(source, "rb") as original, staged_file(target) as copy:
                shutil.copyfileobj(original, copy)
    for note in remembered["notes"]:
        logging.getLogger(__name__).warning(note)
    return target


def _key(graph: Path, signature: str | None) -> str:
    model, agent = graph.parent, Path(edgeagent.__file__).parent
    parts = [
        signature,
        _hashes(model, [graph, *model.glob("variables/*"), *model.glob("assets/**/*")]),
        _hashes(Path(__file__).parent, Path(__file__).parent.rglob("*.py")),
        _hashes(
            agent, [file for part in ("kernels", "flex", "model") for file in (agent / part).rglob("*.py")]
        ),
    ]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _hashes(root: Path, files: Iterable[Path]) -> dict[str, str]:
    return {file.relative_to(root).as_posix(): _sha256(file) for file in files if file.is_file()}


def _sha256(path: Path) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise unreadable(path, error) from None
