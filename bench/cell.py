"""Benchmark definitions. A cell is one call on one data set, timed for several contenders."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from bench.data import Data, Dataset

#: A run, a cell's result or a contender's measurements, as stored in the JSON file.
Record = dict[str, Any]

#: Takes a contender's result and returns its error.
ErrorFunction = Callable[[Any], float]

#: The ratio is the fastest "peer" over "ours". A "baseline" has a ratio and a target of its
#: own. A contender that is only "shown" enters neither.
Role = Literal["ours", "peer", "baseline", "shown"]


class Options(NamedTuple):
    """The command line, as far as suites and the runner need it."""

    seed: int = 0
    quick: bool = False
    peers: bool = True
    data: Path | None = None
    originals: Path | None = None
    runs: int = 1
    seconds: float = float("inf")  # the time limit


@dataclass(frozen=True)
class Trial:
    """A call that is ready to be timed. The callbacks other than `setup` get its result."""

    run: Callable[[], Any]
    extract_result: Callable[[Any], Any] | None = lambda result: result  # for the error function
    metrics: Callable[[Any], Mapping[str, float | str]] | None = None  # an accuracy, for example
    setup: Callable[[], object] | None = None  # runs, untimed, before every repeat
    seconds: Callable[[Any], float] | None = None  # for a call that times itself


#: Runs untimed, in the contender's own process. An optional library is imported inside it, so
#: that a missing one becomes a note.
Prepare = Callable[[Data], Trial]


class Work(NamedTuple):
    """A lower bound on an algorithm's work: operations in `dtype`, and bytes moved."""

    operations: float
    dtype: str
    bytes_moved: float


@dataclass(frozen=True)
class Contender:
    """One library's implementation of a cell's call."""

    name: str
    prepare: Prepare
    role: Role = "peer"
    left_out: str = ""  # the reason for skipping it on this cell
    min_work: Work | None = None  # a lower bound, used to skip it if it cannot be the fastest


def wrap_gramian(prepare: Prepare) -> Contender:
    """Return gramian as a contender."""
    return Contender("gramian", prepare, "ours")


@dataclass(frozen=True)
class Cell:
    """One row of a table."""

    call: str
    dataset: Dataset
    contenders: Sequence[Contender]  # gramian, then the likely fastest, which sets the timeouts
    oracle: Callable[[Data], ErrorFunction] | None = None  # computes the reference, once
    work_estimates: Sequence[Work] = ()  # the cheapest gives the fraction of peak performance
    target: float | None = None  # the minimum ratio to the fastest peer
    target_min_seconds: float = 0  # `target` applies only if that peer takes at least this long
    max_seconds: float | None = None  # a target in seconds
    quick: bool = True  # whether --quick runs the cell
    baseline_target: float = 1  # the minimum ratio to the baseline
    max_bytes: float | None = None  # a target for the extra memory

    @property
    def name(self) -> str:
        """What ``--only`` is matched against."""
        return f"{self.call} on {self.dataset.name}"

    def with_peers(self, *others: Contender) -> Cell:
        """Return the cell with gramian and `others` as its contenders."""
        return replace(self, contenders=[self.contenders[0], *others])


def find_fastest(contenders: Sequence[Record], role: Role = "peer") -> Record | None:
    """Return the record of the fastest contender in a role, if any was timed."""
    timed = [
        entry for entry in contenders if entry["role"] == role and entry["seconds"] is not None
    ]
    return min(timed, key=lambda entry: entry["seconds"], default=None)
