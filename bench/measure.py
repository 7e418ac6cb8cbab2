"""Times one contender in a process of its own. It needs Linux with glibc.

The process is forked, so it shares the cell's data and oracle without a copy, and whatever it does
(start a thread pool, overwrite its input, crash) ends with it.
"""

import ctypes
import gc
import multiprocessing
import re
import signal
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from bench import machine
from bench.cell import Contender, ErrorFunction, Record, Trial
from bench.data import Data

QUIET_SECONDS = 0.25  # BLAS workers spin for about 0.1 s after a call
MAX_TIMEOUT_SECONDS = 600.0
_START_UP_SECONDS = 0.5  # a first call shorter than this may be mostly start-up
_UNMEASURED = {"seconds": None, "calls": 0, "error": None, "extra_bytes": None, "figures": {}}


class TimingPolicy(NamedTuple):
    """Repeat counts and time limits for one contender."""

    min_seconds: float  # seconds to fill with repeats
    min_calls: int  # the minimum number of calls,
    single_call_seconds: float  # unless the first takes more seconds than this
    timeout: float  # seconds after which the first call is killed


def run_in_subprocess(function: Callable[[], Any]) -> Any:
    """Return ``function()``, computed in a forked process, or raise its exit code."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(function()))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        raise ChildProcessError(process.exitcode) from None
    finally:
        process.join()


def measure(
    contender: Contender,
    data: Data,
    error_function: ErrorFunction | None,
    policy: TimingPolicy,
    with_metrics: bool = True,
) -> Record:
    """Return a contender's measurements, or the note that says why there are none."""

    def run_trial() -> Record:
        _set_timeout(MAX_TIMEOUT_SECONDS)
        if contender.role != "ours":
            warnings.simplefilter("ignore")
        try:
            threadpool_limits(machine.get_thread_count())
            trial = contender.prepare(data)
            return _measure_trial(
                trial if with_metrics else replace(trial, metrics=None), error_function, policy
            )
        except ModuleNotFoundError as error:
            return {"note": f"not installed: {error.name}"}
        except Exception as error:
            return {"note": f"failed: {type(error).__name__}: {error}".splitlines()[0]}

    record = {"name": contender.name, "role": contender.role, "note": ""} | _UNMEASURED
    if contender.left_out:
        return record | {"note": f"left out: {contender.left_out}"}
    try:
        return record | run_in_subprocess(run_trial)
    except ChildProcessError as error:
        if error.args[0] == -signal.SIGALRM:
            return record | {"note": f"stopped after {policy.timeout:.1f} s"}
        return record | {"note": f"crashed: exit code {error}"}


def read_memory_status(name: str) -> int:
    """Return the bytes of a field of /proc/self/status, such as VmHWM, the peak resident size."""
    return 1024 * int(re.findall(rf"{name}:\s+(\d+) kB", Path("/proc/self/status").read_text())[0])


def _measure_trial(
    trial: Trial, error_function: ErrorFunction | None, policy: TimingPolicy
) -> Record:
    gc.freeze()  # a collection would otherwise walk, and so copy, every page of the parent's heap
    time.sleep(QUIET_SECONDS)
    # Free pages that malloc still holds would be reused without raising the resident size.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak: see proc_pid_clear_refs(5)
    start = read_memory_status("VmRSS") - read_memory_status(
        "RssFile"
    )  # library code is not the call's memory
    _set_timeout(policy.timeout)
    first_seconds, result = _time_call(trial)
    _set_timeout(MAX_TIMEOUT_SECONDS)
    extra_bytes = max(0, read_memory_status("VmHWM") - read_memory_status("RssFile") - start)

    durations = [first_seconds]
    min_calls = policy.min_calls if first_seconds < policy.single_call_seconds else 1
    end = time.perf_counter() + (policy.min_seconds if first_seconds < _START_UP_SECONDS else 0)
    while len(durations) < min_calls or time.perf_counter() < end:
        del result  # freed outside the timed region
        seconds, result = _time_call(trial)
        durations.append(seconds)
    return {
        "seconds": statistics.median_low(durations),  # of two calls, this is the warm one
        "calls": len(durations),
        "error": error_function(trial.extract_result(result))
        if error_function and trial.extract_result
        else None,
        "extra_bytes": None if trial.seconds else extra_bytes,  # self-timed: another process
        "figures": dict(trial.metrics(result)) if trial.metrics else {},
    }


def _time_call(trial: Trial) -> tuple[float, Any]:
    if trial.setup:
        trial.setup()
    start = time.perf_counter()
    result = trial.run()
    seconds = time.perf_counter() - start
    return trial.seconds(result) if trial.seconds else seconds, result


def _set_timeout(seconds: float) -> None:
    # The default action of SIGALRM ends the process, even in the middle of compiled code.
    signal.setitimer(signal.ITIMER_REAL, seconds)
