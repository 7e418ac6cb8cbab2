"""Writes a run into the docs: the main suite's table and chart, and a line for each other suite."""

import textwrap
from itertools import chain
from pathlib import Path

from bench import report, suites
from bench.calls import baseline
from bench.cell import Record, find_fastest
from bench.report import format_duration, format_ratio

_HEADER = """\
| Call | Data | gramian | Fastest peer | Ratio | Against NumPy | Error: ours / peer | Extra memory |
|---|---|---|---|---|---|---|---|"""


def publish(run: Record, docs: Path) -> None:
    """Rewrite the marked regions of the suites in `run`, and leave the others as they are."""
    page = docs / "benchmarks.md"
    text = page.read_text(encoding="utf-8")
    for name, suite in run["suites"].items():
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        if begin not in text:
            text += f"\n### The `{name}` suite\n\n{begin}{end}\n"
        head, tail = text.partition(begin)[0], text.partition(end)[2]
        cells = suite["cells"]
        body = getattr(suites.import_suite(name), "format_summary", suites.format_summary)(cells)
        if len(cells) < suite["declared"]:
            body += f" The run had {len(cells)} of its {suite['declared']} cells."
        if name == "main":
            from bench.chart import draw_chart  # Matplotlib takes long to import

            draw_chart(run, docs / "benchmark.svg")
            setting = textwrap.fill(report.describe_environment(run), 100, break_on_hyphens=False)
            body = "\n".join(
                [
                    body,
                    "",
                    _HEADER,
                    *map(_format_row, chain(*report.group_by_call(cells).values())),
                    "",
                    setting,
                ]
            )
        else:
            body += f" ({report.describe_hardware(run)}.)"
        text = f"{head}{begin}\n{body}\n{end}{tail}"
    page.write_text(text, encoding="utf-8")
    print(f"Wrote {page}")


def _format_row(cell: Record) -> str:
    ours, peer = find_fastest(cell["contenders"], "ours"), find_fastest(cell["contenders"])
    columns = [format_duration(ours["seconds"]) if ours else "failed"]
    has_numpy_baseline = any(entry["name"] == baseline.NAME for entry in cell["contenders"])
    if ours and peer:
        columns += [
            f"{format_duration(peer['seconds'])}, {peer['name']}",
            f"**{format_ratio(cell['ratio'])}**",
            format_ratio(cell["baseline_ratio"]) if has_numpy_baseline else "",
            f"{report.format_error(ours)} / {report.format_error(peer)}",
            f"{report.format_memory(ours)} / {report.format_memory(peer)}",
        ]
    return f"| {' | '.join([cell['call'], cell['data'], *columns])} |"
