"""The Forced Recursive Transformer: trained on single steps, and run in a loop until it halts itself."""

import random
import re
from collections.abc import Callable, Sequence

from rnncount.core.arrays import Array
from rnncount.recursive.arithmetic.expressions import is_well_formed
from rnncount.recursive.arithmetic.teacher import NUMBER, count_operators
from rnncount.recursive.arithmetic.tokens import (
    CONTINUE,
    END,
    ID,
    OPEN_MARK,
    PAD,
    STOP,
    encode,
    encode_sources,
    strip_marks,
)
from rnncount.recursive.frt.data import Example, training_examples
from rnncount.recursive.model.decoding import in_model_order, rewrite
from rnncount.recursive.model.layers import Rng
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.outcome import Outcome
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.training import POOL_STEPS, TransformerTrainer

Batch = tuple[Array, Array]
Report = Callable[[float], None]
_SPARE_PASSES = 4


def make_batch(model: Transformer, examples: Sequence[Example]) -> Batch:
    sources, targets = (in_model_order(model, texts) for texts in zip(*examples))
    return encode_sources(sources), encode([target + END for target in targets])


def step_loss(model: Transformer, batch: Batch, rng: Rng = None) -> tuple[float, Callable[[], Array]]:
    """The mean cross-entropy of the target tokens, and its backward pass."""
    sources, targets = batch
    counted = targets != ID[PAD]
    return model.teacher_forced(Source(sources), targets, counted / counted.sum(), rng)


class FrtTrainer(TransformerTrainer[Batch]):
    def __init__(self, settings: FrtSettings) -> None:
        super().__init__(settings)
        self.settings = settings

    def make_batches(self, rng: random.Random, first_step: int) -> list[Batch]:
        size = self.settings.batch_size
        examples = training_examples(rng, self.settings, first_step, POOL_STEPS * size)
        examples.sort(key=lambda example: max(map(len, example)))
        batches = [make_batch(self.model, examples[start : start + size]) for start in range(0, len(examples), size)]
        rng.shuffle(batches)
        return batches

    def add_gradient(self, batch: Batch, rng: Rng) -> float:
        loss, backward = step_loss(self.model, batch, rng)
        backward()
        return loss


def run_loop(model: Transformer, expressions: Sequence[str], report: Report | None = None) -> list[Outcome]:
    """Feed the model its own output until it writes the stop flag. Nothing here does arithmetic.

    `report` hears the share of the work that is done, which goes with the square of the text that is left.
    """
    steps: list[list[str]] = [[] for _ in expressions]
    outcomes: dict[int, Outcome] = {}
    pending = dict(enumerate(expressions))
    limits = [2 * (count_operators(text) + text.count("(")) + _SPARE_PASSES for text in expressions]
    work = sum(len(text) ** 2 for text in expressions)
    while pending:
        if report:
            report(1 - sum(len(text) ** 2 for text in pending.values()) / work)
        distinct = list(dict.fromkeys(pending.values()))
        outputs = dict(zip(distinct, rewrite(model, distinct)))
        sources, pending = pending, {}
        for index, source in sources.items():
            output, answer, failure = outputs[source], None, None
            text, flag = (output[:-1], output[-1]) if output and output[-1] in (CONTINUE, STOP) else (output, None)
            if text is not None:
                steps[index].append(text)
            if text is None:
                failure = "it wrote on without an end token"
            elif flag is None or not is_well_formed(strip_marks(text)):
                failure = "it wrote nonsense"
            elif flag == STOP and re.fullmatch(NUMBER, strip_marks(text)):
                answer = int(strip_marks(text))
            elif flag == STOP:
                failure = "it halted before it reached a number"
            elif text in steps[index][:-1] or len(steps[index]) >= limits[index]:
                failure = "it looped without halting"
            else:
                pending[index] = strip_marks(text) if OPEN_MARK in source else text
                continue
            outcomes[index] = Outcome(answer, tuple(steps[index]), failure)
    return [outcomes[index] for index in range(len(expressions))]
