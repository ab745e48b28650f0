"""A model's scores on test sets, the record of them in its file, and the warnings that follow from them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from rnncount.recursive.expressions import count_operators, depths
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import FrtSettings, WsrtSettings
from rnncount.recursive.teacher import operands, reductions, split_at_subproblem

DIMENSIONS = ("operators", "digits", "nesting")
_TRUSTED = 0.99  # a set that scored less is a reason to warn
_RUN = re.compile(r"([0-9])\1{7}")  # too long for chance: about one in 40,000 random sums of 100 digits has one
Row = dict[str, Any]  # a recorded score


@dataclass
class ExactMatches:
    name: str
    correct: int = 0
    total: int = 0
    size: dict[str, int] = field(default_factory=dict)  # only for whole problems, solved as `solve` would
    steps_correct: int = 0
    steps_total: int = 0
    mistakes: Counter[str] = field(default_factory=Counter)
    hard: bool = False  # a set of single sums of the sort that `is_hard` knows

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
            if score.hard:
                rows[score.name]["hard"] = True
    model.provenance = {**model.provenance, "measured": list(rows.values())}


def measured_sets(model: Transformer) -> list[Row]:
    """The scores recorded in the model's file."""
    recorded = model.provenance.get("measured")

    def is_valid(row: Any) -> bool:
        names = (*DIMENSIONS, "correct", "total")
        return isinstance(row, dict) and all(type(row.get(name)) is int for name in names) and row["total"] > 0

    return list(filter(is_valid, recorded)) if isinstance(recorded, list) else []


def is_hard(expression: str) -> bool:
    """Whether a step has a long run of one digit in an operand or in its result.

    A long carry leaves a run of 0 or 9, and near cancellation a run of leading zeros.

    >>> is_hard("426315807+573684193"), is_hard("426315807-426315801"), is_hard("426315807+123456789")
    (True, True, False)
    """
    for parts in filter(None, map(split_at_subproblem, reductions(expression))):
        a, b = operands(parts[1])
        places = len(str(max(abs(a), abs(b))))
        if _RUN.search(f"{a} {b} {abs(a + b):0{places}}"):
            return True
    return _RUN.search(expression) is not None


def warning_for(model: Transformer, expression: str) -> str | None:
    """Why the model should not be trusted on this problem, if its scores or its training give a reason."""
    assert isinstance(model.settings, FrtSettings | WsrtSettings)
    size = size_of([expression])
    trained = model.settings.trained_digits
    measured = measured_sets(model)
    ordinary = [row for row in measured if not row.get("hard")]
    nearest = [_nearest(ordinary, size)]
    evidence = ordinary
    # Past the trained digits, hard sums fail long before random ones do, so only hard sets can vouch for them.
    if size["digits"] > trained and is_hard(expression):
        single_sum = {"operators": 1, "digits": size["digits"], "nesting": 0}
        nearest.append(_nearest([row for row in measured if row.get("hard")], single_sum))
        evidence = measured

    reasons = []
    if not measured:
        reasons.append("this model's accuracy has not been measured: its file holds no scores")
    elif nearest[0] is None:
        reasons.append("outside the measured range: no test set had " + ", ".join(f"{n} {size[n]}" for n in size))
    # A smaller set counts too, or one lucky set would hide the failures before it.
    rows = [row for row in evidence if row in nearest or _reaches(size, row)]
    worst = min(rows, key=_accuracy, default=None)
    if worst and _accuracy(worst) < _TRUSTED:
        reasons.append(_described(worst))
    if None in nearest and size["digits"] > trained:
        reasons.append(f"a number has {size['digits']} digits, and this model was trained on up to {trained}")
    return "; ".join(reasons) or None


def _reaches(larger: Row, smaller: Row) -> bool:
    return all(larger[name] >= smaller[name] for name in DIMENSIONS)


def _accuracy(row: Row) -> float:
    return row["correct"] / row["total"]


def _nearest(rows: list[Row], size: Row) -> Row | None:
    """The set of the smallest problems that reach this size. Of several, the largest, then the worst."""
    reaching = [row for row in rows if _reaches(row, size)]
    return min(reaching, key=lambda row: ([row[n] for n in DIMENSIONS], -row["total"], row["correct"]), default=None)


def _described(row: Row) -> str:
    problems = f"problems with {row['operators']} operator(s) and up to {row['digits']} digit(s)"
    if row.get("hard"):
        problems = f"sums with {row.get('name')}; like them, this one has a long run of one digit or nearly cancels"
    return f"this model was right on {_accuracy(row):.1%} of held-out {problems}"
