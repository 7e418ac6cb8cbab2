"""The inputs and the result of the PCA solver. All are immutable.

Eigenvalues are those of Z.T @ Z: sums of squares, not yet divided by a sample count.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from ..._data.centered import CenteredMatrix
from ..._data.dense import DenseMatrix
from ..._data.matrix import DataMatrix
from ..._data.passes import compute_moments
from ..._data.scatter import Source
from ..._data.statistics import Statistics
from ..._linalg.eigensolver import compute_leading_eigenpairs
from ..._linalg.precision import Precision
from ..._linalg.products import compute_uncorrelated_variances
from ..._native.types import Array, Eigenpairs


class MissedEigenvalueError(np.linalg.LinAlgError):
    """A stage found an eigenvalue that an earlier one should have found."""


class PCAProblem(NamedTuple):
    source: Source
    center: bool = True
    scale: bool = False

    @property
    def data(self) -> DataMatrix | None:
        """The rows that Lanczos and the Gram solver read. A d x d scatter has none."""
        if isinstance(self.source, DataMatrix):
            return self.source
        return DenseMatrix(self.source.compute_within_factor()) if self.source.is_wide else None

    def compute_matrix(self, precision: Precision | None = None) -> CenteredMatrix:
        """Z, after a pass for the mean and the column sums of squares if one is needed."""
        if isinstance(self.source, DataMatrix):
            return self.build_matrix(compute_moments(self.source, precision))
        return self.build_matrix(self.source.statistics)

    def build_matrix(self, statistics: Statistics) -> CenteredMatrix:
        return CenteredMatrix(self.source, statistics, self.center, self.scale)


class Truncation(NamedTuple):
    """Stop at `component_count` components, or once they exceed `variance_fraction`."""

    component_count: int
    variance_fraction: float | None = None


class QuantizationNoise(NamedTuple):
    variance_bounds: Array  # for each chunk of the inner dimension, and each variable
    origin_shift: Array  # from the origin of quantization to the mean, times sqrt(n_samples)


class CrossProduct(NamedTuple):
    """The scatter Z.T @ Z, or the Gram matrix Z @ Z.T. Their nonzero eigenvalues are equal."""

    matrix: CenteredMatrix
    values: Array
    precision: Precision
    is_gram: bool
    noise: QuantizationNoise | None = None

    def count_accurate(self, pairs: Eigenpairs, margin: float = 1) -> int:
        """The number of eigenpairs before the first that the rounding error puts in doubt."""
        (eigenvalues, eigenvectors), diagonal = pairs, self.values.diagonal()
        threshold = margin * self.precision.refinement_threshold
        if not len(eigenvalues) or eigenvalues[-1] >= threshold * diagonal.max():
            return len(eigenvalues)
        limits = threshold * compute_uncorrelated_variances(eigenvectors, diagonal)
        return int(np.argmin([*(eigenvalues >= limits), False]))

    def count_certain(self, eigenvalues: Array) -> int:
        """The number of leading eigenvalues that no omitted direction can exceed.

        A direction in doubt may have more variance than it appears to. Adding the rounding error
        to the diagonal gives an upper bound on every eigenvalue.
        """
        diagonal = self.values.diagonal()
        error, threshold = self.precision.rounding_error, self.precision.refinement_threshold
        if not len(eigenvalues) or eigenvalues[-1] >= threshold * diagonal.max():
            return len(eigenvalues)
        upper = self.values + np.diag(error * diagonal)
        bounds, _ = compute_leading_eigenpairs(upper, len(eigenvalues), self.precision)
        is_certain = bounds <= (1 + error / threshold) * eigenvalues[: len(bounds)]
        return int(np.argmin([*is_certain, False]))


class PCAResult(NamedTuple):
    """The leading eigenpairs found so far. A stage takes one result and returns a longer one."""

    matrix: CenteredMatrix
    eigenvalues: Array  # positive, descending
    components: Array  # float64 rows. The Gram solver leaves later ones implicit in `gram_vectors`
    gram_vectors: Array
    max_rank: int
    cross_product: CrossProduct | None = None
    scatter_factor: Array | None = None  # has Z's residual, if refinement computed one

    @classmethod
    def start(
        cls,
        matrix: CenteredMatrix,
        cross_product: CrossProduct | None = None,
        known: Self | None = None,
    ) -> Self:
        """A result for `matrix` with only the `known` eigenpairs."""
        if known:
            return known._replace(matrix=matrix, cross_product=cross_product)
        source = matrix.source
        max_rank = min(
            int(np.count_nonzero(matrix.column_sum_of_squares)),
            source.weight_summary.nonzero_count - matrix.is_centered,
        )
        empty = np.empty((0, source.n_features))
        return cls(matrix, np.empty(0), empty, empty, max_rank, cross_product)

    def get_missing(self, truncation: Truncation) -> tuple[int, float]:
        """The most eigenvalues still to find, and the sum that they must pass to end sooner."""
        count = min(truncation.component_count, self.max_rank) - len(self.eigenvalues)
        if (fraction := truncation.variance_fraction) is None:
            return count, math.inf
        # A fraction that is met only to within rounding does not count as exceeded.
        fraction += min(2 * self.matrix.source.precision.rounding_error, (1 - fraction) / 2)
        return count, fraction * self.matrix.total_sum_of_squares - float(self.eigenvalues.sum())

    def is_complete(self, truncation: Truncation) -> bool:
        missing_count, missing_sum = self.get_missing(truncation)
        return missing_count <= 0 or missing_sum < 0

    def count_acceptable(self, pairs: Eigenpairs) -> int:
        """How many of the next eigenpairs of `cross_product` meet the accuracy contract."""
        assert self.cross_product
        count = self.cross_product.count_accurate(pairs)
        eigenvalues = np.concatenate([self.eigenvalues, pairs[0][:count]])
        if len(eigenvalues) >= self.max_rank:
            return count
        return max(self.cross_product.count_certain(eigenvalues) - len(self.eigenvalues), 0)

    def append(self, eigenvalues: Array, components: Array) -> Self:
        """Raises MissedEigenvalueError if the order is wrong by more than the error of a tie."""
        eigenvalues = np.concatenate([self.eigenvalues, eigenvalues])
        if (eigenvalues[1:] > eigenvalues[:-1]).any():
            eigenvalues = _sort_tied_eigenvalues(eigenvalues, self.matrix.source.precision)
        if len(self.eigenvalues):
            components = np.concatenate([self.components, components])
        return self._replace(eigenvalues=eigenvalues, components=components)


def _sort_tied_eigenvalues(eigenvalues: Array, precision: Precision) -> Array:
    """Sort the values alone, if each then still matches the component at its index."""
    descending = -np.sort(-eigenvalues)
    # The error that the accuracy contract allows, for each of two values.
    errors = (
        1e3 * precision.residual_tolerance * descending + precision.rounding_error * descending[0]
    )
    is_mismatched = np.abs(descending - eigenvalues) > 2 * np.minimum(errors, 1e-4 * descending)
    if is_mismatched.any():
        index = int(is_mismatched.argmax())
        raise MissedEigenvalueError(
            f"the solver found the eigenvalue {descending[index]:.9g} after the smaller "
            f"{eigenvalues[index]:.9g}, so component {index} is wrong: fit again with more "
            "components, or with X in float64"
        )
    return descending
