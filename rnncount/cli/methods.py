"""rnncount methods"""

import argparse
from dataclasses import asdict

import numpy as np

from rnncount.cli import options
from rnncount.cli.printing import print_table
from rnncount.core.errors import require
from rnncount.core.files import claim_folder, prepare_folder, to_json, write_text
from rnncount.teaching.comparison import SETTINGS, Comparison, compare_methods

_FIGURE = "methods.png"
_NUMBERS = "methods.json"
_SETTINGS = {"n_neurons": "neurons", "epochs": "epochs in each of the four stages", "learning_rate": "Adam's step size"}


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_output(parser, default="runs/methods")
    parser.add_argument("--seeds", default="0-4", metavar="RANGE", help="seeds to train from (default: %(default)s)")
    parser.add_argument(
        "--steps", default="10,40,160,640,2560", metavar="LIST", help="trial lengths to time (default: %(default)s)"
    )
    for name, meaning in _SETTINGS.items():
        flag = "--" + name.replace("_", "-")
        parser.add_argument(
            flag, default=getattr(SETTINGS, name), metavar="X", help=meaning + " (default: %(default)s)"
        )


def run(args: argparse.Namespace) -> int:
    from rnncount.plots.gradients import methods_compared
    from rnncount.plots.style import save_figure

    settings = SETTINGS.replace(**{name: getattr(args, name) for name in _SETTINGS})
    seeds = sorted(set(options.whole_numbers(args.seeds, "--seeds")))
    steps = sorted(set(options.whole_numbers(args.steps, "--steps")))
    require(steps[0] > 0, "--steps takes trial lengths of 1 step or more, not 0")
    with claim_folder(args.out) as folder:
        prepare_folder(folder, [_FIGURE, _NUMBERS], args.force)
        comparison = compare_methods(settings, seeds, steps)
        _print_summary(comparison)  # first, in case a file cannot be written
        write_text(folder / _NUMBERS, to_json({**asdict(comparison), "settings": settings.as_dict()}))
        save_figure(methods_compared(comparison), folder / _FIGURE)
    print(f"Wrote {folder / _FIGURE} and {folder / _NUMBERS}.")
    return 0


def _print_summary(comparison: Comparison) -> None:
    trained = f"right of {comparison.n_trained} trained"
    held_out = f"of {comparison.n_held_out} held out"
    rows = [["method", "error", "cosine", "ms", "MB", "last loss", trained, held_out]]
    for name, runs in comparison.runs.items():
        error, cosine, loss = np.median([(run.error, run.cosine, run.losses[-1]) for run in runs], axis=0)
        ms = comparison.costs[name].seconds_by_steps[-1] * 1e3
        megabytes = comparison.costs[name].bytes_by_steps[-1] / 1e6
        counts = ([run.trained_right for run in runs], [run.held_out_right for run in runs])
        spreads = [f"{np.median(right):g} ({min(right)}-{max(right)})" for right in counts]
        rows.append([name, f"{error:.2g}", f"{cosine:.3f}", f"{ms:.1f}", f"{megabytes:.2f}", f"{loss:.3f}", *spreads])
    print_table(rows, "<>")
    print(f"Time and memory are of one gradient over {comparison.steps[-1]} steps.")
    print("The rest are medians over the seeds, with the lowest and the highest in brackets.")
