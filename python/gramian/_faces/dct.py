"""A truncated discrete cosine transform (DCT), and a prior on within-subject variation in it.

A few images underestimate a subject's variation, so the within-class scatter is augmented with
shifts, mirroring and illumination. In the DCT basis that needs no augmented copies of the images:

- A shift multiplies the coefficient matrix by a small matrix on the left or right.
- Mirroring negates the coefficients of odd horizontal frequency. If an image and its mirror image
  are equally likely, even and odd coefficients are uncorrelated.
- Illumination is smooth, so it adds variance to the lowest frequencies.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.blocks import split_rows
from .._data.dense import DenseMatrix
from .._data.passes import compute_accurate_scatter
from .._linalg.products import compute_cross_product, multiply
from .._native import core
from .._native.types import SINGLE, Array
from .pixels import Shape

SHIFT_DIRECTIONS = (-1, 0), (1, 0), (0, -1), (0, 1)
_MAX_COEFFICIENTS = 768  # Higher frequencies are not robust to shifts. Also bounds the solve.
_SHIFT_FRACTION = 1 / 32  # of a side, in each of four directions: the expected alignment error
_ASYMMETRY_FRACTION = 0.5  # of the odd part of a class mean, attributed to pose and illumination
_NOISE_FRACTION = 0.002  # of the total shift variance, added to every coefficient
# Illumination variances per pixel, in squared levels of the brightness curve: constant, vertical
# gradient, odd horizontal frequencies (side light) and even horizontal frequencies (front light).
_EXPOSURE, _TOP_LIGHT, _SIDE_LIGHT, _FRONT_LIGHT = 2000, 100, 100, 6
_SHADOW_BANDWIDTH = 4  # Shadows have vertical edges, so they reach higher horizontal frequencies.


class DCTBasis:
    """The lowest frequencies of the orthonormal two-dimensional DCT."""

    def __init__(self, shape: Shape) -> None:
        self._shape = height, width = shape
        x_count = min(
            width, max(1, round(math.sqrt(_MAX_COEFFICIENTS * width / height))), _MAX_COEFFICIENTS
        )
        y_count = min(height, _MAX_COEFFICIENTS // x_count)
        self._y_basis = _build_dct_matrix(height, y_count)
        self._x_basis = _build_dct_matrix(width, x_count)

    def transform(self, X: Array) -> Array:
        """Return the coefficients of flattened images, of shape (n, vertical, horizontal)."""
        out = np.empty((len(X), len(self._y_basis), len(self._x_basis)), SINGLE)
        for block_slice in split_rows(X):
            images = X[block_slice].reshape(-1, *self._shape)
            out[block_slice] = _multiply_both_sides(self._y_basis, images, self._x_basis)
        return out

    def inverse_transform(self, coefficients: Array) -> Array:
        """Return the flattened images that have these flattened coefficients."""
        grids = coefficients.reshape(-1, len(self._y_basis), len(self._x_basis))
        return _multiply_both_sides(self._y_basis.T, grids, self._x_basis.T).reshape(len(grids), -1)

    def estimate_within_covariance(
        self, coefficients: Array, class_indices: Array, centered_means: Array
    ) -> Array:
        """Return the within-class covariance, including the prior terms."""
        n_samples, y_count, x_count = coefficients.shape
        counts = np.bincount(class_indices)
        indices = np.arange(y_count * x_count).reshape(y_count, x_count)
        covariance, shift_variance = np.zeros((indices.size, indices.size)), 0.0
        for parity, shift_scatter in enumerate(self._compute_shift_scatters(coefficients)):
            parity_indices = indices[:, parity::2].ravel()
            parity_part = coefficients[..., parity::2].reshape(n_samples, -1)
            data = DenseMatrix(parity_part, None, class_indices, counts)
            scatter = compute_accurate_scatter(data).within + shift_scatter
            if parity:
                weighted_means = centered_means[:, parity_indices] * np.sqrt(counts)[:, None]
                scatter += _ASYMMETRY_FRACTION * compute_cross_product(weighted_means)
            covariance[np.ix_(parity_indices, parity_indices)] = scatter / n_samples
            shift_variance += shift_scatter.trace() / (4 * n_samples)
        covariance[indices, indices] += (
            _NOISE_FRACTION * shift_variance + self._compute_illumination_variances()
        )
        return covariance

    def _compute_shift_scatters(self, coefficients: Array) -> list[Array]:
        """Return the scatter of the four shift differences, for even and any odd frequencies."""
        y_basis, x_basis = self._y_basis, self._x_basis
        operators = [
            (_build_shift_operator(y_basis, s), _build_shift_operator(x_basis, s))
            for s in (-_SHIFT_FRACTION, _SHIFT_FRACTION)
        ]
        scatters: list[Any] = [0] * min(2, len(x_basis))
        for block_slice in split_rows(coefficients.reshape(len(coefficients), -1)):
            block = coefficients[block_slice]
            differences = np.concatenate(
                [d for left, right in operators for d in (left @ block, block @ right.T)]
            )
            for parity in range(len(scatters)):
                parity_part = differences[..., parity::2].reshape(len(differences), -1)
                scatters[parity] += core.compute_gram(parity_part.T, SINGLE)[0]
        return scatters

    def _compute_illumination_variances(self) -> Array:
        vertical, horizontal = np.indices((len(self._y_basis), len(self._x_basis)))
        variances = np.where(horizontal % 2, _SIDE_LIGHT, _FRONT_LIGHT) / (
            (1 + vertical**2) * (1 + (horizontal / _SHADOW_BANDWIDTH) ** 2)
        )
        variances[0, 0], variances[1:2, 0] = _EXPOSURE, _TOP_LIGHT
        return np.asarray(variances * math.prod(self._shape))


def generate_shifted_copies(X: Array, shape: Shape) -> Iterator[Array]:
    """Yield X, then X shifted in each of `SHIFT_DIRECTIONS` by a whole number of pixels."""
    yield X
    (height, width) = shape
    (row_shift, column_shift) = (round(_SHIFT_FRACTION * side) for side in shape)
    padded = np.pad(
        X.reshape(-1, *shape),
        [(0, 0), (row_shift, row_shift), (column_shift, column_shift)],
        "symmetric",
    )
    for vertical, horizontal in SHIFT_DIRECTIONS:
        y, x = row_shift * (1 + vertical), column_shift * (1 + horizontal)
        yield padded[:, y : y + height, x : x + width].reshape(X.shape)


def _build_dct_matrix(side: int, count: int, shift: float = 0) -> Array:
    """Return the first `count` DCT vectors as rows, shifted by `shift` times `side`."""
    basis = np.cos(np.pi * np.outer(np.arange(count), (np.arange(side) + 0.5) / side + shift))
    basis[1:] *= math.sqrt(2)
    return np.asarray(basis / math.sqrt(side), SINGLE)


def _build_shift_operator(basis: Array, shift: float) -> Array:
    """Return the map from coefficients to their change under a shift with reflected edges."""
    count, side = basis.shape
    return multiply(basis, (_build_dct_matrix(side, count, shift) - basis).T, dtype=SINGLE)


def _multiply_both_sides(left: Array, stack: Array, right: Array) -> Array:
    """left @ matrix @ right.T for each matrix of a stack, as two large products."""
    for factor in right, left:
        product = multiply(stack.reshape(-1, stack.shape[2]), factor.T, dtype=SINGLE)
        stack = product.reshape(len(stack), -1, len(factor)).transpose(0, 2, 1)
    return stack
