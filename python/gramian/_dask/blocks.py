"""Splits Dask collections into matching blocks of rows, and sums a function of those in a tree."""

import math
import operator
import sys
import uuid
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from .._data.labels import encode_labels
from .._data.tables import is_pandas_frame
from .._data.validation import (
    as_array,
    as_weights,
    is_dask_collection,
    prefix_errors,
)
from .._native.threads import single_threaded

type Lengths = tuple[int, ...] | None  # of the blocks, if Dask knows them

_UNKNOWN_LENGTHS_ADVICE = (
    "find the lengths with compute_chunk_sizes() on a Dask array, "
    "or to_dask_array().compute_chunk_sizes() on a DataFrame or Series"
)


class BlockArguments(NamedTuple):
    """An argument of a task, for each block: keys of a graph, or the values themselves."""

    arguments: list[Any]
    graph: Delayed | None = None

    @classmethod
    def from_collection(cls, collection: Any) -> BlockArguments:
        # If optimized separately, X and y would each read their common source, and a DataFrame's
        # partitions could be joined in one and not in the other.
        if isinstance(collection, da.Array):  # expression arrays have no to_delayed
            keys, layer = list(flatten(collection.__dask_keys__())), f"gramian-{uuid.uuid4().hex}"  # type: ignore[no-untyped-call]
            graph: Any = collection.__dask_graph__()
            if isinstance(graph, HighLevelGraph):
                layer = collection.name
            else:
                graph = HighLevelGraph.from_collections(layer, graph)
            return cls(keys, Delayed(keys[0], graph, layer=layer))  # type: ignore[no-untyped-call]
        blocks = collection.to_delayed(optimize_graph=False)
        return cls([block.key for block in blocks], blocks[0])


def rechunk_to_rows(X: Any) -> Any:
    """X, checked, as a Dask array or DataFrame whose blocks hold whole rows."""
    _require_collection(X, "X")
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array with one sample in each row, got a {X.ndim}D Dask collection. "
            "Reshape your data: X.reshape(len(X), -1), or X.to_frame() for a Series"
        )
    if not isinstance(X, da.Array):
        return X
    if np.isnan(X.shape[1]):
        raise ValueError("X has an unknown number of columns: call X.compute_chunk_sizes()")
    return X.rechunk({1: -1})  # type: ignore[no-untyped-call]


def make_zero_row(X: Any) -> Any:
    """One row of zeros in memory, with the columns of `rechunk_to_rows` and their common type."""
    empty: Any = X._meta if is_pandas_frame(X._meta) else np.empty((0, X.shape[1]), X.dtype)
    values = as_array(empty)
    row = np.zeros((1, values.shape[1]), values.dtype)
    return type(empty)(row, columns=empty.columns) if is_pandas_frame(empty) else row


def describe_blocks(X: Any) -> list[str]:
    """The name of each block in error messages."""
    if (lengths := _get_block_lengths(X)) is None:
        return [f"block {index}" for index in range(_count_blocks(X))]
    starts = accumulate(lengths[:-1], initial=0)
    return [f"block {index}, which starts at row {start}" for index, start in enumerate(starts)]


def sum_over_blocks[T](
    function: Callable[..., T],
    X: Any,
    y: Any,
    sample_weight: Any,
    *shared: Any,
    show_progress: bool = False,
) -> T:
    """The sum of ``function(X, y, sample_weight, *shared)`` over the row blocks of X."""
    is_only_input = not (
        is_dask_collection(y) or is_dask_collection(sample_weight) or isinstance(X, da.Array)
    )
    if is_only_input and _count_blocks(simplified := X.simplify()) == _count_blocks(X):
        X = simplified  # reads only the columns in use
    inputs = [
        BlockArguments.from_collection(X),
        _split_like(X, y, "y"),
        _split_like(X, sample_weight, "sample_weight"),
    ]
    inputs += [BlockArguments([each.key] * _count_blocks(X), each) for each in shared]

    tasks = [
        (partial(_apply_to_block, function, location), *(each.arguments[index] for each in inputs))
        for index, location in enumerate(describe_blocks(X))
    ]
    result: T = sum_in_tree(tasks, inputs, show_progress)
    return result


