"""The default shrinkage: the ridge g with the least estimated classification error.

Features are standardized, W is their within-class covariance, w its r positive eigenvalues, and
nu = n - classes. For two classes a and b whose means differ by delta:

    df = sum(w / (w + g)),   f = nu - df,
    D = delta.T (W + g)^-1 delta,   V = delta.T (W + g)^-1 W (W + g)^-1 delta.

New samples of a then lie on average D / 2 - (n / f) df / n_a from the boundary, which the priors
shift, with a standard deviation of sqrt(n nu V) / f. The error is the tail of Student's
distribution past that ratio, since V is itself an estimate.
"""

import math
from typing import NamedTuple

import numpy as np

from ..._linalg.products import compute_cross_product, compute_inverse_sqrt, multiply
from ..._native.types import Array
from .shrinkage import compute_default_target
from .spectrum import Spectrum, compute_coordinates, estimate_noise_level
from .statistics import ClassStatistics

_MIN_RIDGE, _MAX_RIDGE, _RIDGE_COUNT = 1e-10, 10, 24
_MIN_RIDGE_RATIO = 0.03  # to the smallest eigenvalue: a smaller ridge changes little
_WEIGHT_EXPONENT = 10
_MAX_CLASSES = 24  # the most probable ones represent the others, so the cost is bounded


class _Differences(NamedTuple):
    """The squared difference of the means of each pair of classes (a, b), in three parts."""

    a: Array
    b: Array
    eigenvalues: Array  # those above `noise_level`
    noise_level: float
    squares: Array  # along each eigenvector
    null_squares: Array  # in the null space
    constant_squares: Array  # in the features that are constant in each class


def select_default_intensity(
    statistics: ClassStatistics, priors: Array, spectrum: Spectrum | None
) -> float:
    """g / (1 + g). The estimates are noisy, so g is a mean of the candidates near their minimum.

    Only wide data need their `spectrum`.
    """
    classes = np.argsort(-priors.astype(np.float32), kind="stable")[:_MAX_CLASSES]
    differences = _decompose_differences(statistics, classes[priors[classes] > 0], spectrum)
    if not len(differences.eigenvalues):
        return 0.0
    smallest = _MIN_RIDGE_RATIO * differences.eigenvalues.min(initial=1)
    smallest = min(max(smallest, differences.noise_level, _MIN_RIDGE), 1)
    log_ridges = np.linspace(math.log(smallest), math.log(_MAX_RIDGE), _RIDGE_COUNT)
    errors = _estimate_errors(statistics, priors, differences, np.exp(log_ridges)) + 1e-300
    weights = (errors.min() / errors) ** _WEIGHT_EXPONENT
    return 1 / (1 + math.exp(-(weights @ log_ridges) / weights.sum()))


def _estimate_errors(
    statistics: ClassStatistics, priors: Array, differences: _Differences, ridges: Array
) -> Array:
    a, b, w, _, squares, null_squares, constant_squares = differences
    # Classes differ in the null space if the distinct samples are too few to fill it.
    n = max(len(w) + len(priors), 0 if null_squares.any() else statistics.n_samples)
    nu, q = n - len(priors), 1 / (w[:, None] + ridges)
    f = nu - len(w) + ridges * q.sum(axis=0)
    df = np.einsum("r,rg->g", w, q)
    t_degrees = f * f / (nu - len(w) + np.square(ridges * q).sum(axis=0))
    D = multiply(squares, q) + (null_squares + constant_squares)[:, None] / ridges
    deviations = np.sqrt(n * nu * multiply(squares, w[:, None] * q * q)).clip(1e-100) / f

    own, other = np.array([a, b]), np.array([b, a])
    shifts = np.log(priors[own] / priors[other])[..., None] / (1 + ridges)
    z = (D / 2 + shifts - df / f / statistics.frequencies[own, None]) / deviations
    return np.asarray(np.einsum("ij,ijg->g", priors[own], _compute_student_tail(z, t_degrees)))


def _decompose_differences(
    statistics: ClassStatistics, classes: Array, spectrum: Spectrum | None
) -> _Differences:
    _, origins, offsets = statistics.means.select(classes)
    scales = compute_inverse_sqrt(compute_default_target(statistics))
    # Differences from a typical class keep their digits even if another class is very distant.
    distances = np.abs((origins - origins[0]) * scales).max(axis=1)
    center = np.argsort(distances)[len(classes) // 2]
    means = ((origins - origins[center]) + (offsets - offsets[center])) * scales
    is_constant = statistics.within_variances <= 0
    constant_means, means[:, is_constant] = means[:, is_constant], 0

    if spectrum:
        eigenvalues, coordinates = spectrum.eigenvalues, spectrum.project(means)
    else:
        eigenvalues, coordinates = compute_coordinates(statistics, scales, means)
    is_signal = eigenvalues > (noise_level := estimate_noise_level(statistics, eigenvalues))
    a, b = np.triu_indices(len(classes), 1)
    coordinates = coordinates[:, is_signal]
    squares = np.square(coordinates[a] - coordinates[b])
    gram, constant_gram = (compute_cross_product(rows.T) for rows in (means, constant_means))
    norms = gram[a, a] + gram[b, b]
    null_squares = norms - 2 * gram[a, b] - squares.sum(axis=1)
    null_squares *= null_squares > noise_level + 1e-11 * norms  # less is rounding error
    constant_squares = (constant_gram[a, a] + constant_gram[b, b] - 2 * constant_gram[a, b]).clip(0)
    w = eigenvalues[is_signal]
    return _Differences(
        classes[a], classes[b], w, noise_level, squares, null_squares, constant_squares
    )


def _compute_student_tail(z: Array, degrees: Array) -> Array:
    """P(T > z), through a normal deviate of about the same tail and a fit to the normal tail."""
    degrees = degrees.clip(1)  # relative weights can leave a fraction of a degree of freedom
    x = np.sqrt((degrees - 0.5) * np.log1p(np.square(z.clip(-1e100, 1e100)) / degrees))
    tail = 0.5 * np.exp(-x * (0.717 + 0.416 * x))
    return np.asarray(np.where(z > 0, tail, 1 - tail))
