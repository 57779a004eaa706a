"""Random graphs, stock LiteRT to judge them by, and a delegate written in Python."""

from dataclasses import replace

import numpy as np
from ai_edge_litert import interpreter as litert
from hypothesis import strategies as st

from edgeagent import GraphBuilder
from edgeagent.delegates import Delegate, Environment, create_delegate
from edgeagent.errors import Unsupported
from edgeagent.model.schema import schema
from edgeagent.plan import Config

WIDTH = 4
ROWS = (-1, WIDTH)
PURE = ("ADD", "MUL", "SUB", "MAXIMUM", "TANH", "LOGISTIC", "dense", "half_dense", "views", "halves")
ALL = (*PURE, "reshape_like", "where", "branch", "loop", "composite", "remember")


def stock(file, **options):
    """LiteRT's own interpreter on its plain kernels."""
    resolver = litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    return litert.Interpreter(
        model_content=bytes(file.data), experimental_op_resolver_type=resolver, **options
    )


def infer(interpreter, inputs):
    """One inference through the methods that all interpreters share."""
    indices = [found["index"] for found in interpreter.get_input_details()]
    for index, array in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, array.shape)
    interpreter.allocate_tensors()
    for index, array in zip(indices, inputs, strict=True):
        interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(found["index"]) for found in interpreter.get_output_details()]


def assert_close(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


def rows(count, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, (count, WIDTH)).astype(np.float32)


class Sketch:
    """Adds blocks of nodes, each from two tensors of shape (batch, WIDTH) to another."""

    def __init__(self, builder=None, shape=ROWS):
        self.builder = builder or GraphBuilder()
        self.shape = shape
        self.random = np.random.default_rng(0)
        self._has_variable = False

    def input(self, shape=None, dtype="float32"):
        return self.builder.add_input(self._name(), dtype, self.shape if shape is None else shape)

    def tensor(self, shape=None, dtype="float32"):
        return self.builder.add_tensor(self._name(), dtype, self.shape if shape is None else shape)

    def constant(self, values, dtype="int32"):
        return self.builder.add_constant(self._name(), np.array(values, dtype))

    def node(self, op, *inputs, options=None, shape=None, dtype="float32"):
        output = self.tensor(shape, dtype)
        self.builder.add_node(op, inputs, [output], options)
        return output

    def finish(self, *outputs):
        self.builder.set_outputs(outputs)
        return self.builder.build()

    def block(self, kind, a, b):
        if kind in ("TANH", "LOGISTIC"):
            return self.node(kind, a)
        return self.node(kind, a, b) if kind.isupper() else getattr(self, kind)(a, b)

    def dense(self, a, _, weights=None):
        if weights is None:
            weights = self.constant(self.random.uniform(-0.5, 0.5, (WIDTH, WIDTH)), "float32")
        return self.node("FULLY_CONNECTED", a, weights, -1, options=schema.FullyConnectedOptionsT())

    def half_dense(self, a, b):
        half = self.constant(self.random.uniform(-0.5, 0.5, (WIDTH, WIDTH)), "float16")
        return self.dense(a, b, self.node("DEQUANTIZE", half, shape=(WIDTH, WIDTH)))

    def views(self, a, _):
        """Operators whose numpy results share their input's memory."""
        turned = self.node("TRANSPOSE", a, self.constant([1, 0]), shape=self.shape[::-1])
        return self.node("RESHAPE", turned, self.constant(ROWS))

    def halves(self, a, b):
        wide = self.node(
            "CONCATENATION", a, b, options=schema.ConcatenationOptionsT(1), shape=(self.shape[0], 2 * WIDTH)
        )
        left, right = self.tensor(), self.tensor()
        self.builder.add_node("SPLIT", [self.constant(1), wide], [left, right], schema.SplitOptionsT(2))
        return self.node("SUB", right, left)

    def reshape_like(self, a, b):
        flat = self.node(
            "RESHAPE", a, self.constant([-1]), shape=(-1 if self.shape[0] < 0 else self.shape[0] * WIDTH,)
        )
        options = schema.ShapeOptionsT(schema.TensorType.INT32)
        return self.node("RESHAPE", flat, self.node("SHAPE", b, options=options, shape=(2,), dtype="int32"))

    def where(self, a, b):
        """Through a tensor whose shape depends on the data."""
        mask = self.node("GREATER", a, self.constant(0.01234, "float32"), dtype="bool")
        places = self.node("CAST", self.node("WHERE", mask, shape=(-1, 2), dtype="int64"), shape=(-1, 2))
        total = self.node("SUM", places, self.constant([0, 1]), options=schema.ReducerOptionsT(), shape=())
        return self.node("ADD", b, self.node("MUL", total, self.constant(0.01, "float32"), shape=()))

    def branch(self, a, b):
        total = self.node("SUM", a, self.constant([0, 1]), options=schema.ReducerOptionsT(), shape=())
        condition = self.node("LESS", total, self.constant(0.01234, "float32"), shape=(), dtype="bool")
        options = schema.IfOptionsT(self.function("ADD"), self.function("MUL"))
        return self.node("IF", condition, a, b, options=options)

    def composite(self, a, b):
        options = schema.StableHLOCompositeOptionsT("test.dense", self.function("SUB"), [0])
        return self.node("STABLEHLO_COMPOSITE", a, b, options=options)

    def loop(self, a, b, turns=3):
        """Its body swaps its inputs, and hands one of them on untouched."""
        test, body = self.inner(), self.inner()
        count, _, _ = test.input((1,), "int32"), test.input(), test.input()
        test.builder.set_outputs([test.node("LESS", count, test.constant([turns]), shape=(1,), dtype="bool")])
        count, x, y = body.input((1,), "int32"), body.input(), body.input()
        following = body.node("ADD", count, body.constant([1]), shape=(1,), dtype="int32")
        body.builder.set_outputs([following, body.node("TANH", body.node("SUB", x, y)), body.node("NEG", x)])
        outputs = [self.tensor((1,), "int32"), self.tensor(), self.tensor()]
        options = schema.WhileOptionsT(test.builder.number, body.builder.number)
        self.builder.add_node("WHILE", [self.constant([0]), a, b], outputs, options)
        return outputs[1]

    def remember(self, a, b):
        """Adds a resource variable to `b`, then assigns it the sum of the rows of `a`."""
        if not self._has_variable:
            start = self.inner()
            start.builder.add_node(
                "ASSIGN_VARIABLE", [start.handle(), start.constant([[1] * WIDTH], "float32")], []
            )
            self.builder.add_node("CALL_ONCE", [], [], schema.CallOnceOptionsT(start.builder.number))
            self._has_variable = True
        handle = self.handle()
        before = self.node("READ_VARIABLE", handle, shape=(1, WIDTH))
        total = self.node(
            "SUM", a, self.constant([0]), options=schema.ReducerOptionsT(True), shape=(1, WIDTH)
        )
        self.builder.add_node("ASSIGN_VARIABLE", [handle, total], [])
        return self.node("ADD", b, before)

    def handle(self):
        return self.node(
            "VAR_HANDLE", options=schema.VarHandleOptionsT("", "state"), shape=(), dtype="resource"
        )

    def inner(self):
        return Sketch(self.builder.add_subgraph(), self.shape)

    def function(self, op):
        inner = self.inner()
        inner.builder.set_outputs([inner.node(op, inner.input(), inner.input())])
        return inner.builder.number

    def _name(self):
        return f"t{len(self.builder.graph.tensors)}"


def chain(*kinds, shape=ROWS):
    """A model of one input, whose blocks each read the last result and that input."""
    sketch = Sketch(shape=shape)
    first = last = sketch.input()
    for kind in kinds:
        last = sketch.block(kind, last, first)
    return sketch.finish(last)


@st.composite
def graphs(draw, kinds=ALL, max_blocks=10):
    """Models of two inputs of shape (batch, WIDTH). Every result is read by a later block, or is an output."""
    sketch = Sketch(shape=draw(st.sampled_from([ROWS, (2, WIDTH)])))
    tensors = [sketch.input(), sketch.input()]
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=max_blocks)):
        recent_first = st.sampled_from(tensors[::-1])
        tensors.append(sketch.block(kind, draw(recent_first), draw(recent_first)))
    read = {index for node in sketch.builder.graph.nodes for index in node.inputs}
    return sketch.finish(*(index for index in tensors[2:] if index not in read or draw(st.booleans())))


