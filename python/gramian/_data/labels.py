"""Class labels of any kind, as sorted classes and a class index for each sample."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .._native.types import DOUBLE, Array
from .tables import convert_labels, is_column


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label)
    except TypeError:  # pandas.NA
        return True


def _raise_missing(missing: Array) -> None:
    if missing.any():
        raise ValueError(f"y contains NaN or a missing label in row {missing.argmax()}")


def _encode_objects(y: Array) -> tuple[Array, Array]:
    labels = y.tolist()
    try:
        distinct = dict.fromkeys(labels)
        if any(map(_is_missing, distinct)):
            _raise_missing(np.array([_is_missing(label) for label in labels]))
        index_of = {label: index for index, label in enumerate(sorted(distinct))}
    except TypeError as error:
        raise TypeError(f"the labels in y cannot be put in order: {error}") from None
    classes = np.fromiter(index_of, object, len(index_of)).astype(y.dtype)
    return classes, np.fromiter(map(index_of.__getitem__, labels), np.intp, len(labels))


def _encode_array(y: Array) -> tuple[Array, Array]:
    if y.dtype.kind in "OUST" or (y.dtype.kind in "iub" and len(y) < 32):
        return _encode_objects(y)
    if y.dtype.kind in "iub":
        minimum, maximum = int(y.min()), int(y.max())
        if maximum - minimum <= 4 * len(y) and maximum < 2**63:  # counting is faster than sorting
            indices = np.subtract(y, minimum, dtype=np.intp, casting="unsafe")
            is_used = np.bincount(indices) > 0
            if not is_used.all():
                indices = (np.cumsum(is_used, dtype=np.intp) - 1)[indices]
            return (np.flatnonzero(is_used) + minimum).astype(y.dtype), indices
    _raise_missing(y != y)
    classes = np.unique(y)
    return classes, np.searchsorted(classes, y)


def _convert_list(y: Sequence[Any]) -> Array:
    """NumPy would turn NaN or 1 among text into text, and round large integers to floats."""
    try:
        labels = np.asarray(y)
    except ValueError:
        raise ValueError("y must hold one label for each row, but is a ragged list") from None
    if labels.dtype.kind in "US":
        _encode_objects(np.array(y, object).ravel())
    elif labels.dtype == DOUBLE and (np.abs(labels) >= 2**53).any():
        exact = np.array(y, object)
        return labels if (exact == labels.astype(object)).all() else exact
    return labels


def unwrap_labels(y: Any) -> Any:
    """A Polars or Arrow column as an array, masked where it is null. Anything else is unchanged."""
    return convert_labels(y) if is_column(y) and not hasattr(y, "factorize") else y


def encode_labels(y: Any, n_samples: int) -> tuple[Array, Array]:
    """Return the sorted classes, and each sample's index among them."""
    y = unwrap_labels(y)
    if np.ma.is_masked(y):
        _raise_missing(np.ma.getmaskarray(y))
    if hasattr(y, "factorize") and not isinstance(y.dtype, np.dtype) and len(y) == n_samples:
        indices, distinct = y.factorize()  # far faster than making an object of each label
        _raise_missing(indices < 0)
        classes, index_map = _encode_array(np.asarray(distinct))
        return classes, index_map[indices]

    labels = _convert_list(y) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.shape not in {(n_samples,), (n_samples, 1)}:
        raise ValueError(
            f"y must hold one label for each of {n_samples} rows, not shape {labels.shape}"
        )
    return _encode_array(labels.reshape(n_samples))


def unite_classes(sets: Sequence[Array]) -> tuple[Array, list[Array]]:
    """Return the sorted union of sets of classes, and the indices of each set's classes in it."""
    if len({classes.dtype.kind for classes in sets}) > 1:
        # NumPy would join numbers and text as text, and large integers as floats.
        joined = np.concatenate([classes.astype(object) for classes in sets])
        union, indices = _encode_objects(joined)
        common = np.concatenate(sets).dtype
        union = union.astype(common) if (union.astype(common) == union).all() else union
    else:
        union, indices = _encode_array(np.concatenate(sets))
    return union, [indices[a:b] for a, b in pairwise(accumulate(map(len, sets), initial=0))]


def require_discrete(classes: Array) -> None:
    """Reject a regression target, which a classifier would treat as many classes."""
    if classes.dtype.kind == "O":
        classes = np.array([c for c in classes if isinstance(c, float | complex | np.inexact)])
    if classes.dtype.kind in "fc":
        if classes.dtype.kind == "c" or not np.isfinite(classes).all():
            raise ValueError("y contains infinity or complex numbers, which are not labels")
        if (classes != np.rint(classes)).any():
            raise ValueError("Unknown label type: y is continuous, but a classifier needs classes")
