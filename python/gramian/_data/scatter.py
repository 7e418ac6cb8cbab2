"""`Scatter`: the sufficient statistics of a set of samples for PCA and LDA."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._linalg.precision import FLOAT32, FLOAT64, Precision, get_result_precision
from .._linalg.products import compute_cross_product, multiply
from .._native import core
from .._native.types import DOUBLE, Array
from .labels import unite_classes
from .matrix import DataMatrix
from .record import (
    RECORD_KEY,
    Record,
    add_header,
    decode_column_labels,
    encode_column_labels,
    export_class,
    require_supported_version,
)
from .statistics import ClassMeans, ScatterStatistics, Statistics
from .summary import Summary, merge_summaries, pool_summary, summarize
from .tables import as_feature_names, find_label_mismatch
from .weights import WeightSummary

_MEAN_KEYS = "scatter_counts", "scatter_origins", "scatter_offsets"
FIELDS_SINCE_VERSION_3 = {
    "scatter_factor": None,
    "scatter_uncertainty": None,
    "column_labels": None,
}

type Source = DataMatrix | Scatter  # what a model is fitted to


def _make_read_only(array: Array) -> Array:
    array.setflags(write=False)
    return array


@export_class
@dataclass(frozen=True, eq=False, repr=False)
class Scatter:
    """Class counts, class means and scatter matrices, computed by :func:`gramian.scatter`.

    Immutable, and stored by `gramian.save` or pickle. ``a + b`` is the scatter of both sets of
    samples, and ``sum`` works.

    Attributes
    ----------
    classes : ndarray of shape (c,) or None
        The sorted labels. None for unlabeled samples, which form one class.
    counts : ndarray of shape (c,)
        The number of samples, or their total weight, in each class.
    means : ndarray of shape (c, d)
    mean : ndarray of shape (d,)
    within, between, total : ndarray of shape (d, d)
        Sums of products of deviations, not divided by any count. within + between = total.
    feature_names : tuple of str or None
        The column names, if the samples came from a table.
    """

    classes: Array | None
    column_labels: tuple[Any, ...] | None
    summary: Summary
    weight_summary: WeightSummary
    precision: Precision  # of the samples

    def __post_init__(self) -> None:
        for array in (
            *self.statistics.means,
            self.statistics[1],
            self.summary.factor,
            self.classes,
        ):
            if array is not None:
                _make_read_only(array)

    @classmethod
    def from_source(cls, source: Source, summary: Summary | None = None) -> Scatter:
        """Summarize `source`, unless a fit has already computed its `summary`."""
        if isinstance(source, Scatter):
            return source
        if not source.weight_summary.nonzero_count:
            empty = np.empty((0, source.n_features))
            summary = Summary.from_factor(ClassMeans(np.empty(0), empty, empty), empty)
        names = None if source.column_labels is None else tuple(source.column_labels)
        summary = summary or summarize(source)
        return cls(source.classes, names, summary, source.weight_summary, source.precision)

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        return as_feature_names(self.column_labels)

    @property
    def statistics(self) -> Statistics:
        return self.summary.statistics

    @property
    def is_wide(self) -> bool:
        """Whether it holds only a factor. `within` then computes the d x d matrix."""
        return self.summary.is_wide

    @property
    def n_features(self) -> int:
        return int(self.means.shape[1])

    @property
    def is_empty(self) -> bool:
        return not self.weight_summary.nonzero_count

    @property
    def counts(self) -> Array:
        return self.statistics.means.counts

    @property
    def means(self) -> Array:
        return self.statistics.means.origins

    @cached_property
    def within(self) -> Array:
        if self.is_empty:
            return np.broadcast_to(0.0, (self.n_features, self.n_features))
        return _make_read_only(self.summary.compute_statistics().within)

    @cached_property
    def mean(self) -> Array:
        if self.is_empty:
            raise ValueError("the Scatter has no rows, or only rows of weight zero")
        return _make_read_only(self.statistics.means.pool().origins[0])

    @cached_property
    def between(self) -> Array:
        if self.is_empty:
            return self.within
        return _make_read_only(self.statistics.means.compute_between_scatter())

    @cached_property
    def total(self) -> Array:
        return self.within if len(self.counts) < 2 else _make_read_only(self.within + self.between)

    def compute_within_factor(self) -> Array:
        """R with R.T @ R = within, which also has the variances that `within` rounds away."""
        return self.summary.compute_factor()

    def pool_classes(self) -> Scatter:
        """The same samples as one class."""
        if self.classes is None or self.is_empty:
            return self
        return replace(self, classes=None, summary=pool_summary(self.summary))

    def merge(self, other: Source) -> Scatter:
        """The scatter of these samples and those of `other`."""
        require_same_columns(self, other)
        if not other.weight_summary.nonzero_count:
            return self
        if self.is_empty:
            return Scatter.from_source(other)
        if (self.classes is None) != (other.classes is None):
            raise ValueError("rows with labels cannot be merged with rows without")

        classes, class_indices = self.classes, None
        if self.classes is not None and other.classes is not None:
            classes, class_indices = unite_classes([self.classes, other.classes])
        operand = other.summary if isinstance(other, Scatter) else other
        return Scatter(
            classes,
            self.column_labels or (tuple(other.column_labels) if other.column_labels else None),
            merge_summaries(self.summary, operand, class_indices),
            self.weight_summary.merge(other.weight_summary),
            FLOAT32 if self.precision == other.precision == FLOAT32 else FLOAT64,
        )

    def __add__(self, other: Scatter) -> Scatter:
        return self.merge(other) if isinstance(other, Scatter) else NotImplemented

    def __radd__(self, other: int) -> Scatter:
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def to_record(self) -> Record:
        """The stored fields, which are also in the record of a model that can be continued."""
        factor = self.summary.factor
        return dict(zip(_MEAN_KEYS, self.statistics.means, strict=True)) | {
            "scatter_within": None if self.is_wide else self.within,
            "scatter_factor": _mix_rows(self.compute_within_factor()) if self.is_wide else factor,
            "scatter_uncertainty": self.summary.uncertainty,
            "n_features": self.n_features,
            **encode_column_labels(self.column_labels),
            "scatter_classes": self.classes,
            "scatter_rows": self.weight_summary.nonzero_count,
            "scatter_typical_weight": self.weight_summary.weighted_mean,
            "scatter_frequencies": self.weight_summary.is_integer,
            "scatter_single": self.statistics.precision != FLOAT64,
            "scatter_dtype": self.precision.dtype.name,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        def read_array(key: str) -> Any:  # arrays that came over a network may be unaligned
            return None if record[key] is None else np.require(record[key], DOUBLE, ["C", "A"])

        means, factor = ClassMeans(*map(read_array, _MEAN_KEYS)), read_array("scatter_factor")
        if (within := read_array("scatter_within")) is None:
            summary = Summary.from_factor(means, factor)
        else:
            precision = FLOAT32 if record["scatter_single"] else FLOAT64
            statistics = ScatterStatistics(means, within, precision)
            summary = Summary(statistics, factor, uncertainty=read_array("scatter_uncertainty"))
        return cls(
            record["scatter_classes"],
            decode_column_labels(record),
            summary,
            WeightSummary(
                nonzero_count=record["scatter_rows"],
                total=float(means.counts.sum()),
                weighted_mean=record["scatter_typical_weight"],
                is_integer=record["scatter_frequencies"],
            ),
            get_result_precision(np.dtype(record["scatter_dtype"])),
        )

    def __getstate__(self) -> dict[str, Any]:
        return {RECORD_KEY: add_header("Scatter", self.to_record())}

    def __setstate__(self, state: dict[str, Any]) -> None:
        require_supported_version(state[RECORD_KEY]["version"])
        vars(self).update(vars(self.from_record(FIELDS_SINCE_VERSION_3 | state[RECORD_KEY])))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        row_count = self.weight_summary.nonzero_count
        classes = "" if self.classes is None else f", {len(self.classes)} classes"
        return f"<Scatter of {row_count} rows, {self.n_features} features{classes}>"


def _mix_rows(factor: Array) -> Array:
    """A wide factor's rows are centered samples. Its principal axes keep only their scatter."""
    if not factor.any():
        return factor[:0]
    gram = compute_cross_product(factor.T)
    return multiply(core.compute_dense_eigenpairs(gram, len(gram), math.inf)[1], factor)


def require_same_columns(earlier: Source, later: Source) -> None:
    if earlier.n_features != later.n_features:
        raise ValueError(
            f"rows of {later.n_features} features cannot join rows of {earlier.n_features} features"
        )
    if mismatch := find_label_mismatch(earlier.column_labels, later.column_labels):
        expected, actual = mismatch
        raise ValueError(
            f"the columns differ: {actual!r} stands where earlier rows have {expected!r}"
        )
