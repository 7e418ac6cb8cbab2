"""The scatter of a Dask array or DataFrame."""

from typing import Any

from dask.sizeof import sizeof

from .._data.reader import read_matrix
from .._data.scatter import Scatter
from .._data.summary import is_wide, require_factor_memory
from .._data.validation import as_matrix
from .._native.memory import require_square
from .blocks import make_zero_row, rechunk_to_rows, sum_over_blocks


@sizeof.register(Scatter)  # type: ignore[no-untyped-call, untyped-decorator]
def _get_scatter_size(scatter: Scatter) -> int:
    """Dask schedules merges, and spills to disk, by this size."""
    arrays = *scatter.statistics.means, scatter.statistics[1], scatter.summary.factor
    return sum(array.nbytes for array in arrays if array is not None)


def compute_scatter(X: Any, y: Any, sample_weight: Any, progress: bool) -> Scatter:
    X = rechunk_to_rows(X)
    n_features = as_matrix(make_zero_row(X)).shape[1]
    if isinstance(n_samples := X.shape[0], int) and is_wide(n_samples, n_features):
        require_factor_memory(n_samples, n_features)
    else:
        require_square(n_features, "scatter matrix", copies=3)
    return sum_over_blocks(_compute_block_scatter, X, y, sample_weight, show_progress=progress)


def _compute_block_scatter(X: Any, y: Any, sample_weight: Any) -> Scatter:
    return Scatter.from_source(read_matrix(X, y, sample_weight, is_batch=True))
