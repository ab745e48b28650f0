"""What the checks of all four notebooks share. A check returns `Passed`, or raises AssertionError with a hint."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params


@dataclass(frozen=True)
class Passed:
    finding: str

    def __repr__(self) -> str:
        return f"✓ Passed: {self.finding}."


def expect(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def expect_close(what: str, found: Any, expected: Array | float, hint: str, tolerance: float = 1e-7) -> None:
    """`tolerance` is a share of the largest expected entry. The message shows the entry that is furthest out."""
    expect(found is not None, f"{what} is None. Did you return it?")
    found = np.asarray(found, dtype=float)
    expected = np.asarray(expected)
    expect(found.shape == expected.shape, f"{what} has shape {found.shape}, but it should have {expected.shape}.")
    gaps = np.abs(found - expected)
    worst = tuple(int(i) for i in np.unravel_index(gaps.argmax(), gaps.shape))
    place = f" at {list(worst)}" if worst else ""
    expect(
        gaps[worst] <= tolerance * np.abs(expected).max() + 1e-14,
        f"{what} is {found[worst]:.6g}{place}, but it should be {expected[worst]:.6g}. {hint}",
    )


def expect_arrays(what: str, found: Any, expected: Params, hint: str, tolerance: float = 1e-7) -> None:
    """`what` holds `{}` where the name of an array goes."""
    expect(isinstance(found, Mapping) and set(found) == set(expected), f"Return a dict with the keys {list(expected)}.")
    for name, array in expected.items():
        expect_close(what.format(name), found[name], array, hint, tolerance)


def expect_results(found: Any, *names: str) -> tuple:
    expect(isinstance(found, tuple | list) and len(found) == len(names), f"Return {', '.join(names)}, in that order.")
    return tuple(found)


def copies(arrays: Params) -> Params:
    return {name: array.copy() for name, array in arrays.items()}
