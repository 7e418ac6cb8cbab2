"""PCA of float32 data quantized to int16: when it is attempted, and its accuracy."""

import pickle

import numpy as np
import pytest

import gramian
from gramian import PCA, EigenFace
from gramian._data.dense import DenseMatrix
from gramian._linalg.precision import FLOAT32, FLOAT64, QUANTIZED
from gramian._native import core
from gramian._solve.pca import plan, solver
from gramian._solve.pca.spectrum_estimate import estimate_spectrum
from reference.pca import center_columns
from solver_plans import PlannedPCA

N_SAMPLES, N_FEATURES = 30_001, 200


@pytest.fixture(autouse=True)
def check_results(monkeypatch):
    """Enable quantization for small matrices, and record the result of each accuracy check."""
    if not core.has_int16_product():
        pytest.skip("this kernel has no 16-bit product")
    results, check = [], solver.meets_contract
    monkeypatch.setattr(plan, "_MIN_WORK_FOR_ESTIMATE", 0)
    monkeypatch.setattr(
        solver, "meets_contract", lambda *a: results.append(check(*a)) or results[-1]
    )
    return results


def make_matrix_with_deviations(rng, standard_deviations, exact=False):
    scores = rng.standard_normal((N_SAMPLES, N_FEATURES), np.float32)
    if exact:
        scores = center_columns(scores)
        scores = scores @ np.linalg.inv(np.linalg.cholesky(scores.T @ scores / N_SAMPLES)).T
    components = (
        np.linalg.qr(rng.standard_normal((N_FEATURES, N_FEATURES))).Q * standard_deviations[:, None]
    )
    return (scores @ components.astype(scores.dtype)).astype(np.float32)


def make_decaying_matrix(rng):
    return make_matrix_with_deviations(rng, np.arange(1, N_FEATURES + 1) ** -0.6)


def make_matrix_with_outliers(rng, magnitude):
    X = make_decaying_matrix(rng)
    X[[7, 15_001, -2], [0, 64, -1]] = magnitude
    return X


