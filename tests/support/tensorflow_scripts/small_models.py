"""Usage: small_models.py FOLDER  Writes small SavedModels in folders by kind, with TensorFlow's answers."""

import sys
from pathlib import Path

import numpy as np
import operator_cases as cases
import samples
import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.framework import op_def_registry

v1 = tf.compat.v1
SIZES = 1, 3, 2, 5


def specs_for(inputs):
    typed = [given if isinstance(given, tuple) else (given, tf.float32) for given in inputs]
    return [tf.TensorSpec(shape, dtype, f"x{number}") for number, (shape, dtype) in enumerate(typed)]


def save(path, function, *inputs, judge=None, module=None):
    specs = specs_for(inputs)
    traced = tf.function(lambda *arguments: function(*arguments), input_signature=specs)
    tf.saved_model.save(module or tf.Module(), str(path), traced.get_concrete_function())
    samples.record(path, samples.call(judge or traced, specs, SIZES))


def channels_first(folder):
    def run(x, order):
        return [layer(x, order) for layer in cases.CHANNELS_FIRST.values()]

    def twin(x):
        return [tf.transpose(y, [0, 3, 1, 2]) for y in run(tf.transpose(x, [0, 2, 3, 1]), "NHWC")]

    save(folder / "channels_first", lambda x: run(x, "NCHW"), [None, 4, 7, 8], judge=twin)


def stateful(folder):
    module = tf.Module()
    module.total, module.frozen, module.steps = tf.Variable([1.0, 2.0]), tf.Variable(3.0), tf.Variable(0)

    def step(x):
        before = module.total * module.frozen
        for row in x:
            module.total.assign_add(row)
        if x[0, 0] > 0:
            module.steps.assign_sub(1)
        return [before, module.total + 0, module.steps + 0]

    save(folder / "stateful", step, [None, 2], module=module)


def tables(folder):
    lookup, module = tf.lookup, tf.Module()
    (folder / "words.txt").write_bytes(b"baz\t0.5\r\nfoo\t1.5\r\n")

    def table(keys, values, default):
        return lookup.StaticHashTable(lookup.KeyValueTensorInitializer(keys, values), default)

    text = lookup.TextFileInitializer(str(folder / "words.txt"), tf.string, 0, tf.float32, 1)
    module.by_word = [table(["foo", "bar"], np.int64([7, 8]), -1), table(["foo"], ["x"], "y")]
    module.by_word.append(lookup.StaticHashTable(text, -2.0))
    module.by_number = [table([1, 2], ["one", "two"], "?"), table([3, 0], [30, 10], 5)]
    module.calls = tf.Variable(0)

    def find(words, numbers):
        found = [each.lookup(words) for each in module.by_word] + [
            each.lookup(numbers) for each in module.by_number
        ]
        return [*found, module.by_word[0].size(), module.calls.assign_add(1)]

    save(folder / "tables", find, ([None, 4], tf.string), ([None, 4], tf.int32), module=module)


def version_1(folder):
    """Switch and Merge, a TensorArray, and partitioned and reference variables."""
    v1.disable_control_flow_v2()
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None, 6])
        training = v1.placeholder_with_default(False, [])
        matrix = v1.get_variable("matrix", [6, 6], partitioner=v1.fixed_size_partitioner(3))
        bias = v1.get_variable("bias", [6], use_resource=False)
        hidden = tf.cond(training, lambda: tf.nn.dropout(x, 0.5), lambda: x @ matrix + bias)

        def step(state, row):
            return tf.cond(
                row[0] > 0, lambda: state + row, lambda: tf.cond(row[1] > 0, lambda: bias * 1, lambda: -state)
            )

        first, second = tf.cond(x[0, 0] > 0, lambda: (hidden, x), lambda: (x * 2, tf.scan(tf.add, hidden)))
        outputs = {"scan": tf.scan(step, hidden), "first": first, "second": second}
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(folder / "version_1"), {"x": x}, outputs)
        random = np.random.default_rng(0)
        fed = [random.standard_normal((size, 6), np.float32) for size in SIZES * 2]
        calls = [("serving_default", {"x": array}, session.run(outputs, {x: array})) for array in fed]
    samples.record(folder / "version_1", calls)


def main(root):
    for kind, table in ("builtin", cases.BUILTIN), ("flex", cases.FLEX), ("refused", cases.REFUSED):
        for name, case in table.items():
            save(root / kind / name, *case)
    for write in channels_first, stateful, tables, version_1:
        write(root / "builtin")
    registry = op_def_pb2.OpList(op=filter(None, map(op_def_registry.get, dir(tf.raw_ops))))
    (root / "ops.pb").write_bytes(registry.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
