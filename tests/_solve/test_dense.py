"""The dense eigensolver and the factorizations, on numerically difficult matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

TWO_STAGE_ORDER = 1531  # an order at which a few pairs use the two-stage reduction


def random_normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def make_symmetric(m):
    return random_normal(m, m) + random_normal(m, m).T


def make_with_eigenvalues(values):
    basis_vectors = np.linalg.qr(random_normal(len(values), len(values))).Q
    return basis_vectors * values @ basis_vectors.T


def make_tridiagonal(diagonal, off_diagonal):
    return np.diag(diagonal) + np.diag(off_diagonal[1:], 1) + np.diag(off_diagonal[1:], -1)


def make_graded(scales):
    factor = random_normal(len(scales), len(scales)) * scales
    return factor.T @ factor


def random_magnitudes(m, digits):
    return 10 ** -np.random.default_rng(digits).uniform(0, digits, m)


# Each function takes the row indices.
MATRICES = {
    "indefinite": lambda i: make_symmetric(len(i)),
    "huge": lambda i: 1e300 * make_symmetric(len(i)),
    "tiny": lambda i: 1e-300 * make_symmetric(len(i)),
    "zero": lambda i: np.diag(0.0 * i),
    "diagonal": lambda i: np.diag(random_normal(len(i))),
    "constant": lambda i: np.ones((len(i), len(i))),
    "rank 3": lambda i: make_with_eigenvalues(1.0 * (i < 3)),
    "three values": lambda i: make_with_eigenvalues(1.0 + i % 3),
    "a few ulp apart": lambda i: make_with_eigenvalues(1 + 1e-15 * i),
    "clusters": lambda i: make_with_eigenvalues(1 + i % 4 + 1e-12 * i),
    "16 digits": lambda i: make_with_eigenvalues(1e-16 ** (i / len(i))),
    "graded": lambda i: make_graded(1e-150 ** (i / len(i))),
    "mixed scales": lambda i: make_graded(random_magnitudes(len(i), 9)),
    "second differences": lambda i: make_tridiagonal(2.0 + 0 * i, -1.0 + 0 * i),
    "glued Wilkinson": lambda i: make_tridiagonal(abs(i % 21 - 10.0), np.where(i % 21, 1, 1e-8)),
    "weakly coupled": lambda i: make_tridiagonal(1.0 + 0 * i, random_magnitudes(len(i), 16)),
    "zero diagonal": lambda i: make_tridiagonal(0.0 * i, random_magnitudes(len(i), 20)),
}


def assert_leading_eigenpairs(pairs, matrix, expected):
    values, vectors = pairs
    norm = np.abs(expected).max() or 1
    assert_allclose(values / norm, expected[: len(values)] / norm, 0, 1e-13)
    residuals = vectors @ (matrix / norm) - values[:, None] / norm * vectors
    assert np.linalg.norm(residuals, axis=1).max() < 1e-13
    assert_allclose(vectors @ vectors.T, np.eye(len(values)), 0, 1e-13)


@pytest.mark.parametrize("kind", MATRICES)
def test_dense_eigenpairs_read_only_lower_triangle(backend, kind):
    for m in (1, 2, 3, 9, 24, 33, 65, 150):
        matrix = MATRICES[kind](np.arange(m))
        expected = np.linalg.eigvalsh(matrix)[::-1]
        lower = np.where(np.tri(m), matrix, np.nan)
        for k in (m // 7 + 1, m):
            pairs = backend.compute_dense_eigenpairs(lower, k)
            assert len(pairs[0]) == k
            assert_leading_eigenpairs(pairs, matrix, expected)


@pytest.mark.parametrize(("m", "k"), [(601, 601), (TWO_STAGE_ORDER, 9)])
def test_parallel_dense_eigenpairs_are_accurate_and_deterministic(backend, m, k):
    expected = 1 / (1 + np.arange(m) // 2)
    u = random_normal(m) / np.linalg.norm(random_normal(m))
    half = np.diag(expected) - 2 * np.outer(u, u * expected)
    matrix = half - 2 * np.outer(half @ u, u)
    pairs = backend.compute_dense_eigenpairs(matrix, k)
    assert_leading_eigenpairs(pairs, matrix, expected)
    assert_array_equal(backend.compute_dense_eigenpairs(matrix, k)[1], pairs[1])


@pytest.mark.parametrize(
    ("k", "sum_target", "expected_count"),
    [(5, -1, 1), (5, 15.9, 1), (5, 16, 2), (5, 29, 4), (3, 29, 3), (5, 31, 5)],
)
def test_dense_eigenpairs_stop_once_sum_exceeds_target(backend, k, sum_target, expected_count):
    values, vectors = backend.compute_dense_eigenpairs(
        np.diag([1.0, 2, 4, 8, 16]), k, sum_target=sum_target
    )
    assert_array_equal(values, [16, 8, 4, 2, 1][:expected_count])
    assert_array_equal(abs(vectors), np.eye(5)[::-1][:expected_count])


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("index", [(0, 0), (39, 0), (20, 19), (39, 39)])
def test_nonfinite_entry_makes_every_eigenvalue_nan(backend, value, index):
    matrix = make_symmetric(40)
    matrix[index] = value
    assert np.isnan(backend.compute_dense_eigenpairs(matrix, 3)[0]).all()


@pytest.mark.parametrize("m", [1, 7, 48, 49, 400])
def test_definiteness_changes_at_smallest_correlation_eigenvalue(backend, m):
    factor = random_normal(2 * m + 1, m)
    factor /= np.linalg.norm(factor, axis=0)
    min_eigenvalue = np.linalg.svd(factor, compute_uv=False)[-1] ** 2
    factor = np.insert(factor * np.logspace(-100, 100, m), m // 2, 0, axis=1)  # a zero column
    assert backend.is_positive_definite(factor.T @ factor, min_eigenvalue * (1 - 1e-9))
    assert not backend.is_positive_definite(factor.T @ factor, min_eigenvalue * (1 + 1e-9))


@pytest.mark.parametrize(("m", "rank"), [(96, 48), (97, 97), (400, 333)])
def test_cholesky_selects_largest_pivot_and_solves_triangular_systems(backend, m, rank):
    matrix = random_normal(m, rank) @ random_normal(m, rank).T
    upper, order = backend.compute_pivoted_cholesky(matrix, 1e-9)
    assert_array_equal(upper, np.triu(upper[:rank]))
    assert_allclose(upper.T @ upper, matrix[np.ix_(order, order)], 0, 1e-13 * m)
    remaining = np.cumsum(upper[::-1] ** 2, axis=0)[::-1]
    assert (remaining.diagonal() > (1 - 2e-6) * remaining.max(axis=1)).all()

    triangle = upper[:, :rank]
    for x in (random_normal(1, rank), random_normal(301, rank)):
        assert_allclose(backend.solve_triangular(triangle, x @ triangle, False), x, 0, 1e-9)
        assert_allclose(backend.solve_triangular(triangle, x @ triangle.T, True), x, 0, 1e-9)


def complete_basis_sequentially(basis_vectors):
    projector = np.eye(basis_vectors.shape[1]) - basis_vectors.T @ basis_vectors
    for _ in range(basis_vectors.shape[1] - len(basis_vectors)):
        squared_distances = projector.diagonal()
        row = projector[np.argmax(squared_distances >= (1 - 1e-6) * squared_distances.max())]
        row = row / np.linalg.norm(row)
        projector -= np.outer(row, row)
        yield row


@pytest.mark.parametrize(
    ("known_count", "repeat_count"), [(0, 1), (3, 1), (40, 4), (120, 1), (239, 1)]
)
def test_blocked_basis_completion_matches_sequential(backend, known_count, repeat_count):
    basis_vectors = np.linalg.qr(
        random_normal(240 // repeat_count, known_count).repeat(repeat_count, axis=0)
    ).Q.T
    basis = np.full((240, 240), np.nan)
    basis[:known_count] = basis_vectors
    backend.complete_basis(basis, known_count)
    assert_allclose(basis[known_count:], list(complete_basis_sequentially(basis_vectors)), 0, 1e-11)
    assert_allclose(basis @ basis.T, np.eye(240), 0, 1e-14)

    basis[:known_count] = basis_vectors.astype(np.float32)  # the rounding error must not grow
    backend.complete_basis(basis, known_count)
    assert_allclose(basis[known_count:] @ basis.T, np.eye(240)[known_count:], 0, 1e-12)
