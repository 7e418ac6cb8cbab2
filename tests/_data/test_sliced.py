"""Arrays on disk are read by slices, and give the results of the same values in memory."""

import tracemalloc

import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.covariance import EmpiricalCovariance
from sklearn.decomposition import PCA as ReferencePCA

import gramian
from gramian import PCA, IncrementalPCA, TruncatedSVD
from gramian import LinearDiscriminantAnalysis as LDA
from gramian._data import reader
from reference.one_pass import assert_scatter_matches, make_weighted_data
from reference.pca import compute_jacobi_eigenvalues, compute_reference_pca

X, y, weights = make_weighted_data(900, 20)


class StoredArray:
    """Has only the members that every array on disk has, and records the rows that are read."""

    def __init__(self, values, chunks=None):
        self.shape, self.dtype, self.chunks = values.shape, values.dtype, chunks
        self.slices, self._values = [], values

    def __getitem__(self, rows):
        self.slices.append(range(self.shape[0])[rows])
        return self._values[rows].copy()

    @property
    def max_row_count(self):
        return max(map(len, self.slices))


@pytest.fixture(autouse=True)
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(reader, "_STORED_BLOCK_SIZE", 2000)


@pytest.fixture(params=[np.asarray, sparse.csr_array], ids=["dense", "sparse"])
def make_stored(request):
    return lambda values: StoredArray(request.param(values))


@pytest.mark.parametrize("labels", [None, y], ids=["pooled", "classes"])
@pytest.mark.parametrize("sample_weight", [None, weights, weights * (np.arange(900) >= 200)])
@pytest.mark.parametrize("progress", [False, True])
def test_scatter_matches_reference(make_stored, labels, sample_weight, progress):
    stored = make_stored(X)
    actual = gramian.scatter(stored, labels, sample_weight, progress=progress)
    assert_scatter_matches(actual, X, labels, sample_weight, 1e-12)
    assert stored.max_row_count == 100


@pytest.mark.parametrize("n_components", [None, 2, 0.9])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_pca_matches_scikit_learn(make_stored, n_components, dtype):
    samples = X.astype(dtype)
    stored, tolerance = make_stored(samples), 1e-4 if dtype == np.float32 else 1e-9
    expected = ReferencePCA(n_components, svd_solver="full").fit(samples.astype(float))
    pca = PCA(n_components)
    scores = pca.fit_transform(stored)
    assert_allclose(pca.explained_variance_, expected.explained_variance_, rtol=tolerance)
    assert_allclose(scores, expected.transform(samples.astype(float)), atol=100 * tolerance)
    assert_allclose(pca.score(stored), expected.score(samples.astype(float)), rtol=tolerance)
    assert stored.max_row_count == 100


def test_small_variances_are_resolved(make_stored):
    rng = np.random.default_rng(0)
    start = rng.normal(size=900) * 1e6
    samples = np.c_[start, start + rng.normal(size=900) * 0.01, X[:, :18]]
    pca = PCA().fit(make_stored(samples))
    assert_allclose(pca.singular_values_**2, compute_jacobi_eigenvalues(samples), rtol=1e-5)


@pytest.mark.parametrize(
    "model",
    [
        PCA(3, scale=True),
        PCA(3, whiten=True),
        IncrementalPCA(3),
        TruncatedSVD(3),
        LDA(),
        LDA(shrinkage="auto"),
        LDA(shrinkage="oas"),
        LDA(tol=1e-4),
        LDA(solver="eigen", covariance_estimator=EmpiricalCovariance()),
    ],
    ids=repr,
)
def test_estimator_matches_fit_in_memory(model):
    expected = model.fit_transform(X, y)
    assert_allclose(model.fit_transform(StoredArray(X), y), expected, atol=1e-8)
    if isinstance(model, LDA):
        assert_array_equal(model.predict(StoredArray(X)), model.predict(X))
        assert_allclose(model.predict_proba(StoredArray(X)), model.predict_proba(X), atol=1e-12)


def test_partial_fit_and_gram_take_stored_arrays():
    pca = PCA().partial_fit(StoredArray(X[:500])).partial_fit(StoredArray(X[500:]))
    assert_allclose(pca.singular_values_**2, compute_reference_pca(X)[0], rtol=1e-9)
    centered = X - X.mean(axis=0)
    assert_allclose(gramian.gram(StoredArray(X)), centered @ centered.T, atol=1e-8)


def test_eigenface_takes_stored_arrays(make_stored):
    scores = gramian.EigenFace(2).fit(make_stored(X)).transform(make_stored(X))
    assert_allclose(np.square(scores).sum(axis=0).flat, compute_reference_pca(X)[0][1::-1], 1e-9)


def test_slices_are_aligned_with_chunks():
    stored = StoredArray(X, chunks=(70, 4))
    PCA(2).fit_transform(stored)
    assert {rows.start for rows in stored.slices} == set(range(0, 900, 140))


def test_error_gives_row_in_whole_array(make_stored):
    samples, pca = X.copy(), PCA(2).fit(X)
    samples[712, 3] = np.nan
    for method in pca.transform, pca.fit, gramian.scatter:
        with pytest.raises(ValueError, match="NaN in row 712, column 3"):
            method(make_stored(samples))


@pytest.mark.parametrize("library", ["zarr", "h5py"])
def test_array_on_disk_is_not_loaded_whole(library, tmp_path, monkeypatch, request):
    monkeypatch.setattr(reader, "_STORED_BLOCK_SIZE", 100_000)
    samples = np.random.default_rng(0).normal(size=(100_000, 20))
    if library == "zarr":
        stored = zarr.create_array(tmp_path / "rows.zarr", data=samples, chunks=(5_000, 10))
    else:
        file = pytest.importorskip("h5py").File(tmp_path / "rows.h5", "w")
        request.addfinalizer(file.close)
        stored = file.create_dataset("X", data=samples)
    pca = PCA()
    tracemalloc.start()
    try:
        pca.fit(stored)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < samples.nbytes / 3
    assert_allclose(pca.singular_values_**2, compute_reference_pca(samples)[0], rtol=1e-9)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_backed_anndata_matrix(convert, tmp_path):
    anndata = pytest.importorskip("anndata")
    samples = np.where(X > 1001, X - 1000, 0)
    anndata.AnnData(convert(samples)).write_h5ad(tmp_path / "cells.h5ad")
    adata, pca = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"), PCA(3)
    try:
        scores = pca.fit_transform(adata.X)
    finally:
        adata.file.close()
    assert_allclose(scores, ReferencePCA(3, svd_solver="full").fit_transform(samples), atol=1e-8)
