"""LDA uses every direction whose variance exceeds the rounding error of the input."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris

import gramian
from gramian import LDA, LinearDiscriminantAnalysis
from reference.discriminant import compute_residuals_and_means, fit_reference_lda, make_labeled_data


def fit_in_batches(model, X, y):
    for indices in np.array_split(np.arange(len(X)), 7):
        model.partial_fit(X[indices], y[indices])
    return model


FIT_FUNCTIONS = {
    "fit": LinearDiscriminantAnalysis.fit,
    "stream": fit_in_batches,
    "dask": lambda model, X, y: model.fit(da.from_array(X, (len(X) // 3, -1)), y),
}


@pytest.fixture(params=FIT_FUNCTIONS)
def fit(request):
    return lambda X, y, **options: FIT_FUNCTIONS[request.param](
        LinearDiscriminantAnalysis(**options), X, y
    )


def assert_posterior(model, X, y, tolerance, columns=slice(None)):
    expected = np.exp(fit_reference_lda(X[:, columns], y).predict_log_proba(X[:, columns]))
    assert_allclose(model.predict_proba(X), expected, atol=tolerance)


@pytest.mark.parametrize("n_samples", [400, 20_000])
def test_float32_features_with_small_relative_difference(fit, n_samples):
    rng = np.random.default_rng(0)
    y, price = rng.integers(2, size=n_samples), rng.uniform(10, 500, n_samples)
    second_price = price + 0.03 * (rng.normal(size=n_samples) + 4 * y - 2)
    X = np.c_[price, second_price, rng.normal(size=n_samples) + 0.5 * y].astype("f4")
    assert_posterior(fit(X, y), X, y, 2e-3)


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e7), ("f4", 1.6e7), ("f8", 2.0**52)])
@pytest.mark.parametrize(("noise", "effect"), [(1, 4), (1, 0.3), (0.4, 1), (0, 1)])
def test_integers_differing_in_least_significant_bits(fit, dtype, offset, noise, effect):
    rng = np.random.default_rng(0)
    y, start = rng.integers(2, size=2000), offset + rng.integers(1000, size=2000)
    end = start + np.rint(noise * rng.normal(size=2000) + effect * y)
    X = np.c_[start, end, rng.normal(size=2000), start].astype(dtype)
    model = fit(X, y)
    if noise:
        assert_posterior(model, X, y, 2e-3, slice(3))
    else:
        assert_array_equal(model.predict(X), y)


def compute_subset_posterior(X, y, class_subset, intensity=0.0):
    """Return the posterior over `class_subset`, using only those classes' means."""
    residuals = np.concatenate(
        [compute_residuals_and_means(X[y == c], y[y == c])[0] for c in np.unique(y)]
    )
    within = residuals.T @ residuals / len(X)
    within = (1 - intensity) * within + intensity * np.diag(within.diagonal())
    samples = X[np.isin(y, class_subset)].astype(float)
    deviations = [
        samples - samples[0] - (X[y == c] - samples[0]).mean(axis=0) for c in class_subset
    ]
    scores = [
        -0.5 * (deviation * np.linalg.solve(within, deviation.T).T).sum(axis=1)
        for deviation in deviations
    ]
    scores = np.transpose(scores) + np.log([np.sum(y == c) for c in class_subset])
    return np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("fill_value", [-9999, 999_999, 9_999_999, 1e9, 1e20, 9.96921e36])
@pytest.mark.parametrize("fill_count", [20, 300])
def test_class_of_fill_values_preserves_other_posteriors(fit, fill_value, fill_count, dtype):
    X, y = load_iris(return_X_y=True)
    X, y = np.r_[X, np.tile(X, (2, 1))[:fill_count]].astype(dtype), np.r_[y, [3] * fill_count]
    X[150:, 2:] = fill_value
    model = fit(X, y)
    assert_allclose(
        model.predict_proba(X[:150])[:, :3], compute_subset_posterior(X, y, [0, 1, 2]), atol=1e-4
    )
    assert_array_equal(model.predict(X[150:]), y[150:])


