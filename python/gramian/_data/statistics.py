"""The results of one pass over the samples. Unlabeled samples form one class."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._linalg.precision import Precision, get_coarser
from .._linalg.products import compute_cross_product
from .._native import core
from .._native.memory import require_square
from .._native.types import Array, SplitMean


class ClassMeans(NamedTuple):
    """Each class's total weight, and its mean as origin + offset."""

    counts: Array
    origins: Array
    offsets: Array

    def get_mean(self, class_index: int = 0) -> SplitMean:
        return self.origins[class_index], self.offsets[class_index]

    def select(self, class_indices: Array) -> ClassMeans:
        return ClassMeans(*(array[class_indices] for array in self))

    def center(self, priors: Array | None = None) -> tuple[SplitMean, Array]:
        """The mean of the class means, by default that of all samples, and each one minus that."""
        priors = self.counts / self.counts.sum() if priors is None else priors
        origin, offset = self.get_mean(int(priors.argmax()))
        differences = (self.origins - origin) + (self.offsets - offset)
        shift = np.einsum("c,cd->d", priors, differences)
        return (origin, offset + shift), differences - shift

    def merge(
        self, other: ClassMeans, class_indices: Sequence[Array] | None = None
    ) -> tuple[ClassMeans, Array]:
        """The means of both sample sets, and D: the merge adds D.T @ D to their scatters.

        `class_indices` maps each side's classes into their union.
        """
        class_count = len(self.counts)
        if class_indices:
            class_count = max(int(indices.max()) for indices in class_indices) + 1
        *means, differences = core.merge_class_means(
            self, other, class_indices or (None, None), class_count
        )
        return ClassMeans(*means), differences

    def pool(self) -> ClassMeans:
        """The samples as one class."""
        origin, offset = self.center()[0]
        mean = origin + offset  # an origin is the mean to within one rounding
        return ClassMeans(
            self.counts.sum(keepdims=True), mean[None], (origin - mean + offset)[None]
        )

    def compute_between_factor(self) -> Array:
        """F, where F.T @ F is the between-class scatter."""
        return np.asarray(self.center()[1] * np.sqrt(self.counts)[:, None])

    def compute_between_scatter(self) -> Array:
        require_square(self.origins.shape[1], "scatter matrix")
        return compute_cross_product(self.compute_between_factor())


class Moments(NamedTuple):
    """Class means, and the diagonal of the within-class scatter."""

    means: ClassMeans
    column_sum_of_squares: Array
    precision: Precision  # of the arithmetic


class ScatterStatistics(NamedTuple):
    """Class means, and the d x d within-class scatter."""

    means: ClassMeans
    within: Array
    precision: Precision  # of the arithmetic

    @classmethod
    def from_sums(cls, sums: core.Sums, precision: Precision) -> Self:
        return cls(ClassMeans(*sums[:3]), sums[3], precision)

    @property
    def column_sum_of_squares(self) -> Array:
        return self.within.diagonal()

    def merge(self, other: Self) -> Self:
        """The statistics of both sample sets, which have the same classes."""
        means, differences = self.means.merge(other.means)
        return self.add(other, means, differences)

    def add(self, other: Self, means: ClassMeans, differences: Array) -> Self:
        """The same, given the result of `ClassMeans.merge`."""
        within = self.within + other.within
        if len(differences):
            core.add_row_combinations(
                differences.T, differences, np.zeros(len(within)), None, within
            )
        return type(self)(means, within, get_coarser(self.precision, other.precision))


type Statistics = Moments | ScatterStatistics
