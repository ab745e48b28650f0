"""What training the transformers has in common: AdamW, its schedule, checkpoints, and learning from single steps."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rnncount.core import runs
from rnncount.core.adam import Adam, clip_norm
from rnncount.core.arrays import Array, Params, stream
from rnncount.core.errors import DivergenceError
from rnncount.core.files import PathLike
from rnncount.core.memory import require_memory
from rnncount.recursive.model import transformer
from rnncount.recursive.model.decoding import in_model_order
from rnncount.recursive.model.layers import Rng
from rnncount.recursive.model.transformer import Source, Transformer, pass_bytes
from rnncount.recursive.settings import FrtSettings, TransformerSettings, WsrtSettings
from rnncount.recursive.tokens import END, ID, PAD, encode, encode_sources

POOL_STEPS = 32  # batches are made this many at a time, so that examples of like length can share one
_HISTORY_POINTS = 100
_COPIES_OF_WEIGHTS = 9  # the weights, their gradient, Adam's state and its temporaries
Example = tuple[str, str]  # source, target
StepBatch = tuple[Array, Array]  # their ids


def learning_rate(settings: TransformerSettings, step: int) -> float:
    """A linear rise, a plateau, and a linear fall to zero."""
    rise = (step + 1) / max(settings.warmup_steps, 1)
    fall = (settings.steps - step) / max(settings.decay_share * settings.steps, 1)
    return settings.learning_rate * min(rise, 1, fall)


def training_bytes(settings: FrtSettings | WsrtSettings) -> float:
    """The weights, and all that the forward passes over the longest batch keep for their backward passes."""
    if isinstance(settings, WsrtSettings):
        question = (settings.max_operators + 1) * (0.7 * settings.max_digits + 4)
        passes = {"one": 1, "exact": settings.max_operators, "range": 2 * settings.max_operators}[settings.passes]
        soft = settings.soft_length + 1
        example = pass_bytes(settings, question, soft) + (passes - 1) * pass_bytes(settings, soft, soft)
    else:
        text = max(3 * settings.trained_digits, 5 * settings.max_operators) + 10
        example = pass_bytes(settings, text, text)
    attention = 4 * settings.width**2
    layer = attention + 2 * settings.width * settings.feed_forward
    n_weights = settings.encoder_layers * layer + settings.decoder_layers * (layer + attention)
    return transformer.FLOAT_BYTES * _COPIES_OF_WEIGHTS * n_weights + settings.batch_size * example


class TransformerTrainer(ABC):
    """One round is one optimiser step. The last weights are the result: no checkpoint is ever chosen."""

    def __init__(self, settings: Any) -> None:
        require_memory(training_bytes(settings), f"training this transformer on batches of {settings.batch_size}")
        self.settings = settings
        self.model = Transformer(settings)
        self.rounds = settings.steps
        self.adam = Adam(
            self.model.parameters.theta, settings.beta1, settings.beta2, weight_decay=settings.weight_decay
        )
        self.points = min(_HISTORY_POINTS, settings.steps)
        self.loss_sums = np.zeros(self.points)
        self.loss_counts = np.zeros(self.points)
        self.pool: tuple[int, list] = (-1, [])
        # Freeing one large block makes glibc keep the memory of later steps, instead of faulting it in each time.
        np.empty(2**25 - 2**16, np.uint8)

    @abstractmethod
    def make_batches(self, rng: random.Random, first_step: int) -> list:
        """The batches of POOL_STEPS steps."""

    def add_gradient(self, batch: Any, rng: Rng) -> float:
        """Add the gradient of the batch's loss to the model's, and return the loss. Here a batch holds single steps."""
        loss, backward = step_loss(self.model, batch, rng)
        backward()
        return loss

    def learn(self, batch: Any, rate: float, rng: Rng) -> float:
        gradient = self.model.parameters.gradient
        gradient.fill(0)
        loss = self.add_gradient(batch, rng)
        clip_norm(gradient, self.settings.clip_norm)
        self.adam.step(gradient, rate)
        return loss

    def advance(self, step: int) -> str:
        settings = self.settings
        first = step - step % POOL_STEPS
        if self.pool[0] != first:
            self.pool = (first, self.make_batches(random.Random(f"train {settings.seed} {first}"), first))
        batch = self.pool[1][step - first]
        loss = self.learn(batch, learning_rate(settings, step), stream(settings.seed, "dropout", step))
        if not (math.isfinite(loss) and self.adam.is_finite()):
            raise DivergenceError(f"training diverged at step {step + 1}/{self.rounds}")
        point = step * self.points // self.rounds
        self.loss_sums[point] += loss
        self.loss_counts[point] += 1
        return f"step {step + 1}/{self.rounds}  loss {self.loss_sums[point] / self.loss_counts[point]:.5f}"

    def work_done(self, rounds: int) -> float:
        return rounds

    def meta(self) -> dict[str, Any]:
        return transformer.describe(self.model)

    def state(self) -> Params:
        history = {"history/loss_sums": self.loss_sums, "history/loss_counts": self.loss_counts}
        return {**self.model.parameters.values, **self.adam.state(), **history}

    def restore(self, state: Params) -> None:
        for name, array in self.state().items():  # the weights and the history are the trainer's own arrays
            array[...] = state[name]
        self.adam.restore(state)

    def train(
        self, out: PathLike | None = None, resume: bool = False, overwrite: bool = False, progress: bool = False
    ) -> Transformer:
        with runs.folder_of_run(out, resume, overwrite) as folder:
            runs.run(self, folder, resume, progress)
            self.model.provenance = {"losses": [float(f"{x:.4g}") for x in self.loss_sums / self.loss_counts]}
            runs.save_model(folder, lambda path: transformer.save_transformer(self.model, path))
        return self.model


def make_batch(model: Transformer, examples: Sequence[Example]) -> StepBatch:
    sources, targets = (in_model_order(model, texts) for texts in zip(*examples))
    return encode_sources(sources), encode([target + END for target in targets])


def step_loss(model: Transformer, batch: StepBatch, rng: Rng = None) -> tuple[float, Callable[[], Array]]:
    """The mean cross-entropy of the target tokens, and its backward pass."""
    sources, targets = batch
    counted = targets != ID[PAD]
    return model.teacher_forced(Source(sources), targets, counted / counted.sum(), rng)


def step_batches(model: Transformer, examples: list[Example], rng: random.Random) -> list[StepBatch]:
    """Batches of examples of like length, in random order."""
    size = model.settings.batch_size
    examples = sorted(examples, key=lambda example: max(map(len, example)))
    batches = [make_batch(model, examples[start : start + size]) for start in range(0, len(examples), size)]
    rng.shuffle(batches)
    return batches
