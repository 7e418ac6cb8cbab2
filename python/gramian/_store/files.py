"""`save` and `load`: model files without pickle."""

import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np

from .._data.record import RECORD_KEY, Record
from . import schema
from .container import read_archive, write_archive
from .fields import RecordChecker, convert_lists_to_tuples
from .migrations import upgrade_record


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one .npz file. On any failure an earlier file stays intact.

    Faces can be rebuilt from a `FaceRecognizer` or an `EigenFace`, so only the file's owner may
    read those.

    Parameters
    ----------
    model : one of gramian's estimators, EigenFace or Scatter
    path : path
        Used as it is: no extension is added.
    """
    name = type(model).__name__
    if name not in schema.MODELS or type(model) is not _get_model_class(name):
        raise TypeError(
            f"save(model, path) takes gramian's {', '.join(schema.MODELS)}, "
            f"not {type(model).__module__}.{name}"
        )
    state = model.__getstate__()
    if RECORD_KEY not in state:
        raise ValueError(f"this {name} is not fitted yet: call fit first")
    record = {name: _encode_value(value) for name, value in state[RECORD_KEY].items()}
    if hasattr(model, "get_params"):
        parameters = model.get_params(deep=False)
        record["parameters"] = {n: _encode_parameter(n, v) for n, v in parameters.items()}
        record["output"] = state.get("_sklearn_output_config", {}).get("transform")
    elif name == "EigenFace":
        record["parameters"] = {"n_components": model.n_components}
    _restore_model(record)  # what could not be loaded must not replace a good file
    write_archive(Path(path).expanduser(), record, private=name in {"EigenFace", "FaceRecognizer"})


def load(path: str | os.PathLike[str]) -> Any:
    """Read what `save` wrote, in this or any earlier release. Nothing in the file is run.

    Raises
    ------
    ValueError
        If the file is truncated, damaged, foreign, inconsistent or of a newer format.
    MemoryError
        If its arrays are larger than memory.
    """
    file = Path(path).expanduser()
    try:
        return _restore_model(upgrade_record(read_archive(file)))
    except KeyError as error:
        raise ValueError(f"cannot load {file}: the field {error} is missing") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"cannot load {file}: {error}") from error


def _get_model_class(name: str) -> Any:
    return getattr(importlib.import_module("gramian"), name)


def _encode_parameter(name: str, value: Any) -> Any:
    if hasattr(value, "fit"):
        raise TypeError(
            f"{name}={value!r} cannot be saved without pickle: use that, or set it to None"
        )
    if hasattr(value, "keys"):  # priors by label, which need not be text as JSON's keys must
        return {"items": [[_encode_value(label), float(prior)] for label, prior in value.items()]}
    # No result depends on `random_state`.
    return None if isinstance(value, np.random.RandomState) else np.asarray(value).tolist()


def _decode_parameter(value: Any) -> Any:
    return dict(convert_lists_to_tuples(value["items"])) if isinstance(value, dict) else value


def _encode_value(value: Any) -> Any:
    """An array of numbers or text, or a value that JSON can hold."""
    if isinstance(value, np.ndarray) and value.dtype.kind not in "OT":
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value.name if isinstance(value, np.dtype) else value


def _restore_model(record: Record) -> Any:
    checker = RecordChecker(schema.check_record(record))
    model_class = _get_model_class(record["model"])
    if record["model"] == "Scatter":
        return model_class.from_record(checker.record)
    parameters = checker.check_value("parameters", dict)
    model = model_class(**{name: _decode_parameter(value) for name, value in parameters.items()})
    model.__setstate__({RECORD_KEY: checker.record})
    if hasattr(model, "get_params"):
        model.check_parameters()
        model.set_output(
            transform=checker.check_choice("output", None, "default", "pandas", "polars")
        )
    return model
