"""Scoring and applying a model, block by block. `model` is a copy that may be changed."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import delayed

from .._data.labels import encode_labels
from .._data.tables import as_feature_names, get_column_labels
from .._data.validation import as_weights, prefix_errors
from .._native.threads import single_threaded
from .._native.types import DOUBLE, Array
from .blocks import describe_blocks, make_zero_row, rechunk_to_rows, sum_over_blocks

type Method = Callable[[Any, Any], Any]  # of the model and a block


def compute_score(model: Any, X: Any, y: Any = None, sample_weight: Any = None) -> float:
    """The accuracy on `y` or, without `y`, the mean of `score_samples`."""
    X = rechunk_to_rows(X)
    _apply_to_example(model, getattr(type(model), "score_samples" if y is None else "predict"), X)
    total, count = sum_over_blocks(_score_block, X, y, sample_weight, _as_node(model))
    if not count:
        raise ValueError("X has no rows to score, or only rows of weight zero")
    return float(total / count)


def _score_block(X: Any, y: Any, sample_weight: Any, model: Any) -> Array:
    if not (n_samples := X.shape[0]):
        return np.zeros(2)
    if y is None:
        scores = model.score_samples(X)
    else:
        classes, class_indices = encode_labels(y, n_samples)
        if len({isinstance(each[0], str) for each in (classes, model.classes_)}) > 1:
            raise ValueError("y and the model's classes must both be text, or neither")
        scores = model.predict(X) == classes[class_indices]
    if (weights := as_weights(sample_weight, n_samples)) is None:
        return np.array([scores.sum(dtype=DOUBLE), n_samples])
    return np.array([(scores * weights).sum(), weights.sum()])


def map_method(model: Any, method: Method, X: Any) -> Any:
    """The lazy result of a fitted model's method: an array for an array, else a table."""
    X = rechunk_to_rows(X)
    example = _apply_to_example(model, method, X)
    empty = example[:0]
    if isinstance(X, da.Array):
        # As an array of one block, the model is one node in either kind of Dask array.
        model_block = np.empty((1, 1), object)
        model_block[0, 0] = model, describe_blocks(X)
        return X.map_blocks(
            partial(_map_array_block, method, empty),
            da.from_array(model_block, (1, 1), name=f"gramian-model-{uuid.uuid4().hex}"),  # type: ignore[no-untyped-call]
            chunks=(X.chunks[0], *empty.shape[1:]),
            drop_axis=1 if empty.ndim == 1 else None,
            meta=empty,
            name=f"{method.__name__}-{uuid.uuid4().hex}",
        )

    import pandas as pd

    # An example that has a row, so that pandas infers the type of text labels.
    table = pd.Series(example) if empty.ndim == 1 else pd.DataFrame(example)
    if empty.ndim == 2:
        table = table.set_axis(_get_output_columns(model, method.__name__), axis="columns")
    meta = table.iloc[:0].set_axis(X._meta.index)
    return X.map_partitions(_map_partition, _as_node(model), method=method, empty=meta, meta=meta)


def _as_node(model: Any) -> Any:
    return delayed(model, name=f"gramian-model-{uuid.uuid4().hex}", traverse=False)


def _apply_to_example(model: Any, method: Method, X: Any) -> Any:
    """The result for one row like X's. This checks the columns here, and not in every task."""
    with np.errstate(all="ignore"):
        example = method(model, make_zero_row(X))
    if method.__name__ != "inverse_transform":  # any warning about names has now been given once
        vars(model).pop("feature_names_in_", None)
        if names := as_feature_names(get_column_labels(X)):
            model.feature_names_in_ = np.asarray(names, object)
    return example


def _get_output_columns(model: Any, method_name: str) -> Any:
    if method_name == "transform":
        return model.get_feature_names_out()
    if method_name == "inverse_transform":
        return vars(model).get("feature_names_in_", range(model.n_features_in_))
    return model.classes_


def _apply(model: Any, method: Method, block: Any, location: str) -> Any:
    with prefix_errors(location), single_threaded():
        return method(model, block)


def _map_array_block(
    method: Method, empty: Array, block: Any, model_block: Array, block_id: Any = None
) -> Any:
    model, names = model_block[0, 0]
    return _apply(model, method, block, names[block_id[0]]) if block.shape[0] else empty


def _map_partition(
    block: Any, model: Any, method: Method, empty: Any, partition_info: Any = None
) -> Any:
    if not len(block):
        return empty
    result = _apply(model, method, block, f"block {partition_info['number']}")
    if empty.ndim == 1:
        return type(empty)(result, block.index, empty.dtype)
    return type(empty)(result, block.index, empty.columns)
