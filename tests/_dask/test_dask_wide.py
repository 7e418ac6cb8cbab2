"""PCA of a wide Dask array sums its Gram matrix over blocks of columns."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gramian import PCA
from reference.pca import compute_jacobi_eigenvalues, compute_reference_pca


@pytest.fixture(autouse=True)
def small_chunk_size():
    with dask.config.set({"array.chunk-size": "20kB"}):
        yield


def test_wide_dask_fit_avoids_feature_covariance_matrix():
    X = np.random.default_rng(0).integers(255, size=(4, 1_000_000), dtype=np.uint8)
    with dask.config.set({"array.chunk-size": "1MB"}):
        model = PCA(2).fit(da.from_array(X, (2, 300_000)))
    eigenvalues, components = compute_reference_pca(X)
    assert_allclose(model.singular_values_**2, eigenvalues[:2], 1e-9)
    assert_allclose(np.abs(model.components_), np.abs(components[:2]), atol=1e-9)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("scale", [1, 1e9])
def test_wide_dask_variances_with_offset_and_mixed_scales(dtype, weighted, scale):
    X = np.random.default_rng(0).normal(size=(20, 900)) + 1e3
    X[:, 500] *= scale
    X, weights = X.astype(dtype), 1 + np.arange(20) % 3 * weighted
    expected = compute_jacobi_eigenvalues(X, weights)
    model = PCA(5).fit(da.from_array(X, (7, 200)), None, weights if weighted else None)
    assert_allclose(model.singular_values_.astype(float) ** 2, expected[:5], 1e-4)
    expected_noise_variance = expected[5:].sum() / (weights.sum() - 1) / (weights.sum() - 5)
    assert_allclose(model.noise_variance_, expected_noise_variance, 1e-3)


def test_wide_dask_nan_error_reports_row_and_column():
    X = np.ones((20, 900))
    X[3, 700] = X[4, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 3, column 700"):
        PCA(2).fit(da.from_array(X, (7, 200)))
