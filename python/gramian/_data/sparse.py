"""Samples in a SciPy sparse matrix. The core reads CSR and CSC in place, and centers implicitly."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np

from .._linalg.precision import FLOAT64, Precision, get_result_precision
from .._linalg.products import compute_cross_product, multiply
from .._native import core
from .._native.memory import require_memory, require_square
from .._native.platform import get_memory_limit
from .._native.types import DOUBLE, Array, DType, Eigenpairs, SplitMean
from .blocks import INTERRUPTIBLE_SIZE, TEMPORARY_SIZE
from .dense import DenseMatrix
from .matrix import LocalMatrix
from .statistics import ClassMeans, Moments, ScatterStatistics
from .validation import as_array

_MAX_DENSITY = 0.25  # above it a dense product is faster, and a dense copy hardly larger
_SMALL_CROSS_PRODUCT_SIZE = 1 << 24  # values: small next to any machine's memory
_MAX_FALLBACK_ORDER = 8192  # the dense eigensolver takes under a minute
_CANCELLATION_RATIO = 1e-5  # a difference of squares below this ratio to them has too few digits


def as_compressed(X: Any) -> Any:
    """A sparse matrix as valid CSR or CSC without duplicates: X itself if it is that already."""
    if X.format not in ("csr", "csc"):
        X = X.tocoo()
        for axis, indices, size in zip(("row", "column"), (X.row, X.col), X.shape, strict=True):
            # SciPy converts without a bounds check, and would write outside its arrays.
            if indices.size and not 0 <= indices.min() <= indices.max() < size:
                raise ValueError(f"the sparse matrix has a {axis} index outside its {size} {axis}s")
        X = X.tocsr()
    if (data := as_array(X.data)) is not X.data:
        X = copy.copy(X)
        X.data = data
    if core.has_sparse_duplicates(X):
        X = X.copy()
        X.sum_duplicates()
    return X


def stack_sparse(blocks: list[Any]) -> Any:
    """Sparse and dense blocks of rows as one CSR matrix."""
    from scipy import sparse

    def convert(block: Any) -> Any:  # SciPy has neither 16-bit floats nor swapped byte order
        dtype = get_result_precision(block.dtype).dtype
        return block.tocsr() if sparse.issparse(block) else sparse.csr_array(block.astype(dtype))

    return as_compressed(sparse.vstack([convert(block) for block in blocks], "csr"))


class SparseMatrix(LocalMatrix):
    """`values` comes from `as_compressed`. Its cross-products are always computed in float64."""

    @property
    def entry_count(self) -> int:
        return int(self.values.indptr[-1])

    @property
    def is_nearly_dense(self) -> bool:
        return self.entry_count > _MAX_DENSITY * self.n_samples * self.n_features

    @property
    def has_small_cross_product(self) -> bool:
        """Whether the smaller cross-product takes memory comparable to that of the entries."""
        order = min(self.n_samples, self.n_features)
        return order**2 <= max(_SMALL_CROSS_PRODUCT_SIZE, 4 * self.entry_count)

    def estimate_entry_pairs(self, in_rows: bool) -> float:
        """The number of pairs of entries that share a row, or a column: a cross-product's work."""
        if in_rows == (self.values.format == "csr"):
            return float(np.square(np.diff(self.values.indptr), dtype=DOUBLE).sum()) / 2
        step = self.entry_count // 20_000 | 1
        _, counts = np.unique(self.values.indices[: self.entry_count : step], return_counts=True)
        return float(np.sum(counts * (counts - 1.0)) * step**2 + self.entry_count) / 2

    def select_rows(self, rows: slice | Array) -> Self:
        return cast(Self, super().select_rows(rows))

    def to_dense(self) -> Array:
        byte_count = self.n_samples * self.n_features * self.values.dtype.itemsize
        require_memory(byte_count, "a dense copy of X")
        return np.asarray(self.values.toarray())

    def accumulate_moments(self, precision: Precision) -> Moments:
        sums = self._compute_sums(diagonal=True)
        # The sums are float64. `precision` is what the passes that follow may multiply in.
        return Moments(ClassMeans(*sums[:3]), sums[3][0], precision)

    def accumulate_scatter(self, precision: Precision) -> ScatterStatistics:
        if self.is_nearly_dense:
            return self._densify().accumulate_scatter(FLOAT64)
        return ScatterStatistics.from_sums(self._compute_sums(diagonal=False), FLOAT64)

    def compute_gram(
        self, origin: Array | None, scales: Array | None = None, precision: Precision | None = None
    ) -> tuple[Array, Precision]:
        require_square(self.n_samples, "Gram matrix", copies=2)
        if self.is_nearly_dense:
            return self._densify().compute_gram(origin, scales, FLOAT64)
        gram = core.compute_sparse_gram(self.values, origin is not None, self.weights, scales)
        return gram, FLOAT64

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
        order = min(self.values.shape)
        if has_no_fallback := not self.has_small_cross_product:
            if sum_target == np.inf:  # the basis restarts at about three vectors per eigenpair
                byte_count = 8 * count * (3 * order + 2 * self.n_features)
                require_memory(byte_count, f"finding {count} components")
                # Then the polynomial filter takes over. It saves orthogonalization, which matters
                # less the more entries a product has.
                max_vectors = (count + 80) * min(20 + 2 * self.entry_count // order, 1000)
            else:  # the basis grows until it holds the sum
                max_vectors = min(order // 2, get_memory_limit() // (32 * order))
        pairs = core.run_lanczos_on_sparse(
            self.values,
            center=origin is not None,
            weights=self.weights,
            scales=scales,
            known=known,
            dtype=precision.dtype,
            k=count,
            tolerance=precision.residual_tolerance,
            max_vectors=max_vectors,
            sum_target=sum_target,
            has_no_fallback=has_no_fallback,
        )
        is_fallback_slow = has_no_fallback and order > max(_MAX_FALLBACK_ORDER, 4 * count)
        if pairs is None and is_fallback_slow and sum_target == np.inf:
            raise np.linalg.LinAlgError(
                f"Lanczos cannot converge to {len(known) + count} components: the largest singular "
                "values of X are too closely clustered. For approximate components, use "
                "scikit-learn's TruncatedSVD(algorithm='randomized'). For exact ones, use the "
                "dense solver, model.fit_scatter(gramian.scatter(X)), which needs about "
                f"{40e-9 * self.n_features**2:,.0f} GB"
            )
        return pairs

    def compute_projected_products(
        self, means: ClassMeans, directions: Array
    ) -> tuple[Array, Array]:
        count = len(directions)
        squares, cross = np.zeros((count, count)), np.zeros((count, self.n_features))
        for _, block in self._split(count):
            sqrt_weights = 1 if block.weights is None else np.sqrt(block.weights)[:, None]
            scores = core.project_sparse(block._grouped, means[1:], directions.T, DOUBLE)[0]
            scores *= sqrt_weights
            squares += compute_cross_product(scores)
            cross += core.combine_sparse_rows(block._grouped, means[1:], (scores * sqrt_weights).T)
        return squares, cross

    def compute_squared_norms(self, origins: Array, scales: Array) -> Array:
        means = origins, np.zeros(origins.shape)
        return core.compute_sparse_squared_norms(self._grouped, means, scales)

    def compute_squared_residuals(
        self, mean: SplitMean, components: Array, scales: Array | None = None
    ) -> Array:
        """|z - y V|^2, where y = z V^T. Expanding the square keeps it sparse, but cancels digits.

        So the dominant columns are subtracted explicitly, and so are rows that cancel even then.
        """
        scales, grouped = np.ones(self.n_features) if scales is None else scales, self._ungrouped
        scores = core.project_sparse(grouped, mean, (components * scales).T, DOUBLE)[0]
        explained = np.einsum("k,kj,kj->j", np.square(scores).sum(axis=0), components, components)
        dominant = np.argsort(explained)[-(2 * len(components) + 8) :]
        columns = self.values[:, dominant].toarray() - mean[0][dominant].astype(DOUBLE)
        columns = (columns - mean[1][dominant]) * scales[dominant]
        columns -= multiply(scores, components[:, dominant])

        is_minor = np.ones(self.n_features)
        is_minor[dominant] = 0
        minor = components * is_minor
        norms = core.compute_sparse_squared_norms(grouped, mean, is_minor * scales)
        minor_gram = compute_cross_product(minor.T)
        minor_scores = core.project_sparse(grouped, mean, (minor * scales).T, DOUBLE)[0]
        for _ in range(2):  # reprojection removes the rounding error that a huge column leaves
            correction = multiply(columns, components[:, dominant].T) + minor_scores
            correction -= multiply(scores, minor_gram)
            scores += correction
            columns -= multiply(correction, components[:, dominant])
        cross_terms = multiply(scores, minor_gram) - 2 * minor_scores
        residuals: Array = norms + np.einsum("ik,ik->i", cross_terms, scores)
        residuals += np.einsum("ij,ij->i", columns, columns)
        has_cancelled = residuals < _CANCELLATION_RATIO * (norms + norms.mean())
        if self.weights is not None:
            residuals = np.where(self.weights > 0, residuals, 0) * self.weights
            has_cancelled &= self.weights > 0
        if (rows := np.flatnonzero(has_cancelled)).size:
            residuals[rows] = self.select_rows(rows)._compute_dense_residuals(
                mean, components, scales
            )
        return residuals

    def add_row_combinations(self, coefficients: Array, origin: Array, out: Array) -> None:
        mean = origin, np.zeros(self.n_features)
        step = max(8, INTERRUPTIBLE_SIZE // self.n_features)
        for start in range(0, len(out), step):
            rows = slice(start, start + step)
            out[rows] += core.combine_sparse_rows(self._ungrouped, mean, coefficients[rows])

    def project(
        self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array | None = None
    ) -> Array:
        require_memory(self.n_samples * matrix.shape[1] * dtype.itemsize, "the projection")
        out, is_finite = core.project_sparse((self.values, None, None), mean, matrix, dtype)
        if not is_finite:
            self.raise_not_finite()
        if bias is not None:
            out += bias
        return out

    def classify(self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array) -> Array:
        class_indices = np.empty(self.n_samples, np.intp)
        for rows, block in self._split(matrix.shape[1]):
            class_indices[rows] = block.project(mean, matrix, dtype, bias).argmax(axis=1)
        return class_indices

    def find_nonfinite(self) -> tuple[int, int] | None:
        rows, columns = self._locate_entries(~np.isfinite(self.values.data[: self.entry_count]))
        if not rows.size:
            return None
        return int(rows.min()), int(columns[rows == rows.min()].min())

    def differs_from(self, sample: Array) -> bool:
        entries = self.values.tocoo()
        unequal_rows, _ = self._locate_entries(entries.data != sample[entries.col])
        nonzero_rows, _ = self._locate_entries(entries.data != 0)
        expected_count = self.weight_summary.nonzero_count * np.count_nonzero(sample)
        return unequal_rows.size > 0 or nonzero_rows.size != expected_count

    def _compute_sums(self, diagonal: bool) -> core.Sums:
        return core.compute_sparse_scatter(
            self.values, self.class_indices, self.class_count, self.weights, diagonal
        )

    def _compute_dense_residuals(self, mean: SplitMean, components: Array, scales: Array) -> Array:
        """By blocks of rows, without the columns that are zero in every term."""
        used = components.any(axis=0) | (mean[0] != 0) | (mean[1] != 0)
        used[self.values.tocoo().col] = True
        reduced = replace(self, values=self.values[:, used])
        arguments = (mean[0][used], mean[1][used]), components[:, used], scales[used]
        blocks = (block for _, block in reduced._split(reduced.n_features, TEMPORARY_SIZE))
        return np.concatenate([b._densify().compute_squared_residuals(*arguments) for b in blocks])

    def _locate_entries(self, mask: Array) -> tuple[Array, Array]:
        """The rows and columns of the entries in `mask`, except in rows of weight zero."""
        entries = np.flatnonzero(mask)
        major = np.searchsorted(self.values.indptr, entries, side="right") - 1
        minor = self.values.indices[entries]
        rows, columns = (major, minor) if self.values.format == "csr" else (minor, major)
        has_weight = slice(None) if self.weights is None else self.weights[rows] > 0
        return rows[has_weight], columns[has_weight]

    def _split(
        self, column_count: int, block_size: int = INTERRUPTIBLE_SIZE
    ) -> Iterator[tuple[slice, Self]]:
        """Blocks of rows for which `column_count` results per row do not exceed the entries."""
        step = max(1, max(block_size, self.entry_count) // max(1, column_count))
        if step >= self.n_samples:
            yield slice(None), self
            return
        csr = replace(self, values=self.values.tocsr())
        for start in range(0, self.n_samples, step):
            rows = slice(start, start + step)
            yield rows, replace(csr.select_rows(rows), row_offset=self.row_offset + start)

    def _densify(self) -> DenseMatrix:
        return DenseMatrix(self.to_dense(), self.weights, self.class_indices, self.classes)

    @property
    def _grouped(self) -> core.SparseGrouped:
        return self.values, self.class_indices, self.weights

    @property
    def _ungrouped(self) -> core.SparseGrouped:
        return self.values, None, self.weights
