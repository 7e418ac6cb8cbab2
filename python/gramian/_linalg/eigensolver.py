"""The leading eigenpairs of a stored positive semidefinite matrix.

`sum_target` ends a result at the first eigenvalue that takes the sum past it. Costs are in float64
multiply-adds, at rates measured with bench/.

`seed` selects the start block of Lanczos. Pass the number of eigenvectors that were deflated or
shifted: the other copies of an eigenvalue are orthogonal to the block that found the first ones.
"""

import math

import numpy as np

from .._native import core
from .._native.memory import require_square
from .._native.types import Array, Eigenpairs
from .precision import FLOAT64, Precision
from .products import multiply

# An eigenvalue's error is a rounding of the largest, so one solve resolves only this ratio.
RESOLUTION = 1e-8
LANCZOS_BLOCK_SIZE = 8
_SUBMATRIX_ORDER = 128


def compute_leading_eigenpairs(
    matrix: Array,
    count: int,
    precision: Precision = FLOAT64,
    sum_target: float = math.inf,
    seed: int = 0,
) -> Eigenpairs:
    """Up to `count` eigenpairs. Those below `RESOLUTION` may be omitted."""
    order = len(matrix)
    if count == 0:
        return np.empty(0), np.empty((0, order))
    if lanczos_count := _select_lanczos_count(matrix, count, precision, sum_target):
        pairs = core.run_lanczos_on_matrix(
            matrix, lanczos_count, precision.residual_tolerance, int(0.6 * order), sum_target, seed
        )
        if pairs and len(eigenvalues := pairs[0]):
            resolvable_sum = matrix.trace() - RESOLUTION * eigenvalues[0]
            if len(eigenvalues) == count or eigenvalues.sum() > min(sum_target, resolvable_sum):
                return pairs
    require_square(order, "eigenproblem", copies=4)
    return core.compute_dense_eigenpairs(matrix, count, sum_target)


def compute_resolved_eigenpairs(
    matrix: Array,
    count: int,
    precision: Precision = FLOAT64,
    sum_target: float = math.inf,
    seed: int = 0,
) -> Eigenpairs:
    """Those of the leading eigenpairs that are above `RESOLUTION` times the largest."""
    diagonal = matrix.diagonal()
    if diagonal.min() < (threshold := RESOLUTION * diagonal.max()):
        # The m smallest eigenvalues sum to at most any m diagonal entries (Schur).
        count = min(count, int(np.count_nonzero(np.cumsum(np.sort(diagonal)) > threshold)))
    eigenvalues, eigenvectors = compute_leading_eigenpairs(
        matrix, count, precision, sum_target, seed
    )
    count = int(np.count_nonzero(eigenvalues > RESOLUTION * eigenvalues[:1]))
    return eigenvalues[:count], eigenvectors[:count]


def compute_next_eigenpairs(
    matrix: Array, known: Eigenpairs, count: int, precision: Precision, sum_target: float
) -> Eigenpairs:
    """Up to `count` resolved eigenpairs after the `known` ones. Zero rows are left out exactly."""
    order, known_count = len(matrix), len(known[0])
    if known_count and known[0][-1] < RESOLUTION * known[0][0]:
        return np.empty(0), np.empty((0, order))
    if known_count:  # shifting the known eigenvalues up separates them from any that tie
        matrix = matrix + multiply(known[1].T, known[0][0] * known[1])
        sum_target += known[0].sum() + known_count * known[0][0]
    nonzero = np.flatnonzero(matrix.diagonal() > 0)
    if len(nonzero) < order:
        matrix = matrix.take(nonzero, axis=0).take(nonzero, axis=1)
    count = min(known_count + count, len(matrix))
    eigenvalues, eigenvectors = compute_resolved_eigenpairs(
        matrix, count, precision, sum_target, seed=known_count
    )
    if len(nonzero) < order:
        compressed, eigenvectors = eigenvectors, np.zeros((len(eigenvectors), order))
        eigenvectors[:, nonzero] = compressed
    return eigenvalues[known_count:], eigenvectors[known_count:]


def _select_lanczos_count(
    matrix: Array, count: int, precision: Precision, sum_target: float
) -> int:
    """The number of eigenpairs to request from Lanczos; 0 if the dense solver is cheaper."""
    order = len(matrix)
    if sum_target == math.inf:
        return count if _is_lanczos_cheaper(order, count, precision) else 0
    if not _is_lanczos_cheaper(order, LANCZOS_BLOCK_SIZE, precision):
        return 0
    # By Cauchy-Schwarz, m eigenvalues sum to at most sqrt(m) times the Frobenius norm.
    trace = matrix.trace()
    normalized = matrix / trace
    min_count = (sum_target / trace) ** 2 / np.einsum("ij,ij->", normalized, normalized)
    # The smallest eigenvalue of a small principal submatrix estimates the noise floor.
    indices = slice(None, None, order // _SUBMATRIX_ORDER + 1)
    submatrix = np.ascontiguousarray(matrix[indices, indices])
    noise_floor = core.compute_dense_eigenpairs(submatrix, len(submatrix), math.inf)[0][-1]
    if noise_floor > 0:
        min_count = max(min_count, order - 2 * (trace - sum_target) / noise_floor)
    is_cheaper = _is_lanczos_cheaper(order, int(min_count) + 1, precision)
    return min(count, order // 6) if is_cheaper else 0


def _is_lanczos_cheaper(order: int, count: int, precision: Precision) -> bool:
    vector_count = core.estimate_lanczos_vectors(count, precision.residual_tolerance)
    step_cost = 3e6 + 17 * order**2 + 54 * order * vector_count
    check_cost = 2 * _estimate_dense_cost(vector_count, count)
    lanczos_cost = vector_count / LANCZOS_BLOCK_SIZE * step_cost + check_cost
    # Lanczos fails if the spectrum flattens before `count`, so it needs a margin.
    return lanczos_cost < 0.65 * _estimate_dense_cost(order, count)


def _estimate_dense_cost(order: float, count: int) -> float:
    """Reduction and eigenvalues, then each eigenvector: through two stages at large orders."""
    return order**2 * (600 + 0.85 * order + (1.4 if order < 2500 else 2.4) * count)
