"""`EigenFace`: the interface of Jeremy Fix's eigenface.py."""

import math
import operator
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Self, SupportsIndex

import numpy as np

from .._data.blocks import INTERRUPTIBLE_SIZE, split_rows
from .._data.dense import DenseMatrix
from .._data.matrix import LocalMatrix
from .._data.reader import read_matrix
from .._data.record import export_class
from .._data.tables import get_column_labels, is_pandas_frame, require_fitted_labels
from .._data.validation import as_array, is_sparse, is_stored_array
from .._linalg.precision import get_result_precision
from .._linalg.products import multiply
from .._native.memory import require_memory
from .._native.types import Array, SplitMean
from .._solve.affine import restore_mean
from .._solve.pca.components import write_components
from .._solve.pca.model import cast_variances
from .._solve.pca.plan import plan_solver
from .._solve.pca.problem import PCAProblem, Truncation
from .._solve.pca.solver import solve_pca
from .._store.pickles import pack_state, unpack_state

_FITTED_ATTRIBUTES = "centroid", "eigvals", "eigvecs"


def _densify(X: Any) -> Any:
    X = X[:] if is_stored_array(X) else X
    return X.todense() if is_sparse(X) else X


def _copy_interruptibly(values: Array) -> Array:
    """A copy in the same order, made in blocks so that Ctrl-C can stop it."""
    require_memory(values.nbytes, "the private copy of X")
    copy = np.empty_like(values)
    source, target = (values, copy) if copy.flags.c_contiguous else (values.T, copy.T)
    for rows in split_rows(source, INTERRUPTIBLE_SIZE):
        target[rows] = source[rows]
    return copy


class _PartialFit:
    """Has the leading components, and holds the data until the others are requested."""

    def __init__(self, data: LocalMatrix, count: int) -> None:
        self.shape, self._dtype = data.values.shape, data.precision.dtype
        problem, truncation = PCAProblem(data), Truncation(count)
        plan = plan_solver(problem, truncation)
        result = solve_pca(problem, truncation, plan)
        cast_variances(result.eigenvalues, self._dtype)  # so that reading `eigvals` cannot fail
        self.mean = result.matrix.statistics.means.get_mean()
        self.last_columns = self._allocate_columns(count)
        self._leading = write_components(result, self.last_columns.T[::-1])
        self._solve_all = cache(
            partial(solve_pca, problem, Truncation(self.shape[0]), plan, result)
        )
        self._lock = threading.RLock()
        self.arrays: dict[str, Array] = {}

    def get_array(self, name: str) -> Array:
        """`eigvals` or `eigvecs`, computed once however many threads request it."""
        with self._lock:
            if name not in self.arrays:
                compute = self._compute_eigvals if name == "eigvals" else self._compute_eigvecs
                self.arrays[name] = compute()
            if len(self.arrays) == 2:
                vars(self).pop("_solve_all", None)  # which releases the data
            return self.arrays[name]

    def _compute_eigvals(self) -> Array:
        eigenvalues = cast_variances(self._solve_all().eigenvalues, self._dtype)
        return np.pad(eigenvalues[::-1], (self.shape[0] - len(eigenvalues), 0))

    def _compute_eigvecs(self) -> Array:
        columns, known_count = self._allocate_columns(self.shape[0]), len(self._leading)
        self.get_array("eigvals")
        components = columns.T[::-1]
        components[:known_count] = self._leading
        write_components(self._solve_all(), components[known_count:], known_count)
        return columns

    def _allocate_columns(self, count: int) -> Array:
        d = self.shape[1]
        require_memory(count * d * self._dtype.itemsize, f"eigvecs, of shape {d} x {count},")
        return np.zeros((d, count), self._dtype, order="F")


class _PendingArray:
    """A placeholder in the model's dictionary for one of a fit's arrays, and pickled as that."""

    def __init__(self, fit: _PartialFit, name: str) -> None:
        self.fit, self.name = fit, name

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.fit.get_array(self.name), dtype, copy=copy)

    def __reduce__(self) -> tuple[Callable[..., Array], tuple[Array]]:
        return np.asarray, (np.asarray(self),)


