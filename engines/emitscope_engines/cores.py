"""How many cores this process may keep busy."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}
"""By controller: version 2 of cgroups names none."""


def usable_cores() -> int:
    """The host's, less what its affinity or a container's CPU limit keeps from it."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quota_cores()])


def _quota_cores() -> Iterator[int]:
    """A limit may be on any group above this process's. A container sees its own group as the root."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = PurePosixPath(path.lstrip("/"))
        for controller in _QUOTA_FILES.keys() & controllers.split(","):
            for folder in (CGROUPS / controller / each for each in (group, *group.parents)):
                with suppress(OSError, ValueError):  # no limit is written as max, or as -1
                    text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[controller])
                    quota_us, period_us = map(int, text.split())
                    if quota_us > 0:
                        yield math.ceil(quota_us / period_us)
