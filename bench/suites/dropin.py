"""The drop-in classes against the two original files, and the import time."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from bench import data
from bench.calls import dropin
from bench.cell import Cell, Options, Trial, wrap_gramian

_IMPORT = "import numpy, timeit; print(timeit.timeit('import gramian', 'gc.enable()', number=1))"


def _prepare_import(_: data.Data) -> Trial:
    return Trial(partial(subprocess.check_output, [sys.executable, "-c", _IMPORT]), seconds=float)


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells, with their targets."""
    synthetic = partial(data.make_synthetic, dtype="float64", seed=options.seed)
    faces = data.make_faces(options.data, options.seed)
    yield replace(dropin.eigenface(faces, 10, options), target=7)
    yield replace(dropin.eigenface(faces, 10, options, read_all=True), target=2)
    yield replace(dropin.eigenface(synthetic(400, 10304), 10, options), target=2.5)
    yield replace(dropin.eigenface(synthetic(1797, 64), 10, options), target=200)
    yield replace(dropin.lda("disc", synthetic(20_000, 64, classes=10), 9, options), target=100)
    interpreter = data.Dataset("a new interpreter, after NumPy", lambda: data.Data(None))
    yield Cell("import gramian", interpreter, [wrap_gramian(_prepare_import)], max_seconds=0.030)
