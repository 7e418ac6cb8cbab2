"""pandas, Polars and Arrow tables give the same result, or the same error, as one another."""

import datetime
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramian
from eigenface import EigenFace
from gramian import PCA
from gramian import LinearDiscriminantAnalysis as LDA
from reference.one_pass import assert_scatter_matches, make_weighted_data
from reference.pca import compute_reference_pca


def convert_to_polars(arrow_data):
    return pytest.importorskip("polars").from_arrow(arrow_data)


X, y, _ = make_weighted_data(60, 3, offset=0)
FLOAT_COLUMNS = {"a": X[:, 0], "b": X[:, 1]}
CONVERTERS = {
    "pandas": pa.Table.to_pandas,
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "polars": convert_to_polars,
    "arrow": lambda table: table,
    "record-batch": lambda table: table.combine_chunks().to_batches()[0],
}


@pytest.fixture(params=CONVERTERS)
def make_table(request):
    return lambda **columns: CONVERTERS[request.param](pa.table(columns))


def assert_pca_matches(pca, samples, tolerance=1e-10):
    expected = compute_reference_pca(samples)[0][: pca.n_components_]
    assert_allclose(pca.singular_values_**2, expected, rtol=tolerance)


def measure_peak_memory(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "column",
    [
        pa.array(y, pa.int8()),
        pa.array(y > 0),
        pa.array(y.astype(np.float32)),
        pa.array(y.astype(str)),
        pa.array(y).dictionary_encode(),
        pa.array(y.astype(str)).dictionary_encode(),
        pa.array(y).cast(pa.decimal128(21, 2)),
    ],
    ids=lambda column: str(column.type),
)
def test_numeric_column_types_are_converted(make_table, column):
    table = make_table(**FLOAT_COLUMNS, c=column)
    samples = np.c_[X[:, :2], y > 0 if column.type == pa.bool_() else y]
    pca = PCA().fit(table)
    assert_pca_matches(pca, samples)
    assert_array_equal(pca.feature_names_in_, ["a", "b", "c"])
    assert_allclose(pca.inverse_transform(pca.transform(table)), samples, atol=1e-12)
    assert_scatter_matches(gramian.scatter(table, y), samples, y)


@pytest.mark.parametrize(
    ("value", "description"),
    [
        (datetime.date(2020, 1, 2), "dates or times"),
        (datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC), "dates or times"),
        (datetime.timedelta(3), "durations"),
        ("red", "text, such as 'red'"),
    ],
)
@pytest.mark.parametrize("fit", [PCA().fit, gramian.scatter, EigenFace(2).fit], ids=list("pse"))
def test_non_numeric_column_is_named(make_table, value, description, fit):
    with pytest.raises((TypeError, ValueError), match=f"column 'c' holds {description}.*drop it"):
        fit(make_table(**FLOAT_COLUMNS, c=[value] * len(X)))


@pytest.mark.parametrize("values", [y, y > 0, y * 0.5, y.astype(str)], ids=lambda v: v.dtype.kind)
@pytest.mark.parametrize("is_encoded", [False, True])
def test_null_is_missing_in_any_column_type(make_table, values, is_encoded):
    column = pa.array(values, mask=np.arange(len(y)) == 7)
    with pytest.raises(ValueError, match="NaN in row 7, column 'c': drop that sample, or impute"):
        PCA().fit(
            make_table(**FLOAT_COLUMNS, c=column.dictionary_encode() if is_encoded else column)
        )


@pytest.mark.parametrize("convert", [lambda labels: labels, convert_to_polars, pa.Array.to_pandas])
def test_null_label_is_rejected(convert):
    labels = pa.array(y.astype(str), mask=np.arange(len(y)) == 7).dictionary_encode()
    with pytest.raises(ValueError, match="7"):
        LDA().fit(X, convert(labels))


@pytest.mark.parametrize(
    ("index", "label"),
    [
        (np.arange(60) + 100, "107"),
        ([f"s{i}" for i in range(60)], "'s7'"),
        (pd.MultiIndex.from_product([["u", "v"], range(30)]), r"\('u', 7\)"),
        (pd.array([None] * 60, "Int64"), "<NA>"),
    ],
)
def test_error_gives_index_label(index, label):
    frame = pd.DataFrame(X, index, list("abc"))
    frame.iloc[7, 1] = np.inf
    with pytest.raises(ValueError, match=rf"infinity in row 7 \(index label {label}\), column 'b'"):
        PCA().fit(frame)


