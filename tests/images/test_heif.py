"""HEIC/HEIF files, with and without the optional pillow-heif."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from gramian.cli import main
from gramian.images import find_images, image_shape, load_images, read_image, to_grey

PIXELS = np.arange(240, dtype=np.uint8).reshape(12, 20).repeat(16, 0).repeat(16, 1)
HEIF_HEADERS = {
    "heic": b"\0\0\0\x18ftypheic\0\0\0\0mif1heic",
    "generic": b"\0\0\0\x14ftypmif1\0\0\0\0mif1" + b"avif",  # past the box: not a brand
    "mixed": b"\0\0\0\x1cftypmif1\0\0\0\0mif1avifheic",
}


@pytest.fixture
def pillow_heif():
    return pytest.importorskip("pillow_heif")


@pytest.fixture
def save_heic(pillow_heif):
    def save(path, pixels=PIXELS, **options):
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(path, quality=95, **options)
        return path

    return save


@pytest.fixture
def without_plugin(monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)


@pytest.mark.parametrize("name", ["a.heic", "a.jpg", "a"])
def test_heic_is_detected_from_content(tmp_path, save_heic, name):
    save_heic(tmp_path / name)
    assert_allclose(load_images(tmp_path).images[0], PIXELS.astype(float), atol=6)


def test_heic_orientation_is_applied(tmp_path, pillow_heif, save_heic):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save_heic(tmp_path / "a.heic", exif=exif.tobytes())
    assert_allclose(read_image(path), np.rot90(PIXELS, -1).astype(float), atol=6)
    assert image_shape(path) == (320, 192)
    with pillow_heif.HeifImageFile(path) as image:
        assert_array_equal([to_grey(image), to_grey(image)], [read_image(path)] * 2)


def test_resized_heic_is_not_read_from_thumbnail(tmp_path, pillow_heif, save_heic):
    noise = np.random.default_rng(0).integers(0, 256, (192, 320), np.uint8)
    path = save_heic(tmp_path / "a.heic", noise, thumbnails=[160])
    expected = Image.fromarray(read_image(path)).resize((20, 12))
    with pillow_heif.HeifImageFile(path) as thumbnail:
        thumbnail.draft(None, (60, 60))
        assert not np.array_equal(thumbnail.resize((20, 12)), expected)
    assert_array_equal(read_image(path, (12, 20)), expected)


@pytest.mark.parametrize("kept_fraction", [0.1, 0.9])
def test_truncated_heic_error_names_the_file(tmp_path, save_heic, kept_fraction):
    content = save_heic(path := tmp_path / "bad").read_bytes()
    path.write_bytes(content[: int(kept_fraction * len(content))])
    with pytest.raises(ValueError, match=r"cannot read .*bad"):
        load_images(tmp_path)


@pytest.mark.parametrize("name", ["a.HEIC", "a.jpg", "a.avif", "a"])
@pytest.mark.parametrize("brand", HEIF_HEADERS)
def test_heif_without_plugin_error_names_file_and_extra(tmp_path, without_plugin, name, brand):
    (path := tmp_path / name).write_bytes(HEIF_HEADERS[brand])
    assert find_images(tmp_path) == [path]
    for read in read_image, image_shape:
        with pytest.raises(ValueError, match=r"gramian\[heic\]") as raised:
            read(path)
        assert str(path) in str(raised.value)


def test_jpeg_with_heic_suffix_needs_no_plugin(tmp_path, without_plugin):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.heic", "JPEG", quality=95)
    assert_allclose(read_image(path), PIXELS.astype(float), atol=3)


@pytest.mark.parametrize("major_brand", [b"avif", b"mif1"])
def test_avif_needs_no_plugin(tmp_path, without_plugin, major_brand):
    Image.fromarray(PIXELS).save(path := tmp_path / "a", "AVIF", quality=100)
    path.write_bytes(path.read_bytes().replace(b"ftypavif", b"ftyp" + major_brand))
    assert_allclose(load_images(tmp_path).images[0], PIXELS.astype(float), atol=3)


def test_command_without_plugin_fails_only_on_heic(tmp_path, monkeypatch, capsys, without_plugin):
    monkeypatch.chdir(tmp_path)
    Path("faces").mkdir()
    Image.fromarray(PIXELS).save("faces/ana_1.png")
    Image.fromarray(255 - PIXELS).save("faces/bo_1.png")
    assert main(["train", "faces", "-o", "m.npz"]) == 0
    Path("probe.heic").write_bytes(HEIF_HEADERS["heic"])
    assert main(["identify", "m.npz", "probe.heic"]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "probe.heic" in line
    assert 'pip install "gramian[heic]"' in line


def test_loading_other_formats_does_not_import_plugin(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a", "PNG")
    code = "import sys, gramian; gramian.load_images(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split()
    assert "PIL" in modules
    assert "pillow_heif" not in modules
