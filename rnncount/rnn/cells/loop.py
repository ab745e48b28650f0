"""Backpropagation through time for any cell. Going forward, each step leaves its `back`; then they run last to first.

    state[t], out[t] = step(state[t−1], u[t], ξ[t])           y[t] = W_out·out[t] + b_out

A trial is worked in stretches. BPTT has one. Truncated BPTT has several, and passes no adjoint between them.
Checkpointed BPTT passes it on, and runs each stretch a second time so as not to hold them all.
"""

import math
from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, generator
from rnncount.rnn.batch import Batch, Gradient, Trace
from rnncount.rnn.cells.cell import Cell, Stretch
from rnncount.rnn.cells.network import CellNetwork
from rnncount.rnn.losses import rate_penalty

Run = Callable[..., Stretch]
_READOUT_STATES = 200_000  # steps × trials × numbers of state in a stretch, when only y is wanted


def run_fastest(cell: Cell, p: Params, state: Array, u: Array, xi: Array) -> Stretch:
    return cell.run(p, state, u, xi)


def forward_and_back(
    net: CellNetwork, part: Batch, share: float, state: Array, d_later: Array, grads: Params, run: Run
) -> tuple[float, Array, Array]:
    """One stretch, which is this `share` of the trial. Returns its loss, its last state and its first state's adjoint.

    `d_later` is the adjoint of its last state, from the stretches that follow.
    """
    state, r, back = run(net.running_cell, net.params, state, part.u, noise_of(net, part))
    loss, dL_dy = part.loss(net.read_out(r), part.target, part.mask)
    dL_dy = share * dL_dy  # the loss is a mean over all steps, not over these alone
    dL_dr = back_through_readout(net, r, dL_dy, grads)
    if part.rate_penalty:
        penalty, slope = rate_penalty(r, part.rate_penalty, part.live)
        loss += penalty
        dL_dr = dL_dr + share * slope
    d_first, _ = back(d_later, dL_dr, grads)
    return share * loss, state, d_first


def back_through_readout(net: CellNetwork, r: Array, dL_dy: Array, grads: Params) -> Array:
    rows = dL_dy.reshape(-1, net.n_outputs)
    if "b_out" in grads:
        grads["b_out"] += rows.sum(axis=0)
    if "W_out" not in grads:
        return dL_dy
    grads["W_out"] += rows.T @ r.reshape(len(rows), -1)
    return (rows @ net.params["W_out"]).reshape(r.shape)


def truncated(net: CellNetwork, batch: Batch, *, window: int, run: Run = run_fastest) -> Gradient:
    batch = batch.with_generator()
    grads = {name: np.zeros_like(array) for name, array in net.params.items()}
    state = first_state(net, batch)
    loss = 0.0
    for k, part in enumerate(batch.stretches(window)):
        nothing = np.zeros_like(state)  # as if no step followed this window. That is the cut.
        its_loss, state, d_first = forward_and_back(net, part, len(part.u) / len(batch.u), state, nothing, grads, run)
        loss += its_loss
        if k == 0:
            add_share_of_start(batch, d_first, grads)
    return Gradient(loss, grads, state)


def bptt(net: CellNetwork, batch: Batch, *, run: Run = run_fastest) -> Gradient:
    return truncated(net, batch, window=len(batch.u), run=run)


def checkpointed(net: CellNetwork, batch: Batch) -> Gradient:
    batch = batch.with_generator()
    checkpoints = []
    state = first_state(net, batch)
    for part in batch.stretches(math.isqrt(len(batch.u))):
        checkpoints.append((part.again(), state))  # the second run must meet the same noise as the first
        state, _, _ = run_fastest(net.running_cell, net.params, state, part.u, noise_of(net, part))
        state = state.copy()  # a view could keep the whole stretch in memory

    grads = {name: np.zeros_like(array) for name, array in net.params.items()}
    d_state = np.zeros_like(state)
    loss = 0.0
    for part, checkpoint in reversed(checkpoints):
        share = len(part.u) / len(batch.u)
        its_loss, _, d_state = forward_and_back(net, part, share, checkpoint, d_state, grads, run_fastest)
        loss += its_loss
    add_share_of_start(batch, d_state, grads)
    return Gradient(loss, grads, state)


def first_state(net: CellNetwork, batch: Batch) -> Array:
    if batch.r0 is not None:
        return batch.r0
    return np.zeros((batch.u.shape[1], net.n_state), net.dtype) + net.params.get("start", 0)


def add_share_of_start(batch: Batch, d_first: Array, grads: Params) -> None:
    if "start" in grads and batch.r0 is None:
        grads["start"] += d_first.sum(axis=0)


def draw_noise(net: CellNetwork, n_steps: int, n_trials: int, rng: Seed) -> Array:
    """ξ, (T, B, n_noise). A generator gives the same values whether they are drawn at once or a stretch at a time."""
    return generator(rng).standard_normal((n_steps, n_trials, net.n_noise), np.float32).astype(net.dtype, copy=False)


def noise_of(net: CellNetwork, batch: Batch) -> Array:
    n_steps, n_trials, _ = batch.u.shape
    return draw_noise(net, n_steps, n_trials, batch.rng) if batch.noise is None else batch.noise


def run_through(net: CellNetwork, batch: Batch) -> tuple[Array, Array]:
    """y, (T, B, O), and the last state, in the memory of one short stretch."""
    batch = batch.with_generator()
    state = first_state(net, batch)
    length = max(_READOUT_STATES // (len(state) * max(net.n_state, net.n_neurons)), 1)
    y = np.empty((*batch.u.shape[:2], net.n_outputs), net.dtype)
    for k, part in enumerate(batch.stretches(length)):
        state, r, _ = run_fastest(net.running_cell, net.params, state, part.u, noise_of(net, part))
        y[k * length : (k + 1) * length] = net.read_out(r)
    return y, state


def forward(net: CellNetwork, batch: Batch) -> Trace:
    """A simulation that records every step."""
    xi = noise_of(net, batch)
    states = np.empty((*xi.shape[:2], net.n_state), net.dtype)
    r = np.empty((*xi.shape[:2], net.n_neurons), net.dtype)
    state = first = first_state(net, batch)
    for t in range(len(xi)):
        state, r[t], _ = net.running_cell.step(net.params, state, batch.u[t], xi[t])
        states[t] = state
    return Trace(r, net.read_out(r), gate=None, r0=first, state=states)  # type: ignore[arg-type]
