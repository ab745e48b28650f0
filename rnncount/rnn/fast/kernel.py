"""The forward and backward passes, a block of steps at a time. docs/kernel.md derives the algebra.

The kernel keeps z = r/α and folds the feedback into the weights. With β = 1 − α and μ = dL/dz, a step is then

    h[k] = α·W*·z[k] + drive[k]         z[k+1] = β·z[k] + f(h[k])
    δ[k] = f′(h[k])·μ[k+1]              μ[k] = β·μ[k+1] + α·W*ᵀ·δ[k] + direct[k]

Only those two lines run step by step, in `lanes.py`. All else is done for a whole block at once.
"""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Params, Seed
from rnncount.rnn.batch import Batch
from rnncount.rnn.fast import in_place, silent
from rnncount.rnn.fast.folded import Folded, add_drive, add_drive_gradients, fold, unfold, with_ones
from rnncount.rnn.fast.lanes import Lane, Workspace, kept_workspace
from rnncount.rnn.fast.noise import GivenNoise, LazyNoise, Noise, NoNoise, SeededNoise
from rnncount.rnn.fast.products import add_outer_products, add_product, shaped, stacked
from rnncount.rnn.network import Network
from rnncount.rnn.tokens import OneHot

_DROWNING_NOISE = 1e-10  # beside this much noise, a rate near the subnormal numbers can open no gate


@dataclass(frozen=True)
class _Block:
    """What the backward pass needs of a block of n steps that ran on A of the N neurons."""

    steps: slice
    split: silent.Split | None  # None if it ran on all
    z: Array  # (n + 1, B, A)
    slope: Array  # (n, B, A)


def loss_and_gradients(net: Network, batch: Batch) -> tuple[float, Params]:
    T, B, _ = batch.u.shape
    run = _Run(net, batch.u, kept_workspace(net, T, B), batch.noise is None, batch.rate_penalty, batch.live)
    y = run.forward(batch.r0, _noise(net, run.work, T, batch.rng, batch.noise, batch.any_noise))
    loss, dL_dy = batch.loss(y, batch.target, batch.mask)
    grads = run.backward(np.ascontiguousarray(dL_dy, net.dtype))
    return loss + run.penalty, unfold(net, grads, dL_dy)


def readout(net: Network, u: Array, rng: Seed, any_noise: bool = False) -> Array:
    """y alone, (T, B, O), in the memory of one block, for a checked input of (T, B, I)."""
    T, B, _ = u.shape
    work = Workspace(net, T, B, for_backward=False)
    return _Run(net, u, work, True).forward(None, _noise(net, work, T, rng, None, any_noise))


def _noise(net: Network, work: Workspace, T: int, rng: Seed, given: Array | None, any_noise: bool) -> Noise:
    if given is not None:
        return GivenNoise(given)
    if not net.noise_std:
        return NoNoise()
    return LazyNoise(net, rng, work.bits) if any_noise else SeededNoise(net, T, rng, work.noise)


