"""Convert Pillow images of any mode, and color arrays, to upright grayscale."""

import contextlib
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from .._data.levels import OVERSHOOT, get_white_level

_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601, as in Pillow's conversion to "L".
_CLIP_TOLERANCE = 0.05  # Floats that exceed 1 or 255 by up to this fraction are clipped.
_TRANSPOSE_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pillow keeps the high byte of 16-bit colors. With the byte order swapped, it keeps the low byte.
_SWAPPED_RAW_MODES = {
    f"{bands};16{order}": f"{bands};16{other}"
    for bands in ("RGB", "RGBA", "RGBX")
    for order, other in ("BL", "LB", "NB" if sys.byteorder == "little" else "NL")
}


class GrayImage(NamedTuple):
    image: Image.Image  # of mode "L"
    white: float | None  # the stored value mapped to 255; None for an 8-bit file


def to_grey(images: ArrayLike | Image.Image) -> NDArray[Any]:
    """Convert color to grayscale like `read_image`: 0.299 R + 0.587 G + 0.114 B, on white.

    Parameters
    ----------
    images : array of shape (..., height, width, 3 or 4), or a Pillow image
        RGB or RGBA, with alpha on the same scale as the colors. A Pillow image of any mode gives
        the same result as its file.

    Returns
    -------
    ndarray of shape (..., height, width)
        On the scale of the input. uint8 and float32 keep their dtype; others give float64.
    """
    if isinstance(images, Image.Image):
        return np.array(convert_to_upright_gray(images).image)
    color = np.asarray(images)
    if color.ndim < 3 or color.shape[-1] not in (3, 4) or color.dtype.kind not in "buif":
        raise ValueError(
            "color images must be real numbers of shape (..., height, width, 3 or 4), "
            f"not {color.dtype} of shape {color.shape}"
        )
    gray = np.empty(color.shape[:-1], color.dtype if color.dtype.char in "Bf" else np.float64)
    for index in np.ndindex(color.shape[:-3]) if color.size else ():
        image = color[index]
        if image.dtype == np.uint8:
            gray[index] = _composite_on_white(Image.fromarray(image))
        elif image.shape[-1] == 3:
            gray[index] = image @ _LUMA
        else:
            white = 65535 if image.dtype == np.uint16 else get_white_level(_validate_peak(image))
            gray[index] = white + (image[..., :3] @ _LUMA - white) * (image[..., 3] / white)
    return gray


def convert_to_upright_gray(image: Image.Image, white: float | None = None) -> GrayImage:
    """Return a converted copy. For depths above 8 bits, `white` is mapped to 255."""
    if image.mode[0] in "IF":
        gray = _convert_high_depth_gray(image, white)
    elif isinstance(image, ImageFile.ImageFile) and (tiles := _get_16_bit_color_tiles(image)):
        return _convert_16_bit_color(image, tiles, white)
    else:
        gray = GrayImage(_composite_on_white(image), None)
    return gray._replace(image=_apply_transpose(gray.image, get_transpose(image)))


def get_transpose(image: Image.Image) -> Image.Transpose | None:
    """Return the EXIF orientation's transpose. `ImageOps.exif_transpose` fails on bad tags."""
    if image.format == "TIFF":  # Pillow applies TIFF orientation itself.
        return None
    with contextlib.suppress(Exception):  # Corrupt EXIF data must not prevent decoding.
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        return _TRANSPOSE_BY_ORIENTATION.get(
            orientation[0] if isinstance(orientation, bytes) else int(orientation)
        )
    return None


def _apply_transpose(image: Image.Image, transpose: Image.Transpose | None) -> Image.Image:
    return image if transpose is None else image.transpose(transpose)


def _composite_on_white(image: Image.Image) -> Image.Image:
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    elif image.mode == "LAB":
        image = image.convert("RGB")
    return image.convert("L")


def _convert_high_depth_gray(image: Image.Image, white: float | None) -> GrayImage:
    """Pillow's own conversion would clip these at 255."""
    values = np.asarray(image)
    white = white or _infer_white_level(values)
    gray = _scale_to_uint8(values, white)
    tags: Any = image.tag_v2 if isinstance(image, TiffImagePlugin.TiffImageFile) else {}
    if tags.get(ExifTags.Base.PhotometricInterpretation) == 0:  # Zero is white.
        gray = 255 - gray
    if "transparency" in image.info:
        gray[values == image.info["transparency"]] = 255
    return GrayImage(Image.fromarray(gray), white)


def _get_16_bit_color_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Return Pillow's decoder tiles for a 16-bit color image that is not loaded yet."""
    if not (image.tile and image.fp and image.format in ("PNG", "PPM", "TIFF")):
        return []
    first_tile = image.tile[0]
    if (first_tile.codec_name, first_tile.args) == ("ppm", ("RGB", 65535)):
        return [first_tile._replace(codec_name="raw", args="RGB;16B")]
    raw_mode = first_tile.args[0] if isinstance(first_tile.args, tuple) else first_tile.args
    return list(image.tile) if raw_mode in _SWAPPED_RAW_MODES else []


def _convert_16_bit_color(
    image: ImageFile.ImageFile, tiles: list[Any], white: float | None
) -> GrayImage:
    def decode_tiles(tiles: list[Any]) -> Image.Image:
        assert image.fp is not None
        reopened = Image.open(image.fp)
        reopened.seek(image.tell())
        reopened.tile = tiles
        reopened.load()
        return _apply_transpose(reopened, get_transpose(reopened))

    def swap_byte_order(args: Any) -> Any:
        return (
            (swap_byte_order(args[0]), *args[1:])
            if isinstance(args, tuple)
            else _SWAPPED_RAW_MODES[args]
        )

    high = np.array(decode_tiles(list(tiles)))
    low = np.asarray(
        decode_tiles([tile._replace(args=swap_byte_order(tile.args)) for tile in tiles])
    )
    values = high[..., :3].astype(np.uint16) << 8 | low[..., :3]
    white = white or _infer_white_level(values)
    high[..., :3] = _scale_to_uint8(values, white)  # Alpha is unchanged.
    return GrayImage(_composite_on_white(Image.fromarray(high)), white)


def _scale_to_uint8(values: NDArray[Any], white: float) -> NDArray[np.uint8]:
    return np.asarray(np.rint(values * np.float32(255 / white)).clip(0, 255), np.uint8)


def _infer_white_level(values: NDArray[Any]) -> float:
    """The dtype does not determine the range: cameras store 8, 10, 12 or 14 bits in 16."""
    peak = _validate_peak(values)
    if values.dtype.kind == "f":
        standard_level = float(get_white_level(peak, _CLIP_TOLERANCE))
        return standard_level if peak > standard_level / 4 else max(peak, 1e-30)
    if peak <= 1 and values.itemsize > 2:
        return 1
    return next((2**bits - 1 for bits in (8, 10, 12, 14) if peak < 2**bits), 65535)


def _validate_peak(values: NDArray[Any]) -> float:
    low, high = float(values.min()), float(values.max())
    tolerance = OVERSHOOT if values.dtype.kind == "f" else 0
    if not (high <= (1 + tolerance) * 65535 and low >= -tolerance * max(high, 1)):
        raise ValueError(f"values from {low:g} to {high:g} are outside the scale 0 to 65535")
    return high
