"""Reference results in float64, computed without gramian, and the error metrics."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, svdvals
from scipy.sparse import csr_array, issparse
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import softmax
from sklearn.covariance import ledoit_wolf_shrinkage

from bench.cell import ErrorFunction
from bench.data import Data

Array = NDArray[np.float64]

_MAX_SVD_OPERATIONS = 2e9  # n d min(n, d), above which the cross-product replaces the SVD
_MAX_DENSE_ORDER = 3000  # above which a few eigenvalues are found by iteration
_BLOCK_VALUES = 1 << 23
# Fractions of the largest eigenvalue down to which each method is accurate to about 1e-8.
_SVD_RESOLUTION, _PRODUCT_RESOLUTION = 1e-15, 1e-7
_SAMPLED_ROWS = 2000


def sample_rows(rows: Any) -> Any:
    """Return evenly spaced rows: results that have a row per sample are checked on these."""
    return rows[:: max(1, rows.shape[0] // _SAMPLED_ROWS)]


def to_dense(X: Any) -> Any:
    """Return a table or a sparse matrix as an array."""
    return X.toarray() if issparse(X) else np.asarray(X)


def center_rows(X: Any, weights: Array | None = None) -> Array:
    """Center in float64, subtracting the first row before the mean to avoid cancellation."""
    X = np.asarray(X)
    shifted = np.subtract(X, X[0], dtype=np.float64)
    shifted -= np.average(shifted, axis=0, weights=weights)
    return shifted


def sum_by_class(
    X: Any, class_indices: NDArray[np.intp], class_count: int, weights: Array | None
) -> Any:
    """Return the weighted sum of the rows of each class, in the type of `X`."""
    entries = np.ones(len(X), X.dtype) if weights is None else weights.astype(X.dtype)
    return csr_array((entries, (class_indices, np.arange(len(X)))), shape=(class_count, len(X))) @ X


class ClassScatter:
    """Class counts, class means minus the first row, and the within scatter, block by block."""

    def __init__(self, data: Data) -> None:
        self.X = to_dense(data.X)
        n, d = self.X.shape
        y = np.zeros(n) if data.y is None else data.y
        labels, self.class_indices = np.unique(y, return_inverse=True)
        weights = np.ones(n) if data.weights is None else data.weights
        self.counts = np.bincount(self.class_indices, weights)
        self.means = np.zeros((len(labels), d))
        for rows, block in self._iterate_blocks():
            self.means += sum_by_class(block, self.class_indices[rows], len(labels), weights[rows])
        self.means /= self.counts[:, None]
        self.within = np.zeros((d, d))
        for rows, block in self._iterate_blocks():
            block -= self.means[self.class_indices[rows]]
            block *= np.sqrt(weights[rows])[:, None]
            self.within += block.T @ block

    def _iterate_blocks(self) -> Iterator[tuple[slice, Array]]:
        block_rows = max(1, _BLOCK_VALUES // self.X.shape[1])
        for start in range(0, len(self.X), block_rows):
            rows = slice(start, start + block_rows)
            yield rows, self.subtract_origin(self.X[rows])

    def subtract_origin(self, rows: Any) -> Array:
        """Return `rows` minus the first row, the origin of `means`."""
        return np.subtract(rows, self.X[0], dtype=np.float64)

    @property
    def between(self) -> Array:
        """The between scatter."""
        offsets = center_rows(self.means, self.counts)
        return (offsets.T * self.counts) @ offsets


def _compute_leading_eigenvalues(
    matvec: Callable[[Array], Array], order: int, k: int, tol: float = 1e-8
) -> Array:
    """Return the `k` largest eigenvalues of an operator. Their error is about tol^2 / gap."""
    operator = LinearOperator((order, order), matvec, dtype=np.float64)
    start = np.random.default_rng(0).standard_normal(order)
    return np.sort(eigsh(operator, k, v0=start, tol=tol, return_eigenvectors=False))[::-1]


def compute_sparse_eigenvalues(X: Any, k: int, center: bool) -> Array:
    """Return the `k` largest squared singular values of a sparse matrix, or of its deviations."""
    (n, d), tol = X.shape, 1e-5 if X.dtype == np.float32 else 1e-8
    X = X.astype(np.float64)
    if center:
        mean = np.asarray(X.sum(axis=0)).ravel() / n
        return _compute_leading_eigenvalues(
            lambda v: X.T @ (X @ v) - n * (mean * v).sum() * mean, d, k, tol
        )
    return _compute_leading_eigenvalues(lambda v: X @ (X.T @ v), n, k, tol)


def _compute_scatter_eigenvalues(data: Data, k: int, scale: bool) -> tuple[Array, float]:
    """Return the `k` largest eigenvalues of the scatter, and their relative resolution."""
    n, d = data.X.shape
    is_large = n * d * min(n, d) > _MAX_SVD_OPERATIONS
    if issparse(data.X):
        return compute_sparse_eigenvalues(data.X, k, center=True), _PRODUCT_RESOLUTION
    if is_large and n > d and not scale:
        cross_product = ClassScatter(data._replace(y=None)).within
    else:
        rows = center_rows(data.X, data.weights)
        if data.weights is not None:
            rows *= np.sqrt(data.weights)[:, None]
        if scale:
            std = np.sqrt(np.einsum("ij,ij->j", rows, rows) / n)
            rows /= np.where(std > 0, std, 1)
        if not is_large:
            return svdvals(rows)[:k] ** 2, _SVD_RESOLUTION
        cross_product = rows.T @ rows if n > d else rows @ rows.T
    if len(cross_product) > max(_MAX_DENSE_ORDER, 50 * k):
        return _compute_leading_eigenvalues(
            partial(blas.dsymv, 1, cross_product.T), len(cross_product), k
        ), _PRODUCT_RESOLUTION
    return np.linalg.eigvalsh(cross_product)[::-1][:k], _PRODUCT_RESOLUTION


def make_variance_error(data: Data, k: float | None, scale: bool = False) -> ErrorFunction:
    """Return the error function for ``PCA(k)`` variances; `scale` standardizes the columns."""
    eigenvalues, resolution = _compute_scatter_eigenvalues(
        data, k if isinstance(k, int) else min(data.X.shape), scale
    )
    if isinstance(k, float):
        eigenvalues = eigenvalues[
            : np.searchsorted(eigenvalues.cumsum(), k * eigenvalues.sum(), "right") + 1
        ]
    count = data.X.shape[0] if data.weights is None else data.weights.sum()
    return make_relative_error(
        eigenvalues[eigenvalues >= resolution * eigenvalues[0]] / (count - 1)
    )


def make_relative_error(expected: Array) -> ErrorFunction:
    """Return a function that gives the maximum relative error of the leading eigenvalues."""

    def compute_error(result: Any) -> float:
        actual = np.zeros_like(expected)  # a missing value is an error of 1
        actual[: len(result)] = result[: len(expected)]
        return float(np.abs(actual / expected - 1).max())

    return compute_error


def compute_posteriors(data: Data, shrinkage: str | None = None) -> Array:
    """Return the posteriors of the sampled rows under the Gaussian classifier."""
    scatter = ClassScatter(data)
    covariance = scatter.within / scatter.counts.sum()
    std = np.sqrt(covariance.diagonal())
    std[std == 0] = 1
    correlation = covariance / np.outer(std, std)
    if shrinkage == "auto":
        residuals = (
            scatter.subtract_origin(scatter.X) - scatter.means[scatter.class_indices]
        ) / std
        intensity = ledoit_wolf_shrinkage(residuals, assume_centered=True)
        correlation = (1 - intensity) * correlation + intensity * np.eye(len(std))
    means = scatter.means / std
    coef = means @ np.linalg.pinv(correlation, rtol=1e-12, hermitian=True)
    intercept = np.log(scatter.counts) - (coef * means).sum(axis=1) / 2
    return softmax(
        scatter.subtract_origin(sample_rows(scatter.X)) / std @ coef.T + intercept, axis=1
    )


def make_posterior_error(data: Data, shrinkage: str | None) -> ErrorFunction:
    """Return a function that gives a `predict_proba`'s maximum error on the sampled rows."""
    expected = compute_posteriors(data, shrinkage)
    return lambda predict_proba: float(np.abs(predict_proba(sample_rows(data.X)) - expected).max())


def make_value_error(expected: Any, *, any_sign: bool = False) -> ErrorFunction:
    """Return a function for max |error| / max |expected|, or for the label error rate.

    With `any_sign`, each column may have either sign.
    """
    expected = np.asarray(expected)

    def compute_error(result: Any) -> float:
        result = np.asarray(result)
        if expected.dtype.kind != "f":
            return float(np.mean(result != expected))
        if any_sign:
            result = result * np.sign((result * expected).sum(axis=0))
        return float(np.abs(result - expected).max() / np.abs(expected).max())

    return compute_error
