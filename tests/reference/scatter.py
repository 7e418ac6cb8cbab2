"""Class statistics from their definitions, in float64 and in exact integer arithmetic."""

from types import SimpleNamespace

import numpy as np


def compute_class_scatter(X, y=None, weights=None):
    """Return the fields of a `Scatter`. Means are relative to a sample, to avoid cancellation."""
    X = np.asarray(X, np.float64)
    y = np.zeros(len(X)) if y is None else np.asarray(y)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, np.float64)
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    classes = np.unique(y)
    counts, shifted_means, within = [], [], 0
    for label in classes:
        rows, class_weights = X[y == label], weights[y == label]
        offset = np.average(rows - rows[0], axis=0, weights=class_weights)
        deviations = rows - rows[0] - offset
        within = within + deviations.T @ (class_weights[:, None] * deviations)
        counts.append(class_weights.sum())
        shifted_means.append(rows[0] - X[0] + offset)
    counts, shifted_means = np.array(counts), np.array(shifted_means)
    shifted_mean = np.average(shifted_means, axis=0, weights=counts)
    between = (shifted_means - shifted_mean).T @ (counts[:, None] * (shifted_means - shifted_mean))
    return SimpleNamespace(
        classes=classes,
        counts=counts,
        means=X[0] + shifted_means,
        mean=X[0] + shifted_mean,
        within=within,
        between=between,
        total=within + between,
    )


def compute_integer_gram(A):
    """Return A @ A.T for small integers, as Python integers. float64 is exact under 2^53."""
    A = np.asarray(A, np.float64)
    return (A @ A.T).astype(np.int64).astype(object)


def compute_exact_gram(X):
    """Return the centered Gram matrix of integer X, rounded once."""
    products, n = compute_integer_gram(X), len(X)
    sums = products.sum(axis=1)
    return ((n * n * products - n * np.add.outer(sums, sums) + sums.sum()) / (n * n)).astype(float)


def compute_exact_total_scatter(X):
    """Return the total scatter matrix of integer X, rounded once."""
    sums = X.sum(axis=0, dtype=np.int64).astype(object)
    return ((len(X) * compute_integer_gram(X.T) - np.outer(sums, sums)) / len(X)).astype(float)


def assert_close(actual, expected, tolerance, scale=None):
    """Assert max|actual - expected| <= tolerance * scale. `scale` defaults to max|expected|."""
    assert np.shape(actual) == np.shape(expected)
    scale = np.abs(expected).max(initial=0) if scale is None else scale
    error = np.abs(np.asarray(actual, np.float64) - expected).max(initial=0)
    assert error <= tolerance * float(scale), f"error {error:.1e} at scale {scale:.1e}"


def assert_same_scatter(actual, expected, tolerance=1e-13):
    assert_close(actual.counts, expected.counts, 1e-13)
    scale = np.abs(expected.means).max() + np.sqrt(expected.total.max() / expected.counts.sum())
    assert_close(actual.means, expected.means, tolerance, scale)
    assert_close(actual.mean, expected.mean, tolerance, scale)
    assert_close(actual.within, expected.within, tolerance, _compute_spectral_norm(expected.within))
    for name in ("between", "total"):
        assert_close(
            getattr(actual, name),
            getattr(expected, name),
            tolerance,
            _compute_spectral_norm(expected.total),
        )


def _compute_spectral_norm(matrix):
    return np.linalg.norm(matrix, 2)
