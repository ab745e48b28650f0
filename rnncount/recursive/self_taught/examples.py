"""Training examples that are made by moving text about. No value is ever computed here."""

import random
import re
from collections.abc import Sequence

from rnncount.recursive.arithmetic.solved import Solved
from rnncount.recursive.arithmetic.tokens import CLOSE_MARK, CONTINUE, OPEN_MARK, STOP, strip_marks
from rnncount.recursive.frt.steps import Example

_OPERAND = re.compile(r"(?<![0-9)#])-[0-9]+|[0-9]+")  # a minus belongs to a number unless it follows an operand


def marked(text: str) -> str:
    return OPEN_MARK + text + CLOSE_MARK


def marking(with_marks: str) -> Example:
    """From a text to the same text with its marks."""
    return strip_marks(with_marks), with_marks + CONTINUE


def rewriting(problem: Solved) -> Example:
    """A problem of one step is all one span, so its marks and its result are known."""
    return marked(problem.question), marked(problem.answer) + STOP


def rewriting_within(rng: random.Random, problem: Solved, host: str) -> Example:
    """The same in place of a number of another question. It teaches to rewrite what is marked and copy the rest."""
    number = rng.choice(list(_OPERAND.finditer(host)))
    before = host[: number.start()]
    after = host[number.end() :]
    return before + marked(problem.question) + after, before + marked(problem.answer) + after + CONTINUE


def answering(problem: Solved) -> Example:
    """From a question straight to its answer."""
    return problem.question, problem.answer + STOP


def operands(questions: Sequence[str]) -> list[str]:
    """Every number in the questions, as text."""
    return _OPERAND.findall(" ".join(questions))


def with_other_numbers(rng: random.Random, with_marks: str, numbers: Sequence[str]) -> str:
    """The same shape and marks round other numbers, so that one finding makes many examples."""
    return _OPERAND.sub(lambda _: rng.choice(numbers), with_marks)
