"""Runs a cell: builds its data and oracle once, measures the contenders, and takes the ratios."""

import math
import statistics
from dataclasses import replace

from bench import machine
from bench.cell import Cell, Contender, Options, Record, find_fastest
from bench.measure import MAX_TIMEOUT_SECONDS, TimingPolicy, measure
from bench.report import format_duration, format_ratio

_SINGLE_CALL_FACTOR = 1.5  # a peer is called once if that takes this many times the best median
_RERUN_FACTOR = 1.25  # a peer whose median exceeds this many times the best skips later runs
_TIMEOUT_MARGIN = 1.0  # seconds above the best median at which a peer is stopped; covers start-up
_LONG_CALL_SECONDS = 3.0  # over all runs; a longer call is timed once per run
_CACHED_SECONDS = 0.1  # less work than this may fit a cache, and so beat the measured limits


def run_cell(cell: Cell, options: Options, limits: dict[str, float]) -> Record:
    """Return the cell's record in the JSON file."""
    data = cell.dataset.load()
    error_function = cell.oracle(data) if cell.oracle and options.peers else None
    contenders = [entry for entry in cell.contenders if options.peers or entry.role == "ours"]
    records: list[Record] = []
    for entry in contenders:
        policy = _choose_policy(entry, find_fastest(records), options)
        records.append(
            measure(
                _skip_if_too_slow(entry, find_fastest(records), policy, limits),
                data,
                error_function,
                policy,
            )
        )

    repeated_runs = {
        index: [entry] for index, entry in enumerate(records) if _needs_rerun(entry, records)
    }
    for _ in range(options.runs - 1):
        for index, runs in repeated_runs.items():
            policy = _choose_policy(contenders[index], None, options)
            runs.append(measure(contenders[index], data, None, policy, with_metrics=False))
    for index, runs in repeated_runs.items():
        records[index] = _merge_runs(runs)
    return _make_cell_record(cell, records, limits)


def _choose_policy(
    contender: Contender, best_peer: Record | None, options: Options
) -> TimingPolicy:
    timeout = min(MAX_TIMEOUT_SECONDS, options.seconds / 4)
    policy = TimingPolicy(
        0.2, 5 if contender.role == "ours" else 3, _LONG_CALL_SECONDS / options.runs, timeout
    )
    if options.quick or options.runs > 1 or math.isfinite(options.seconds):
        policy = policy._replace(min_seconds=0.1, min_calls=2)
    if best_peer and contender.role != "ours":
        policy = policy._replace(
            single_call_seconds=min(
                policy.single_call_seconds, _SINGLE_CALL_FACTOR * best_peer["seconds"]
            )
        )
        if contender.role == "peer":
            return policy._replace(timeout=best_peer["seconds"] + _TIMEOUT_MARGIN)
    return policy


def _skip_if_too_slow(
    contender: Contender, best_peer: Record | None, policy: TimingPolicy, limits: dict[str, float]
) -> Contender:
    """Skip a contender whose minimum work takes longer than the fastest peer so far."""
    if contender.min_work and not contender.left_out:
        min_seconds, _ = machine.compute_min_time([contender.min_work], limits)
        if min_seconds > (best_peer["seconds"] + _CACHED_SECONDS if best_peer else policy.timeout):
            return replace(
                contender, left_out=f"{format_duration(min_seconds)} even at the machine's limits"
            )
    return contender


def _needs_rerun(contender: Record, records: list[Record]) -> bool:
    """Return whether more runs of a contender could change a ratio or a verdict."""
    best = find_fastest(records, "peer" if contender["role"] == "peer" else "ours")
    if contender["role"] == "shown" or not (best and contender["seconds"]):
        return False
    return contender["seconds"] <= _RERUN_FACTOR * best["seconds"]


def _merge_runs(runs: list[Record]) -> Record:
    """Return the first run with the median time of all, or a run that failed."""
    seconds = [run["seconds"] for run in runs]
    if None in seconds:
        return runs[seconds.index(None)]
    calls = sum(run["calls"] for run in runs)
    return runs[0] | {"seconds": statistics.median(seconds), "runs": seconds, "calls": calls}


def _make_cell_record(cell: Cell, records: list[Record], limits: dict[str, float]) -> Record:
    ours, peer, baseline = (find_fastest(records, role) for role in ("ours", "peer", "baseline"))
    seconds = ours and ours["seconds"]
    ratio, baseline_ratio = (ours and x and x["seconds"] / seconds for x in (peer, baseline))
    min_seconds, limit = (
        machine.compute_min_time(cell.work_estimates, limits)
        if ours and cell.work_estimates
        else (None, None)
    )
    targets = {}
    if peer and ratio and cell.target and peer["seconds"] >= cell.target_min_seconds:
        targets[format_ratio(cell.target)] = ratio >= cell.target
    if baseline_ratio:
        name = f"{format_ratio(cell.baseline_target)} {baseline['name']}"
        targets[name] = baseline_ratio >= cell.baseline_target
    if ours and cell.max_seconds:
        targets[f"under {format_duration(cell.max_seconds)}"] = seconds <= cell.max_seconds
    if ours and cell.max_bytes:
        targets[f"under {cell.max_bytes / 1e6:.0f} MB"] = ours["extra_bytes"] <= cell.max_bytes
    return {
        "call": cell.call,
        "data": cell.dataset.name,
        "source": cell.dataset.source,
        "seconds": seconds,
        "ratio": ratio,
        "baseline_ratio": baseline_ratio,
        "targets": targets,
        "met": all(targets.values()) if targets else None,
        "share_of_limit": min_seconds and min_seconds / seconds,
        "limit": limit,
        "contenders": records,
    }
