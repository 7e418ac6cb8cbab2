"""PCA from the d x d scatter Z.T @ Z, whose eigenvectors are the components."""

import numpy as np

from ..._data.passes import compute_scatter
from ..._data.scatter import Scatter
from ..._linalg.eigensolver import RESOLUTION, compute_next_eigenpairs
from ..._linalg.orthogonalization import orthonormalize
from ..._linalg.precision import Precision
from ..._linalg.products import compute_cross_product, multiply, scale_symmetrically
from .problem import CrossProduct, PCAProblem, PCAResult, Truncation


def compute_covariance(problem: PCAProblem, precision: Precision) -> CrossProduct:
    """One pass finds the mean and the scatter. A `Scatter` has them already."""
    source = problem.source
    statistics = (
        source.summary.compute_statistics()
        if isinstance(source, Scatter)
        else compute_scatter(source, precision)
    )
    matrix, values = problem.build_matrix(statistics), statistics.within
    if not problem.center:
        counts, origins, _ = statistics.means
        values = values + compute_cross_product(np.sqrt(counts) * origins)
    if matrix.scales is not None:
        values = scale_symmetrically(values, matrix.scales)
    return CrossProduct(matrix, values, statistics.precision, is_gram=False)


def solve_covariance(
    scatter: CrossProduct, truncation: Truncation, known: PCAResult | None
) -> PCAResult:
    """Extend `known` by the eigenpairs that `scatter` resolves."""
    result = PCAResult.start(scatter.matrix, scatter, known)
    if result.is_complete(truncation):
        return result
    count, missing_sum = result.get_missing(truncation)
    known_pairs = result.eigenvalues, result.components
    eigenvalues, components = compute_next_eigenpairs(
        scatter.values, known_pairs, count, scatter.precision, missing_sum
    )
    diagonal = scatter.values.diagonal()
    if len(eigenvalues) and diagonal[diagonal > 0].min() < RESOLUTION * diagonal.max():
        # One power iteration makes each entry of a component accurate relative to its column.
        components = multiply(components / eigenvalues[:, None], scatter.values)
        components = orthonormalize(components, result.components)
    count = result.count_acceptable((eigenvalues, components))
    return result.append(eigenvalues[:count], components[:count])
