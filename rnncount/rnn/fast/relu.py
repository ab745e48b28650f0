"""The function of `bptt.py`, made fast. docs/bptt.md derives the algebra.

With β = 1 − α, keep s[k] = r[k] / βᵏ in place of r. The leak disappears, and a step is a product and a maximum:

    s[k+1] = max(A·s[k] + c[k]·drive[k], s[k])        A = I + (α/β)·W*,  c[k] = α / βᵏ⁺¹

The gate is open where s grew. The adjoint, scaled the other way, m[k] = βᵏ·dL/dr[k], is as simple:

    δ[k] = gate[k]·m[k+1]        m[k] = m[k+1] + (α/β)·W*ᵀ·δ[k] + W_outᵀ·βᵏ·dL/dy[k]

m carries O more entries that stay 1, and the gate carries βᵏ·dL/dy[k] beside them, so one product adds both terms.
k counts from the start of a block of steps, which bounds the scale and keeps the work in cache.

A neuron that is silent throughout a block has a constant s and a zero δ. So a block runs on the neurons that are
likely to be active, and is run again with more if any of the others turns out to have woken.
"""

import math
import threading
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from rnncount.core.arrays import Array, Params, Seed
from rnncount.rnn.batch import Batch
from rnncount.rnn.fast.lanes import Lane, aligned_zeros
from rnncount.rnn.network import Network
from rnncount.rnn.noise import NormalSource, time_blocks

MIN_BETA = 0.01  # below this there is next to no leak to remove, and 1/β explodes
_MAX_ACTIVE_SHARE, _MIN_ROWS = 0.65, 128  # with more neurons, or fewer steps × trials, leaving some out does not pay
_MAX_KEPT_BYTES = 2**27
_local = threading.local()


def loss_and_gradients(net: Network, batch: Batch) -> tuple[float, Params]:
    work = _workspace(net, *batch.u.shape[:2])
    inputs = _with_tonic(net, batch.u)
    y = work.forward(net, inputs, batch.rng, batch.noise)
    loss, dL_dy = batch.loss(y, batch.target, batch.mask)
    return loss, work.backward(net, inputs, dL_dy)


def readout(net: Network, u: Array, rng: Seed) -> Array:
    """y alone, (T, B, O), in the memory of one block."""
    return _Workspace(net, len(u), u.shape[1], for_backward=False).forward(net, _with_tonic(net, u), rng, None)


def _with_tonic(net: Network, u: Array) -> Array:
    """b is the weight of one more input that is always 1."""
    if net.b is None:
        return np.ascontiguousarray(u)
    return np.concatenate([u, np.ones((*u.shape[:2], 1), u.dtype)], axis=2)


def _stacked(block: Array) -> Array:
    """(steps, trials, n) as (steps · trials, n)."""
    return block.reshape(-1, block.shape[-1])


@dataclass(frozen=True)
class _Block:
    """What the backward pass needs of a block of n steps that ran on A of the N neurons."""

    steps: slice
    active: Array | None  # (A,) indices; None for all
    start: Array  # (B, N): r before the block
    s: Array  # (n, B, A): the state before each step
    gate: Array  # (n, B, A)


