"""What `train`, `evaluate` and `analyze` do for a standard task, or for a file of the user's arrays."""

import argparse
import math
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import print_table, warn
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
    add_trials_first(parser)


def add_trials_first(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--trials-first", action="store_true", help="the file's arrays are (trials, steps, ...)")


def chosen_task(name: str, dt_ms: float | None, trials_first: bool) -> Any:
    """A file of trials is read here, and the user is told how. Any other task stays a name."""
    from rnncount import tasks

    task = None if name == "counting" else tasks.named(name, dt_ms, trials_first)
    if not isinstance(task, tasks.TaskFile):
        require(not trials_first, "--trials-first is for a file of trials, named with --task")
        return name
    warn(f"{task.reading()}; if those two are swapped, {'leave out' if trials_first else 'pass'} --trials-first")
    return task


def task_to_test(net: Any, args: argparse.Namespace) -> Any:
    """The task that --task or the model's file names."""
    from rnncount.studies import presumed_task
    from rnncount.training import is_counting

    require(args.task or not args.trials_first, "--trials-first is for a file of trials, named with --task")
    task = presumed_task(net, args.task and chosen_task(args.task, net.dt_ms, args.trials_first) or None)
    if is_counting(task):
        require(args.trials is None, "--trials is for a standard task; counting takes --left and --right")
    else:
        refuse_grid(args, "the counting task, and this is another")
    return task


def refuse_grid(args: argparse.Namespace, purpose: str) -> None:
    for flag, value in {"--left": args.left, "--right": args.right, "--trial-ms": args.trial_ms}.items():
        require(value is None, f"{flag} is for {purpose}")


def evaluate(net: Any, task: Any, args: argparse.Namespace) -> int:
    from rnncount.studies import score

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
    from rnncount.studies import analyze_task
    from rnncount.tasks.study import EXPORT, export_task

    with claim_folder(args.out) as folder:
        prepare_folder(folder, (*RESULTS, EXPORT) if args.export else RESULTS, args.force)
        study = analyze_task(net, task, args.trials, args.seed, progress=True)
        write_task_report(study, task, folder, Path(args.model).name, progress=True)
        if args.export:
            export_task(study, folder / EXPORT)
    print(*study.findings(), f"Wrote {folder / 'report.html'}.", sep="\n")
    return 0
