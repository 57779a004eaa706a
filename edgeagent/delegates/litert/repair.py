"""Rewriting a model whose signatures LiteRT cannot follow. Nodes and tensors keep their numbers."""

from edgeagent.delegates import survey
from edgeagent.model.file import ModelFile
from edgeagent.model.graph import SignatureDef


def with_sound_signatures(file: ModelFile) -> ModelFile:
    """The file itself, or else a copy with one exact signature for each subgraph that can be called."""
    if survey.has_sound_signatures(file):
        return file
    from edgeagent.model.write import write_model

    model = file.read()
    called = sorted({0, *(signature.subgraph for signature in model.signatures)})
    model.signatures = []
    for number in called:
        subgraph = model.subgraphs[number]
        inputs = {f"input{position}": index for position, index in enumerate(subgraph.inputs)}
        outputs = {f"output{position}": index for position, index in enumerate(subgraph.outputs)}
        model.signatures.append(SignatureDef(f"subgraph{number}", number, inputs, outputs))
    repaired = write_model(model)
    repaired.label = file.label
    return repaired
