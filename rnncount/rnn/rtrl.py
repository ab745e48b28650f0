"""Real-time recurrent learning: the exact gradient, with no backward pass.

BPTT carries one adjoint backward. RTRL carries forward the sensitivity of every rate to every weight θ, by
differentiating the three lines of the forward loop:

    dh/dθ = W·dr/dθ + W_fb·dy/dθ + (what θ reads, if it feeds h)
    dr/dθ = (1 − α)·dr/dθ + α·f′(h)·dh/dθ
    dy/dθ = W_out·dr/dθ + (what θ reads, if it feeds y)

Nothing of the past is kept, so memory does not grow with T. But it grows as N³, and the time of a step as N⁴.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rnncount.core.arrays import Array, Params, named_views
from rnncount.core.errors import require
from rnncount.core.memory import require_memory
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch, Gradient, Trace
from rnncount.rnn.network import Network

MAX_SENSITIVITIES = 50_000_000  # trials × weights × neurons


class Moment(NamedTuple):
    """One step of a simulation, with its part of the loss. Each array has an axis for that one step."""

    u: Array
    trace: Trace
    loss: float
    dL_dy_direct: Array
    dL_dr_direct: Array


def loss_and_gradients(net: Network, batch: Batch) -> Gradient:
    B = batch.u.shape[1]
    P = count_weights(net)
    check_sensitivities(net, B)
    alpha = net.alpha

    # dr[b, p, n] is the derivative of neuron n's rate in trial b with respect to weight p; dh and dy are alike.
    dr = np.zeros((B, P, net.n_neurons), net.dtype)
    dy = np.zeros((B, P, net.n_outputs), net.dtype)
    loss = 0.0
    gradient = np.zeros(P, net.dtype)
    for t, step in enumerate(step_by_step(net, batch)):
        if t == 0:  # the first y fed back is the readout of r0
            add_own_effects(dy, net, read_by_y(step.trace.r0))
        gate = step.trace.gate[0, :, None, :]

        dh = dr @ net.W.T + dy @ net.W_fb.T
        add_own_effects(dh, net, read_by_h(step))
        dr = (1 - alpha) * dr + alpha * dh * gate
        dy = dr @ net.W_out.T
        add_own_effects(dy, net, read_by_y(step.trace.r[0]))

        # All of the past is in the sensitivities, so the direct terms of the loss are enough.
        loss += step.loss
        gradient += np.einsum("bo,bpo->p", step.dL_dy_direct[0], dy)
        gradient += np.einsum("bn,bpn->p", step.dL_dr_direct[0], dr)
    return Gradient(loss, named_views(gradient, net.params), step.trace.r[0])


def step_by_step(net: Network, batch: Batch) -> Iterator[Moment]:
    r = batch.r0
    for step in batch.with_generator().stretches(1):
        trace = bptt.forward(net, step.u, step.whole_noise(net), r)
        r = trace.r[0]
        yield Moment(step.u, trace, *step.direct_terms(trace.y, trace.r))


def read_by_h(step: Moment) -> Params:
    """The (B, columns) that each array multiplies to make h. A bias reads 1."""
    trace = step.trace
    return {"W": trace.r0, "W_in": step.u[0], "W_fb": trace.y0, "b": np.ones_like(trace.r0[:, :1])}


def read_by_y(r: Array) -> Params:
    return {"W_out": r, "b_out": np.ones_like(r[:, :1])}


def add_own_effects(sensitivity: Array, net: Network, reads: Params) -> None:
    """The weight [i, j] of an array feeds entry i alone, with a slope of what it reads: reads[name][b, j]."""
    numbers = named_views(np.arange(count_weights(net)), net.params)
    for name in numbers.keys() & reads.keys():
        p = numbers[name].reshape(len(numbers[name]), -1)  # p[i, j] is that weight's place among all the weights
        i = np.arange(len(p))[:, None]
        sensitivity[:, p, i] += reads[name][:, None, :]


def count_weights(net: Network) -> int:
    return sum(array.size for array in net.params.values())


def check_sensitivities(net: Network, n_trials: int) -> None:
    n_weights = count_weights(net)
    count = n_trials * n_weights * net.n_neurons
    require(
        count <= MAX_SENSITIVITIES,
        f"RTRL would hold {n_trials:,} trials x {n_weights:,} weights x {net.n_neurons:,} neurons = {count:,} "
        f"sensitivities, and the limit is {MAX_SENSITIVITIES:,}; use fewer neurons or trials, "
        'or the method "checkpointed", which is exact too',
    )
    require_memory(5 * count * net.dtype.itemsize, "RTRL")  # dr, dh and the terms of their sums
