"""The scatter that `fit` leaves for `partial_fit`.

Checking it in every direction could cost more than the fit. So it is accurate wherever the fit's
own results need that, and records its uncertainty elsewhere.
"""

import numpy as np

from ..._data.centered import CenteredMatrix
from ..._data.scatter import Scatter
from ..._data.statistics import ScatterStatistics
from ..._data.summary import Summary, summarize
from ..._linalg.eigensolver import RESOLUTION
from ..._linalg.precision import FLOAT64
from ..._linalg.products import compute_uncorrelated_variances
from ..._native import core
from ..._native.types import Array
from .problem import PCAResult


def build_resumable_scatter(result: PCAResult, residual: float) -> Scatter | None:
    """None if the solver computed no d x d scatter."""
    matrix = result.matrix
    source, statistics = matrix.source, matrix.statistics
    if isinstance(source, Scatter):
        return source
    if not isinstance(statistics, ScatterStatistics):
        return None
    resolution = max(100 * statistics.precision.rounding_error, RESOLUTION)
    has_small_residual = 0 < residual < resolution * matrix.total_sum_of_squares
    if not residual and _is_spectrum_resolved(result):
        summary = Summary(statistics)
    elif not residual or has_small_residual or result.scatter_factor is not None:
        summary = summarize(source, statistics)
    else:
        threshold = statistics.precision.refinement_threshold / 2
        summary = Summary(statistics, uncertainty=threshold * statistics.column_sum_of_squares)
    return Scatter.from_source(source, summary)


def _is_spectrum_resolved(result: PCAResult) -> bool:
    """Whether every nonzero eigenvalue is above the tolerance of `Summary.compute_factor`."""
    assert result.cross_product
    margin = 1e-3 if result.cross_product.precision == FLOAT64 else 1
    pairs = result.eigenvalues, result.components
    return result.cross_product.count_accurate(pairs, margin) == len(result.eigenvalues)


def require_resolved(
    matrix: CenteredMatrix, components: Array, eigenvalues: Array, residual: float | None
) -> None:
    """Raise ValueError if a result is within the uncertainty of such a scatter."""
    source = matrix.source
    if not isinstance(source, Scatter) or (uncertainty := source.summary.uncertainty) is None:
        return
    scaled = uncertainty if matrix.scales is None else uncertainty * matrix.scales**2
    noise = matrix.column_noise  # below which `fit` resolves nothing either
    scaled = np.where(scaled > noise, scaled, 0)
    is_resolved = eigenvalues >= compute_uncorrelated_variances(components, scaled)
    if is_resolved.all() and (residual is None or residual + noise.sum() >= scaled.sum() / 50):
        return
    if not core.is_positive_definite(source.within - np.diag(uncertainty), 0):
        raise ValueError(
            f"n_components={len(components)} needs smaller variances than the earlier call of fit "
            "resolved. Lower n_components, or pass the first batch to partial_fit too"
        )
