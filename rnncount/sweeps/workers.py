"""Where a sweep's runs happen: local processes, or a Dask cluster."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rnncount.core.errors import InputError, require
from rnncount.core.threads import ONE_THREAD
from rnncount.sweeps.run import failure

Submit = Callable[[dict[str, Any]], Future]
_CONNECT_SECONDS = 10


@contextmanager
def local_processes(workers: int | None) -> Iterator[Submit]:
    """A fresh process for each run, so one that dies takes no other with it, as it would in a process pool."""
    if workers is None:
        workers = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    require(workers >= 1, f"workers must be at least 1, not {workers}")
    search_path = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(search_path)}
    command, pipe = [sys.executable, "-m", "rnncount.sweeps.run"], subprocess.PIPE
    started: list[subprocess.Popen] = []

    def run(settings: dict[str, Any]) -> dict[str, Any]:
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env=environment) as process:
            started.append(process)
            assert process.stdin and process.stdout
            process.stdin.write(json.dumps(settings).encode() + b"\n")
            process.stdin.flush()
            last_line = process.stdout.read().decode(errors="replace").strip().rpartition("\n")[2]
            code = process.wait()
        return failure(f"its process ended with code {code} {last_line}".strip()) if code else json.loads(last_line)

    pool = ThreadPoolExecutor(workers)
    try:
        yield lambda settings: pool.submit(run, settings)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for process in started:
            process.kill()


@contextmanager
def dask_executor(address: str) -> Iterator[Executor]:
    """An executor on the Dask cluster at `address`. Its workers need rnncount installed."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "a cluster sweep needs Dask: install rnncount with its extra, pip install '.[cluster]'"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False)
