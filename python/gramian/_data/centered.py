"""Z, the matrix that PCA decomposes and LDA whitens: centered, weighted and scaled implicitly."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._linalg.precision import FLOAT64, Precision
from .._linalg.products import compute_inverse_sqrt
from .._native.types import DOUBLE, Array, DType, Eigenpairs
from .factor import wrap_factor
from .matrix import DataMatrix, LocalMatrix
from .statistics import ClassMeans, Statistics

if TYPE_CHECKING:
    from .scatter import Source

# A standard deviation below this ratio to the mean is rounding error, and is not scaled up.
_CONSTANT_TOLERANCE = 2e-15


class _Operand(NamedTuple):
    data: DataMatrix
    means: ClassMeans  # to subtract from it
    origin: Array | None


class CenteredMatrix:
    """Z = sqrt(weights) * (X - class means) * scales. It is never stored.

    `statistics` is the result of the first pass over `source`. A `Scatter` has no samples, so its
    Z is a factor that has the same cross-product.
    """

    def __init__(
        self, source: Source, statistics: Statistics, center: bool = True, scale: bool = False
    ) -> None:
        self.source, self.statistics, self.is_centered = source, statistics, center
        counts, origins, _ = statistics.means
        squares = statistics.column_sum_of_squares
        if not center:
            squares = squares + counts[0] * np.square(origins[0])
        self.scales: Array | None = None
        if scale:
            variances = squares / counts
            is_varying = np.sqrt(variances) > _CONSTANT_TOLERANCE * np.abs(origins[0])
            self.scales = np.where(is_varying, compute_inverse_sqrt(variances), 1)
            squares = squares * self.scales * self.scales
        self.column_sum_of_squares = squares
        self.total_sum_of_squares = float(squares.sum())

    @property
    def column_noise(self) -> Array:
        """The sum of squares that rounding the stored values may give each column."""
        return self.source.precision.rank_tolerance * self.column_sum_of_squares

    def compute_gram(self, precision: Precision) -> tuple[Array, Precision]:
        """Z @ Z.T, and the precision that it has."""
        return self._operand.data.compute_gram(self._operand.origin, self.scales, precision)

    def combine_rows(self, coefficients: Array, out: Array | None = None) -> Array:
        """coefficients @ Z, in float64 or in `out`, which must be zero."""
        out = np.zeros((len(coefficients), self.source.n_features)) if out is None else out
        self._operand.data.combine_rows(coefficients, self._operand.origin, out)
        if self.scales is not None:
            out *= self.scales
        return out

    def project(self, directions: Array, dtype: DType = DOUBLE) -> Array:
        """directions @ Z.T."""
        data, means, _ = self._operand
        assert isinstance(data, LocalMatrix)
        scores = data.project(means.get_mean(), self._scale(directions).T, dtype).T
        return scores if data.weights is None else scores * np.sqrt(data.weights)

    def compute_projected_products(self, directions: Array) -> tuple[Array, Array]:
        """Y.T @ Y and Y.T @ Z, where Y = Z @ directions.T."""
        data, means, _ = self._operand
        squares, cross = data.compute_projected_products(means, self._scale(directions))
        return squares, self._scale(cross)

    def compute_residual_sum_of_squares(self, components: Array) -> float:
        data, means, _ = self._operand
        return float(
            data.compute_squared_residuals(means.get_mean(), components, self.scales).sum()
        )

    def run_lanczos(
        self, known: Array, count: int, sum_target: float, max_vectors: int
    ) -> Eigenpairs | None:
        """Eigenpairs of Z.T @ Z, as `LocalMatrix.run_lanczos` returns them."""
        data, _, origin = self._operand
        assert isinstance(data, LocalMatrix)
        # Later eigenvalues are small and need float64, as do sums that may leave float32's range.
        unscaled_total = self.statistics.column_sum_of_squares.sum()
        is_in_range = 1e-20 < unscaled_total < 1e30 and self.total_sum_of_squares < 1e30
        precision = self.statistics.precision if is_in_range and not len(known) else FLOAT64
        return data.run_lanczos(
            origin, self.scales, precision, known, count, sum_target, max_vectors
        )

    def _scale(self, vectors: Array) -> Array:
        return vectors if self.scales is None else vectors * self.scales

    @cached_property
    def _operand(self) -> _Operand:
        source, means = self.source, self.statistics.means
        if isinstance(source, DataMatrix) and self.is_centered:
            return _Operand(source, means, means.origins[0])
        if isinstance(source, DataMatrix):
            zeros = np.zeros(means.origins.shape)
            return _Operand(source, ClassMeans(means.counts, zeros, zeros), None)
        factor = source.compute_within_factor()
        if not self.is_centered:
            factor = np.concatenate([factor, np.sqrt(means.counts) * means.origins])
        return _Operand(*wrap_factor(factor), None)
