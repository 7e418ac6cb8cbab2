"""Converts input to arrays that the core can read, or raises an error that names the cause."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._native.types import DOUBLE, Array
from .conversion import as_real, is_native_array
from .tables import convert_column, convert_frame, is_column, is_frame

_CPU_DEVICES = {1, 3, 11}  # DLPack's codes for ordinary memory, and for CUDA's and ROCm's pinned


def is_sparse(X: object) -> bool:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def is_dask_collection(X: object) -> bool:
    cls = type(X)  # xarray's classes also have the method, and are identified by `dims`
    return cls is not np.ndarray and hasattr(cls, "__dask_graph__") and not hasattr(cls, "dims")


def is_stored_array(X: Any) -> bool:
    """Whether X is a matrix that slicing reads, such as an HDF5 or a Zarr array."""
    is_xarray = hasattr(X, "coords")  # not `dims`, which HDF5 datasets have too
    if isinstance(X, np.ndarray) or hasattr(X, "__dlpack__") or is_xarray:
        return False
    if is_sparse(X) or is_dask_collection(X):
        return False
    return len(getattr(X, "shape", ())) == 2 and hasattr(X, "dtype") and hasattr(X, "__getitem__")


def _convert_tensor(tensor: Any, name: str) -> Any:
    if (device := tensor.__dlpack_device__()[0]) not in _CPU_DEVICES:
        raise TypeError(
            f"{name} is on the device {getattr(tensor, 'device', device)}, and gramian computes on "
            f"the CPU: copy it there first, for example with {name}.cpu()"
        )
    tensor = tensor.detach() if getattr(tensor, "requires_grad", False) else tensor
    try:
        return np.from_dlpack(tensor)
    except BufferError, RuntimeError:  # a dtype that NumPy lacks, which `__array__` may convert
        return tensor


def _has_masked_entries(X: Any) -> bool:
    """NumPy drops masks silently, those of a list's rows too."""
    masked = sys.modules.get("numpy.ma")
    parts = X if isinstance(X, list | tuple) else (X,)
    return masked is not None and any(
        isinstance(part, masked.MaskedArray) and not part.dtype.names and masked.is_masked(part)
        for part in parts
    )


def as_array(X: Any, name: str = "X") -> Array:
    """X as an array of real numbers, without a copy wherever it already is one."""
    if is_native_array(X):
        return X
    if is_frame(X):
        return convert_frame(X)
    if is_column(X):
        return convert_column(X, name)
    if type(X).__name__ == "AnnData":
        raise TypeError(
            f"{name} is an AnnData object: pass its matrix, adata.X, or one of its layers"
        )
    if hasattr(X, "__dlpack_device__") and not isinstance(X, np.ndarray):
        X = _convert_tensor(X, name)
    elif is_stored_array(X):
        X = X[:]
    if is_sparse(X):
        raise TypeError(f"Sparse input is not supported: make {name} dense with .toarray()")
    if isinstance(X, Iterator):
        raise TypeError(
            f"{name} is an iterator, not an array. To fit its batches, write "
            "model.fit_scatter(gramian.scatter(batches)), or pass each to partial_fit; "
            f"if it yields single rows, pass list({name})"
        )
    if _has_masked_entries(X):
        raise ValueError(f"{name} has masked entries: fill them or drop their rows")
    try:
        array = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    return as_real(array, name)


def require_matrix(shape: tuple[int, ...], allow_empty: bool) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array with one sample in each row, got shape {shape}. Reshape "
            "your data: X.reshape(1, -1) for one sample, X.reshape(len(X), -1) for many"
        )
    if shape[1] == 0 or (shape[0] == 0 and not allow_empty):
        axis = "feature" if shape[1] == 0 else "sample"
        raise ValueError(f"X has 0 {axis}(s) (shape={shape}) while a minimum of 1 is required.")


def as_matrix(X: Any, allow_empty: bool = False) -> Array:
    """X as a dense array of shape (n_samples, n_features)."""
    values = as_array(X)
    require_matrix(values.shape, allow_empty)
    return values


def as_weights(sample_weight: Any, n_samples: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = as_array(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, n_samples)
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_samples} rows")
    weights = np.require(weights, DOUBLE, ["C", "A"])
    if n_samples and not 0 <= weights.min() <= weights.max() < 1e100:
        row = np.argmin((weights >= 0) & (weights < 1e100))
        raise ValueError(
            "sample_weight must be finite (under 1e100) and not negative, "
            f"but row {row} has {weights[row]}"
        )
    return weights


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Start the messages of input errors with the batch or block that caused them."""
    try:
        yield
    except (TypeError, ValueError) as error:
        error_class = TypeError if isinstance(error, TypeError) else ValueError
        raise error_class(f"{location}: {error}") from None
