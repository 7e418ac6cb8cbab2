"""A large-scale column does not mask small variances, for any solver or in one pass."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer

from gramian import PCA, EigenFace, scatter
from reference.pca import compute_jacobi_eigenvalues
from solver_plans import PlannedPCA, make_plan


def make_mixed_scale_matrix(n, d, seed, exponents, dtype, min_eigenvalue=1e-5, offset=3):
    """Scale columns by 10**exponents. Correlation eigenvalues go down to about min_eigenvalue."""
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(d, d))).Q
    X = rng.normal(size=(n, d)) * np.geomspace(1, min_eigenvalue, d) ** 0.5 @ rotation
    scales = 10.0 ** rng.permutation(exponents - np.mean([np.min(exponents), np.max(exponents)]))
    return ((X / X.std(axis=0) + offset * rng.normal(size=d)) * scales).astype(dtype)


SCALE_EXPONENTS = {
    "one": lambda d: np.r_[18.0, np.zeros(d - 1)],
    "one, moderate": lambda d: np.r_[4.0, np.zeros(d - 1)],
    "all but one": lambda d: np.r_[0.0, np.full(d - 1, 18)],
    "log-spaced": lambda d: np.linspace(0, 18, d),
    "four levels": lambda d: 6.0 * (np.arange(d) % 4),
}


def fit_in_batches(model, X, batch_size, weights=None):
    for i in range(0, len(X), batch_size):
        model.partial_fit(
            X[i : i + batch_size], None, None if weights is None else weights[i : i + batch_size]
        )
    return model


def assert_accurate(model, X):
    expected, k = compute_jacobi_eigenvalues(X) / (len(X) - 1), model.n_components_
    assert_allclose(model.explained_variance_, expected[:k], 1e-4)
    if k < min(X.shape):
        assert_allclose(model.noise_variance_, expected[k:].mean(), 1e-3)
    # The score variances match only if the small entries of each component are accurate.
    scores = model.transform(X.astype(float))
    assert_allclose(scores.var(axis=0, ddof=1), expected[:k], 1e-3)
    components = model.components_.astype(float)
    assert_allclose(components @ components.T, np.eye(k), 0, 1e-5 if X.dtype == "f4" else 1e-10)


@given(
    d=st.integers(2, 40),
    seed=st.integers(0, 2**16),
    scale_pattern=st.sampled_from(list(SCALE_EXPONENTS)),
    dtype=st.sampled_from(["f4", "f8"]),
    min_eigenvalue=st.sampled_from([1, 1e-2, 1e-5]),
    batch_size=st.sampled_from([7, 100, 1500]),
    data=st.data(),
)
def test_every_variance_is_accurate_with_mixed_scales(
    d, seed, scale_pattern, dtype, min_eigenvalue, batch_size, data
):
    X = make_mixed_scale_matrix(
        3000, d, seed, SCALE_EXPONENTS[scale_pattern](d), dtype, min_eigenvalue
    )
    k = data.draw(st.integers(1, d))
    for model in PCA(k).fit(X), PCA().fit(X), fit_in_batches(PCA(k), X, batch_size):
        assert_accurate(model, X)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale_pattern", SCALE_EXPONENTS)
@pytest.mark.parametrize("solver", ["covariance", "gram", "lanczos", "dask"])
def test_mixed_scales_are_accurate_for_every_solver(solver, scale_pattern, dtype):
    X = make_mixed_scale_matrix(600, 300, 0, SCALE_EXPONENTS[scale_pattern](300), dtype, 1e-3)
    plan = None if solver == "dask" else make_plan(solver, X, 280)
    for k in 3, 90, 300:
        assert_accurate(
            PlannedPCA(k, plan).fit(da.from_array(X, (250, -1)) if solver == "dask" else X), X
        )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale", [1e3, 1e6, 1e14])
@pytest.mark.parametrize("k", [5, 29])
def test_wide_matrix_with_one_large_scale_column(k, scale, dtype):
    X = np.random.default_rng(0).normal(size=(30, 400))
    X[:, 7] *= scale
    X = X.astype(dtype)
    expected = compute_jacobi_eigenvalues(X)[:k] / 29
    model = PCA(k).fit(X)
    assert_allclose(model.explained_variance_, expected, 1e-4)
    assert_allclose(model.transform(X).var(axis=0, ddof=1, dtype=float), expected, 1e-3)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale_pattern", SCALE_EXPONENTS)
def test_eigenface_is_accurate_with_mixed_scales(scale_pattern, dtype):
    X = make_mixed_scale_matrix(200, 12, 1, SCALE_EXPONENTS[scale_pattern](12), dtype)
    model, expected = EigenFace(2).fit(X), compute_jacobi_eigenvalues(X)
    before = model.transform(X)
    assert_allclose(model.eigvals[::-1][:12], expected, 1e-4)
    model.n_components = 12
    scores = model.transform(X.astype(float))
    assert_allclose((scores**2).sum(axis=0)[::-1], expected, 1e-3)
    model.n_components = 2
    assert_array_equal(model.transform(X), before)


@pytest.mark.parametrize("fit", [PCA.fit, PCA.partial_fit])
def test_duplicate_of_large_column_preserves_intermediate_eigenvalues(fit):
    X = make_mixed_scale_matrix(500, 5, 0, SCALE_EXPONENTS["one"](5), "f8", 0.1)
    largest_column = X.std(axis=0).argmax()
    rescaled = X * np.where(np.arange(5) == largest_column, np.sqrt(2), 1)
    model = fit(PCA(), np.c_[X, X[:, largest_column]])
    assert_allclose(model.singular_values_**2, [*compute_jacobi_eigenvalues(rescaled), 0], 1e-6)


def test_float32_partial_fit_preserves_noise_variance():
    X = load_breast_cancer().data.astype("f4")
    model = fit_in_batches(PCA(10), X, 100)
    assert_accurate(model, X)
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("n_samples", [300, 20_000])
@pytest.mark.parametrize("min_eigenvalue", [1, 1e-9])
def test_float32_scatter_is_accurate_in_every_direction(n_samples, min_eigenvalue):
    X = make_mixed_scale_matrix(n_samples, 6, 0, np.zeros(6), "f4", min_eigenvalue, offset=0)
    X[n_samples // 2 :] += 1000  # each half may be well conditioned, though their union is not
    actual = scatter(X[: n_samples // 2]) + scatter(X[n_samples // 2 :])
    assert_allclose(
        np.linalg.eigvalsh(actual.total)[::-1],
        compute_jacobi_eigenvalues(X),
        1e-4,
        1e-14 * 1e6 * n_samples,
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("solver", ["covariance", "gram", "lanczos", "scatter"])
def test_exactly_met_variance_fraction_adds_one_component(solver, dtype):
    X = (np.random.default_rng(0).normal(size=(260, 240)) * 0.8 ** np.arange(240)).astype(dtype)
    eigenvalues = compute_jacobi_eigenvalues(X)
    plan = None if solver == "scatter" else make_plan(solver, X, 200)
    for k, fraction in enumerate(eigenvalues.cumsum()[:6] / eigenvalues.sum(), 1):
        for requested_fraction, expected_count in (fraction, k + 1), (fraction - 1e-4, k):
            model = PlannedPCA(float(requested_fraction), plan)
            model.fit_scatter(scatter(X)) if solver == "scatter" else model.fit(X)
            assert model.n_components_ == expected_count


@pytest.mark.parametrize("padding", [0, 40])
def test_underestimated_difference_of_large_columns_is_not_omitted(padding):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(3000, 4 + padding)) * [3000, 1, 0.707, 9, *[0.01] * padding]
        X[:, 1] += X[:, 0]  # their difference has about the variance of column 2
        X = X.astype("f4")
        expected = compute_jacobi_eigenvalues(X)[:3]
        assert_allclose(PCA(3).fit(X).singular_values_.astype(float) ** 2, expected, 1e-4)


def test_basis_completion_checks_memory_before_allocating():
    X = np.zeros((2, 3_000_000), np.uint8)
    X[0, 0] = 1
    with pytest.raises(MemoryError, match="3000000 components"):
        PCA().fit(X, sample_weight=[3e6, 3e6])
