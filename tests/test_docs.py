"""Each page's Python examples run in order in one namespace, and its relative links resolve."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# The `test` extra installs these only on the Python versions and systems that they support.
OPTIONAL_MODULES = "anndata", "h5py", "onnxruntime", "skl2onnx"
MISSING_MODULES = {name for name in OPTIONAL_MODULES if not find_spec(name)}


def read_examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def find_missing_imports(code):
    return MISSING_MODULES.intersection(re.findall(r"^(?:import|from) (\w+)", code, re.MULTILINE))


def drop_unrunnable_code(example):
    """If the example imports a missing module, keep only its other imports, for later examples."""
    if not find_missing_imports(example):
        return example
    imports = re.findall(r"^(?:import|from) .*", example, re.MULTILINE)
    return "\n".join(line for line in imports if not find_missing_imports(line))


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if read_examples(page)])
def test_examples_run(name, tmp_path):
    examples = read_examples(PAGES[name])
    code = "\n".join(map(drop_unrunnable_code, examples))
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=300
    )
    assert result.returncode == 0, result.stderr
    if missing := find_missing_imports("\n".join(examples)):
        pytest.skip(f"the examples that import {', '.join(sorted(missing))} did not run")


@pytest.mark.parametrize("name", PAGES)
def test_relative_links_resolve(name):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", PAGES[name].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[name].parent / target).exists()] == []
