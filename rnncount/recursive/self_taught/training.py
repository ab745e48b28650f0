"""Learning the loop from questions, answers and numbers of steps. docs/self-taught.md describes the method."""

import random

import numpy as np

from rnncount.core.arrays import Params
from rnncount.recursive.arithmetic.solved import ProblemSource, Solved
from rnncount.recursive.arithmetic.tokens import PAD, decode, encode, strip_marks
from rnncount.recursive.frt.steps import Example, StepTrainer
from rnncount.recursive.self_taught import examples
from rnncount.recursive.self_taught.search import search
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.training import POOL_STEPS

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


class SelfTaughtTrainer(StepTrainer):
    """`source` is all that it learns from."""

    def __init__(self, settings: FrtSettings, source: ProblemSource) -> None:
        super().__init__(settings)
        self.source = source
        self.found: list[str] = []
        self.operators = 2  # the most in a search so far
        self.unaided = 0.0  # the share of the latest search that needed no help

    def advance(self, round_index: int) -> str:
        if round_index % SEARCH_EVERY == 0 and self.settings.marks != "none" and not self._pretraining(round_index):
            self._search(random.Random(f"search {self.settings.seed} {round_index}"))
        note = super().advance(round_index)
        return f"{note}  {self.unaided:.0%} of up to {self.operators} operators solved" if self.found else note

    def _pretraining(self, step: int) -> bool:
        return step < self.settings.pretrain_share * self.settings.steps

    def _search(self, rng: random.Random) -> None:
        problems = self.source.draw(rng, self.operators, SEARCHED // 2)
        problems += self.source.draw(rng, rng.randint(2, self.operators), SEARCHED // 2)
        findings = search(self.model, problems)
        self.found += [text for text in findings.markings if len(text) <= _LONGEST_KEPT]
        del self.found[:-_KEPT]
        self.unaided = findings.unaided / SEARCHED
        if findings.solved >= PROMOTION * SEARCHED:
            self.operators = min(self.operators + 1, self.settings.max_operators)

    def examples(self, rng: random.Random, step: int, count: int) -> list[Example]:
        made: list[Example] = []
        while len(made) < count:
            new = self._answers(rng, step, count) if self.settings.marks == "none" else self._steps(rng, count)
            made += [example for example in new if not self.source.is_held_out(strip_marks(example[0]))]
        return rng.sample(made, count)

    def _steps(self, rng: random.Random, count: int) -> list[Example]:
        """Rewriting is learned from problems of one step alone, and marking from those and from the search."""

        def draw(operators: int, share: float) -> list[Solved]:
            return self.source.draw(rng, operators, round(share * count))

        sizes = range(1, self.settings.max_operators)
        hosts = [problem.question for size in sizes for problem in self.source.draw(rng, size, _HOSTS)]
        numbers = examples.operands(hosts)
        made = [examples.rewriting_within(rng, inner, rng.choice(hosts)) for inner in draw(1, _WITHIN_A_QUESTION)]
        made += [examples.marking(examples.marked(problem.question)) for problem in draw(1, _WHOLE_MARKS)]
        for problem in draw(0, _BARE_NUMBERS):
            if problem.n_steps == 0:
                made.append(examples.answering(problem))
            elif problem.n_steps == 1:
                made.append(examples.marking(examples.marked(problem.question)))
                made.append(examples.rewriting(problem))
                made.append(examples.rewriting_within(rng, problem, rng.choice(hosts)))
        if self.found:
            for with_marks in rng.choices(self.found, k=round(_FOUND_MARKS * count)):
                made.append(examples.marking(examples.with_other_numbers(rng, with_marks, numbers)))
        return made + [examples.rewriting(problem) for problem in self.source.draw(rng, 1, count - len(made))]

    def _answers(self, rng: random.Random, step: int, count: int) -> list[Example]:
        """The control writes the answer at once. Half of its problems are single sums, as for the model itself."""
        problems = self.source.draw(rng, 1, count // 2)
        if not self._pretraining(step):
            sizes = range(2, self.settings.max_operators + 1)
            for size in sizes:
                problems += self.source.draw(rng, size, count // 2 // len(sizes) + 1)
        return [examples.answering(problem) for problem in problems]

    def state(self) -> Params:
        found = encode(self.found + [""] * (_KEPT - len(self.found)), _LONGEST_KEPT).astype(np.uint8)
        progress = np.array([self.operators, self.unaided])
        return {**super().state(), "search/found": found, "search/progress": progress}

    def restore(self, state: Params) -> None:
        super().restore(state)
        self.found = [text.rstrip(PAD) for text in decode(state["search/found"]) if text.rstrip(PAD)]
        self.operators = int(state["search/progress"][0])
        self.unaided = float(state["search/progress"][1])
