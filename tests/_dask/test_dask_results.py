"""Lazy results and scores of fitted models, against the same calls in memory."""

import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from gramian import PCA
from gramian import LinearDiscriminantAnalysis as LDA
from reference.one_pass import make_weighted_data

X, y, weights = make_weighted_data()
TEXT_LABELS = np.array(["pear", "apple", "fig"])[y]
TABLE = pd.DataFrame(X, pd.RangeIndex(1000, 1600, 2, name="id"), list("abcde"))
CLASS_NAMES = ["apple", "fig", "pear"]
CALLS = [
    (PCA(2, whiten=True), y, "transform", ["pca0", "pca1"]),
    (PCA(5), y, "inverse_transform", list("abcde")),
    (PCA(2), y, "score_samples", None),
    (LDA(1), y, "transform", ["lineardiscriminantanalysis0"]),
    (LDA(), y, "predict", None),
    (LDA(), TEXT_LABELS, "predict", None),
    (LDA(), TEXT_LABELS, "predict_proba", CLASS_NAMES),
    (LDA(), TEXT_LABELS, "predict_log_proba", CLASS_NAMES),
    (LDA(), TEXT_LABELS, "decision_function", CLASS_NAMES),
    (LDA(), y > 0, "decision_function", None),
]


def assert_results_match(actual, expected):
    if expected.dtype.kind == "f":
        assert_allclose(
            actual, expected, rtol=1e-4 if expected.itemsize == 4 else 1e-9, strict=True
        )
    else:
        assert_array_equal(actual, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("model", "labels", "method", "columns"), CALLS)
def test_dask_array_input_returns_dask_array(model, labels, method, columns, dtype):
    samples = X.astype(dtype)
    call = getattr(model.fit(samples, labels), method)
    lazy, expected = call(da.from_array(samples, ((0, 100, 0, 200), (2, 3)))), call(samples)
    assert isinstance(lazy, da.Array)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_results_match(lazy.compute(), expected)
    unknown_chunks = da.from_array(samples, 100)[da.from_array(y == 2, 100)]
    assert_results_match(call(unknown_chunks).compute(), expected[y == 2])


@pytest.mark.parametrize(("model", "labels", "method", "columns"), CALLS)
def test_dask_dataframe_input_returns_dataframe_with_same_index(model, labels, method, columns):
    call = getattr(model.fit(TABLE, labels), method)
    table = dd.from_pandas(TABLE, 4)
    table, filtered = table[table.index.to_series() > 1200], TABLE[TABLE.index > 1200]
    lazy = call(table)
    assert isinstance(lazy, dd.DataFrame if columns else dd.Series)
    assert lazy.divisions == table.divisions
    actual = lazy.compute()
    pd.testing.assert_index_equal(actual.index, filtered.index)
    assert_results_match(actual.to_numpy(), call(filtered))
    assert np.all(actual.dtypes == lazy.dtypes)
    if columns:
        assert list(actual.columns) == list(lazy.columns) == columns
        assert_results_match(lazy[columns[-1]].compute().to_numpy(), call(filtered)[:, -1])


def test_lda_inverse_transform_of_dask_array():
    lda = LDA().fit(X, y)
    lazy = lda.inverse_transform(lda.transform(da.from_array(X, 100)))
    assert_results_match(lazy.compute(), lda.inverse_transform(lda.transform(X)))


def test_columns_are_validated_before_compute():
    pca, table = PCA(2).fit(TABLE), dd.from_pandas(TABLE, 2)
    with pytest.raises(ValueError, match="same order"):
        pca.transform(table[list("bacde")])
    with pytest.raises(ValueError, match="4 features"):
        PCA(2).fit(X).transform(da.zeros((9, 4)))
    with pytest.raises(ValueError, match="5 columns, but the model has 2"):
        pca.inverse_transform(table)
    with pytest.raises(NotFittedError):
        PCA().transform(table)
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        lazy = pca.transform(da.from_array(X, 100))
    assert_results_match(lazy.compute(), pca.transform(TABLE))  # the blocks do not warn again


@pytest.mark.parametrize("lazy", [da.from_array(X, 100), dd.from_array(X, 100)], ids=type)
def test_lazy_result_is_unaffected_by_later_model_changes(lazy):
    pca = PCA(2).partial_fit(X)
    first, expected = pca.transform(lazy), PCA(2).fit(X).transform(X)
    pca.components_[:] = 0
    pca.set_params(whiten=True).fit(X[:50] ** 2)
    second = pca.transform(lazy)
    assert_results_match(np.asarray((first - second).compute()), expected - pca.transform(X))


def test_graph_holds_one_solved_model_without_scatter():
    samples = np.random.default_rng(0).random((400, 300))
    pca = PCA(2).partial_fit(samples)
    graph = dict(pca.transform(da.zeros((400, 300), chunks=(20, 300))).__dask_graph__())
    sizes = [len(pickle.dumps(task)) for task in graph.values()]
    assert sum(size > pca.components_.nbytes for size in sizes) == 1
    assert max(sizes) < 8 * 300 * 300 / 20
    assert pca.partial_fit(samples).n_samples_ == 800


@pytest.mark.parametrize("output", ["default", "pandas"])
@pytest.mark.parametrize("lazy", [da.from_array(X, 100), dd.from_pandas(TABLE, 3)], ids=type)
def test_fit_transform_stays_lazy_in_a_pipeline(lazy, output):
    labels = da.from_array(y, 100)
    expected = make_pipeline(PCA(4), LDA()).fit_transform(X, y)
    with sklearn.config_context(transform_output=output):
        pipeline = make_pipeline(PCA(4).set_output(transform=output), LDA())
        for actual in pipeline.fit_transform(lazy, labels), pipeline.transform(lazy):
            assert type(actual) is type(lazy)
            assert_results_match(np.asarray(actual.compute()), expected)


@pytest.mark.parametrize(
    "lazy", [da.from_array(X, ((100, 100, 100), 2)), dd.from_array(X, 100)], ids=type
)
def test_dask_scores_match_in_memory_scores(lazy):
    pca, lda = PCA(2).fit(X), LDA().fit(X, TEXT_LABELS)
    assert pca.score(lazy) == pytest.approx(pca.score_samples(X).mean(), rel=1e-12)
    is_correct, labels = lda.predict(X) == TEXT_LABELS, dd.from_pandas(pd.Series(TEXT_LABELS), 3)
    assert 0 < is_correct.mean() == lda.score(lazy, labels) < 1
    assert lda.score(lazy, labels, da.from_array(weights, 100)) == np.average(
        is_correct, weights=weights
    )
    with pytest.raises(ValueError, match="both be text"):
        lda.score(lazy, da.from_array(y, 100))
    with pytest.raises(ValueError, match="weight zero"):
        lda.score(lazy, labels, 0)


class DoubledPCA(PCA):
    def transform(self, X):
        return 2 * super().transform(X)


def test_override_that_calls_super_is_applied_once():
    expected = 2 * PCA(2).fit(X).transform(X)
    assert_allclose(DoubledPCA(2).fit(X).transform(da.from_array(X, (100, -1))), expected)
