"""Samples in an ndarray, which the core reads in place."""

from typing import cast

import numpy as np

from .._linalg.precision import FLOAT32, FLOAT64, Precision
from .._native import core
from .._native.memory import require_memory, require_square
from .._native.types import Array, DType, Eigenpairs, SplitMean
from .blocks import split_rows
from .matrix import LocalMatrix
from .statistics import ClassMeans, Moments, ScatterStatistics


class DenseMatrix(LocalMatrix):
    values: Array

    @property
    def has_byte_product(self) -> bool:
        return self.weights is None and core.supports_byte_product(self.values)

    def select_rows(self, rows: slice | Array) -> DenseMatrix:
        return cast(DenseMatrix, super().select_rows(rows))

    def to_dense(self) -> Array:
        return self.values

    def accumulate_moments(self, precision: Precision) -> Moments:
        sums, is_float32 = core.compute_scatter(self._grouped, precision.dtype, diagonal=True)
        return Moments(ClassMeans(*sums[:3]), sums[3][0], FLOAT32 if is_float32 else FLOAT64)

    def accumulate_scatter(self, precision: Precision) -> ScatterStatistics:
        sums, is_float32 = core.compute_scatter(self._grouped, precision.dtype, diagonal=False)
        return ScatterStatistics.from_sums(sums, FLOAT32 if is_float32 else FLOAT64)

    def compute_gram(
        self, origin: Array | None, scales: Array | None = None, precision: Precision | None = None
    ) -> tuple[Array, Precision]:
        require_square(self.n_samples, "Gram matrix")
        dtype = (precision or self.precision).dtype
        gram, is_float32 = core.compute_gram(self.values, dtype, origin, self.weights, scales)
        return gram, FLOAT32 if is_float32 else FLOAT64

    def run_lanczos(
        self,
        origin: Array | None,
        scales: Array | None,
        precision: Precision,
        known: Array,
        count: int,
        sum_target: float,
        max_vectors: int,
    ) -> Eigenpairs | None:
        return core.run_lanczos_on_data(
            self.values,
            origin=origin,
            weights=self.weights,
            scales=scales,
            known=known,
            dtype=precision.dtype,
            k=count,
            tolerance=precision.residual_tolerance,
            max_vectors=max_vectors,
            sum_target=sum_target,
        )

    def compute_projected_products(
        self, means: ClassMeans, directions: Array
    ) -> tuple[Array, Array]:
        return core.compute_projected_products(self._grouped, means[1:], directions)

    def compute_squared_norms(self, origins: Array, scales: Array) -> Array:
        return core.compute_squared_norms(self._grouped, origins, scales)

    def compute_squared_residuals(
        self, mean: SplitMean, components: Array, scales: Array | None = None
    ) -> Array:
        return core.compute_squared_residuals(self.values, self.weights, mean, scales, components)

    def add_row_combinations(self, coefficients: Array, origin: Array, out: Array) -> None:
        core.add_row_combinations(coefficients, self.values, origin, self.weights, out)

    def project(
        self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array | None = None
    ) -> Array:
        require_memory(len(self.values) * matrix.shape[1] * dtype.itemsize, "the projection")
        out, is_finite = core.project(self.values, mean, matrix, bias, dtype)
        return out if is_finite else self.raise_not_finite()

    def classify(self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array) -> Array:
        out, is_finite = core.classify(self.values, mean, matrix, bias, dtype)
        return out if is_finite else self.raise_not_finite()

    def find_nonfinite(self) -> tuple[int, int] | None:
        for rows in split_rows(self.values):
            if (mask := self._drop_zero_weights(~np.isfinite(self.values[rows]), rows)).any():
                row, column = divmod(int(mask.argmax()), self.n_features)
                return rows.start + row, column
        return None

    def differs_from(self, sample: Array) -> bool:
        return any(
            self._drop_zero_weights(self.values[rows] != sample, rows).any()
            for rows in split_rows(self.values)
        )

    def _drop_zero_weights(self, mask: Array, rows: slice) -> Array:
        return mask if self.weights is None else mask & (self.weights[rows, None] > 0)

    @property
    def _grouped(self) -> core.Grouped:
        return self.values, self.class_indices, self.class_count, self.weights
