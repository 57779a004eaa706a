"""`edge convert`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from edgehost.cli.arguments import AsJson

if TYPE_CHECKING:
    from edgehost.savedmodel.conversion import Conversion


def convert_command(
    model: Annotated[str, typer.Argument(metavar="SAVEDMODEL", help="The folder that holds saved_model.pb.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The .tflite file to write.")],
    input_shape: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]1,224,224,3", help="Fix an input's dynamic sizes; -1 keeps one. May be repeated."
        ),
    ] = None,
    signature: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Convert only this signature. May be repeated. Default: all."),
    ] = None,
    tags: Annotated[
        str | None, typer.Option(metavar="A,B", help="Which graph, if there are several. Default: serve.")
    ] = None,
    weights: Annotated[
        str, typer.Option(metavar="TYPE", help="float32, float16, or int8 (which needs the extra `int8`).")
    ] = "float32",
    verify: Annotated[
        bool, typer.Option("--verify", help="Check the result against the original. Needs TensorFlow.")
    ] = False,
    tensorflow: Annotated[
        str | None, typer.Option(metavar="PYTHON", help="Verify with the TensorFlow of this other Python.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Convert a SavedModel to a .tflite file, without TensorFlow.

    Signatures, names and dynamic sizes are kept. An operator with no builtin becomes a Flex operator, and you
    are told. What cannot be converted is refused by name.

    Example: edge convert saved_model -o model.tflite --input-shape 1,224,224,3
    """
    from edgehost.cli.output import PlainProgress, print_json, print_text
    from edgehost.inputs.tensors import parse_shapes
    from edgehost.savedmodel import convert

    python = None
    if verify or tensorflow:
        from edgehost.savedmodel.verify import check

        python = check.tensorflow_python(tensorflow)
    conversion = convert(
        model,
        output,
        signatures=signature or (),
        tags=tags.split(",") if tags else None,
        input_shapes=parse_shapes(input_shape or (), may_stay_open=True),
        weights=weights,
    )
    for note in conversion.notes:
        PlainProgress().note(note)
    checks = check.verify(conversion, python) if python else []
    if as_json:
        print_json({"schema": 1, **conversion.to_json(), "checks": list(map(asdict, checks)) or None})
    else:
        verdicts = (
            f"Against TensorFlow, {item.signature}: {item.verdict} ({item.reason})" for item in checks
        )
        print_text("\n".join([*_lines(conversion), *verdicts]))
    raise typer.Exit(int(any(item.verdict != "pass" for item in checks)))


def _lines(conversion: Conversion) -> Iterator[str]:
    count = sum(conversion.operators.values())
    kind = f"{len(conversion.flex)} kinds of Flex operator" if conversion.flex else "all builtins"
    yield f"Wrote {conversion.output}: {conversion.bytes:,} bytes, {conversion.weights} weights, {count} nodes ({kind})"
    for key, signature in conversion.signatures.items():
        yield f"  {key}"
        for side, ports in signature.items():
            for name, port in ports.items():
                shape = "of any shape" if port["shape"] is None else port["shape"]
                yield f"    {side[:-1]:<6} {name}: {port['dtype']} {shape}"
