"""Samples with their labels and weights, and the passes that a fit can make over them.

Z denotes the samples minus their class means, each times the square root of its weight. An
`origin` is a point near the mean, or None for no centering. `scales` multiply the columns of Z. No
pass reads a sample of weight zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from .._linalg.precision import Precision, get_result_precision
from .._native.types import Array, DType, Eigenpairs, SplitMean
from .blocks import PROGRESS_STEP_SIZE, split_rows
from .statistics import ClassMeans, Moments, ScatterStatistics
from .weights import WeightSummary


@dataclass(frozen=True, eq=False)
class DataMatrix(ABC):
    """The passes that any storage provides. NaN and overflow in a sum are left to the caller."""

    values: Any
    weights: Array | None = None
    class_indices: Array | None = None  # into `classes`
    classes: Array | None = None
    column_labels: Sequence[Any] | None = None
    row_labels: Any = None  # a pandas index, for error messages
    row_offset: int = 0  # added to row indices in error messages
    show_progress: bool = False

    @property
    def n_samples(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    @property
    def class_count(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    @property
    def precision(self) -> Precision:
        """That of the stored values, and so of the results."""
        return get_result_precision(self.values.dtype)

    @property
    def has_byte_product(self) -> bool:
        """Whether cross-products are computed exactly, in 8-bit integers."""
        return False

    @cached_property
    def weight_summary(self) -> WeightSummary:
        return WeightSummary.from_weights(self.weights, self.n_samples)

    def _select_metadata(self, rows: slice | Array) -> dict[str, Any]:
        arrays = {"weights": self.weights, "class_indices": self.class_indices}
        return {name: array[rows].copy() for name, array in arrays.items() if array is not None}

    def combine_rows(self, coefficients: Array, origin: Array | None, out: Array) -> Array:
        """Add coefficients @ Z to `out`."""
        weights = np.ones(self.n_samples) if self.weights is None else self.weights
        if self.weights is not None:
            coefficients = coefficients * np.sqrt(weights)
        if origin is None:
            origin = np.zeros(self.n_features)
        else:  # coefficients that sum to zero center the rows exactly, whatever the origin
            coefficients = coefficients - np.outer(coefficients.sum(1), weights / weights.sum())
        self.add_row_combinations(coefficients, origin, out)
        return out

    def raise_not_finite(self) -> NoReturn:
        """Raise the error that explains a result that is not finite."""
        if index := self.find_nonfinite():
            row, column = index
            is_nan = np.isnan(self.values[row, column])
            name = column if self.column_labels is None else repr(self.column_labels[column])
            row += self.row_offset
            label = row if self.row_labels is None else self.row_labels.take([row]).tolist()[0]
            is_position = type(label) is int and label == row
            location = f"row {row}" if is_position else f"row {row} (index label {label!r})"
            raise ValueError(
                f"X contains {'NaN' if is_nan else 'infinity'} in {location}, column {name}: "
                f"drop that sample, or {'impute' if is_nan else 'replace'} the value"
            )
        raise ValueError(
            f"X is so large that the result overflows {self.precision.dtype}: rescale it"
        )

    @abstractmethod
    def accumulate_moments(self, precision: Precision) -> Moments: ...

    @abstractmethod
    def compute_gram(
        self, origin: Array | None, scales: Array | None = None, precision: Precision | None = None
    ) -> tuple[Array, Precision]:
        """Z @ Z.T, and the precision that it has."""

    @abstractmethod
    def add_row_combinations(self, coefficients: Array, origin: Array, out: Array) -> None:
        """out += coefficients @ (X - origin), in the dtype of `out`."""

    @abstractmethod
    def compute_projected_products(
        self, means: ClassMeans, directions: Array
    ) -> tuple[Array, Array]:
        """Y.T @ Y and Y.T @ Z in float64, where Y = Z @ directions.T.

        Projecting before squaring resolves variances far below the rounding error of Z.T @ Z.
        """

    @abstractmethod
    def compute_squared_residuals(
        self, mean: SplitMean, components: Array, scales: Array | None = None
    ) -> Array:
        """The squared distance of each row of Z from the span of orthonormal `components`."""

    @abstractmethod
    def find_nonfinite(self) -> tuple[int, int] | None:
        """The row and column of the first NaN or infinity."""

    @abstractmethod
    def differs_from(self, sample: Array) -> bool:
        """Whether any sample is not equal to this one."""


class LocalMatrix(DataMatrix):
    """Adds the passes that need the values to be readable in this process."""

    def split_rows(self) -> list[slice]:
        """The steps of a progress bar."""
        return split_rows(self.values, PROGRESS_STEP_SIZE)

    def select_rows(self, rows: slice | Array) -> LocalMatrix:
        return replace(self, values=self.values[rows], **self._select_metadata(rows))

    @abstractmethod
    def to_dense(self) -> Array:
        """The values as an ndarray, without a copy if they are one."""

    @abstractmethod
    def accumulate_scatter(self, precision: Precision) -> ScatterStatistics: ...

    def run_lanczos(
        self,
        origin: Array | None,
        scales: Array | None,
        precision: Precision,
        known: Array,
        count: int,
        sum_target: float,
        max_vectors: int,
    ) -> Eigenpairs | None:
        """Up to `count` eigenpairs of Z.T @ Z, orthogonal to the `known` eigenvectors.

        They end where their sum passes `sum_target`, or where `precision` resolves no more. None
        if they need more than `max_vectors` Lanczos vectors, or if the values are not in memory.
        """
        return None

    @abstractmethod
    def compute_squared_norms(self, origins: Array, scales: Array) -> Array:
        """Of each sample minus its class's origin, unweighted."""

    @abstractmethod
    def project(
        self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array | None = None
    ) -> Array:
        """(X - mean) @ matrix + bias. Raises ValueError if that is not finite."""

    @abstractmethod
    def classify(self, mean: SplitMean | None, matrix: Array, dtype: DType, bias: Array) -> Array:
        """The argmax of each row of that projection."""
