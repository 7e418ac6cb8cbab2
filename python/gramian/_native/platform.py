"""Everything that depends on the operating system: CPU counts, memory limits and fork."""

import ctypes
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

if sys.platform == "win32":

    class _MemoryStatus(ctypes.Structure):
        """MEMORYSTATUSEX."""

        _fields_ = (
            ("length", ctypes.c_uint32),
            ("load", ctypes.c_uint32),
            ("total_physical", ctypes.c_uint64),
            ("unused", ctypes.c_uint64 * 6),
        )

    def _get_cpu_limits() -> list[int]:
        """The size of the affinity mask, which os.process_cpu_count() ignores on Windows."""
        current_process = ctypes.c_void_p(-1)
        process_mask, system_mask = ctypes.c_size_t(), ctypes.c_size_t()
        ctypes.windll.kernel32.GetProcessAffinityMask(
            current_process, ctypes.byref(process_mask), ctypes.byref(system_mask)
        )
        # A mask holds at most 64 processors, so it is a limit only if it excludes some.
        return [process_mask.value.bit_count()] if process_mask.value != system_mask.value else []

    def _get_memory_limits() -> list[int]:
        status = _MemoryStatus(length=ctypes.sizeof(_MemoryStatus))
        ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status))
        return [status.total_physical]

    def register_after_fork(callback: Callable[[], None]) -> None:
        """Do nothing: Windows does not fork."""

else:
    import resource

    def _get_cpu_limits() -> list[int]:
        return read_cgroup_cpu_limits()

    def _get_memory_limits() -> list[int]:
        physical_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        soft_limits = [
            resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
        ]
        return [physical_bytes, *soft_limits, *read_cgroup_memory_limits()]

    def register_after_fork(callback: Callable[[], None]) -> None:
        os.register_at_fork(after_in_child=callback)


def get_cpu_count() -> int:
    """The number of usable CPUs, given the affinity, PYTHON_CPU_COUNT and cgroup quotas."""
    return min([os.process_cpu_count() or 1, *_get_cpu_limits()])


def get_memory_limit() -> int:
    """The minimum of physical memory, the resource limits and the cgroup limits, in bytes."""
    return min(limit for limit in _get_memory_limits() if limit > 0)


def read_cgroup_cpu_limits(root: str = "") -> list[int]:
    """Each CPU quota that applies to the process, rounded up to whole CPUs."""
    limits = []
    for directory in _find_cgroup_directories("cpu", root):
        match _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                limits.append(-(-quota // period))
    return limits


def read_cgroup_memory_limits(root: str = "") -> list[int]:
    """Each memory limit that applies to the process, in bytes."""
    limits = []
    for directory in _find_cgroup_directories("memory", root):
        limits += _read_integers(directory, "memory.max", "memory.limit_in_bytes")
        # In version 1 this entry includes the ancestors that a container's mount does not show.
        for line in _read_lines(f"{directory}/memory.stat"):
            match line.split():
                case ["hierarchical_memory_limit", limit]:
                    limits.append(int(limit))
    return limits


def _find_cgroup_directories(controller: str, root: str) -> Iterator[str]:
    """The directories of the process's cgroup and its ancestors, in versions 1 and 2.

    The formats are those of cgroups(7) and proc_pid_mountinfo(5). `root` is prefixed to every path.
    """
    path_by_filesystem = {}
    for line in _read_lines(f"{root}/proc/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path_by_filesystem["cgroup" if controllers else "cgroup2"] = _split_path(path)

    for line in _read_lines(f"{root}/proc/self/mountinfo"):
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem = filesystem_fields.partition(" ")[0]
        options = filesystem_fields.rpartition(" ")[2].split(",")
        if filesystem not in path_by_filesystem:
            continue
        if filesystem == "cgroup" and controller not in options:
            continue
        # A container sees only the subtree of the hierarchy below `mount_root`.
        mount_root, mount_point = map(_unescape_octal, mount_fields.split(" ")[3:5])
        parts, root_parts = path_by_filesystem[filesystem], _split_path(mount_root)
        start = len(root_parts)
        if parts[:start] == root_parts and ".." not in parts[start:]:
            for end in range(start, len(parts) + 1):
                yield "/".join([root + mount_point, *parts[start:end]])


def _split_path(path: str) -> list[str]:
    return [part for part in path.split("/") if part]


def _unescape_octal(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _read_integers(directory: str, *file_names: str) -> list[int]:
    """The integers in those files that exist, except "max" and -1, which mean no limit."""
    lines = [line for name in file_names for line in _read_lines(f"{directory}/{name}")]
    return [int(token) for line in lines for token in line.split() if token.isdecimal()]


def _read_lines(path: str) -> list[str]:
    with suppress(OSError), open(path, "rb") as file:
        return [os.fsdecode(line.rstrip(b"\n")) for line in file]
    return []
