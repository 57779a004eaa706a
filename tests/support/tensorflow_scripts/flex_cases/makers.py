"""Seeded arrays, and short ways to call TensorFlow's raw operators."""

import numpy as np
import tensorflow as tf

raw = tf.raw_ops
F32, F64, F16, I32, I64, C64 = np.float32, np.float64, np.float16, np.int32, np.int64, np.complex64
generator = np.random.RandomState(0)


def reseed():
    generator.seed(0)


def floats(*shape, dtype=F32):
    return np.asarray(generator.standard_normal(shape), dtype)


def ints(*shape, low=-9, high=10, dtype=I32):
    return generator.randint(low, high, shape).astype(dtype)


def waves(*shape):
    return floats(*shape) + 1j * floats(*shape)


def longs(*values):
    return np.array(values, I64)


def op(name, *inputs, **attributes):
    """A raw operator, with its inputs by position."""
    return getattr(raw, name).__wrapped__(*inputs, **attributes)


def each(names, *makers):
    """A case for each operator, which runs it on what each maker gives."""
    return {name: lambda name=name: [op(name, *maker()) for maker in makers] for name in names.split()}


def images(order="NHWC", dtype=F32):
    return floats(2, 7, 8, 4, dtype=dtype).transpose(["NHWC".index(axis) for axis in order])


def boxes(*shape):
    corners = generator.uniform(-0.1, 0.7, (*shape, 2))
    return np.concatenate([corners, corners + generator.uniform(0.1, 0.6, (*shape, 2))], -1).astype(F32)


def square():
    matrices = floats(2, 4, 4)
    return matrices @ matrices.transpose(0, 2, 1) + 2 * np.eye(4, dtype=F32)


EDGES = np.array([0, 1e-20, -1e-4, 0.24, 0.26, -0.5, 1, -1, 1.5, 2.5, -3, 7, -30, 60, np.inf, np.nan], F32)
TEXTS = np.array([b"Hello,  World ", b"", " \tÉté à 2 €\n".encode(), b",a,,b", b"baaac\n"], object)
PLACES = np.array([[0, 1], [2, 0], [2, 3], [4, 4]], I64)
SEGMENTS = np.array([0, 0, 2, 2, 2, 3], I32)
HALF_OVERLAP = np.array([[0, 0, 1, 1], [0, 0, 1, 0.5]], F32)
ANY_SHAPE = np.array(-1, I32)
