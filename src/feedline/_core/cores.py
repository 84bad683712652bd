"""How many cores this process may really use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_CGROUPS, _MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# What torchrun, Open MPI, MPICH and Slurm call the number of ranks on this machine.
_LOCAL_RANKS = ("LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE")


def _quotas() -> Iterator[float]:
    """In cores, of each control group that the process is in, and of those above."""
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for folder in (Path(group), *Path(group).parents):
            try:
                texts = [
                    (_CGROUPS / controllers / folder.relative_to("/") / name).read_text() for name in names
                ]
                quota, period = map(int, " ".join(texts).split())
            except (OSError, ValueError):  # "max" says that there is no quota
                continue
            if quota > 0:
                yield quota / period


def _local_ranks() -> int:
    counts = (os.environ.get(name, "") for name in _LOCAL_RANKS)
    return max(next((int(count) for count in counts if count.isdecimal()), 1), 1)


def _cores_of(process: int) -> int:
    try:
        return len(os.sched_getaffinity(process))
    except (AttributeError, OSError):
        return os.cpu_count() or 1


def usable_cores() -> int:
    """Its share of those that affinity and quotas leave to the ranks of this machine."""
    allowed, machine, ranks = _cores_of(0), _cores_of(1), _local_ranks()  # process 1 has a container's cores
    # A launcher that has pinned this rank to its share of the machine has done the dividing.
    own = allowed if allowed * ranks <= machine else allowed // ranks
    return max(min([own, *(math.ceil(quota) // ranks for quota in _quotas())]), 1)
