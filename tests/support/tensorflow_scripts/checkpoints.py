"""Usage: checkpoints.py FOLDER [SAVEDMODEL...]

Writes checkpoints in FOLDER. For each, and each SavedModel, records what TensorFlow's reader finds in it.
A SavedModel's calls are recorded too, where its signatures take plain tensors.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import samples
import tensorflow as tf

random = np.random.default_rng(0)
DTYPES = """float16 bfloat16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool complex64
    complex128"""


def record_tensors(prefix, record):
    reader = tf.train.load_checkpoint(str(prefix))
    found = {}
    for key, dtype in reader.get_variable_to_dtype_map().items():
        if dtype != tf.variant:
            array = np.asarray(reader.get_tensor(key), object if dtype == tf.string else None)
            found[key] = (
                array.dtype.name,
                array.shape,
                array.tolist() if dtype == tf.string else array.tobytes(),
            )
    record.write_bytes(pickle.dumps(found))


def types(prefix):
    tensors = {name: tf.cast(random.uniform(0, 99, (3, 5)), name) for name in DTYPES.split()}
    tensors |= {"empty": tf.zeros([0, 3]), "scalar": 1.5, "näme/é": [[b"", b"\0\xff"], [b"x" * 300, b"y"]]}
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=[*tensors],
        shape_and_slices=[""] * len(tensors),
        tensors=[*tensors.values()],
    )


def many_keys(prefix):
    names = [f"layer_{number}/{random.bytes(40).hex()}/kernel" for number in range(6000)]
    tensors = [np.float32([number]) for number in range(len(names))]
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=[""] * len(names), tensors=tensors)


def slices(prefix):
    """Along either axis, with bounds of one to three bytes in the keys."""
    tall, wide = random.standard_normal((10000, 2)), random.integers(0, 99, (3, 70))
    pieces = [
        ("tall", "10000 2 0,100:-", tall[:100]), ("tall", "10000 2 100,9800:-", tall[100:9900]),
        ("tall", "10000 2 9900,100:0,2", tall[9900:]), ("wide", "3 70 -:0,64", wide[:, :64]),
        ("wide", "3 70 -:64,6", wide[:, 64:]),
    ]  # fmt: skip
    names, specs, tensors = map(list, zip(*pieces, strict=True))
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=specs, tensors=tensors)


def shards(prefix):
    variables = [tf.Variable(random.standard_normal((40, 30)), name="weights") for _ in range(3)]
    policy = tf.train.experimental.MaxShardSizePolicy(4000)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    tf.train.Checkpoint(layers=variables).write(prefix, options)


def variants(prefix):
    tf.train.Checkpoint(position=iter(tf.data.Dataset.range(5)), step=tf.Variable(3)).write(prefix)


def record_calls(model, record):
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        calls = []
        for key, signature in sorted(
            tf.compat.v1.saved_model.load(session, ["serve"], model).signature_def.items()
        ):
            specs = {
                name: tf.TensorSpec(info.tensor_shape, info.dtype) for name, info in signature.inputs.items()
            }
            if key.startswith("__") or ("inputs" in specs and specs["inputs"].dtype == tf.string):
                continue  # These take serialised tf.Example messages.
            for size in (1, 1) if "delta" in specs else (1, 2):  # The counter takes only scalars.
                inputs = {name: samples.random_input(spec, size, random) for name, spec in specs.items()}
                feeds = {signature.inputs[name].name: array for name, array in inputs.items()}
                calls.append(
                    (
                        key,
                        inputs,
                        session.run({name: info.name for name, info in signature.outputs.items()}, feeds),
                    )
                )
    samples.record(record, calls)


def main(folder, *models):
    for write in types, many_keys, slices, shards, variants:
        Path(folder, write.__name__).mkdir(parents=True)
        write(f"{folder}/{write.__name__}/checkpoint")
        record_tensors(f"{folder}/{write.__name__}/checkpoint", Path(folder, f"{write.__name__}.tensors"))
    for model in map(Path, models):
        if (model / "variables").exists():
            record_tensors(model / "variables/variables", Path(folder, f"{model.name}.tensors"))
        if not model.name.startswith(("chicago", "control_flow")):
            record_calls(str(model), Path(folder, model.name))


if __name__ == "__main__":
    main(*sys.argv[1:])
