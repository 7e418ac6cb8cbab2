"""cgroup limits, read from directories that imitate /proc and /sys."""

import os
import sys

import numpy as np
import pytest

import gramian
from gramian._native import platform

OTHER_MOUNTS = "22 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
UNLIMITED_V1 = 9223372036854771712
GB = 10**9


def format_v2_mount(mount_root="/", mount_point="/sys/fs/cgroup"):
    filesystem = "cgroup2 cgroup2 rw,nsdelegate"
    return f"30 22 0:26 {mount_root} {mount_point} rw,nosuid shared:4 - {filesystem}\n"


def format_v1_mount(controllers, mount_root="/"):
    filesystem = f"cgroup cgroup rw,{controllers}"
    return f"31 22 0:27 {mount_root} /sys/fs/cgroup/{controllers} rw - {filesystem}\n"


@pytest.fixture
def read_limits(tmp_path):
    """A function that returns the smallest CPU quota and memory limit in the given files."""

    def read(membership, mounts, files):
        files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
        files |= {"proc/self/cgroup": membership, "proc/self/mountinfo": OTHER_MOUNTS + mounts}
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(text.encode())
        return (
            min(platform.read_cgroup_cpu_limits(str(tmp_path)), default=None),
            min(platform.read_cgroup_memory_limits(str(tmp_path)), default=None),
        )

    return read


@pytest.mark.parametrize(
    ("quota", "cpu_count"),
    [("200000 100000", 2), ("150000 100000", 2), ("1000 100000", 1), ("max 100000", None)],
)
def test_v2_container_limits_are_read(read_limits, quota, cpu_count):
    assert read_limits("0::/\n", format_v2_mount(), {"cpu.max": quota, "memory.max": GB}) == (
        cpu_count,
        GB,
    )


def test_slurm_task_inherits_limits_of_its_own_job_only(read_limits):
    files = {
        "slurm/job_7/memory.max": 4 * GB,
        "slurm/job_7/cpu.max": "400000 100000",
        "slurm/job_7/step_0/memory.max": 6 * GB,
        "slurm/job_7/step_0/cpu.max": "150000 50000",
        "slurm/job_7/step_0/task_0/memory.max": "max",
        "slurm/job_8/memory.max": GB,
    }
    assert read_limits("0::/slurm/job_7/step_0/task_0\n", format_v2_mount(), files) == (3, 4 * GB)


def test_v1_container_cgroup_is_mount_root(read_limits):
    membership = "5:memory:/docker/c1/app\n4:cpu,cpuacct:/docker/c1\n3:cpuset:/docker/c1\n"
    mounts = "".join(
        format_v1_mount(controllers, "/docker/c1")
        for controllers in ("cpuset", "cpu,cpuacct", "memory")
    )
    files = {
        "cpu,cpuacct/cpu.cfs_quota_us": 200000,
        "cpu,cpuacct/cpu.cfs_period_us": 100000,
        "memory/memory.limit_in_bytes": 3 * GB,
        "memory/app/memory.limit_in_bytes": 2 * GB,
    }
    assert read_limits(membership, mounts, files) == (2, 2 * GB)


@pytest.mark.parametrize(("inherited", "expected"), [(2 * GB, 2 * GB), (UNLIMITED_V1, 3 * GB)])
def test_v1_limit_of_ancestor_outside_mount_applies(read_limits, inherited, expected):
    files = {
        "memory/memory.limit_in_bytes": 3 * GB,
        "memory/memory.stat": (
            f"cache 4096\nhierarchical_memory_limit {min(inherited, 3 * GB)}\n"
            f"hierarchical_memsw_limit {UNLIMITED_V1}\ntotal_rss 8192"
        ),
    }
    mounts = format_v1_mount("memory", "/ecs/task/c1")
    assert read_limits("5:memory:/ecs/task/c1\n", mounts, files) == (None, expected)


def test_hybrid_v1_and_v2_host_limits_are_read(read_limits):
    membership = "5:memory:/slurm/job_1/step_0\n4:cpu:/a:b\n1:name=systemd:/other\n0::/other\n"
    mounts = (
        format_v2_mount(mount_point="/sys/fs/cgroup/unified")
        + format_v1_mount("cpu")
        + format_v1_mount("memory")
    )
    files = {
        "cpu/cpu.cfs_quota_us": -1,
        "cpu/cpu.cfs_period_us": 100000,
        "memory/memory.limit_in_bytes": UNLIMITED_V1,
        "memory/other/memory.limit_in_bytes": GB,
        "memory/slurm/job_1/memory.limit_in_bytes": 5 * GB,
        "memory/slurm/job_1/step_0/memory.limit_in_bytes": UNLIMITED_V1,
    }
    assert read_limits(membership, mounts, files) == (None, 5 * GB)


def test_octal_escapes_in_mountinfo_are_decoded(read_limits):
    mounts = format_v2_mount(r"/a\134x2db.scope", r"/sys/fs/cgroup/my\040groups")
    assert read_limits("0::/a\\x2db.scope\n", mounts, {"my groups/memory.max": GB}) == (None, GB)


@pytest.mark.parametrize(("path", "mount_root"), [("/../outside", "/"), ("/own", "/other")])
def test_mount_outside_process_cgroup_is_ignored(read_limits, path, mount_root):
    assert read_limits(f"0::{path}\n", format_v2_mount(mount_root), {"memory.max": GB}) == (
        None,
        None,
    )


def test_system_without_cgroups_has_no_limits(tmp_path):
    assert platform.read_cgroup_cpu_limits(str(tmp_path)) == []
    assert platform.read_cgroup_memory_limits(str(tmp_path)) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
def test_cgroup_limits_apply_to_cpu_count_and_memory_check(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(platform, "read_cgroup_cpu_limits", lambda: [8, 2])
    monkeypatch.setattr(platform, "read_cgroup_memory_limits", lambda: [UNLIMITED_V1, GB])
    assert platform.get_cpu_count() == 2
    with pytest.raises(MemoryError, match=r"limited to 1\.0 GB"):
        gramian.gram(np.zeros((20_000, 2)))
