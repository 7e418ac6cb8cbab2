"""LDA with a singular within-class covariance: `shrinkage=0`, `tol`, and wide data."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import discriminant_analysis

from gramian import LinearDiscriminantAnalysis, scatter
from gramian._native import core
from reference.discriminant import compute_residuals_and_means, make_labeled_data

FIT_FUNCTIONS = {
    "dense": lambda model, X, y: model.fit(X, y),
    "sparse": lambda model, X, y: model.fit(sparse.csr_array(X), y),
    "scatter": lambda model, X, y: model.fit_scatter(
        scatter(X[:10], y[:10]) + scatter(X[10:], y[10:])
    ),
    "batches": lambda model, X, y: model.partial_fit(X[:10], y[:10]).partial_fit(X[10:], y[10:]),
}


@pytest.fixture(params=FIT_FUNCTIONS)
def fit(request):
    return lambda X, y, **options: FIT_FUNCTIONS[request.param](
        LinearDiscriminantAnalysis(**options), X, y
    )


def make_graded_data(n, d, smallest):
    """Return 4 classes whose standard deviations along random axes fall from 1 to `smallest`."""
    X, y = make_labeled_data(n, rank := min(d, 40), 4, separation=0.5)
    axes = np.linalg.qr(np.random.default_rng(1).normal(size=(d, rank))).Q.T
    return X * np.geomspace(1, smallest, rank) @ axes, y


@pytest.mark.parametrize(
    ("n", "d", "copies"), [(30, 28, 1), (30, 90, 1), (30, 1100, 1), (24, 40, 20)]
)
def test_zero_shrinkage_drops_null_space_of_few_samples(fit, n, d, copies):
    X, y = make_labeled_data(2 * n, d, 4, separation=0.3)
    train = np.tile(np.arange(n), copies)
    expected = discriminant_analysis.LinearDiscriminantAnalysis().fit(X[train], y[train])
    actual = fit(X[train], y[train], shrinkage=0).predict_proba(X)
    assert_allclose(actual, expected.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("tol", [1e-8, 1e-4, 0.1, 0.7])
@pytest.mark.parametrize(("n", "d"), [(400, 12), (50, 30), (30, 90), (32, 1100)])
def test_tol_gives_scikit_learn_model(fit, n, d, tol):
    X, y = make_graded_data(2 * n, d, 1e-7)
    parameters = {"tol": tol, "priors": [0.1, 0.2, 0.3, 0.4]}
    expected = discriminant_analysis.LinearDiscriminantAnalysis(**parameters).fit(X[:n], y[:n])
    model, scores = fit(X[:n], y[:n], **parameters), expected.transform(X)
    assert model.shrinkage_ == 0
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-6)
    padded = np.pad(np.abs(scores), ((0, 0), (0, 3 - scores.shape[1])))
    assert_allclose(np.abs(model.transform(X)), padded, atol=1e-5)


def test_tol_drops_feature_that_is_constant_in_each_class(fit):
    X, y = make_labeled_data(90, 5)
    X[:, 0] = y
    expected = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y).predict_proba(X)
    assert_allclose(fit(X, y, tol=1e-4).predict_proba(X), expected, atol=1e-9)


@pytest.mark.parametrize("parameters", [{"solver": "lsqr"}, {"shrinkage": 0.2}])
def test_tol_is_ignored_with_other_solver_or_shrinkage(parameters):
    X, y = make_labeled_data(30, 20)
    expected = LinearDiscriminantAnalysis(**parameters).fit(X, y).coef_
    assert_array_equal(LinearDiscriminantAnalysis(tol=0.5, **parameters).fit(X, y).coef_, expected)


@pytest.mark.parametrize("fill_value", [-99_999, 1e20])
@pytest.mark.parametrize("shrinkage", [None, "oas"])
def test_wide_fill_values_preserve_posteriors_in_small_memory(fit, shrinkage, fill_value):
    X, y = make_labeled_data(60, 20_000, 3, separation=0.02)
    X *= np.random.default_rng(1).random(X.shape) < 0.2
    X[y == 2, 0], X[:, 1] = fill_value, y == 2
    tracemalloc.start()
    try:
        a = (model := fit(X[:30], y[:30], shrinkage=shrinkage)).shrinkage_
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 5 * X.nbytes
    assert_array_equal(model.predict(X) == 2, y == 2)

    # The log odds of the two near classes, by the Woodbury identity.
    groups = [X[:30][y[:30] == c] for c in range(3)]
    Z = np.concatenate([compute_residuals_and_means(g, np.zeros(10))[0] for g in groups])
    scales = 1 / np.where(Z.any(axis=0), Z.std(axis=0), np.inf)
    Z *= scales * np.sqrt((1 - a) / 30)
    first, second = groups[0].mean(axis=0), groups[1].mean(axis=0)
    delta = (second - first) * scales
    direction = (delta - np.linalg.solve(Z @ Z.T + a * np.eye(30), Z @ delta) @ Z) / a
    expected = (X[y < 2] - (first + second) / 2) * scales @ direction
    actual = np.diff(model.predict_log_proba(X[y < 2])[:, :2])[:, 0]
    assert_allclose(actual, expected, 1e-6, 1e-6)


@pytest.mark.parametrize("shrinkage", [None, 0, 0.3])
def test_wide_weights_equal_repeated_samples(shrinkage):
    X, y = make_labeled_data(30, 200, separation=0.3)
    X[:, :5] += 100 * y[:, None]
    weights, model = np.arange(30) % 4, LinearDiscriminantAnalysis(shrinkage=shrinkage)
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict_log_proba(X)
    model.fit(np.where(weights[:, None], X, np.nan), y, weights)
    assert_allclose(model.predict_log_proba(X), expected, 1e-7, 1e-7)


@pytest.mark.parametrize(("order", "rank"), [(1, 1), (2, 2), (9, 0), (33, 5), (130, 130)])
@pytest.mark.parametrize("scale", [1e-100, 1, 1e100])
def test_spectral_coordinates_give_the_resolvent(order, rank, scale):
    rng = np.random.default_rng(0)
    factor, vectors = rng.normal(size=(order, rank)), rng.normal(size=(3, order))
    matrix = factor @ factor.T
    eigenvalues, coordinates = core.compute_spectral_coordinates(scale * matrix, vectors)
    assert_allclose(np.sort(eigenvalues) / scale, np.linalg.eigvalsh(matrix), atol=1e-11)
    expected = vectors @ np.linalg.solve(matrix + np.eye(order), vectors.T)
    assert_allclose(coordinates.T / (eigenvalues / scale + 1) @ coordinates, expected, atol=1e-10)
