"""Functional tests of the benchmark. None asserts a time."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux only"),
]

ROOT = Path(__file__).resolve().parent.parent
SMALLEST_CELL = "main: PCA.fit, k = 10 on 1797 x 64"

FAULTY_PEERS = """
import json, os, time
from bench import measure
from bench.cell import Cell, Contender, Options, Trial, Work, wrap_gramian
from bench.data import make_synthetic
from bench.runner import run_cell

measure.QUIET_SECONDS = 0

def prepare_sum(data):
    return Trial(data.X.sum, metrics=lambda _: {"rows": len(data.X)})

def oracle(data):
    expected = data.X.sum()
    return lambda result: float(abs(result - expected))

contenders = [
    Contender("overwrites", lambda data: Trial(lambda: data.X.fill(0), extract_result=None)),
    Contender("exits", lambda data: Trial(lambda: os._exit(3))),
    Contender("hangs", lambda data: Trial(lambda: time.sleep(1000))),
    Contender("raises", lambda data: Trial(lambda: 1 / 0)),
    Contender("absent", lambda data: __import__("no_such_library")),
    Contender("slow", lambda data: Trial(lambda: time.sleep(0.2), extract_result=None)),
    Contender("too_slow", prepare_sum, min_work=Work(5e9, "float64", 0)),
    wrap_gramian(prepare_sum),
]
cell = Cell("sum", make_synthetic(20, 3, "float64", 0), contenders, oracle)
print(json.dumps(run_cell(cell, Options(runs=3), limits={"float64": 1e9, "memory": 1e9})))
"""

# Each oracle's error on NumPy's SVD of the dense rows, by the small-data and large-data methods.
ORACLES = """
import json, numpy as np
from bench import counts, data, oracle

def compute_variances(X):
    return np.linalg.svdvals(X - X.mean(axis=0)) ** 2 / (len(X) - 1)

cells = counts.make_log_counts(300, 80, 0.1, 0).load()
words = counts.make_tf_idf(80, 300, 0.05, 0).load()
genotypes = counts.make_genotypes(60, 200, 0).load()
low_rank = data.make_low_rank(400, 300, "float64", 0, rank=15, noise=0.03).load()
variances = compute_variances(low_rank.X)
uncentered = oracle.make_relative_error(oracle.compute_sparse_eigenvalues(words.X, 5, center=False))
errors = [
    oracle.make_variance_error(cells, 5)(compute_variances(cells.X.toarray().astype(float))),
    uncentered(np.linalg.svdvals(words.X.toarray()) ** 2),
]
for oracle._MAX_SVD_OPERATIONS, oracle._MAX_DENSE_ORDER in [(1e9, 1000), (0, 1000), (0, 0)]:
    scaled = genotypes.X / np.where(genotypes.X.std(axis=0), genotypes.X.std(axis=0), 1)
    errors.append(oracle.make_variance_error(genotypes, 1, scale=True)(compute_variances(scaled)))
    errors += [oracle.make_variance_error(low_rank, k)(variances) for k in (3, 0.95)]
truncated = [oracle.make_variance_error(low_rank, 0.95)(variances[:count]) for count in (14, 15)]
print(json.dumps([errors, truncated, cells.X.nnz / (300 * 80)]))
"""


def run_python(*args):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")


def index_contenders(cell):
    return {contender["name"]: contender for contender in cell["contenders"]}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("bench") / "run.json"
    process = run_python("-m", "bench", "--quick", "--only", SMALLEST_CELL, "--json", path)
    assert process.returncode == 0, process.stdout + process.stderr
    return path


def test_smallest_cell_is_accurate_and_recorded(results):
    run = json.loads(results.read_text())
    (cell,) = run["suites"]["main"]["cells"]
    by_name = index_contenders(cell)
    for name in ("gramian", "scikit-learn covariance_eigh", "NumPy/SciPy"):
        assert by_name[name]["error"] < 1e-9
    assert by_name["original"]["note"] == "left out: needs --originals"

    peers = [entry["seconds"] for entry in by_name.values() if entry["role"] == "peer"]
    assert cell["ratio"] == min(filter(None, peers)) / by_name["gramian"]["seconds"]
    assert run["machine"]["gramian"]["kernel"] in run["machine"]["gramian"]["kernels"]
    assert set(run["limits"]) == {"float32", "float64", "memory"}


def test_publishing_rewrites_only_the_suite_that_ran(results, tmp_path):
    page = Path(shutil.copy(ROOT / "docs" / "benchmarks.md", tmp_path))

    def split_page():
        head, _, rest = page.read_text(encoding="utf-8").partition("<!-- begin main -->")
        region, _, tail = rest.partition("<!-- end main -->")
        return region, (head, tail)

    _, outside = split_page()
    process = run_python("-m", "bench", "--from", results, "--docs", tmp_path)
    assert process.returncode == 0, process.stderr
    region, outside_after = split_page()
    assert outside_after == outside
    assert "| PCA.fit, k = 10 | 1,797 x 64 float64 |" in region
    assert "The run had 1 of its " in region
    assert ">1x</text>" in (tmp_path / "benchmark.svg").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def faulty_peers():
    process = run_python("-c", FAULTY_PEERS)
    assert process.returncode == 0, process.stderr
    return index_contenders(json.loads(process.stdout))


def test_faulty_peer_does_not_affect_other_contenders(faulty_peers):
    assert faulty_peers["exits"]["note"] == "crashed: exit code 3"
    assert faulty_peers["hangs"]["note"].startswith("stopped after")
    assert faulty_peers["raises"]["note"].startswith("failed: ZeroDivisionError")
    assert faulty_peers["absent"]["note"] == "not installed: no_such_library"
    assert faulty_peers["gramian"]["error"] == 0
    assert faulty_peers["gramian"]["figures"] == {"rows": 20}


def test_only_competitive_contenders_are_rerun(faulty_peers):
    for name in ("gramian", "overwrites"):
        _, middle, _ = sorted(faulty_peers[name]["runs"])
        assert faulty_peers[name]["seconds"] == middle
    assert faulty_peers["slow"]["calls"] < 3
    assert "runs" not in faulty_peers["slow"]
    assert faulty_peers["too_slow"]["note"] == "left out: 5 s even at the machine's limits"


def test_oracles_agree_with_the_svd():
    process = run_python("-c", ORACLES)
    assert process.returncode == 0, process.stderr
    errors, (error_at_14, error_at_15), density = json.loads(process.stdout)
    assert max(errors) < 1e-8
    assert error_at_14 == 1
    assert error_at_15 < 1e-8
    assert density == pytest.approx(0.1, rel=0.1)


def test_unknown_cell_name_is_an_error():
    process = run_python("-m", "bench", "--only", "no such cell")
    assert process.returncode == 2
    assert "no suite or cell matches 'no such cell'" in process.stderr
