"""The estimators in scikit-learn's own checks and tools, and against its exact solvers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, decomposition, discriminant_analysis
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from gramian import PCA, IncrementalPCA, LinearDiscriminantAnalysis, TruncatedSVD

ESTIMATORS = [PCA(), LinearDiscriminantAnalysis()]


@estimator_checks.parametrize_with_checks(
    [
        *ESTIMATORS,
        IncrementalPCA(),
        TruncatedSVD(1),
        PCA(whiten=True, scale=True),
        LinearDiscriminantAnalysis(shrinkage=0.3, solver="lsqr"),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


# These fit on a table and transform an array, and the reverse.
@pytest.mark.filterwarnings("ignore:X (does not have valid|has) feature names")
@pytest.mark.parametrize("estimator", [*ESTIMATORS, IncrementalPCA(), TruncatedSVD()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        "check_dataframe_column_names_consistency",
        "check_get_feature_names_out_error",
        "check_global_output_transform_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_output_and_feature_name_checks(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_grid_search_in_two_processes_matches_scikit_learn():
    X, y = datasets.load_iris(return_X_y=True)

    def compute_scores(pca, lda, n_jobs):
        search = GridSearchCV(make_pipeline(pca, lda), {"pca__n_components": [1, 3]}, n_jobs=n_jobs)
        return search.fit(X, y).cv_results_["mean_test_score"]

    expected = compute_scores(
        decomposition.PCA(), discriminant_analysis.LinearDiscriminantAnalysis(), 1
    )
    assert_array_equal(compute_scores(PCA(), LinearDiscriminantAnalysis(), 2), expected)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_pickle_keeps_fitted_state_and_clone_drops_it(estimator, method):
    X, y = datasets.load_wine(return_X_y=True)
    model = getattr(clone(estimator), method)(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))
    assert not hasattr(clone(model), "explained_variance_ratio_")


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("k", [1, 5, 0.9, 0.99, None])
@pytest.mark.parametrize("shape", [(80, 12), (14, 40)])
def test_pca_matches_the_full_solver(shape, k, whiten):
    if k is None and shape[0] < shape[1]:
        k = shape[0] - 2  # scikit-learn's last component of wide data is arbitrary
    X = np.random.default_rng(0).normal(size=shape) * 0.8 ** np.arange(shape[1]) + 3
    model = PCA(k, whiten=whiten).fit(X)
    reference = decomposition.PCA(k, whiten=whiten, svd_solver="full").fit(X)
    for name in (
        *("explained_variance_", "explained_variance_ratio_", "singular_values_", "mean_"),
        *("noise_variance_", "n_components_", "n_samples_", "components_"),
    ):
        assert_allclose(getattr(model, name), getattr(reference, name), 1e-9, 1e-11, err_msg=name)
    scores = reference.transform(X)
    assert_allclose(model.transform(X), scores, atol=1e-9)
    assert_allclose(model.inverse_transform(scores), reference.inverse_transform(scores), atol=1e-9)
    if not whiten:  # scikit-learn's density changes with it
        assert_allclose(model.score_samples(X), reference.score_samples(X), 1e-8)
        assert model.score(X) == pytest.approx(reference.score(X), 1e-8)


@pytest.mark.parametrize("name", ["iris", "wine", "digits", "breast_cancer"])
def test_lda_matches_the_svd_solver(name):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    model = LinearDiscriminantAnalysis().fit(X, y)
    reference = discriminant_analysis.LinearDiscriminantAnalysis().fit(X, y)
    scores = reference.transform(X)

    signs = np.sign((model.scalings_ * reference.scalings_).sum(axis=0))
    assert_allclose(model.scalings_ * signs, reference.scalings_, 1e-7, 1e-9)
    assert_allclose(model.transform(X) * signs, scores, atol=1e-7)
    for name in (
        *("classes_", "priors_", "means_", "xbar_", "coef_", "intercept_"),
        "explained_variance_ratio_",
    ):
        assert_allclose(getattr(model, name), getattr(reference, name), 1e-7, 1e-9, err_msg=name)
    for method in ("decision_function", "predict_proba", "predict"):
        assert_allclose(getattr(model, method)(X), getattr(reference, method)(X), 1e-7, 1e-7)


@pytest.mark.parametrize("shrinkage", [0.01, 0.5, 1])
@pytest.mark.parametrize("subset", [slice(None), slice(40)], ids=["tall", "wide"])
def test_fixed_shrinkage_matches_scikit_learn(shrinkage, subset):
    X, y = datasets.load_digits(return_X_y=True)
    model = LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(X[subset], y[subset])
    reference = discriminant_analysis.LinearDiscriminantAnalysis("lsqr", shrinkage).fit(
        X[subset], y[subset]
    )
    assert_allclose(model.predict_proba(X), reference.predict_proba(X), atol=1e-7)
