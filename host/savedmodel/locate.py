"""From a path that a user gives to the files of a SavedModel or a checkpoint."""

import os
import re
from pathlib import Path

from edgeagent.errors import ModelError

PathLike = str | os.PathLike[str]

GRAPH_FILES = ("saved_model.pb", "saved_model.pbtxt")  # The first wins, as in TensorFlow.
_BUNDLE_SUFFIX = re.compile(r"\.(index|data-\d+-of-\d+)$")


def is_savedmodel(path: PathLike) -> bool:
    """Whether the path is meant as a SavedModel: a folder, or the graph file in one."""
    return Path(path).is_dir() or Path(path).name in GRAPH_FILES


def is_checkpoint(path: PathLike) -> bool:
    """Whether the path names a checkpoint that stands alone: its prefix, one of its files or its folder."""
    path = Path(path)
    if path.is_dir():
        return not _graph_files(path) and any(path.glob("*.index"))
    return bool(_BUNDLE_SUFFIX.search(path.name)) or index_file(path).is_file()


def graph_file(path: PathLike) -> Path:
    folder = Path(path).parent if Path(path).name in GRAPH_FILES else Path(path)
    if found := _graph_files(folder):
        return found[0]
    if not folder.exists():
        raise ModelError(f"{folder} does not exist. Check the path.")
    if (folder / "saved_model.cpb").exists():
        raise ModelError(f"{folder} is a chunked SavedModel (saved_model.cpb). Save it in the usual format.")
    if folder.suffix in (".keras", ".h5"):
        raise ModelError(
            f"{folder} is a Keras file, not a SavedModel. Load it and call model.export(FOLDER)."
        )
    inside = sorted(folder.glob("*/saved_model.pb*"))
    advice = f"Did you mean {inside[-1].parent}?" if inside else "Give the folder that holds that file."
    raise ModelError(f"{folder} is not a SavedModel: it has no saved_model.pb. {advice}")


def variables_prefix(folder: Path) -> Path:
    return folder / "variables" / "variables"


def index_file(prefix: Path) -> Path:
    return Path(f"{prefix}.index")


def checkpoint_prefix(path: PathLike) -> Path:
    """The prefix of the bare checkpoint at this path. Of several in a folder, the one that is marked latest."""
    path = Path(path)
    if path.is_dir():
        indexes = sorted(path.glob("*.index"))
        if len(indexes) > 1 and (path / "checkpoint").is_file():
            marked = re.findall(
                rb'^model_checkpoint_path: "(?:.*[/\\])?(.*)"', read_file(path / "checkpoint"), re.M
            )
            indexes = [index for index in indexes if os.fsencode(index.stem) in marked] or indexes
        if len(indexes) != 1:
            names = ", ".join(index.stem for index in indexes)
            raise ModelError(f"{path} holds {len(indexes)} checkpoints ({names}). Give the path of one.")
        path = indexes[0]
    return path.with_name(_BUNDLE_SUFFIX.sub("", path.name))


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path, error: OSError) -> ModelError:
    return ModelError(f"Cannot read {path}: {error.strerror}. Copy the whole folder again.")


def damaged(path: Path, cause: str) -> ModelError:
    return ModelError(f"{path} is damaged: {cause}. Copy or save it again.")


def _graph_files(folder: Path) -> list[Path]:
    return [folder / name for name in GRAPH_FILES if (folder / name).is_file()]
