"""Converts the classes, priors and covariance estimator that users pass to an LDA."""

import warnings
from bisect import bisect_left
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from .._data.labels import encode_labels, require_discrete, unite_classes
from .._data.matrix import LocalMatrix
from .._data.passes import compute_moments
from .._data.scatter import Scatter
from .._data.statistics import ScatterStatistics
from .._data.summary import Summary
from .._data.validation import as_array
from .._linalg.precision import FLOAT64
from .._native.memory import require_square
from .._native.types import DOUBLE, Array

_MAX_SEARCHED_LABELS = 32


class ClassDeclaration(NamedTuple):
    """The `classes` argument of a call of `partial_fit`, which most programs repeat in each."""

    given: Any
    length: int  # detects labels that were appended to it
    classes: Array

    def matches(self, given: Any) -> bool:
        """In constant time for the same object, and otherwise without sorting."""
        if given is self.given:
            return len(given) == self.length
        if isinstance(given, np.ndarray):
            return np.array_equal(given, self.given)
        is_builtin = type(given) is type(self.given) and type(given) in {list, tuple, range, set}
        return is_builtin and given == self.given


def parse_declared_classes(given: Any, earlier: Array | None) -> Array:
    """The sorted classes that `partial_fit` was given, which must equal any `earlier` ones."""
    if earlier is not None and np.array_equal(given, earlier):
        return earlier
    given = list(given) if isinstance(given, set | frozenset) else given
    if np.ndim(given) != 1 or (classes := encode_labels(given, len(given))[0]).size < 2:
        raise ValueError(f"classes must be a list of at least 2 labels, not {given!r}")
    require_discrete(classes)
    if earlier is not None and classes.tolist() != earlier.tolist():
        raise ValueError(f"classes={classes} is not the same as in an earlier call: {earlier}")
    return classes if earlier is None else earlier


def require_declared(classes: Array, declared: Array) -> None:
    # A search per label costs a batch of a few samples far less than a union with every class.
    if len(classes) <= _MAX_SEARCHED_LABELS and all(_contains(declared, c) for c in classes):
        return
    union, (indices, _) = unite_classes([declared, classes])
    if len(union) > len(declared):
        label = np.delete(union, indices).tolist()[0]
        raise ValueError(f"the label {label!r} is not among the declared classes, {declared}")


def _contains(sorted_classes: Array, label: Any) -> bool:
    try:
        index = bisect_left(sorted_classes, label)
    except TypeError:  # the label is of another kind
        return False
    return bool(sorted_classes[index : index + 1].tolist() == np.array([label]).tolist())


def as_priors(given: Any) -> Array:
    given = list(given.values()) if isinstance(given, Mapping) else given
    priors: Array = as_array(given, "priors").astype(DOUBLE)
    if not (priors.ndim == 1 and (priors >= 0).all() and 0 < priors.sum() < np.inf):
        raise ValueError(
            f"priors must be non-negative and finite, in a list not all zero: {priors}"
        )
    return priors


def check_priors(given: Any, classes: Array) -> Array:
    """In the order of `classes`. A mapping or a Series with an index is matched by label."""
    priors, class_count = as_priors(given), len(classes)
    if hasattr(given, "keys"):
        labels, expected = list(given.keys()), classes.tolist()
        if len(labels) == class_count and set(labels) == set(expected):
            index_of = {label: index for index, label in enumerate(labels)}
            priors = priors[[index_of[label] for label in expected]]
        elif isinstance(given, Mapping) or labels != list(range(len(labels))):
            raise ValueError(f"priors has the labels {labels}, but the classes are {expected}")
    if priors.shape != (class_count,):
        raise ValueError(f"priors has shape {priors.shape}, but there are {class_count} classes")
    if abs(priors.sum() - 1) > 1e-5:
        warnings.warn("The priors do not sum to 1. Renormalizing", UserWarning, stacklevel=2)
    return priors


def estimate_scatter(data: LocalMatrix, estimator: Any) -> Scatter:
    """The scatter of `data`, with each class's covariance as `estimator` computes it."""
    if data.weights is not None:
        raise ValueError("a covariance_estimator takes no sample_weight: use shrinkage instead")
    require_square(d := data.n_features, "covariance matrix", copies=4)
    means, within = compute_moments(data, FLOAT64).means, np.zeros((d, d))
    for index, count in enumerate(means.counts):
        members = data.select_rows(np.flatnonzero(data.class_indices == index))
        fitted = clone(estimator, safe=False)
        fitted.fit(members.to_dense().astype(DOUBLE))
        covariance = np.atleast_2d(getattr(fitted, "covariance_", np.nan))
        if covariance.shape != within.shape or not np.isfinite(covariance).all():
            raise ValueError(
                f"{type(estimator).__name__} does not have a covariance_ attribute "
                f"that is a finite {d} x {d} matrix"
            )
        within += count / 2 * (covariance + covariance.T)
    return Scatter.from_source(data, Summary(ScatterStatistics(means, within, FLOAT64)))
