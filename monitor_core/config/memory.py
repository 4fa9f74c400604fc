"""The memory that a run may use when the monitor does not say."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_MOST_MB = 4096
# Several monitors may run side by side.
_SHARE = 4
# A container's limit, under version 2 and version 1 of control groups.
_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def default_memory_mb() -> int:
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")] if hasattr(os, "sysconf") else []
    for file in _LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(file).read_text()))
    return min([_MOST_MB, *(size // _SHARE >> 20 for size in sizes)])
