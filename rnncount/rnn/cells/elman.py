"""The plain RNN."""

from functools import partial

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.settings import require_known
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.cells.cell import Cell, Step, Stretch, affine, checked_neurons, uniform_weights
from rnncount.rnn.cells.stepper import Stepper, TwinStepper
from rnncount.rnn.fast.gated import ElmanTwin, run_twin


class Elman(Cell):
    """The plain RNN, as PyTorch's `nn.RNN`. Its state and its output are both h, (B, N).

        h ← f(W_ih·u + b_ih + W_hh·h + b_hh)

    >>> list(Elman(4).init(np.random.default_rng(0), n_inputs=2))
    ['W_ih', 'W_hh', 'b_ih', 'b_hh']
    """

    def __init__(self, n_neurons: int, activation: str = "tanh", *, bias: bool = True) -> None:
        require_known("activation", activation, ACTIVATIONS)
        self.n_neurons = self.n_state = self.n_out = checked_neurons(n_neurons)
        self.activation = activation
        self.bias = bool(bias)

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        return uniform_weights(rng, 1, self.n_neurons, n_inputs, self.bias)

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation = ACTIVATIONS[self.activation]
        from_u, back_to_u = affine(p, "W_ih", "b_ih", u)
        from_h, back_to_h = affine(p, "W_hh", "b_hh", state)
        drive = from_u + from_h
        h = activation.f(drive)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_h = d_state + d_out  # h fed both the next step and the readout
            d_drive = d_h * activation.slope(drive)
            return back_to_h(d_drive, grads), back_to_u(d_drive, grads)

        return h, h, back

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        return run_twin(partial(ElmanTwin, activation=self.activation), p, state, u, with_d_u)

    def stepper(self, p: Params, state: Array, tokens: bool) -> Stepper:
        return TwinStepper(partial(ElmanTwin, activation=self.activation), p, state, tokens)
