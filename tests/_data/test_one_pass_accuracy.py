"""Batches, merged scatters and Dask keep the accuracy contract of `fit`."""

import pickle
from functools import reduce
from operator import add

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramian
from gramian import PCA, IncrementalPCA, LinearDiscriminantAnalysis, TruncatedSVD
from reference.pca import center_columns, compute_jacobi_eigenvalues

N_SAMPLES = 5000


def make_timestamps(rng, is_sorted=False):
    start = 1.7e9 + rng.uniform(0, 3e7, N_SAMPLES)
    start = np.sort(start) if is_sorted else start
    return np.c_[start, start + rng.exponential(5, N_SAMPLES), rng.normal(size=N_SAMPLES)]


def make_rounded_total(rng):
    parts = rng.lognormal(13, 1, (N_SAMPLES, 5))
    return np.rint(np.c_[parts, parts.sum(axis=1)])


def make_sentinel_row(rng, row):
    X = rng.normal(size=(N_SAMPLES, 4))
    X[row] = 99_999_999
    return X


def make_drifting_batches(rng):
    """Each block of 1,250 samples is well conditioned, and their union is not."""
    return rng.normal(size=(N_SAMPLES, 4)) + 1e8 * (np.arange(N_SAMPLES) // 1250)[:, None]


def make_steep_spectrum(rng, decades, dtype):
    rotation = np.linalg.qr(rng.normal(size=(30, 30))).Q
    return (rng.normal(size=(N_SAMPLES, 30)) * np.logspace(0, -decades, 30) @ rotation).astype(
        dtype
    )


TABLES = {
    "timestamps": make_timestamps,
    "sorted timestamps": lambda rng: make_timestamps(rng, is_sorted=True),
    "rounded total": make_rounded_total,
    "early sentinel": lambda rng: make_sentinel_row(rng, 17),
    "late sentinel": lambda rng: make_sentinel_row(rng, -1),
    "drift": make_drifting_batches,
    "steep float64": lambda rng: make_steep_spectrum(rng, 8.5, "f8"),
    "steep float32": lambda rng: make_steep_spectrum(rng, 3.9, "f4"),
}


def fit_in_batches(model, X, batch_size, *arrays):
    for start in range(0, len(X), batch_size):
        model.partial_fit(*(array[start : start + batch_size] for array in (X, *arrays)))
    return model


def fit_with_pickling(model, X):
    for batch in np.array_split(X, 4):
        model = pickle.loads(pickle.dumps(model.partial_fit(batch)))
    return model


def merge_scatters(X, y=None):
    blocks = np.array_split(np.arange(len(X)), 4)
    return reduce(
        add, [gramian.scatter(X[rows], None if y is None else y[rows]) for rows in blocks]
    )


FITS = {
    "one batch": lambda model, X: model.partial_fit(X),
    "small batches": lambda model, X: fit_in_batches(model, X, 7),
    "large batches": lambda model, X: fit_in_batches(model, X, 1250),
    "sparse batches": lambda model, X: reduce(
        PCA.partial_fit, map(sparse.csr_array, np.array_split(X, 9)), model
    ),
    "pickled": fit_with_pickling,
    "after fit": lambda model, X: model.fit(X[:3750]).partial_fit(X[3750:]),
    "merged": lambda model, X: model.fit_scatter(merge_scatters(X)),
    "pooled": lambda model, X: model.fit_scatter(merge_scatters(X, np.arange(len(X)) // 1250 % 3)),
    "dask": lambda model, X: model.fit(da.from_array(X, (625, -1))),
}


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("scale", [False, True])
def test_one_pass_variances_match_jacobi_svd(table, fit, scale):
    X = TABLES[table](np.random.default_rng(0))
    Z = center_columns(X)
    expected = compute_jacobi_eigenvalues(Z / Z.std(axis=0) if scale else Z) / (len(X) - 1)
    model = FITS[fit](PCA(scale=scale), X)
    assert_allclose(model.explained_variance_, expected, 1e-4)
    assert_allclose(model.transform(X.astype(float)).var(axis=0, ddof=1), expected, 1e-3)
    model = FITS[fit](PCA(X.shape[1] - 2, scale=scale), X)
    assert_allclose(model.noise_variance_, expected[-2:].mean(), 1e-3)


@pytest.mark.parametrize("fit", FITS)
def test_exact_dependence_gives_zero_variance(fit):
    rng = np.random.default_rng(0)
    counts = rng.integers(1000, size=(N_SAMPLES, 3))
    X = np.c_[np.eye(4)[rng.integers(4, size=N_SAMPLES)], counts, counts.sum(axis=1)]
    variances = FITS[fit](PCA(), X).explained_variance_
    assert_allclose(variances[:6], compute_jacobi_eigenvalues(X)[:6] / (len(X) - 1), 1e-6)
    assert_array_equal(variances[6:], 0)


def test_weighted_ill_conditioned_batches_match_repeated_samples():
    rng = np.random.default_rng(0)
    X, weights = make_timestamps(rng), rng.integers(3, size=N_SAMPLES)
    model = fit_in_batches(PCA(), X, 600, weights, weights)
    assert_allclose(
        model.singular_values_**2, compute_jacobi_eigenvalues(X.repeat(weights, 0)), 1e-6
    )


@pytest.mark.parametrize("source", ["dask", "scatter"])
def test_truncated_svd_at_large_offset_matches_svd(source):
    X = 1.7e9 + np.random.default_rng(0).normal(size=(N_SAMPLES, 6)) * [5, 4, 3, 2, 1, 0.5]
    model = FITS["dask" if source == "dask" else "merged"](TruncatedSVD(4), X)
    assert_allclose(model.singular_values_, np.linalg.svd(X, compute_uv=False)[:4], 1e-5)


@pytest.mark.parametrize("source", ["batches", "dask", "scatter"])
def test_one_pass_lda_uses_duration_between_timestamps(source):
    rng = np.random.default_rng(0)
    y, start = rng.integers(2, size=N_SAMPLES), 1.7e9 + rng.uniform(0, 3e7, N_SAMPLES)
    X = np.c_[start, start + 2 * y + rng.normal(size=N_SAMPLES)]
    model = LinearDiscriminantAnalysis()
    if source == "batches":
        fit_in_batches(model, X, 300, y)
    elif source == "dask":
        model.fit(da.from_array(X, (700, -1)), y)
    else:
        model.fit_scatter(merge_scatters(X, y))
    # LDA is invariant under this linear map, which makes the problem well conditioned.
    durations = np.c_[X[:, 0] - 1.7e9, X[:, 1] - X[:, 0]]
    means = np.array([durations[y == label].mean(axis=0) for label in (0, 1)])
    direction = np.linalg.solve(np.cov((durations - means[y]).T, ddof=0), means[1] - means[0])
    expected = (durations - means.mean(axis=0)) @ direction + np.log(y.mean() / (1 - y.mean()))
    assert_allclose(model.decision_function(X), expected, atol=1e-4)


@pytest.mark.parametrize(("table", "count"), [("steep float32", 3), ("steep float64", 3)])
def test_more_components_than_fit_resolved_are_rejected(table, count):
    X = TABLES[table](np.random.default_rng(0))
    expected = compute_jacobi_eigenvalues(X) / (len(X) - 1)
    model = pickle.loads(pickle.dumps(PCA(count).fit(X[:-100]).partial_fit(X[-100:])))
    with pytest.raises(ValueError, match="n_components=30 needs smaller variances"):
        model.set_params(n_components=None).transform(X)
    assert_allclose(model.set_params(n_components=5).explained_variance_, expected[:5], 1e-4)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_more_components_after_well_conditioned_fit_are_accurate(dtype):
    X = (np.random.default_rng(0).normal(size=(N_SAMPLES, 6)) * [1e3, 1e2, 1, 1, 1, 1]).astype(
        dtype
    )
    model = PCA(1).fit(X[:-100]).set_params(n_components=5).partial_fit(X[-100:])
    expected = compute_jacobi_eigenvalues(X) / (len(X) - 1)
    assert_allclose([*model.explained_variance_, model.noise_variance_], expected, 1e-4)


@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA])
@pytest.mark.parametrize("n_features", [5, 2000])
@pytest.mark.parametrize(
    ("dtype", "fill_value"), [("f4", 9.97e36), ("f4", -1e21), ("f8", 1e160), ("f8", 1.7e308)]
)
def test_overflowing_batch_is_rejected(estimator_class, n_features, dtype, fill_value):
    X = np.random.default_rng(0).normal(size=(200, n_features)).astype(dtype)
    model, batch = fit_in_batches(estimator_class(2), X, 150), X[:10].copy()
    batch[0, 0] = fill_value
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(batch)
    expected = np.linalg.svd(center_columns(X), compute_uv=False)[:2]
    assert_allclose(model.singular_values_, expected, 1e-4)


def test_batch_far_from_constant_fill_value_is_rejected():
    model = IncrementalPCA(1).partial_fit(np.full((5, 2), 9.97e36, "f4"))
    with pytest.raises(ValueError, match="overflow"):
        model.partial_fit(np.ones((5, 2), "f4"))
    assert model.n_samples_seen_ == 5


def test_large_batch_that_does_not_overflow_is_accepted():
    X = np.random.default_rng(0).normal(size=(200, 5)).astype("f4")
    X[150, 0] = 1e20
    assert_allclose(fit_in_batches(PCA(1), X, 100).explained_variance_, 1e40 / 200, 1e-4)
