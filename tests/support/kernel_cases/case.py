"""A random model of one node, and what stock LiteRT makes of it."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgeagent.kernels import OPERATORS, build_kernel, constant_array, initial_state
from edgeagent.model.graph import OMITTED, Model, Node, Quantization, Subgraph, Tensor
from edgeagent.model.write import write_model
from edgeagent.values import ELEMENT_BITS, pack_strings

RECIPES = {}
REFERENCE = OpResolverType.BUILTIN_REF
BUILTIN = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
XNNPACK = OpResolverType.BUILTIN
F, U8, I8, I16, I32, I64 = "float32", "uint8", "int8", "int16", "int32", "int64"
QUANTIZED = (U8, I8, I16)


def recipe(names, *arguments):
    """Register a function that fills in a `Case` for these operators."""

    def register(function):
        for name in names.split():
            RECIPES[name] = lambda case: function(case, *arguments)
        return function

    return register


def scaled(scale, zero_point=0):
    return Quantization((float(np.float32(scale)),), (int(zero_point),))


def stored_bytes(array, dtype):
    if dtype == "string":
        return pack_strings(list(array.flat))
    bits = ELEMENT_BITS[dtype]
    if bits >= 8:
        return array.tobytes()
    fields = np.unpackbits(array.reshape(-1, 1).view(np.uint8), axis=1, count=bits, bitorder="little")
    return np.packbits(fields, bitorder="little").tobytes()


def read_tensor(interpreter, index):
    """`get_tensor` refuses a tensor without values."""
    try:
        return interpreter.get_tensor(index)
    except ValueError:
        (details,) = (entry for entry in interpreter.get_tensor_details() if entry["index"] == index)
        if details["shape"].all():
            raise
        return np.empty(details["shape"], details["dtype"])


class Case:
    def __init__(self, op, seed):
        self.rng = np.random.default_rng(seed)
        self.graph = Subgraph()
        options = OPERATORS[op].options
        self.node = Node(op, (), (), options and options())
        self.feeds = {}
        self.resolver = REFERENCE
        self.requantizes_state = False  # A last bit of the state may then move an input by a whole step.
        self.compared = None  # The outputs to compare, if not all.
        RECIPES[op](self)
        self.graph.nodes = [self.node]
        self.graph.inputs, self.graph.outputs = tuple(self.feeds), self.node.outputs

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def flip(self):
        return self.pick(False, True)

    def number(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def real(self, low, high):
        """A float32 that is uniform in its logarithm."""
        return float(np.float32(np.exp(self.rng.uniform(np.log(low), np.log(high)))))

    def shape(self, low=1, high=4, size=5):
        return tuple(self.number(1, size) for _ in range(self.number(low, high)))

    def axis(self, rank):
        return self.number(-rank, rank - 1)

    def broadcastable(self):
        full = self.shape(0, 4) if self.flip() else (3, 20, 20)
        part = tuple(self.pick(size, size, 1) for size in full[self.number(0, len(full)) :])
        return self.pick((full, full), (full, part), (part, full))

    def quantization(self, dtype, reach=None):
        """A scale under which the type's values span about +-`reach`. None for types that have none."""
        if dtype not in QUANTIZED:
            return None
        limits = np.iinfo(dtype)
        zero_point = 0 if dtype == I16 else self.number(limits.min, limits.max)
        return scaled(2 * (reach or 4) * self.real(0.3, 3) / (limits.max - limits.min), zero_point)

    def values(self, dtype, shape, low=None, high=None):
        if dtype == "string":
            return self.rng.choice(np.array([b"", b"a", b"bc", b"\xc3\xa9"], object), shape or 1).reshape(
                shape
            )
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype == "complex64":
            return np.asarray(self.values(F, shape) + 1j * self.values(F, shape), dtype)
        if dtype.startswith("float"):
            return np.asarray(self.rng.uniform(-4 if low is None else low, high or 4, shape), dtype)
        limits = np.iinfo(dtype)
        reach = 32768 if limits.bits <= 16 else 50
        low = max(limits.min, -reach) if low is None else low
        return self.rng.integers(
            low, min(limits.max, reach) if high is None else high, shape, dtype, endpoint=True
        )

    def options(self, **values):
        for name, value in values.items():
            assert hasattr(self.node.options, name)
            setattr(self.node.options, name, value)

    def tensor(self, dtype, shape, quantization=None, **details):
        tensor = Tensor(
            f"t{len(self.graph.tensors)}", dtype, tuple(shape), quantization=quantization, **details
        )
        return self.graph.add_tensor(tensor)

    def given(self, array, quantization=None, constant=None, dtype=None):
        """Add an input. Unless told, chance decides whether it is a constant."""
        array = np.asarray(array)
        dtype = dtype or ("string" if array.dtype == object else array.dtype.name)
        index = self.tensor(dtype, array.shape, quantization)
        if (self.flip() if constant is None else constant) and array.size:
            self.graph.tensors[index].data = stored_bytes(array, dtype)
        else:
            self.feeds[index] = array
        self.node.inputs += (index,)
        return self.graph.tensors[index]

    def data(self, dtype, shape, quantization=None, low=None, high=None):
        """Add an input of random values that is fed at run time."""
        return self.given(
            self.values(dtype, shape, low, high), quantization or self.quantization(dtype), False
        )

    def like(self, tensor, shape):
        return self.data(tensor.dtype, shape, tensor.quantization)

    def indices(self, values, dtype=I32, constant=None):
        return self.given(np.array(values, dtype), constant=constant)

    def omit(self, count=1):
        self.node.inputs += (OMITTED,) * count

    def state(self, dtype, shape, quantization=None):
        self.node.inputs += (self.tensor(dtype, shape, quantization, is_variable=True),)

    def result(self, dtype, quantization=None, shape=()):
        self.node.outputs += (self.tensor(dtype, shape, quantization or self.quantization(dtype)),)
        return self.graph.tensors[-1]

    def result_like(self, tensor, count=1, shape=()):
        for _ in range(count):
            self.result(tensor.dtype, tensor.quantization, shape)

    def stock(self, runs):
        """The outputs of each of several runs on the same inputs."""
        content = bytes(write_model(Model([self.graph])).data)
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=self.resolver)
        interpreter.allocate_tensors()
        results = []
        for _ in range(runs):
            for index, array in self.feeds.items():
                interpreter.set_tensor(index, array)
            interpreter.invoke()
            results.append([read_tensor(interpreter, index) for index in self.node.outputs])
        return results

    def ours(self, runs, precision="float32", dequantized=False):
        """Like `stock`. Inputs are read-only, so a kernel that writes to one fails."""
        arrays = [self._argument(index, precision) for index in self.node.inputs]
        kernel = build_kernel(self.node, self.graph.tensors, precision, dequantized=dequantized)
        return [[result.copy() for result in kernel.run(*arrays)] for _ in range(runs)]

    def _argument(self, index, precision):
        if index == OMITTED:
            return None
        tensor = self.graph.tensors[index]
        if tensor.is_variable:
            return initial_state(tensor, precision)
        array = self.feeds[index].copy() if index in self.feeds else constant_array(tensor)
        array.flags.writeable = False
        return array
