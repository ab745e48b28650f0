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
from rnncount.teaching.submissions import TIME_LIMIT, Request, files_in, grade_file, grade_files, printable

_LONGEST_TIME_LIMIT = 3600
_MOST_WORKERS = 8


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="each .py file in it or below is run with your rights: no sandbox"
    )
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the columns file, passed and diagnosis")
    parser.add_argument("--force", action="store_true", help="replace the CSV")
    parser.add_argument("--function", default="backward", metavar="NAME", help="what to grade (default: backward)")
    parser.add_argument(
        "--time-limit", type=float, default=TIME_LIMIT, metavar="S", help=f"seconds a file (default: {TIME_LIMIT:g})"
    )
    options.add_seed(parser, "the networks")


def run(args: argparse.Namespace) -> int:
    require(
        0 < args.time_limit <= _LONGEST_TIME_LIMIT, f"--time-limit must be above 0 and at most {_LONGEST_TIME_LIMIT}"
    )
    require(args.function.isidentifier(), f"--function takes the name of a function, not {args.function!r}")
    require(args.csv or not args.force, "--force has no effect without --csv")
    require(not str(args.csv).lower().endswith(".py"), f"--csv would write the grades into a Python file, {args.csv}")
    files = _python_files(args.folder, args.csv)
    if args.csv:
        prepare_file(args.csv, args.force)

    names = [printable(file.relative_to(args.folder).as_posix()) for file in files]
    width = max(map(len, names))
    requests = [Request(str(file), args.function, args.seed, args.time_limit) for file in files]
    workers = min(usable_cores(), _MOST_WORKERS)
    rows = []
    with closing(grade_files(requests, workers)) as verdicts:
        for name, verdict in zip(names, verdicts):
            rows.append((name, verdict.passed, verdict.diagnosis))
            headline = verdict.diagnosis.partition("\n")[0]
            print(f"{name:<{width}}  {'passed' if verdict.passed else 'FAILED'}  {headline}", flush=True)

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


def _python_files(folder: Path, csv: Path | None) -> list[Path]:
    """Any other file is named, so that a student who handed in a notebook is not overlooked."""
    require(not folder.is_file(), f"{folder} is a file; grade one file with: rnncount gradcheck --backward {folder}")
    require(folder.is_dir(), f"there is no folder {folder}")
    everything = [file for file in files_in(folder) if not csv or file.absolute() != csv.absolute()]
    files = [file for file in everything if file.suffix.lower() == ".py"]
    require(files, f"{folder} holds no .py file")
    others = [file.relative_to(folder).as_posix() for file in everything if file not in files]
    if others:
        warn(printable(f"not graded, because they are not .py files: {', '.join(others)}"))
    return files


def grade_one(where: str, seed: int) -> int:
    """`rnncount gradcheck --backward FILE:FUNCTION`: the same grading, with all the feedback and any output."""
    file, _, name = where.rpartition(":")
    if not (file and name.isidentifier()):  # a Windows path has a colon of its own
        file = where
        name = "backward"
    require(Path(file).is_file(), f"there is no file {file}; write one with --starter")
    verdict = grade_file(Request(file, name, seed, TIME_LIMIT, working_folder=os.getcwd()))
    if verdict.output:
        print(verdict.output)
    if not verdict.table:
        raise InputError(verdict.diagnosis)
    print(f"{verdict.table}\n\n{verdict.diagnosis}")
    return 0 if verdict.passed else 1
