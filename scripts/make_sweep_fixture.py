"""Writes tests/data/format<N>-sweep: a sweep as a kill leaves it, with two runs saved, one in the journal, one to do.

Run it once for each format of sweep.json. Never replace a released format's fixture.
"""

import shutil
import tempfile
from pathlib import Path

import rnncount as rc
from rnncount.sweeps import folder

FIXTURE = Path(__file__).parent.parent / "tests" / "data" / f"format{folder.FORMAT_VERSION}-sweep"
SETTINGS = rc.recipe("general", n_neurons=4, epochs=1, dt_ms=100)
add = folder.SweepFolder.add


def add_and_copy(self, row):
    add(self, row)
    if (row["seed"], row["dale"]) == (1, True):
        shutil.copytree(self.path, FIXTURE, ignore=shutil.ignore_patterns(".*"))


if __name__ == "__main__":
    folder.SweepFolder.add = add_and_copy
    with tempfile.TemporaryDirectory() as work:
        for seeds in ([0], [0, 1]):
            rc.sweep(SETTINGS, seeds, {"dale": [True, False]}, task="flip-flop", out=work, workers=1)
