"""Shrinkage of the pooled within-class covariance W toward a diagonal target.

    shrunk = (1 - a) W + a T,

where a is the intensity. T is a multiple of the identity for a given intensity, and diag(W) for an
estimated one. Below, p counts the features that vary within classes.
"""

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._data.matrix import LocalMatrix
from ..._linalg.products import compute_inverse_sqrt, scale_symmetrically
from ..._native.types import Array
from .statistics import ClassStatistics
from .whitening import VARIANCE_FLOOR

type Shrinkage = float | Literal["auto", "oas"] | None  # None for the default

_FEW_SAMPLES_PER_FEATURE = 2


class Ridge(NamedTuple):
    intensity: float
    target: Array  # the diagonal of T

    def shrink(self, covariance: Array) -> Array:
        """In place."""
        covariance *= 1 - self.intensity
        covariance.flat[:: len(covariance) + 1] += self.intensity * self.target
        return covariance


def compute_diagonal_target(statistics: ClassStatistics, floor: float = VARIANCE_FLOOR) -> Array:
    """diag(W), and `floor` times the variance of the features that are constant in each class."""
    within, total = statistics.within_variances, statistics.total_variances
    return np.where(within > 0, within, floor * total)


def compute_default_target(statistics: ClassStatistics) -> Array:
    """A binary feature is constant in each class by chance with probability 2**-(n - classes)."""
    degrees_of_freedom = statistics.n_samples - len(statistics.means.counts)
    floor = 0.5 ** max(degrees_of_freedom - 3, 0)
    return compute_diagonal_target(statistics, max(floor, VARIANCE_FLOOR))


def compute_correlation_norm(statistics: ClassStatistics) -> float:
    """The squared Frobenius norm of the within-class correlation matrix."""
    scales = compute_inverse_sqrt(statistics.within_variances)
    correlations = scale_symmetrically(statistics.compute_within_covariance(), scales)
    return float(np.einsum("ij,ij->", correlations, correlations))


def estimate_shrinkage(
    statistics: ClassStatistics, squared_norm: float, method: Literal["auto", "oas"]
) -> float:
    """The intensity, given the squared norm of the within-class correlation matrix."""
    if (p := statistics.varying_count) < 2:  # a single variance is its own target
        return 0.0
    if method == "auto":
        return _estimate_ledoit_wolf(statistics, squared_norm, p)
    # Chen, Wiesel, Eldar and Hero, 2010, in scikit-learn's form.
    error = (squared_norm + p**2) / (statistics.n_samples + 1)
    return float(_clip_intensity(error, squared_norm - p))


def _estimate_ledoit_wolf(statistics: ClassStatistics, squared_norm: float, p: int) -> float:
    """Ledoit and Wolf, 2004: the squared error of W over its squared distance from the target.

    Their error assumes one distribution. It is too small where the classes' covariances differ,
    which costs accuracy with few samples. It is then raised to the error that those differences
    imply, but never past the mean of the classes' own intensities.
    """
    data, (counts, origins, _) = statistics.source, statistics.means
    assert isinstance(data, LocalMatrix)
    assert data.class_indices is not None
    n_samples, frequencies = statistics.n_samples, statistics.frequencies
    scales = compute_inverse_sqrt(statistics.within_variances)
    norms = data.compute_squared_norms(origins, scales)
    weighted_norms = norms if data.weights is None else norms * data.weights
    fourth_moment = np.einsum("i,i->", weighted_norms, norms) / counts.sum()
    pooled = float(_clip_intensity((fourth_moment - squared_norm) / n_samples, squared_norm - p))
    if n_samples - len(counts) >= _FEW_SAMPLES_PER_FEATURE * p:
        return pooled

    class_norms = np.empty(len(counts))
    for index, (origin, count) in enumerate(zip(origins, counts, strict=True)):
        is_member = data.class_indices == index
        members = data.select_rows(
            is_member if data.weights is None else is_member & (data.weights > 0)
        )
        gram, _ = members.compute_gram(origin, scales / math.sqrt(count))
        class_norms[index] = np.einsum("ij,ij->", gram, gram)
    traces = np.bincount(data.class_indices, weighted_norms) / counts
    fourth_moments = np.bincount(data.class_indices, weighted_norms * norms) / counts
    between_error = (frequencies @ class_norms - squared_norm) / (len(counts) - 1)
    class_errors = (fourth_moments - class_norms) / (frequencies * n_samples)
    between = _clip_intensity(between_error, squared_norm - p)
    per_class = _clip_intensity(class_errors, class_norms - traces**2 / p)
    return float(max(pooled, min(between, frequencies @ per_class)))


def _clip_intensity(error: Any, distance: Any) -> Any:
    """error / distance within [0, 1], and 0 for a covariance that equals its target."""
    return np.clip(error / np.where(distance > 0, distance, np.inf), 0, 1)
