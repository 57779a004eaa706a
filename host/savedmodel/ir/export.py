"""From graphs to the model objects that are written as a .tflite file."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from edgeagent.model.graph import DTYPES, Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.values import pack_strings
from edgehost.savedmodel.ir import builtins
from edgehost.savedmodel.ir.dims import is_static, to_sizes
from edgehost.savedmodel.ir.emit import emit_stateful
from edgehost.savedmodel.ir.graph import Graph, Op, Value, constant, key_of
from edgehost.savedmodel.ir.layout import measured_shape
from edgehost.savedmodel.refusal import ConversionError


class Entry(NamedTuple):
    """A graph, the signatures that run it, and their names for its outputs. Inputs bear their own names."""

    keys: list[str]
    graph: Graph
    output_names: list[str]


def export_model(entries: Sequence[Entry]) -> Model:
    exporter = _Exporter([entry.graph for entry in entries])
    model = Model(description="Converted from a SavedModel by edge")
    for entry in entries:
        _separate_outputs(entry.graph)
        for output, name in zip(entry.graph.outputs, entry.output_names, strict=True):
            output.name = name
    # Exporting a graph queues those that it runs.
    while len(model.subgraphs) < len(exporter.graphs):
        model.subgraphs.append(exporter.subgraph(exporter.graphs[len(model.subgraphs)]))
    for index, (keys, graph, output_names) in enumerate(entries):
        subgraph = model.subgraphs[index]
        inputs = dict(zip((value.name for value in graph.inputs), subgraph.inputs, strict=True))
        outputs = dict(zip(output_names, subgraph.outputs, strict=True))
        model.signatures += [SignatureDef(key, index, inputs, outputs) for key in keys]
    return model


def _separate_outputs(graph: Graph, is_loop_body: bool = False) -> None:
    """LiteRT mishandles an output that is also an input, a constant or another output, so copy those."""
    for position, value in enumerate(graph.outputs):
        is_unchanged = is_loop_body and value is graph.inputs[position]
        is_own = value.producer is not None and value not in graph.outputs[:position]
        if is_own or is_unchanged or value.dtype == "variant":
            continue
        with graph.building():
            is_simple = value.known_shape is not None and to_sizes(value.shape).count(-1) <= 1
            sizes = constant(to_sizes(value.shape)) if is_simple else measured_shape(value)
            (graph.outputs[position],) = emit_stateful(
                "RESHAPE", [value, sizes], [(value.dtype, value.known_shape)]
            )


class _Exporter:
    def __init__(self, graphs: list[Graph]) -> None:
        self.graphs = graphs
        self._names: Counter[str] = Counter()  # Google's quantizer wants them unique in the whole model.
        self._buffers: dict[bytes, bytes] = {}  # The writer stores one object once.

    def subgraph(self, graph: Graph) -> Subgraph:
        subgraph = Subgraph(name=graph.name)
        indices: dict[object, int] = {}

        def index(values: Sequence[Value]) -> tuple[int, ...]:
            keys = list(map(key_of, values))
            for key, value in zip(keys, values, strict=True):
                if key not in indices:
                    indices[key] = subgraph.add_tensor(self._tensor(value))
            return tuple(indices[key] for key in keys)

        subgraph.inputs, subgraph.outputs = index(graph.inputs), index(graph.outputs)
        for op in graph.ops:
            options = builtins.options_table(op.kind, op.options | self._subgraph_indices(op))
            subgraph.nodes.append(
                Node(
                    op.kind,
                    index(op.inputs),
                    index(op.outputs),
                    options,
                    op.custom_options,
                    builtins.version(op),
                )
            )
        return subgraph

    def _subgraph_indices(self, op: Op) -> dict[str, int]:
        for option, graph in op.subgraphs.items():
            if graph not in self.graphs:
                _separate_outputs(graph, is_loop_body=option == "bodySubgraphIndex")
                self.graphs.append(graph)
        return {option: self.graphs.index(graph) for option, graph in op.subgraphs.items()}

    def _tensor(self, value: Value) -> Tensor:
        name = f"{value.name};{self._names[value.name]}" if self._names[value.name] else value.name
        self._names[value.name] += 1
        if value.dtype not in DTYPES:
            raise ConversionError(
                f"{name!r} is of the type {value.dtype}, which LiteRT lacks. Use another type."
            )
        shape = value.known_shape or ()
        # The stored shapes are those for a size of 1 along each dynamic axis of the inputs.
        stored = tuple(dim if isinstance(dim, int) else dim.factor for dim in shape)
        tensor = Tensor(name, value.dtype, stored, has_rank=value.known_shape is not None)
        if not is_static(shape):
            tensor.shape_signature = to_sizes(shape)
        if value.array is not None:
            data = pack_strings(list(value.array.flat)) if value.dtype == "string" else value.array.tobytes()
            tensor.data = self._buffers.setdefault(data, data)
        return tensor
