"""The eigensolvers and small factorizations, checked by their residuals."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian._linalg.cholesky import PivotedCholesky
from gramian._linalg.eigensolver import compute_leading_eigenpairs
from gramian._linalg.orthogonalization import extend_basis
from reference.pca import center_columns

ORDER = 240
SPECTRA = {
    "decaying": 0.9 ** np.arange(ORDER),
    "5 ties": np.r_[np.ones(5), 0.7 * 0.9 ** np.arange(ORDER - 5)],
    "20 ties": np.r_[np.ones(20), 0.7 * 0.9 ** np.arange(ORDER - 20)],
    "20 ties below the top": np.r_[2, 1.5, np.ones(20), 0.9 ** np.arange(1, ORDER - 21)],
    "pairs": np.repeat(0.8 ** np.arange(ORDER // 2), 2),
    "flat": np.ones(ORDER),
    "nearly flat": np.linspace(1, 0.999, ORDER),
    "clusters": np.repeat(0.3 ** np.arange(24), 10) * (1 - 1e-10 * np.arange(ORDER)),
    "rank 3": np.r_[3, 2, 1, np.zeros(ORDER - 3)],
}
SPECTRUM = pytest.mark.parametrize("spectrum", SPECTRA)


def orthonormal(rows, columns, seed=0):
    return np.linalg.qr(center_columns(np.random.default_rng(seed).normal(size=(rows, columns)))).Q


def with_eigenvalues(values):
    axes = orthonormal(len(values), len(values))
    matrix = axes * values @ axes.T
    return (matrix + matrix.T) / 2


def assert_leading(pairs, matrix, expected):
    values, vectors = pairs
    assert_allclose(values, expected, 0, 1e-11 * expected[0])
    residuals = (vectors @ matrix - values[:, None] * vectors) / expected[0]
    assert np.linalg.norm(residuals, axis=1).max() < 1e-11
    assert_allclose(vectors @ vectors.T, np.eye(len(expected)), 0, 1e-10)


@SPECTRUM
@pytest.mark.parametrize("k", [1, 6, 24, ORDER])
def test_dense_eigenpairs_match_known_spectrum(backend, spectrum, k):
    matrix = with_eigenvalues(SPECTRA[spectrum])
    assert_leading(backend.compute_dense_eigenpairs(matrix, k), matrix, SPECTRA[spectrum][:k])


@SPECTRUM
@pytest.mark.parametrize("k", [1, 6, 24])
def test_lanczos_matches_known_spectrum_or_returns_none(backend, spectrum, k):
    matrix = with_eigenvalues(SPECTRA[spectrum])
    pairs = backend.run_lanczos_on_matrix(matrix, k, 1e-12, ORDER - 1)
    if pairs is None:  # too slow to converge, or a multiplicity above the block size
        assert spectrum in {"nearly flat", "clusters", "20 ties", "20 ties below the top"}
    else:
        assert_leading(pairs, matrix, np.trim_zeros(SPECTRA[spectrum][:k]))


@pytest.mark.parametrize("spectrum", ["decaying", "5 ties", "pairs"])
def test_lanczos_on_data_matches_known_spectrum(backend, spectrum):
    Z = orthonormal(300, ORDER, 1) * np.sqrt(SPECTRA[spectrum]) @ orthonormal(ORDER, ORDER).T
    X = Z + 3
    pairs = backend.run_lanczos_on_data(X, X.mean(axis=0), None, False, 22, 1e-12, ORDER - 1)
    assert_leading(pairs, Z.T @ Z, SPECTRA[spectrum][:22])


def test_lanczos_returns_none_without_convergence(backend):
    assert (
        backend.run_lanczos_on_matrix(with_eigenvalues(SPECTRA["nearly flat"]), 5, 1e-12, 30)
        is None
    )


@SPECTRUM
@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
@pytest.mark.parametrize("rotated", [False, True])
def test_selected_eigensolver_matches_known_spectrum_at_any_scale(spectrum, unit, rotated):
    values = unit * SPECTRA[spectrum]
    matrix = with_eigenvalues(values) if rotated else np.diag(values[::-1])
    assert_leading(compute_leading_eigenpairs(matrix, 8), matrix, values[:8])
    assert_leading(compute_leading_eigenpairs(matrix, 24), matrix, values[:24])


@pytest.mark.parametrize(("order", "rank"), [(1, 1), (7, 7), (7, 3), (65, 64), (200, 130)])
def test_cholesky_whitens_variables_of_mixed_scales(backend, order, rank):
    units = np.logspace(-12, 12, order)
    root = np.random.default_rng(0).normal(size=(rank, order))
    plain = root.T @ root
    matrix = plain * np.outer(units, units)
    factor = PivotedCholesky(matrix, matrix.diagonal(), 1e-12)
    assert factor.rank == rank
    coordinates = factor.get_factor().T / units[:, None]
    assert_allclose(coordinates @ coordinates.T, plain, atol=1e-11)
    white = factor.whiten(root * units)
    assert_allclose(white.T @ white, np.eye(rank), atol=1e-9)
    assert_allclose(root * units @ factor.unwhiten(np.eye(rank)).T, white, atol=1e-9)
    null = factor.compute_null_directions()
    assert len(null) == order - rank
    assert_allclose(root * units @ null.T, 0, atol=1e-9)


@pytest.mark.parametrize(("d", "known"), [(2, 1), (9, 4), (130, 1), (130, 129)])
def test_basis_completion_is_orthonormal_and_depends_only_on_span(backend, d, known):
    axes = orthonormal(d, known).T.copy()
    basis = extend_basis(axes, d)
    assert_array_equal(basis[:known], axes)
    assert_allclose(basis @ basis.T, np.eye(d), atol=1e-13)
    turned = np.linalg.qr(np.random.default_rng(1).normal(size=(known, known))).Q @ axes
    assert_allclose(extend_basis(turned, d)[known:], basis[known:], atol=1e-12)


def test_basis_completion_selects_furthest_coordinate_axis_first(backend):
    half = np.sqrt(0.5)
    expected = [[half, half, 0], [0, 0, 1], [half, -half, 0]]
    assert_allclose(extend_basis(np.array(expected[:1]), 3), expected, atol=1e-15)
