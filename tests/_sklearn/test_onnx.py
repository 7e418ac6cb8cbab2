"""Models exported with the converters of docs/onnx.md give gramian's results in onnxruntime."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine

from gramian import PCA, LinearDiscriminantAnalysis

onnxruntime = pytest.importorskip("onnxruntime")
skl2onnx = pytest.importorskip("skl2onnx")

X, y = load_wine(return_X_y=True)
X = X.astype(np.float32)


@pytest.fixture(scope="module", autouse=True)
def register_converters():
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text("utf-8")
    exec(re.search(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[1], {})


def run_exported(model, features, options=None):
    graph = skl2onnx.to_onnx(model, features[:1], options=options).SerializeToString()
    return onnxruntime.InferenceSession(graph).run(None, {"X": features})


@pytest.mark.parametrize("whiten", [False, True])
@pytest.mark.parametrize("scale", [False, True])
def test_exported_pca_matches_transform(scale, whiten):
    model = PCA(3, scale=scale, whiten=whiten).fit(X)
    expected = model.transform(X)
    (scores,) = run_exported(model, X)
    assert_allclose(scores, expected, atol=1e-5 * np.abs(expected).max())
    assert_array_equal(model.transform(X), expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_exported_lda_matches_predict_proba(n_classes):
    # The classes overlap in these features, so scaled log odds would change the probabilities.
    features = np.ascontiguousarray(X[:, :2])
    model = LinearDiscriminantAnalysis().fit(features, y % n_classes)
    labels, probabilities = run_exported(model, features, {"zipmap": False})
    assert_array_equal(labels, model.predict(features))
    assert_allclose(probabilities, model.predict_proba(features), atol=1e-5)
