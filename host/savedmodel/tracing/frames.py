"""Finds the branches and loops that TensorFlow 1 spells with Switch, Merge, Enter and Exit nodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from edgehost.savedmodel.ir.graph import key_of
from edgehost.savedmodel.lowering.control import run_branches, run_loop
from edgehost.savedmodel.lowering.variables import as_value
from edgehost.savedmodel.refusal import Refused
from edgehost.savedmodel.tracing.dispatch import naming
from edgehost.savedmodel.tracing.handles import Traced
from edgehost.savedmodel.tracing.node import Node

if TYPE_CHECKING:
    from edgehost.savedmodel.tracing.scope import Body

Evaluate = Callable[[Mapping[str, Traced], Sequence[str]], list[Traced]]
Results = dict[str, Sequence[Traced]]

_SWITCH, _MERGE, _ENTER, _EXIT = ((op, f"Ref{op}") for op in ("Switch", "Merge", "Enter", "Exit"))
ENDS = (*_MERGE, *_EXIT)


def node_name(reference: str) -> str:
    return reference.lstrip("^").partition(":")[0]


@dataclass
class Conditional:
    merges: list[Node]
    switches: list[Node]
    results: dict[bool, list[str]]  # What each branch gives to each merge.

    @property
    def inputs(self) -> list[str]:
        """The data and the predicate of each switch, in turn."""
        return [reference for switch in self.switches for reference in switch.message.input[:2]]

    def lower(self, arguments: list[Traced], evaluate: Evaluate) -> Results:
        pairs = list(zip(self.switches, arguments[::2], strict=True))
        feeds = {f"{switch.name}:{side}": data for switch, data in pairs for side in (0, 1)}
        with naming(self.merges[0]):
            predicates = [as_value(predicate) for predicate in arguments[1::2]]
            if len(set(map(key_of, predicates))) != 1:
                raise Refused("its branches are chosen by several predicates")
            results = run_branches(predicates[0], lambda side: evaluate(feeds, self.results[side]))
        return {merge.name: [result] for merge, result in zip(self.merges, results, strict=True)}


@dataclass
class Loop:
    condition: Node
    switches: list[Node]  # One for each variable, as are the next three.
    merges: list[Node]
    enters: list[Node]
    updates: list[str]
    invariants: list[Node]
    exits: list[Node]

    @property
    def inputs(self) -> list[str]:
        return [reference for enter in (*self.enters, *self.invariants) for reference in enter.message.input]

    def lower(self, arguments: list[Traced], evaluate: Evaluate) -> Results:
        count = len(self.enters)

        def inside(variables: Sequence[Traced], references: Sequence[str]) -> list[Traced]:
            feeds = dict(zip((enter.name for enter in self.invariants), arguments[count:], strict=True))
            for merge, switch, variable in zip(self.merges, self.switches, variables, strict=True):
                feeds[merge.name] = feeds[f"{switch.name}:1"] = variable
            return evaluate(feeds, references)

        with naming(self.condition):
            results = run_loop(
                arguments[:count],
                lambda variables: inside(variables, self.condition.message.input)[0],
                lambda variables: inside(variables, self.updates),
            )
        by_switch = dict(zip((switch.name for switch in self.switches), results, strict=True))
        return {end.name: [by_switch[node_name(end.message.input[0])]] for end in self.exits}


class Frames:
    def __init__(self, body: Body) -> None:
        self._body = body
        self._found: dict[str, Conditional | Loop] = {}
        self._nodes = {
            ops: [node for node in body.nodes.values() if node.op in ops]
            for ops in (_SWITCH, _MERGE, _ENTER, _EXIT)
        }

    def ending_in(self, end: Node) -> Conditional | Loop:
        if end.name not in self._found:
            with naming(end):
                found = self._loop(end) if end.op in _EXIT else self._conditional(end)
            for node in found.exits if isinstance(found, Loop) else found.merges:
                self._found[node.name] = found
        return self._found[end.name]

    def _input(self, node: Node, position: int) -> Node:
        return self._body.node(node.message.input[position])

    def _loop(self, end: Node) -> Loop:
        condition = self._input(self._input(end, 0), 1)
        switches = [node for node in self._nodes[_SWITCH] if self._input(node, 1) is condition]
        merges = [self._input(switch, 0) for switch in switches]
        enters = [self._input(merge, 0) for merge in merges]
        if condition.op != "LoopCond" or any(enter.op not in _ENTER for enter in enters):
            raise Refused("it does not end a loop that tf.while_loop made")
        frame = enters[0].attr("frame_name")
        entering = [node for node in self._nodes[_ENTER] if node.attr("frame_name") == frame]
        invariants = [node for node in entering if node.attr("is_constant", False)]
        exits = [node for node in self._nodes[_EXIT] if self._input(node, 0) in switches]
        updates = [merge.message.input[1] for merge in merges]
        return Loop(condition, switches, merges, enters, updates, invariants, exits)

    def _conditional(self, end: Node) -> Conditional:
        folder = end.name.rpartition("/")[0]
        siblings = [node for node in self._nodes[_MERGE] if node.name.rpartition("/")[0] == folder]
        found = Conditional(siblings if folder else [end], [], {False: [], True: []})
        for merge in found.merges:
            references = [reference for reference in merge.message.input if not reference.startswith("^")]
            sides = [self._side(reference, found.switches) for reference in references]
            if sides not in ([{False}, {True}], [{True}, {False}]):
                raise Refused("it does not join the two branches of a tf.cond")
            for (side,), reference in zip(sides, references, strict=True):
                found.results[side].append(reference)
        return found

    def _side(self, start: str, switches: list[Node]) -> set[bool]:
        """Which outputs of switches lead to this tensor. The switches are added to the list."""
        sides, seen, pending = set(), set(), [start]
        while pending:
            reference = pending.pop()
            node = self._body.node(reference)
            if node.op in _SWITCH:
                sides.add(reference.endswith(":1"))
                if node not in switches:
                    switches.append(node)
            elif node.name not in seen:
                seen.add(node.name)
                pending += self.ending_in(node).inputs if node.op in ENDS else node.message.input
        return sides
