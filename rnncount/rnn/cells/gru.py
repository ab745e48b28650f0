"""The gated recurrent unit (Cho et al., 2014)."""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.activations import sigmoid
from rnncount.rnn.cells.cell import Cell, Step, Stretch, affine, checked_neurons, lasting_biases, uniform_weights
from rnncount.rnn.cells.stepper import Stepper, TwinStepper
from rnncount.rnn.fast.gated import GRUTwin, run_twin


class GRU(Cell):
    """The gated recurrent unit, as PyTorch's `nn.GRU`. Its state and its output are both h, (B, N).

        [u_r, u_z, u_n] = W_ih·u + b_ih        [h_r, h_z, h_n] = W_hh·h + b_hh
        r = σ(u_r + h_r)                       the reset gate
        z = σ(u_z + h_z)                       the update gate
        n = tanh(u_n + r·h_n)                  the candidate
        h ← z·h + (1 − z)·n

    >>> GRU(4).init(np.random.default_rng(0), n_inputs=2)["W_hh"].shape
    (12, 4)
    """

    def __init__(self, n_neurons: int, *, bias: bool = True) -> None:
        self.n_neurons = self.n_state = self.n_out = checked_neurons(n_neurons)
        self.bias = bool(bias)

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        N = self.n_neurons
        p = uniform_weights(rng, 3, N, n_inputs, self.bias)
        if self.bias:
            p["b_hh"][N : 2 * N] += lasting_biases(rng, N)  # the update gate
        return p

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        from_u, back_to_u = affine(p, "W_ih", "b_ih", u)
        from_h, back_to_h = affine(p, "W_hh", "b_hh", state)
        u_r, u_z, u_n = np.split(from_u, 3, axis=1)
        h_r, h_z, h_n = np.split(from_h, 3, axis=1)
        r = sigmoid(u_r + h_r)
        z = sigmoid(u_z + h_z)
        n = np.tanh(u_n + r * h_n)
        h = z * state + (1 - z) * n

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_h = d_state + d_out
            # The adjoints of what went into the tanh and the two sigmoids.
            into_n = d_h * (1 - z) * (1 - n**2)
            into_z = d_h * (state - n) * z * (1 - z)
            into_r = into_n * h_n * r * (1 - r)
            d_u = back_to_u(np.hstack([into_r, into_z, into_n]), grads)
            through_gates = back_to_h(np.hstack([into_r, into_z, into_n * r]), grads)
            return d_h * z + through_gates, d_u

        return h, h, back

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        return run_twin(GRUTwin, p, state, u, with_d_u)

    def stepper(self, p: Params, state: Array, tokens: bool) -> Stepper:
        return TwinStepper(GRUTwin, p, state, tokens)
