"""A value on the page, and its formula as a sum of terms, in symbols and with the numbers put in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True)
class Term:
    symbols: str
    numbers: str
    sources: Sequence[str] = ()  # the names of the values that it reads
    path: str = ""  # the kind of edge that it came along
    steps: Sequence[int] = ()  # which edges of that kind; an edge belongs to the step that it leads into
    cut: bool = False  # shown struck out, and not in the sum


@dataclass(frozen=True)
class Value:
    name: str
    text: str
    terms: Sequence[Term]
    note: str = ""
    backward: bool = False  # it travelled against the arrows
    flagged: bool = False  # it deserves a second look


def at(symbol: str, t: int, i: int | None = None) -> str:
    """The name of a value at step t, or of its entry i.

    >>> at("r", 2, 0)
    'r[2]₀'
    """
    return f"{symbol}[{t}]" + ("" if i is None else str(i).translate(_SUBSCRIPTS))


def entries_at(symbol: str, t: int, count: int) -> list[str]:
    return [at(symbol, t, i) for i in range(count)]


def fixed(x: Any, decimals: int = 4) -> str:
    rounded = round(float(x), decimals) + 0.0  # adding 0 turns −0 into 0
    return f"{rounded:.{decimals}f}".replace("-", "−")


def short(x: Any, decimals: int = 4) -> str:
    return fixed(x, decimals).rstrip("0").rstrip(".")


def operand(x: Any, decimals: int = 4) -> str:
    """A number as it stands in a formula: in brackets if it is negative."""
    text = short(x, decimals)
    return f"({text})" if text.startswith("−") else text


def product(*factors: Any) -> str:
    return " × ".join(map(operand, factors))


def dot(weights: Iterable[Any], values: Iterable[Any]) -> str:
    """
    >>> dot([0.2, -1.5], [1, 0.35])
    '0.2 × 1 + (−1.5) × 0.35'
    """
    return " + ".join(map(product, weights, values))
