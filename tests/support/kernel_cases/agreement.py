"""How closely the numpy kernels must follow LiteRT's."""

import numpy as np

FLOAT_LIMIT = 1e-4
ONE_STEP_OFF = {"GELU": {"uint8", "int8", "int16"}, "LOG_SOFTMAX": {"int8", "uint8"}}


def relative_l2(actual, expected):
    """Infinities and NaNs must match exactly."""
    actual, expected = (np.asarray(array, np.complex128) for array in (actual, expected))
    finite = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~finite], expected[~finite])
    return np.linalg.norm(actual[finite] - expected[finite]) / max(np.linalg.norm(expected[finite]), 1e-30)


def steps_apart(actual, expected):
    return np.abs(actual.astype(np.int64) - expected).max(initial=0)


def assert_agrees(op, actual, expected, floor=0):
    """`floor` is an absolute error that passes, for results that are small by cancellation."""
    assert actual.shape == expected.shape
    if expected.dtype.kind in "OS":
        assert actual.tolist() == expected.tolist()
        return
    assert actual.dtype == expected.dtype
    if expected.dtype.kind in "fc":
        limit = 2**-10 if expected.dtype == np.float16 else FLOAT_LIMIT
        assert relative_l2(actual, expected) <= limit or np.abs(actual - expected).max() < floor
    elif expected.dtype.name in ONE_STEP_OFF.get(op, ()):
        assert steps_apart(actual, expected) <= 1
    else:
        np.testing.assert_array_equal(actual, expected)
