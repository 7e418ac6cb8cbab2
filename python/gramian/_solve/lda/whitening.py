"""Coordinates in which the within-class covariance W is the identity, even if it is singular.

A pivoted Cholesky factor whitens the features that are far from dependent. Each other feature,
minus its regression on those, gives a direction of one of three kinds:

- low variance: it varies by more than the rounding of the stored values, and is whitened too;
- zero within-class variance: it does not, but the classes differ. It gets a floor of variance;
- null: nothing differs, as with a duplicate or a sum column. It is dropped.

The between-class covariance is F.T @ F, where F is `between_factor`.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ..._data.centered import CenteredMatrix
from ..._linalg.cholesky import PivotedCholesky, factor_schur_complement
from ..._linalg.graded_svd import SingularTriplets, compute_graded_svd
from ..._linalg.precision import FLOAT64, Precision
from ..._linalg.products import (
    compute_cross_product,
    compute_uncorrelated_variances,
    multiply,
    sum_column_squares,
)
from ..._native.types import Array

VARIANCE_FLOOR = 1e-9  # within-class variance given to a direction that has none, over its between
MAX_ROUNDING_COUNT = 64  # roundings that a sum of a few hundred features accumulates
MAX_ROUNDING_FRACTION = 0.01  # of a feature's variance that may be attributed to rounding


class RankTolerances(NamedTuple):
    """What separates a small variance from rounding error."""

    rounding_variances: Array | float = 0.0  # that one rounding to its dtype gives each feature
    samples_per_class: float = 0.0
    precision: Precision = FLOAT64  # in which W was computed
    matrix: CenteredMatrix | None = None  # for a second pass, which resolves more than W

    @property
    def resolution(self) -> float:
        """The smallest measurable variance, relative to that of uncorrelated features."""
        return FLOAT64.rank_tolerance if self.matrix else 10 * self.precision.rounding_error


class Whitening(Protocol):
    @property
    def rank(self) -> int:
        """The number of whitened coordinates."""

    def whiten(self, vectors: Array) -> Array: ...

    def unwhiten(self, directions: Array) -> Array:
        """The same linear functions, in terms of the features."""


def decompose_between(whitening: Whitening, between_factor: Array, count: int) -> SingularTriplets:
    """The SVD of the whitened factor: left vectors are directions, right ones contrasts."""
    whitened = whitening.whiten(between_factor).T
    noise = FLOAT64.rank_tolerance * sum_column_squares(whitened)
    return compute_graded_svd(whitened, min(count, *whitened.shape), noise)


class CholeskyWhitening(NamedTuple):
    cholesky: PivotedCholesky
    total_variances: Array
    extra_directions: Array  # whitened: those of low variance, then those of none
    null_directions: Array
    zero_variance_directions: Array
    separating_count: int = 0  # dependent features whose relation differs between classes

    @property
    def rank(self) -> int:
        return self.cholesky.rank + len(self.extra_directions)

    @property
    def is_regular(self) -> bool:
        return bool(self.cholesky.rank == np.count_nonzero(self.total_variances))

    def whiten(self, vectors: Array) -> Array:
        whitened = self.cholesky.whiten(vectors)
        if not len(self.extra_directions):
            return whitened
        return np.hstack([whitened, multiply(vectors, self.extra_directions.T)])

    def unwhiten(self, directions: Array) -> Array:
        """In terms of the features. Of all directions that agree on the data, the shortest."""
        rank, null = self.cholesky.rank, self.null_directions
        result = self.cholesky.unwhiten(directions[:, :rank])
        if len(self.extra_directions):
            result += multiply(directions[:, rank:], self.extra_directions)
        if len(null):
            weighted = null * self.total_variances  # length is in standard deviations
            gram = multiply(weighted, null.T)
            cholesky = PivotedCholesky(gram, gram.diagonal(), 0)
            coefficients = cholesky.unwhiten(cholesky.whiten(multiply(result, weighted.T)))
            result -= multiply(coefficients, null)
        return result


def compute_whitening(
    covariance: Array, between_factor: Array, tolerances: RankTolerances
) -> CholeskyWhitening:
    variances, between_variances = covariance.diagonal(), sum_column_squares(between_factor)
    tolerance = FLOAT64.refinement_threshold if tolerances.matrix else tolerances.resolution
    thresholds = np.clip(
        MAX_ROUNDING_COUNT * tolerances.rounding_variances,
        tolerance * variances,
        MAX_ROUNDING_FRACTION * variances,
    )
    cholesky = PivotedCholesky(covariance, thresholds / tolerance, tolerance)
    none = np.empty((0, len(covariance)))
    whitening = CholeskyWhitening(cholesky, variances + between_variances, none, none, none)
    if whitening.is_regular:
        return whitening

    whitened, directions, residual = _split_low_variance(cholesky, covariance, tolerances)
    whitening = whitening._replace(extra_directions=whitened)
    # Features that are constant in each class are not among the factorization's null directions.
    constant = np.flatnonzero((variances <= 0) & (between_variances > 0))
    indicators = np.zeros((len(constant), len(covariance)))
    indicators[np.arange(len(constant)), constant] = between_variances[constant] ** -0.5
    directions = np.concatenate([directions, indicators])
    residual = np.pad(residual, (0, len(constant)))
    return _add_zero_variance(
        whitening, directions, residual, variances, between_factor, tolerances
    )


def _split_low_variance(
    cholesky: PivotedCholesky, covariance: Array, tolerances: RankTolerances
) -> tuple[Array, Array, Array]:
    """The whitened low-variance directions; the other dependent ones; and their covariance."""
    directions, variances = cholesky.compute_null_directions(), covariance.diagonal()
    if (matrix := tolerances.matrix) and len(directions):
        total_weight = matrix.statistics.means.counts.sum()
        squares, cross = (p / total_weight for p in matrix.compute_projected_products(directions))
        coefficients = cholesky.whiten(cross)
        directions = directions - cholesky.unwhiten(coefficients)
    else:
        squares, coefficients = (
            multiply(multiply(directions, covariance), directions.T),
            np.empty(0),
        )
    noise = _estimate_rounding(directions, variances, tolerances)
    noise += tolerances.resolution * compute_uncorrelated_variances(directions, variances)
    complement, low_variance = factor_schur_complement(squares, coefficients, noise)
    others = low_variance.compute_null_directions()
    return (
        multiply(low_variance.unwhiten(np.eye(low_variance.rank)), directions),
        multiply(others, directions),
        multiply(multiply(others, complement), others.T),
    )


def _add_zero_variance(
    whitening: CholeskyWhitening,
    directions: Array,
    covariance: Array,
    variances: Array,
    between_factor: Array,
    tolerances: RankTolerances,
) -> CholeskyWhitening:
    """Keep those of `directions`, which have this `covariance`, in which the classes differ."""
    between = _compute_unexplained_between(whitening, directions, between_factor)
    uncorrelated = compute_uncorrelated_variances(directions, variances)
    # Class means average rounding errors, so with many samples a smaller difference counts. It
    # must still be near one rounding, whose sign may be the same in a whole class.
    noise = _estimate_rounding(directions, variances, tolerances)
    noise /= np.clip(tolerances.samples_per_class / 25, 1, 16)
    noise += FLOAT64.rounding_error * between.diagonal()
    # Means are more accurate than squares.
    noise += max(1e-4 * tolerances.resolution, FLOAT64.rank_tolerance) * uncorrelated
    separating = PivotedCholesky(between, np.where(noise > 0, noise, 1), 1)
    kept = separating.pivots

    floor = VARIANCE_FLOOR * compute_cross_product(multiply(between_factor, directions[kept].T))
    unresolved = np.maximum(tolerances.resolution * uncorrelated[kept] - floor.diagonal(), 0)
    floor += covariance[np.ix_(kept, kept)] + np.diag(unresolved)
    cholesky = PivotedCholesky(floor, floor.diagonal(), 1e-15)
    whitened = multiply(cholesky.unwhiten(np.eye(cholesky.rank)), directions[kept])
    return whitening._replace(
        extra_directions=np.concatenate([whitening.extra_directions, whitened]),
        null_directions=multiply(separating.compute_null_directions(), directions),
        zero_variance_directions=directions[kept],
        separating_count=int(np.count_nonzero((between.diagonal() > noise) & (uncorrelated > 0))),
    )


def _compute_unexplained_between(
    whitening: Whitening, directions: Array, between_factor: Array
) -> Array:
    """The between-class covariance of `directions`, given the directions whitened so far.

    They depend slightly on those, and where those separate the classes well, that alone looks like
    a difference. With G the whitened factor, a direction's factor g leaves g.T (I + G G.T)^-1 g.
    """
    factor = multiply(between_factor, directions.T)
    if len(directions):
        eigenvalues, _, contrasts = decompose_between(whitening, between_factor, len(factor))
        explained = multiply(contrasts, factor)
        factor -= multiply(contrasts.T, explained)
        factor -= multiply(contrasts.T, multiply(contrasts, factor))  # reorthogonalization
        factor = np.concatenate([factor, explained / np.sqrt(1 + eigenvalues)[:, None]])
    return compute_cross_product(factor)


def _estimate_rounding(directions: Array, variances: Array, tolerances: RankTolerances) -> Array:
    """The variance that computing and storing the features may give each direction.

    A sum accumulates one rounding per term, so this grows with the number of features involved.
    """
    norms = (np.abs(directions) * np.sqrt(variances)).sum(axis=1)
    term_counts = norms**2 / compute_uncorrelated_variances(directions, variances).clip(1e-300)
    rounding = np.broadcast_to(tolerances.rounding_variances, len(variances))
    return np.asarray(1.5 * term_counts * compute_uncorrelated_variances(directions, rounding))
