"""Usage: flex_models.py FOLDER  Writes Flex models, and records what `tf.lite.Interpreter` gives."""

import os
import pickle
import sys
from pathlib import Path

os.environ["TF_USE_LEGACY_KERAS"] = "1"
sys.path.append(str(Path(__file__).parents[3]))  # For edgeagent.

import tensorflow as tf
from flex_cases import BORROWED, CASES
from flex_cases.makers import floats, reseed
from flex_runs import outputs, plain, run_twice

from edgeagent.arrays import to_value
from edgeagent.model.graph import Model, Subgraph, Tensor
from edgeagent.model.write import save_model

sys.path.append(str(Path(__file__).parents[2]))  # Only now, since it has a folder named edgeagent too.
from support.flex import flex_node

FOLDER = Path(sys.argv[1])


def all_flex(case, has_defaults):
    """The case's graph, with every operator as a Flex node and its arrays as constants."""
    with tf.Graph().as_default() as source:
        results = [tf.convert_to_tensor(result) for result in tf.nest.flatten(case())]
    graph, indices = Subgraph(), {}
    for operation in source.get_operations():
        for output in operation.outputs:
            indices[output.name] = graph.add_tensor(
                Tensor(output.name, output.dtype.name, (), has_rank=False)
            )
        if operation.type == "Const":
            value = to_value(tf.make_ndarray(operation.get_attr("value")))
            tensor = graph.tensors[-1]
            tensor.shape, tensor.data, tensor.has_rank = value.shape, bytes(value.data), True
            continue
        definition = operation.node_def
        for attribute in () if has_defaults else operation.op_def.attr:
            if definition.attr[attribute.name] == attribute.default_value:
                del definition.attr[attribute.name]
        definition.input[:] = [""] * len(operation.inputs)
        inputs, outputs = ([indices[t.name] for t in side] for side in (operation.inputs, operation.outputs))
        graph.nodes.append(flex_node(operation.type, inputs, outputs, definition.SerializeToString()))
    graph.outputs = tuple(indices[result.name] for result in results)
    return Model([graph])


def lstm():
    """Keras's layer with a dynamic batch and length, which the official converter leaves as tensor lists."""
    keras = tf.keras
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((None, 4)), keras.layers.LSTM(8, return_sequences=True), keras.layers.Dense(3)]
    )
    function = tf.function(model).get_concrete_function(tf.TensorSpec([None, None, 4], name="steps"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    converter._experimental_lower_tensor_list_ops = False
    (FOLDER / "lstm.tflite").write_bytes(converter.convert())
    inputs = [floats(*shape) for shape in ((1, 5, 4), (3, 9, 4), (2, 1, 4))]
    return [
        (plain(array), outputs(tf.lite.Interpreter(str(FOLDER / "lstm.tflite")), [array])) for array in inputs
    ]


recorded = {"cases": {}, "borrowed": {}, "lstm": lstm()}
for name, case in (CASES | BORROWED).items():
    for suffix, has_defaults in ("", False), (".full", True):
        reseed()
        save_model(all_flex(case, has_defaults), FOLDER / f"{name}{suffix}.tflite")
    path = FOLDER / f"{name}.full.tflite"
    try:
        expected = run_twice(tf.lite.Interpreter, path)
    except (RuntimeError, ValueError) as error:
        sys.exit(f"TensorFlow cannot run the case {name}: {error}")
    recorded["cases" if name in CASES else "borrowed"][name] = expected
(FOLDER / "recorded.pickle").write_bytes(pickle.dumps(recorded))
