"""Fitted PCA and truncated SVD models: the solver's result in scikit-learn's terms."""

import math
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..._data.centered import CenteredMatrix
from ..._data.scatter import Scatter, Source
from ..._data.statistics import Statistics
from ..._linalg.orthogonalization import allocate_basis, complete_basis
from ..._native.types import DOUBLE, Array, DType
from ..affine import restore_mean
from ..fit import Fit
from .components import write_components
from .dimension import estimate_dimension
from .plan import SolverPlan
from .problem import PCAProblem, PCAResult, Truncation
from .residual import compute_residual_sum_of_squares
from .resumption import build_resumable_scatter, require_resolved
from .solver import solve_pca


@dataclass(frozen=True, eq=False)
class SVDFit(Fit):
    components: Array
    explained_variance: Array
    explained_variance_ratio: Array
    singular_values: Array
    dtype: DType

    PUBLIC_FIELDS: ClassVar[tuple[str, ...]] = (
        *("components", "explained_variance", "explained_variance_ratio", "singular_values"),
    )


@dataclass(frozen=True, eq=False)
class PCAFit(SVDFit):
    mean: Array
    mean_offset: Array  # the exact mean minus `mean`
    scale: Array | None  # the divisor of each centered column, in float64
    noise_variance: float
    n_components: int
    n_samples: float

    PUBLIC_FIELDS: ClassVar[tuple[str, ...]] = (
        *SVDFit.PUBLIC_FIELDS,
        *("mean", "noise_variance", "n_components", "n_samples", "scale"),
    )
    OPTIONAL_FIELDS = ("scale",)

    def get_attributes(self) -> dict[str, Any]:
        return super().get_attributes() | {"mean_": self.mean.copy()}  # so that edits show

    def take_attributes(self, attributes: dict[str, Any]) -> Self:
        edited = super().take_attributes(attributes)
        _, offset = restore_mean(np.asarray(edited.mean), self.mean, self.mean_offset)
        return replace(edited, mean_offset=offset)


def fit_pca(
    source: Source,
    n_components: float | Literal["mle"] | None,
    scale: bool = False,
    plan: SolverPlan | None = None,
) -> tuple[PCAFit, Scatter | None, Statistics]:
    """Return the fit; any scatter from which `partial_fit` can continue; and the first pass."""
    source = _pool_classes(source)
    weights = source.weight_summary
    if (n_samples := weights.effective_count) <= 1 + 1e-9:
        raise ValueError(
            "a variance needs more than 1 sample, but the rows, counted by any sample_weight, "
            f"come to n_samples={n_samples:g}"
        )
    max_count = min(_count_samples(source), source.n_features)
    truncation = _parse_truncation(n_components, max_count, source.n_features)
    result = solve_pca(PCAProblem(source, scale=scale), truncation, plan)

    eigenvalues, count = result.eigenvalues, truncation.component_count
    if n_components == "mle":
        count = estimate_dimension(eigenvalues, source.n_features, n_samples)
        residual = float(eigenvalues[count:].sum())
    else:
        count = max(len(eigenvalues), 1) if truncation.variance_fraction else count
        residual = compute_residual_sum_of_squares(result) if count < max_count else 0.0
    components, squares = _complete_eigenpairs(result, count)
    require_resolved(result.matrix, components, squares, residual if count < max_count else None)

    matrix, dtype = result.matrix, source.precision.dtype
    weight_scale = n_samples / weights.total  # makes relative weights sum to n_samples
    origin, offset = matrix.statistics.means.get_mean()
    mean = (origin + offset).astype(dtype)
    fit = PCAFit(
        components=components,
        explained_variance=cast_variances(squares * weight_scale / (n_samples - 1), dtype),
        explained_variance_ratio=(squares / (matrix.total_sum_of_squares or 1)).astype(dtype),
        singular_values=np.sqrt(squares * weight_scale).astype(dtype),
        dtype=dtype,
        mean=mean,
        mean_offset=origin - mean + offset,
        scale=None if matrix.scales is None else 1 / matrix.scales,
        noise_variance=residual * weight_scale / (n_samples - 1) / max(max_count - count, 1),
        n_components=count,
        n_samples=n_samples,
    )
    return fit, build_resumable_scatter(result, residual), matrix.statistics


