"""A kernel that lives in a worker process, here or on a device, behind the usual interface."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from edgeagent.delegates import Evidence, Kernel
from edgeagent.model.file import Port, Signature
from edgeagent.protocol import Frame, Header, garbled, pack_values, unpack_values
from edgeagent.values import Bytes, Value


class Request(Protocol):
    """Sends one request to a worker. An error in the reply, a crash and a hang are raised."""

    def __call__(self, op: str, payload: Sequence[Bytes] = (), **fields: Any) -> Frame: ...


class RemoteKernel(Kernel):
    """Made from the reply to `prepare`. Each inference is one round trip, and its outputs stay valid."""

    def __init__(self, request: Request, prepared: Header, close: Callable[[], object]) -> None:
        self.request = request
        self.signature = _signature(prepared["signature"])
        self.evidence = Evidence(**prepared["evidence"])
        self.init_ms: float = prepared["init_ms"]
        self.elapsed_ms = 0.0  # Of the last inference, timed in the worker.
        self._close = close
        self._inputs: dict[int, Value] = {}
        self._outputs: list[Value] = []
        self._reset_first = False

    def select(self, key: str | None) -> None:
        self.signature = _signature(self.request("select", key=key)[0]["signature"])
        self._inputs = {}

    def resize(self, position: int, shape: tuple[int, ...]) -> None:
        """The worker takes shapes from the values that it is sent."""

    def write(self, position: int, value: Value) -> None:
        self._inputs[position] = value

    def invoke(self) -> None:
        self.run([self._inputs[position] for position in range(len(self.signature.inputs))])

    def read(self, position: int) -> Value:
        return self._outputs[position]

    def reset(self) -> None:
        self._reset_first = True

    def run(self, inputs: Sequence[Value]) -> list[Value]:
        values, payload = pack_values(inputs)
        reset, self._reset_first = self._reset_first, False
        reply, data = self.request("run", payload, values=values, reset=reset)
        self.elapsed_ms = reply["elapsed_ms"]
        self._outputs = unpack_outputs(reply, data, self.signature)
        return self._outputs

    def close(self) -> None:
        self._close()


def unpack_outputs(reply: Header, payload: memoryview, signature: Signature) -> list[Value]:
    """A runtime may settle an output's type of number and its shape as it runs, but no more."""
    values = unpack_values(reply["values"], payload)
    if are_text(values) != are_text(signature.outputs):
        raise garbled("the outputs differ from the model's in number or kind")
    return values


def are_text(tensors: Sequence[Port | Value]) -> list[bool]:
    return [tensor.dtype == "string" for tensor in tensors]


def _signature(described: Header) -> Signature:
    def port(fields: Header) -> Port:
        values: Header = {
            key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()
        }
        return Port(**values)

    inputs, outputs = tuple(map(port, described["inputs"])), tuple(map(port, described["outputs"]))
    return Signature(described["key"], described["subgraph"], inputs, outputs)
