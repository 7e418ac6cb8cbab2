"""Opens pickles of format version 1.

They hold no record, but that release's private attributes and the paths of its private modules,
for which a finder stands in.
"""

import importlib
import sys
from collections import namedtuple
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from .._data.dense import DenseMatrix
from .._data.record import Record
from .._data.scatter import Scatter
from .._data.statistics import ScatterStatistics
from .._data.summary import Summary
from .._data.weights import WeightSummary
from .._linalg.precision import FLOAT32, FLOAT64, get_result_precision

_COLUMN_ATTRIBUTES = {"n_features_in_": "n_features", "feature_names_in_": "feature_names"}
_FITTED_ATTRIBUTES = {
    "PCA": "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_ "
    "noise_variance_ n_samples_ n_components_ _dtype",
    "LinearDiscriminantAnalysis": "classes_ priors_ means_ xbar_ coef_ intercept_ shrinkage_ "
    "scalings_ explained_variance_ratio_ _axes _weights _bias _loadings _dtype",
    "FaceRecognizer": "components_ mean_ explained_variance_ratio_ image_shape_ _method _peak "
    "_lift _calibration",
}


def add_new_parameters(model_name: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """A pickled dictionary, with the parameters that its release lacked at their defaults."""
    if model_name in {"PCA", "LinearDiscriminantAnalysis"} and "n_components" in attributes:
        return {**vars(_resolve_moved_name(model_name)()), **attributes}
    return dict(attributes)


def pop_record(model_name: str, attributes: dict[str, Any]) -> Record | None:
    """Remove a fit of version 1 from a pickled dictionary, if there is one."""
    if model_name not in _FITTED_ATTRIBUTES or "_result" in attributes:
        return None
    if not attributes.keys() & {"_stream", "_gallery"}:
        return None
    pop = attributes.pop
    record: Record = {"version": 1, "model": model_name, "solved": "_dtype" in attributes}
    record["parameters"] = attributes
    record |= {field: pop(name, None) for name, field in _COLUMN_ATTRIBUTES.items()}
    record |= {name.strip("_"): pop(name, None) for name in _FITTED_ATTRIBUTES[model_name].split()}
    if model_name == "FaceRecognizer":
        given, calibration = attributes["threshold"], record["calibration"]
        effective = calibration[1] if calibration and calibration[0] == given else given
        record["threshold"] = effective
        return record | dict(zip(("classes", "owners", "points"), pop("_gallery"), strict=True))

    record["mean_offset"], record["single_scores"] = pop("_offset", None), pop("_mild", None)
    if "_mean" in attributes:
        record["mean"], record["mean_offset"] = pop("_mean")
    pop("_n_features_out", None)
    if stream := pop("_stream"):
        buffered = (Scatter.from_source(DenseMatrix(*batch)) for batch in stream.waiting)
        record = sum(buffered, stream.merged).to_record() | record
    return record | {"has_scatter": bool(stream)}


def _build_scatter(
    classes: Any, names: Any, statistics: Any, sample_count: int, dtype: Any
) -> Scatter:
    *arrays, is_float32 = statistics
    sums: Any = [np.require(array, requirements="A") for array in arrays]
    statistics = ScatterStatistics.from_sums(sums, FLOAT32 if is_float32 else FLOAT64)
    weights = WeightSummary(sample_count, float(sums[0].sum()), weighted_mean=1.0, is_integer=True)
    return Scatter(classes, names, Summary(statistics), weights, get_result_precision(dtype))


_TUPLE_FIELDS = {
    "Statistics": "counts origins offsets within single",
    "Rows": "values weights labels classes names first",
    "Stream": "merged waiting waiting_rows",
    "Gallery": "classes owners points",
}
_MOVED_MODULES = (
    "_eigenface",
    "_fisher",
    "_gallery",
    "_lda",
    "_pca",
    "_rows",
    "_scatter",
    "_stream",
)


class _Fingerprint:
    """Invalidates the discriminants that an `LDA` had cached."""

    def __new__(cls, *fields: object) -> Any:
        return object.__new__(cls)

    def matches(self, data: object) -> bool:
        return False


def _resolve_moved_name(name: str) -> Any:
    """The replacement for a name in any of the modules that no longer exist."""
    if name in _TUPLE_FIELDS:
        return namedtuple(name, _TUPLE_FIELDS[name])
    if name in {"EigenFace", "LDA", "LinearDiscriminantAnalysis", "PCA"}:
        return getattr(importlib.import_module("gramian"), name)
    if name in (replacements := {"Scatter": _build_scatter, "_Fingerprint": _Fingerprint}):
        return replacements[name]
    raise AttributeError(name)


class _MovedModuleFinder:
    """Last among the finders, so it is asked only for modules that do not exist."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        loader: Any = self
        return (
            ModuleSpec(name, loader) if package == "gramian" and module in _MOVED_MODULES else None
        )

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _resolve_moved_name


def install_module_finder() -> None:
    sys.meta_path.append(_MovedModuleFinder())
