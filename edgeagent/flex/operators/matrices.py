"""Linear algebra and Fourier transforms, over the last axes."""

from typing import Any

import numpy as np

from edgeagent.flex.registry import Site, flex, flex_table
from edgeagent.kernels.operators.elementary import rfft2d


def _adjoint(matrices: np.ndarray, is_wanted: bool) -> np.ndarray:
    return matrices.mT.conj() if is_wanted else matrices


@flex("MatMul")
def _multiply(
    left: np.ndarray, right: np.ndarray, *, transpose_a: bool = False, transpose_b: bool = False
) -> Any:
    return (left.T if transpose_a else left) @ (right.T if transpose_b else right)


@flex("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _multiply_batches(
    left: np.ndarray, right: np.ndarray, *, site: Site, adj_x: bool = False, adj_y: bool = False
) -> Any:
    # Version 3 may give a wider type than it takes.
    return np.matmul(
        _adjoint(left, adj_x), _adjoint(right, adj_y), dtype=np.result_type(left, site.dtypes[0])
    )


@flex("MatrixBandPart")
def _band(matrices: np.ndarray, below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """A negative number of diagonals keeps them all."""
    lower = matrices if above < 0 else np.tril(matrices, above.item())
    return lower if below < 0 else np.triu(lower, -below.item())


@flex("MatrixSolve")
def _solve(matrices: np.ndarray, targets: np.ndarray, *, adjoint: bool = False) -> np.ndarray:
    return np.linalg.solve(_adjoint(matrices, adjoint), targets)


@flex("MatrixTriangularSolve")
def _solve_triangular(
    matrices: np.ndarray, targets: np.ndarray, *, lower: bool = True, adjoint: bool = False
) -> Any:
    return _solve(np.tril(matrices) if lower else np.triu(matrices), targets, adjoint=adjoint)


flex_table(
    {
        "Cholesky": lambda matrices: np.linalg.cholesky(matrices),
        "Cross": lambda left, right: np.cross(left, right),
        "Einsum": lambda *arrays, equation: np.einsum(equation.decode(), *arrays, optimize=True),
        "MatrixDeterminant": np.linalg.det,
        "MatrixInverse": lambda matrices, *, adjoint=False: np.linalg.inv(_adjoint(matrices, adjoint)),
        "FFT": lambda values: np.fft.fft(values),
        "FFT2D": lambda values: np.fft.fft2(values),
        "IFFT": lambda values: np.fft.ifft(values),
        "IFFT2D": lambda values: np.fft.ifft2(values),
        "IRFFT": lambda values, length: np.fft.irfft(values, length.item()),
        "IRFFT2D": lambda values, lengths: np.fft.irfft2(values, lengths.tolist()),
        "RFFT": lambda values, length: np.fft.rfft(values, length.item()),
        "RFFT2D": rfft2d,
    }
)
