"""rnncount add"""

import argparse
from typing import Any

import numpy as np

from rnncount.cli import options, tasks
from rnncount.core.errors import DivergenceError
from rnncount.counting.analysis.behaviour import evaluate
from rnncount.rnn.storage import load_network

_BAR = 50
_MAX_LINES = 80


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("left", metavar="L", type=options.natural, help="the left operand")
    parser.add_argument("right", metavar="R", type=options.natural, help="the right operand")
    parser.add_argument("--model", default="paper", help="a file, or a shipped name such as steady (default: paper)")
    options.add_trial(parser)
    tasks.add_pause(parser)


def run(args: argparse.Namespace) -> int:
    behaviour = evaluate(load_network(args.model), [args.left], [args.right], args.trial_ms, args.seed, args.pause)
    grid = behaviour.grid
    y = behaviour.y[:, 0]
    if not np.isfinite(y).all():
        raise DivergenceError("the activity overflowed: the network is unstable on this problem")
    _print_bars(y, grid)

    answer = f"the {'difference' if grid.settings.strategy == 'down' else 'sum'} is {grid.answers[0]:.0f}"
    verdict = "right" if behaviour.correct[0] else f"WRONG: {answer}"
    print(f"{args.left} {grid.settings.operator} {args.right} = {round(y[-1])} ({verdict})")
    status = "trained" if grid.trained[0] else "held-out"
    print(f"Readout {y[-1]:.2f}, settled at {behaviour.reaction_ms[0]:g} ms, on a {status} problem.")
    return 0


def _print_bars(y: Any, grid: Any) -> None:
    """The readout after each count, or after every few in a long trial. A bar below zero is drawn with dashes."""
    stride = grid.steps_per_count * (1 + len(y) // grid.steps_per_count // _MAX_LINES)
    longest = max(abs(y).max(), abs(grid.answers[0]), 1)
    for t in sorted({*range(stride - 1, len(y), stride), len(y) - 1}):
        bar = ("#" if y[t] > 0 else "-") * round(_BAR * abs(y[t]) / longest)
        paused = grid.pause and grid.pause.start <= t < grid.pause.stop
        print(f"{grid.time_ms[t]:7g} ms {y[t]:8.2f}  {bar}{'  paused' if paused else ''}")
