"""The tuned twins of the GRU and the LSTM, which compute what `cells/` does. docs/kernel.md derives the algebra.

Each step has four slots of (B, N), which start as the drive from the input and end as the gates. Only the recurrent
products and the gates run step by step. The drives, the slopes and the weights' gradients are made a block at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.fast.folded import add_drive_gradients, with_ones
from rnncount.rnn.fast.products import GateProducts, add_outer_products, add_product, aligned_arrays, stacked
from rnncount.rnn.tokens import OneHot

BLOCK_VALUES = 64_000  # steps × trials × neurons that are worked on at once; it changes the speed and the rounding
_SLOTS = 4


class Twin(ABC):
    """One run of a cell through a stretch of steps, with all that its backward pass needs."""

    from_h: ClassVar[list[int]]  # the slot that each gate's rows of W_hh feed; these slots come first
    from_u: ClassVar[list[int]]  # the same for W_ih
    n_sigmoids: ClassVar[int]  # the first slots
    n_parts: ClassVar[int]  # of the state, each (B, N); the first is the output, h

    def __init__(self, p: Params, state: Array, u: Array, with_d_u: bool) -> None:
        T, B, _ = u.shape
        N = p["W_hh"].shape[1]
        self.dtype = p["W_hh"].dtype
        self.with_d_u = with_d_u
        self.W = _in_slots(p["W_hh"], self.from_h, len(self.from_h))  # (3 or 4, N, N)
        self.W_in = _in_slots(p["W_ih"], self.from_u, _SLOTS)  # (4, N, I)
        self.b = np.zeros((_SLOTS, 1, N), self.dtype)
        if "b_ih" in p:
            self.b[self.from_u] += p["b_ih"].reshape(-1, 1, N)
            self.b[self.from_h] += p["b_hh"].reshape(-1, 1, N)
        self.inputs = with_ones(u)

        n = min(max(BLOCK_VALUES // (B * N), 1), T)
        self.blocks = [slice(start, min(start + n, T)) for start in range(0, T, n)]
        shapes = (T, _SLOTS, B, N), (self.n_parts, T + 1, B, N), (_SLOTS + 2, n, B, N), (self.n_parts, B, N)
        self.gates, self.states, self.slopes, self.d_state = aligned_arrays(self.dtype, *shapes)
        self.states[:, 0] = state.reshape(B, -1, N).swapaxes(0, 1)

    def run(self) -> tuple[Array, Array, Callable]:
        """What `Cell.run` returns: the last state, every step's output, and the backward pass."""
        # σ(a) = (1 + tanh(a/2))/2. With the sigmoids' weights halved, one call of tanh serves several slots.
        scale = np.ones((_SLOTS, 1, 1), self.dtype)
        scale[: self.n_sigmoids] = 0.5
        products = GateProducts(scale[: len(self.W)] * _transposed(self.W), self.d_state.shape[1])
        write_drive = self._drive_writer(scale * _transposed(self.W_in), scale * self.b)
        spare = self.slopes[0, 0].T
        for steps in self.blocks:
            write_drive(self.inputs[steps], self.gates[steps])
            self.forward(_transposed(self.gates[steps]), _transposed(self._states_around(steps)), spare, products)
        return np.concatenate(self.states[:, -1], axis=1), self.states[0, 1:], self.back

    def back(self, d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
        T, B, N = d_outs.shape
        I = self.W_in.shape[2]
        products = GateProducts(self.W, B)
        self.d_state[...] = d_state.reshape(B, -1, N).swapaxes(0, 1)
        d_parts = _transposed(self.d_state)
        d_W = np.zeros_like(self.W)
        d_into = np.zeros((_SLOTS, I + 1, N), self.dtype)  # the last row is the bias's
        d_u = np.zeros((T, B, I), self.dtype) if self.with_d_u else None

        for steps in reversed(self.blocks):
            gates = self.gates[steps].swapaxes(0, 1)
            states = self._states_around(steps)
            slopes = self.slopes[:, : steps.stop - steps.start]
            self.write_slopes(gates, states, slopes)
            self.backward(_reversed(gates), _reversed(slopes), _reversed(d_outs[steps]), d_parts, products)

            deltas = slopes[:_SLOTS].reshape(_SLOTS, -1, N)
            for total, delta in zip(d_W, deltas):
                add_outer_products(total, delta, stacked(states[0, :-1]))
            add_drive_gradients(d_into, self.inputs[steps], deltas)
            if d_u is not None:
                for slot in self.from_u:
                    add_product(stacked(d_u[steps]), deltas[slot], self.W_in[slot])

        grads["W_hh"] += stacked(d_W[self.from_h])
        grads["W_ih"] += stacked(_transposed(d_into[self.from_u, :-1]))
        if "b_ih" in grads:
            grads["b_ih"] += d_into[self.from_u, -1].ravel()
            grads["b_hh"] += d_into[self.from_h, -1].ravel()
        return np.concatenate(self.d_state, axis=1), d_u

    def _drive_writer(self, W_in: Array, b: Array) -> Callable[[Any, Array], object]:
        """A function that writes inputs·W_in + b into a block's slots. W_in is (4, I, N), and b is (4, 1, N)."""
        if isinstance(self.inputs, OneHot):
            table = stacked(np.add(W_in, b, order="C"))  # a row for each slot and token
            first_rows = W_in.shape[1] * np.arange(_SLOTS)[:, None]
            return lambda inputs, slots: table.take(first_rows + inputs.tokens[:, None], 0, slots, mode="wrap")
        into = np.ascontiguousarray(np.concatenate([W_in, b], axis=1))
        return lambda inputs, slots: np.matmul(inputs[:, None], into, slots)

    def _states_around(self, steps: slice) -> Array:
        return self.states[:, steps.start : steps.stop + 1]

    # The two loops see each step's matrices as (N, B), which is how BLAS wants them.

    @abstractmethod
    def forward(self, gates: Array, states: Array, spare: Array, products: GateProducts) -> None:
        """Turn a block's drives into its gates, and fill in the states after the first."""

    @abstractmethod
    def write_slopes(self, gates: Array, states: Array, slopes: Array) -> None:
        """For each slot and step, the factor that turns the state's adjoint into δ, the adjoint of the slot's sum."""

    @abstractmethod
    def backward(self, gates: Array, slopes: Array, d_outs: Array, d_state: Array, products: GateProducts) -> None:
        """Take d_state back through a block whose steps come last to first, and turn its slopes into δ."""


class LSTMTwin(Twin):
    """The slots are i, f, o and g."""

    from_h: ClassVar = [0, 1, 3, 2]
    from_u = from_h
    n_sigmoids = 3
    n_parts = 2

    def forward(self, gates: Array, states: Array, spare: Array, products: GateProducts) -> None:
        half = np.array(0.5, self.dtype)
        h, c = states[:, 0]
        flat = _transposed(gates).reshape(len(gates), _SLOTS, -1)
        for slots, sigmoids, i, f, o, g, h_next, c_next in zip(
            flat, flat[:, :3], *gates.swapaxes(0, 1), *states[:, 1:]
        ):
            products.spread(h, (i, f, o, g))
            np.tanh(slots, slots)
            sigmoids *= half
            sigmoids += half
            c = np.multiply(f, c, c_next)
            c += np.multiply(i, g, spare)
            np.tanh(c, spare)
            h = np.multiply(o, spare, h_next)

    def write_slopes(self, gates: Array, states: Array, slopes: Array) -> None:
        i, f, o, g = gates
        h, c = states
        of_i, of_f, of_o, of_g, of_c, i_g = slopes
        np.subtract(1, gates[:3], slopes[:3])
        np.multiply(i, g, i_g)
        of_i *= i_g  # g·i·(1 − i)
        of_f *= f
        of_f *= c[:-1]  # c·f·(1 − f), with the c before
        of_o *= h[1:]  # tanh c·o·(1 − o)
        np.multiply(i_g, g, of_g)
        np.subtract(i, of_g, of_g)  # i·(1 − g²)
        np.tanh(c[1:], of_c)
        of_c *= h[1:]
        np.subtract(o, of_c, of_c)  # o·(1 − tanh² c), the slope of h in c

    def backward(self, gates: Array, slopes: Array, d_outs: Array, d_state: Array, products: GateProducts) -> None:
        d_h, d_c = d_state
        for d_i, d_f, d_o, d_g, through_h, f, d_out in zip(*slopes[:5], gates[1], d_outs):
            d_h += d_out
            d_o *= d_h
            through_h *= d_h
            d_c += through_h
            d_i *= d_c
            d_f *= d_c
            d_g *= d_c
            d_c *= f
            products.gather((d_i, d_f, d_o, d_g), d_h, keep=0.0)


class GRUTwin(Twin):
    """The slots are r, z, h_n and n. The last two stay apart because r multiplies only what comes from h."""

    from_h: ClassVar = [0, 1, 2]
    from_u: ClassVar = [0, 1, 3]
    n_sigmoids = 2
    n_parts = 1

    def forward(self, gates: Array, states: Array, spare: Array, products: GateProducts) -> None:
        half = np.array(0.5, self.dtype)
        h = states[0, 0]
        for sigmoids, r, z, h_n, n, h_next in zip(_transposed(gates[:, :2]), *gates.swapaxes(0, 1), states[0, 1:]):
            products.spread(h, (r, z, h_n))
            np.tanh(sigmoids, sigmoids)
            sigmoids *= half
            sigmoids += half
            n += np.multiply(r, h_n, spare)
            np.tanh(n, n)
            h = np.subtract(h, n, h_next)
            h *= z
            h += n

    def write_slopes(self, gates: Array, states: Array, slopes: Array) -> None:
        r, _, h_n, n = gates
        of_r, of_z, of_h_n, of_n, spare, _ = slopes
        np.subtract(1, gates[:2], slopes[:2])
        np.multiply(n, n, of_n)
        np.subtract(1, of_n, of_n)
        of_n *= of_z  # (1 − z)·(1 − n²)
        np.multiply(of_n, r, of_h_n)
        of_r *= of_h_n
        of_r *= h_n  # of_n·h_n·r·(1 − r)
        of_z *= np.subtract(states[0, 1:], n, spare)  # (h − n)·z·(1 − z), since the new h is n + z·(h − n)

    def backward(self, gates: Array, slopes: Array, d_outs: Array, d_state: Array, products: GateProducts) -> None:
        d_h = d_state[0]
        for d_r, d_z, d_h_n, d_n, z, d_out in zip(*slopes[:4], gates[1], d_outs):
            d_h += d_out
            d_r *= d_h
            d_z *= d_h
            d_h_n *= d_h
            d_n *= d_h
            d_h *= z
            products.gather((d_r, d_z, d_h_n), d_h, keep=1.0)


def _in_slots(matrix: Array, slots: list[int], n_slots: int) -> Array:
    """Each gate's rows of the matrix in its slot, and zeros in any other."""
    by_gate = matrix.reshape(len(slots), -1, matrix.shape[1])
    placed = np.zeros((n_slots, *by_gate.shape[1:]), matrix.dtype)
    placed[slots] = by_gate
    return placed


def _transposed(matrices: Array) -> Array:
    return matrices.swapaxes(-1, -2)


def _reversed(block: Array) -> Array:
    """A block's steps from last to first, each transposed."""
    return _transposed(block)[..., ::-1, :, :]
