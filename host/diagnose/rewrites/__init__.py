"""Rewriting a model into an equivalent that a driver gets right."""

from collections.abc import Iterable

from edgeagent.model.file import ModelFile
from edgeagent.model.write import write_model
from edgehost.diagnose.rewrites.editor import Editor
from edgehost.diagnose.rewrites.rules import RULES


def rewrite(
    file: ModelFile, subgraph: int, faulty: Iterable[int], others: Iterable[int] = ()
) -> tuple[ModelFile, dict[str, list[int]]] | None:
    """The model, with the first rule that fits applied to each faulty node, and the nodes by rule.

    That rule also goes to the `others` of the same operator and type. A driver that reads stray memory can get
    some of them right by luck.
    """
    model = file.read()
    editor, graph = Editor(model, subgraph), model.subgraphs[subgraph]

    def kind(number: int) -> tuple[str, ...]:
        node = graph.nodes[number]
        return node.op, *(graph.tensors[index].dtype for index in node.outputs)

    applied: dict[str, list[int]] = {}
    cures: dict[tuple[str, ...], str] = {}
    faulty = set(faulty)
    for number in sorted(faulty):
        if phrase := next((phrase for phrase, rule in RULES.items() if editor.replace(number, rule)), None):
            applied.setdefault(phrase, []).append(number)
            cures[kind(number)] = phrase
    for number in sorted(set(others) - faulty):
        if (phrase := cures.get(kind(number))) and editor.replace(number, RULES[phrase]):
            applied[phrase].append(number)
    return (write_model(editor.finish(), file.attachments()), applied) if applied else None
