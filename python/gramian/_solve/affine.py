"""`AffineMap`: the one way in which a fitted model is applied to samples."""

from typing import Any, NamedTuple

import numpy as np

from .._data.matrix import LocalMatrix
from .._native.types import Array, DType, SplitMean


class AffineMap(NamedTuple):
    """x -> (x - mean) @ matrix + bias, computed in `dtype`.

    Subtracting the mean first keeps the digits of data that lie far from zero.
    """

    mean: SplitMean | None
    matrix: Array
    bias: Any
    dtype: DType

    def apply(self, data: LocalMatrix) -> Array:
        return data.project(self.mean, self.matrix, self.dtype, self.bias)

    def compute_argmax(self, data: LocalMatrix) -> Array:
        return data.classify(self.mean, self.matrix, self.dtype, self.bias)


def restore_mean(mean: Array, fitted_mean: Array, offset: Array) -> SplitMean:
    """A public mean, with its rounding error `offset` in the entries that have not been edited."""
    if mean.shape != fitted_mean.shape:
        return mean, np.zeros(mean.shape)
    return mean, np.where(mean == fitted_mean, offset, 0)
