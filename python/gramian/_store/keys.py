"""The stored key of every field of a fit. Keys are part of the file format; fields are not."""

from typing import Any

from .._data.record import Record


def _same(names: str) -> dict[str, str]:
    return {name: name for name in names.split()}


_SVD = _same("components explained_variance explained_variance_ratio singular_values dtype")
_PCA = _SVD | _same("mean mean_offset scale noise_variance n_components n_samples")

# For each model, key -> field.
_FIELDS = {
    "TruncatedSVD": _SVD,
    "PCA": _PCA,
    "IncrementalPCA": _PCA | _same("var n_samples_seen batch_size"),
    "LinearDiscriminantAnalysis": {
        **_same("classes priors means xbar scalings coef intercept explained_variance_ratio"),
        **_same("shrinkage covariance dtype mean mean_offset loadings"),
        "axes": "directions",
        "weights": "class_weights",
        "bias": "class_bias",
        "single_scores": "allows_float32",
        "far_means": "split_class_means",
    },
    "FaceRecognizer": {
        **_same("method image_shape source_proportions mean components explained_variance_ratio"),
        **_same("classes points face_basis calibration"),
        "lift": "extra_coordinate",
        "shifted": "has_shifted_copies",
        "owners": "class_indices",
        "totals": "pixel_sums",
        "face_share": "min_energy_fraction",
        "stranger_distances": "impostor_distances",
        "known_distances": "genuine_distances",
        "peak": "median_peak",
    },
}


def encode_fit(model_name: str, fit: Any) -> Record:
    return {key: getattr(fit, field) for key, field in _FIELDS[model_name].items()}


def decode_fit[FitClass](fit_class: type[FitClass], record: Record) -> FitClass:
    return fit_class(**{field: record[key] for key, field in _FIELDS[record["model"]].items()})
