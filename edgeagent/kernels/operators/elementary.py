"""Elementary functions of one tensor, and the Fourier transform."""

import math
from functools import cache

import numpy as np

from edgeagent.kernels.fixed_point import Multiplier, inverse_sqrt
from edgeagent.kernels.quantization import affine, is_quantized
from edgeagent.kernels.registry import COMPLEX, FLOAT, INDEX, NUMBER, Run, operator, plain
from edgeagent.kernels.site import Site
from edgeagent.kernels.tables import sampled, tabulated

SIGNED_REAL = (*FLOAT, "int8", "int16")
ERFC_REACH = 26  # Past this, erfc is below 1e-295.


def rsqrt(values: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(values)


@cache
def _erfc_polynomial(degree: int) -> list[float]:
    """erfc(z) * exp(z * z) is smooth in (z - 3) / (z + 3). Highest power first."""
    from numpy.polynomial import Chebyshev, Polynomial

    def scaled(points: np.ndarray) -> np.ndarray:
        return np.array([math.erfc(z) * math.exp(z * z) for z in 3 * (1 + points) / (1 - points)])

    series = Chebyshev.interpolate(scaled, degree, [-1, (ERFC_REACH - 3) / (ERFC_REACH + 3)])
    return series.convert(kind=Polynomial).coef[::-1].tolist()


def erfc(values: np.ndarray) -> np.ndarray:
    """The complementary error function, which numpy lacks, to nearly the precision of `values`."""
    distance = np.minimum(np.abs(values), ERFC_REACH)
    point = (distance - 3) / (distance + 3)
    tail = np.zeros_like(point)
    for coefficient in _erfc_polynomial(22 if values.dtype == np.float64 else 10):
        tail *= point
        tail += coefficient
    tail *= np.exp(-np.square(values))
    return np.where(values < 0, 2 - tail, tail)


def rfft2d(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.fft.rfft2(values.astype(np.float64), lengths.tolist())


@operator("ABS", SIGNED_REAL + INDEX)
def _abs(site: Site) -> Run:
    if not is_quantized(site.input(0)):
        return np.abs
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def rescaled(values: np.ndarray) -> np.ndarray:
        return target.saturate(
            Multiplier.of(source.scale / target.scale).times(np.abs(source.centered(values)))
        )

    return tabulated(site, rescaled)


@operator("EXP", SIGNED_REAL)
def _exp(site: Site) -> Run:
    return np.exp if site.input(0).dtype in FLOAT else sampled(site, np.exp)


@operator("LOG", SIGNED_REAL)
def _log(site: Site) -> Run:
    if site.input(0).dtype in FLOAT:
        return np.log
    target = affine(site, site.output)
    lowest = target.scale * (target.low - target.zero_point)
    return sampled(site, lambda values: np.where(values > 0, np.log(values), lowest))


@operator("SQRT", SIGNED_REAL)
def _sqrt(site: Site) -> Run:
    if site.input(0).dtype in FLOAT:
        return np.sqrt
    source, target = affine(site, site.input(0)), affine(site, site.output)

    def truncated(values: np.ndarray) -> np.ndarray:
        return target.saturate(np.trunc(np.sqrt(np.maximum(source.real(values), 0)) / target.scale))

    return tabulated(site, truncated)


@operator("RSQRT", SIGNED_REAL)
def _rsqrt(site: Site) -> Run:
    if site.input(0).dtype in FLOAT:
        return rsqrt
    source, target = affine(site, site.input(0)), affine(site, site.output)
    if site.input(0).dtype == "int16":
        highest = target.scale * target.high
        return sampled(site, lambda values: np.where(values > 0, rsqrt(values.astype(np.float32)), highest))

    def in_fixed_point(values: np.ndarray) -> np.ndarray:
        steps = source.centered(values)
        roots = inverse_sqrt(steps).shifted(20).times(1)
        multiplier = Multiplier.of(1 / float(np.sqrt(source.scale) * target.scale)).shifted(-20)
        return np.where(steps > 0, target.saturate(multiplier.times(roots)), target.high)

    return tabulated(site, in_fixed_point)


plain("NEG", np.negative, NUMBER)
plain("SIGN", np.sign, FLOAT + INDEX)
plain("SQUARE", np.square, FLOAT + INDEX)
plain("SIN", np.sin, FLOAT)
plain("COS", np.cos, FLOAT)
plain("FLOOR", np.floor, FLOAT)
plain("CEIL", np.ceil, FLOAT)
plain("ROUND", np.rint, FLOAT)
plain("REAL", np.real, COMPLEX, output=FLOAT)
plain("IMAG", np.imag, COMPLEX, output=FLOAT)
plain("COMPLEX_ABS", np.abs, COMPLEX, output=FLOAT)
plain("RFFT2D", rfft2d, FLOAT, INDEX, output=COMPLEX, shape_inputs=(1,))