def fit_svd(source: Source, n_components: int) -> SVDFit:
    """Fit components to the uncentered samples, at most one per sample."""
    source = _pool_classes(source)
    weights = source.weight_summary
    if not weights.nonzero_count:
        raise ValueError("X has no rows, or only rows of weight zero: n_samples=0")
    count, dtype = min(n_components, _count_samples(source)), source.precision.dtype
    result = solve_pca(PCAProblem(source, center=False), Truncation(count))
    components, squares = _complete_eigenpairs(result, count)

    centered = CenteredMatrix(source, result.matrix.statistics)
    counts, origins, _ = centered.statistics.means
    about_mean = squares - counts[0] * np.square(np.einsum("kd,d->k", components, origins[0]))
    if (has_cancelled := about_mean < 0.1 * squares).any():  # along the mean
        directions = components[has_cancelled].astype(DOUBLE)
        about_mean[has_cancelled] = centered.compute_projected_products(directions)[0].diagonal()
    about_mean = about_mean.clip(0)
    return SVDFit(
        components=components,
        explained_variance=cast_variances(about_mean / counts[0], dtype),
        explained_variance_ratio=(about_mean / (centered.total_sum_of_squares or 1)).astype(dtype),
        singular_values=np.sqrt(squares * (weights.effective_count / weights.total)).astype(dtype),
        dtype=dtype,
    )


def cast_variances(variances: Array, dtype: DType) -> Array:
    """Convert to the dtype of the results, or raise ValueError if it cannot represent them."""
    limits = np.finfo(dtype)
    if variances.any() and not 1e4 * float(limits.tiny) < variances.max() < float(limits.max):
        raise ValueError(
            f"the variance of X, about {variances.max():.0e}, would overflow or underflow "
            f"{dtype}: rescale X, or convert it to float64"
        )
    return variances.astype(dtype)


def check_variance_overflow(scatter: Scatter) -> None:
    """Raise the error of `cast_variances` now if the largest variance overflows."""
    weights, dtype = scatter.weight_summary, scatter.precision.dtype
    total = float(scatter.statistics.column_sum_of_squares.sum())
    if total > 1e-10 * float(np.finfo(dtype).max) * weights.total:  # otherwise far from overflow
        (largest,) = solve_pca(PCAProblem(scatter), Truncation(1)).eigenvalues.tolist()
        n_samples = weights.effective_count
        cast_variances(
            np.array(largest / weights.total * n_samples / max(n_samples - 1, 1e-9)), dtype
        )


def _pool_classes(source: Source) -> Source:
    return source.pool_classes() if isinstance(source, Scatter) else source


def _count_samples(source: Source) -> int:
    weights = source.weight_summary
    return max(weights.nonzero_count, math.floor(weights.effective_count))


def _parse_truncation(
    n_components: float | Literal["mle"] | None, max_count: int, n_features: int
) -> Truncation:
    if n_components == "mle" and max_count < n_features:
        raise ValueError("n_components='mle' is only supported if n_samples >= n_features")
    if n_components is None or n_components == "mle":
        return Truncation(max_count)
    if n_components > max_count:
        raise ValueError(
            f"n_components={n_components} is more than min(n_samples, n_features)={max_count}"
        )
    if isinstance(n_components, Integral):
        return Truncation(int(n_components))
    return Truncation(max_count, n_components)


def _complete_eigenpairs(result: PCAResult, count: int) -> tuple[Array, Array]:
    """`count` components and eigenvalues. Past the rank, a completion of the basis and zeros."""
    source = result.matrix.source
    components = allocate_basis(count, source.n_features, source.precision.dtype)
    rank = len(write_components(result, components))
    eigenvalues = np.zeros(count)
    eigenvalues[:rank] = result.eigenvalues[:rank]
    return complete_basis(components, rank), eigenvalues
