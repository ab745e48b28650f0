"""What the counting task hands to the trainer: its trials, and for two variants a loss or an optimiser of its own."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.counting.task import counting_task
from rnncount.rnn.checks import steps_in
from rnncount.rnn.losses import squared_error
from rnncount.rnn.optimiser import Optimiser
from rnncount.rnn.plan import Material
from rnncount.settings import Counting


def material(task: Counting, cell: Any, dt_ms: float, train_dt_ms: float, seed: int) -> Material:
    """The task at the network's time step, and at that of the gradients if there is one."""
    optimiser: Any = Optimiser
    if task.inhibitory_gain:
        require(
            getattr(cell, "dale", False), "inhibitory_gain needs Dale's law, which tells excitation from inhibition"
        )
        require(0 < cell.n_excitatory < cell.n_neurons, "inhibitory_gain needs neurons of both kinds")
        optimiser = partial(HeldGain, task.inhibitory_gain, cell.n_excitatory)
    return Material(
        counting_task(task, dt_ms, seed),
        {"task": "counting"},
        counting_task(task, train_dt_ms, seed) if train_dt_ms else None,
        loss=speed_loss(task, dt_ms),
        coarse_loss=speed_loss(task, train_dt_ms or dt_ms),
        optimiser=optimiser,
    )


def speed_loss(task: Counting, dt_ms: float) -> "SpeedLoss | None":
    return SpeedLoss(task.speed_weight, steps_in("count_ms", task.count_ms, dt_ms)) if task.speed_weight else None


def practice(taught: dict[str, Any]) -> dict[str, Any]:
    """The settings for `practice_epochs` more epochs on the same problems, with the answer as the target throughout.

    The step size stays constant, so a short practice is the beginning of a longer one.
    """
    changes = {"target_shape": "answer", "practice_epochs": 0, "cosine_decay": False, "keep": "last"}
    return {**taught, **changes, "stages": taught["stages"][-1:], "epochs": taught["practice_epochs"]}


@dataclass(frozen=True)
class SpeedLoss:
    """The squared error of y, plus `weight` times that of its speed between steps whose mask is 1.

    It asks for the taught pace at every moment, and not only on average.
    Speed is in counts per the time of one count, so the loss means the same at any time step.
    """

    weight: float
    steps_per_count: int

    def __call__(self, y: Array, target: Array, mask: Array | None) -> tuple[float, Array]:
        value, dL_dy = squared_error(y, target, mask)
        speed_error = self.steps_per_count * np.diff(y - target, axis=0)
        if mask is not None:
            speed_error *= (mask[1:] == 1) & (mask[:-1] == 1)
        weight = self.weight / (y.size if mask is None else float(mask.sum(dtype=np.float64)) or 1)
        value += weight * float(np.sum(speed_error**2))

        # Each speed reads the y after it with a plus, and the y before it with a minus.
        dL_dchange = 2 * weight * self.steps_per_count * speed_error
        dL_dy[1:] += dL_dchange
        dL_dy[:-1] -= dL_dchange
        return value, dL_dy


class HeldGain(Optimiser):
    """Adam, with each neuron's inhibition held in proportion to its excitation.

    A gain that merely multiplied the inhibitory weights would hold nothing: learning would divide them by it again. So
    after every step, each row of W obeys Σ |inhibitory weights| = gain · Σ excitatory weights. That is c·W[i] = 0,
    where c is the gain for an excitatory neuron and 1 otherwise.
    """

    def __init__(self, gain: float, E: int, start: Params, lower: Params, upper: Params, settings: Any) -> None:
        super().__init__(start, lower, upper, settings)
        self.W = self.weights["W"]
        self.gain = gain
        self.excitatory = self.W[:, :E]
        self.inhibitory = self.W[:, E:]
        self.c = np.where(np.arange(len(self.W)) < E, self.gain, 1).astype(self.W.dtype)
        frozen = (lower["W"] == upper["W"]) & (self.W != 0)
        require(not frozen.any(), "inhibitory_gain rescales W at every step, so W cannot be frozen, even in part")
        self.hold()

    def step(self, grads: Params, learning_rate: float) -> None:
        super().step({**grads, "W": self.through_hold(grads["W"])}, learning_rate)
        self.hold()

    def hold(self) -> None:
        """Scale each row's inhibitory weights to the ratio. A row that lacks one sign of input loses the other too."""
        wanted = self.gain * self.excitatory.sum(axis=1, keepdims=True)
        have = -self.inhibitory.sum(axis=1, keepdims=True)
        self.inhibitory *= np.divide(wanted, have, out=np.zeros_like(have), where=have > 0)
        self.excitatory *= have > 0

    def through_hold(self, dL_dW: Array) -> Array:
        """The gradient through `hold`, where the ratio already holds.

        More excitation brings more inhibition with it, and one inhibitory weight can grow only at the others' cost.
        """
        E = self.excitatory.shape[1]
        total = self.inhibitory.sum(axis=1, keepdims=True)
        shares = np.divide(self.inhibitory, total, out=np.zeros_like(self.inhibitory), where=total < 0)
        dL_dtotal = (dL_dW[:, E:] * shares).sum(axis=1, keepdims=True)
        return dL_dW - dL_dtotal * self.c
