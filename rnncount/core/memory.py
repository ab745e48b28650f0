"""Refusing work that cannot fit in memory before it starts."""

import mmap
import os
import sys
from contextlib import suppress
from pathlib import Path

from rnncount.core.errors import InputError, require

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def require_memory(n_bytes: float, work: str) -> None:
    """Refuse `work`, which the message names, unless this process can have `n_bytes` more of memory.

    >>> require_memory(8 * 1000, "a thousand numbers")
    """
    needed = f"{work} needs about {format_bytes(n_bytes)} of memory"
    for limit in _machine_limits():
        require(n_bytes <= limit, f"{needed}, and this machine has {format_bytes(limit)}")
    try:
        # Untouched pages cost nothing, but count against `ulimit -v` and against Windows' commit limit.
        mmap.mmap(-1, max(int(n_bytes), 1), access=mmap.ACCESS_COPY).close()
    except (OSError, OverflowError):
        raise InputError(f"{needed}, which is more than this process is allowed") from None


def format_bytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.0f} MB"


def _machine_limits() -> list[int]:
    """Linux and macOS promise more memory than they have, so a trial allocation cannot find these."""
    limits = []
    if sys.platform != "win32":
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # no container, or no limit
            limits.append(int(path.read_text()))
    return sorted(limits)
