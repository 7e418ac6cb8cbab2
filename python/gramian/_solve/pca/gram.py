"""PCA from the n x n Gram matrix Z @ Z.T. components.py turns its eigenvectors into components."""

import numpy as np

from ..._linalg.eigensolver import compute_next_eigenpairs
from ..._linalg.precision import Precision
from ..._linalg.products import multiply
from ..._native.memory import require_square
from .components import MIN_ORTHOGONAL_RATIO
from .problem import CrossProduct, PCAProblem, PCAResult, Truncation


def compute_gram(problem: PCAProblem, precision: Precision) -> CrossProduct:
    """One pass finds the mean, and a second the Gram matrix."""
    assert problem.data
    require_square(problem.data.n_samples, "Gram matrix", copies=2)
    matrix = problem.compute_matrix(precision)
    return CrossProduct(matrix, *matrix.compute_gram(precision), is_gram=True)


def solve_gram(gram: CrossProduct, truncation: Truncation, known: PCAResult | None) -> PCAResult:
    """Extend `known` by the eigenpairs that `gram` resolves."""
    result = PCAResult.start(gram.matrix, gram, known)
    if result.is_complete(truncation):
        return result
    known_values, known_vectors = result.eigenvalues, result.gram_vectors
    if len(known_vectors) < len(known_values):  # another solver found them, as components
        known_vectors = gram.matrix.project(result.components)
        known_vectors /= np.linalg.norm(known_vectors, axis=1, keepdims=True)
    count, missing_sum = result.get_missing(truncation)
    eigenvalues, vectors = compute_next_eigenpairs(
        gram.values, (known_values, known_vectors), count, gram.precision, missing_sum
    )
    if len(known_values):
        # Components Z.T @ u are orthogonal only if the vectors u are so under the Gram matrix.
        is_large = known_values > MIN_ORTHOGONAL_RATIO * known_values[0]
        images = multiply(known_vectors[is_large] / known_values[is_large, None], gram.values)
        vectors -= multiply(multiply(vectors, images.T), known_vectors[is_large])
    count = result.count_acceptable((eigenvalues, vectors))
    vectors = vectors[:count]
    vectors = np.concatenate([known_vectors, vectors]) if len(known_values) else vectors
    result = result._replace(gram_vectors=vectors)
    return result.append(eigenvalues[:count], result.components[:0])
