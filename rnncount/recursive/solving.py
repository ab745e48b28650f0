"""Answering questions. Python checks the network's answer, and warns from its scores, but never changes it."""

import os
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.core.progress import Progress
from rnncount.recursive.expressions import count_operators, depths, normalise
from rnncount.recursive.model.decoding import Listener, Outcome, run_loop
from rnncount.recursive.model.transformer import Transformer, load_transformer, require_room
from rnncount.recursive.teacher import operands, reductions, split_at_subproblem, value_of
from rnncount.recursive.wsrt import run_passes

_CHUNK_TEXTS = 500
_CHUNK_PAIRS = 5_000_000  # of tokens, since the time of a pass goes with the square of its text
DIMENSIONS = ("operators", "digits", "nesting")
_TRUSTED = 0.99  # a set that scored less is a reason to warn
_RUN = re.compile(r"([0-9])\1{7}")  # too long for chance: about one in 40,000 random sums of 100 digits has one
Row = dict[str, Any]  # a recorded score


@dataclass(frozen=True)
class Solution:
    expression: str  # as the network read it
    answer: int | None  # the network's own, right or wrong; None if it gave none
    steps: tuple[str, ...]  # what each pass wrote
    correct: bool
    failure: str | None  # what went wrong
    warning: str | None  # why this model should not be trusted on a problem of this size


def chunk_size(texts: Iterable[str]) -> int:
    """How many to run together: enough to fill batches, and few enough that progress can be shown."""
    typical = statistics.median_high(map(len, texts))
    return min(max(_CHUNK_PAIRS // typical**2, 1), _CHUNK_TEXTS)


def run_in_chunks(
    model: Transformer, expressions: Sequence[str], label: str, progress: bool, **options: Any
) -> Iterator[list[tuple[str, Outcome]]]:
    """Each expression with what the model made of it. The `options` are those of `run_loop` or `run_passes`."""
    require_room(model, expressions)
    size = chunk_size(expressions)
    with Progress(label, len(expressions), show=progress) as bar:
        for start in range(0, len(expressions), size):
            chunk = expressions[start : start + size]
            if model.settings.kind == "frt":
                outcomes = run_loop(model, chunk, report=lambda done: bar.update(start + done), **options)  # noqa: B023
            else:
                outcomes = run_passes(model, chunk, **options)
            bar.clear()  # the caller may print
            yield list(zip(chunk, outcomes))
            bar.update(start + len(chunk))


def solve_expressions(
    model: Transformer, expressions: Sequence[str], progress: bool = False, listener: Listener | None = None
) -> Iterator[Solution]:
    for chunk in run_in_chunks(model, expressions, "solving", progress, listener=listener):
        for expression, outcome in chunk:
            right = value_of(expression)
            correct = outcome.answer == right
            failure = None if correct else outcome.failure or f"it is wrong: exact arithmetic gives {right}"
            yield Solution(expression, outcome.answer, outcome.steps, correct, failure, warning_for(model, expression))


def solve(question: str, model: Transformer | PathLike = "frt") -> Solution:
    """Have a recursive transformer answer a sum of whole numbers.

    `model` is a loaded transformer, a file, or one of "frt", "self-taught", "wsrt" and "wsrt-multi". The result holds
    the network's own `answer`, the `steps` that it wrote, whether it is `correct`, and any `failure` and `warning`.

    >>> solution = solve("What is 12 - (7 + -3)?")
    >>> solution.steps, solution.answer
    (('12-$(7+-3)#', '12-$4#', '$12-4#', '$8#'), 8)
    """
    expression = normalise(question)
    wanted = "solve needs a recursive transformer, or its name or file"
    require(isinstance(model, Transformer | str | os.PathLike), f"{wanted}, not a {type(model).__name__}")
    return next(solve_expressions(model if isinstance(model, Transformer) else load_transformer(model), [expression]))


def size_of(expressions: Iterable[str]) -> dict[str, int]:
    """The most operators, digits in a number, and depth of parentheses among `expressions`."""

    sizes = [(count_operators(e), max(map(len, re.findall(r"[0-9]+", e))), max(depths(e))) for e in expressions]
    return dict(zip(DIMENSIONS, map(max, zip(*sizes))))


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
        problems = f"problems with {worst['operators']} operator(s) and up to {worst['digits']} digit(s)"
        if worst.get("hard"):
            likeness = "like them, this one has a long run of one digit or nearly cancels"
            problems = f"sums with {worst.get('name')}; {likeness}"
        reasons.append(f"this model was right on {_accuracy(worst):.1%} of held-out {problems}")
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
