"""Trains the networks behind docs/results.md: each reading of the counting paper's method, on each of its seeds.

    python scripts/train_readings.py FOLDER [READING ...]

A run is saved as soon as it ends, with its best and its last weights, and is not trained again.
"""

import argparse
import time
from pathlib import Path

import rnncount as rc

RECIPE = "paper"
FRESH = range(20, 30)
READINGS = {  # the changes to the default run, and the seeds
    "default": ({}, range(20, 40)),
    "coarse": ({"train_dt_ms": 10}, FRESH),
    "grace": ({"grace_ms": 10}, FRESH),
    "full-batch": ({"batch_size": 45}, FRESH),
    "late-count": ({"count_delay_ms": 50}, FRESH),
}


def model_path(folder: Path, reading: str, seed: int, weights: str = "best") -> Path:
    return folder / f"{reading}-{seed}-{weights}.npz"


def train_reading(folder: Path, reading: str) -> None:
    changes, seeds = READINGS[reading]
    for seed in seeds:
        if model_path(folder, reading, seed).exists():
            continue
        began = time.process_time()
        result = rc.train(rc.recipe(RECIPE, seed=seed, **changes))
        rc.save(result.last, model_path(folder, reading, seed, "last"))
        rc.save(result.network, model_path(folder, reading, seed))
        print(f"{reading}, seed {seed}: {time.process_time() - began:.0f} processor seconds", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("readings", nargs="*", help=f"any of {', '.join(READINGS)} (default: all)")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.readings or READINGS:
        train_reading(args.folder, name)
