"""Learning with each neuron's inhibition held in proportion to its excitation.

A gain that merely multiplied the inhibitory weights would hold nothing: learning would divide them by it again. So
what is held is the ratio itself. After every step, each row of W obeys

    Σ |inhibitory weights| = gain · Σ excitatory weights

Inhibitory weights are negative, so this is c·W[i] = 0, where c is the gain for an excitatory neuron and 1 otherwise.
"""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.counting.settings import Settings
from rnncount.rnn.constraints import Optimiser


class HeldGain(Optimiser):
    """Adam, kept on the weights that have the ratio `settings.inhibitory_gain`."""

    def __init__(self, start: Params, lower: Params, upper: Params, settings: Settings) -> None:
        super().__init__(start, lower, upper, settings)
        self.W = self.weights["W"]
        self.gain = settings.inhibitory_gain
        E = settings.n_excitatory
        self.excitatory = self.W[:, :E]
        self.inhibitory = self.W[:, E:]
        self.c = np.where(np.arange(len(self.W)) < E, self.gain, 1).astype(self.W.dtype)
        frozen = (lower["W"] == upper["W"]) & (self.W != 0)
        require(not frozen.any(), "inhibitory_gain rescales W at every step, so no part of W can be frozen")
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
