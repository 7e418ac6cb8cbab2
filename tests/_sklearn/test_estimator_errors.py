"""Invalid input raises an error that reports the cause, and preserves the previous fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import NotFittedError

from gramian import PCA, LinearDiscriminantAnalysis, scatter
from reference.discriminant import make_labeled_data

X, y = make_labeled_data(30, 4)
parametrize_estimators = pytest.mark.parametrize(
    "estimator_class", [PCA, LinearDiscriminantAnalysis]
)
parametrize_fit_methods = pytest.mark.parametrize("method", ["fit", "partial_fit"])


def copy_with_entry(array, value):
    array = array.astype(float)
    array.flat[9] = value
    return array


def assert_raises_and_preserves_fit(model, call, message):
    before = model.fit(X, y).transform(X)
    with pytest.raises((ValueError, TypeError), match=message):
        call(model)
    assert_array_equal(model.transform(X), before)


INVALID_SAMPLES = {
    "NaN in row 2, column 1": copy_with_entry(X, np.nan),
    "infinity in row 2, column 1": copy_with_entry(X, -np.inf).astype("f4"),
    "complex": X + 1j,
    "text": X.astype(str) + " m",
    "2D": X[:, 0],
    "0 feature": X[:, :0],
    "rectangular": [[1, 2, 3, 4], [1]],
}


@parametrize_estimators
@pytest.mark.parametrize("method", ["fit", "partial_fit", "score"])
@pytest.mark.parametrize("message", INVALID_SAMPLES)
def test_invalid_samples_raise(estimator_class, method, message):
    assert_raises_and_preserves_fit(
        estimator_class(),
        lambda model: getattr(model, method)(INVALID_SAMPLES[message], y),
        message,
    )


@parametrize_estimators
@parametrize_fit_methods
@pytest.mark.parametrize(
    "weights",
    [
        copy_with_entry(y, -1),
        copy_with_entry(y, np.nan),
        copy_with_entry(y, np.inf),
        y[1:],
        X,
        y.astype(str) + " kg",
    ],
)
def test_invalid_sample_weight_raises(estimator_class, method, weights):
    assert_raises_and_preserves_fit(
        estimator_class(),
        lambda model: getattr(model, method)(X, y, sample_weight=weights),
        "sample_weight",
    )


@parametrize_fit_methods
@pytest.mark.parametrize(
    ("estimator_class", "name", "value"),
    [
        *((PCA, "n_components", value) for value in (-1, 5, 1.0, 2.5, np.nan, True, "all")),
        (PCA, "whiten", "yes"),
        *((LinearDiscriminantAnalysis, "n_components", value) for value in (0, 5, 1.0, True)),
        *((LinearDiscriminantAnalysis, "shrinkage", value) for value in (-0.1, 2, np.nan, "lw", y)),
        *(
            (LinearDiscriminantAnalysis, "priors", value)
            for value in ([-1, 1, 1], [0, 0, 0], [np.nan, 1, 0], "even", 1)
        ),
    ],
)
def test_invalid_parameter_raises(estimator_class, name, value, method):
    def call(model):
        try:
            getattr(model.set_params(**{name: value}), method)(X, y)
        finally:
            model.set_params(**estimator_class().get_params())

    assert_raises_and_preserves_fit(estimator_class(), call, name)


@parametrize_fit_methods
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "requires y"),
        (y[1:], "one label for each"),
        (copy_with_entry(y, np.nan), "NaN"),
        (X[:, 0], "continuous"),
        (X[:, 0].astype(object), "continuous"),
        (np.array([1, "a"] * 15, object), "order"),
    ],
)
def test_invalid_labels_raise(method, labels, message):
    assert_raises_and_preserves_fit(
        LinearDiscriminantAnalysis(), lambda model: getattr(model, method)(X, labels), message
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit(X, 0 * y), "one class"),
        (lambda model: model.fit(X, y, y == 1), "one class"),
        (lambda model: model.fit(X, y, 0 * y), "zero"),
        (lambda model: model.fit(np.c_[X, y].astype("f4") * 1e-35, y), "overflow float32"),
        (lambda model: model.fit_scatter(scatter(X)), "no classes"),
        (lambda model: model.fit_scatter(np.eye(4)), "gramian.scatter"),
        (lambda model: model.set_params(priors=[0.5, 0.5]).fit(X, y), "3 classes"),
        (lambda model: model.set_params(n_components=3).fit(X, y), "n_classes - 1"),
        (lambda model: model.set_params(shrinkage="auto").partial_fit(X, y), '"oas"'),
        (lambda model: model.set_params(shrinkage="auto").fit_scatter(scatter(X, y)), '"oas"'),
    ],
)
def test_unsolvable_lda_fit_raises(call, message):
    assert_raises_and_preserves_fit(LinearDiscriminantAnalysis(), call, message)


@parametrize_estimators
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.transform(X[:, :3]), "3 features.*4 features"),
        (lambda model: model.partial_fit(X[:, :3], y), "3 features.*4 features"),
        (lambda model: model.inverse_transform(X[:, :3]), "3 columns"),
        (lambda model: model.fit(X[:1], y[:1]), "1 sample|one class"),
        (lambda model: model.fit(X * 1e200, y), "overflow"),
        (lambda model: model.fit(X * 1e-200, y), "underflow"),
    ],
)
def test_invalid_shape_or_magnitude_raises(estimator_class, call, message):
    assert_raises_and_preserves_fit(estimator_class(), call, message)


@parametrize_estimators
def test_partial_fit_after_wide_fit_raises(estimator_class):
    with pytest.raises(ValueError, match="first batch to partial_fit"):
        estimator_class().fit(X[:3], y[:3]).partial_fit(X, y)


@parametrize_estimators
def test_nan_error_uses_feature_names_only_for_features(estimator_class):
    model = estimator_class(2).fit(pd.DataFrame(X, columns=list("abcd")), y)
    with pytest.raises(ValueError, match="column 'b'"):
        model.transform(pd.DataFrame(copy_with_entry(X, np.nan), columns=list("abcd")))
    with pytest.raises(ValueError, match="column 1"):
        model.inverse_transform([[0, np.nan]])


@parametrize_estimators
@pytest.mark.parametrize("method", ["transform", "inverse_transform", "get_feature_names_out"])
def test_unfitted_estimator_raises(estimator_class, method):
    with pytest.raises(NotFittedError):
        getattr(estimator_class(), method)(X)
