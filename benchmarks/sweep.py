"""The cost of a run in a sweep of 10,000 trivial ones, early and late. It must not grow with the rows before it.

By default a run only hands back a row as wide as a counting sweep's, so all the time is the sweep's own. With --train,
each run trains a network of one neuron for one step in a worker process.
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import Executor, Future

import numpy as np

import rnncount as rc

PARTS = 5


class Replaying(Executor):
    """Does the first run, and gives its row for all the others."""

    def __init__(self, stamp):
        self.stamp = stamp
        self.row = None

    def submit(self, function, settings):
        self.row = self.row or function(settings)
        self.stamp()
        future = Future()
        future.set_result(self.row)
        return future


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--train", action="store_true")
    args = parser.parse_args()
    stamps = []

    def stamp(network=None):
        stamps.append(time.process_time())
        return 0

    if args.train:
        settings = rc.recipe("general", n_neurons=1, epochs=1, spectral_radius=0, excitatory_fraction=1, balance=False)
        options = {"task": rc.Task(np.ones((1, 1)), np.ones((1, 1, 1))), "measure": stamp, "workers": 1}
        settings = settings.replace(trials_per_epoch=1)
    else:
        settings = rc.Settings(n_neurons=10, dt_ms=50, stages=(1,), epochs=1)
        options = {"executor": Replaying(stamp)}
    with tempfile.TemporaryDirectory() as folder:
        result = rc.sweep(settings, range(args.runs), out=folder, **options)
    assert len(result.rows) == args.runs and not result.failed, result.failed[:1]
    total = time.process_time() - stamps[0]

    print(f"{args.runs:,} runs of {len(result.rows[0])} columns: {total:.1f} processor seconds in the sweep's process")
    for k, part in enumerate(np.array_split(np.diff(stamps), PARTS), start=1):
        print(f"part {k} of {PARTS}: mean {1e3 * part.mean():.2f} ms a run, median {1e3 * statistics.median(part):.2f}")


if __name__ == "__main__":
    main()
