"""Operators that combine the values along axes."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from edgeagent.kernels.fixed_point import Multiplier, divide_toward_zero
from edgeagent.kernels.quantization import affine, is_quantized, round_half_away
from edgeagent.kernels.registry import BOOL, FLOAT, INDEX, NUMBER, Builder, Dtypes, Run, operator
from edgeagent.kernels.site import Site
from edgeagent.model.schema import schema

Axes = tuple[int, ...]


def lowest(dtype: np.dtype) -> Any:
    """The value that no maximum can lose to."""
    return np.iinfo(dtype).min if dtype.kind in "iu" else False if dtype.kind == "b" else -np.inf


def highest(dtype: np.dtype) -> Any:
    return np.iinfo(dtype).max if dtype.kind in "iu" else True if dtype.kind == "b" else np.inf


def distinct_axes(axes: np.ndarray, rank: int) -> Axes:
    """In rising order, as the functions below want them. A scalar has nothing to reduce."""
    return tuple(sorted({normalize_axis_index(axis, rank) for axis in axes.flat})) if rank else ()


def _count(values: np.ndarray, axes: Axes) -> int:
    return math.prod(values.shape[axis] for axis in axes)


def reduce_sum(values: np.ndarray, axes: Axes) -> np.ndarray:
    # One axis at a time, which keeps float sums short and so their rounding small.
    for done, axis in enumerate(axes):
        values = np.add.reduce(values, axis - done)
    return values


def reduce_mean(values: np.ndarray, axes: Axes) -> np.ndarray:
    """Integers round toward zero."""
    if values.dtype.kind in "iu":
        return divide_toward_zero(reduce_sum(values, axes), max(_count(values, axes), 1))
    return reduce_sum(values, axes) / _count(values, axes)


def reduce_max(values: np.ndarray, axes: Axes) -> np.ndarray:
    return values.max(axes, initial=lowest(values.dtype))


def reduce_min(values: np.ndarray, axes: Axes) -> np.ndarray:
    return values.min(axes, initial=highest(values.dtype))


def reduce_axes(function: Run, values: np.ndarray, named_axes: np.ndarray, keeps_axes: bool) -> np.ndarray:
    axes = distinct_axes(named_axes, values.ndim)
    result = np.asarray(function(values, axes))
    if not keeps_axes:
        return result
    return result.reshape([1 if axis in axes else size for axis, size in enumerate(values.shape)])


def accumulate(
    function: np.ufunc, values: np.ndarray, axis: int, exclusive: bool, reverse: bool
) -> np.ndarray:
    ordered = np.moveaxis(values, axis, 0)[:: -1 if reverse else 1]
    if exclusive:
        ordered = np.concatenate([np.full_like(ordered[:1], function.identity), ordered[:-1]])
    return np.moveaxis(function.accumulate(ordered, 0, values.dtype)[:: -1 if reverse else 1], 0, axis)


def _quantized_sum(site: Site, is_mean: bool) -> Run:
    source, target = affine(site, site.input(0)), affine(site, site.output)
    rescale = site.once(lambda: Multiplier.of(float(source.scale) / float(target.scale)))

    def run(values: np.ndarray, axes: Axes) -> np.ndarray:
        count, multiplier = _count(values, axes), rescale()
        sums = reduce_sum(values.astype(np.int32), axes)
        if not is_mean and values.dtype != np.uint8:
            # LiteRT's reference kernel misreads signed values, so this follows its default kernel.
            factor = source.scale / target.scale
            offset = -source.zero_point * factor * count
            return target.saturate(round_half_away(sums.astype(np.float32) * factor + offset))
        if is_mean and count:
            spare = min(count.bit_length() - 1, 32, 31 + multiplier.exponent)
            multiplier = Multiplier((multiplier.mantissa << spare) // count, multiplier.exponent - spare)
        return target.saturate(multiplier.times(sums.astype(np.int64) - source.zero_point * count))

    return run


def _quantized_product(site: Site) -> Run:
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def run(values: np.ndarray, axes: Axes) -> np.ndarray:
        ordered = np.moveaxis(source.centered(values), axes, range(len(axes)))
        factors = ordered.reshape(_count(values, axes), *ordered.shape[len(axes) :])
        # Each factor takes an equal share of the rescaling, which keeps the running product in range.
        multiplier = Multiplier.of(float(source.scale) / float(target.scale) ** (1 / max(len(factors), 1)))
        product = factors[0]
        for factor in factors[1:]:
            product = multiplier.times_wide(product * factor)
        return target.saturate(multiplier.times_wide(product))

    return run


def _register(name: str, dtypes: Dtypes, function: Run, quantized: Builder | None = None) -> None:
    @operator(name, dtypes, INDEX, options=schema.ReducerOptionsT, shape_inputs=(1,))
    def build(site: Site) -> Run:
        reduce = quantized(site) if quantized and is_quantized(site.input(0)) else function
        return partial(reduce_axes, reduce, keeps_axes=site.options.keepDims)


_register("SUM", NUMBER, reduce_sum, partial(_quantized_sum, is_mean=False))
_register("MEAN", NUMBER, reduce_mean, partial(_quantized_sum, is_mean=True))
_register("REDUCE_PROD", NUMBER, np.prod, _quantized_product)
_register("REDUCE_MAX", NUMBER + BOOL, reduce_max)
_register("REDUCE_MIN", NUMBER + BOOL, reduce_min)
_register("REDUCE_ANY", BOOL, np.any)
_register("REDUCE_ALL", BOOL, np.all)


@operator("CUMSUM", FLOAT + INDEX, INDEX, options=schema.CumsumOptionsT)
def _cumsum(site: Site) -> Run:
    options = site.options
    return lambda values, axis: accumulate(np.add, values, axis.item(), options.exclusive, options.reverse)
