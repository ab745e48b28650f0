"""The recurrent cells with the choices that Keras gives: any activation f, any gate σ, and where a GRU's reset acts."""

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.settings import require_known
from rnncount.rnn.activations import LAYER_ACTIVATIONS
from rnncount.rnn.cells.cell import Step, affine
from rnncount.rnn.cells.elman import Elman
from rnncount.rnn.cells.gru import GRU
from rnncount.rnn.cells.lstm import LSTM


class KerasRNN(Elman):
    """`Elman`, with one of the activations for which that has no twin, such as "elu".

    >>> KerasRNN(4, "elu")
    KerasRNN(4)
    """

    def __init__(self, n_neurons: int, activation: str = "tanh", *, bias: bool = True) -> None:
        super().__init__(n_neurons, bias=bias)
        require_known("activation", activation, LAYER_ACTIVATIONS)
        self.activation = activation

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation = LAYER_ACTIVATIONS[self.activation]
        from_u, back_to_u = affine(p, "W_ih", "b_ih", u)
        from_h, back_to_h = affine(p, "W_hh", "b_hh", state)
        h = activation.f(from_u + from_h)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_drive = (d_state + d_out) * activation.slope(from_u + from_h)
            return back_to_h(d_drive, grads), back_to_u(d_drive, grads)

        return h, h, back


class KerasLSTM(LSTM):
    """`LSTM`, with `activation` for each tanh and `gate` for each σ.

    >>> KerasLSTM(4, "relu")
    KerasLSTM(4)
    """

    def __init__(self, n_neurons: int, activation: str = "tanh", gate: str = "sigmoid", *, bias: bool = True) -> None:
        super().__init__(n_neurons, bias=bias)
        require_known("activation", activation, LAYER_ACTIVATIONS)
        require_known("activation", gate, LAYER_ACTIVATIONS)
        self.activation, self.gate = activation, gate

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation, gate = LAYER_ACTIVATIONS[self.activation], LAYER_ACTIVATIONS[self.gate]
        h_before, c_before = np.split(state, 2, axis=1)
        from_u, back_to_u = affine(p, "W_ih", "b_ih", u)
        from_h, back_to_h = affine(p, "W_hh", "b_hh", h_before)
        a_i, a_f, a_g, a_o = np.split(from_u + from_h, 4, axis=1)
        i, f, g, o = gate.f(a_i), gate.f(a_f), activation.f(a_g), gate.f(a_o)
        c = f * c_before + i * g
        h = o * activation.f(c)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_h_later, d_c_later = np.split(d_state, 2, axis=1)
            d_h = d_h_later + d_out
            d_c = d_c_later + d_h * o * activation.slope(c)
            d_a_i = d_c * g * gate.slope(a_i)
            d_a_f = d_c * c_before * gate.slope(a_f)
            d_a_g = d_c * i * activation.slope(a_g)
            d_a_o = d_h * activation.f(c) * gate.slope(a_o)
            d_a = np.hstack([d_a_i, d_a_f, d_a_g, d_a_o])
            return np.hstack([back_to_h(d_a, grads), d_c * f]), back_to_u(d_a, grads)

        return np.hstack([h, c]), h, back


class KerasGRU(GRU):
    """`GRU`, with `activation` for its tanh and `gate` for each σ.

    If `reset_after` is false, the reset gate acts before the product, as in Cho et al.: n = f(u_n + W_hn·(r·h) + b_hn).

    >>> KerasGRU(4, gate="hard_sigmoid", reset_after=False)
    KerasGRU(4)
    """

    def __init__(
        self,
        n_neurons: int,
        activation: str = "tanh",
        gate: str = "sigmoid",
        reset_after: bool = True,
        bias: bool = True,
    ) -> None:
        super().__init__(n_neurons, bias=bias)
        require_known("activation", activation, LAYER_ACTIVATIONS)
        require_known("activation", gate, LAYER_ACTIVATIONS)
        self.activation, self.gate, self.reset_after = activation, gate, bool(reset_after)

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        activation, gate = LAYER_ACTIVATIONS[self.activation], LAYER_ACTIVATIONS[self.gate]
        from_u, back_to_u = affine(p, "W_ih", "b_ih", u)
        u_r, u_z, u_n = np.split(from_u, 3, axis=1)
        h_r, back_of_r = affine(_block(p, 0), "W_hh", "b_hh", state)
        h_z, back_of_z = affine(_block(p, 1), "W_hh", "b_hh", state)
        r = gate.f(u_r + h_r)
        z = gate.f(u_z + h_z)
        before, after = (1, r) if self.reset_after else (r, 1)
        h_n, back_of_n = affine(_block(p, 2), "W_hh", "b_hh", before * state)
        a_n = u_n + after * h_n
        n = activation.f(a_n)
        h = z * state + (1 - z) * n

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_h = d_state + d_out
            into_n = d_h * (1 - z) * activation.slope(a_n)
            into_z = d_h * (state - n) * gate.slope(u_z + h_z)
            d_reset_state = back_of_n(after * into_n, _block(grads, 2))
            d_r = into_n * h_n if self.reset_after else d_reset_state * state
            into_r = d_r * gate.slope(u_r + h_r)
            through_gates = back_of_r(into_r, _block(grads, 0)) + back_of_z(into_z, _block(grads, 1))
            d_u = back_to_u(np.hstack([into_r, into_z, into_n]), grads)
            return d_h * z + before * d_reset_state + through_gates, d_u

        return h, h, back


def _block(arrays: Params, k: int) -> Params:
    """Views of the rows of a GRU's recurrent arrays that belong to r, z or n."""
    N = arrays["W_hh"].shape[1]
    return {name: arrays[name][k * N : (k + 1) * N] for name in ("W_hh", "b_hh") if name in arrays}
