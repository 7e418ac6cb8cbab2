"""Reject non-face images by their distance from face space (Turk and Pentland, 1991).

The distance is an angle, so it is independent of contrast. It is measured on an image's pattern:
the sum of the image and its mirror image, minus their mean and vertical gradient. That cancels most
side illumination.
"""

from typing import NamedTuple

import numpy as np

from .._data.blocks import L2_CACHE_SIZE, split_rows
from .._linalg.cholesky import PivotedCholesky
from .._linalg.products import compute_cross_product, compute_inverse_sqrt, multiply
from .._native.types import DOUBLE, SINGLE, Array
from .pixels import Shape

_COVERAGE = 0.8  # The basis grows until it captures this fraction of each subject's pattern energy.
_MARGIN = 0.3  # The cutoff, interpolated from the energy fraction of noise (0) to faces (1).
_MAX_IMAGES_PER_SUBJECT = 8  # averaged to estimate a subject's pattern
_SUBJECTS_PER_BATCH = 128


class FaceSpace(NamedTuple):
    basis: Array  # orthonormal rows
    min_energy_fraction: float  # of a pattern's squared norm that must lie in the space

    def contains(self, X: Array, shape: Shape | None) -> Array:
        """Whether each image may be a face. A constant image is not."""
        return np.asarray(
            (self._compute_energy_fractions(X, shape) >= self.min_energy_fraction)
            & (X.min(1) < X.max(1))
        )

    def extend(self, X: Array, shape: Shape | None, class_indices: Array) -> FaceSpace:
        """Return the space extended to cover these subjects."""
        order = np.argsort(class_indices, kind="stable")
        subject_indices = np.split(order, np.cumsum(np.bincount(class_indices))[:-1])
        basis = self.basis
        for start in range(0, len(subject_indices), _SUBJECTS_PER_BATCH):
            batch = subject_indices[start : start + _SUBJECTS_PER_BATCH]
            means = np.array(
                [X[indices[:_MAX_IMAGES_PER_SUBJECT]].mean(0, dtype=DOUBLE) for indices in batch]
            )
            basis = _extend_basis(basis, _compute_patterns(means, shape))
        sample = X[order[:: 1 + len(order) // 32]]
        median_fraction = float(
            np.median(FaceSpace(basis, 0)._compute_energy_fractions(sample, shape))
        )
        noise_fraction = len(basis) / basis.shape[1]
        min_fraction = min(
            noise_fraction + _MARGIN * (median_fraction - noise_fraction), 0.75 * median_fraction
        )
        return FaceSpace(basis, min(min_fraction, self.min_energy_fraction))

    def _compute_energy_fractions(self, X: Array, shape: Shape | None) -> Array:
        fractions = np.zeros(len(X))
        for block_slice in split_rows(X, 4 * L2_CACHE_SIZE) if len(self.basis) else ():
            coordinates = multiply(_compute_patterns(X[block_slice], shape), self.basis.T)
            fractions[block_slice] = np.einsum("ij,ij->i", coordinates, coordinates)
        return fractions


def fit_face_space(X: Array, shape: Shape | None, class_indices: Array) -> FaceSpace:
    """Return the space that covers these subjects."""
    return FaceSpace(np.empty((0, 0), SINGLE), 1.0).extend(X, shape, class_indices)


def _compute_patterns(X: Array, shape: Shape | None) -> Array:
    """Return unit-norm patterns, or zeros where only rounding error remains."""
    if shape:
        images, half_width = X.reshape(-1, *shape), (shape[1] + 1) // 2
        folded = np.add(images[..., :half_width], images[..., ::-1][..., :half_width], dtype=DOUBLE)
    else:
        folded = X[:, None].astype(DOUBLE)
    row_means = folded.mean(axis=2)
    ramp = np.arange(row_means.shape[1]) - (row_means.shape[1] - 1) / 2
    slopes = np.einsum("ij,j->i", row_means, ramp) / (np.square(ramp).sum() or 1)
    illumination = row_means.mean(axis=1, keepdims=True) + np.outer(slopes, ramp)
    folded -= illumination[..., None]
    patterns = folded.reshape(len(X), -1)
    squared_norms = np.einsum("ij,ij->i", patterns, patterns)
    squared_norms[squared_norms < 1e-20 * np.square(illumination).sum(axis=1)] = 0
    patterns *= compute_inverse_sqrt(squared_norms)[:, None]
    return patterns


def _extend_basis(basis: Array, patterns: Array) -> Array:
    """Greedily add the pattern with the largest residual until all reach `_COVERAGE`."""
    basis = basis.reshape(-1, patterns.shape[1])
    if len(basis):
        patterns = patterns - multiply(multiply(patterns, basis.T), basis)
    factor = PivotedCholesky(
        compute_cross_product(patterns.T), np.ones(len(patterns)), 1 - _COVERAGE
    )
    if not factor.rank:
        return basis
    new_vectors = multiply(factor.unwhiten(np.eye(factor.rank)), patterns)
    return np.vstack([basis, new_vectors.astype(SINGLE)])
