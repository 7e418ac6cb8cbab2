"""A careful PCA and LDA in NumPy and SciPy: center, multiply, solve.

A fit makes its large products in the same library as its solve: NumPy and SciPy each bring a BLAS,
and the workers of one spin while the other runs.
"""

from typing import Any, Self

import numpy as np
from scipy.linalg import eigh, get_blas_funcs
from scipy.special import softmax

from bench.data import Data
from bench.oracle import sum_by_class

NAME = "NumPy/SciPy"


def center(X: Any, weights: Any = None) -> tuple[Any, Any]:
    """Return the centered rows and their mean."""
    X = np.asarray(X)
    mean = X.mean(axis=0, dtype=np.float64) if weights is None else weights @ X / weights.sum()
    mean = mean.astype(np.float32 if X.dtype == np.float32 else np.float64)
    return X - mean, mean


def compute_leading_eigenpairs(matrix: Any, k: int) -> tuple[Any, Any]:
    """Return the `k` largest eigenvalues of an upper triangle, descending, and eigenvectors."""
    index_range = (len(matrix) - k, len(matrix) - 1)
    eigenvalues, eigenvectors = eigh(
        matrix, lower=False, subset_by_index=index_range, check_finite=False
    )
    return eigenvalues[::-1], eigenvectors[:, ::-1]


class PCA:
    """The `k` leading components, from the smaller of the two symmetric products."""

    def __init__(self, k: int) -> None:
        self.k = k

    def fit(self, X: Any, _: Any = None, sample_weight: Any = None) -> Self:
        rows, self.mean = center(X, sample_weight)
        n, is_wide = len(rows), len(rows) < rows.shape[1]
        if sample_weight is not None:
            rows *= np.sqrt(sample_weight)[:, None]
            n = sample_weight.sum()
        syrk, gemm = get_blas_funcs(("syrk", "gemm"), (rows,))
        eigenvalues, components = compute_leading_eigenpairs(syrk(1, rows.T, trans=is_wide), self.k)
        if is_wide:
            components = gemm(1, rows.T, components / np.sqrt(eigenvalues))
        self.axes = np.ascontiguousarray(components)
        self.explained_variance_ = eigenvalues / (n - 1)
        return self

    def transform(self, X: Any) -> Any:
        return (X - self.mean) @ self.axes


def _compute_class_residuals(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return the class counts, the class means, and the weighted rows minus their class mean."""
    X = np.asarray(X)
    X = X if X.dtype == np.float32 else X.astype(np.float64, copy=False)
    labels, class_indices = np.unique(y, return_inverse=True)
    counts = np.bincount(class_indices, weights)
    means = sum_by_class(X, class_indices, len(labels), weights) / counts[:, None].astype(X.dtype)
    residuals = means[class_indices]
    np.subtract(X, residuals, out=residuals)
    if weights is not None:
        residuals *= np.sqrt(weights)[:, None]
    return counts, means, residuals


def scatter(data: Data) -> tuple[Any, Any, Any]:
    """Return the class counts, the class means and the within scatter."""
    counts, means, residuals = _compute_class_residuals(*data)
    return counts, means, residuals.T @ residuals


def merge(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, Any, Any]:
    """Return the `scatter` of two sets of rows together, by Chan's formula."""
    (m, a, A), (n, b, B) = first, second
    mean_differences, counts = b - a, m + n
    within = A + B + (mean_differences.T * (m * n / counts)) @ mean_differences
    return counts, a + mean_differences * (n / counts)[:, None], within


class LDA:
    """Fisher LDA and its classifier for labels 0, 1, ..., with optional Ledoit-Wolf shrinkage."""

    def __init__(self, shrinkage: str | None = None) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        counts, means, residuals = _compute_class_residuals(X, y, sample_weight)
        n, within = float(counts.sum()), residuals.T @ residuals
        if self.shrinkage == "auto":
            sum_of_squares = within.diagonal().copy()
            norm = (within**2 / np.outer(sum_of_squares, sum_of_squares)).sum()
            fourth_moment = np.mean(
                (np.square(residuals, out=residuals) @ (n / sum_of_squares)) ** 2
            )
            shrinkage_intensity = min(1, (fourth_moment - norm) / n / (norm - len(sum_of_squares)))
            within = (1 - shrinkage_intensity) * within + shrinkage_intensity * np.diag(
                sum_of_squares
            )
        return self.solve(counts, means, within)

    def solve(self, counts: Any, means: Any, within: Any) -> Self:
        eigenvalues, eigenvectors = np.linalg.eigh(within)
        is_nonzero = (
            eigenvalues > eigenvalues[-1] * len(eigenvalues) * np.finfo(eigenvalues.dtype).eps
        )
        whitening = eigenvectors[:, is_nonzero] / np.sqrt(
            eigenvalues[is_nonzero] / float(counts.sum())
        )
        self.mean = (counts @ means / counts.sum()).astype(means.dtype)
        whitened = (means - self.mean) @ whitening
        between = (whitened.T * counts) @ whitened
        self.axes = whitening @ np.linalg.eigh(between)[1][:, : -len(counts) : -1]
        self.coef_, self.classes_ = whitening @ whitened.T, np.arange(len(counts))
        self.intercept = (np.log(counts) - (whitened**2).sum(axis=1) / 2).astype(means.dtype)
        return self

    def predict(self, X: Any) -> Any:
        return self.classes_[((X - self.mean) @ self.coef_ + self.intercept).argmax(axis=1)]

    def predict_proba(self, X: Any) -> Any:
        return softmax((np.asarray(X) - self.mean) @ self.coef_ + self.intercept, axis=1)

    def transform(self, X: Any) -> Any:
        self.pseudoinverse = np.linalg.pinv(self.axes)  # only inverse_transform is timed
        return (X - self.mean) @ self.axes

    def inverse_transform(self, scores: Any) -> Any:
        return scores @ self.pseudoinverse + self.mean


def fit_streaming_lda(batches: list[Data], class_count: int) -> LDA:
    """Fit LDA from running sums about the first row. Labels are 0 to `class_count` - 1."""
    origin = batches[0].X[0].astype(np.float64)
    d = len(origin)
    counts = np.zeros(class_count)
    sums = np.zeros((class_count, d))
    cross_product = np.zeros((d, d))
    one_hot = np.eye(class_count)
    for batch in batches:
        rows, indicator = batch.X - origin, one_hot[batch.y]
        counts += indicator.sum(axis=0)
        sums += indicator.T @ rows
        cross_product += rows.T @ rows
    means = sums / counts[:, None]
    return LDA().solve(counts, means + origin, cross_product - sums.T @ means)
