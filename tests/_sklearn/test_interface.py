"""scikit-learn's remaining parameters, attributes and classes, compared with scikit-learn."""

import inspect
import pickle

import dask.array as da
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import covariance, datasets, decomposition, discriminant_analysis
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian
from gramian import PCA, IncrementalPCA, LinearDiscriminantAnalysis, TruncatedSVD
from reference.discriminant import make_labeled_data

X, y = make_labeled_data(120, 6)
SKLEARN_CLASSES = {
    PCA: decomposition.PCA,
    IncrementalPCA: decomposition.IncrementalPCA,
    TruncatedSVD: decomposition.TruncatedSVD,
    LinearDiscriminantAnalysis: discriminant_analysis.LinearDiscriminantAnalysis,
}
parametrize_estimators = pytest.mark.parametrize("estimator_class", SKLEARN_CLASSES)


def get_fitted_attributes(model):
    return {n: v for n, v in vars(model).items() if n.endswith("_") and not n.startswith("_")}


@parametrize_estimators
def test_estimator_subclasses_sklearn_with_same_defaults(estimator_class):
    assert isinstance(estimator_class(), SKLEARN_CLASSES[estimator_class])
    expected = SKLEARN_CLASSES[estimator_class]().get_params()
    if estimator_class is LinearDiscriminantAnalysis:
        expected["tol"] = None  # a number selects scikit-learn's model
    assert expected.items() <= estimator_class().get_params().items()
    assert next(iter(inspect.signature(estimator_class).parameters)) == "n_components"


@parametrize_estimators
def test_no_private_sklearn_method_is_overridden(estimator_class):
    gramian_bases = [
        base for base in estimator_class.__mro__ if base.__module__.startswith("gramian")
    ]
    methods = {
        n for base in gramian_bases for n, value in vars(base).items() if inspect.isfunction(value)
    }
    assert [
        n for n in methods if n[0] == "_" != n[1] and hasattr(SKLEARN_CLASSES[estimator_class], n)
    ] == []


@parametrize_estimators
def test_every_parameter_is_validated(estimator_class):
    for name in estimator_class().get_params():
        with pytest.raises(ValueError, match=name):
            estimator_class(**{name: "nonsense"}).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        PCA(2, svd_solver="randomized", iterated_power=0, random_state=np.random.RandomState(1)),
        PCA(2, svd_solver="arpack", tol=0.5, copy=False),
        IncrementalPCA(2, batch_size=3, copy=False),
        TruncatedSVD(2, n_iter=0, n_oversamples=1, random_state=3),
        LinearDiscriminantAnalysis(2, solver="lsqr", tol=0.9),
    ],
    ids=lambda model: type(model).__name__,
)
def test_solver_parameters_do_not_affect_results_and_are_saved(model, tmp_path):
    gramian.save(model.fit(samples := X.copy(), y), tmp_path / "model")
    loaded = gramian.load(tmp_path / "model")
    assert_array_equal(samples, X)
    assert_array_equal(loaded.transform(X), type(model)(2).fit(X, y).transform(X))
    np.testing.assert_equal(get_fitted_attributes(loaded), get_fitted_attributes(model))


def test_positional_solver_error_suggests_keyword():
    with pytest.raises(ValueError, match='write solver="lsqr"'):
        LinearDiscriminantAnalysis("lsqr").fit(X, y)


@parametrize_estimators
def test_sample_weight_is_routed_only_when_requested(estimator_class):
    weights = np.arange(len(X)) % 4
    with sklearn.config_context(enable_metadata_routing=True):

        def fit_first_step(step):
            classifier = RidgeClassifier().set_fit_request(sample_weight=True)
            return make_pipeline(step, classifier).fit(X, y, sample_weight=weights)[0].transform(X)

        assert_array_equal(
            fit_first_step(estimator_class(2)), estimator_class(2).fit(X, y).transform(X)
        )
        requesting_step = estimator_class(2).set_fit_request(sample_weight=True)
        assert_array_equal(
            fit_first_step(requesting_step), estimator_class(2).fit(X, y, weights).transform(X)
        )