def make_matrix_with_biased_sample(rng):
    X = make_decaying_matrix(rng)
    X[:: N_SAMPLES // 128 | 1] += 3
    return X


def make_matrix_with_tied_tail(rng):
    return make_matrix_with_deviations(
        rng, np.r_[1, 0.5, 0.4, np.full(N_FEATURES - 3, 0.02)], exact=True
    )


MATRIX_FACTORIES = {
    "offset": lambda rng: make_decaying_matrix(rng) + 100,
    "column-major": lambda rng: np.asfortranarray(make_decaying_matrix(rng)),
    "float16": lambda rng: make_decaying_matrix(rng).astype("f2"),
    "constant column": lambda rng: make_decaying_matrix(rng) * (np.arange(N_FEATURES) != 5),
    "small scales": lambda rng: (
        make_decaying_matrix(rng) * np.logspace(-9, 190, N_FEATURES).clip(0, 1).astype("f4")
    ),
    "large scale": lambda rng: (
        make_decaying_matrix(rng) * np.r_[9000, np.ones(N_FEATURES - 1)].astype("f4")
    ),
    "outliers": lambda rng: make_matrix_with_outliers(rng, 2),
    "dominant outliers": lambda rng: make_matrix_with_outliers(rng, 1e5),
    "heavy tails": lambda rng: (
        make_decaying_matrix(rng) * rng.standard_t(3, (N_SAMPLES, 1)).astype("f4")
    ),
    "few values": lambda rng: np.where(
        make_decaying_matrix(rng) > 0, np.float32(0.7), np.float32(0.1)
    ),
    "periodic": lambda rng: np.resize(make_decaying_matrix(rng)[:480], (N_SAMPLES, N_FEATURES)),
    "sorted": lambda rng: (X := make_decaying_matrix(rng))[X[:, 0].argsort()],
    "biased sample": make_matrix_with_biased_sample,
    "tied tail": make_matrix_with_tied_tail,
    "isotropic": lambda rng: rng.standard_normal((N_SAMPLES, N_FEATURES), np.float32),
    "low rank": lambda rng: make_matrix_with_deviations(rng, (np.arange(N_FEATURES) < 5) * 1.0),
}
QUANTIZATION_ACCEPTED = {
    "offset",
    "column-major",
    "float16",
    "constant column",
    "outliers",
    "sorted",
}
QUANTIZATION_SKIPPED = {"isotropic", "low rank", "large scale"}


@pytest.fixture(scope="module", params=MATRIX_FACTORIES)
def case(request):
    return request.param, MATRIX_FACTORIES[request.param](np.random.default_rng(0))


def assert_contract(model, Z, n_samples):
    expected = np.linalg.eigvalsh(Z.T @ Z if len(Z) > Z.shape[1] else Z @ Z.T)[::-1]
    eigenvalues = model.explained_variance_.astype(float) * (n_samples - 1)
    is_covered = expected[: len(eigenvalues)] > 1e-8 * expected[0]
    np.testing.assert_allclose(
        eigenvalues[is_covered], expected[: len(eigenvalues)][is_covered], 1e-4
    )
    np.testing.assert_allclose(model.explained_variance_ratio_, eigenvalues / expected.sum(), 1e-5)
    components = model.components_[[0, 1, -2, -1]].astype(float)
    residuals = components @ Z.T @ Z - eigenvalues[[0, 1, -2, -1], None] * components
    assert np.linalg.norm(residuals, axis=1).max() < 1e-5 * expected[0]
    components = model.components_.astype(float)
    assert np.abs(components @ components.T - np.eye(len(components))).max() < 1e-5


@pytest.mark.parametrize("k", [4, None])
def test_tall_matrix_meets_contract_with_or_without_quantization(case, k, check_results):
    case_name, X = case
    assert_contract(PCA(k).fit(X), center_columns(X), len(X))
    if case_name in QUANTIZATION_ACCEPTED | QUANTIZATION_SKIPPED:
        assert check_results == ([True] if case_name in QUANTIZATION_ACCEPTED else [])


def test_wide_matrix_meets_contract_with_or_without_quantization(case, check_results):
    case_name, X = case
    assert_contract(PCA(4).fit(X.T), center_columns(X.T), N_FEATURES)
    if case_name in {"column-major", "float16", "sorted"}:
        assert check_results == [True]


@pytest.mark.parametrize(
    "case_name", ["tied tail", "dominant outliers", "biased sample", "low rank"]
)
@pytest.mark.parametrize("k", [6, 50])
def test_accuracy_check_is_independent_of_sample_estimate(case_name, k, check_results):
    quantized_plan = plan.SolverPlan("covariance", (QUANTIZED, FLOAT32, FLOAT64))
    X = MATRIX_FACTORIES[case_name](np.random.default_rng(1))
    assert_contract(PlannedPCA(k, quantized_plan).fit(X), center_columns(X), len(X))
    assert check_results == [False]


def test_quantization_with_weights_and_variance_fraction(check_results):
    rng = np.random.default_rng(2)
    X, weights = make_decaying_matrix(rng), rng.integers(3, size=N_SAMPLES)
    Z = center_columns(X.repeat(weights, axis=0))
    X[weights == 0] = np.nan
    model = PCA(0.9).fit(X, sample_weight=weights)
    assert check_results == [True]
    assert_contract(model, Z, len(Z))
    assert model.explained_variance_ratio_[:-1].sum() < 0.9 < model.explained_variance_ratio_.sum()


def test_quantized_fit_is_deterministic_and_supports_partial_fit(check_results):
    X = make_decaying_matrix(np.random.default_rng(3))
    model = PCA(4).fit(X)
    np.testing.assert_array_equal(PCA(4).fit(X).components_, model.components_)
    assert check_results == [True, True]
    model.partial_fit(X[:2000])
    assert_contract(
        pickle.loads(pickle.dumps(model)), center_columns(np.r_[X, X[:2000]]), N_SAMPLES + 2000
    )


def test_lazily_computed_components_meet_contract(check_results):
    X = make_matrix_with_tied_tail(np.random.default_rng(4))
    model = EigenFace(3).fit(X)
    assert check_results == [True]
    Z = center_columns(X)
    np.testing.assert_allclose(model.eigvals[-N_FEATURES:], np.linalg.eigvalsh(Z.T @ Z), 1e-4)
    components = model.eigvecs[:, -N_FEATURES:].astype(float)
    assert np.abs(components.T @ components - np.eye(N_FEATURES)).max() < 1e-5


def test_one_pass_fits_never_quantize(monkeypatch):
    monkeypatch.delattr(core, "compute_quantized_scatter")
    X = make_decaying_matrix(np.random.default_rng(5))
    assert_contract(PCA(4).partial_fit(X), center_columns(X), N_SAMPLES)
    assert_contract(PCA(4).fit_scatter(gramian.scatter(X)), center_columns(X), N_SAMPLES)


@pytest.mark.parametrize("row", [0, 12_346])
def test_nan_is_reported_inside_and_outside_sample(row):
    X = make_decaying_matrix(np.random.default_rng(6))
    X[row, 130] = np.nan
    with pytest.raises(ValueError, match=f"NaN in row {row}, column 130"):
        PCA(4).fit(X)
    with pytest.raises(ValueError, match=f"NaN in row 130, column {row}"):
        PCA(4).fit(X.T)


def test_estimated_component_count_follows_variance_fraction():
    standard_deviations = np.where(np.arange(N_FEATURES) < 5, 1, 0.05)  # 5 components explain 91 %
    X = make_matrix_with_deviations(np.random.default_rng(7), standard_deviations)
    spectrum = estimate_spectrum(DenseMatrix(X))
    assert spectrum.estimate_component_count(0.9) <= 8
    assert spectrum.estimate_component_count(0.99) > N_FEATURES / 2
