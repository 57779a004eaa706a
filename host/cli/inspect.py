"""`edge inspect`."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import typer

from edgehost.cli.arguments import AsJson, Devices, takes_options
from edgehost.options import BACKENDS, MODEL, Options

Description = dict[str, Any]

MAX_LISTED = 12


@takes_options(BACKENDS, MODEL)
def inspect_command(
    model: Annotated[
        str, typer.Argument(metavar="MODEL", help="A .tflite file, a SavedModel folder or a checkpoint.")
    ],
    options: Options,
    device: Devices = None,
    as_json: AsJson = False,
) -> None:
    """Describe a model: inputs, outputs, operators and memory. For a SavedModel: tags, signatures, variables.

    No device is needed. With --backend or --device, each backend is also asked which nodes it supports, and
    the partitions that they form are shown.

    Example: edge inspect model.tflite --backend gpu
    """
    from edgehost import savedmodel
    from edgehost.backends import backend_names
    from edgehost.cli.output import print_json, print_text

    backend_names(options)
    if not (options.backend or device) and (
        savedmodel.is_savedmodel(model) or savedmodel.is_checkpoint(model)
    ):
        description, lines = savedmodel.describe(model), _savedmodel_lines
    else:
        description, lines = _inspect(model, options, device or ()), _model_lines
    if as_json:
        print_json({"schema": 1, **description})
    else:
        print_text("\n".join(lines(description)))


def _inspect(model: str, options: Options, devices: Sequence[str]) -> Description:
    from edgehost.cli.output import shown_progress
    from edgehost.device.connected import Device
    from edgehost.inspection import Inspection
    from edgehost.job import open_model
    from edgehost.transport import find_transports

    inspection = Inspection(open_model(model, options.signature), options.signature)
    if options.backend or devices:
        with shown_progress() as progress:
            for transport in find_transports(devices):
                with Device(transport, progress) as device:
                    inspection.add_backends(device, options)
    return inspection.description


def _model_lines(model: Description) -> Iterator[str]:
    yield (
        f"{model['model']}: {_size(model['file_bytes'])}, {_count(model['total_nodes'], 'node')} "
        f"in {_count(model['subgraphs'], 'subgraph')}"
    )
    others = [found for found in model["signatures"] if found["signature"] != model["signature"]]
    for signature in (model, *others):
        yield f"\nSignature {signature['signature']}" if signature["signature"] else "\nMain subgraph"
        ports = [("input", port) for port in signature["inputs"]] + [
            ("output", p) for p in signature["outputs"]
        ]
        yield from _table([_port_row(role, port) for role, port in ports])
    yield "\nOperators"
    missing = dict.fromkeys(model["without_numpy_kernel"], "no numpy kernel")
    yield from _table([[op, f"{count:,}", missing.get(op, "")] for op, count in model["operators"].items()])
    memory = model["memory"]
    yield "\nMemory"
    rows = [["weights", _size(memory["weight_bytes"])], ["arena", _size(memory["arena_bytes"])]]
    if memory["variable_bytes"]:
        rows.append(["variable tensors", _size(memory["variable_bytes"])])
    if memory["dynamic_tensors"]:
        rows.append(
            ["not counted", _count(memory["dynamic_tensors"], "tensor") + " whose size only a run settles"]
        )
    yield from _table(rows)
    if model["attachments"]:
        yield "\nAttached files: " + ", ".join(model["attachments"])
    if model["backends"]:
        yield "\nPartitions"
        if folded := model["folded_nodes"]:
            yield f"  ({_count(folded, 'node')} on weights and shapes can be computed before a run)"
        yield from _table([[row["device"], row["backend"], _partitions(row)] for row in model["backends"]])


def _port_row(role: str, port: Description) -> list[str]:
    name = (
        port["name"]
        if port["signature_name"] in (None, port["name"])
        else f"{port['signature_name']} ({port['name']})"
    )
    note = ""
    if quantization := port["quantization"]:
        scales, zero_points = quantization["scales"], quantization["zero_points"] or [0]
        note = (
            f"scale {scales[0]:.6g}, zero point {zero_points[0]}"
            if len(scales) == 1
            else f"{len(scales)} scales"
        )
    return [role, name, port["dtype"], str(list(port["shape"])), note]


def _partitions(row: Description) -> str:
    if row["reason"]:
        return row["reason"].splitlines()[0]
    sizes = [str(len(partition["nodes"])) for partition in row["partitions"]]
    text = f"{_count(row['supported_nodes'], 'node')} in {_count(len(sizes), 'partition')}"
    if len(sizes) > 1:
        text += f" of {_listed(sizes)}"
    others: Mapping[str, int] = row["other_operators"]
    return f"{text}; leaves {_listed([f'{count} {op}' for op, count in others.items()])}" if others else text


def _savedmodel_lines(model: Description) -> Iterator[str]:
    yield f"{model['path']}: a {'SavedModel' if model['format'] == 'savedmodel' else 'checkpoint'}"
    for graph in model.get("meta_graphs", ()):
        yield f"\nTags {', '.join(graph['tags'])} (TensorFlow {graph['tensorflow_version'] or 'of unknown version'})"
        for key, signature in graph["signatures"].items():
            yield f"Signature {key}"
            yield from _table(
                [
                    [role[:-1], name, port["dtype"], _shape(port["shape"])]
                    for role in ("inputs", "outputs")
                    for name, port in signature[role].items()
                ]
            )
    variables = model["variables"]
    yield f"\n{_count(len(variables), 'variable')}, {_size(sum(found['bytes'] for found in variables))}"
    yield from _table([[found["key"], found["dtype"], _shape(found["shape"])] for found in variables])
    if model.get("assets"):
        yield "\nAssets: " + ", ".join(model["assets"])


def _table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield ("  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))).rstrip()


def _shape(shape: Sequence[int] | None) -> str:
    return "any rank" if shape is None else str(list(shape))


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - MAX_LISTED} more" if len(items) > MAX_LISTED else ""
    return ", ".join(items[:MAX_LISTED]) + more


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _size(size_bytes: int) -> str:
    from rich.filesize import decimal

    return decimal(size_bytes)
