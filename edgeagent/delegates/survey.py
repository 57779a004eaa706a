"""What a model's tables say about how LiteRT must be given it, read without the generated schema."""

from edgeagent.model.file import ModelFile

# VAR_HANDLE, and RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM and MULTINOMIAL, whose kernels hold a generator.
_STATEFUL_CODES = {142, 146, 148, 149}


def has_hidden_state(model: ModelFile) -> bool:
    """Whether a run leaves state that no tensor holds."""
    return any(code.scalar(3, "i") in _STATEFUL_CODES for code in model.root().tables(1))


def has_sound_signatures(model: ModelFile) -> bool:
    """Whether LiteRT can call the main subgraph and each signature. It finds every tensor by its alias."""
    definitions = model.signature_defs
    if definitions and all(definition.subgraph for definition in definitions):
        return False
    if len({definition.key for definition in definitions} - {""}) != len(definitions):
        return False
    root = model.root()
    for definition in definitions:
        subgraph = root.item(2, definition.subgraph, "subgraph")
        for slot, aliases in ((1, definition.inputs), (2, definition.outputs)):
            if sorted(aliases.values()) != sorted(subgraph.numbers(slot)):
                return False
    return True


def node_counts(model: ModelFile) -> list[int]:
    return [subgraph.span(3)[1] for subgraph in model.root().tables(2)]
