"""Charts of a fit: explained variance, projected samples and loadings."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.text import Annotation
from matplotlib.ticker import MaxNLocator, PercentFormatter
from numpy.typing import ArrayLike, NDArray

from .canvas import create_figure, format_label, set_plain_text

# A style may have fewer than ten colors, so these are fixed. They distinguish 60 classes.
_COLORS, _MARKERS, _HATCHES = list(TABLEAU_COLORS), "os^DvP", ["", *"/\\x.o"]
_MAX_LEGEND_ENTRIES = len(_COLORS) * len(_MARKERS)


def variance(shares: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw each component's explained variance ratio, and the cumulative sum.

    Parameters
    ----------
    shares : array of shape (k,)
        Variance ratios in decreasing order, such as ``PCA.explained_variance_ratio_``.
    ax : Axes, optional
    """
    fractions = _validate_shares(shares)
    ax = ax or create_figure(6.4, 4).add_subplot()
    counts, cumulative = np.arange(1, fractions.size + 1), fractions.cumsum()
    ax.plot(
        counts, cumulative, "C1", marker="o" if fractions.size <= 30 else "", label="Kept in all"
    )
    ax.stairs(
        fractions,
        np.arange(fractions.size + 1) + 0.5,
        fill=True,
        color="C0",
        label="Each component",
    )
    ax.set(xlabel="Components", ylabel="Share of the variance", ylim=(0, 1.03))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(alpha=0.3)
    ax.legend(frameon=False)
    return ax


