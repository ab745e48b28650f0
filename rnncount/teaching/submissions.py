"""Grading students' files, each in a process of its own, so that one that goes wrong costs only its own mark.

This is no sandbox: a file runs with the rights of whoever grades it.
"""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from rnncount.core.errors import InputError, require
from rnncount.core.threads import ONE_THREAD
from rnncount.teaching.hand_ins import candidates_in, copy_neighbours, is_clutter, rank

TIME_LIMIT = 10.0
WORKING_FOLDER = "work"
MODULE_NAME = "submission"  # under which a file runs
_START_SECONDS = 30.0  # for Python and NumPy to load; the process times the student's code itself
_POLL_SECONDS = 0.02
_KEPT_OUTPUT_BYTES = 4000
_LONGEST_DIAGNOSIS = 4000
_KEEP_ONE = "Keep one; or, if they are from two students, give each a place of their own in the class's folder"
_LIBRARIES = (Path(__file__).resolve().parents[1], Path(os.__file__).resolve().parent)  # ours, and Python's own


@dataclass(frozen=True)
class Request:
    """What is to be graded."""

    file: str  # or a folder, or a zip
    function: str = "backward"
    seed: int = 0
    time_limit: float = TIME_LIMIT


@dataclass(frozen=True)
class Mark:
    passed: bool
    diagnosis: str  # its first line can stand alone
    table: str = ""  # the gradient check; empty if the file gave no gradient to check
    output: str = ""  # the start of what the file printed
    file: str = ""  # the one that was graded
    used: Sequence[str] = ()  # the files beside the hand-in that it opened or imported
    blank: bool = False  # the function is missing, raises NotImplementedError, or gives only zeros


def grade_class(requests: Sequence[Request], workers: int) -> Generator[Mark, None, None]:
    """The marks in the order of the requests, `workers` at a time. Closing it stops the files that are running."""
    stop = threading.Event()
    with ThreadPoolExecutor(workers) as pool:
        try:
            for mark in pool.map(lambda request: _grade(request, stop), requests):
                flag = f"FLAGGED: it uses {', '.join(mark.used)}, from outside this hand-in.\n" if mark.used else ""
                yield replace(mark, diagnosis=flag + mark.diagnosis)
        finally:
            stop.set()


def grade_own(request: Request) -> Mark:
    """The student's own check, which differs from `grade_class` only in what it says of the files beside this one."""
    mark = _grade(request, threading.Event())
    if not mark.used:
        return mark
    note = f"It uses {', '.join(mark.used)}, so hand in the whole folder, or a zip of it. Alone, the file would fail."
    return replace(mark, diagnosis=f"{mark.diagnosis}\n{note}")


def _grade(request: Request, stop: threading.Event) -> Mark:
    """The mark of the first of a student's files that is filled in. Only running one can tell whether it is."""
    entry = Path(os.path.abspath(request.file))
    marks: list[Mark] = []
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as unpacked:
            candidates = candidates_in(entry, request.function, Path(unpacked))
            for _, tied in itertools.groupby(candidates, key=lambda name: rank(name, request.function)):
                for name in tied:
                    marks.append(replace(_grade_file(request, candidates[name], entry, stop), file=name))
                    filled_in = [mark for mark in marks if not mark.blank]
                    both = " and ".join(mark.file for mark in filled_in)
                    require(len(filled_in) < 2, f"both {both} define {request.function!r}. {_KEEP_ONE}")
                if filled_in:
                    break
    except (InputError, OSError) as error:
        return Mark(False, printable(f"Not graded: {error}."), file=printable(entry.name))

    chosen = (filled_in or marks)[0]
    blank = {mark.file: " (not filled in)" for mark in marks if mark.blank}
    others = [name + blank.get(name, "") for name in candidates if name != chosen.file]
    note = f"\nPassed over for {chosen.file}: {', '.join(others)}." if others else ""
    return replace(chosen, diagnosis=printable(chosen.diagnosis + note), file=printable(chosen.file))


def _grade_file(request: Request, file: Path, entry: Path, stop: threading.Event) -> Mark:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        work = scratch / WORKING_FOLDER
        work.mkdir()
        copy_neighbours(file, work)
        code, output = _run(replace(request, file=str(file)), scratch, stop)
        if (scratch / "mark.json").exists():
            mark = Mark(**json.loads((scratch / "mark.json").read_text("utf-8")))
        else:
            mark = Mark(False, _why_it_stopped(request, scratch / "stuck.txt", code))
    opened = [file.parent / path.relative_to(work) if work in path.parents else path for path in map(Path, mark.used)]
    used = sorted({printable(name) for name in _neighbours_among(opened, entry)})
    return replace(mark, diagnosis=mark.diagnosis[:_LONGEST_DIAGNOSIS], output=printable(output), used=used)


def _neighbours_among(files: Sequence[Path], entry: Path) -> Iterator[str]:
    """The names of those files that lie in or below the folder that holds `entry`, but not in `entry` itself."""
    folder = entry.parent.resolve()
    for file in map(Path, map(os.path.realpath, files)):
        is_allowed = any(map(file.is_relative_to, [entry.resolve(), *_LIBRARIES]))
        if folder in file.parents and os.path.isfile(file) and not is_allowed:
            name = file.relative_to(folder)
            if not any(map(is_clutter, name.parts)):
                yield name.as_posix()


def printable(text: str) -> str:
    """`text` with its control characters spelt out, as a terminal or a spreadsheet would act on them."""
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text.replace("\r\n", "\n"))


def _run(request: Request, scratch: Path, stop: threading.Event) -> tuple[int | None, str]:
    """The exit code of the grading process, or None if it had to be stopped, and the start of its output."""
    search_path = [str(Path(__file__).resolve().parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, **ONE_THREAD, "PYTHONPATH": os.pathsep.join(search_path), "MPLBACKEND": "agg"}
    command = [sys.executable, "-u", "-X", "utf8", "-m", "rnncount.teaching.submission_process"]
    deadline = time.monotonic() + request.time_limit + _START_SECONDS
    with open(scratch / "output.txt", "w+b", buffering=0) as output:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(
            [*command, json.dumps(vars(request))], cwd=scratch, env=environment, start_new_session=True, **streams
        )
        try:
            while (code := process.poll()) is None and time.monotonic() < deadline and not stop.wait(_POLL_SECONDS):
                if output.tell() > _KEPT_OUTPUT_BYTES:  # both processes share this place in the file
                    output.truncate(output.seek(_KEPT_OUTPUT_BYTES + 1))  # so that a flood cannot fill the disk
        finally:
            if sys.platform != "win32":
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)  # with any processes that the file started
            process.kill()
            process.wait()
        output.seek(0)
        text = output.read(_KEPT_OUTPUT_BYTES).decode("utf-8", "replace")
        return code, text + ("\n[the rest of the output is left out]\n" if output.read(1) else "")


def _why_it_stopped(request: Request, stack_file: Path, code: int | None) -> str:
    stack = stack_file.read_text("utf-8", "replace") if stack_file.exists() else ""
    if code is not None and not stack:
        return f"The file ended the Python process, with exit code {code}, before it was graded."
    frames = re.findall(r'<submission>(.*)", line (\d+)', stack)
    places = [f", at line {line}{cell}" for cell, line in frames]
    return (
        f"It timed out: it was still running at the time limit of {request.time_limit:g} s{''.join(places[:1])}. "
        "Look for a loop that never ends, or long work outside the function."
    )
