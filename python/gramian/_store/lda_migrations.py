"""An LDA that was stored unsolved is solved on loading, by the rules of the release that wrote it.

Those releases ignored `tol`, shrank by a fraction of the OAS intensity by default, and kept every
direction without within-class variance in which the classes differ.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._data.record import Record
from .._data.scatter import Scatter
from .._native.types import Array
from .._solve.lda.model import fit_lda
from .._solve.lda.shrinkage import (
    Ridge,
    compute_correlation_norm,
    compute_diagonal_target,
    estimate_shrinkage,
)
from .._solve.lda.solver import Discriminants, orient_directions, solve_discriminants
from .._solve.lda.statistics import ClassStatistics, compute_between_factor
from .._solve.lda.whitening import CholeskyWhitening, RankTolerances, compute_whitening
from .keys import encode_fit
from .schema import check_record

type _IntensityRule = Callable[[ClassStatistics, CholeskyWhitening], float]

_OLD_DEFAULT_TOL = 1e-4
_FEW_SAMPLES_PER_FEATURE, _MANY_SAMPLES_PER_FEATURE = 2, 10
_MAX_FEATURES_IN_RELATION = 8


def upgrade_parameters(parameters: dict[str, Any]) -> dict[str, Any]:
    return parameters | {"tol": None} if parameters.get("tol") == _OLD_DEFAULT_TOL else parameters


def upgrade_lda_record(record: Record, stored_version: int) -> Record:
    """With the results that it had in version 1 or 2. Other models' records are unchanged."""
    if record["model"] != "LinearDiscriminantAnalysis":
        return record
    record = record | {"parameters": upgrade_parameters(record["parameters"])}
    if record["solved"] or (shrinkage := record["parameters"].get("shrinkage")):
        return record
    default = _estimate_version_1_default if stored_version == 1 else _estimate_version_2_default
    if not (fields := _solve_record(record, default if shrinkage is None else lambda *_: 0.0)):
        return record
    key = "scatter_classes" if record["declared_classes"] is None else "declared_classes"
    return record | fields | {"solved": True, "classes": copy.copy(record[key])}


def _solve_record(record: Record, rule: _IntensityRule) -> Record:
    """The fields of the fit. There are none if it needs more classes or other parameters."""
    if "output" in record:  # only files have it, and they are checked before they are used
        record = check_record(dict(record))
    scatter, parameters = Scatter.from_record(record), record["parameters"]
    declared, priors = record["declared_classes"], parameters.get("priors")
    class_count = len(scatter.counts if declared is None else declared)
    n_components = parameters.get("n_components")
    if scatter.is_empty or scatter.classes is None:
        return {}
    if (n_components or 1) > min(class_count - 1, scatter.n_features):
        return {}
    if priors is not None and len(priors := np.array(priors, float)) != class_count:
        return {}
    store_covariance = (
        parameters.get("store_covariance") or parameters.get("solver", "svd") != "svd"
    )
    with suppress(ValueError):  # it is raised again when a result is read
        fit, _ = fit_lda(
            scatter, n_components, priors, partial(_solve, rule), declared, store_covariance
        )
        return encode_fit(record["model"], fit)
    return {}


def _solve(
    rule: _IntensityRule, statistics: ClassStatistics, priors: Array, count: int
) -> Discriminants:
    assert statistics.scatter
    between_factor, ridge = compute_between_factor(statistics, priors), None
    covariance = statistics.compute_within_covariance()
    tolerances = RankTolerances(
        statistics.estimate_rounding_variances(),
        statistics.n_samples / len(priors),
        statistics.scatter.statistics.precision,
    )
    whitening = compute_whitening(covariance, between_factor, tolerances)
    if statistics.varying_count and (intensity := rule(statistics, whitening)):
        ridge = Ridge(intensity, compute_diagonal_target(statistics))
        whitening = compute_whitening(ridge.shrink(covariance), between_factor, tolerances)
    result = solve_discriminants(whitening, between_factor, count)
    return orient_directions(result)._replace(ridge=ridge)


def _estimate_oas(statistics: ClassStatistics) -> float:
    return estimate_shrinkage(statistics, compute_correlation_norm(statistics), "oas")


def _compute_samples_per_feature(statistics: ClassStatistics) -> float:
    degrees_of_freedom = statistics.n_samples - len(statistics.means.counts)
    return degrees_of_freedom / int(np.count_nonzero(statistics.total_variances))


def _estimate_version_1_default(statistics: ClassStatistics, _: CholeskyWhitening) -> float:
    has_few_samples = _compute_samples_per_feature(statistics) < _FEW_SAMPLES_PER_FEATURE
    return _estimate_oas(statistics) if has_few_samples else 0.0


def _estimate_version_2_default(statistics: ClassStatistics, unshrunk: CholeskyWhitening) -> float:
    """The OAS intensity with few samples per feature, decreasing to 0 with many."""
    rank = unshrunk.rank - len(unshrunk.zero_variance_directions)
    if _is_singular_by_chance(statistics, unshrunk.zero_variance_directions, rank):
        independent_count = rank + len(statistics.means.counts)
        statistics = statistics._replace(n_samples=min(statistics.n_samples, independent_count))
    ratio, start = _compute_samples_per_feature(statistics), _FEW_SAMPLES_PER_FEATURE
    feature_count = int(np.count_nonzero(statistics.total_variances))
    if ratio >= (end := min(_MANY_SAMPLES_PER_FEATURE, max(start, feature_count / 2))):
        return 0.0
    return (1 if ratio < start else (end - ratio) / (end - start)) * _estimate_oas(statistics)


def _is_singular_by_chance(statistics: ClassStatistics, directions: Array, rank: int) -> bool:
    """Whether these directions of zero variance involve too many features for true relations."""
    ratio = _compute_samples_per_feature(statistics)
    if not len(directions) or ratio < 1:
        return len(directions) > 0
    terms = np.abs(directions) * np.sqrt(np.abs(statistics.within_variances))
    term_count = np.count_nonzero(terms > 1e-4 * terms.max(axis=1, keepdims=True), axis=1).max()
    is_narrow = statistics.varying_count <= _MAX_FEATURES_IN_RELATION
    return bool(
        term_count > _MAX_FEATURES_IN_RELATION
        or (term_count > rank and not (is_narrow and ratio >= _MANY_SAMPLES_PER_FEATURE))
    )
