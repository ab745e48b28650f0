"""rnncount lesson"""

import argparse

from rnncount.cli import options
from rnncount.core.files import claim_folder, prepare_folder, write_text
from rnncount.teaching.course.notebooks import course_files
from rnncount.teaching.explorer.page import explorer_html


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser)
    parser.add_argument(
        "--solutions",
        action="store_true",
        help="write the instructor's copy, with every exercise solved and every question answered",
    )


def run(args: argparse.Namespace) -> int:
    files = {**course_files(solved=args.solutions), "explorer.html": explorer_html()}
    with claim_folder(args.out) as folder:
        prepare_folder(folder, files, args.force)
        for name, text in files.items():
            write_text(folder / name, text)
    whose = "the instructor's copy, with solutions," if args.solutions else "the students' copy of the course"
    print(f"Wrote {whose} to {args.out}:", *files, sep="\n  ")
    return 0
