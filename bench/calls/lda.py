"""The calls of an LDA, in gramian and in each peer."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import gramian
from bench import oracle
from bench.calls import baseline, peers
from bench.calls.common import (
    estimate_product_work,
    make_method_cell,
    prepare_with_threads,
    time_fit,
    time_function,
    time_method,
    time_partial_fit,
)
from bench.cell import Cell, Contender, ErrorFunction, Options, Trial, wrap_gramian
from bench.data import Data, Dataset

_ORIGINAL_ROWS = 5000
_TRAINING_ROWS = 5000
_GramianLDA = gramian.LinearDiscriminantAnalysis


def _get_predict_proba(model: Any) -> Any:
    _ = model.coef_  # the first read solves
    return model.predict_proba


def _time_fit(cls: Any, **arguments: Any) -> Any:
    return time_fit(partial(cls, **arguments), _get_predict_proba)


def _prepare_original(LDA: Any, data: Data) -> Trial:
    component_count = len(np.unique(data.y)) - 1
    return Trial(
        lambda: LDA(peers.make_labeled_frame(data), component_count).disc(), extract_result=None
    )


def fit(dataset: Dataset, options: Options | None = None, shrinkage: str | None = None) -> Cell:
    """Return `fit` against one scikit-learn solver or, given `options`, against every peer."""
    n, d = dataset.shape

    def make_sklearn_contender(solver: str, left_out: str = "") -> Contender:
        prepare = _time_fit(LinearDiscriminantAnalysis, solver=solver, shrinkage=shrinkage)
        return Contender(f"scikit-learn {solver}", prepare, left_out=left_out)

    others = [make_sklearn_contender("eigen" if shrinkage else "svd")]
    if options:
        no_shrinkage = "it has no shrinkage" if shrinkage else ""
        row_loop = "it loops over the rows in Python" if n > _ORIGINAL_ROWS else ""
        others = [
            *map(
                make_sklearn_contender,
                ("lsqr", "eigen", "svd"),
                ("", "", no_shrinkage),
                strict=True,
            ),
            peers.make_original_contender(
                "LDA", _prepare_original, options, no_shrinkage or row_loop
            ),
            Contender(baseline.NAME, _time_fit(baseline.LDA, shrinkage=shrinkage), "baseline"),
        ]
    # With few rows gramian shrinks and scikit-learn does not, so they have no common reference.
    has_many_samples = n > 11 * d or (shrinkage and n > 3 * d)
    error_function = (
        partial(oracle.make_posterior_error, shrinkage=shrinkage) if has_many_samples else None
    )
    call = "LDA.fit" + (f", shrinkage {shrinkage}" if shrinkage else "")
    contenders = [wrap_gramian(_time_fit(_GramianLDA, shrinkage=shrinkage)), *others]
    return Cell(
        call, dataset, contenders, error_function, [estimate_product_work(dataset, min(n, d))]
    )


def fit_against_plain(dataset: Dataset) -> Cell:
    """Return the default `fit`, which with few samples may take 3 times as long as plain LDA."""
    plain = Contender("our fit, shrinkage 0", _time_fit(_GramianLDA, shrinkage=0), "baseline")
    cell = replace(fit(dataset).with_peers(plain), oracle=None, baseline_target=1 / 3)
    return replace(cell, call="LDA.fit, few samples")


def weighted_fit(dataset: Dataset) -> Cell:
    """Return `fit` with weights, which scikit-learn lacks, against NumPy."""
    return fit(dataset).with_peers(Contender(baseline.NAME, _time_fit(baseline.LDA)))


def sparse_fit(dataset: Dataset) -> Cell:
    """Return `fit` against scikit-learn, which must first make the rows dense."""

    def fit_densified(solver: str, data: Data) -> Any:
        return _get_predict_proba(LinearDiscriminantAnalysis(solver).fit(data.X.toarray(), data.y))

    names = {f"scikit-learn {entry}": partial(fit_densified, entry) for entry in ("lsqr", "svd")}
    others = [Contender(name, time_function(function)) for name, function in names.items()]
    return replace(fit(dataset), work_estimates=()).with_peers(*others)


def partial_fit(dataset: Dataset, batch_rows: int) -> Cell:
    """Return `partial_fit` against running sums in NumPy."""
    split = partial(Data.split_batches, batch_rows=batch_rows, first_rows=batch_rows)
    peer = time_function(
        lambda arguments: baseline.fit_streaming_lda(*arguments).predict_proba,
        lambda data: (split(data), data.y.max() + 1),
    )
    contenders = [
        wrap_gramian(time_partial_fit(_GramianLDA, _get_predict_proba, split)),
        Contender(baseline.NAME, peer),
    ]
    call = f"LDA.partial_fit, batches of {batch_rows:,}"
    return replace(fit(dataset), call=call, contenders=contenders)


def partial_fit_against_fit(dataset: Dataset, batch_rows: int) -> Cell:
    """Return `partial_fit`, which may take twice as long as `fit` however many the classes."""
    single_fit = Contender("our fit", _time_fit(_GramianLDA), "baseline")
    return replace(partial_fit(dataset, batch_rows).with_peers(single_fit), baseline_target=0.5)


def predict_on_threads(dataset: Dataset, threads: int) -> Cell:
    """Return `predict` alone, for its memory, on more threads than there may be cores."""

    def error_function(data: Data) -> ErrorFunction:
        return oracle.make_value_error(oracle.compute_posteriors(data).argmax(axis=1))

    prepare = partial(
        prepare_with_threads,
        threads,
        time_method(_GramianLDA, "predict", dataset, dataset.shape[0]),
    )
    return Cell(f"LDA.predict, {threads} threads", dataset, [wrap_gramian(prepare)], error_function)


def fit_scatter(dataset: Dataset) -> Cell:
    """Return `fit_scatter` against the same solve in NumPy."""
    ours = time_function(
        lambda s: _get_predict_proba(_GramianLDA().fit_scatter(s)),
        lambda data: gramian.scatter(*data),
    )
    peer = time_function(lambda s: baseline.LDA().solve(*s).predict_proba, baseline.scatter)
    contenders = [wrap_gramian(ours), Contender(baseline.NAME, peer)]
    return replace(fit(dataset), call="LDA.fit_scatter", contenders=contenders, work_estimates=())


def method(name: str, dataset: Dataset, class_count: int) -> Cell:
    """Return a method of a fitted LDA against scikit-learn's."""
    factories = [_GramianLDA, LinearDiscriminantAnalysis]
    return make_method_cell(
        f"LDA.{name}", name, dataset, factories, _TRAINING_ROWS, class_count - 1
    )


def predict(dataset: Dataset, class_count: int) -> Cell:
    """Return `predict` against scikit-learn and the baseline."""
    cell = method("predict", dataset, class_count)
    numpy_prepare = time_method(baseline.LDA, "predict", dataset, _TRAINING_ROWS)
    return cell.with_peers(cell.contenders[1], Contender(baseline.NAME, numpy_prepare, "baseline"))


def inverse_transform(dataset: Dataset) -> Cell:
    """Return `inverse_transform`, which scikit-learn lacks, against a product in NumPy."""
    name = "inverse_transform"
    ours, peer = (
        time_method(cls, name, dataset, _TRAINING_ROWS) for cls in (_GramianLDA, baseline.LDA)
    )
    return Cell(f"LDA.{name}", dataset, [wrap_gramian(ours), Contender(baseline.NAME, peer)])
