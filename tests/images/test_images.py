import os
import unicodedata

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import gramian
from gramian.images import load_images, read_image, to_grey

FACE = np.random.default_rng(0).integers(0, 256, (12, 10), np.uint8)
LUMA = np.array([0.299, 0.587, 0.114])


def save_image(path, pixels=FACE, mode=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(path, **options)
    return path


def get_relative_paths(loaded, root):
    return [path.relative_to(root).as_posix() for path in loaded.paths]


def test_att_directory_matches_published_array(shared):
    images, labels, paths = gramian.load_images(shared / "data/att_faces")
    records = np.load(shared / "data/att_faces.npy")
    assert images.shape == (400, 112, 92)
    assert sorted(map(bytes, images)) == sorted(map(bytes, records["input"]))
    assert labels.tolist() == [f"s{subject}" for subject in range(1, 41) for _ in range(10)]
    assert [path.name for path in paths[:10]] == [f"{n}.pgm" for n in range(1, 11)]


@pytest.mark.parametrize("shape", [(3, 2), (200, 150)], ids=["serial", "threads"])
def test_images_labels_and_paths_are_in_natural_order(tmp_path, shape):
    order = [f"{subject}/{n}.png" for subject in ("ann", "Bob", "s2", "s10") for n in range(1, 22)]
    for value, name in enumerate(order):
        save_image(tmp_path / name, np.full(shape, value, np.uint8))
    loaded = load_images(str(tmp_path), progress=True)
    assert get_relative_paths(loaded, tmp_path) == order
    assert loaded.labels.tolist() == [name.split("/")[0] for name in order]
    assert loaded.images.dtype == np.uint8
    assert_array_equal(loaded.images[:, 0, 0], range(len(order)))


def test_label_is_top_level_subdirectory_or_root_name(tmp_path, monkeypatch):
    save_image(tmp_path / "ann/2019/summer/1.png")
    save_image(tmp_path / "ann/2.png")
    assert load_images(tmp_path).labels.tolist() == ["ann", "ann"]
    monkeypatch.chdir(tmp_path / "ann")
    assert load_images(".", labels="folder").labels.tolist() == ["ann", "2019"]


def test_labels_are_nfc_normalized(tmp_path):
    save_image(tmp_path / unicodedata.normalize("NFD", "Zoë Núñez") / "été ².png")
    assert load_images(tmp_path).labels.tolist() == ["Zo\xeb N\xfa\xf1ez"]


def test_hidden_and_non_image_files_are_skipped(tmp_path):
    save_image(tmp_path / "ann/1.png")
    for copy in (".thumbnails/1.png", "__MACOSX/ann/1.png", "ann/@eaDir/1.png", "ann/1.png~"):
        save_image(tmp_path / copy, format="PNG")
    non_images = {
        ".DS_Store": b"\0\0\0\1Bud1",
        "._1.png": b"\0\5\x16\7",
        "Thumbs.db": b"\xd0\xcf\x11\xe0\0\0",
        "README": b"P1 was photographed twice",
        "sitters.txt": b"P2 25 170 65\nP3 31 180 80\n",
        "notes": b"BMI of each sitter, in the order of the folders",
        "formats.md": b"GIF89a files are not used",
        "size.h": b"#define a_width 8\n#define a_height 1\nstatic char a_bits[] = {0x00};",
        "model.h5": b"\x89HDF\r\n\x1a\n\0\0",
        "counts.bin": np.arange(40, 80, dtype="<i4").tobytes(),
        "empty": b"",
    }
    for name, content in non_images.items():
        (tmp_path / "ann" / name).write_bytes(content)
    if os.name == "posix":
        os.mkfifo(tmp_path / "ann/pipe")
        (tmp_path / "ann/dangling").symlink_to("nowhere")
    (tmp_path / "nobody.jpg").mkdir()
    with pytest.warns(UserWarning, match="no images in .*: nobody.jpg$"):
        assert get_relative_paths(load_images(tmp_path), tmp_path) == ["ann/1.png"]


@pytest.mark.posix("symbolic links for ordinary users")
def test_symbolic_links_are_followed_once(tmp_path):
    root = tmp_path / "faces"
    save_image(root / "bob/1.png")
    save_image(tmp_path / "elsewhere/1.png")
    save_image(tmp_path / "private/1.png")
    links = {"alias": "bob", "bob/loop": "..", "bob/self": "self", "up": "..", "cy": "../elsewhere"}
    for link, target in {**links, "bob/2.png": "1.png"}.items():
        (root / link).symlink_to(target)
    assert get_relative_paths(load_images(root), root) == ["bob/1.png", "bob/2.png", "cy/1.png"]


@pytest.mark.parametrize("name", ["1.JPG", "subject01.sad", "face"])
@pytest.mark.parametrize("file_format", ["PNG", "PPM", "GIF", "BMP", "TIFF", "JPEG2000"])
def test_format_is_detected_from_content(tmp_path, name, file_format):
    save_image(tmp_path / name, format=file_format)
    assert_array_equal(load_images(tmp_path).images, [FACE])


def test_netpbm_with_comments_and_any_maximum_is_decoded(tmp_path):
    (tmp_path / "a").write_bytes(b"P2\n# plain\n3 1\n15\n0 5 15\n")
    (tmp_path / "b").write_bytes(b"P5 3 1 1023\n" + np.array([0, 341, 1023], ">u2").tobytes())
    assert_array_equal(load_images(tmp_path).images, [[[0, 85, 255]]] * 2)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "CMYK"])
