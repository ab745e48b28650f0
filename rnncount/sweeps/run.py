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
from rnncount.counting.settings import Settings
from rnncount.rnn.trainer import TrainingResult
from rnncount.studies import score
from rnncount.sweeps.plan import Measure
from rnncount.sweeps.results import BOOKKEEPING, Row
from rnncount.training import train


def run_one(
    settings: dict[str, Any], task: Any = None, send_network: bool = False, cell: Any = None, loss: Any = None
) -> Row:
    """Train, and return the task's standard figures, or else the network itself for the caller's own measure.

    With no task, the network counts and is judged on the paper's claims.
    """
    began = time.perf_counter()
    try:
        result = train(Settings().with_defaults(**settings), task, cell=cell, loss=loss)
        if send_network:
            figures: Row = {"network": result.network}
        elif task is None:
            figures = _counting_figures(result)
        else:
            figures = _task_figures(result, task, loss)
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
    return {"accuracy": found.accuracy, "ideal_accuracy": found.ideal_accuracy, "scored_loss": found.loss}
