"""Grids of images: galleries, eigenfaces, reconstructions and matches."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike, NDArray

from .canvas import create_figure, format_label, set_plain_text

_TILE_WIDTH, _LINE_HEIGHT = 1.3, 0.2  # in inches
_MAX_TITLE_WIDTH, _MAX_TITLE_LINES = 14, 3  # in characters and lines
_MIN_COLOR_WIDTH = 8  # below this, shape (a, b, 3) is a grayscale stack, not one color image


def gallery(
    images: ArrayLike,
    titles: Iterable[object] | None = None,
    *,
    shape: tuple[int, int] | None = None,
    columns: int | None = None,
    figure: Figure | SubFigure | None = None,
) -> Figure | SubFigure:
    """Draw images in a grid, with a shared intensity scale.

    Parameters
    ----------
    images : array of shape (n, height, width), (n, height, width, 3 or 4) or (n, pixels)
        Or a single image.
    titles : n values, optional
        None, which `FaceRecognizer.predict` returns for a rejected image, is shown as "unknown".
    shape : (height, width), optional
        Required for flattened images.
    columns : int, optional
        By default up to 12 images take one row.
    figure : Figure or SubFigure, optional
    """
    stack = _as_image_stack(images, shape)
    if titles is None:
        titles = [""] * len(stack)
    elif len(stack) == 1 and np.isscalar(titles):
        titles = [titles]
    names = [format_label(title, _MAX_TITLE_WIDTH, _MAX_TITLE_LINES) for title in titles]
    return _draw_grid(_normalize_range(stack), names, columns, figure)


def eigenfaces(
    axes: ArrayLike,
    mean: ArrayLike | None = None,
    *,
    shape: tuple[int, int] | None = None,
    columns: int | None = None,
    figure: Figure | SubFigure | None = None,
) -> Figure | SubFigure:
    """Draw eigenfaces or Fisherfaces after the mean face. Zero is mid gray in every component.

    Parameters
    ----------
    axes : array of shape (k, height, width) or (k, pixels)
        Leading component first, such as ``PCA.components_``.
    mean : array of shape (height, width) or (pixels,), optional
    shape, columns, figure
        As in `gallery`.
    """
    stack = _as_gray_stack(axes, shape)
    tiles = [0.5 + 0.5 * component / (np.abs(component).max() or 1) for component in stack]
    titles = [str(index + 1) for index in range(len(stack))]
    if mean is not None:
        tiles.insert(0, _normalize_range(_as_gray_stack([mean], stack.shape[1:]))[0])
        titles.insert(0, "Mean")
    return _draw_grid(tiles, titles, columns, figure)


def reconstructions(
    image: ArrayLike,
    axes: ArrayLike,
    mean: ArrayLike,
    counts: Sequence[int] | None = None,
    *,
    shape: tuple[int, int] | None = None,
    figure: Figure | SubFigure | None = None,
) -> Figure | SubFigure:
    """Draw the least-squares reconstruction from k components for each k, then the original.

    Parameters
    ----------
    image, mean : arrays of shape (height, width) or (pixels,)
    axes : array of shape (k, height, width) or (k, pixels)
        Leading component first. They need not be orthonormal.
    counts : sequence of int, optional
        The values of k. By default up to seven, from 1 to all components.
    shape, figure
        As in `gallery`.
    """
    original = _as_gray_stack(
        [image], shape or (np.shape(axes)[1:] if np.ndim(image) == 1 else None)
    )
    size = original.shape[1:]
    mean_vector, stack = _as_gray_stack([mean], size).ravel(), _as_gray_stack(axes, size)
    if counts is None:
        counts = sorted({round(k) for k in np.geomspace(1, len(stack), 7)})
    if not all(0 <= k <= len(stack) for k in counts):
        raise ValueError(f"counts must be from 0 to the {len(stack)} axes given, not {counts}")
    basis, centered = stack.reshape(len(stack), -1).T, original.ravel() - mean_vector
    reconstructed = [
        mean_vector + basis[:, :k] @ np.linalg.lstsq(basis[:, :k], centered)[0] for k in counts
    ]
    tiles = _normalize_range(np.reshape([*reconstructed, original.ravel()], (-1, *size)), original)
    return _draw_grid(tiles, [*(f"k = {k}" for k in counts), "Original"], None, figure)


def matches(
    probe: ArrayLike,
    images: ArrayLike,
    distances: ArrayLike,
    labels: Iterable[object] | None = None,
    *,
    shape: tuple[int, int] | None = None,
    figure: Figure | SubFigure | None = None,
) -> Figure | SubFigure:
    """Draw a probe beside its nearest matches.

    Parameters
    ----------
    probe : array of shape (height, width), (height, width, 3 or 4) or (pixels,)
    images : k such arrays
    distances : array of shape (k,)
    labels : k values, optional
    shape, figure
        As in `gallery`.
    """
    shape = shape or (np.shape(probe)[:2] if np.ndim(probe) > 1 else None)
    stack = _as_image_stack(images, shape)
    titles = [format_label(float(distance)) for distance in np.ravel(distances)]
    _check_count(titles, len(stack), "distances")
    if labels is not None:
        names = [format_label(label, _MAX_TITLE_WIDTH, _MAX_TITLE_LINES) for label in labels]
        _check_count(names, len(stack), "labels")
        titles = [f"{name}\n{title}" for name, title in zip(names, titles, strict=True)]
    tiles = [
        *_normalize_range(_as_image_stack([probe], stack.shape[1:3])),
        *_normalize_range(stack),
    ]
    return _draw_grid(tiles, ["Probe", *titles], None, figure)


def _check_count(values: Sequence[object], count: int, name: str) -> None:
    if len(values) != count:
        raise ValueError(f"{count} images need {count} {name}, not {len(values)}")


def _as_image_stack(images: Any, shape: tuple[int, ...] | None) -> NDArray[np.float64]:
    """Return a stack of grayscale or color images. A single image becomes a stack of one."""
    stack = np.asarray(images, np.float64)
    if stack.ndim == 3 and stack.shape[2] in (3, 4):
        is_single_image = (
            stack.shape[:2] == tuple(shape) if shape else stack.shape[1] >= _MIN_COLOR_WIDTH
        )
    else:
        is_single_image = stack.ndim == 1 or (
            stack.ndim == 2 and stack.shape == tuple(shape or stack.shape)
        )
    stack = stack[None] if is_single_image else stack
    if stack.ndim == 4 and stack.shape[3] in (1, 3, 4):
        gray = _as_gray_stack(stack[..., 0], shape)
        return gray if stack.shape[3] == 1 else stack[..., :3]
    return _as_gray_stack(stack, shape)


def _as_gray_stack(images: Any, shape: tuple[int, ...] | None) -> NDArray[np.float64]:
    stack = np.asarray(images, np.float64)
    if stack.ndim == 2 and shape is not None and stack.shape[1] == math.prod(shape):
        stack = stack.reshape(-1, *shape)
    if stack.ndim != 3 or not stack.size:
        raise ValueError(
            "expected gray images (n, height, width), or flattened images with a matching "
            f"shape=(height, width); got {stack.shape} with shape={shape}"
        )
    if shape is not None and stack.shape[1:] != tuple(shape):
        raise ValueError(f"expected images of shape {tuple(shape)}, not {stack.shape[1:]}")
    return stack


def _normalize_range(stack: NDArray[Any], reference: NDArray[Any] | None = None) -> NDArray[Any]:
    """Map the range of `reference`, by default the stack's own, to 0 to 1."""
    values = np.ma.masked_invalid(stack if reference is None else reference)
    low, high = values.min(), values.max()
    return np.asarray((stack - low) / (high - low or 1))


def _draw_grid(
    tiles: Sequence[NDArray[Any]] | NDArray[Any],
    titles: Sequence[str],
    columns: int | None,
    figure: Figure | SubFigure | None,
) -> Figure | SubFigure:
    _check_count(titles, len(tiles), "titles")
    if columns is None:
        columns = math.ceil(len(tiles) / math.ceil(len(tiles) / 12))
    if columns < 1:
        raise ValueError(f"columns must be at least 1, not {columns}")
    row_count, (height, width) = math.ceil(len(tiles) / columns), tiles[0].shape[:2]
    line_count = 2 + max(title.count("\n") for title in titles)
    row_height = _TILE_WIDTH * min(height / width, 3) + _LINE_HEIGHT * line_count
    figure = figure or create_figure(_TILE_WIDTH * columns, row_height * row_count)
    cells = figure.add_gridspec(row_count, columns)
    for index, (tile, title) in enumerate(zip(tiles, titles, strict=True)):
        ax = figure.add_subplot(cells[index])
        ax.imshow(tile, cmap="gray", vmin=0, vmax=1, origin="upper")
        ax.set_axis_off()
        set_plain_text(ax.set_title("", fontsize=9), title)
    return figure
