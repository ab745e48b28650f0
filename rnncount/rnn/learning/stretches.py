"""The forward pass, a stretch of steps at a time. No method in this folder holds the rates of a whole trial."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch, Trace
from rnncount.rnn.network import Network
from rnncount.rnn.noise import NormalSource, time_blocks

Bookmark = tuple[int, Any]  # a block of noise, and the generator's state before that block was drawn


@dataclass(frozen=True)
class Stretch:
    """Some consecutive steps of a simulation, with their part of the loss. Index 0 is the first of those steps."""

    steps: range
    u: Array
    trace: Trace
    loss: float
    dL_dy_direct: Array
    dL_dr_direct: Array


class NoiseReplay:
    """The very values of `batch.whole_noise`, read a few steps at a time like a file. Only one block is held."""

    def __init__(self, net: Network, batch: Batch) -> None:
        n_steps, n_trials, _ = batch.u.shape
        self.net = net
        self.step_shape = (n_trials, net.n_neurons)
        self.given = batch.noise
        if self.given is None and not net.noise_std:
            self.given = np.broadcast_to(net.dtype.type(0), (n_steps, *self.step_shape))
        self.bookmark: Bookmark = (0, {})
        if self.given is None:
            self.blocks = time_blocks(net, n_steps, n_trials)
            self.source = NormalSource(batch.rng)
            self._draw(0)

    def read(self, steps: range) -> Array:
        """ξ at these steps, which follow the last ones read, or the point at which a bookmark was taken."""
        if self.given is not None:
            return self.given[steps.start : steps.stop]
        xi = np.empty((len(steps), *self.step_shape), self.net.dtype)
        for row, t in enumerate(steps):
            if t == self.first_step + len(self.block):
                self._draw(self.bookmark[0] + 1)
            xi[row] = self.block[t - self.first_step]
        return xi

    def rewind(self, bookmark: Bookmark) -> None:
        """Go back to where `self.bookmark` had this value."""
        if self.given is None:
            index, self.source.bits.state = bookmark
            self._draw(index)

    def _draw(self, index: int) -> None:
        self.bookmark = (index, self.source.bits.state)
        self.first_step, stop = self.blocks[index]
        self.block = np.empty((stop - self.first_step, *self.step_shape), self.net.dtype)
        self.source.fill(self.block, self.net.noise_std)


def split(n_steps: int, length: int) -> Iterator[range]:
    for start in range(0, n_steps, length):
        yield range(start, min(start + length, n_steps))


def run_stretch(net: Network, batch: Batch, steps: range, xi: Array, r_before: Array | None) -> Stretch:
    part = batch.steps(steps.start, steps.stop)
    trace = bptt.forward(net, part.u, xi, r_before)
    loss, dL_dy_direct, dL_dr_direct = bptt.direct_terms(part, trace)
    weight = len(steps) / len(batch.u)  # the loss is a mean over all steps, not over these alone
    return Stretch(steps, part.u, trace, weight * loss, weight * dL_dy_direct, weight * dL_dr_direct)


def stretches(net: Network, batch: Batch, length: int) -> Iterator[Stretch]:
    """The whole simulation, `length` steps at a time. Each stretch starts from the last rates of the one before."""
    noise = NoiseReplay(net, batch)
    r = batch.r0
    for steps in split(len(batch.u), length):
        stretch = run_stretch(net, batch, steps, noise.read(steps), r)
        r = stretch.trace.r[-1]
        yield stretch


def run_through(net: Network, batch: Batch) -> tuple[Array, Array]:
    """y, (T, B, O), and the last rates."""
    T, B, _ = batch.u.shape
    noise = NoiseReplay(net, batch)
    y = np.empty((T, B, net.n_outputs), net.dtype)
    r = batch.r0
    for steps in split(T, math.isqrt(T)):
        trace = bptt.forward(net, batch.u[steps.start : steps.stop], noise.read(steps), r)
        y[steps.start : steps.stop] = trace.y
        r = trace.r[-1]
    return y, trace.r[-1].copy()


def read_by_h(step: Stretch) -> Params:
    """For a stretch of one step, the (B, columns) that each array multiplies to make h. A bias reads 1."""
    trace = step.trace
    return {"W": trace.r0, "W_in": step.u[0], "W_fb": trace.y0, "b": np.ones_like(trace.r0[:, :1])}


def read_by_y(r: Array) -> Params:
    return {"W_out": r, "b_out": np.ones_like(r[:, :1])}


def zero_gradients(net: Network) -> Params:
    return {name: np.zeros_like(array) for name, array in net.params.items()}


def add_share(grads: Params, share: Params) -> None:
    """Add in place. A share may leave out some arrays, or name a bias that the network lacks."""
    for name in grads.keys() & share.keys():
        grads[name] += share[name].reshape(grads[name].shape)
