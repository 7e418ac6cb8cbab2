"""Converts an ndarray of any dtype to one that the core reads."""

import datetime
from typing import NoReturn, TypeGuard

import numpy as np

from .._native.types import DOUBLE, SINGLE, Array

# What the core reads. dtype.kind is not enough: ml_dtypes gives "f" to one of its 8-bit floats.
_NATIVE_TYPES = frozenset(np.dtype(code).type for code in "?efd" + np.typecodes["AllInteger"])


def is_native_array(X: object) -> TypeGuard[Array]:
    """Whether X is an ndarray that the core reads as it is."""
    return type(X) is np.ndarray and (
        X.dtype.type in _NATIVE_TYPES or X.dtype.type.__name__ == "bfloat16"
    )


def as_real(array: Array, name: str) -> Array:
    """Text is converted if all of it is numbers. Errors call the array `name`."""
    if is_native_array(array):
        return array
    kind = array.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} holds complex numbers")
    if kind == "O":
        for example in {type(value): value for value in array.flat}.values():
            if isinstance(example, list | tuple) or np.ndim(example) > 0:
                raise TypeError(
                    f"{name} holds lists or arrays, not numbers: make rows of such a column "
                    "with np.stack(column)"
                )
            if isinstance(example, datetime.date | datetime.time | datetime.timedelta):
                raise_temporal(name, isinstance(example, datetime.timedelta))
            if isinstance(example, complex | np.complexfloating | np.datetime64 | np.timedelta64):
                as_real(np.asarray(example), name)
    elif np.can_cast(array.dtype, SINGLE):  # the narrow types of ml_dtypes
        return array.astype(SINGLE)
    elif kind not in "fUST":
        raise TypeError(f"{name} holds values of type {array.dtype}, not real numbers")
    try:
        with np.errstate(over="ignore"):  # shows as infinity, which is reported with its index
            return array.astype(DOUBLE)
    except (TypeError, ValueError, OverflowError) as error:
        if (text := next(filter(_is_text, array.flat), None)) is not None:
            raise ValueError(
                f"{name} holds text, such as {np.asarray(text).item()!r}, not numbers: drop it, "
                "or encode it, for example with OneHotEncoder"
            ) from None
        raise TypeError(f"{name} holds something that is not a number: {error}") from None


def raise_temporal(name: str, is_duration: bool) -> NoReturn:
    raise TypeError(
        f"{name} holds {'durations' if is_duration else 'dates or times'}, not numbers: "
        "drop it, or convert it to a number such as seconds"
    )


def stack_vectors(vectors: Array, name: str) -> Array:
    """An object array of lists or arrays as a matrix, in their own dtype."""
    try:
        return as_real(np.array(vectors.tolist()), name)
    except ValueError as error:
        if len(lengths := set(map(np.size, vectors))) == 1:
            raise
        raise ValueError(
            f"{name} holds lists of {min(lengths)} to {max(lengths)} values, "
            "but every sample needs the same number of features"
        ) from error


def _is_text(value: object) -> bool:
    """Whether it is a string that is not a number."""
    if not isinstance(value, str | bytes):
        return False
    try:
        float(value)
    except ValueError:
        return True
    return False
