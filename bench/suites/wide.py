"""Every public call, on other shapes and kinds of input: none may be slower than its equivalent."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from operator import methodcaller

import numpy as np
import pandas as pd

from bench import counts, data
from bench.calls import dropin, functions, lda, pca, solvers
from bench.cell import Cell, Options, Prepare, Trial
from bench.data import Data, Dataset

_TARGET = 0.9  # parity, minus 10 % for noise
_QUICK_BYTES = 1e6

_with_fortran_order = methodcaller(
    "with_changes", "Fortran order", X=lambda data: np.asfortranarray(data.X)
)
_with_data_frame = methodcaller(
    "with_changes", "DataFrame", X=lambda data: pd.DataFrame(data.X).add_prefix("x")
)
_with_string_labels = methodcaller(
    "with_changes", "string labels", y=lambda data: "class " + data.y.astype("U4")
)
_with_weights = methodcaller(
    "with_changes", "weights", weights=lambda data: np.arange(len(data.X)) % 4 + 1.0
)


def _add_preceding_product(cell: Cell) -> Cell:
    """Return the cell with a NumPy product before every call, whose workers then still spin."""

    def prepare(inner: Prepare, rows: Data) -> Trial:
        square = np.ones((300, 300))
        return replace(inner(rows), setup=partial(np.matmul, square, square.copy()))

    contenders = [
        replace(entry, prepare=partial(prepare, entry.prepare)) for entry in cell.contenders
    ]
    return replace(cell, call=f"{cell.call}, after a NumPy product", contenders=contenders)


def _scale_first_column(dataset: Dataset) -> Dataset:
    scales = np.ones(dataset.shape[1], dataset.dtype)
    scales[0] = 1e6
    return dataset.with_changes("one column times 1e6", X=lambda data: data.X * scales)


def _generate_common_cells(dataset: Dataset, k: int, class_count: int) -> Iterator[Cell]:
    yield pca.fit(dataset, k)
    yield pca.method("transform", dataset, k)
    yield lda.fit(dataset)
    yield lda.method("predict", dataset, class_count)


def _generate_all_call_cells(dataset: Dataset, k: int, class_count: int) -> Iterator[Cell]:
    yield from _generate_common_cells(dataset, k, class_count)
    yield functions.center(dataset)
    yield functions.scatter(dataset)
    yield functions.merge(dataset)
    yield from (pca.fit(dataset, n_components) for n_components in (None, 0.95))
    yield pca.weighted_fit(_with_weights(dataset), k)
    yield pca.fit_scatter(dataset, k)
    yield pca.fit_transform(dataset, k)
    yield pca.method("transform", dataset, k, whiten=True)
    for method in ("inverse_transform", "score", "score_samples"):
        yield pca.method(method, dataset, k)
    yield lda.fit(dataset, shrinkage="auto")
    yield lda.fit(_with_string_labels(dataset))
    yield lda.weighted_fit(_with_weights(dataset))
    yield lda.fit_scatter(dataset)
    for method in ("transform", "predict_proba", "predict_log_proba", "decision_function", "score"):
        yield lda.method(method, dataset, class_count)
    yield lda.inverse_transform(dataset)


def _generate_untargeted_cells(options: Options) -> Iterator[Cell]:
    # Cells on one data set are adjacent, so that it is drawn once.
    synthetic = partial(data.make_synthetic, seed=options.seed)

    tiny = synthetic(150, 4, "float64", classes=3)
    yield from _generate_all_call_cells(tiny, 2, 3)
    yield from _generate_common_cells(_with_data_frame(tiny), 2, 3)
    yield functions.gram(tiny)
    yield dropin.eigenface(tiny, 2, options)
    yield dropin.lda("disc", tiny, 2, options)
    yield dropin.lda("w_scatter", tiny, 1, options)
    yield dropin.lda("b_scatter", tiny, 1, options)

    small = synthetic(1000, 30, "float64", classes=5)
    yield pca.partial_fit(small, 5, 1)
    yield lda.partial_fit(small, 1)
    yield from map(_add_preceding_product, _generate_common_cells(small, 5, 5))

    medium = synthetic(30_000, 100, "float64", classes=7)
    yield from _generate_all_call_cells(medium, 12, 7)
    yield from _generate_common_cells(_with_fortran_order(medium), 12, 7)
    yield from _generate_common_cells(_with_data_frame(medium), 12, 7)
    yield from map(_add_preceding_product, _generate_common_cells(medium, 12, 7))
    yield pca.scaled_fit(medium, 12)
    yield pca.incremental_fit(medium, 12)
    yield pca.fit_against_solvers(_scale_first_column(medium), 12, solvers.EXACT)
    yield functions.scatter(_with_weights(medium))
    yield functions.scatter(_with_string_labels(_with_data_frame(medium)))
    yield lda.method("predict", _with_string_labels(medium), 7)
    for batch_rows in (100, 10_000):
        yield pca.partial_fit(medium, 12, batch_rows)
        yield lda.partial_fit(medium, batch_rows)

    images = synthetic(250, 4096, "uint8", classes=25)
    for layout in (images, _with_fortran_order(images)):
        yield functions.center(layout)
        yield functions.gram(layout)
        yield pca.fit(layout, 30)
    yield from (pca.fit(images, n_components) for n_components in (None, 0.95))
    yield pca.method("inverse_transform", images, 30)
    yield pca.save_and_load(images, 30)
    yield lda.fit(images)
    yield dropin.eigenface(images, 30, options)
    yield _add_preceding_product(dropin.eigenface(images, 30, options, read_all=True))

    square = synthetic(1200, 1000, "float32")
    yield functions.gram(square)
    yield from (pca.fit(square, k) for k in (3, 200, None))
    yield pca.fit_against_solvers(_scale_first_column(square), 3, solvers.EXACT)

    cells = counts.make_log_counts(20_000, 1000, 0.07, options.seed)
    for layout in (cells, cells.with_changes("CSC", X=lambda data: data.X.tocsc())):
        yield pca.sparse_fit(layout, 20)
        yield pca.method("transform", layout, 20)
        yield lda.sparse_fit(layout)

    identities = synthetic(100_000, 64, "float32", classes=20_000)
    yield lda.partial_fit_against_fit(identities, 1000)
    yield replace(lda.predict_on_threads(identities, 64), max_bytes=300e6)

    yield from _generate_common_cells(synthetic(40_000, 300, "float32", classes=40), 25, 40)
    yield from _generate_common_cells(synthetic(1_000_000, 6, "float64", classes=2), 2, 2)
    yield pca.fit(synthetic(100, 200_000, "float32"), 10)
    yield pca.fit(synthetic(700_000, 200, "uint8"), 20)
    large = synthetic(10_000_000, 48, "float32")
    yield pca.fit(large, 8)
    yield pca.method("transform", large, 8)


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells."""
    for cell in _generate_untargeted_cells(options):
        yield replace(cell, target=_TARGET, quick=cell.dataset.nbytes <= _QUICK_BYTES)
