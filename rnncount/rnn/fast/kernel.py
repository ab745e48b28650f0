"""The forward and backward passes, a block of steps at a time. docs/kernel.md derives the algebra.

The kernel keeps z = r/α and folds the feedback into the weights. With β = 1 − α and μ = dL/dz, a step is then

    h[k] = α·W*·z[k] + drive[k]         z[k+1] = β·z[k] + f(h[k])
    δ[k] = f′(h[k])·μ[k+1]              μ[k] = β·μ[k+1] + α·W*ᵀ·δ[k] + direct[k]

Only those two lines run step by step, in `lanes.py`. All else is done for many steps at once.
"""

from dataclasses import replace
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
        self.blocks: list[tuple[Array, silent.Split | None]] = []  # the inputs of each, and its split if it has one
        self.penalty = 0.0
        # The penalty on rates is the sum of this weight times z², over the live steps.
        self.penalty_weight: Any = None
        if batch.rate_penalty:
            self.penalty_weight = batch.rate_penalty / (batch.n_live * net.n_neurons or 1) * net.alpha**2
        alike = net.activation == "relu" and isinstance(net.alpha, float)
        self.may_split = alike and not batch.rate_penalty and not isinstance(u, OneHot)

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

        for block, steps in enumerate(self.work.spans):
            inputs = with_ones(self.u[steps])
            noise.begin(steps)
            split = silent.run_active(folded, self.work, block, z, inputs, noise) if self.may_split else None
            z = split.finish_forward(y[steps]) if split else self._forward_all(block, z, inputs, noise, y[steps])
            if self.work.for_backward:
                self.blocks.append((inputs, split))
            self._flush(z)
        if net.b_out is not None:
            y += net.b_out
        return y, net.alpha * z

    def _forward_all(self, block: int, z: Array, inputs: Array, noise: Noise, y: Array) -> Array:
        """Run a block on all neurons, write its readout, and return its last z."""

        def write_drive(h: Array, piece: slice) -> None:
            noise.fill(h, piece)
            add_drive(h, inputs[piece], self.folded.into)

        record = self.work.record(block, self.net.n_neurons)
        record.z[0] = z
        noise.select(None)
        self.full.forward(record, write_drive, self.net.activation, self.folded.beta)
        stacked(record.z[1:]).dot(self.folded.out.T, stacked(y))
        if self.penalty_weight is not None:
            squares = np.einsum("kbn,kbn->n", self._live_z(block, record), record.z[1:])
            self.penalty += float(np.sum(self.penalty_weight * squares))
        return record.z[-1].copy()

    def _live_z(self, block: int, record: Record) -> Array:
        return record.z[1:] if self.live is None else self.live[self.work.spans[block]] * record.z[1:]

    def backward(self, dL_dy: Array) -> Folded:
        grads = self.folded.zeros()
        self.full.A[...] = self.folded.back
        mu = self.full.mu
        mu[...] = 0
        for block, (inputs, split) in reversed(list(enumerate(self.blocks))):
            errors = dL_dy[self.work.spans[block]]
            if split:
                split.backward(self.work.lane(len(split.active)), mu, errors, grads)
            else:
                self._backward_all(block, inputs, errors, grads)
            self._flush(mu)
        return grads

    def _backward_all(self, block: int, inputs: Array, dL_dy: Array, grads: Folded) -> None:
        record = self.work.record(block, self.net.n_neurons)
        penalised = None if self.penalty_weight is None else self._live_z(block, record)

        def write_direct(direct: Array, piece: slice) -> None:
            if penalised is not None:
                np.multiply(penalised[piece], 2 * self.penalty_weight, out=direct)
            add_product(stacked(direct), stacked(dL_dy[piece]), self.folded.out, keep=float(penalised is not None))

        for piece, delta in self.full.backward(record, write_direct, self.folded.beta):
            add_outer_products(grads.back, stacked(delta), stacked(record.z[piece]))
            add_drive_gradient(grads.into, inputs[piece], stacked(delta))
            add_outer_products(grads.out, stacked(dL_dy[piece]), stacked(record.z[1:][piece]))

    def _flush(self, values: Array) -> None:
        if self.flush_below:
            values[np.abs(values) < self.flush_below] = 0
