"""The public functions `center`, `gram` and `scatter`."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._data.accumulator import ScatterAccumulator
from ._data.passes import compute_moments
from ._data.reader import read_matrix
from ._data.scatter import Scatter
from ._data.validation import is_dask_collection, prefix_errors
from ._native import core
from ._native.memory import require_memory, require_square
from ._native.types import Array


def center(X: Any) -> tuple[Array, Array]:
    """Subtract from each column its mean.

    Parameters
    ----------
    X : array-like of shape (n, d)

    Returns
    -------
    centered : ndarray of shape (n, d)
    mean : ndarray of shape (d,)
        Both float32 if X is, and otherwise float64. What is subtracted is the mean before its
        rounding to that type.
    """
    data = read_matrix(X)
    dtype = data.precision.dtype
    require_memory(data.n_samples * data.n_features * dtype.itemsize, "the centered copy of X")
    # Unchecked, since squares that overflow or underflow do not prevent centering.
    (_, origins, offsets), squares, _ = data.accumulate_moments(data.precision)
    centered = core.center(data.to_dense(), (origins, offsets), dtype)
    is_bounded = math.sqrt(abs(squares.max())) < float(np.finfo(dtype).max)
    if not (is_bounded or np.isfinite(centered).all()):
        data.raise_not_finite()
    return centered, origins[0].astype(dtype)


def gram(X: Any, center: bool = True) -> Array:
    """Compute the dot products of all pairs of rows.

    Parameters
    ----------
    X : array-like of shape (n, d)
    center : bool
        Whether the mean row is subtracted first.

    Returns
    -------
    ndarray of shape (n, n), float64
    """
    data = read_matrix(X)
    require_square(data.n_samples, "Gram matrix")  # before any pass over the data
    origin = None
    if center:  # products of bytes are centered exactly, from any origin
        is_bytes = data.has_byte_product and data.values.dtype.itemsize == 1
        origin = data.values[0] if is_bytes else compute_moments(data).means.origins[0]
    products, _ = data.compute_gram(origin)
    if not np.isfinite(products.diagonal()).all():
        data.raise_not_finite()
    return products


def _starts_with_matrix(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and len(getattr(X[0], "shape", ())) == 2


def _holds_batches(X: Any) -> bool:
    if isinstance(X, list | tuple):
        return _starts_with_matrix(X) or (len(X) > 0 and _starts_with_matrix(X[0]))
    is_array = (
        hasattr(X, "shape") or hasattr(X, "__array__") or isinstance(X, str | bytes | memoryview)
    )
    return isinstance(X, Iterable) and not is_array


def _accumulate_batches(batches: Iterable[Any]) -> Scatter:
    accumulator = ScatterAccumulator()
    for index, batch in enumerate(batches):
        with prefix_errors(f"batch {index}"):
            # Data loaders yield [X, y] as a list; any other list is the rows themselves.
            parts = batch if isinstance(batch, tuple) or _starts_with_matrix(batch) else (batch,)
            if not 1 <= len(parts) <= 3:
                raise ValueError("a batch is X, (X, y) or (X, y, sample_weight)")
            is_dask = is_dask_collection(parts[0])
            source = scatter(*parts) if is_dask else read_matrix(*parts, is_batch=True)
            accumulator = accumulator.add(source)
    return accumulator.compute_total()


def scatter(X: Any, y: Any = None, sample_weight: Any = None, *, progress: bool = False) -> Scatter:
    """Accumulate class means and scatter matrices in one pass.

    Parameters
    ----------
    X : array-like of shape (n, d), Dask array or DataFrame, or iterable of batches
        A batch is an array, or a tuple ``(X, y)`` or ``(X, y, sample_weight)``. It is not
        kept, so a generator may refill one buffer. A memory-mapped array is read in location.
    y : array-like or Dask collection of shape (n,), optional
        Class labels.
    sample_weight : array-like or Dask collection of shape (n,), optional
        Frequencies if all are integers, and otherwise relative.
    progress : bool
        Show a progress bar on standard error.

    Returns
    -------
    Scatter
    """
    if is_dask_collection(X):
        from ._dask.fit import compute_scatter

        return compute_scatter(X, y, sample_weight, progress)
    if _holds_batches(X):
        if y is not None or sample_weight is not None:
            raise ValueError("with batches, put labels and weights in each: (X, y, sample_weight)")
        if not progress:
            return _accumulate_batches(X)
        from tqdm.auto import tqdm

        with tqdm(X, unit="batch") as batches:
            return _accumulate_batches(batches)
    data = read_matrix(X, y, sample_weight, is_batch=True, show_progress=progress)
    return Scatter.from_source(data)
