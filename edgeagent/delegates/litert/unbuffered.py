"""Outputs that are read from the interpreter's own tensors, since no buffer can be made for them in time.

RunCompiledModel makes each output live in a buffer that was sized before the run. If the run settles another
shape, the result is garbage with status 0. Only a constant output is left alone, and copied out afterwards.
So these outputs pass for constants while the buffers are bound, until the first node is about to run.
"""

import ctypes
from collections.abc import Callable, Iterable
from typing import Any

from edgeagent.delegates import tflite
from edgeagent.errors import Unsupported

_PLAIN_TYPE = tflite.ELEMENT_TYPES.index("uint8")  # Strings are never taken for constants.
_PLACEHOLDER = ctypes.create_string_buffer(1)


class Disguise:
    """For one subgraph. It must live as long as the interpreter, which calls it."""

    def __init__(self, context: tflite.Context) -> None:
        self._context = context
        self._saved: dict[int, tuple[int, int, int | None]] = {}
        self._interruption: BaseException | None = None
        self._hook = tflite.NodeFunction(self._start)

    def attach(self, steps: list[tflite.Step]) -> None:
        """Get called ahead of the first of these steps, which are the subgraph's plan."""
        if not steps or _address(steps[0].registration.invoke) == _address(self._hook):
            return
        first = steps[0].registration
        if first.registration_external:
            raise Unsupported("LiteRT cannot return outputs whose shapes are settled while this model runs.")
        self._invoke_first = tflite.NodeFunction(_address(first.invoke))
        first.invoke = self._hook

    def run(self, indices: Iterable[int], run: Callable[[], int]) -> int:
        try:
            for index in indices:
                tensor = self._context.tensors[index]
                self._saved[index] = tensor.type, tensor.allocation_type, tensor.data
                tensor.type, tensor.allocation_type = _PLAIN_TYPE, tflite.MAPPED
                tensor.data = ctypes.addressof(_PLACEHOLDER)
            status = run()
        finally:
            self._restore()
        interruption, self._interruption = self._interruption, None
        if interruption:
            raise interruption
        return status

    def _start(self, context: int, node: Any) -> int:
        try:
            self._restore()
            return self._invoke_first(context, node)
        except BaseException as error:  # Ctrl-C, which cannot cross the native frames.
            self._interruption = error
            return tflite.ERROR

    def _restore(self) -> None:
        for index, fields in self._saved.items():
            tensor = self._context.tensors[index]
            tensor.type, tensor.allocation_type, tensor.data = fields
        self._saved.clear()


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0
