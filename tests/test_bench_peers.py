"""Every peer library of the benchmark runs. The benchmark itself only prints a peer's failure."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the benchmark runs on Linux only"),
]

ROOT = Path(__file__).parents[1]
# For each cell: the modules that it needs, and the start of the name of each one's contender.
PEERS_BY_CELL = {
    "main: PCA.fit, k = 10 on 1797 x 64": {
        "sklearnex": "intelex",
        "faiss": "faiss",
        "mlpack": "mlpack",
        "cv2": "OpenCV",
    },
    "main: PCA.transform, k = 64 on one row": {
        "sklearnex": "intelex",
        "faiss": "faiss",
        "cv2": "OpenCV",
    },
    "wide: PCA.fit, k = 20 on sparse 20000 x 1000 float32": {"scranpy": "scranpy"},
    "large: PCA.fit, k = 32, Dask cluster": {"dask_ml": "dask-ml"},
    "faces: FaceRecognizer.fit": {"cv2": "OpenCV"},
}


@pytest.mark.parametrize("cell_pattern", PEERS_BY_CELL)
def test_installed_peers_run(cell_pattern, tmp_path):
    peers = [name for module, name in PEERS_BY_CELL[cell_pattern].items() if find_spec(module)]
    if not peers:
        pytest.skip("the bench extra is not installed")
    path = tmp_path / "run.json"
    command = [sys.executable, "-m", "bench", "--quick", "--only", cell_pattern, "--json", path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stdout + result.stderr

    (suite,) = json.loads(path.read_text())["suites"].values()
    for peer in peers:
        notes = [
            contender["note"]
            for contender in suite["cells"][0]["contenders"]
            if contender["name"].startswith(peer)
        ]
        assert notes, f"{peer} is not a contender"
        # The benchmark stops a peer that is much slower than another, which is not a failure.
        assert all(not note or note.startswith("stopped after") for note in notes), (peer, notes)
