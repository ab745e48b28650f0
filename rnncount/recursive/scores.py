"""A model's scores on test sets, and the record of them in its file."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rnncount.recursive.arithmetic.expressions import count_operators
from rnncount.recursive.model.transformer import Transformer

DIMENSIONS = ("operators", "digits", "nesting")


@dataclass(frozen=True)
class ExactMatches:
    name: str
    correct: int
    total: int
    size: dict[str, int] = field(default_factory=dict)  # only for whole problems, solved as `solve` would
    steps_correct: int = 0
    steps_total: int = 0
    mistakes: dict[str, int] = field(default_factory=dict)
    order: dict[str, int] = field(default_factory=dict)  # a self-taught model's choices; see frt/working.py


def size_of(expressions: Iterable[str]) -> dict[str, int]:
    """The most operators, digits in a number, and depth of parentheses among `expressions`."""

    def one(text: str) -> tuple[int, int, int]:
        depths = itertools.accumulate((c == "(") - (c == ")") for c in text)
        return count_operators(text), max(map(len, re.findall(r"[0-9]+", text))), max(depths)

    return dict(zip(DIMENSIONS, map(max, zip(*map(one, expressions)))))


def record(model: Transformer, scores: Sequence[ExactMatches]) -> None:
    """Add the scores to those that the model holds. Only an earlier score of the same name is replaced."""
    rows = {str(row.get("name", index)): row for index, row in enumerate(measured_sets(model))}
    for score in scores:
        if score.size:
            rows[score.name] = {"name": score.name, **score.size, "correct": score.correct, "total": score.total}
    model.provenance = {**model.provenance, "measured": list(rows.values())}


def measured_sets(model: Transformer) -> list[dict[str, Any]]:
    """The scores recorded in the model's file."""
    recorded = model.provenance.get("measured")

    def is_valid(row: Any) -> bool:
        names = (*DIMENSIONS, "correct", "total")
        return isinstance(row, dict) and all(type(row.get(name)) is int for name in names) and row["total"] > 0

    return list(filter(is_valid, recorded)) if isinstance(recorded, list) else []
