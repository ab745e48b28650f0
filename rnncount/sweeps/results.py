"""A sweep's rows, and what they add up to."""

import math
import statistics
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Any

from rnncount.core.statistics import wilson_interval
from rnncount.counting.analysis.claims import CLAIMS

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
    spreads: list[Spread] = field(default_factory=list)

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]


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
                spreads.append(_spread_of(condition, column, values))
    return spreads


def _spread_of(condition: str, column: str, values: list[float]) -> Spread:
    n = len(values)
    mean = statistics.fmean(values)
    std = math.dist(values, [mean] * n) / math.sqrt(n - 1) if n > 1 else math.nan
    return Spread(condition, column, n, mean, std, min(values), statistics.median(values), max(values))
