"""scikit-learn's PCA solvers, and a lower bound on the work of each.

The runner skips a peer whose minimum work, at the machine's peak rates, takes longer than
another peer's whole call. So these counts are underestimates.
"""

from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.calls.common import time_fit
from bench.cell import Contender, Work
from bench.data import Dataset

EXACT = ("covariance_eigh", "arpack", "full")
ALL = (*EXACT, "randomized")


def estimate_min_work(solver: str, dataset: Dataset, k: Any = 0) -> Work:
    """Return a lower bound on a solver's work. The solver "gram" takes the n x n product."""
    n, d = dataset.shape
    dtype = "float32" if dataset.dtype == "float32" else "float64"  # all else is converted
    entries = n * d * dataset.density
    operations, passes = 0, 1
    if solver in ("covariance_eigh", "gram"):
        # The product, then 4/3 m^3 each to reduce and to divide and conquer, and 2 m^3 to go back.
        order = n if solver == "gram" else d
        operations = entries * order * dataset.density + 14 / 3 * order**3
    elif solver == "full":  # a QR factorization, its Q, and Q times the vectors
        operations = 5 * entries * min(n, d)
    elif solver == "arpack":  # it fills a basis of this size at least once: two passes per vector
        passes = 2 * min(max(2 * k + 1, 20), n, d)
    else:  # 7 or 4 power iterations on k + 10 vectors, at two passes each, and two passes more
        passes = 16 if k < 0.1 * min(n, d) else 10
        operations = 2 * entries * (k + 10) * passes
    return Work(operations, dtype, passes * entries * np.dtype(dtype).itemsize)


def estimate_cost(work: Work) -> float:
    """Return the work in operations, with a byte from memory counted as ten."""
    return work.operations + 10 * work.bytes_moved


def make_contenders(
    dataset: Dataset, k: float | None, solvers: tuple[str, ...] = ALL, scale: bool = False
) -> list[Contender]:
    """Return those of `solvers` that take `k`, the likely fastest first."""

    def make_contender(solver: str) -> Contender:
        factory = partial(PCA, k, svd_solver=solver, random_state=0)
        min_work = estimate_min_work(solver, dataset, k)
        prepare = time_fit(factory, lambda pca: pca.explained_variance_)
        if scale:
            prepare = time_fit(
                lambda: make_pipeline(StandardScaler(), factory()),
                lambda pipeline: pipeline[-1].explained_variance_,
            )
        return Contender(
            f"{'pipeline' if scale else 'scikit-learn'} {solver}", prepare, min_work=min_work
        )

    partial_spectrum = isinstance(k, int) and k < min(dataset.shape)
    applicable = [
        entry for entry in solvers if partial_spectrum or entry in ("covariance_eigh", "full")
    ]
    return sorted(map(make_contender, applicable), key=lambda entry: estimate_cost(entry.min_work))
