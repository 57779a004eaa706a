"""Matrix products."""

import math
from typing import Any

import numpy as np

from edgeagent.kernels.precision import array_dtype
from edgeagent.kernels.quantization import affine, scales_of, zero_point
from edgeagent.kernels.registry import FLOAT, REAL, Run, operator
from edgeagent.kernels.requantize import Requantizer, Rounding
from edgeagent.kernels.site import Site
from edgeagent.kernels.weighted import (
    BIAS,
    WEIGHTS,
    Linear,
    float_layer,
    float_product,
    integer_layer,
    integer_product,
    transposed_product,
)
from edgeagent.model.schema import schema


@operator(
    "FULLY_CONNECTED", REAL, WEIGHTS, optional=(BIAS,), options=schema.FullyConnectedOptionsT, output=REAL
)
def _fully_connected(site: Site) -> Run:
    options, weights_tensor = site.options, site.input(1)
    if options.weightsFormat != schema.FullyConnectedOptionsWeightsFormat.DEFAULT:
        raise site.unsupported("its weights are shuffled")
    linear = Linear(transposed_product, is_matrix=True)
    if site.input(0).dtype in FLOAT:
        layer = float_layer(site, linear, options.asymmetricQuantizeInputs)
    elif weights_tensor.dtype == "int16":
        layer = integer_layer(site, linear, Rounding.WIDE)
    else:
        layer = integer_layer(site, linear, Rounding.TWICE if weights_tensor.sparsity else Rounding.NEAREST)

    def run(values: np.ndarray, weights: np.ndarray, bias: Any = None) -> np.ndarray:
        units, width = weights.shape
        count = values.size // width if width else math.prod(values.shape[:-1])
        result = layer(values.reshape(count, width), weights, bias)
        return result.reshape(*values.shape[:-1], units) if options.keepNumDims else result

    return run


def _integer_matmul(site: Site, linear: Linear) -> Run:
    site.require(site.input(0), ("int8", "int16"))
    site.require(site.input(1), ("int8", "int16"))
    site.require(site.output, (site.input(0).dtype, "int32"))
    if site.output.dtype == "int32":
        return integer_product(site, linear, 0)
    first, second, target = affine(site, site.input(0)), site.input(1), affine(site, site.output)
    product = integer_product(site, linear, first.zero_point, zero_point(second))
    rounding = Rounding.WIDE if site.output.dtype == "int16" else Rounding.TWICE
    # Given a scale for each column, LiteRT takes them all to be 0 and returns zeros. That is not imitated.
    factor = (first.scale * np.array(scales_of(site, second), np.float32)).astype(np.float64) / target.scale
    requantizer = site.once(lambda: Requantizer(factor, None, target, rounding, array_dtype(site.output)))
    return lambda left, right: requantizer().apply(product(left, right))


@operator("BATCH_MATMUL", REAL, WEIGHTS, options=schema.BatchMatMulOptionsT, output=(*REAL, "int32"))
def _batch_matmul(site: Site) -> Run:
    options = site.options
    linear = Linear(np.matmul, channel_axis=-1, is_matrix=True)
    if site.input(0).dtype in FLOAT:
        site.require(site.output, FLOAT)
        product = float_product(site, linear, options.asymmetricQuantizeInputs)
    else:
        product = _integer_matmul(site, linear)
    return lambda left, right: product(left.mT if options.adjX else left, right.mT if options.adjY else right)
