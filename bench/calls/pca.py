"""The calls of a PCA, in gramian and in each peer."""

from dataclasses import replace
from functools import partial
from operator import attrgetter, itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import joblib
import numpy as np
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD

import gramian
from bench import machine, oracle
from bench.calls import baseline, peers, solvers
from bench.calls.common import (
    estimate_product_work,
    make_method_cell,
    time_fit,
    time_function,
    time_method,
    time_partial_fit,
)
from bench.cell import Cell, Contender, ErrorFunction, Options, Trial, Work, wrap_gramian
from bench.data import Data, Dataset

# Above these sizes, slow peers are skipped: they lose on the smaller cells already.
_MAX_FAISS_ORDER = 2000  # its eigensolver is the QR iteration
_MAX_SLOW_OPERATIONS = 1e9  # n d min(n, d)
_TRAINING_ROWS = 500

get_variances = attrgetter("explained_variance_")
_time_fit = partial(time_fit, extract_result=get_variances)


def _get_faiss_role(dataset: Dataset) -> str:
    return "shown" if dataset.dtype == "float64" else "peer"  # it computes in float32


def _prepare_opencv(k: int, data: Data) -> Trial:
    n, run = len(data.X), partial(peers.import_opencv().PCACompute2, data.X, None, maxComponents=k)
    return Trial(run, lambda result: result[2].ravel().astype(np.float64) * n / (n - 1))


def _prepare_mlpack(k: int, method: str, data: Data) -> Trial:
    import mlpack

    run = partial(mlpack.pca, input_=data.X, new_dimensionality=k, decomposition_method=method)
    return Trial(run, lambda result: result["output"].var(axis=0, ddof=1))


def _prepare_original(k: int, EigenFace: Any, data: Data) -> Trial:
    model = EigenFace(k)
    return Trial(partial(model.fit, data.X), lambda _: model.eigvals[::-1] / (len(data.X) - 1))


def _prepare_scranpy(k: int, data: Data) -> Trial:
    import scranpy

    run = partial(
        scranpy.run_pca, data.X.T, k, num_threads=machine.get_thread_count()
    )  # samples in columns
    return Trial(run, itemgetter("variance_explained"))


def _make_all_peers(dataset: Dataset, k: int, options: Options) -> list[Contender]:
    n, d = dataset.shape
    min_work = partial(solvers.estimate_min_work, dataset=dataset)
    slow = "too slow at this size" if n * d * min(n, d) > _MAX_SLOW_OPERATIONS else ""
    slow_solve = "too slow at this order" if min(n, d) > _MAX_FAISS_ORDER else ""
    # intelex has these two solvers of its own; it hands the others to scikit-learn.
    solver = "covariance_eigh" if n >= d else "full"
    intelex = _time_fit(partial(peers.get_intelex_pca, k, solver))
    original = peers.make_original_contender("EigenFace", partial(_prepare_original, k), options)
    return [
        *solvers.make_contenders(dataset, k),
        replace(original, min_work=min_work("gram")),
        Contender(f"intelex {solver}", intelex, min_work=min_work(solver)),
        Contender(
            "faiss", _time_fit(partial(peers.Faiss, k)), _get_faiss_role(dataset), slow_solve
        ),
        Contender(
            "mlpack randomized",
            partial(_prepare_mlpack, k, "randomized"),
            left_out=slow if n > 10 * d else "",
        ),
        Contender("mlpack exact", partial(_prepare_mlpack, k, "exact"), left_out=slow),
        Contender("OpenCV", partial(_prepare_opencv, k), left_out=slow),
        Contender(baseline.NAME, _time_fit(partial(baseline.PCA, k)), "baseline"),
    ]


def _make_cell(call: str, dataset: Dataset, k: float | None, *contenders: Contender) -> Cell:
    """Return a cell whose error is that of the variances."""
    return Cell(call, dataset, contenders, partial(oracle.make_variance_error, k=k))


def _estimate_work(dataset: Dataset, k: float | None) -> list[Work]:
    work_estimates = [estimate_product_work(dataset, min(dataset.shape))]
    if isinstance(k, int) and not dataset.is_byte_valued:
        # Lanczos on the data takes about 2k + 20 steps, each a pass with two products.
        steps, (n, d) = 2 * k + 20, dataset.shape
        work_estimates.append(
            Work(4 * n * d * steps, dataset.compute_dtype, dataset.nbytes * steps)
        )
    return work_estimates


