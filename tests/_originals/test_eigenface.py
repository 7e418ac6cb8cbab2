import copy
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from eigenface import EigenFace
from gramian._originals import eigenface as eigenface_module
from reference.layouts import DTYPES, is_single_precision, make_random_matrix
from reference.pca import center_columns, compute_reference_pca
from reference.scatter import assert_close
from solver_plans import make_plan


@pytest.fixture
def X():
    return make_random_matrix((12, 30), "f8")


def make_matrix_with_spectrum(shape, singular_values):
    rng, rank = np.random.default_rng(0), len(singular_values)
    left = np.linalg.qr(center_columns(rng.normal(size=(shape[0], rank)))).Q
    return left * singular_values @ np.linalg.qr(rng.normal(size=(shape[1], rank))).Q.T


def compute_expected_transform(model, Z):
    return (Z - model.centroid) @ model.eigvecs[:, -model.n_components :]


def assert_valid_decomposition(model, X):
    """Assert the accuracy contract for all components."""
    (n, d), single_precision = X.shape, is_single_precision(X)
    assert (model.eigvals.shape, model.eigvecs.shape) == ((n,), (d, n))
    eigenvalues, components = model.eigvals[::-1].astype(float), model.eigvecs.T[::-1].astype(float)
    expected, Z = compute_reference_pca(X)[0], center_columns(X)
    assert (np.diff(eigenvalues) <= 0).all()
    assert eigenvalues[-1] == 0
    for threshold, tolerance in (
        [(1e-8, 1e-4)] if single_precision else [(1e-5, 1e-9), (1e-18, 1e-4)]
    ):
        resolved_count = np.count_nonzero(expected > threshold * expected[0])
        np.testing.assert_allclose(
            eigenvalues[:resolved_count], expected[:resolved_count], rtol=tolerance
        )
    assert_close(
        components @ components.T, np.diag(eigenvalues > 0), 1e-5 if single_precision else 1e-10, 1
    )
    residuals = np.linalg.norm(components @ Z.T @ Z - eigenvalues[:, None] * components, axis=1)
    assert residuals.max() <= (1e-5 if single_precision else 1e-11) * expected[0]
    assert not components[eigenvalues == 0].any()


SPECTRA = {
    "decaying": lambda rank: 0.97 ** np.arange(rank),
    "tied across k": lambda rank: np.r_[3, 2, np.ones(12), 0.5 * 0.99 ** np.arange(rank - 14)],
    "all tied": np.ones,
    "steep": lambda rank: np.logspace(0, -8, rank),
    "gap within k": lambda rank: np.r_[1, 1, 1e-5 * 0.99 ** np.arange(rank - 2)],
    "gap after k": lambda rank: np.r_[np.ones(4), 1e-5 * 0.99 ** np.arange(rank - 4)],
    "rank below k": lambda rank: np.array([2.0, 1.0]),
}


@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("use_lanczos", [False, True], ids=["cross_product", "lanczos"])
@pytest.mark.parametrize("shape", [(40, 60), (60, 40), (220, 260), (260, 220)], ids=str)
def test_remaining_components_extend_fitted_components(
    shape, use_lanczos, dtype, spectrum, monkeypatch
):
    if use_lanczos:  # otherwise selected only for matrices too large for a test
        monkeypatch.setattr(eigenface_module, "plan_solver", lambda *_: make_plan("lanczos", X))
    X = make_matrix_with_spectrum(shape, spectrum(min(shape) - 1)).astype(dtype)
    model, identity = EigenFace(4).fit(X), np.eye(shape[1], dtype=dtype)
    before = model.transform(identity)
    assert_valid_decomposition(model, X)
    assert_array_equal(model.transform(identity), before)


@pytest.mark.parametrize("shape", [(15, 40), (40, 15), (1, 5), (5, 1)], ids=str)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_eigenface_supports_every_dtype(dtype, shape):
    X = make_random_matrix(shape, dtype)
    model = EigenFace(n_components=3).fit(X=X)
    results = model.transform(Z=X), model.centroid, model.eigvals, model.eigvecs
    assert {result.dtype.name for result in results} == {
        "float32" if is_single_precision(X) else "float64"
    }
    assert_valid_decomposition(model, X)


@pytest.mark.parametrize("fit_dtype", ["f4", "f8"])
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_transform_follows_numpy_type_promotion(X, fit_dtype, dtype):
    model, Z = EigenFace(3).fit(X.astype(fit_dtype)), make_random_matrix((7, 30), dtype)
    assert model.transform(Z).dtype == compute_expected_transform(model, Z).dtype
    assert_close(model.transform(Z), compute_expected_transform(model, Z), 1e-5)


