"""The right steps for an expression. They label training data and grade a network; they never answer for it."""

import re

from rnncount.recursive.expressions import NUMBER
from rnncount.recursive.tokens import CLOSE_MARK, CONTINUE, OPEN_MARK, STOP, strip_marks

# The leftmost of: a group that holds one number or one pair, or the pair that starts the text or a longer group.
_SUBPROBLEM = re.compile(rf"\({NUMBER}(?:[+-]{NUMBER})?\)|(?:^|(?<=\()){NUMBER}[+-]{NUMBER}")
_PAIR = re.compile(rf"\(?({NUMBER})(?:([+-])({NUMBER}))?\)?")


def split_at_subproblem(expression: str) -> tuple[str, str, str] | None:
    """The text before, of and after the next sub-problem, or None for a bare number."""
    match = _SUBPROBLEM.search(expression)
    return None if match is None else (expression[: match.start()], match[0], expression[match.end() :])


def operands(subproblem: str) -> tuple[int, int]:
    """The two signed terms of a sub-problem; the second is 0 for a lone number."""
    left, operator, right = _PAIR.findall(subproblem)[0]
    return int(left), int(right or 0) * (-1 if operator == "-" else 1)


def reductions(expression: str) -> list[str]:
    """The expression, and what it becomes after each reduction.

    >>> reductions("-16-(-6+3)")
    ['-16-(-6+3)', '-16--3', '-13']
    """
    stages = [expression]
    parts = split_at_subproblem(expression)
    while parts:
        before, subproblem, after = parts
        stages.append(f"{before}{sum(operands(subproblem))}{after}")
        parts = split_at_subproblem(stages[-1])
    return stages


def value_of(expression: str) -> int:
    return int(reductions(expression)[-1])


def steps_of_reduction(expression: str, marks: str) -> list[tuple[str, str]]:
    """(source, target) for each pass of one reduction. A target ends in its loop flag.

    `marks` is "none" (reduce at once), "dropped" (mark, then reduce) or "kept" (the result stays marked).

    >>> steps_of_reduction("5-(10+3)+7", "kept")
    [('5-(10+3)+7', '5-$(10+3)#+7>'), ('5-$(10+3)#+7', '5-$13#+7>')]
    """
    parts = split_at_subproblem(expression)
    if parts is None:
        return [(expression, expression + STOP)]
    before, subproblem, after = parts
    marked = f"{before}{OPEN_MARK}{subproblem}{CLOSE_MARK}{after}"
    flag = CONTINUE if before or after else STOP
    reduced = f"{before}{OPEN_MARK}{sum(operands(subproblem))}{CLOSE_MARK}{after}{flag}"
    if marks == "none":
        return [(expression, strip_marks(reduced))]
    return [(expression, marked + CONTINUE), (marked, reduced if marks == "kept" else strip_marks(reduced))]


def solution(expression: str, marks: str) -> list[tuple[str, str]]:
    """Every (source, target) from the question to its answer."""
    stages = reductions(expression)
    return [step for stage in stages[:-1] or stages for step in steps_of_reduction(stage, marks)]
