"""`train` and `identify` on realistic directory layouts."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gramian
from reference.faces import generate_oval_faces

FACES = generate_oval_faces(14, 4)


def save_faces(pattern, subjects, transform=lambda image: image):
    for subject in subjects:
        for index, image in enumerate(FACES[subject]):
            (path := Path(pattern.format(subject, index))).parent.mkdir(parents=True, exist_ok=True)
            transform(Image.fromarray(image)).save(path)


@pytest.fixture
def get_verdicts(run_ok):
    def identify(*images):
        results = json.loads(run_ok("identify", "m.npz", *images, "--json"))
        return [
            (result["verdict"], result["label"], result["matches"][0]["accepted"])
            for result in results
        ]

    return identify


def test_default_threshold_rejects_impostors(run_ok, get_verdicts):
    save_faces("flat/p{}_{}.png", range(10))
    Path("others").mkdir()
    for index, (image,) in enumerate(generate_oval_faces(100, 1, seed=1)):
        Image.fromarray(image).save(f"others/{index}.png")
    out = run_ok("train", "flat", "-o", "m.npz")
    assert "p0 (4), p1 (4)" in out
    assert "False accepts to expect: 4.9% of strangers" in out  # 2 in 41
    assert "False rejects to expect: 0.0% of known faces" in out
    assert get_verdicts("flat") == [("known", f"p{n // 4}", True) for n in range(40)]
    assert get_verdicts("others").count(("unknown", None, False)) >= 75
    assert "No threshold" in run_ok("train", "flat", "-o", "m.npz", "--threshold", "none")
    assert {verdict for verdict, *_ in get_verdicts("others")} == {"named"}


def test_verdict_is_nearest_with_too_few_subjects(run_ok, get_verdicts):
    save_faces("people/p{}/{}.png", range(3))
    Image.new("L", (20, 24)).save("black.png")
    assert "Too few people" in run_ok("train", "people", "-o", "m.npz")
    assert ": nearest: p1 (" in run_ok("identify", "m.npz", "people/p1/0.png")
    results = get_verdicts("people/p1/0.png", "black.png")
    assert results == [("nearest", "p1", False), ("unknown", None, False)]


def test_calibration_images_are_resized_and_must_not_be_enrolled(run_ok, run_failing):
    save_faces("people/p{}/{}.png", range(2))
    save_faces("others/{}-{}.png", range(2, 14), lambda image: image.resize((30, 33)))
    out = run_ok("train", "people", "-o", "m.npz", "--strangers", "others")
    assert "False accepts to expect: 4.1%" in out  # 2 in 49
    Image.fromarray(FACES[1, 2]).save("others/oops.png")
    message = f"{Path('others/oops.png')} is enrolled"
    assert message in run_failing("train", "people", "-o", "m.npz", "--strangers", "others")


def test_only_output_of_same_type_is_overwritten(run_ok, run_failing):
    save_faces("people/p{}/{}.png", range(2))
    gramian.save(gramian.PCA().fit(np.eye(3)), "pca.npz")
    np.savez("data.npz", FACES)
    Image.fromarray(FACES[0, 0]).save("eigenface.png")
    before = {path: path.read_bytes() for path in Path().rglob("*.*")}
    for path in "people/p0/0.png", "pca.npz", "data.npz", "people":
        assert "give another -o" in run_failing("train", "people", "-o", path)
    assert "eigenface.png exists" in run_failing("eigenfaces", "people")
    assert {path: path.read_bytes() for path in Path().rglob("*.*")} == before
    for _ in range(2):
        run_ok("train", "people", "-o", "m.npz")
        assert "with 7 components" in run_ok("eigenfaces", "people", "-o", "out")


def test_identify_accepts_aspect_ratio_of_training_files(run_ok, run_failing, get_verdicts):
    save_faces("people/p{}/{}.png", range(2), lambda image: image.resize((20, 48)))
    run_ok("train", "people", "-o", "m.npz", "--shape", "16x16")
    assert [label for _, label, _ in get_verdicts("people")] == ["p0"] * 4 + ["p1"] * 4
    Image.new("L", (48, 20)).save("wide.png")
    assert "--stretch" in run_failing("identify", "m.npz", "wide.png")


def test_large_images_are_downscaled(run_ok, run_failing):
    save_faces("people/p{}/{}.jpg", range(2), lambda image: image.resize((512, 2048)))
    assert "from 2048x512 to 512x128" in run_ok("train", "people", "-o", "m.npz")
    assert gramian.load("m.npz").image_shape_ == (512, 128)
    Image.new("L", (2048, 512)).save("people/p1/turned.jpg")
    assert "--shape" in run_failing("evaluate", "people")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-k", "5"], "-k 5 is more than the 1 that --method fisher"),
        (["--threshold", "3000"], "--threshold 3000 would never reject"),
        (["--threshold", "-1"], "--threshold must be"),
        (["--threshold", "low"], "auto or none"),
        (["--false-accepts", "5"], "--false-accepts must be"),
        (["--false-accepts", "0.1", "--threshold", "1"], "omit --threshold"),
        (["--labels", "people"], "--labels must be"),
    ],
)
def test_error_names_invalid_option(run_failing, options, message):
    save_faces("people/p{}/{}.png", range(2))
    assert message in run_failing("train", "people", "-o", "m.npz", *options)
    assert not Path("m.npz").exists()


def test_error_suggests_command_line_option(run_ok, run_failing):
    save_faces("set/train/p{}/{}.png", range(2))
    save_faces("set/test/p{}/{}.png", range(2), lambda image: image.resize((10, 12)))
    assert "--labels parent" in run_failing("train", "set", "-o", "m.npz")
    assert "--shape HxW" in run_failing("train", "set", "-o", "m.npz", "--labels", "parent")
    out = run_ok("train", "set", "-o", "m.npz", "--labels", "parent", "--shape", "12x10")
    assert "p0 (8), p1 (8)" in out


def test_version_option_prints_version(run_ok):
    assert run_ok("--version") == f"gramian {gramian.__version__}\n"


@pytest.mark.slow
def test_eigenface_module_runs_eigenfaces_command():
    np.save("att_faces.npy", FACES[:, 0])
    process = subprocess.run([sys.executable, "-m", "eigenface"], capture_output=True, text=True)
    assert "14 images of 24x20 from att_faces.npy" in process.stdout, process.stderr
    assert "eigenface.png" in os.listdir()
