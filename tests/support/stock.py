"""Stock LiteRT's Python interpreter: the independent judge of what a model gives."""

import numpy as np
from ai_edge_litert.interpreter import Interpreter


def stock_outputs(model, *samples):
    """The last sample's outputs by tensor name. A sample is a list of arrays, in the subgraph's order."""
    interpreter = Interpreter(str(model))
    for detail, array in zip(interpreter.get_input_details(), samples[0], strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for arrays in samples:
        for detail, array in zip(interpreter.get_input_details(), arrays, strict=True):
            interpreter.set_tensor(detail["index"], array)
        interpreter.invoke()
    return {
        detail["name"]: interpreter.get_tensor(detail["index"]) for detail in interpreter.get_output_details()
    }


def assert_same_outputs(found, expected, tolerance=0.0):
    """By position, since edge renames outputs that have no name, or the same one."""
    assert len(found) >= len(expected) > 0
    for name, wanted in expected.items():
        got = found[name] if name in found else next(iter(found.values()))
        if tolerance:
            assert np.linalg.norm(got - wanted) <= tolerance * np.linalg.norm(wanted), name
        else:
            np.testing.assert_array_equal(got, wanted, name)
