"""Fits of Dask collections, on the local schedulers."""

from collections import Counter

import dask
import dask.array as da
import dask.bag
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dask.callbacks import Callback
from numpy.testing import assert_allclose, assert_array_equal

import gramian
from gramian import PCA
from gramian import LinearDiscriminantAnalysis as LDA
from gramian._native import core
from reference.one_pass import assert_scatter_matches, make_weighted_data
from reference.pca import compute_reference_pca

X, y, weights = make_weighted_data()
FEATURE_NAMES = list("abcde")
TEXT_LABELS = np.array(["pear", "apple", "fig"])[y]
TABLE = pd.DataFrame(X, columns=FEATURE_NAMES).assign(label=TEXT_LABELS, weight=weights)
UNEVEN_CHUNKS = (0, 1, 120, 0, 0, 79, 100, 0)


def make_unreadable_array(shape):
    """Return a Dask array that fails the test if it is computed."""
    return da.from_delayed(dask.delayed(pytest.fail)("a block was read"), shape, float)


@pytest.mark.parametrize(
    "chunks", [-1, (7, 5), (UNEVEN_CHUNKS, 5), (UNEVEN_CHUNKS, (2, 0, 3)), (300, 1)]
)
@pytest.mark.parametrize(
    "container",
    [np.asarray, list, pd.Series, lambda v: da.from_array(v, 41), lambda v: da.from_array(v, -1)],
)
def test_scatter_is_independent_of_chunking(chunks, container):
    actual = gramian.scatter(da.from_array(X, chunks), container(y), container(weights))
    assert_scatter_matches(actual, X, y, weights)


@pytest.mark.parametrize(
    ("dtype", "offset", "tolerance"), [("f4", 1e4, 1e-6), ("f8", 1.7e9, 1e-13), ("u1", 99, 1e-13)]
)
def test_dask_fit_meets_accuracy_contract(dtype, offset, tolerance, backend):
    samples = make_weighted_data(offset=offset)[0].astype(dtype)
    dask_array = da.from_array(samples, (UNEVEN_CHUNKS, 5))
    assert_scatter_matches(gramian.scatter(dask_array), samples, tolerance=tolerance)
    pca, (eigenvalues, components) = PCA().fit(dask_array), compute_reference_pca(samples)
    assert pca.components_.dtype == ("f4" if dtype == "f4" else "f8")
    assert_allclose(pca.explained_variance_, eigenvalues / 299, rtol=100 * tolerance)
    assert_allclose(abs(pca.components_ @ components.T), np.eye(5), atol=100 * tolerance)


@pytest.mark.parametrize("label_dtype", ["str", "object", "category", "unknown categories"])
def test_dataframe_with_text_labels_and_empty_partitions(label_dtype):
    table = dd.from_pandas(TABLE, 6)
    table = table[(table.index.to_series() < 40) | (table.index.to_series() >= 160)]
    filtered = TABLE.drop(range(40, 160))
    labels = table["label"].astype(label_dtype.replace("unknown categories", "category"))
    if label_dtype == "category":
        labels = labels.cat.set_categories(["pear", "unused", "fig", "apple"])
    actual = gramian.scatter(table[FEATURE_NAMES], labels, table["weight"])
    assert_scatter_matches(actual, filtered[FEATURE_NAMES], filtered["label"], filtered["weight"])
    assert actual.feature_names == tuple(FEATURE_NAMES)
    lda = LDA().fit(table[FEATURE_NAMES], labels)
    expected = LDA().fit(filtered[FEATURE_NAMES], filtered["label"])
    assert_allclose(lda.coef_, expected.coef_, rtol=1e-9)
    assert_array_equal(lda.feature_names_in_, FEATURE_NAMES)


def test_scatter_of_parquet_files(tmp_path):
    dd.from_pandas(TABLE, 9).to_parquet(tmp_path)
    table = dd.read_parquet(tmp_path)
    assert_scatter_matches(gramian.scatter(table[FEATURE_NAMES], table["label"]), X, TEXT_LABELS)
    assert_scatter_matches(gramian.scatter(table[FEATURE_NAMES[:2]]), X[:, :2])


def test_dask_arrays_dataframes_and_numpy_can_be_mixed():
    table, dask_array = dd.from_pandas(TABLE, 3), da.from_array(X, (100, 2))
    for samples, labels in [
        (dask_array, table["label"]),
        (dask_array, table[["label"]]),
        (dask_array, TEXT_LABELS),
        (dask_array, pd.Categorical(TEXT_LABELS)),
        (dask_array, da.from_array(TEXT_LABELS[:, None], 70)),
        (table[FEATURE_NAMES], da.from_array(TEXT_LABELS, 100)),
        (table[FEATURE_NAMES].repartition(npartitions=1), TEXT_LABELS),
        (X, table["label"].astype("category")),
        (X, da.from_array(TEXT_LABELS, 70)),
    ]:
        assert_scatter_matches(gramian.scatter(samples, labels), X, TEXT_LABELS)
        assert_allclose(
            LDA().fit(samples, labels).coef_, LDA().fit(X, TEXT_LABELS).coef_, rtol=1e-9
        )
    assert_scatter_matches(gramian.scatter(X, None, table["weight"]), X, None, weights)
    assert_scatter_matches(gramian.scatter(table[FEATURE_NAMES], None, 2), X, None, np.full(300, 2))


