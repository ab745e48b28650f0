"""Whole commands as a user runs them: wall time, start-up included, and peak memory. Needs a POSIX system."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from rnncount.recursive import problems

SWEEP = "sweep --dt-ms 10 --epochs 200 --seeds 0-3 --workers"
COMMANDS = {
    "help": "--help",
    "solve": "solve 12-(7+-3)+40",
    "solve-long": "solve --file ones.txt",
    "solve-file": "solve --file questions.txt",
    "gradcheck": "gradcheck",
    "quick": "reproduce --quick --out quick",
    "reproduce": "reproduce --out reproduce",
    "sweep-1": f"{SWEEP} 1 --out one",
    "sweep-2": f"{SWEEP} 2 --out two",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(COMMANDS))
    parser.add_argument("--out", metavar="DIR", help="keep what the commands write in this folder")
    args = parser.parse_args()
    with nullcontext(args.out) if args.out else tempfile.TemporaryDirectory() as work:
        os.makedirs(work, exist_ok=True)
        questions = problems.held_out_set(partial(problems.multi_step, operators=10), 1000)
        Path(work, "questions.txt").write_text("\n".join(questions))
        Path(work, "ones.txt").write_text("+".join(["1"] * 102))
        print("| command | seconds | peak MB |\n|---|---|---|")
        for name in args.names:
            arguments = [sys.executable, "-m", "rnncount", *COMMANDS[name].split()]
            began = time.perf_counter()
            process = subprocess.Popen(arguments, cwd=work, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - began
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 977)
            command = f"`{COMMANDS[name]}`{' FAILED' if status else ''}"
            print(f"| {command} | {seconds:.1f} | {megabytes:.0f} |", flush=True)