def test_every_pillow_mode_gives_same_grayscale(tmp_path, mode):
    assert_array_equal(read_image(save_image(tmp_path / "a.tif", mode=mode)), FACE)


@pytest.mark.parametrize(
    ("suffix", "dtype", "white"),
    [
        ("png", "u2", 65535),
        ("pgm", "u2", 65535),
        ("tif", "u2", 65535),
        ("tif", ">u2", 65535),
        ("tif", "i4", 65535),
        ("tif", "i4", 255),
        ("tif", "f4", 1),
        ("tif", "f4", 255),
    ],
)
def test_high_depth_files_are_scaled_to_uint8(tmp_path, suffix, dtype, white):
    path = save_image(tmp_path / f"a.{suffix}", (FACE * (white / 255)).astype(dtype))
    assert_array_equal(read_image(path), FACE)


def test_16_bit_white_is_zero_tiff_is_inverted(tmp_path):
    path = save_image(tmp_path / "a.tif", np.array([[0, 65535]], np.uint16), tiffinfo={262: 0})
    assert_array_equal(read_image(path), [[255, 0]])


def test_float_overshoot_does_not_change_the_scale(tmp_path):
    path = save_image(tmp_path / "a.tif", np.array([[-0.02, 0.2, 1.03]], np.float32))
    assert_array_equal(read_image(path), [[0, 51, 255]])


@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 1e6])
def test_out_of_range_float_image_raises(tmp_path, value):
    with pytest.raises(ValueError, match=r"a\.tif.*scale"):
        read_image(save_image(tmp_path / "a.tif", np.array([[0.5, value]], np.float32)))


