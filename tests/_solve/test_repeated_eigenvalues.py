"""Repeated and clustered eigenvalues, at sizes that take the iterative solvers.

Expected values are closed forms, or LAPACK's SVD of the small blocks of a block-diagonal matrix.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from gramian import PCA, EigenFace, TruncatedSVD
from gramian._data.passes import compute_moments
from gramian._data.reader import read_matrix
from gramian._linalg.eigensolver import compute_next_eigenpairs
from gramian._linalg.precision import FLOAT64
from gramian._native import core
from gramian._solve.pca.plan import SolverPlan
from gramian._solve.pca.problem import MissedEigenvalueError, PCAProblem, PCAResult, Truncation
from gramian._solve.pca.solver import solve_pca

# The contract: eigenvalues, residuals and orthogonality.
TOLERANCES = {np.dtype("f8"): (1e-9, 1e-11, 1e-10), np.dtype("f4"): (1e-4, 1e-5, 1e-5)}
FORMATS = [sparse.csr_array, sparse.csc_array, sparse.coo_array, sparse.csr_matrix]


@pytest.fixture
def no_dense_solver(monkeypatch):
    """Fails a test in which the dense fallback would hide an error of Lanczos."""
    monkeypatch.setattr(core, "compute_dense_eigenpairs", lambda *_: pytest.fail("dense solver"))


def make_one_hot(level_counts):
    """Its squared singular values are `level_counts`."""
    levels = np.repeat(np.arange(len(level_counts)), level_counts)
    return sparse.csr_array((np.ones(len(levels)), (np.arange(len(levels)), levels)))


def make_path_incidence(order):
    """Return an order x (order + 1) difference matrix and its squared singular values."""
    matrix = sparse.diags_array([1.0, -1.0], offsets=[0, 1], shape=(order, order + 1))
    return matrix.tocsr(), 4 * np.cos(np.pi * np.arange(1, order + 1) / (2 * order + 2)) ** 2


def make_dense_data(eigenvalues, n_samples, n_features):
    """Centered samples whose scatter has these positive eigenvalues."""
    rng = np.random.default_rng(0)
    left = rng.normal(size=(n_samples, len(eigenvalues)))
    right = np.linalg.qr(rng.normal(size=(n_features, len(eigenvalues)))).Q
    return np.linalg.qr(left - left.mean(axis=0)).Q * np.sqrt(eigenvalues) @ right.T


def assert_leading_eigenpairs(eigenvalues, components, Z, spectrum):
    value_error, residual_error, orthogonality_error = TOLERANCES[components.dtype]
    expected, vectors = np.sort(spectrum)[::-1][: len(eigenvalues)], components.astype(float)
    assert_allclose(eigenvalues, expected, value_error)
    assert (np.diff(eigenvalues) <= 0).all()
    scores = Z @ vectors.T
    assert_allclose(np.square(scores).sum(axis=0), expected, value_error)
    residuals = np.linalg.norm(Z.T @ scores - vectors.T * expected, axis=0)
    assert residuals.max() < residual_error * expected[0]
    assert_allclose(vectors @ vectors.T, np.eye(len(vectors)), 0, orthogonality_error)


def assert_fit_matches(model, Z, spectrum):
    assert_leading_eigenpairs(model.singular_values_**2, model.components_, Z, spectrum)


def draw_one_hot(rng):
    counts = np.repeat(rng.integers(3, 60, 4), rng.choice([1, 7, 8, 9, 16, 17, 40, 300], 4))
    counts = np.r_[counts, rng.integers(1, 4, 4200)]
    return make_one_hot(counts), counts


def draw_graph(rng):
    """The adjacency matrix of many copies of a few connected components."""
    blocks, spectrum = [], []
    while len(spectrum) < 4200:
        size, copy_count = rng.integers(3, 25), rng.choice([1, 8, 9, 17, 33, 200])
        edges = np.triu(rng.random((size, size)) < 0.4, 1) | np.eye(size, k=1, dtype=bool)
        blocks += [sparse.coo_array(block := 1.0 * (edges | edges.T))] * copy_count
        spectrum += [*np.linalg.svd(block, compute_uv=False) ** 2] * copy_count
    return sparse.block_diag(blocks, "csr"), np.array(spectrum)


def draw_near_ties(rng):
    """A diagonal matrix with a cluster, below a larger eigenvalue and above distinct ones."""
    size, width = rng.choice([9, 20, 100, 2000]), 10 ** rng.uniform(-15, -3)
    is_offset = np.arange(size) < rng.choice([1, 10, 100])
    cluster = 1 + width * rng.random(size) * is_offset
    spectrum = np.r_[rng.choice([2, 500]), cluster, 0.5 * rng.random(4200)]
    return sparse.diags_array(np.sqrt(spectrum), format="csr"), spectrum


def check_random_sparse_fit(draw_matrix, seed):
    rng = np.random.default_rng(seed)
    Z, spectrum = draw_matrix(rng)
    unit, count = 10.0 ** rng.integers(-9, 10), int(rng.integers(1, 45))
    Z = Z.T if rng.random() < 0.3 else Z
    Z = unit * sparse.csr_array(Z)[rng.permutation(Z.shape[0])][:, rng.permutation(Z.shape[1])]
    spectrum, weights = unit**2 * spectrum, None
    if is_centered := rng.random() < 0.5:  # the mean of Z and -Z is zero
        Z, spectrum = sparse.vstack([Z, -Z], "csr"), 2 * spectrum
    X = Z
    if rng.random() < 0.3:  # a sample of weight 4 counts like its double
        weights = np.resize(rng.choice([1, 4], Z.shape[0] // (1 + is_centered)), Z.shape[0])
        X = sparse.diags_array(weights**-0.5) @ Z
    X = FORMATS[rng.integers(len(FORMATS))](X).astype(rng.choice(["f4", "f8"]))
    model = (PCA if is_centered else TruncatedSVD)(count).fit(X, sample_weight=weights)
    assert_fit_matches(model, Z, spectrum)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("draw_matrix", [draw_one_hot, draw_graph, draw_near_ties])
def test_random_sparse_matrix_with_ties(no_dense_solver, draw_matrix, seed):
    check_random_sparse_fit(draw_matrix, seed)


@pytest.mark.parametrize(("multiplicity", "count"), [(12, 12), (17, 27), (150, 160), (3000, 100)])
def test_one_hot_column_with_equal_counts(no_dense_solver, multiplicity, count):
    X = make_one_hot(counts := [10] * multiplicity + [2] * 5000)
    assert_fit_matches(model := TruncatedSVD(count).fit(X), X, counts)
    assert_array_equal(TruncatedSVD(count).fit(X).components_, model.components_)


def test_scaled_one_hot_column_has_one_eigenvalue(no_dense_solver):
    """Scaled to unit variance, m levels of equal counts give n m / (m - 1), m - 1 times."""
    X = make_one_hot([3] * 5000)
    model = PCA(30, scale=True).fit(X)
    assert_allclose(model.singular_values_**2, 15_000 * 5000 / 4999, 1e-9)
    assert_allclose(model.transform(X).var(axis=0, ddof=1), model.explained_variance_, 1e-9)


@pytest.mark.parametrize("expected_count", [5, 30, 60])
def test_variance_fraction_within_tie(no_dense_solver, expected_count):
    spectrum = np.r_[[2000] * 40, [900] * 40, np.linspace(1, 50, 9000)]
    Z = sparse.diags_array(np.sqrt(spectrum / 2))
    X = sparse.vstack([Z, -Z], "csr")
    model = PCA((spectrum[:expected_count].sum() - 100) / spectrum.sum()).fit(X)
    assert model.n_components_ == expected_count
    assert_fit_matches(model, X, spectrum)


@pytest.mark.parametrize("shape", [(500, 400), (400, 500)])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("largest", "multiplicity"), [(2, 8), (2, 19), (500, 19), (1e6, 30)])
def test_lanczos_on_dense_data_with_ties(no_dense_solver, shape, dtype, largest, multiplicity):
    spectrum = np.r_[largest, [1] * multiplicity, 0.5 * 0.8 ** np.arange(100)]
    X = make_dense_data(spectrum, *shape).astype(dtype)
    plan = SolverPlan("covariance", (FLOAT64,), True, 2000)
    result = solve_pca(PCAProblem(read_matrix(X)), Truncation(24), plan)
    assert_leading_eigenpairs(result.eigenvalues, result.components.astype(dtype), X, spectrum)


def test_stored_matrix_continues_tie_after_known_eigenpairs(no_dense_solver):
    spectrum = np.r_[[2] * 11, 0.5 ** np.arange(1500)]
    matrix, known = np.diag(spectrum), (np.empty(0), np.empty((0, len(spectrum))))
    for count in (3, 3, 8):
        pairs = compute_next_eigenpairs(matrix, known, count, FLOAT64, np.inf)
        known = tuple(map(np.concatenate, zip(known, pairs, strict=True)))
    assert_allclose(known[0], spectrum[:14], 1e-9)
    assert_allclose(known[1] @ matrix @ known[1].T, np.diag(spectrum[:14]), 0, 1e-10)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_eigenface_reads_rest_of_tie_later(dtype):
    spectrum = np.r_[[2] * 20, 0.97 ** np.arange(100)]
    X = make_dense_data(spectrum, 600, 900).astype(dtype)
    model = EigenFace(3).fit(X)
    assert_leading_eigenpairs(model.eigvals[:-41:-1], model.eigvecs.T[:-41:-1], X, spectrum)


def test_append_sorts_tie_and_rejects_missed_eigenvalue():
    data = read_matrix(np.eye(4))
    result = PCAResult.start(PCAProblem(data).build_matrix(compute_moments(data)))
    result = result.append(np.array([3.0, 2.0]), np.eye(4)[:2])
    tied = result.append(np.array([2 + 1e-13]), np.eye(4)[2:3])
    assert_array_equal(tied.eigenvalues, [3, 2 + 1e-13, 2])
    assert_array_equal(tied.components, np.eye(4)[:3])
    with pytest.raises(MissedEigenvalueError, match="component 1"):
        result.append(np.array([2 + 1e-7]), np.eye(4)[2:3])


def test_solver_restarts_after_missed_eigenvalue(monkeypatch):
    spectrum = 0.5 ** np.arange(10)
    X = make_dense_data(spectrum, 200, 100)
    components = np.linalg.svd(X).Vh
    runs = [(spectrum[1:3], components[1:3]), (spectrum[:1], components[:1])]
    monkeypatch.setattr(core, "run_lanczos_on_data", lambda *_, **__: runs.pop(0))
    plan = SolverPlan("covariance", (FLOAT64,), True, 100)
    result = solve_pca(PCAProblem(read_matrix(X)), Truncation(3), plan)
    assert not runs
    assert_leading_eigenpairs(result.eigenvalues, result.components, X, spectrum)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "copy_count"), [(4200, 1), (450, 10)])
def test_path_graphs_converge_below_outlier(no_dense_solver, order, copy_count):
    path, spectrum = make_path_incidence(order)
    X = sparse.block_diag([*[path] * copy_count, [[10.0]]], "csr")
    assert_fit_matches(TruncatedSVD(13).fit(X), X, np.r_[100, np.tile(spectrum, copy_count)])


@pytest.mark.slow
def test_long_path_graph_is_refused_with_cause():
    with pytest.raises(np.linalg.LinAlgError, match=r"clustered.*randomized.*fit_scatter"):
        TruncatedSVD(2).fit(make_path_incidence(100_000)[0])
