"""The extension's functions on arrays. The headers in cpp/ give each function's formula.

`x` is any two-dimensional array of real numbers, read in place. `labels` are contiguous intp class
indices and `weights` contiguous float64. `dtype`, or the dtype of `out`, selects the precision.
"""

import importlib
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .types import DOUBLE, SINGLE, Array, DType, Eigenpairs, SplitMean

Sums = tuple[Array, Array, Array, Array]  # counts, origins, offsets, within
Grouped = tuple[Array, Array | None, int, Array | None]  # x, labels, class_count, weights

KERNELS: list[str] = importlib.import_module("._cpu", __package__).runnable_kernels()
KERNEL = os.environ.get("GRAMIAN_KERNEL") or KERNELS[0]
if KERNEL not in KERNELS:
    raise ImportError(
        f"GRAMIAN_KERNEL={KERNEL!r} is not a kernel that this CPU can run: {', '.join(KERNELS)}"
    )
extension = importlib.import_module(f"._gramian_{KERNEL}", __package__)
VERSION: str = extension.version


def info() -> dict[str, Any]:
    """Describe the compiled core in use.

    Returns
    -------
    dict
        ``kernel`` (in use), ``kernels`` (those this CPU can run, fastest first), ``threads``,
        ``eigen`` (its version) and ``version``.
    """
    return {
        "kernel": KERNEL,
        "kernels": list(KERNELS),
        "threads": extension.thread_count(),
        "eigen": extension.eigen_version,
        "version": VERSION,
    }


# Threads


def set_thread_count(count: int) -> None:
    extension.set_thread_count(count=count)


def limit_this_thread(count: int) -> int:
    return extension.limit_this_thread(count=count)


def simulate_threads(*, on: bool) -> None:
    extension.simulate_threads(on=on)


def get_simulated_seconds_saved() -> float:
    return extension.seconds_saved()


def set_main_thread(ident: int) -> None:
    extension.set_main_thread(ident=ident)


# Accumulation. A returned bool tells whether the product has float32's rounding error.


def supports_byte_product(x: Array) -> bool:
    """Whether a sample of `x` holds only 8-bit levels, so that the byte product is attempted."""
    return extension.supports_byte_product(x=x)


def supports_int16_product(x: Array) -> bool:
    """Whether the dtype of unweighted `x` is eligible for this kernel's exact int16 product.

    Values that are too large, or a small matrix order, still fall back to float64.
    """
    return extension.supports_int16_product(x=x)


def compute_scatter(grouped: Grouped, dtype: DType, diagonal: bool) -> tuple[Sums, bool]:
    x, labels, class_count, weights = grouped
    compute = extension.compute_scatter_diagonal if diagonal else extension.compute_scatter
    *sums, has_float32_error = compute(
        x=x, labels=labels, class_count=class_count, weights=weights, use_float32=dtype == SINGLE
    )
    return tuple(sums), has_float32_error


def merge_class_means(
    a: Sequence[Array], b: Sequence[Array], class_indices: Sequence[Array | None], class_count: int
) -> tuple[Array, Array, Array, Array]:
    """Counts, origins and offsets, as in `a` and `b`, and the weighted mean differences."""
    return extension.merge_class_means(
        a=tuple(a),
        b=tuple(b),
        a_class_indices=class_indices[0],
        b_class_indices=class_indices[1],
        class_count=class_count,
    )


def compute_gram(
    x: Array,
    dtype: DType,
    origin: Array | None = None,
    weights: Array | None = None,
    scales: Array | None = None,
) -> tuple[Array, bool]:
    return extension.compute_gram(
        x=x, origin=origin, weights=weights, scales=scales, use_float32=dtype == SINGLE
    )


def has_int16_product() -> bool:
    return extension.has_int16_product


def compute_quantized_scatter(
    x: Array, origin: Array, weights: Array | None
) -> tuple[Sums, Array] | None:
    result = extension.compute_quantized_scatter(x=x, origin=origin, weights=weights)
    if result is None:
        return None
    statistics, noise_variances = result
    return statistics[:4], noise_variances


def compute_quantized_gram(
    x: Array, origin: Array, weights: Array | None
) -> tuple[Array, Array] | None:
    return extension.compute_quantized_gram(x=x, origin=origin, weights=weights)


