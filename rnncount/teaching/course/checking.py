"""What the checks of all the notebooks share. A check returns `Passed`, or raises a `Hint`.

A student's function is compared with the notebook's own solution. A slip is recognised by its results, however it is
spelt: the solution is run with each slip of `slips.py` written into it, alone and in pairs, until one gives the same.
"""

import copy
import itertools
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import InputError, lines_outside
from rnncount.core.files import PathLike
from rnncount.gradients.diagnosis import listed, pattern_in
from rnncount.teaching.course.notebooks import solution
from rnncount.teaching.course.slips import Slips
from rnncount.teaching.submissions import MODULE_NAME, Request, grade_own

SAME = 1e-6  # of the largest entry: more than two spellings differ by, even in float32
_ROWS_AND_COLUMNS = (
    "The shapes in a matrix product do not fit. Each trial is a row, so the M·x of the equations is written x @ M.T. "
    "An adjoint goes back as dL_dz @ M, and the share of M in the gradient is dL_dz.T @ x."
)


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


class Call(NamedTuple):
    arguments: tuple
    when: str = ""  # how a hint about this call starts, such as "With T = 2"
    advice: str = ""  # where to look, if it is the first call to go wrong


@dataclass(frozen=True)
class Exercise:
    notebook: int
    name: str
    slips: Slips
    results: Sequence[str] = ()  # their names, in which {} stands for each key of a dict
    called_as: Callable = lambda plain: plain  # makes a class or a generator into a function that returns arrays
    computed: Sequence[str] = ()  # the results in the order of their computation, if they are returned in another

    def solved(self, *changes: dict[str, str]) -> Callable:
        return self.called_as(solution(self.notebook, self.name, changes))

    def check(self, function: Callable, calls: Sequence[Call], tolerance: float = SAME) -> None:
        """Raise a Hint unless `function` gives what the solution gives, in each of the calls."""
        with self.naming_slips(function, [call.arguments for call in calls]):
            for call in calls:
                found = self.called_as(function)(*copy.deepcopy(call.arguments))
                expected = self.solved()(*copy.deepcopy(call.arguments))
                right: list[str] = []
                for name, theirs, ours in self._side_by_side(found, expected):
                    advice = call.advice or (f"Right so far: {listed(right)}." if right else "")
                    expect_close(f"{call.when or 'In your result'}, {name}", theirs, ours, advice, tolerance)
                    right.append(name)

    def _side_by_side(self, found: Any, expected: Any) -> list[tuple[str, Any, Array]]:
        if isinstance(expected, tuple):
            pairs = dict(zip(self.results, zip(expect_results(found, *self.results), expected)))
            return [(name, *pairs[name]) for name in self.computed or self.results]
        if not isinstance(expected, dict):
            return [(self.results[0], found, expected)]
        expect(isinstance(found, Mapping) and set(found) == set(expected), f"Return a dict of {listed([*expected])}.")
        return [(self.results[0].format(key), found[key], expected[key]) for key in expected]

    @contextmanager
    def naming_slips(self, function: Callable, calls: Sequence[tuple]) -> Iterator[None]:
        """`hints_for`, and a hint names the slips that explain what `function` gives for these arguments."""
        try:
            with hints_for(function):
                yield
        except Hint as hint:
            if named := self.slips_of(function, calls):
                raise Hint("\n".join([*named, hint.finding])) from hint.__cause__
            raise

    def slips_of(self, function: Callable, calls: Sequence[tuple]) -> tuple:
        """The one slip, or else the two, that give the results of `function`."""
        theirs = [_outcome(self.called_as(function), arguments) for arguments in calls]
        for count in (0, 1, 2):  # results that need no slip are right, and the fault is elsewhere
            for named in itertools.combinations(self.slips, count):
                for changes in itertools.product(*(self.slips[slip] for slip in named)):
                    ours = self.solved(*changes)
                    if all(same(found, _outcome(ours, arguments)) for found, arguments in zip(theirs, calls)):
                        return named
        return ()


def _outcome(function: Callable, arguments: tuple) -> Any:
    """The result, or else the error's message. All sizes differ, so a message about shapes tells which are mixed up."""
    try:
        with np.errstate(all="ignore"):
            return function(*copy.deepcopy(arguments))
    except Exception as error:
        return str(error)


