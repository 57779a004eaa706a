"""Operators that change how values are stored."""

from typing import Any

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier
from edgeagent.kernels.precision import array_dtype
from edgeagent.kernels.quantization import (
    affine,
    dequantize,
    quantize,
    require_dequantizable,
    round_half_away,
    scales_of,
)
from edgeagent.kernels.registry import (
    BOOL,
    COMPLEX,
    FLOAT,
    NUMBER,
    PACKED,
    QUANTIZED,
    REAL,
    Run,
    operator,
    plain,
)
from edgeagent.kernels.site import Site
from edgeagent.kernels.tables import tabulated
from edgeagent.model.schema import schema

CASTABLE = (*NUMBER, *COMPLEX, *BOOL, "bfloat16")


def cast(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Floats saturate as integers, and NaN becomes the largest. Complex numbers lose their imaginary part."""
    dtype = np.dtype(dtype)
    if values.dtype.kind == "c" and dtype.kind != "c":
        values = values.real
    if values.dtype.kind != "f" or dtype.kind not in "iu":
        return values.astype(dtype)
    limits = np.iinfo(dtype)
    wide = values.astype(np.float64)
    inside = np.where((wide > limits.min) & (wide < limits.max), wide, 0).astype(dtype)
    return np.where(wide < limits.max, np.where(wide > limits.min, inside, limits.min), limits.max)


def bitcast(values: np.ndarray, dtype: Any) -> np.ndarray:
    """A wider type swallows the last axis, and a narrower one adds an axis."""
    flat = np.ascontiguousarray(values).reshape(-1).view(dtype)
    if flat.itemsize == values.itemsize:
        return flat.reshape(values.shape)
    if flat.itemsize > values.itemsize:
        return flat.reshape(values.shape[:-1])
    return flat.reshape(*values.shape, values.itemsize // flat.itemsize)


def fake_quantize(values: np.ndarray, low: float, high: float, bits: int, narrow: bool = False) -> np.ndarray:
    """Round to the grid between `low` and `high`, moved so that it holds 0."""
    number = values.dtype.type
    levels = 2**bits - 1 - narrow
    scale = (number(high) - number(low)) / levels
    zero = round_half_away(np.clip(-number(low) / scale, 0, levels))
    first, last = -zero * scale, (levels - zero) * scale
    return round_half_away((np.clip(values, first, last) - first) * (1 / scale)) * scale + first


def _to_bfloat16(values: np.ndarray) -> np.ndarray:
    """Round to nearest, ties to even. The result is held in a float32."""
    bits = cast(values, np.float32).view(np.uint32)
    rounded = np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000)
    return np.where(np.isnan(values), np.nan, rounded.view(np.float32))


@operator("CAST", CASTABLE + PACKED, output=CASTABLE, is_literal=True)
def _cast(site: Site) -> Run:
    if site.output.dtype == "bfloat16":
        return _to_bfloat16
    # A float32 result takes the type of the precision afterwards, so it must lose nothing here.
    dtype = array_dtype(site.output, "float64")
    return lambda values: cast(values, dtype)


@operator("BITCAST", NUMBER, output=NUMBER, is_literal=True)
def _bitcast(site: Site) -> Run:
    source, target = array_dtype(site.input(0)), array_dtype(site.output)
    return lambda values: bitcast(values.astype(source, copy=False), target)


@operator("QUANTIZE", (*REAL, "int32"), output=(*REAL, *PACKED, "int32"))
def _quantize(site: Site) -> Run:
    if site.output.dtype in FLOAT:
        # A change of scale, when computed in real numbers.
        site.require(site.input(0), FLOAT)
        return np.asarray
    if site.input(0).dtype in FLOAT:
        scales_of(site, site.output)
        return lambda values: quantize(site.output, values)
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def rescaled(values: np.ndarray) -> np.ndarray:
        multiplier = Multiplier.of(float(source.scale) / float(target.scale))
        return target.saturate(multiplier.times(source.centered(values)))

    return tabulated(site, rescaled) if site.input(0).dtype in QUANTIZED else rescaled


@operator("DEQUANTIZE", (*REAL, *PACKED, "bfloat16"), output=FLOAT)
def _dequantize(site: Site) -> Run:
    tensor = site.input(0)
    if tensor.dtype in (*FLOAT, "bfloat16"):
        return np.asarray
    require_dequantizable(site, tensor)

    def run(values: np.ndarray) -> np.ndarray:
        real = np.asarray(dequantize(site, tensor, values))
        real.flags.writeable = not site.is_constant(0)
        return real

    return site.once(run, 0)


@operator("FAKE_QUANT", FLOAT, options=schema.FakeQuantOptionsT)
def _fake_quant(site: Site) -> Run:
    options = site.options
    return lambda values: fake_quantize(
        values, options.min, options.max, options.numBits, options.narrowRange
    )


# A sparse constant is made dense when it is decoded.
plain("DENSIFY", np.asarray, NUMBER, is_literal=True)