def sum_in_tree(terms: list[Any], inputs: list[BlockArguments], show_progress: bool) -> Any:
    """Compute the sum of some tasks, whose arguments come from `inputs`.

    The tree is binary and fixed: the bits of the sum do not depend on which task ends first, and
    a worker that walks it depth first holds one term for each level.
    """
    token = uuid.uuid4().hex
    tasks: dict[Any, Any] = {(f"gramian-block-{token}", i): term for i, term in enumerate(terms)}

    def add_merge_tasks(keys: list[Any]) -> Any:
        if len(keys) == 1:
            return keys[0]
        halves = add_merge_tasks(keys[: len(keys) // 2]), add_merge_tasks(keys[len(keys) // 2 :])
        key = f"gramian-merge-{token}", len(tasks)
        tasks[key] = (partial(_call_single_threaded, operator.add), *halves)
        return key

    root, layer = add_merge_tasks(list(tasks)), f"gramian-{token}"
    sources = [each.graph for each in inputs if each.graph is not None]
    graph = HighLevelGraph.from_collections(layer, tasks, sources)
    total = Delayed(root, graph, layer=layer)  # type: ignore[no-untyped-call]
    return (_persist_with_progress(total) if show_progress else total).compute()


def _call_single_threaded[T](function: Callable[..., T], *arguments: Any) -> T:
    with single_threaded():
        return function(*arguments)


def _apply_to_block[T](
    function: Callable[..., T], location: str, X: Any, y: Any, weights: Any, *shared: Any
) -> T:
    with prefix_errors(location):
        for name, vector in (("y", y), ("sample_weight", weights)):
            if np.ndim(vector) and vector.shape[0] != X.shape[0]:
                raise ValueError(
                    f"X has {X.shape[0]} rows and {name} has {vector.shape[0]}, so they are not "
                    f"partitioned alike: {_UNKNOWN_LENGTHS_ADVICE}"
                )
        return _call_single_threaded(function, X, y, weights, *shared)


def _require_collection(collection: Any, name: str) -> None:
    is_table = hasattr(type(collection), "to_delayed") and hasattr(collection, "ndim")
    if not (is_table or isinstance(collection, da.Array)):
        raise TypeError(
            f"{name} is a {type(collection).__name__}, not a Dask array, DataFrame or Series"
        )


def _count_blocks(collection: Any) -> int:
    """The number of blocks."""
    is_array = isinstance(collection, da.Array)
    return int(math.prod(collection.numblocks) if is_array else collection.npartitions)


def _get_block_lengths(collection: Any) -> Lengths:
    is_known = isinstance(collection, da.Array) and not np.isnan(collection.shape[0])
    return tuple(collection.chunks[0]) if is_known else None


def _split_like(X: Any, vector: Any, name: str) -> BlockArguments:
    """The labels or the weights, in blocks that match those of X."""
    lengths = _get_block_lengths(X)
    if is_dask_collection(vector):
        _require_collection(vector, name)
        if isinstance(vector, da.Array):
            if vector.ndim == 0 or vector.shape[1:] not in {(), (1,)}:
                raise ValueError(f"{name} must hold one value per row, not shape {vector.shape}")
            if lengths and _get_block_lengths(vector):
                if len(vector) != len(X):
                    raise ValueError(f"{name} has {len(vector)} rows, but X has {len(X)}")
                return BlockArguments.from_collection(vector.rechunk({0: lengths}))  # type: ignore[no-untyped-call]
        if _count_blocks(vector) == _count_blocks(X):
            return BlockArguments.from_collection(vector)
    elif vector is None:
        return BlockArguments([None] * _count_blocks(X))
    elif name == "sample_weight" and np.ndim(vector) == 0:
        as_weights(vector, 1)
        return BlockArguments([float(vector)] * _count_blocks(X))
    elif lengths or _count_blocks(X) == 1:
        lengths = lengths or (len(vector),)
        if name == "y":
            classes, codes = encode_labels(vector, sum(lengths))
            values: Any = classes[codes]
        else:
            values = as_weights(vector, sum(lengths))
        return BlockArguments([values[a:b] for a, b in pairwise(accumulate(lengths, initial=0))])
    raise ValueError(
        f"{name} is not partitioned like X, and the blocks' lengths are unknown: "
        f"{_UNKNOWN_LENGTHS_ADVICE}"
    )


def _persist_with_progress(total: Any) -> Any:
    from tqdm.dask import TqdmCallback

    with TqdmCallback(unit="task"):  # only the local schedulers call back
        persisted = total.persist()
    if (distributed := sys.modules.get("distributed")) and distributed.futures_of(persisted):
        with redirect_stdout(sys.stderr):
            distributed.progress(persisted, notebook=False)
    return persisted
