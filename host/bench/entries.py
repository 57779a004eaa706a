"""What a sweep is made of: models, each with its options, from arguments or from a TOML file."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import Field, dataclass, fields, replace
from pathlib import Path
from typing import Any

from edgeagent.errors import InputError
from edgehost.options import DEPLOY, PATH_OPTIONS, Options, PathLike, split_list, suggest

MAX_FILE_BYTES = 1 << 20
EXAMPLE = 'models = ["a.tflite", "b.tflite"]'

_FIELDS = {field.name: field for field in fields(Options) if field.metadata["group"] != DEPLOY}
_LISTS = ("backend", "threads", "gpu_api", "cores")
_NUMBERS_TOO = ("threads", "cores", "seconds", "sustain", "cool", "wait", "max_p90", "max_init")
_COMMAND_LINE_ONLY = ("device", "output", "json", "trace", "ray")
_KINDS = {
    bool: "true or false, without quotes",
    int: "a whole number, without quotes",
    float: "a number, without quotes",
    str: "text in quotes",
}


@dataclass(frozen=True)
class Entry:
    model: PathLike
    options: Options


def entries_of(paths: Sequence[PathLike], given: dict[str, Any]) -> list[Entry]:
    """Each path is a model or a sweep file. The `given` options win over a file's."""
    if not paths:
        raise InputError("There is nothing to time. Give a model, or a .toml file that lists some.")
    entries = []
    for path in dict.fromkeys(paths):
        is_sweep_file = Path(path).suffix.lower() == ".toml"
        entries += read_sweep_file(Path(path), given) if is_sweep_file else [Entry(path, Options.of(given))]
    return entries


def by_shape(options: Options) -> list[Options]:
    """An input that is given several shapes is swept. Several such inputs change shape together."""
    if isinstance(options.input_shape, dict | str):
        return [options]
    shapes = defaultdict(list)
    for text in options.input_shape:
        shapes[text.rpartition("=")[0]].append(text)
    count = max(map(len, shapes.values()), default=1)
    if any(len(texts) not in (1, count) for texts in shapes.values()):
        raise InputError(
            f"--input-shape gives one input {count} shapes. Give each other input one, or as many."
        )
    sets = (tuple(texts[number % len(texts)] for texts in shapes.values()) for number in range(count))
    return [replace(options, input_shape=texts) for texts in dict.fromkeys(sets)]


def read_sweep_file(path: Path, given: dict[str, Any]) -> list[Entry]:
    """Top-level keys are options for all models. A `[[model]]` table has a `path`, and options of its own."""
    try:
        top = _parse(path)
        listed, tables = _as_list(top.pop("models", [])), _as_list(top.pop("model", []))
        shared = _options(top, path.parent)
        entries = []
        for item in [*listed, *tables]:
            table = dict(item) if isinstance(item, dict) else {"path": item}
            if not isinstance(model := table.pop("path", None), str):
                raise InputError('each model needs a path in quotes, as in path = "a.tflite".')
            entries.append(
                Entry(_beside(path.parent, model), Options.of(shared | _options(table, path.parent) | given))
            )
        if not entries:
            raise InputError(f"it names no model. Add a line such as {EXAMPLE}.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return entries


def _parse(path: Path) -> dict[str, Any]:
    import tomllib

    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError("it is over 1 MB, which no sweep file needs. Check the path.")
        return tomllib.loads(data.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Check the path.") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except RecursionError:
        raise InputError("it is nested too deeply. A sweep file needs only lists and tables.") from None
    except ValueError as error:
        if isinstance(error, InputError):
            raise
        raise InputError(
            f"it is not valid TOML. {error}. Mend that line: quote text, and use / in paths."
        ) from None


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _options(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    options = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if (flag := name.removesuffix("s")) in _COMMAND_LINE_ONLY:
            raise InputError(f"{key!r} cannot be set in a sweep file. Give --{flag} on the command line.")
        if name not in _FIELDS:
            raise InputError(f"there is no option {key!r}. {suggest(name, ['models', *_FIELDS])}")
        value = _checked(_FIELDS[name], value)
        is_runtime_name = name == "runtime" and value.lower() in ("litert", "classic")
        if name == "backend":
            value = [_plugin_beside(folder, backend) for backend in split_list(value)]
        options[name] = str(_beside(folder, value)) if name in PATH_OPTIONS and not is_runtime_name else value
    return options


def _checked(field: Field[Any], value: Any) -> Any:
    """The value as the command line would give it."""
    name, kind = field.name, field.metadata["kind"]
    if name == "input_shape" and isinstance(value, list):
        shapes = [value] if value and type(value[0]) is int else value
        value = [",".join(map(str, shape)) if isinstance(shape, list) else shape for shape in shapes]
    is_list = kind == list[str] or name in _LISTS
    item_kind = str if is_list else kind
    accepted = {item_kind, *((int, float) if item_kind is float or name in _NUMBERS_TOO else ())}
    items = _as_list(value) if is_list else [value]
    if not all(type(item) in accepted for item in items):
        raise InputError(f"{name} is {value!r}. Give {_KINDS[item_kind]}{', or a list' if is_list else ''}.")
    if name in _LISTS and not split_list(items):
        raise InputError(f"{name} is empty. Give a value, or leave the line out.")
    return ",".join(map(str, items)) if name in _LISTS else items if is_list else value


def _beside(folder: Path, path: str) -> Path:
    if not path or "\0" in path:
        raise InputError(f"{path!r} is no path. Name a file or a folder, or leave the line out.")
    return folder / os.path.expanduser(path)


def _plugin_beside(folder: Path, backend: str) -> str:
    """A plug-in's path that names no file here is the device's own."""
    kind, _, path = backend.partition(":")
    return (
        f"{kind}:{_beside(folder, path)}"
        if kind == "external" and _beside(folder, path).is_file()
        else backend
    )
