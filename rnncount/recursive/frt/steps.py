"""Learning single steps, whoever made them: examples as batches, and their loss."""

import random
from abc import abstractmethod
from collections.abc import Callable, Sequence

from rnncount.core.arrays import Array
from rnncount.recursive.arithmetic.tokens import END, ID, PAD, encode, encode_sources
from rnncount.recursive.model.decoding import in_model_order
from rnncount.recursive.model.layers import Rng
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.training import POOL_STEPS, TransformerTrainer

Example = tuple[str, str]  # source, target
Batch = tuple[Array, Array]


def make_batch(model: Transformer, examples: Sequence[Example]) -> Batch:
    sources, targets = (in_model_order(model, texts) for texts in zip(*examples))
    return encode_sources(sources), encode([target + END for target in targets])


def step_loss(model: Transformer, batch: Batch, rng: Rng = None) -> tuple[float, Callable[[], Array]]:
    """The mean cross-entropy of the target tokens, and its backward pass."""
    sources, targets = batch
    counted = targets != ID[PAD]
    return model.teacher_forced(Source(sources), targets, counted / counted.sum(), rng)


class StepTrainer(TransformerTrainer[Batch]):
    def __init__(self, settings: FrtSettings) -> None:
        super().__init__(settings)
        self.settings = settings

    @abstractmethod
    def examples(self, rng: random.Random, step: int, count: int) -> list[Example]:
        """`count` examples for this point of training."""

    def make_batches(self, rng: random.Random, first_step: int) -> list[Batch]:
        size = self.settings.batch_size
        examples = self.examples(rng, first_step, POOL_STEPS * size)
        examples.sort(key=lambda example: max(map(len, example)))
        batches = [make_batch(self.model, examples[start : start + size]) for start in range(0, len(examples), size)]
        rng.shuffle(batches)
        return batches

    def add_gradient(self, batch: Batch, rng: Rng) -> float:
        loss, backward = step_loss(self.model, batch, rng)
        backward()
        return loss
