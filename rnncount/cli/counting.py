"""What `train`, `evaluate` and `analyze` do for the counting task."""

import argparse
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import accuracy_line, print_table, print_verdicts
from rnncount.core.files import to_json


def print_training(result: Any) -> None:
    from rnncount.counting.analysis.behaviour import evaluate

    print(f"Epoch {result.kept_epoch} of the last stage (kept): {accuracy_line(evaluate(result.network).summary())}.")
    if result.network is not result.last and result.kept_epoch != result.losses.shape[1]:
        print(f"Last epoch: {accuracy_line(evaluate(result.last).summary())}.")


def grid_arguments(args: argparse.Namespace) -> tuple[list[int], list[int], float | None, int]:
    """--left and --right are None unless they were given."""
    lefts = options.whole_numbers("1-9" if args.left is None else args.left, "--left")
    rights = options.whole_numbers("1-9" if args.right is None else args.right, "--right")
    return lefts, rights, args.trial_ms, args.seed


def evaluate(net: Any, args: argparse.Namespace) -> int:
    from rnncount.counting.analysis.behaviour import evaluate

    behaviour = evaluate(net, *grid_arguments(args))
    if args.json:
        print(to_json({**behaviour.summary(), **behaviour.tables()}, indent=None))
        return 0
    grid = behaviour.grid
    print(f"Final error at {grid.time_ms[-1]:g} ms (* not within 0.5), and mean reaction time")
    rows = [["R", *(f"L={left:g} " for left in grid.lefts), "ms", ""]]
    columns = (grid.table(values).T for values in (behaviour.error, behaviour.correct, grid.trained))
    for right, time_ms, errors, correct, trained in zip(grid.rights, behaviour.reaction_by_right, *columns):
        cells = (f"{error:.2f}{' ' if ok else '*'}" for error, ok in zip(errors, correct))
        rows.append([f"{right:g}", *cells, f"{time_ms:.0f}", "" if trained.any() else "held out"])
    print_table(rows, ">")
    print(accuracy_line(behaviour.summary()))
    return 0


def analyze(net: Any, args: argparse.Namespace) -> int:
    from rnncount.core.files import prepare_folder
    from rnncount.counting.analysis.study import analyze
    from rnncount.counting.export import EXPORTS, export
    from rnncount.plots.report import RESULTS, write_report

    grid = grid_arguments(args)
    folder = prepare_folder(args.out, RESULTS + EXPORTS if args.export else RESULTS, args.force)
    study = analyze(net, *grid)
    print_verdicts(write_report(study, folder, f"Analysis of {Path(args.model).name}", [], {}, progress=True))
    if args.export:
        export(study, folder, args.force)
    print(f"Wrote {folder / 'report.html'}.")
    return 0
