"""The model reader, with signatures, metadata and attached files."""

from contextlib import suppress

import flatbuffers
import numpy as np

from edgeagent.errors import InputError
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Model, Node, Quantization, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.model.write import write_model
from edgehost.device.transfer import split
from edgehost.inputs.metadata import METADATA_NAME, read_metadata
from edgehost.run.answers import Answers
from support.classic import conv_model
from support.models import constant, dense_model


class Target:
    def __init__(self, folder):
        """It needs no files."""

    def seeds(self):
        return [bytes(model.data) for model in (write_model(conv_model()), _varied(), labelled_model())]

    def run(self, data):
        with suppress(InputError):
            file = ModelFile(data)
            for step in (ModelFile.check_whole, ModelFile.attachments, _signatures, _whole_graph, _chunks):
                with suppress(InputError):
                    step(file)


def _signatures(file):
    for key in [None, *(definition.key for definition in file.signature_defs[:4])]:
        read_metadata(file, file.signature(key))
        Answers(file, file.signature(key), None)


def _whole_graph(file):
    assert sum(len(graph.nodes) for graph in file.read().subgraphs) == file.node_count


def _chunks(file):
    assert b"".join(split(file)) == file.data


def _varied():
    """Two signatures, quantisation, strings, a custom operator, and options that hold vectors and text."""
    model, graph = dense_model(width=2), Subgraph()
    scaled = Quantization((0.5, 0.25), (0, 0), 1)
    first = graph.add_tensor(Tensor("first", "int8", (1, 2), quantization=scaled))
    shape = graph.add_tensor(constant("shape", np.array([2], np.int32)))
    flat, text, handle = (
        graph.add_tensor(Tensor(dtype, dtype, (2,))) for dtype in ("int8", "string", "resource")
    )
    graph.nodes += [
        Node("RESHAPE", (first, shape), (flat,), schema.ReshapeOptionsT(newShape=[2])),
        Node("VAR_HANDLE", (), (handle,), schema.VarHandleOptionsT(container="c", sharedName="v")),
        Node("CUSTOM:Spell", (flat, -1), (text,), custom_options=b"options"),
    ]
    graph.inputs, graph.outputs = (first,), (text,)
    signatures = [*model.signatures, SignatureDef("spell", 1, {"x": first}, {"y": text})]
    return write_model(Model([*model.subgraphs, graph], signatures, {"min_runtime_version": b"2.0"}))


def labelled_model():
    """Four classes, with a normalisation in its metadata and labels in an attached file."""
    builder = flatbuffers.Builder()

    def table(fields):
        """By slot: a byte in a tuple, or the offset of what was built before."""
        builder.StartObject(8)
        for slot, value in fields.items():
            if isinstance(value, tuple):
                builder.PrependUint8Slot(slot, *value, 0)
            else:
                builder.PrependUOffsetTRelativeSlot(slot, value, 0)
        return builder.EndObject()

    def listed(offset):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    numbers = builder.CreateNumpyVector(np.float32([127.5]))
    source = table({4: listed(table({0: (1,), 1: table({0: numbers, 1: numbers})}))})
    scores = table({6: listed(table({0: builder.CreateString("labels.txt"), 2: (2,)}))})
    builder.Finish(table({3: listed(table({2: listed(source), 3: listed(scores)}))}))
    model = dense_model(width=4, layers=1)
    model.metadata = {METADATA_NAME: bytes(builder.Output())}
    return write_model(model, {"labels.txt": b"north\neast\nsouth\nwest\n"})
