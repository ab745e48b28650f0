"""One run of a sweep. It touches no file, so a worker needs no shared disk."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount import __version__
from rnncount.core.errors import require
from rnncount.counting.analysis.behaviour import evaluate, reach
from rnncount.counting.analysis.study import analyze
from rnncount.counting.analysis.verdicts import assess
from rnncount.rnn.trainer import TrainingResult
from rnncount.settings import from_recipe
from rnncount.studies import score
from rnncount.sweeps.plan import Measure
from rnncount.sweeps.results import BOOKKEEPING, Row
from rnncount.training import train


def run_one(run: dict[str, Any], objects: dict[str, Any], wanted: str) -> Row:
    """Train, and return what is `wanted`: the "claims" of the paper, the "score", or the "network" for a measure.

    `run` has the `seed`, the `recipe` and the `stated` settings, and labels for its `task` and `cell` in `objects`.
    """
    began = time.perf_counter()
    task, loss, validation = objects[run["task"]], objects.get("loss"), objects.get("validation")
    try:
        settings = from_recipe(run["recipe"], **run["stated"]).replace(seed=run["seed"])
        result = train(settings, task, cell=objects.get(run["cell"]), loss=loss, validation=validation)
        if wanted == "network":
            figures: Row = {"network": result.network}
        elif wanted == "claims":
            figures = _counting_figures(result)
        else:
            figures = _task_figures(result, objects.get("test", validation or task), loss)
    except Exception as error:  # one failed run must not end a sweep
        return failure(error)
    return {
        "status": "ok",
        "seconds": round(time.perf_counter() - began, 1),
        "final_loss": float(result.losses[-1, -1]),
        "kept_epoch": result.kept_epoch,
        **figures,
        "version": __version__,
    }


def measured(row: Row, measure: Measure) -> Row:
    """`row` with the caller's figures in place of its network."""
    row = dict(row)
    network = row.pop("network")
    try:
        found = measure(network)
        figures = found if isinstance(found, Mapping) else {"measure": found}
        for name, value in figures.items():
            require(name not in {*row, *BOOKKEEPING}, f"measure returned {name!r}, which is a column of the sweep")
            row[str(name)] = _one_value(name, value)
    except Exception as error:
        return {**row, **failure(error)}
    return row


def failure(error: BaseException | str) -> Row:
    return {"status": "failed", "error": error if isinstance(error, str) else f"{type(error).__name__}: {error}"}


def _one_value(name: str, value: Any) -> Any:
    array = np.asarray(value)
    require(
        value is None or (array.size == 1 and array.dtype.kind in "biufU"),
        f"measure must give one real number or text for {name!r}, not {array.dtype} of shape {array.shape}",
    )
    return array.item()


def _counting_figures(result: TrainingResult) -> Row:
    assessment = assess(analyze(result.network))
    last = evaluate(result.last).summary()
    far = vars(reach(result.network))
    return {
        **{f"last_epoch_{name}": last[name] for name in ("trained_correct", "held_out_correct")},
        **{name: np.asarray(value).item() for name, value in {**assessment.figures, **far}.items()},
        **{f"claim_{verdict.key}": verdict.held for verdict in assessment.verdicts},
        **{f"verdict_{verdict.key}": verdict.verdict for verdict in assessment.verdicts},
    }


def _task_figures(result: TrainingResult, task: Any, loss: Any) -> Row:
    found = score(result.network, task, loss=loss)
    # "loss" is a setting, and has a column of its own when it is varied.
    figures = {name: value for name, value in found.figures().items() if name not in ("trials", "baseline_name")}
    return {"scored_loss" if name == "loss" else name: value for name, value in figures.items()}
