"""The two figures of ``gramian eigenfaces``. They use no backend, so they need no display."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from gramian import plot

_MAX_COMPONENTS, _COLUMN_COUNT, _SAMPLE_COUNT = 32, 11, 10


def draw_overview(
    scores: NDArray[Any],
    labels: NDArray[Any] | None,
    variance_ratios: NDArray[Any],
    components: NDArray[Any],
    mean: NDArray[Any],
) -> Figure:
    """Draw the projection above the mean and the leading eigenfaces."""
    leading = components[:_MAX_COMPONENTS]
    heights = [4.5, 1.5 * math.ceil((len(leading) + 1) / _COLUMN_COUNT)]
    figure = Figure((11, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(2, 1, height_ratios=heights)
    plot.projection(
        scores, labels, shares=variance_ratios, ax=figure.add_subfigure(grid[0]).add_subplot()
    )
    columns = min(_COLUMN_COUNT, len(leading) + 1)
    plot.eigenfaces(leading, mean, columns=columns, figure=figure.add_subfigure(grid[1]))
    return figure


def draw_ordered_samples(images: NDArray[Any], scores: NDArray[Any]) -> Figure:
    """Draw images of evenly spaced rank, from the lowest score to the highest."""
    ranks = np.linspace(0, len(scores) - 1, min(_SAMPLE_COUNT, len(scores))).round().astype(int)
    indices = np.argsort(scores, kind="stable")[ranks]
    figure = Figure((11, 2), layout="constrained")
    figure.suptitle("Samples ordered by the first component")
    plot.gallery(images[indices], scores[indices], shape=images.shape[1:], figure=figure)
    return figure
