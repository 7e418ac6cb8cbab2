"""Fisher's discriminants: shrink the within-class covariance, whiten, and decompose the means."""

from typing import NamedTuple

import numpy as np

from ..._data.centered import CenteredMatrix
from ..._linalg.orthogonalization import extend_basis, normalize_signs, orthonormalize
from ..._native.types import Array
from .error_estimate import select_default_intensity
from .shrinkage import (
    Ridge,
    Shrinkage,
    compute_correlation_norm,
    compute_default_target,
    compute_diagonal_target,
    estimate_shrinkage,
)
from .spectrum import (
    RidgeWhitening,
    Spectrum,
    TruncatedWhitening,
    compute_spectrum,
    compute_truncated_spectrum,
    estimate_noise_level,
)
from .statistics import ClassStatistics, compute_between_factor
from .whitening import (
    CholeskyWhitening,
    RankTolerances,
    Whitening,
    compute_whitening,
    decompose_between,
)

# From here the default is plain LDA. With p < 10 features it is from p, as in textbook examples.
_MANY_SAMPLES_PER_FEATURE = 10
# Repeated samples leave many features dependent, by relations that differ between the classes.
# Up to this many are taken as true relations, such as a duration that each class fixes.
_MAX_TRUE_RELATIONS = 2


class Discriminants(NamedTuple):
    directions: Array  # rows, each of unit (shrunk) within-class variance over n
    generalized_eigenvalues: Array  # between-class over within-class variance, descending
    ridge: Ridge | None = None


def solve_lda(
    statistics: ClassStatistics, priors: Array, count: int, shrinkage: Shrinkage
) -> Discriminants:
    """`count` discriminants, or as many as the samples span."""
    between_factor = compute_between_factor(statistics, priors)
    ridge, whitening = _regularize(statistics, priors, between_factor, shrinkage)
    return orient_directions(solve_discriminants(whitening, between_factor, count))._replace(
        ridge=ridge
    )


def solve_truncated_lda(
    statistics: ClassStatistics, priors: Array, count: int, tol: float
) -> Discriminants:
    """scikit-learn's svd solver, which drops small singular values within and between classes."""
    spectrum = compute_truncated_spectrum(statistics, tol * tol)
    whitening = TruncatedWhitening(spectrum, np.empty(0, np.intp))
    result = solve_discriminants(whitening, compute_between_factor(statistics, priors), count)
    directions, eigenvalues, _ = orient_directions(result)
    directions[eigenvalues <= tol * tol * eigenvalues.max(initial=0)] = 0
    return Discriminants(directions, eigenvalues)


def solve_fisher(covariance: Array, between_factor: Array, count: int) -> Discriminants:
    """The discriminants of a given within-class covariance and between-class factor."""
    whitening = compute_whitening(covariance, between_factor, RankTolerances())
    return solve_discriminants(whitening, between_factor, count)


def solve_discriminants(whitening: Whitening, between_factor: Array, count: int) -> Discriminants:
    """The principal axes of the whitened class means, completed past their rank."""
    if not (count := min(count, whitening.rank)):
        return Discriminants(between_factor[:0], np.empty(0))
    eigenvalues = np.zeros(count)
    positive, directions, _ = decompose_between(whitening, between_factor, count)
    eigenvalues[: len(positive)] = positive
    if len(positive) > 1:
        directions = orthonormalize(directions, directions[:0])
    return Discriminants(whitening.unwhiten(extend_basis(directions, count)), eigenvalues)


def orient_directions(result: Discriminants) -> Discriminants:
    """With the largest entry of each direction positive."""
    directions = result.directions
    signs = np.sign(np.einsum("kd,kd->k", normalize_signs(directions.copy()), directions))
    return result._replace(directions=directions * signs[:, None])


def whiten_scatter(
    statistics: ClassStatistics, between_factor: Array, ridge: Ridge | None = None
) -> CholeskyWhitening:
    """From the d x d within-class covariance, shrunk by any `ridge`."""
    scatter, covariance = statistics.scatter, statistics.compute_within_covariance()
    assert scatter
    has_factor = scatter.summary.factor is not None and not ridge  # a factor is not shrunk
    tolerances = RankTolerances(
        statistics.estimate_rounding_variances(),
        statistics.n_samples / len(statistics.means.counts),
        scatter.statistics.precision,
        CenteredMatrix(scatter, scatter.statistics) if has_factor else None,
    )
    return compute_whitening(
        ridge.shrink(covariance) if ridge else covariance, between_factor, tolerances
    )


def _regularize(
    statistics: ClassStatistics, priors: Array, between_factor: Array, shrinkage: Shrinkage
) -> tuple[Ridge | None, Whitening]:
    """The ridge that `shrinkage` gives, if any, and the whitening of the shrunk covariance."""
    target, spectrum = compute_diagonal_target(statistics), None
    degrees_of_freedom, p = statistics.n_samples - len(priors), statistics.varying_count
    if shrinkage is None and p > 1 and np.count_nonzero(priors) > 1:
        if degrees_of_freedom >= min(_MANY_SAMPLES_PER_FEATURE, p) * p and not statistics.is_wide:
            plain = whiten_scatter(statistics, between_factor)
            if plain.separating_count <= _MAX_TRUE_RELATIONS:
                return None, plain
        target = compute_default_target(statistics)
        spectrum = compute_spectrum(statistics, target) if statistics.is_wide else None
        intensity = select_default_intensity(statistics, priors, spectrum)
    elif isinstance(shrinkage, str):
        spectrum = compute_spectrum(statistics, target) if statistics.is_wide else None
        squared_norm = (
            np.square(spectrum.eigenvalues).sum()
            if spectrum
            else compute_correlation_norm(statistics)
        )
        intensity = estimate_shrinkage(statistics, squared_norm, shrinkage)
    elif intensity := (shrinkage or 0.0) if p else 0.0:
        target = np.full(len(target), statistics.within_variances.mean())

    if not intensity:
        return None, _whiten_unshrunk(statistics, between_factor, spectrum)
    ridge = Ridge(intensity, target)
    if statistics.is_wide:
        return ridge, RidgeWhitening(spectrum or compute_spectrum(statistics, target), intensity)
    return ridge, whiten_scatter(statistics, between_factor, ridge)


def _whiten_unshrunk(
    statistics: ClassStatistics, between_factor: Array, spectrum: Spectrum | None
) -> Whitening:
    """A null space that exists only for lack of samples is dropped, as by a pseudoinverse."""
    if not statistics.is_wide and statistics.max_within_rank >= statistics.varying_count:
        whitening = whiten_scatter(statistics, between_factor)
        if whitening.separating_count <= _MAX_TRUE_RELATIONS:
            return whitening
    spectrum = spectrum or compute_spectrum(statistics, compute_diagonal_target(statistics))
    is_constant = (statistics.within_variances <= 0) & (statistics.total_variances > 0)
    spectrum = spectrum.truncate(estimate_noise_level(statistics, spectrum.eigenvalues))
    return TruncatedWhitening(spectrum, np.flatnonzero(is_constant))