def compute_projected_products(
    grouped: Grouped, means: SplitMean, directions: Array
) -> tuple[Array, Array]:
    (x, labels, _, weights), (origins, offsets) = grouped, means
    products = extension.compute_projected_products(
        x=x, origins=origins, offsets=offsets, labels=labels, weights=weights, directions=directions
    )
    direction_count = len(products)
    return products[:, :direction_count], products[:, direction_count:]


def compute_squared_norms(grouped: Grouped, origins: Array, scales: Array) -> Array:
    x, labels, _, weights = grouped
    return extension.compute_squared_norms(
        x=x, origins=origins, labels=labels, weights=weights, scales=scales
    )


def compute_squared_residuals(
    x: Array, weights: Array | None, mean: SplitMean, scales: Array | None, components: Array
) -> Array:
    return extension.compute_squared_residuals(
        x=x, weights=weights, mean=mean, scales=scales, components=components
    )


# Solvers


def compute_dense_eigenpairs(matrix: Array, k: int, sum_target: float) -> Eigenpairs:
    return extension.compute_dense_eigenpairs(matrix=matrix, k=k, sum_target=sum_target)


def compute_spectral_coordinates(matrix: Array, vectors: Array) -> tuple[Array, Array]:
    """All eigenvalues, unsorted, and eigenvectors @ vectors.T."""
    return extension.compute_spectral_coordinates(matrix=matrix, vectors=vectors)


def is_positive_definite(matrix: Array, shift: float) -> bool:
    return extension.is_positive_definite(matrix=matrix, shift=shift)


def estimate_lanczos_vectors(k: int, tolerance: float) -> float:
    return extension.estimate_lanczos_vectors(k=k, tolerance=tolerance)


def run_lanczos_on_matrix(
    matrix: Array, k: int, tolerance: float, max_vectors: int, sum_target: float, seed: int
) -> Eigenpairs | None:
    return extension.run_lanczos_on_matrix(
        matrix=matrix,
        k=k,
        tolerance=tolerance,
        max_vectors=max_vectors,
        sum_target=sum_target,
        seed=seed,
    )


def run_lanczos_on_data(
    x: Array,
    *,
    origin: Array | None,
    weights: Array | None,
    scales: Array | None,
    known: Array,
    dtype: DType,
    k: int,
    tolerance: float,
    max_vectors: int,
    sum_target: float,
) -> Eigenpairs | None:
    return extension.run_lanczos_on_data(
        x=x,
        origin=origin,
        weights=weights,
        scales=scales,
        known=_as_contiguous(known) if len(known) else None,
        use_float32=dtype == SINGLE,
        k=k,
        tolerance=tolerance,
        max_vectors=max_vectors,
        sum_target=sum_target,
    )


def compute_pivoted_cholesky(matrix: Array, tolerance: float) -> tuple[Array, Array]:
    return extension.compute_pivoted_cholesky(matrix=matrix, tolerance=tolerance)


def solve_triangular(upper: Array, rows: Array, *, transposed: bool) -> Array:
    return extension.solve_triangular(upper=upper, rows=rows, transposed=transposed)


def complete_basis(basis: Array, known_count: int) -> None:
    extension.complete_basis(basis=basis, known_count=known_count)


def normalize_signs(components: Array, tie_tolerance: float) -> None:
    extension.normalize_signs(components=components, tie_tolerance=tie_tolerance)


# Projection. A returned bool tells whether every output is finite. `project` and `classify` pass
# positional arguments, since keywords would add a tenth to a call on one row.


def center(
    x: Array,
    means: SplitMean,
    dtype: DType,
    labels: Array | None = None,
    weights: Array | None = None,
) -> Array:
    out, (origins, offsets) = np.empty(x.shape, dtype), means
    extension.center(x=x, origins=origins, offsets=offsets, labels=labels, weights=weights, out=out)
    return out


def project(
    x: Array, mean: SplitMean | None, components: Array, bias: Array | None, dtype: DType
) -> tuple[Array, bool]:
    out = np.empty((len(x), components.shape[1]), dtype)
    return out, extension.project(x, mean, components, bias, out)


