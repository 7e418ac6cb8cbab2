"""Sample weights that are not all integers are relative weights."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

import gramian
from gramian import PCA, LinearDiscriminantAnalysis, scatter
from reference.discriminant import make_labeled_data

ESTIMATORS = [PCA(4), *(LinearDiscriminantAnalysis(shrinkage=s) for s in (None, "oas", "auto"))]


def assert_same_model(actual, expected, X, tolerance):
    assert_allclose(actual.transform(X), expected.transform(X), tolerance, tolerance)
    for name in "explained_variance_", "singular_values_", "noise_variance_", "shrinkage_":
        assert_allclose(getattr(actual, name, 0), getattr(expected, name, 0), tolerance)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("shape", [(60, 12), (15, 40)])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale", [1e-200, 1e-30, 1 / 60, 2.5, 1e30])
def test_relative_weights_are_scale_invariant(estimator, shape, dtype, scale):
    X, y = make_labeled_data(*shape)
    X, tolerance = X.astype(dtype), 1e-3 if dtype == "f4" else 1e-8
    uniform_model = clone(estimator).fit(X, y, sample_weight=np.full(len(X), scale))
    assert_same_model(uniform_model, clone(estimator).fit(X, y), X, tolerance)
    assert getattr(uniform_model, "n_samples_", len(X)) == len(X)
    random_weights = np.random.default_rng(0).uniform(0.1, 1, len(X))
    scaled, unscaled = (
        clone(estimator).fit(X, y, sample_weight=factor * random_weights) for factor in (scale, 1)
    )
    assert_same_model(scaled, unscaled, X, tolerance)


@given(
    seed=st.integers(0, 2**16),
    d=st.integers(2, 70),
    split_indices=st.lists(st.integers(0, 60), max_size=4),
)
def test_weighted_variances_match_numpy_for_any_partition(seed, d, split_indices):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(60, d)) + 1e3, rng.integers(4, size=60).astype(float)
    weights[rng.integers(60)] = 0.5  # so that most batches hold only integer weights
    expected = np.linalg.eigvalsh(np.cov(X.T, aweights=weights))[::-1][:2]
    parts = [
        (X[part], None, weights[part])
        for part in np.split(rng.permutation(60), sorted(split_indices))
    ]
    for model in (
        PCA(2).fit(X, None, weights),
        PCA(2).fit_scatter(scatter(parts)),
        PCA(2).fit_scatter(sum(scatter(*part) for part in parts[::-1])),
    ):
        assert_allclose(model.explained_variance_, expected, 1e-9)
        assert model.n_samples_ == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_relative_weights_with_dask_and_after_loading(tmp_path):
    X, _ = make_labeled_data(60, 4)
    weights = np.random.default_rng(0).dirichlet(np.ones(60))
    expected = np.linalg.eigvalsh(np.cov(X.T, aweights=weights))[::-1]
    dask_model = PCA().fit(da.from_array(X, (25, -1)), None, da.from_array(weights, 40))
    gramian.save(PCA().partial_fit(X[:20], None, weights[:20]), tmp_path / "model")
    continued = gramian.load(tmp_path / "model").partial_fit(X[20:], None, weights[20:])
    for model in dask_model, continued:
        assert_allclose(model.explained_variance_, expected, 1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_exponentially_decaying_weights_may_underflow_in_early_batches(dtype):
    X, y = make_labeled_data(3300, 3)
    X, weights = X.astype(dtype), 0.8 ** np.arange(3300)[::-1]  # the first ones are subnormal
    expected = np.linalg.eigvalsh(np.cov(X.T, aweights=weights))[::-1]
    batches = [(X[s], y[s], weights[s]) for s in np.split(np.arange(3300), 110)]
    summed = sum(scatter(*batch) for batch in batches)
    dask_model = PCA().fit(da.from_array(X, (150, 3)), sample_weight=weights)
    for model in PCA().fit_scatter(summed), PCA().fit_scatter(scatter(batches)), dask_model:
        assert_allclose(model.explained_variance_, expected, 1e-5)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("shape", [(60, 12), (15, 40)])
def test_weights_with_underflowing_products_raise(estimator, shape):
    with pytest.raises(ValueError, match="sample_weight adds up to only"):
        clone(estimator).fit(*make_labeled_data(*shape), sample_weight=1e-300)
