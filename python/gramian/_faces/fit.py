"""The fitted state of a `FaceRecognizer`, and the embedding in which it compares images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.blocks import TEMPORARY_SIZE, split_rows
from .._data.dense import DenseMatrix
from .._linalg.products import multiply
from .._native.types import DOUBLE, SINGLE, Array
from .._solve.fit import Fit
from .components import fit_eigenfaces, fit_fisherfaces
from .dct import SHIFT_DIRECTIONS, generate_shifted_copies
from .gallery import Gallery
from .pixels import Shape
from .space import FaceSpace


@dataclass(frozen=True, eq=False)
class FaceFit(Fit):
    method: str
    image_shape: Shape | None
    source_proportions: tuple[float, ...]
    median_peak: float  # the median over training images
    # The `Embedding`:
    mean: Array
    components: Array
    explained_variance_ratio: Array
    extra_coordinate: float
    has_shifted_copies: bool
    # The `Gallery`:
    classes: Array
    class_indices: Array
    points: Array
    pixel_sums: Array  # the pixel sum of each enrolled image, to detect duplicates
    # The `FaceSpace`:
    face_basis: Array
    min_energy_fraction: float
    # Distances to the nearest subject, from impostor images and from held-out genuine images:
    impostor_distances: Array
    genuine_distances: Array
    calibration: tuple[float | str | None, float | None] | None  # (parameter, calibrated value)

    PUBLIC_FIELDS = (
        "components",
        "mean",
        "explained_variance_ratio",
        "image_shape",
        "source_proportions",
    )

    @property
    def gallery(self) -> Gallery:
        return Gallery(self.classes, self.class_indices, self.points)

    @property
    def space(self) -> FaceSpace:
        return FaceSpace(self.face_basis, self.min_energy_fraction)


class Embedding(NamedTuple):
    """Maps flattened images to points whose distances implement the method's metric."""

    mean: Array
    components: Array
    explained_variance_ratio: Array
    extra_coordinate: float  # appended to the scores before normalization; 0 for eigenfaces
    has_shifted_copies: bool  # whether an image is enrolled with its shifted copies

    def project(self, X: Array) -> Array:
        mean, components = (self.mean, np.zeros_like(self.mean)), self.components
        return multiply(X, components.T, mean, components.dtype).astype(DOUBLE, copy=False)

    def embed_scores(self, scores: Array) -> Array:
        """Return the scores or, with an extra coordinate, unit vectors for cosine distance."""
        if not self.extra_coordinate:
            return scores
        augmented = np.column_stack([scores, np.full(len(scores), self.extra_coordinate)])
        return np.asarray(augmented / np.linalg.norm(augmented, axis=1, keepdims=True))

    def embed_for_gallery(self, X: Array, shape: Shape | None) -> Array:
        """Return the `Gallery` points of each image and of its shifted copies, if any."""
        if not (shape and self.has_shifted_copies):
            return self.embed_scores(self.project(X))[:, None]
        out = np.empty((len(X), 1 + len(SHIFT_DIRECTIONS), len(self.components) + 1), SINGLE)
        for block_slice in split_rows(X, 4 * TEMPORARY_SIZE):
            for view_index, copies in enumerate(generate_shifted_copies(X[block_slice], shape)):
                out[block_slice, view_index] = self.embed_scores(self.project(copies))
        return out

    def search(self, gallery: Gallery, X: Array, k: int = 1) -> tuple[Array, Array]:
        """Return the nearest image's index and distance for each of the k nearest subjects."""
        indices, squared_distances = gallery.search(self.embed_scores(self.project(X)), k)
        return indices, squared_distances / 2 if self.extra_coordinate else np.sqrt(
            squared_distances
        )

    def get_self_distance_tolerance(self, gallery: Gallery) -> float:
        """Return the bound on rounding error in an image's distance from itself."""
        return 1e-10 if self.extra_coordinate else 1e-5 * float(np.abs(gallery.points).max())


def fit_embedding(
    method: str,
    shape: Shape | None,
    n_components: int,
    X: Array,
    class_indices: Array,
    classes: Array,
) -> tuple[Embedding, Gallery] | None:
    """Fit the embedding and enroll X in it. Return None if all images are identical."""
    if method == "fisher":
        solution = fit_fisherfaces(
            DenseMatrix(X, None, class_indices, classes), shape, n_components
        )
    else:
        solution = fit_eigenfaces(DenseMatrix(X), min(n_components, len(X) - 1))
    if not len(solution.components):
        return None
    embedding = Embedding(*solution, extra_coordinate=0.0, has_shifted_copies=False)
    if method == "fisher":
        # Cosine distance is coarse in few dimensions, and binary in one. A constant extra
        # coordinate keeps it continuous, and shrinks as the component count grows.
        rms_norm = float(np.sqrt(np.square(embedding.project(X)).sum() / len(X))) or 1.0
        embedding = embedding._replace(
            extra_coordinate=rms_norm / len(solution.components),
            has_shifted_copies=shape is not None,
        )
    return embedding, Gallery(classes, class_indices, embedding.embed_for_gallery(X, shape))
