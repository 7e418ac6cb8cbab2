"""Detect and decode image files."""

import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin, UnidentifiedImageError
from tqdm import tqdm

from .grayscale import convert_to_upright_gray, get_transpose
from .heif import HEIF_SUFFIXES, is_heif, open_heif

PathLike = str | os.PathLike[str]
Size = tuple[int, int]

# Pillow also opens video, data sets, PostScript and C headers, which are excluded. Only the first
# group has magic numbers long enough to identify a file regardless of its name.
Image.init()
_MAGIC_FORMATS = ["PPM", "JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "JPEG2000", "AVIF", "QOI"]
_FORMATS = [*_MAGIC_FORMATS, "DIB", "PCX", "PSD", "SGI", "SUN", "TGA"]
# Image formats that Pillow cannot decode. They raise an error instead of being skipped.
_UNSUPPORTED_FORMATS = {".jxl": "JPEG XL", ".jxr": "JPEG XR", ".exr": "OpenEXR", ".dcm": "DICOM"}
SUFFIXES = {suffix for suffix, name in Image.registered_extensions().items() if name in _FORMATS}
SUFFIXES |= HEIF_SUFFIXES | _UNSUPPORTED_FORMATS.keys()

_HEADER_BYTES = 1024
_NETPBM = re.compile(rb"P[1-3]\s[\d\s]*\Z|P[4-6f]\s+\d+\s+\d+\s")
_AXIS_SWAPPING_TRANSPOSES = {
    Image.Transpose[name] for name in ("ROTATE_90", "ROTATE_270", "TRANSPOSE", "TRANSVERSE")
}
_MIN_PIXELS_FOR_THREADS = 128 * 128  # On smaller images, threads mostly wait for the GIL.
_MAX_CONCURRENT_PIXELS = 1 << 25  # Summed over all threads, at about 8 bytes per pixel.


def read_image(path: PathLike, size: Size | None = None) -> NDArray[np.uint8]:
    """Read one image as 8-bit grayscale, applying EXIF orientation and compositing on white.

    For 16-bit and 32-bit integers, the white level is the maximum of the smallest bit depth (8, 10,
    12, 14 or 16) that holds the values. For floats it is 1, 255 or 65535 if the maximum value
    exceeds a quarter of that, and otherwise the maximum value. Only the first frame is read.

    Parameters
    ----------
    path : path
    size : (height, width), optional
        Resize to this, with antialiasing.

    Returns
    -------
    ndarray of uint8, shape (height, width)

    Raises
    ------
    ValueError
        If the file is not an image, is corrupt, exceeds ``PIL.Image.MAX_IMAGE_PIXELS``, or is
        HEIC/HEIF and the ``heic`` extra is not installed.
    """
    return _read_grayscale(path, validate_size(size))[0]


def read_images(
    paths: Sequence[PathLike], size: Size | None = None, *, progress: bool = False
) -> NDArray[np.uint8]:
    """Read images like `read_image`, with one shared white level, into (n, height, width).

    Parameters
    ----------
    paths : sequence of paths
    size, progress
        As in `load_images`.
    """
    if not len(paths):
        raise ValueError("there are no images")
    size, first_shape = validate_size(size), image_shape(paths[0])
    images = np.empty((len(paths), *(size or first_shape)), np.uint8)
    white_levels: dict[int, float] = {}

    def read(index: int, white: float | None = None) -> None:
        image, white = _read_grayscale(paths[index], size, white)
        if image.shape != images.shape[1:]:
            raise ValueError(
                f"{paths[index]} is {image.shape[0]}x{image.shape[1]} but {paths[0]} is "
                f"{first_shape[0]}x{first_shape[1]}: give size=(height, width) to resize them"
            )
        images[index] = image
        if white:
            white_levels[index] = white

    pixel_count = first_shape[0] * first_shape[1]
    _read_each(read, range(len(paths)), pixel_count, progress)
    # The bit depth of a dark image is underestimated, so decode it again at the shared level.
    max_white_level = max(white_levels.values(), default=0)
    dark_indices = sorted(index for index, white in white_levels.items() if white < max_white_level)
    _read_each(lambda index: read(index, max_white_level), dark_indices, pixel_count, progress)
    return images


def image_shape(path: PathLike) -> Size:
    """Return the (height, width) of `read_image`'s result, usually from the header alone."""
    with _open_image(path) as image:
        swaps_axes = get_transpose(image) in _AXIS_SWAPPING_TRANSPOSES
        return image.size if swaps_axes else (image.height, image.width)


def is_image(path: Path) -> bool:
    """Whether the suffix or signature indicates an image, so that a decoding failure raises."""
    if path.suffix.lower() in SUFFIXES:
        return True
    return path.is_file() and _detect_format(path) is not None


def validate_size(size: Any) -> Size | None:
    if size is None:
        return None
    if np.shape(size) != (2,) or not all(isinstance(n, Integral) and int(n) > 0 for n in size):
        raise ValueError(f"size must be two positive integers (height, width), not {size!r}")
    height, width = map(int, size)
    _check_pixel_limit(height, width)
    return height, width


def _check_pixel_limit(height: int, width: int) -> None:
    # Pillow itself only warns up to twice its limit.
    limit = Image.MAX_IMAGE_PIXELS
    if limit is not None and height * width > limit:
        raise ValueError(f"{height}x{width} exceeds Pillow's limit of {limit} pixels")


def _read_each(
    read: Callable[[int], None], indices: Sequence[int], pixel_count: int, progress: bool
) -> None:
    thread_count = max(1, min(8, os.cpu_count() or 1, _MAX_CONCURRENT_PIXELS // pixel_count))
    pool = ThreadPoolExecutor(thread_count)
    try:
        results = (pool.map if pixel_count >= _MIN_PIXELS_FOR_THREADS else map)(read, indices)
        disable = None if progress else True  # None hides the bar unless on a terminal.
        for _ in tqdm(results, "Reading", len(indices), leave=False, delay=0.5, disable=disable):
            pass
    finally:
        pool.shutdown(cancel_futures=True)


def _read_grayscale(
    path: PathLike, size: Size | None, white: float | None = None
) -> tuple[NDArray[np.uint8], float | None]:
    with _open_image(path) as image:
        # Only JPEG is drafted: for HEIF, `draft` substitutes an embedded thumbnail.
        is_jpeg = isinstance(image, JpegImagePlugin.JpegImageFile)
        if size and is_jpeg and image.width % 8 == image.height % 8 == 0:
            # JPEG decodes faster at 1/2, 1/4 or 1/8 scale, which is exact in size for whole 8x8
            # blocks. Decoding at 3 times `size` leaves the antialiasing to the resize.
            image.draft(None, (3 * max(size), 3 * max(size)))
        gray, white = convert_to_upright_gray(image, white)
    return np.array(gray.resize(size[::-1], Image.Resampling.BICUBIC) if size else gray), white


@contextmanager
def _open_image(name: PathLike) -> Iterator[Image.Image]:
    """Open an image, converting any decoding failure to a ValueError that names the file."""
    path = Path(name).expanduser()
    if not stat.S_ISREG(path.stat().st_mode):  # Opening a FIFO would block.
        raise ValueError(f"cannot read {path}: not a regular file")
    with path.open("rb") as file:
        try:
            header = file.read(_HEADER_BYTES)
            file.seek(0)
            image = open_heif(file) if is_heif(header) else Image.open(file, formats=_FORMATS)
            _check_pixel_limit(image.height, image.width)
            yield image
        except UnidentifiedImageError:
            raise ValueError(f"cannot read {path}: {_describe_unidentified(path)}") from None
        except MemoryError:
            raise
        except Exception as error:  # Decoders raise many exception types for corrupt data.
            raise ValueError(f"cannot read {path}: {error}") from error


def _describe_unidentified(path: Path) -> str:
    if not path.stat().st_size:
        return "the file is empty"
    if name := _detect_format(path):
        return f"it is truncated, or a variant of the {name} format that Pillow does not read"
    if name := _UNSUPPORTED_FORMATS.get(path.suffix.lower()):
        return f"Pillow does not read the {name} format. Convert it to PNG"
    return "it is not in a supported image format"


def _detect_format(path: Path) -> str | None:
    with path.open("rb") as file:
        header = file.read(_HEADER_BYTES)
    if is_heif(header):
        return "HEIF"
    # Text that begins "BMI" or "P1" also matches a signature. Only Netpbm may lack a NUL byte.
    if header.startswith(b"P") or b"\0" not in header:
        return "Netpbm" if _NETPBM.match(re.sub(rb"#[^\r\n]*", b"", header)) else None
    checks = {name: Image.OPEN[name][1] for name in _MAGIC_FORMATS}
    return next((name for name, accepts in checks.items() if accepts and accepts(header)), None)
