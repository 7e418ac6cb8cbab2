"""`center`, `gram` and `scatter`, against the same in NumPy."""

from typing import Any

import gramian
from bench import oracle
from bench.calls import baseline
from bench.calls.common import Function, estimate_product_work, time_function
from bench.cell import Cell, Contender, Prepare, Work, wrap_gramian
from bench.data import Data, Dataset


def _make_cell(
    call: str,
    dataset: Dataset,
    ours: Prepare,
    peer: Prepare,
    expected: Function,
    *work_estimates: Work,
) -> Cell:
    contenders = [wrap_gramian(ours), Contender(baseline.NAME, peer)]
    return Cell(
        call,
        dataset,
        contenders,
        lambda data: oracle.make_value_error(expected(data)),
        work_estimates,
    )


def _compute_gram(rows: Any) -> Any:
    return rows @ rows.T


def _compute_centered(data: Data) -> Any:
    return oracle.sample_rows(oracle.center_rows(data.X))


def _compute_within(data: Data) -> Any:
    return oracle.ClassScatter(data).within


def center(dataset: Dataset) -> Cell:
    """Return `gramian.center`."""
    ours, peer = (
        time_function(
            function,
            lambda data: data.X,
            extract_result=lambda result: oracle.sample_rows(result[0]),
        )
        for function in (gramian.center, baseline.center)
    )
    work = Work(0, dataset.compute_dtype, 2 * dataset.nbytes)
    return _make_cell("center", dataset, ours, peer, _compute_centered, work)


def gram(dataset: Dataset) -> Cell:
    """Return `gramian.gram`."""
    ours = time_function(lambda data: gramian.gram(data.X))
    peer = time_function(lambda data: _compute_gram(baseline.center(data.X)[0]))
    work = estimate_product_work(dataset, dataset.shape[0])
    return _make_cell(
        "gram", dataset, ours, peer, lambda data: _compute_gram(oracle.center_rows(data.X)), work
    )


def scatter(dataset: Dataset) -> Cell:
    """Return `gramian.scatter` of labeled rows, with reading `within`."""
    ours = time_function(lambda data: gramian.scatter(*data).within)
    peer = time_function(lambda data: baseline.scatter(data)[2])
    return _make_cell(
        "scatter",
        dataset,
        ours,
        peer,
        _compute_within,
        estimate_product_work(dataset, dataset.shape[1]),
    )


def merge(dataset: Dataset) -> Cell:
    """Return the sum of the scatters of two halves of the rows, each holding every class."""

    def apply_to_halves(scatter: Function) -> Function:
        half = (dataset.shape[0] + 1) // 2
        return lambda data: list(map(scatter, data.split_batches(half, half)))

    ours = time_function(
        lambda pair: (pair[0] + pair[1]).within, apply_to_halves(lambda d: gramian.scatter(*d))
    )
    peer = time_function(lambda pair: baseline.merge(*pair)[2], apply_to_halves(baseline.scatter))
    return _make_cell("Scatter + Scatter", dataset, ours, peer, _compute_within)
