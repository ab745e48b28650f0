"""Writing files so that nothing is lost, with one writer to a folder, and reading text as people save it."""

import csv
import glob
import io
import json
import math
import os
import shutil
import stat
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from rnncount.core.errors import InputError, require

PathLike = str | os.PathLike[str]
MAX_TEXT_BYTES = 256 * 2**20
RETRY_SECONDS = (0, 0.02, 0.1, 0.4)
LOCK = ".rnncount.lock"
_holders: dict[tuple[int, Path], int] = {}  # the thread that holds each (process, lock file)


class FileInUse(InputError):
    """Another program holds the file open, as a spreadsheet does on Windows. Long work goes on, and tries later."""


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Write under a temporary name and rename, so that `path` is always either the old file or the whole new one.

    A symbolic link is followed, and a file that is replaced keeps its permissions, even if `remove` came in between.
    """
    try:
        placeholder = _placeholder(Path(path))
        if os.path.lexists(placeholder) and not os.path.lexists(path):
            with atomic_write(placeholder) as file:
                yield file
            rename(placeholder, Path(path))
            return
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be renamed over
            with open(path, "wb") as file:
                yield file
            return
        target = Path(os.path.realpath(path))
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            with open(partial, "wb") as file:
                with suppress(OSError):  # there is no old file, or the disk has no permissions
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            rename(partial, target)
        finally:
            _discard(partial)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def _discard(path: Path) -> None:
    """Remove a temporary file if it can be removed. A virus scanner that holds it must not end the work."""
    with suppress(OSError):
        if sys.platform == "win32":  # it removes no read-only file
            path.chmod(stat.S_IWRITE)
        path.unlink()


def remove(folder: Path, names: Iterable[str]) -> None:
    """Remove results that are out of date.

    A hidden placeholder keeps a link or unusual permissions, or a private report would come back readable by all.
    """
    for path in (folder / name for name in names):
        placeholder = _placeholder(path)
        try:
            if path.is_symlink():
                os.replace(path, placeholder)
            elif path.exists():
                mode = path.stat().st_mode
                path.unlink()
                placeholder.unlink(missing_ok=True)
                placeholder.touch()
                if placeholder.stat().st_mode == mode:
                    placeholder.unlink()
                with suppress(OSError):  # no placeholder was needed, or the disk has no permissions
                    placeholder.chmod(mode)
        except OSError as error:
            advice = "close any program that has it open"
            raise InputError(f"cannot remove the earlier {path}: {error.strerror}; {advice}") from None


def _placeholder(path: Path) -> Path:
    return path.parent / f".{path.name}.placeholder"


def rename(source: Path, target: Path) -> None:
    """Replace `target`, waiting out a virus scanner or a reader that holds either file for a moment."""
    for pause in RETRY_SECONDS:
        time.sleep(pause)
        with suppress(PermissionError):
            return os.replace(source, target)
    raise FileInUse(f"cannot replace {target}: it is protected, or another program has it open")


@contextmanager
def claim_folder(folder: PathLike) -> Iterator[Path]:
    """Make `folder` and be its only writer until the block ends. A second writer is refused; blocks may nest.

    Work that fails before it has written anything leaves no empty folder behind.
    """
    folder = Path(folder)
    made = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
    prepare_folder(folder)
    try:
        with _locked(folder):
            yield folder
    except BaseException:
        with suppress(OSError):  # it is not empty
            for path in made:
                path.rmdir()
        raise


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold `folder`, or refuse at once. The system keeps the lock, so it ends with its process, however that ends."""
    path = folder.resolve() / LOCK
    key = (os.getpid(), path)
    thread = threading.get_ident()
    if _holders.get(key) == thread:
        yield
        return
    busy = f"{folder} is in use: another rnncount run is writing to it; wait for that to end, or choose another place"
    require(_holders.setdefault(key, thread) == thread, busy)
    with ExitStack() as at_the_end:
        at_the_end.callback(_holders.pop, key)
        file = at_the_end.enter_context(path.open("ab"))
        require(_lock(file, path), busy)
        at_the_end.callback(_discard, path)
        if sys.platform == "win32":  # it removes no open file
            at_the_end.callback(file.close)
        yield


def _lock(file: BinaryIO, path: Path) -> bool:
    """False if another process has the file, or had it a moment ago and has removed it since it was opened."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)  # unlike flock, this does not live on in a forked worker
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except (BlockingIOError, PermissionError, FileNotFoundError):
        return False
    except (OSError, ImportError):  # some network disks have no locks, nor has Python in a browser
        return True


def prepare_folder(folder: PathLike, results: Iterable[str] = (), overwrite: bool = False) -> Path:
    """Make `folder`, prove that it can be written, and refuse it if it already holds one of `results`."""
    folder = Path(folder)
    require(not folder.is_file(), f"cannot use {folder} as an output folder: it is a file")
    probe = folder / f".{uuid.uuid4().hex}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        open(probe, "xb").close()  # on Windows, tempfile takes a refusal for a name in use, and tries billions more
    except OSError as error:
        raise InputError(f"cannot write to the folder {folder}: {error.strerror or error}") from None
    _discard(probe)
    for path in (folder / name for name in results):
        require(not path.is_dir(), f"cannot write {path}: it is a folder")
        require(overwrite or not path.exists(), f"{path} already exists; choose another place, or pass overwrite=True")
        for stale in folder.glob(f".{glob.escape(path.name)}.*.partial"):  # left by a kill in mid-write
            _discard(stale)
    return folder


def prepare_file(path: PathLike, overwrite: bool) -> Path:
    path = Path(path)
    return prepare_folder(path.parent, [path.name], overwrite) / path.name


def write_text(path: PathLike, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode("utf-8", errors="backslashreplace"))


def to_json(value: Any, indent: int | None = 2) -> str:
    """Strict JSON: arrays become lists, and NaN and infinity become null."""

    def plain(item: Any) -> Any:
        if hasattr(item, "tolist"):
            item = item.tolist()
        if isinstance(item, Mapping):
            return {key: plain(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return [plain(entry) for entry in item]
        return None if isinstance(item, float) and not math.isfinite(item) else item

    return json.dumps(plain(value), indent=indent)


def inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def write_csv(path: PathLike, header: Sequence[str], rows: Iterable[Sequence[Any]], encoding: str = "utf-8") -> None:
    with atomic_write(path) as file:
        text = io.TextIOWrapper(file, encoding=encoding, errors="backslashreplace", newline="")
        writer = csv.writer(text)
        writer.writerow(map(inert, header))
        writer.writerows(map(inert, row) for row in rows)
        text.detach()


def read_text(path: PathLike) -> str:
    try:
        with open(path, "rb") as file:
            return decode_text(file, str(path))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None


def decode_text(file: BinaryIO, name: str) -> str:
    """Text in UTF-8, -16 or -32, with every line end made \\n.

    A byte that cannot be read becomes U+FFFD, so it does no harm in a comment, and is refused in a line that is used.
    """
    data = bytearray()
    while chunk := file.read(2**20):
        data += chunk
        require(len(data) <= MAX_TEXT_BYTES, f"{name} is larger than the limit of {MAX_TEXT_BYTES >> 20} MB")
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace").read()
    require("\0" not in text, f"{name} is not a text file")
    return text
