"""The affine maps of an LDA, from its public attributes, which users may edit or assign.

The attributes are rounded, and `intercept_` is measured from zero, so alone they lose digits far
from zero. A fit of the same shape supplies those digits.
"""

from typing import NamedTuple

import numpy as np

from ..._data.matrix import LocalMatrix
from ..._linalg.products import multiply
from ..._native.types import DOUBLE, Array, DType, SplitMean
from ..affine import AffineMap
from .model import MAX_SQUARED_DISTANCE, LDAFit, build_classifier, compute_coefficients

_MAX_RECENTERINGS = 6  # each one reduces the distance to the best class a million times


class RecenteringClassifier(NamedTuple):
    """Scores about a distant mean cancel, so near ties are scored again about their best class."""

    fit: LDAFit
    bias_change: Array  # from edits to `intercept_`

    def apply(self, data: LocalMatrix) -> Array:
        fit, bias = self.fit, self.fit.class_bias
        assert fit.split_class_means is not None
        origins, offsets = fit.split_class_means
        scores = AffineMap((fit.mean, fit.mean_offset), fit.class_weights, bias, DOUBLE).apply(data)
        second, first = np.partition(scores, -2, axis=1)[:, -2:].T
        is_near_tie = first - second < np.abs(bias[np.isfinite(bias)]).max() / MAX_SQUARED_DISTANCE
        best = np.full(len(scores), -1)
        for _ in range(_MAX_RECENTERINGS):
            previous, best = best, scores.argmax(axis=1)
            has_changed = is_near_tie & (best != previous)
            for index in np.unique(best[has_changed]):
                mean = origins[index], offsets[index]
                centroids = multiply((origins - mean[0]) + (offsets - mean[1]), fit.directions)
                classifier = build_classifier(fit.directions.T, centroids, mean, fit.priors)
                rows = np.flatnonzero(has_changed & (best == index))
                scores[rows] = classifier.apply(data.select_rows(rows))
        return np.asarray(scores + self.bias_change)

    def compute_argmax(self, data: LocalMatrix) -> Array:
        return np.asarray(self.apply(data).argmax(axis=1))


def build_score_map(
    fit: LDAFit | None, coef: Array, intercept: Array, dtype: DType
) -> AffineMap | RecenteringClassifier:
    """To each class's log posterior, up to a term per sample, in `dtype` or float64."""
    if fit is None or coef.shape != _get_coef_shape(fit):
        return _expand_log_odds(None, coef.astype(DOUBLE), intercept.astype(DOUBLE))

    mean, xbar, bias = (fit.mean, fit.mean_offset), fit.mean + fit.mean_offset, fit.class_bias
    fitted_coef, fitted_intercept = compute_coefficients(fit.class_weights, bias, xbar)
    coef = _restore_digits(coef, fitted_coef, fit.dtype)
    intercept = _restore_digits(intercept, fitted_intercept, fit.dtype)
    with np.errstate(invalid="ignore"):  # a prior of zero makes these infinite
        change = np.where(intercept == fitted_intercept, 0, intercept - fitted_intercept)
    if coef is fitted_coef and np.isfinite(change).all():
        change = np.r_[0, change] if len(change) == 1 else change
        if fit.split_class_means is not None:
            return RecenteringClassifier(fit, change)
        dtype = dtype if fit.allows_float32 else DOUBLE
        return AffineMap(mean, fit.class_weights.astype(dtype, copy=False), bias + change, dtype)

    bias = np.diff(bias) if len(bias) == 2 else bias
    with np.errstate(invalid="ignore"):
        adjusted = bias + change + np.einsum("cd,d->c", coef - fitted_coef, xbar)
    recomputed = intercept + np.einsum("cd,d->c", coef, xbar)
    return _expand_log_odds(mean, coef, np.where(np.isfinite(bias), adjusted, recomputed))


def build_projection(fit: LDAFit | None, scalings: Array, xbar: Array, dtype: DType) -> AffineMap:
    """To the discriminant scores that `transform` returns."""
    if fit is None or len(scalings) != len(fit.directions):
        mean = xbar.astype(DOUBLE), np.zeros(len(xbar))
        return AffineMap(mean, scalings.astype(DOUBLE), None, DOUBLE)
    is_unedited = xbar == (fit.mean + fit.mean_offset).astype(fit.dtype)
    mean = np.where(is_unedited, fit.mean, xbar), np.where(is_unedited, fit.mean_offset, 0)
    directions, is_fitted = _restore_directions(fit, scalings)
    dtype = dtype if is_fitted and fit.allows_float32 else DOUBLE
    return AffineMap(mean, directions.astype(dtype, copy=False), None, dtype)


def compute_loadings(fit: LDAFit | None, scalings: Array) -> Array:
    """Rows that map those scores back to the features."""
    if fit is None or len(scalings) != len(fit.directions):
        return np.linalg.pinv(scalings)
    directions, is_fitted = _restore_directions(fit, scalings)
    if is_fitted:
        return fit.loadings[: directions.shape[1]]
    # Directions A M, for the fitted A and its loadings L, have loadings M^-1 L, and M = L A M.
    return multiply(np.linalg.pinv(multiply(fit.loadings, directions)), fit.loadings)


def _restore_directions(fit: LDAFit, scalings: Array) -> tuple[Array, bool]:
    """The columns of `scalings` that `transform` uses, and whether they are unedited."""
    count = min(len(fit.explained_variance_ratio), scalings.shape[1])
    fitted = fit.directions[:, :count]
    directions = _restore_digits(scalings[:, :count], fitted, fit.dtype)
    return directions, directions is fitted


def _restore_digits(attribute: Array, exact: Array, dtype: DType) -> Array:
    """`exact` itself if `attribute` is still its rounding to `dtype`, or else with the edits.

    An edit acts as a factor, so that a zero or a change of sign carries over exactly.
    """
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype, copy=False)
        if (is_unedited := (attribute == rounded) | (attribute == exact)).all():
            return exact
        ratio = exact / rounded
        return np.where(is_unedited, exact, attribute * np.where(abs(ratio - 1) < 0.5, ratio, 1))


def _expand_log_odds(mean: SplitMean | None, coef: Array, bias: Array) -> AffineMap:
    """One row of `coef` gives the log odds of two classes, neither of which may score infinity."""
    if len(coef) == 1:
        coef, bias = np.r_[np.zeros_like(coef), coef], np.minimum(np.r_[-bias, bias], 0)
    return AffineMap(mean, coef.T.astype(DOUBLE), bias, DOUBLE)


def _get_coef_shape(fit: LDAFit) -> tuple[int, int]:
    n_features, class_count = fit.class_weights.shape
    return 1 if class_count == 2 else class_count, n_features
