"""Dask's expression arrays, which must be enabled before dask.array is imported."""

import subprocess
import sys

import pytest

SCRIPT = """
import dask
dask.config.set({"array.query-planning": True})
import dask.array as da, numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
import gramian

X, y = np.random.default_rng(0).normal(size=(100, 4)), np.arange(100) % 3
samples, labels = da.from_array(X / 2, (30, 2)) * 2, da.from_array(y, 40)
assert hasattr(samples, "expr")
assert np.allclose(gramian.scatter(samples, labels).total, 99 * np.cov(X.T))
model = gramian.LinearDiscriminantAnalysis().fit(samples, labels)
reference = LinearDiscriminantAnalysis().fit(X, y)
assert model.score(samples, labels) == reference.score(X, y)
assert np.allclose(model.predict_proba(samples).compute(), reference.predict_proba(X))
assert (model.predict(samples).compute() == reference.predict(X)).all()
wide_variances = gramian.PCA(2).fit(samples.T).explained_variance_
assert np.allclose(wide_variances, np.linalg.eigvalsh(np.cov(X))[:-3:-1])
"""


@pytest.mark.slow
def test_expression_arrays_match_in_memory_results():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
