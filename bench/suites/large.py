"""Rows that are never in memory together: from a file, on a Dask cluster, and from a generator."""

import multiprocessing
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.decomposition import IncrementalPCA

import gramian
from bench import data, machine, oracle
from bench.calls import pca
from bench.calls.common import estimate_product_work
from bench.cell import (
    Cell,
    Contender,
    ErrorFunction,
    Options,
    Record,
    Trial,
    find_fastest,
    wrap_gramian,
)
from bench.data import Data, Dataset
from bench.measure import read_memory_status
from bench.report import format_duration, format_ratio

_FEATURES, _K = 256, 32
_BATCH_ROWS = 10_000
_BLOCK_ROWS = 50_000  # 51 MB
_MAX_BYTES = 500e6
_PEAK = "peak MB of the process"
_TOLERANCE_FACTOR = 1.25  # memory counts as flat, and time as linear, within this factor

_SelfTimed = partial(Trial, seconds=itemgetter(0), extract_result=itemgetter(1))


def _store_on_disk(dataset: Dataset) -> Dataset:
    """Return the rows as a memory map of a temporary file, which lasts as long as the map."""

    def store(rows: Data) -> np.memmap:
        directory = tempfile.TemporaryDirectory(prefix="gramian-bench-")
        np.save(path := Path(directory.name, "rows.npy"), rows.X)
        mapped = np.load(path, mmap_mode="r")
        weakref.finalize(mapped, directory.cleanup)
        return mapped

    return dataset.with_changes("on disk", X=store)


def _generate_readers(X: np.memmap, batch_rows: int) -> Iterator[tuple[Callable[[], Any], int]]:
    """Yield, for each batch, a function that reads it from the file, and its length."""
    for start in range(0, len(X), batch_rows):
        rows = min(batch_rows, len(X) - start)
        offset = X.offset + start * X.strides[0]
        yield partial(np.fromfile, X.filename, (X.dtype, X.shape[1]), rows, offset=offset), rows


def _prepare_batches(factory: Callable[[int], Any], rows: Data) -> Trial:
    def run() -> Any:
        model = factory(_K)
        for read, _ in _generate_readers(rows.X, _BATCH_ROWS):
            model.partial_fit(read())
        return model.explained_variance_

    return Trial(run)


def _make_dask_ml_pca(k: int) -> Any:
    from dask_ml.decomposition import PCA

    return PCA(k, svd_solver="randomized", random_state=0)


def _prepare_cluster(factory: Callable[[int], Any], rows: Data) -> Trial:
    import dask
    import dask.array as da
    from distributed import Client, LocalCluster

    factory(_K)  # imports its library, or says that it is missing
    blocks = [
        da.from_delayed(dask.delayed(read)(), (length, _FEATURES), rows.X.dtype)
        for read, length in _generate_readers(rows.X, _BLOCK_ROWS)
    ]

    def run() -> tuple[float, Any]:
        with (
            tempfile.TemporaryDirectory(prefix="gramian-bench-") as directory,
            dask.config.set(temporary_directory=directory),
            LocalCluster(
                n_workers=machine.get_thread_count(),
                threads_per_worker=1,
                memory_limit=0,  # no spilling, which would slow only the peer
                host="127.0.0.1",
                dashboard_address=None,
            ) as cluster,
            Client(cluster),
        ):
            warm_up_blocks = blocks[: 2 * machine.get_thread_count()]  # for the workers' imports
            factory(_K).fit(da.concatenate(warm_up_blocks))
            start = time.perf_counter()
            variances = factory(_K).fit(da.concatenate(blocks)).explained_variance_
            return time.perf_counter() - start, variances

    return _SelfTimed(run)


