"""Block Lanczos on the data, which forms no cross-product."""

from ..._linalg.products import compute_uncorrelated_variances
from .problem import PCAResult, Truncation
from .residual import detect_rank


def solve_lanczos(result: PCAResult, truncation: Truncation, max_vectors: int) -> PCAResult | None:
    """Complete `result`, or return None if a run needs more than `max_vectors` Lanczos vectors.

    Each run resolves a few orders of magnitude, and the next one deflates its components.
    """
    matrix = result.matrix
    while not result.is_complete(truncation):
        count, missing_sum = result.get_missing(truncation)
        if truncation.variance_fraction is not None:
            count = min(count, max_vectors // 3)
        pairs = matrix.run_lanczos(result.components, count, missing_sum, max_vectors)
        if pairs is None or not len(pairs[0]):
            return None
        eigenvalues, components = pairs
        if (eigenvalues <= compute_uncorrelated_variances(components, matrix.column_noise)).any():
            return None
        result = result.append(eigenvalues, components)
        if len(eigenvalues) < count:
            result = detect_rank(result, truncation)
    return result
