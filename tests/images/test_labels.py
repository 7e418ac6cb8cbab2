"""Labels derived from image paths."""

import numpy as np
import pytest
from PIL import Image

from gramian.images import load_images


@pytest.fixture
def load_labels(tmp_path):
    def load(names, **options):
        for name in names:
            (path := tmp_path / "set" / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (2, 2)).save(path, "PNG")
        return load_images(tmp_path / "set", **options).labels.tolist()

    return load


@pytest.mark.parametrize(
    "expected",
    [
        {"ana_01.jpg": "ana", "ana_02.jpg": "ana", "bo-1.jpg": "bo"},
        {"Ana Lopez (2).JPG": "Ana Lopez", "Ana Lopez.JPG": "Ana Lopez", "Bo (1).jpg": "Bo"},
        {
            "subject01.glasses": "subject01",
            "subject01.sad.gif": "subject01",
            "subject02.sad": "subject02",
        },
        {"s1_1.png": "s1", "s1_2.png": "s1", "s2_1.png": "s2"},
        {"ana1.png": "ana", "ana2.png": "ana", "bo1.png": "bo"},
        {"ana.png": "ana", "bo - Copy.png": "bo", "bo.png": "bo"},
        {"J. Li_1.png": "J. Li", "ana.diaz.1.png": "ana.diaz", "ana.diaz.2.png": "ana.diaz"},
        {f"{name}_{n}.png": name for name in ("Al_Bo", "Al_Cy", "Di_Fu") for n in (1, 2)},
        {f"person_{p}_{n}.png": f"person_{p}" for p in (1, 2) for n in (1, 2)},
        {"1.png": "set", "2.png": "set"},
        {"IMG_0001.jpg": "set", "DSC01234.jpg": "set", "PXL_20240101_1200.jpg": "set"},
        {"face1.png": "set", "face2.png": "set"},
        {f"{subject}/{year}/1.png": subject for subject in ("ana", "bo") for year in (2019, 2020)},
        {
            f"{subject}/{split}/1.png": subject
            for subject in ("ana", "bo")
            for split in ("train", "test")
        },
    ],
)
def test_unambiguous_layout_is_labeled_automatically(load_labels, expected):
    assert sorted(load_labels(expected)) == sorted(expected.values())


@pytest.mark.parametrize(
    ("names", "rule", "expected"),
    [
        ("test/a/1.png train/a/1.png train/b/1.png", "parent", "a a b"),
        ("test/a_2.png train/a_1.png train/b_1.png", "name", "a a b"),
        ("x/a/1.png x/b/1.png x/c/1.png y/a/1.png y/b/1.png y/c/1.png", "parent", "a b c a b c"),
        ("a_1.png b_1.png old/a_2.png", "name", "a b a"),
        ("a_glad.png a_sad.png b_sad.png", "word", "a a b"),
        ("a_glad_1.png a_sad_1.png b_glad_1.png b_sad_1.png", "word", "a a b b"),
        ("a_1.png a_2.png a_hat.png b_1.png", "word", "a a a b"),
        ("1_1.png 1_2.png 2_1.png", "word", "1 1 2"),
        ("ana_1.png bo_1.png IMG_7.png", "name", "ana bo IMG"),
    ],
)
def test_ambiguous_layout_error_suggests_labels_option(load_labels, names, rule, expected):
    with pytest.raises(ValueError, match=f'labels="{rule}"'):
        load_labels(names.split())
    assert load_labels([], labels=rule) == expected.split()


def test_regular_expression_extracts_label(load_labels):
    with pytest.raises(ValueError, match="regular expression"):
        load_labels(["01_ana.png", "02_ana.png", "03_bo.png"])
    assert load_labels([], labels=r"_(\w+)") == ["ana", "ana", "bo"]
    for rule, message in [("(ana)", "no label in 03_bo"), ("(", "malformed"), ("names", "must be")]:
        with pytest.raises(ValueError, match=message):
            load_labels([], labels=rule)


def test_top_level_image_is_skipped_with_warning(load_labels):
    with pytest.warns(UserWarning, match=r"skipped.*group\.png"):
        assert load_labels(["ana/1.png", "bo/1.png", "group.png"]) == ["ana", "bo"]
    assert load_labels([], labels="folder") == ["ana", "bo", "set"]


def test_subdirectory_without_images_warns(load_labels, tmp_path):
    (tmp_path / "set/cy").mkdir(parents=True)
    np.save(tmp_path / "set/cy/notes.npy", 0)
    with pytest.warns(UserWarning, match="no images in .*: cy$"):
        assert load_labels(["ana/1.png", "bo/1.png"]) == ["ana", "bo"]
