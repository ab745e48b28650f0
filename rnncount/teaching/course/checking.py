"""What the checks of all the notebooks share. A check returns `Passed`, or raises a `Hint`.

A slip is recognised by its results, however it is spelt: the solution is run with each slip of `slips.py` written into
it, alone and in pairs, until one gives what the student's function gives.
"""

import copy
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import InputError, lines_outside
from rnncount.core.files import PathLike
from rnncount.gradients.check import inner_check
from rnncount.teaching.clues import patterns_in
from rnncount.teaching.course.notebooks import solution
from rnncount.teaching.course.slips import Change, Slips
from rnncount.teaching.submissions import MODULE_NAME, Request, grade_own

_SAME = 1e-7  # of the largest entry. Finite differences with a step of 1e-4 differ by 1e-10 from spelling to spelling


@dataclass(frozen=True)
class Passed:
    finding: str

    def __repr__(self) -> str:
        return f"✓ Passed: {self.finding}."

    def __str__(self) -> str:
        return f"Passed: {self.finding}."  # a pipe on Windows cannot print the tick


class Hint(AssertionError):
    """`finding` is what the check saw. `advice` says where to look, and gives way if the slip can be named."""

    def __init__(self, finding: str, advice: str = "") -> None:
        super().__init__(f"{finding} {advice}".strip())
        self.finding = finding

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows these lines in place of a traceback."""
        return f"✗ Not yet. {self}".splitlines()


def expect(condition: object, finding: str, advice: str = "") -> None:
    if not condition:
        raise Hint(finding, advice)


def expect_close(what: str, found: Any, expected: Array | float, advice: str, tolerance: float = 1e-7) -> None:
    """`tolerance` is a share of the largest expected entry. The message shows the entry that is furthest out."""
    expect(found is not None, f"{what} is None. Did you return it?")
    expect(not np.iscomplexobj(found), f"{what} holds complex numbers, but it should be real.")
    found = np.asarray(found, dtype=float)
    expected = np.asarray(expected)
    expect(found.shape == expected.shape, f"{what} has shape {found.shape}, but it should have {expected.shape}.")
    gaps = np.abs(found - expected)
    worst = tuple(int(i) for i in np.unravel_index(gaps.argmax(), gaps.shape))
    if gaps[worst] <= tolerance * np.abs(expected).max() + 1e-14:
        return
    place = f" at {list(worst)}" if worst else ""
    theirs, right = _told_apart(found[worst], expected[worst])
    finding = f"{what} is {theirs}{place}, but it should be {right}."
    raise Hint(finding, f"{_pattern(found, expected)} {advice}".strip())


def expect_arrays(what: str, found: Any, expected: Params, advice: str, tolerance: float = 1e-7) -> None:
    """`what` holds `{}` where the name of an array goes."""
    expect(isinstance(found, Mapping) and set(found) == set(expected), f"Return a dict with the keys {list(expected)}.")
    for name, array in expected.items():
        expect_close(what.format(name), found[name], array, advice, tolerance)


def expect_results(found: Any, *names: str) -> tuple:
    expect(isinstance(found, tuple | list) and len(found) == len(names), f"Return {', '.join(names)}, in that order.")
    return tuple(found)


def expect_hand_in(file: PathLike, function: str) -> Passed:
    if MODULE_NAME in sys.modules:  # the whole notebook was pasted into the file, which would grade itself for ever
        return Passed("this file is being graded already")
    expect(Path(file).exists(), f"There is no {file} in this notebook's folder, {Path.cwd()}.")
    mark = grade_own(Request(str(file), function))
    still_open = "NotImplementedError" in mark.diagnosis
    expect(mark.passed, mark.diagnosis, f"\nCopy your code into {file}, and save it." if still_open else "")
    return Passed(f"{mark.file} is ready to hand in. {mark.diagnosis.removesuffix('.')}")


def copies(arrays: Params) -> Params:
    return {name: array.copy() for name, array in arrays.items()}


def _told_apart(found: float, expected: float) -> tuple[str, str]:
    """Both numbers, with enough digits to show how they differ."""
    digits = next((n for n in range(4, 15) if f"{found:.{n}g}" != f"{expected:.{n}g}"), 15) + 2
    return f"{found + 0.0:.{digits}g}", f"{expected + 0.0:.{digits}g}"  # adding zero turns −0 into 0


def _pattern(found: Array, expected: Array) -> str:
    """A factor, a sign or a transpose, as the gradient checker sees them. `expected` is the gradient of this loss."""
    if expected.size == 1:  # any one number is a multiple of any other
        return ""
    report = inner_check(lambda p: np.sum(p["yours"] * expected), {"yours": np.zeros(expected.shape)}, {"yours": found})
    return patterns_in(report).get("yours", "").replace("The gradient of yours", "Your whole array")


@contextmanager
def hints_for(function: Callable) -> Iterator[None]:
    """Whatever goes wrong in the block becomes a `Hint`, which shows the student's own line and none of ours."""
    expect(callable(function), f"Hand the check your function itself, with no brackets, not {type(function).__name__}.")
    try:
        with np.errstate(all="ignore"):
            yield
    except Hint:
        raise
    except Exception as error:
        raise Hint(_stopped(error)) from error


