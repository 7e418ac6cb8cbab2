"""Test data and expected statistics for a single pass over labeled, weighted samples."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal


def make_weighted_data(n=300, d=5, offset=1e3):
    """Return X at `offset`, y and weights, sorted by class so that most blocks lack a class."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(3, size=n))
    X = rng.standard_normal((n, d)) * np.arange(1, d + 1) + 2 * rng.standard_normal((3, d))[y]
    return X + offset, y, rng.integers(4, size=n).astype(float)


def assert_scatter_matches(actual, X, y=None, weights=None, tolerance=1e-13):
    """Compare a Scatter with the statistics of X. `tolerance` is relative to the matrix norm."""
    weights = np.ones(len(X)) if weights is None else np.asarray(weights)
    classes, class_indices = np.unique(np.zeros(len(X)) if y is None else y, return_inverse=True)
    origin = np.asarray(X, np.float64)[0]
    shifted = np.asarray(X, np.float64) - origin
    counts = np.bincount(class_indices, weights)
    means = (np.eye(len(classes))[class_indices].T * weights) @ shifted / counts[:, None]

    if y is None:
        assert actual.classes is None
    else:
        assert_array_equal(actual.classes, classes)
    assert_array_equal(actual.counts, counts)
    assert_allclose(actual.means, means + origin, rtol=tolerance)
    for matrix, centers in (
        (actual.within, means[class_indices]),
        (actual.total, counts @ means / sum(counts)),
    ):
        expected = ((shifted - centers).T * weights) @ (shifted - centers)
        assert np.linalg.norm(matrix - expected) <= tolerance * np.linalg.norm(expected)
