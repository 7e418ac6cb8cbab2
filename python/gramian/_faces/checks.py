"""Validation of `FaceRecognizer` parameters and labels."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils.validation import column_or_1d

from .._data.labels import encode_labels, require_discrete
from .._native.types import DOUBLE, Array

_MAX_DISTANCE = {"fisher": 2.0, "eigen": float(np.finfo(DOUBLE).max)}


def check_positive_integer(name: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a positive integer, not {value!r}")


def check_false_accept_rate(rate: Any) -> None:
    if not (isinstance(rate, Real) and 1e-300 < float(rate) < 1):
        raise ValueError(f"false_accept_rate must be between 0 and 1, not {rate!r}")


def check_threshold_range(threshold: Any, method: str) -> None:
    if isinstance(threshold, Real) and float(threshold) > _MAX_DISTANCE[method]:
        distance_range = "range from 0 to 2" if method == "fisher" else "are finite"
        raise ValueError(
            f"threshold {threshold:g} would never reject: "
            f"distances of method={method!r} {distance_range}"
        )


def encode_subjects(y: Any, image_count: int) -> tuple[Array, Array]:
    if y is None:
        raise ValueError("FaceRecognizer requires y to be passed, but the target y is None")
    if len(getattr(y, "shape", ())) == 2:
        y = column_or_1d(y, warn=True)
    if isinstance(y, list | tuple) and y and isinstance(y[0], tuple):
        y = np.fromiter(y, object, len(y))  # such as (surname, first name)
    classes, class_indices = encode_labels(y, image_count)
    require_discrete(classes)
    return classes, class_indices
