"""Checks of single fields of a record."""

import math
from typing import Any

import numpy as np

from .._data.labels import encode_labels
from .._data.record import Record
from .._native.types import Array


class RecordChecker:
    """Checks each field's type and shape, and restores in `record` what JSON has flattened."""

    def __init__(self, record: Record) -> None:
        self.record = dict(record)
        self.sizes: dict[str, int] = {}

    def require(self, condition: Any, name: str, problem: str) -> None:
        if not condition:
            raise ValueError(f"the field {name!r} {problem}")

    def check_value(self, name: str, *types: type) -> Any:
        self.require(name in self.record, name, "is missing")
        value = self.record[name]
        self.require(isinstance(value, types), name, f"holds a {type(value).__name__}")
        return value

    def check_choice(self, name: str, *choices: str | None) -> Any:
        value = self.check_value(name, str, type(None))
        self.require(value in choices, name, f"is {value!r}, not one of {choices}")
        return value

    def check_numbers(self, *names: str) -> None:
        for name in names:
            value = self.check_value(name, int, float)
            self.require(0 <= value < math.inf, name, f"is {value}")

    def check_dtype(self, name: str) -> None:
        value = str(self.check_value(name, str, np.dtype))
        self.require(value in ("float32", "float64"), name, f"is {value!r}")
        self.record[name] = np.dtype(value)

    def check_sequence(self, name: str) -> Any:
        """A tuple, or None."""
        self.record[name] = convert_lists_to_tuples(self.check_value(name, list, tuple, type(None)))
        return self.record[name]

    def check_arrays(self, **dimensions: str) -> None:
        """Of finite float32 or float64."""
        for name in dimensions:
            array = self.check_array(name, dimensions[name])
            self.require(array.itemsize >= 4, name, f"has type {array.dtype}")

    def check_array(
        self, name: str, dimensions: str | None, dtype_kinds: str = "f", finite: bool = True
    ) -> Array:
        """`dimensions` has a letter for each dimension, for one size throughout the file."""
        array = self.record[name] = np.asarray(self.check_value(name, np.ndarray, list, int, float))
        is_valid = array.dtype.kind in dtype_kinds and (
            array.itemsize <= 8 or array.dtype.kind in "SU"
        )
        self.require(is_valid, name, f"has type {array.dtype}")
        if dimensions is not None:
            self._check_shape(name, array.shape, dimensions)
        if finite and array.dtype.kind == "f":
            self.require(np.isfinite(array).all(), name, "holds NaN or infinity")
        return array

    def check_labels(self, name: str, dimension: str, optional: bool = False) -> Any:
        """An array, which is of objects if the header holds it."""
        labels = self.check_value(name, np.ndarray, list, *[type(None)] * optional)
        if isinstance(labels, list):
            self._check_shape(name, (len(labels),), dimension)
            self.record[name] = np.fromiter(
                map(convert_lists_to_tuples, labels), object, len(labels)
            )
        elif labels is not None:
            self.check_array(name, dimension, "biufSUMm", finite=False)
        return self.record[name]

    def check_classes(self, name: str, dimension: str, optional: bool = False) -> Any:
        if (classes := self.check_labels(name, dimension, optional)) is not None:
            is_sorted = encode_labels(classes, len(classes))[1] == np.arange(len(classes))
            self.require(is_sorted.all(), name, "repeats a label, or is out of order")
        return classes

    def _check_shape(self, name: str, shape: tuple[int, ...], dimensions: str) -> None:
        is_valid = len(shape) == len(dimensions) and all(
            self.sizes.setdefault(dimension, size) == size
            for dimension, size in zip(dimensions, shape, strict=True)
        )
        self.require(
            is_valid, name, f"has shape {shape}, which is inconsistent with the other fields"
        )


def convert_lists_to_tuples(value: Any) -> Any:
    return tuple(map(convert_lists_to_tuples, value)) if isinstance(value, list) else value
