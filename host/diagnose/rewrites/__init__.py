"""Rewriting a model into an equivalent that a driver gets right."""

from collections.abc import Iterable

from edgeagent.model.file import ModelFile
from edgeagent.model.write import write_model
from edgehost.diagnose.rewrites.editor import Editor
from edgehost.diagnose.rewrites.rules import RULES


def rewrite(
    file: ModelFile, subgraph: int, nodes: Iterable[int]
) -> tuple[ModelFile, dict[str, list[int]]] | None:
    """The model, with the first rule that fits applied to each of these nodes, and the nodes by rule."""
    editor = Editor(file.read(), subgraph)
    applied: dict[str, list[int]] = {}
    for number in sorted(set(nodes)):
        for phrase, rule in RULES.items():
            if editor.replace(number, rule):
                applied.setdefault(phrase, []).append(number)
                break
    return (write_model(editor.finish(), file.attachments()), applied) if applied else None