def projection(
    points: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    shares: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw points on the first two components, or histograms for one component, colored by class.

    Parameters
    ----------
    points : array of shape (n, k) or (n,)
        Scores, leading component first, as from ``PCA.transform``.
    labels : array of shape (n,), optional
        From 2 to 60 classes get a legend, in order of first appearance unless they are numbers.
    shares : array of shape (k,), optional
        Explained variance ratios, shown in the axis labels.
    ax : Axes, optional
    """
    xy = np.asarray(points)
    if xy.ndim not in (1, 2) or not xy.size:
        raise ValueError(f"points must have shape (n, k) or (n,), not {xy.shape}")
    xy = xy.reshape(len(xy), -1)[:, :2]
    classes = _group_by_label(np.zeros(len(xy)) if labels is None else np.asarray(labels), len(xy))
    names = _format_axis_labels(xy.shape[1], shares)
    ax = ax or create_figure(8, 5).add_subplot()
    handles: list[Any] = []
    for index, indices in enumerate(classes.values()):
        color, style_index = _COLORS[index % len(_COLORS)], index // len(_COLORS) % len(_MARKERS)
        if xy.shape[1] == 1:
            edges = np.histogram_bin_edges(xy, 30)
            heights, hatch = np.histogram(xy[indices], edges)[0], 3 * _HATCHES[style_index]
            handles.append(ax.stairs(heights, edges, fill=True, fc=color, hatch=hatch, alpha=0.6))
        else:
            x, y = xy[indices].T
            handles.append(
                ax.scatter(x, y, s=18, c=color, marker=_MARKERS[style_index], alpha=0.7, lw=0)
            )
    ax.set(xlabel=names[0], ylabel="Count" if xy.shape[1] == 1 else names[1])
    if xy.shape[1] == 1:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    if 1 < len(classes) <= _MAX_LEGEND_ENTRIES:
        _add_legend(ax, handles, classes)
    return ax


def biplot(
    points: ArrayLike,
    axes: ArrayLike,
    feature_names: Iterable[object] | None = None,
    labels: ArrayLike | None = None,
    *,
    shares: ArrayLike | None = None,
    arrows: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """Draw the `projection` of the samples, and an arrow for each feature's loadings.

    All arrows share one scale factor and the aspect ratio is equal, so angles are preserved.

    Parameters
    ----------
    points : array of shape (n, k)
        The scores, as from ``PCA.transform``; k is at least 2.
    axes : array of shape (k, d)
        The loadings, such as ``PCA.components_``.
    feature_names : d values, optional
        Such as ``PCA.feature_names_in_``. By default x0, x1 and so on.
    labels, shares, ax
        As in `projection`.
    arrows : int, default 15
        The maximum number of arrows. The longest are drawn.
    """
    xy, loadings = np.asarray(points, np.float64), np.asarray(axes, np.float64)
    if xy.ndim != 2 or loadings.ndim != 2 or min(xy.shape[1], len(loadings)) < 2:
        raise ValueError(
            "a biplot takes points (n, k) and axes (k, d) with k at least 2, "
            f"not {xy.shape} and {loadings.shape}"
        )
    tips, n_features = loadings[:2].T, loadings.shape[1]
    names = [f"x{j}" for j in range(n_features)] if feature_names is None else list(feature_names)
    if len(names) != n_features:
        raise ValueError(f"{n_features} features need {n_features} feature_names, not {len(names)}")
    if arrows < 1:
        raise ValueError(f"arrows must be at least 1, not {arrows}")
    ax = projection(xy, labels, shares=shares, ax=ax)

    lengths, max_radius = np.hypot(*tips.T), np.ma.masked_invalid(np.hypot(*xy[:, :2].T)).max()
    tips = tips * (0.8 * (max_radius or 1) / (lengths.max() or 1))
    longest = np.argsort(-lengths, kind="stable")[:arrows]
    text_color, texts = ax.xaxis.label.get_color(), []
    for feature in longest:
        x, y = tips[feature]
        ax.annotate(
            "", (x, y), (0, 0), arrowprops={"arrowstyle": "->", "color": text_color, "shrinkA": 0}
        )
        alignment = "left" if x >= 0 else "right"
        text = ax.annotate(
            "", (x, y), (0, 0), textcoords="offset points", ha=alignment, va="center"
        )
        text.set(fontsize="small", color=text_color)
        text.set_bbox({"fc": ax.get_facecolor(), "alpha": 0.7, "lw": 0, "pad": 0.5})
        set_plain_text(text, format_label(names[feature], 30))
        texts.append(text)
    ax.update_datalim([(0, 0), *(tips[longest] * (1.4, 1.1))])  # margin for the labels
    ax.set_aspect("equal", adjustable="datalim")
    ax.autoscale_view()
    _separate_labels(ax, texts)
    return ax


def _separate_labels(ax: Axes, texts: list[Annotation]) -> None:
    """Move labels vertically until none overlap: correlated features have similar arrows."""
    ax.figure.figure.draw_without_rendering()
    occupied: list[Any] = []
    for text in texts:
        box = text.get_window_extent().padded(1)
        step = math.copysign(box.height / 4, text.xy[1])
        offset = 0.0
        while box.translated(0, offset).count_overlaps(occupied):
            offset += step
        occupied.append(box.translated(0, offset))
        text.xyann = 0, offset * 72 / ax.figure.dpi


def _validate_shares(shares: ArrayLike) -> NDArray[np.float64]:
    fractions = np.asarray(shares, np.float64)
    if (
        fractions.ndim != 1
        or not fractions.size
        or not (fractions.min() >= 0 and fractions.sum() <= 1.001)
    ):
        raise ValueError("shares must be a list of fractions of the variance, summing to at most 1")
    return fractions


def _format_axis_labels(count: int, shares: ArrayLike | None) -> list[str]:
    if shares is None:
        return [f"Component {axis + 1}" for axis in range(count)]
    if len(fractions := _validate_shares(shares)) < count:
        raise ValueError(f"{count} axes need {count} shares, not {len(fractions)}")
    return [
        f"Component {axis + 1} ({fractions[axis]:.1%} of the variance)" for axis in range(count)
    ]


def _add_legend(ax: Axes, handles: list[Any], names: Iterable[str]) -> None:
    labels = [format_label(name, 30 if len(handles) <= 15 else 16) for name in names]
    legend = ax.legend(
        handles,
        labels,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=math.ceil(len(handles) / 15),
        fontsize="small",
        columnspacing=0.8,
        frameon=False,
    )
    for text in legend.get_texts():
        set_plain_text(text, text.get_text())


def _group_by_label(labels: NDArray[Any], count: int) -> dict[str, list[int]]:
    """Group sample indices by label text, which also handles missing and mixed-type labels."""
    if labels.shape != (count,):
        raise ValueError(f"{count} points need {count} labels, not shape {labels.shape}")
    classes: dict[str, list[int]] = {}
    for index in labels.argsort(kind="stable") if labels.dtype.kind in "buif" else range(count):
        classes.setdefault("unknown" if labels[index] is None else str(labels[index]), []).append(
            index
        )
    return classes