def fit(dataset: Dataset, k: float | None, options: Options | None = None) -> Cell:
    """Return `fit` against scikit-learn's default or, given `options`, against every peer."""
    default = Contender("scikit-learn", _time_fit(partial(PCA, k, random_state=0)))
    others = _make_all_peers(dataset, k, options) if options else [default]
    cell = _make_cell(
        f"PCA.fit, k = {k}", dataset, k, wrap_gramian(_time_fit(partial(gramian.PCA, k))), *others
    )
    return replace(cell, work_estimates=_estimate_work(dataset, k))


def fit_against_solvers(
    dataset: Dataset, k: float | None, solver_names: tuple[str, ...] = solvers.ALL
) -> Cell:
    """Return `fit` against the fastest of scikit-learn's solvers."""
    return fit(dataset, k).with_peers(*solvers.make_contenders(dataset, k, solver_names))


def variance_fraction_fit(dataset: Dataset, fraction: float, component_count: int) -> Cell:
    """Return `fit` to a variance fraction. The target is twice the time of `component_count`."""
    cell = fit_against_solvers(dataset, fraction)
    prepare = _time_fit(partial(gramian.PCA, component_count))
    fixed_count = Contender(f"our PCA({component_count})", prepare, "baseline")
    return replace(cell, contenders=[*cell.contenders, fixed_count], baseline_target=0.5)


def scaled_fit(dataset: Dataset, k: int) -> Cell:
    """Return `fit` with ``scale=True`` against StandardScaler and the fastest solver."""
    ours = wrap_gramian(_time_fit(partial(gramian.PCA, k, scale=True)))
    contenders = [ours, *solvers.make_contenders(dataset, k, scale=True)]
    error_function = partial(oracle.make_variance_error, k=k, scale=True)
    return Cell(
        f"Scaled PCA.fit, k = {k}", dataset, contenders, error_function, _estimate_work(dataset, k)
    )


def sparse_fit(dataset: Dataset, k: int) -> Cell:
    """Return `fit` against the two solvers of scikit-learn that take sparse rows, and scranpy."""
    cell = replace(fit(dataset, k), work_estimates=())
    return cell.with_peers(
        *solvers.make_contenders(dataset, k, ("arpack",)),
        *solvers.make_contenders(dataset, k, ("covariance_eigh",)),
        Contender("scranpy", partial(_prepare_scranpy, k)),
    )


def truncated_svd(dataset: Dataset, k: int) -> Cell:
    """Return `TruncatedSVD.fit` on sparse rows against scikit-learn's default, which is inexact."""
    time_svd = partial(time_fit, extract_result=lambda model: model.singular_values_**2)
    factory = partial(TruncatedSVD, k, random_state=0)
    contenders = [
        wrap_gramian(time_svd(lambda: gramian.TruncatedSVD(k))),
        Contender("scikit-learn randomized", time_svd(factory)),
        Contender("scikit-learn arpack", time_svd(partial(factory, algorithm="arpack")), "shown"),
    ]

    def error_function(data: Data) -> ErrorFunction:
        return oracle.make_relative_error(
            oracle.compute_sparse_eigenvalues(data.X, k, center=False)
        )

    return Cell(f"TruncatedSVD.fit, k = {k}", dataset, contenders, error_function)


def incremental_fit(dataset: Dataset, k: int) -> Cell:
    """Return `IncrementalPCA.fit` against scikit-learn's."""
    ours = wrap_gramian(_time_fit(lambda: gramian.IncrementalPCA(k)))
    peer = Contender("scikit-learn", _time_fit(partial(IncrementalPCA, k)))
    return _make_cell(f"IncrementalPCA.fit, k = {k}", dataset, k, ours, peer)


def weighted_fit(dataset: Dataset, k: int) -> Cell:
    """Return `fit` with weights, which scikit-learn lacks, against NumPy."""
    return fit(dataset, k).with_peers(Contender(baseline.NAME, _time_fit(partial(baseline.PCA, k))))


