"""`partial_fit` from several threads, with declared classes, and before it can be solved."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import gramian
from gramian import PCA, IncrementalPCA, LinearDiscriminantAnalysis
from reference.discriminant import make_labeled_data

X, y = make_labeled_data(90, 4)
CLASS_NAMES = np.array(["a", "b", "c"])


@pytest.mark.parametrize("batch_size", [30, 1200])
@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA, LinearDiscriminantAnalysis])
def test_concurrent_partial_fit_read_and_pickle_lose_no_samples(estimator_class, batch_size):
    samples, labels = make_labeled_data(24 * batch_size, 40)
    model = estimator_class(2)

    def add_batch(start):
        model.partial_fit(samples[start : start + batch_size], labels[start : start + batch_size])
        assert model.transform(samples[:2]).shape == (2, 2)
        assert len(pickle.loads(pickle.dumps(model)).explained_variance_ratio_) == 2

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_batch, range(0, len(samples), batch_size)))
    assert_allclose(
        model.transform(samples),
        estimator_class(2).fit(samples, labels).transform(samples),
        atol=1e-8,
    )


@pytest.mark.parametrize("priors", [None, [0.1, 0.6, 0.3]])
def test_declared_class_has_probability_zero_until_it_is_seen(priors, tmp_path):
    model = LinearDiscriminantAnalysis(2, priors=priors)
    model.partial_fit(X[y == 2], CLASS_NAMES[y[y == 2]], classes=CLASS_NAMES[::-1])
    assert_array_equal(model.classes_, CLASS_NAMES)
    assert_array_equal(model.predict_proba(X), np.tile([0, 0, 1], (90, 1)))

    gramian.save(model.partial_fit(X[y == 0], CLASS_NAMES[y[y == 0]]), tmp_path / "model")
    model = gramian.load(tmp_path / "model")
    two_class_model = LinearDiscriminantAnalysis(priors=priors and [0.25, 0.75]).fit(
        X[y != 1], y[y != 1]
    )
    assert_allclose(
        model.predict_proba(X), np.insert(two_class_model.predict_proba(X), 1, 0, axis=1)
    )
    assert_allclose(
        model.transform(X), np.c_[two_class_model.transform(X), np.zeros(90)], atol=1e-12
    )
    assert_array_equal(model.predict(X), CLASS_NAMES[two_class_model.predict(X)])

    model.partial_fit(X[y == 1], CLASS_NAMES[y[y == 1]], classes=list(CLASS_NAMES))
    expected = LinearDiscriminantAnalysis(priors=priors).fit(X, y)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X))
    assert model.fit(X, y).classes_.tolist() == [0, 1, 2]


def test_single_seen_class_of_two_has_probability_one():
    model = LinearDiscriminantAnalysis().partial_fit(X[:1], [1], classes=[0, 1])
    assert_array_equal(model.predict_proba(X[:2]), [[0, 1], [0, 1]])


@pytest.mark.parametrize(
    ("first_classes", "labels", "second_classes", "message"),
    [
        ([0, 1, 2], y + 1, None, "label 3 is not among"),
        ([0, 1, 2], y, [0, 1, 2, 3], "not the same"),
        (None, y.clip(1), [1, 2], "label 0 is not among"),
        (None, y, [0], "at least 2"),
    ],
)
def test_inconsistent_declared_classes_raise(first_classes, labels, second_classes, message):
    model = LinearDiscriminantAnalysis().partial_fit(X, y, classes=first_classes)
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, labels, classes=second_classes)
    assert_array_equal(model.predict_proba(X), before)


@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA, LinearDiscriminantAnalysis])
def test_unsolvable_model_supports_repr_and_pickle(estimator_class):
    model = estimator_class().partial_fit(X[:1], y[:1])
    assert not hasattr(model, "explained_variance_ratio_")
    assert estimator_class.__name__ in model._repr_html_()
    assert estimator_class.__name__ in make_pipeline(model)._repr_html_()
    with pytest.raises(ValueError, match=r"1 sample|one class"):
        _ = model.explained_variance_ratio_
    assert hasattr(pickle.loads(pickle.dumps(model)).partial_fit(X, y), "explained_variance_ratio_")


@pytest.mark.parametrize("scale", [False, True])
def test_partial_fit_after_float32_fit_preserves_noise_variance(scale):
    rng = np.random.default_rng(0)
    prices = (rng.uniform(10, 500, (4000, 1)) + 0.03 * rng.normal(size=(4000, 2))).astype("f4")
    model = PCA(1, scale=scale).fit(prices[:3000]).partial_fit(prices[3000:])
    X_float64 = prices.astype(float) / (prices.std(axis=0, dtype=float) if scale else 1)
    assert_allclose(model.noise_variance_, np.linalg.eigvalsh(np.cov(X_float64.T))[0], 1e-4)