def _make_stream(rows: int, seed: int, ill_conditioned: bool) -> Dataset:
    """Return a stream's definition: batch i is `X` plus row i of `y`, so its variance is known.

    With `ill_conditioned`, two columns differ by 0.001 standard deviations. A float32 product
    would lose that direction, so gramian multiplies in float64.
    """

    def load() -> Data:
        batch = data.make_synthetic(_BATCH_ROWS, _FEATURES, "float32", seed).load().X.copy()
        if ill_conditioned:
            batch[:, 1] = batch[:, 0] + batch[:, 1] / 1000
        shifts = np.random.default_rng(seed).standard_normal((rows // _BATCH_ROWS, _FEATURES))
        return Data(batch, (shifts / 4).astype(np.float32))

    conditioning = "ill" if ill_conditioned else "well"
    name = f"{rows:,} x {_FEATURES} float32, generated, {conditioning} conditioned"
    return Dataset(name, load, (rows, _FEATURES), "float32")


def _make_stream_error(stream_data: Data) -> ErrorFunction:
    batch, shifts = oracle.center_rows(stream_data.X), oracle.center_rows(stream_data.y)
    total = len(shifts) * batch.T @ batch + len(batch) * shifts.T @ shifts
    eigenvalues = np.linalg.eigvalsh(total)[::-1][:_K]
    return oracle.make_relative_error(eigenvalues / (len(batch) * len(shifts) - 1))


def _fit_stream(batch: Any, shifts: Any) -> tuple[float, Any, int]:
    model, start = gramian.PCA(_K), time.perf_counter()
    variances = model.fit_scatter(gramian.scatter(batch + s for s in shifts)).explained_variance_
    return time.perf_counter() - start, variances, read_memory_status("VmHWM")


def _prepare_stream(stream_data: Data) -> Trial:
    def run_in_new_interpreter(shifts: Any) -> tuple[float, Any, int]:
        # A fork would count the benchmark's own memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_fit_stream, stream_data.X, shifts).result()

    tenth_seconds, _, tenth_peak = run_in_new_interpreter(stream_data.y[: len(stream_data.y) // 10])

    def metrics(full_result: tuple[float, Any, int]) -> dict[str, float | str]:
        seconds, _, peak = full_result
        met = (
            peak < min(_MAX_BYTES, _TOLERANCE_FACTOR * tenth_peak)
            and seconds < 10 * _TOLERANCE_FACTOR * tenth_seconds
        )
        return {
            _PEAK: round(peak / 1e6),
            "at a tenth of the rows": round(tenth_peak / 1e6),
            "time over a tenth's": seconds / tenth_seconds,
            f"under {_MAX_BYTES / 1e6:.0f} MB, flat and linear:": "met" if met else "missed",
        }

    return _SelfTimed(partial(run_in_new_interpreter, stream_data.y), metrics=metrics)


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells; with ``--quick``, at a tenth of their size and without targets."""
    rows = 200_000 if options.quick else 2_000_000
    stored = _store_on_disk(data.make_synthetic(rows, _FEATURES, "float32", options.seed))
    fit = pca.fit(stored, _K)

    def make_cell(call: str, prepare: Any, name: str, peer: Any, target: float) -> Cell:
        contenders = [
            wrap_gramian(partial(prepare, gramian.PCA)),
            Contender(name, partial(prepare, peer)),
        ]
        return replace(
            fit, call=call, contenders=contenders, target=None if options.quick else target
        )

    call = f"PCA.partial_fit, k = {_K}, batches of {_BATCH_ROWS:,}"
    yield make_cell(call, _prepare_batches, "IncrementalPCA", IncrementalPCA, 10)
    yield make_cell(
        f"{fit.call}, Dask cluster", _prepare_cluster, "dask-ml randomized", _make_dask_ml_pca, 2
    )

    for n_features, transforms, target in (16_000, False, 8), (4000, True, 2):
        images = data.make_synthetic(rows // 1000, n_features, "float32", options.seed)
        cell = pca.partial_fit(images, 10, 100, transforms)
        yield replace(cell, target=None if options.quick else target)

    for ill_conditioned in False, True:
        stream = _make_stream(10 * rows, options.seed, ill_conditioned)
        call = f"scatter and PCA.fit_scatter, k = {_K}"
        work_estimates = [estimate_product_work(stream, _FEATURES)]
        yield Cell(
            call, stream, [wrap_gramian(_prepare_stream)], _make_stream_error, work_estimates
        )


def format_summary(cells: Sequence[Record]) -> str:
    """Return the ratio of each cell that has a peer, and the time of each stream."""

    def format_outcome(cell: Record) -> str:
        ours, peer = find_fastest(cell["contenders"], "ours"), find_fastest(cell["contenders"])
        if ours and peer:
            ratio = format_ratio(cell["ratio"])
            return f"{format_duration(cell['seconds'])}, **{ratio}** {peer['name']}"
        peak = ours and ours["figures"].get(_PEAK)
        return (
            format_duration(cell["seconds"]) + (f" in {peak} MB" if peak else "")
            if ours
            else "failed"
        )

    return " ".join(f"{cell['call']} on {cell['data']}: {format_outcome(cell)}." for cell in cells)
