import io
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gramian
from reference.faces import fisher_distances, synthetic_faces

# The files in samples/ hold the models of `make_fitted_model`. Never regenerate them.
SAMPLES_DIRECTORY = Path(__file__).parent / "samples"
FACES = synthetic_faces(3, 6)
IMAGES, PROBES = FACES[:, :5].reshape(15, 12, 10), FACES[:, 5]
LABELS = np.repeat(["Ana", "Bo", "Éa"], 5)
TABLE = pd.DataFrame(IMAGES[:, 0, :4].astype(float), columns=["a", "b", "c", "δ"])
MODEL_KINDS = ["pca", "lda", "eigenface", "fisher", "eigen"]
MUTATION_COUNT = int(os.environ.get("GRAMIAN_MUTATIONS", "60"))


def make_fitted_model(kind, dtype=float):
    if kind in ("fisher", "eigen"):
        return gramian.FaceRecognizer(kind, 2, 500.0 if kind == "eigen" else 0.5).fit(
            IMAGES, LABELS
        )
    if kind == "lda":
        return gramian.LinearDiscriminantAnalysis().fit(TABLE.astype(dtype), LABELS)
    return (gramian.PCA if kind == "pca" else gramian.EigenFace)(2).fit(TABLE.astype(dtype))


def collect_results(model, dtype=float):
    if isinstance(model, gramian.FaceRecognizer):
        arrays = [*model.search(PROBES, 3), model.transform(PROBES), model.predict(PROBES)]
    else:
        methods = ["transform", "predict", "predict_proba", "score_samples"]
        arrays = [getattr(model, m)(TABLE.astype(dtype)) for m in methods if hasattr(model, m)]
        arrays += [model.inverse_transform(arrays[0])] if hasattr(model, "score") else []
    arrays += [value for name, value in sorted(vars(model).items()) if name.endswith("_")]
    return [(np.asarray(a).dtype, np.asarray(a).tolist()) for a in arrays]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def save_and_load(model, path):
    gramian.save(model, path)
    return gramian.load(path)


@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_loaded_model_results_are_bit_identical(kind, dtype, path):
    model = make_fitted_model(kind, dtype)
    before = collect_results(model, dtype)
    loaded = save_and_load(model, path)
    assert collect_results(loaded, dtype) == before
    assert vars(loaded).keys() == vars(model).keys()


def test_version_1_files_give_the_known_results():
    pca, lda, eigenface, fisher, eigen = (
        gramian.load(SAMPLES_DIRECTORY / f"{k}_v1.npz") for k in MODEL_KINDS
    )
    scores = abs(PCA(2, svd_solver="full").fit_transform(TABLE))
    np.testing.assert_allclose(abs(pca.transform(TABLE)), scores)
    np.testing.assert_allclose(abs(eigenface.transform(TABLE.to_numpy()))[:, ::-1], scores)
    expected = LinearDiscriminantAnalysis(solver="eigen").fit(TABLE, LABELS).predict_proba(TABLE)
    np.testing.assert_allclose(lda.predict_proba(TABLE), expected, atol=1e-9)
    assert lda.feature_names_in_.tolist() == ["a", "b", "c", "δ"]
    expected = fisher_distances(IMAGES, LABELS, PROBES).min(1)
    np.testing.assert_allclose(fisher.search(PROBES).distances[:, 0], expected, atol=1e-5)
    assert fisher.predict(PROBES).tolist() == eigen.predict(PROBES).tolist() == ["Ana", "Bo", "Éa"]
    expected_variances = PCA(2).fit(pd.concat([TABLE, TABLE + 1])).explained_variance_
    np.testing.assert_allclose(pca.partial_fit(TABLE + 1).explained_variance_, expected_variances)


@pytest.mark.parametrize("kind", ["pca", "lda"])
def test_partial_fit_continues_after_loading(kind, path):
    full_model = make_fitted_model(kind)
    model = type(full_model)(**full_model.get_params())
    for batch in (slice(0, 1), slice(1, 7), slice(7, 15)):
        model = save_and_load(model.partial_fit(TABLE[batch], LABELS[batch]), path)
    np.testing.assert_allclose(model.transform(TABLE), full_model.transform(TABLE))


@pytest.mark.parametrize("labels", [LABELS.astype(object), [(n, 1) for n in LABELS], LABELS > "B"])
def test_labels_and_calibration_round_trip(labels, path):
    model = gramian.FaceRecognizer().fit(IMAGES, labels)
    model.calibrate(synthetic_faces(20, 1, seed=1)[:, 0]).set_output(transform="pandas")
    loaded = save_and_load(model, path)
    assert (collect_results(loaded), loaded.threshold_) == (
        collect_results(model),
        model.threshold_,
    )
    assert isinstance(loaded.transform(PROBES), pd.DataFrame)


