"""The result of a check, as fields and as a table."""

from dataclasses import dataclass, field
from typing import Any

_HEADINGS = ("parameter", "checked", "skipped", "worst entry", "analytic", "numeric", "excess error", "")


@dataclass(frozen=True)
class ParameterCheck:
    """The check of one array. `checked`, `skipped` and `failed` count its entries and random directions together."""

    name: Any
    checked: int
    skipped: int  # on a kink, or lost in rounding
    failed: int
    worst: tuple[int, ...] | str | None  # an index, "direction k", "a tie", or None if nothing was checked
    analytic: float
    numeric: float
    error: float  # (|analytic − numeric| − the estimate's error) / max(|analytic|, |numeric|), at the worst entry
    reason: str = ""  # why the checker cannot tell
    size: int = 0
    verified: int = 0  # entries found right one by one
    verified_together: int = 0  # the others that a random direction found right
    negligible: int = 0  # of the verified entries, those whose slope is zero but for rounding
    bound: float = 0.0  # the largest relative error that the rest could still have

    @property
    def outcome(self) -> str:
        if self.failed:
            return "wrong"
        return "cannot tell" if self.reason else "right"

    @property
    def ok(self) -> bool:
        return self.outcome == "right"


@dataclass(frozen=True)
class GradientReport:
    """What `gradcheck` found. It is true only if the gradient was verified, and prints as a table.

    `outcome` is "right", "wrong" or "cannot tell". `parameters` has the check of each array, `diagnosis` a sentence
    for each wrong one, and `advice` says where in the backward pass to look. An `interrupted` check is no pass.

    >>> import numpy as np
    >>> import rnncount as rc
    >>> report = rc.gradcheck(lambda x: np.sum(x**2), np.array([1.0, 2.0, 3.0]), np.array([2.0, 4.0, 7.0]))
    >>> report.outcome, report.parameters["x"].worst
    ('wrong', (2,))
    """

    parameters: dict[Any, ParameterCheck]
    tolerance: float
    diagnosis: dict[Any, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()
    interrupted: bool = False

    @property
    def outcome(self) -> str:
        outcomes = {check.outcome for check in self.parameters.values()}
        if "wrong" in outcomes:
            return "wrong"
        return "cannot tell" if "cannot tell" in outcomes or self.interrupted else "right"

    @property
    def ok(self) -> bool:
        return self.outcome == "right"

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        rows = [_HEADINGS, *map(_cells, self.parameters.values())]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
        doubts = [f"Cannot tell for {name}: {check.reason}." for name, check in self.parameters.items() if check.reason]
        return "\n".join([*lines, *self.diagnosis.values(), *self.advice, *doubts, *self.notes, self._last_line()])

    __repr__ = __str__

    def _last_line(self) -> str:
        checks = self.parameters.values()
        one_by_one = sum(check.verified for check in checks)
        together = sum(check.verified_together for check in checks)
        negligible = sum(check.negligible for check in checks)
        amount = f"verified {one_by_one + together:,} of {sum(check.size for check in checks):,} entries"
        details = []
        if together:
            details.append(f"{together:,} only along random directions")
        if negligible:
            details.append(f"{negligible:,} as zero")
        if details:
            amount += f" ({', '.join(details)})"

        if self.ok:
            bound = max([self.tolerance, *(check.bound for check in checks)])
            return f"passed: {amount}, to a relative error of {bound:.1g}"
        names = ", ".join(str(check.name) for check in checks if check.outcome == self.outcome)
        if self.outcome == "wrong":
            return f"FAILED: wrong gradient for {names}; {amount}"
        if self.interrupted:
            return f"INTERRUPTED: nothing wrong so far; {amount}"
        return f"NOT VERIFIED: cannot tell for {names}; {amount}"


def _cells(check: ParameterCheck) -> tuple[str, ...]:
    worst = ("-", "-", "-", "-")
    if check.worst is not None:
        worst = (str(check.worst), f"{check.analytic:.8e}", f"{check.numeric:.8e}", f"{check.error:.1e}")
    verdict = "ok" if check.ok else check.outcome.upper()
    return (str(check.name), str(check.checked), str(check.skipped), *worst, verdict)
