"""Batches, memory maps and stores on disk."""

import tracemalloc
import weakref
from itertools import pairwise

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose

import gramian
from reference.one_pass import assert_scatter_matches, make_weighted_data
from reference.pca import compute_reference_pca

X, y, weights = make_weighted_data(900)


def split_batches(boundaries, *arrays):
    return (tuple(array[a:b] for array in arrays) for a, b in pairwise(boundaries))


@pytest.mark.parametrize(
    "boundaries", [(0, 900), range(901), (0, 0, 1, 1, 40, 500, 503, 900, 900), range(0, 901, 300)]
)
def test_scatter_is_independent_of_batch_boundaries(boundaries, backend):
    assert_scatter_matches(gramian.scatter(X[a:b] for a, b in pairwise(boundaries)), X)
    assert_scatter_matches(gramian.scatter(split_batches(boundaries, X, y)), X, y)
    assert_scatter_matches(gramian.scatter(split_batches(boundaries, X, y, weights)), X, y, weights)


@pytest.mark.parametrize(
    ("dtype", "offset", "tolerance"), [("f4", 1e4, 1e-6), ("f8", 1.7e9, 1e-13)]
)
def test_merging_batches_is_accurate_at_large_offsets(dtype, offset, tolerance):
    X_offset = (X + offset).astype(dtype)
    actual = gramian.scatter(split_batches(range(0, 901, 9), X_offset, y))
    assert_scatter_matches(actual, X_offset, y, tolerance=tolerance)


@pytest.mark.parametrize("outer", [list, tuple, iter])
@pytest.mark.parametrize("inner", [list, tuple])
def test_batches_can_be_lists_or_tuples(outer, inner):
    text_labels = np.array(["b", "a", "a longer name"])[y]
    batches = outer([inner(batch) for batch in split_batches((0, 10, 20, 900), X, text_labels)])
    assert_scatter_matches(gramian.scatter(batches), X, text_labels)


def test_list_of_rows_is_one_array():
    assert_scatter_matches(gramian.scatter(list(X)), X)
    assert_scatter_matches(gramian.scatter(X.tolist()), X)
    assert_scatter_matches(gramian.scatter(iter([X[:2].tolist(), X[2:].tolist()])), X)


def test_batch_may_be_a_dask_array():
    batches = [(X[:5], y[:5]), (X[5:9], y[5:9]), (da.from_array(X[9:], (400, 2)), y[9:])]
    assert_scatter_matches(gramian.scatter(batches), X, y)


@pytest.mark.parametrize("batch_size", [1, 30, 300])
def test_generator_may_reuse_its_buffers(batch_size):
    def generate_reused_buffers():
        buffers = tuple(array[:batch_size].copy() for array in (X, y, weights))
        for batch in split_batches(range(0, 901, batch_size), X, y, weights):
            for buffer, part in zip(buffers, batch, strict=True):
                buffer[:] = part
            yield buffers
        for buffer in buffers:
            buffer[:] = -1

    assert_scatter_matches(gramian.scatter(generate_reused_buffers()), X, y, weights)


def test_previous_batches_are_released():
    def generate_tracked_batches():
        weak_refs = []
        for _ in range(10):
            weak_refs.append(weakref.ref(batch := X.copy()))
            yield batch
            assert sum(ref() is not None for ref in weak_refs) == 1

    assert gramian.scatter(generate_tracked_batches()).counts == [9000]


@pytest.mark.parametrize("batch_size", [3, 300])
def test_mixed_dtypes_promote_at_any_batch_size(batch_size):
    float32_batch, int16_batch = X[:batch_size].astype("f4"), X[:batch_size].astype("i2")
    pca = gramian.PCA(1).fit_scatter(gramian.scatter([float32_batch, float32_batch, int16_batch]))
    assert pca.components_.dtype == np.float64


@pytest.mark.parametrize("batch_size", [3, 300])
@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda X, y: (np.where(np.arange(len(X))[:, None] == 2, np.nan, X), y), "NaN in row 2"),
        (lambda X, y: (X[:, :4], y), "4 features cannot join rows of 5"),
        (lambda X, y: X, "with labels cannot be merged with rows without"),
        (lambda X, y: (X, y[1:]), "one label for each"),
        (lambda X, y: (X, y.astype(str)), "cannot be put in order"),
        (lambda X, y: (X, y, -np.ones(len(X))), "not negative"),
        (lambda X, y: (X, y, None, None), "a batch is X"),
        (lambda X, y: X[0], "Expected a 2D array"),
    ],
)
def test_invalid_batch_error_reports_index_and_cause(batch_size, corrupt, message):
    valid = X[:batch_size], y[:batch_size]
    with pytest.raises((ValueError, TypeError), match=f"^batch 2: .*{message}"):
        gramian.scatter([valid, valid, corrupt(*valid), valid])


