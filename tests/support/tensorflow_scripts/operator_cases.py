"""Functions of TensorFlow operators. Each case is a function, then the shape (and type) of each input."""

import numpy as np
import tensorflow as tf

raw, nn = tf.raw_ops, tf.nn
N = None
IMAGE, VOLUME, TABLE = [N, 7, 8, 4], [N, 4, 5, 6, 2], [N, 6]
I32, I64, BOOL, TEXT = tf.int32, tf.int64, tf.bool, tf.string
EXPLICIT = [[0, 0], [1, 2], [0, 1], [0, 0]]


def weights(*shape):
    return tf.constant(np.random.default_rng(sum(shape)).standard_normal(shape), tf.float32)


def each(*functions):
    return lambda *inputs: [function(*inputs) for function in functions]


def moves(x):
    """What works for every type."""
    batch = tf.shape(x)[0]
    return [
        tf.transpose(x, [2, 0, 1]), tf.concat([x, x], -1), tf.stack([x, x], 1), *tf.unstack(x, axis=2),
        *tf.split(x, 2, 2), *tf.split(x, [1, -1], 1), tf.tile(x, [2, 1, 2]), x[:, ::-1, 1:], x[-1],
        tf.gather(x, [[2, 0]], axis=1), tf.gather_nd(x, [[0, 1]]), tf.reverse(x, [0, 2]), tf.zeros_like(x),
        tf.slice(x, [0, 1, 1], [-1, 2, -1]), tf.pad(x, [[0, 0], [1, 2], [0, 1]]), tf.where(x == x[0, 0, 0], x, x[:1]),
        tf.broadcast_to(x[:, :1], [2, batch, 3, 4]), tf.fill([batch, 2], x[0, 0, 0]), tf.cast(x, tf.float32),
    ]  # fmt: skip


def arithmetic(x, y):
    return [
        x + y, x - y, x * y, tf.maximum(x, y), tf.minimum(x, y), x < y, x <= y, x > y, x >= y, x == y, x != y,
        tf.reduce_sum(x, 1), tf.reduce_max(x, [0, -1], keepdims=True), tf.reduce_min(x), tf.argmax(x, 1),
        tf.argmin(x, -1, I32), tf.clip_by_value(x, 1, 2), tf.square(x), tf.cast(x, BOOL), tf.cast(x, I64),
        tf.reduce_mean(x, 1),
    ]  # fmt: skip


def signed(x, y):
    x, y = x * 5 - 7, y * 2 - 3
    return [
        -x, abs(x), x % y, tf.cumsum(x, 1, exclusive=True, reverse=True), tf.reduce_prod(x, -1),
        tf.reduce_mean(x, -1), nn.relu(x), tf.add_n([x, x, x]), *tf.math.top_k(x, 2), tf.sort(x),
        tf.pad(x, [[0, 0], [2, 1], [1, 0]], "REFLECT"),
    ]  # fmt: skip


def slices(x, index):
    return [
        x[..., 0], x[:, N, ..., N, 1:3], x[-1, -2], x[:, -100:100:2], x[:, ::-2, -2::-1], x[:, 5:1:-3], x[1:],
        tf.concat([x[:, 3:3], x[:, :0], x], 1), x[:, index], x[:, index - 4], x[:, index:, : index + 1],
        x[:, : tf.shape(x)[0]], x[N, ..., -1, N],
        x[::-1], x[:, :-1], tf.slice(x, [0, index, 0], [-1, 2, index + 1]), x[:, tf.cast(index, I64)],
    ]  # fmt: skip