def test_unknown_chunk_sizes_require_matching_label_chunks():
    mask = weights > 0
    samples = da.from_array(X, (100, 2))[da.from_array(mask, 100)]
    aligned_labels = da.from_array(y, 100)[da.from_array(mask, 100)]
    assert_scatter_matches(gramian.scatter(samples, aligned_labels), X[mask], y[mask])
    for labels in y[mask], da.from_array(y[mask], 50), da.from_array(y[mask], 110):
        with pytest.raises(ValueError, match="compute_chunk_sizes"):
            gramian.scatter(samples, labels)
    assert_scatter_matches(
        gramian.scatter(samples.compute_chunk_sizes(), y[mask]), X[mask], y[mask]
    )


def test_advice_for_unknown_lengths_works_on_parquet(tmp_path):
    for start in range(0, 300, 30):
        TABLE[start : start + 30].to_parquet(tmp_path / f"{start:03}.parquet")
    samples = dd.read_parquet(tmp_path)[["a", "b"]]  # whose partitions Dask fuses
    with pytest.raises(ValueError, match=r"to_dask_array\(\)\.compute_chunk_sizes\(\)"):
        gramian.scatter(samples, y)
    actual = gramian.scatter(samples.to_dask_array().compute_chunk_sizes(), y)
    assert_scatter_matches(actual, X[:, :2], y)


@pytest.mark.parametrize("as_table", [False, True])
def test_each_source_block_is_read_once(as_table):
    read_counts = Counter()

    def read_block(start):
        read_counts[start] += 1
        block = TABLE.assign(label=y)[start : start + 50]
        return block if as_table else block.to_numpy()

    starts = range(0, 300, 50)
    if as_table:
        source = dd.from_map(read_block, starts, meta=TABLE.assign(label=y)[:0])
        arguments = source[FEATURE_NAMES], source["label"], source["weight"]
    else:
        blocks = [
            da.from_delayed(dask.delayed(read_block)(start), (50, 7), float) for start in starts
        ]
        source = da.concatenate(blocks)
        arguments = source[:, :5].rechunk({1: 2}), source[:, 5].rechunk(70), source[:, 6]
    lda = LDA().fit(*arguments)
    assert read_counts == dict.fromkeys(starts, 1)
    lda.predict(arguments[0])
    lda.score(*arguments)
    assert read_counts == dict.fromkeys(starts, 2)


def test_tree_reduction_bounds_cached_blocks():
    cached_counts = []
    samples = da.random.default_rng(0).random((2560, 3), chunks=(10, 3))

    def count_cached(key, result, graph, state, worker):
        cached_counts.append(
            sum(isinstance(v, gramian.Scatter | np.ndarray) for v in state["cache"].values())
        )

    with dask.config.set(scheduler="synchronous"), Callback(posttask=count_cached):
        gramian.scatter(samples, samples[:, 0] > 0.5)
    assert 0 < max(cached_counts) <= 8 + 4  # one per tree level, plus the current block


def test_scatter_is_bit_identical_across_schedulers():
    dask_array = da.from_array(X, (7, 5))
    with dask.config.set(scheduler="synchronous"):
        expected = gramian.scatter(dask_array, y)
    for workers in 2, 5:
        with dask.config.set(scheduler="threads", num_workers=workers):
            assert_array_equal(gramian.scatter(dask_array, y).total, expected.total)


def test_dask_tasks_run_single_threaded(monkeypatch):
    native, limits = core.extension, {}

    def record_thread_limit(name, function):
        def call(*arguments, **kwargs):
            native.limit_this_thread(limit := native.limit_this_thread(1))
            limits.setdefault(name, set()).add(limit)
            return function(*arguments, **kwargs)

        return call

    scores = PCA().fit(X).transform(dask_array := da.from_array(X, (100, 5)))
    original_limit = native.limit_this_thread(1)
    native.limit_this_thread(original_limit)
    for name in "compute_scatter", "merge_class_means", "project":
        monkeypatch.setattr(native, name, record_thread_limit(name, getattr(native, name)))
    with dask.config.set(scheduler="synchronous"):
        gramian.scatter(dask_array)
        scores.compute()
    assert limits == {"compute_scatter": {1}, "merge_class_means": {1}, "project": {1}}
    assert native.limit_this_thread(original_limit) == original_limit != 1