def same(theirs: Any, ours: Any, tolerance: float = SAME) -> bool:
    """Whether two results agree, in each array to a share `tolerance` of the largest entry."""
    if isinstance(ours, str):
        return isinstance(theirs, str) and theirs == ours
    if isinstance(ours, dict):
        return isinstance(theirs, Mapping) and all(same(theirs.get(name), ours[name], tolerance) for name in ours)
    if isinstance(ours, tuple):
        return isinstance(theirs, tuple | list) and len(theirs) == len(ours) and all(map(same, theirs, ours))
    try:
        found = np.asarray(theirs, dtype=complex)
    except (TypeError, ValueError):
        return False
    gap = tolerance * np.abs(ours).max(initial=0, where=np.isfinite(ours))
    return found.shape == np.shape(ours) and np.allclose(found, ours, rtol=0, atol=gap, equal_nan=True)


def expect(condition: object, finding: str, advice: str = "") -> None:
    if not condition:
        raise Hint(finding, advice)


def expect_close(what: str, found: Any, expected: Array | float, advice: str, tolerance: float = SAME) -> None:
    """The message shows the entry that is furthest out, and any factor, sign or transpose in the whole array."""
    expect(found is not None, f"{what} is None. Did you return it?")
    expect(not np.iscomplexobj(found), f"{what} holds complex numbers, but it should be real.")
    found = np.asarray(found, dtype=float)
    expected = np.asarray(expected)
    expect(found.shape == expected.shape, f"{what} has shape {found.shape}, but it should have {expected.shape}.")
    if same(found, expected, tolerance):
        return
    worst = tuple(int(i) for i in np.unravel_index(np.abs(found - expected).argmax(), found.shape))
    place = f" at {list(worst)}" if worst else ""
    if worst and (pattern := pattern_in(found, expected, tolerance)):
        advice = f"Your whole array {pattern}. {advice}"
    raise Hint(f"{what} is {found[worst]:.8g}{place}, but it should be {expected[worst]:.8g}.", advice)


def expect_results(found: Any, *names: str) -> tuple:
    expect(isinstance(found, tuple | list) and len(found) == len(names), f"Return {', '.join(names)}, in that order.")
    return tuple(found)


def expect_hand_in(file: PathLike, function: str) -> Passed:
    if MODULE_NAME in sys.modules:  # the whole notebook was pasted into the file, which would grade itself for ever
        return Passed("this file is being graded already")
    expect(Path(file).exists(), f"There is no {file} in this notebook's folder, {Path.cwd()}.")
    mark = grade_own(Request(str(file), function))
    expect(mark.passed, mark.diagnosis, f"\nCopy your code into {file}, and save it." if mark.blank else "")
    return Passed(f"{mark.file} is ready to hand in. {mark.diagnosis.removesuffix('.')}")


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
        raise _stopped(error) from error


def _stopped(error: Exception) -> Hint:
    theirs = lines_outside(error, "rnncount", "contextlib")
    words = in_plain_words(error)
    if isinstance(error, NotImplementedError):
        return Hint(words, "Replace the line that raises NotImplementedError, and run its cell again.")
    if theirs:
        line = f"\n    {theirs[-1].line}" if theirs[-1].line else ""
        return Hint(f"Your code stopped at line {theirs[-1].lineno}.", f"{type(error).__name__}: {words}{line}")
    if isinstance(error, InputError):
        return Hint(f"{words[0].upper()}{words[1:]}.")
    return Hint(f"Your function's arguments or results are not those that the exercise describes: {words}")


def in_plain_words(error: BaseException) -> str:
    """The error's message, or a better one for the errors that students meet most."""
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, NotImplementedError):
        return f"The exercise is still open in `{frames[-1].name}`."
    if isinstance(error, NameError) and error.name:
        return f"`{error.name}` is not defined. Import it, run the cell that defines it, or copy it into this file."
    if isinstance(error, ValueError) and re.search("matmul: .*mismatch|not aligned", str(error)):
        return _ROWS_AND_COLUMNS
    return str(error)