@pytest.mark.parametrize(
    "columns",
    [
        [400.5, 401.5, 402.5],
        [700, 800, 900],
        pd.MultiIndex.from_tuples([("u", 1), ("u", 2), ("v", 1)]),
        pd.date_range("2020-01-01", periods=3),
        range(3),
    ],
    ids=["float", "int", "tuple", "date", "range"],
)
@pytest.mark.parametrize("estimator", [PCA, LDA])
def test_labels_of_any_type_are_checked_and_stored(columns, estimator, tmp_path):
    frame = pd.DataFrame(X, columns=columns)
    model = estimator().partial_fit(frame, y)
    gramian.save(model, tmp_path / "model")
    for restored in model, gramian.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert not hasattr(restored, "feature_names_in_")
        assert_allclose(restored.transform(frame), model.transform(X), atol=1e-12)
        with pytest.raises(ValueError, match="same order"):
            restored.transform(frame.iloc[:, ::-1])
        with pytest.raises(ValueError, match="same order"):
            restored.partial_fit(frame.iloc[:, ::-1], y)
    with pytest.raises(ValueError, match="columns differ"):
        gramian.scatter(frame) + gramian.scatter(frame.iloc[:, ::-1])


@pytest.mark.parametrize("container", [dict, pd.Series])
@pytest.mark.parametrize("classes", [["ant", "bee", "cat"], [10, 20, 30], [0, 1, 2]])
def test_priors_are_matched_by_label(container, classes, tmp_path):
    priors = container({classes[2]: 0.5, classes[0]: 0.2, classes[1]: 0.3})
    labels = np.array(classes)[y]
    gramian.save(LDA(priors=priors).fit(X, labels), tmp_path / "model")
    model = gramian.load(tmp_path / "model")
    assert_allclose(model.priors_, [0.2, 0.3, 0.5])
    assert_allclose(model.fit(X, labels).priors_, [0.2, 0.3, 0.5])
    with pytest.raises(ValueError, match=r"priors has the labels .* but the classes are"):
        model.fit(X, y + 50)


def test_sparse_frame_stays_sparse():
    matrix = sparse.random_array((20_000, 200), density=0.002, rng=0)
    frame = pd.DataFrame(matrix.toarray()).astype(pd.SparseDtype(float, 0.0))
    pca, peak = measure_peak_memory(lambda: PCA(3).fit(frame))
    assert peak < 8 * frame.size / 4
    assert_pca_matches(pca, matrix.toarray())


def test_mixed_columns_are_read_without_full_copy(make_table):
    rng = np.random.default_rng(0)
    samples = (rng.normal(size=(200_000, 30)) * np.arange(100, 130)).round()
    dtypes = [np.int64, np.float64, np.int16] * 10
    table = make_table(**{f"x{i}": samples[:, i].astype(t) for i, t in enumerate(dtypes)})
    pca = PCA(2).fit(table)  # and imports what the conversion needs
    scores, peak = measure_peak_memory(lambda: pca.fit_transform(table))
    assert peak < samples.nbytes / 2
    assert_pca_matches(pca, samples)
    assert_allclose(scores, (samples - samples.mean(0)) @ pca.components_.T, atol=1e-9)


@pytest.mark.parametrize("list_type", [pa.list_(pa.float32(), 3), pa.list_(pa.float32())], ids=str)
def test_column_of_lists_is_a_matrix(make_table, list_type):
    samples = X.astype(np.float32)
    table = make_table(embedding=pa.array(list(samples), list_type))
    pca = PCA().fit(table)
    assert pca.components_.dtype == np.float32
    assert_pca_matches(pca, samples, 1e-5)
    assert_allclose(pca.transform(table), pca.transform(samples), atol=1e-6)


def test_lists_of_unequal_lengths_are_rejected(make_table):
    with pytest.raises(ValueError, match="column 'e' holds lists of 2 to 3 values"):
        PCA().fit(make_table(e=[[1.0, 2.0], [1.0, 2.0, 3.0]]))


def test_scatter_takes_parquet_record_batches(tmp_path):
    pq.write_table(pa.table({"e": pa.FixedSizeListArray.from_arrays(X.ravel(), 3)}), tmp_path / "t")
    with pq.ParquetFile(tmp_path / "t") as file:
        assert_scatter_matches(gramian.scatter(file.iter_batches(25)), X)


class Tensor:
    def __init__(self, device_type):
        self.device_type = device_type

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, **options):
        return X.__dlpack__(**options)


def test_tensor_is_read_only_from_cpu():
    assert_pca_matches(PCA().fit(Tensor(1)), X)
    with pytest.raises(TypeError, match=r"X\.cpu\(\)"):
        PCA().fit(Tensor(2))


def test_anndata_object_is_rejected_with_its_matrix():
    anndata = pytest.importorskip("anndata")
    with pytest.raises(TypeError, match=r"adata\.X"):
        PCA().fit(anndata.AnnData(X))
