"""Eigenfaces, and Fisherfaces of pixels on the brightness curve."""

from typing import NamedTuple

import numpy as np

from .._data.dense import DenseMatrix
from .._data.passes import compute_accurate_scatter, compute_moments
from .._linalg.orthogonalization import allocate_basis
from .._linalg.products import multiply
from .._native.types import SINGLE, Array, SplitMean
from .._solve.lda.solver import solve_fisher
from .._solve.pca.components import write_components
from .._solve.pca.problem import PCAProblem, Truncation
from .._solve.pca.solver import solve_pca
from .dct import DCTBasis
from .pixels import Shape
from .row_space import RowSpace

# For unknown image shapes: the gain on mean brightness. It is not 0, as it includes skin tone.
_BRIGHTNESS_GAIN = 0.2
# The ridge, as a fraction of the within-class scatter per degree of freedom. It is independent of
# the resolution and decreases as images are added.
_RIDGE = 0.5


class FaceComponents(NamedTuple):
    mean: Array
    components: Array  # one per row, by decreasing eigenvalue
    variance_ratios: Array  # of the total variance; for Fisherfaces, of the between-class variance


def fit_eigenfaces(data: DenseMatrix, n_components: int) -> FaceComponents:
    """Return up to `n_components` principal components (Turk and Pentland, 1991)."""
    result = solve_pca(PCAProblem(data), Truncation(n_components))
    components = allocate_basis(len(result.eigenvalues), data.n_features, data.precision.dtype)
    return FaceComponents(
        np.add(*result.matrix.statistics.means.get_mean()),
        write_components(result, components),
        result.eigenvalues / (result.matrix.total_sum_of_squares or 1),
    )


def fit_fisherfaces(data: DenseMatrix, shape: Shape | None, n_components: int) -> FaceComponents:
    """Return up to `n_components` discriminants (Belhumeur, Hespanha and Kriegman, 1997)."""
    pooled = compute_moments(DenseMatrix(data.values))
    mean = pooled.means.get_mean()
    if not pooled.column_sum_of_squares.any():
        return FaceComponents(np.add(*mean), np.empty((0, data.n_features), SINGLE), np.empty(0))
    components, ratios = (
        _fit_images(data, shape, n_components)
        if shape
        else _fit_flat_samples(data, mean, n_components)
    )
    return FaceComponents(np.add(*mean), components.astype(SINGLE, copy=False), ratios)


def _fit_images(data: DenseMatrix, shape: Shape, n_components: int) -> tuple[Array, Array]:
    assert data.class_indices is not None
    dct_basis = DCTBasis(shape)
    dct_coefficients = dct_basis.transform(data.values)
    coefficient_data = DenseMatrix(
        dct_coefficients.reshape(data.n_samples, -1), None, data.class_indices, data.classes
    )
    class_means = compute_moments(coefficient_data).means
    centered_means = class_means.center()[1]
    covariance = dct_basis.estimate_within_covariance(
        dct_coefficients, data.class_indices, centered_means
    )
    components, ratios = _solve_discriminants(
        covariance, centered_means, class_means.counts, n_components
    )
    return dct_basis.inverse_transform(components), ratios


def _fit_flat_samples(data: DenseMatrix, mean: SplitMean, n_components: int) -> tuple[Array, Array]:
    """Model illumination as a constant offset, since the image shape is unknown.

    Returns the discriminants of X M, where M attenuates each sample's mean. M is applied to the
    cross-products and the components, so that X stays uint8.
    """

    def attenuate_mean(matrix: Array, gain: float = _BRIGHTNESS_GAIN) -> Array:
        return np.asarray(matrix - (1 - gain) * matrix.mean(axis=1, keepdims=True))

    if data.n_samples >= data.n_features:
        means, within, _ = compute_accurate_scatter(data)
        within = attenuate_mean(attenuate_mean(within).T)
        centered_means = attenuate_mean(means.center()[1])
        components, ratios = _solve_with_ridge(within, centered_means, means.counts, n_components)
        return attenuate_mean(components), ratios
    brightness = multiply(data.values, np.full((data.n_features, 1), data.n_features**-0.5), mean)
    gram = (
        data.compute_gram(np.add(*mean))[0] - (1 - _BRIGHTNESS_GAIN**2) * brightness * brightness.T
    )
    row_space = RowSpace(data, np.add(*mean), gram, 1e-10 * gram.diagonal().max())
    means, within, _ = compute_accurate_scatter(row_space.coordinates)
    components, ratios = _solve_with_ridge(within, means.center()[1], means.counts, n_components)
    # M is applied twice: for the row space, and for the probe.
    return attenuate_mean(row_space.expand(components, SINGLE), _BRIGHTNESS_GAIN**2), ratios


def _solve_with_ridge(
    within: Array, centered_means: Array, counts: Array, n_components: int
) -> tuple[Array, Array]:
    # The floor keeps the ridge positive when the within-class scatter is zero.
    between_trace = np.einsum("c,cd,cd->", counts, centered_means, centered_means)
    ridge = _RIDGE * max(within.trace(), 1e-6 * between_trace) / max(counts.sum() - len(counts), 1)
    covariance = (within + ridge * np.eye(len(within))) / counts.sum()
    return _solve_discriminants(covariance, centered_means, counts, n_components)


def _solve_discriminants(
    covariance: Array, centered_means: Array, counts: Array, n_components: int
) -> tuple[Array, Array]:
    """Return the leading discriminants and their explained variance ratios."""
    between_factor = centered_means * np.sqrt(counts / counts.sum())[:, None]
    directions, eigenvalues, _ = solve_fisher(covariance, between_factor, len(counts) - 1)
    ratios = eigenvalues[:n_components] / (eigenvalues.sum() or 1)
    return directions[:n_components], ratios
