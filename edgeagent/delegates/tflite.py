"""TFLite's interpreter, seen as a delegate sees it (tflite/core/c/common.h)."""

import ctypes
import struct
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from typing import Any, Literal, NamedTuple

from edgeagent.errors import Unsupported
from edgeagent.values import Value

OK, ERROR = 0, 1
MAPPED, ARENA_PERSISTENT, DYNAMIC, FOLDED, BORROWED, NOT_ON_CPU = 1, 3, 4, 5, 6, 8  # Allocation types.
RESHAPE, CUSTOM, DELEGATE = 22, 32, 51  # Operator codes.
ALLOW_DYNAMIC_TENSORS = 1

# By number, which LiteRtElementType and TfLiteType share. The flatbuffer's numbers are others.
ELEMENT_TYPES = (
    "none", "float32", "int32", "uint8", "int64", "string", "bool", "int16", "complex64", "int8", "float16",
    "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16", "int4", "bfloat16", "int2",
    "uint4", "float8_e4m3fn", "float8_e5m2",
)  # fmt: skip

# Where the options of IF, WHILE, STABLEHLO_WHILE and STABLEHLO_COMPOSITE hold subgraph numbers.
_SUBGRAPH_FIELDS = {118: "ii", 119: "ii", 200: "ii", 206: "8xi"}

IntArray = POINTER(c_int)  # A count, then that many items.


class Tensor(ctypes.Structure):
    _fields_ = (
        ("type", c_int),
        ("data", c_void_p),
        ("dims", IntArray),
        ("scale", c_float),
        ("zero_point", c_int),
        ("allocation_type", c_int),
        ("bytes", c_size_t),
        ("allocation", c_void_p),
        ("name", c_char_p),
        ("delegate", c_void_p),
        ("buffer_handle", c_int),
        ("data_is_stale", c_bool),
        ("is_variable", c_bool),
        ("quantization", c_void_p * 2),
        ("sparsity", c_void_p),
        ("dims_signature", IntArray),
    )

    def value(self) -> Value:
        """A copy of what the tensor holds."""
        data = bytes((ctypes.c_char * self.bytes).from_address(self.data)) if self.data else b""
        return Value(ELEMENT_TYPES[self.type], tuple(items(self.dims)), data)


class Node(ctypes.Structure):
    """Only the leading fields, as with `Context`: neither is ever created here."""

    _fields_ = (
        ("inputs", IntArray),
        ("outputs", IntArray),
        ("intermediates", IntArray),
        ("temporaries", IntArray),
        ("user_data", c_void_p),
        ("builtin_data", c_void_p),
        ("custom_initial_data", c_void_p),
        ("custom_initial_data_size", c_int),
        ("delegate", c_void_p),
    )


NodeFunction = CFUNCTYPE(c_int, c_void_p, POINTER(Node))


class Registration(ctypes.Structure):
    _fields_ = (
        ("init", c_void_p),
        ("free", c_void_p),
        ("prepare", NodeFunction),
        ("invoke", NodeFunction),
        ("profiling_string", c_void_p),
        ("builtin_code", c_int),
        ("custom_name", c_char_p),
        ("version", c_int),
        ("registration_external", c_void_p),
        ("async_kernel", c_void_p),
        ("inplace_operator", c_int64),
    )


GetNode = CFUNCTYPE(c_int, c_void_p, c_int, POINTER(POINTER(Node)), POINTER(POINTER(Registration)))
PreviewPartitions = CFUNCTYPE(c_int, c_void_p, IntArray, c_void_p, POINTER(c_int))
AcquireContext = CFUNCTYPE(c_int, c_void_p, c_int, POINTER(c_void_p))
ReleaseContext = CFUNCTYPE(c_int, c_void_p, c_int)


