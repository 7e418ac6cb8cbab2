"""Time gramian beside its peers. It runs on Linux; docs/benchmarks.md has the method."""

import argparse
import json
import sys
import time
from datetime import UTC, datetime
from math import inf
from pathlib import Path

from bench import machine, report, suites
from bench.calls.peers import ORIGINAL_FILES
from bench.cell import Cell, Options, Record
from bench.data import FACES_FILE, MNIST_FILES
from bench.measure import run_in_subprocess
from bench.publish import publish
from bench.runner import run_cell

ROOT = Path(__file__).resolve().parent.parent


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    add = parser.add_argument
    only_help = f"suites ({', '.join(suites.NAMES)}) or parts of cell names; default: main"
    add("--only", nargs="+", action="extend", metavar="TEXT", help=only_help)
    add("--list", action="store_true", help="print the selected cells' names and stop")
    add("--quick", action="store_true", help="fewer repeats, and a suite's smaller cells only")
    add("--runs", type=int, default=1, metavar="N", help="report the median of N runs of each cell")
    add("--seconds", type=float, default=inf, help="start no cell after this time")
    add("--largest", type=float, default=inf, metavar="MB", help="skip cells on larger data")
    add("--peers", choices=["all", "none"], default="all", help="none: no peers and no oracle")
    add("--seed", type=int, default=0, help="of the synthetic data")
    add("--data", type=Path, metavar="DIR", help=f"holds {FACES_FILE} and mnist/")
    add("--originals", type=Path, metavar="DIR", help="holds eigenface.py and LDA.py")
    add("--cpu", metavar="NAME", help="the name to record, where the system hides it")
    add("--json", type=Path, metavar="FILE", help="default: a new file in build/bench/")
    add("--publish", action="store_true", help="rewrite the tables and the chart in the docs")
    add("--from", type=Path, dest="previous_run", metavar="JSON", help="publish an earlier run")
    add("--docs", type=Path, default=ROOT / "docs", metavar="DIR", help="where to publish")
    return parser


def _list_required_files(args: argparse.Namespace) -> list[Path]:
    directories = [
        (args.data, [FACES_FILE, *MNIST_FILES]),
        (args.originals, ORIGINAL_FILES.values()),
    ]
    files = [directory / name for directory, names in directories if directory for name in names]
    page = args.docs / "benchmarks.md" if args.publish or args.previous_run else None
    return [*files, *filter(None, [args.previous_run, page])]


def _run_suites(
    selected: dict[str, list[Cell]], options: Options, path: Path, cpu: str | None
) -> Record:
    start = time.monotonic()
    run = {
        "date": f"{datetime.now(UTC):%Y-%m-%d}",
        "seed": options.seed,
        "quick": options.quick,
        "peers": options.peers,
        "runs": options.runs,
        "machine": machine.describe(cpu),
        "limits": run_in_subprocess(machine.measure_limits),
        "suites": {},
    }
    print(report.describe_environment(run), flush=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    for name, cells in selected.items():
        suite = run["suites"][name] = {
            "declared": len(suites.list_cells(name, options)),
            "cells": [],
        }
        for cell in cells:
            if time.monotonic() - start > options.seconds:
                break
            suite["cells"].append(run_cell(cell, options, run["limits"]))
            print(report.format_cell(suite["cells"][-1]), flush=True)
            path.write_text(json.dumps(run, indent=1, default=float))  # kept if interrupted
    for name, suite in run["suites"].items():
        print(report.format_suite(name, suite["cells"]))
    print(f"\nWrote {path} after {time.monotonic() - start:.0f} s")
    return run


def main() -> int:
    """Run the command line. The exit code is 1 if gramian failed, whatever the times."""
    parser = _build_parser()
    args = parser.parse_args()
    if missing := [path for path in _list_required_files(args) if not path.is_file()]:
        parser.error(f"there is no file {missing[0]}")
    if args.seed < 0 or not (args.runs > 0 and args.seconds > 0):
        parser.error("--runs and --seconds must be positive, and --seed cannot be negative")
    run = (
        json.loads(args.previous_run.read_text())
        if args.previous_run
        else {"peers": args.peers == "all"}
    )
    if (args.publish or args.previous_run) and not run["peers"]:
        parser.error("a run with --peers none has no ratios to publish")

    if not args.previous_run:
        directories = args.data, args.originals
        options = Options(
            args.seed, args.quick, run["peers"], *directories, args.runs, args.seconds
        )
        try:
            selected = suites.select_cells(args.only or ["main"], options, args.largest * 1e6)
        except LookupError as error:
            parser.error(str(error))
        if args.list:
            print(
                *(f"{name}: {cell.name}" for name in selected for cell in selected[name]), sep="\n"
            )
            return 0
        default_path = ROOT / "build" / "bench" / f"{datetime.now(UTC):%Y%m%d-%H%M%S}.json"
        run = _run_suites(selected, options, args.json or default_path, args.cpu)
    if args.publish or args.previous_run:
        publish(run, args.docs)
    return any(not cell["seconds"] for suite in run["suites"].values() for cell in suite["cells"])


if __name__ == "__main__":
    sys.exit(main())