@given(
    seed=st.integers(0, 2**16),
    fill_values=st.lists(
        st.sampled_from([1e4, 1e7, -1e10, 1e15, 1e30]), min_size=1, max_size=3, unique=True
    ),
)
def test_groups_of_near_classes_are_resolved_at_any_distance(seed, fill_values):
    X, y = make_labeled_data(60 * (1 + len(fill_values)), 5, 2 + 2 * len(fill_values), seed=seed)
    for group, fill_value in enumerate(fill_values, 1):
        X[y // 2 == group, group % 2 :: 3] = fill_value
    model = LinearDiscriminantAnalysis(shrinkage=0).fit(X, y)
    for group in range(1 + len(fill_values)):
        class_subset = [2 * group, 2 * group + 1]
        actual = model.predict_proba(X[y // 2 == group])[:, class_subset]
        assert_allclose(actual, compute_subset_posterior(X, y, class_subset), atol=1e-5)


@pytest.mark.parametrize("d", [12, 90])
def test_fill_values_with_few_samples_preserve_posteriors(fit, d, tmp_path):
    X, y = make_labeled_data(40, d, 4, separation=0.4)
    X[y == 3, :2] = 1e9
    gramian.save(model := fit(X, y), tmp_path / "model")
    expected = compute_subset_posterior(X, y, [0, 1, 2], model.shrinkage_)
    assert model.shrinkage_ > 0
    for fitted_model in model, gramian.load(tmp_path / "model"):
        assert_allclose(fitted_model.predict_proba(X[y < 3])[:, :3], expected, atol=1e-5)


@pytest.mark.parametrize("fill_value", [9_999_999, 1e12])
def test_drop_in_lda_separates_near_classes_despite_fill_values(fill_value):
    X, y = load_iris(return_X_y=True)
    X, y = np.r_[X, X[:20]], np.r_[y, [3] * 20]
    X[150:, 2:] = fill_value
    scores = LDA(pd.DataFrame(X).assign(Label=y), 3).disc().T[:150]
    expected = fit_reference_lda(X[:150], y[:150]).eigenvalues
    assert_allclose(fit_reference_lda(scores, y[:150]).eigenvalues, expected, 0.1)


@given(
    d=st.integers(2, 12),
    n_classes=st.integers(2, 5),
    seed=st.integers(0, 2**16),
    dtype=st.sampled_from(["f4", "f8"]),
    offset=st.sampled_from([0, 10, 300]),
    difference_scale=st.sampled_from([1, 1e-2, 1e-3]),
    weighted=st.booleans(),
    batch_size=st.sampled_from([13, 400, 2000]),
)
def test_posterior_matches_reference_for_any_scale_offset_batch_and_weight(
    d, n_classes, seed, dtype, offset, difference_scale, weighted, batch_size
):
    X, y = make_labeled_data(2000, d, n_classes, separation=0.5, seed=seed)
    rng = np.random.default_rng(seed)
    X[:, 1] = X[:, 0] + difference_scale * X[:, 1]
    X = ((X + offset) * 10.0 ** rng.uniform(-9, 9, d)).astype(dtype)
    weights = rng.integers(3 if weighted else 1, size=len(X)) + (not weighted)
    expected = np.exp(
        fit_reference_lda(X.repeat(weights, 0), y.repeat(weights)).predict_log_proba(X)
    )
    incremental = LinearDiscriminantAnalysis()
    for indices in np.split(np.arange(len(X)), range(batch_size, len(X), batch_size)):
        incremental.partial_fit(X[indices], y[indices], sample_weight=weights[indices])
    for model in incremental, LinearDiscriminantAnalysis().fit(X, y, weights):
        assert_allclose(model.predict_proba(X), expected, atol=1e-3 if dtype == "f4" else 1e-6)