class _Workspace:
    """Buffers for one shape of problem. Trials are rows, so the matrices here are the transposes of those above."""

    def __init__(self, net: Network, T: int, B: int, for_backward: bool = True) -> None:
        N, dtype, beta = net.n_neurons, net.dtype, 1 - net.alpha
        self.spans = time_blocks(net, T, B)
        longest = max(stop - start for start, stop in self.spans)
        self.decay = (beta ** np.arange(longest + 1)).astype(dtype)[:, None, None]  # βᵏ
        self.gain = (net.alpha / beta ** np.arange(1, longest + 1)).astype(dtype)[:, None, None]  # c[k]
        # Silent rates decay towards subnormal numbers, which many processors handle slowly.
        self.flush_below = np.finfo(dtype).tiny * 2**30 if beta**T < 1e-12 else 0

        self.lane = cache(partial(Lane, longest, B, O=net.n_outputs, dtype=dtype))
        self.full, self.spare = self.lane(N), aligned_zeros((longest * B, N), dtype)
        self.width_step = 8 * math.ceil(N / 128)  # few widths, so few lanes
        stored = T if for_backward else 0
        self.states, self.gates = aligned_zeros((stored, B * N), dtype), np.empty((stored, B * N), bool)
        self.blocks: list[_Block] = []

    def forward(self, net: Network, inputs: Array, rng: Seed, xi: Array | None) -> Array:
        full, N = self.full, net.n_neurons
        np.multiply(net.W_star.T, net.alpha / (1 - net.alpha), out=full.A)
        full.A.reshape(-1)[:: N + 1] += 1
        W_in = np.ascontiguousarray((net.W_in if net.b is None else np.column_stack([net.W_in, net.b])).T)
        source = NormalSource(rng) if xi is None and net.noise_std else None
        y = np.empty((*inputs.shape[:2], net.n_outputs), net.dtype)

        self.blocks, r, n_open = [], np.zeros_like(full.s[0]), N
        for start, stop in self.spans:
            steps, n = slice(start, stop), stop - start
            full.s[0], drive = r, full.s[1 : n + 1]
            from_input = _stacked(inputs[steps]).dot(W_in, self.spare[: n * len(r)]).reshape(drive.shape)
            if source:
                source.fill(drive, net.noise_std)
                drive += from_input
            else:
                np.add(from_input, 0 if xi is None else xi[steps], out=drive)
            drive *= self.gain[:n]

            active = self._run_active_neurons(n, n_open)
            if active is None:
                full.forward(n)
                s, end = full.s[: n + 1], full.s[n]
                scaled_y = _stacked(s[1:]).dot(net.W_out.T).reshape(y[steps].shape)
            else:
                s, end = self.lane(len(active)).s[: n + 1], r.copy()
                end[:, active] = 0
                scaled_y = _stacked(s[1:]).dot(net.W_out.T[active]).reshape(y[steps].shape) + end.dot(net.W_out.T)
                end[:, active] = s[n]
            np.multiply(scaled_y, self.decay[1 : n + 1], out=y[steps])
            if len(self.states):
                self._store(steps, active, r, s)
            r, n_open = self._flushed(end * self.decay[n]), int((s[n] > s[n - 1]).any(axis=0).sum())
        self.r_final = r
        return y

    def _run_active_neurons(self, n: int, n_open: int) -> Array | None:
        """Run the block that waits in the full lane on a narrower lane, if that pays, and say on which neurons."""
        A, start, drive = self.full.A, self.full.s[0], self.full.s[1 : n + 1]
        most = _MAX_ACTIVE_SHARE * len(A)
        if n_open > most or n * len(start) < _MIN_ROWS:
            return None
        growth = (start.dot(A) + drive[0] - start).max(axis=0)  # above 0 for a neuron that is active on any trial
        width = int(np.count_nonzero(growth > 0))
        while (width := (width // self.width_step + 1) * self.width_step) <= most:
            active, lane = np.sort(np.argsort(-growth, kind="stable")[:width]), self.lane(width)
            silent = start.copy()
            silent[:, active] = 0
            from_silent, from_active = silent.dot(A), A[active]
            lane.A[...], lane.s[0] = from_active[:, active], start[:, active]
            drive.take(active, axis=2, out=lane.s[1 : n + 1], mode="wrap")
            lane.s[1 : n + 1] += from_silent[:, active]
            lane.forward(n)

            proposed = _stacked(lane.s[:n]).dot(from_active, self.spare[: n * len(start)]).reshape(drive.shape)
            proposed += drive
            growth = (proposed.max(axis=0) + from_silent - silent).max(axis=0)
            growth[active] = np.inf
            needed = int(np.count_nonzero(growth > 0))
            if needed == width:
                return active
            width = max(width, needed - 1)
        return None

    def _store(self, steps: slice, active: Array | None, start: Array, s: Array) -> None:
        before = s[:-1]
        kept, gate = (
            store[steps].reshape(-1)[: before.size].reshape(before.shape) for store in (self.states, self.gates)
        )
        kept[...] = before
        self.blocks.append(_Block(steps, active, start, kept, np.greater(s[1:], before, out=gate)))

    def backward(self, net: Network, inputs: Array, dL_dy: Array) -> Params:
        full, m = self.full, self.full.m
        N, O, step_gain = net.n_neurons, net.n_outputs, net.alpha / (1 - net.alpha)
        np.multiply(net.W_star, step_gain, out=full.back[:N, :N])
        full.back[N:, :N] = net.W_out
        from_states = aligned_zeros((N + O, N), net.dtype)  # Σ δ·sᵀ
        from_inputs = np.zeros((inputs.shape[2], N + O), net.dtype)

        # Step k reads the state before it, so it goes with the error of the step before it.
        dL_dy_before = np.concatenate([np.zeros_like(dL_dy[:1]), dL_dy[:-1]])
        m[:, :N], m[:, N:] = np.dot(dL_dy[-1], net.W_out), 1
        for block in reversed(self.blocks):
            n, _, width = block.s.shape
            lane = self.lane(width)
            delta, scaled_inputs = lane.delta[:n], _stacked(inputs[block.steps] * self.gain[:n])
            m[:, :N] = self._flushed(m[:, :N] * self.decay[n])
            delta[..., :width] = block.gate
            np.multiply(dL_dy_before[block.steps], self.decay[:n], out=delta[..., width:])

            if block.active is None:
                lane.backward(n)
                lane.add_outer_products(from_states, _stacked(delta), _stacked(block.s))
                rows: Array | slice = slice(None)
            else:
                rows = np.concatenate([block.active, np.arange(N, N + O)])
                from_states[rows] += self._backward_on_active_neurons(block, lane, rows)
            from_inputs[:, rows] += scaled_inputs.T.dot(_stacked(delta))

        dW_star = step_gain * from_states[:N]
        grads = {
            "W": dW_star,
            "W_in": from_inputs[: net.n_inputs, :N].T.copy(),
            "W_fb": dW_star @ net.W_out.T,
            "W_out": net.W_fb.T @ dW_star + from_states[N:] + dL_dy[-1].T @ self.r_final,
        }
        return grads if net.b is None else {**grads, "b": from_inputs[-1, :N].copy()}

    def _backward_on_active_neurons(self, block: _Block, lane: Lane, rows: Array) -> Array:
        """Take the full lane's m back through a block that waits in a narrower lane. Returns `rows` of Σ δ·sᵀ."""
        n, m, to_all = len(block.s), self.full.m, self.full.back[rows]
        lane.back[...], lane.m[...] = to_all[:, rows], m[:, rows]
        lane.backward(n)
        summed = lane.delta[:n].sum(axis=0)  # all that the silent neurons need, since their s is constant
        m += summed.dot(to_all)
        outer = summed.T.dot(block.start)
        outer[:, block.active] = _stacked(lane.delta[:n]).T.dot(_stacked(block.s))
        return outer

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
