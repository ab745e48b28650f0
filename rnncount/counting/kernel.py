"""The function of `bptt.py`, made fast. docs/bptt.md derives the algebra.

With β = 1 − α, keep s[k] = r[k] / βᵏ in place of r. The leak disappears, and a step is two calls:

    s[k+1] = max(A·s[k] + c[k]·drive[k], s[k])        A = I + (α/β)·W*,  c[k] = α / βᵏ⁺¹

The gate is open where s grew. The adjoint, scaled the other way, m[k] = βᵏ·dL/dr[k], takes two calls as well:

    δ[k] = gate[k]·m[k+1]        m[k] = m[k+1] + (α/β)·W*ᵀ·δ[k] + W_outᵀ·βᵏ·dL/dy[k]

m carries O more entries that stay 1, and the gate carries βᵏ·dL/dy[k] beside them, so one product adds both terms.
k counts from the start of a block of steps, which bounds the scale and keeps the work in cache.
"""

import math
import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import blas

from rnncount.core.arrays import Array, Params, Seed
from rnncount.counting import bptt
from rnncount.counting.network import Network
from rnncount.counting.noise import NormalSource, draw_noise, time_blocks
from rnncount.counting.trials import checked_input, checked_noise, checked_trials, explain_overflow

_MIN_BETA = 0.01  # below this there is next to no leak to remove, and 1/β explodes
_SMALL_PRODUCT = 10**6  # up to this many multiplications, OpenBLAS can skip repacking the factors
_MAX_KEPT_BYTES = 2**27
_local = threading.local()


def loss_and_gradients(
    net: Network, u: Any, target: Any, *, rng: Seed = None, noise: Any = None, mask: Any = None
) -> tuple[float, Params]:
    """The mean of (y − target)² over steps, trials and outputs, and its gradient for each of `net.params`.

    u is (B, I) or (T, B, I), and target (T, B, O). `rng` is a generator or a seed; `noise` in its place gives ξ
    itself, (T, B, N). `mask`, of shape (T,), (T, B) or (T, B, O), multiplies the squared errors before the mean.

    >>> import rnncount as rc
    >>> loss, grads = rc.loss_and_gradients(rc.load("paper"), [[3, 4]], np.full((50, 1, 1), 3.0), rng=0)
    >>> {name: grad.shape for name, grad in grads.items()}
    {'W': (100, 100), 'W_in': (100, 2), 'W_fb': (100, 1), 'W_out': (1, 100)}
    """
    u, target, mask = checked_trials(net, u, target, mask)
    if 1 - net.alpha < _MIN_BETA:
        return bptt.loss_and_gradients(net, u, target, rng=rng, noise=noise, mask=mask)
    xi = checked_noise(net, u, rng, noise)
    work = _workspace(net, *u.shape[:2])
    with np.errstate(over="ignore", invalid="ignore"):
        inputs = _with_tonic(net, u)
        y = work.forward(net, inputs, rng, xi)
        loss, dL_dy = bptt.squared_error(y, target, mask)
        if not math.isfinite(loss):
            explain_overflow(net)
        return loss, work.backward(net, inputs, dL_dy)


def readout(net: Network, u: Any, n_steps: int, rng: Seed = None) -> Array:
    """y alone, (T, B, O), in the memory of one block. A trial that overflows ends in infinity or NaN."""
    u = checked_input(net, u, n_steps, stored=False)
    with np.errstate(over="ignore", invalid="ignore"):
        if 1 - net.alpha < _MIN_BETA:
            return bptt.forward(net, checked_input(net, u, n_steps), draw_noise(net, len(u), u.shape[1], rng)).y
        return _Workspace(net, n_steps, u.shape[1], for_backward=False).forward(net, _with_tonic(net, u), rng, None)


def _with_tonic(net: Network, u: Array) -> Array:
    """b is the weight of one more input that is always 1."""
    if net.b is None:
        return np.ascontiguousarray(u)
    return np.concatenate([u, np.ones((*u.shape[:2], 1), u.dtype)], axis=2)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + 64, dtype)
    start = -spare.ctypes.data % 64 // dtype.itemsize
    return spare[start : start + size].reshape(shape)


@dataclass(frozen=True)
class _Block:
    steps: slice
    s: Array  # (n + 1, B, N), from the state before the block
    rows: list[tuple[Array, Array, Array, Array, float]]  # s[k], s[k+1], their transposes, and c[k]