def test_tall_data_builds_no_n_by_n_matrix():
    X = make_random_matrix((1_000_000, 2), "u1")
    model = EigenFace(1).fit(X)
    assert_close(model.eigvals[-2:], compute_reference_pca(X)[0][::-1], 1e-11)
    assert model.eigvecs.shape == (2, 1_000_000)


def test_constant_data_has_zero_eigenvectors():
    model = EigenFace(2).fit(np.full((4, 6), 0.1))
    assert_array_equal(model.transform(np.ones(6)), [0, 0])
    assert_array_equal(model.eigvals, np.zeros(4))
    assert_array_equal(model.eigvecs, np.zeros((6, 4)))


@pytest.mark.parametrize(
    ("dtype", "offset", "tolerance"), [("f4", 1e4, 1e-5), ("f8", 1.7e9, 1e-12)]
)
def test_transform_is_centered_at_large_offsets(X, dtype, offset, tolerance):
    X = (X + offset).astype(dtype)
    model = EigenFace(3).fit(X)
    assert_close(model.transform(X), center_columns(X) @ model.eigvecs[:, -3:], tolerance)


@pytest.mark.parametrize("fit_n_components", [0, 2, 50, -3, None, 0.95])
@pytest.mark.parametrize("transform_n_components", [0, 1, 5, 12, 50, -3, np.uint8(4)])
def test_n_components_is_a_slice_bound_read_at_each_transform(
    X, fit_n_components, transform_n_components
):
    model = EigenFace(fit_n_components).fit(X)
    model.n_components = transform_n_components
    assert_close(
        model.transform(X),
        center_columns(X) @ model.eigvecs[:, -int(transform_n_components) :],
        1e-13,
    )


@pytest.mark.parametrize("shape", [(30,), (0, 30), (1, 30), (2, 3, 30), (2, 0, 30)], ids=str)
def test_transform_preserves_leading_dimensions(X, shape):
    model, Z = EigenFace(3).fit(X), make_random_matrix(shape, "f8")
    assert_close(model.transform(Z), compute_expected_transform(model, Z), 1e-13)


@pytest.mark.parametrize(
    ("convert", "result_type"),
    [
        (np.ndarray.tolist, np.ndarray),
        (lambda X: X.view(np.matrix), np.matrix),
        (scipy.sparse.csr_array, np.ndarray),
        (lambda X: pd.DataFrame(X, index=list("abcdefghijkl")), pd.DataFrame),
    ],
)
def test_eigenface_accepts_array_like_containers(X, convert, result_type):
    model = EigenFace(3).fit(convert(X))
    result = model.transform(convert(X))
    assert type(result) is result_type
    assert type(model.centroid) is type(model.eigvecs) is np.ndarray
    assert_close(np.asarray(result), EigenFace(3).fit(X).transform(X), 1e-12)
    if result_type is pd.DataFrame:
        assert result.index.equals(convert(X).index)


@pytest.mark.parametrize("n_samples", [3, 12])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_value_affects_only_its_row(X, n_samples, value):
    model, Z = EigenFace(3).fit(X), X[:n_samples].copy()
    Z[1, 29] = value
    result = model.transform(Z)
    assert not np.isfinite(result[1]).any()
    assert_array_equal(np.delete(result, 1, 0), np.delete(model.transform(X[:n_samples]), 1, 0))


def test_mutating_input_after_fit_does_not_affect_model(X):
    X_input = X.copy()
    model = EigenFace(2).fit(X_input)
    assert_array_equal(X_input, X)
    X_input[:] = 0
    assert_valid_decomposition(model, X)


@pytest.mark.parametrize("name", ["centroid", "eigvals", "eigvecs"])
def test_fitted_attributes_are_writable_and_deletable(X, name):
    model = EigenFace(2)
    assert not hasattr(model, name)
    model.fit(X)
    assert name in dir(model)
    assert getattr(model, name) is getattr(model, name)
    assert getattr(model, name).flags.writeable
    delattr(model.fit(X), name)
    assert not hasattr(model, name)


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: setattr(model, "centroid", np.arange(30)),
        lambda model: setattr(model, "centroid", 0),
        lambda model: setattr(model, "eigvecs", np.eye(30, 5, dtype=int)),
        lambda model: setattr(model, "eigvecs", model.eigvecs[:, :-1]),
        lambda model: np.put(model.centroid, 3, 50),
        lambda model: np.negative(model.eigvecs, out=model.eigvecs),
    ],
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_transform_uses_edited_attributes(X, dtype, edit):
    X = X.astype(dtype)
    model = EigenFace(2).fit(X)
    edit(model)
    result = model.transform(X)
    assert result.dtype == compute_expected_transform(model, X).dtype
    assert_close(result, compute_expected_transform(model, X), 1e-6)


