"""Users' arguments as a validated data matrix."""

from functools import partial
from typing import Any

import numpy as np

from .._native.types import Array
from .dense import DenseMatrix
from .labels import encode_labels
from .matrix import LocalMatrix
from .sliced import RowReader, SlicedMatrix
from .sparse import SparseMatrix, as_compressed
from .tables import (
    convert_columns,
    convert_sparse_frame,
    get_column_labels,
    is_frame,
    is_one_array,
    is_pandas_frame,
)
from .validation import as_matrix, as_weights, is_sparse, is_stored_array, require_matrix

# Values per block. A table's block stays in the last-level cache between conversion and use.
_TABLE_BLOCK_SIZE, _STORED_BLOCK_SIZE, _MAX_ALIGNED_BLOCK_SIZE = 1 << 19, 1 << 22, 1 << 23
# With more features, the cheapest solver may be Lanczos, which needs the values in memory.
_MAX_SLICED_FEATURES = 4096
_MIN_TABLE_BLOCK_ROWS = 4096  # copying fewer values of a column costs less than the call


def read_matrix(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    *,
    is_batch: bool = False,
    show_progress: bool = False,
) -> LocalMatrix:
    """Classes of total weight zero are dropped. Only a batch may be empty."""
    matrix_class, values = _read_values(X, allow_empty=is_batch)
    weights = as_weights(sample_weight, values.shape[0])
    if not is_batch and weights is not None and not weights.any():
        raise ValueError("every sample_weight is zero: at least one weight must be positive")

    classes = class_indices = None
    if y is not None:
        classes, class_indices = encode_labels(y, values.shape[0])
        if weights is not None:
            has_weight = np.bincount(class_indices, weights, len(classes)) > 0
            if not has_weight.all():
                new_indices = (np.cumsum(has_weight) - 1).clip(0)
                classes, class_indices = classes[has_weight], new_indices[class_indices]
    labels = get_column_labels(X)
    labels = labels if labels and len(labels) == values.shape[1] else None  # a column of vectors
    index = X.index if is_pandas_frame(X) else None
    return matrix_class(values, weights, class_indices, classes, labels, index, 0, show_progress)


def _read_values(X: Any, allow_empty: bool) -> tuple[type[LocalMatrix], Any]:
    if type(X) is np.ndarray:
        return DenseMatrix, as_matrix(X, allow_empty)
    if is_pandas_frame(X) and (converted := convert_sparse_frame(X)) is not None:
        X = converted
    elif is_frame(X) or is_stored_array(X):
        if reader := _make_row_reader(X):
            return SlicedMatrix, reader
        X = X if is_frame(X) else X[:]
    if is_sparse(X):
        require_matrix(X.shape, allow_empty)
        return SparseMatrix, as_compressed(X)
    return DenseMatrix, as_matrix(X, allow_empty)


def _make_row_reader(X: Any) -> RowReader | None:
    """None if X is better read whole: it is small, or not much larger than its scatter."""
    n_samples, n_features = X.shape
    if not 0 < n_features <= _MAX_SLICED_FEATURES:
        return None
    row_count = _choose_block_row_count(X)
    if n_samples <= 2 * row_count:
        return None
    if is_frame(X):
        if n_features == 1 or is_one_array(X):
            return None
        read = partial(_stack_columns, convert_columns(X))
    else:
        read = partial(_read_stored_rows, X)
    return RowReader(read, X.shape, read(slice(1)).dtype, row_count)


def _choose_block_row_count(X: Any) -> int:
    n_features: int = X.shape[1]
    if is_frame(X):
        return max(_TABLE_BLOCK_SIZE // n_features, _MIN_TABLE_BLOCK_ROWS)
    # A merge costs as much as multiplying about n_features samples.
    row_count = max(_STORED_BLOCK_SIZE // n_features, n_features)
    chunk_row_count: int = (getattr(X, "chunks", None) or (1,))[0]
    aligned = -(-row_count // chunk_row_count) * chunk_row_count
    is_affordable = aligned * n_features <= max(_MAX_ALIGNED_BLOCK_SIZE, 2 * n_features**2)
    return aligned if is_affordable else row_count


def _stack_columns(columns: list[Array], rows: slice) -> Array:
    return np.stack([column[rows] for column in columns]).T


def _read_stored_rows(X: Any, rows: slice) -> Any:
    block = X[rows]
    return as_compressed(block) if is_sparse(block) else as_matrix(block)
