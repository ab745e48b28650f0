"""The self-taught transformer: the FRT's model and loop, learned from questions, answers and numbers of steps.

Examples are made by moving text about, and no value is ever computed here. docs/transformers.md describes the method.
"""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Params
from rnncount.recursive.expressions import Solved, is_held_out, is_well_formed
from rnncount.recursive.model.decoding import Outcome, run_loop
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.tokens import CLOSE_MARK, CONTINUE, OPEN_MARK, PAD, STOP, decode, encode, strip_marks
from rnncount.recursive.trainer import POOL_STEPS, Example, StepBatch, TransformerTrainer, step_batches

_OPERAND = re.compile(r"(?<![0-9)#])-[0-9]+|[0-9]+")  # a minus belongs to a number unless it follows an operand
_PIECE = re.compile(_OPERAND.pattern + "|.")
SHORTEST_SPAN = 3  # pieces: numbers, operators and parentheses
LONGEST_SPAN = 8
SEARCH_EVERY = 6 * POOL_STEPS  # a multiple, so that a pool of batches is made from one set of findings
SEARCHED = 64  # problems in a search
PROMOTION = 0.7  # an operator is added once this share of a search is solved
_KEPT = 2000  # the latest markings
_HOSTS = 24  # questions of each size that lend their text to a pool of examples
_LONGEST_KEPT = 120  # characters
# Shares of the examples. The rest rewrite a problem of one step on its own.
_FOUND_MARKS = 0.27
_WITHIN_A_QUESTION = 0.25
_WHOLE_MARKS = 0.04
_BARE_NUMBERS = 0.01  # such as 5, which takes no step, and (5), which takes one
Draw = Callable[[random.Random, int, int], list[Solved]]  # (rng, operators, count) to training problems


def marked(text: str) -> str:
    return OPEN_MARK + text + CLOSE_MARK


def marking(with_marks: str) -> Example:
    """From a text to the same text with its marks."""
    return strip_marks(with_marks), with_marks + CONTINUE


def rewriting(problem: Solved) -> Example:
    """A problem of one step is all one span, so its marks and its result are known."""
    return marked(problem.question), marked(problem.answer) + STOP


def rewriting_within(rng: random.Random, problem: Solved, host: str) -> Example:
    """The same in place of a number of another question. It teaches to rewrite what is marked and copy the rest."""
    number = rng.choice(list(_OPERAND.finditer(host)))
    before = host[: number.start()]
    after = host[number.end() :]
    return before + marked(problem.question) + after, before + marked(problem.answer) + after + CONTINUE


def answering(problem: Solved) -> Example:
    """From a question straight to its answer."""
    return problem.question, problem.answer + STOP


def with_other_numbers(rng: random.Random, with_marks: str, numbers: Sequence[str]) -> str:
    """The same shape and marks round other numbers, so that one finding makes many examples."""
    return _OPERAND.sub(lambda _: rng.choice(numbers), with_marks)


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


class SelfTaughtTrainer(TransformerTrainer):
    """`draw` gives all that it learns from."""

    def __init__(self, settings: FrtSettings, draw: Draw) -> None:
        super().__init__(settings)
        self.draw = draw
        self.found: list[str] = []
        self.operators = 2  # the most in a search so far
        self.unaided = 0.0  # the share of the latest search that needed no help

    def advance(self, step: int) -> str:
        searching = self.settings.marks != "none" and not self.settings.is_pretraining(step)
        if searching and step % SEARCH_EVERY == 0:
            self._search(random.Random(f"search {self.settings.seed} {step}"))
        note = super().advance(step)
        return f"{note}  {self.unaided:.0%} of up to {self.operators} operators solved" if self.found else note

    def _search(self, rng: random.Random) -> None:
        problems = self.draw(rng, self.operators, SEARCHED // 2)
        problems += self.draw(rng, rng.randint(2, self.operators), SEARCHED // 2)
        findings = search(self.model, problems)
        self.found += [text for text in findings.markings if len(text) <= _LONGEST_KEPT]
        del self.found[:-_KEPT]
        self.unaided = findings.unaided / SEARCHED
        if findings.solved >= PROMOTION * SEARCHED:
            self.operators = min(self.operators + 1, self.settings.max_operators)

    def make_batches(self, rng: random.Random, first_step: int) -> list[StepBatch]:
        return step_batches(self.model, self.examples(rng, first_step, POOL_STEPS * self.settings.batch_size), rng)

    def examples(self, rng: random.Random, step: int, count: int) -> list[Example]:
        made: list[Example] = []
        while len(made) < count:
            new = self._answers(rng, step, count) if self.settings.marks == "none" else self._steps(rng, count)
            made += [example for example in new if not is_held_out(strip_marks(example[0]))]
        return rng.sample(made, count)

    def _steps(self, rng: random.Random, count: int) -> list[Example]:
        """Rewriting is learned from problems of one step alone, and marking from those and from the search."""

        def draw(operators: int, share: float) -> list[Solved]:
            return self.draw(rng, operators, round(share * count))

        sizes = range(1, self.settings.max_operators)
        hosts = [problem.question for size in sizes for problem in self.draw(rng, size, _HOSTS)]
        numbers = _OPERAND.findall(" ".join(hosts))
        made = [rewriting_within(rng, inner, rng.choice(hosts)) for inner in draw(1, _WITHIN_A_QUESTION)]
        made += [marking(marked(problem.question)) for problem in draw(1, _WHOLE_MARKS)]
        for problem in draw(0, _BARE_NUMBERS):
            if problem.n_steps == 0:
                made.append(answering(problem))
            elif problem.n_steps == 1:
                made.append(marking(marked(problem.question)))
                made.append(rewriting(problem))
                made.append(rewriting_within(rng, problem, rng.choice(hosts)))
        if self.found:
            for with_marks in rng.choices(self.found, k=round(_FOUND_MARKS * count)):
                made.append(marking(with_other_numbers(rng, with_marks, numbers)))
        return made + [rewriting(problem) for problem in self.draw(rng, 1, count - len(made))]

    def _answers(self, rng: random.Random, step: int, count: int) -> list[Example]:
        """The control writes the answer at once. Half of its problems are single sums, as for the model itself."""
        problems = self.draw(rng, 1, count // 2)
        if not self.settings.is_pretraining(step):
            sizes = range(2, self.settings.max_operators + 1)
            for size in sizes:
                problems += self.draw(rng, size, count // 2 // len(sizes) + 1)
        return [answering(problem) for problem in problems]

    def state(self) -> Params:
        found = encode(self.found + [""] * (_KEPT - len(self.found)), _LONGEST_KEPT).astype(np.uint8)
        progress = np.array([self.operators, self.unaided])
        return {**super().state(), "search/found": found, "search/progress": progress}

    def restore(self, state: Params) -> None:
        super().restore(state)
        self.found = [text.rstrip(PAD) for text in decode(state["search/found"]) if text.rstrip(PAD)]
        self.operators = int(state["search/progress"][0])
        self.unaided = state["search/progress"][1].item()
