"""A wide Dask array as a data matrix, whose passes reuse those of in-memory blocks.

Sums over the features, such as the Gram matrix, go over blocks of columns. Results for each sample
go over blocks of rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np

from .._data.matrix import DataMatrix, LocalMatrix
from .._data.reader import read_matrix
from .._data.statistics import ClassMeans, Moments
from .._data.validation import as_weights
from .._linalg.precision import Precision, get_coarser
from .._native.memory import require_square
from .._native.threads import single_threaded
from .._native.types import Array, SplitMean
from .blocks import BlockArguments, sum_in_tree

type BlockFunction = Callable[[LocalMatrix, slice], Any]
_ROWS, _COLUMNS = 0, 1


def is_wide(X: Any) -> bool:
    return isinstance(X, da.Array) and X.ndim == 2 and bool(0 < X.shape[0] < X.shape[1])


def read_wide_array(X: Any, sample_weight: Any, show_progress: bool) -> DataMatrix:
    weights = as_weights(None if sample_weight is None else np.asarray(sample_weight), len(X))
    return WideDaskMatrix(X, weights, show_progress=show_progress)


class WideDaskMatrix(DataMatrix):
    def accumulate_moments(self, precision: Precision) -> Moments:
        parts = self._map(_COLUMNS, lambda block, _: block.accumulate_moments(precision))
        means = ClassMeans(
            parts[0].means.counts,
            np.hstack([part.means.origins for part in parts]),
            np.hstack([part.means.offsets for part in parts]),
        )
        squares = np.concatenate([part.column_sum_of_squares for part in parts])
        return Moments(means, squares, reduce(get_coarser, (part.precision for part in parts)))

    def compute_gram(
        self, origin: Array | None, scales: Array | None = None, precision: Precision | None = None
    ) -> tuple[Array, Precision]:
        require_square(self.n_samples, "Gram matrix", copies=3)

        def compute_term(block: LocalMatrix, columns: slice) -> Array:
            block_origin, block_scales = (a if a is None else a[columns] for a in (origin, scales))
            return block.compute_gram(block_origin, block_scales, precision)[0]

        return self._sum(_COLUMNS, compute_term, self.show_progress), precision or self.precision

    def add_row_combinations(self, coefficients: Array, origin: Array, out: Array) -> None:
        dtype = out.dtype

        def combine(block: LocalMatrix, columns: slice) -> Array:
            part = np.zeros((len(coefficients), block.n_features), dtype)
            block.add_row_combinations(coefficients, origin[columns], part)
            return part

        out += np.hstack(self._map(_COLUMNS, combine))

    def compute_projected_products(
        self, means: ClassMeans, directions: Array
    ) -> tuple[Array, Array]:
        both = self._sum(
            _ROWS, lambda b, _: np.hstack(b.compute_projected_products(means, directions))
        )
        return both[:, : len(directions)], both[:, len(directions) :]

    def compute_squared_residuals(
        self, mean: SplitMean, components: Array, scales: Array | None = None
    ) -> Array:
        parts = self._map(_ROWS, lambda b, _: b.compute_squared_residuals(mean, components, scales))
        return np.concatenate(parts)

    def find_nonfinite(self) -> tuple[int, int] | None:
        def find(block: LocalMatrix, columns: slice) -> tuple[int, int] | None:
            return (index := block.find_nonfinite()) and (index[0], index[1] + columns.start)

        return min(filter(None, self._map(_COLUMNS, find)), default=None)

    def differs_from(self, sample: Array) -> bool:
        return any(self._map(_COLUMNS, lambda block, columns: block.differs_from(sample[columns])))

    def _map(self, axis: int, function: BlockFunction) -> list[Any]:
        return list(self._sum(axis, lambda block, indices: [function(block, indices)]))

    def _sum(self, axis: int, function: BlockFunction, show_progress: bool = False) -> Any:
        """The sum of function(block, its indices), with the array split along `axis` only."""
        values = self.values.rechunk({axis: "auto", 1 - axis: -1})
        blocks, tasks = BlockArguments.from_collection(values), []
        bounds = pairwise(accumulate(values.chunks[axis], initial=0))
        for key, (start, stop) in zip(blocks.arguments, bounds, strict=True):
            indices, weights = slice(start, stop), self.weights
            weights = weights[indices] if axis == _ROWS and weights is not None else weights
            tasks.append((partial(_apply_to_block, function, weights, indices), key))
        return sum_in_tree(tasks, [blocks], show_progress)


def _apply_to_block(function: BlockFunction, weights: Any, indices: slice, values: Any) -> Any:
    with single_threaded():
        return function(replace(read_matrix(values, is_batch=True), weights=weights), indices)
