"""The cross-product of float32 data quantized to 16 bits, which is nearly twice as fast.

Stochastic rounding adds independent noise N to Z, and so Z.T @ N + N.T @ Z to the scatter. The Gram
matrix is the same with Z transposed. A subsample predicts whether the accuracy contract tolerates
that, and the computed eigenpairs decide.
"""

from typing import NamedTuple

import numpy as np

from ..._data.dense import DenseMatrix
from ..._data.passes import compute_moments
from ..._data.statistics import ScatterStatistics
from ..._linalg.precision import QUANTIZED
from ..._linalg.products import multiply
from ..._native import core
from ..._native.memory import require_square
from ..._native.types import SINGLE, Array
from .problem import CrossProduct, PCAProblem, PCAResult, QuantizationNoise, Truncation
from .spectrum_estimate import SpectrumEstimate, select_subsample

# The contract, less a tenth for other errors, and the standard errors that must fit within it.
_EIGENVALUE_TOLERANCE, _RESIDUAL_TOLERANCE, _STANDARD_ERRORS = 9e-5, 9e-6, 4
_TYPICAL_NOISE_RATIO = 8e-8  # noise variance over a variable's variance, in the worst chunk


class _NoiseBounds(NamedTuple):
    """Bounds on the variance of the noise in any one term of the cross-product."""

    along_eigenvectors: Array
    in_one_variable: float
    in_all_variables: float

    def bound_eigenvalue_errors(self, eigenvalues: Array, tie_counts: Array | float) -> Array:
        """Relative. Noise spreads m tied eigenvalues by sqrt(2 m) standard errors (Wigner)."""
        standard_errors = 2 * np.sqrt(self.along_eigenvectors / eigenvalues)
        return np.asarray(standard_errors * (_STANDARD_ERRORS + np.sqrt(2 * tie_counts)))

    def bound_residual(
        self, eigenvalues: Array, largest: float, total: float, is_gram: bool
    ) -> float:
        """The largest residual norm of a component: its expected value plus its spread."""
        along = self.along_eigenvectors
        expected = np.sqrt(eigenvalues * self.in_all_variables + total * along)
        deviation = np.sqrt(eigenvalues * self.in_one_variable) + np.sqrt(largest * along)
        # A Gram vector's residual is multiplied by Z.T / sqrt(eigenvalue) to give the component's.
        gain = np.sqrt(largest / eigenvalues) if is_gram else 1
        return float((gain * (expected + _STANDARD_ERRORS * deviation)).max())


def compute_quantized_product(problem: PCAProblem, is_gram: bool) -> CrossProduct | None:
    """None if the squares leave the range of float32."""
    data = problem.source
    assert isinstance(data, DenseMatrix)
    require_square(min(data.values.shape), "Gram matrix" if is_gram else "scatter matrix", copies=3)
    if is_gram:
        moments = compute_moments(data)
        gram = core.compute_quantized_gram(data.values, moments.means.origins[0], data.weights)
        if gram is None:
            return None
        noise = QuantizationNoise(gram[1], np.zeros(data.n_samples))
        return CrossProduct(problem.build_matrix(moments), gram[0], QUANTIZED, is_gram, noise)

    subsample = data.select_rows(select_subsample(data.n_samples))
    origin = subsample.accumulate_moments(data.precision).means.origins[0]
    if (scatter := core.compute_quantized_scatter(data.values, origin, data.weights)) is None:
        return None
    statistics = ScatterStatistics.from_sums(scatter[0], QUANTIZED)
    counts, origins, _ = statistics.means
    noise = QuantizationNoise(scatter[1], np.sqrt(counts) * (origins[0] - origin.astype(SINGLE)))
    matrix = problem.build_matrix(statistics)
    return CrossProduct(matrix, statistics.within, QUANTIZED, is_gram, noise)


def is_likely_to_meet_contract(
    spectrum: SpectrumEstimate, count: int, shape: tuple[int, int]
) -> bool:
    """The check of `meets_contract`, on the estimated first and last eigenvalue."""
    order, inner_dimension = sorted(shape)
    extremes = np.array([spectrum.leading[0], spectrum.estimate_eigenvalue(count, inner_dimension)])
    if spectrum.noise_floor * order < 10 * QUANTIZED.rounding_error:
        return False
    if extremes[1] < QUANTIZED.refinement_threshold / order:
        return False
    noise = _TYPICAL_NOISE_RATIO / inner_dimension
    along = noise * np.array([spectrum.max_diagonal, 1 / order])
    bounds = _NoiseBounds(along, noise * spectrum.max_diagonal, noise)
    residual = bounds.bound_residual(extremes, extremes[0], 1, is_gram=shape[1] > shape[0])
    error = bounds.bound_eigenvalue_errors(extremes, 2).max()
    return bool(residual < _RESIDUAL_TOLERANCE * extremes[0] and error < _EIGENVALUE_TOLERANCE)


def meets_contract(result: PCAResult, truncation: Truncation) -> bool:
    """Whether a result from a quantized cross-product is complete and accurate enough."""
    product, eigenvalues = result.cross_product, result.eigenvalues
    assert product
    assert product.noise
    if not (len(eigenvalues) and result.is_complete(truncation)):
        return False
    total = float(product.values.trace())
    residual = total - eigenvalues.sum()
    omitted_count = np.count_nonzero(product.values.diagonal()) - product.is_gram - len(eigenvalues)
    if omitted_count > 0 and residual < QUANTIZED.rounding_error * total:
        return False  # the residual would be mostly the components' own error

    vectors = result.gram_vectors if product.is_gram else result.components
    variances, shift = product.noise
    chunk_variances = multiply(np.square(vectors), variances.T)
    bounds = _NoiseBounds(chunk_variances.max(axis=1), variances.max(), variances.sum(axis=1).max())
    # The noise multiplies deviations from the origin, which exceed those from the mean.
    excess = float(np.square(shift).sum())
    gains = 1 + np.square(np.einsum("ij,j->i", vectors, shift)) / eigenvalues
    about_origin = gains * eigenvalues, eigenvalues[0] + excess, total + excess
    if bounds.bound_residual(*about_origin, product.is_gram) > _RESIDUAL_TOLERANCE * eigenvalues[0]:
        return False

    data = result.matrix.source
    assert isinstance(data, DenseMatrix)
    bias = max(data.values.shape) * chunk_variances.mean(axis=1) / eigenvalues  # from N.T @ N
    tolerances = _EIGENVALUE_TOLERANCE - bias
    tie_limits = np.outer([1 + _EIGENVALUE_TOLERANCE, 1 - _EIGENVALUE_TOLERANCE], eigenvalues)
    first_tied, end_tied = np.searchsorted(-eigenvalues, -tie_limits)
    tie_counts = np.asarray(end_tied - first_tied - 1, float)
    if (bounds.bound_eigenvalue_errors(eigenvalues / gains, tie_counts) > tolerances).any():
        return False
    # The last eigenvalue may tie with many that were omitted. If that could matter, measure it.
    max_tie_count = float(max(0, min(omitted_count, residual / eigenvalues[-1])))
    if bounds.bound_eigenvalue_errors(eigenvalues / gains, max_tie_count)[-1] <= tolerances[-1]:
        return True
    if product.is_gram:
        image = result.matrix.combine_rows(vectors[-1:])
    else:
        image = result.matrix.project(vectors[-1:], SINGLE)
    measured = np.square(image, dtype=float).sum()
    return bool(abs(measured / eigenvalues[-1] - 1) < _EIGENVALUE_TOLERANCE / 2)