def _stopped(error: Exception) -> str:
    if isinstance(error, NotImplementedError):
        return "The exercise is still open. Replace the line that raises NotImplementedError, and run its cell again."
    theirs = lines_outside(error, "rnncount", "contextlib")
    if theirs:
        return f"Your code stopped at line {theirs[-1].lineno}:\n    {theirs[-1].line}\n{type(error).__name__}: {error}"
    if isinstance(error, InputError):
        return f"{str(error)[0].upper()}{str(error)[1:]}."
    return f"Your function's arguments or results are not those that the exercise describes: {error}"


@contextmanager
def naming_slips(
    function: Callable, exercise: str, slips: Slips, calls: Sequence[tuple], called_as: Callable = lambda plain: plain
) -> Iterator[None]:
    """`hints_for`, and a hint names the slips that explain what `function` gives for the arguments of all `calls`.

    For a class or a generator, `called_as(function)` is a function that returns arrays.
    """
    try:
        with hints_for(function):
            yield
    except Hint as hint:
        named = _slips_of(function, exercise, slips, calls, called_as)
        if not named:
            raise
        raise Hint("\n".join([*named, hint.finding])) from hint.__cause__


def _slips_of(
    function: Callable, exercise: str, slips: Slips, calls: Sequence[tuple], called_as: Callable
) -> list[str]:
    """What to say of the one slip, or else of the two, that give the results of `function`."""
    source = solution(exercise)
    theirs = [_outcome(called_as(function), arguments) for arguments in calls]
    for count in (0, 1, 2):  # results that need no slip are right, and the fault is elsewhere
        for named in itertools.combinations(slips, count):
            for changes in itertools.product(*(slips[slip] for slip in named)):
                ours = called_as(_with_changes(source, changes)[exercise])
                if all(_same(found, _outcome(ours, arguments)) for found, arguments in zip(theirs, calls)):
                    return list(named)
    return []


def _with_changes(source: str, changes: Sequence[Change]) -> dict[str, Any]:
    """All that `source` defines once it is changed."""
    for change in changes:
        for right, wrong in change.items():
            source = source.replace(right, wrong)
    namespace: dict[str, Any] = {}
    exec(f"import numpy as np\nimport rnncount as rc\n{source}", namespace)
    return namespace


def _outcome(function: Callable, arguments: tuple) -> Any:
    """The result, or else the error's message. All sizes differ, so a message about shapes tells which are mixed up."""
    try:
        with np.errstate(all="ignore"):
            return function(*copy.deepcopy(arguments))
    except Exception as error:
        return str(error)


def _same(theirs: Any, ours: Any) -> bool:
    if isinstance(ours, str):
        return isinstance(theirs, str) and theirs == ours
    if isinstance(ours, dict):
        return isinstance(theirs, Mapping) and all(_same(theirs.get(name), ours[name]) for name in ours)
    if isinstance(ours, tuple):
        return isinstance(theirs, tuple | list) and len(theirs) == len(ours) and all(map(_same, theirs, ours))
    try:
        found = np.asarray(theirs, dtype=complex)
    except (TypeError, ValueError):
        return False
    largest = np.abs(ours).max(initial=0, where=np.isfinite(ours))
    return found.shape == np.shape(ours) and np.allclose(found, ours, rtol=0, atol=_SAME * largest, equal_nan=True)
