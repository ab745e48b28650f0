"""rnncount evaluate"""

import argparse

from rnncount.cli import options
from rnncount.cli.printing import accuracy_line, print_table
from rnncount.core.files import to_json


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_grid(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    from rnncount.counting.analysis.behaviour import evaluate
    from rnncount.rnn.storage import load_network

    behaviour = evaluate(load_network(args.model), *options.grid_arguments(args))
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
