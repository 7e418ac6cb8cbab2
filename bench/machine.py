"""The machine and libraries of a run, and the machine's measured limits."""

import os
import platform
import re
import timeit
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import gramian
from bench.cell import Work

_LIBRARIES = """numpy scipy pandas scikit-learn scikit-learn-intelex faiss-cpu mlpack dask dask-ml
scranpy opencv-contrib-python-headless"""
_VARIABLES = ("GRAMIAN_KERNEL", "GRAMIAN_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_CORETYPE")


def get_thread_count() -> int:
    """Return the number of threads that every contender gets: gramian's."""
    return int(gramian.info()["threads"])


def describe(cpu_name: str | None = None) -> dict[str, Any]:
    """Return the CPU, library versions and environment variables of the run."""
    # Virtual machines often hide the product's name, but not its family and model.
    pattern = r"^(model name|cpu family|model)\s*: (.+)$"
    cpu = dict(re.findall(pattern, Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    name = cpu.pop("model name", platform.machine())
    installed = {
        package.name.replace("_", "-"): package.version for package in metadata.distributions()
    }
    blas = {pool.get("architecture") for pool in threadpool_info()} - {None}
    software = [
        f"Python {platform.python_version()}",
        *(f"BLAS kernel {kernel}" for kernel in blas),
    ]
    software += [f"{key} {installed[key]}" for key in _LIBRARIES.split() if key in installed]
    software += [f"{key}={os.environ[key]}" for key in _VARIABLES if key in os.environ]
    name = ", ".join([name, *map(" ".join, cpu.items())])
    return {"cpu": cpu_name or name, "gramian": dict(gramian.info()), "software": software}


def measure_limits() -> dict[str, float]:
    """Return the best rates seen: operations per second for each float type, and bytes read."""
    limits = {}
    with threadpool_limits(get_thread_count()):
        for dtype in ("float32", "float64"):
            product = partial(np.matmul, *np.ones((3, 1536, 1536), dtype))
            limits[dtype] = 2 * 1536**3 / min(timeit.repeat(product, number=1))
    values = np.ones(1 << 27, np.int32)  # 512 MB, larger than any cache
    parts = np.array_split(values, get_thread_count())
    with ThreadPoolExecutor(get_thread_count()) as pool:
        # The best of many, since the first compete with BLAS workers that still spin.
        times = timeit.repeat(lambda: list(pool.map(np.max, parts)), number=1, repeat=15)
    return limits | {"memory": values.nbytes / min(times)}


def compute_min_time(algorithms: Sequence[Work], limits: dict[str, float]) -> tuple[float, str]:
    """Return the time of the cheapest algorithm at the peak rates, and the limiting resource."""
    return min(
        max((operations / limits[dtype], dtype), (byte_count / limits["memory"], "memory"))
        for operations, dtype, byte_count in algorithms
    )
