"""`PCA.fit` on a seeded random grid, against scikit-learn's fastest exact solver.

Any prefix of the grid is an unbiased sample of it, so ``--seconds`` may cut a run short.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench import data
from bench.calls import pca, solvers
from bench.cell import Cell, Options

_CELL_COUNT = 300
_SIDES = (100, 100_000)
_MAX_BYTES = 2e9
_QUICK_BYTES = 20e6
_VARIANCE_FRACTIONS = (0.5, 0.8, 0.9, 0.95, 0.99)
# float64 and float32 are the most common, so each is drawn as often as three other types.
_DTYPES = 3 * ["float64", "float32"] + [
    "float16",
    "uint8",
    "int8",
    "uint16",
    "int16",
    "int32",
    "int64",
]
# Under a time limit a cell gets this many operations for each second of it: a few percent.
_OPERATIONS_PER_SECOND = 1e9


def _draw_cell(rng: np.random.Generator, seed: int) -> Cell:
    def draw_log_uniform(low: float, high: float) -> int:
        return int(float(f"{low * (high / low) ** rng.random():.2g}"))

    n, d, dtype = draw_log_uniform(*_SIDES), draw_log_uniform(*_SIDES), str(rng.choice(_DTYPES))
    count = min(draw_log_uniform(1, min(n, d)), n, d)
    k = [count, count, None, float(rng.choice(_VARIANCE_FRACTIONS))][rng.integers(4)]
    is_isotropic = rng.random() < 1 / 3
    dataset = (
        data.make_low_rank(n, d, dtype, seed, 0, 1)
        if is_isotropic
        else data.make_synthetic(n, d, dtype, seed)
    )
    return pca.fit_against_solvers(dataset, k, solvers.EXACT)


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells; under a time limit, not those whose peers or oracle would exceed it."""
    rng = np.random.default_rng(options.seed)
    for cell in (_draw_cell(rng, options.seed) for _ in range(_CELL_COUNT)):
        n, d = cell.dataset.shape
        cost = max(n * d * min(n, d), solvers.estimate_cost(cell.contenders[1].min_work))
        if cell.dataset.nbytes <= _MAX_BYTES and cost <= _OPERATIONS_PER_SECOND * options.seconds:
            yield replace(cell, target=1, quick=cell.dataset.nbytes <= _QUICK_BYTES)
