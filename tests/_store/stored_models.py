"""The models that are stored in samples/, and the results that each must reproduce.

With a release installed, `stored_models.py DIRECTORY VERSION` writes that release's samples.
"""

import pickle
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from sklearn.pipeline import make_pipeline

import gramian

y = np.arange(60) % 3
X = 1e3 + np.sin(np.arange(240).reshape(60, 4) ** 2) + y[:, None] * [1, 0, 0.5, 0]
X_EXTENDED = np.c_[X, X**2 % 1]
TABLE = pd.DataFrame(X, columns=pd.Index(list("abcd"), dtype=object))
NAMES = np.array(["x", "y", "z"], object)[y]
PIXELS = 128 + 50 * np.sin(np.arange(36 * 30).reshape(36, 6, 5) ** 2)
FACES = (PIXELS[y[:15]] + 0.2 * PIXELS[:15]).astype(np.uint8)
PICKLE_ONLY = {"original_lda", "pipeline", "pca_assigned"}

METHODS = "transform", "predict_proba", "decision_function"
ATTRIBUTES = "explained_variance_", "n_samples_", "coef_", "scalings_", "eigvals", "eigvecs"
VERSION_2_ATTRIBUTES = "scale_", "var_", "noise_variance_", "covariance_", "shrinkage_", "means_"


def set_attributes(model, **attributes):
    vars(model).update(attributes)
    return model


def build_original_lda():
    table = TABLE.copy()
    table["Label"] = y
    table.columns = table.columns.astype(object)
    model = gramian.LDA(table, 2)
    model.transform(X)  # fills its cache of discriminants
    return model


def build_calibrated_recognizer():
    model = gramian.FaceRecognizer(threshold=0.5).fit(FACES, NAMES[:15])
    return model.calibrate(PIXELS[15:].astype(np.uint8))


def build_edited_lda():
    model = gramian.LinearDiscriminantAnalysis().fit(X.astype("f4"), y)
    model.intercept_[1] += 2
    model.scalings_ *= -1
    return model


def build_models(version):
    """Every kind of model that the release with this format version could store."""
    PCA, LDA = gramian.PCA, gramian.LinearDiscriminantAnalysis
    X32 = X.astype("f4")
    models = {
        "pca": set_attributes(PCA(2, whiten=True).fit(TABLE), note="kept"),
        "pca_float32": PCA(2).fit(X32),
        "pca_wide": PCA(2).fit(X[:3]),
        "pca_unsolved": PCA(2).partial_fit(X32[:50]).partial_fit(X32[50:]),
        "pca_weighted": PCA(2).partial_fit(X, sample_weight=0.5 + y),
        "lda": LDA(1).fit(TABLE, NAMES),
        "lda_two_classes": LDA().fit(X32, y > 0),
        "lda_unsolved": LDA().partial_fit(X, NAMES),
        "lda_unsolved_few_rows": LDA().partial_fit(X_EXTENDED[:30], y[:30]),
        "fisherfaces": build_calibrated_recognizer(),
        "eigenfaces": gramian.FaceRecognizer("eigen", 3).fit(FACES, y[:15]),
        "eigenface": set_attributes(gramian.EigenFace(2).fit(X32[:6]), note="kept"),
        "original_lda": build_original_lda(),
        "scatter": gramian.scatter(TABLE, NAMES),
        "pipeline": make_pipeline(PCA(3), LDA()).fit(X, y),
    }
    if version == 1:
        return models
    return models | {
        "pca_scaled": PCA(0.8, scale=True).fit(TABLE),
        "pca_edited": set_attributes(PCA(2).fit(X32), mean_=np.full(4, 1e3, "f4")),
        "pca_assigned": set_attributes(PCA(), components_=np.eye(4)[:2], mean_=X[0]),
        "pca_from_scatter": PCA(2).fit_scatter(gramian.scatter(X, y)),
        "incremental_pca": gramian.IncrementalPCA(2, batch_size=7).fit(TABLE),
        "incremental_pca_unsolved": gramian.IncrementalPCA(3).partial_fit(X),
        "truncated_svd": gramian.TruncatedSVD(2).fit(X),
        "lda_covariance": LDA(shrinkage="auto", store_covariance=True).fit(X, y),
        "lda_distant_class": LDA().fit(X + 1e6 * (y == 2)[:, None], y),
        "lda_edited": build_edited_lda(),
        "lda_explicit_tol": LDA(tol=0.5, priors=[0.2, 0.3, 0.5]).fit(X, y),
        "lda_unsolved_tol": LDA(tol=0.5).partial_fit(X, y),
        "lda_unsolved_declared": LDA().partial_fit(X[:7], y[:7], classes=[0, 1, 2, 3]),
        "lda_unsolved_repeats": LDA().partial_fit(np.tile(X_EXTENDED[:6], (9, 1)), y[:54]),
        "lda_unsolved_wide": LDA(shrinkage=0).partial_fit(X_EXTENDED[:7], y[:7]),
        "fisherfaces_auto": gramian.FaceRecognizer(threshold="auto").fit(
            PIXELS[np.arange(36) % 12] + 0.2 * PIXELS, np.arange(36) % 12
        ),
        "scatter_weighted": gramian.scatter(X32, None, 0.5 + y),
    }


def compute_results(model, version):
    """The public results of a model, by name."""
    if isinstance(model, gramian.Scatter):
        return {name: getattr(model, name) for name in ("counts", "means", "within", "total")}
    if isinstance(model, gramian.FaceRecognizer):
        matches = model.search(FACES[::-1] // 2 + FACES // 2, 2)
        return {
            "distances": matches.distances,
            "accepted": matches.accepted,
            "threshold": model.threshold_ or 0,
        }
    samples = TABLE if hasattr(model, "feature_names_in_") else X
    samples = X_EXTENDED if getattr(model, "n_features_in_", 4) == 8 else samples
    results = {name: getattr(model, name)(samples) for name in METHODS if hasattr(model, name)}
    attributes = ATTRIBUTES + (VERSION_2_ATTRIBUTES if version > 1 else ())
    results |= {name: getattr(model, name) for name in attributes if hasattr(model, name)}
    if version > 1 and hasattr(model, "inverse_transform"):
        results["inverse_transform"] = model.inverse_transform(results["transform"])
    return results


def write_samples(directory, version):
    (directory / f"models_v{version}.pickle").write_bytes(pickle.dumps(build_models(version)))
    joblib.dump(build_models(version), directory / f"models_v{version}.joblib")
    (file_directory := directory / f"files_v{version}").mkdir()
    for name, model in build_models(version).items():
        if name not in PICKLE_ONLY:
            gramian.save(model, file_directory / f"{name}.npz")
    results = {
        f"{name} {result_name}": value
        for name, model in build_models(version).items()
        for result_name, value in compute_results(model, version).items()
    }
    np.savez_compressed(directory / f"results_v{version}.npz", **results)


if __name__ == "__main__":
    write_samples(Path(sys.argv[1]), int(sys.argv[2]))