class _Run:
    def __init__(
        self,
        net: Network,
        u: Array,
        work: Workspace,
        own_noise: bool,
        rate_penalty: float = 0.0,
        live: Array | None = None,
    ) -> None:
        self.net = net
        self.u = u
        self.live = live
        self.work = work
        self.folded = fold(net)
        self.full = work.lane(net.n_neurons)
        self.blocks: list[tuple[_Block, Array]] = []
        self.penalty = 0.0
        # The penalty on rates is the sum of this weight times z², over the live steps.
        self.penalty_weight = rate_penalty / (len(u) * self.full.mu.size) * net.alpha**2 if rate_penalty else None
        alike = net.activation == "relu" and isinstance(net.alpha, float)
        self.may_split = alike and not rate_penalty and not isinstance(u, OneHot)

        # Silent rates decay towards subnormal numbers, which many processors handle slowly.
        decays_far = (1 - work.fastest_leak) ** len(u) < 1e-12
        harmless = own_noise and net.noise_std >= _DROWNING_NOISE
        self.flush_below = np.finfo(net.dtype).tiny * 2**40 if decays_far and harmless else 0

    def forward(self, r0: Array | None, noise: Noise) -> Array:
        net = self.net
        folded = self.folded
        self.full.A[...] = folded.back.T
        y = np.empty((*self.u.shape[:2], net.n_outputs), net.dtype)
        z = np.zeros_like(self.full.mu)
        if r0 is not None:
            np.divide(r0, net.alpha, out=z, where=np.asarray(net.alpha) > 0)

        for steps in self.work.spans:
            inputs = with_ones(self.u[steps])
            n = len(inputs)
            noise.begin(steps)
            split = silent.run_active(folded, self.work, z, inputs, noise) if self.may_split else None
            if split is None:
                lane = self._run_all(z, inputs, noise)
                stacked(lane.z[1 : n + 1]).dot(folded.out.T, stacked(y[steps]))
                z = lane.z[n].copy()
            else:
                lane = self.work.lane(len(split.active))
                z = split.finish_forward(lane, y[steps])
            if len(self.work.states):
                self.blocks.append((self._stored(steps, split, lane.z[: n + 1], lane.h[:n]), inputs))
            self._flush(z)
        if net.b_out is not None:
            y += net.b_out
        return y

    def _run_all(self, z: Array, inputs: Array, noise: Noise) -> Lane:
        lane = self.full
        n = len(inputs)
        lane.z[0] = z
        noise.fill(lane.h[:n], None)
        add_drive(lane.h[:n], inputs, self.folded.into)
        lane.forward(n, in_place.FUNCTIONS[self.net.activation], self.folded.beta)
        return lane

    def _stored(self, steps: slice, split: silent.Split | None, z: Array, h: Array) -> _Block:
        kept_z = shaped(self.work.states[steps.start + len(self.blocks) :], *z.shape)
        kept_z[...] = z
        slope = shaped(self.work.slopes[steps], *h.shape)
        in_place.SLOPES[self.net.activation](h, slope)
        if self.penalty_weight is not None:
            squares = np.einsum("kbn,kbn->n", self._only_live(steps, z[1:]), z[1:])
            self.penalty += float(np.sum(self.penalty_weight * squares))
        return _Block(steps, split, kept_z, slope)

    def _only_live(self, steps: slice, z: Array) -> Array:
        return z if self.live is None else self.live[steps] * z

    def backward(self, dL_dy: Array) -> Folded:
        folded = self.folded
        grads = folded.zeros()
        self.full.A[...] = folded.back
        mu = self.full.mu
        mu[...] = 0
        for block, inputs in reversed(self.blocks):
            n, _, width = block.slope.shape
            lane = self.work.lane(width)
            lane.delta[:n] = block.slope
            if block.split is None:
                self._backward_all(block, inputs, dL_dy[block.steps], grads)
            else:
                block.split.backward(lane, mu, block.z, inputs, dL_dy[block.steps], grads)
            self._flush(mu)
        return grads

    def _backward_all(self, block: _Block, inputs: Array, dL_dy: Array, grads: Folded) -> None:
        lane = self.full
        n = len(inputs)
        if self.penalty_weight is not None:
            np.multiply(self._only_live(block.steps, block.z[1:]), 2 * self.penalty_weight, out=lane.direct[:n])
        add_product(
            stacked(lane.direct[:n]), stacked(dL_dy), self.folded.out, keep=float(self.penalty_weight is not None)
        )
        lane.backward(n, self.folded.beta)
        delta = stacked(lane.delta[:n])
        add_outer_products(grads.back, delta, stacked(block.z[:-1]))
        add_drive_gradients([grads.into], inputs, [delta])
        add_outer_products(grads.out, stacked(dL_dy), stacked(block.z[1:]))

    def _flush(self, values: Array) -> None:
        if self.flush_below:
            values[np.abs(values) < self.flush_below] = 0
