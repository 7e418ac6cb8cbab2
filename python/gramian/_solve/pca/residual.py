"""The sum of the eigenvalues after those found, which also shows where the rank ends."""

from ..._data.factor import wrap_factor
from ..._linalg.eigensolver import RESOLUTION
from ..._linalg.precision import get_coarser
from .components import form_components
from .plan import CANCELLATION_FACTOR, is_residual_pass_cheap
from .problem import PCAResult, Truncation

# No variance that the accuracy contract covers is below this ratio to the smallest column's.
_MIN_RATIO_TO_COLUMN = 1e-7


def compute_residual_sum_of_squares(result: PCAResult) -> float:
    """By subtraction from the total or, where that cancels, by a pass over the data."""
    matrix = result.matrix
    if len(result.eigenvalues) >= result.max_rank:
        return 0.0
    if not _subtraction_cancels(result):
        return matrix.total_sum_of_squares - float(result.eigenvalues.sum())
    components, squares = form_components(result).components, matrix.column_sum_of_squares
    if result.scatter_factor is None:
        residual = matrix.compute_residual_sum_of_squares(components)
    else:
        factor, means = wrap_factor(result.scatter_factor)
        residual = float(factor.compute_squared_residuals(means.get_mean(), components).sum())
    noise = min(matrix.column_noise.sum(), _MIN_RATIO_TO_COLUMN * squares[squares > 0].min())
    return residual if residual > noise else 0.0


def detect_rank(result: PCAResult, truncation: Truncation) -> PCAResult:
    """Lower `max_rank` of an incomplete result, if one cheap pass shows that nothing remains."""
    if result.is_complete(truncation) or not _subtraction_cancels(result):
        return result
    if not is_residual_pass_cheap(result.matrix.source, count := len(result.eigenvalues)):
        return result
    result = form_components(result)
    return result if compute_residual_sum_of_squares(result) else result._replace(max_rank=count)


def _subtraction_cancels(result: PCAResult) -> bool:
    matrix = result.matrix
    solved_in = (result.cross_product or matrix.source).precision
    error = get_coarser(matrix.statistics.precision, solved_in).rounding_error
    threshold = max(CANCELLATION_FACTOR * error, RESOLUTION)
    return bool(result.eigenvalues.sum() > (1 - threshold) * matrix.total_sum_of_squares)
