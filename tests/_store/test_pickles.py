"""Pickles hold the record that files hold, and those of earlier releases open whole."""

import copy
import io
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from stored_models import NAMES, PICKLE_ONLY, TABLE, X, build_models, compute_results, y

import gramian
from gramian import PCA, LinearDiscriminantAnalysis

SAMPLES = Path(__file__).parent / "samples"
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator Pipeline")


@pytest.fixture(params=["pickle", "joblib", "pickled again"])
def load_samples(request):
    def load(version):
        if request.param == "joblib":
            return joblib.load(SAMPLES / f"models_v{version}.joblib")
        models = pickle.loads((SAMPLES / f"models_v{version}.pickle").read_bytes())
        return models if request.param == "pickle" else pickle.loads(pickle.dumps(models))

    return load


def assert_released_results(name, model, version):
    with np.load(SAMPLES / f"results_v{version}.npz") as file:
        results = {key.split()[1]: file[key] for key in file if key.split()[0] == name}
    actual = compute_results(model, version)
    assert actual.keys() == results.keys()
    for key, expected in results.items():
        assert np.asarray(actual[key]).dtype == expected.dtype
        is_inexact = "unsolved" in name or "faces" in name or expected.dtype == "f4"
        scale = np.abs(expected * 1.0).max(where=np.isfinite(expected), initial=0)
        tolerance = (1e-5 if is_inexact else 1e-9) * scale
        assert_allclose(actual[key], expected, 0, tolerance, err_msg=f"{name} {key}")


@pytest.mark.parametrize("version", [1, 2])
def test_released_pickles_give_released_results(load_samples, version):
    models = load_samples(version)
    assert models.keys() == build_models(version).keys()
    for name, model in models.items():
        assert_released_results(name, model, version)
    assert models["pca"].note == models["eigenface"].note == "kept"
    assert models["scatter"].feature_names == tuple("abcd")
    assert_array_equal(models["lda"].classes_, ["x", "y", "z"])


@pytest.mark.parametrize("name", ["pca_unsolved", "fisherfaces"])
def test_version_1_files_give_released_results(name):
    assert_released_results(name, gramian.load(SAMPLES / f"{name}_v1.npz"), 1)


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
def test_version_1_pickles_open_under_lazy_imports():
    # Only gramian's imports are lazy: pandas and pyarrow fail in that mode, even without it.
    code = """
import pickle, sys
sys.set_lazy_imports_filter(lambda importer, *_: importer.startswith("gramian"))
print(len(pickle.load(open(sys.argv[1], "rb"))))
"""
    command = [sys.executable, "-X", "lazy_imports=all", "-c", code, SAMPLES / "models_v1.pickle"]
    assert int(subprocess.check_output(command)) == len(build_models(1))


def test_version_2_files_give_released_results():
    for name in build_models(2).keys() - PICKLE_ONLY:
        assert_released_results(name, gramian.load(SAMPLES / "files_v2" / f"{name}.npz"), 2)


def test_version_2_models_continue_with_partial_fit(load_samples):
    models, both = load_samples(2), np.r_[X, X + 1]
    expected = np.linalg.eigvalsh(np.cov(both.T))[::-1]
    for name, batch in ("pca_from_scatter", X + 1), ("incremental_pca", TABLE + 1):
        assert_allclose(models[name].partial_fit(batch).explained_variance_, expected[:2], 1e-9)
    assert_allclose(models["lda_unsolved"].partial_fit(X + 1, NAMES).xbar_, both.mean(axis=0))
    merged = models["scatter"] + gramian.scatter(X + 1, NAMES)
    assert_allclose(merged.total, 119 * np.cov(both.T), 1e-9)


def test_lda_edits_ignored_by_version_1_change_no_result():
    class EditingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            cls = super().find_class(module, name)
            return EditedLDA if cls is LinearDiscriminantAnalysis else cls

    class EditedLDA(LinearDiscriminantAnalysis):
        def __setstate__(self, state):
            edited = state.keys() & {"coef_", "intercept_", "scalings_", "xbar_"}
            super().__setstate__(state | {name: 2 * state[name] for name in edited})

    loaded = EditingUnpickler(io.BytesIO((SAMPLES / "models_v1.pickle").read_bytes())).load()
    for name in "lda", "lda_two_classes":
        assert_released_results(name, loaded[name], 1)


def test_version_1_models_continue_with_partial_fit(load_samples):
    models, both = load_samples(1), np.r_[X, X + 1]
    expected = np.linalg.eigvalsh(np.cov(both.T))[:1:-1]
    assert_allclose(models["pca"].partial_fit(TABLE + 1).explained_variance_, expected, 1e-9)
    assert_allclose(models["lda"].partial_fit(TABLE + 1, NAMES).xbar_, both.mean(axis=0))
    merged = models["scatter"] + gramian.scatter(X + 1, NAMES)
    assert_allclose(merged.total, 119 * np.cov(both.T), 1e-9)


