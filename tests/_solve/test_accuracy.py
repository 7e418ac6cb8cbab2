"""The accuracy contract of docs/accuracy.md, for every PCA solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gramian import PCA, EigenFace, scatter
from gramian._data.dense import DenseMatrix
from gramian._originals import eigenface
from gramian._solve.pca.components import write_components
from gramian._solve.pca.plan import plan_solver
from gramian._solve.pca.problem import PCAProblem, Truncation
from gramian._solve.pca.solver import solve_pca
from reference.pca import center_columns, compute_reference_pca
from solver_plans import PlannedPCA, make_plan

# Tolerances: [(relative error, minimum eigenvalue / largest)], residual, orthonormality
CONTRACT = {
    np.dtype("f8"): ([(1e-9, 1e-5), (1e-4, 1e-18)], 1e-11, 1e-10),
    np.dtype("f4"): ([(1e-4, 1e-8)], 1e-5, 1e-5),
}


def make_matrix_with_spectrum(n, d, singular_values, seed=0):
    """Return a centered n x d matrix with `singular_values` and random singular vectors."""
    rng, rank = np.random.default_rng(seed), len(singular_values)
    left = np.linalg.qr(center_columns(rng.normal(size=(n, rank)))).Q
    return left * singular_values @ np.linalg.qr(rng.normal(size=(d, rank))).Q.T


def assert_contract(X, eigenvalues, components):
    tolerances, residual_tolerance, orthonormality_tolerance = CONTRACT[components.dtype]
    expected = compute_reference_pca(X)[0][: len(eigenvalues)]
    eigenvalues = eigenvalues.astype(float)
    components = components.astype(float)
    Z = center_columns(X)
    for tolerance, threshold in tolerances:
        is_above_threshold = expected >= threshold * expected[0]
        assert_allclose(eigenvalues[is_above_threshold], expected[is_above_threshold], tolerance)
    assert (eigenvalues[~is_above_threshold] <= 2 * threshold * expected[0]).all()
    assert (np.diff(eigenvalues) <= 0).all()
    residual_norms = np.linalg.norm(
        (components @ Z.T @ Z - eigenvalues[:, None] * components) / expected[0], axis=1
    )
    assert residual_norms.max() <= residual_tolerance
    assert_allclose(components @ components.T, np.eye(len(components)), 0, orthonormality_tolerance)


def fit_and_assert_contract(X, k, solver=None):
    model = PlannedPCA(k, make_plan(solver, X)).fit(X)
    assert_contract(X, model.explained_variance_.astype(float) * (len(X) - 1), model.components_)
    return model


SHAPES = {"covariance": (300, 60), "gram": (60, 300), "lanczos": (260, 240)}


@pytest.fixture(params=SHAPES)
def solver(request):
    return request.param


SPECTRA = {
    "decaying": 0.8 ** np.arange(50),
    "steep": np.logspace(0, -9, 10),
    "long and steep": np.logspace(0, -9, 55),
    "one gap": np.r_[1, 1e-7 * 0.9 ** np.arange(40)],
    "two gaps": np.r_[1, 1, np.full(5, 1e-4), 2e-9 * np.linspace(2, 1, 30)],
    "5 ties": np.r_[np.ones(5), 0.5 * 0.9 ** np.arange(45)],
    "20 ties": np.r_[np.ones(20), 0.5 * 0.9 ** np.arange(30)],
    "flat": np.ones(55),
    "cluster": np.r_[1 - 1e-7 * np.arange(12), 0.3 * 0.9 ** np.arange(30)],
    "low rank": np.array([3.0, 2, 1]),
}


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_pca_meets_contract_for_every_spectrum(solver, spectrum, dtype):
    X = make_matrix_with_spectrum(*SHAPES[solver], SPECTRA[spectrum]).astype(dtype)
    for k in (1, 7, 24, 60):
        fit_and_assert_contract(X, k, solver)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_eigenface_meets_contract_for_every_spectrum(solver, spectrum, dtype, monkeypatch):
    X = make_matrix_with_spectrum(*SHAPES[solver], SPECTRA[spectrum]).astype(dtype)
    monkeypatch.setattr(eigenface, "plan_solver", lambda *_: make_plan(solver, X))
    model = EigenFace(4).fit(X)
    eigenvalues, components = model.eigvals[::-1], model.eigvecs.T[::-1]
    tolerances = CONTRACT[X.dtype][0]
    rank = np.count_nonzero(eigenvalues)
    assert rank >= np.count_nonzero(SPECTRA[spectrum] ** 2 > 2 * tolerances[-1][1])
    assert_contract(X, eigenvalues[:rank], components[:rank])


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1.7e9), ("i8", 2**50)])
def test_pca_meets_contract_at_large_offsets(solver, dtype, offset):
    scale = 1000 if dtype == "i8" else 20
    X = (scale * make_matrix_with_spectrum(*SHAPES[solver], SPECTRA["decaying"]) + offset).astype(
        dtype
    )
    model = fit_and_assert_contract(X, 6, solver)
    expected = center_columns(X) @ model.components_.T
    assert_allclose(model.transform(X), expected, 0, scale * (1e-6 if dtype == "f4" else 1e-13))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
@pytest.mark.parametrize("spectrum", ["decaying", "steep"])
def test_pca_meets_contract_at_extreme_scales(solver, spectrum, scale, dtype):
    fit_and_assert_contract(
        (scale * make_matrix_with_spectrum(*SHAPES[solver], SPECTRA[spectrum])).astype(dtype),
        10,
        solver,
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize(
    "case", ["column scales", "row scales", "collinear", "sum", "outlier", "first row", "constants"]
)
def test_pca_meets_contract_on_ill_conditioned_data(solver, case, dtype):
    rng = np.random.default_rng(1)
    X = rng.normal(size=SHAPES[solver])
    match case:
        case "column scales":
            X *= rng.permutation(np.logspace(-12, 12, SHAPES[solver][1]))
        case "row scales":
            X *= np.logspace(-6, 6, SHAPES[solver][0])[:, None]
        case "collinear":
            X = X[:, :1] + 3e-4 * X
        case "sum":
            X[:, -1] = X[:, :-1].sum(axis=1)
        case "outlier":
            X[17] *= 1e4
        case "first row":
            X[0] += 1e3
        case "constants":
            X[:, ::2] = 0.1
    for k in (5, 60):
        fit_and_assert_contract(X.astype(dtype), k, solver)


@pytest.mark.parametrize("dtype", ["u1", "i1", "?", "i2", "f2"])
def test_pca_meets_contract_for_small_dtypes(solver, dtype, backend):
    X = 120 * np.random.default_rng(0).random(SHAPES[solver]) * 0.9 ** np.arange(SHAPES[solver][1])
    fit_and_assert_contract((X > 1 if dtype == "?" else X).astype(dtype), 8, solver)


def test_pca_meets_contract_on_million_float32_samples():
    X = np.random.default_rng(0).standard_normal((1_000_000, 3), np.float32) * [1, 1, 0.01]
    fit_and_assert_contract((X + 1e4).astype("f4"), 3)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", [(260, 240), (240, 260)])
def test_solvers_agree_on_components_signs_and_basis_completion(shape, weighted):
    X = make_matrix_with_spectrum(*shape, 0.7 ** np.arange(12)) + 5
    weights = np.arange(len(X)) % 3 if weighted else None
    expected = compute_reference_pca(X.repeat(weights, axis=0) if weighted else X)[1][:12]
    expected *= np.sign(expected[np.arange(12), np.abs(expected).argmax(axis=1)])[:, None]
    completion = PCA(15).fit_scatter(scatter(X, None, weights)).components_[12:]
    for solver in ("covariance", "gram", "lanczos"):
        plan = make_plan(solver, X)
        assert_allclose(
            PlannedPCA(8, plan).fit(X, None, weights).components_, expected[:8], atol=1e-9
        )
        assert_allclose(
            PlannedPCA(15, plan).fit(X, None, weights).components_[12:], completion, atol=1e-9
        )


@pytest.mark.parametrize(
    ("shape", "dtype", "k", "expected"),
    [
        ((200_000, 768), "f4", 50, "covariance"),
        ((2_000_000, 32), "f8", 2, "covariance"),
        ((400, 10304), "u1", 10, "gram"),
        ((5000, 5000), "f4", 20, "lanczos"),
        ((20_000, 30_000), "f8", 10, "lanczos"),
        ((5000, 5000), "f4", 2000, "covariance"),
        ((5000, 6000), "f4", None, "gram"),
    ],
)
def test_solver_selection_by_shape_and_dtype(shape, dtype, k, expected):
    data = DenseMatrix(np.broadcast_to(np.array(0.5, dtype), shape))
    plan = plan_solver(PCAProblem(data), Truncation(k or min(shape)))
    assert ("lanczos" if plan.starts_with_lanczos else plan.solver) == expected


def test_solver_finishes_without_fallback(solver):
    X = make_matrix_with_spectrum(*SHAPES[solver], SPECTRA["5 ties"])
    result = solve_pca(PCAProblem(DenseMatrix(X)), Truncation(6), make_plan(solver, X))
    assert_contract(X, result.eigenvalues, write_components(result, np.zeros((6, X.shape[1]))))
    assert result.scatter_factor is None
    if solver == "lanczos":
        assert result.cross_product is None
    else:
        assert result.cross_product.is_gram == (solver == "gram")
        assert len(result.gram_vectors) == (6 if solver == "gram" else 0)


def test_extending_result_leaves_it_unchanged(solver):
    X = make_matrix_with_spectrum(*SHAPES[solver], SPECTRA["long and steep"])
    problem, plan = PCAProblem(DenseMatrix(X)), make_plan(solver, X)
    known = solve_pca(problem, Truncation(4), plan)
    eigenvalues = known.eigenvalues.copy()
    result = solve_pca(problem, Truncation(50), plan, known)
    assert_contract(X, result.eigenvalues, write_components(result, np.zeros((50, X.shape[1]))))
    assert_array_equal(result.eigenvalues[:4], eigenvalues)
    assert_array_equal(known.eigenvalues, eigenvalues)


def test_repeated_fit_is_bit_identical(solver, backend):
    X = make_matrix_with_spectrum(*SHAPES[solver], SPECTRA["5 ties"])
    first, second = (PlannedPCA(7, make_plan(solver, X)).fit(X) for _ in range(2))
    assert_array_equal(first.components_, second.components_)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_first_of_tied_largest_entries_is_positive(solver, dtype):
    signs = np.where(np.arange(SHAPES[solver][1]) % 3, -1.0, 1.0)
    X = np.outer(np.random.default_rng(0).normal(size=SHAPES[solver][0]), signs).astype(dtype)
    assert_allclose(
        PlannedPCA(1, make_plan(solver, X)).fit(X).components_[0],
        signs / np.sqrt(SHAPES[solver][1]),
        1e-5,
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("spectrum", SPECTRA)
@pytest.mark.parametrize("shape", [(300, 60), (60, 300), (60, 1100)])
def test_one_pass_fit_meets_contract(shape, spectrum, dtype):
    X = make_matrix_with_spectrum(*shape, SPECTRA[spectrum]).astype(dtype)
    model = PCA().fit_scatter(scatter(X[:25]) + scatter(X[25:]))
    assert_contract(X, model.explained_variance_.astype(float) * (len(X) - 1), model.components_)


@pytest.mark.slow
def test_pca_meets_contract_on_att_faces(shared):
    faces = np.load(shared / "data" / "att_faces.npy")["input"]
    model = fit_and_assert_contract(faces, 100)
    assert model.explained_variance_ratio_[:10].sum() == pytest.approx(0.5995, abs=5e-5)
    counts = [PCA(fraction).fit(faces).n_components_ for fraction in (0.8, 0.9, 0.95, 0.99)]
    assert counts == [44, 111, 190, 325]


@pytest.mark.parametrize("shape", [(4000, 30), (30, 4000)])
def test_normalized_float32_pixels_with_low_variance_directions(shape):
    pixels = np.random.default_rng(0).integers(120, size=(4000, 30))
    pixels[:, 1], pixels[:, 3] = pixels[:, 0], pixels[:, 2] + pixels[:, 4]
    pixels[:40, 1] += 1  # these differ by one level, in a few rows
    X = (pixels if shape == pixels.shape else pixels.T).astype("f4") / 255
    fit_and_assert_contract(X, 30)
    assert_allclose(
        scatter(X[:, :30]).total, center_columns(X[:, :30]).T @ center_columns(X[:, :30]), 0, 1e-4
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("tail", [[1e-3, 1e-5], [1e-5, 1e-7, 2e-9], []], ids=str)
def test_few_small_variances_below_many_large_ones(tail, dtype):
    X = make_matrix_with_spectrum(80, 60, np.r_[np.linspace(1, 0.3, 55), tail]).astype(dtype)
    model = fit_and_assert_contract(X, 60)
    assert not model.explained_variance_[55 + len(tail) :].any()
