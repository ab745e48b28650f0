"""Running a sweep on a Dask cluster.

Dask's scheduler and workers unpickle whatever they are sent, and a worker that cannot shuts down for good. So they are
sent only the built-in `eval` and plain data, and a missing package becomes an ordinary error that comes back to us.
"""

import logging
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from rnncount import __version__
from rnncount.core.errors import InputError, require
from rnncount.sweeps.workers import Place, Run

_CONNECT_SECONDS = 10
_CHECK_SECONDS = 2.0
_SPARE_RUNS = 100
_ASK_VERSION = "__import__('rnncount').__version__"
_UNPACK_AND_RUN = "__import__('pickle').loads(run)(settings)"
_CLOSED = "the Dask cluster has closed, or cannot be reached; a sweep with a folder keeps the runs that had finished"


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of the Dask scheduler at `address`."""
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
    # When a scheduler dies, Dask logs pages of tracebacks and may fail to close. The sweep names the cause itself.
    logging.disable(logging.ERROR)
    try:
        yield client
    finally:
        with suppress(Exception):
            client.close(timeout=_CONNECT_SECONDS)
        logging.disable(logging.NOTSET)


def is_dask(executor: object) -> bool:
    """A Dask client, or the executor of one. Asking does not import Dask."""
    return any(kind.__module__.startswith("distributed.") for kind in type(executor).__mro__)


def on_cluster(run: Run, client_or_executor: Any) -> Place:
    from distributed import Client
    from distributed.protocol.pickle import dumps

    packed = dumps(run)  # unlike the standard pickle, Dask's can send a function from a notebook
    is_client = isinstance(client_or_executor, Client)
    executor = client_or_executor.get_executor(pure=False) if is_client else client_or_executor

    def submit(settings: dict[str, Any]) -> Future:
        try:
            return executor.submit(eval, _UNPACK_AND_RUN, {"run": packed, "settings": settings})
        except Exception as error:  # Dask has no one class for a closed client
            raise InputError(f"{_CLOSED} ({error})") from None

    if not is_client:  # an executor gives no way to ask about its cluster
        return Place(submit)
    watch = _Watch(client_or_executor)
    watch.capacity()
    return Place(submit, watch.capacity)


class _Watch:
    """Checks each worker once, those that join later too, and says so when there are none."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.threads: dict[str, int] | None = None  # of each worker that has been checked
        self.next_check = 0.0

    def capacity(self) -> int:
        """Enough runs to keep the workers busy and an adaptive cluster growing. More would be slow to cancel."""
        require(self.client.status == "running", _CLOSED)
        if time.monotonic() >= self.next_check:
            self.check_workers()
            self.next_check = time.monotonic() + _CHECK_SECONDS
        return _SPARE_RUNS + 2 * sum((self.threads or {}).values())

    def check_workers(self) -> None:
        try:
            threads = self.client.nthreads()
            new = [worker for worker in threads if worker not in (self.threads or {})]
            answers = self.client.run(eval, _ASK_VERSION, {}, workers=new, on_error="return") if new else {}
        except Exception as error:
            raise InputError(f"{_CLOSED} ({error})") from None
        for worker, answer in answers.items():
            has_left = isinstance(answer, OSError)  # Dask gives its runs to another
            fault = f"the Dask worker at {worker} {_fault(answer)}; install rnncount {__version__} there"
            require(answer == __version__ or has_left, fault)
        if not threads and self.threads != {}:
            warnings.warn("the Dask cluster has no workers; waiting for one to join (Ctrl-C stops)", stacklevel=1)
        self.threads = threads


def _fault(answer: object) -> str:
    if isinstance(answer, Exception):
        return f"cannot import rnncount ({answer})"
    return f"has rnncount {answer}, and this is {__version__}"
