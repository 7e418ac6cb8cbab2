"""The effects of importing gramian, each in a new interpreter."""

import os
import subprocess
import sys

import pytest

import gramian

OPTIONAL_MODULES = ["PIL", "dask", "matplotlib", "pandas", "scipy", "sklearn", "tqdm"]
# Installs a finder that makes every optional library appear to be missing.
HIDE_OPTIONAL_MODULES = f"""
import sys

class BlockingFinder:
    def find_spec(self, name, path=None, target=None):
        if name in {OPTIONAL_MODULES}:
            raise ModuleNotFoundError(f"No module named {{name!r}}", name=name)

sys.meta_path.insert(0, BlockingFinder())
"""


def run_python(code, *options, **variables):
    """The last line that the code prints, or that of its traceback."""
    overrides = {"GRAMIAN_KERNEL", "GRAMIAN_NUM_THREADS", "OMP_NUM_THREADS", "PYTHON_CPU_COUNT"}
    inherited = {name: value for name, value in os.environ.items() if name not in overrides}
    result = subprocess.run(
        [sys.executable, *options, "-c", code],
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    return (result.stderr if result.returncode else result.stdout).splitlines()[-1]


def get_info(key, *options, **variables):
    return run_python(f"import gramian; print(gramian.info()[{key!r}])", *options, **variables)


def test_import_loads_only_required_dependencies():
    code = """
import sys, numpy
initial_modules = set(sys.modules)
import gramian, eigenface
X = numpy.eye(3).tolist()
eigenface.EigenFace(1).fit(X).transform(X), gramian.center(X), gramian.gram(X)
gramian.scatter(X, ["a", "b", "a"]).total
loaded = {name.partition(".")[0] for name in set(sys.modules) - initial_modules}
print(sorted(loaded - sys.stdlib_module_names - {"numpy"}))
"""
    assert run_python(code) == "['eigenface', 'gramian', 'threadpoolctl']"


def test_core_works_without_optional_libraries():
    code = "from gramian import *; print(EigenFace(1).fit([[0, 0], [6, 8]]).eigvals.round(9))"
    assert run_python(HIDE_OPTIONAL_MODULES + code) == "[ 0. 50.]"


@pytest.mark.parametrize(
    "statement",
    [
        "from LDA import LDA",
        "from gramian import PCA",
        "from gramian import LinearDiscriminantAnalysis",
        "from gramian import images",
        "from gramian import load_images",
        "from gramian import plot",
    ],
)
def test_missing_library_error_names_extra(statement):
    assert 'pip install "gramian[all]"' in run_python(HIDE_OPTIONAL_MODULES + statement)


def test_images_module_is_an_attribute_and_needs_no_heic_plugin():
    code = """
import sys
sys.modules["pillow_heif"] = None
import gramian
print(gramian.images.find_images.__name__)
"""
    assert run_python(code) == "find_images"


def test_drop_in_modules_export_gramian_classes():
    from eigenface import EigenFace
    from LDA import LDA

    assert (EigenFace, LDA) == (gramian.EigenFace, gramian.LDA)


def test_dir_and_info_list_public_names():
    assert {"EigenFace", "LDA", "PCA", "center", "gram", "info", "scatter"} <= set(dir(gramian))
    assert not hasattr(gramian, "no_such_name")
    assert set(gramian.info()) == {"kernel", "kernels", "threads", "eigen", "version"}


def test_fastest_kernel_is_default():
    assert get_info("kernel") == gramian.info()["kernels"][0]


@pytest.mark.parametrize("kernel", gramian.info()["kernels"])
def test_kernel_variable_selects_kernel(kernel):
    assert get_info("kernel", GRAMIAN_KERNEL=kernel) == kernel


@pytest.mark.parametrize(
    "kernel",
    sorted({"avx2", "avx2vnni", "avx512", "neon", "typo"} - set(gramian.info()["kernels"])),
)
def test_unsupported_kernel_raises_import_error(kernel):
    message = get_info("kernel", GRAMIAN_KERNEL=kernel)
    assert message.startswith(f"ImportError: GRAMIAN_KERNEL={kernel!r}")
    assert "portable" in message


def test_environment_variables_set_thread_count():
    assert get_info("threads", GRAMIAN_NUM_THREADS="5", OMP_NUM_THREADS="1") == "5"
    assert get_info("threads", OMP_NUM_THREADS="1,4") == "1"
    assert get_info("threads", OMP_NUM_THREADS="9999") == get_info("threads")


def test_python_cpu_count_sets_default_thread_count():
    assert get_info("threads", PYTHON_CPU_COUNT="1") == "1"
    assert get_info("threads", "-X", "cpu_count=1") == "1"


# Python 3.14 accepts the option and imports eagerly.
@pytest.mark.parametrize("module", ["gramian", "eigenface"])
def test_lazy_imports_do_not_skip_thread_setup(module):
    code = f"""
import threadpoolctl
from {module} import EigenFace
EigenFace(1).fit([[0, 0], [6, 8]])
(pool,) = threadpoolctl.ThreadpoolController().select(user_api="gramian").info()
print(pool["num_threads"])
"""
    assert run_python(code, "-X", "lazy_imports=all", GRAMIAN_NUM_THREADS="3") == "3"


@pytest.mark.parametrize("count", ["0", "-2", "many"])
def test_invalid_thread_count_raises_import_error(count):
    assert "GRAMIAN_NUM_THREADS must be" in get_info("threads", GRAMIAN_NUM_THREADS=count)
