"""The default run from random weights, `rc.train(rc.Settings(seed=...))`, alone or beside another checkout.

Each checkout trains in a process of its own, and the two take turns on one core.
Times are processor seconds, with start-up. Needs a POSIX system.
"""

import timing  # isort: skip

import argparse
from pathlib import Path

PROGRAM = "import rnncount as rc; rc.train(rc.Settings(seed={seed}, epochs={epochs}))"  # finds its folder's package

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="DIR", help="another checkout, such as that of a release")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--epochs", type=int, default=500, help="in each of the six stages")
    args = parser.parse_args()
    checkouts = [Path(__file__).resolve().parents[1]]
    if args.against:
        if not (args.against / "rnncount").is_dir() or args.against.resolve() in checkouts:
            parser.error(f"{args.against} is not another checkout of rnncount")
        checkouts.append(args.against)
    print(timing.processor())
    timing.heading("seed", "this checkout, s", *(["the other, s", "other / this"] if args.against else []))
    for seed in args.seeds:
        program = ["-c", PROGRAM.format(seed=seed, epochs=args.epochs)]
        seconds = [seconds for seconds, _ in timing.take_turns([(program, checkout) for checkout in checkouts])]
        ratio = [f"{seconds[1] / seconds[0]:.2f}"] if args.against else []
        timing.row(seed, *(f"{value:.1f}" for value in seconds), *ratio)
