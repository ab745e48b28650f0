"""Backpropagation through time for any cell. Going forward, each step leaves its `back`; then they run last to first.

    state[t], out[t] = step(state[t−1], u[t], ξ[t])           y[t] = W_out·out[t] + b_out

A trial is worked in stretches. BPTT has one. Truncated BPTT has several, and passes no adjoint between them.
Checkpointed BPTT passes it on, and runs each stretch a second time so as not to hold them all.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.batch import Batch, Gradient
from rnncount.rnn.cells.cell import Cell

if TYPE_CHECKING:
    from rnncount.rnn.network import CellNetwork


def forward_and_back(
    net: "CellNetwork", part: Batch, state: Array, d_later: Array, grads: Params, readable: bool = False
) -> tuple[float, Array, Array]:
    """One stretch. Returns its part of the loss, its last state, and the adjoint of its first state.

    `d_later` is the adjoint of its last state, from the stretches that follow. `readable` passes over a cell's twin.
    """
    cell = net.running_cell
    run = Cell.run if readable and not cell.whole_trials else type(cell).run
    state, r, back = run(cell, net.params, state, part.u, part.whole_noise(net), live=part.live)
    loss, dL_dy, dL_dr_direct = part.direct_terms(net.weigh(r), r)
    dL_dr = back_through_readout(net.params, r, dL_dy, grads)
    if part.rate_penalty:
        dL_dr = dL_dr + dL_dr_direct
    d_first, _ = back(d_later, dL_dr, grads)
    return loss, state, d_first


def back_through_readout(p: Params, r: Array, dL_dy: Array, grads: Params) -> Array:
    rows = dL_dy.reshape(-1, dL_dy.shape[-1])
    if "b_out" in grads:
        grads["b_out"] += rows.sum(axis=0)
    if "W_out" not in grads:
        return dL_dy
    grads["W_out"] += rows.T @ r.reshape(len(rows), -1)
    return (rows @ p["W_out"]).reshape(r.shape)


def truncated(net: "CellNetwork", batch: Batch, *, window: int, readable: bool = False) -> Gradient:
    """The state runs on through each cut, so the loss is the true one, but it counts as a constant there.

    Memory grows with the window and not with the trial. The price is a biased gradient: no error is blamed on anything
    that happened before its own window.
    """
    batch = batch.with_generator()
    grads = {name: np.zeros_like(array) for name, array in net.params.items()}
    state = batch.first_state(net)
    loss = 0.0
    for k, part in enumerate(batch.stretches(window)):
        nothing = np.zeros_like(state)  # as if no step followed this window. That is the cut.
        its_loss, state, d_first = forward_and_back(net, part, state, nothing, grads, readable)
        loss += its_loss
        if k == 0:
            add_share_of_start(batch, d_first, grads)
    return Gradient(loss, grads, state)


def bptt(net: "CellNetwork", batch: Batch, *, readable: bool = False) -> Gradient:
    return truncated(net, batch, window=len(batch.u), readable=readable)


def checkpointed(net: "CellNetwork", batch: Batch) -> Gradient:
    """The exact gradient, for the price of a second forward pass.

    With stretches of k steps, it holds T/k checkpoints and the k steps of one stretch. T/k + k is least at k = √T.
    """
    batch = batch.with_generator()
    checkpoints = []
    state = batch.first_state(net)
    for part in batch.stretches(math.isqrt(len(batch.u))):
        checkpoints.append((part.again(), state))  # the second run must meet the same noise as the first
        state, _, _ = net.running_cell.run(net.params, state, part.u, part.whole_noise(net))
        state = state.copy()  # a view could keep the whole stretch in memory

    grads = {name: np.zeros_like(array) for name, array in net.params.items()}
    d_state = np.zeros_like(state)  # nothing follows the last stretch
    loss = 0.0
    for part, checkpoint in reversed(checkpoints):
        its_loss, _, d_state = forward_and_back(net, part, checkpoint, d_state, grads)
        loss += its_loss
    add_share_of_start(batch, d_state, grads)
    return Gradient(loss, grads, state)


def add_share_of_start(batch: Batch, d_first: Array, grads: Params) -> None:
    if "start" in grads and batch.r0 is None:
        grads["start"] += d_first.sum(axis=0)
