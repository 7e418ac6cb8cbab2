"""Load the images of the INPUT argument."""

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gramian.cli import dataset
from gramian.images import find_images, find_people, to_grey

Samples = tuple[NDArray[Any], NDArray[Any] | None]

# Flattened images do not record their shape. This is the shape of the AT&T faces.
_KNOWN_SHAPES = {112 * 92: (112, 92)}


def read_samples(source: Path | None, shape: tuple[int, int] | None, rule: str) -> Samples:
    """Return gray images (n, height, width) and their labels, if they have any."""
    if source is None:
        from sklearn.datasets import load_digits

        digits = load_digits()
        return _as_images(digits.images.astype(np.uint8), shape, "the digits"), digits.target
    if source.is_dir():
        return _read_directory(source, shape, rule)
    array, labels = _read_array(source)
    return _as_images(array, shape, str(source)), labels


def _read_directory(directory: Path, shape: tuple[int, int] | None, rule: str) -> Samples:
    """Read every image. Labels only color the figure, so they are optional."""
    paths, labels = find_images(directory), None
    try:
        with warnings.catch_warnings(action="ignore"):
            path_labels = find_people(directory, rule)
        labels = np.array([path_labels.get(path) for path in paths])
    except ValueError:
        if rule != "auto":
            raise
    return dataset.read_downscaled(paths, shape)[0], labels


def _read_array(path: Path) -> Samples:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is neither a directory nor a regular file")
    try:
        # A memory map never unpickles, and rejects a header that declares more data than exists.
        array = np.asarray(np.lib.format.open_memmap(path, mode="r"))
    except ValueError as error:
        raise ValueError(f"{path} is not a complete numeric .npy file ({error})") from error
    except OSError as error:
        if getattr(error, "winerror", None) == 8:  # Windows: the map exceeds the file size
            raise ValueError(f"{path} is not a complete numeric .npy file") from error
        raise
    fields = array.dtype.names
    if fields is None:
        return array, None
    if "input" not in fields:
        raise ValueError(f"the records of {path} have no field 'input', only {', '.join(fields)}")
    return array["input"], array["label"].squeeze() if "label" in fields else None


def _as_images(array: NDArray[Any], shape: tuple[int, int] | None, name: str) -> NDArray[Any]:
    if array.dtype.kind not in "buif":
        raise ValueError(f"{name} holds {array.dtype}, not real numbers")
    if array.ndim == 4 and array.shape[3] in (1, 3, 4):
        array = array[..., 0] if array.shape[3] == 1 else to_grey(array)
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(
            f"{name} has shape {array.shape}: expected (n, pixels), (n, height, width) or "
            "(n, height, width, channels)"
        )
    if array.ndim == 2:
        return array.reshape(len(array), *_infer_shape(array.shape[1], shape, name))
    if shape not in (None, array.shape[1:]):
        height, width = array.shape[1:]
        raise ValueError(f"the images of {name} are {height}x{width}: omit --shape")
    return array


def _infer_shape(pixel_count: int, shape: tuple[int, int] | None, name: str) -> tuple[int, int]:
    side = math.isqrt(pixel_count)
    shape = shape or _KNOWN_SHAPES.get(pixel_count, (side, side))
    if math.prod(shape) != pixel_count:
        raise ValueError(
            f"the rows of {name} have {pixel_count} pixels: give a matching --shape HEIGHTxWIDTH"
        )
    return shape
