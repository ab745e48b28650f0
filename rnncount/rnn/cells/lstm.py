"""Long short-term memory (Hochreiter and Schmidhuber, 1997), with a forget gate (Gers et al., 2000)."""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.activations import sigmoid
from rnncount.rnn.cells.cell import Cell, Step, Stretch, affine, checked_neurons, lasting_biases, uniform_weights
from rnncount.rnn.cells.stepper import Stepper, TwinStepper
from rnncount.rnn.fast.gated import LSTMTwin, run_twin


class LSTM(Cell):
    """Long short-term memory, as PyTorch's `nn.LSTM`. Its state is [h, c], (B, 2·N), and its output is h.

        [a_i, a_f, a_g, a_o] = W_ih·u + b_ih + W_hh·h + b_hh
        i, f, o = σ(a_i), σ(a_f), σ(a_o)       the input, forget and output gates
        g = tanh(a_g)                          the candidate
        c ← f·c + i·g
        h ← o·tanh(c)

    >>> LSTM(4).n_state
    8
    """

    def __init__(self, n_neurons: int, *, bias: bool = True) -> None:
        self.n_neurons = self.n_out = checked_neurons(n_neurons)
        self.n_state = 2 * self.n_neurons
        self.bias = bool(bias)

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        N = self.n_neurons
        p = uniform_weights(rng, 4, N, n_inputs, self.bias)
        if self.bias:
            lasting = lasting_biases(rng, N)
            p["b_hh"][N : 2 * N] += lasting  # the forget gate keeps more,
            p["b_hh"][:N] -= lasting  # and the input gate lets as much less in
        return p

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        h_before, c_before = np.split(state, 2, axis=1)
        from_u, back_to_u = affine(p, "W_ih", "b_ih", u)
        from_h, back_to_h = affine(p, "W_hh", "b_hh", h_before)
        a_i, a_f, a_g, a_o = np.split(from_u + from_h, 4, axis=1)
        i = sigmoid(a_i)
        f = sigmoid(a_f)
        g = np.tanh(a_g)
        o = sigmoid(a_o)
        c = f * c_before + i * g
        tanh_c = np.tanh(c)
        h = o * tanh_c

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_h_later, d_c_later = np.split(d_state, 2, axis=1)
            d_h = d_h_later + d_out  # h fed the next step and the readout
            d_c = d_c_later + d_h * o * (1 - tanh_c**2)  # c fed the next step and h
            d_a_i = d_c * g * i * (1 - i)
            d_a_f = d_c * c_before * f * (1 - f)
            d_a_g = d_c * i * (1 - g**2)
            d_a_o = d_h * tanh_c * o * (1 - o)
            d_a = np.hstack([d_a_i, d_a_f, d_a_g, d_a_o])
            d_h_before = back_to_h(d_a, grads)
            d_c_before = d_c * f  # no matrix and no slope lies on this path, so the adjoint lasts
            return np.hstack([d_h_before, d_c_before]), back_to_u(d_a, grads)

        return np.hstack([h, c]), h, back

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        return run_twin(LSTMTwin, p, state, u, with_d_u)

    def stepper(self, p: Params, state: Array, tokens: bool) -> Stepper:
        return TwinStepper(LSTMTwin, p, state, tokens)
