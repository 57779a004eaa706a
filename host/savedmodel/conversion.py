"""From a SavedModel folder to a .tflite file."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from edgeagent.atomic import staged_file
from edgeagent.errors import InputError
from edgeagent.model.write import save_model, write_model
from edgehost.savedmodel.checkpoint.bundle import read_variables
from edgehost.savedmodel.fusion import fuse
from edgehost.savedmodel.ir.dims import to_sizes
from edgehost.savedmodel.ir.export import Entry, export_model
from edgehost.savedmodel.ir.graph import Graph, Op, Value
from edgehost.savedmodel.ir.twins import compute_alike
from edgehost.savedmodel.locate import PathLike
from edgehost.savedmodel.messages import folder
from edgehost.savedmodel.refusal import ConversionError
from edgehost.savedmodel.tracing.flex import FLEX_PREFIX
from edgehost.savedmodel.tracing.program import Program
from edgehost.savedmodel.tracing.signatures import InputShapes, trace_signatures
from edgehost.savedmodel.weights import halve_weights, quantize_weights, require_quantizer

WEIGHTS = ("float32", "float16", "int8")


@dataclass
class Conversion:
    """What was written."""

    model: str
    output: str
    tags: list[str]
    weights: str
    bytes: int = 0
    signatures: dict[str, Any] = field(default_factory=dict)  # The type and shape of each input and output.
    operators: dict[str, int] = field(default_factory=dict)
    flex: dict[str, str] = field(default_factory=dict)  # Why each is not a builtin.
    left_out: dict[str, str] = field(default_factory=dict)  # Why each signature is.

    @property
    def flex_notes(self) -> list[str]:
        return [f"{op} became a Flex operator, as {why}." for op, why in self.flex.items()]

    @property
    def notes(self) -> list[str]:
        return self.flex_notes + [
            f"The signature {key!r} is left out. {why}" for key, why in self.left_out.items()
        ]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def convert(
    path: PathLike,
    output: PathLike,
    *,
    signatures: Sequence[str] = (),
    tags: Collection[str] | None = None,
    input_shapes: InputShapes | None = None,
    weights: str = "float32",
) -> Conversion:
    """Convert the named signatures. By default: the main one, and each other that does no harm to it.

    `input_shapes` gives sizes for dynamic axes, by input name; the name "" stands for a lone input.
    """
    if weights not in WEIGHTS:
        raise InputError(f"Weights cannot be {weights!r}. Choose one of {', '.join(WEIGHTS)}.")
    if weights == "int8":
        require_quantizer()
    saved = folder.SavedModel(path)
    target = _checked_target(Path(output), saved.folder)
    meta_graph = saved.meta_graph(tags)
    chosen = _choose(saved.folder, folder.signatures(meta_graph), signatures)
    program = Program(saved, meta_graph, dict(read_variables(saved.folder)))
    traced = trace_signatures(program, chosen, _named_shapes(chosen, input_shapes or {}))
    conversion = Conversion(str(path), str(output), list(meta_graph.meta_info_def.tags), weights)
    entries = _entries(traced, chosen, conversion, may_leave_out=not signatures)
    for entry in entries:
        if program.initializer.ops:
            entry.graph.ops.insert(
                0, Op("CALL_ONCE", [], [], subgraphs={"initSubgraphIndex": program.initializer})
            )
        for graph in entry.graph.walk() if weights == "float16" else ():
            halve_weights(graph)
    model = export_model(entries)
    if weights == "int8":
        quantized = quantize_weights(bytes(write_model(model).data))
        with staged_file(target) as file:
            file.write(quantized)
    else:
        save_model(model, target)
    conversion.bytes = target.stat().st_size
    conversion.operators = dict(
        Counter(node.op for graph in model.subgraphs for node in graph.nodes).most_common()
    )
    return conversion


def _checked_target(target: Path, source: Path) -> Path:
    if target.is_dir() or not target.parent.is_dir():
        raise InputError(f"Cannot write {target}. Give the name of a file in a folder that exists.")
    is_own = target.exists() and target.suffix != ".tflite" and source.resolve() in target.resolve().parents
    if is_own:
        raise InputError(f"{target} is a part of the SavedModel. Give another name for the result.")
    return target


def _choose(source: Path, offered: dict[str, Any], asked: Sequence[str]) -> dict[str, Any]:
    if not offered:
        raise ConversionError(
            f"{source} has no signature. Save it again with `signatures=`, or model.export()."
        )
    for key in asked:
        if key not in offered:
            raise InputError(
                f"{source} has no signature {key!r}. Choose one of {', '.join(map(repr, offered))}."
            )
    return {key: offered[key] for key in asked or offered}


def _named_shapes(signatures: dict[str, Any], shapes: InputShapes) -> InputShapes:
    first = list(next(iter(signatures.values())).inputs)
    named = {first[0] if not name and len(first) == 1 else name: shape for name, shape in shapes.items()}
    known = sorted({name for signature in signatures.values() for name in signature.inputs})
    for name in named.keys() - known:
        cause = f"There is no input {name!r}" if name else "A shape is given without an input's name"
        raise InputError(f"{cause}. Name one of {', '.join(map(repr, known))}.")
    return named


def _entries(
    traced: dict[str, Graph | ConversionError],
    signatures: dict[str, Any],
    conversion: Conversion,
    may_leave_out: bool,
) -> list[Entry]:
    """The fused graphs to write. Signatures that compute the same, as Keras's two do, share one."""
    entries: list[Entry] = []
    for key, graph in traced.items():
        if isinstance(graph, ConversionError):
            if not entries or not may_leave_out:
                raise graph
            conversion.left_out[key] = str(graph)
        else:
            entries.append(Entry([key], graph, sorted(signatures[key].outputs)))
    kept: list[Entry] = []
    for entry in _merge_twins(entries):
        fuse(entry.graph)
        ops = [op for graph in entry.graph.walk() for op in graph.ops]
        flex = {op.kind.removeprefix(FLEX_PREFIX): op.flex_reason for op in ops if op.flex_reason}
        if flex and kept and may_leave_out and not conversion.flex:
            why = f"It needs Flex operators ({', '.join(flex)}). Name it with --signature to convert it."
            conversion.left_out |= dict.fromkeys(entry.keys, why)
            continue
        kept.append(entry)
        conversion.flex |= flex
        conversion.signatures |= dict.fromkeys(entry.keys, _ports(entry))
    return kept


def _merge_twins(entries: list[Entry]) -> list[Entry]:
    merged: list[Entry] = []
    for entry in entries:
        alike = (other for other in merged if other.output_names == entry.output_names)
        if twin := next((other for other in alike if compute_alike(other.graph, entry.graph)), None):
            twin.keys.extend(entry.keys)
        else:
            merged.append(entry)
    return merged


def _ports(entry: Entry) -> dict[str, Any]:
    def port(value: Value) -> dict[str, Any]:
        return {
            "dtype": value.dtype,
            "shape": None if value.known_shape is None else list(to_sizes(value.shape)),
        }

    return {
        "inputs": {value.name: port(value) for value in entry.graph.inputs},
        "outputs": dict(zip(entry.output_names, map(port, entry.graph.outputs), strict=True)),
    }
