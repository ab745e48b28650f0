"""Finding which span to mark: try spans, let the model finish, and keep what leads to the given answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rnncount.recursive.arithmetic.expressions import is_well_formed
from rnncount.recursive.arithmetic.solved import Solved
from rnncount.recursive.arithmetic.tokens import CLOSE_MARK, OPEN_MARK, strip_marks
from rnncount.recursive.frt.solving import run_loop
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.outcome import Outcome

SHORTEST_SPAN = 3  # pieces: numbers, operators and parentheses
LONGEST_SPAN = 8
_PIECE = re.compile(r"(?<![0-9)])-[0-9]+|[0-9]+|.")  # a minus belongs to a number unless it follows an operand


@dataclass(frozen=True)
class Findings:
    markings: list[str]  # each step of each solution that was found, with its marks
    unaided: int  # problems that the model solved by itself
    solved: int  # and those that it solved by itself or by the search


def markings(question: str) -> list[str]:
    """The question with each well-formed span of several pieces marked, whatever its operators, from left to right.

    >>> markings("1-2-3")
    ['$1-2#-3', '$1-2-3#', '1-$2-3#']
    """
    pieces = _PIECE.findall(question)
    found = []
    for start in range(len(pieces)):
        for stop in range(start + SHORTEST_SPAN, min(start + LONGEST_SPAN, len(pieces)) + 1):
            span = "".join(pieces[start:stop])
            if pieces[start] != "-" and is_well_formed(span):
                found.append("".join([*pieces[:start], OPEN_MARK, span, CLOSE_MARK, *pieces[stop:]]))
    return found


def search(model: Transformer, problems: Sequence[Solved]) -> Findings:
    """For each problem, the leftmost span from which the model reaches the answer in the given number of steps.

    A step is two passes: one marks, and one rewrites what is marked. Every value on the way is the model's own.
    """
    questions = [problem.question for problem in problems]
    own_runs = run_loop(model, questions, limits=[2 * problem.n_steps for problem in problems])
    solutions = {}
    untried = {}
    for index, (problem, run) in enumerate(zip(problems, own_runs)):
        candidates = markings(problem.question)
        if _arrives(run, problem, 2 * problem.n_steps) and run.steps[0] in candidates:
            solutions[index] = run.steps[::2]
            candidates = candidates[: candidates.index(run.steps[0])]  # only a span further left can do better
        untried[index] = candidates
    unaided = len(solutions)

    while any(untried.values()):  # each problem's next span, all in one batch
        trying = {index: candidates.pop(0) for index, candidates in untried.items() if candidates}
        limits = [2 * problems[index].n_steps - 1 for index in trying]
        for index, limit, run in zip(trying, limits, run_loop(model, list(trying.values()), limits=limits)):
            if _arrives(run, problems[index], limit):
                solutions[index] = (trying[index], *run.steps[1::2])
                untried[index] = []
    written = [marked for steps in solutions.values() for marked in steps]
    well_formed = [marked for marked in written if marked in markings(strip_marks(marked))]
    return Findings(well_formed, unaided, len(solutions))


def _arrives(run: Outcome, problem: Solved, passes: int) -> bool:
    return str(run.answer) == problem.answer and len(run.steps) == passes
