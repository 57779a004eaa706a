"""Arguments that several commands share."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from edgeagent.errors import InputError
from edgehost.options import Options

Command = Callable[..., None]

Model = Annotated[str, typer.Argument(metavar="MODEL", help="A .tflite file or a SavedModel folder.")]
Devices = Annotated[
    list[str] | None,
    typer.Option(
        "--device",
        "-d",
        metavar="DEVICE",
        help="A serial, all, local or ssh://user@host. May be repeated. "
        "Default: ANDROID_SERIAL, else the only attached phone.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]


def _writable(paths: list[str] | None) -> list[str] | None:
    """Runs while the arguments are read, so that no work is done for a report that cannot be saved."""
    for path in paths or ():
        from edgehost.report.files import check_destination

        check_destination(path)
    return paths


Outputs = Annotated[
    list[str] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        help="Also save the report, as .json, .csv, .md, .html or .xml (JUnit). May be repeated.",
        callback=_writable,
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask before deleting.")]


def takes_options(*groups: str) -> Callable[[Command], Command]:
    """Give a command the flags of these groups of `Options`. It receives them as its parameter `options`."""
    taken = [field for field in fields(Options) if field.metadata["group"] in groups]

    def build(**given: Any) -> Options:
        values = {field.name: _value(field, given[field.name]) for field in taken}
        return Options(**{key: value for key, value in values.items() if value is not None})

    return takes_flags("options", [_parameter(field) for field in taken], build)


def takes_flags(
    name: str, flags: Sequence[inspect.Parameter], build: Callable[..., object]
) -> Callable[[Command], Command]:
    """Give a command these flags. Its parameter `name` receives what `build` makes of their values."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            given = {flag.name: arguments.pop(flag.name) for flag in flags}
            command(**arguments, **{name: build(**given)})

        own = [
            parameter
            for parameter in inspect.signature(command).parameters.values()
            if parameter.name != name
        ]
        parameters = [*own, *flags]
        wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return wrapper

    return decorate


def _is_gathered(field: Field[Any]) -> bool:
    """Flags of which the last must not win in silence, since a check would then cover less than was asked."""
    return field.metadata["metavar"] == "LIST" or field.name == "inputs"


def _value(field: Field[Any], given: Any) -> Any:
    if not _is_gathered(field):
        return given
    if field.name == "inputs" and len(given or ()) > 1:
        raise InputError(f"--inputs is given {len(given)} times. Put the files in one folder, and name that.")
    return ",".join(given) if given else None


def _parameter(field: Field[Any]) -> inspect.Parameter:
    about = field.metadata
    flag = typer.Option("--" + field.name.replace("_", "-"), metavar=about["metavar"], help=about["help"])
    parsed_as = list[str] if _is_gathered(field) else about["kind"]
    kind, default = (bool, False) if parsed_as is bool else (parsed_as | None, None)
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, flag]
    )