def classify(
    x: Array, mean: SplitMean | None, components: Array, bias: Array, dtype: DType
) -> tuple[Array, bool]:
    out, use_float32 = np.empty(len(x), np.intp), dtype == SINGLE
    return out, extension.classify(x, mean, components, bias, use_float32, out)


def add_row_combinations(
    coefficients: Array, x: Array, origin: Array, weights: Array | None, out: Array
) -> None:
    extension.add_row_combinations(
        coefficients=coefficients, x=x, origin=origin, weights=weights, out=out
    )


def apply_softmax(scores: Array, *, logarithm: bool) -> None:
    extension.apply_softmax(scores=scores, logarithm=logarithm)


# Sparse input: `x` is a SciPy CSR or CSC matrix. Each pass validates the indices before using them.

SparseGrouped = tuple[Any, Array | None, Array | None]  # x, labels, weights


def _unpack_sparse(x: Any) -> tuple[bool, int, Array, Array, Array]:
    is_csr = x.format == "csr"
    line_count, line_length = x.shape if is_csr else x.shape[::-1]
    if x.indptr.shape != (line_count + 1,):
        raise ValueError(f"the sparse matrix's indptr must hold {line_count + 1} values")
    indices = _as_contiguous(x.indices, np.int32 if x.indices.dtype == np.int32 else np.int64)
    return is_csr, line_length, _as_contiguous(x.indptr, np.intp), indices, x.data


def _as_contiguous(array: Array, dtype: Any = DOUBLE) -> Array:
    return np.require(array, dtype, ["C", "A"])


def _build_sparse_arguments(grouped: SparseGrouped, means: SplitMean | None) -> dict[str, Any]:
    x, labels, weights = grouped
    origins, offsets = (None, None) if means is None else map(_as_contiguous, means)
    return {
        "x": _unpack_sparse(x),
        "labels": labels,
        "weights": weights,
        "origins": origins,
        "offsets": offsets,
    }


def has_sparse_duplicates(x: Any) -> bool:
    return bool(extension.has_sparse_duplicates(x=_unpack_sparse(x)))


def compute_sparse_scatter(
    x: Any, labels: Array | None, class_count: int, weights: Array | None, diagonal: bool
) -> Sums:
    return extension.compute_sparse_scatter(
        x=_unpack_sparse(x),
        labels=labels,
        class_count=class_count,
        weights=weights,
        diagonal=diagonal,
    )


def compute_sparse_gram(x: Any, center: bool, weights: Array | None, scales: Array | None) -> Array:
    return extension.compute_sparse_gram(
        x=_unpack_sparse(x), center=center, weights=weights, scales=scales
    )


def compute_sparse_squared_norms(grouped: SparseGrouped, means: SplitMean, scales: Array) -> Array:
    return extension.compute_sparse_squared_norms(
        **_build_sparse_arguments(grouped, means), scales=scales
    )


def project_sparse(
    grouped: SparseGrouped, means: SplitMean | None, components: Array, dtype: DType
) -> tuple[Array, bool]:
    """Return the projection, and whether every entry of it is finite."""
    out = np.empty((grouped[0].shape[0], components.shape[1]), dtype)
    return out, extension.project_sparse(
        **_build_sparse_arguments(grouped, means), components=components, out=out
    )


def combine_sparse_rows(
    grouped: SparseGrouped, means: SplitMean | None, coefficients: Array
) -> Array:
    return extension.combine_sparse_rows(
        **_build_sparse_arguments(grouped, means), coefficients=coefficients
    )


def run_lanczos_on_sparse(
    x: Any,
    *,
    center: bool,
    weights: Array | None,
    scales: Array | None,
    known: Array,
    dtype: DType,
    k: int,
    tolerance: float,
    max_vectors: int,
    sum_target: float,
    has_no_fallback: bool,
) -> Eigenpairs | None:
    return extension.run_lanczos_on_sparse(
        x=_unpack_sparse(x),
        center=center,
        weights=weights,
        scales=scales,
        known=_as_contiguous(known),
        use_float32=dtype == SINGLE,
        k=k,
        tolerance=tolerance,
        max_vectors=max_vectors,
        sum_target=sum_target,
        has_no_fallback=has_no_fallback,
    )
