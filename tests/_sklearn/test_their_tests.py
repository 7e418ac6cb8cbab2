"""scikit-learn's own tests of the four classes, from its installed copy, run on gramian's classes.

This module is also the pytest plugin that substitutes the classes, in a subprocess.
"""

import fnmatch
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gramian

PACKAGE_BY_MODULE = {
    "test_pca": "decomposition.tests",
    "test_incremental_pca": "decomposition.tests",
    "test_truncated_svd": "decomposition.tests",
    "test_discriminant_analysis": "tests",
}
CLASS_NAMES = "PCA", "IncrementalPCA", "TruncatedSVD", "LinearDiscriminantAnalysis"

# The tests that fail, under the name that docs/scikit-learn.md gives to the difference.
DIFFERENCES = {
    "Solvers' limits": [
        "test_pca::test_sparse_pca_solver_error*",
        "test_pca::test_pca_validation*",
        "test_pca::test_n_components_none*arpack*",
        "test_pca::test_n_components_mle_error*",
        "test_pca::test_pca_svd_solver_auto*",
        "test_truncated_svd::test_too_many_components?arpack-55?",
        "test_discriminant_analysis::test_lda_predict",
        "test_discriminant_analysis::test_lda_transform",
    ],
    "Batches": [
        "test_incremental_pca::test_incremental_pca_sparse*",
        "test_incremental_pca::test_incremental_pca_validation",
        "test_incremental_pca::test_incremental_pca_set_params",
    ],
    "Whitened density": ["test_pca::test_pca_score[[]*"],
    "Ledoit-Wolf": ["test_discriminant_analysis::test_lda_ledoitwolf"],
    "No spread": ["test_discriminant_analysis::test_raises_value_error_on_same_number_of_*"],
}


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if not re.search("array_api|qda|one_sample_per", item.name)]
    for item in items:
        vars(item.module).update({name: getattr(gramian, name) for name in CLASS_NAMES})
        for difference, patterns in DIFFERENCES.items():
            if any(fnmatch.fnmatchcase(f"{item.path.stem}::{item.name}", p) for p in patterns):
                item.add_marker(pytest.mark.xfail(reason=difference, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module_names", "min_passed"),
    [(PACKAGE_BY_MODULE.keys() - {"test_truncated_svd"}, 405), ({"test_truncated_svd"}, 45)],
    ids=["PCA and LDA", "TruncatedSVD"],
)
def test_scikit_learn_suite_passes(module_names, min_passed, tmp_path):
    modules = [f"sklearn.{PACKAGE_BY_MODULE[name]}.{name}" for name in sorted(module_names)]
    command = [sys.executable, "-m", "pytest", "-q", "-p", Path(__file__).stem, "--pyargs"]
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    result = subprocess.run(
        [*command, "-p", "no:cacheprovider", *modules],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert result.returncode == 0, result.stdout[-5000:] + result.stderr
    assert int(re.findall(r"(\d+) passed", result.stdout)[-1]) >= min_passed


def test_each_difference_is_documented():
    page = (Path(__file__).parents[2] / "docs" / "scikit-learn.md").read_text("utf-8")
    assert [name for name in DIFFERENCES if f"| {name} |" not in page] == []
