"""Sparse input gives the same results as dense input, in every storage format."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.linalg import svds
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis as SklearnLDA

import gramian
from gramian import PCA, LinearDiscriminantAnalysis
from gramian._data.reader import read_matrix
from gramian._linalg.precision import FLOAT32, FLOAT64
from reference.pca import center_columns

parametrize_formats = pytest.mark.parametrize("to_sparse", [sparse.csr_array, sparse.csc_array])
parametrize_shapes = pytest.mark.parametrize("shape", [(1300, 210), (210, 1300)])


def make_test_matrix(n, d, density=0.1, offset=1.7e9):
    """Column 3 is dense at `offset`, 5 is nearly dense, 6 is constant and 7 is zero."""
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(n, d)) * (rng.random((n, d)) < density) / np.sqrt(1 + np.arange(d))
    X[:, 3] = offset + rng.normal(size=n)
    X[:, 5] = (5 + rng.normal(size=n)) * (rng.random(n) < 0.95)
    X[:, 6], X[:, 7] = 0.1, 0
    return X


def subtract_class_means(X, weights, labels=None):
    """Return each sample minus the weighted mean of its class."""
    Z = X.astype(float)
    for label in [None] if labels is None else np.unique(labels):
        members = slice(None) if label is None else labels == label
        Z[members] -= Z[members][0]
        Z[members] -= np.average(Z[members], 0, weights[members])
    return Z


def assert_close_relative_to_max(actual, expected, tolerance=1e-12):
    assert_allclose(actual, expected, 0, tolerance * np.abs(expected).max())


def make_noncanonical(X, to_sparse=sparse.csr_array):
    """Store X with unsorted 64-bit indices, duplicate entries and explicit zeros."""
    matrix, rng = to_sparse(X), np.random.default_rng(0)
    major_indices = np.repeat(np.arange(len(matrix.indptr) - 1), 3 * np.diff(matrix.indptr))
    order = np.lexsort((rng.random(len(major_indices)), major_indices))
    matrix.data = np.outer(matrix.data, [0.5, 0, 0.5]).ravel()[order]
    matrix.indices = matrix.indices.repeat(3)[order].astype(np.int64)
    matrix.indptr = 3 * matrix.indptr.astype(np.int64)
    return type(matrix)((matrix.data, matrix.indices, matrix.indptr), X.shape)


def make_unsorted(X):
    flipped = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array(
        (flipped.data, X.shape[1] - 1 - flipped.indices, flipped.indptr), X.shape
    )


SPARSE_FORMATS = {
    "csr matrix": sparse.csr_matrix,
    "csc matrix": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "lil": sparse.lil_array,
    "unsorted": make_unsorted,
    "noncanonical csr": make_noncanonical,
    "noncanonical csc": lambda X: make_noncanonical(X, sparse.csc_array),
}


@parametrize_formats
@pytest.mark.parametrize("density", [0.1, 0.5])
def test_sparse_passes_match_dense_with_classes_and_weights(backend, to_sparse, density):
    rng, X = np.random.default_rng(1), make_test_matrix(300, 43, density)
    labels, weights = rng.integers(3, size=300), rng.integers(4, size=300).astype(float)
    X[:, 8] = np.where(labels == 1, 9999999 + rng.normal(size=300), 0)
    Z, sqrt_weights = subtract_class_means(X, weights, labels), np.sqrt(weights)[:, None]
    X_with_nan = X.copy()
    X_with_nan[weights == 0, 9] = np.nan
    matrix = read_matrix(to_sparse(X_with_nan), labels, weights)

    statistics = matrix.accumulate_scatter(FLOAT64)
    means, moments = statistics.means, matrix.accumulate_moments(FLOAT64)
    assert_close_relative_to_max(
        statistics.within, (sqrt_weights * Z).T @ (sqrt_weights * Z), 1e-13
    )
    assert_close_relative_to_max(moments.column_sum_of_squares, weights @ Z**2, 1e-13)
    assert_close_relative_to_max(X - means.origins[labels] - means.offsets[labels], Z)
    assert not statistics.within[6:8].any()

    directions, scales = rng.normal(size=(11, 43)), rng.random(43)
    projections = sqrt_weights * Z @ directions.T
    projected_scatter, cross_product = matrix.compute_projected_products(means, directions)
    assert_close_relative_to_max(projected_scatter, projections.T @ projections)
    assert_close_relative_to_max(cross_product, projections.T @ (sqrt_weights * Z))
    norms = np.square((X - means.origins[labels]) * scales).sum(axis=1)
    assert_close_relative_to_max(
        matrix.compute_squared_norms(means.origins, scales)[weights > 0], norms[weights > 0]
    )


@parametrize_formats
@parametrize_shapes
@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize(("precision", "tolerance"), [(FLOAT64, 1e-10), (FLOAT32, 3e-5)])
def test_sparse_lanczos_with_weights_and_scales(
    backend, to_sparse, shape, center, precision, tolerance
):
    rng = np.random.default_rng(1)
    X = make_test_matrix(*shape, offset=1e4 if center else 1).astype(precision.dtype)
    weights, scales = rng.integers(4, size=len(X)).astype(float), rng.uniform(0.5, 1, shape[1])
    Z = np.sqrt(weights)[:, None] * (subtract_class_means(X, weights) if center else X) * scales
    matrix, origin = read_matrix(to_sparse(X), None, weights), X[0] if center else None
    expected, known_components = np.linalg.svd(Z, compute_uv=False) ** 2, np.empty((0, shape[1]))
    for start in (0, 4):
        eigenvalues, known_components = matrix.run_lanczos(
            origin, scales, precision, known_components, 4, np.inf, 2000
        )
        assert_allclose(eigenvalues, expected[start : start + 4], tolerance)
        assert_allclose(
            known_components @ Z.T @ Z / eigenvalues[:, None], known_components, 0, tolerance
        )
    if shape[0] < shape[1]:
        assert_close_relative_to_max(matrix.compute_gram(origin, scales)[0], Z @ Z.T, 1e-13)


@parametrize_formats
@pytest.mark.parametrize(("column_scale", "rank"), [(1, None), (1e7, None), (1, 3)])
def test_sparse_residuals_avoid_cancellation(to_sparse, column_scale, rank):
    rng, X = np.random.default_rng(1), make_test_matrix(200, 150, offset=0)
    X[:, 3] *= column_scale
    if rank:
        X = X[rng.integers(rank, size=200)] + 1e-6 * (rng.random(X.shape) < 0.01)
    Z = center_columns(X)
    components = np.linalg.svd(Z)[2][:3]
    matrix = read_matrix(to_sparse(X))
    mean = matrix.accumulate_moments(FLOAT64).means.get_mean()
    squared_residuals = matrix.compute_squared_residuals(mean, components)
    assert_close_relative_to_max(
        squared_residuals, np.square(Z - Z @ components.T @ components).sum(axis=1), 1e-7
    )


@pytest.mark.parametrize("format_name", SPARSE_FORMATS)
@pytest.mark.parametrize(("shape", "k"), [((90, 30), None), ((30, 90), 9), ((500, 400), 3)])
def test_pca_matches_dense_for_every_sparse_format(format_name, shape, k):
    X = make_test_matrix(*shape, density=0.02)
    X_sparse = SPARSE_FORMATS[format_name](X)
    arrays = [a for name in ("data", "indices") if (a := getattr(X_sparse, name, None)) is not None]
    before = [a.copy() for a in arrays]
    model = PCA(k).fit(X_sparse)
    Z, eigenvalues = center_columns(X), model.singular_values_**2
    assert_close_relative_to_max(
        eigenvalues, np.linalg.svd(Z, compute_uv=False)[: len(eigenvalues)] ** 2
    )
    assert_close_relative_to_max(
        model.components_ @ Z.T @ Z, eigenvalues[:, None] * model.components_, 1e-11
    )
    assert_close_relative_to_max(model.transform(X_sparse), Z @ model.components_.T)
    assert_close_relative_to_max(gramian.gram(X_sparse), Z @ Z.T, 1e-13)
    assert_close_relative_to_max(gramian.scatter(X_sparse).total, Z.T @ Z, 1e-13)
    assert_close_relative_to_max(gramian.center(X_sparse)[0], Z)
    for array, copy in zip(arrays, before, strict=True):
        assert_array_equal(array, copy)


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float32, np.longdouble])
def test_sparse_pca_supports_every_dtype(dtype):
    X = np.random.default_rng(0).poisson(0.1, (200, 30)).astype(dtype)
    model = PCA(5).fit(sparse.csr_array(X))
    expected = np.linalg.svd(center_columns(X.astype(float)), compute_uv=False)[:5]
    assert_allclose(model.singular_values_, expected, 1e-6)
    assert model.transform(sparse.csr_array(X)).dtype == (dtype if dtype == np.float32 else float)


@parametrize_formats
def test_sparse_partial_fit_and_scores_match_dense(to_sparse):
    X = make_test_matrix(2500, 40, offset=0)
    model = PCA(5)
    for batch in (slice(0, 1200), slice(1200, 1210), slice(1210, None)):
        model.partial_fit(to_sparse(X[batch]))
    assert_allclose(
        model.singular_values_, np.linalg.svd(center_columns(X), compute_uv=False)[:5], 1e-10
    )
    assert_allclose(model.score_samples(to_sparse(X)), model.score_samples(X), 1e-10)


@parametrize_formats
def test_sparse_lda_matches_sklearn_on_dense_input(to_sparse):
    X, y = np.delete(make_test_matrix(900, 20, offset=0), [6, 7], axis=1), np.arange(900) % 3
    X[:, :3] *= 1 + 3 * np.eye(3)[y]
    reference = SklearnLDA(solver="lsqr").fit(X, y)
    X[:, 3] += 1e6
    model = LinearDiscriminantAnalysis().fit(to_sparse(X), y)
    assert_allclose(
        model.predict_proba(to_sparse(X)), reference.predict_proba(X - 1e6 * np.eye(18)[3]), 1e-7
    )
    assert_array_equal(model.predict(to_sparse(X)), model.predict_proba(X).argmax(axis=1))


@parametrize_formats
@pytest.mark.parametrize("shrinkage", [None, 0, "auto"])
def test_wide_sparse_lda_matches_dense(to_sparse, shrinkage):
    X, y = make_test_matrix(60, 300), np.arange(60) % 3
    model, dense = (
        LinearDiscriminantAnalysis(shrinkage=shrinkage).fit(a, y) for a in (to_sparse(X), X)
    )
    actual, expected = model.transform(to_sparse(X)), dense.transform(X)
    assert_close_relative_to_max(
        actual @ actual.T, expected @ expected.T, 1e-5
    )  # tied if shrinkage=0


def make_large_sparse_matrix(n, d, nonzero_count):
    rng = np.random.default_rng(0)
    coordinates = (
        rng.integers(n, size=nonzero_count),
        (d * rng.random(nonzero_count) ** 4).astype(int),
    )
    return sparse.coo_array((rng.random(nonzero_count), coordinates), (n, d)).tocsr()


def test_memory_scales_with_nonzero_count():
    X = make_large_sparse_matrix(30_000, 40_000, 200_000)
    as_operator = sparse.linalg.aslinearoperator
    expected = svds(
        as_operator(X) - as_operator(np.ones((30_000, 1))) @ as_operator(X.mean(axis=0)[None]),
        3,
        rng=0,
    )[1]
    tracemalloc.start()
    model = PCA(3).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(model.singular_values_, np.sort(expected)[::-1], 1e-9)
    assert peak < 30e6


def test_tied_eigenvalues_in_matrix_too_large_for_cross_product():
    """Each of 5000 categories twice: all the variances but one are equal."""
    X = sparse.vstack([sparse.eye_array(5000, format="csr")] * 2)
    assert_allclose(PCA(20).fit(X).singular_values_ ** 2, 2, 1e-12)


def test_lda_raises_when_scatter_and_gram_exceed_memory():
    with pytest.raises(MemoryError, match="1000000 x 1000000"):
        LinearDiscriminantAnalysis().fit(
            make_large_sparse_matrix(10**6, 10**6, 1000), np.arange(10**6) % 2
        )


@pytest.mark.parametrize("to_sparse", [sparse.csr_array, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("index", [-1, 20, 2**31 - 1])
def test_out_of_range_sparse_index_raises(to_sparse, index):
    X = to_sparse(make_test_matrix(20, 20))
    model = PCA(2).fit(X)
    (X.col if X.format == "coo" else X.indices)[5] = index
    for call in (PCA(2).fit, model.transform, gramian.gram, gramian.scatter):
        with pytest.raises(ValueError, match="index"):
            call(X)


@pytest.mark.parametrize(("index", "value"), [(0, 1), (3, -5), (3, 10**6), (-1, 10**6)])
def test_invalid_indptr_raises(index, value):
    X = sparse.csr_array(make_test_matrix(20, 20))
    X.indptr[index] = value
    with pytest.raises(ValueError, match="indptr"):
        PCA(2).fit(X)


@parametrize_formats
def test_invalid_sparse_value_error_reports_cause(to_sparse):
    X = make_test_matrix(40, 30)
    model = PCA(2).fit(to_sparse(X))
    X[9, 20], X[12, 1] = np.nan, np.inf
    for call in (PCA(2).fit, model.transform, gramian.gram, gramian.scatter):
        with pytest.raises(ValueError, match="NaN in row 9, column 20"):
            call(to_sparse(X))
    with pytest.raises(ValueError, match="Complex"):
        PCA().fit(to_sparse(np.eye(3) * 1j))
    with pytest.raises(ValueError, match="underflow"):
        PCA().fit(to_sparse(np.eye(9) * 1e-170))


@parametrize_formats
def test_all_zero_sparse_matrix_gives_zero_scores(to_sparse):
    assert not PCA(2).fit_transform(to_sparse((300, 200))).any()


@parametrize_formats
@pytest.mark.parametrize(("shape", "k"), [((90, 30), 9), ((30, 90), 9), ((700, 600), 3)])
def test_sparse_scaled_pca_matches_svd(to_sparse, shape, k):
    X = make_test_matrix(*shape, density=0.05)
    Z = center_columns(X)
    Z /= np.where(Z.any(axis=0), Z.std(axis=0), 1)
    model = PCA(k, scale=True).fit(to_sparse(X))
    assert_allclose(model.singular_values_, np.linalg.svd(Z, compute_uv=False)[:k], 1e-10)
    assert_close_relative_to_max(model.transform(to_sparse(X)), Z @ model.components_.T, 1e-10)


@parametrize_formats
@pytest.mark.parametrize(("shape", "k"), [((90, 30), 9), ((30, 90), 9), ((600, 700), 3)])
def test_sparse_truncated_svd_matches_svd(to_sparse, shape, k):
    X = make_test_matrix(*shape, density=0.05, offset=3)
    model = gramian.TruncatedSVD(k)
    scores = model.fit_transform(to_sparse(X))
    assert_allclose(model.singular_values_, np.linalg.svd(X, compute_uv=False)[:k], 1e-10)
    assert_close_relative_to_max(scores, X @ model.components_.T)
    assert_allclose(model.explained_variance_, scores.var(axis=0), 1e-9)


@parametrize_formats
def test_sparse_incremental_pca_matches_svd(to_sparse):
    X = make_test_matrix(2500, 40)
    expected = np.linalg.svd(center_columns(X), compute_uv=False)[:5]
    assert_allclose(gramian.IncrementalPCA(5).fit(to_sparse(X)).singular_values_, expected, 1e-10)
