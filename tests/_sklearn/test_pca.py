"""`PCA` with components beyond the rank, with variance fractions, and as a density model."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from gramian import PCA, EigenFace
from reference.pca import center_columns, compute_reference_pca


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize(
    ("dtype", "offset"), [("f8", 0), ("f8", 1.7e9), ("f4", 0), ("f4", 1e4), ("u1", 0)]
)
def test_components_beyond_rank_have_zero_variance(rng, dtype, offset, method):
    X = np.tile(200 * rng.random((8, 200)) + offset, (2, 1)).astype(dtype)
    model = getattr(PCA(12, whiten=True), method)(X)
    tolerance = 1e-5 if dtype == "f4" else 1e-10
    assert_allclose(model.components_ @ model.components_.T, np.eye(12), atol=tolerance)
    assert_allclose(model.singular_values_[:7] ** 2, compute_reference_pca(X)[0][:7], tolerance)
    assert not model.explained_variance_[7:].any()
    assert model.noise_variance_ == 0
    scores = model.transform(X)
    assert_allclose(scores[:, :7].var(axis=0, ddof=1), 1, tolerance)
    assert not model.transform(X[:, ::-1])[:, 7:].any()
    assert_allclose(model.inverse_transform(scores), X, tolerance, 200 * tolerance)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("k", [None, 2, 0.5])
@pytest.mark.parametrize("shape", [(7, 3), (3, 7)])
@pytest.mark.parametrize("value", [0.1, np.float32(1e4 / 3), np.uint8(7)])
def test_identical_samples_give_zero_variance_and_scores(value, shape, k, method):
    X = np.full(shape, value)
    model = getattr(PCA(k, whiten=True), method)(X)
    assert_array_equal(model.components_, np.eye(model.n_components_, shape[1]))
    assert_array_equal(model.mean_, X[0])
    assert not model.explained_variance_ratio_.any()
    assert not model.transform(X).any()
    assert not EigenFace(2).fit(X).eigvals.any()


@pytest.mark.parametrize("shape", [(300, 10), (11, 300)])
@pytest.mark.parametrize(("dtype", "min_exponent"), [("f8", -9), ("f4", -4)])
def test_tiny_variances_whiten_to_one(rng, shape, dtype, min_exponent):
    left = np.linalg.qr(center_columns(rng.normal(size=(shape[0], 10)))).Q
    right = np.linalg.qr(rng.normal(size=(shape[1], 10))).Q
    X = (left * np.logspace(0, min_exponent, 10) @ right.T).astype(dtype)
    scores = PCA(10, whiten=True).fit_transform(X)
    assert scores.dtype == dtype
    assert_allclose(scores.var(axis=0, ddof=1, dtype=float), 1, 1e-4 if dtype == "f8" else 1e-3)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shape", [(200, 20), (20, 200)])
def test_noise_variance_is_accurate_far_below_signal(rng, shape, dtype):
    signal = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1]))
    X = (signal + (1e-8 if dtype == "f8" else 1e-3) * rng.normal(size=shape)).astype(dtype)
    expected = compute_reference_pca(X)[0][3:].mean() / (len(X) - 1)
    assert PCA(3).fit(X).noise_variance_ == pytest.approx(expected, 1e-4, 0)


@pytest.mark.parametrize("variance_fraction", [1e-9, 0.5, 0.999, 1 - 1e-12])
@pytest.mark.parametrize("shape", [(90, 20), (20, 90)])
def test_variance_fraction_selects_fewest_components_exceeding_it(rng, shape, variance_fraction):
    X = rng.normal(size=shape) * 0.4 ** np.arange(shape[1])
    eigenvalues = compute_reference_pca(X)[0]
    assert (
        PCA(variance_fraction).fit(X).n_components_
        == 1 + (eigenvalues.cumsum() <= variance_fraction * eigenvalues.sum()).sum()
    )


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("k", [0, 2, 6])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1.7e9), ("f4", 1e4)])
def test_score_samples_matches_gaussian_log_density(rng, dtype, offset, k, whiten):
    X = (rng.normal(size=(100, 6)) * np.arange(1, 7) + offset).astype(dtype)
    eigenvalues, components = compute_reference_pca(X)
    variances = np.r_[eigenvalues[:k], [eigenvalues[k:].mean() for _ in range(6 - k)]] / 99
    expected = stats.multivariate_normal(cov=components.T * variances @ components).logpdf(
        center_columns(X)
    )
    actual = PCA(k, whiten=whiten).fit(X).score_samples(X)
    assert_allclose(actual, expected, 1e-5 if dtype == "f4" else 1e-10)


def test_score_of_singular_model_matches_degenerate_gaussian(rng):
    X = rng.normal(size=(50, 2)) @ rng.normal(size=(2, 4))
    model = PCA().fit(X)
    expected = stats.multivariate_normal(X.mean(axis=0), np.cov(X.T), allow_singular=True).logpdf(X)
    assert_allclose(model.score_samples(X), expected)
    assert model.score(X + 0.01) == -np.inf


@pytest.mark.parametrize("order", "CF")
def test_fit_does_not_copy_input(rng, order):
    X = np.asarray(rng.standard_normal((50_000, 40), np.float32), order=order)
    model = PCA(5)
    tracemalloc.start()
    try:
        model.fit(X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < X.size / 4
