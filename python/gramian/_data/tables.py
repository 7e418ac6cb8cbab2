"""Converts pandas, Polars and Arrow tables and columns, through narwhals."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from .._native.types import DOUBLE, Array
from .conversion import as_real, raise_temporal, stack_vectors

if TYPE_CHECKING:
    import narwhals as nw

_FRAME_CLASSES = {
    "pandas": ["DataFrame"],
    "polars": ["DataFrame"],
    "pyarrow": ["Table", "RecordBatch"],
}
_COLUMN_CLASSES = {"pandas": ["Series"], "polars": ["Series"], "pyarrow": ["ChunkedArray", "Array"]}


def is_frame(X: object) -> bool:
    return _is_instance(X, _FRAME_CLASSES)


def is_column(X: object) -> bool:
    return _is_instance(X, _COLUMN_CLASSES)


def is_pandas_frame(X: object) -> bool:
    return _is_instance(X, {"pandas": ["DataFrame"]})


def _is_instance(X: object, classes: dict[str, list[str]]) -> bool:
    """Imports nothing: an instance can exist only if its library is loaded."""
    return type(X) is not np.ndarray and any(
        isinstance(X, getattr(module, name))
        for library, names in classes.items()
        if (module := sys.modules.get(library))
        for name in names
    )


def get_column_labels(X: Any) -> tuple[Any, ...] | None:
    """A table's labels, as text, numbers or tuples of them."""
    # Arrow's `columns` are the values. Ask the class, since pandas makes attributes of its columns.
    columns = X.column_names if hasattr(type(X), "column_names") else getattr(X, "columns", None)
    if columns is None:
        return None
    labels = columns.tolist() if hasattr(columns, "tolist") else list(columns)
    is_plain = set(map(type, labels)) <= {str, int}
    return tuple(labels if is_plain else map(_simplify_label, labels)) or None


def _simplify_label(label: Any) -> Any:
    label = label.item() if isinstance(label, np.number | np.str_ | np.bool_) else label
    if isinstance(label, tuple):
        return tuple(map(_simplify_label, label))
    is_simple = isinstance(label, str | int | float) and label == label
    return label if is_simple else (repr(label),)  # a tuple, so that it does not count as text


def as_feature_names(labels: Any) -> tuple[str, ...] | None:
    """Column labels that are all text, which scikit-learn calls feature names."""
    is_text = labels is not None and all(isinstance(label, str) for label in labels)
    return tuple(labels) if is_text else None


def find_label_mismatch(expected: Any, actual: Any) -> tuple[Any, Any] | None:
    """The first labels that differ. 0, 1, 2, ... match anything but their own permutation."""
    if not expected or not actual or len(expected) != len(actual) or expected == actual:
        return None
    if tuple(range(len(actual))) in (expected, actual) and set(expected) != set(actual):
        return None
    return next(pair for pair in zip(expected, actual, strict=True) if pair[0] != pair[1])


def require_fitted_labels(expected: Any, actual: Any) -> None:
    if mismatch := find_label_mismatch(expected, actual):
        raise ValueError(
            f"X must have the fit's columns in the same order, but has {mismatch[1]!r} in place "
            f"of {mismatch[0]!r}"
        )


def is_one_array(frame: Any) -> bool:
    """Whether `convert_frame` returns a view, because the columns are one block of memory."""
    if not (is_pandas_frame(frame) and len(set(frame.dtypes.tolist())) == 1):
        return False
    head = frame.iloc[:2]
    return bool(np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy()))


def convert_frame(frame: Any) -> Array:
    """A matrix in the columns' common dtype, with NaN for nulls."""
    if is_pandas_frame(frame):
        dtypes = set(frame.dtypes.tolist())
        if dtypes and all(isinstance(t, np.dtype) and t.kind in "fuib" for t in dtypes):
            return as_real(frame.to_numpy(np.result_type(*dtypes)), "X")
    columns = convert_columns(frame)
    if len(columns) == 1 and columns[0].ndim == 2:
        return columns[0]
    return np.stack(columns).T if columns else np.empty(frame.shape)


