"""Factors R of a scatter, R.T @ R, which keep the small variances that squaring rounds away."""

from collections.abc import Callable

import numpy as np

from .._linalg.cholesky import PivotedCholesky, factor_schur_complement
from .._linalg.precision import Precision
from .._linalg.products import compute_uncorrelated_variances
from .._native.types import Array
from .dense import DenseMatrix
from .statistics import ClassMeans


def wrap_factor(factor: Array) -> tuple[DenseMatrix, ClassMeans]:
    """A data matrix and zero means, whose Z is `factor`."""
    zeros = np.zeros((1, factor.shape[1]))
    return DenseMatrix(factor), ClassMeans(np.ones(1), zeros, zeros)


def compute_scatter_factor(
    scatter: Array,
    precision: Precision,
    column_noise: Array,
    compute_projected_products: Callable[[Array], tuple[Array, Array]],
) -> Array:
    """Independent rows R with R.T @ R = Z.T @ Z, given that `scatter` as computed in `precision`.

    A Cholesky factor covers the variables that are far from dependent. What they leave of the
    others is measured in a second pass over Z, down to `column_noise`.
    """
    diagonal = scatter.diagonal()
    cholesky = PivotedCholesky(scatter, diagonal, precision.refinement_threshold)
    factor = cholesky.get_factor()
    if not len(directions := cholesky.compute_null_directions()):
        return factor

    squares, cross = compute_projected_products(directions)
    coefficients = cholesky.whiten(cross)
    noise = compute_uncorrelated_variances(directions, column_noise)
    complement_factor = factor_schur_complement(squares, coefficients, noise)[1].get_factor()
    correction = np.concatenate([coefficients.T, complement_factor])
    dependent = cholesky.dependent[diagonal[cholesky.dependent] > 0]
    factor = np.pad(factor, ((0, len(complement_factor)), (0, 0)))
    factor[:, dependent] += correction * np.sqrt(diagonal[dependent])
    return factor
