"""What a record in a file must hold. docs/model-files.md lists the same fields.

A file may come from anywhere, so each field's type and shape is checked before a model sees it.
"""

import math

import numpy as np

from .._data.record import Record
from .fields import RecordChecker

_NONE = type(None)


def _check_scatter(checker: RecordChecker) -> None:
    checker.check_arrays(scatter_counts="s", scatter_origins="sd", scatter_offsets="sd")
    shapes = {"scatter_within": "dd", "scatter_factor": "fd", "scatter_uncertainty": "d"}
    present = {
        n: s for n, s in shapes.items() if checker.check_value(n, np.ndarray, _NONE) is not None
    }
    checker.check_arrays(**present)
    checker.require(present.keys() - {"scatter_uncertainty"}, "scatter_within", "is missing")
    checker.check_value("scatter_single", bool)
    checker.check_value("scatter_frequencies", bool)
    checker.require(
        checker.check_value("scatter_typical_weight", float) > 0, "scatter_typical_weight", "is 0"
    )
    checker.check_dtype("scatter_dtype")
    counts, rows = checker.record["scatter_counts"], checker.check_value("scatter_rows", int)
    max_class_count = (
        rows if checker.check_classes("scatter_classes", "s", optional=True) is not None else 1
    )
    is_valid = (counts > 0).all() and min(rows, 1) <= len(counts) <= min(rows, max_class_count)
    checker.require(is_valid, "scatter_counts", "is inconsistent with the rows and classes")


def _check_columns(checker: RecordChecker) -> None:
    if checker.record.get("column_labels") is not None:
        checker.check_sequence("column_labels")
    checker.sizes["d"] = checker.check_value("n_features", int)
    if (names := checker.check_labels("feature_names", "d", optional=True)) is not None:
        checker.require(
            all(isinstance(name, str) for name in names), "feature_names", "is not text"
        )


def _check_estimator(checker: RecordChecker) -> bool:
    """Check what the estimators share, and return whether the model is solved."""
    _check_columns(checker)
    solved: bool = checker.check_value("solved", bool)
    checker.check_classes("declared_classes", "c", optional=True)
    if checker.check_value("has_scatter", bool) or not solved:
        _check_scatter(checker)
    if solved:
        checker.check_dtype("dtype")
    return solved


def _check_components(checker: RecordChecker) -> None:
    # Users may truncate any of these, so each has a length of its own.
    checker.check_arrays(components="kd", singular_values="u")
    checker.check_arrays(explained_variance="v", explained_variance_ratio="w")


def _check_svd(checker: RecordChecker) -> None:
    if _check_estimator(checker):
        _check_components(checker)


def _check_incremental_pca(checker: RecordChecker) -> None:
    if checker.record["solved"]:
        checker.check_arrays(var="d")
        checker.check_numbers("n_samples_seen", "batch_size")


def _check_pca(checker: RecordChecker) -> None:
    if _check_estimator(checker):
        _check_components(checker)
        checker.check_arrays(mean="d", mean_offset="d")
        if checker.check_value("scale", np.ndarray, list, _NONE) is not None:
            checker.check_arrays(scale="d")
        checker.check_numbers("noise_variance", "n_samples", "n_components")


def _check_lda(checker: RecordChecker) -> None:
    if _check_estimator(checker):
        checker.check_classes("classes", "c")
        checker.check_arrays(priors="c", means="cd", xbar="d", scalings="dt", coef="rd", mean="d")
        checker.check_arrays(mean_offset="d", axes="dm", weights="dc", loadings="md")
        checker.check_arrays(explained_variance_ratio="k")
        checker.check_array("intercept", "r", finite=False)  # for a prior of zero
        checker.check_array("bias", "c", finite=False)
        if checker.check_value("far_means", np.ndarray, _NONE) is not None:
            checker.sizes["2"] = 2
            checker.check_arrays(far_means="2cd")
        checker.check_numbers("shrinkage")
        if checker.check_value("covariance", np.ndarray, list, _NONE) is not None:
            checker.check_arrays(covariance="dd")
        checker.check_value("single_scores", bool)
        c, d, k, m, r = (checker.sizes[size] for size in "cdkmr")
        checker.require(1 <= k <= m == min(c - 1, d), "axes", "has an inconsistent number of axes")
        checker.require(r == (1 if c == 2 else c), "coef", "is inconsistent with the classes")


