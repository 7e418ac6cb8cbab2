"""The Fisherfaces brightness curve: a logarithm makes multiplicative illumination additive."""

from functools import cache

import numpy as np

from .._data.blocks import L2_CACHE_SIZE, split_rows
from .._native.types import Array

# The curve is logarithmic above this fraction of an image's peak, and linear below it.
# Saved models depend on it: changing it requires a new file format version.
_KNEE = 1 / 16


def apply_brightness_curve(X: Array, peaks: Array) -> Array:
    """Divide each image by its peak and map it through the curve to uint8."""
    out = np.empty(X.shape, np.uint8)
    if X.dtype == np.uint8:
        for row, peak, target in zip(X, peaks.tolist(), out, strict=True):
            target.data[:] = row.tobytes().translate(
                _build_lookup_table(peak)
            )  # faster than NumPy's take
    else:
        for block_slice in split_rows(X, L2_CACHE_SIZE):
            out[block_slice] = _evaluate_curve(
                X[block_slice] / np.where(peaks[block_slice] > 0, peaks[block_slice], 1)[:, None]
            )
    return out


def _evaluate_curve(intensities: Array) -> Array:
    levels = np.log1p(intensities.clip(0, 1) / _KNEE) * (255 / np.log1p(1 / _KNEE))
    return np.asarray(np.rint(levels), np.uint8)


@cache
def _build_lookup_table(peak: int) -> bytes:
    return _evaluate_curve(np.arange(256) / max(peak, 1)).tobytes()