def test_pickle_references_only_public_classes():
    modules = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    fitted = build_models(2)
    loaded = RecordingUnpickler(io.BytesIO(pickle.dumps(fitted))).load()
    assert {module for module in modules if module.startswith("gramian")} == {"gramian"}
    for name, model in fitted.items():
        np.testing.assert_equal(compute_results(loaded[name], 2), compute_results(model, 2))


def test_pickle_of_newer_version_is_rejected():
    state = PCA(2).fit(X).__getstate__()
    state["_record"]["version"] = 99
    with pytest.raises(ValueError, match="newer gramian"):
        PCA().__setstate__(state)


class Annotated(PCA):
    def __init__(self, n_components=None, remark=""):
        super().__init__(n_components)
        self.remark = remark


def test_subclasses_and_extra_attributes_survive_pickling():
    model = Annotated(2, "first").fit(X)
    model.extra_ = [1, 2]
    loaded = pickle.loads(pickle.dumps(model))
    assert (type(loaded), loaded.remark, loaded.extra_) == (Annotated, "first", [1, 2])
    assert_array_equal(loaded.transform(X), model.transform(X))


@pytest.mark.parametrize("model", [PCA(32), LinearDiscriminantAnalysis()], ids=repr)
def test_stored_model_size_is_close_to_result_size(model, tmp_path):
    samples = np.random.default_rng(0).standard_normal((1600, 1536), np.float32)
    gramian.save(model.fit(samples, np.arange(1600) % 2), tmp_path / "model")
    assert max((tmp_path / "model").stat().st_size, len(pickle.dumps(model))) < 400_000


@pytest.mark.parametrize("estimator_class", [PCA, LinearDiscriminantAnalysis])
def test_only_incremental_fits_continue_after_pickling(estimator_class):
    expected = estimator_class(2).fit(np.r_[X, X], np.r_[y, y]).transform(X)
    streamed = (
        estimator_class(2).partial_fit(X, y),
        estimator_class(2).fit_scatter(gramian.scatter(X, y)),
    )
    for model in *pickle.loads(pickle.dumps(streamed)), copy.deepcopy(estimator_class(2).fit(X, y)):
        assert_allclose(model.partial_fit(X, y).transform(X), expected, atol=1e-9)
    with pytest.raises(ValueError, match="first batch to partial_fit"):
        pickle.loads(pickle.dumps(estimator_class(2).fit(X, y))).partial_fit(X, y)


@pytest.mark.parametrize("arguments", [(TABLE, NAMES), (X.astype("f4"),), (X[:0],)])
def test_scatter_round_trips_through_file(arguments, tmp_path):
    gramian.save(scatter := gramian.scatter(*arguments), tmp_path / "scatter")
    loaded = gramian.load(tmp_path / "scatter")
    assert (repr(loaded), loaded.feature_names) == (repr(scatter), scatter.feature_names)
    for name in "classes", "counts", "means", "total":
        assert_array_equal(getattr(loaded, name), getattr(scatter, name))


def test_read_only_file_is_not_replaced(tmp_path):
    (path := tmp_path / "model").write_text("original")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="read-only"):
        gramian.save(PCA(2).fit(X), path)
    assert path.read_text() == "original"


def test_version_1_models_get_defaults_for_new_parameters(load_samples):
    models = load_samples(1)
    for name in "pca", "pca_unsolved", "lda", "lda_unsolved":
        assert models[name].get_params() == build_models(1)[name].get_params()


def test_old_default_tol_loads_as_none(load_samples):
    models = load_samples(2)
    assert (models["lda"].tol, models["lda_explicit_tol"].tol) == (None, 0.5)
    assert models["pipeline"][-1].tol is None
    assert gramian.load(SAMPLES / "files_v2" / "lda.npz").tol is None
    unfitted = LinearDiscriminantAnalysis.__new__(LinearDiscriminantAnalysis)
    unfitted.__setstate__(vars(LinearDiscriminantAnalysis(tol=1e-4)))  # as 0.2.0 pickled it
    assert vars(unfitted) == vars(LinearDiscriminantAnalysis())


@pytest.mark.parametrize("method", [None, "fit", "partial_fit"])
def test_given_tol_equal_to_old_default_survives_storing(method, tmp_path):
    model = LinearDiscriminantAnalysis(tol=1e-4)
    if method:
        gramian.save(getattr(model, method)(X, y), tmp_path / "model")
        assert gramian.load(tmp_path / "model").tol == 1e-4
    assert pickle.loads(pickle.dumps(model)).tol == 1e-4
