"""Arrays of over 2^31 elements give correct results, and oversized requests raise MemoryError."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian

pytestmark = pytest.mark.slow

# Untouched pages of np.zeros take no memory, so these arrays cost only the time to read them.
N_SAMPLES, N_FEATURES = 2**25 + 2**20, 64


@pytest.mark.parametrize(("dtype", "order"), [(np.uint8, "C"), (np.int16, "F")])
def test_pca_of_more_than_2_to_the_31_elements(dtype, order):
    X = np.zeros((N_SAMPLES, N_FEATURES), dtype, order)
    tail = np.random.default_rng(0).integers(0, 200, (5, N_FEATURES)) - 100 * (dtype == np.int16)
    X[-5:] = tail
    assert X.size > 2**31
    mean = tail.sum(axis=0) / N_SAMPLES
    expected = tail.T @ tail - N_SAMPLES * np.outer(mean, mean)

    model = gramian.PCA(1).fit(X)
    assert_allclose(model.singular_values_**2, np.linalg.eigvalsh(expected)[-1:], 1e-9)
    if dtype == np.uint8:
        assert_allclose(model.transform(X)[-5:], (tail - mean) @ model.components_.T, 1e-9)


def test_gram_of_more_than_2_to_the_31_features():
    X = np.zeros((1, 2**31 + 100), np.uint8)
    X[0, [0, -1]] = 3, 255
    assert_array_equal(gramian.gram(X, center=False), [[3**2 + 255**2]])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize(
    ("call", "size"),
    [
        ("gram(make_X(10**6, 10))", "8.0 TB"),
        ("scatter(make_X(10**6, 10**6))", "8.0 TB"),
        ("scatter(make_X(10**5, 10**6))", "1.6 TB"),
        ("scatter(make_X(10, 10**6)).within", "8.0 TB"),
        ("scatter(make_X(25_000, 25_000))", "5.0 GB"),
        ("center(make_X(10**9, 1000))", "8.0 TB"),
        ("PCA().fit(make_X(10**6, 10**6))", "8.0 TB"),
        ("PCA().fit(make_X(10**6, 10**7))", "8.0 TB"),
        ("PCA().partial_fit(make_X(10**5, 10**6))", "1.6 TB"),
        ("PCA(2).fit(np.eye(5)).transform(make_X(10**12, 5))", "16.0 TB"),
        ("EigenFace(2).fit(make_X(10**6, 10**6))", "8.0 TB"),
        ("LinearDiscriminantAnalysis().fit(make_X(10**6, 10**6), np.arange(10**6) % 2)", "8.0 TB"),
        ("LinearDiscriminantAnalysis().fit(make_X(10**6, 10**7), np.arange(10**6) % 2)", "8.0 TB"),
    ],
)
def test_memory_error_reports_required_size(call, size):
    script = f"""
import resource
import numpy as np
import gramian
resource.setrlimit(resource.RLIMIT_AS, (4 * 10**9, 4 * 10**9))
make_X = lambda *shape: np.broadcast_to(0.5, shape)
gramian.{call}
"""
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=60
    )
    last_line = result.stderr.splitlines()[-1]
    assert last_line.startswith("MemoryError")
    assert f"needs {size}" in last_line
