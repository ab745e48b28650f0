"""Grading a student's backward pass, and saying what is wrong with it."""

import html
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.errors import require
from rnncount.gradients.check import GradientReport
from rnncount.teaching.attempt import Attempt, Backward, SmallestCase, smallest_failing_case
from rnncount.teaching.borrowing import calls_into_solutions
from rnncount.teaching.clues import explain_failure
from rnncount.teaching.mistakes import Mistake
from rnncount.teaching.problems import graded_problems


@dataclass(frozen=True, repr=False)
class Grade:
    """The verdict on a backward pass. It is true if `ok`, and prints, or shows in a notebook, as the feedback.

    `report` is the gradient check on the first network that failed, or else on the last, and `network` gives its sizes.
    `mistakes` are the classic ones that give exactly this gradient. If there are none, `clues` say what can be told
    about it. `borrowed` names a backward pass of this package that the function ran.

    >>> import rnncount as rc
    >>> result = rc.grade(lambda net, u, trace, target: {name: 0 * w for name, w in net.params.items()})
    >>> result.ok, result.smallest_case.title
    (False, 'one step, with alpha = 1')
    """

    report: GradientReport
    mistakes: tuple[Mistake, ...]
    network: str = ""
    clues: tuple[str, ...] = ()
    smallest_case: SmallestCase | None = None
    borrowed: str = ""

    @property
    def ok(self) -> bool:
        return self.report.ok and not self.borrowed

    def __bool__(self) -> bool:
        return self.ok

    @property
    def diagnosis(self) -> str:
        """The feedback without the table. Its first line can stand alone."""
        return "\n".join(self._findings())

    def _findings(self) -> Iterator[str]:
        if self.borrowed:
            yield f"FLAGGED: it imports and runs our solution, {self.borrowed}. Write the backward pass yourself."
        elif self.ok:
            yield "The gradient is right on every network."
        for mistake in self.mistakes:
            yield f"This matches a classic mistake: {mistake.name}.\n  Hint: {mistake.hint}."
        yield from self.clues
        if self.smallest_case:
            yield str(self.smallest_case)

    def __str__(self) -> str:
        return f"On a network with {self.network}:\n{self.report}\n\n{self.diagnosis}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        verdict, colour = ("Passed", "#009E73") if self.ok else ("Not yet", "#D55E00")
        return (
            f'<div style="border-left: 4px solid {colour}; padding-left: 1em"><b>{verdict}</b>'
            f'<pre style="white-space: pre-wrap">{html.escape(self.diagnosis)}</pre>'
            f"<details><summary>The gradient check, on a network with {html.escape(self.network)}</summary>"
            f"<pre>{html.escape(str(self.report))}</pre></details></div>"
        )


def grade(backward: Backward, seed: int = 0) -> Grade:
    """Check `backward(net, u, trace, target) -> grads` against finite differences, on three small ReLU networks.

    u is (T, B, I), target is (T, B, O), and grads has an array for each of `net.params`. The networks differ in every
    size and in alpha, and `seed` draws their weights. The function runs in this process, so what it raises reaches the
    caller; `rnncount grade` gives each file a process and a time limit.

    >>> import rnncount as rc
    >>> print(rc.grade(lambda net, u, trace, target: {name: 0 * w for name, w in net.params.items()}).clues[1])
    The gradient of W_in and W_out is zero everywhere: nothing is added to it.
    """
    require(callable(backward), f"grade takes the function itself, not {type(backward).__name__}")
    problems = graded_problems(seed)
    borrowed: list[str] = []

    def watched(*arguments: Any) -> Any:
        with calls_into_solutions() as called:
            result = backward(*arguments)
        borrowed.extend(called)
        return result

    with np.errstate(all="ignore"):
        for problem in problems:
            attempt = Attempt(watched, problem)
            report = problem.check(attempt.theirs)
            if not report.ok:
                break
        if report.ok or borrowed:
            return Grade(report, (), str(problem), borrowed=borrowed[0] if borrowed else "")
        mistakes, clues = explain_failure(backward, attempt, problems[0])
        return Grade(report, mistakes, str(problem), clues, smallest_failing_case(backward))
