import json
import os
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

import gramian
from gramian.cli import info
from reference.faces import synthetic_faces

IMAGES = np.random.default_rng(0).integers(0, 256, (12, 6, 4), np.uint8)
ROWS = IMAGES.reshape(12, -1)
FIGURE_NAMES = ["eigenface.png", "eigenface_samples_1st.png"]


def run_python(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, *arguments], text=True, timeout=120, **options)


def format_expected_variance(rows, k):
    eigenvalues = np.linalg.svd(rows - rows.mean(0), compute_uv=False) ** 2
    percent = 100 * eigenvalues[:k].sum() / eigenvalues.sum()
    return f"{percent:.2f}% of the variance is kept with {k} comp"


def make_records(**fields):
    return np.rec.fromarrays(
        list(fields.values()), [(name, a.dtype, a.shape[1:]) for name, a in fields.items()]
    )


def save_directory(name):
    for index, image in enumerate(IMAGES):
        path = Path(name, ["$x$", "_a"][index % 2], f"{index}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)


@pytest.mark.parametrize("name", ["att_faces.npy", "att_faces"])
def test_att_faces_match_published_explained_variance(run_ok, shared, name):
    out = run_ok("eigenfaces", shared / "data" / name)
    assert "59.95% of the variance is kept with 10 components" in out.splitlines()
    assert "400 images of 112x92" in out


def test_eigenfaces_defaults_to_digits_and_needs_no_display():
    environment = {**os.environ, "DISPLAY": "", "WAYLAND_DISPLAY": "", "MPLBACKEND": "TkAgg"}
    process = run_python("-m", "gramian", "eigenfaces", "-o", "new/folder", env=environment)
    assert process.returncode == 0, process.stderr
    assert format_expected_variance(load_digits().data, 10) in process.stdout
    assert f"{gramian.info()['kernel']} kernel" in process.stdout
    for name in FIGURE_NAMES:
        assert f"Wrote {Path('new/folder', name)}" in process.stdout
        with Image.open(f"new/folder/{name}") as image:
            assert image.convert("L").getextrema() == (0, 255)


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (IMAGES, []),
        (np.asfortranarray(IMAGES / 255), ["--shape", "6x4"]),
        (IMAGES[..., None], []),
        (np.stack([IMAGES] * 3, -1), []),
        (ROWS, ["--shape", "6x4"]),
        (make_records(input=ROWS, label=np.arange(12) % 3), ["--shape", "6x4"]),
    ],
)
def test_eigenfaces_accepts_all_array_layouts(run_ok, array, options):
    np.save("a.npy", array)
    out = run_ok("eigenfaces", "a.npy", "-k", 3, *options)
    assert format_expected_variance(ROWS, 3) in out
    assert "12 images of 6x4" in out


def test_eigenfaces_infers_square_shape_with_one_component(run_ok):
    np.save("a.npy", ROWS[:, :16])
    assert "12 images of 4x4" in run_ok("eigenfaces", "a.npy", "-k", 1)
    assert sorted(os.listdir()) == ["a.npy", *FIGURE_NAMES]


def test_eigenfaces_reads_and_resizes_directory(run_ok):
    save_directory("faces")
    assert format_expected_variance(ROWS, 2) in run_ok("eigenfaces", "faces", "-k", 2)
    assert "12 images of 3x2" in run_ok("eigenfaces", "faces", "-k", 2, "--shape", "3x2")


def test_output_directory_inside_input_is_rejected(run_failing):
    save_directory("faces")
    assert "-o" in run_failing("eigenfaces", ".")
    assert "-o" in run_failing("eigenfaces", "faces", "-o", "faces/out")
    assert not list(Path().rglob("eigenface*"))


@pytest.mark.parametrize(
    ("array", "options", "message"),
    [
        (ROWS, [], "--shape"),
        (ROWS, ["--shape", "5x5"], "24 pixels"),
        (IMAGES, ["--shape", "4x6"], "are 6x4"),
        (IMAGES, ["-k", "13"], "at most 12"),
        (IMAGES, ["-k", "0"], "positive integer"),
        (IMAGES, ["--shape", "6"], "HEIGHTxWIDTH"),
        (IMAGES, ["-o", __file__], Path(__file__).name),
        (IMAGES[:1], [], "differ"),
        (IMAGES * 0, [], "differ"),
        (IMAGES[:0], [], "shape (0, 6, 4)"),
        (ROWS[0], [], "shape (24,)"),
        (np.where(IMAGES > 250, np.nan, IMAGES), [], "NaN"),
        (IMAGES * 1j, [], "complex"),
        (make_records(pixels=ROWS), [], "only pixels"),
    ],
)
def test_invalid_array_or_option_fails_without_output(run_failing, array, options, message):
    np.save("a.npy", array)
    assert message in run_failing("eigenfaces", "a.npy", *options)
    assert os.listdir() == ["a.npy"]


class CreatesDirectoryWhenUnpickled:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_non_numeric_files_fail_without_unpickling(run_failing):
    np.save("pickle.npy", np.array([CreatesDirectoryWhenUnpickled()]))
    np.savez("zipped.npz", IMAGES)
    np.save("cut.npy", IMAGES)
    os.truncate("cut.npy", 200)
    Path("empty.npy").touch()
    if os.name == "posix":
        os.mkfifo("pipe.npy")
    for name in [*os.listdir(), "absent.npy"]:
        assert name in run_failing("eigenfaces", name)
    assert not Path("unpickled").exists()


@pytest.mark.posix("file names with control characters")
def test_control_characters_in_names_are_escaped(run_failing, run_ok):
    name, escaped = "é\x1b[2J\n\x9b\u202e", r"é\x1b[2J\n\x9b\u202e"
    assert escaped in run_failing("eigenfaces", name)
    assert escaped in run_failing("info", name)
    save_directory(name)
    assert run_ok("eigenfaces", name, "-o", f"{name}.out").count(escaped) == 3


