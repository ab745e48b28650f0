"""Where a sweep's runs happen: in worker processes, in this one, in the caller's executor, or on a Dask cluster.

The standard library's process pools will not do. Their workers either are forked, which Windows cannot do, or run the
user's script again from the top, and so start the sweep again. And one worker's death fails every pending run.
"""

import logging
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
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from rnncount import __version__
from rnncount.core.errors import InputError, require, whole_number
from rnncount.core.threads import ONE_THREAD, usable_cores
from rnncount.sweeps.results import Row, failure

Run = Callable[[dict[str, Any]], Row]  # from settings to what was measured
_CONNECT_SECONDS = 10
_SPARE_RUNS = 100
_ASK_VERSION = "__import__('rnncount').__version__"
_UNPACK_AND_RUN = "__import__('pickle').loads(run)(settings)"
CLOSED = "the cluster or executor has closed, or cannot be reached; a sweep with a folder keeps the finished runs"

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
def open_place(run: Run, executor: Any, workers: int | None) -> Iterator[Place]:
    """The `executor`, or else local processes. One of those that dies fails only its own run, and is replaced."""
    workers = usable_cores() if workers is None else whole_number("workers", workers)
    if any(kind.__module__.startswith("distributed.") for kind in type(executor).__mro__):  # without importing Dask
        yield _on_cluster(run, executor)
    elif executor is not None:
        require(hasattr(executor, "submit"), f"executor must be an Executor or a Dask client, not {executor!r}")
        yield Place(lambda settings: executor.submit(run, settings))
    elif _can_be_sent(run):
        with closing(_Processes(workers)) as processes:
            yield Place(lambda settings: processes.threads.submit(processes.call, run, settings))
    else:
        if workers > 1:
            warnings.warn(
                "the runs take turns in this process, since workers cannot import the task's function; "
                "to use every core, define it at the top level of a module that you import",
                stacklevel=1,
            )
        yield Place(lambda settings: _already_done(run(settings)))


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
    """One worker process for each of its threads, kept from run to run."""

    def __init__(self, workers: int) -> None:
        self.threads = ThreadPoolExecutor(workers)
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

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        with self.lock:
            self.killed = True
            for process in self.by_thread.values():
                process.kill()
        self.threads.shutdown()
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


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a cluster sweep needs Dask, which comes with pip install '.[cluster]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    # When a scheduler dies, Dask logs pages of tracebacks and may fail to close. The sweep names the cause itself.
    logging.disable(logging.ERROR)
    try:
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=_CONNECT_SECONDS)
        logging.disable(logging.NOTSET)


def _on_cluster(run: Run, client_or_executor: Any) -> Place:
    """Dask's scheduler and workers unpickle whatever they are sent, and a worker that cannot shuts down for good.

    So they are sent only the built-in `eval` and plain data, and a missing package comes back as an ordinary error.
    """
    from distributed import Client
    from distributed.protocol.pickle import dumps

    packed = dumps(run)  # unlike the standard pickle, Dask's can send a function from a notebook
    is_client = isinstance(client_or_executor, Client)
    executor = client_or_executor.get_executor(pure=False) if is_client else client_or_executor

    def submit(settings: dict[str, Any]) -> Future:
        return executor.submit(eval, _UNPACK_AND_RUN, {"run": packed, "settings": settings})

    if not is_client:  # an executor gives no way to ask about its cluster
        return Place(submit)
    watch = _Watch(client_or_executor)
    watch.capacity()  # a cluster that is unfit is refused before the folder is touched
    return Place(submit, watch.capacity)


class _Watch:
    """Checks each worker once, those that join later too, and says so when there are none."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.threads: dict[str, int] | None = None  # of each worker that has been checked

    def capacity(self) -> int:
        """Enough runs to keep the workers busy and an adaptive cluster growing. More would be slow to cancel."""
        require(self.client.status == "running", CLOSED)
        try:
            threads = self.client.nthreads()
            new = [worker for worker in threads if worker not in (self.threads or {})]
            answers = self.client.run(eval, _ASK_VERSION, {}, workers=new, on_error="return") if new else {}
        except Exception as error:
            raise InputError(f"{CLOSED} ({error})") from None
        for worker, answer in answers.items():
            if answer == __version__ or isinstance(answer, OSError):  # it has left, and Dask gives its runs to another
                continue
            fault = f"has rnncount {answer}, and this is {__version__}"
            if isinstance(answer, Exception):
                fault = f"cannot import rnncount ({answer})"
            raise InputError(f"the Dask worker at {worker} {fault}; install rnncount {__version__} there")
        if not threads and self.threads != {}:
            warnings.warn("the Dask cluster has no workers; waiting for one to join (Ctrl-C stops)", stacklevel=1)
        self.threads = threads
        return _SPARE_RUNS + 2 * sum(threads.values())
