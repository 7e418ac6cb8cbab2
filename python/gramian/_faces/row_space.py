"""With more features than samples, the discriminants lie in the row space of the data."""

import numpy as np

from .._data.dense import DenseMatrix
from .._data.matrix import DataMatrix
from .._linalg.cholesky import PivotedCholesky
from .._linalg.products import compute_inverse_sqrt
from .._native.types import DOUBLE, Array, DType


class RowSpace:
    """The same labeled samples, in the coordinates that a factor of their Gram matrix gives.

    A sample whose squared distance from the span of the others is below `noise` adds no dimension.
    """

    def __init__(self, data: DataMatrix, origin: Array, gram: Array, noise: Array | float) -> None:
        self._data, self._origin = data, origin
        self._cholesky = PivotedCholesky(gram, np.broadcast_to(noise, len(gram)), 1)
        values = self._cholesky.get_factor().T
        if data.weights is not None:
            values *= compute_inverse_sqrt(data.weights)[:, None]
        self.coordinates = DenseMatrix(values, data.weights, data.class_indices, data.classes)

    def expand(self, directions: Array, dtype: DType = DOUBLE) -> Array:
        """Directions in those coordinates, as combinations of the original samples."""
        out = np.zeros((len(directions), self._data.n_features), dtype)
        return self._data.combine_rows(self._cholesky.unwhiten(directions), self._origin, out)