class Context(ctypes.Structure):
    """One subgraph."""

    _fields_ = (
        ("tensors_size", c_size_t),
        ("GetExecutionPlan", CFUNCTYPE(c_int, c_void_p, POINTER(IntArray))),
        ("tensors", POINTER(Tensor)),
        ("impl_", c_void_p),
        ("ResizeTensor", CFUNCTYPE(c_int, c_void_p, POINTER(Tensor), c_void_p)),
        ("ReportError", c_void_p),
        ("AddTensors", c_void_p),
        ("GetNodeAndRegistration", GetNode),
        ("ReplaceNodeSubsetsWithDelegateKernels", c_void_p),
        ("recommended_num_threads", c_int),
        ("GetExternalContext", c_void_p),
        ("SetExternalContext", c_void_p),
        ("allow_fp32_relax_to_fp16", c_bool),
        ("profiler", c_void_p),
        ("AllocatePersistentBuffer", c_void_p),
        ("AllocateBufferForEval", c_void_p),
        ("RequestScratchBufferInArena", c_void_p),
        ("GetScratchBuffer", c_void_p),
        ("ResizeTensorExplicit", c_void_p),
        ("PreviewDelegatePartitioning", c_void_p),
        ("GetTensor", c_void_p),
        ("GetEvalTensor", c_void_p),
        ("GetModelMetadata", c_void_p),
        ("AcquireSubgraphContext", c_void_p),
        ("ReleaseSubgraphContext", c_void_p),
    )

    def resize(self, tensor: Tensor, shape: Sequence[int]) -> None:
        layout = c_int * (len(shape) + 1)
        dims = _malloc()(ctypes.sizeof(layout))  # The interpreter frees it.
        layout.from_address(dims)[:] = [len(shape), *shape]
        if self.ResizeTensor(ctypes.addressof(self), tensor, dims):
            raise Unsupported(f"LiteRT cannot give a tensor the shape {list(shape)}.")

    def dynamic_tensors(self, steps: "Sequence[Step]", count: int) -> set[int]:
        """Those of the first `count` tensors whose shapes are settled only while these steps run.

        Preparing stops at the first such tensor, so more may follow than are found.
        """
        kinds = self._column(Tensor.allocation_type.offset, "i")
        dynamic = {index for index, kind in enumerate(kinds[:count]) if kind == DYNAMIC}
        for step in steps:
            # This one kernel puts off marking its output until it runs (kTfLiteOutputShapeNotKnown).
            if step.registration.builtin_code == RESHAPE:
                _, *shape = items(step.node.inputs)
                if shape and kinds[shape[0]] not in (MAPPED, FOLDED):
                    dynamic.update(items(step.node.outputs))
        return dynamic

    def variable_tensors(self) -> list[int]:
        return [index for index, flag in enumerate(self._column(Tensor.is_variable.offset, "B")) if flag]

    def _column(self, offset: int, code: Literal["i", "B"]) -> memoryview:
        """One field of every tensor, read many times faster than through ctypes."""
        stride, width = ctypes.sizeof(Tensor), struct.calcsize(code)
        raw = ctypes.string_at(self.tensors, stride * self.tensors_size)
        return memoryview(raw).cast(code)[offset // width :: stride // width]


PrepareDelegate = CFUNCTYPE(c_int, c_void_p, c_void_p)


class Delegate(ctypes.Structure):
    _fields_ = (
        ("data_", c_void_p),
        ("Prepare", PrepareDelegate),
        ("CopyFromBufferHandle", c_void_p),
        ("CopyToBufferHandle", c_void_p),
        ("FreeBufferHandle", c_void_p),
        ("flags", c_int64),
        ("opaque_delegate_builder", c_void_p),
    )


class DelegateParams(ctypes.Structure):
    _fields_ = (("delegate", c_void_p), ("nodes_to_replace", IntArray))


class OpaqueDelegateParams(ctypes.Structure):
    _fields_ = (("delegate", c_void_p), ("delegate_data", c_void_p), ("nodes_to_replace", IntArray))


class Step(NamedTuple):
    """An entry of an execution plan: one of the model's nodes, or a delegate's partition."""

    number: int
    node: Node
    registration: Registration

    @property
    def name(self) -> str:
        """A custom operator's or a delegate's name; empty for a builtin."""
        return (self.registration.custom_name or b"").decode(errors="replace")

    @property
    def replaced_nodes(self) -> list[int]:
        if self.registration.builtin_code != DELEGATE:
            return []
        params = DelegateParams if Delegate.from_address(self.node.delegate).Prepare else OpaqueDelegateParams
        return items(params.from_address(self.node.builtin_data).nodes_to_replace)

    @property
    def called_subgraphs(self) -> list[int]:
        layout = _SUBGRAPH_FIELDS.get(self.registration.builtin_code)
        if layout is None:
            return []
        return list(struct.unpack(layout, ctypes.string_at(self.node.builtin_data, struct.calcsize(layout))))


class Graph:
    """All subgraphs of a live interpreter. Make it inside a delegate's `Prepare`, from the context given."""

    def __init__(self, context: int) -> None:
        main = Context.from_address(context)
        self._main = context
        # The context holds these two only while a delegate prepares, but they work at any time.
        self._acquire = AcquireContext(main.AcquireSubgraphContext)
        self._release = ReleaseContext(main.ReleaseSubgraphContext)

    @contextmanager
    def as_delegate(self, subgraph: int) -> Iterator[Context]:
        """A subgraph's context, with the functions that only delegates may call."""
        address = c_void_p()
        if self._acquire(self._main, subgraph, address) or not address.value:
            raise Unsupported(f"LiteRT's interpreter has no subgraph {subgraph}.")
        try:
            yield Context.from_address(address.value)
        finally:
            self._release(self._main, subgraph)

    def context(self, subgraph: int) -> Context:
        with self.as_delegate(subgraph) as context:
            return context

    def steps(self, subgraph: int) -> list[Step]:
        steps = []
        with self.as_delegate(subgraph) as context:
            address, plan = ctypes.addressof(context), IntArray()
            context.GetExecutionPlan(address, plan)
            for number in items(plan):
                node, registration = POINTER(Node)(), POINTER(Registration)()
                context.GetNodeAndRegistration(address, number, node, registration)
                steps.append(Step(number, node.contents, registration.contents))
        return steps


def reachable_subgraphs(plans: list[list[Step]], start: int) -> list[int]:
    """The subgraphs that a run of `start` may enter."""
    found = [start]
    for subgraph in found:
        for step in plans[subgraph]:
            found += [callee for callee in step.called_subgraphs if callee not in found]
    return found


def items(array: Any) -> list[int]:
    return array[1 : 1 + array[0]]


@cache
def _malloc() -> Any:
    malloc = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None).malloc
    malloc.argtypes, malloc.restype = (c_size_t,), c_void_p
    return malloc