def test_loading_eigenface_imports_only_numpy(path):
    code = "import sys, gramian as g; g.save(g.load(sys.argv[1]), sys.argv[2]); print(*sys.modules)"
    command = [sys.executable, "-c", code, SAMPLES_DIRECTORY / "eigenface_v1.npz", path]
    loaded = subprocess.check_output(command, text=True).split()
    assert not {"sklearn", "scipy", "pandas", "PIL"} & set(loaded)


def test_failed_save_preserves_existing_file(path, monkeypatch):
    (default_mode_file := path.with_name("usual")).touch()
    gramian.save(make_fitted_model("pca"), path)
    assert path.stat().st_mode == default_mode_file.stat().st_mode
    original_bytes = path.read_bytes()

    def raise_disk_full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    for model, message in [
        (make_fitted_model("lda"), "No space"),
        (gramian.PCA(), "fit"),
        (PCA(), "sklearn"),
    ]:
        with pytest.raises((OSError, TypeError, ValueError), match=message):
            gramian.save(model, path)
    assert (path.read_bytes(), set(path.parent.iterdir())) == (
        original_bytes,
        {path, default_mode_file},
    )


@pytest.mark.skipif(os.name == "nt", reason="Windows has no file modes")
@pytest.mark.parametrize("kind", ["eigenface", "fisher", "eigen"])
def test_face_model_file_mode_is_owner_only_unless_group_shared(kind, path):
    gramian.save(make_fitted_model(kind), path)
    assert path.stat().st_mode & 0o777 == 0o600
    for before, after in (0o644, 0o600), (0o640, 0o640):
        path.chmod(before)
        gramian.save(make_fitted_model(kind), path)
        assert path.stat().st_mode & 0o777 == after


def test_version_1_recognizer_can_be_extended_and_saved(path):
    model = gramian.load(
        SAMPLES_DIRECTORY / "fisher_v1.npz"
    )  # fit would reject its threshold of 500
    new_faces = synthetic_faces(21, 1, seed=1)[:, 0]
    model = save_and_load(model.enroll(new_faces[0], "Zed"), path).calibrate(new_faces[1:])
    assert model.predict(new_faces[:2]).tolist() == ["Zed", None]


def write_modified_sample(kind, path, modify_fields):
    with np.load(SAMPLES_DIRECTORY / f"{kind}_v1.npz") as file:
        fields = dict(file)
    fields = json.loads(fields.pop("header").item()) | fields
    modify_fields(fields)
    arrays = {name: fields.pop(name) for name in list(fields) if hasattr(fields[name], "shape")}
    with open(path, "wb") as file:
        np.savez(file, header=json.dumps(fields).encode(), **arrays)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 4}, "newer"),
        ({"format": "other"}, "not a gramian model"),
        ({"mean": np.zeros(7)}, "inconsistent"),
        ({"mean": np.full(120, np.nan)}, "NaN"),
        ({"owners": np.arange(15)}, "inconsistent"),
        ({"classes": np.array([{}, {}, {}])}, "pickle"),
    ],
)
def test_invalid_file_error_reports_cause(changes, message, path):
    write_modified_sample("fisher", path, lambda fields: fields.update(changes))
    with pytest.raises(ValueError, match=f"model: .*{message}"):
        gramian.load(path)


def test_array_header_declaring_terabytes_raises(path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    np.lib.format.write_array_header_1_0(header_buffer := io.BytesIO(), header)
    gramian.save(make_fitted_model("pca"), path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("more.npy", header_buffer.getvalue())
    with pytest.raises(MemoryError, match=r"8\.0 TB"):
        gramian.load(path)


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_corrupted_file_raises_or_loads_unchanged(kind, path):
    rng, source = np.random.default_rng(0), SAMPLES_DIRECTORY / f"{kind}_v1.npz"
    expected, error_count = collect_results(gramian.load(source)), 0
    for trial in range(MUTATION_COUNT):
        data = np.fromfile(source, np.uint8)
        data[rng.integers(len(data), size=2)] = rng.integers(256, size=2)
        data[: rng.integers(len(data)) if trial % 4 == 0 else None].tofile(path)
        try:
            model = gramian.load(path)
        except ValueError:
            error_count += 1
        else:
            assert collect_results(model) == expected
    assert error_count > MUTATION_COUNT / 2


@pytest.mark.parametrize("kind", MODEL_KINDS)
def test_missing_field_raises(kind, path):
    names = []
    write_modified_sample(kind, path, names.extend)
    for name in names:
        write_modified_sample(kind, path, lambda fields, name=name: fields.pop(name))
        with pytest.raises(ValueError, match="cannot load"):
            gramian.load(path)
