"""Synthetic faces, and reference Fisherfaces with explicit data augmentation."""

import numpy as np
from scipy.fft import dctn, idctn
from scipy.linalg import eigh
from scipy.spatial.distance import cdist


def synthetic_faces(subject_count=6, images_per_subject=5, shape=(12, 10), seed=0):
    """Smooth uint8 images of shape (subject_count, images_per_subject, height, width)."""
    rng = np.random.RandomState(seed)  # the stored sample models depend on its fixed stream
    patterns = rng.normal(size=(subject_count, 1, shape[0] + 1, shape[1] + 1))
    patterns = patterns + 0.25 * rng.normal(
        size=(subject_count, images_per_subject, *patterns.shape[2:])
    )
    patterns = patterns[..., 1:, :] + patterns[..., :-1, :]
    return (120 + 15 * (patterns[..., 1:] + patterns[..., :-1])).clip(1, 255).astype(np.uint8)


def generate_oval_faces(subject_count=6, images_per_subject=5, shape=(24, 20), seed=0):
    """Synthetic faces with shared structure: a bright oval on a dark background."""
    vertical, horizontal = (np.linspace(-1.2, 1.2, side) for side in shape)
    oval = np.hypot(vertical[:, None], horizontal) < 1
    return (
        synthetic_faces(subject_count, images_per_subject, shape, seed) * (0.25 + 0.75 * oval)
    ).astype(np.uint8)


def apply_brightness_curve(stack):
    rows = stack.reshape(len(stack), -1).astype(float)
    rows = np.rint(255 * np.log(1 + 16 * rows / rows.max(1, keepdims=True)) / np.log(17))
    return rows.reshape(stack.shape)


def compute_sample_class_means(X, labels):
    return np.array([X[labels == label].mean(0) for label in labels])


def generate_shifted_copies(stack):
    _, height, width = stack.shape
    row_shift, column_shift = height // 32, width // 32
    padded = np.pad(
        stack, [(0, 0), (row_shift, row_shift), (column_shift, column_shift)], "symmetric"
    )
    corners = (
        (0, column_shift),
        (2 * row_shift, column_shift),
        (row_shift, 0),
        (row_shift, 2 * column_shift),
    )
    return [padded[:, y : y + height, x : x + width] for y, x in corners]


def compute_image_distances(images, labels, probes, dct_shape):
    """Probe-to-image distances as defined in docs/faces.md. Sides are multiples of 32."""
    n, height, width = images.shape

    def compute_dct(stack):
        return dctn(stack, axes=(1, 2), norm="ortho")[:, : dct_shape[0], : dct_shape[1]].reshape(
            len(stack), -1
        )

    def compute_mirrored_scatter(stack):
        return (
            compute_dct(stack).T @ compute_dct(stack)
            + compute_dct(stack[..., ::-1]).T @ compute_dct(stack[..., ::-1])
        ) / 2

    X = idctn(
        compute_dct(apply_brightness_curve(images)).reshape(n, *dct_shape),
        s=(height, width),
        axes=(1, 2),
        norm="ortho",
    )
    shift_scatter = sum(compute_mirrored_scatter(copy - X) for copy in generate_shifted_copies(X))
    means = compute_sample_class_means(X, labels)
    centered_class_means = means - X.mean(0)
    vertical, horizontal = np.indices(dct_shape).reshape(2, -1)
    illumination = np.where(horizontal % 2, 100, 6) / (1 + vertical**2) / (1 + horizontal**2 / 16)
    illumination[0], illumination[dct_shape[1]] = 2000, 100
    within = (
        compute_mirrored_scatter(X - means)
        + shift_scatter
        + np.diag(n * height * width * illumination)
    )
    within += 0.5 * compute_mirrored_scatter(
        (centered_class_means - centered_class_means[..., ::-1]) / 2
    )
    within += 0.002 * shift_scatter.trace() / 4 * np.eye(len(within))
    copies = map(compute_dct, generate_shifted_copies(apply_brightness_curve(images)))
    return compute_cosine_distances(
        compute_dct(X), labels, compute_dct(apply_brightness_curve(probes)), within, copies
    )


def fisher_distances(images, labels, probes):
    """Distances for flattened images, and for format version 1, which attenuated planar trends."""
    slopes = np.indices(images.shape[1:]).reshape(2, -1) if images.ndim == 3 else []
    planes = np.linalg.qr(np.column_stack([np.ones(images[0].size), *slopes]))[0]
    rows = (apply_brightness_curve(stack).reshape(len(stack), -1) for stack in (images, probes))
    X, probe_rows = (matrix - 0.8 * matrix @ planes @ planes.T for matrix in rows)
    deviations = X - compute_sample_class_means(X, labels)
    within = deviations.T @ deviations
    within += np.eye(len(within)) * 0.5 * within.trace() / (len(X) - len(set(labels)))
    return compute_cosine_distances(X, labels, probe_rows, within)


def compute_cosine_distances(X, labels, probes, within, copies=()):
    centered_class_means = compute_sample_class_means(X, labels) - X.mean(0)
    components = eigh(centered_class_means.T @ centered_class_means, within)[1][
        :, 1 - len(set(labels)) :
    ]
    extra_coordinate = (
        np.sqrt((((X - X.mean(0)) @ components) ** 2).sum(1).mean()) / components.shape[1]
    )

    def embed(rows):
        return np.pad(
            (rows - X.mean(0)) @ components, [(0, 0), (0, 1)], constant_values=extra_coordinate
        )

    return np.min([cdist(embed(probes), embed(rows), "cosine") for rows in (X, *copies)], axis=0)
