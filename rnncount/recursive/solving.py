"""Answering questions. Python checks the network's answer and reports on it, but never changes it."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.recursive.expressions import normalise
from rnncount.recursive.loop import Report, run_loop
from rnncount.recursive.model.transformer import Transformer, kind_of, load_transformer, require_room
from rnncount.recursive.scores import warning_for
from rnncount.recursive.teacher import value_of
from rnncount.recursive.wsrt import run_passes


@dataclass(frozen=True)
class Solution:
    expression: str  # as the network read it
    answer: int | None  # the network's own, right or wrong; None if it gave none
    steps: tuple[str, ...]  # what each pass wrote
    correct: bool
    failure: str | None  # what went wrong
    warning: str | None  # why this model should not be trusted on a problem of this size


def solve_expressions(
    model: Transformer,
    expressions: Sequence[str],
    report: Report | None = None,
    on_pass: Callable[[str], None] | None = None,
) -> list[Solution]:
    """`report` hears the share of the work that is done, and `on_pass` what each pass wrote."""
    require_room(model, expressions)
    if kind_of(model) == "frt":
        outcomes = run_loop(model, expressions, report, on_pass=on_pass)
    else:
        outcomes = run_passes(model, expressions, on_pass=on_pass)
    solutions = []
    for expression, outcome in zip(expressions, outcomes):
        right = value_of(expression)
        correct = outcome.answer == right
        failure = None if correct else outcome.failure or f"it is wrong: exact arithmetic gives {right}"
        warning = warning_for(model, expression)
        solutions.append(Solution(expression, outcome.answer, outcome.steps, correct, failure, warning))
    return solutions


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
    return solve_expressions(model if isinstance(model, Transformer) else load_transformer(model), [expression])[0]
