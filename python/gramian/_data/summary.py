"""The within-class scatter of samples that will not be read again, accurate in every direction.

It has one of three forms:

- well conditioned: the d x d matrix;
- ill conditioned: that matrix and a factor, measured while the samples were still available;
- wide: only a factor, with about one row per sample.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._linalg.cholesky import PivotedCholesky
from .._linalg.precision import FLOAT64
from .._linalg.products import compute_cross_product, is_well_conditioned, sum_column_squares
from .._native import core
from .._native.memory import require_memory, require_square
from .._native.types import DOUBLE, Array
from .dense import DenseMatrix
from .factor import compute_scatter_factor, wrap_factor
from .matrix import DataMatrix, LocalMatrix
from .passes import check_range, compute_accurate_scatter, compute_moments, compute_scatter
from .statistics import ClassMeans, Moments, ScatterStatistics, Statistics

MAX_SMALL_ORDER = 1024  # a d x d matrix of up to 8 MB is kept however few the samples
# A scatter that passes with this margin can grow as many times before it is checked again.
_CONDITION_MARGIN = 1e3

type _Part = tuple[DataMatrix, ClassMeans]  # rows of Z: data minus means


class Summary(NamedTuple):
    statistics: Statistics  # `Moments` if wide
    factor: Array | None = None
    lower_bound: Array | float = 0.0  # within - diag(lower_bound) is positive semidefinite
    # From a fit that did not check every direction v: sum(v**2 * uncertainty) is not resolved.
    uncertainty: Array | None = None

    @classmethod
    def from_factor(cls, means: ClassMeans, factor: Array) -> Summary:
        return cls(Moments(means, sum_column_squares(factor), FLOAT64), factor)

    @property
    def is_wide(self) -> bool:
        return isinstance(self.statistics, Moments)

    def compute_factor(self) -> Array:
        """The factor or, without one, a Cholesky factor down to the matrix's rounding error."""
        if self.factor is not None:
            return self.factor
        _, within, precision = self.statistics
        return PivotedCholesky(
            within, within.diagonal(), 10 * precision.rounding_error
        ).get_factor()

    def compute_statistics(self) -> ScatterStatistics:
        """The statistics with the d x d matrix."""
        if isinstance(self.statistics, ScatterStatistics):
            return self.statistics
        require_square(len(self.statistics.column_sum_of_squares), "scatter matrix")
        within = compute_cross_product(self.compute_factor())
        return ScatterStatistics(self.statistics.means, within, FLOAT64)


def is_wide(n_samples: int, n_features: int) -> bool:
    return n_features > max(n_samples, MAX_SMALL_ORDER)


def require_factor_memory(n_samples: int, n_features: int) -> None:
    require_memory(2 * 8 * n_samples * n_features, f"the {n_samples} x {n_features} scatter factor")


def summarize(data: DataMatrix, statistics: ScatterStatistics | None = None) -> Summary:
    """From one pass, or from its `statistics`, and a second pass if they are ill conditioned."""
    if statistics is None and is_wide(data.weight_summary.nonzero_count, data.n_features):
        return _summarize_wide(data)
    statistics = statistics or compute_accurate_scatter(data)
    if statistics.precision != FLOAT64:
        is_accurate = is_well_conditioned(statistics.within, statistics.precision)
        statistics = (
            statistics._replace(precision=FLOAT64)
            if is_accurate
            else compute_scatter(data, FLOAT64)
        )
    return _factor_if_needed(Summary(statistics), lambda: [(data, statistics.means)])


