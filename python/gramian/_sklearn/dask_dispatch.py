"""Lazy results for Dask collections."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import numpy as np

from .._data.validation import is_dask_collection


def dispatch_dask[Method: Callable[[Any, Any], Any]](method: Method) -> Method:
    """Make an estimator's `method(X)` apply itself to each block of a Dask collection."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if type(X) is np.ndarray or not is_dask_collection(X):
            return method(self, X)
        from .._dask.apply import map_method

        # Not looked up by name: an override that called this method would then run twice.
        return map_method(self._copy_for_tasks(), dispatch, X)

    return cast(Method, dispatch)


def score_dask_collection(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    from .._dask.apply import compute_score

    return compute_score(model._copy_for_tasks(), X, y, sample_weight)


def make_example_row(X: Any) -> Any:
    """One row in memory that stands for a Dask collection in the checks of its columns."""
    from .._dask.blocks import make_zero_row, rechunk_to_rows

    return make_zero_row(rechunk_to_rows(X))
