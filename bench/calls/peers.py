"""The other libraries, behind scikit-learn's method names."""

from collections.abc import Callable
from functools import cache
from runpy import run_path
from typing import Any, Self

import numpy as np
import pandas as pd

from bench import machine
from bench.calls import baseline
from bench.cell import Contender, Options, Trial
from bench.data import Data

ORIGINAL_FILES = {"EigenFace": "eigenface.py", "LDA": "LDA.py"}


def make_original_contender(
    name: str, prepare: Callable[[Any, Data], Trial], options: Options, left_out: str = ""
) -> Contender:
    """Return an original class, loaded by path: gramian ships modules of the same names."""
    return Contender(
        "original",
        lambda data: prepare(run_path(options.originals / ORIGINAL_FILES[name])[name], data),
        left_out=left_out or ("" if options.originals else "needs --originals"),
    )


def make_labeled_frame(data: Data) -> pd.DataFrame:
    """Return the rows and labels as the class `LDA` takes them."""
    return pd.DataFrame(data.X).rename(columns=str).assign(Label=data.y)


@cache  # reuses one estimator, so that reading the thread count is not timed
def get_intelex_pca(k: int, solver: str) -> Any:
    """Return scikit-learn-intelex's PCA."""
    from sklearn.utils import extmath

    # scikit-learn-intelex 2026.2 imports this function, which scikit-learn 1.10 does not have.
    vars(extmath).setdefault("stable_cumsum", np.cumsum)
    from sklearnex.decomposition import PCA

    return PCA(k, svd_solver=solver, n_jobs=machine.get_thread_count())


@cache
def import_opencv() -> Any:
    """Return the module cv2, with the run's threads."""
    import cv2

    cv2.setNumThreads(machine.get_thread_count())
    return cv2


class Faiss:
    """faiss's PCAMatrix, fitted on all samples."""

    def __init__(self, k: int) -> None:
        import faiss

        faiss.omp_set_num_threads(machine.get_thread_count())
        self.faiss, self.k = faiss, k

    def fit(self, X: Any, _: Any) -> Self:
        self.model = self.faiss.PCAMatrix(X.shape[1], self.k)
        self.model.max_points_per_d = len(X)  # it subsamples to this many samples per feature
        self.model.train(np.ascontiguousarray(X, np.float32))
        self.explained_variance_ = self.faiss.vector_to_array(self.model.eigenvalues) / (len(X) - 1)
        return self

    def transform(self, X: Any) -> Any:
        return self.model.apply(np.ascontiguousarray(X, np.float32))


class OpenCVProjection(baseline.PCA):
    """OpenCV's PCAProject. Its own fit is slow, and gives float32 for all but float64 data."""

    def fit(self, X: Any, _: Any) -> Self:
        super().fit(X)
        dtype = np.float64 if X.dtype == np.float64 else np.float32
        self.mean, self.axes = self.mean[None].astype(dtype), self.axes.T.astype(dtype, order="C")
        self.project = import_opencv().PCAProject
        return self

    def transform(self, X: Any) -> Any:
        return self.project(X, self.mean, self.axes)
