"""High bit depths, malformed EXIF tags and unsupported formats."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from gramian.images import image_shape, load_images, read_image, to_grey

LEVELS = np.arange(240, dtype=np.uint8).reshape(12, 20)


def save_image(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def save_16_bit_color_png(path, pixels):
    """Pillow cannot write 16-bit colors."""

    def pack_chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", *pixels.shape[1::-1], 16, 2, 0, 0, 0)
    scanlines = zlib.compress(b"".join(b"\0" + line.astype(">u2").tobytes() for line in pixels))
    chunks = map(pack_chunk, [b"IHDR" + header, b"IDAT" + scanlines, b"IEND"])
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    return path


@pytest.mark.parametrize("suffix", ["png", "pgm", "tif", "color", "ppm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_lower_bit_depth_in_16_bit_file_is_rescaled(tmp_path, suffix, bits):
    values = np.rint(LEVELS * ((2**bits - 1) / 255)).astype(np.uint16)
    if suffix == "color":
        path = save_16_bit_color_png(tmp_path / "a.png", np.dstack([values] * 3))
    elif suffix == "ppm":
        path = tmp_path / "a.ppm"
        path.write_bytes(b"P6 20 12 65535\n" + values.repeat(3).astype(">u2").tobytes())
    else:
        path = save_image(tmp_path / f"a.{suffix}", values)
    assert_array_equal(read_image(path), LEVELS)
    with Image.open(path) as image:
        assert_array_equal([to_grey(image), to_grey(image)], [LEVELS] * 2)


@pytest.mark.parametrize("peak", [0.01, 1.1, 1.3, 40, 300, 4095])
def test_float_image_with_any_peak_is_rescaled(tmp_path, peak):
    pixels = np.linspace(0, peak, 256, dtype=np.float32)[None]
    assert_array_equal(read_image(save_image(tmp_path / "a.tif", pixels)), [range(256)])


@pytest.mark.parametrize(("dtype", "white"), [("u2", 4095), ("f4", 1), ("f4", 1.3)])
def test_directory_preserves_relative_brightness(tmp_path, dtype, white):
    fractions = np.array([0.05, 1, 0.2])[:, None, None] * np.linspace(0, 1, 9)
    for index, image in enumerate(fractions):
        save_image(tmp_path / f"{index}.tif", (image * white).astype(dtype))
    assert_allclose(load_images(tmp_path).images, 255 * fractions, atol=0.6)


def pack_exif(*entries):
    fields = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    return b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", len(entries)) + fields + bytes(4)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(
    "entries",
    [
        [(274, 3, 1, b"\6"), (282, 2, 3, b"72")],  # XResolution as ASCII
        [(271, 3, 1, b"\1"), (274, 3, 1, b"\6")],  # Make as SHORT
        [(274, 2, 2, b"6")],
        [(274, 1, 1, b"\6")],
    ],
)
def test_orientation_is_applied_despite_mistyped_exif_tag(tmp_path, suffix, entries):
    path = save_image(tmp_path / f"a.{suffix}", LEVELS, exif=pack_exif(*entries), quality=100)
    assert_allclose(read_image(path), np.rot90(LEVELS, -1).astype(float), atol=3)
    assert image_shape(path) == (20, 12)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_to_grey_of_pillow_image_matches_read_image(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = LEVELS.repeat(8, 0).repeat(8, 1)
    path = save_image(tmp_path / f"a.{suffix}", pixels, exif=exif.tobytes(), quality=95)
    assert_allclose(read_image(path), np.rot90(pixels, -1).astype(float), atol=6)
    assert image_shape(path) == (160, 96)
    with open(path, "rb") as file, Image.open(file) as image:
        assert_array_equal([to_grey(image), to_grey(image)], [read_image(path)] * 2)


def test_to_grey_inverts_white_is_zero_tiff(tmp_path):
    path = save_image(tmp_path / "a.tif", np.array([[0, 65535]], np.uint16), tiffinfo={262: 0})
    with Image.open(path) as image:
        assert_array_equal(to_grey(image), [[255, 0]])


def test_unsupported_format_error_names_the_format(tmp_path):
    (tmp_path / "a.jxl").write_bytes(b"\xff\x0a" + bytes(50))
    with pytest.raises(ValueError, match=r"a\.jxl: Pillow does not read the JPEG XL format"):
        load_images(tmp_path)
