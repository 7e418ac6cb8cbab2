"""Format the records of a run as text."""

import statistics
from collections.abc import Sequence

from bench.cell import Record, find_fastest


def format_duration(seconds: float) -> str:
    """Return a time to three digits, in the unit that suits it."""
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def format_ratio(ratio: float | None) -> str:
    """Return a ratio such as ``2.53x``, or nothing."""
    return "" if ratio is None else f"{ratio:.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def format_error(contender: Record) -> str:
    """Return a contender's error to one digit."""
    value = contender["error"]
    return "-" if value is None else f"{value:.0e}" if value else "0"


def format_memory(contender: Record) -> str:
    """Return a contender's extra memory."""
    size = contender["extra_bytes"]
    return "-" if size is None else f"{size / 1e6:,.0f} MB"


def compute_geometric_mean(cells: Sequence[Record]) -> float | None:
    """Return the geometric mean of the cells' ratios, if any has one."""
    ratios = [cell["ratio"] for cell in cells if cell["ratio"]]
    return statistics.geometric_mean(ratios) if ratios else None


def group_by_call(cells: Sequence[Record]) -> dict[str, list[Record]]:
    """Return the cells under the names of their calls, without the arguments; PCA first."""
    groups: dict[str, list[Record]] = {}
    for cell in cells:
        groups.setdefault(cell["call"].partition(",")[0], []).append(cell)
    return dict(sorted(groups.items(), key=lambda group: ("PCA" not in group[0], group[0])))


def describe_hardware(run: Record) -> str:
    """Return the CPU, the threads, gramian's kernel and the number of runs."""
    info = run["machine"]["gramian"]
    runs = f"median of {run['runs']} runs" if run["runs"] > 1 else "one run"
    return f"{run['machine']['cpu']}; {info['threads']} threads, kernel {info['kernel']}; {runs}"


def describe_environment(run: Record) -> str:
    """Return a paragraph on the hardware, its limits and the libraries."""
    machine, limits = run["machine"], run["limits"]
    return (
        f"{describe_hardware(run)}.\n"
        f"Measured limits: {limits['float64'] / 1e9:.0f} GFLOP/s in float64, "
        f"{limits['float32'] / 1e9:.0f} in float32, {limits['memory'] / 1e9:.0f} GB/s read.\n"
        f"gramian {machine['gramian']['version']}, {', '.join(machine['software'])}. "
        f"Seed {run['seed']}, {run['date']}."
    )


def format_cell(cell: Record) -> str:
    """Return a cell's block in the terminal: every contender, then the outcome."""
    lines = [f"\n{cell['call']} on {cell['data']} ({cell['source']})"]
    for entry in cell["contenders"]:
        name = entry["name"] + " (not in the ratio)" * (entry["role"] == "shown")
        text = entry["note"] or (
            f"{format_duration(entry['seconds']):>9} {entry['calls']:>6} calls "
            f"{format_memory(entry):>9}  error {format_error(entry)}"
        )
        for label, value in entry["figures"].items():
            text += f", {label} {value if isinstance(value, str | int) else format(value, '.4g')}"
        lines.append(f"    {name:<40}{text}")
    outcome = [
        cell["ratio"]
        and f"{format_ratio(cell['ratio'])} {find_fastest(cell['contenders'])['name']}",
        cell["baseline_ratio"] and f"{format_ratio(cell['baseline_ratio'])} the baseline",
        _format_targets(cell) and f"target {_format_targets(cell)}",
        cell["limit"] and f"limit: {100 * cell['share_of_limit']:.0f} % of {cell['limit']}",
    ]
    return "\n".join([*lines, f"    => {'; '.join(filter(None, outcome))}"])


def format_suite(name: str, cells: Sequence[Record]) -> str:
    """Return a suite's closing table in the terminal, worst ratio first."""
    lines = [f"\n{name}: time, ratio to the fastest peer, cell, targets"]
    for cell in sorted(cells, key=lambda cell: cell["ratio"] or 0):
        time = format_duration(cell["seconds"]) if cell["seconds"] else "failed"
        text = f"{time:>9} {format_ratio(cell['ratio']):>7}  {cell['call']} on {cell['data']}"
        lines.append(f"{text:<90}  {_format_targets(cell)}".rstrip())
    met = [cell["met"] for cell in cells if cell["met"] is not None]
    mean = format_ratio(compute_geometric_mean(cells)) or "none"
    return "\n".join([*lines, f"Geometric mean: {mean}. Targets met: {sum(met)} of {len(met)}."])


def _format_targets(cell: Record) -> str:
    return ", ".join(text + " (missed)" * (not met) for text, met in cell["targets"].items())
