"""Functions that copy a matrix into each memory layout that NumPy supports."""

import ctypes
import mmap
import os

import numpy as np


def _make_strided(X):
    padded = np.zeros((2 * len(X), 3 * X.shape[1]), X.dtype)
    padded[::2, ::3] = X
    return padded[::2, ::3]


def _make_unaligned(X):
    """Copy X into a field of packed records, whose row stride is no multiple of the item size."""
    records = np.zeros(len(X), [("tag", "u1"), ("row", X.dtype, X.shape[1:])])
    records["row"] = X
    return records["row"]


def _make_read_only(X):
    X = X.copy()
    X.setflags(write=False)
    return X


def _protect_pages(address, length):
    if os.name == "nt":
        no_access, old_protection = 1, ctypes.byref(ctypes.c_uint32())
        assert ctypes.windll.kernel32.VirtualProtect(address, length, no_access, old_protection)
    else:
        assert ctypes.CDLL(None).mprotect(address, length, 0) == 0


def _copy_between_guard_pages(X, at_end=True):
    """Copy X next to an unreadable page, so that an out-of-bounds read causes a fault."""
    page_size = mmap.PAGESIZE
    size = -(-X.nbytes // page_size) * page_size
    memory = np.frombuffer(mmap.mmap(-1, size + 2 * page_size), np.uint8)
    for start in (0, page_size + size):
        _protect_pages(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(page_size))
    start = page_size + (size - X.nbytes if at_end else 0)
    guarded = memory[start : start + X.nbytes].view(X.dtype).reshape(X.shape)
    guarded[...] = X
    return guarded


LAYOUTS = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": _make_strided,
    "strided_fortran": lambda X: _make_strided(X.T).T,
    "rows_reversed": lambda X: X[::-1].copy()[::-1],
    "columns_reversed": lambda X: X[:, ::-1].copy()[:, ::-1],
    "fortran_reversed": lambda X: np.asfortranarray(X[::-1, ::-1])[::-1, ::-1],
    "unaligned": _make_unaligned,
    "unaligned_fortran": lambda X: _make_unaligned(X.T).T,
    "swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "read_only": _make_read_only,
    "page_end": _copy_between_guard_pages,
    "page_end_fortran": lambda X: _copy_between_guard_pages(X.T).T,
    "page_start": lambda X: _copy_between_guard_pages(X, at_end=False),
}

DTYPES = [
    np.dtype(code)
    for code in ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]
]


def make_random_matrix(shape, dtype, seed=0):
    """Return uniform integers over the full range of dtype, or normally distributed floats."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "f":
        return rng.normal(1, 2, shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def is_single_precision(X):
    return X.dtype.kind == "f" and X.itemsize <= 4