class _LazyAttribute:
    """An ordinary attribute, except that a `_PendingArray` is replaced by its array when read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, model: object, owner: type | None = None) -> Array:
        if model is None:
            return self  # type: ignore[return-value]
        state = self._get_attributes(model)
        value: Array = state[self._name]
        if isinstance(pending := value, _PendingArray):
            value = np.asarray(pending)
            if state.get(self._name) is pending:  # unless another thread has fitted meanwhile
                state[self._name] = value
        return value

    def __set__(self, model: object, value: Any) -> None:
        vars(model)[self._name] = value

    def __delete__(self, model: object) -> None:
        del self._get_attributes(model)[self._name]

    def _get_attributes(self, model: object) -> dict[str, Any]:
        if self._name not in vars(model):
            raise AttributeError(f"{type(model).__name__} has no {self._name}: call fit first")
        return vars(model)


@export_class
class EigenFace:
    """Principal component analysis of the rows of X, with the components in ascending order.

    `fit` finds the components that `transform` needs. The rest of `eigvals` and `eigvecs` is found
    on first access, from a private copy of X that is released once `eigvecs` is complete.

    Parameters
    ----------
    n_components : int
        Read at each `transform`, as the slice ``eigvecs[:, -n_components:]``.

    Attributes
    ----------
    centroid : ndarray of shape (d,)
    eigvals : ndarray of shape (n,)
        Eigenvalues of the centered Gram matrix, ascending; zero past the rank.
    eigvecs : ndarray of shape (d, n)
        The components as columns, the first component last; zero past the rank.
    """

    centroid: Array
    eigvals = _LazyAttribute()
    eigvecs = _LazyAttribute()

    def __init__(self, n_components: int) -> None:
        self.n_components = n_components

    def fit(self, X: Any) -> Self:
        """Find the principal components of the rows of X, of shape (n, d)."""
        data = read_matrix(_densify(X))
        values = data.to_dense()
        values = _copy_interruptibly(values) if isinstance(data, DenseMatrix) else values
        data = DenseMatrix(values, column_labels=data.column_labels, row_labels=data.row_labels)
        # Only `transform` needs a valid n_components: it may be chosen from `eigvals`.
        is_count = isinstance(getattr(self, "n_components", None), SupportsIndex)
        fit = _PartialFit(data, self._count_components(data.n_samples) if is_count else 1)

        vars(self).pop("_column_labels", None)
        if data.column_labels:
            self._column_labels = data.column_labels
        origin, offset = fit.mean
        self.centroid = centroid = origin.astype(data.precision.dtype)
        # The centroid's rounding error is compensated in the entries that are not edited.
        self._rounding = centroid.copy(), origin - centroid + offset
        for name in ("eigvals", "eigvecs"):
            is_lazy = isinstance(getattr(type(self), name), _LazyAttribute)  # a subclass may differ
            setattr(self, name, _PendingArray(fit, name) if is_lazy else fit.get_array(name))
        return self

    def transform(self, Z: Any) -> Any:
        """Project Z, of shape (..., d), to shape (..., k). The first component is the last."""
        components = self._get_components()
        d, k = components.shape
        Z = _densify(Z)
        require_fitted_labels(vars(self).get("_column_labels"), get_column_labels(Z))
        values, mean = as_array(Z, "Z"), self._get_mean(d)
        if values.shape[-1:] != (d,):
            width = values.shape[-1] if values.ndim else "no"
            raise ValueError(f"Z has {width} features, but the model was fitted on {d}")
        centroid = self.centroid if isinstance(self.centroid, int | float) else mean[0]
        dtype = get_result_precision(np.result_type(values, centroid, components)).dtype

        count = math.prod(values.shape[:-1])
        require_memory(count * k * dtype.itemsize, "the projection")
        projected = multiply(values.reshape(count, d), components, mean, dtype)
        if is_pandas_frame(Z):
            import pandas

            return pandas.DataFrame(projected, index=Z.index)
        projected = projected.reshape(*values.shape[:-1], k)
        return projected.view(np.matrix) if isinstance(Z, np.matrix) else projected

    def __getstate__(self) -> Any:
        state: Any = super().__getstate__()
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        attributes = dict(attributes or {})
        if attributes.keys() >= set(_FITTED_ATTRIBUTES):
            record = {name: getattr(self, name) for name in _FITTED_ATTRIBUTES}
            record["fitted_centroid"], record["mean_offset"] = attributes.pop(
                "_rounding", [None] * 2
            )
            record["column_labels"] = attributes.pop("_column_labels", None)
            others = {
                name: value for name, value in attributes.items() if name not in _FITTED_ATTRIBUTES
            }
            attributes = pack_state("EigenFace", others, record)
        return (attributes, slots) if slots else attributes

    def __setstate__(self, state: Any) -> None:
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        attributes, record = unpack_state("EigenFace", attributes or {})
        vars(self).update(attributes)
        for name, value in slots.items():
            setattr(self, name, value)
        if record:
            vars(self).update({name: record[name] for name in _FITTED_ATTRIBUTES})
            if record["column_labels"]:
                self._column_labels = record["column_labels"]
            if record["mean_offset"] is not None:
                self._rounding = record["fitted_centroid"], record["mean_offset"]

    def _count_components(self, n: int) -> int:
        try:
            return len(range(n)[-operator.index(self.n_components) :])
        except TypeError:
            raise TypeError(f"n_components must be an integer, not {self.n_components!r}") from None

    def _get_components(self) -> Array:
        """``eigvecs[:, -n_components:]``, without completing `eigvecs` if that can be avoided."""
        pending = vars(self).get("eigvecs")
        if isinstance(pending, _PendingArray) and "eigvecs" not in pending.fit.arrays:
            columns = pending.fit.last_columns
            if (k := self._count_components(pending.fit.shape[0])) <= columns.shape[1]:
                return columns[:, columns.shape[1] - k :]
        columns = as_array(self.eigvecs, "eigvecs")
        if columns.ndim != 2:
            raise ValueError(
                f"eigvecs must hold one component in each column, not shape {columns.shape}"
            )
        return columns[:, columns.shape[1] - self._count_components(columns.shape[1]) :]

    def _get_mean(self, d: int) -> SplitMean:
        centroid = as_array(self.centroid, "centroid")
        if centroid.shape in {(), (1,), (1, d)}:
            centroid = np.broadcast_to(centroid, (1, d))[0]
        elif centroid.shape != (d,):
            raise ValueError(f"centroid has shape {centroid.shape}, but eigvecs has {d} features")
        rounding = vars(self).get("_rounding")
        return restore_mean(centroid, *rounding) if rounding else (centroid, np.zeros(d))
