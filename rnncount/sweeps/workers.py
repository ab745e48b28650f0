"""Running a sweep on this machine: in worker processes, or in this one if the task cannot be sent.

The standard library's process pools will not do. Their workers either are forked, which Windows cannot do, or run the
user's script again from the top, and so start the sweep again. And one worker's death fails every pending run.
"""

import os
import pickle
import queue
import subprocess
import sys
import sysconfig
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from rnncount.core.errors import whole_number
from rnncount.core.threads import ONE_THREAD, usable_cores
from rnncount.sweeps.results import Row
from rnncount.sweeps.run import failure

Run = Callable[[dict[str, Any]], Row]  # from settings to what was measured

# The search path is set before any import, since Python would put the current folder first. Ctrl-C is the sweep's.
_START = """
import sys
sys.path[:] = sys.argv[1:]
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from rnncount.sweeps.workers import serve
serve()
"""


@dataclass(frozen=True)
class Place:
    """Where runs happen. `capacity` is how many may be pending; it is asked often, and raises if none can run."""

    submit: Callable[[dict[str, Any]], Future]
    capacity: Callable[[], int] = lambda: 2000


@contextmanager
def local_place(run: Run, workers: int | None) -> Iterator[Place]:
    """A worker that dies fails only its own run, and is replaced."""
    workers = usable_cores() if workers is None else whole_number("workers", workers)
    if not _can_be_sent(run):
        if workers > 1:
            warnings.warn(
                "the runs take turns in this process, since workers cannot import the task's function; "
                "to use every core, define it at the top level of a module that you import",
                stacklevel=1,
            )
        yield Place(lambda settings: _already_done(run(settings)))
        return

    processes = _Processes()
    pool = ThreadPoolExecutor(workers)
    try:
        yield Place(lambda settings: pool.submit(processes.call, run, settings))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        processes.kill()
        pool.shutdown()
        processes.close()


def _can_be_sent(run: Run) -> bool:
    """Pickle sends a function by name, and a worker cannot look up a lambda, or a name in a script or a notebook."""
    try:
        return b"__main__" not in pickle.dumps(run)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False


def _already_done(row: Row) -> Future:
    future: Future = Future()
    future.set_result(row)
    return future


class _Processes:
    """One worker process for each thread that calls, kept from run to run."""

    def __init__(self) -> None:
        self.by_thread: dict[int, subprocess.Popen] = {}
        self.lock = threading.Lock()
        self.killed = False

    def call(self, run: Run, settings: dict[str, Any]) -> Row:
        thread = threading.get_ident()
        with self.lock:
            if self.killed:
                return failure("the sweep was stopped")
            if thread not in self.by_thread:
                self.by_thread[thread] = _start_worker()
            process = self.by_thread[thread]
        assert process.stdin and process.stdout
        try:
            pickle.dump(pickle.dumps((run, settings)), process.stdin)
            process.stdin.flush()
            row, messages = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            with self.lock:
                del self.by_thread[thread]
            return failure(f"its process ended with code {_end(process)}")
        for message in messages:
            warnings.warn(message, stacklevel=1)
        return row

    def kill(self) -> None:
        with self.lock:
            self.killed = True
            for process in self.by_thread.values():
                process.kill()

    def close(self) -> None:
        for process in self.by_thread.values():
            _end(process)


def _start_worker() -> subprocess.Popen:
    """It finds what this process finds, except that no file of the user's can hide the standard library."""
    search_path = [sysconfig.get_path("stdlib"), *map(str, sys.path), str(Path(__file__).parents[2])]
    command = [sys.executable, "-c", _START, *search_path]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**os.environ, **ONE_THREAD})


def _end(process: subprocess.Popen) -> int:
    with suppress(OSError):  # its pipe is broken
        process.communicate()
    return process.wait()


def serve() -> None:
    """A worker's life: runs arrive on stdin, and their rows and warnings leave on stdout."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    # On Windows a DLL that looks at stdin as it loads would hang, for as long as a thread was waiting to read it.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a task writes to stdout must not get among the replies
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_receive, args=(requests, jobs), daemon=True).start()
    while True:
        job = jobs.get()
        with warnings.catch_warnings(record=True) as caught:
            try:
                run, settings = pickle.loads(job)
                row = run(settings)
            except Exception as error:  # the task's module cannot be imported here
                row = failure(error)
        sys.stdout.flush()
        pickle.dump((row, [str(warning.message) for warning in caught]), replies)
        replies.flush()


def _receive(requests: BinaryIO, jobs: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes when the sweep ends, however it ends, and then the worker stops even in mid-run."""
    try:
        while True:
            jobs.put(pickle.load(requests))
    finally:
        os._exit(1)
