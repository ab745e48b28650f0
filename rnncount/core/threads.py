"""BLAS threads. The matrices here are small: one thread is faster than several, and gives the same bits each time."""

import os
from collections.abc import Mapping

ONE_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def thread_defaults(environment: Mapping[str, str]) -> dict[str, str]:
    """A value for each variable that the user has not set. OMP_NUM_THREADS speaks for all; the others, for their own.

    >>> thread_defaults({"MKL_NUM_THREADS": "4"})["OPENBLAS_NUM_THREADS"]
    '1'
    """
    count = environment.get("OMP_NUM_THREADS") or "1"
    return {name: count for name in ONE_THREAD if not environment.get(name)}


def usable_cores() -> int:
    """On a shared machine a process may be held to a few of the cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
