"""Records what TensorFlow computes, as FOLDER/<case>.pickle beside the SavedModel FOLDER/<case>."""

import pickle

import numpy as np
import tensorflow as tf


def random_input(spec, size, random):
    """Values for a TensorSpec, with `size` along its dynamic axes. That also picks an unknown rank."""
    shape = (
        [size] * (size - 1)
        if spec.shape.rank is None
        else [size if dim is None else dim for dim in spec.shape]
    )
    if spec.dtype == tf.string:
        return random.choice(np.array([b"foo", b"bar", b"baz", b"other"], object), shape)
    if spec.dtype.is_floating:
        return np.asarray(random.standard_normal(shape), spec.dtype.as_numpy_dtype)
    return np.asarray(random.integers(0, 2 if spec.dtype == tf.bool else 4, shape), spec.dtype.as_numpy_dtype)


def record(path, calls):
    """Each call is (signature, inputs, outputs). Arrays become builtin types, which any numpy reads."""

    def plain(arrays):
        arrays = {
            name: np.asarray(array, object if isinstance(array, bytes) else None)
            for name, array in arrays.items()
        }
        return {
            name: (
                array.dtype.name,
                array.shape,
                array.tolist() if array.dtype.hasobject else array.tobytes(),
            )
            for name, array in arrays.items()
        }

    with open(f"{path}.pickle", "wb") as file:
        pickle.dump([(key, plain(inputs), plain(outputs)) for key, inputs, outputs in calls], file)


def call(function, specs, sizes):
    """Calls of the default signature, one for each size of the dynamic axes."""
    random = np.random.default_rng(0)
    for size in sizes:
        inputs = {spec.name: random_input(spec, size, random) for spec in specs}
        outputs = function(*map(tf.constant, inputs.values()))
        if not isinstance(outputs, dict):
            outputs = {f"output_{index}": output for index, output in enumerate(tf.nest.flatten(outputs))}
        yield "serving_default", inputs, {name: output.numpy() for name, output in outputs.items()}
