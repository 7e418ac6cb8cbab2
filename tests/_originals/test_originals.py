"""Comparisons with the two original modules, and on AT&T faces (Olivetti Research Laboratory)."""

import ast
import importlib.util
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian
from reference import original_lda
from reference.original_lda import align_signs, make_four_class_data
from reference.scatter import assert_close


def import_original(shared, name):
    spec = importlib.util.spec_from_file_location(name, shared / "originals" / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    exec(spec.loader.source_to_code(spec.loader.get_source(name), spec.origin), vars(module))
    return module


def pickle_with_module(module, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, module.__name__, module)
        return pickle.dumps(model)


@pytest.fixture(scope="module")
def faces(shared):
    return np.load(shared / "data" / "att_faces.npy")["input"]


def test_att_faces_spectrum_matches_known_values(faces, backend):
    eigenvalues = gramian.EigenFace(10).fit(faces).eigvals[::-1]
    variance_fractions = np.cumsum(eigenvalues) / eigenvalues.sum()
    assert f"{variance_fractions[9]:.2%}" == "59.95%"
    assert_allclose(eigenvalues[:3], [1.12674012e9, 8.25826045e8, 4.37721410e8], rtol=5e-9)
    assert_allclose(eigenvalues.sum(), 6398460663.535, rtol=1e-12)
    assert np.count_nonzero(eigenvalues) == 399
    assert list(np.searchsorted(variance_fractions, [0.8, 0.9, 0.95, 0.99]) + 1) == [
        44,
        111,
        190,
        325,
    ]


@pytest.mark.slow
def test_eigenface_matches_original(shared, faces):
    model = gramian.EigenFace(10).fit(faces)
    original_model = import_original(shared, "eigenface").EigenFace(10)
    original_model.fit(faces)
    expected = original_model.transform(faces).T
    assert_close(align_signs(model.transform(faces).T, expected), expected, 1e-10)
    assert_close(model.centroid, original_model.centroid, 1e-15)
    assert_close(model.eigvals, original_model.eigvals, 1e-13)
    expected = original_model.eigvecs.T[1:]  # eigenvector 0 is beyond the rank
    assert_close(align_signs(model.eigvecs.T[1:], expected), expected, 1e-8)


def test_eigenface_pickled_by_original_loads(shared, faces):
    module = import_original(shared, "eigenface")
    original_model = module.EigenFace(5)
    original_model.fit(faces[:30])
    model = pickle.loads(pickle_with_module(module, original_model))
    assert type(model) is gramian.EigenFace
    assert_close(model.transform(faces[30:50]), original_model.transform(faces[30:50]), 1e-13)


def test_original_script_runs_with_gramian_eigenface(shared, tmp_path):
    script = ast.parse((shared / "originals" / "eigenface.py").read_text())
    (class_index,) = (i for i, node in enumerate(script.body) if isinstance(node, ast.ClassDef))
    script.body[class_index : class_index + 1] = ast.parse("from eigenface import EigenFace").body
    shutil.copy(shared / "data" / "att_faces.npy", tmp_path)
    stdout = subprocess.check_output(
        [sys.executable, "-c", ast.unparse(script)],
        cwd=tmp_path,
        env=os.environ | {"MPLBACKEND": "Agg"},
        text=True,
    )
    assert "59.95% of the variance is kept with 10 components" in stdout
    image_names = {path.name for path in tmp_path.glob("*.png")}
    assert image_names == {"eigenface.png", "eigenface_samples_1st.png"}


def test_lda_differs_from_original_only_by_two_known_bugs(shared):
    X, y = make_four_class_data()
    frame = pd.DataFrame(X).assign(Label=y)
    model, original_model = gramian.LDA(frame, 3), import_original(shared, "LDA").LDA(frame, 3)
    assert model.size == original_model.size
    pd.testing.assert_frame_equal(model.mean_vectors, original_model.mean_vectors, rtol=1e-13)
    assert_close(model.b_scatter(), original_model.b_scatter(), 1e-13)
    assert_close(
        original_lda.compute_within_scatter(X, y, running_sums=True),
        original_model.w_scatter(),
        1e-13,
    )
    with_bugs = original_lda.compute_discriminants(
        X, y, 3, running_sums=True, rows_for_columns=True
    )
    assert_close(with_bugs, original_model.disc(), 1e-9)
    without_bugs = original_lda.compute_discriminants(X, y, 3)
    assert_close(align_signs(model.disc(), without_bugs), without_bugs, 1e-9)


def test_lda_pickled_by_original_loads(shared):
    X, y = make_four_class_data()
    module = import_original(shared, "LDA")
    model = pickle.loads(pickle_with_module(module, module.LDA(pd.DataFrame(X).assign(Label=y), 2)))
    expected = original_lda.compute_discriminants(X, y, 2)
    assert_close(align_signs(model.disc(), expected), expected, 1e-9)
