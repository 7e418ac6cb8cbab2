"""The log-likelihood of sparse samples whose columns differ widely in scale."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import multivariate_normal

from gramian import PCA


@pytest.mark.parametrize(("dtype", "scale"), [("f4", 1e9), ("f8", 1e17)])
def test_sparse_log_likelihood_is_accurate_with_large_scale_columns(dtype, scale):
    X = np.random.default_rng(0).normal(size=(200, 5)) @ (np.eye(5) + 0.5)
    X = (X * [scale, scale, 1, 1, 1]).astype(dtype)
    model = PCA(4).fit(X)  # n_features - 1 components give the full-covariance Gaussian
    unscaled = X / [scale, scale, 1, 1, 1]
    expected = multivariate_normal(unscaled.mean(axis=0), np.cov(unscaled.T)).logpdf(unscaled)
    assert_allclose(model.score_samples(csr_array(X)), expected - 2 * np.log(scale), 1e-4)
