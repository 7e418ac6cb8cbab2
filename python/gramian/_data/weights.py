"""The number of samples that a set of weights represents."""

from typing import NamedTuple, Self

import numpy as np

from .._native.types import Array

# Below this total, weighted squares may underflow. That is harmless in one batch among heavier.
MIN_TOTAL_WEIGHT = 1e-200


class WeightSummary(NamedTuple):
    """Weights that are all integers are frequencies. Any others are relative."""

    nonzero_count: int
    total: float
    weighted_mean: float  # sum(w**2) / sum(w), which unlike sum(w**2) does not underflow
    is_integer: bool

    @classmethod
    def from_weights(cls, weights: Array | None, n_samples: int) -> Self:
        if weights is None:
            return cls(n_samples, n_samples, 1.0, True)
        if not (total := float(weights.sum())):
            return cls(0, 0.0, 1.0, True)
        # Past 2**53 every float is an integer, whatever it represents.
        is_integer = bool(weights.max() < 2**53 and (weights == np.rint(weights)).all())
        weighted_mean = float(np.einsum("i,i->", weights / total, weights))
        return cls(int(np.count_nonzero(weights)), total, weighted_mean, is_integer)

    def merge(self, other: WeightSummary) -> WeightSummary:
        total = self.total + other.total
        return WeightSummary(
            self.nonzero_count + other.nonzero_count,
            total,
            self.total / total * self.weighted_mean + other.total / total * other.weighted_mean,
            self.is_integer and other.is_integer,
        )

    @property
    def effective_count(self) -> float:
        """The sum of frequencies, or else Kish's effective sample size, sum(w)**2 / sum(w**2)."""
        if 0 < self.total < MIN_TOTAL_WEIGHT:
            raise ValueError(f"sample_weight adds up to only {self.total:.0e}: rescale it")
        count = self.total if self.is_integer else self.total / self.weighted_mean
        return round(count) if abs(count - round(count)) < 1e-12 * count else count
