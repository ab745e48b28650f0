"""Grading a student's backward pass, and saying what is wrong with it."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rnncount.core.arrays import Params, flatten, stream
from rnncount.core.errors import require
from rnncount.gradients.check import GradientReport, inner_check
from rnncount.gradients.diagnosis import listed, pattern_in
from rnncount.teaching import problems
from rnncount.teaching.borrowing import calls_into_solutions
from rnncount.teaching.course.checking import SAME, Exercise, same
from rnncount.teaching.course.slips import MISTAKES, SHARES, Mistake
from rnncount.teaching.problems import Backward, FrozenProblem, SmallestCase

LOUD = 2.0**20  # adjoints of a million and gradients of 10¹², which any clipping cuts
_LONG = 120  # steps, for a loop that stops short; with alpha = 0.02, an adjoint lasts them all
FAR = 1e-3  # a thousand times what float32 loses
_TOO_SMALL_TO_CLIP = 2.0**-40  # it more than undoes the scale of the loud problem
_BACKWARD = Exercise(2, "backward", MISTAKES)
_ALPHA_WRITTEN_IN = Mistake("alpha written in", "alpha differs from network to network; read it from net.alpha")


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
    blank: bool = False  # the exercise is still open

    @property
    def ok(self) -> bool:
        return self.report.ok and not self.borrowed and not self.clues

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
        elif not (self.mistakes or self.clues):
            wrong = [name for name, check in self.report.parameters.items() if not check.ok]
            yield f"The gradient of {listed(wrong)} is wrong, and matches none of the classic mistakes."
        for mistake in self.mistakes:
            yield f"This matches a classic mistake: {mistake.name}.\n  Hint: {mistake.hint}."
        yield from self.clues
        if self.smallest_case:
            yield str(self.smallest_case)
        if not (self.ok or self.borrowed or self.mistakes or self.clues):  # else a question would lead away from them
            yield self.smallest_case.question if self.smallest_case else "The table shows its worst entry."

    @property
    def table(self) -> str:
        """The gradient check, without the checker's own diagnosis, which knows less than the grader's."""
        return f"On a network with {self.network}:\n{replace(self.report, diagnosis={})}"

    def __str__(self) -> str:
        return f"{self.table}\n\n{self.diagnosis}"

    __repr__ = __str__

    def _repr_html_(self) -> str:
        verdict, colour = ("Passed", "#009E73") if self.ok else ("Not yet", "#D55E00")
        return (
            f'<div style="border-left: 4px solid {colour}; padding-left: 1em"><b>{verdict}</b>'
            f'<pre style="white-space: pre-wrap">{html.escape(self.diagnosis)}</pre>'
            f"<details><summary>The gradient check</summary><pre>{html.escape(self.table)}</pre></details></div>"
        )


def grade(backward: Backward, seed: int = 0) -> Grade:
    """Check `backward(net, u, trace, target) -> grads` against finite differences, on three small ReLU networks.

    u is (T, B, I), target is (T, B, O), and grads has an array for each of `net.params`. The networks differ in every
    size and in alpha. The function must also be right for huge gradients, on a long trial, and on three more networks
    that `seed` draws, which change the verdict only on answers learnt by heart. It runs in this process, so what it
    raises reaches the caller; `rnncount grade` gives each file a process and a time limit.

    >>> import rnncount as rc
    >>> print(rc.grade(lambda net, u, trace, target: {name: 0 * w for name, w in net.params.items()}).clues[0])
    The gradient of W, W_in, W_fb and W_out is zero everywhere. Is nothing added to it, or is = used for +=?
    """
    require(callable(backward), f"grade takes the function itself, not {type(backward).__name__}")
    fixed = problems.graded_problems()
    first = fixed[0]
    long = problems.random_problem(stream(0, "long"), T=_LONG, B=1, N=2, I=1, O=1, dt_ms=2.0, tau_ms=100.0)
    with np.errstate(all="ignore"):
        for number, problem in enumerate([*fixed, first.scaled(LOUD), long, *problems.graded_problems(seed)]):
            with calls_into_solutions() as borrowed:
                theirs = problem.answer(backward)
            # All that is close to the line is decided on the fixed problems, which are the same for every seed.
            if borrowed or number < len(fixed) or not same(flatten(theirs), flatten(problem.right), FAR):
                report = inner_check(problem.loss, problem.net.params, theirs)
                result = Grade(report, (), str(problem), borrowed=borrowed[0] if borrowed else "")
                if not result.ok:
                    break
        if result.ok or borrowed:
            return result
        if not same(problem.answer(backward), theirs):
            return replace(result, clues=("Two calls with the same arguments differ. Start from zero in each.",))
        mistakes = _mistakes(backward, problem, first)
        clues = () if mistakes else tuple(_clues(backward, theirs, problem, first))
        case = problems.smallest_failing_case(backward)
        return replace(result, mistakes=mistakes, clues=clues, smallest_case=case, blank=not flatten(theirs).any())


def _mistakes(backward: Backward, problem: FrozenProblem, first: FrozenProblem) -> tuple[Mistake, ...]:
    """The classic mistakes that give the wrong gradient. All of them but one show on the `first` problem."""
    if problem is first:
        return _BACKWARD.slips_of(backward, [(first.net, first.u, first.trace, first.target)])
    other_alpha = replace(first, net=first.net.replace(dt_ms=problem.net.dt_ms, tau_ms=problem.net.tau_ms))
    return () if _is_right_while_small(backward, other_alpha) else (_ALPHA_WRITTEN_IN,)


def _is_right_while_small(backward: Backward, problem: FrozenProblem) -> bool:
    small = problem.scaled(_TOO_SMALL_TO_CLIP)
    return not small.wrong_in(small.answer(backward))


def _clues(backward: Backward, theirs: Params, problem: FrozenProblem, first: FrozenProblem) -> Iterator[str]:
    """What can be told about a wrong gradient that no classic mistake gives."""
    if problem.wrong_in(theirs) and _is_right_while_small(backward, problem):
        yield (
            "The gradient is right while it is small, and wrong when it is large, so an array or an adjoint is "
            "clipped. Return the gradient as it is: clipping belongs to the training loop."
        )
    elif problem is not first:
        advice = "Take every size from the arrays, and go back through all the steps, however many there are."
        yield f"It is right with {first}, but wrong with {problem}. {advice}"
    else:
        yield from _slips_in_shares(theirs, problem)
        yield from _unread(backward, theirs, problem)


def _slips_in_shares(theirs: Params, problem: FrozenProblem) -> Iterator[str]:
    """Each wrong array is compared alone, so that a slip is recognised in whichever of the four lines it stands."""
    slipped = [(slip, problem.answer(_BACKWARD.solved(change))) for slip in SHARES for change in SHARES[slip]]
    arrays: dict[str, list[str]] = {}  # those of which the same is said share one sentence
    for name in problem.wrong_in(theirs):
        found = [slip for slip, grads in slipped if same(theirs[name], grads[name])]
        pattern = pattern_in(theirs[name], problem.right[name], SAME)
        if found or pattern:
            arrays.setdefault(found[0] if found else f"{pattern}.", []).append(name)
    yield from (f"The gradient of {listed(names)} {fault}" for fault, names in arrays.items())


def _unread(backward: Backward, theirs: Params, problem: FrozenProblem) -> Iterator[str]:
    """Names each part of the network that can change without changing the student's gradient."""
    if not all(np.isfinite(gradient).all() and gradient.any() for gradient in theirs.values()):
        return
    for name, attribute in {"alpha": "dt_ms", "W": "W", "W_fb": "W_fb", "W_out": "W_out"}.items():
        if same(problem.answer(backward, **{attribute: getattr(problem.net, attribute) / 2}), theirs):
            yield f"Your gradient stays the same when net.{name} changes. Is it left out, or written in as a number?"
