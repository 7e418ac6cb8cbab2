"""Batches with more features than samples need memory for min(n, d) x d values."""

import copy
import pickle
import tracemalloc

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import gramian
from gramian import PCA, IncrementalPCA, LinearDiscriminantAnalysis, TruncatedSVD
from reference.one_pass import assert_scatter_matches, make_weighted_data
from reference.pca import center_columns


def make_images(n_samples, n_features, dtype="f8"):
    rng = np.random.default_rng(0)
    return (200 * rng.random((n_samples, 1)) * rng.random((n_samples, n_features))).astype(dtype)


def assert_matches_svd(model, X):
    _, singular_values, components = np.linalg.svd(center_columns(X), full_matrices=False)
    count, tolerance = model.n_components_, 1e-4 if X.dtype == "f4" else 1e-9
    assert_allclose(model.singular_values_, singular_values[:count], tolerance)
    assert_allclose(np.abs(model.components_[0] @ components[0]), 1, tolerance)
    assert_allclose(model.mean_, X.mean(axis=0, dtype=float), tolerance)
    noise = np.mean(singular_values[count:] ** 2) / (len(X) - 1)
    assert_allclose(model.noise_variance_, noise, tolerance)


@pytest.fixture(params=["in memory", "saved", "pickled"])
def reload(request, tmp_path):
    def save_and_load(model):
        gramian.save(model, tmp_path / "model")
        return gramian.load(tmp_path / "model")

    methods = {"saved": save_and_load, "pickled": lambda model: pickle.loads(pickle.dumps(model))}
    return methods.get(request.param, lambda model: model)


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
@pytest.mark.parametrize("first_method", ["fit", "partial_fit"])
def test_batches_of_images_match_svd(dtype, first_method, reload):
    X = make_images(30, 100_000, dtype)
    model = getattr(IncrementalPCA(5), first_method)(X[:10])
    for batch in X[10:11], X[11:20], X[20:]:
        model = reload(model).partial_fit(batch)
    assert_matches_svd(model, X)
    assert_allclose(model.var_, X.var(axis=0, dtype=float), 1e-5)
    assert_array_equal(reload(model).transform(X), model.transform(X))


@pytest.mark.parametrize("to_batch", [np.asarray, sparse.csr_array])
def test_batches_pass_from_wide_to_tall(to_batch, reload):
    X = make_images(1500, 1030) * (np.arange(1030) % 3 == 0)
    model = IncrementalPCA(3)
    for stop in 500, 1000, 1500:
        model = reload(model.partial_fit(to_batch(X[stop - 500 : stop])))
    assert_matches_svd(model, X)


def test_sparse_and_dense_wide_batches_match_svd():
    X = make_images(40, 50_000) * (np.arange(50_000) % 7 == 0)
    model = PCA(4).partial_fit(sparse.csc_array(X[:15])).partial_fit(X[15:25])
    assert_matches_svd(model.partial_fit(sparse.coo_array(X[25:])), X)


def test_memory_grows_with_sample_count():
    X = make_images(60, 100_000, "f4")
    tracemalloc.start()
    try:
        model = IncrementalPCA(2)
        for batch in np.split(X, 6):
            model.partial_fit(batch).transform(batch)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3 * X.nbytes


@pytest.mark.parametrize("constant_count", [0, 100])
def test_stored_model_holds_no_sample(constant_count, tmp_path):
    X = np.random.default_rng(0).normal(size=(20, 3000))
    X[:, :constant_count] = 0
    gramian.save(IncrementalPCA(2).partial_fit(X[:9]).partial_fit(X[9:]), tmp_path / "model")
    with np.load(tmp_path / "model") as file:
        stored = np.concatenate([file[key] for key in file if file[key].shape[1:] == (3000,)])
    samples = np.r_[X, center_columns(X)]
    cosines = stored @ samples.T / np.linalg.norm(samples, axis=1)
    assert len(stored) > len(X)
    assert (np.abs(cosines) <= 0.95 * np.linalg.norm(stored, axis=1)[:, None]).all()


def test_copies_continue_independently():
    X = make_images(30, 2000)
    model = IncrementalPCA(2).partial_fit(X[:10])
    duplicate = copy.copy(model)
    model.partial_fit(X[10:20])
    assert_matches_svd(duplicate.partial_fit(X[20:]), np.r_[X[:10], X[20:]])
    assert_matches_svd(model, X[:20])


def test_wide_scatter_with_labels_and_weights_matches_reference(reload):
    X, y, weights = make_weighted_data(90, 1100)
    parts = (gramian.scatter(X[i::3], y[i::3], weights[i::3]) for i in range(3))
    scatter = reload(sum(parts))
    assert_scatter_matches(scatter, X, y, weights)
    repeated = X.repeat(weights.astype(int), axis=0)
    assert_matches_svd(PCA(3).fit_scatter(scatter), repeated)
    expected = np.linalg.svd(repeated, compute_uv=False)[:3]
    assert_allclose(TruncatedSVD(3).fit_scatter(scatter).singular_values_, expected, 1e-9)
    Z = center_columns(repeated)
    expected = np.linalg.svd(Z / Z.std(axis=0), compute_uv=False)[:3]
    assert_allclose(PCA(3, scale=True).fit_scatter(scatter).singular_values_, expected, 1e-9)


@pytest.mark.parametrize("source", ["batches", "dask"])
def test_wide_lda_from_batches_matches_fit(source, reload):
    X, y, _ = make_weighted_data(45, 100_000, offset=0)
    model = LinearDiscriminantAnalysis()
    if source == "dask":
        model.fit(da.from_array(X, (10, -1)), y)
    else:
        model = reload(model.partial_fit(X[::2], y[::2])).partial_fit(X[1::2], y[1::2])
    expected = LinearDiscriminantAnalysis().fit(X, y)
    assert model.shrinkage_ == pytest.approx(expected.shrinkage_)
    assert_allclose(model.transform(X), expected.transform(X), 1e-6, 1e-6)


@pytest.mark.parametrize("estimator_class", [PCA, IncrementalPCA])
@pytest.mark.parametrize("chunks", [(10, -1), (7, 500)])
@pytest.mark.parametrize("to_sparse", [sparse.csr_array, sparse.csc_matrix])
def test_wide_dask_array_of_sparse_blocks_matches_svd(estimator_class, chunks, to_sparse):
    X = np.random.default_rng(0).poisson(0.1, (20, 1200)).astype(float)
    blocks = da.from_array(X, chunks).map_blocks(to_sparse, meta=to_sparse((0, 0)), dtype=float)
    assert_matches_svd(estimator_class(2).fit(blocks), X)


def test_oversized_wide_batch_is_rejected_with_size_and_advice():
    model = IncrementalPCA(1).partial_fit(X := make_images(3, 200_000, "u1"))
    with pytest.raises(MemoryError, match=r"needs [\d.,]+ [GT]B.*memory-mapped array"):
        model.partial_fit(np.broadcast_to(1.0, (150_000, 200_000)))
    assert_matches_svd(model, X)
