"""rnncount analyze"""

import argparse
import textwrap
from pathlib import Path
from typing import Any

from rnncount import studies
from rnncount.cli import options, tasks
from rnncount.core import runs
from rnncount.core.files import claim_folder, prepare_folder

RESULTS = tuple(name for name in runs.REPORT if name not in runs.EXPORTS)
_WIDTH = 100
_VERDICT_WIDTH = 15


def configure(parser: argparse.ArgumentParser) -> None:
    tasks.add_test_options(parser)
    options.add_output(parser, "runs/analysis")
    parser.add_argument("--export", action="store_true", help="also write the arrays behind the figures")


def run(args: argparse.Namespace) -> int:
    from rnncount.plots.sections import report_of

    net, task, grid = tasks.what_to_test(args)
    with claim_folder(args.out) as folder:
        prepare_folder(folder, runs.REPORT if args.export else RESULTS, args.force)
        study = studies.analyze(net, task=task, n_trials=args.trials, rng=args.seed, progress=True, **grid)
        publish(report_of(study, Path(args.model).name, progress=True), folder)
        if args.export:
            studies.export(study, folder, args.force, progress=True)
    print(f"Wrote {folder / 'report.html'}.")
    return 0


def publish(report: Any, folder: Path) -> None:
    """Write a report, and print the sections that sum it up."""
    from rnncount.plots.report import write_report

    write_report(report, folder, progress=True)
    print(report.title, end="\n\n")
    for section in (section for section in report.sections if section.printed):
        print(section.heading, "-" * len(section.heading), sep="\n")
        for paragraph in section.paragraphs:
            print(textwrap.fill(paragraph, _WIDTH, break_on_hyphens=False), end="\n\n")
        for claim in section.verdicts:
            print(f"{claim.verdict:{_VERDICT_WIDTH}}{claim.title}{' (ours)' if claim.source == 'ours' else ''}")
            reason = "" if claim.verdict == "held" else f"{claim.reason} "
            remarks = textwrap.fill(reason + claim.on_reference_seeds, _WIDTH - _VERDICT_WIDTH, break_on_hyphens=False)
            print(textwrap.indent(remarks, " " * _VERDICT_WIDTH))
