"""Fisher's LDA by explicit inversion, with a flag for each bug of the original class."""

import numpy as np

from .scatter import compute_class_scatter


def compute_within_scatter(X, y, running_sums=False):
    """With `running_sums`, sample i of a class of m samples is counted m - i times."""
    within = 0
    for label in np.unique(y):
        deviations = X[y == label] - X[y == label].mean(axis=0)
        repeats = np.arange(len(deviations), 0, -1)[:, None] if running_sums else 1
        within = within + deviations.T @ (repeats * deviations)
    return within


def compute_directions(within, between, k, rows_for_columns=False):
    eigenvalues, eigenvectors = np.linalg.eig(np.linalg.inv(within) @ between)
    largest_indices = np.argsort(-eigenvalues.real)[:k]
    return (eigenvectors if rows_for_columns else eigenvectors.T).real[largest_indices]


def compute_discriminants(X, y, k, running_sums=False, rows_for_columns=False):
    within = compute_within_scatter(X, y, running_sums)
    between = compute_class_scatter(X, y).between
    return compute_directions(within, between, k, rows_for_columns) @ X.T


def make_four_class_data():
    """Return 3 features in 4 classes. Distinct eigenvalues make the bugs reproducible."""
    rng = np.random.default_rng(3)
    y = rng.integers(4, size=80)
    return rng.normal(size=(80, 3)) @ rng.normal(size=(3, 3)) + 3 * rng.normal(size=(4, 3))[y], y


def align_signs(rows, reference):
    """Negate each row whose dot product with the same row of `reference` is negative."""
    return rows * np.where(np.sum(rows * reference, axis=-1, keepdims=True) < 0, -1, 1)
