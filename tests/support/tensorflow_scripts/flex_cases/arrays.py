"""Operators that move values."""

import tensorflow as tf

from flex_cases.makers import F32, PLACES, SEGMENTS, TEXTS, each, floats, images, ints, longs, op, waves

ARRAYS = {
    "shapes": lambda: [
        op("Reshape", TEXTS, [-1, 1]),
        op("ExpandDims", floats(2, 3), -1),
        op("Squeeze", floats(1, 3, 1)),
        op("Squeeze", floats(1, 3, 1), axis=[-1]),
        op("Transpose", floats(2, 1, 3, 2, 2, 1, 2), [6, 0, 2, 1, 3, 5, 4]),
        op("BroadcastTo", floats(3), [2, 3]),
        op("BroadcastArgs", [2, 1], [3]),
        op("ShapeN", [floats(2), floats()]),
        op("IdentityN", [floats(2), ints(3)]),
        op("EnsureShape", floats(2, 3), shape=[None, 3]),
        op("Tile", TEXTS[None], [2, 2]),
        op("ReverseV2", floats(2, 3), [-1]),
        op("InvertPermutation", [2, 0, 1]),
        op("ReverseSequence", floats(4, 2), longs(3, 1), seq_dim=0, batch_dim=1),
        op("ZerosLike", TEXTS),
    ],
    "creation": lambda: [
        op("Fill", [2, 2], b"x"),
        op("Range", 0.5, 99.0, 0.3),
        op("Range", 9, 1, -3),
        op("Where", floats(3, 4) > 0),
        op("OneHot", [[0, -1], [2, 5]], 3, 1.5, -1.0, axis=1),
        op("Empty", [2, 3], dtype=F32, init=True),
    ],
    "joining": lambda: [
        op("ConcatV2", [floats(2, 1), floats(2, 3)], -1),
        op("Pack", [TEXTS, TEXTS], axis=1),
        op("Pack", [1, 2]),
        op("Unpack", floats(2, 3), num=3, axis=-1),
        op("Split", 1, floats(2, 4), num_split=2),
        op("SplitV", floats(5, 2), [1, -1, 2], 0, num_split=3),
    ],
    "padding": lambda: [
        op("Pad", floats(1, 2, 1, 2, 1, 2), [[1, 0], [0, 1]] * 3),
        op("PadV2", TEXTS, [[1, 2]], b"pad"),
        *(op("MirrorPad", floats(3, 3), [[1, 2], [2, 0]], mode=mode) for mode in ("REFLECT", "SYMMETRIC")),
        op("SpaceToBatchND", images(), [2, 3], [[1, 0], [0, 1]]),
        op("BatchToSpaceND", images(), [2, 1], [[1, 2], [0, 0]]),
        op("DepthToSpace", images(), block_size=2),
        op("SpaceToDepth", floats(1, 4, 6, 2), block_size=2),
    ],
    "Roll": lambda: [op("Roll", floats(3, 4), 1, 0), op("Roll", floats(3, 4), [-1, 6, 1], [0, -1, 0])],
    "StridedSlice": lambda: [
        tf.constant(floats(2, 3, 4, 2, 3, 2))[..., None, -1, ::-2],
        tf.constant(TEXTS)[2],
        tf.constant(waves(4, 4))[1:, :-1],
        op("StridedSlice", floats(4), [2], [3], [1], begin_mask=1, shrink_axis_mask=1),
        op("TensorStridedSliceUpdate", floats(4, 3), [1], [4], [2], floats(2, 3)),
        op("Slice", floats(3, 4), [1, 1], [-1, 2]),
    ],
    "gathering": lambda: [
        op("Gather", TEXTS, [[3], [0]]),
        op("GatherV2", TEXTS, 2, 0),
        op("GatherNd", floats(5, 5, 2), PLACES),
        op("GatherV2", floats(2, 3, 4), ints(2, 5, low=0, high=4), 2, batch_dims=1),
        op("ScatterNd", PLACES[:, :1], floats(4, 2), longs(5, 2)),
        op("DynamicPartition", floats(6, 2), SEGMENTS, num_partitions=4),
    ],
    **each(
        "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
        lambda: [floats(5, 5, 2), PLACES, floats(4, 2)],
    ),
    **each("DynamicStitch ParallelDynamicStitch", lambda: [[2, [0, 3, 1]], [floats(2), floats(3, 2)]]),
    "Assert": lambda: [op("Assert", True, [1]), op("Neg", 1)][1],
}