@pytest.mark.parametrize("seed", range(12))
def test_mle_matches_sklearn(seed):
    rng = np.random.default_rng(seed)
    n, d, k = rng.integers(25, 200), rng.integers(2, 25), rng.integers(1, 12)
    samples = rng.normal(size=(n, k)) @ rng.normal(size=(k, d)) * 0.5 + rng.normal(size=(n, d))
    reference = decomposition.PCA("mle", svd_solver="full").fit(samples)
    for model in PCA("mle").fit(samples), PCA("mle").partial_fit(samples):
        assert_allclose(model.explained_variance_, reference.explained_variance_)
        assert model.noise_variance_ == pytest.approx(reference.noise_variance_)
    assert PCA("mle").fit(samples * 1e-12).n_components_ == reference.n_components_


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("k", [0, 2, 6])
def test_covariance_and_precision_match_sklearn(k, whiten):
    model, reference = PCA(k, whiten=whiten).fit(X), decomposition.PCA(k, svd_solver="full").fit(X)
    assert_allclose(model.get_covariance(), reference.get_covariance(), atol=1e-11)
    assert_allclose(model.get_precision(), reference.get_precision(), atol=1e-11)


def test_precision_of_singular_model_is_pseudo_inverse():
    samples = np.c_[X, X[:, 0]]
    assert_allclose(
        PCA().fit(samples).get_precision(), np.linalg.pinv(np.cov(samples.T), 1e-12), 1e-8
    )


@pytest.mark.parametrize("shape", [(120, 6), (12, 30)])
@pytest.mark.parametrize(
    "options",
    [
        {"shrinkage": 0.3},
        {"covariance_estimator": covariance.OAS()},
        {"covariance_estimator": covariance.ShrunkCovariance(), "shrinkage": 0},
    ],
    ids=str,
)
def test_lda_covariance_matches_sklearn(options, shape):
    samples, labels = (array[1:] for array in make_labeled_data(*shape))
    model = LinearDiscriminantAnalysis(solver="lsqr", **options).fit(samples, labels)
    reference = SKLEARN_CLASSES[type(model)](solver="lsqr", **options).fit(samples, labels)
    assert_allclose(model.covariance_, reference.covariance_, atol=1e-12)
    assert_allclose(model.predict_proba(samples), reference.predict_proba(samples), atol=1e-9)


@pytest.mark.parametrize("shrinkage", [None, "auto", "oas"])
@pytest.mark.parametrize("shape", [(120, 6), (24, 15), (12, 30)])
def test_stored_covariance_is_consistent_with_coef(shape, shrinkage):
    model = LinearDiscriminantAnalysis(shrinkage=shrinkage, store_covariance=True)
    model.fit(*make_labeled_data(*shape))
    assert_allclose(model.coef_ @ model.covariance_, model.means_ - model.xbar_, atol=1e-7)
    assert not hasattr(model.set_params(store_covariance=False).fit(X, y), "covariance_")


def test_covariance_estimator_unsupported_uses_raise(tmp_path):
    model = LinearDiscriminantAnalysis(covariance_estimator=covariance.OAS())
    with pytest.raises(ValueError, match="all the rows at once"):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="sample_weight"):
        model.fit(X, y, y + 1)
    with pytest.raises(TypeError, match=r"covariance_estimator.*pickle"):
        gramian.save(model.fit(X, y), tmp_path / "model")
    with pytest.raises(ValueError, match="StandardScaler does not have a covariance_"):
        model.set_params(covariance_estimator=StandardScaler()).fit(X, y)


@pytest.mark.parametrize("shape", [(120, 6), (12, 30)])
def test_incremental_pca_continues_a_stored_fit(shape):
    samples, _ = make_labeled_data(*shape)
    model = pickle.loads(pickle.dumps(IncrementalPCA(3).fit(samples[:7]))).partial_fit(samples[7:])
    reference = decomposition.IncrementalPCA(3).partial_fit(samples)  # exact, in one batch
    for name, value in get_fitted_attributes(reference).items():
        assert_allclose(getattr(model, name), value, 1e-9, 1e-12, err_msg=name)


def test_incremental_pca_fits_matrix_too_wide_for_scatter():
    samples = np.random.default_rng(0).normal(size=(6, 200_000))
    assert_allclose(IncrementalPCA(2).fit(samples).var_, samples.var(axis=0))


