"""`FaceRecognizer`: nearest-neighbor classification on Fisherfaces or eigenfaces."""

import math
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
)
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.levels import get_white_level
from .._data.record import export_class
from .._data.tables import as_feature_names, get_column_labels
from .._data.validation import as_weights
from .._linalg.products import multiply
from .._native.types import DOUBLE, Array
from .._store.keys import decode_fit, encode_fit
from .._store.pickles import State, pack_state, unpack_state
from . import calibration
from .brightness import apply_brightness_curve
from .checks import (
    check_false_accept_rate,
    check_positive_integer,
    check_threshold_range,
    encode_subjects,
)
from .fit import Embedding, FaceFit, fit_embedding
from .gallery import Gallery, Matches
from .pixels import (
    Shape,
    compute_median_peak,
    flatten_images,
    infer_image_shape,
    require_same_scale,
    validate_peaks,
)
from .space import fit_face_space


@export_class
class FaceRecognizer(
    ClassifierMixin,  # type: ignore[misc]
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Classify aligned, cropped faces by the nearest enrolled image. Not for access control.

    `X` is a stack (n, height, width), a color stack (n, height, width, 3 or 4), a list of arrays
    or Pillow images, or flattened images. Once fitted, one image counts as a batch of one.

    Parameters
    ----------
    method : "fisher" or "eigen"
        Fisherfaces, which are robust to illumination and scale, with a cosine distance from 0
        to 2; or eigenfaces of the raw pixels, with the Euclidean distance.
    n_components : int or None
        Number of components. None for all: subjects - 1 Fisherfaces, or images - 1 eigenfaces.
    threshold : float, "auto" or None
        An image is rejected if its distance to every subject exceeds this, or if it is not a face.
        "auto" sets it in `fit` by cross-validation over subjects; with fewer than 8 subjects, only
        non-faces are rejected. None disables rejection. See also `calibrate`.
    false_accept_rate : float
        The fraction of impostor images that "auto" and `calibrate` may accept.

    Attributes
    ----------
    classes_ : ndarray of shape (c,)
        The enrolled labels, sorted.
    components_ : ndarray of shape (k, pixels)
        The components, by decreasing eigenvalue.
    mean_ : ndarray of shape (pixels,)
        The mean face; for Fisherfaces, after the brightness curve.
    explained_variance_ratio_ : ndarray of shape (k,)
        Each component's fraction of the variance; for Fisherfaces, of the between-class variance.
    image_shape_ : (height, width) or None
        None for flattened images whose width cannot be inferred.
    threshold_ : float or None
        The effective threshold: from `calibrate` or `threshold`, whichever was set last.
    error_rates_ : (false_accepts, false_rejects)
        The expected rates at `threshold_`; None where "auto" and `calibrate` did not measure them.
    source_proportions_ : tuple of float
        The height-to-width ratios of `source_shapes`, rounded.
    white_ : int
        1, 255 or 65535: the scale of the training images.
    n_components_, n_features_in_ : int
    feature_names_in_ : ndarray of shape (pixels,)
        Only if X had text column names.
    """

    components_: Array
    mean_: Array
    explained_variance_ratio_: Array
    image_shape_: Shape | None
    source_proportions_: tuple[float, ...]
    n_features_in_: int
    _result: FaceFit

    def __init__(
        self,
        method: Literal["fisher", "eigen"] = "fisher",
        n_components: int | None = None,
        threshold: float | Literal["auto"] | None = None,
        false_accept_rate: float = 0.05,
    ) -> None:
        self.method = method
        self.n_components = n_components
        self.threshold = threshold
        self.false_accept_rate = false_accept_rate

    def fit(self, X: Any, y: Any, *, source_shapes: Any = ()) -> Self:
        """Fit the components to the images X, and enroll them with the labels y.

        `source_shapes` are the (height, width) of the images before any resizing.
        ``gramian identify`` then accepts files with those aspect ratios.
        """
        self.check_parameters()
        check_threshold_range(self.threshold, self.method)
        pixels, shape = flatten_images(X)
        classes, class_indices = encode_subjects(y, len(pixels))
        is_fisher, (n_samples, n_features) = self.method == "fisher", pixels.shape
        peaks = validate_peaks(pixels, is_fisher)
        peak, shape = compute_median_peak(peaks), shape or infer_image_shape(pixels)
        if (max_components := min(n_features, (len(classes) if is_fisher else n_samples) - 1)) == 0:
            detail = "subjects, but there is one class" if is_fisher else "images, but n_samples=1"
            raise ValueError(f"method={self.method!r} needs at least 2 {detail}")
        if (k := int(self.n_components or max_components)) > max_components:
            raise ValueError(
                f"n_components={k} is more than the {max_components} that method={self.method!r} "
                f"can find in {n_samples} images of {len(classes)} subjects"
            )
        if is_fisher:
            pixels = apply_brightness_curve(pixels, peaks)
        else:
            require_same_scale(peaks, peak)
        fit_function = partial(fit_embedding, self.method, shape, k)
        if (fitted := fit_function(pixels, class_indices, classes)) is None:
            raise ValueError(f"all {n_samples} images are identical (n_features={n_features})")
        (embedding, gallery), space = fitted, fit_face_space(pixels, shape, class_indices)

        impostor_distances, genuine_distances, calibrated = np.empty(0), np.empty(0), None
        if self.threshold == "auto":
            training = fit_function, pixels, class_indices
            impostor_distances = calibration.compute_impostor_distances(*training)
            genuine_distances = calibration.compute_genuine_distances(*training)
            rate = self.false_accept_rate
            calibrated = "auto", calibration.compute_automatic_threshold(impostor_distances, rate)
        result = FaceFit(
            method=self.method,
            image_shape=shape,
            source_proportions=tuple(sorted({float(f"{h / w:.2g}") for h, w in source_shapes})),
            median_peak=peak,
            mean=embedding.mean,
            components=embedding.components,
            explained_variance_ratio=embedding.explained_variance_ratio,
            extra_coordinate=embedding.extra_coordinate,
            has_shifted_copies=embedding.has_shifted_copies,
            classes=classes,
            class_indices=class_indices,
            points=gallery.points,
            pixel_sums=_sum_pixels(pixels),
            face_basis=space.basis,
            min_energy_fraction=space.min_energy_fraction,
            impostor_distances=impostor_distances,
            genuine_distances=genuine_distances,
            calibration=calibrated,
        )
        return self._set_fitted_state(result, n_features, as_feature_names(get_column_labels(X)))

    def enroll(self, X: Any, y: Any) -> Self:
        """Enroll more images without refitting the components. y may be one label for all."""
        pixels, embedding, previous = self._preprocess(X), self._embedding, self._result
        classes, class_indices = encode_subjects(
            [y] * len(pixels) if np.ndim(y) == 0 else y, len(pixels)
        )
        added = Gallery(
            classes, class_indices, embedding.embed_for_gallery(pixels, self.image_shape_)
        )
        gallery = previous.gallery.merge(added)
        space = previous.space.extend(pixels, self.image_shape_, class_indices)
        self._result = replace(
            previous,
            classes=gallery.classes,
            class_indices=gallery.class_indices,
            points=gallery.points,
            pixel_sums=np.concatenate([previous.pixel_sums, _sum_pixels(pixels)]),
            face_basis=space.basis,
            min_energy_fraction=space.min_energy_fraction,
        )
        return self

    def calibrate(self, X: Any, false_accept_rate: float | None = None) -> Self:
        """Set `threshold_` so that at most this fraction of impostors is expected to pass.

        Parameters
        ----------
        X : images
            Of subjects who are not enrolled: at least ``1 / false_accept_rate - 1`` images.
        false_accept_rate : float, optional
            Defaults to the model's. The actual rate grows with each enrollment, so calibrate last.
        """
        rate = self.false_accept_rate if false_accept_rate is None else false_accept_rate
        check_false_accept_rate(rate)
        pixels, embedding, result = self._preprocess(X), self._embedding, self._result
        indices, distances = (a[:, 0] for a in embedding.search(result.gallery, pixels))
        is_enrolled = distances <= embedding.get_self_distance_tolerance(result.gallery)
        if self.n_components_ == 1:  # distinct images can coincide in 1-D: compare pixel sums too
            pixel_sums = result.pixel_sums[indices]
            is_enrolled &= np.isclose(_sum_pixels(pixels), pixel_sums, 1e-7, 0) | np.isnan(
                pixel_sums
            )
        if is_enrolled.any():
            raise ValueError(f"image {is_enrolled.argmax()} is enrolled: calibrate on impostors")
        calibrated = self.threshold, calibration.compute_calibrated_threshold(distances, rate)
        self._result = replace(result, calibration=calibrated, impostor_distances=distances)
        return self

    def search(self, X: Any, k: int = 1) -> Matches:
        """Find the k nearest subjects to each image, or all subjects if there are fewer.

        Returns
        -------
        Matches
            ``labels``, ``distances``, ``accepted`` (within the threshold) and ``indices`` (of
            each subject's nearest image, in the order enrolled), all of shape (n, k).
        """
        check_positive_integer("k", k)
        pixels, gallery = self._preprocess(X), self._result.gallery
        indices, distances = self._embedding.search(gallery, pixels, min(k, len(gallery.classes)))
        accepted = distances <= (math.inf if self.threshold_ is None else self.threshold_)
        if self._has_rejection:
            accepted &= self._result.space.contains(pixels, self.image_shape_)[:, None]
        return Matches(
            gallery.classes[gallery.class_indices[indices]], distances, accepted, indices
        )

    def predict(self, X: Any) -> Array:
        """Return the nearest subject's label. With a threshold: object dtype, None if rejected."""
        matches = self.search(X)
        if not self._has_rejection:
            return matches.labels[:, 0]
        return np.where(matches.accepted[:, 0], matches.labels[:, 0].astype(object), np.array(None))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. For a subject who is not enrolled, rejection is correct."""
        predicted, enrolled_labels = self.predict(X).tolist(), set(self.classes_.tolist())
        classes, class_indices = encode_subjects(y, len(predicted))
        expected_labels = [
            label if label in enrolled_labels else None for label in classes[class_indices].tolist()
        ]
        is_correct = [
            actual == expected for actual, expected in zip(predicted, expected_labels, strict=True)
        ]
        return float(np.average(is_correct, weights=as_weights(sample_weight, len(is_correct))))

    def transform(self, X: Any) -> Any:
        """Project the images onto the components, giving shape (n, k)."""
        return self._project(X)

    def reconstruct(self, X: Any, n_components: int | None = None) -> Array:
        """Reconstruct grayscale images from the leading `n_components` eigenfaces, or from all."""
        scores = self._project(X)
        if self._result.method != "eigen":
            raise ValueError("reconstruct requires eigenfaces: fit with method='eigen'")
        k = self.n_components_ if n_components is None else n_components
        check_positive_integer("n_components", k)
        if k > self.n_components_:
            raise ValueError(f"n_components={k}, but the model has {self.n_components_}")
        pixels = multiply(scores[:, :k], self.components_[:k]) + self.mean_
        return np.reshape(pixels, (len(pixels), *(self.image_shape_ or (-1,))))

    @property
    def classes_(self) -> Array:
        return self._result.classes

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    _n_features_out = n_components_

    @property
    def threshold_(self) -> float | None:
        calibrated = self._result.calibration
        if calibrated and calibrated[0] == self.threshold:
            return calibrated[1]
        if isinstance(self.threshold, str):
            raise NotFittedError('threshold="auto" was set after the fit: call fit again')
        check_threshold_range(self.threshold, self._result.method)
        return self.threshold

    @property
    def error_rates_(self) -> calibration.ErrorRates:
        result = self._result
        return calibration.estimate_error_rates(
            self.threshold_, result.impostor_distances, result.genuine_distances
        )

    @property
    def white_(self) -> int:
        return int(get_white_level(self._result.median_peak))

    @property
    def _has_rejection(self) -> bool:
        return self.threshold is not None or self.threshold_ is not None

    @property
    def _embedding(self) -> Embedding:
        result, ratios = self._result, self.explained_variance_ratio_
        return Embedding(
            self.mean_, self.components_, ratios, result.extra_coordinate, result.has_shifted_copies
        )

    def _project(self, X: Any) -> Array:
        pixels = self._preprocess(X)
        return self._embedding.project(pixels)

    def _preprocess(self, X: Any) -> Array:
        """Validate, flatten and transform the images as in `fit`."""
        check_is_fitted(self)
        self.check_parameters()
        if hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
        pixels, shape = flatten_images(X, expected := self.image_shape_)
        if shape and not expected:
            raise ValueError("the model was fitted on flattened images of unknown shape: flatten X")
        if shape and shape != expected:
            raise ValueError(f"got an image of shape {shape}, but the model's shape is {expected}")
        if pixels.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {pixels.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        peaks = validate_peaks(pixels, self._result.method == "fisher")
        if self._result.method == "fisher":
            return apply_brightness_curve(pixels, peaks)
        require_same_scale(peaks, self._result.median_peak)
        return pixels

    def check_parameters(self) -> None:
        """Raise ValueError if a parameter is invalid."""
        if self.method not in ("fisher", "eigen"):
            raise ValueError(f"method must be 'fisher' or 'eigen', not {self.method!r}")
        if self.n_components is not None:
            check_positive_integer("n_components", self.n_components)
        threshold: Any = self.threshold
        if not (
            float(threshold) >= 0 if isinstance(threshold, Real) else threshold in (None, "auto")
        ):
            raise ValueError(f"threshold must be a distance >= 0, auto or None, not {threshold!r}")
        check_false_accept_rate(self.false_accept_rate)

    def _set_fitted_state(self, result: FaceFit, n_features: int, feature_names: Any) -> Self:
        self.__dict__.update(result.get_attributes(), _result=result, n_features_in_=n_features)
        self.__dict__.pop("feature_names_in_", None)
        if feature_names is not None:
            self.feature_names_in_ = np.array(feature_names, object)
        return self

    def __getstate__(self) -> State:
        state = dict(super().__getstate__())
        if "_result" not in state:
            return state
        record = encode_fit("FaceRecognizer", state.pop("_result").take_attributes(state)) | {
            "n_features": state.pop("n_features_in_"),
            "feature_names": state.pop("feature_names_in_", None),
        }
        return pack_state("FaceRecognizer", state, record)

    def __setstate__(self, state: State) -> None:
        attributes, record = unpack_state("FaceRecognizer", state)
        super().__setstate__({"false_accept_rate": 0.05} | vars(self) | attributes)
        if record:
            self._set_fitted_state(
                decode_fit(FaceFit, record), record["n_features"], record["feature_names"]
            )

    def __sklearn_is_fitted__(self) -> bool:
        return "_result" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.positive_only = self.method == "fisher"
        return tags


def _sum_pixels(pixels: Array) -> Array:
    return np.asarray(pixels.sum(axis=1, dtype=DOUBLE))