def test_partial_fit_accepts_dask_and_numpy_batches():
    lda = LDA().partial_fit(da.from_array(X[:100], 30), y[:100]).partial_fit(X[100:110], y[100:110])
    with pytest.raises(ValueError, match="4 features"):
        lda.partial_fit(make_unreadable_array((10, 4)), y[:10])
    with pytest.raises(ValueError, match="continuous"):
        lda.partial_fit(da.from_array(X, 100), X[:, 0])
    lda.partial_fit(da.from_array(X[110:], 70), da.from_array(y[110:], 50))
    assert_allclose(lda.coef_, LDA().fit(X, y).coef_, rtol=1e-9)
    pca = PCA().fit(dd.from_pandas(TABLE[FEATURE_NAMES][:99], 2))
    pca.partial_fit(dd.from_pandas(TABLE[FEATURE_NAMES][99:], 2))
    assert_allclose(pca.singular_values_**2, compute_reference_pca(X)[0], rtol=1e-9)


def test_nan_error_reports_block_and_row_and_preserves_fit():
    invalid = X.copy()
    invalid[207, 3] = np.nan
    pca = PCA().fit(X)
    for call in (
        pca.fit,
        pca.partial_fit,
        pca.score,
        lambda samples: pca.transform(samples).compute(),
    ):
        with pytest.raises(
            ValueError, match=r"block 2, which starts at row 200: .*row 7, column 3"
        ):
            call(da.from_array(invalid, (100, 2)))
    assert pca.n_samples_ == 300
    table = dd.from_pandas(pd.DataFrame(invalid, columns=FEATURE_NAMES), 3)
    for call in (
        PCA().fit,
        lambda samples: PCA().fit(TABLE[FEATURE_NAMES]).transform(samples).compute(),
    ):
        with pytest.raises(
            ValueError, match=r"block 2: .*NaN in row 7 \(index label 207\), column 'd'"
        ):
            call(table)
    with pytest.raises(ValueError, match=r"block 2.*missing label in row 7"):
        LDA().fit(da.from_array(X, 100), da.from_array(invalid[:, 3].round()))


@pytest.mark.parametrize(
    ("samples", "labels", "error_type", "message"),
    [
        (make_unreadable_array((9,)), None, ValueError, "got a 1D"),
        (make_unreadable_array((9, 2, 2)), None, ValueError, "got a 3D"),
        (dd.from_pandas(TABLE, 2)["a"], None, ValueError, "got a 1D"),
        (make_unreadable_array((9, 0)), None, ValueError, "0 feature"),
        (make_unreadable_array((9, np.nan)), None, ValueError, "compute_chunk_sizes"),
        (make_unreadable_array((9, 2)).astype(complex), None, ValueError, "Complex"),
        (make_unreadable_array((9, 2)).astype(complex), None, ValueError, "holds complex"),
        (make_unreadable_array((9, 2)).astype("M8[s]"), None, TypeError, "datetime64"),
        (dask.bag.from_sequence([1]), None, TypeError, "X is a Bag"),
        (dask.delayed(X), None, TypeError, "X is a Delayed"),
        (make_unreadable_array((9, 2)), dask.delayed(y), TypeError, "y is a Delayed"),
        (make_unreadable_array((9, 2)), y, ValueError, "one label for each of 9 rows"),
        (
            make_unreadable_array((9, 2)),
            make_unreadable_array((8,)),
            ValueError,
            "y has 8 rows, but X has 9",
        ),
        (
            make_unreadable_array((9, 2)),
            make_unreadable_array((9, 2)),
            ValueError,
            "one value per row",
        ),
        (make_unreadable_array((3_000_000,) * 2), None, MemoryError, r"needs 72\.0 TB"),
        (make_unreadable_array((10**6, 3_000_000)), None, MemoryError, r"needs 48\.0 TB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_raises_before_any_block_is_read(samples, labels, error_type, message):
    with pytest.raises(error_type, match=message):
        gramian.scatter(samples, labels)


def test_invalid_dask_fit_reports_cause():
    with pytest.raises(ValueError, match='use "oas"'):
        LDA(shrinkage="auto").fit(make_unreadable_array((300, 5)), y)
    with pytest.raises(ValueError, match="n_components=6 is more than n_features=5"):
        PCA(6).fit(make_unreadable_array((300, 5)))
    with pytest.raises(TypeError, match="string names"):
        PCA().fit(dd.from_pandas(TABLE[FEATURE_NAMES].rename(columns={"a": 0}), 2))
    with pytest.raises(ValueError, match="n_samples=0"):
        PCA().fit(da.zeros((0, 5)))
    with pytest.raises(ValueError, match="column 'label' holds text"):
        PCA().fit(dd.from_pandas(TABLE, 2))


def test_dask_progress_is_written_to_stderr(capsys):
    assert_scatter_matches(gramian.scatter(da.from_array(X, 100), progress=True), X)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err
