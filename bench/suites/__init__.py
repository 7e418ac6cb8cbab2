"""Every module here is a suite: it has a function ``generate_cells(options)``.

It may also have its own ``format_summary(cells)``, which writes its line in docs/benchmarks.md.
"""

import pkgutil
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from bench.cell import Cell, Options, Record
from bench.report import compute_geometric_mean, format_ratio

NAMES = [module.name for module in pkgutil.iter_modules(__path__)]


def import_suite(suite: str) -> ModuleType:
    """Return a suite by its name."""
    return import_module(f"{__name__}.{suite}")


def list_cells(suite: str, options: Options) -> list[Cell]:
    """Return all the cells of a suite."""
    return list(import_suite(suite).generate_cells(options))


def format_summary(cells: Sequence[Record]) -> str:
    """Return a line on the ratios of a suite's cells."""
    rated = sorted((cell for cell in cells if cell["ratio"]), key=lambda cell: cell["ratio"])
    if not rated:
        return "No peer was timed."
    worst, slower = rated[0], sum(cell["ratio"] < 1 for cell in rated)
    return (
        f"**{format_ratio(compute_geometric_mean(rated))}** on the geometric mean of "
        f"{len(rated)} cells, with {slower or 'none'} under 1x. The lowest is "
        f"{format_ratio(worst['ratio'])}: {worst['call']} on {worst['data']}."
    )


def select_cells(
    patterns: Sequence[str], options: Options, max_bytes: float
) -> dict[str, list[Cell]]:
    """Return, by suite, the cells that any pattern selects and whose data is small enough.

    A pattern is a suite's name, or part of a cell's full name, in any case and with or without
    commas. ``--quick`` filters whole suites only: a cell selected by name always runs.
    """

    def normalize(text: str) -> str:
        return text.lower().replace(",", "")

    suite_names = [pattern for pattern in patterns if pattern in NAMES]
    substrings = [pattern for pattern in patterns if pattern not in suite_names]
    unmatched = set(substrings)
    selected: dict[str, list[Cell]] = {}
    for suite in dict.fromkeys(suite_names + (NAMES if substrings else [])):
        for cell in list_cells(suite, options):
            matches = {
                substring
                for substring in substrings
                if normalize(substring) in normalize(f"{suite}: {cell.name}")
            }
            unmatched -= matches
            is_selected = matches or (suite in suite_names and (cell.quick or not options.quick))
            if is_selected and cell.dataset.nbytes <= max_bytes:
                selected.setdefault(suite, []).append(cell)
    if unmatched:
        raise LookupError(f"no suite or cell matches {min(unmatched)!r}; --list prints the names")
    return selected
