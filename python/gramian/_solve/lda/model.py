"""A fitted LDA: its discriminants, and the classifier of Gaussians with a common covariance."""

from dataclasses import dataclass

import numpy as np

from ..._data.labels import unite_classes
from ..._data.scatter import Scatter, Source
from ..._data.statistics import ClassMeans
from ..._data.summary import Summary
from ..._linalg.products import multiply
from ..._native.types import DOUBLE, Array, DType, SplitMean
from ..affine import AffineMap
from ..fit import Fit
from .shrinkage import Shrinkage, select_target
from .solver import Discriminants, solve_lda
from .statistics import compute_class_statistics

# At this squared Mahalanobis distance from the mean, a class's scores lose half their digits.
MAX_SQUARED_DISTANCE = 1e8


@dataclass(frozen=True, eq=False)
class LDAFit(Fit):
    classes: Array
    priors: Array
    means: Array
    xbar: Array
    scalings: Array
    coef: Array
    intercept: Array
    explained_variance_ratio: Array
    shrinkage: float
    covariance: Array | None
    dtype: DType
    # The same model in float64 and about a mean, which keeps its digits at large offsets:
    mean: Array
    mean_offset: Array
    directions: Array  # (x - mean) @ directions are the discriminant scores,
    class_weights: Array  # and (x - mean) @ class_weights + class_bias the class scores
    class_bias: Array
    allows_float32: bool  # for those two products
    split_class_means: Array | None  # origins and offsets, if one mean cannot serve all classes
    loadings: Array  # each feature's regression on each discriminant, as rows

    PUBLIC_FIELDS = (
        *("classes", "priors", "means", "xbar", "scalings", "coef", "intercept"),
        *("explained_variance_ratio", "shrinkage", "covariance"),
    )
    OPTIONAL_FIELDS = ("covariance",)


def fit_lda(
    source: Source,
    n_components: int | None,
    priors: Array | None,
    shrinkage: Shrinkage,
    declared_classes: Array | None = None,
    store_covariance: bool = False,
) -> tuple[LDAFit, Scatter | None]:
    """Return the fit, and the scatter from which `partial_fit` can continue, if there is one.

    It has every discriminant, and the variance ratios of `n_components`. A declared class without
    samples gets a prior of zero.
    """
    assert source.classes is not None
    classes = source.classes if declared_classes is None else declared_classes
    statistics, dtype = compute_class_statistics(source), source.precision.dtype
    means, count = statistics.means, min(len(classes) - 1, source.n_features)
    if len(classes) > len(source.classes):
        means = _insert_empty_classes(means, source.classes, classes)
    has_samples = means.counts > 0
    priors = np.where(has_samples, means.counts if priors is None else priors, 0)
    if not priors.any():
        raise ValueError("priors are zero for every class that has rows so far")
    priors /= priors.sum()

    solved = Discriminants(np.empty((0, source.n_features)), np.empty(0))
    if solved_count := min(count, len(source.classes) - 1):
        solved = solve_lda(statistics, priors[has_samples], shrinkage, solved_count)
    directions, eigenvalues = np.zeros((count, source.n_features)), np.zeros(count)
    directions[: len(solved.directions)] = solved.directions
    eigenvalues[: len(solved.directions)] = solved.generalized_eigenvalues
    limit = float(np.finfo(dtype).max) / 2
    if not np.abs(directions).max() < limit:
        raise ValueError(f"X varies so little that scalings_ would overflow {dtype}: rescale it")

    mean, centered_means = means.center(priors)
    centroids = multiply(centered_means, directions.T)
    _, weights, bias, _ = build_classifier(directions, centroids, mean, priors)
    xbar = np.add(*mean)
    coef, intercept = compute_coefficients(weights, bias, xbar)
    largest = max(np.abs(weights).max(), np.abs(directions).max())
    overflows = max(largest, np.abs(intercept[np.isfinite(intercept)]).max(initial=0)) > limit
    has_distant_class = np.einsum("ck,ck->c", centroids, centroids).max() > MAX_SQUARED_DISTANCE
    # The error of a float32 score is about 1e-7 of the root sum of squares of its terms.
    term_squares = max(
        np.einsum("cd,cd,d->c", rows, rows, statistics.total_variances).max()
        for rows in (weights.T, directions)
    )
    covariance = statistics.compute_within_covariance() if store_covariance else None
    if covariance is not None and (intensity := solved.shrinkage_intensity):
        covariance = select_target(statistics, shrinkage).shrink(covariance, intensity)
    variance_ratios = eigenvalues / (eigenvalues.sum() or 1)
    return LDAFit(
        classes=classes.copy(),
        priors=priors.astype(dtype),
        means=means.origins.astype(dtype),
        xbar=xbar.astype(dtype),
        scalings=directions.T.astype(dtype),
        coef=coef.astype(DOUBLE if overflows else dtype),
        intercept=intercept.astype(DOUBLE if overflows else dtype),
        explained_variance_ratio=variance_ratios[:n_components].astype(dtype),
        shrinkage=solved.shrinkage_intensity,
        covariance=covariance,
        dtype=dtype,
        mean=mean[0],
        mean_offset=mean[1],
        directions=directions.T,
        class_weights=weights,
        class_bias=bias,
        allows_float32=bool(term_squares < 1e6 and largest < 1e30 and not has_distant_class),
        split_class_means=np.array(means[1:]) if has_distant_class else None,
        loadings=_compute_loadings(
            directions, eigenvalues, priors[:, None] * centroids, centered_means
        ),
    ), statistics.scatter and Scatter.from_source(source, Summary(statistics.scatter))


def build_classifier(
    directions: Array, centroids: Array, mean: SplitMean, priors: Array
) -> AffineMap:
    """Log posteriors, up to a term per sample. `centroids` are the class means' scores."""
    with np.errstate(divide="ignore"):  # a class with a prior of zero is never predicted
        bias = np.log(priors, dtype=DOUBLE) - 0.5 * np.einsum("ck,ck->c", centroids, centroids)
    return AffineMap(mean, multiply(centroids, directions).T, bias, DOUBLE)


def compute_coefficients(weights: Array, bias: Array, xbar: Array) -> tuple[Array, Array]:
    """scikit-learn's `coef_` and `intercept_`: about zero, and for two classes the log odds."""
    coef = weights.T
    intercept = bias - np.einsum("cd,d->c", np.ascontiguousarray(coef), xbar)
    return (np.diff(coef, axis=0), np.diff(intercept)) if len(bias) == 2 else (coef, intercept)


def _insert_empty_classes(means: ClassMeans, classes: Array, all_classes: Array) -> ClassMeans:
    """Classes without samples get a count of zero and the overall mean."""
    indices = unite_classes([all_classes, classes])[1][1]
    counts = np.zeros(len(all_classes))
    offsets = np.zeros((len(all_classes), means.origins.shape[1]))
    origins = offsets + np.add(*means.center()[0])
    counts[indices], origins[indices], offsets[indices] = means
    return ClassMeans(counts, origins, offsets)


def _compute_loadings(
    directions: Array, eigenvalues: Array, weighted_centroids: Array, centered_means: Array
) -> Array:
    """Rows L with L @ directions.T = I. Direction a has the loading W a = B a / eigenvalue."""
    is_positive = eigenvalues > 1e-12 * eigenvalues[0]
    divisors = np.where(is_positive, eigenvalues, np.inf)
    loadings = multiply((weighted_centroids / divisors).T, centered_means)
    if not is_positive.all():  # B does not determine these, so take the minimum-norm solution
        loadings[~is_positive] = np.linalg.pinv(directions).T[~is_positive]
    return loadings
