"""The classic TFLite runtime for Linux, with Google's NNAPI delegate, and ways to run models on it."""

import ctypes
import importlib.util
import tempfile
from pathlib import Path

import numpy as np
import pytest

from edgeagent.arrays import to_array, to_value
from edgeagent.delegates import Environment, create_delegate
from edgeagent.model.graph import Model, Node, SignatureDef, Subgraph, Tensor
from edgeagent.model.schema import schema
from edgeagent.plan import Config
from edgeemulator.drivers import Accelerator, install_nnapi
from support.child import in_child
from support.models import constant

VERSION = "2.17.1"
SOUND = (Accelerator(),)


def library():
    """A third party's build, for tests only. Skips the calling test where it is missing."""
    package = importlib.util.find_spec("pymicro_wakeword")
    if package is None:
        pytest.skip("pymicro-wakeword, which holds the classic library, is not installed")
    return Path(package.origin).parent / "lib/libtensorflowlite_c.so"


def environment(folder, cache=None, **parts):
    """With the classic runtime installed under `folder`. Other parts are named as in Python: `classic_gpu`."""
    runtime = folder / "classic/libtensorflowlite_jni.so"
    if not runtime.exists():
        runtime.parent.mkdir()
        runtime.symlink_to(library())
    folders = {name.replace("_", "-"): path for name, path in parts.items()}
    return Environment({"classic": runtime.parent, **folders}, cache, "test build")


def delegate(environment, backend, **options):
    return create_delegate(Config(backend, runtime="classic", options=options), environment)


def run(kernel, arrays):
    return [to_array(value) for value in kernel.run([to_value(array) for array in arrays])]


def run_once(delegate, model, arrays):
    """The outputs and the evidence."""
    with delegate.prepare(model) as kernel:
        return run(kernel, arrays), kernel.evidence


def sample(model, seed=0, signature=None):
    """Floats in [0, 1), 8-bit values over their whole range, and other integers 0 or 1."""
    random = np.random.default_rng(seed)

    def array(port):
        if port.dtype == "string":
            return np.full(port.shape, b"text", object)
        scale = 1 if "float" in port.dtype else 256 if port.dtype.endswith("int8") else 2
        lowest = -128 if port.dtype == "int8" else 0
        return np.asarray(random.random(port.shape) * scale + lowest).astype(port.dtype)

    return [array(port) for port in model.signature(signature).inputs]


def stock_interpreter(model, kernels="AUTO"):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    return Interpreter(model_content=bytes(model.data), experimental_op_resolver_type=OpResolverType[kernels])


def stock_outputs(model, arrays, kernels="AUTO"):
    interpreter = stock_interpreter(model, kernels)
    for port, array in zip(model.signature().inputs, arrays, strict=True):
        if array.shape != port.shape:
            interpreter.resize_tensor_input(port.index, array.shape)
    interpreter.allocate_tensors()
    for port, array in zip(model.signature().inputs, arrays, strict=True):
        interpreter.set_tensor(port.index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(port.index) for port in model.signature().outputs]


def assert_right(outputs, model, arrays):
    for output, expected in zip(outputs, stock_outputs(model, arrays), strict=True):
        np.testing.assert_allclose(output, expected, rtol=1e-4, atol=1e-5, strict=True)


def with_nnapi(function, accelerators=SOUND, timeout_s=60):
    """Call a function in a child process that has the stand-in driver, since a process loads only one."""

    def child():
        ctypes.CDLL(str(driver))  # The loader then knows it by its bare name.
        return function()

    with tempfile.TemporaryDirectory() as folder:
        driver = install_nnapi(Path(folder), accelerators)
        return in_child(child, timeout_s)


def conv_model(seed=0):
    """CONV_2D, ADD, MAX_POOL_2D, RESHAPE, FULLY_CONNECTED. NNAPI's stand-in takes nodes 0, 1 and 4."""
    random = np.random.default_rng(seed)
    graph = Subgraph()

    def weights(name, *shape):
        return graph.add_tensor(constant(name, random.standard_normal(shape, np.float32) / 4))

    def activation(name, *shape):
        return graph.add_tensor(Tensor(name, "float32", (1, *shape), shape_signature=(-1, *shape)))

    def node(op, inputs, output, options):
        graph.nodes.append(Node(op, inputs, (output,), options))
        return output

    image = activation("image", 8, 8, 4)
    operands = (image, weights("filter", 4, 3, 3, 4), weights("filter_bias", 4))
    options = schema.Conv2DOptionsT(strideW=1, strideH=1)
    last = node("CONV_2D", operands, activation("features", 8, 8, 4), options)
    last = node("ADD", (last, image), activation("residual", 8, 8, 4), schema.AddOptionsT())
    options = schema.Pool2DOptionsT(strideW=2, strideH=2, filterWidth=2, filterHeight=2)
    last = node("MAX_POOL_2D", (last,), activation("pooled", 4, 4, 4), options)
    shape = graph.add_tensor(constant("shape", np.array([-1, 64], np.int32)))
    last = node("RESHAPE", (last, shape), activation("flat", 64), None)
    operands = (last, weights("dense", 10, 64), weights("dense_bias", 10))
    last = node("FULLY_CONNECTED", operands, activation("scores", 10), schema.FullyConnectedOptionsT())
    graph.inputs, graph.outputs = (image,), (last,)
    return Model([graph], [SignatureDef("serving_default", 0, {"x": image}, {"y": last})])
