"""DeepMind's file format: a question on one line, and its answer on the next."""

import re
import unicodedata
from dataclasses import dataclass

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike, read_text
from rnncount.recursive.arithmetic.expressions import normalise
from rnncount.recursive.arithmetic.teacher import value_of

_ANSWER = re.compile(r"\W{0,3}\d[\d.,]*")


@dataclass(frozen=True)
class ProblemFile:
    expressions: list[str]
    faults: list[str]  # one message for each problem that was left out, with its line


def numbered_lines(text: str) -> list[tuple[int, str]]:
    """The lines that are not blank, with their numbers in the file."""
    lines = enumerate((line.strip() for line in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if any(unicodedata.category(c) not in ("Cf", "Zs") for c in line)]


def read_deepmind(path: PathLike) -> ProblemFile:
    """Blank lines and a title without digits are passed over.

    Each answer is checked against its question, so a lost line is reported and never shifts the problems after it.
    """
    lines = numbered_lines(read_text(path))
    expressions = []
    faults = []
    at = 1 if lines and not re.search(r"\d", lines[0][1]) else 0
    while at < len(lines):
        number, question = lines[at]
        answered = at + 1 < len(lines) and _ANSWER.fullmatch(lines[at + 1][1]) is not None
        try:
            expression = normalise(question)
            require(answered, "no answer follows this question")
            given = lines[at + 1][1]
            right = str(value_of(expression))
            agrees = not re.search(r"[.,]", given) and normalise(given) == right
            require(agrees, f"the answer on line {lines[at + 1][0]} is {given[:50]}, but this comes to {right}")
            expressions.append(expression)
        except InputError as error:
            faults.append(f"{path}, line {number}: {error}")
        at += 1 + answered
    require(expressions, f"{path} holds no problem that can be used" + (f"; {faults[0]}" if faults else ""))
    return ProblemFile(expressions, faults)
