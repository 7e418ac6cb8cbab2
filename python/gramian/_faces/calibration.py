"""Rejection thresholds and their error rates, estimated by cross-validation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._native.types import Array
from .fit import Embedding
from .gallery import Gallery

FitFunction = Callable[[Array, Array, Array], tuple[Embedding, Gallery] | None]

# With fewer, holding out a subject changes the fit too much and gives too few impostor distances.
_MIN_SUBJECTS = 8
_SUBJECT_FOLDS, _IMAGE_FOLDS = 10, 5


class ErrorRates(NamedTuple):
    """The expected error rates of a threshold. None if not measured."""

    false_accepts: float | None  # fraction of impostor images
    false_rejects: float | None  # fraction of genuine images


def compute_impostor_distances(fit: FitFunction, X: Array, class_indices: Array) -> Array:
    """Return each image's distance to the nearest subject, with its own subject held out."""
    if class_indices.max() + 1 < _MIN_SUBJECTS:
        return np.empty(0)
    return _cross_validate_distances(fit, X, class_indices, class_indices % _SUBJECT_FOLDS)


def compute_genuine_distances(fit: FitFunction, X: Array, class_indices: Array) -> Array:
    """Return each held-out image's distance to the nearest subject, with its subject enrolled."""
    folds = np.empty_like(class_indices)
    folds[np.argsort(class_indices, kind="stable")] = np.arange(len(class_indices)) % _IMAGE_FOLDS
    return _cross_validate_distances(
        fit, X, class_indices, np.where(np.bincount(class_indices)[class_indices] > 1, folds, -1)
    )


def compute_automatic_threshold(impostor_distances: Array, rate: float) -> float | None:
    """With too few distances for `rate`, use the lowest rate that they can resolve."""
    if not len(impostor_distances):
        return None
    return _get_threshold_below(
        impostor_distances, max(1, _compute_rank(rate, len(impostor_distances)))
    )


def compute_calibrated_threshold(impostor_distances: Array, rate: float) -> float:
    if (rank := _compute_rank(rate, len(impostor_distances))) == 0:
        raise ValueError(
            f"a false-accept rate of {rate:g} needs at least {math.ceil(1 / rate - 1 - 1e-9)} "
            f"images of impostors, but there are {len(impostor_distances)}"
        )
    return _get_threshold_below(impostor_distances, rank)


def estimate_error_rates(
    threshold: float | None, impostor_distances: Array, genuine_distances: Array
) -> ErrorRates:
    if threshold is None:
        return ErrorRates(1.0, 0.0)
    false_accept_rate = (int((impostor_distances <= threshold).sum()) + 1) / (
        len(impostor_distances) + 1
    )
    return ErrorRates(
        false_accept_rate if len(impostor_distances) else None,
        float((genuine_distances > threshold).mean()) if len(genuine_distances) else None,
    )


def _compute_rank(rate: float, count: int) -> int:
    """A new impostor distance is below the m-th smallest of n with probability m / (n + 1)."""
    return min(math.floor(rate * (count + 1) + 1e-9), count)


def _get_threshold_below(distances: Array, rank: int) -> float:
    return float(np.sort(distances)[rank - 1]) * (1 - 1e-6)


def _cross_validate_distances(
    fit: FitFunction, X: Array, class_indices: Array, folds: Array
) -> Array:
    """Images of fold -1, and of folds whose fit has no component, are omitted."""
    distances = np.full(len(X), np.nan)
    for fold in np.unique(folds[folds >= 0]):
        held_out = folds == fold
        classes, training_indices = np.unique(class_indices[~held_out], return_inverse=True)
        if fitted := fit(X[~held_out], training_indices, classes):
            embedding, gallery = fitted
            distances[held_out] = embedding.search(gallery, X[held_out])[1][:, 0]
    return np.compress(~np.isnan(distances), distances)
