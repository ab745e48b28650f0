"""One run of a sweep. As a program, it reads the settings as a line of JSON and prints the figures."""

import json
import os
import sys
import threading
import time
from typing import Any

import numpy as np

from rnncount.counting.analysis.behaviour import evaluate
from rnncount.counting.analysis.claims import judge, measure
from rnncount.counting.analysis.reach import reach
from rnncount.counting.analysis.study import analyze
from rnncount.counting.settings import Settings
from rnncount.counting.training import train


def run_one(settings: dict[str, Any]) -> dict[str, Any]:
    """Train, analyse, and return plain figures. It touches no file, so a worker needs no shared disk."""
    began = time.perf_counter()
    try:
        result = train(Settings().replace(**settings))
        figures = measure(analyze(result.network))
        last = evaluate(result.last).summary()
        far = vars(reach(result.network))
    except Exception as error:  # one failed run must not end a sweep
        return failure(error)
    return {
        "status": "ok",
        "seconds": round(time.perf_counter() - began, 1),
        "final_loss": float(result.losses[-1, -1]),
        "kept_epoch": result.kept_epoch,
        **{f"last_epoch_{name}": last[name] for name in ("trained_correct", "held_out_correct")},
        **{name: np.asarray(value).item() for name, value in {**figures, **far}.items()},
        **{f"claim_{verdict.key}": verdict.held for verdict in judge(figures)},
    }


def failure(error: BaseException | str) -> dict[str, Any]:
    return {"status": "failed", "error": error if isinstance(error, str) else f"{type(error).__name__}: {error}"}


def _exit_with_parent() -> None:
    while os.read(0, 1024):  # the pipe closes when the sweep ends, however it ends
        pass
    os._exit(1)


if __name__ == "__main__":
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    print(json.dumps(run_one(job)), flush=True)
