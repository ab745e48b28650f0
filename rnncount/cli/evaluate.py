"""rnncount evaluate"""

import argparse
import math
from typing import Any

from rnncount.cli import tasks
from rnncount.cli.printing import print_table
from rnncount.core.files import to_json
from rnncount.counting.analysis.behaviour import accuracy_phrase
from rnncount.studies import evaluate


def configure(parser: argparse.ArgumentParser) -> None:
    tasks.add_test_options(parser)
    tasks.add_pause(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    net, task, grid = tasks.what_to_test(args)
    found = evaluate(net, task=task, n_trials=args.trials, rng=args.seed, **grid)
    show = _print_counting if task == "counting" else _print_score
    show(found, args.json)
    return 0


def _print_score(found: Any, as_json: bool) -> None:
    if as_json:
        curves = {name: vars(curve) for name, curve in found.curves.items()}
        print(to_json({**found.figures(), "curves": curves}, indent=None))
        return
    for name, curve in found.curves.items():
        levels = [f"{level:g}" for level in curve.levels]
        shares = [f"{share:.0%}" if math.isfinite(share) else "-" for share in curve.share]
        print(name)
        print_table([[f"  {curve.stimulus_name}", *levels], [f"  {curve.choice_name}", *shares]], "<>")
    print(found)


def _print_counting(behaviour: Any, as_json: bool) -> None:
    if as_json:
        figures = {**behaviour.summary(), "ms_per_count": behaviour.ms_per_count()}
        print(to_json({**figures, **behaviour.tables()}, indent=None))
        return
    grid = behaviour.grid
    against = " against L - R" if grid.settings.strategy == "down" else ""
    print(f"Final error{against} at {grid.time_ms[-1]:g} ms (* not within 0.5), and mean reaction time")
    rows = [["R", *(f"L={left:g} " for left in grid.lefts), "ms", ""]]
    columns = (grid.table(values).T for values in (behaviour.error, behaviour.correct, grid.trained))
    for right, time_ms, errors, correct, trained in zip(grid.rights, behaviour.reaction_by_right, *columns):
        cells = (f"{error:.2f}{' ' if ok else '*'}" for error, ok in zip(errors, correct))
        rows.append([f"{right:g}", *cells, f"{time_ms:.0f}", "" if trained.any() else "held out"])
    print_table(rows, ">")
    if grid.settings.strategy == "larger":
        counts, times = behaviour.reaction_by_count()
        print("Mean reaction time by the number of counts, which is the smaller operand")
        print_table([["counts", *(f"{n:g}" for n in counts)], ["ms", *(f"{ms:.0f}" for ms in times)]], "<>")
    print(accuracy_phrase(behaviour.summary()))
