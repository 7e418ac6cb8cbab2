"""What `PCA` and `IncrementalPCA` do with their components."""

from typing import Any

import numpy as np

from .._data.scatter import Scatter
from .._linalg.orthogonalization import project_onto_complement
from .._linalg.precision import get_result_precision
from .._linalg.products import compute_inverse_sqrt, multiply
from .._native.memory import require_square
from .._native.types import DOUBLE, Array, DType
from .._solve.affine import AffineMap, restore_mean
from .._solve.pca.model import PCAFit, check_variance_overflow
from .attributes import (
    Attributes,
    build_inverse_map,
    get_matrix,
    get_output_dtype,
    get_vector,
    require_features,
)
from .base import Estimator
from .dask_dispatch import dispatch_dask
from .map_cache import MapBuilder

_REQUIRED = "components_", "mean_"
_REQUIRED_TO_WHITEN = *_REQUIRED, "explained_variance_"
REQUIRED_FOR_DENSITY = *_REQUIRED_TO_WHITEN, "noise_variance_"


def _build_projection(
    attributes: Attributes, fit: PCAFit | None, input_dtype: DType, n_features: int
) -> tuple[AffineMap, DType]:
    components = get_matrix(attributes, "components_")
    require_features(n_features, "components_", components, axis=1)
    dtype = get_output_dtype(input_dtype, components.dtype)
    mean, offset = get_vector(attributes, "mean_", n_features), np.zeros(n_features)
    if fit:
        mean, offset = restore_mean(mean, fit.mean, fit.mean_offset)
    if "scale_" in attributes:
        components = components / get_vector(attributes, "scale_", n_features)
    return AffineMap((mean, offset.astype(dtype)), components.T, None, dtype), dtype


def _build_inverse(
    attributes: Attributes, fit: PCAFit | None, input_dtype: DType, column_count: int
) -> tuple[AffineMap, DType]:
    matrix = get_matrix(attributes, "components_")
    (count, n_features), dtype = matrix.shape, get_output_dtype(input_dtype, matrix.dtype)
    if attributes["whiten"]:
        matrix = matrix * np.sqrt(get_vector(attributes, "explained_variance_", count))[:, None]
    if "scale_" in attributes:
        matrix = matrix * get_vector(attributes, "scale_", n_features)
    mean = get_vector(attributes, "mean_", n_features)
    return build_inverse_map(matrix, mean, dtype, column_count)


_INVERSE = MapBuilder(_build_inverse, _REQUIRED, ("scale_",))
_WHITENED_INVERSE = MapBuilder(_build_inverse, _REQUIRED_TO_WHITEN, ("scale_",))


class BasePCA(Estimator):
    _PROJECTION = MapBuilder(_build_projection, _REQUIRED, ("scale_",))
    whiten: bool

    def _compute_scores(self, X: Any) -> Array:
        attributes = self._get_solved_attributes(_REQUIRED_TO_WHITEN if self.whiten else _REQUIRED)
        scores = self._project(self._read_input(X, attributes), attributes)
        if self.whiten:
            variances = get_vector(attributes, "explained_variance_", scores.shape[1])
            scores *= compute_inverse_sqrt(variances)
        return scores

    def _check_overflow(self, total: Scatter) -> None:
        if not getattr(self, "scale", False):
            check_variance_overflow(total)

    @dispatch_dask
    def inverse_transform(self, X: Any) -> Any:
        """Map the result of `transform` back to the features."""
        return self._inverse_transform(X, _WHITENED_INVERSE if self.whiten else _INVERSE)

    def get_covariance(self) -> Array:
        """The covariance of the (scaled) features under probabilistic PCA, of shape (d, d)."""
        attributes = self._get_solved_attributes(REQUIRED_FOR_DENSITY)
        return _build_symmetric(*get_gaussian_model(attributes)[1:])

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`, or its pseudoinverse if it is singular."""
        attributes = self._get_solved_attributes(REQUIRED_FOR_DENSITY)
        _, components, variances, noise = get_gaussian_model(attributes)
        return _build_symmetric(components, 1 / variances, noise and 1 / noise)


def get_gaussian_model(attributes: Attributes) -> tuple[Array, Array, Array, float]:
    """A mask of the components that have variance; those; their variances; and the noise."""
    components, noise = get_matrix(attributes, "components_"), float(attributes["noise_variance_"])
    variances = get_vector(attributes, "explained_variance_", len(components))
    mask = variances > 0
    return mask, components[mask], np.maximum(variances[mask].astype(DOUBLE), noise), noise


def _build_symmetric(eigenvectors: Array, eigenvalues: Array, other_eigenvalue: float) -> Array:
    """The matrix with these eigenpairs, and `other_eigenvalue` in every other direction."""
    require_square(order := eigenvectors.shape[1], "covariance matrix", copies=3)
    if other_eigenvalue <= eigenvalues.min(initial=np.inf):
        matrix = multiply(eigenvectors.T * (eigenvalues - other_eigenvalue), eigenvectors)
        matrix.flat[:: order + 1] += other_eigenvalue
    else:  # that would cancel in a huge column. Each projection removes the error of the last
        matrix = other_eigenvalue * np.eye(order)
        for _ in range(6):
            matrix = project_onto_complement(matrix.T, eigenvectors)
        matrix += multiply(eigenvectors.T * eigenvalues, eigenvectors)
    return matrix.astype(get_result_precision(eigenvectors.dtype).dtype, copy=False)
