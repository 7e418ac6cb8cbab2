"""Upgrades the records of earlier format versions."""

import numpy as np

from .._data.record import Record, require_supported_version
from .._data.scatter import FIELDS_SINCE_VERSION_3
from .._solve.lda.model import compute_coefficients
from .lda_migrations import upgrade_lda_record


def upgrade_record(record: Record) -> Record:
    """A record of any released version, in the current one."""
    require_supported_version(record["version"])
    if (version := record["version"]) == 1:
        record = _upgrade_version_1(record)
    return upgrade_lda_record(_upgrade_version_2(record), version) if version < 3 else record


def _upgrade_version_2(old: Record) -> Record:
    return old | FIELDS_SINCE_VERSION_3 | {"version": 3}


def _upgrade_version_1(old: Record) -> Record:
    new: Record = {"version": 2}
    if old.get("has_scatter"):  # any weights were frequencies
        new |= {"scatter_typical_weight": 1.0, "scatter_frequencies": True}
    match old["model"]:
        case "PCA" if old["solved"]:
            new |= {"n_components": old.get("n_components", len(old["components"])), "scale": None}
        case "LinearDiscriminantAnalysis" if old["solved"]:
            new |= _undo_lda_edits(old) | {"scalings": old["axes"].astype(old["dtype"])}
            new |= {"far_means": None, "covariance": None}
        case "EigenFace":
            new["fitted_centroid"] = old["centroid"].copy()
        case "FaceRecognizer":  # it stored the effective threshold
            given, effective = old["parameters"].get("threshold"), old["threshold"]
            new["calibration"] = None if effective is None else (given, float(effective))
            new |= {"face_basis": np.empty((0, 0)), "face_share": 0.0, "source_proportions": ()}
            new |= {"stranger_distances": np.empty(0), "known_distances": np.empty(0)}
            new |= {"shifted": False, "points": np.expand_dims(old["points"], 1)}
            new["totals"] = np.full(len(old["owners"]), np.nan)
    return old | new | ({"declared_classes": None} if "solved" in old else {})


def _undo_lda_edits(old: Record) -> Record:
    """That release ignored edits to these attributes of an LDA. Now they would change results."""
    xbar = old["mean"] + old["mean_offset"]
    coef, intercept = compute_coefficients(old["weights"], old["bias"], xbar)
    fitted = {"xbar": xbar, "coef": coef, "intercept": intercept}
    return {name: value.astype(old["dtype"]) for name, value in fitted.items() if name in old}
