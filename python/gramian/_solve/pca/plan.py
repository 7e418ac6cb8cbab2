"""Chooses the solver and its precisions, once, from the shape of the data and one subsample.

Costs are in float64 multiply-adds, at rates measured with bench/.
"""

import math
from typing import Literal, NamedTuple

from ..._data.dense import DenseMatrix
from ..._data.matrix import DataMatrix
from ..._data.scatter import Source
from ..._data.sparse import SparseMatrix
from ..._linalg.eigensolver import LANCZOS_BLOCK_SIZE
from ..._linalg.precision import FLOAT32, FLOAT64, QUANTIZED, Precision
from ..._native import core
from .problem import PCAProblem, Truncation
from .quantized import is_likely_to_meet_contract
from .spectrum_estimate import SpectrumEstimate, estimate_spectrum

CANCELLATION_FACTOR = 1e3  # a residual below this many rounding errors of the total is measured
_FLOAT32_RATE = 0.5  # a vector register holds twice as many float32
_INTEGER_RATE = 0.3  # 8-bit and 16-bit products are at least 3 times as fast as float64
_MIN_WORK_FOR_ESTIMATE = 4e9  # n * d * min(n, d): the cross-product costs ten times the estimate
_MIN_ORDER_FOR_ESTIMATE = 192  # 1.5 times the subsample; below it, reading the data dominates
# Sparse data: adding a pair of entries to a cross-product, copying or clearing a value, and
# multiplying an entry by one Lanczos vector.
_SPARSE_PAIR_COST, _SPARSE_COPY_COST, _SPARSE_MULTIPLY_COST = 44, 200, 11


class SolverPlan(NamedTuple):
    solver: Literal["covariance", "gram"]  # which cross-product, if one is needed
    precisions: tuple[Precision, ...]  # in which to compute it, cheapest first
    starts_with_lanczos: bool = False
    max_lanczos_vectors: int = 0


def plan_solver(problem: PCAProblem, truncation: Truncation) -> SolverPlan:
    if (data := problem.data) is None:
        return SolverPlan("covariance", (FLOAT64,))
    solver: Literal["covariance", "gram"]
    solver = "gram" if data.n_features > data.n_samples else "covariance"
    order = min(data.values.shape)

    count, fraction = truncation
    if fraction:
        spectrum = _estimate_spectrum(problem)
        expected_count = spectrum.estimate_component_count(fraction) if spectrum else 0
        count = int(min(max(LANCZOS_BLOCK_SIZE, expected_count), order))
    needed_vectors = _estimate_lanczos_vectors(count, data.precision) if count else math.inf
    break_even_vectors = _estimate_break_even_vectors(data)
    starts_with_lanczos = needed_vectors < break_even_vectors

    precisions: tuple[Precision, ...]
    precisions = (FLOAT64,) if data.precision == FLOAT64 else (FLOAT32, FLOAT64)
    could_beat_lanczos = needed_vectors > break_even_vectors * _INTEGER_RATE / _FLOAT32_RATE
    if data.precision == FLOAT32 and could_beat_lanczos and not data.has_byte_product:
        spectrum = spectrum if fraction else _estimate_spectrum(problem)
        if spectrum and _is_too_steep_for_float32(spectrum, count, max(data.values.shape)):
            precisions = (FLOAT64,)
        elif spectrum and _can_quantize(data, spectrum, count):
            precisions, starts_with_lanczos = (QUANTIZED, *precisions), False

    # Lanczos gives up once it has spent the cost of the cross-product on top of its estimate.
    lanczos_count = truncation.component_count
    lanczos_count = lanczos_count if lanczos_count < order // 4 else LANCZOS_BLOCK_SIZE
    max_vectors = _estimate_lanczos_vectors(lanczos_count, FLOAT64) + break_even_vectors
    return SolverPlan(solver, precisions, starts_with_lanczos, int(min(max_vectors, order / 2)))