def test_refit_replaces_model_and_failed_fit_preserves_it(X):
    model = EigenFace(2).fit(X.T)
    assert_valid_decomposition(model, X.T)
    model.fit(X)
    for invalid in (np.full((3, 3), np.nan), X[0], X.astype("f4") * 1e30):
        with pytest.raises(ValueError, match=r"NaN|2D|overflow"):
            model.fit(invalid)
    assert_valid_decomposition(model, X)


@pytest.mark.parametrize(
    ("attributes", "Z", "error", "message"),
    [
        ({}, np.ones((3, 1)), ValueError, "1 features.* 30"),
        ({}, 2.0, ValueError, "no features.* 30"),
        ({"n_components": 0.5}, np.ones(30), TypeError, "n_components must be an integer"),
        ({"centroid": np.ones(4)}, np.ones(30), ValueError, r"centroid has shape \(4,\)"),
        ({"eigvecs": np.ones(30)}, np.ones(30), ValueError, "eigvecs must hold"),
    ],
)
def test_eigenface_transform_error_reports_cause(X, attributes, Z, error, message):
    model = EigenFace(2).fit(X)
    vars(model).update(attributes)
    with pytest.raises(error, match=message):
        model.transform(Z)


def test_transform_before_fit_raises(X):
    with pytest.raises(AttributeError, match="call fit first"):
        EigenFace(2).transform(X)


@pytest.fixture
def get_allocated_bytes():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()


@pytest.mark.parametrize("shape", [(100, 20_000), (20_000, 100)], ids=str)
def test_input_copy_keeps_dtype_and_is_freed_when_eigvecs_is_read(shape, get_allocated_bytes):
    X = make_random_matrix(shape, "u1")
    start = get_allocated_bytes()
    model = EigenFace(1).fit(X)
    model.transform(X)
    assert model.eigvals.sum() > 0
    assert (
        X.nbytes < get_allocated_bytes() - start < 2 * X.nbytes
    )  # eigvecs would take 8 * X.nbytes
    eigvecs_bytes = model.eigvecs.nbytes
    assert get_allocated_bytes() - start - eigvecs_bytes < 0.5 * X.nbytes


class SlotsSubclass(EigenFace):
    __slots__ = ("note",)


class GetstateSubclass(EigenFace):
    def __getstate__(self):
        return self.__dict__.copy()


@dataclass
class DataclassSubclass(EigenFace):
    n_components: int
    eigvals: np.ndarray | None = None
    eigvecs: np.ndarray | None = None


@pytest.mark.parametrize(
    "model_class", [EigenFace, SlotsSubclass, GetstateSubclass, DataclassSubclass]
)
@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
)
def test_eigenface_and_subclasses_can_be_copied(X, model_class, clone):
    model = model_class(2).fit(X)
    model.note = "kept"
    model_copy = clone(model)
    assert (type(model_copy), model_copy.note) == (model_class, "kept")
    assert_array_equal(model_copy.transform(X), model.transform(X))
    assert (model_copy.eigvecs is model.eigvecs) == (clone is copy.copy)
    model_copy.eigvecs *= -1
    assert_close(model.transform(X), compute_expected_transform(model, X), 1e-13)
    model.fit(X.T)
    assert_valid_decomposition(model_copy, X)


@pytest.mark.parametrize("model_class", [EigenFace, GetstateSubclass])
def test_pickle_contains_no_training_samples(model_class):
    X = make_random_matrix((6, 40), "u1")
    saved = pickle.dumps(model_class(2).fit(X))
    assert not any(row.tobytes() in saved for row in X)


def test_instance_dict_can_be_saved_with_savez(X, tmp_path):
    model = EigenFace(2).fit(X)
    np.savez(tmp_path / "model.npz", **vars(model))
    with np.load(tmp_path / "model.npz") as saved:
        assert_array_equal(saved["eigvecs"], model.eigvecs)


def test_concurrent_reads_share_one_eigvecs_array():
    X = make_random_matrix((150, 900), "u1")
    expected = EigenFace(3).fit(X).transform(X)
    with ThreadPoolExecutor(8) as pool:
        for _ in range(5):
            model = EigenFace(3).fit(X)
            reads = [pool.submit(getattr, model, name) for name in ["eigvecs", "eigvals"] * 3]
            for projected in pool.map(model.transform, [X] * 4):
                assert_array_equal(projected, expected)
            assert {id(read.result()) for read in reads} == {id(model.eigvals), id(model.eigvecs)}
    assert_valid_decomposition(model, X)
