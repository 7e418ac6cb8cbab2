"""Reads fitted attributes, which users may have edited or assigned."""

from functools import cache
from typing import Any

import numpy as np

from .._data.validation import as_array
from .._linalg.precision import get_result_precision
from .._native.types import Array, DType
from .._solve.affine import AffineMap

type Attributes = dict[str, Any]


def get_matrix(attributes: Attributes, name: str) -> Array:
    array = as_array(attributes[name], name)
    if array.ndim != 2:
        raise ValueError(f"{name} has shape {array.shape}, not (rows, columns)")
    return array


def get_vector(attributes: Attributes, name: str, length: int) -> Array:
    """A single number is broadcast."""
    array = as_array(attributes[name], name)
    if array.shape == (length,):
        return array
    if array.size != 1 and array.shape != (1, length):
        raise ValueError(f"{name} has shape {array.shape}, not ({length},)")
    return np.resize(array, length)


def require_finite(attributes: Attributes, *names: str) -> None:
    for name in attributes.keys() & names:
        if not np.isfinite(as_array(attributes[name], name)).all():
            raise ValueError(f"{name} holds NaN or infinity")


@cache
def get_output_dtype(input_dtype: DType, model_dtype: DType) -> DType:
    """float32 if both the input and the model are."""
    return np.promote_types(*(get_result_precision(t).dtype for t in (input_dtype, model_dtype)))


def require_features(n_features: int, name: str, matrix: Array, axis: int) -> None:
    if matrix.shape[axis] != n_features:
        raise ValueError(f"X has {n_features} features, but {name} has shape {matrix.shape}")


def build_inverse_map(
    matrix: Array, mean: Array | None, dtype: DType, column_count: int
) -> tuple[AffineMap, DType]:
    """scores -> scores @ matrix + mean, for scores with `column_count` columns."""
    if column_count != len(matrix):
        raise ValueError(
            f"X has {column_count} columns, but the model has {len(matrix)} components"
        )
    return AffineMap(None, matrix, mean, dtype), dtype
