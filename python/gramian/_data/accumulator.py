"""The running scatter of a sequence of batches."""

from typing import Any, NamedTuple

import numpy as np

from .._linalg.precision import FLOAT64
from .._native.memory import require_memory
from .dense import DenseMatrix
from .labels import unite_classes
from .matrix import LocalMatrix
from .scatter import Scatter, Source, require_same_columns
from .sparse import SparseMatrix, stack_sparse
from .summary import MAX_SMALL_ORDER

_MIN_SAMPLES_PER_MERGE = 1024  # a merge costs as much as multiplying several hundred samples
_MEMORY_ADVICE = (
    "Exact results from batches need memory for min(n_samples, n_features) x n_features values. "
    "Reduce the features first, or pass a memory-mapped array to fit, which reads it in place"
)


class _Buffer(NamedTuple):
    """The first `length` of `batches`. The list is shared, and only ever appended to."""

    batches: list[LocalMatrix]
    length: int = 0
    sample_count: int = 0
    byte_count: int = 0

    def append(self, batch: LocalMatrix) -> _Buffer:
        batches, length, sample_count, byte_count = self
        if len(batches) == length:
            batches.append(batch)
        if batches[length] is not batch:  # a copy of this buffer has appended another
            batches = [*batches[:length], batch]
        sample_count += batch.n_samples
        return _Buffer(batches, length + 1, sample_count, byte_count + _count_bytes(batch))


class ScatterAccumulator(NamedTuple):
    """Immutable, so a rejected batch changes nothing.

    Batches are buffered until they are as large as the scatter. So small batches share one merge,
    and wide data stay samples, which are solved as `fit` solves them.
    """

    merged: Scatter | None = None
    buffer: _Buffer | None = None

    def add(self, batch: Source) -> ScatterAccumulator:
        try:
            if isinstance(batch, DenseMatrix | SparseMatrix) and self._can_buffer(batch):
                buffer = (self.buffer or _Buffer([])).append(_copy(batch))
                result = ScatterAccumulator(self.merged, buffer)
                if self._is_worth_merging(buffer.sample_count, batch.n_features, buffer.byte_count):
                    return ScatterAccumulator(result.compute_total())
                return result
            if self.merged or self.buffer:
                return ScatterAccumulator(self.compute_total().merge(batch))
            return ScatterAccumulator(Scatter.from_source(batch))
        except MemoryError as error:
            raise MemoryError(f"{error}. {_MEMORY_ADVICE}") from None

    def consolidate(self) -> tuple[ScatterAccumulator, Source]:
        """An equivalent accumulator, and its one source of all the batches."""
        if self.merged or not self.buffer:
            return ScatterAccumulator(total := self.compute_total()), total
        data = _concatenate(self.buffer)
        return ScatterAccumulator(None, _Buffer([]).append(data)), data

    def compute_total(self) -> Scatter:
        if self.buffer:
            data = _concatenate(self.buffer)
            return self.merged.merge(data) if self.merged else Scatter.from_source(data)
        if self.merged is None:
            raise ValueError("there are no batches")
        return self.merged

    def _is_worth_merging(self, n_samples: int, n_features: int, byte_count: int) -> bool:
        """A merge copies the scatter and every class mean, so it waits for as much data."""
        if n_samples < _MIN_SAMPLES_PER_MERGE or byte_count < 8 * n_features**2:
            return False
        return self.merged is None or n_samples >= len(self.merged.counts)

    def _can_buffer(self, batch: LocalMatrix) -> bool:
        """Whether the batch is small, and certain to raise no error when it is merged."""
        merged, buffer = self
        (n_samples, n_features), byte_count = batch.values.shape, _count_bytes(batch)
        if not n_samples or (batch.weights is not None and not batch.weights.any()):
            return False
        if self._is_worth_merging(n_samples, n_features, byte_count):
            return False
        limit = 1e50 if batch.precision == FLOAT64 else 1e12  # far from overflow of the variances
        if merged and not buffer and (merged.is_empty or np.abs(merged.means[0]).max() > limit):
            return False
        earlier = merged or (buffer.batches[0] if buffer else None)
        if not (_is_compatible(earlier, batch) if earlier else n_features > MAX_SMALL_ORDER):
            return False
        require_memory(
            2 * (byte_count + (buffer.byte_count if buffer else 0)), "keeping the samples"
        )
        values = batch.values.data if isinstance(batch, SparseMatrix) else batch.values
        magnitude = max(-float(values.min()), float(values.max())) if values.size else 0
        return magnitude == 0 or 1e-50 < magnitude < limit


def _is_compatible(earlier: Source, batch: LocalMatrix) -> bool:
    """Whether buffering keeps the batch's dtype and column names, and its labels can be merged."""
    require_same_columns(earlier, batch)
    if batch.precision != earlier.precision or (batch.column_labels and not earlier.column_labels):
        return False
    return _get_label_type(earlier.classes) == _get_label_type(batch.classes)


def _get_label_type(classes: Any) -> type | None:
    return None if classes is None else type(classes[0])


def _count_bytes(batch: LocalMatrix) -> int:
    """A sparse batch also counts its indices and its Python objects."""
    if type(batch) is SparseMatrix:
        return 12 * batch.entry_count + 4 * len(batch.values.indptr) + 1024
    return int(batch.values.nbytes)


def _copy(batch: LocalMatrix) -> LocalMatrix:
    weights = None if batch.weights is None else batch.weights.copy()
    metadata = weights, batch.class_indices, batch.classes, batch.column_labels
    return type(batch)(batch.values.copy(), *metadata)


def _concatenate(buffer: _Buffer) -> LocalMatrix:
    if len(batches := buffer.batches[: buffer.length]) == 1:
        return batches[0]
    weights = classes = class_indices = None
    if any(batch.weights is not None for batch in batches):
        weights = np.concatenate(
            [np.ones(b.n_samples) if b.weights is None else b.weights for b in batches]
        )
    if class_sets := [batch.classes for batch in batches if batch.classes is not None]:
        classes, index_maps = unite_classes(class_sets)
        class_indices = np.concatenate(
            [index_map[b.class_indices] for index_map, b in zip(index_maps, batches, strict=True)]
        )
    metadata = weights, class_indices, classes, batches[0].column_labels
    if all(isinstance(batch, DenseMatrix) for batch in batches):
        return DenseMatrix(np.concatenate([batch.values for batch in batches]), *metadata)
    return SparseMatrix(stack_sparse([batch.values for batch in batches]), *metadata)
