"""A rough spectrum from a subsample. It affects only the plan, never the accuracy of a result.

The subsample takes rows of tall data and columns of wide data. So `order` is that of the smaller
cross-product, and `inner_dimension` the number of terms in each of its entries.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._data.dense import DenseMatrix
from ..._native import core
from ..._native.types import Array

SUBSAMPLE_SIZE = 128  # must be well below the order


class SpectrumEstimate(NamedTuple):
    """A few large eigenvalues above a flat noise floor, all as fractions of the total."""

    leading: Array
    noise_floor: float
    max_diagonal: float  # of the cross-product
    order: int

    def estimate_eigenvalue(self, count: int, inner_dimension: int) -> float:
        """The last of `count` eigenvalues. Past the leading ones, the lower edge of the noise."""
        if 0 < count <= len(self.leading):
            return float(self.leading[count - 1])
        return self.noise_floor * (1 - math.sqrt(self.order / inner_dimension)) ** 2

    def estimate_residual(self, count: int) -> float:
        return float(
            self.noise_floor * self.order + (self.leading[count:] - self.noise_floor).sum()
        )

    def estimate_component_count(self, variance_fraction: float) -> float:
        """Of components that leave twice the residual of this fraction: erring low is cheaper."""
        sums, target = np.cumsum(self.leading), 1 - 2 * (1 - variance_fraction)
        if sums[-1] > target or not self.noise_floor:
            return int(np.searchsorted(sums, target)) + 1
        return float(len(sums) + (target - sums[-1]) / self.noise_floor)


def select_subsample(inner_dimension: int) -> slice:
    stride = inner_dimension // SUBSAMPLE_SIZE | 1  # an odd stride avoids common periods
    return slice(0, SUBSAMPLE_SIZE * stride, stride)


def estimate_spectrum(data: DenseMatrix) -> SpectrumEstimate | None:
    """None if the subsample has too little weight or variance, or is not finite."""
    order, inner_dimension = sorted(data.values.shape)
    indices = select_subsample(inner_dimension)
    if data.n_features > data.n_samples:
        subsample = replace(data, values=data.values[:, indices])
        means, product, _ = subsample.accumulate_scatter(data.precision)
        diagonal = subsample.compute_squared_norms(means.origins, np.ones(len(product)))
        diagonal = diagonal if data.weights is None else diagonal * data.weights
    else:
        subsample = data.select_rows(indices)
        means, diagonal, _ = subsample.accumulate_moments(data.precision)
        product, _ = subsample.compute_gram(means.origins[0])
    if not 1e-30 < (total := float(product.trace())) < 1e30:
        return None
    if (rank := int(np.count_nonzero(product.diagonal())) - 1) < SUBSAMPLE_SIZE // 4:
        return None
    eigenvalues = core.compute_dense_eigenpairs(product / total, rank, math.inf)[0]
    # Equal variances spread a sample's eigenvalues over a known band (Marchenko and Pastur).
    lower_edge, upper_edge = ((math.sqrt(order / rank) + sign) ** 2 for sign in (-1, 1))
    floor = max(float(eigenvalues[-1]), 0) / lower_edge
    leading = floor + np.maximum(eigenvalues - floor * upper_edge, 0)
    return SpectrumEstimate(leading, floor, float(diagonal.max()) / total, order)
