"""Eigenvalues that a cross-product cannot resolve, from the SVD of a factor that is not squared."""

import numpy as np

from ..._data.factor import compute_scatter_factor
from ..._linalg.cholesky import factor_schur_complement
from ..._linalg.eigensolver import RESOLUTION
from ..._linalg.graded_svd import compute_graded_svd
from ..._linalg.orthogonalization import extend_basis
from ..._linalg.precision import FLOAT64
from ..._linalg.products import compute_uncorrelated_variances, is_well_conditioned, multiply
from ..._native.memory import require_memory
from ..._native.types import Array
from .problem import PCAResult, Truncation

# A cross-product resolves 1e-13 of its norm, which is 1e-8 of a column at this ratio to it.
_MIN_COLUMN_RATIO = 1e-5


def needs_higher_precision(result: PCAResult) -> bool:
    """Whether an incomplete result needs a float64 cross-product before it can be refined."""
    product = result.cross_product
    if not product or product.precision == FLOAT64:
        return False
    return product.is_gram or not (
        _is_complement_small(result) or is_well_conditioned(product.values, product.precision)
    )


def refine_small_eigenvalues(result: PCAResult, truncation: Truncation) -> PCAResult:
    """Complete a result that has a cross-product and explicit components."""
    matrix, product, max_rank = result.matrix, result.cross_product, result.max_rank
    assert product
    if product.is_gram:
        factor = _project_out_gram_vectors(result)
    elif _is_complement_small(result):
        factor = _factor_complement(result)
        max_rank = min(max_rank, len(result.eigenvalues) + len(factor))
    else:
        factor = compute_scatter_factor(
            product.values,
            product.precision,
            matrix.column_noise,
            matrix.compute_projected_products,
        )
        max_rank = min(max_rank, len(factor))
    result = result._replace(max_rank=max_rank, scatter_factor=factor)

    count, missing_sum = result.get_missing(truncation)
    svd = compute_graded_svd(factor, count, matrix.column_noise, result.components, missing_sum)
    result = result.append(svd.squared_values, svd.right_vectors)
    if result.is_complete(truncation):
        return result
    return result._replace(max_rank=len(result.eigenvalues))


def _project_out_gram_vectors(result: PCAResult) -> Array:
    """The combinations of the rows of Z that are orthogonal to the known Gram eigenvectors."""
    known_count, n_samples = result.gram_vectors.shape
    byte_count = 3 * 8 * (n_samples - known_count) * result.matrix.source.n_features
    require_memory(byte_count, "measuring the smallest variances")
    return result.matrix.combine_rows(extend_basis(result.gram_vectors, n_samples)[known_count:])


def _is_complement_small(result: PCAResult) -> bool:
    """Whether one cheap pass can measure every direction orthogonal to the known components.

    It squares them together, so the smallest column must not be lost beside their sum.
    """
    squares, total = result.matrix.column_sum_of_squares, result.matrix.total_sum_of_squares
    if 4 * (len(squares) - len(result.eigenvalues)) > len(squares):
        return False
    residual = max(total - result.eigenvalues.sum(), RESOLUTION * total)
    return bool(squares[squares > 0].min() > _MIN_COLUMN_RATIO * residual)


def _factor_complement(result: PCAResult) -> Array:
    """A factor of the scatter in those directions."""
    matrix, components = result.matrix, result.components
    directions = extend_basis(components, components.shape[1])[len(components) :]
    squares, cross = matrix.compute_projected_products(directions)
    coefficients = multiply(cross, components.T) / np.sqrt(result.eigenvalues)
    noise = FLOAT64.rank_tolerance * matrix.column_sum_of_squares
    noise = compute_uncorrelated_variances(directions, noise)
    factor = factor_schur_complement(squares, coefficients, noise)[1].get_factor()
    return multiply(factor, directions)
