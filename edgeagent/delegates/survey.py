"""What a model's tables say about how LiteRT must be given it, read without the generated schema."""

from edgeagent.model.file import ModelFile, Signature

# VAR_HANDLE, and RANDOM_STANDARD_NORMAL, RANDOM_UNIFORM and MULTINOMIAL, whose kernels hold a generator.
_STATEFUL_CODES = {142, 146, 148, 149}
_UNPACKING_CODES = {6, 124}  # DEQUANTIZE and DENSIFY.


def has_hidden_state(model: ModelFile) -> bool:
    """Whether a run leaves state that no tensor holds."""
    return any(code.scalar(3, "i") in _STATEFUL_CODES for code in model.root().tables(1))


def has_sound_signatures(model: ModelFile) -> bool:
    """Whether LiteRT can call the main subgraph and each signature. It finds every tensor by its alias."""
    definitions = model.signature_defs
    if not definitions:
        return _has_distinct_port_names(model)
    if all(definition.subgraph for definition in definitions):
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


def _has_distinct_port_names(model: ModelFile) -> bool:
    """With no signature, a tensor's alias is its name, or else its role and position."""
    main = model.root().item(2, 0, "subgraph")
    for role, slot in (("input", 1), ("output", 2)):
        indices = main.numbers(slot)
        tensors = {
            main.item(0, index, "tensor").text(3) or f"{role}{position}": index
            for position, index in enumerate(indices)
        }
        if set(tensors.values()) != set(indices):
            return False
    return True


def constant_unpackers(model: ModelFile, signature: Signature) -> dict[int, str]:
    """The nodes that make one of the outputs from a quantized or sparse constant, with that output's name."""
    root = model.root()
    codes = [max(code.scalar(0, "b"), code.scalar(3, "i")) for code in root.tables(1)]
    wanted = {number for number, code in enumerate(codes) if code in _UNPACKING_CODES}
    if not wanted:
        return {}
    subgraph = root.item(2, signature.subgraph, "subgraph")
    names = {port.index: port.name for port in signature.outputs}
    found = {}
    for number, node in enumerate(subgraph.tables(3)):
        if node.scalar(0, "I") in wanted and (name := names.get(node.numbers(2)[0])):
            source = subgraph.item(0, node.numbers(1)[0], "tensor")
            buffer = root.item(4, source.scalar(2, "I"), "buffer")
            if buffer.span(0)[1] or buffer.scalar(2, "Q"):
                found[number] = name
    return found


def highest_rank(model: ModelFile) -> int:
    subgraphs = model.root().tables(2)
    return max((tensor.span(0)[1] for subgraph in subgraphs for tensor in subgraph.tables(0)), default=0)


def node_counts(model: ModelFile) -> list[int]:
    return [subgraph.span(3)[1] for subgraph in model.root().tables(2)]
