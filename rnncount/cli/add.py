"""rnncount add"""

import argparse

from rnncount.cli import options

_BAR = 50
_MAX_LINES = 80


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("left", metavar="L", type=options.natural, help="the number to start from")
    parser.add_argument("right", metavar="R", type=options.natural, help="the number of counts")
    parser.add_argument("--model", default="paper", help="a file, or paper, robust or counter (default: paper)")
    options.add_trial(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from rnncount.core.errors import DivergenceError
    from rnncount.counting.analysis.behaviour import evaluate
    from rnncount.rnn.storage import load_network

    behaviour = evaluate(load_network(args.model), [args.left], [args.right], args.trial_ms, args.seed)
    grid, y, total = behaviour.grid, behaviour.y[:, 0], args.left + args.right
    if not np.isfinite(y).all():
        raise DivergenceError("the activity overflowed: the network is unstable on this problem")
    stride = grid.steps_per_count * (1 + len(y) // grid.steps_per_count // _MAX_LINES)
    for t in sorted({*range(stride - 1, len(y), stride), len(y) - 1}):
        print(f"{grid.time_ms[t]:7g} ms {y[t]:8.2f}  {'#' * round(_BAR * y[t] / max(y.max(), total, 1))}")
    verdict = "right" if behaviour.correct[0] else f"WRONG: the sum is {total}"
    print(f"{args.left} + {args.right} = {round(y[-1])} ({verdict})")
    status = "trained" if grid.trained[0] else "held-out"
    print(f"Readout {y[-1]:.2f}, settled at {behaviour.reaction_ms[0]:g} ms, on a {status} problem.")
    return 0
