"""The WSRT's trainer."""

import random

from rnncount.recursive.model.layers import Rng
from rnncount.recursive.settings import WsrtSettings
from rnncount.recursive.training import POOL_STEPS, TransformerTrainer
from rnncount.recursive.wsrt.data import training_batch
from rnncount.recursive.wsrt.passes import Group, group_loss


class WsrtTrainer(TransformerTrainer[list[Group]]):
    def __init__(self, settings: WsrtSettings) -> None:
        super().__init__(settings)
        self.settings = settings

    def make_batches(self, rng: random.Random, first_step: int) -> list[list[Group]]:
        steps = range(first_step, first_step + POOL_STEPS)
        return [training_batch(rng, self.model, step / self.rounds) for step in steps]

    def add_gradient(self, batch: list[Group], rng: Rng) -> float:
        total = 0.0
        for group in batch:
            loss, backward = group_loss(self.model, group, len(group.sources) / self.settings.batch_size, rng)
            backward()
            total += loss
        return total
