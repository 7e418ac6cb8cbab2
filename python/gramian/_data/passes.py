"""The first pass over a data matrix: its precision, its progress bar and the check of its range."""

import numpy as np

from .._linalg.precision import FLOAT64, Precision
from .._linalg.products import is_well_conditioned
from .._native.memory import require_square
from .dense import DenseMatrix
from .matrix import DataMatrix, LocalMatrix
from .statistics import Moments, ScatterStatistics, Statistics
from .weights import MIN_TOTAL_WEIGHT

# Sums of squares outside this range are too close to underflow or overflow.
MIN_SUM_OF_SQUARES, MAX_SUM_OF_SQUARES = 1e-280, 1e300

_SUBSAMPLE_PER_FEATURE = 4  # samples that roughly show whether a scatter is well conditioned
_MIN_SUBSAMPLES_FOR_FLOAT32 = 3  # from here float32 saves more than the check of its result costs
_MIN_SUBSAMPLES_FOR_TRIAL = 16  # from here a trial on one costs under a tenth of the product


def compute_moments(data: DataMatrix, precision: Precision | None = None) -> Moments:
    moments = data.accumulate_moments(precision or data.precision)
    check_range(data, moments)
    return moments


def compute_scatter(data: DataMatrix, precision: Precision) -> ScatterStatistics:
    assert isinstance(data, LocalMatrix)
    require_square(data.n_features, "scatter matrix", copies=3)
    if data.show_progress:
        statistics = _accumulate_with_progress(data, precision)
    else:
        statistics = data.accumulate_scatter(precision)
    check_range(data, statistics)
    return statistics


def compute_accurate_scatter(data: DataMatrix) -> ScatterStatistics:
    """In float32 if that is accurate to 1e-4 in every direction, and otherwise in float64."""
    statistics = compute_scatter(data, _predict_sufficient_precision(data))
    if statistics.precision == FLOAT64:
        return statistics
    if is_well_conditioned(statistics.within, statistics.precision):
        # A sum of such matrices is as accurate in every direction, wherever their means lie.
        return statistics._replace(precision=FLOAT64)
    return compute_scatter(data, FLOAT64)


def check_range(data: DataMatrix, statistics: Statistics) -> None:
    """Raise an error that names the cause if the sums of squares overflow or underflow."""
    largest, (counts, origins, _) = statistics.column_sum_of_squares.max(), statistics.means
    if len(origins) > 1 and largest < MAX_SUM_OF_SQUARES:
        with np.errstate(all="ignore"):
            largest += np.square(origins - origins[0]).max()
    if not largest < MAX_SUM_OF_SQUARES:
        data.raise_not_finite()
    is_tiny = largest < MIN_SUM_OF_SQUARES and counts.sum() >= MIN_TOTAL_WEIGHT
    if is_tiny and data.differs_from(origins[0]):
        raise ValueError("X varies so little that its squares underflow float64: rescale it")


def _predict_sufficient_precision(data: DataMatrix) -> Precision:
    if not isinstance(data, DenseMatrix) or data.precision == FLOAT64 or data.has_byte_product:
        return data.precision
    subsample_size = _SUBSAMPLE_PER_FEATURE * data.n_features
    subsample_size += 0 if data.classes is None else 2 * len(data.classes)
    if (step := data.n_samples // subsample_size) < _MIN_SUBSAMPLES_FOR_FLOAT32:
        return FLOAT64
    if step < _MIN_SUBSAMPLES_FOR_TRIAL:
        return data.precision
    require_square(data.n_features, "scatter matrix", copies=3)
    # An odd step avoids common periods. So few samples understate the least eigenvalue 4 times.
    trial = data.select_rows(slice(None, None, step | 1)).accumulate_scatter(data.precision)
    is_sufficient = is_well_conditioned(trial.within, data.precision, margin=1 / 4)
    return data.precision if is_sufficient else FLOAT64


def _accumulate_with_progress(data: LocalMatrix, precision: Precision) -> ScatterStatistics:
    from tqdm.auto import tqdm

    total = None
    with tqdm(total=data.n_samples, unit="row", unit_scale=True) as bar:
        for block in map(data.select_rows, data.split_rows()):
            statistics = block.accumulate_scatter(precision)
            total = statistics if total is None else total.merge(statistics)
            bar.update(block.n_samples)
    assert total is not None
    return total
