"""Reads an estimator's input, and checks its columns against those of the fit."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._data.matrix import LocalMatrix
from .._data.reader import read_matrix
from .._data.tables import as_feature_names, get_column_labels, require_fitted_labels


def read_first_input(
    X: Any, y: Any = None, sample_weight: Any = None, **options: bool
) -> LocalMatrix:
    """The input that begins a fit. The options are those of `read_matrix`."""
    data = read_matrix(X, y, sample_weight, **options)
    if as_feature_names(data.column_labels) is None and type(X) is not np.ndarray:
        # scikit-learn knows more kinds of table, and rejects names that are only partly text.
        validate_data(reader := BaseEstimator(), X, skip_check_array=True)
        if len(getattr(reader, "feature_names_in_", ())) == data.n_features:
            return replace(data, column_labels=tuple(reader.feature_names_in_))
    return data


def read_later_input(
    model: Any, X: Any, y: Any = None, sample_weight: Any = None, *, is_batch: bool = False
) -> LocalMatrix:
    """Input for a fitted model. The errors and warnings about its columns are scikit-learn's."""
    attributes = vars(model)
    expected = tuple(attributes["feature_names_in_"]) if "feature_names_in_" in attributes else None
    labels = get_column_labels(X)
    # The label of a single column of vectors is not a feature name.
    is_vector_column = labels and len(labels) == 1 < attributes.get("n_features_in_", 1)
    if is_vector_column and not expected:
        X, labels = read_matrix(X, is_batch=is_batch).values, None
    actual = as_feature_names(labels)
    require_fitted_labels(attributes.get("_column_labels"), labels)
    is_table = hasattr(X, "columns")  # its names explain a mismatch better than its values can
    if is_table and actual != expected:
        validate_data(model, X, reset=False, skip_check_array=True)
        if actual and expected:
            raise ValueError(
                f"X must have the fit's columns in the same order: {expected}, not {actual}"
            )
    data = read_matrix(X, y, sample_weight, is_batch=is_batch)
    has_other_width = data.n_features != attributes.get("n_features_in_", data.n_features)
    if has_other_width or (expected and not is_table):
        checked = X if actual is None else data.values
        validate_data(model, checked, reset=False, skip_check_array=True)
    fitted_labels = expected or attributes.get("_column_labels")
    if data.column_labels == fitted_labels or not is_batch:
        return data
    return replace(data, column_labels=fitted_labels)
