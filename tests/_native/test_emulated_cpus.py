"""The installed package on older x86-64 CPUs, under qemu-user."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64"
)

PARITY_SCRIPT = """
import numpy as np
import gramian

rng = np.random.default_rng(0)
for dtype, tolerance in [("u1", 1e-13), ("f4", 1e-6), ("f8", 1e-13)]:
    for shape in [(300, 53), (53, 530)]:
        for order in "CF":
            X = (255 * rng.random(shape)).astype(dtype, order=order)
            Z = X - X.mean(axis=0, dtype=float)
            model = gramian.EigenFace(3).fit(X)
            for actual, expected, max_error in [
                (gramian.gram(X), Z @ Z.T, tolerance),
                (gramian.scatter(X, np.arange(len(X)) % 3).total, Z.T @ Z, tolerance),
                (model.eigvals, np.linalg.eigvalsh(Z @ Z.T), 10 * tolerance),
                (model.transform(X), Z @ model.eigvecs[:, -3:], 10 * tolerance),
            ]:
                assert np.linalg.norm(actual - expected) <= max_error * np.linalg.norm(expected)
print(gramian.info()["kernel"])
"""


def run_emulated(cpu, code, kernel=""):
    command = ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", code]
    environment = os.environ | {"GRAMIAN_KERNEL": kernel, "OPENBLAS_CORETYPE": cpu}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize(("cpu", "kernel"), [("Haswell", "avx2"), ("Nehalem", "portable")])
def test_fastest_supported_kernel_matches_numpy(cpu, kernel):
    result = run_emulated(cpu, PARITY_SCRIPT)
    assert (result.returncode, result.stdout.strip()) == (0, kernel), result.stderr


@pytest.mark.parametrize(("cpu", "kernel"), [("Haswell", "avx512"), ("Nehalem", "avx2")])
def test_unsupported_kernel_raises_import_error(cpu, kernel):
    result = run_emulated(cpu, "import gramian", kernel)
    assert result.returncode == 1
    assert f"ImportError: GRAMIAN_KERNEL='{kernel}' is not a kernel" in result.stderr