def test_transparent_pixels_are_white(tmp_path):
    rgba = np.array([[[9, 80, 7, 0], [0, 0, 0, 51], [0, 0, 0, 255]]], np.uint8)
    assert_array_equal(read_image(save_image(tmp_path / "a.png", rgba)), [[255, 204, 0]])
    color_keyed = save_image(tmp_path / "b.png", np.array([[7, 9]], np.uint8), "P", transparency=7)
    assert_array_equal(read_image(color_keyed), [[255, 9]])
    high_depth = save_image(
        tmp_path / "c.png", np.array([[7, 90 * 257]], np.uint16), transparency=7
    )
    assert_array_equal(read_image(high_depth), [[255, 90]])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, FACE[:, ::-1]), (3, np.rot90(FACE, 2)), (6, np.rot90(FACE)), (8, np.rot90(FACE, -1))],
)
def test_exif_orientation_is_applied(tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_array_equal(read_image(save_image(tmp_path / f"a.{suffix}", stored, exif=exif)), FACE)


@pytest.mark.parametrize("shape", [(960, 640), (957, 633)])
def test_downscaled_rotated_jpeg_matches_full_decode(tmp_path, shape):
    y, x = np.indices(shape)
    exif = Image.Exif()
    exif[0x0112] = 6
    pixels = (128 + 100 * np.sin(x / 40) * np.cos(y / 70)).astype(np.uint8)
    path = save_image(tmp_path / "a.jpg", pixels, "RGB", exif=exif, quality=95)
    expected = Image.fromarray(np.rot90(pixels, -1)).resize((24, 16))
    assert_allclose(read_image(path, (16, 24)), np.asarray(expected, float), atol=1)


def test_error_names_first_corrupt_file(tmp_path):
    save_image(tmp_path / "0.png", np.zeros((200, 150), np.uint8))
    for number in range(1, 50):
        (tmp_path / f"{number}.png").touch()
    with pytest.raises(ValueError, match=r"\b1\.png"):
        load_images(tmp_path)


def test_mixed_image_sizes_require_size_argument(tmp_path):
    save_image(tmp_path / "a.png")
    save_image(tmp_path / "b.png", FACE.T)
    with pytest.raises(ValueError, match=r"b\.png is 10x12 but .*a\.png is 12x10"):
        load_images(tmp_path)
    images = load_images(tmp_path, (12, 10)).images
    assert images.shape == (2, 12, 10)
    assert_array_equal(images[0], FACE)


@pytest.mark.parametrize("size", [5, (5,), (0, 5), (2.5, 5), "12", (10**6, 10**6)])
def test_invalid_size_raises(tmp_path, size):
    with pytest.raises(ValueError, match=r"size must be|limit"):
        load_images(tmp_path, size)


@pytest.mark.parametrize("name", ["bad.jpg", "bad"])
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "PPM", "GIF", "BMP", "TIFF", "WEBP"])
@pytest.mark.parametrize("kept_fraction", [0.2, 0.8])
def test_truncated_image_error_names_the_file(tmp_path, name, file_format, kept_fraction):
    save_image(tmp_path / "a.png")
    path = save_image(tmp_path / name, format=file_format)
    os.truncate(path, int(kept_fraction * path.stat().st_size))
    with pytest.raises(ValueError, match=f"cannot read .*{name}"):
        load_images(tmp_path)


@pytest.mark.parametrize(
    "create_file",
    [
        lambda path: path.touch(),
        lambda path: path.write_text("<html>Not found</html>"),
        pytest.param(
            lambda path: path.symlink_to("nowhere"),
            marks=pytest.mark.posix("symbolic links for ordinary users"),
        ),
        pytest.param(
            lambda path: os.mkfifo(path), marks=pytest.mark.posix("named pipes in directories")
        ),
    ],
)
@pytest.mark.parametrize("name", ["bad.jpg", "bad.HEIC"])
def test_unreadable_file_with_image_suffix_raises(tmp_path, create_file, name):
    save_image(tmp_path / "a.png")
    create_file(tmp_path / name)
    with pytest.raises((ValueError, FileNotFoundError), match=name):
        load_images(tmp_path)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("limit", [50, 100])
def test_image_above_pixel_limit_raises(tmp_path, monkeypatch, limit):
    save_image(tmp_path / "big.png")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", limit)
    with pytest.raises(ValueError, match=r"big\.png.*limit"):
        load_images(tmp_path)


def test_empty_or_missing_directory_raises(tmp_path):
    with pytest.raises(ValueError, match=f"no images in .*{tmp_path.name}"):
        load_images(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        load_images(tmp_path / "absent")
    with pytest.raises(NotADirectoryError, match=r"a\.png"):
        load_images(save_image(tmp_path / "a.png"))


@pytest.mark.parametrize("channels", [3, 4])
def test_to_grey_of_color_array_matches_read_image(tmp_path, channels):
    stack = np.random.default_rng(1).integers(0, 256, (2, 3, 7, 5, channels), np.uint8)[:, :, ::-1]
    gray = to_grey(stack)
    assert (gray.dtype, gray.shape) == (np.uint8, (2, 3, 7, 5))
    assert_array_equal(gray[1, 2], read_image(save_image(tmp_path / "a.png", stack[1, 2])))
    alpha = stack[..., 3] / 255 if channels == 4 else 1
    expected = alpha * (stack[..., :3] @ LUMA) + (1 - alpha) * 255
    assert_allclose(gray, expected, atol=0.51 if channels == 3 else 1.01)
    assert_allclose(to_grey(stack.astype(int)), expected)
    normalized = to_grey(stack / np.float32(255))
    assert normalized.dtype == np.float32
    assert_allclose(normalized, expected / 255, atol=1e-6)


def test_to_grey_accepts_empty_stack_and_requires_channel_axis():
    assert to_grey(np.zeros((0, 4, 5, 3), np.uint8)).shape == (0, 4, 5)
    with pytest.raises(ValueError, match="3 or 4"):
        to_grey(np.zeros((2, 4, 5)))
