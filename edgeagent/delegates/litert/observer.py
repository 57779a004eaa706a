"""An accelerator that takes no node, registered only to be shown each interpreter.

LiteRT 2.2.0 has no call that says which nodes an accelerator took, or which tensors are dynamic.
A delegate is told both, in the same way on every platform.
"""

import ctypes
from typing import Any

from edgeagent.delegates import tflite
from edgeagent.delegates.litert import api
from edgeagent.errors import Unsupported

_NAME = b"Observer"
_MAX_ACCELERATOR_WORDS = 16


class Observer:
    def __init__(self, library: api.Library, environment: api.Handle) -> None:
        self._library = library
        self._environment = environment
        self._runtime_context: int | None = None
        self._graph: tflite.Graph | None = None
        self._delegate = tflite.Delegate(
            Prepare=tflite.PrepareDelegate(self._prepare), flags=tflite.ALLOW_DYNAMIC_TENSORS
        )
        self._callbacks = {
            "SetAcceleratorGetName": api.GetName(_answer(_NAME)),
            "SetAcceleratorGetVersion": api.GetVersion(_answer(1)),
            "SetAcceleratorGetHardwareSupport": api.GetHardware(_answer(api.CPU)),
            "SetDelegateFunction": api.CreateDelegate(self._create),
        }
        self._accelerator = library.get("CreateAccelerator")
        for setter, callback in self._callbacks.items():
            library.call(setter, self._accelerator, callback)
        library.call("RegisterAccelerator", environment, self._accelerator, None, api.KEEP)

    def compile(self, model: api.Handle, options: api.Handle) -> tuple[api.Handle, tflite.Graph]:
        self._graph = None
        compiled = self._library.get("CreateCompiledModel", self._environment, model, options)
        if self._graph is None:
            self._library.call("DestroyCompiledModel", compiled)
            raise Unsupported(
                "This LiteRT library compiled the model without showing what each backend took. "
                "Use LiteRT 2.2.0, or --runtime classic."
            )
        return compiled, self._graph

    def create_delegate(self, accelerator: api.Handle, options: api.Handle) -> api.Handle:
        """Another accelerator's delegate, in a wrapper to be destroyed. A compile comes first."""
        # An accelerator's function has a setter but no getter. It lies where the setter put ours.
        ours = ctypes.cast(self._callbacks["SetDelegateFunction"], ctypes.c_void_p).value
        words = ctypes.cast(self._accelerator, api.NewHandle)
        slot = next(index for index in range(_MAX_ACCELERATOR_WORDS) if words[index] == ours)
        create = api.CreateDelegate(ctypes.cast(accelerator, api.NewHandle)[slot])
        wrapper = api.Handle()
        if status := create(self._runtime_context, self._environment, accelerator, options, wrapper):
            raise api.StatusError("CreateDelegate", status)
        return wrapper

    def _create(
        self, runtime_context: int, _environment: int, _self: int, _options: int, wrapper: Any
    ) -> int:
        self._runtime_context = runtime_context
        self._library.call("WrapDelegate", ctypes.addressof(self._delegate), api.KEEP, wrapper)
        return 0

    def _prepare(self, context: int, _delegate: int) -> int:
        self._graph = self._graph or tflite.Graph(context)
        return tflite.OK


def _answer(value: int | bytes) -> Any:
    def getter(_accelerator: int, result: Any) -> int:
        result[0] = value
        return 0

    return getter
