"""Trains each standard task with the general recipe on several seeds, and prints the table of docs/tasks.md."""

import os

from rnncount.core.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

import argparse  # noqa: E402
import math  # noqa: E402
import statistics  # noqa: E402
import sys  # noqa: E402
import time  # noqa: E402

import rnncount as rc  # noqa: E402
from rnncount.tasks import TASKS  # noqa: E402

NEAR_IDEAL = 0.015
GOOD_ENOUGH = 0.98


def row(name, seeds, settings):
    scores = []
    seconds = []
    for seed in seeds:
        began = time.process_time()
        net = rc.train(settings.replace(seed=seed), name).network
        seconds.append(time.process_time() - began)
        scores.append(rc.score(net))
        print(f"{name}, seed {seed}, {seconds[-1]:.0f} s: {scores[-1]}", file=sys.stderr, flush=True)
    right = [score.accuracy for score in scores]
    ideal = scores[0].ideal_accuracy
    reached = sum(accuracy >= GOOD_ENOUGH or accuracy >= ideal - NEAR_IDEAL for accuracy in right)
    spread = f"{statistics.median(right):.1%} ({min(right):.1%} to {max(right):.1%})"
    observer = "none" if math.isnan(ideal) else f"{ideal:.1%}"
    return f"| `{name}` | {spread} | {observer} | {reached} of {len(right)} | {statistics.median(seconds):.0f} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=10, help="how many, from 0")
    parser.add_argument("--cell", default="rate")
    parser.add_argument("--n-neurons", type=int, default=100)
    args = parser.parse_args()
    settings = rc.recipe("general", cell=args.cell, n_neurons=args.n_neurons)
    for name in args.tasks:
        print(row(name, range(args.seeds), settings), flush=True)
