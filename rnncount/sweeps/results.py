"""A sweep's rows: the run that makes one, and what they add up to."""

import math
import statistics
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount import __version__
from rnncount.core.errors import require
from rnncount.core.statistics import wilson_interval
from rnncount.counting.analysis.behaviour import evaluate, reach
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.study import analyze
from rnncount.counting.analysis.verdicts import assess
from rnncount.rnn.trainer import TrainingResult
from rnncount.settings import from_recipe
from rnncount.studies import score
from rnncount.sweeps.plan import Measure
from rnncount.training import train

Row = dict[str, Any]
BOOKKEEPING = ("condition", "seed", "status", "seconds", "kept_epoch", "version", "error")


@dataclass(frozen=True)
class Tally:
    """How often one of the paper's claims held in one condition."""

    condition: str
    claim: str
    held: int  # runs that met its criterion where no control did
    seeds: int  # runs that finished, and to which the claim applies
    low: float  # Wilson's 95% interval for the share of seeds
    high: float
    uninformative: int = 0  # runs that met the criterion, but so did a control


@dataclass(frozen=True)
class Spread:
    """One measured column over the seeds of one condition."""

    condition: str
    column: str
    seeds: int  # runs that finished with a number in this column
    mean: float
    std: float  # of the sample; NaN for one seed
    least: float
    median: float
    most: float


@dataclass(frozen=True)
class SweepResult:
    """`tallies` is empty unless the paper's claims were judged."""

    rows: list[Row]
    tallies: list[Tally]
    spreads: list[Spread]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]


def run_one(run: dict[str, Any], objects: dict[str, Any], wanted: str) -> Row:
    """Train, and return what is `wanted`: the "claims" of the paper, the "score", or the "network" for a measure.

    `run` has the `seed`, the `recipe` and the `stated` settings, and labels for its `task` and `cell` in `objects`.
    It touches no file, so a worker needs no shared disk.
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
            array = np.asarray(value)
            require(
                value is None or (array.size == 1 and array.dtype.kind in "biufU"),
                f"measure must give one real number or text for {name!r}, not {array.dtype} of shape {array.shape}",
            )
            row[str(name)] = array.item()
    except Exception as error:
        return {**row, **failure(error)}
    return row


def failure(error: BaseException | str) -> Row:
    return {"status": "failed", "error": error if isinstance(error, str) else f"{type(error).__name__}: {error}"}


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


def finished_by_condition(rows: Iterable[Row]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        group = groups.setdefault(row["condition"], [])
        if row["status"] == "ok":
            group.append(row)
    return groups


def tally(rows: Iterable[Row]) -> list[Tally]:
    tallies = []
    for condition, finished in finished_by_condition(rows).items():
        for claim in CLAIMS:
            judged = [row for row in finished if f"claim_{claim.key}" in row]
            if finished and not judged:
                continue
            met = sum(bool(row[f"claim_{claim.key}"]) for row in judged)
            uninformative = sum(row.get(f"verdict_{claim.key}") == "uninformative" for row in judged)
            held = met - uninformative
            low, high = wilson_interval(held, len(judged))
            tallies.append(Tally(condition, claim.title, held, len(judged), low, high, uninformative))
    return tallies


def spread(rows: Iterable[Row], varied: Collection[str]) -> list[Spread]:
    spreads = []
    for condition, finished in finished_by_condition(rows).items():
        columns = dict.fromkeys(name for row in finished for name in row)
        for column in columns:
            values = [float(row[column]) for row in finished if isinstance(row.get(column), int | float)]
            if values and column not in BOOKKEEPING and column not in varied:
                n = len(values)
                mean = statistics.fmean(values)
                std = math.dist(values, [mean] * n) / math.sqrt(n - 1) if n > 1 else math.nan
                median = statistics.median(values)
                spreads.append(Spread(condition, column, n, mean, std, min(values), median, max(values)))
    return spreads