def is_lanczos_cheaper_than_copy(problem: PCAProblem, count: int) -> bool:
    """A float64 copy of the data, and the products with it, cost about eight cross-products."""
    needed_vectors = _estimate_lanczos_vectors(count, FLOAT64)
    return needed_vectors < 8 * _estimate_break_even_vectors(problem.data)


def is_residual_pass_cheap(source: Source, count: int) -> bool:
    """Whether projecting out `count` components twice costs less than a float64 cross-product."""
    return isinstance(source, DataMatrix) and 8 * count < min(source.values.shape)


def _estimate_spectrum(problem: PCAProblem) -> SpectrumEstimate | None:
    data = problem.data
    if not isinstance(data, DenseMatrix) or problem.scale or not problem.center:
        return None
    order = min(data.values.shape)
    is_large = (
        order >= _MIN_ORDER_FOR_ESTIMATE and data.values.size * order > _MIN_WORK_FOR_ESTIMATE
    )
    return estimate_spectrum(data) if is_large else None


def _is_too_steep_for_float32(spectrum: SpectrumEstimate, count: int, inner_dimension: int) -> bool:
    # Nearly square data has only a few tiny eigenvalues, and refining those is cheap.
    last = spectrum.estimate_eigenvalue(count, max(inner_dimension, 2 * spectrum.order))
    if last < FLOAT32.refinement_threshold / spectrum.order:
        return True
    min_residual = CANCELLATION_FACTOR * FLOAT32.rounding_error
    return count > 0 and spectrum.estimate_residual(count) < min_residual


def _can_quantize(data: DataMatrix, spectrum: SpectrumEstimate, count: int) -> bool:
    """A progress bar needs a pass in steps, which the quantized product does not have."""
    is_available = count > 0 and core.has_int16_product() and not data.show_progress
    return is_available and is_likely_to_meet_contract(spectrum, count, data.values.shape)


def _estimate_lanczos_vectors(count: int, precision: Precision) -> float:
    return core.estimate_lanczos_vectors(count, precision.residual_tolerance)


def _estimate_break_even_vectors(data: DataMatrix | None) -> float:
    """The number of Lanczos vectors at which a cross-product becomes cheaper than the data."""
    if not isinstance(data, DenseMatrix | SparseMatrix):
        return 0
    size, order = data.n_samples * data.n_features, min(data.n_samples, data.n_features)
    rate = _FLOAT32_RATE if data.precision == FLOAT32 else 1.0
    if isinstance(data, SparseMatrix):
        if not data.has_small_cross_product:
            return order / 2
        product_cost = _estimate_sparse_product_cost(data)
        vector_cost = _SPARSE_MULTIPLY_COST * rate * (data.entry_count + 4 * sum(data.values.shape))
    else:
        product_cost = size * order / 2 * (_INTEGER_RATE if _has_integer_product(data) else rate)
        vector_cost = 5 * rate * size  # two products, and reading the data from memory
    saving = vector_cost - (1.5 if order < 1500 else 2.5) * order**2  # in the cache or not
    # Keeping more than a quarter of the order orthogonal costs as much as a dense solve.
    return min(product_cost / saving if saving > 0 else math.inf, order / 4)


def _estimate_sparse_product_cost(data: SparseMatrix) -> float:
    order = min(data.values.shape)
    if data.is_nearly_dense:
        return float(data.n_samples * data.n_features * (order / 2 + _SPARSE_COPY_COST))
    pair_count = data.estimate_entry_pairs(in_rows=data.n_samples >= data.n_features)
    return float(_SPARSE_PAIR_COST * pair_count + _SPARSE_COPY_COST * (data.entry_count + order**2))


def _has_integer_product(data: DataMatrix) -> bool:
    """Wider integers may be too large for the 16-bit product, so the plan does not count on it."""
    is_int16 = data.values.itemsize == 2 and core.supports_int16_product(data.values)
    return data.has_byte_product or (is_int16 and data.weights is None)