def _check_eigenface(checker: RecordChecker) -> None:
    checker.check_sequence("column_labels")
    # Users may assign any numbers to these, and a centroid that broadcasts.
    checker.check_array("eigvecs", "dk", "biuf")
    checker.check_array("eigvals", "n", "biuf")
    centroid = checker.check_array("centroid", None, "biuf")
    is_valid = centroid.shape in {(), (1,), (checker.sizes["d"],), (1, checker.sizes["d"])}
    checker.require(is_valid, "centroid", "is inconsistent with eigvecs")
    if checker.check_value("mean_offset", np.ndarray, _NONE) is not None:
        checker.check_array("mean_offset", "e")
        checker.check_array("fitted_centroid", "e", "biuf")


def _check_recognizer(checker: RecordChecker) -> None:
    _check_columns(checker)
    checker.check_arrays(components="kd", mean="d", explained_variance_ratio="k")
    checker.require(checker.sizes["k"], "components", "is empty")
    checker.check_numbers("peak", "lift")
    fisher = checker.check_choice("method", "fisher", "eigen") == "fisher"
    checker.require(
        fisher == (checker.record["lift"] > 0), "lift", "is inconsistent with the method"
    )
    if (calibration := checker.check_sequence("calibration")) is not None:
        is_valid = calibration == ("auto", None) or (
            len(calibration) == 2 and isinstance(calibration[1], float) and calibration[1] >= 0
        )
        checker.require(is_valid, "calibration", f"is {calibration}")
    if (shape := checker.check_sequence("image_shape")) is not None:
        is_2d = len(shape) == 2 and all(type(size) is int and size > 0 for size in shape)
        is_valid = is_2d and math.prod(shape) == checker.sizes["d"]
        checker.require(is_valid, "image_shape", "is inconsistent with the number of pixels")

    classes, owners = checker.check_classes("classes", "c"), checker.check_array("owners", "n", "i")
    covers_classes = len(owners) and np.array_equal(np.unique(owners), np.arange(len(classes)))
    checker.require(covers_classes, "owners", "is inconsistent with the classes")
    shifted = checker.check_value("shifted", bool)
    checker.require(not shifted or (fisher and shape), "shifted", "is inconsistent with the method")
    checker.sizes["v"] = 5 if shifted else 1
    checker.sizes["p"] = checker.sizes["k"] + fisher
    checker.check_arrays(points="nvp", face_basis="qf", stranger_distances="s", known_distances="o")
    checker.check_array("totals", "n", finite=False)  # version 1 had none
    checker.check_numbers("face_share")
    folded = shape[0] * ((shape[1] + 1) // 2) if shape else checker.sizes["d"]
    is_valid = not checker.sizes["q"] or checker.sizes["f"] == folded
    checker.require(is_valid, "face_basis", "is inconsistent with the number of pixels")
    proportions = checker.check_sequence("source_proportions")
    is_valid = proportions is not None and all(type(p) is float and p > 0 for p in proportions)
    checker.require(is_valid, "source_proportions", f"is {proportions}")


MODELS = {
    "EigenFace": (_check_eigenface,),
    "FaceRecognizer": (_check_recognizer,),
    "IncrementalPCA": (_check_pca, _check_incremental_pca),
    "LinearDiscriminantAnalysis": (_check_lda,),
    "PCA": (_check_pca,),
    "Scatter": (_check_columns, _check_scatter),
    "TruncatedSVD": (_check_svd,),
}


def check_record(record: Record) -> Record:
    """The record, with what JSON flattened restored. A ValueError names a field that is wrong."""
    checker = RecordChecker(record)
    for check in MODELS[checker.check_choice("model", *MODELS)]:
        check(checker)
    return checker.record