def convert_columns(frame: Any) -> list[Array]:
    """Each column in its own dtype: a view, if it is one buffer of numbers without nulls."""
    names = [f"column {label!r}" for label in get_column_labels(frame) or ()]
    columns = list(map(convert_column, _get_columns(frame), names, strict=True))
    for name, column in zip(names, columns, strict=True):
        if column.ndim != 1 and len(columns) > 1:
            raise TypeError(
                f"{name} holds vectors, and has other columns beside it: pass it alone, or join "
                "it to the others with np.stack(column)"
            )
    return columns


def convert_sparse_frame(frame: Any) -> Any:
    """A CSC matrix if most columns of a pandas DataFrame are sparse, and otherwise None."""
    sparse_dtype = sys.modules["pandas"].SparseDtype
    is_sparse = [
        isinstance(dtype, sparse_dtype) and np.array_equal(dtype.fill_value, 0)
        for dtype in frame.dtypes.tolist()
    ]
    if 2 * sum(is_sparse) <= len(is_sparse):
        return None
    from scipy import sparse

    indices, values = [], []
    for (label, column), is_sparse_column in zip(frame.items(), is_sparse, strict=True):
        if is_sparse_column:
            indices.append(column.array.sp_index.to_int_index().indices)
            values.append(as_real(column.array.sp_values, f"column {label!r}"))
        else:
            dense = convert_column(column, f"column {label!r}")
            indices.append(np.flatnonzero(dense))
            values.append(dense[indices[-1]])
    data = np.concatenate(values)
    data = data.astype(np.float32) if data.dtype == np.float16 else data  # which SciPy lacks
    indptr = np.cumsum([0, *map(len, indices)])
    return sparse.csc_array((data, np.concatenate(indices), indptr), frame.shape)


def convert_column(column: Any, name: str) -> Array:
    """A vector, or a matrix if each cell is a list, with NaN for nulls."""
    if isinstance(dtype := getattr(column, "dtype", None), np.dtype) and dtype.kind in "fuib":
        return as_real(column.to_numpy(), name)  # wrapping a pandas column takes 0.1 ms
    return _convert_series(_wrap_column(column), name)


def _convert_series(series: nw.Series[Any], name: str) -> Array:
    import narwhals as nw

    dtype, has_nulls = series.dtype, bool(series.null_count())
    if dtype.is_temporal():
        raise_temporal(name, dtype == nw.Duration)
    if dtype.is_float() or dtype.is_integer() or dtype == nw.Boolean:
        if has_nulls and not dtype.is_float():
            series = series.cast(nw.Float64)
        return as_real(series.to_numpy(), name)
    is_null = series.is_null().to_numpy()
    # Arrow converts the nulls of a dictionary-encoded column to its last category.
    cells = series.filter(~series.is_null()).to_numpy() if has_nulls else series.to_numpy()
    if cells.dtype == object and len(cells) and np.ndim(cells[0]):
        values = stack_vectors(cells, name)
    else:
        values = as_real(cells, name)
    if not has_nulls:
        return values
    result = np.full((len(series), *values.shape[1:]), np.nan, np.result_type(values, np.float32))
    result[~is_null] = values
    return result


def convert_labels(column: Any) -> Array:
    """The class labels in a Polars or Arrow column, masked where they are null."""
    series = _wrap_column(column)
    if series.null_count():
        return np.ma.masked_array(np.zeros(len(series), DOUBLE), series.is_null().to_numpy())
    return series.to_numpy()


def get_only_column(frame: Any) -> Any:
    return _get_columns(frame)[0] if frame.shape[1] == 1 else frame


def _get_columns(frame: Any) -> list[Any]:
    """By position, since narwhals requires unique labels and pandas and Arrow do not."""
    if is_pandas_frame(frame):
        return [column for _, column in frame.items()]
    return list(frame.get_columns() if hasattr(frame, "get_columns") else frame.columns)


def _wrap_column(column: Any) -> nw.Series[Any]:
    import narwhals as nw

    if _is_instance(column, {"pyarrow": ["Array"]}):
        column = sys.modules["pyarrow"].chunked_array([column])
    series: nw.Series[Any] = nw.from_native(column, series_only=True)
    return series
