"""The Forced Recursive Transformer's training examples, which are the teacher's single steps, and its trainer."""

import random

from rnncount.recursive import problems
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.teacher import reductions, steps_of_reduction
from rnncount.recursive.tokens import strip_marks
from rnncount.recursive.trainer import POOL_STEPS, Example, StepBatch, TransformerTrainer, step_batches

_MIXTURE = {
    "a sum beside a number": 0.20,
    "a sum alone": 0.52,
    "a bare number": 0.01,
    "shaped like DeepMind's": 0.11,
    "a tree of short numbers": 0.145,
    "a tree of long numbers": 0.015,
}


def corrupt_steps(rng: random.Random, expression: str, marks: str, keep_final: float = 1.0) -> list[Example]:
    """Step corruption: the final reduction and up to two others, skewed towards the first and longest.

    Keeping every step would flood the data with short expressions.
    """
    stages = reductions(expression)[:-1] or [expression]
    chosen = {int((len(stages) - 1) * rng.random() ** 2) for _ in range(2)}
    if rng.random() < keep_final:
        chosen.add(len(stages) - 1)
    return [step for index in sorted(chosen) for step in steps_of_reduction(stages[index], marks)]


def _paper_examples(rng: random.Random, settings: FrtSettings, pretraining: bool) -> list[Example]:
    # A multi-step problem gives nearly three reductions, so two single sums in five make a fifth of the data.
    if not pretraining and rng.random() < settings.long_share:
        return corrupt_steps(rng, problems.extra_long(rng), settings.marks)
    if pretraining or rng.random() < 0.4:
        return steps_of_reduction(problems.simple_sum(rng, settings.max_digits), settings.marks)
    operators = rng.randint(min(3, settings.max_operators), settings.max_operators)
    return corrupt_steps(rng, problems.multi_step(rng, operators), settings.marks)


def _single_sum(rng: random.Random, settings: FrtSettings, beside_a_number: bool) -> list[Example]:
    digits = settings.max_digits
    pair = problems.hard_sum(rng, min(digits, rng.choice((4, 10, 10, digits))))
    if beside_a_number and settings.max_operators > 1:
        neighbour = problems.random_tree(rng, 0, rng.choice((2, 2, digits)))
        pair = rng.choice(("{0}{1}{2}", "({0}){1}{2}", "{2}{1}({0})")).format(pair, rng.choice("+-"), neighbour)
    steps = steps_of_reduction(pair, settings.marks)
    return steps if rng.random() < 0.12 else steps[-1:]  # marking a lone pair is soon learned


def _mixed_examples(rng: random.Random, settings: FrtSettings) -> list[Example]:
    most = settings.max_operators
    digits = settings.max_digits
    match problems.draw_kind(rng, _MIXTURE):
        case "a sum beside a number":
            return _single_sum(rng, settings, beside_a_number=True)
        case "a sum alone":
            return _single_sum(rng, settings, beside_a_number=False)
        case "a bare number":
            expression = problems.random_tree(rng, 0, digits, redundant=0.4)
        case "shaped like DeepMind's":
            expression = problems.multi_step(rng, rng.randint((most + 1) // 2, most))
        case "a tree of short numbers":
            operators = max(rng.randint(1, most), rng.randint(1, most))
            negative = rng.choice((0.0, 0.3, 0.5, 0.9))
            redundant = rng.choice((0.0, 0.0, 0.05, 0.25))
            longest = min(digits, rng.choice((1, 2, 3, 5)))
            expression = problems.random_tree(rng, operators, longest, negative, redundant)
        case "a tree of long numbers":
            operators = rng.randint(1, most)
            longest = max(1, min(digits, 3 * digits // (operators + 1)))
            expression = problems.random_tree(rng, operators, longest)
    return corrupt_steps(rng, expression, settings.marks, keep_final=0.1)


def training_examples(rng: random.Random, settings: FrtSettings, step: int, count: int) -> list[Example]:
    """`count` examples for the given point of training, none of them a held-out expression."""
    examples: list[Example] = []
    while len(examples) < count:
        if settings.data == "mixed":
            new = _mixed_examples(rng, settings)
        else:
            new = _paper_examples(rng, settings, settings.is_pretraining(step))
        examples += [example for example in new if not problems.is_held_out(strip_marks(example[0]))]
    return examples[:count]


class FrtTrainer(TransformerTrainer):
    def make_batches(self, rng: random.Random, first_step: int) -> list[StepBatch]:
        examples = training_examples(rng, self.settings, first_step, POOL_STEPS * self.settings.batch_size)
        return step_batches(self.model, examples, rng)
