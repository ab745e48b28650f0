"""Questions with their answers and numbers of steps, but no working."""

import random
from dataclasses import dataclass, replace

from rnncount.recursive.arithmetic import problems
from rnncount.recursive.arithmetic.solved import Solved
from rnncount.recursive.arithmetic.teacher import reductions


@dataclass(frozen=True)
class Worksheets:
    max_digits: int
    shuffled: bool = False  # the control: each problem gets another's answer

    def draw(self, rng: random.Random, operators: int, count: int) -> list[Solved]:
        drawn: list[Solved] = []
        while len(drawn) < count:
            question = self._question(rng, operators)
            if not self.is_held_out(question):
                stages = reductions(question)
                drawn.append(Solved(question, stages[-1], len(stages) - 1))
        if not self.shuffled:
            return drawn
        answers = [problem.answer for problem in drawn]
        rng.shuffle(answers)
        return [replace(problem, answer=answer) for problem, answer in zip(drawn, answers)]

    def is_held_out(self, text: str) -> bool:
        return problems.is_held_out(text)

    def _question(self, rng: random.Random, operators: int) -> str:
        digits = min(self.max_digits, rng.choice((3, 4, 5, self.max_digits)))
        if operators == 0:
            return problems.random_tree(rng, 0, digits, redundant=0.4)
        if operators == 1:
            return rng.choice(("{}", "({})")).format(problems.hard_sum(rng, digits))
        if rng.random() < 0.5:
            return problems.multi_step(rng, operators)
        negative = rng.choice((0.0, 0.3, 0.5, 0.9))
        redundant = rng.choice((0.0, 0.0, 0.0, 0.1))
        return problems.random_tree(rng, operators, rng.randint(1, min(digits, 3)), negative, redundant)
