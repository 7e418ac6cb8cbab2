"""The core's thread count: its default, and the limits that threadpoolctl sets."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import threadpoolctl

from . import core, platform

_MAX_THREAD_COUNT = 1024
_NO_LIMIT = 0


def configure_threads() -> None:
    """Set the default thread count and register the pool with threadpoolctl. Call once."""
    core.set_thread_count(_get_default_thread_count())
    core.set_main_thread(_get_main_thread_id())
    platform.register_after_fork(_reset_main_thread)
    threadpoolctl.register(_PoolController)


@contextmanager
def single_threaded() -> Iterator[None]:
    """Run this thread's calls without the pool, for tasks of a scheduler that uses every core."""
    previous_limit = core.limit_this_thread(1)
    try:
        yield
    finally:
        core.limit_this_thread(previous_limit)


class _InheritedCount(int):
    """The process-wide count, as read by a thread that has no limit of its own.

    threadpoolctl ends a limit by setting the count that it read before. Setting this type removes
    the thread's limit, so that the thread follows later changes to the process-wide count.
    """

    def __reduce__(self) -> tuple[type[int], tuple[int]]:
        return int, (int(self),)


class _PoolController(threadpoolctl.LibController):  # type: ignore[misc]
    """The main thread sets the process-wide count. Any other thread sets only its own limit.

    threadpoolctl's recipes for thread pools set a limit in each worker and never restore it, so a
    worker's limit must not affect other threads.
    """

    user_api = internal_api = "gramian"
    filename_prefixes = (f"_gramian_{core.KERNEL}",)

    def get_num_threads(self) -> int:
        thread_limit = core.limit_this_thread(_NO_LIMIT)
        process_count: int = core.info()["threads"]
        core.limit_this_thread(thread_limit)
        if threading.get_ident() == _get_main_thread_id():
            return process_count
        return thread_limit or _InheritedCount(process_count)

    def set_num_threads(self, num_threads: int) -> None:
        if isinstance(num_threads, _InheritedCount):
            core.limit_this_thread(_NO_LIMIT)
        elif threading.get_ident() == _get_main_thread_id():
            core.set_thread_count(num_threads)
        else:
            core.limit_this_thread(max(num_threads, 1))

    def get_version(self) -> str:
        return core.VERSION


def _get_default_thread_count() -> int:
    if requested := os.environ.get("GRAMIAN_NUM_THREADS", "").strip():
        if not requested.isdecimal() or not 1 <= int(requested) <= _MAX_THREAD_COUNT:
            raise ImportError(
                f"GRAMIAN_NUM_THREADS must be from 1 to {_MAX_THREAD_COUNT}, not {requested!r}"
            )
        return int(requested)
    cpu_count = platform.get_cpu_count()
    omp_limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if omp_limit.isdecimal() and int(omp_limit) > 0:
        return min(cpu_count, int(omp_limit))
    return cpu_count


def _get_main_thread_id() -> int:
    return threading.main_thread().ident or 0


def _reset_main_thread() -> None:
    """In a forked child the forking thread is the main thread, so its limit is process-wide."""
    core.set_main_thread(_get_main_thread_id())
    if thread_limit := core.limit_this_thread(_NO_LIMIT):
        core.set_thread_count(thread_limit)
