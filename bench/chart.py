"""The chart of the main suite: for each cell, a bar from 1x to its ratio to the fastest peer."""

from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from bench.cell import Record, find_fastest
from bench.report import (
    compute_geometric_mean,
    describe_hardware,
    format_duration,
    format_ratio,
    group_by_call,
)

_FASTER_COLOR, _SLOWER_COLOR, _MUTED_COLOR = "#1f6fb2", "#c8553d", "#595959"
_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial"],  # an SVG repeats this list for each text
    "svg.fonttype": "none",
    "svg.hashsalt": "gramian",
    "text.parse_math": False,
}


@mpl.rc_context(_STYLE)
def draw_chart(run: Record, path: Path) -> None:
    """Save the chart, in the format of the suffix of `path`."""
    rated = [cell for cell in run["suites"]["main"]["cells"] if cell["ratio"]]
    groups = group_by_call(rated)
    row_count = len(rated) + len(groups)
    figure = Figure(figsize=(9, 1.2 + 0.19 * row_count), layout="constrained", facecolor="white")
    axes = figure.subplots()
    margin_style = {"transform": axes.get_yaxis_transform(), "ha": "right", "va": "center"}
    annotation_style = {"textcoords": "offset points", "va": "center"}
    row = 0
    for call, cells in groups.items():
        axes.text(-0.01, row, call, weight="bold", **margin_style)
        for cell in cells:
            row += 1
            ratio, end = cell["ratio"], (max(cell["ratio"], 1), row)
            peer = format_duration(find_fastest(cell["contenders"])["seconds"])
            durations = f"{format_duration(cell['seconds'])} against {peer}"
            axes.barh(
                row, ratio - 1, 0.7, left=1, color=_FASTER_COLOR if ratio >= 1 else _SLOWER_COLOR
            )
            axes.text(-0.01, row, cell["data"] + cell["call"].removeprefix(call), **margin_style)
            axes.annotate(format_ratio(ratio), end, (3, 0), weight="bold", **annotation_style)
            axes.annotate(durations, end, (42, 0), color=_MUTED_COLOR, **annotation_style)
        row += 1

    ratios = [1, *(cell["ratio"] for cell in rated)]
    axes.set(xscale="log", yticks=[], ylim=(row_count - 0.3, -0.7))
    axes.set_xticks([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500])
    axes.set_xlim(0.85 * min(ratios), 1.3 * max(ratios))
    axes.minorticks_off()
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("The fastest peer's time over gramian's (1x: equal)")
    axes.spines[["left", "top", "right"]].set_visible(False)
    mean = format_ratio(compute_geometric_mean(rated))
    figure.suptitle(f"gramian against the fastest peer: {mean} on the geometric mean", size=13)
    figure.supxlabel(describe_hardware(run), size=9, color=_MUTED_COLOR)
    figure.savefig(path, metadata={"Date": None})
