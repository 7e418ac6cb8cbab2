"""A simulation of 16 threads on the main suite's cells. It ignores memory bandwidth.

One core runs the real plan for 16 threads and times each task. The time reported is the critical
path: the serial steps, and for each parallel loop the longest thread, if each takes the next task
when it is free. The cores are taken to share no cache, and BLAS counts as serial.
"""

import cProfile
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from bench import suites
from bench.calls.common import prepare_with_threads
from bench.cell import Cell, Contender, Options, Prepare, Record, Trial, find_fastest
from bench.data import Data
from bench.report import format_ratio
from bench.suites import main
from gramian._native import core

THREADS = 16
_TARGET = 10
_TARGET_MIN_SECONDS = 0.1  # shorter calls have no scaling target
_MIN_VALUES = 2e6  # no call on less data takes that long
_STEP = "largest serial step"


def _read_simulated_clock() -> float:
    """Read the clock that the simulated threads would see."""
    return time.perf_counter() - core.get_simulated_seconds_saved()


def _find_largest_serial_step(trial: Trial) -> str:
    """Name the function that takes the most time beyond an equal share for each thread."""
    profile = cProfile.Profile(lambda: _read_simulated_clock() - time.perf_counter() / THREADS)
    if trial.setup:
        trial.setup()
    start = _read_simulated_clock()
    profile.runcall(trial.run)
    total_seconds = _read_simulated_clock() - start
    worst = max(profile.getstats(), key=lambda entry: entry.inlinetime)
    # A compiled function is described in words, the last of which is its name.
    name = re.findall(r"\w+", getattr(worst.code, "co_name", str(worst.code)))[-1]
    return f"{name}, {100 * worst.inlinetime / total_seconds:.0f} % of the path"


def prepare_simulated(prepare: Prepare, data: Data) -> Trial:
    """Return the trial as it would run on `THREADS` cores."""
    trial = prepare_with_threads(1, prepare, data)
    core.set_thread_count(THREADS)
    core.simulate_threads(on=True)

    def run() -> tuple[float, Any]:
        start = _read_simulated_clock()
        result = trial.run()
        return _read_simulated_clock() - start, result

    return Trial(
        run,
        extract_result=None,
        metrics=lambda _: {_STEP: _find_largest_serial_step(trial)},
        setup=trial.setup,
        seconds=lambda timed: timed[0],
    )


def generate_cells(options: Options) -> Iterator[Cell]:
    """Yield the cells. They have no oracle: the main suite checks the same calls."""
    for cell in main.generate_cells(options):
        n, d = cell.dataset.shape
        if n * d < _MIN_VALUES:
            continue
        prepare = cell.contenders[0].prepare
        contenders = [
            Contender(f"{THREADS} threads, simulated", partial(prepare_simulated, prepare), "ours"),
            Contender("1 thread", partial(prepare_with_threads, 1, prepare)),
        ]
        scaling = Cell(cell.call, cell.dataset, contenders, target=_TARGET, quick=cell.quick)
        yield replace(scaling, target_min_seconds=_TARGET_MIN_SECONDS)


def format_summary(cells: Sequence[Record]) -> str:
    """Return the ratios of the cells with a target, and the bottlenecks of those that miss it."""
    with_target = [cell for cell in cells if cell["met"] is not None]
    lines = [
        f"- {format_ratio(cell['ratio'])}: {cell['call']} on {cell['data']}; "
        f"{ours['figures'][_STEP]}"
        for cell in sorted(with_target, key=lambda cell: cell["ratio"])
        if not cell["met"] and (ours := find_fastest(cell["contenders"], "ours"))
    ]
    verdict = (
        f"Of these cells, which take over {_TARGET_MIN_SECONDS} s on one thread, "
        f"{len(with_target) - len(lines)} reach {_TARGET}x."
    )
    if lines:
        verdict += "\n".join(
            [" The others, each with its largest serial step:", "", *lines, "", ""]
        )
    return f"{suites.format_summary(with_target)} {verdict}"
