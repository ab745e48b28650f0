"""Judging the steps that a model chose for itself, which need not be the teacher's. Training never uses this."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rnncount.recursive.arithmetic.expressions import NUMBER
from rnncount.recursive.arithmetic.teacher import operands
from rnncount.recursive.arithmetic.tokens import CLOSE_MARK, OPEN_MARK, split_at_marks, strip_marks

ORDERS = ("leftmost", "deepest", "rightmost")
# A group of one number or one pair; or a pair that is not being subtracted: in 5-3+1, 3+1 may not be worked out first.
_OPERATION = re.compile(rf"(?=(\({NUMBER}(?:[+-]{NUMBER})?\)|(?:^|(?<=[(+])){NUMBER}[+-]{NUMBER}))")


@dataclass(frozen=True)
class Working:
    valid: int  # reductions, up to the first that is not valid
    order: Counter[str]  # "choices": those where several operations were open; and how many took each of ORDERS
    fault: tuple[str, str | None, str | None] | None  # a pass's source, its right output if it has but one, its output


def sound_markings(expression: str) -> list[str]:
    """Each way to mark one operation whose result may take its place, whatever the numbers are; from left to right.

    >>> sound_markings("5-3+1+2")
    ['$5-3#+1+2', '5-3+$1+2#']
    """
    spans = (match.span(1) for match in _OPERATION.finditer(expression))
    return [expression[:a] + OPEN_MARK + expression[a:b] + CLOSE_MARK + expression[b:] for a, b in spans]


def judge_working(expression: str, steps: Sequence[str]) -> Working:
    """A reduction is valid if one pass marks soundly, and the next writes the exact result and copies the rest."""
    passes = iter(steps)
    valid = 0
    order = Counter[str]()
    while not re.fullmatch(NUMBER, expression):
        sound = sound_markings(expression)
        marking = next(passes, None)
        if marking not in sound:
            return Working(valid, order, (expression, None, marking))
        before, operation, after = split_at_marks(marking)
        right = f"{before}{OPEN_MARK}{sum(operands(operation))}{CLOSE_MARK}{after}"
        written = next(passes, None)
        if written != right:
            return Working(valid, order, (marking, right, written))
        valid += 1
        order.update(_orders_followed(marking, sound))
        expression = strip_marks(right)
    return Working(valid, order, None)


def _orders_followed(marking: str, sound: list[str]) -> list[str]:
    choices = [option for option in sound if not _leaves_its_parentheses(option)]
    if len(choices) < 2:
        return []
    follows = {
        "leftmost": marking == choices[0],
        "deepest": _depth(marking) == max(map(_depth, choices)),
        "rightmost": marking == choices[-1],
    }
    return ["choices", *(name for name in ORDERS if follows[name])]


def _leaves_its_parentheses(marking: str) -> bool:
    """($1+2#) is sound, but it is the same operation as $(1+2)#."""
    before, operation, after = split_at_marks(marking)
    return before.endswith("(") and after.startswith(")") and not operation.startswith("(")


def _depth(marking: str) -> int:
    before, operation, _ = split_at_marks(marking)
    return before.count("(") - before.count(")") + operation.startswith("(")
