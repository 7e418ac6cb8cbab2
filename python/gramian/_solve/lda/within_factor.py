"""Z, a factor of the within-class covariance of scaled features, applied implicitly."""

from collections.abc import Iterator

import numpy as np

from ..._data.blocks import TEMPORARY_SIZE
from ..._data.dense import DenseMatrix
from ..._data.matrix import LocalMatrix
from ..._data.scatter import Scatter
from ..._linalg.precision import FLOAT64
from ..._linalg.products import compute_cross_product, multiply
from ..._native.memory import require_memory, require_square
from ..._native.types import DOUBLE, Array
from .statistics import ClassStatistics

# Past this ratio of a feature's variance to its within-class variance, a product about the overall
# mean loses too many digits.
_MAX_VARIANCE_RATIO = 100
_MIN_BLOCK_COLUMNS = 256


class WithinFactor:
    """Z = sqrt(weights / total weight) * (X - class means) * scales, so Z.T @ Z is the covariance.

    The core multiplies about the overall mean, and each product is then centered by class. Columns
    in which the classes lie far apart are centered first, a block at a time. A `Scatter` supplies
    rows that are already centered.
    """

    def __init__(self, statistics: ClassStatistics, scales: Array) -> None:
        source = statistics.scatter or statistics.source
        self._means, self._scales = statistics.means, scales
        within, total = statistics.within_variances, statistics.total_variances
        self._total_weight = float(self._means.counts.sum())
        self._varying_columns = np.flatnonzero(within > 0)
        self._data: LocalMatrix
        if isinstance(source, Scatter):
            self._data = DenseMatrix(source.compute_within_factor())
            self._origin, is_far = np.zeros(len(scales)), np.zeros(len(scales), bool)
        else:
            assert isinstance(source, LocalMatrix)
            self._data = source
            if source.weights is not None and not source.weights.all():  # those may hold NaN
                self._data = source.select_rows(np.flatnonzero(source.weights))
            self._origin = np.add(*self._means.center()[0])
            is_far = total > _MAX_VARIANCE_RATIO * within
        self._near_scales = np.where(is_far, 0, scales)
        self._far_columns = np.flatnonzero(is_far & (within > 0))
        weights = self._data.weights
        self._sqrt_weights = np.ones(self._data.n_samples) if weights is None else np.sqrt(weights)

    def compute_gram(self) -> Array:
        """Z @ Z.T."""
        require_square(self._data.n_samples, "Gram matrix", copies=5)
        scales = None if (self._near_scales == 1).all() else self._near_scales
        origin = None if self._data.class_indices is None else self._origin
        gram = self._data.compute_gram(origin, scales, FLOAT64)[0]
        gram = self._center_by_class(self._center_by_class(gram).T)
        for _, block in self._generate_blocks(self._far_columns):
            gram += compute_cross_product(block.T)
        return np.ascontiguousarray(gram / self._total_weight)

    def to_dense(self) -> Array:
        """Z itself, for an SVD, which unlike the Gram matrix squares nothing."""
        shape = self._data.values.shape
        require_memory(4 * 8 * shape[0] * shape[1], "the SVD that tol needs")
        result = np.zeros(shape)
        for columns, block in self._generate_blocks(self._varying_columns):
            result[:, columns] = block / np.sqrt(self._total_weight)
        return result

    def project(self, vectors: Array) -> Array:
        """vectors @ Z.T."""
        mean = self._origin, np.zeros(len(self._origin))
        scores = self._data.project(mean, (vectors * self._near_scales).T, DOUBLE)
        scores = self._center_by_class(scores * self._sqrt_weights[:, None])
        for columns, block in self._generate_blocks(self._far_columns):
            scores += multiply(block, vectors[:, columns].T)
        return np.asarray(scores.T / np.sqrt(self._total_weight))

    def combine_rows(self, coefficients: Array) -> Array:
        """coefficients @ Z."""
        coefficients = coefficients / np.sqrt(self._total_weight)
        centered = self._center_by_class(coefficients.T).T * self._sqrt_weights
        result = np.zeros((len(coefficients), len(self._scales)))
        self._data.add_row_combinations(np.ascontiguousarray(centered), self._origin, result)
        result *= self._near_scales
        for columns, block in self._generate_blocks(self._far_columns):
            result[:, columns] = multiply(coefficients, block)
        return result

    def _center_by_class(self, rows: Array) -> Array:
        """Rows that are sqrt(weights) times some values, with the values' class means removed."""
        if (indices := self._data.class_indices) is None:
            return rows
        counts, factors = self._means.counts, self._sqrt_weights[:, None]
        values = DenseMatrix(rows / factors, self._data.weights, indices, np.arange(len(counts)))
        _, origins, offsets = values.accumulate_moments(FLOAT64).means
        return np.asarray((values.values - (origins + offsets)[indices]) * factors)

    def _generate_blocks(self, columns: Array) -> Iterator[tuple[Array, Array]]:
        """These columns of Z, times the square root of the total weight."""
        data, (_, origins, offsets) = self._data, self._means
        step = max(_MIN_BLOCK_COLUMNS, data.n_samples, TEMPORARY_SIZE // data.n_samples)
        for start in range(0, len(columns), step):
            selected = columns[start : start + step]
            block = type(data)(data.values[:, selected]).to_dense().astype(DOUBLE, copy=False)
            if data.class_indices is not None:
                block -= origins[:, selected][data.class_indices]
                block -= offsets[:, selected][data.class_indices]
            block *= self._scales[selected]
            block *= self._sqrt_weights[:, None]
            yield selected, block
