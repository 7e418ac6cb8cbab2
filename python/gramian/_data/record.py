"""A record is a fitted model as named arrays and plain values. Files and pickles both hold one."""

from typing import Any

import numpy as np

from .tables import as_feature_names

FORMAT_VERSION = 3
RECORD_KEY = "_record"  # in a pickled state
type Record = dict[str, Any]


def export_class[Class: type](cls: Class) -> Class:
    """Make pickles refer to a class by its public import path, wherever its code moves."""
    cls.__module__ = "gramian"
    return cls


def add_header(model_name: str, fields: Record) -> Record:
    return {"version": FORMAT_VERSION, "model": model_name} | fields


def encode_column_labels(labels: Any) -> Record:
    """Text labels are stored as `feature_names`, and any others as `column_labels`."""
    if (names := as_feature_names(labels)) is not None:
        return {"feature_names": np.array(names, object), "column_labels": None}
    return {"feature_names": None, "column_labels": labels}


def decode_column_labels(record: Record) -> tuple[Any, ...] | None:
    labels = (
        record["column_labels"] if record.get("feature_names") is None else record["feature_names"]
    )
    return None if labels is None else tuple(labels)


def require_supported_version(version: object) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"it has format version {version!r}, and this release reads up to {FORMAT_VERSION}: "
            "a newer gramian is needed"
        )