def test_info_prints_every_entry(run_ok):
    lines = dict(line.split(": ") for line in run_ok("info").splitlines())
    assert lines.keys() == gramian.info().keys()
    assert lines["kernel"] in lines["kernels"].split(", ")


def test_missing_command_suggests_help(run_failing):
    assert "gramian --help" in run_failing()


@pytest.mark.parametrize("command", [[], ["eigenfaces"]])
def test_help_loads_no_heavy_library(command):
    process = run_python("-X", "importtime", "-m", "gramian", *command, "--help")
    loaded = {line.split("|")[-1].strip() for line in process.stderr.splitlines()}
    assert (process.returncode, process.stdout[:14]) == (0, "usage: gramian")
    assert "argparse" in loaded
    assert not loaded & {"matplotlib", "PIL", "sklearn", "scipy", "pandas", "tqdm"}


@pytest.mark.parametrize("library", ["matplotlib", "PIL", "sklearn", "tqdm"])
def test_missing_dependency_error_names_the_extra(library):
    block_import = f"import sys; sys.modules['{library}'] = None"
    process = run_python(
        "-c", f"{block_import}; from gramian.cli import main; sys.exit(main(['eigenfaces']))"
    )
    assert (process.returncode, process.stderr.count("\n")) == (1, 1)
    assert 'pip install "gramian[all]"' in process.stderr


@pytest.mark.parametrize(
    ("error", "message"), [(KeyboardInterrupt, "interrupted"), (MemoryError, "out of memory")]
)
def test_failure_is_one_line_even_after_a_warning(run_failing, monkeypatch, error, message):
    def run(args):
        warnings.simplefilter("always")
        warnings.warn("unrelated warning", stacklevel=1)
        raise error

    monkeypatch.setattr(info, "run", run)
    assert message in run_failing("info")


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_broken_pipe_exits_with_status_141(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    environment = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    process = run_python("-m", "gramian", "info", stdout=writer, env=environment)
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, "gramian: error: Broken pipe\n")


@pytest.fixture
def saved_faces():
    faces = synthetic_faces(8)
    for subject, images in enumerate(faces):
        directory = Path("people" if subject < 4 else "strangers") / f"p{subject}"
        directory.mkdir(parents=True)
        for index, image in enumerate(images):
            Image.fromarray(image).save(directory / f"{index}.png")
    return faces


@pytest.mark.parametrize(("encoding", "expected"), [("utf-8", "Zoë李"), ("cp1252", r"Zoë\u674e")])
def test_non_ascii_names_survive_model_overwrite_and_redirected_output(
    saved_faces, run_ok, encoding, expected
):
    run_ok("train", "strangers", "-o", "模型.npz")
    Path("people/p1").rename("people/Zoë李")
    run_ok("train", "people", "-o", "模型.npz")
    Image.fromarray(saved_faces[1, 0]).save("Ольга.png")
    environment = {**os.environ, "PYTHONIOENCODING": encoding}
    with open("out.txt", "wb") as file:
        arguments = "-m", "gramian", "identify", "模型.npz", "Ольга.png"
        process = run_python(*arguments, stdout=file, env=environment)
    assert (process.returncode, process.stderr) == (0, "")
    assert expected in Path("out.txt").read_text(encoding)


def test_identify_accepts_genuine_and_rejects_impostor_after_train(saved_faces, run_ok):
    out = run_ok("train", "people", "-o", "m.npz", "--strangers", "strangers")
    assert "20 images of 12x10, 4 people, 3 components" in out
    Image.fromarray(saved_faces[2, 0].repeat(3, 0).repeat(3, 1)).save("large.png")
    probes = ["people/p1/0.png", "strangers/p5/0.png", "large.png"]
    genuine, impostor, _ = run_ok("identify", "m.npz", *probes).splitlines()
    assert genuine.startswith("people/p1/0.png: p1 (")
    assert impostor.startswith("strangers/p5/0.png: unknown; nearest: p")
    results = json.loads(run_ok("identify", "m.npz", *probes, "--top", 3, "--json"))
    assert [result["label"] for result in results[:2]] == ["p1", None]
    assert (len(results[2]["matches"]), results[2]["matches"][0]["label"]) == (3, "p2")


def test_identify_accepts_model_fitted_on_unit_scale(saved_faces, run_ok):
    gramian.save(gramian.FaceRecognizer("eigen").fit(saved_faces[:, 0] / 255, range(8)), "m.npz")
    assert run_ok("identify", "m.npz", "people/p3/1.png").startswith("people/p3/1.png: 3 (")


def test_face_commands_fail_in_one_line(saved_faces, run_ok, run_failing):
    run_ok("train", "people", "-o", "m.npz")
    Image.fromarray(saved_faces[0, 0].T).save("turned.png")
    assert "aspect ratio" in run_failing("identify", "m.npz", "turned.png")
    assert "not a gramian model" in run_failing("identify", "turned.png", "turned.png")
    assert "one subject" in run_failing("train", "people/p0", "-o", "m.npz")
    assert str(Path("absent/m.npz")) in run_failing("train", "people", "-o", "absent/m.npz")


def test_evaluate_reports_mislabeled_image_and_skips_duplicates(saved_faces, run_ok):
    Path("people/p0/0.png").rename("people/p1/misfiled.png")
    Image.fromarray(saved_faces[2, 0]).save("people/p2/copy.png")
    out = run_ok("evaluate", "people", "--method", "eigen")
    assert "p1 taken for p0: 1 time" in out
    assert "copy of another: 1 image" in out
    assert " of 20)" in out