def merge_summaries(
    a: Summary, b: Summary | DataMatrix, class_indices: Sequence[Array] | None
) -> Summary:
    """The summary of both sample sets. `class_indices` maps their classes into the union."""
    a, data = _promote(a), b if isinstance(b, DataMatrix) else None
    if isinstance(b, Summary):
        b = _promote(b)
    elif a.is_wide and is_wide(b.weight_summary.nonzero_count, b.n_features):
        b, data = _summarize_wide(b), None
    else:  # only the sum is checked, so the batch is read again only if the sum needs that
        b = Summary(compute_accurate_scatter(b))
    means, differences = a.statistics.means.merge(b.statistics.means, class_indices)
    # What a merge adds to the squares comes from the differences between the two sides' means.
    origins = DenseMatrix(np.concatenate([a.statistics.means.origins, b.statistics.means.origins]))

    def get_parts() -> list[_Part]:
        second = (data, b.statistics.means) if data else wrap_factor(b.compute_factor())
        return [wrap_factor(a.compute_factor()), second, wrap_factor(differences)]

    if a.is_wide and b.is_wide:
        merged = _stack(means, [a.compute_factor(), b.compute_factor(), differences])
        check_range(origins, merged.statistics)
        return _limit_rows(merged)
    require_square(means.origins.shape[1], "scatter matrix", copies=3)
    statistics = a.compute_statistics().add(b.compute_statistics(), means, differences)
    check_range(origins, statistics)
    uncertainties = [side.uncertainty for side in (a, b) if side.uncertainty is not None]
    uncertainty = np.sum(uncertainties, axis=0) if uncertainties else None
    merged = Summary(statistics, None, a.lower_bound + b.lower_bound, uncertainty)
    return _factor_if_needed(merged, get_parts)


def pool_summary(summary: Summary) -> Summary:
    """The same samples as one class."""
    summary, means = _promote(summary), summary.statistics.means
    between_factor = means.compute_between_factor()
    if summary.is_wide:
        return _limit_rows(_stack(means.pool(), [summary.compute_factor(), between_factor]))
    total = summary.compute_statistics().within + means.compute_between_scatter()
    return _factor_if_needed(
        summary._replace(statistics=ScatterStatistics(means.pool(), total, FLOAT64), factor=None),
        lambda: [wrap_factor(summary.compute_factor()), wrap_factor(between_factor)],
    )


def _summarize_wide(data: DataMatrix) -> Summary:
    assert isinstance(data, LocalMatrix)
    require_factor_memory(data.weight_summary.nonzero_count, data.n_features)
    moments = compute_moments(data, FLOAT64)
    if data.weights is not None:
        data = data.select_rows(np.flatnonzero(data.weights))
    factor = core.center(
        data.to_dense(), moments.means[1:], DOUBLE, data.class_indices, data.weights
    )
    return Summary(moments, factor)


def _stack(means: ClassMeans, factors: list[Array]) -> Summary:
    require_factor_memory(sum(map(len, factors)), means.origins.shape[1])
    return Summary.from_factor(means, np.concatenate(factors))


def _limit_rows(summary: Summary) -> Summary:
    """Leave the wide form once its factor is as large as the d x d matrix."""
    factor = summary.compute_factor()
    if is_wide(*factor.shape):
        return summary
    return _factor_if_needed(Summary(summary.compute_statistics()), lambda: [wrap_factor(factor)])


def _promote(summary: Summary) -> Summary:
    """Make a matrix with float32's rounding error semidefinite, so that it can count as float64."""
    means, within, precision = summary.statistics
    if precision == FLOAT64:
        return summary
    if is_well_conditioned(within, precision):
        return Summary(ScatterStatistics(means, within, FLOAT64))
    # Without an uncertainty, small pivots are known to be zero. With one, they may be variance.
    tolerance = (10 if summary.uncertainty is None else 1) * precision.rounding_error
    factor = PivotedCholesky(within, within.diagonal(), tolerance).get_factor()
    statistics = ScatterStatistics(means, compute_cross_product(factor), FLOAT64)
    return summary._replace(statistics=statistics, factor=factor)


def _factor_if_needed(summary: Summary, get_parts: Callable[[], list[_Part]]) -> Summary:
    """Add a factor to a d x d scatter if it is ill conditioned. Its Z consists of these parts."""
    within = summary.compute_statistics().within
    thresholds = FLOAT64.refinement_threshold * within.diagonal()
    if (summary.lower_bound >= thresholds).all():
        return summary
    if is_well_conditioned(within, FLOAT64, _CONDITION_MARGIN):
        return summary._replace(lower_bound=_CONDITION_MARGIN * thresholds)

    def compute_projected_products(directions: Array) -> tuple[Array, Array]:
        parts = [(data, means) for data, means in get_parts() if data.n_samples]
        products = (data.compute_projected_products(means, directions) for data, means in parts)
        squares, cross = map(sum, zip(*products, strict=True))
        return np.asarray(squares), np.asarray(cross)

    noise = FLOAT64.rank_tolerance * within.diagonal()
    factor = compute_scatter_factor(within, FLOAT64, noise, compute_projected_products)
    return summary._replace(factor=factor)
