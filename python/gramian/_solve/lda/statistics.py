"""The class statistics that LDA starts from."""

from typing import NamedTuple

import numpy as np

from ..._data.matrix import DataMatrix
from ..._data.passes import MIN_SUM_OF_SQUARES, compute_moments, compute_scatter
from ..._data.scatter import Scatter, Source
from ..._data.statistics import ClassMeans
from ..._data.summary import Summary
from ..._linalg.precision import FLOAT64
from ..._linalg.products import compute_inverse_sqrt
from ..._native.memory import require_square
from ..._native.types import DOUBLE, Array

_MAX_DEVIATION = 1e6  # standard deviations: a larger difference from a mean loses 6 of 16 digits
_CLUSTER_RADIUS = 1e-3  # relative to the largest such difference


class ClassStatistics(NamedTuple):
    source: Source
    n_samples: float
    means: ClassMeans
    within_variances: Array  # of each feature, over the total weight
    total_variances: Array
    scatter: Scatter | None  # None for a wide data matrix

    @property
    def is_wide(self) -> bool:
        """Whether there is no d x d matrix."""
        return self.scatter is None or self.scatter.is_wide

    @property
    def frequencies(self) -> Array:
        return np.asarray(self.means.counts / self.means.counts.sum())

    @property
    def varying_count(self) -> int:
        """The number of features that vary within classes."""
        return int(np.count_nonzero(self.within_variances))

    @property
    def max_within_rank(self) -> int:
        """The rank that the number of samples allows the within-class covariance."""
        return self.source.weight_summary.nonzero_count - len(self.means.counts)

    def compute_within_covariance(self) -> Array:
        """The d x d matrix, even of wide data."""
        if isinstance(source := self.scatter or self.source, Scatter):
            within = source.summary.compute_statistics().within
        else:
            within = compute_scatter(source, FLOAT64).within
        return np.asarray(within / self.means.counts.sum())

    def estimate_rounding_variances(self) -> Array:
        """The variance that one rounding to the stored dtype gives each feature: ulp**2 / 12."""
        variances, dtype = self.within_variances, self.source.precision.dtype
        magnitudes = np.minimum(np.abs(self.means.origins) + 2 * np.sqrt(np.abs(variances)), 1e150)
        ulps = np.spacing(magnitudes) * (float(np.finfo(dtype).eps) / np.finfo(DOUBLE).eps)
        terms = ulps * ulps * (self.frequencies[:, None] / 12)
        # A class that would explain more than all the variance is constant, such as a fill value.
        return np.asarray(terms.sum(axis=0, where=terms <= variances))


def compute_class_statistics(source: Source) -> ClassStatistics:
    """One pass: the d x d within-class scatter, or only its diagonal if the data are wide."""
    n_samples, scatter = source.weight_summary.effective_count, None
    if isinstance(source, DataMatrix) and source.n_features > source.n_samples:
        require_square(source.weight_summary.nonzero_count, "Gram matrix")  # before any pass
        means, squares, _ = compute_moments(source, FLOAT64)
    else:
        summary = None
        if isinstance(source, DataMatrix) and source.has_byte_product:  # exact: no second pass
            summary = Summary(compute_scatter(source, source.precision))
        scatter = Scatter.from_source(source, summary)
        means, squares = scatter.statistics.means, scatter.statistics.column_sum_of_squares

    total_weight, centered_means = means.counts.sum(), means.center()[1]
    within = squares / total_weight
    between = np.einsum("c,cd,cd->d", means.counts / total_weight, centered_means, centered_means)
    total = within + between
    if (underflows := (total < MIN_SUM_OF_SQUARES) & centered_means.any(axis=0)).any():
        raise ValueError(
            f"column {underflows.argmax()} varies so little that its squares underflow: rescale it"
        )
    return ClassStatistics(source, n_samples, means, within, total, scatter)


def compute_between_factor(statistics: ClassStatistics, priors: Array) -> Array:
    """F, where F.T @ F is the between-class covariance."""
    scales = compute_inverse_sqrt(statistics.within_variances)
    return _factor_class_means(statistics.means, priors, scales)


def _factor_class_means(means: ClassMeans, priors: Array, scales: Array) -> Array:
    """`scales` standardize the features.

    If some classes lie very far from others, F is the union of the factors within clusters of
    classes and the one between the clusters. That keeps the differences between near classes.
    """
    centered_means = means.center(priors / priors.sum())[1]
    if (max_deviation := np.abs(centered_means * scales).max()) < _MAX_DEVIATION:
        return np.asarray(centered_means * np.sqrt(priors)[:, None])

    factors, cluster_means, cluster_priors, is_unassigned = [], [], [], priors > 0
    while is_unassigned.any():
        seed = means.origins[is_unassigned.argmax()]
        distances = np.abs((means.origins - seed) * scales).max(axis=1)
        is_member = is_unassigned & (distances < _CLUSTER_RADIUS * max_deviation)
        is_unassigned &= ~is_member
        members, member_priors = means.select(is_member), priors[is_member]
        cluster_priors.append(member_priors.sum())
        cluster_means.append(members.center(member_priors / cluster_priors[-1])[0])
        if len(member_priors) > 1:
            factors.append(_factor_class_means(members, member_priors, scales))
    clusters = ClassMeans(np.array(cluster_priors), *np.swapaxes(cluster_means, 0, 1))
    return np.concatenate([_factor_class_means(clusters, clusters.counts, 0 * scales), *factors])
