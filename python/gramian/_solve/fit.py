"""The base class of fitted models."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Fit:
    """All that a model has learned. Users see `PUBLIC_FIELDS` with a trailing underscore."""

    PUBLIC_FIELDS: ClassVar[tuple[str, ...]]
    OPTIONAL_FIELDS: ClassVar[tuple[str, ...]] = ()  # have no attribute while they are None

    def get_attributes(self) -> dict[str, Any]:
        absent = {name for name in self.OPTIONAL_FIELDS if getattr(self, name) is None}
        names = (name for name in self.PUBLIC_FIELDS if name not in absent)
        return {f"{name}_": getattr(self, name) for name in names}

    def take_attributes(self, attributes: dict[str, Any]) -> Self:
        """A copy with a model's fitted attributes, which are popped and may have been edited."""
        fields = {name: getattr(self, name) for name in self.PUBLIC_FIELDS}
        for name, fitted in fields.items():
            fields[name] = _convert_like(fitted, attributes.pop(f"{name}_", fitted))
        return replace(self, **fields)


def _convert_like(fitted: Any, edited: Any) -> Any:
    """Convert numbers that were assigned in place of a float array to such an array."""
    if edited is fitted or not (isinstance(fitted, np.ndarray) and fitted.dtype.kind == "f"):
        return edited
    if (array := np.asarray(edited)).dtype.kind not in "biuf":
        return edited
    array = array if array.dtype.char in "fd" else array.astype(float)
    return np.full(fitted.shape, array.item()) if array.size == 1 and fitted.ndim == 1 else array
