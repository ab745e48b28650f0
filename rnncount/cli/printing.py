"""Plain-text output that several commands share."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any


def print_table(rows: Iterable[Sequence[Any]], align: str = "<") -> None:
    """`align` has a character for each column; the last one is repeated."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    for row in cells:
        padded = (f"{cell:{side}{width}}" for cell, side, width in zip(row, align.ljust(len(row), align[-1]), widths))
        print("  ".join(padded).rstrip())


def warn(message: str) -> None:
    print(f"rnncount: {message}", file=sys.stderr)
