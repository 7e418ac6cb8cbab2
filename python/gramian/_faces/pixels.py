"""Convert input images to flattened grayscale, and validate their shape and scale."""

import math
import sys
from typing import Any

import numpy as np

from .._data.levels import OVERSHOOT, get_white_level
from .._data.validation import as_array, as_matrix
from .._native.types import DOUBLE, Array

Shape = tuple[int, ...]

_CHANNEL_SHAPES = {(1,), (3,), (4,)}
_MIN_SIDE = 8


def flatten_images(images: Any, expected_shape: Shape | None = None) -> tuple[Array, Shape | None]:
    """Return one row for each image, and the image shape, or None if the input is flattened.

    An array of shape `expected_shape` is one image, not a batch of flattened images.
    """
    array = _stack_images(images) if isinstance(images, list | tuple) else _as_pixels(images)
    if expected_shape is not None and _is_one_image(array.shape, expected_shape):
        array = array[None]
    if array.ndim == 4:
        array = _convert_to_gray(array)
    if array.ndim != 3:
        return as_matrix(array), None
    return as_matrix(array.reshape(len(array), math.prod(array.shape[1:]))), array.shape[1:]


def infer_image_shape(X: Array) -> Shape | None:
    """Infer (height, width) of flattened images: pixel differences are minimal at lag = width."""
    sample, n_features = X[:: 1 + len(X) // 8].astype(DOUBLE), X.shape[1]

    def compute_lag_difference(lag: int) -> float:
        return float(np.abs(sample[:, lag:] - sample[:, :-lag]).mean())

    candidates = np.arange(_MIN_SIDE, n_features // _MIN_SIDE + 1)
    for width in sorted(
        candidates[n_features % candidates == 0].tolist(), key=compute_lag_difference
    ):
        if compute_lag_difference(width) < 0.95 * min(
            compute_lag_difference(width - 1), compute_lag_difference(width + 1)
        ):
            return n_features // width, width
    return None


def validate_peaks(X: Array, require_nonnegative: bool) -> Array:
    """Return the largest magnitude in each row, which must be finite."""
    if X.dtype == np.uint8:
        return np.asarray(X.max(axis=1))
    minima, maxima = X.min(axis=1).astype(DOUBLE), X.max(axis=1).astype(DOUBLE)
    peaks = np.maximum(maxima, -minima)
    if not (finite := np.isfinite(peaks)).all():
        raise ValueError(f"image {finite.argmin()} contains NaN or infinity")
    if require_nonnegative and (negative := minima < -OVERSHOOT * maxima).any():
        raise ValueError(
            f"Negative values in data: image {negative.argmax()} has minimum "
            f"{minima[negative.argmax()]:g}, but method='fisher' requires intensities >= 0"
        )
    return np.asarray(peaks)


def compute_median_peak(peaks: Array) -> float:
    """Return the median of the nonzero peaks, or 0 if there is none."""
    return float(np.sort(peaks)[-1 - np.count_nonzero(peaks) // 2]) if peaks.any() else 0.0


def require_same_scale(peaks: Array, median_peak: float) -> None:
    """Raise ValueError if a peak is far from `median_peak` and implies a different white level."""
    if peaks.dtype == np.uint8 and get_white_level(median_peak) == 255:
        return
    is_outlier = (peaks > 8 * median_peak) | ((peaks > 0) & (peaks < median_peak / 8))
    if (
        is_mismatched := is_outlier & (get_white_level(peaks) != get_white_level(median_peak))
    ).any():
        raise ValueError(
            f"image {is_mismatched.argmax()} is on a different scale: its peak is "
            f"{peaks[is_mismatched.argmax()]:.3g}, but the median training peak is "
            f"{median_peak:.3g}. "
            "Give all images on one scale, such as 0 to 255 or 0 to 1"
        )


def _is_one_image(shape: Shape, expected_shape: Shape) -> bool:
    pixel_count = math.prod(expected_shape)
    if len(shape) == 3:
        return shape[2:] in _CHANNEL_SHAPES and shape[1:] != expected_shape
    return shape == (pixel_count,) or (len(shape) == 2 and shape[1] != pixel_count)


def _as_pixels(image: Any) -> Array:
    pillow = sys.modules.get("PIL.Image")
    if pillow is not None and isinstance(image, pillow.Image):
        from ..images import to_grey  # as an array, a palette image would give its indices

        return to_grey(image)
    return as_array(image, "images")


def _convert_to_gray(color: Array) -> Array:
    if color.shape[-1] == 1:
        return color[..., 0]
    from ..images import to_grey

    return to_grey(color)


def _stack_images(images: list[Any] | tuple[Any, ...]) -> Array:
    if not images:
        raise ValueError("there are no images")
    arrays = [_convert_to_gray(a) if a.ndim == 3 else a for a in map(_as_pixels, images)]
    for index, array in enumerate(arrays):
        if array.shape != arrays[0].shape:
            raise ValueError(
                f"image {index} has shape {array.shape} but image 0 has {arrays[0].shape}: "
                "resize them to one size"
            )
    return np.stack(arrays)
