"""Lanczos on a matrix and on the data: accuracy, omitted eigenpairs and stopping criteria."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

TOLERANCE = {False: 1e-12, True: 3e-7}


def make_orthonormal(rows, columns, seed=0):
    samples = np.random.default_rng(seed).normal(size=(rows, columns))
    return np.linalg.qr(samples - samples.mean(axis=0)).Q


def make_data_with_eigenvalues(values, n, d):
    """Centered rows whose scatter has these positive eigenvalues."""
    return (
        make_orthonormal(n, len(values), 1) * np.sqrt(values) @ make_orthonormal(d, len(values)).T
    )


def run_on_data(backend, X, k, use_float32=False, **options):
    options = {"origin": X[0], "weights": None, "max_vectors": min(X.shape)} | options
    return backend.run_lanczos_on_data(
        x=X, use_float32=use_float32, k=k, tolerance=TOLERANCE[use_float32], **options
    )


def assert_leading_eigenpairs(pairs, Z, k, error):
    """Each pair is accurate relative to its own eigenvalue."""
    values, vectors = pairs
    assert_allclose(values, np.linalg.svd(Z, compute_uv=False)[:k] ** 2, error)
    assert_allclose(vectors @ Z.T @ Z / values[:, None], vectors, 0, error)
    assert_allclose(vectors @ vectors.T, np.eye(k), 0, 1e-12)


@pytest.mark.parametrize("shape", [(403, 211), (211, 403)])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("use_float32", [False, True])
@pytest.mark.parametrize("is_centered", [False, True])
def test_lanczos_matches_svd_with_weights_scales_and_centering(
    backend, shape, order, use_float32, is_centered
):
    rng = np.random.default_rng(0)
    X = make_data_with_eigenvalues(0.8 ** np.arange(100), *shape) + (3 if is_centered else 0.002)
    X = np.asarray(X, np.float32 if use_float32 else float, order)
    weights, scales = rng.integers(0, 4, shape[0]).astype(float), rng.uniform(0.5, 2, shape[1])
    mean = np.average(X.astype(float), 0, weights) if is_centered else 0
    Z = np.sqrt(weights)[:, None] * (X.astype(float) - mean) * scales
    origin = X[0].copy() if is_centered else None
    X[weights == 0] = np.nan
    pairs = run_on_data(backend, X, 11, use_float32, origin=origin, weights=weights, scales=scales)
    assert_leading_eigenpairs(pairs, Z, 11, 3e-5 if use_float32 else 1e-10)


@pytest.mark.parametrize(
    "shape", [(500, 200), (200, 500), pytest.param((120, 33_000), marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(("use_float32", "factor"), [(True, 9000), (False, 1e7), (False, 1e18)])
def test_lanczos_returns_dominant_component_alone_then_deflates_it(
    backend, shape, use_float32, factor
):
    X = make_data_with_eigenvalues(0.7 ** np.arange(50), *shape)
    X[:, 7] = factor * make_orthonormal(len(X), 1, 2)[:, 0]
    X = X.astype(np.float32 if use_float32 else float)
    values, known = run_on_data(backend, X, 5, use_float32)
    Z = X - X.mean(axis=0, dtype=float)
    column, others = Z[:, 7], np.delete(Z, 7, axis=1)
    assert_allclose(values, [column @ column], 1e-6)

    values, vectors = run_on_data(backend, X, 4, use_float32, known=known)
    others -= np.outer(column, column @ others / (column @ column))
    assert_allclose(values, np.linalg.svd(others, compute_uv=False)[:4] ** 2, 1e-5)
    assert_allclose(vectors @ known.T, 0, atol=1e-15)


@pytest.mark.parametrize("shape", [(400, 300), (300, 400)])
@pytest.mark.parametrize("use_float32", [False, True])
def test_lanczos_returns_no_eigenpairs_beyond_rank(backend, shape, use_float32):
    X = make_data_with_eigenvalues([5, 4, 3, 2, 1], *shape)
    values, known = run_on_data(backend, X, 6, use_float32, max_vectors=32)
    assert_allclose(values, [5, 4, 3, 2, 1], 1e-5)
    assert (
        run_on_data(backend, X, 1, use_float32, known=known)[0] < (1e-10 if use_float32 else 1e-24)
    ).all()


def test_lanczos_returns_no_eigenpairs_for_zero_matrix(backend):
    values, vectors = backend.run_lanczos_on_matrix(np.zeros((99, 99)), 3, 1e-12, 99)
    assert (values.shape, vectors.shape) == ((0,), (0, 99))
    values, vectors = run_on_data(backend, np.ones((99, 120)), 3)
    assert (values.shape, vectors.shape) == ((0,), (0, 120))


@pytest.mark.parametrize(
    ("k", "variance_fraction", "expected_count"), [(300, 0.05, 1), (300, 0.95, 29), (9, 0.95, 9)]
)
def test_lanczos_stops_once_sum_exceeds_target(backend, k, variance_fraction, expected_count):
    values = 0.9 ** np.arange(299)  # the first j hold 1 - 0.9^j of the total
    Z = make_data_with_eigenvalues(values, 400, 300)
    sum_target = variance_fraction * values.sum()
    assert_leading_eigenpairs(
        run_on_data(backend, Z, k, sum_target=sum_target), Z, expected_count, 1e-10
    )
    assert_leading_eigenpairs(
        backend.run_lanczos_on_matrix(Z.T @ Z, k, 1e-12, 300, sum_target), Z, expected_count, 1e-10
    )


@pytest.mark.parametrize("k", [30, 300])
def test_lanczos_returns_none_for_unreachable_sum_target(backend, k):
    Z = np.random.default_rng(0).normal(size=(400, 300))
    assert backend.run_lanczos_on_matrix(Z.T @ Z, k, 1e-12, 280, 0.95 * np.sum(Z**2)) is None


@pytest.mark.parametrize("use_float32", [False, True])
def test_lanczos_converges_on_flat_spectrum_with_restarts(backend, use_float32):
    """Long sum_target to restart, on a matrix large sum_target for the float32 copy."""
    expected = np.linspace(1, 0, 2005) ** 2
    u = make_orthonormal(len(expected), 1)
    half = np.diag(expected) - 2 * u * (expected * u.T)
    matrix = half - 2 * (half @ u) * u.T  # reflected on both sides
    values, vectors = backend.run_lanczos_on_matrix(matrix, 10, TOLERANCE[use_float32], 5000)
    assert_allclose(values, expected[:10], 1e-6 if use_float32 else 1e-12)
    assert_allclose(vectors @ matrix, values[:, None] * vectors, 0, 3 * TOLERANCE[use_float32])
    assert_allclose(vectors @ vectors.T, np.eye(10), 0, 1e-12)
