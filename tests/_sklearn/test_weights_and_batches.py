"""Weights, `partial_fit`, `fit_scatter` and `progress` all match an unweighted `fit`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from gramian import PCA, LinearDiscriminantAnalysis, scatter
from reference.discriminant import make_labeled_data
from reference.pca import compute_reference_pca

ONE_PASS_ESTIMATORS = [
    PCA(),
    PCA(3, whiten=True),
    PCA(0.9),
    LinearDiscriminantAnalysis(),
    LinearDiscriminantAnalysis(1, shrinkage="oas"),
    LinearDiscriminantAnalysis(shrinkage=0.2, priors=[0.2, 0.3, 0.5]),
]
ALL_ESTIMATORS = [*ONE_PASS_ESTIMATORS, LinearDiscriminantAnalysis(shrinkage="auto")]


def assert_same_fit(actual, expected, X, tolerance=1e-8):
    assert_allclose(actual.transform(X), expected.transform(X), tolerance, tolerance)
    for name in (name for name in vars(expected) if name.endswith("_")):
        expected_value = getattr(expected, name)
        scale = np.abs(expected_value).max()
        assert_allclose(getattr(actual, name), expected_value, 0, tolerance * scale, err_msg=name)


@pytest.mark.parametrize("estimator", ALL_ESTIMATORS, ids=repr)
@pytest.mark.parametrize("shape", [(90, 6), (18, 25), (15, 70)])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1.7e9), ("f4", 1e4), ("u1", 128)])
def test_integer_weights_match_repeated_samples(estimator, shape, dtype, offset):
    X, y = make_labeled_data(*shape)
    X, weights = (10 * X + offset).astype(dtype), np.arange(len(X)) % 4
    expected = clone(estimator).fit(X.repeat(weights, axis=0), y.repeat(weights))
    actual = clone(estimator).fit(X, y, sample_weight=weights)
    assert_same_fit(actual, expected, X, 1e-3 if dtype == "f4" else 1e-8)


@pytest.mark.parametrize("estimator", ALL_ESTIMATORS, ids=repr)
@pytest.mark.parametrize("shape", [(90, 6), (15, 70), (15, 16)])
@pytest.mark.parametrize("fill_value", [1e200, np.nan])
def test_zero_weight_samples_are_ignored(estimator, shape, fill_value):
    X, y = make_labeled_data(*shape)
    indices = [0, 5, len(X)]
    padded = np.insert(X, indices, fill_value, axis=0), np.insert(y, indices, [-1, 1, 9])
    actual = clone(estimator).fit(*padded, sample_weight=np.insert(np.ones(len(X)), indices, 0))
    assert_same_fit(actual, clone(estimator).fit(X, y), X)


@pytest.mark.parametrize("estimator", ONE_PASS_ESTIMATORS, ids=repr)
@pytest.mark.parametrize("batch_size", [1, 7, 290])
@pytest.mark.parametrize("shape", [(300, 6), (15, 40)])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1.7e9), ("f4", 1e4)])
def test_batches_with_late_classes_match_single_fit(estimator, shape, batch_size, dtype, offset):
    X, y = make_labeled_data(*shape)
    X, weights = (X + offset).astype(dtype), (np.arange(len(X)) + 1) % 4
    order, actual = np.argsort(-y, kind="stable"), clone(estimator)
    for batch in np.split(order, range(batch_size, len(X), batch_size)):
        actual.partial_fit(X[batch], y[batch], sample_weight=weights[batch])
    expected = clone(estimator).fit(X, y, sample_weight=weights)
    tolerance = 1e-3 if dtype == "f4" else 1e-8
    assert_same_fit(actual, expected, X, tolerance)
    assert_same_fit(clone(estimator).fit_scatter(scatter(X, y, weights)), expected, X, tolerance)


@pytest.mark.parametrize("step", [1, -1])
def test_outlying_batch_is_accurate_first_or_last(step):
    X, _ = make_labeled_data(600, 20)
    X[:20] = 50 + 10 * X[:20, ::-1]
    model = PCA(3)
    for batch in np.split(X, 30)[::step]:
        model.partial_fit(batch)
    assert_allclose(model.singular_values_**2, compute_reference_pca(X)[0][:3], 1e-9)


@pytest.mark.parametrize("estimator", [PCA(), LinearDiscriminantAnalysis()], ids=repr)
def test_partial_fit_solves_once_on_first_read(estimator, monkeypatch):
    X, y = make_labeled_data(60, 4)
    calls, solve = [], type(estimator)._solve
    monkeypatch.setattr(type(estimator), "_solve", lambda *a: calls.append(1) or solve(*a))
    model = clone(estimator).partial_fit(X[:1], y[:1])
    model._repr_html_()  # as a notebook does
    calls.clear()
    with pytest.raises(ValueError, match=r"1 sample|one class"):
        model.transform(X)
    for i in range(1, 60):
        model.partial_fit(X[[i]], y[[i]])
    dir(model)
    assert len(calls) == 1
    assert len(model.get_feature_names_out()) == model.transform(X).shape[1]
    assert len(calls) == 2


@pytest.mark.parametrize("estimator", ONE_PASS_ESTIMATORS, ids=repr)
def test_partial_fit_continues_fit_and_fit_resets(estimator):
    X, y = make_labeled_data(90, 6)
    model = clone(estimator).fit(X[:40], y[:40]).partial_fit(X[40:], y[40:])
    assert_same_fit(model, clone(estimator).fit(X, y), X)
    assert_same_fit(model.fit(X[:30], y[:30]), clone(estimator).fit(X[:30], y[:30]), X)


def test_partial_fit_with_reused_buffer_and_declared_classes():
    X, y = make_labeled_data(60, 4)
    class_names, buffer = np.array(["a", "b", "c"]), np.empty((2, 4))
    model = LinearDiscriminantAnalysis()
    for batch in np.split(np.arange(60), 30):
        buffer[:] = X[batch]
        model.partial_fit(buffer, class_names[y[batch]], classes=class_names)
    assert_array_equal(model.predict(X), class_names[clone(model).fit(X, y).predict(X)])


@pytest.mark.parametrize("estimator", ALL_ESTIMATORS, ids=repr)
def test_progress_shows_bar_and_preserves_second_pass(estimator, capsys):
    X, y = make_labeled_data(90, 6)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    expected = clone(estimator).fit(X, y)
    assert not capsys.readouterr().err
    assert_same_fit(clone(estimator).fit(X, y, progress=True), expected, X)
    assert "100%" in capsys.readouterr().err


def test_pickle_contains_no_buffered_samples():
    X = np.random.default_rng(0).normal(size=(30, 4))
    model = PCA().partial_fit(X[:20]).partial_fit(X[20:])
    pickled = pickle.dumps(model)
    assert X[25].tobytes() not in pickled
    assert pickle.loads(pickled).n_samples_ == len(X)


def test_pca_continues_from_labeled_scatter():
    X, y = make_labeled_data(60, 5)
    model = PCA().fit_scatter(scatter(X[:40], y[:40])).partial_fit(X[40:])
    assert_allclose(model.singular_values_**2, compute_reference_pca(X)[0], 1e-9)
