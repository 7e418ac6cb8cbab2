"""The SVD of a matrix whose columns differ widely in norm, each value accurate to its own size.

An eigensolver resolves only the top of a spectrum. Those vectors are deflated from the matrix, and
the rest is solved in the same way. Each step only combines rows, so its rounding error in a column
is relative to that column, and a huge column cannot erase the others.

`noise` is the sum of squares that rounding alone may give each column.
"""

import math
from typing import NamedTuple

import numpy as np

from .._native.types import Array, Eigenpairs
from .eigensolver import compute_resolved_eigenpairs
from .orthogonalization import orthonormalize, project_onto_complement
from .products import (
    compute_cross_product,
    compute_uncorrelated_variances,
    multiply,
    sum_column_squares,
)


class SingularTriplets(NamedTuple):
    squared_values: Array  # descending
    left_vectors: Array  # as rows
    right_vectors: Array


def compute_graded_svd(
    matrix: Array,
    count: int,
    noise: Array,
    known: Array | None = None,
    sum_target: float = math.inf,
) -> SingularTriplets:
    """Up to `count` triplets after the `known` right vectors, until their sum passes the target."""
    row_count, column_count = matrix.shape
    known = np.empty((0, column_count)) if known is None else known
    result = SingularTriplets(np.empty(0), np.empty((0, row_count)), np.empty((0, column_count)))
    while (missing_count := count - len(result.squared_values)) > 0:
        if (missing_sum := sum_target - result.squared_values.sum()) < 0:
            break
        if len(known) >= column_count or not (matrix := _deflate(matrix, known, noise)).any():
            break
        values, left = _compute_left_vectors(
            matrix, min(missing_count, *matrix.shape), missing_sum, seed=len(known)
        )
        if not len(values):  # the squares underflow
            break
        # As a combination of rows, a right vector has each entry accurate relative to its column.
        right = orthonormalize(multiply(left / np.sqrt(values)[:, None], matrix), known)
        known = np.concatenate([known, right])
        is_signal = values > compute_uncorrelated_variances(right, noise)
        triplets = values[is_signal], left[is_signal], right[is_signal]
        result = SingularTriplets(*map(np.concatenate, zip(result, triplets, strict=True)))
    return result


def _deflate(matrix: Array, basis: Array, noise: Array) -> Array:
    """Project out `basis`, and zero the columns in which only noise remains."""
    residual = project_onto_complement(matrix, basis)
    residual = residual * (sum_column_squares(residual) > noise)
    # A huge column has a tiny true residual, which the second projection restores from the others.
    return project_onto_complement(residual, basis) if residual.any() else residual


def _compute_left_vectors(matrix: Array, count: int, sum_target: float, seed: int) -> Eigenpairs:
    is_wide = len(matrix) < matrix.shape[1]
    cross_product = compute_cross_product(matrix.T if is_wide else matrix)
    values, vectors = compute_resolved_eigenpairs(
        cross_product, count, sum_target=sum_target, seed=seed
    )
    return values, vectors if is_wide else multiply(vectors / np.sqrt(values)[:, None], matrix.T)
