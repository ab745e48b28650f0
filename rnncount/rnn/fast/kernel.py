"""The forward and backward passes, a block of steps at a time. docs/kernel.md derives the algebra.

The kernel keeps z = r/α and folds the feedback into the weights. With β = 1 − α and μ = dL/dz, a step is then

    h[k] = α·W*·z[k] + drive[k]         z[k+1] = β·z[k] + f(h[k])
    δ[k] = f′(h[k])·μ[k+1]              μ[k] = β·μ[k+1] + α·W*ᵀ·δ[k] + direct[k]

Only those two lines run step by step, in `lanes.py`. All else is done for many steps at once.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.batch import Batch, Gradient
from rnncount.rnn.fast import silent
from rnncount.rnn.fast.folded import Folded, add_drive, add_drive_gradient, fold, unfold, with_ones
from rnncount.rnn.fast.lanes import Record, Workspace, kept_workspace
from rnncount.rnn.fast.noise import Noise, noise_for
from rnncount.rnn.fast.products import add_outer_products, add_product, stacked
from rnncount.rnn.network import Network
from rnncount.rnn.tokens import OneHot

_DROWNING_NOISE = 1e-10  # beside this much noise, a rate near the subnormal numbers can open no gate


def loss_and_gradients(net: Network, batch: Batch) -> Gradient:
    T, B, _ = batch.u.shape
    run = _Run(net, batch, kept_workspace(net, T, B))
    y, last_state = run.forward()
    loss, dL_dy = batch.loss(y, batch.target, batch.mask)
    grads = run.backward(np.ascontiguousarray(dL_dy, net.dtype))
    return Gradient(loss + run.penalty, unfold(net, grads, dL_dy), last_state)


def run_through(net: Network, batch: Batch) -> tuple[Array, Array]:
    """y, (T, B, O), and the last rates, in the memory of one block."""
    T, B, _ = batch.u.shape
    return _Run(net, replace(batch, rate_penalty=0.0), Workspace(net, T, B, for_backward=False)).forward()


class _Run:
    def __init__(self, net: Network, batch: Batch, work: Workspace) -> None:
        self.net = net
        self.batch = batch
        self.u = u = batch.u
        self.live = batch.live
        self.work = work
        self.folded = fold(net)
        self.full = work.lane(net.n_neurons)
        self.blocks: list[tuple[slice, Array, Record | silent.Split]] = []  # with the steps and the inputs of each
        self.penalty = 0.0
        # The penalty on rates is the sum of this weight times z², over the live steps.
        self.penalty_weight: Any = None
        if batch.rate_penalty:
            self.penalty_weight = batch.rate_penalty / (batch.n_live * net.n_neurons or 1) * net.alpha**2
        alike = net.activation == "relu" and isinstance(net.alpha, float)
        large = work.block_steps * u.shape[1] * net.n_neurons**2 >= silent.MIN_WORK
        self.may_split = alike and large and not batch.rate_penalty and not isinstance(u, OneHot)

        # Silent rates decay towards subnormal numbers, which many processors handle slowly.
        decays_far = (1 - work.fastest_leak) ** len(u) < 1e-12
        harmless = batch.noise is None and net.noise_std >= _DROWNING_NOISE
        self.flush_below = np.finfo(net.dtype).tiny * 2**40 if decays_far and harmless else 0

    def forward(self) -> tuple[Array, Array]:
        net = self.net
        r0 = self.batch.r0
        noise = noise_for(net, self.batch, self.work.bits)
        folded = self.folded
        self.full.A[...] = folded.back.T
        y = np.empty((*self.u.shape[:2], net.n_outputs), net.dtype)
        z = np.zeros_like(self.full.mu)
        if r0 is not None:
            np.divide(r0, net.alpha, out=z, where=np.asarray(net.alpha) > 0)

        steps = slice(0, 0)
        while steps.stop < len(y):
            steps, highest = self._next_block(steps.stop, z, noise)
            inputs = with_ones(self.u[steps])
            noise.begin(steps)
            record = partial(self.work.record, len(self.blocks), steps)
            split = None if highest is None else silent.run_active(folded, self.work, record, z, inputs, noise, highest)
            done = split or record(net.n_neurons)
            z = split.finish_forward(y[steps]) if split else self._forward_all(done, steps, z, inputs, noise, y[steps])
            if self.work.for_backward:
                self.blocks.append((steps, inputs, done))
            self._flush(z)
        if net.b_out is not None:
            y += net.b_out
        return y, net.alpha * z

    def _next_block(self, start: int, z: Array, noise: Noise) -> tuple[slice, Array | None]:
        """Its steps, and a first look at the neurons if many seem silent. While few do, blocks are short."""
        highest = None
        if self.may_split and start:
            highest = silent.first_look(self.folded, z, self.u[start : start + 1], noise)
        length = self.work.short_block_steps(start) if self.may_split and highest is None else self.work.block_steps
        return slice(start, min(start + length, len(self.u))), highest

    def _forward_all(self, record: Any, steps: slice, z: Array, inputs: Array, noise: Noise, y: Array) -> Array:
        """Run a block on all neurons, write its readout, and return its last z."""

        def write_drive(h: Array, piece: slice) -> None:
            noise.fill(h, piece)
            add_drive(h, inputs[piece], self.folded.into)

        record.z[0] = z
        noise.select(None)
        self.full.forward(record, write_drive, self.net.activation, self.folded.beta)
        stacked(record.z[1:]).dot(self.folded.out.T, stacked(y))
        if self.penalty_weight is not None:
            squares = np.einsum("kbn,kbn->n", self._live_z(steps, record), record.z[1:])
            self.penalty += float(np.sum(self.penalty_weight * squares))
        return record.z[-1].copy()

    def _live_z(self, steps: slice, record: Record) -> Array:
        return record.z[1:] if self.live is None else self.live[steps] * record.z[1:]

    def backward(self, dL_dy: Array) -> Folded:
        grads = self.folded.zeros()
        self.full.A[...] = self.folded.back
        mu = self.full.mu
        mu[...] = 0
        for steps, inputs, done in reversed(self.blocks):
            if isinstance(done, silent.Split):
                done.backward(self.work.lane(len(done.active)), mu, dL_dy[steps], grads)
            else:
                self._backward_all(done, steps, inputs, dL_dy[steps], grads)
            self._flush(mu)
        return grads

    def _backward_all(self, record: Record, steps: slice, inputs: Array, dL_dy: Array, grads: Folded) -> None:
        penalised = None if self.penalty_weight is None else self._live_z(steps, record)

        def write_direct(direct: Array, piece: slice) -> None:
            if penalised is not None:
                np.multiply(penalised[piece], 2 * self.penalty_weight, out=direct)
            add_product(stacked(direct), stacked(dL_dy[piece]), self.folded.out, keep=float(penalised is not None))

        for piece, delta in self.full.backward(record, write_direct, self.folded.beta):
            add_outer_products(grads.back, delta, record.z[piece])
            add_drive_gradient(grads.into, inputs[piece], delta)
            add_outer_products(grads.out, dL_dy[piece], record.z[1:][piece])

    def _flush(self, values: Array) -> None:
        if self.flush_below:
            values[np.abs(values) < self.flush_below] = 0
