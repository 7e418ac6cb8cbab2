"""Timing wrappers. `factory` builds a gramian estimator, or a peer with the same methods."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import gramian
from bench import oracle
from bench.cell import Cell, Contender, ErrorFunction, Prepare, Trial, Work, wrap_gramian
from bench.data import Data, Dataset

EstimatorFactory = Callable[[], Any]
Function = Callable[[Any], Any]


def time_function(
    function: Function, get_argument: Function = lambda data: data, **trial: Any
) -> Prepare:
    """Time ``function(get_argument(data))``, excluding `get_argument`."""
    return lambda data: Trial(partial(function, get_argument(data)), **trial)


def time_fit(factory: EstimatorFactory, extract_result: Function) -> Prepare:
    """Time building and fitting an estimator."""

    def prepare(data: Data) -> Trial:
        factory()  # imports its library outside the timed region
        weights = {} if data.weights is None else {"sample_weight": data.weights}
        return Trial(lambda: factory().fit(data.X, data.y, **weights), extract_result)

    return prepare


def time_partial_fit(
    factory: EstimatorFactory, read_result: Function, split: Function, transforms: bool = False
) -> Prepare:
    """Time `partial_fit` on every batch, and reading the result, which is when gramian solves."""

    def run(batches: Any) -> Any:
        model = factory()
        for batch in batches:
            model.partial_fit(batch.X, batch.y)
            if transforms:
                model.transform(batch.X)
        return read_result(model)

    return time_function(run, split)


def time_method(
    factory: EstimatorFactory, method: str, dataset: Dataset, training_rows: int
) -> Prepare:
    """Time a method of an estimator that was fitted, untimed, on the leading rows."""

    def prepare(data: Data) -> Trial:
        model = factory().fit(*data.select_rows(slice(training_rows))[:2])
        call = _bind_method(model, method, data.select_rows(slice(dataset.shape[0])))
        return Trial(call, lambda result: oracle.sample_rows(result) if np.ndim(result) else result)

    return prepare


def prepare_with_threads(thread_count: int, prepare: Prepare, data: Data) -> Trial:
    """Return the trial with another number of threads."""
    trial = prepare(data)
    threadpool_limits(thread_count)  # gramian's pool and the BLAS under its dense solves
    if gramian.info()["threads"] != thread_count:
        raise RuntimeError(f"gramian has {gramian.info()['threads']} threads, not {thread_count}")
    return trial


def make_method_cell(
    call: str,
    method: str,
    dataset: Dataset,
    factories: list[EstimatorFactory],
    training_rows: int,
    output_count: int,
) -> Cell:
    """Return our method against scikit-learn's, which on dense float64 rows is also the oracle."""
    n, d = dataset.shape

    def error_function(data: Data) -> ErrorFunction:
        training, rows = data.select_rows(slice(training_rows)), data.select_rows(slice(n))
        X = rows.X if method == "score" else oracle.sample_rows(rows.X)
        model = factories[1]().fit(oracle.to_dense(training.X).astype(float), training.y)
        expected = _bind_method(model, method, Data(oracle.to_dense(X).astype(float), rows.y))()
        return oracle.make_value_error(expected, any_sign=method == "transform")

    first, second = (time_method(factory, method, dataset, training_rows) for factory in factories)
    work_estimates = (
        [Work(2 * n * d * output_count, dataset.compute_dtype, dataset.nbytes)] if n > 1 else []
    )
    return Cell(
        call,
        dataset,
        [wrap_gramian(first), Contender("scikit-learn", second)],
        error_function,
        work_estimates,
    )


def estimate_product_work(dataset: Dataset, order: int) -> Work:
    """Return the work of one triangle of a symmetric product of the rows, of the given order."""
    n, d = dataset.shape
    return Work(n * d * order, dataset.compute_dtype, dataset.nbytes)


def _bind_method(model: Any, method: str, data: Data) -> Callable[[], Any]:
    X = model.transform(data.X) if method == "inverse_transform" else data.X
    return partial(getattr(model, method), *([X, data.y] if method == "score" else [X]))
