"""Orthonormal sets of row vectors, and the conventions that make them unique."""

import numpy as np

from .._native import core
from .._native.memory import require_memory
from .._native.types import DOUBLE, Array, DType
from .precision import FLOAT64, get_result_precision
from .products import compute_cross_product, multiply


def project_onto_complement(vectors: Array, basis: Array) -> Array:
    """Remove from each vector its projection on an orthonormal `basis`."""
    return vectors - multiply(multiply(vectors, basis.T), basis) if len(basis) else vectors


def orthonormalize(vectors: Array, basis: Array) -> Array:
    """Gram-Schmidt in order, after an orthonormal `basis`, for nearly orthonormal vectors.

    The second projection removes the rounding error of the first. That matters where an entry must
    be tiny because its variable is huge.
    """
    vectors = project_onto_complement(project_onto_complement(vectors, basis), basis)
    for _ in range(8):  # Newton's method: each step squares the error
        errors = np.tril(compute_cross_product(vectors.T))
        errors.flat[:: len(errors) + 1] = (errors.diagonal() - 1) / 2
        if (max_error := np.abs(errors).max(initial=0)) > FLOAT64.rounding_error:
            vectors = vectors - multiply(errors, vectors)
        if len(errors) * max_error * max_error < FLOAT64.rounding_error:
            break
    return vectors


def normalize_signs(vectors: Array) -> Array:
    """Scale each vector in place to unit length, with its largest entry positive."""
    core.normalize_signs(vectors, get_result_precision(vectors.dtype).sign_tolerance)
    return vectors


def allocate_basis(count: int, dimension: int, dtype: DType) -> Array:
    """Zeros for `count` vectors, after checking for the float64 copy that float32 may need."""
    byte_count = count * dimension * (8 if dtype == DOUBLE else 12)
    require_memory(byte_count, f"{count} components of {dimension} features")
    return np.zeros((count, dimension), dtype)


def complete_basis(basis: Array, known_count: int) -> Array:
    """Fill the rows after the first `known_count`, in a way that depends only on their span."""
    if known_count < len(basis):
        basis64 = basis.astype(DOUBLE, copy=False)
        core.complete_basis(basis64, known_count)
        basis[known_count:] = normalize_signs(basis64[known_count:])
    return basis


def extend_basis(vectors: Array, count: int) -> Array:
    """Orthonormal `vectors`, followed by their completion to `count` rows."""
    if count <= len(vectors):
        return vectors
    basis = allocate_basis(count, vectors.shape[1], vectors.dtype)
    basis[: len(vectors)] = vectors
    return complete_basis(basis, len(vectors))
