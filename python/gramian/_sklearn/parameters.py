"""Constraints on constructor parameters. As in scikit-learn, `fit` checks them."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """Both a ValueError and a TypeError, like scikit-learn's."""


class Constraint(NamedTuple):
    description: str
    allows: Callable[[Any], bool]

    def __or__(self, other: Constraint) -> Constraint:
        description = f"{self.description}, or {other.description}"
        return Constraint(description, lambda value: self.allows(value) or other.allows(value))


def allow_integers(minimum: int) -> Constraint:
    def allows(value: Any) -> bool:
        is_integer = isinstance(value, int | Integral) and not isinstance(value, bool)
        return is_integer and value >= minimum

    return Constraint(f"an integer from {minimum}", allows)


def allow_numbers(description: str, predicate: Callable[[Any], bool]) -> Constraint:
    return Constraint(
        description, lambda v: isinstance(v, float | Real) and type(v) is not bool and predicate(v)
    )


def allow_options(*options: str) -> Constraint:
    description = ", ".join(f'"{option}"' for option in options)
    return Constraint(description, lambda value: isinstance(value, str) and value in options)


NONE = Constraint("None", lambda value: value is None)
BOOLEAN = Constraint("True or False", lambda value: isinstance(value, bool | np.bool_))
TOLERANCE = allow_numbers("a number from 0", lambda value: 0 <= value < math.inf)

# PCA and TruncatedSVD both take these for scikit-learn's iterative solvers.
ITERATIVE_SOLVER_CONSTRAINTS = {
    "tol": TOLERANCE,
    "n_oversamples": allow_integers(1),
    "power_iteration_normalizer": allow_options("auto", "QR", "LU", "none"),
    "random_state": NONE
    | allow_integers(0)
    | Constraint("a RandomState", lambda value: isinstance(value, np.random.RandomState)),
}


def check_constraints(model: Any, constraints: Mapping[str, Constraint]) -> None:
    for name, (description, allows) in constraints.items():
        if not allows(value := getattr(model, name)):
            raise ParameterError(f"{name} must be {description}, not {value!r}")
