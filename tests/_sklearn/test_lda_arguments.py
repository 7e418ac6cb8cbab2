"""An LDA's overridden `decision_function`, its covariance estimator and its declared classes."""

import pickle

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import covariance, discriminant_analysis

from gramian import LinearDiscriminantAnalysis
from gramian._sklearn import lda_arguments
from reference.discriminant import make_labeled_data


class ShiftedDecision:
    def decision_function(self, X):
        return 1 - super().decision_function(X) / 2


class ShiftedLDA(ShiftedDecision, LinearDiscriminantAnalysis):
    pass


class ShiftedReference(ShiftedDecision, discriminant_analysis.LinearDiscriminantAnalysis):
    pass


@pytest.mark.parametrize("n_classes", [2, 3])
def test_overridden_decision_function_counts_as_in_scikit_learn(n_classes):
    X, y = make_labeled_data(200, 4, n_classes)
    model, expected = ShiftedLDA().fit(X, y), ShiftedReference().fit(X, y)
    for method in "predict", "predict_proba", "predict_log_proba", "decision_function":
        for samples in X, X[:1], da.from_array(X, (70, -1)):
            actual = np.asarray(getattr(model, method)(samples))
            assert_allclose(actual, getattr(expected, method)(X[: len(samples)]), atol=1e-9)
    assert model.score(X, y) == expected.score(X, y)


def test_decision_function_assigned_to_instance_counts():
    X, y = make_labeled_data(60, 4, 2)
    (model := LinearDiscriminantAnalysis().fit(X, y)).predict(X[:2])  # fills the cache of maps
    model.decision_function = lambda samples: np.array([np.inf, -np.inf])
    assert_array_equal(model.predict(X[:2]), [1, 0])
    assert_array_equal(model.predict_proba(X[:2]), [[0, 1], [1, 0]])


def test_covariance_estimator_class_is_rejected_as_not_an_instance():
    model = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=covariance.OAS)
    with pytest.raises(ValueError, match=r"covariance_estimator must be .* instance"):
        model.fit(*make_labeled_data(60, 4))


@pytest.mark.parametrize(
    "make_classes", [lambda: [2, 0, 1], lambda: {0, 1, 2}, lambda: np.array([2, 1, 0])]
)
def test_repeated_classes_argument_is_not_sorted_again(make_classes, monkeypatch):
    X, y = make_labeled_data(30, 2)
    model = LinearDiscriminantAnalysis().partial_fit(X[:1], y[:1], make_classes())
    for name in "encode_labels", "unite_classes":
        monkeypatch.setattr(lda_arguments, name, None)
    for index in range(1, 30):
        model.partial_fit(X[[index]], y[[index]], make_classes())
    expected = LinearDiscriminantAnalysis().fit(X, y).coef_
    assert_allclose(pickle.loads(pickle.dumps(model)).coef_, expected)


def test_label_appended_to_declared_classes_is_rejected():
    model = LinearDiscriminantAnalysis().partial_fit([[0]], [0], classes := [0, 1])
    classes.append(2)
    with pytest.raises(ValueError, match="not the same as in an earlier call"):
        model.partial_fit([[0]], [0], classes)