@pytest.mark.parametrize("use_dask", [False, True])
@pytest.mark.parametrize("shape", [(120, 6), (12, 30), (2, 5)])
@pytest.mark.parametrize(("dtype", "offset"), [("f8", 2), ("f8", 1e7), ("f4", 300), ("u1", 128)])
def test_truncated_svd_matches_numpy_svd(shape, dtype, offset, use_dask):
    samples = (10 * np.random.default_rng(0).normal(size=shape) + offset).astype(dtype)
    _, singular_values, components = np.linalg.svd(
        X_float64 := samples.astype(float), full_matrices=False
    )
    k = 1 if offset > 1e3 else 3
    scores, tolerance = X_float64 @ components[:k].T, 1e-4 if dtype == "f4" else 1e-7
    model = TruncatedSVD(k).fit(da.from_array(samples, 50) if use_dask else samples)
    assert_allclose(model.singular_values_, singular_values[:k], tolerance)
    assert_allclose(model.explained_variance_, scores.var(axis=0), tolerance)
    ratios = scores.var(axis=0) / X_float64.var(axis=0).sum()
    assert_allclose(model.explained_variance_ratio_, ratios, tolerance)
    restored = model.inverse_transform(model.transform(samples))
    assert_allclose(restored, scores @ components[:k], atol=tolerance * abs(X_float64).max())


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("fit_mode", ["fit", "weights", "batches", "dask", "saved"])
@pytest.mark.parametrize("dataset", ["wine", "wide", "bytes", "float32"])
def test_scale_matches_standard_scaler_pipeline(dataset, fit_mode, whiten, tmp_path):
    wine, digits = datasets.load_wine().data, datasets.load_digits().data[:200]
    samples = {"wine": wine, "wide": digits[:20], "bytes": digits.astype("u1")}.get(dataset)
    samples = wine.astype("f4") if samples is None else samples
    model = PCA(4, whiten=whiten, scale=True)
    weights = 1 + np.arange(len(samples)) % (3 if fit_mode == "weights" else 1)
    if fit_mode == "batches":
        model.partial_fit(samples[:7]).partial_fit(samples[7:])
    else:
        X_input = da.from_array(samples, (15, -1)) if fit_mode == "dask" else samples
        model.fit(X_input, sample_weight=weights if fit_mode == "weights" else None)
    if fit_mode == "saved":
        gramian.save(model, tmp_path / "model")
        model = gramian.load(tmp_path / "model")

    X_float64, tolerance = samples.astype(float), 2e-4 if dataset == "float32" else 1e-9
    pipeline = make_pipeline(StandardScaler(), decomposition.PCA(4, svd_solver="full"))
    scaler, pca = pipeline.fit(X_float64.repeat(weights, axis=0))
    assert_allclose(model.scale_, scaler.scale_, tolerance)
    assert_allclose(model.mean_, scaler.mean_, tolerance)
    assert_allclose(model.explained_variance_, pca.explained_variance_, tolerance)
    assert_allclose(model.get_covariance(), pca.get_covariance(), atol=tolerance)
    assert_allclose(model.score_samples(samples), pipeline.score_samples(X_float64), tolerance)
    pca.whiten = whiten
    assert_allclose(
        scores := model.transform(samples), pipeline.transform(X_float64), atol=tolerance
    )
    assert scores.dtype == model.components_.dtype
    restored = pipeline.inverse_transform(scores.astype(float))
    assert_allclose(model.inverse_transform(scores), restored, tolerance, tolerance)


def test_truncated_svd_of_labeled_scatter_matches_sklearn():
    model = TruncatedSVD(3).fit_scatter(gramian.scatter(X, y))
    reference = decomposition.TruncatedSVD(3, algorithm="arpack").fit(X)
    assert_allclose(model.singular_values_, reference.singular_values_)
    assert_allclose(model.explained_variance_, reference.explained_variance_)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_scale_does_not_amplify_rounding_noise_in_constant_column(method):
    row_sums = (np.abs(X) / np.abs(X).sum(axis=1, keepdims=True)).sum(axis=1)
    assert np.ptp(row_sums) > 0
    model = getattr(PCA(4, scale=True), method)(table := np.c_[X, row_sums])
    scaler, reference = make_pipeline(StandardScaler(), decomposition.PCA(4)).fit(table)
    assert_allclose(model.scale_, scaler.scale_)
    assert_allclose(model.explained_variance_, reference.explained_variance_)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("scale", [1e5, 1e15])
def test_precision_matrix_is_accurate_for_large_scale_column(dtype, scale):
    scales = np.array([1, 1, scale, 1, 1, 1])
    model = PCA(5).fit(table := (X * scales).astype(dtype))  # d - 1 components: full covariance
    expected = np.linalg.inv(np.cov((table / scales).T))
    assert_allclose(model.get_precision() * np.outer(scales, scales), expected, atol=1e-4)
