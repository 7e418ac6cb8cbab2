"""Tables of other libraries, low-precision floats, and errors that suggest the correct call."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian
from gramian import PCA, LinearDiscriminantAnalysis
from reference.discriminant import make_labeled_data
from reference.pca import compute_reference_pca

X, y = make_labeled_data(60, 4)


@pytest.fixture(params=["pyarrow.table", "polars.DataFrame", "pandas.DataFrame"])
def make_table(request):
    library, constructor_name = request.param.split(".")
    constructor = getattr(pytest.importorskip(library), constructor_name)
    columns = dict(zip(["a", "b", "c", "column_names"], X.T, strict=True))
    return lambda step=1: constructor(dict(list(columns.items())[::step]))


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("estimator_class", [PCA, LinearDiscriminantAnalysis])
def test_reordered_table_columns_raise(make_table, estimator_class, method):
    model = getattr(estimator_class(), method)(make_table(), y)
    assert model.feature_names_in_.tolist() == ["a", "b", "c", "column_names"]
    assert_allclose(
        model.transform(make_table()), estimator_class().fit(X, y).transform(X), atol=1e-12
    )
    for call in model.score, model.partial_fit:
        with pytest.raises(ValueError, match="same order"):
            call(make_table(-1), y)


def test_scatter_preserves_feature_names(make_table):
    assert gramian.scatter([make_table(), make_table()]).feature_names == (
        "a",
        "b",
        "c",
        "column_names",
    )
    with pytest.raises(ValueError, match="the columns differ"):
        gramian.scatter([(make_table(), y), (make_table(-1), y)])


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float8_e4m3fn"])
@pytest.mark.parametrize("shape", [(90, 7), (12, 40)])
def test_low_precision_floats_match_float64_results(name, shape):
    samples, labels = make_labeled_data(*shape)
    X_low_precision = samples.astype(getattr(pytest.importorskip("ml_dtypes"), name))
    X_float64 = X_low_precision.astype(float)
    incremental = (
        PCA(3)
        .partial_fit(X_low_precision[:5])
        .partial_fit(X_low_precision[5:8])
        .partial_fit(X_low_precision[8:])
    )
    for model in PCA(3).fit(X_low_precision), incremental:
        assert_allclose(model.singular_values_**2, compute_reference_pca(X_float64)[0][:3], 1e-5)
        assert model.transform(X_low_precision).dtype == np.float32
        assert_allclose(model.transform(X_low_precision), model.transform(X_float64), atol=1e-4)
    lda = LinearDiscriminantAnalysis()
    assert_array_equal(
        lda.fit(X_low_precision, labels).predict(X_low_precision),
        lda.fit(X_float64, labels).predict(X_float64),
    )
    assert_allclose(
        gramian.center(X_low_precision)[0], X_float64 - X_float64.mean(axis=0), atol=1e-5
    )
    assert_allclose(
        gramian.EigenFace(1).fit(X_low_precision).eigvals[-1],
        compute_reference_pca(X_float64)[0][0],
        1e-5,
    )
    X_low_precision[2, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 2, column 1"):
        PCA().fit(X_low_precision)


def test_bfloat16_is_read_without_copy():
    samples = np.tile(X, (1000, 8)).astype(pytest.importorskip("ml_dtypes").bfloat16)
    model = PCA(2)
    tracemalloc.start()
    try:
        model.fit(samples)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < samples.nbytes / 4


def test_column_of_lists_beside_others_error_suggests_stack():
    with pytest.raises(TypeError, match=r"column 'e' .*np\.stack"):
        PCA().fit(pd.DataFrame({"e": X.tolist(), "a": X[:, 0]}))


def test_iterator_error_suggests_fit_scatter():
    with pytest.raises(TypeError, match=r"fit_scatter\(gramian\.scatter\(batches\)\)"):
        PCA().fit(batch for batch in np.split(X, 2))


@pytest.mark.parametrize(("args", "kwargs"), [((), {"n_components": 2}), ((), {}), ((2,), {})])
def test_original_lda_with_sklearn_arguments_suggests_estimator(args, kwargs):
    with pytest.raises(TypeError, match=r"write gramian\.LinearDiscriminantAnalysis\("):
        gramian.LDA(*args, **kwargs)
