"""A model's scores on test sets, and the record of them in its file."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rnncount.recursive.arithmetic.expressions import count_operators, depths
from rnncount.recursive.model.transformer import Transformer

DIMENSIONS = ("operators", "digits", "nesting")


@dataclass
class ExactMatches:
    name: str
    correct: int = 0
    total: int = 0
    size: dict[str, int] = field(default_factory=dict)  # only for whole problems, solved as `solve` would
    steps_correct: int = 0
    steps_total: int = 0
    mistakes: Counter[str] = field(default_factory=Counter)
    order: Counter[str] = field(default_factory=Counter)  # a self-taught model's choices; see frt/working.py

    def count_steps(self, mistakes: Iterable[str | None]) -> None:
        """Add steps, each given by its kind of mistake, or None if it was right."""
        for kind in mistakes:
            self.steps_total += 1
            if kind is None:
                self.steps_correct += 1
            else:
                self.mistakes[kind] += 1


def size_of(expressions: Iterable[str]) -> dict[str, int]:
    """The most operators, digits in a number, and depth of parentheses among `expressions`."""

    def one(text: str) -> tuple[int, int, int]:
        return count_operators(text), max(map(len, re.findall(r"[0-9]+", text))), max(depths(text))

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
