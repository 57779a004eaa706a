"""Running a model on `tf.lite.Interpreter` or on ours, with results that another Python can read."""

import numpy as np


def plain(array):
    """As builtin types, which any release of numpy reads."""
    array = np.asarray(array, object if isinstance(array, bytes) else None)
    return array.dtype.name, array.shape, array.ravel().tolist()


def invoke_on(interpreter, arrays):
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), arrays, strict=True):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()


def outputs(interpreter, arrays=()):
    invoke_on(interpreter, arrays)
    # TensorFlow refuses to read an empty tensor.
    return [
        plain(
            interpreter.get_tensor(port["index"])
            if port["shape"].all()
            else np.zeros(port["shape"], object if port["dtype"] is np.bytes_ else port["dtype"])
        )
        for port in interpreter.get_output_details()
    ]


def run_twice(kind, path, **options):
    """The second run shows what state there is."""
    interpreter = kind(str(path), **options)
    return [outputs(interpreter), outputs(interpreter)]
