"""The two drop-in classes, against the originals: the same lines run on either class."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import eigh, svd

import gramian
from bench import oracle
from bench.calls.common import estimate_product_work
from bench.calls.peers import make_labeled_frame, make_original_contender
from bench.cell import Cell, Contender, ErrorFunction, Options, Trial, wrap_gramian
from bench.data import Data, Dataset


def _make_contenders(
    name: str, prepare: Callable[[Any, Data], Trial], options: Options
) -> list[Contender]:
    return [
        wrap_gramian(partial(prepare, getattr(gramian, name))),
        make_original_contender(name, prepare, options),
    ]


def eigenface(dataset: Dataset, k: int, options: Options, *, read_all: bool = False) -> Cell:
    """Return `EigenFace.fit` and `transform`; with `read_all`, every eigenpair is read too."""

    def prepare(EigenFace: Any, data: Data) -> Trial:
        def run() -> tuple[Any, ...]:
            model = EigenFace(k)
            model.fit(data.X)
            scores = model.transform(data.X)
            return (scores, model.eigvals, model.eigvecs) if read_all else (scores,)

        return Trial(run, lambda result: result[0][:, ::-1])

    def error_function(data: Data) -> ErrorFunction:
        left, singular_values, _ = svd(oracle.center_rows(data.X), full_matrices=False)
        return oracle.make_value_error(left[:, :k] * singular_values[:k], any_sign=True)

    call = f"EigenFace fit and transform, k = {k}" + ", eigvals and eigvecs read" * read_all
    work_estimates = [] if read_all else [estimate_product_work(dataset, min(dataset.shape))]
    return Cell(
        call,
        dataset,
        _make_contenders("EigenFace", prepare, options),
        error_function,
        work_estimates,
    )


def lda(method: str, dataset: Dataset, k: int, options: Options) -> Cell:
    """Return ``LDA(frame, k)`` with its method `disc`, `w_scatter` or `b_scatter`."""

    def prepare(LDA: Any, data: Data) -> Trial:
        frame = make_labeled_frame(data)
        return Trial(lambda: getattr(LDA(frame, k), method)(), np.transpose)

    def error_function(data: Data) -> ErrorFunction:
        scatter = oracle.ClassScatter(data)
        if method != "disc":
            return oracle.make_value_error(
                scatter.within if method == "w_scatter" else scatter.between
            )
        components = eigh(scatter.between, scatter.within)[1][:, : -k - 1 : -1]
        return oracle.make_value_error(
            data.X @ (components / np.linalg.norm(components, axis=0)), any_sign=True
        )

    call = f"LDA(frame, {k}).{method}()"
    work_estimates = [estimate_product_work(dataset, dataset.shape[1])]
    return Cell(
        call, dataset, _make_contenders("LDA", prepare, options), error_function, work_estimates
    )
