"""One writer to a folder. The operating system holds the lock, so it ends with its process, however that ends."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rnncount.core.errors import InputError, require

LOCK = ".rnncount.lock"
_holders: dict[tuple[int, Path], int] = {}  # the thread that holds each (process, lock file)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder`, or refuse at once. The thread that holds it may enter again."""
    path = folder.resolve() / LOCK
    key = (os.getpid(), path)
    thread = threading.get_ident()
    if _holders.get(key) == thread:
        yield
        return
    busy = f"{folder} is in use: another rnncount run is writing to it; wait for that to end, or choose another place"
    require(_holders.setdefault(key, thread) == thread, busy)
    try:
        file = _acquire(path)
        if file is None:
            raise InputError(busy)
        try:
            yield
        finally:
            _release(file, path)
    finally:
        del _holders[key]


def _acquire(path: Path) -> BinaryIO | None:
    """The open and locked file, or None if another process has it."""
    while True:
        file = path.open("ab")
        try:
            _lock(file)
        except (BlockingIOError, PermissionError):
            file.close()
            return None
        except OSError:  # some network disks have no locks, and must still be usable
            return file
        # The last holder may have removed the file since it was opened. A lock on that one would exclude nobody.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                return file
        file.close()


if sys.platform == "win32":
    import msvcrt

    def _lock(file: BinaryIO) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

    def _release(file: BinaryIO, path: Path) -> None:
        file.close()
        with suppress(OSError):  # the next writer has it open already
            path.unlink()

else:
    import fcntl

    def _lock(file: BinaryIO) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, this does not live on in a forked worker

    def _release(file: BinaryIO, path: Path) -> None:
        with file, suppress(OSError):
            path.unlink()
