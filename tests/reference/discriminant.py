"""Fisher's LDA from its definition, by SVDs of the rows in float64."""

from typing import NamedTuple

import numpy as np


class ReferenceLDA(NamedTuple):
    origin: np.ndarray  # the first row, which is subtracted before anything else
    mean: np.ndarray
    scalings: np.ndarray  # one discriminant per column, with unit within-class variance
    eigenvalues: np.ndarray
    centroids: np.ndarray  # the projected class means
    priors: np.ndarray

    def transform(self, X):
        return (np.asarray(X, np.float64) - self.origin - self.mean) @ self.scalings

    def predict_log_proba(self, X):
        scores = self.transform(X) @ self.centroids.T - 0.5 * (self.centroids**2).sum(axis=1)
        scores += np.log(self.priors)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


def compute_residuals_and_means(X, y):
    """Return each sample minus its class mean, and the class means minus X[0]."""
    shifted = np.asarray(X, np.float64) - np.asarray(X[0], np.float64)
    classes, labels = np.unique(y, return_inverse=True)
    means = np.array([shifted[labels == c].mean(axis=0) for c in range(len(classes))])
    return shifted - means[labels], means


def fit_reference_lda(X, y, priors=None, shrinkage=0.0, standardized=False):
    """Fit LDA. The within-class covariance must be nonsingular after shrinkage."""
    residuals, means = compute_residuals_and_means(X, y)
    n, d = residuals.shape
    priors = np.unique(y, return_counts=True)[1] / n if priors is None else np.asarray(priors)
    variances = (residuals**2).mean(axis=0)
    target = variances if standardized else np.full(d, variances.mean())
    # The SVD of a factor of the shrunk covariance loses half as many digits as that of the matrix.
    covariance_factor = np.vstack(
        [residuals * np.sqrt((1 - shrinkage) / n), np.diag(np.sqrt(shrinkage * target))]
    )
    column_norms = np.linalg.norm(covariance_factor, axis=0)
    _, singular_values, directions = np.linalg.svd(
        covariance_factor / column_norms, full_matrices=False
    )
    whitening = (directions / column_norms).T / singular_values

    mean = priors @ means
    between_factor = np.sqrt(priors)[:, None] * (means - mean) @ whitening
    _, between_singular_values, rotation = np.linalg.svd(between_factor, full_matrices=False)
    k = min(len(means) - 1, d)
    scalings = whitening @ rotation[:k].T
    origin = np.asarray(X[0], np.float64)
    return ReferenceLDA(
        origin, mean, scalings, between_singular_values[:k] ** 2, (means - mean) @ scalings, priors
    )


def make_labeled_data(n, d, n_classes=3, separation=1.0, seed=0):
    """Return correlated Gaussian samples with standard deviation near 1, and cyclic labels."""
    rng = np.random.default_rng(seed)
    y = np.arange(n) % n_classes
    noise = rng.normal(size=(n, d)) + 0.7 * rng.normal(size=(n, 1)) * rng.normal(size=d)
    return noise + separation * rng.normal(size=(n_classes, d))[y], y
