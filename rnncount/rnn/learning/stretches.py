"""The forward pass, a stretch of steps at a time. No method in this folder holds the rates of a whole trial."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch
from rnncount.rnn.learning.replay import NoiseReplay
from rnncount.rnn.network import Network
from rnncount.rnn.trace import Trace


@dataclass(frozen=True)
class Stretch:
    """Some consecutive steps of a simulation, with their part of the loss. Index 0 is the first of those steps."""

    steps: range
    u: Array
    trace: Trace
    loss: float
    dL_dy_direct: Array
    dL_dr_direct: Array


def split(n_steps: int, length: int) -> Iterator[range]:
    for start in range(0, n_steps, length):
        yield range(start, min(start + length, n_steps))


def run_stretch(net: Network, batch: Batch, steps: range, xi: Array, r_before: Array | None) -> Stretch:
    rows = slice(steps.start, steps.stop)
    mask = None if batch.mask is None else batch.mask[rows]
    part = replace(batch, u=batch.u[rows], target=batch.target[rows], mask=mask)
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
