"""What `train`, `evaluate` and `analyze` do for a standard task, or for a file of the user's arrays."""

import argparse
import math
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import print_table
from rnncount.core.errors import require
from rnncount.core.files import to_json

CHOICES = (
    "counting, perceptual-decision, context-decision, flip-flop, frequency-comparison, match-to-category, or FILE.npz"
)


def add_test_options(parser: argparse.ArgumentParser) -> None:
    options.add_grid(parser)
    parser.set_defaults(left=None, right=None)  # so that they can be refused on another task
    parser.add_argument("--task", metavar="NAME", help=f"{CHOICES} (default: the model's own)")
    parser.add_argument("--trials", type=options.natural, metavar="N", help="fresh trials of a standard task")


def task_to_test(net: Any, args: argparse.Namespace) -> Any:
    """The task that --task or the model's file names. None stands for counting."""
    from rnncount import tasks

    if args.task:
        task = None if args.task == "counting" else tasks.named(args.task, net.dt_ms)
    else:
        task = tasks.of_network(net)
    if task is not None:
        for flag, value in {"--left": args.left, "--right": args.right, "--trial-ms": args.trial_ms}.items():
            require(value is None, f"{flag} is for the counting task, and this is another")
        return task
    require(
        args.task or net.provenance.get("task") != "custom" or net.n_outputs == 1 and net.n_inputs == 2,
        f"{args.model} was trained on a task that its file does not hold; pass the trials with --task FILE.npz",
    )
    require(args.trials is None, "--trials is for a standard task; counting takes --left and --right")
    return None


def print_score(net: Any, task: Any, n_trials: int | None = None, seed: int = 0) -> None:
    from rnncount.tasks.scoring import score

    print(score(net, task, n_trials, seed))


def evaluate(net: Any, task: Any, args: argparse.Namespace) -> int:
    from rnncount.tasks.scoring import score

    found = score(net, task, args.trials, args.seed)
    if args.json:
        curves = {name: vars(curve) for name, curve in found.curves.items()}
        print(to_json({**found.figures(), "curves": curves}, indent=None))
        return 0
    for name, curve in found.curves.items():
        levels = [f"{level:g}" for level in curve.levels]
        shares = [f"{share:.0%}" if math.isfinite(share) else "-" for share in curve.share]
        print(name)
        print_table([[f"  {curve.stimulus_name}", *levels], [f"  {curve.choice_name}", *shares]], "<>")
    print(found)
    return 0


def analyze(net: Any, task: Any, args: argparse.Namespace) -> int:
    from rnncount.core.files import claim_folder, prepare_folder
    from rnncount.plots.task_report import RESULTS, write_task_report
    from rnncount.tasks.study import EXPORT, analyze_task, export_task

    with claim_folder(args.out) as folder:
        prepare_folder(folder, (*RESULTS, EXPORT) if args.export else RESULTS, args.force)
        study = analyze_task(net, task, args.trials, args.seed, progress=True)
        write_task_report(study, folder, f"Analysis of {Path(args.model).name}", progress=True)
        if args.export:
            export_task(study, folder / EXPORT)
    print(*study.findings(), f"Wrote {folder / 'report.html'}.", sep="\n")
    return 0
