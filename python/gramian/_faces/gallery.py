"""The enrolled images as points, and nearest-subject search."""

from typing import NamedTuple

import numpy as np

from .._data.blocks import split_rows
from .._data.labels import unite_classes
from .._data.record import export_class
from .._linalg.products import multiply
from .._native.types import DOUBLE, Array


@export_class
class Matches(NamedTuple):
    """The k nearest subjects to each of n images, nearest first, in arrays of shape (n, k)."""

    labels: Array
    distances: Array
    accepted: Array  # whether the image is a face, and the distance within the threshold
    indices: Array  # of that subject's nearest image, in the order of `fit` and each `enroll`


class Gallery(NamedTuple):
    classes: Array
    class_indices: Array  # each image's index in `classes`; every class has an image
    points: Array  # (image_count, view_count, dimension)

    def merge(self, other: Gallery) -> Gallery:
        try:
            classes, (own_indices, other_indices) = unite_classes([self.classes, other.classes])
        except TypeError:
            raise TypeError(
                f"the label {other.classes.tolist()[0]!r} differs in type from the enrolled "
                f"labels, such as {self.classes.tolist()[0]!r}"
            ) from None
        class_indices = np.concatenate(
            [own_indices[self.class_indices], other_indices[other.class_indices]]
        )
        return Gallery(classes, class_indices, np.concatenate([self.points, other.points]))

    def search(self, probes: Array, k: int) -> tuple[Array, Array]:
        """Return the nearest image's index and squared distance for the k nearest subjects."""
        _, view_count, dimension = self.points.shape
        all_points = self.points.reshape(-1, dimension)
        all_class_indices = self.class_indices.repeat(view_count)
        order = np.argsort(all_class_indices, kind="stable")
        points, class_indices = all_points[order], all_class_indices[order]
        class_starts = np.searchsorted(class_indices, np.arange(len(self.classes)))
        half_squared_norms = 0.5 * np.einsum("ij,ij->i", points, points, dtype=DOUBLE)
        point_indices = np.empty((len(probes), k), np.intp)
        squared_distances = np.empty((len(probes), k))
        temporary_width = max(len(points), k * points.shape[1])
        for block_slice in split_rows(np.broadcast_to(0, (len(probes), temporary_width))):
            scores = half_squared_norms - multiply(probes[block_slice], points.T)
            class_minima = np.minimum.reduceat(scores, class_starts, axis=1)
            candidates = np.where(scores == class_minima[:, class_indices], order, len(order))
            nearest_classes = np.argsort(class_minima, axis=1, kind="stable")[:, :k]
            point_indices[block_slice] = np.take_along_axis(
                np.minimum.reduceat(candidates, class_starts, axis=1), nearest_classes, 1
            )
            # Recompute the distances: the scores lose small ones to cancellation.
            differences = all_points[point_indices[block_slice]] - probes[block_slice, None]
            squared_distances[block_slice] = np.einsum("ikj,ikj->ik", differences, differences)
        return point_indices // view_count, np.maximum.accumulate(squared_distances, axis=1)