def reshapes(x):
    batch, length = tf.shape(x)[0], tf.shape(x)[1]
    return [
        tf.reshape(x, [batch, -1]), tf.reshape(x, [batch * length, 2, 3]), tf.reshape(x, [length, batch, 6]),
        tf.reshape(x, [-1, tf.size(x) // 2]), tf.squeeze(x[:, :, :1], 2), tf.squeeze(x[:, :1]), tf.range(length),
        tf.range(1, batch + 4, 2), tf.shape(x, I64), tf.rank(x),
        tf.reshape(x, tf.concat([tf.shape(x)[:-1], [3, 2]], 0)),
        tf.ones([batch + 1, 2]), tf.repeat(x, 2, axis=1), tf.tile(x, [1, batch, 1]), tf.eye(length),
        tf.pad(x, [[0, batch], [0, 0], [1, 1]], constant_values=2.0), tf.tensordot(x, weights(6, 5), 1) + weights(5),
        tf.sequence_mask([1, 2], length), tf.reshape(x, [batch * -1 // batch, 6]), tf.roll(x, [2, -7], [2, 2]),
        tf.roll(x, [1, -7], [0, 1]),
    ]  # fmt: skip


def einsums(a, b):
    pairs = ["bij,bkj->bik", "bij,bkj->kbi", "bij,bij->b", "bij,bkl->ikb", "...j,...j->...", "bij,bij->bij"]
    return [
        *(tf.einsum(equation, a, b) for equation in pairs), tf.einsum("bij->jb", a),
        tf.einsum("bij,jkl->bikl", a, weights(4, 2, 3)) + weights(2, 3), tf.einsum("ijk,bij->kb", weights(3, 4, 2), a),
        tf.einsum("...ij,...jk->...ik", a[:, N], weights(2, 4, 5)), tf.einsum("bij,j->bi", a, weights(4)),
    ]  # fmt: skip


def convolutions(x):
    kernel = weights(3, 2, 4, 6)
    return [
        nn.conv2d(x, kernel, [2, 1], "SAME"), nn.conv2d(x, kernel, 1, "VALID", dilations=[2, 3]),
        nn.conv2d(x, kernel, 2, EXPLICIT), nn.conv2d(x, weights(3, 3, 2, 6), 1, "SAME"),
        nn.conv2d(x, weights(3, 3, 1, 8), 1, "SAME"), nn.conv2d(x, kernel * x[0, 0, 0, 0], 1, "SAME") * 2 + 1,
        nn.depthwise_conv2d(x, weights(2, 3, 4, 2), [1, 2, 2, 1], "SAME") * weights(8) - weights(8),
        nn.depthwise_conv2d(x, weights(2, 3, 4, 1), [1, 1, 1, 1], EXPLICIT),
        *(nn.atrous_conv2d(x, kernel, 2, padding) for padding in ("SAME", "VALID")),
        nn.max_pool2d(x, [3, 2], [1, 2], "SAME"), nn.max_pool2d(x - 9, 3, 2, EXPLICIT), nn.avg_pool2d(x, 3, 2, "SAME"),
        nn.avg_pool2d(x, [2, 3], 2, "VALID"), nn.pool(x, [2, 2], "MAX", dilations=[2, 2]),
        *(
            nn.conv2d_transpose(x, weights(3, 4, 5, 4), [tf.shape(x)[0], *size, 5], 2, padding) / weights(5)
            for size, padding in [((13, 16), "SAME"), ((14, 15), "SAME"), ((15, 18), "VALID"), ((16, 19), "VALID")]
        ),
    ]  # fmt: skip


def must_not_fuse(x):
    def convolved(channels):
        return nn.conv2d(x, weights(1, 1, 4, channels), 1, "SAME")

    shared = convolved(2)
    return [
        shared, nn.relu(shared + 1), nn.relu(convolved(3)) * -2 + 1, convolved(8) + weights(8, 1),
        convolved(1) + weights(5), tf.reshape(convolved(4), [-1, 4, 56]) * weights(56), 1 - convolved(5),
        convolved(6) + weights(1, 1, 1, 1, 6), nn.relu6(nn.relu(convolved(7)) - 1), x * nn.relu6(x + 2) / 6,
        x * (1 + tf.tanh(0.8 * (x + 0.044715 * x**3))), (x + 1) * nn.relu6(x + 3),
        tf.minimum(nn.relu(x), 0.5), (x * 2 + 1) * 3, x * 2 / 8,
    ]  # fmt: skip


def prologues(x):
    def padded(rows, columns):
        return tf.pad(x, [[0, 0], rows, columns, [0, 0]])

    kernel, shared = weights(3, 3, 4, 2), x * 3
    return [
        *(nn.conv2d(padded(rows, [0, 1]), kernel, 2, "VALID") for rows in ([1, 1], [0, 1], [2, 0])),
        nn.conv2d(x * weights(4) / 255, kernel, 1, "SAME"), nn.conv2d(x * weights(8, 1), kernel, 1, "SAME"),
        nn.conv2d(nn.relu(x * -2), kernel, 1, "SAME"), nn.conv2d(shared, kernel, 1, "SAME"), shared,
        nn.conv2d(x / weights(4), weights(1, 1, 2, 4), 1, "SAME"), (x * weights(4) ** 2) @ weights(4, 3),
        *(nn.depthwise_conv2d(x * (weights(4) + n), weights(2, 2, 4, n), [1] * 4, "SAME") for n in (1, 2)),
    ]  # fmt: skip


def resizes(x):
    flags = [(False, False), (True, False), (False, True)]
    return [
        resize(images=x, size=size, align_corners=corners, half_pixel_centers=centers)
        for resize in (raw.ResizeBilinear, raw.ResizeNearestNeighbor)
        for size in ([3, 19], tf.shape(x)[1:3] * 2)
        for corners, centers in flags
    ]


def patches(x, size, stride, rate, padding):
    return tf.image.extract_patches(x, *([1, step, step, 1] for step in (size, stride, rate)), padding)


def batch_norm(x, **options):
    channels = x.shape[1 if options.get("data_format") == "NCHW" else -1]
    scale, offset, mean, variance = tf.unstack(weights(4, channels))
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, mean, variance**2, **options)


def suppress(x, scores):
    boxes = tf.concat([x * 0.2, x * 0.2 + 1], 1)
    return [
        tf.image.non_max_suppression(boxes, scores, 8, 0.5),
        *tf.image.non_max_suppression_with_scores(boxes, scores, 8, 0.5, -1.0, 0.0),
    ]


def nothing_found(x):
    boxes = tf.boolean_mask(x, x[:, 0] > 1)
    return [*tf.unstack(boxes, axis=1), tf.gather(boxes, tf.image.non_max_suppression(boxes, boxes[:, 1], 3))]


def many_axes(x):
    """More than the builtins take."""
    deep = tf.reshape(x, [-1, 2, 3, 1, 2, 3, 3])
    return [
        x[:, -1], x[::-1, :, 1:, 0, ::2], tf.pad(x, [[0, 1]] + [[0, 0]] * 4 + [[2, 1]], constant_values=3.0),
        tf.where(x > 0, x, weights(3, 1)), M.divide_no_nan(x, tf.round(x[:, :1])), deep * weights(3, 1, 1, 1, 3),
        tf.transpose(deep, [0, 2, 1, 3, 5, 4, 6]), tf.transpose(deep, [5, 6, 3, 0, 4, 2, 1]), tf.roll(x, 1, 2),
    ]  # fmt: skip


def fill_array(x, grows):
    array = tf.TensorArray(tf.float32, 0 if grows else tf.shape(x)[0], dynamic_size=grows)
    for index in tf.range(tf.shape(x)[0]):
        array = array.write(index, x[index] * tf.cast(index, tf.float32) + 1)
    return [array.stack(), array.size(), array.read(0), array.concat()]


def nested_loops(x):
    total, grown = tf.zeros([6]), x[:1]
    for row in x:
        tf.autograph.experimental.set_loop_options(shape_invariants=[(grown, tf.TensorShape(TABLE))])
        grown = tf.concat([grown, row[N]], 0)
        while tf.reduce_sum(abs(row)) > 1:
            row = row / 2
            if row[0] > 0:
                total += tf.linalg.matvec(weights(6, 6), row)
    return [total, grown]


def branches(x, flag, index):
    with tf.control_dependencies(
        [tf.debugging.assert_all_finite(x, "x"), tf.debugging.assert_less(index, 9)]
    ):
        return [
            *tf.cond(flag, lambda: (x, x + 1, 2.0), lambda: (x[:, :2] * 2, x, 3.0)),
            tf.switch_case(index, [lambda: x, lambda: -x, lambda: x * x]),
            *tf.while_loop(lambda i, a, b: i < index, lambda i, a, b: (i + 1, b, a), (0, x, x * 2)),
        ]


def ragged_array(x):
    array = tf.TensorArray(tf.float32, 3, infer_shape=False)
    for index in tf.range(3):
        array = array.write(index, x[0, : index + 1])
    return array.concat()


def flex_in_loop(x):
    return tf.map_fn(
        lambda row: M.erf(row) + tf.cast(tf.searchsorted(tf.range(-2.0, 2), row, "right"), tf.float32), x
    )


def of_type(dtype, *shapes):
    return [(shape, dtype) for shape in shapes]


M = tf.math
NUMBERS = tf.float32, I32, I64
BUILTIN = {
    **{f"moves_{dtype.name}": (moves, ([N, 3, 4], dtype)) for dtype in (*NUMBERS, BOOL, tf.uint8, tf.int8)},
    **{f"arithmetic_{t.name}": (arithmetic, *of_type(t, [N, 3, 4], [3, 1])) for t in (*NUMBERS, tf.uint8)},
    **{f"signed_{dtype.name}": (signed, *of_type(dtype, [N, 3, 4], [4])) for dtype in NUMBERS},
    "strings": (lambda x: [x == "foo", tf.gather(x[0], [1, 0, 1]), x[:, ::-1], x[:, 1], tf.tile(x, [1, 2]), x],
        ([N, 2], TEXT)),
    "logic": (lambda a, b: [a & b, a | b, ~a, a ^ b, tf.reduce_any(a, 1), tf.reduce_all(a)],
        *of_type(BOOL, TABLE, [6])),
    "integers": (lambda x: [(x - 7) // (x * 2 - 3), x**3, tf.sign(x - 1), raw.Div(x=x - 9, y=2), x ^ 5,
        tf.bitwise.right_shift(x, 1)], (TABLE, I32)),
    "functions": (
        each(
            tf.sin, tf.cos, tf.tan, tf.atan, tf.cosh, tf.exp, M.expm1, tf.tanh, tf.sigmoid, tf.floor, M.ceil, tf.round,
            tf.sign, M.reciprocal, nn.elu, nn.selu, nn.softsign, nn.relu6, nn.leaky_relu, nn.softmax, nn.log_softmax,
            nn.silu, nn.gelu, nn.l2_loss, M.log_sigmoid, M.reduce_logsumexp, M.reduce_std, M.l2_normalize, tf.norm,
            M.reduce_euclidean_norm, lambda x: nn.gelu(x * 2, True), lambda x: nn.softplus(x * 100),
            lambda x: tf.asin(tf.tanh(x)), lambda x: tf.acos(tf.tanh(x)), lambda x: M.log1p(x * x),
            lambda x: abs(x) ** x,
            lambda x: tf.atan2(x, x[0]), lambda x: tf.round(tf.round(x * 4) / 2), lambda x: tf.cast(x * 3, I32),
            lambda x: tf.bitcast(x, I32), lambda x: x // x[0], lambda x: x == weights(5),
            lambda x: raw.Bucketize(input=x, boundaries=[-1, 0, 0.5]),
            lambda x: tf.cast(tf.cast(x, tf.float16), tf.float32),
        ),
        TABLE,
    ),
    "specials": (
        each(
            *(lambda x, test=test: test(M.log(tf.round(x))) for test in (M.is_nan, M.is_inf, M.is_finite)),
            *(lambda x, f=f: f(tf.round(x), abs(tf.round(x))) for f in (M.divide_no_nan, M.xlogy, M.xdivy,
                M.multiply_no_nan)),
        ),
        [N, 40],
    ),
    "slices": (slices, [N, 7, 5], ([], I32)),
    "reshapes": (reshapes, [N, N, 6]),
    "unknown_rank": (lambda x: [tf.tanh(x) * 2 + 1, tf.reshape(x, [-1]), tf.size(x), tf.reduce_sum(x), x],
        (None, tf.float32)),
    "lost_rank": (lambda x: raw.MatMul(a=tf.squeeze(tf.concat([x, x], 0)), b=weights(6, 2)), [N, 1, 6]),
    "six_axes": (lambda x: [tf.transpose(x, [0, 1, 3, 2, 4, 5]), x * tf.reduce_mean(x, [1, 3], True), x @ x, x > 0],
        [N, 2, 3, 2, 3, 3]),
    "many_axes": (many_axes, [N, 2, 3, 2, 3, 3]),
    "constants": (
        lambda x: [
            x * M.erf(weights(6)), x @ tf.linalg.inv(weights(6, 6)), x + M.cumprod(tf.sinh(weights(6))),
            x + raw.LinSpace(start=-1.0, stop=2.0, num=6),
        ],
        TABLE,
    ),
    "losses": (
        lambda x, i: [
            *raw.SoftmaxCrossEntropyWithLogits(features=x, labels=nn.softmax(-x)),
            *raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=i),
        ],
        TABLE, ([N], I64),
    ),
    "einsums": (einsums, [N, 3, 4], [N, 3, 4]),
    "products": (
        lambda a, b: [
            tf.matmul(a, b, True), tf.matmul(a, b, False, True), tf.matmul(a[0], weights(3, 2), True),
            weights(2, 3) @ a, a @ weights(1, 1, 4, 2), tf.matmul(a, weights(5, 4), adjoint_b=True),
            a[0] @ weights(2, 4, 3),
            tf.linalg.band_part(a, 1, 0), tf.linalg.diag(a), tf.linalg.set_diag(a, b[..., 0]),
            tf.linalg.diag_part(a), tf.linalg.diag_part(a[:, 0]), tf.linalg.trace(a[..., 1:]),
        ],
        [N, 3, 4], [N, 3, 4],
    ),
    "indexing": (
        lambda x, i: [
            tf.gather(x, i, batch_dims=1), tf.gather(x, i, axis=-1), tf.one_hot(i, 3, axis=1), tf.one_hot(i, 5, 7, -1),
            tf.where(x > 0), tf.boolean_mask(x, x > -1), tf.compat.v1.where(x[:, 0] > 0, x, -x), *tf.unique(i[0]),
            tf.scatter_nd(i[0, :, N], x[0, :5], [4]), tf.tensor_scatter_nd_add(x[0], i[0, :, N], x[0, :5]),
            tf.tensor_scatter_nd_update(tf.transpose(x), i[0, :, N], tf.transpose(x)[1:] * 2),
            tf.tensor_scatter_nd_update(x, [[0, 2]], [7.0]), tf.reverse_sequence(x, i[:, 0], 1),
            M.unsorted_segment_sum(x, i[:, 0], 4), M.unsorted_segment_max(x[0, :5], i[0], 5), tf.argsort(x),
            *(raw.DenseBincount(input=i, size=3, weights=tf.zeros([0]), binary_output=flag) for flag in (False, True)),
            M.segment_sum(x, tf.sort(i[:, 0])),
            tf.dynamic_stitch([[[2, 0]], 1, [2]], [tf.stack([x, -x])[N], x * 2, x[N] + 1]),
            tf.sparse.to_dense(tf.sparse.from_dense(nn.relu(x))),
        ],
        TABLE, ([N, 5], I32),
    ),
    "convolutions": (convolutions, IMAGE),
    "any_image_size": (
        lambda x: [
            nn.atrous_conv2d(x, weights(3, 3, 2, 4), 2, "SAME"),
            tf.reduce_mean(nn.conv2d(x, weights(3, 3, 2, 4), 2, "SAME"), [1, 2]),
            nn.conv2d_transpose(x, weights(3, 3, 2, 2), tf.shape(x) * [1, 2, 2, 1], 2), nn.max_pool2d(x, 2, 2, "SAME"),
        ],
        [N, N, N, 2],
    ),
    "volumes": (
        lambda x: [
            nn.conv3d(x, weights(2, 3, 2, 2, 3), [1, 2, 1, 2, 1], "SAME") * weights(3) + 1,
            nn.conv3d_transpose(x, weights(2, 3, 2, 3, 2), [tf.shape(x)[0], 8, 5, 12, 3], [2, 1, 2],
                "SAME") * weights(3),
            nn.max_pool3d(x, [2, 3, 1], [1, 2, 2], "VALID"), nn.avg_pool3d(x, 3, 2, "SAME"),
            nn.convolution(x, weights(2, 3, 2, 2, 3), padding="SAME", dilations=[2, 1, 3]),
        ],
        VOLUME,
    ),
    "must_not_fuse": (must_not_fuse, IMAGE),
    "prologues": (prologues, IMAGE),
    "resizes": (resizes, IMAGE),
    "images": (
        lambda x: [
            nn.depth_to_space(x, 2), nn.space_to_depth(x[:, 1:], 2), nn.lrn(x, 1, 2.0, 0.5, 0.75),
            patches(x[:, 1:], 2, 2, 1, "VALID"), patches(x, 3, 2, 1, "SAME"), patches(x, 2, 1, 2, "VALID"),
            tf.image.per_image_standardization(x), tf.image.rgb_to_grayscale(x[..., :3]), tf.image.rot90(x),
            tf.image.resize_with_pad(x, 5, 9), tf.image.convert_image_dtype(tf.sigmoid(x), tf.uint8, True),
            tf.quantization.fake_quant_with_min_max_args(x, -1.1, 2.0, 4, True),
            tf.quantization.fake_quant_with_min_max_vars_per_channel(x, -(weights(4) ** 2), weights(4) ** 4),
        ],
        IMAGE,
    ),
    "batch_norms": (
        lambda x: [
            batch_norm(x, is_training=False)[0], batch_norm(x, is_training=False, data_format="NCHW")[0],
            *batch_norm(x, is_training=True), *batch_norm(x, is_training=True, exponential_avg_factor=0.25),
        ],
        IMAGE,
    ),
    "suppression": (suppress, [12, 2], [12]),
    "nothing_found": (nothing_found, [N, 4]),
    "spectrogram": (lambda x: [abs(tf.signal.stft(x, 24, 8)), M.real(tf.signal.rfft(x, [32])),
        M.imag(tf.signal.rfft(x))], [N, 64]),
    "arrays": (lambda x: [*fill_array(x, False), *fill_array(x, True)], TABLE),
    "maps": (lambda x: [tf.map_fn(tf.tanh, x), tf.scan(tf.add, x), tf.foldl(tf.multiply, x)], TABLE),
    "nested_loops": (nested_loops, TABLE),
    "branches": (branches, TABLE, ([], BOOL), ([], I32)),
}  # fmt: skip

# TensorFlow has no CPU kernels for channels first, so a twin with its channels last gives the answers.
CHANNELS_FIRST = {
    "conv": lambda x, order: nn.bias_add(nn.conv2d(x, weights(3, 2, 4, 6), [2, 1], "SAME", order), weights(6), order),
    "padded_conv": lambda x, order: nn.conv2d(x, weights(3, 2, 4, 6), 1,
        [EXPLICIT["NHWC".index(axis)] for axis in order], order),
    "pool": lambda x, order: nn.max_pool2d(x, [3, 2], [1, 2], "VALID", order),
    "depth": lambda x, order: nn.depth_to_space(x, 2, data_format=order),
    "transposed": lambda x, order: nn.conv2d_transpose(
        x, weights(3, 3, 5, 4), [[tf.shape(x)[0], 14, 8, 5]["NHWC".index(axis)] for axis in order], [2, 1], "SAME",
        order
    ),
}  # fmt: skip

# By the operator that has to become a Flex one.
FLEX = {
    "Erf": (lambda x: M.erf(x) * x, TABLE),
    "MatrixDeterminant": (tf.linalg.det, [N, 3, 3]),
    "Einsum": (lambda x: tf.einsum("bii->bi", x), [N, 3, 3]),
    "MaxPool": (
        lambda x: raw.MaxPool(input=x, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
        IMAGE,
    ),
    "RFFT": (lambda x: abs(tf.signal.rfft(x)), TABLE),
    "MatMul": (lambda x: tf.matmul(x, x, True), (TABLE, I32)),
    "Tanh": (tf.tanh, (TABLE, tf.float64)),
    "StringJoin": (lambda x: tf.strings.join([x, x], "é"), ([N], TEXT)),
    "UpperBound": (flex_in_loop, TABLE),
    "TensorListSetItem": (ragged_array, TABLE),
}

# By the operator that the error has to name.
REFUSED = {
    "EagerPyFunc": (lambda x: tf.py_function(abs, [x], tf.float32), TABLE),
    "ReduceDataset": (
        lambda x: tf.data.Dataset.from_tensor_slices(x).reduce(0.0, lambda a, b: a + b[0]),
        TABLE,
    ),
}
