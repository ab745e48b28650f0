"""Leaving out the ReLU neurons that are silent throughout a block.

Such a neuron only decays, z[k] = βᵏ·z[0], and its δ is zero. So a block runs on the neurons that look active at its
first step. The pre-activation of the others is then bounded, and worked out for every step where the bound leaves a
doubt. If the largest noise could have woken any of them, the block is run again with those too.
"""

import math

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.fast.folded import Folded
from rnncount.rnn.fast.lanes import Lane, Workspace
from rnncount.rnn.fast.noise import Noise
from rnncount.rnn.fast.products import add_outer_products, add_product, by_step, shaped, stacked

_MAX_ACTIVE_SHARE = 0.65  # with more neurons, leaving the rest out does not pay
_MIN_ROWS = 128  # nor with fewer steps × trials
_SLACK = 0.1  # the share by which a rate may decay between two of the steps that it is bounded from
_VECTOR = 16  # a product is fastest on a multiple of this many neurons


def run_active(folded: Folded, work: Workspace, z: Array, inputs: Array, noise: Noise) -> "Split | None":
    """Run a block from the state z, (B, N), on a narrower lane. None if all neurons had better run."""
    B, N = z.shape
    if len(inputs) * B < _MIN_ROWS:
        return None
    width_step = _VECTOR * math.ceil(N / 256)  # few widths, so few lanes
    highest = (z.dot(folded.back.T) + inputs[0].dot(folded.into)).max(axis=0)
    needed = np.count_nonzero(highest > -noise.ceiling)
    while True:
        width = (int(needed) // width_step + 1) * width_step
        if width > _MAX_ACTIVE_SHARE * N:
            return None
        order = np.argsort(-highest, kind="stable")
        split = Split(folded, order[:width], order[width:], z, len(inputs))
        lane = work.lane(width)
        split.forward(lane, inputs, noise)
        highest[split.active] = np.inf
        highest[split.silent] = split.highest_of_silent(lane, inputs, -noise.ceiling)
        needed = np.count_nonzero(highest > -noise.ceiling)
        if needed == width:
            return split


class Split:
    """A block of n steps, with its neurons divided into the A active ones and the silent ones."""

    def __init__(self, folded: Folded, active: Array, silent: Array, z: Array, n: int) -> None:
        self.folded = folded
        self.active = active
        self.silent = silent
        self.n = n
        self.decay = (folded.beta ** np.arange(n + 1.0)).astype(z.dtype)[:, None]  # βᵏ
        self.z_active = z.take(active, axis=1)
        self.z_silent = z.copy()  # (B, N), with zeros for the active neurons
        self.z_silent[:, active] = 0
        self.from_silent = self.z_silent.dot(folded.back.T)  # (B, N): their share of h[0]
        self.to_active = folded.back.take(active, axis=0)  # (A, N)
        self.among_active = self.to_active.take(active, axis=1)
        self.out = folded.out.take(active, axis=1)

    def forward(self, lane: Lane, inputs: Array, noise: Noise) -> None:
        lane.A[...] = self.among_active.T
        lane.z[0] = self.z_active
        noise.fill(lane.h[: self.n], self.active)
        self._add_drive(lane.h[: self.n], inputs, self.active)
        lane.forward(self.n, np.maximum, self.folded.beta)

    def highest_of_silent(self, lane: Lane, inputs: Array, safe: float) -> Array:
        """The largest h, without its noise, that each silent neuron reached. Below `safe`, it may be overstated."""
        z = lane.z[: self.n]
        weights = self.folded.back.T.take(self.active, axis=0)
        bound = _highest_sum(*self._range_of(lane), weights)
        bound += _highest_sum(inputs.min(axis=0), inputs.max(axis=0), self.folded.into)
        bound += np.maximum(self.from_silent, self.decay[-2] * self.from_silent)
        highest = bound.max(axis=0).take(self.silent)

        in_doubt = highest > safe
        if in_doubt.any():
            neurons = self.silent[in_doubt]
            h = shaped(lane.spare, *z.shape[:2], len(neurons))
            add_product(stacked(h), stacked(z), weights.take(neurons, axis=1), keep=0.0)
            self._add_drive(h, inputs, neurons)
            highest[in_doubt] = h.max(axis=0).max(axis=0)
        return highest

    def _range_of(self, lane: Lane) -> tuple[Array, Array]:
        """Bounds on the active neurons' z over the block, from a few of its steps.

        A ReLU adds nothing negative, so z[k+j] ≥ βʲ·z[k]. Each step thus lies above the sample before it, decayed, and
        below the sample after it, with the decay undone.
        """
        gap = max(int(_SLACK / (1 - self.folded.beta)), 1)
        samples = lane.z[[*range(0, self.n, gap), self.n]]
        lowest = samples.min(axis=0)
        highest = samples.max(axis=0)
        decay = self.folded.beta ** (gap - 1)
        return np.minimum(lowest, lowest * decay), np.maximum(highest, highest / decay)

    def _add_drive(self, h: Array, inputs: Array, neurons: Array) -> None:
        add_product(stacked(h), stacked(inputs), self.folded.into.take(neurons, axis=1))
        add_product(by_step(h), self.decay[:-1], self.from_silent.take(neurons, axis=1).reshape(1, -1))

    def finish_forward(self, lane: Lane, y: Array) -> Array:
        """Write the block's readout, and return the last z of all neurons."""
        stacked(lane.z[1 : self.n + 1]).dot(self.out.T, stacked(y))
        add_product(by_step(y), self.decay[1:], self.z_silent.dot(self.folded.out.T).reshape(1, -1))
        z = self.decay[-1] * self.z_silent
        z[:, self.active] = lane.z[self.n]
        return z

    def backward(self, lane: Lane, mu: Array, z: Array, inputs: Array, dL_dy: Array, grads: Folded) -> None:
        """Take μ, (B, N), back through the block, whose slopes wait in the lane, and add to the gradients."""
        active = self.active
        B = len(mu)
        lane.A[...] = self.among_active
        lane.mu[...] = mu.take(active, axis=1)
        add_product(stacked(lane.direct[: self.n]), stacked(dL_dy), self.out, keep=0.0)
        lane.backward(self.n, self.folded.beta)
        delta = lane.delta[: self.n]

        # The silent neurons' z is βᵏ·z[0], so all that concerns them needs only these two sums.
        summed_delta = self.decay[:-1].T.dot(by_step(delta)).reshape(B, -1)
        summed_error = self.decay[1:].T.dot(by_step(dL_dy)).reshape(B, -1)
        mu *= self.decay[-1]
        mu += summed_delta.dot(self.to_active) + summed_error.dot(self.folded.out)
        mu[:, active] = lane.mu

        among_active = np.zeros_like(self.among_active)
        add_outer_products(among_active, stacked(delta), stacked(z[:-1]))
        to_active = summed_delta.T.dot(self.z_silent)
        to_active[:, active] = among_active
        grads.back[active] += to_active
        grads.into[:, active] += stacked(inputs).T.dot(stacked(delta))
        grads.out[:, active] += stacked(dL_dy).T.dot(stacked(z[1:]))
        grads.out[...] += summed_error.T.dot(self.z_silent)


def _highest_sum(lowest: Array, highest: Array, weights: Array) -> Array:
    """The most that x·weights can be, for an x between two bounds."""
    return highest.dot(np.maximum(weights, 0)) + lowest.dot(np.minimum(weights, 0))
