"""Explicit components. That of a Gram eigenpair (eigenvalue, u) is Z.T @ u / sqrt(eigenvalue)."""

import numpy as np

from ..._linalg.orthogonalization import normalize_signs, orthonormalize
from ..._linalg.precision import FLOAT64
from ..._native.memory import require_memory
from ..._native.types import DOUBLE, Array
from .problem import PCAResult

# Those lose orthogonality by the Gram matrix's error over their eigenvalue. They meet the contract
# above this ratio to the largest eigenvalue, and with this margin over the refinement threshold.
MIN_ORTHOGONAL_RATIO, _ORTHOGONAL_MARGIN = 2e-5, 10


def form_components(result: PCAResult) -> PCAResult:
    """`result` with a float64 component for every eigenvalue."""
    (start, n_features), stop = result.components.shape, len(result.eigenvalues)
    if start == stop:
        return result
    require_memory(3 * 8 * stop * n_features, f"working on {stop} components")
    components = result.matrix.combine_rows(_compute_coefficients(result, start, stop))
    if start or not (_is_float64(result) and _stays_orthogonal(result, stop)):
        components = orthonormalize(components, result.components)
    components = np.concatenate([result.components, components]) if start else components
    return result._replace(components=components)


def write_components(result: PCAResult, out: Array, start: int = 0) -> Array:
    """Write components from `start` to the zero rows of `out`, and return the rows written."""
    stop = min(len(result.eigenvalues), start + len(out))
    out = out[: stop - start]
    is_implicit = len(result.components) <= start < stop
    # float32 combinations would lose what a float64 Gram matrix was needed to resolve.
    is_dtype_enough = is_implicit and (out.dtype == DOUBLE or not _is_float64(result))
    if is_dtype_enough and _stays_orthogonal(result, stop):
        result.matrix.combine_rows(_compute_coefficients(result, start, stop), out)
    elif start < stop:
        out[:] = form_components(result).components[start:stop]
    return normalize_signs(out)


def _compute_coefficients(result: PCAResult, start: int, stop: int) -> Array:
    vectors, eigenvalues = result.gram_vectors[start:stop], result.eigenvalues[start:stop]
    return np.asarray(vectors / np.sqrt(eigenvalues[:, None]))


def _is_float64(result: PCAResult) -> bool:
    return result.cross_product is not None and result.cross_product.precision == FLOAT64


def _stays_orthogonal(result: PCAResult, count: int) -> bool:
    assert result.cross_product
    pairs = result.eigenvalues[:count], result.gram_vectors[:count]
    is_accurate = result.cross_product.count_accurate(pairs, _ORTHOGONAL_MARGIN) == count
    return bool(is_accurate and pairs[0][-1] > MIN_ORTHOGONAL_RATIO * pairs[0][0])
