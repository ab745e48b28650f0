"""Leaving out the ReLU neurons that are silent throughout a block.

Such a neuron only decays, z[k] = βᵏ·z[0], and its δ is zero. So a block runs on the neurons that look active at its
first step. The pre-activation of the others is then bounded, and worked out for every step where the bound leaves a
doubt. If the largest noise could have woken any of them, the block is run again with those too.
"""

import math
from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.fast.folded import Folded, with_ones
from rnncount.rnn.fast.lanes import Lane, Record, Workspace, Writer
from rnncount.rnn.fast.noise import Noise
from rnncount.rnn.fast.products import add_outer_products, add_product, by_step, stacked

_MAX_ACTIVE_SHARE = 0.65  # with more neurons, leaving the rest out does not pay
MIN_WORK = 5e6  # nor with fewer multiplications in a block
_SLACK = 0.1  # the share by which a rate may decay between two of the steps that it is bounded from
_VECTOR = 16  # a product is fastest on a multiple of this many neurons


def first_look(folded: Folded, z: Array, u: Array, noise: Noise) -> Array | None:
    """Each neuron's highest h on the step from z, (B, N), under u, (1, B, I). None if too many are active."""
    highest = (z.dot(folded.back.T) + with_ones(u)[0].dot(folded.into)).max(axis=0)
    return highest if _width(highest, noise) else None