class Picky(Delegate):
    """Takes the named operators, or the numbered nodes of the main subgraph, and runs them on LiteRT's CPU."""

    def __init__(self, *wanted, name="picky", dynamic=False, fail_at=None):
        super().__init__(Config(name), Environment())
        self.wanted = set(wanted)
        self.allows_dynamic_tensors = dynamic
        self.fail_at = fail_at
        self.models = []
        self.calls = []  # (method, the kernel's number)

    def supported_nodes(self, model, subgraph=0):
        nodes = enumerate(model.read().subgraphs[subgraph].nodes)
        return {n for n, node in nodes if node.op in self.wanted or (n in self.wanted and subgraph == 0)}

    def prepare(self, model, signature=None):
        number = len(self.models)
        if number == self.fail_at:
            raise Unsupported("This partition is too hard.")
        self.models.append(model)
        kernel = create_delegate(Config("builtin")).prepare(model, signature)
        kernel.evidence = replace(kernel.evidence, delegated_nodes=model.node_count, nodes=None)
        for method in ("invoke", "read", "close"):
            setattr(kernel, method, self._recorded(getattr(kernel, method), number))
        return kernel

    def kernels(self, method):
        return [number for name, number in self.calls if name == method]

    def _recorded(self, method, number):
        def record(*arguments):
            self.calls.append((method.__name__, number))
            return method(*arguments)

        return record
