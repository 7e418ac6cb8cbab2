"""The pivoted Cholesky factorization of a positive semidefinite matrix."""

import numpy as np

from .._native import core
from .._native.types import Array
from .precision import FLOAT64
from .products import compute_cross_product, compute_inverse_sqrt, scale_symmetrically


class PivotedCholesky:
    """Factors a covariance matrix A on its independent variables.

    Variable j is dependent if its variance, given the pivots, is below `tolerance * units[j]`.
    """

    def __init__(self, matrix: Array, units: Array, tolerance: float) -> None:
        self._scales = compute_inverse_sqrt(units)
        scaled = scale_symmetrically(matrix, self._scales)
        self._upper, self._permutation = core.compute_pivoted_cholesky(scaled, tolerance)
        self.rank = len(self._upper)
        self.pivots, self.dependent = self._permutation[: self.rank], self._permutation[self.rank :]
        self._triangle = self._upper[:, : self.rank]

    def get_factor(self) -> Array:
        """R, of shape (rank, order), with R.T @ R = A."""
        transposed = np.empty(self._upper.shape[::-1])
        transposed[self._permutation] = self._upper.T
        transposed *= compute_inverse_sqrt(self._scales**2)[:, None]
        return transposed.T

    def whiten(self, vectors: Array) -> Array:
        """vectors @ P, where P.T @ A @ P is the identity."""
        scaled = vectors.take(self.pivots, axis=1) * self._scales[self.pivots]
        return core.solve_triangular(self._triangle, scaled, transposed=False)

    def unwhiten(self, directions: Array) -> Array:
        """directions @ P.T: the same linear functions, in terms of the original variables."""
        result = np.zeros((len(directions), len(self._scales)))
        result[:, self.pivots] = core.solve_triangular(self._triangle, directions, transposed=True)
        return result * self._scales

    def compute_null_directions(self) -> Array:
        """Each dependent variable of nonzero unit, minus its regression on the pivots."""
        has_unit = self._scales[self.dependent] > 0
        variables = self.dependent[has_unit]
        directions = -self.unwhiten(self._upper[:, self.rank :].T[has_unit])
        directions[np.arange(len(variables)), variables] = self._scales[variables]
        return directions


def factor_schur_complement(
    covariance: Array, regression_coefficients: Array, noise: Array
) -> tuple[Array, PivotedCholesky]:
    """The covariance of some variables given others of unit covariance, and its factorization.

    Row i of `regression_coefficients` regresses variable i on those others. However small, that
    dependence would pass for variance. A variance below `noise` counts as zero.
    """
    complement = covariance
    if regression_coefficients.size:
        complement = covariance - compute_cross_product(regression_coefficients.T)
    noise = noise + FLOAT64.rounding_error * np.abs(covariance.diagonal())
    return complement, PivotedCholesky(complement, noise, 1)