@pytest.mark.parametrize("first_batch", [X[:3], pd.DataFrame(X[:3], columns=list("abcde"))])
def test_reordered_batch_columns_raise(first_batch):
    frame = pd.DataFrame(X[:3], columns=list("abcde"))
    assert gramian.scatter([first_batch, frame]).feature_names == tuple("abcde")
    with pytest.raises(ValueError, match="batch 2: the columns differ"):
        gramian.scatter([first_batch, frame, frame[list("bacde")]])


def test_empty_iterator_and_separate_labels_raise():
    with pytest.raises(ValueError, match="no batches"):
        gramian.scatter(iter([]))
    with pytest.raises(ValueError, match="put labels and weights in each"):
        gramian.scatter([X, X], y)


def test_oversized_batch_raises_with_size_and_advice():
    batches = iter([np.broadcast_to(1.0, (1_000_000, 3_000_000))] * 2)
    with pytest.raises(MemoryError, match=r"needs 48\.0 TB.*memory-mapped array"):
        gramian.scatter(batches)
    assert len(list(batches)) == 1


def test_progress_is_written_to_stderr_only_when_enabled(capsys):
    gramian.scatter([X, X])
    assert capsys.readouterr() == ("", "")
    assert_scatter_matches(gramian.scatter([X[:1], X[1:]], progress=True), X)
    assert_scatter_matches(gramian.scatter(X, y, weights, progress=True), X, y, weights)
    out, err = capsys.readouterr()
    assert not out
    assert "2/2" in err
    assert "900/900" in err


def test_progress_preserves_result_and_error_row_index():
    samples = np.zeros((600_000, 64), np.float16)  # more than one progress bar update
    samples[300_000:], labels = 2, np.arange(600_000) // 550_000
    actual = gramian.scatter(samples, labels, progress=True)
    assert actual.counts.tolist() == [550_000, 50_000]
    assert_allclose(actual.total, 600_000, rtol=1e-6)
    samples[590_000, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in row 590000, column 3"):
        gramian.scatter(samples, progress=True)


def test_sample_count_exceeds_uint32_range():
    merged, copies = gramian.scatter(X, y), 2**23
    for _ in range(23):
        merged += merged
    assert_scatter_matches(merged, X, y, np.full(900, copies))
    pca = gramian.PCA().fit_scatter(merged)
    assert pca.n_samples_ == 900 * copies > 2**32
    expected = compute_reference_pca(X)[0] * copies / (900 * copies - 1)
    assert_allclose(pca.explained_variance_, expected, rtol=1e-9)
    lda = gramian.LinearDiscriminantAnalysis
    assert_allclose(lda().fit_scatter(merged).coef_, lda().fit(X, y).coef_, rtol=1e-9)


@pytest.mark.parametrize(("dtype", "order"), [("<f4", "C"), (">f8", "F"), ("u1", "C")])
def test_memory_map_is_not_copied(tmp_path, dtype, order):
    rng = np.random.default_rng(0)
    samples = rng.integers(1, 200, (40_000, 200), np.uint8).astype(dtype, order)
    labels = rng.integers(3, size=len(samples))
    np.save(tmp_path / "rows.npy", samples)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    for model in gramian.PCA(3), gramian.LinearDiscriminantAnalysis():
        expected = model.fit(samples, labels).transform(samples[:9])
        tracemalloc.start()
        try:
            model.fit(mapped, labels)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < samples.nbytes / 2
        assert_allclose(model.transform(mapped[:9]), expected, rtol=1e-6)


def test_hdf5_is_read_by_slices(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(100, 2))
        file["y"] = y
    with h5py.File(tmp_path / "rows.h5") as file:
        actual = gramian.scatter(da.from_array(file["X"], (200, 2)), da.from_array(file["y"], 70))
    assert_scatter_matches(actual, X, y)


def test_zarr_is_read_by_slices(tmp_path):
    zarr.create_array(tmp_path / "rows.zarr", data=X, chunks=(250, 3))
    store = zarr.open_array(tmp_path / "rows.zarr", mode="r")
    pca = gramian.PCA().fit(da.from_array(store, store.chunks))
    assert_allclose(pca.singular_values_**2, compute_reference_pca(X)[0], rtol=1e-9)
