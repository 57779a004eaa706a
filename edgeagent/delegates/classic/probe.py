"""A delegate that takes no node, applied only to be shown the interpreter's subgraphs.

The C API cannot say which nodes a delegate took, and only Android builds log how many. The plan can.
"""

from ctypes import POINTER, addressof
from typing import Any

from edgeagent.delegates import tflite
from edgeagent.model.file import ModelFile

_NEVER_DELEGATED = "VALIDATION:"  # The runtime shows no delegate a subgraph whose name starts so.


class Subgraph:
    def __init__(self, address: int) -> None:
        self._address = address
        self.context = context = tflite.Context.from_address(address)
        # The context holds these two only while a delegate prepares, but they work at any time.
        self._get_plan = _copy(context.GetExecutionPlan)
        self._get_node = _copy(context.GetNodeAndRegistration)

    def steps(self) -> list[tflite.Step]:
        """The execution plan as it is now."""
        plan = tflite.IntArray()
        self._get_plan(self._address, plan)
        return [self._step(number) for number in tflite.items(plan)]

    def static_nodes(self, numbers: list[int]) -> list[int]:
        """Those of the model's nodes that touch no dynamic tensor."""
        dynamic = self.context.dynamic_tensors(self.steps(), self.context.tensors_size)
        return [
            step.number
            for step in map(self._step, numbers)
            if dynamic.isdisjoint(tflite.items(step.node.inputs) + tflite.items(step.node.outputs))
        ]

    def _step(self, number: int) -> tflite.Step:
        node, registration = POINTER(tflite.Node)(), POINTER(tflite.Registration)()
        self._get_node(self._address, number, node, registration)
        return tflite.Step(number, node.contents, registration.contents)


class Probe:
    """Apply it before any other delegate, since those can hide subgraphs from later ones."""

    def __init__(self, model: ModelFile) -> None:
        self.subgraphs: dict[int, Subgraph] = {}
        names = [subgraph.text(4) for subgraph in model.root().tables(2)]
        self._unseen = (number for number, name in enumerate(names) if not name.startswith(_NEVER_DELEGATED))
        self._delegate = tflite.Delegate(
            Prepare=tflite.PrepareDelegate(self._prepare), flags=tflite.ALLOW_DYNAMIC_TENSORS
        )
        self.address = addressof(self._delegate)

    def _prepare(self, context: int, _delegate: int) -> int:
        number = next(self._unseen, None)
        if number is not None:  # Otherwise delegates are being applied again, after a resize.
            self.subgraphs[number] = Subgraph(context)
        return tflite.OK


def _copy(function: Any) -> Any:
    """A struct's function pointer as it is now. The field itself is a view of the struct."""
    return type(function).from_buffer_copy(function)