def _width(highest: Array, noise: Noise) -> int | None:
    """How many neurons to run, with room to spare. None if it had better be all."""
    width_step = _VECTOR * math.ceil(len(highest) / 256)  # few widths, so few lanes
    width = (int(np.count_nonzero(highest > -noise.ceiling)) // width_step + 1) * width_step
    return width if width <= _MAX_ACTIVE_SHARE * len(highest) else None


def run_active(
    folded: Folded, work: Workspace, record: Callable, z: Array, inputs: Array, noise: Noise, highest: Array
) -> "Split | None":
    """Run a block on a narrower lane, and on wider ones while neurons wake. None if too many do."""
    while width := _width(highest, noise):
        order = np.argsort(-highest, kind="stable")
        split = Split(folded, order[:width], order[width:], z, inputs, record(width))
        split.forward(work.lane(width), noise)
        highest[split.active] = np.inf
        highest[split.silent] = split.highest_of_silent(-noise.ceiling)
        if np.count_nonzero(highest > -noise.ceiling) == width:
            return split
    return None


class Split:
    """A block of n steps, with its neurons divided into the A active ones and the silent ones."""

    def __init__(self, folded: Folded, active: Array, silent: Array, z: Array, inputs: Array, record: Record) -> None:
        self.folded = folded
        self.active = active
        self.silent = silent
        self.inputs = inputs
        self.record = record
        self.n = n = len(inputs)
        self.decay = (folded.beta ** np.arange(n + 1.0)).astype(z.dtype)[:, None]  # βᵏ
        record.z[0] = z.take(active, axis=1)
        self.z_silent = z.copy()  # (B, N), with zeros for the active neurons
        self.z_silent[:, active] = 0
        self.from_silent = self.z_silent.dot(folded.back.T)  # (B, N): their share of h[0]
        self.to_active = folded.back.take(active, axis=0)  # (A, N)
        self.among_active = self.to_active.take(active, axis=1)
        self.out = folded.out.take(active, axis=1)

    def forward(self, lane: Lane, noise: Noise) -> None:
        add_drive = self._drive_of(self.active)

        def write_drive(h: Array, piece: slice) -> None:
            noise.fill(h, piece)
            add_drive(h, piece)

        lane.A[...] = self.among_active.T
        noise.select(self.active)
        lane.forward(self.record, write_drive, "relu", self.folded.beta)

    def _drive_of(self, neurons: Array) -> Writer:
        """A function that adds what these neurons get from the input and from the silent neurons."""
        into = self.folded.into.take(neurons, axis=1)
        from_silent = self.from_silent.take(neurons, axis=1).reshape(1, -1)

        def add_drive(h: Array, piece: slice) -> None:
            add_product(stacked(h), stacked(self.inputs[piece]), into)
            add_product(by_step(h), self.decay[piece], from_silent)

        return add_drive

    def highest_of_silent(self, safe: float) -> Array:
        """The largest h, without its noise, that each silent neuron reached. Below `safe`, it may be overstated."""
        weights = self.folded.back.T.take(self.active, axis=0)
        bound = _highest_sum(*self._range_of_active(), weights)
        bound += _highest_sum(self.inputs.min(axis=0), self.inputs.max(axis=0), self.folded.into)
        bound += np.maximum(self.from_silent, self.decay[-2] * self.from_silent)
        highest = bound.max(axis=0).take(self.silent)

        in_doubt = highest > safe
        if in_doubt.any():
            neurons = self.silent[in_doubt]
            h = stacked(self.record.z[:-1]).dot(weights.take(neurons, axis=1)).reshape(self.n, -1, len(neurons))
            self._drive_of(neurons)(h, slice(0, self.n))
            highest[in_doubt] = h.max(axis=0).max(axis=0)
        return highest

    def _range_of_active(self) -> tuple[Array, Array]:
        """Bounds on the active neurons' z over the block, from a few of its steps.

        A ReLU adds nothing negative, so z[k+j] ≥ βʲ·z[k]. Each step thus lies above the sample before it, decayed, and
        below the sample after it, with the decay undone.
        """
        gap = max(int(_SLACK / (1 - self.folded.beta)), 1)
        samples = self.record.z[[*range(0, self.n, gap), self.n]]
        lowest = samples.min(axis=0)
        highest = samples.max(axis=0)
        decay = self.folded.beta ** (gap - 1)
        return np.minimum(lowest, lowest * decay), np.maximum(highest, highest / decay)

    def finish_forward(self, y: Array) -> Array:
        """Write the block's readout, and return the last z of all neurons."""
        stacked(self.record.z[1:]).dot(self.out.T, stacked(y))
        add_product(by_step(y), self.decay[1:], self.z_silent.dot(self.folded.out.T).reshape(1, -1))
        z = self.decay[-1] * self.z_silent
        z[:, self.active] = self.record.z[-1]
        return z

    def backward(self, lane: Lane, mu: Array, dL_dy: Array, grads: Folded) -> None:
        """Take μ, (B, N), back through the block, and add to the gradients."""
        active = self.active
        z = self.record.z
        B = len(mu)
        lane.A[...] = self.among_active
        lane.mu[...] = mu.take(active, axis=1)

        def write_direct(direct: Array, piece: slice) -> None:
            add_product(stacked(direct), stacked(dL_dy[piece]), self.out, keep=0.0)

        # The silent neurons' z is βᵏ·z[0], so all that concerns them needs only Σ βᵏ·δ[k] and Σ βᵏ·e[k].
        summed_error = self.decay[1:].T.dot(by_step(dL_dy)).reshape(B, -1)
        summed_delta = np.zeros(lane.mu.shape, mu.dtype)
        among_active = np.zeros(lane.A.shape, mu.dtype)
        into = np.zeros((len(grads.into), len(active)), mu.dtype)
        for piece, delta in lane.backward(self.record, write_direct, self.folded.beta):
            summed_delta += self.decay[piece].T.dot(by_step(delta)).reshape(B, -1)
            add_outer_products(among_active, delta, z[piece])
            add_outer_products(into, self.inputs[piece], delta)

        mu *= self.decay[-1]
        mu += summed_delta.dot(self.to_active) + summed_error.dot(self.folded.out)
        mu[:, active] = lane.mu

        to_active = summed_delta.T.dot(self.z_silent)
        to_active[:, active] = among_active
        grads.back[active] += to_active
        grads.into[:, active] += into
        grads.out[:, active] += stacked(dL_dy).T.dot(stacked(z[1:]))
        grads.out[...] += summed_error.T.dot(self.z_silent)


def _highest_sum(lowest: Array, highest: Array, weights: Array) -> Array:
    """The most that x·weights can be, for an x between two bounds."""
    return highest.dot(np.maximum(weights, 0)) + lowest.dot(np.minimum(weights, 0))
