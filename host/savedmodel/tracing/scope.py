"""Evaluates the nodes that some tensors depend on, each once, without recursing along the graph."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from edgehost.savedmodel.locate import damaged
from edgehost.savedmodel.tracing.dispatch import lower
from edgehost.savedmodel.tracing.frames import ENDS, Frames, node_name
from edgehost.savedmodel.tracing.handles import Traced, Unusable
from edgehost.savedmodel.tracing.node import Node

if TYPE_CHECKING:
    from edgehost.savedmodel.tracing.program import Program

# Checks and logging are left out, along with all that is computed only for them.
DROPPED = ("Assert", "PrintV2")


class Body:
    """The nodes of the main graph or of a function."""

    def __init__(self, messages: Iterable[Any], program: Program) -> None:
        self.program = program
        self.nodes = {message.name: Node(message, program) for message in messages}

    @cached_property
    def frames(self) -> Frames:
        return Frames(self)

    def node(self, reference: str) -> Node:
        name = node_name(reference)
        if name not in self.nodes:
            raise damaged(self.program.file, f"the node {name!r} is missing")
        return self.nodes[name]

    def source(self, reference: str) -> str:
        """The reference, followed back through Identity nodes."""
        for _ in self.nodes:
            node = self.nodes.get(node_name(reference))
            if node is None or node.op != "Identity":
                break
            reference = node.message.input[0]
        return reference


class Scope:
    def __init__(self, body: Body, feeds: Mapping[str, Traced]) -> None:
        self.body = body
        self._feeds = {name.removesuffix(":0"): value for name, value in feeds.items()}
        self._results: dict[str, Sequence[Traced]] = {}

    def evaluate(self, references: Sequence[str]) -> list[Traced]:
        """A reference such as `^node` is run, and gives no result."""
        pending = self._missing(references)
        started: set[str] = set()
        while pending:
            node = pending[-1]
            if node.name in self._results:
                pending.pop()
            elif missing := self._missing(self._dependencies(node)):
                if node.name in started:
                    raise damaged(self.body.program.file, f"the node {node.name!r} depends on itself")
                started.add(node.name)
                pending += missing
            else:
                self._run(node)
        return self._values(references)

    def _dependencies(self, node: Node) -> Sequence[str]:
        if node.op in ENDS:
            return self.body.frames.ending_in(node).inputs
        return () if node.op in DROPPED else node.message.input

    def _missing(self, references: Sequence[str]) -> list[Node]:
        """In reverse, so that a stack gives the first one first."""
        unfed = (
            name for name in reversed(references) if name.lstrip("^").removesuffix(":0") not in self._feeds
        )
        return [self.body.node(name) for name in unfed if node_name(name) not in self._results]

    def _run(self, node: Node) -> None:
        arguments = self._values(self._dependencies(node))
        if node.op in ENDS:
            self._results |= self.body.frames.ending_in(node).lower(arguments, self._evaluate_inner)
        else:
            self._results[node.name] = () if node.op in DROPPED else lower(node, arguments)

    def _evaluate_inner(self, feeds: Mapping[str, Traced], references: Sequence[str]) -> list[Traced]:
        return Scope(self.body, feeds).evaluate(references)

    def _values(self, references: Sequence[str]) -> list[Traced]:
        return [self._value(reference) for reference in references if not reference.startswith("^")]

    def _value(self, reference: str) -> Traced:
        if (fed := self._feeds.get(reference.removesuffix(":0"))) is not None:
            return fed
        node = self.body.node(reference)
        results = self._results[node.name]
        try:
            match reference.split(":"):
                case [_, output, index]:
                    position = node.output_position(output) + int(index)
                case [_, index]:
                    position = int(index)
                case _:
                    position = 0
        except ValueError:
            raise damaged(self.body.program.file, f"there is no tensor {reference!r}") from None
        if position < len(results):
            return results[position]
        return Unusable(f"output {position} of {node.name!r} ({node.op}) cannot be converted")
