"""The default run from random weights, `rc.train(rc.Settings(seed=...))`, alone or beside another checkout.

Each checkout trains in a process of its own. The two take turns on one core, so that a slow spell of the machine falls
on both alike. Times are processor seconds, with start-up. Needs a POSIX system.
"""

import timing  # isort: skip

import argparse
import itertools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

TURN_SECONDS = 0.2
PROGRAM = "import rnncount as rc; rc.train(rc.Settings(seed={seed}, epochs={epochs}))"


def processor_seconds(checkouts, program):
    """Run the program in each checkout, whose package Python then finds first."""
    running = {}
    for checkout in checkouts:
        running[checkout] = subprocess.Popen([sys.executable, "-c", program], cwd=checkout)
        running[checkout].send_signal(signal.SIGSTOP)
    seconds = {}
    try:
        for checkout in itertools.cycle(checkouts):
            if checkout in running:
                pid = running[checkout].pid
                os.kill(pid, signal.SIGCONT)
                time.sleep(TURN_SECONDS)
                os.kill(pid, signal.SIGSTOP)
                _, status, usage = os.wait4(pid, os.WUNTRACED)
                if not os.WIFSTOPPED(status):
                    del running[checkout]
                    seconds[checkout] = usage.ru_utime + usage.ru_stime
                    if status:
                        sys.exit(f"training failed in {checkout}")
            if not running:
                return [seconds[checkout] for checkout in checkouts]
    finally:
        for process in running.values():
            process.kill()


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
    timing.heading("seed", "this checkout, s", *(["the other, s", "other / this"] if args.against else []))
    for seed in args.seeds:
        seconds = processor_seconds(checkouts, PROGRAM.format(seed=seed, epochs=args.epochs))
        ratio = [f"{seconds[1] / seconds[0]:.2f}"] if args.against else []
        timing.row(seed, *(f"{value:.1f}" for value in seconds), *ratio)
