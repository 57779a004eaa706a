"""Rewriting a model that the CompiledModel API cannot call as it is. Nodes and tensors keep their numbers."""

from collections.abc import Collection

from edgeagent.delegates.litert.operators import SINK
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import Node, SignatureDef
from edgeagent.model.schema import CUSTOM_PREFIX
from edgeagent.model.write import write_model


def repair(file: ModelFile, sunk: Collection[int]) -> ModelFile:
    """The model with one exact signature for each subgraph that can be called.

    The subgraphs in `sunk` hand their outputs to a last node instead of returning them. The API wants each
    output's buffer before the run, and overruns or ignores it if the run then settles another shape.
    """
    model = file.read()
    called = sorted({0, *(signature.subgraph for signature in model.signatures)})
    model.signatures = []
    for number in called:
        subgraph = model.subgraphs[number]
        if number in sunk:
            subgraph.nodes.append(Node(CUSTOM_PREFIX + SINK, subgraph.outputs, ()))
            subgraph.outputs = ()
        inputs = {f"input{position}": index for position, index in enumerate(subgraph.inputs)}
        outputs = {f"output{position}": index for position, index in enumerate(subgraph.outputs)}
        model.signatures.append(SignatureDef(f"subgraph{number}", number, inputs, outputs))
    repaired = write_model(model)
    repaired.label = file.label
    return repaired
