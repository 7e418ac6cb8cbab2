"""Samples that are read a block of rows at a time: arrays on disk, and tables of separate columns.

Every pass combines the same pass over in-memory blocks.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from .._linalg.precision import Precision, get_coarser
from .._linalg.products import sum_column_squares
from .._native.memory import require_memory
from .._native.types import Array, DType, SplitMean
from .dense import DenseMatrix
from .matrix import LocalMatrix
from .sparse import SparseMatrix, stack_sparse
from .statistics import ClassMeans, Moments, ScatterStatistics
from .validation import is_sparse


@dataclass(frozen=True)
class RowReader:
    read: Callable[[slice], Any]  # to an ndarray that the core reads, or to CSR or CSC
    shape: tuple[int, int]
    dtype: DType
    block_row_count: int


class SlicedMatrix(LocalMatrix):
    values: RowReader

    def split_rows(self) -> list[slice]:
        step = self.values.block_row_count
        return [slice(start, start + step) for start in range(0, self.n_samples, step)]

    def select_rows(self, rows: slice | Array) -> LocalMatrix:
        """In memory."""
        if isinstance(rows, slice) and rows.step is None:
            values, row_offset = self.values.read(rows), rows.start or 0
        else:
            indices, row_offset = np.arange(self.n_samples)[rows], 0
            parts = [
                self.values.read(block)[selected - block.start]
                for block in self.split_rows()
                if (selected := indices[(block.start <= indices) & (indices < block.stop)]).size
            ]
            values = stack_sparse(parts) if is_sparse(parts[0]) else np.concatenate(parts)
        fields = vars(replace(self, row_offset=row_offset, **self._select_metadata(rows)))
        return (SparseMatrix if is_sparse(values) else DenseMatrix)(**fields | {"values": values})

    def to_dense(self) -> Array:
        return self._load().to_dense()

    def compute_gram(
        self, origin: Array | None, scales: Array | None = None, precision: Precision | None = None
    ) -> tuple[Array, Precision]:
        return self._load().compute_gram(origin, scales, precision)

    def accumulate_moments(self, precision: Precision) -> Moments:
        def merge(a: Moments, b: Moments) -> Moments:
            means, differences = a.means.merge(b.means)
            squares = a.column_sum_of_squares + b.column_sum_of_squares
            squares += sum_column_squares(differences)
            return Moments(means, squares, get_coarser(a.precision, b.precision))

        with np.errstate(over="ignore", invalid="ignore"):  # left to the caller, as in the core
            return reduce(merge, (block.accumulate_moments(precision) for block in self._read()))

    def accumulate_scatter(self, precision: Precision) -> ScatterStatistics:
        parts = (block.accumulate_scatter(precision) for block in self._read())
        return reduce(ScatterStatistics.merge, parts)

    def add_row_combinations(self, coefficients: Array, origin: Array, out: Array) -> None:
        for rows in self.split_rows():
            self.select_rows(rows).add_row_combinations(coefficients[:, rows], origin, out)

    def compute_projected_products(
        self, means: ClassMeans, directions: Array
    ) -> tuple[Array, Array]:
        parts = (block.compute_projected_products(means, directions) for block in self._read())
        return reduce(lambda a, b: (a[0] + b[0], a[1] + b[1]), parts)

    def compute_squared_residuals(
        self, mean: SplitMean, components: Array, scales: Array | None = None
    ) -> Array:
        return self._map(lambda block: block.compute_squared_residuals(mean, components, scales))

    def compute_squared_norms(self, origins: Array, scales: Array) -> Array:
        return self._map(lambda block: block.compute_squared_norms(origins, scales))

    def project(
        self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array | None = None
    ) -> Array:
        require_memory(self.n_samples * matrix.shape[1] * dtype.itemsize, "the projection")
        return self._map(lambda block: block.project(mean, matrix, dtype, bias))

    def classify(self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array) -> Array:
        return self._map(lambda block: block.classify(mean, matrix, dtype, bias))

    def find_nonfinite(self) -> tuple[int, int] | None:
        for block in self._read():
            if index := block.find_nonfinite():
                return block.row_offset + index[0], index[1]
        return None

    def raise_not_finite(self) -> NoReturn:
        row, _ = self.find_nonfinite() or (0, 0)
        self.select_rows(slice(row, row + 1)).raise_not_finite()

    def differs_from(self, sample: Array) -> bool:
        return any(block.differs_from(sample) for block in self._read())

    def _read(self) -> Iterator[LocalMatrix]:
        return map(self.select_rows, self.split_rows())

    def _map(self, function: Callable[[LocalMatrix], Array]) -> Array:
        """Concatenate a result for each sample, without a second copy of it."""
        out = None
        for rows in self.split_rows():
            part = function(self.select_rows(rows))
            out = np.empty((self.n_samples, *part.shape[1:]), part.dtype) if out is None else out
            out[rows] = part
        assert out is not None
        return out

    def _load(self) -> LocalMatrix:
        require_memory(self.n_samples * self.n_features * self.values.dtype.itemsize, "loading X")
        return self.select_rows(slice(None))
