"""What `train` and `evaluate` print for the counting task."""

import argparse
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import accuracy_line, print_table
from rnncount.core.files import to_json


def print_training(result: Any) -> None:
    from rnncount.counting.analysis.behaviour import evaluate

    practice = result.network.provenance.get("practice_losses")
    when = f"Epoch {result.kept_epoch} of the last stage (kept)"
    if practice:
        when = f"After epoch {len(practice)} of practice"
    print(f"{when}: {accuracy_line(evaluate(result.network).summary())}.")
    if result.network is not result.last and result.kept_epoch != result.losses.shape[1]:
        print(f"Last epoch: {accuracy_line(evaluate(result.last).summary())}.")


def grid_arguments(args: argparse.Namespace) -> tuple[list[int], list[int], float | None, int]:
    """--left and --right are None unless they were given."""
    lefts = options.whole_numbers("1-9" if args.left is None else args.left, "--left")
    rights = options.whole_numbers("1-9" if args.right is None else args.right, "--right")
    return lefts, rights, args.trial_ms, args.seed


def add_pause(parser: argparse.ArgumentParser) -> None:
    meaning = "stop the count between two times in ms, for a model trained with pauses"
    parser.add_argument("--pause", type=float, nargs=2, metavar=("START", "END"), help=meaning)


def evaluate(net: Any, args: argparse.Namespace) -> int:
    from rnncount.counting.analysis.behaviour import evaluate

    behaviour = evaluate(net, *grid_arguments(args), args.pause)
    if args.json:
        figures = {**behaviour.summary(), "ms_per_count": behaviour.ms_per_count()}
        print(to_json({**figures, **behaviour.tables()}, indent=None))
        return 0
    _print_errors(behaviour)
    if behaviour.grid.settings.strategy == "larger":
        _print_times_by_count(behaviour)
    print(accuracy_line(behaviour.summary()))
    return 0


def _print_errors(behaviour: Any) -> None:
    grid = behaviour.grid
    against = " against L - R" if grid.settings.strategy == "down" else ""
    print(f"Final error{against} at {grid.time_ms[-1]:g} ms (* not within 0.5), and mean reaction time")
    rows = [["R", *(f"L={left:g} " for left in grid.lefts), "ms", ""]]
    columns = (grid.table(values).T for values in (behaviour.error, behaviour.correct, grid.trained))
    for right, time_ms, errors, correct, trained in zip(grid.rights, behaviour.reaction_by_right, *columns):
        cells = (f"{error:.2f}{' ' if ok else '*'}" for error, ok in zip(errors, correct))
        rows.append([f"{right:g}", *cells, f"{time_ms:.0f}", "" if trained.any() else "held out"])
    print_table(rows, ">")


def _print_times_by_count(behaviour: Any) -> None:
    counts, times = behaviour.reaction_by_count()
    print("Mean reaction time by the number of counts, which is the smaller operand")
    print_table([["counts", *(f"{n:g}" for n in counts)], ["ms", *(f"{ms:.0f}" for ms in times)]], "<>")