def fit_transform(dataset: Dataset, k: int) -> Cell:
    """Return `fit_transform` against scikit-learn's, checked by the variances of the scores."""
    time_scores = partial(
        time_function, extract_result=lambda scores: scores.var(axis=0, ddof=1, dtype=np.float64)
    )
    ours = wrap_gramian(time_scores(lambda data: gramian.PCA(k).fit_transform(data.X)))
    peer = time_scores(lambda data: PCA(k, random_state=0).fit_transform(data.X))
    cell = _make_cell(
        f"PCA.fit_transform, k = {k}", dataset, k, ours, Contender("scikit-learn", peer)
    )
    return replace(cell, work_estimates=_estimate_work(dataset, k))


def partial_fit(dataset: Dataset, k: int, batch_rows: int, transforms: bool = False) -> Cell:
    """Return `partial_fit` against IncrementalPCA, which needs k rows in its first batch."""
    split = partial(Data.split_batches, batch_rows=batch_rows, first_rows=max(k, batch_rows))
    ours, peer = (
        time_partial_fit(partial(estimator_class, k), get_variances, split, transforms)
        for estimator_class in (gramian.IncrementalPCA, IncrementalPCA)
    )
    call = (
        f"partial_fit{' and transform' if transforms else ''}, k = {k}, batches of {batch_rows:,}"
    )
    cell = _make_cell(call, dataset, k, wrap_gramian(ours), Contender("IncrementalPCA", peer))
    return replace(cell, work_estimates=_estimate_work(dataset, k))


def fit_scatter(dataset: Dataset, k: int) -> Cell:
    """Return `fit_scatter` against a partial `eigh`."""
    ours = time_function(
        lambda scatter: get_variances(gramian.PCA(k).fit_scatter(scatter)),
        lambda data: gramian.scatter(data.X),
    )
    peer = time_function(
        lambda matrix: baseline.compute_leading_eigenpairs(matrix, k)[0],
        lambda data: np.cov(data.X.T),
    )
    return _make_cell(
        f"PCA.fit_scatter, k = {k}", dataset, k, wrap_gramian(ours), Contender(baseline.NAME, peer)
    )


def save_and_load(dataset: Dataset, k: int) -> Cell:
    """Return a fitted PCA's round trip through a file, against joblib on scikit-learn's."""

    def round_trip(save: Any, load: Any, model: Any) -> Any:
        with TemporaryDirectory() as directory:
            save(model, path := Path(directory, "model.npz"))
            return get_variances(load(path))

    ours = time_function(
        partial(round_trip, gramian.save, gramian.load), lambda data: gramian.PCA(k).fit(data.X)
    )
    peer = time_function(
        partial(round_trip, joblib.dump, joblib.load), lambda data: PCA(k).fit(data.X)
    )
    return _make_cell(
        f"save and load, k = {k}", dataset, k, wrap_gramian(ours), Contender("joblib", peer)
    )


def method(name: str, dataset: Dataset, k: int, whiten: bool = False) -> Cell:
    """Return a method of a fitted PCA against scikit-learn's."""
    reference = partial(PCA, svd_solver="full" if dataset.density == 1 else "arpack")
    factories = [partial(cls, k, whiten=whiten) for cls in (gramian.PCA, reference)]
    call = f"PCA.{name}, k = {k}{', whiten' * whiten}"
    return make_method_cell(call, name, dataset, factories, _TRAINING_ROWS, k)


def transform(dataset: Dataset, k: int, options: Options) -> Cell:
    """Return `transform` against every peer that can project new rows (mlpack cannot)."""

    def time_transform(cls: Any, *arguments: Any) -> Any:
        return time_method(partial(cls, k, *arguments), "transform", dataset, _TRAINING_ROWS)

    def prepare_original(EigenFace: Any, data: Data) -> Trial:
        model = EigenFace(k)
        model.fit(data.X[:_TRAINING_ROWS])
        run = partial(model.transform, data.X[: dataset.shape[0]])
        return Trial(run, lambda scores: oracle.sample_rows(scores)[:, ::-1])

    cell = method("transform", dataset, k)
    return cell.with_peers(
        cell.contenders[1],
        Contender("intelex", time_transform(peers.get_intelex_pca, "full")),
        Contender("faiss", time_transform(peers.Faiss), _get_faiss_role(dataset)),
        Contender("OpenCV", time_transform(peers.OpenCVProjection)),
        peers.make_original_contender("EigenFace", prepare_original, options),
        Contender(baseline.NAME, time_transform(baseline.PCA), "baseline"),
    )
