"""Matrix products on the core's threads. BLAS's would keep spinning during the next pass."""

import numpy as np

from .._native import core
from .._native.types import DOUBLE, Array, DType, SplitMean
from .precision import Precision

_MAX_SERIAL_BLAS_WORK = 1 << 16  # multiply-adds for which OpenBLAS does not start its threads


def multiply(a: Array, b: Array, mean: SplitMean | None = None, dtype: DType = DOUBLE) -> Array:
    """(a - mean) @ b."""
    if mean is None and a.size * b.shape[1] <= _MAX_SERIAL_BLAS_WORK:
        return np.asarray(np.matmul(a, b, dtype=dtype))
    return core.project(a, mean, b, None, dtype)[0]


def compute_cross_product(a: Array) -> Array:
    """a.T @ a, exactly symmetric."""
    return core.compute_gram(a.T, DOUBLE)[0]


def sum_column_squares(a: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", a, a))


def scale_symmetrically(matrix: Array, scales: Array) -> Array:
    """diag(scales) @ matrix @ diag(scales)."""
    scaled: Array = matrix * scales
    scaled *= scales[:, None]
    return scaled


def compute_inverse_sqrt(values: Array) -> Array:
    """1 / sqrt(values), and 0 where they are not positive."""
    return 1 / np.sqrt(np.where(values > 0, values, np.inf))


def compute_uncorrelated_variances(directions: Array, variances: Array) -> Array:
    """The variance along each direction of uncorrelated variables with these `variances`."""
    return np.asarray(np.einsum("ij,ij,j->i", directions, directions, variances))


def is_well_conditioned(cross_product: Array, precision: Precision, margin: float = 1) -> bool:
    """Whether a cross-product computed in `precision` needs refinement in no direction."""
    return core.is_positive_definite(cross_product, margin * precision.refinement_threshold)
