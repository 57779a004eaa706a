"""Checks a converted model, on stock LiteRT, against the calls that a TensorFlow script recorded."""

import pickle
from collections import Counter

import ml_dtypes  # noqa: F401 (it teaches numpy the name bfloat16)
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgeagent.model.file import ModelFile

RESOLVERS = OpResolverType.AUTO, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


def _array(dtype, shape, content):
    return (np.array(content, dtype) if dtype == "object" else np.frombuffer(content, dtype)).reshape(shape)


def tensors(record):
    """What TensorFlow's reader found in a checkpoint."""
    return {key: _array(*stored) for key, stored in pickle.loads(record.read_bytes()).items()}


def calls(saved_model):
    """Each is (signature, inputs, outputs)."""

    def arrays(plain):
        return {name: _array(*stored) for name, stored in plain.items()}

    with open(f"{saved_model}.pickle", "rb") as file:
        return [(key, arrays(inputs), arrays(outputs)) for key, inputs, outputs in pickle.load(file)]


def feedable(inputs):
    return {name: array.astype(bytes) if array.dtype.hasobject else array for name, array in inputs.items()}


def assert_close(actual, expected, tolerance, label):
    """Floats may be off by `tolerance` of the largest value."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind in "fc":
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=label)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=label)


def assert_reproduces(model, recorded, tolerance=1e-4):
    """One interpreter makes all the calls, so it is resized between them and keeps its state."""
    assert recorded
    for resolver in RESOLVERS:
        interpreter = Interpreter(str(model), experimental_op_resolver_type=resolver)
        for key, inputs, expected in recorded:
            actual = interpreter.get_signature_runner(key)(**feedable(inputs))
            assert actual.keys() == expected.keys()
            for name in expected:
                assert_close(actual[name], expected[name], tolerance, f"{key}: {name} on {resolver.name}")


def operators(model):
    return Counter(node.op for graph in ModelFile.open(model).read().subgraphs for node in graph.nodes)
