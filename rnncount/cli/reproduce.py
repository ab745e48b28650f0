"""rnncount reproduce"""

import argparse
import time

from rnncount.cli import options
from rnncount.cli.analyze import RESULTS, publish
from rnncount.core.files import claim_folder
from rnncount.core.progress import format_seconds
from rnncount.core.runs import open_run
from rnncount.counting.analysis.findings import about_run
from rnncount.counting.analysis.study import analyze, check_analysable
from rnncount.settings import RECIPES, Settings
from rnncount.training import plan_run, train


def configure(parser: argparse.ArgumentParser) -> None:
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--quick", action="store_true", help="a coarse run of some seconds, not the paper's size")
    start.add_argument("--recipe", metavar="NAME", help=f"{', '.join(RECIPES)} (default: paper)")
    options.add_training(parser, Settings, default_out="runs/reproduce")


def run(args: argparse.Namespace) -> int:
    from rnncount.plots.sections import counting_report

    began = time.monotonic()
    recipe = "quick" if args.quick else args.recipe
    settings = options.chosen_settings(args, RECIPES, recipe, "recipe", "rnn")
    check_analysable(settings)
    plan_run(settings).refuse_unused()  # so that a refusal leaves the folder alone
    with claim_folder(args.out) as folder:
        open_run(folder, args.resume, args.force, RESULTS)
        result = train(settings, out=folder, resume=args.resume, overwrite=args.force, progress=True)
        study = analyze(result.network, progress=True)
        publish(counting_report(study, *about_run(settings, result, recipe == "quick"), progress=True), folder)
    print(f"Wrote {folder / 'report.html'} in {format_seconds(time.monotonic() - began)}.")
    return 0
