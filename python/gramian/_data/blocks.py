"""Block sizes on the Python side, in values. Those of the core are in cpp/kernels/blocking.hpp."""

from typing import Any

TEMPORARY_SIZE = 1 << 19  # 4 MB of float64, which stays in the last-level cache
L2_CACHE_SIZE = 1 << 16  # for a chain of NumPy operations
INTERRUPTIBLE_SIZE = 1 << 23  # a few milliseconds of copying between checks for Ctrl-C
PROGRESS_STEP_SIZE = 1 << 25  # large enough to hide the cost of a merge


def split_rows(values: Any, block_size: int = TEMPORARY_SIZE) -> list[slice]:
    """Slices of rows, each of about `block_size` values."""
    step = max(1, block_size // max(1, values.shape[1]))
    return [slice(start, start + step) for start in range(0, values.shape[0], step)]
