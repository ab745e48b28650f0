"""The Forced Recursive Transformer's trainer, whose single steps come from the teacher."""

import random

from rnncount.recursive.frt.data import training_examples
from rnncount.recursive.frt.steps import Example, StepTrainer


class FrtTrainer(StepTrainer):
    def examples(self, rng: random.Random, step: int, count: int) -> list[Example]:
        return training_examples(rng, self.settings, step, count)
