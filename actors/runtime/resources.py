"""The cores and memory available to this process, which may be less than the host's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil


class Capacity(NamedTuple):
    core_count: int
    memory_bytes: int
    node_count: int = 1


def get_local_capacity(root: Path = Path("/")) -> Capacity:
    """Return the minimum over the host, the CPU affinity, all enclosing cgroups and Slurm's limits."""
    get_affinity = getattr(os, "sched_getaffinity", None)
    core_limits = [len(get_affinity(0)) if get_affinity else os.cpu_count() or 1]
    memory_limits = [psutil.virtual_memory().total]
    for cgroup in _list_cgroup_directories(root):
        memory_limits += _read_integers(cgroup / "memory.max")
        memory_limits += _read_integers(cgroup / "memory.limit_in_bytes")
        quota_and_period = _read_integers(cgroup / "cpu.max") or (
            _read_integers(cgroup / "cpu.cfs_quota_us")
            + _read_integers(cgroup / "cpu.cfs_period_us")
        )
        if len(quota_and_period) == 2:  # an unlimited cgroup has only a period
            quota_us, period_us = quota_and_period
            core_limits.append(math.ceil(quota_us / period_us))
    if slurm_core_count := int(os.environ.get("SLURM_CPUS_ON_NODE", 0)):
        core_limits.append(slurm_core_count)
    slurm_memory_mb = int(os.environ.get("SLURM_MEM_PER_NODE", 0)) or (
        int(os.environ.get("SLURM_MEM_PER_CPU", 0)) * slurm_core_count
    )
    if slurm_memory_mb:
        memory_limits.append(slurm_memory_mb * 2**20)
    return Capacity(min(core_limits), min(memory_limits))


def _list_cgroup_directories(root: Path) -> Iterator[Path]:
    membership_path = root / "proc/self/cgroup"
    mount_paths = list(root.glob("sys/fs/cgroup/*"))
    for line in membership_path.read_text().splitlines() if membership_path.exists() else []:
        _, controllers, path = line.split(":", 2)
        innermost = Path(path.lstrip("/"))
        # The name of a version 1 mount lists its controllers in any order, or only some of them.
        names = set(controllers.split(","))
        matching_paths = [mount for mount in mount_paths if names & set(mount.name.split(","))]
        for mount_path in matching_paths if controllers else [root / "sys/fs/cgroup"]:
            for cgroup in (innermost, *innermost.parents):
                yield mount_path / cgroup


def _read_integers(path: Path) -> list[int]:
    tokens = path.read_text().split() if path.exists() else []
    return [int(token) for token in tokens if token.isdigit()]
