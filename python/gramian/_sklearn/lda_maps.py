"""Validates an LDA's fitted attributes, and builds its three maps from them."""

from typing import Any

import numpy as np

from .._native.types import Array, DType
from .._solve.affine import AffineMap
from .._solve.lda import maps
from .._solve.lda.model import LDAFit
from .attributes import (
    Attributes,
    build_inverse_map,
    get_matrix,
    get_output_dtype,
    get_vector,
    require_features,
    require_finite,
)
from .map_cache import MapBuilder


def _build_classifier(
    attributes: Attributes, fit: LDAFit | None, input_dtype: DType, n_features: int
) -> tuple[Any, DType]:
    coef = get_matrix(attributes, "coef_")
    intercept = get_vector(attributes, "intercept_", len(coef))
    if not np.isfinite(coef).all() or np.isnan(intercept).any():
        raise ValueError("coef_ must be finite, and intercept_ must not hold NaN")
    require_features(n_features, "coef_", coef, axis=1)
    dtype = get_output_dtype(input_dtype, (fit or coef).dtype)
    return maps.build_score_map(fit, coef, intercept, dtype), dtype


def _build_projection(
    attributes: Attributes, fit: LDAFit | None, input_dtype: DType, n_features: int
) -> tuple[AffineMap, DType]:
    scalings, xbar = _get_scalings_and_mean(attributes)
    require_features(n_features, "scalings_", scalings, axis=0)
    dtype = get_output_dtype(input_dtype, (fit or scalings).dtype)
    return maps.build_projection(fit, scalings, xbar, dtype), dtype


def _build_inverse(
    attributes: Attributes, fit: LDAFit | None, input_dtype: DType, column_count: int
) -> tuple[AffineMap, DType]:
    scalings, xbar = _get_scalings_and_mean(attributes)
    dtype = get_output_dtype(input_dtype, scalings.dtype)
    return build_inverse_map(maps.compute_loadings(fit, scalings), xbar, dtype, column_count)


def _get_scalings_and_mean(attributes: Attributes) -> tuple[Array, Array]:
    scalings = get_matrix(attributes, "scalings_")
    xbar = get_vector(attributes, "xbar_", len(scalings))
    require_finite(attributes, "scalings_", "xbar_")
    return scalings, xbar


CLASSIFIER = MapBuilder(_build_classifier, ("coef_", "intercept_"))
PROJECTION = MapBuilder(_build_projection, ("scalings_", "xbar_"))
INVERSE = MapBuilder(_build_inverse, ("scalings_", "xbar_"))
