"""From a question as a person types it to the expression that the network reads. No arithmetic happens here."""

import itertools
import re
import unicodedata
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from rnncount.core.errors import InputError, require

MAX_QUESTION = 10_000  # characters as typed
# Characters of the normalised expression. Time and memory grow with its square. A network may write twice as many,
# which keeps its answer within the 4,300 digits that `int` reads.
MAX_LENGTH = 2100
MAX_NESTING = 50
MAX_DIGITS = 1000
NUMBER = r"-?[0-9]+"

_OPENING = re.compile(r"\s*(?:what\s*is(?:\s*the\s*value\s*of)?|evaluate|calculate)?(?:(?<=[a-z])\s*:)?", re.IGNORECASE)
_LOOKALIKES = {
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\u2796\ufe58\ufe63\uff0d\u02d7", "-"),
    **dict.fromkeys("\uff0b\ufe62\u2795", "+"),
    **{"\uff08": "(", "\uff09": ")", "\uff1d": "=", "\uff1f": "?", "\uff0e": ".", "\u3002": "."},
}
_UNSUPPORTED = {
    **dict.fromkeys("*\u00d7\u00b7\u22c5\u2217", "multiplication is not supported"),
    **dict.fromkeys("/\u00f7\u2044\u2215", "division is not supported"),
    **dict.fromkeys("^\u00b2\u00b3\u00b9\u2070\u2074\u2075\u2076\u2077\u2078\u2079", "powers are not supported"),
    **dict.fromkeys("[]{}", "only round parentheses are supported"),
    ".": "decimals are not supported",
    ",": "a comma could mark decimals or thousands; write whole numbers without it",
    "\ufffd": "this byte cannot be read as text; save the file as UTF-8",
    "=": "'=' may only end the question",
}
_TOKEN = re.compile(r"[0-9]+|\S")
_TERMS = re.compile(r"\(*-?[0-9]+\)*(?:[+-]\(*-?[0-9]+\)*)*")
_OPERATOR = re.compile(r"(?<=[0-9)])[+-]")
_EXCERPT = 30


@dataclass(frozen=True)
class Solved:
    """All that a self-taught model is told about a problem."""

    question: str
    answer: str
    n_steps: int


def normalise(question: str) -> str:
    """The expression in a question, with no spaces, or an InputError that points at the cause.

    A sign that does not belong to a number becomes a subtraction from zero, for the network to carry out.

    >>> normalise("what is 012 − (7 + -3) = ?"), normalise("-(1 + 2)")
    ('12-(7+-3)', '(0-(1+2))')
    """
    require(isinstance(question, str), f"a question must be text, not {type(question).__name__}")
    require(
        len(question) <= MAX_QUESTION, f"the question has {len(question):,} characters; the limit is {MAX_QUESTION:,}"
    )
    expression = _Parser(question).sum(depth=0)
    require(
        len(expression) <= MAX_LENGTH,
        f"the expression has {len(expression):,} characters without spaces; the limit is {MAX_LENGTH:,}",
    )
    return expression


def is_well_formed(expression: str) -> bool:
    """Whether text that a network wrote is an expression in normal form, leading zeros apart."""
    balanced = min(depths(expression), default=0) >= 0 and expression.count("(") == expression.count(")")
    return balanced and len(expression) <= 2 * MAX_LENGTH and _TERMS.fullmatch(expression) is not None


def is_held_out(expression: str) -> bool:
    """One expression in ten, by checksum, is never trained on. Generated test sets hold only these."""
    return zlib.crc32(expression.encode()) % 10 == 0


def depths(expression: str) -> Iterator[int]:
    """How many parentheses are open after each character."""
    return itertools.accumulate((c == "(") - (c == ")") for c in expression)


def count_operators(expression: str) -> int:
    return len(_OPERATOR.findall(expression))


def _plain(character: str) -> str:
    if character.isdecimal():
        return str(unicodedata.decimal(character))
    if unicodedata.category(character) == "Cf":  # invisible, such as a zero-width space
        return " "
    return _LOOKALIKES.get(character, character)


class _Parser:
    """sum = term (operator term)*;  term = sign* (number | "(" sum ")")"""

    def __init__(self, question: str) -> None:
        self.question = question
        text = question if question.isascii() else "".join(map(_plain, question))  # same length, so columns hold
        opening = _OPENING.match(text)
        start = opening.end() if opening else 0
        self.end = len(text)
        while self.end > start and (text[self.end - 1] in "=?." or text[self.end - 1].isspace()):
            self.end -= 1
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text, start, self.end)]
        if ".." in text[self.end :]:
            self.refuse("the expression trails off", text.index("..", self.end))
        for token, column in self.tokens:
            if token[0] not in "0123456789+-()":
                self.refuse(_cause(text, column), column)
        require(self.tokens, "there is no expression in the question")
        self.tokens.append(("", self.end))
        self.at = 0

    def refuse(self, cause: str, column: int) -> NoReturn:
        start = max(column - _EXCERPT, 0)
        excerpt = "".join(c if c.isprintable() else " " for c in self.question[start : column + _EXCERPT])
        raise InputError(f"{cause} (column {column + 1})\n  {excerpt}\n  {' ' * (column - start)}^")

    def take(self) -> tuple[str, int]:
        self.at += 1
        return self.tokens[self.at - 1]

    def sum(self, depth: int) -> str:
        parts = [self.term(depth)]
        while self.tokens[self.at][0] in ("+", "-"):
            parts += [self.take()[0], self.term(depth)]
        token, column = self.tokens[self.at]
        if token == "(" or (token.isdigit() and self.tokens[self.at - 1][0] == ")"):
            self.refuse("an operator is missing here, and multiplication is not supported", column)
        if token.isdigit():
            self.refuse("an operator is missing between two numbers", column)
        if token == ")" and depth == 0:
            self.refuse("unbalanced parentheses: this one closes nothing", column)
        return "".join(parts)

    def term(self, depth: int) -> str:
        minuses = 0
        token, column = self.take()
        while token in ("+", "-"):
            minuses += token == "-"
            token, column = self.take()
        negative_number = minuses > 0 and token.isdigit()
        wraps = minuses - negative_number
        if depth + wraps + (token == "(") > MAX_NESTING:
            self.refuse(f"parentheses and signs nest deeper than the limit of {MAX_NESTING}", column)
        if token == "(":
            text = f"({self.sum(depth + wraps + 1)})"
            if self.take()[0] != ")":
                self.refuse("unbalanced parentheses: this one is never closed", column)
        elif token.isdigit():
            text = token.lstrip("0") or "0"
            if len(text) > MAX_DIGITS:
                self.refuse(f"this number has {len(text):,} digits; the limit is {MAX_DIGITS:,}", column)
            if negative_number and text != "0":
                text = "-" + text
        else:
            self.refuse("a number is missing here", column)
        return "(0-" * wraps + text + ")" * wraps


def _cause(text: str, column: int) -> str:
    character = text[column]
    word = re.match(r"[A-Za-z]+", text[column:])
    if word:
        if word[0] in ("x", "X") and text[:column].rstrip()[-1:].isdigit():
            return _UNSUPPORTED["*"]
        return f"the word {word[0][:_EXCERPT]!r} is not understood; write the sum with digits, + and -"
    return _UNSUPPORTED.get(character, f"the character {character!r} is not understood")
