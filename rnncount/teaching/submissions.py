"""Grading students' files, each in a process of its own, so that one that goes wrong costs only its own verdict.

This is no sandbox: a file runs with the rights of whoever grades it.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from rnncount.core.threads import ONE_THREAD

TIME_LIMIT = 10.0
_START_SECONDS = 30.0  # for Python and NumPy to load; the process times the student's code itself
_POLL_SECONDS = 0.02
_KEPT_OUTPUT_BYTES = 4000
_LONGEST_DIAGNOSIS = 4000
_IGNORED_FOLDERS = ("__pycache__", "__MACOSX")


@dataclass(frozen=True)
class Request:
    """What the grading process is to do."""

    file: str
    function: str = "backward"
    seed: int = 0
    time_limit: float = TIME_LIMIT
    working_folder: str = ""  # by default an empty one, which is deleted afterwards


@dataclass(frozen=True)
class Mark:
    passed: bool
    diagnosis: str  # its first line can stand alone
    table: str = ""  # the gradient check; empty if the file gave no gradient to check
    output: str = ""  # the start of what the file printed


def files_in(folder: Path) -> list[Path]:
    """Every file in `folder` and below, without the hidden ones that editors and archives leave."""
    found = []
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        hidden = any(part.startswith(".") or part in _IGNORED_FOLDERS for part in parts)
        if not hidden and not path.is_dir():
            found.append(path)
    return found


def grade_files(requests: Sequence[Request], workers: int) -> Generator[Mark, None, None]:
    """The verdicts in the order of the requests, `workers` files at a time. Closing it stops the files that run."""
    stop = threading.Event()
    with ThreadPoolExecutor(workers) as pool:
        try:
            yield from pool.map(lambda request: grade_file(request, stop), requests)
        finally:
            stop.set()


def grade_file(request: Request, stop: threading.Event | None = None) -> Mark:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        code, output = _run(replace(request, file=os.path.abspath(request.file)), scratch, stop or threading.Event())
        result = scratch / "verdict.json"
        if result.exists():
            verdict = Mark(**json.loads(result.read_text("utf-8")))
        else:
            verdict = Mark(False, _why_it_stopped(request, scratch / "stuck.txt", code))
    return replace(verdict, diagnosis=printable(verdict.diagnosis[:_LONGEST_DIAGNOSIS]), output=printable(output))


def printable(text: str) -> str:
    """`text` with its control characters spelt out, as a terminal or a spreadsheet would act on them."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text.replace("\r\n", "\n"))


def _run(request: Request, scratch: Path, stop: threading.Event) -> tuple[int | None, str]:
    """The exit code of the grading process, or None if it had to be stopped, and the start of its output."""
    search_path = [str(Path(__file__).resolve().parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(search_path), "MPLBACKEND": "agg"}
    process = subprocess.Popen(
        [sys.executable, "-u", "-X", "utf8", "-m", "rnncount.teaching.submission_process", json.dumps(vars(request))],
        cwd=scratch,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    kept = bytearray()
    reader = threading.Thread(target=_drain, args=(process.stdout, kept), daemon=True)
    reader.start()
    deadline = time.monotonic() + request.time_limit + _START_SECONDS
    try:
        while process.poll() is None and time.monotonic() < deadline and not stop.is_set():
            time.sleep(_POLL_SECONDS)
        code = process.poll()
    finally:
        _end(process)
    reader.join(timeout=1)
    cut = "\n[the rest of the output is left out]\n" if len(kept) > _KEPT_OUTPUT_BYTES else ""
    return code, kept[:_KEPT_OUTPUT_BYTES].decode("utf-8", "replace") + cut


def _drain(pipe: IO[bytes], kept: bytearray) -> None:
    """Keep the start and discard the rest, so that a flood fills neither memory nor the disk."""
    with pipe:
        kept += pipe.read(_KEPT_OUTPUT_BYTES + 1)
        while pipe.read(2**16):
            pass


def _end(process: subprocess.Popen) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)  # with any processes that the file started
    process.kill()
    process.wait()


def _why_it_stopped(request: Request, stack_file: Path, code: int | None) -> str:
    stack = stack_file.read_text("utf-8", "replace") if stack_file.exists() else ""
    if code is not None and not stack:
        return f"The file ended the Python process, with exit code {code}, before it was graded."
    frames = [line.partition('<submission>", line ')[2] for line in stack.splitlines()]
    places = [f", at line {frame.split()[0]}" for frame in frames if frame]
    return (
        f"It timed out: it was still running at the time limit of {request.time_limit:g} s{''.join(places[:1])}. "
        "Look for a loop that never ends, or long work outside the function."
    )