class _Workspace:
    """Buffers for one shape of problem, and views of their rows, which cost as much to make as to use.

    BLAS is column-major, so it is handed transposes, which it then writes in place.
    """

    def __init__(self, net: Network, T: int, B: int, for_backward: bool = True) -> None:
        N, O, dtype, beta = net.n_neurons, net.n_outputs, net.dtype, 1 - net.alpha
        spans = time_blocks(net, T, B)
        longest = spans[0][1]
        self.gemm = blas.sgemm if dtype == np.float32 else blas.dgemm
        self.decay = (beta ** np.arange(longest + 1)).astype(dtype)[:, None, None]  # βᵏ
        gains = (net.alpha / beta ** np.arange(1, longest + 1)).tolist()  # c[k]
        self.gain = np.array(gains, dtype)[:, None, None]
        # Silent rates decay towards subnormal numbers, which many processors handle slowly.
        self.flush_below = np.finfo(dtype).tiny * 2**30 if beta**T < 1e-12 else 0

        self.states = _aligned((len(spans) if for_backward else 1, longest + 1, B, N), dtype)
        self.blocks = []
        for index, (start, stop) in enumerate(spans):
            s = self.states[index % len(self.states), : stop - start + 1]
            rows = [(before, after, before.T, after.T, c) for before, after, c in zip(s, s[1:], gains)]
            self.blocks.append(_Block(slice(start, stop), s, rows))

        self.A = _aligned((N, N), dtype)
        self.back = _aligned((N + O, N + O), dtype)
        self.m = _aligned((B, N + O), dtype)
        self.open = np.empty((longest, B, N), bool)
        self.delta = _aligned((longest, B, N + O), dtype)
        rows_in_small_product = _SMALL_PRODUCT // (N * (N + O))
        self.piece = rows_in_small_product if rows_in_small_product >= 64 else longest * B
        self.delta_rows = [(row, row.T) for row in self.delta]

    def forward(self, net: Network, inputs: Array, rng: Seed, xi: Array | None) -> Array:
        gemm, maximum, N = self.gemm, np.maximum, net.n_neurons
        np.multiply(net.W_star.T, net.alpha / (1 - net.alpha), out=self.A)
        self.A.reshape(-1)[:: N + 1] += 1
        A = self.A.T
        W_in = np.asfortranarray(net.W_in if net.b is None else np.column_stack([net.W_in, net.b]))
        source = NormalSource(rng) if xi is None and net.noise_std else None
        y = np.empty((*inputs.shape[:2], net.n_outputs), net.dtype)

        r: Any = 0
        for block in self.blocks:
            s, n = block.s, len(block.rows)
            s[0] = r
            if source:
                source.fill(s[1:], net.noise_std)
            else:
                s[1:] = 0 if xi is None else xi[block.steps]
            stacked = s[1:].reshape(-1, N)
            gemm(1.0, W_in, inputs[block.steps].reshape(len(stacked), -1).T, 1.0, stacked.T, 0, 0, 1)

            for before, after, before_T, after_T, c in block.rows:
                gemm(1.0, A, before_T, c, after_T, 0, 0, 1)
                maximum(after, before, out=after)

            scaled_y = gemm(1.0, net.W_out.T, stacked.T, trans_a=1).T
            np.multiply(scaled_y.reshape(n, -1, net.n_outputs), self.decay[1 : n + 1], out=y[block.steps])
            r = self._flushed(s[n] * self.decay[n])
        return y

    def backward(self, net: Network, inputs: Array, dL_dy: Array) -> Params:
        gemm, multiply, m = self.gemm, np.multiply, self.m
        N, O, step_gain = net.n_neurons, net.n_outputs, net.alpha / (1 - net.alpha)
        np.multiply(net.W_star, step_gain, out=self.back[:N, :N])
        self.back[N:, :N] = net.W_out
        back, m_T = self.back.T, m.T
        from_states = _aligned((N + O, N), net.dtype)  # Σ δ·sᵀ
        from_states_T = from_states.T
        from_inputs = np.zeros((inputs.shape[2], N + O), net.dtype)

        # Step k reads the state before it, so it goes with the error of the step before it.
        dL_dy_before = np.concatenate([np.zeros_like(dL_dy[:1]), dL_dy[:-1]])
        m[:, :N], m[:, N:] = np.dot(dL_dy[-1], net.W_out), 1
        for block in reversed(self.blocks):
            s, n = block.s, len(block.rows)
            m[:, :N] = self._flushed(m[:, :N] * self.decay[n])
            delta = self.delta[:n]
            delta[..., :N] = np.greater(s[1:], s[:-1], out=self.open[:n])
            multiply(dL_dy_before[block.steps], self.decay[:n], out=delta[..., N:])

            for row, row_T in self.delta_rows[n - 1 :: -1]:
                multiply(row, m, row)
                gemm(1.0, back, row_T, 1.0, m_T, 0, 0, 1)

            stacked_T, states_T, piece = delta.reshape(-1, N + O).T, s[:-1].reshape(-1, N).T, self.piece
            for i in range(0, states_T.shape[1], piece):
                gemm(1.0, states_T[:, i : i + piece], stacked_T[:, i : i + piece], 1.0, from_states_T, 0, 1, 1)
            scaled_inputs = (inputs[block.steps] * self.gain[:n]).reshape(stacked_T.shape[1], -1)
            gemm(1.0, stacked_T, scaled_inputs.T, 1.0, from_inputs.T, 0, 1, 1)

        last = self.blocks[-1]
        r_final = last.s[-1] * self.decay[len(last.rows)]
        dW_star = step_gain * from_states[:N]
        grads = {
            "W": dW_star,
            "W_in": from_inputs[: net.n_inputs, :N].T.copy(),
            "W_fb": dW_star @ net.W_out.T,
            "W_out": net.W_fb.T @ dW_star + from_states[N:] + dL_dy[-1].T @ r_final,
        }
        return grads if net.b is None else {**grads, "b": from_inputs[-1, :N].copy()}

    def _flushed(self, values: Array) -> Array:
        if self.flush_below:
            values[np.abs(values) < self.flush_below] = 0
        return values


def _workspace(net: Network, T: int, B: int) -> _Workspace:
    """This thread's buffers for the shape. The last two are kept: an epoch may end on a smaller batch."""
    kept = _local.__dict__.setdefault("kept", {})
    key = (T, B, net.n_neurons, net.n_outputs, net.dtype, net.alpha)
    work = kept.pop(key, None) or _Workspace(net, T, B)
    if work.states.nbytes <= _MAX_KEPT_BYTES:
        kept[key] = work
    if len(kept) > 2:
        del kept[next(iter(kept))]
    return work
