"""`LinearDiscriminantAnalysis` against the reference, mainly on ill-conditioned input."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, discriminant_analysis

from gramian import LDA, LinearDiscriminantAnalysis, scatter
from reference.discriminant import compute_residuals_and_means, fit_reference_lda, make_labeled_data


@pytest.fixture(params=["fit", "fit_scatter"])
def fit(request):
    """Return a function that fits with `fit` or with `fit_scatter`."""

    def fit_model(X, y, **parameters):
        model = LinearDiscriminantAnalysis(**parameters)
        return model.fit(X, y) if request.param == "fit" else model.fit_scatter(scatter(X, y))

    return fit_model


def assert_same_model(model, X, expected, expected_X=None, tolerance=1e-7):
    expected_X = X if expected_X is None else expected_X
    scores, expected_scores = model.transform(X), expected.transform(expected_X)
    assert_allclose(
        scores * np.sign((scores * expected_scores).sum(axis=0)),
        expected_scores,
        tolerance,
        tolerance,
    )
    ratios = expected.eigenvalues / expected.eigenvalues.sum()
    assert_allclose(model.explained_variance_ratio_, ratios, 0, tolerance)
    posterior = expected.predict_log_proba(expected_X)
    assert_allclose(model.predict_log_proba(X), posterior, 10 * tolerance, 10 * tolerance)
    assert_array_equal(model.predict(X), model.classes_[posterior.argmax(axis=1)])


def test_iris_matches_published_values(fit):
    X, y = datasets.load_iris(return_X_y=True)
    model = fit(X, y)
    first_scalings = np.array([-0.8293776, -1.5344731, 2.2012117, 2.8104603])  # R's MASS::lda
    assert_allclose(model.scalings_[:, 0], first_scalings * np.sqrt(150 / 147), 1e-6)
    assert_allclose(model.explained_variance_ratio_, [0.9912, 0.0088], atol=5e-5)
    assert_array_equal(np.flatnonzero(model.predict(X) != y) + 1, [71, 84, 134])


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1.7e9)])
@pytest.mark.parametrize(("shape", "intensity"), [((1000, 6), 0), ((30, 80), 0.2)])
def test_lda_is_accurate_at_large_offsets(fit, shape, intensity, dtype, offset):
    X, y = make_labeled_data(*shape)
    X = (X + offset).astype(dtype)
    model = fit(X, y, shrinkage=intensity)
    assert model.transform(X).dtype == model.coef_.dtype == model.predict_proba(X).dtype == dtype
    assert_same_model(
        model, X, fit_reference_lda(X, y, None, intensity), None, 1e-4 if dtype == "f4" else 1e-7
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scales", [1e-12, 1e12, "mixed"])
@pytest.mark.parametrize(
    ("shape", "shrinkage"), [((200, 8), 0), ((200, 8), "oas"), ((24, 60), None), ((24, 60), 0)]
)
def test_lda_is_invariant_to_feature_scales(fit, shape, shrinkage, scales, dtype):
    X, y = make_labeled_data(2 * shape[0], shape[1], separation=0.4)
    X, train = X.astype(dtype), slice(shape[0])
    scales = np.logspace(-12, 12, shape[1]) if scales == "mixed" else scales
    scaled = (X * 2 ** np.rint(np.log2(scales))).astype(dtype)
    expected = fit(X[train], y[train], shrinkage=shrinkage).predict_log_proba(X)
    actual = fit(scaled[train], y[train], shrinkage=shrinkage).predict_log_proba(scaled)
    assert_allclose(actual, expected, 1e-4, 1e-4)


EXTRA_COLUMNS = {
    "constant": lambda X: np.full(len(X), 0.1),
    "zero": lambda X: np.zeros(len(X)),
    "duplicate": lambda X: X[:, 0],
    "multiple": lambda X: X[:, 0] * 1000 / 3,
    "sum": lambda X: X.sum(axis=1),
    "difference": lambda X: X[:, 0] - X[:, 1],
    "shifted": lambda X: X[:, 0] + 273.15,
}


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("separation", [1, 30])
@pytest.mark.parametrize("extra_column", EXTRA_COLUMNS)
def test_redundant_column_does_not_affect_model(fit, extra_column, separation, dtype):
    X, y = make_labeled_data(300, 5, separation=separation)
    X = X.astype(dtype)
    for augmented in (
        np.c_[X, EXTRA_COLUMNS[extra_column](X)],
        np.c_[EXTRA_COLUMNS[extra_column](X), X],
    ):
        augmented = augmented.astype(dtype)
        model = fit(augmented, y, shrinkage=0)
        assert_same_model(
            model, augmented, fit_reference_lda(X, y), X, 1e-4 if dtype == "f4" else 1e-7
        )


@pytest.mark.parametrize(
    ("dtype", "difference_scale"),
    [("f8", 1e-3), ("f8", 1e-5), ("f8", 1e-9), ("f4", 1e-2), ("f4", 1e-4)],
)
@pytest.mark.parametrize("offset", [0, 10])
def test_classes_separated_along_nearly_collinear_features(dtype, difference_scale, offset):
    X, y = make_labeled_data(400, 4)
    X[:, 1] = X[:, 0] + difference_scale * (X[:, 1] + 2 * y)
    X = (X + offset).astype(dtype)
    assert_same_model(
        LinearDiscriminantAnalysis().fit(X, y), X, fit_reference_lda(X, y), None, 1e-3
    )


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("shrinkage", [None, 0, "oas"])
@pytest.mark.parametrize("d", [1, 5, 70, 300])
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("scale", [1, 1e-9])
def test_feature_equal_to_label_predicts_exactly(fit, scale, n_classes, d, shrinkage, dtype):
    X, y = make_labeled_data(200, d, n_classes, separation=0)
    X[:, 0] = scale * (y + 0.1)
    X = X.astype(dtype)
    model = fit(X[:100], y[:100], shrinkage=shrinkage)
    assert_array_equal(model.predict(X[:100]), y[:100])
    if (
        model.shrinkage_ or d < 90
    ):  # otherwise other directions also have zero within-class variance
        assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("label_scale", [1, 1e-2])
@pytest.mark.parametrize("n_classes", [2, 5])
def test_linear_combination_equal_to_label_predicts_exactly(fit, n_classes, label_scale, dtype):
    X, y = make_labeled_data(200, 5, n_classes, separation=0)
    X[:, 0] = label_scale * y - X[:, 1] + 0.3 * X[:, 2]
    X = X.astype(dtype)
    assert_array_equal(fit(X[:100], y[:100]).predict(X), y)


@pytest.mark.parametrize("dtype", ["f8", "f4", "u1"])
@pytest.mark.parametrize("shrinkage", [None, 0, 0.5, "oas"])
@pytest.mark.parametrize(("copies", "d"), [(1, 2), (1, 30), (7, 2), (7, 50)])
def test_zero_within_class_variance_predicts_exactly(fit, copies, d, shrinkage, dtype):
    y = np.arange(4 * copies) % 4
    X = (200 * np.random.default_rng(0).random((4, d))).astype(dtype)[y]
    model = fit(X, y, shrinkage=shrinkage)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(X), np.eye(4)[y])


@pytest.mark.parametrize("d", [3, 40])
@pytest.mark.parametrize("shrinkage", [None, 0, 0.5])
def test_identical_samples_predict_priors(fit, shrinkage, d):
    X, y = np.full((10, d), 0.1), np.arange(10) % 3
    model = fit(X, y, shrinkage=shrinkage)
    assert_array_equal(model.explained_variance_ratio_, [0, 0])
    assert_array_equal(model.transform(X), np.zeros((10, 2)))
    assert_allclose(model.predict_proba(X), np.tile([0.4, 0.3, 0.3], (10, 1)))
    assert_allclose(model.inverse_transform(model.transform(X)), X)


@pytest.mark.parametrize("priors", [None, [1 / 3] * 3, [0.9, 0.0999, 0.0001]])
@pytest.mark.parametrize(("d", "intensity"), [(5, 0), (5, 0.4), (150, 0.4), (150, 1)])
def test_priors_and_shrinkage_with_imbalanced_classes(fit, d, intensity, priors):
    X, y = make_labeled_data(150, d)
    mask = (y == 0) | (np.arange(150) < 30)
    X, y = X[mask], y[mask]
    model = fit(X, y, priors=priors, shrinkage=intensity)
    assert_same_model(model, X, fit_reference_lda(X, y, priors, intensity))
    assert model.explained_variance_ratio_.sum() == pytest.approx(1)
    assert_allclose(model.decision_function(X), X @ model.coef_.T + model.intercept_, 1e-9, 1e-9)


@pytest.mark.parametrize("priors", [[0, 0.5, 0.5], [0, 1, 0], [0, 1]])
def test_class_of_prior_zero_is_never_predicted(fit, priors):
    X, y = make_labeled_data(90, 4, len(priors))
    model = fit(X, y, priors=priors)
    with np.errstate(divide="ignore"):
        expected = np.exp(fit_reference_lda(X, y, priors).predict_log_proba(X))
    assert_allclose(model.predict_proba(X), expected, atol=1e-7)
    assert_array_equal(model.predict(X), expected.argmax(axis=1))
    assert not np.isnan(model.decision_function(X)).any()


@pytest.mark.parametrize("d", [2, 6, 100])
def test_collinear_class_means_give_all_components(fit, d):
    X, y = make_labeled_data(60, d)
    X = compute_residuals_and_means(X, y)[0] + y[:, None]
    model = fit(X, y, n_components=2, shrinkage=0.1)
    assert_allclose(model.explained_variance_ratio_, [1, 0], atol=1e-12)
    residuals = compute_residuals_and_means(X, y)[0]
    within = 0.9 * residuals.T @ residuals / 60 + 0.1 * (residuals**2).mean() * np.eye(d)
    assert_allclose(model.scalings_.T @ within @ model.scalings_, np.eye(2), atol=1e-7)
    scores = model.transform(X)
    assert_allclose(model.transform(model.inverse_transform(scores)), scores, atol=1e-7)


@pytest.mark.parametrize("separation", [1e2, 1e4, 1e6])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_distant_class_preserves_probabilities_of_near_classes(fit, separation, dtype):
    X, y = make_labeled_data(300, 4)
    X = (X + separation * (y == 2)[:, None]).astype(dtype)
    expected = np.exp(fit_reference_lda(X, y).predict_log_proba(X))
    assert_allclose(fit(X, y).predict_proba(X), expected, atol=1e-5 + 1e-15 * separation**2)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_log_probabilities_are_accurate_for_distant_samples(n_classes):
    X, y = make_labeled_data(90, 4, n_classes)
    model, distant = LinearDiscriminantAnalysis().fit(X, y), 1e4 * X
    expected = fit_reference_lda(X, y).predict_log_proba(distant)
    assert expected.min() < -1e4
    assert_allclose(model.predict_log_proba(distant), expected, 1e-7, 1e-7)
    assert_allclose(model.predict_proba(distant).sum(axis=1), 1)


def test_tie_predicts_first_class():
    model = LinearDiscriminantAnalysis().fit([[-3], [-1], [1], [3]], ["a", "a", "b", "b"])
    assert model.predict([[0]]).tolist() == ["a"]
    assert_allclose(model.predict_proba([[0]]), [[0.5, 0.5]])


@pytest.mark.parametrize("k", [1, 2, 3])
def test_inverse_transform_is_the_regression_on_the_scores(k):
    X, y = make_labeled_data(200, 6, 4)
    model = LinearDiscriminantAnalysis(k).fit(X, y)
    design = np.c_[model.transform(X), np.ones(200)]
    expected = design @ np.linalg.lstsq(design, X)[0]
    assert_allclose(model.inverse_transform(design[:, :k]), expected, atol=1e-9)


@pytest.mark.parametrize("shrinkage", [None, 0, 0.3, "auto"])
def test_wide_lda_avoids_feature_covariance_matrix(shrinkage):
    X, y = make_labeled_data(30, 20_000)
    tracemalloc.start()
    try:
        model = LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * X.nbytes
    plain = discriminant_analysis.LinearDiscriminantAnalysis()
    assert_array_equal(model.predict(X), plain.fit(X, y).predict(X) if shrinkage == 0 else y)


@pytest.mark.parametrize("shrinkage", [None, 0, 0.3])
def test_wide_fit_matches_fit_scatter(shrinkage):
    X, y = make_labeled_data(60, 50)
    X[:, 3], X[:, 4] = 0.1, X[:, 5]
    X *= np.logspace(-1, 1, 50)
    model = LinearDiscriminantAnalysis(shrinkage=shrinkage)
    expected = model.fit_scatter(scatter(X[:30], y[:30])).decision_function(X)
    actual = model.fit(X[:30], y[:30]).decision_function(X)
    assert_allclose(actual, expected, 0, 1e-9 * expected.max())


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e4), ("f8", 1.7e9)])
@pytest.mark.parametrize("ulps", [100, 1000, 100_000])
def test_rounding_error_of_sum_column_is_ignored(fit, ulps, dtype, offset):
    X, y = make_labeled_data(1000, 6, separation=0.5)
    X = (offset + ulps * np.spacing(np.array(offset, dtype)) * X).astype(dtype)
    augmented = np.c_[X, X.sum(axis=1)]
    expected = np.exp(fit_reference_lda(X, y).predict_log_proba(X))
    assert_allclose(fit(augmented, y).predict_proba(augmented), expected, atol=max(1 / ulps, 1e-4))


def test_feature_in_least_significant_bits_is_used(fit):
    X, y = make_labeled_data(300, 3)
    X = (np.rint(X) + 2**23).astype("f4")
    assert_same_model(fit(X, y), X, fit_reference_lda(X, y), None, 1e-4)


def test_small_float32_shrinkage_preserves_low_variance_direction():
    X, y = make_labeled_data(400, 4)
    X[:, 1] = X[:, 0] + 1e-3 * (X[:, 1] + 2 * y)
    X = X.astype("f4")
    model = LinearDiscriminantAnalysis(shrinkage=1e-7).fit(X, y)
    assert_same_model(model, X, fit_reference_lda(X, y, None, 1e-7), None, 1e-4)


@pytest.mark.parametrize("d", [6, 300])
def test_class_indicator_feature_preserves_log_odds_of_other_classes(fit, d):
    X, y = make_labeled_data(90, d, separation=0.3)
    augmented = np.c_[X, y == 2]
    model = fit(augmented, y, shrinkage="oas")
    expected = fit_reference_lda(X, y, None, model.shrinkage_, standardized=True).predict_log_proba(
        X
    )[y < 2]
    actual = model.predict_log_proba(augmented)[y < 2]
    assert_allclose(actual[:, 1] - actual[:, 0], expected[:, 1] - expected[:, 0], atol=1e-4)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("extra_column", ["multiple", "sum", "shifted"])
def test_redundant_column_with_minimal_sample_count(fit, extra_column, seed):
    X, y = make_labeled_data(100, 48, seed=seed)
    augmented = np.c_[X, EXTRA_COLUMNS[extra_column](X)]
    model = fit(augmented[:52], y[:52], shrinkage=0)
    assert_same_model(model, augmented, fit_reference_lda(X[:52], y[:52]), X, 1e-5)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_more_redundant_columns_than_samples(fit, dtype):
    X, y = make_labeled_data(60, 5)
    mixing = np.random.default_rng(0).normal(size=(5, 70))
    augmented = np.c_[X + 100, (X + 100) @ mixing].astype(dtype)
    model = fit(augmented[:30], y[:30], shrinkage=0)
    assert_same_model(
        model, augmented, fit_reference_lda(X[:30], y[:30]), X, 1e-3 if dtype == "f4" else 1e-7
    )


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 100), ("f8", 1.7e9)])
@pytest.mark.parametrize("extra_column", EXTRA_COLUMNS)
def test_drop_in_lda_ignores_redundant_column(extra_column, dtype, offset):
    X, y = make_labeled_data(300, 5)
    X = (X + offset).astype(dtype)
    table = pd.DataFrame(np.c_[X, EXTRA_COLUMNS[extra_column](X)].astype(dtype)).assign(Label=y)
    correlations = np.corrcoef(
        LDA(table, 2).disc(), fit_reference_lda(X, y).transform(X).T
    ).diagonal(2)
    assert_allclose(np.abs(correlations), 1, 1e-8)
