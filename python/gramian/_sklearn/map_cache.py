"""Each `AffineMap` of a model is built once, and again when one of its attributes differs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native.types import Array, DType
from .._solve.affine import AffineMap
from .attributes import Attributes

_MAX_FAST_PATH_ROWS = 64


@dataclass(frozen=True, eq=False)
class MapBuilder:
    """How one method's map follows from a model's attributes."""

    # From the attributes, the `Fit` if any and X's dtype and width: the map and its output dtype.
    build: Callable[[Attributes, Any, DType, int], tuple[Any, DType]]
    required: tuple[str, ...]  # its matrix first. A model without a fit must have these assigned
    optional: tuple[str, ...] = ()


@dataclass(slots=True)
class CachedMap:
    map: Any
    output_dtype: DType
    n_features: int
    objects: tuple[tuple[str, Any], ...]  # each attribute's value, to detect assignment
    contents: tuple[tuple[Array, bytes], ...]  # a flat view and a copy, to detect edits in place

    def is_current(self, attributes: Attributes) -> bool:
        for name, value in self.objects:
            if attributes.get(name) is not value:
                return False
        for view, copy in self.contents:  # noqa: SIM110  (a generator is slower)
            if not copy.startswith(view):  # compares in place, far faster than NumPy
                return False
        return True


class MapCache(dict[tuple[MapBuilder, DType], CachedMap]):
    def __reduce__(self) -> tuple[type, tuple[()]]:
        return MapCache, ()  # a copy of a view would no longer follow its array

    def get_or_build(
        self, builder: MapBuilder, attributes: Attributes, fit: Any, X: Any
    ) -> tuple[Any, DType]:
        cached = self.get((builder, X.dtype))
        if cached and cached.n_features == X.shape[1] and cached.is_current(attributes):
            return cached.map, cached.output_dtype
        built, dtype = builder.build(attributes, fit, X.dtype, X.shape[1])
        objects = tuple((n, attributes.get(n)) for n in builder.required + builder.optional)
        values = [value for _, value in objects if not isinstance(value, bool | None)]
        if isinstance(built, AffineMap) and np.may_share_memory(built.matrix, values[0]):
            del values[0]  # a view follows edits in place
        if all(isinstance(value, np.ndarray) and value.flags.forc for value in values):
            contents = tuple((flat := value.ravel("K"), flat.tobytes()) for value in values)
            self[builder, X.dtype] = CachedMap(built, dtype, X.shape[1], objects, contents)
        return built, dtype


def find_fast_path(attributes: Attributes, builder: MapBuilder, X: Any) -> CachedMap | None:
    """The cached map, if X is a few rows that need no checks. Those would take most of the time."""
    if type(X) is not np.ndarray or X.ndim != 2 or "_state" not in attributes:
        return None
    cached: CachedMap | None = attributes["_state"].maps.get((builder, X.dtype))
    n_samples, n_features = X.shape
    if (
        cached is not None
        and n_features == cached.n_features
        and 0 < n_samples <= _MAX_FAST_PATH_ROWS
        and type(cached.map) is AffineMap
        and "feature_names_in_" not in attributes
        and cached.is_current(attributes)
    ):
        return cached
    return None
