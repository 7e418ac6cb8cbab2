"""Edited or assigned attributes take effect, as in scikit-learn, and are serialized."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn import config_context

import gramian
from gramian import PCA, IncrementalPCA, LinearDiscriminantAnalysis, TruncatedSVD
from reference.discriminant import make_labeled_data

X, y = make_labeled_data(90, 5)


@pytest.fixture(params=["in memory", "saved", "pickled"])
def round_trip(request, tmp_path):
    def save_and_load(model):
        gramian.save(model, tmp_path / "model")
        return gramian.load(tmp_path / "model")

    round_trips = {
        "saved": save_and_load,
        "pickled": lambda model: pickle.loads(pickle.dumps(model)),
    }
    return round_trips.get(request.param, lambda model: model)


EDITS = {
    "one entry, in place": lambda array: array.__setitem__((0,) * array.ndim, 0.5) or array,
    "negated": lambda array: -array,
    "integer list": lambda array: np.rint(3 * array).astype(int).tolist(),
    "zeros": np.zeros_like,
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize("name", ["coef_", "intercept_", "scalings_", "xbar_"])
@pytest.mark.parametrize(("n_classes", "dtype"), [(2, "f8"), (3, "f8"), (2, "f4"), (3, "f4")])
def test_lda_uses_edited_attributes(name, edit, n_classes, dtype, round_trip):
    samples, tolerance = X.astype(dtype), 1e-4 if dtype == "f4" else 1e-11
    model = LinearDiscriminantAnalysis().fit(samples, y % n_classes)
    # These calls fill caches, which the edit must invalidate.
    model.predict(samples), model.inverse_transform(model.transform(samples))
    setattr(model, name, edited := edit(getattr(model, name)))
    model = round_trip(model)
    assert_array_equal(getattr(model, name), edited)

    scores = samples @ np.transpose(model.coef_) + model.intercept_
    expected_labels = scores[:, 0] > 0 if n_classes == 2 else scores.argmax(axis=1)
    for n_samples in 50, 90, 50:  # small inputs take the fast path
        assert_array_equal(model.predict(samples[:n_samples]), expected_labels[:n_samples])
    assert_allclose(model.decision_function(samples), scores.squeeze(), tolerance, tolerance)
    scores = np.c_[np.zeros(len(X)), scores] if n_classes == 2 else scores
    assert_allclose(model.predict_proba(samples), softmax(scores, axis=1), atol=tolerance)
    expected = (samples - model.xbar_) @ model.scalings_
    assert_allclose(model.transform(samples), expected, tolerance, tolerance)
    assert_allclose(model.transform(model.inverse_transform(expected)), expected, 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("dtype", "offset", "tolerance"), [("f8", 1.7e12, 1e-9), ("f4", 1e5, 1e-4)]
)
def test_edited_lda_is_accurate_at_large_offsets(dtype, offset, tolerance, round_trip):
    samples = (X + offset).astype(dtype)
    unshifted = samples.astype(float) - offset
    model, reference = (
        LinearDiscriminantAnalysis().fit(data, y > 0) for data in (samples, unshifted)
    )
    model.intercept_ -= 4
    model.scalings_ *= -1
    model = round_trip(model)
    assert_allclose(
        model.decision_function(samples), reference.decision_function(unshifted) - 4, atol=tolerance
    )
    assert_allclose(model.transform(samples), -reference.transform(unshifted), atol=tolerance)


def test_editing_intercept_restores_zero_prior_class():
    model = LinearDiscriminantAnalysis(priors=[0.5, 0.5, 0]).fit(X, y)
    model.intercept_[2] = 1
    assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, atol=1e-11)


@pytest.mark.parametrize(
    "edit", [*EDITS.values(), lambda array: array[:1]], ids=[*EDITS, "truncated"]
)
@pytest.mark.parametrize("name", ["components_", "mean_"])
@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA])
def test_pca_uses_edited_attributes(estimator_class, name, edit, round_trip):
    model = estimator_class(3).fit(X)
    model.transform(X[:2])
    setattr(model, name, edit(getattr(model, name)))
    components, mean = np.array(model.components_), np.array(model.mean_)
    model = round_trip(model)
    for n_samples in 2, 2, 90:  # small inputs take the fast path
        assert_allclose(
            scores := model.transform(X[:n_samples]),
            (X[:n_samples] - mean) @ components.T,
            atol=1e-12,
        )
    assert_allclose(model.inverse_transform(scores), scores @ components + mean, atol=1e-12)


def test_fast_paths_validate_input_and_follow_state_changes():
    pca, lda, row = PCA(2).fit(X), LinearDiscriminantAnalysis().fit(X, y), X[:1]
    scores, label = pca.transform(row), lda.predict(row)
    for call in pca.transform, lda.predict:
        for invalid, message in (
            (row * np.nan, "NaN"),
            (row[:, 1:], "4 features"),
            (row[:0], "0 sample"),
        ):
            with pytest.raises(ValueError, match=message):
                call(invalid)
    lda.classes_ = lda.classes_ + 10
    assert lda.predict(row) == label + 10
    with config_context(transform_output="pandas"):
        assert pca.transform(row).columns.tolist() == ["pca0", "pca1"]
    whitened = pca.set_params(whiten=True).transform(row)
    assert_allclose(whitened, scores / np.sqrt(pca.explained_variance_))
    pca.set_params(whiten=False).set_output(transform="pandas")
    assert_allclose(pca.transform(row).to_numpy(), scores)


def test_edits_apply_to_copied_instance_dict():
    model, model_copy = LinearDiscriminantAnalysis().fit(X, y), LinearDiscriminantAnalysis()
    labels = model.predict(X)
    vars(model_copy).update(copy.deepcopy(vars(model)))
    model_copy.intercept_[1] += 1e3
    assert (model_copy.predict(X) == 1).all()
    assert_array_equal(model.predict(X), labels)


def test_mean_rounding_correction_applies_only_to_unedited_entries(round_trip):
    samples = (X + 1e5).astype("f4")
    model, mean = PCA(3).fit(samples), samples.mean(axis=0, dtype=float)
    model.mean_[:2] = mean[:2] = 1e5 + 8
    expected = (samples - mean) @ model.components_.T
    assert_allclose(round_trip(model).transform(samples), expected, atol=1e-5)


def test_assignment_before_lazy_solve_is_preserved(round_trip):
    model = PCA(2).partial_fit(X)
    model.mean_ = np.zeros(5)
    assert_allclose(round_trip(model).transform(X), X @ PCA(2).fit(X).components_.T, atol=1e-12)
    assert_allclose(model.partial_fit(X).mean_, X.mean(axis=0))


def test_models_can_be_built_by_attribute_assignment():
    components, mean = X[:3], X[3]
    pca, svd, lda = PCA(), TruncatedSVD(), LinearDiscriminantAnalysis()
    pca.components_, pca.mean_, svd.components_ = components, mean, components
    lda.coef_, lda.intercept_, lda.classes_ = components, mean[:3], np.array(["a", "b", "c"])
    pca, svd, lda = pickle.loads(pickle.dumps((pca, svd, lda)))
    assert_allclose(pca.transform(X), (X - mean) @ components.T)
    assert_allclose(pca.inverse_transform(X[:, :3]), X[:, :3] @ components + mean)
    assert_allclose(svd.transform(X), X @ components.T)
    assert_array_equal(lda.predict(X), lda.classes_[(X @ components.T + mean[:3]).argmax(axis=1)])
    with pytest.raises(ValueError, match=r"components_ has shape \(3, 5\)"):
        pca.transform(X[:, :4])
    with pytest.raises(ValueError, match="cannot add to this model"):
        pca.partial_fit(X)


@pytest.mark.parametrize("value", [np.ones((3, 4)), np.full((3, 5), np.nan), "text"])
@pytest.mark.parametrize("name", ["coef_", "intercept_", "xbar_", "components_", "mean_"])
def test_invalid_edit_error_names_attribute(name, value):
    model = (PCA if name in {"components_", "mean_"} else LinearDiscriminantAnalysis)().fit(X, y)
    setattr(model, name, value)
    with pytest.raises(ValueError, match=name):
        (model.transform if name == "xbar_" or hasattr(model, "mean_") else model.predict)(X)


def test_edited_intercept_is_accurate_with_distant_class():
    model = LinearDiscriminantAnalysis().fit(np.r_[X, X[y == 0] + 1e5], np.r_[y, [3] * 30])
    before = model.decision_function(X)
    model.intercept_[1] += 2
    assert_allclose(model.decision_function(X) - before, np.tile([0, 2, 0, 0], (90, 1)), atol=1e-4)
    assert_array_equal(model.predict(X), np.argmax(before + np.array([0, 2, 0, 0]), axis=1))
