"""Kills each trainer and a sweep at random moments, resumes, and compares the result with an unbroken run's."""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import rnncount as rc

# With a checkpoint after every round, many kills land in the middle of a save.
PROGRAM = "from rnncount.core import runs; runs.CHECKPOINT_SECONDS = 0; import rnncount.cli.main as m; exit(m.main())"
# A trainer that is to be killed waits before its last checkpoint, so that even a late kill finds it unfinished.
NEVER_FINISH = """
import sys
from rnncount.core import runs
save = runs._save
runs._save = lambda trainer, path, done: sys.stdin.read() if done == trainer.rounds else save(trainer, path, done)
"""
TINY = "--width 8 --heads 2 --feed-forward 8 --encoder-layers 1 --decoder-layers 1 --batch-size 4 --dropout 0.1"


def commands(kills):
    return {
        "train": f"train --n-neurons 12 --dt-ms 20 --stages 1,3 --epochs {15 * kills}",
        "frt": f"frt train {TINY} --steps {15 * kills}",
        "wsrt": f"wsrt train {TINY} --soft-length 3 --steps {15 * kills}",
        "sweep": f"sweep --n-neurons 12 --dt-ms 50 --stages 1 --epochs 3 --workers 1 --seeds 0-{5 * kills}",
    }


def start(command, folder, prelude=""):
    arguments = [sys.executable, "-c", prelude + PROGRAM, *command.split(), "--resume", "--out", str(folder)]
    return subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def result(folder):
    if (folder / "runs.csv").exists():
        with open(folder / "runs.csv", newline="") as file:
            return [{**row, "seconds": None} for row in csv.DictReader(file)]
    with np.load(folder / "model.npz") as file:
        return {name: file[name].tobytes() for name in file}


def modified(path):
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return None


def survives(name, kills, work, rng):
    command = commands(kills)[name]
    broken = work / f"{name} broken"
    unbroken = work / f"{name} unbroken"
    state = broken / ("journal.jsonl" if name == "sweep" else "checkpoint.npz")
    landed = 0
    for _ in range(kills):
        before = modified(state)
        process = start(command, broken, NEVER_FINISH)
        while process.poll() is None and modified(state) in (before, None):  # past its start-up
            time.sleep(0.002)
        time.sleep(rng.uniform(0, 0.2 if name == "sweep" else 0.06))
        landed += process.poll() is None
        process.kill()
        process.communicate()
        if name != "sweep":
            rc.load(state)
    finished = [start(command, folder).wait() == 0 for folder in (broken, unbroken)]
    same = all(finished) and result(broken) == result(unbroken) and not list(broken.glob(".*"))
    print(f"{name}: killed {landed} times; the resumed result {'equals' if same else 'DIFFERS FROM'} the unbroken one")
    return same and landed > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(commands(0)))
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        outcomes = [survives(name, args.kills, Path(work), random.Random(0)) for name in args.names]
    sys.exit(0 if all(outcomes) else 1)
