"""rnncount grade"""

import argparse
import itertools
import os
from contextlib import closing
from pathlib import Path

from rnncount.cli import options
from rnncount.cli.printing import warn
from rnncount.core.errors import InputError, require
from rnncount.core.files import FileInUse, prepare_file, write_csv
from rnncount.core.threads import usable_cores
from rnncount.teaching.course.notebooks import HAND_INS
from rnncount.teaching.hand_ins import students_in
from rnncount.teaching.submissions import TIME_LIMIT, Request, grade_class, grade_own, printable

_LONGEST_TIME_LIMIT = 3600
_MOST_WORKERS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        metavar="FOLDER",
        help="the class's folder, with a file, folder or zip for each student; their code runs with your rights",
    )
    parser.add_argument(
        "--csv", type=Path, metavar="FILE", help="also write each student's verdict and feedback to this table"
    )
    parser.add_argument("--force", action="store_true", help="replace the table if it exists")
    parser.add_argument(
        "--function",
        type=_function,
        default="backward",
        metavar="NAME",
        help="what to grade: backward, from notebook 2 (default); LSTM, from notebook 5; or your own name for either",
    )
    parser.add_argument(
        "--time-limit",
        type=float,
        default=TIME_LIMIT,
        metavar="S",
        help=f"how many seconds a file may run (default: {TIME_LIMIT:g})",
    )
    options.add_seed(parser, "extra problems, which students have not seen")


def _function(name: str) -> str:
    """The course's own names may be typed in either case."""
    return next((known for known in HAND_INS if known.lower() == name.lower()), name)


def run(args: argparse.Namespace) -> int:
    require(
        0 < args.time_limit <= _LONGEST_TIME_LIMIT, f"--time-limit must be above 0 and at most {_LONGEST_TIME_LIMIT}"
    )
    require(args.function.isidentifier(), f"--function takes the name of a function, not {args.function!r}")
    require(args.csv or not args.force, "--force has no effect without --csv")
    require(not str(args.csv).lower().endswith(".py"), f"--csv would write the grades into a Python file, {args.csv}")
    students = _students(args.folder, args.function, args.csv)
    if args.csv:
        prepare_file(args.csv, args.force)

    names = [printable(student.name) for student in students]
    width = max(map(len, names))
    requests = [Request(str(student), args.function, args.seed, args.time_limit) for student in students]
    workers = min(usable_cores(), _MOST_WORKERS)
    rows = []
    is_defined = args.function in HAND_INS
    with closing(grade_class(requests, workers)) as marks:
        for name, mark in zip(names, marks):
            rows.append((mark.file, mark.passed, mark.diagnosis))
            is_defined |= bool(mark.table)
            headline = mark.diagnosis.partition("\n")[0]
            print(f"{name:<{width}}  {'passed' if mark.passed else 'FAILED'}  {headline}", flush=True)

    require(is_defined, f"no hand-in has a {args.function!r} that can be graded; the course has backward and LSTM")
    n_passed = sum(passed for _, passed, _ in rows)
    print(f"{n_passed} of {len(rows)} passed.")
    if args.csv:
        _write_grades(args.csv, rows)
        print(f"Wrote {args.csv}, with each diagnosis in full.")
    return 0 if n_passed == len(rows) else 1


def _write_grades(path: Path, rows: list[tuple[str, bool, str]]) -> None:
    """Last week's grades may well be open in a spreadsheet. This week's then go beside them."""
    header = ("file", "passed", "diagnosis")
    encoding = "utf-8-sig"  # without the mark, Excel garbles the students' names
    try:
        write_csv(path, header, rows, encoding)
    except FileInUse as error:
        numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
        spare = next(other for other in numbered if not os.path.lexists(other))
        write_csv(spare, header, rows, encoding)
        raise InputError(f"{error}; the new grades are in {spare}") from None


def _students(folder: Path, function: str, csv: Path | None) -> list[Path]:
    require(folder.suffix.lower() != ".zip" or folder.is_dir(), f"{folder} is a zip; unpack it, and grade that folder")
    require(not folder.is_file(), f"{folder} is a file; grade one file with: rnncount gradcheck --backward {folder}")
    require(folder.is_dir(), f"there is no folder {folder}")
    students, others = students_in(folder, function)
    if csv:
        students = [student for student in students if student.absolute() != csv.absolute()]
        others = [other for other in others if other.absolute() != csv.absolute()]
    require(students, f"{folder} holds no hand-in: no .py file, notebook, folder or zip")
    if others:
        warn(printable(f"not graded, being tables or course files: {', '.join(other.name for other in others)}"))
    return students


def grade_one(where: str, seed: int) -> int:
    """`rnncount gradcheck --backward FILE:FUNCTION`: the same grading, with all the feedback and any output."""
    file, _, name = where.rpartition(":")
    if not (file and name.isidentifier()):  # a Windows path has a colon of its own
        file = where
        name = "backward"
    require(Path(file).exists(), f"there is no file {file}; write one with --starter")
    mark = grade_own(Request(file, _function(name), seed, TIME_LIMIT))
    if mark.output:
        print(mark.output)
    if not mark.table:
        raise InputError(mark.diagnosis)
    print(f"{mark.table}\n\n{mark.diagnosis}")
    return 0 if mark.passed else 1
