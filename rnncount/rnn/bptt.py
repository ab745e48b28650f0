"""Backpropagation through time, written to be read. The folder `fast` holds the same function made fast.

One Euler step, with α = dt/τ, starting from r = r0 (zero unless given) and its readout:

    h[t] = W·r[t−1] + W_in·u[t] + W_fb·y[t−1] + b + ξ[t]      the pre-activation
    r[t] = (1 − α)·r[t−1] + α·f(h[t])                         the rates
    y[t] = W_out·r[t] + b_out                                 the readout

Each trial is a row, so W·r is written `r @ W.T`. docs/bptt.md derives the backward pass.
"""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.batch import Batch, Gradient, Trace
from rnncount.rnn.network import Network


@dataclass(frozen=True)
class Adjoints:
    """The derivative of the loss with respect to each value of a simulation, through every later step."""

    dL_dr: Array  # (T, B, N)
    dL_dy: Array  # (T, B, O)
    dL_dh: Array  # (T, B, N)


def forward(net: Network, u: Array, xi: Array, r0: Array | None = None) -> Trace:
    T, B, N = xi.shape
    alpha = net.alpha
    activation = ACTIVATIONS[net.activation]
    b = 0.0 if net.b is None else net.b
    b_out = 0.0 if net.b_out is None else net.b_out
    all_h = np.empty((T, B, N), net.dtype)
    all_r = np.empty((T, B, N), net.dtype)
    all_y = np.empty((T, B, net.n_outputs), net.dtype)

    r = r0 = np.zeros((B, N), net.dtype) if r0 is None else r0
    y = y0 = r0 @ net.W_out.T + b_out
    for t in range(T):
        h = r @ net.W.T + u[t] @ net.W_in.T + y @ net.W_fb.T + b + xi[t]
        r = (1 - alpha) * r + alpha * activation.f(h)
        y = r @ net.W_out.T + b_out
        all_h[t], all_r[t], all_y[t] = h, r, y

    gate = activation.slope(all_h)
    gate[..., list(net.silenced)] = 0
    return Trace(all_r, all_y, gate, all_h, r0, y0)


def backward(net: Network, trace: Trace, dL_dy_direct: Array, dL_dr_direct: Array | None = None) -> Adjoints:
    """The three lines of the forward loop, last to first. Each value collects from all that it fed."""
    alpha = net.alpha
    adjoints = Adjoints(np.empty_like(trace.r), np.empty_like(trace.y), np.empty_like(trace.r))
    if dL_dr_direct is None:  # the loss reads the rates only if it has a penalty on them
        dL_dr_direct = np.zeros(len(trace.r), trace.r.dtype)

    dL_dr = dL_dh = np.zeros_like(trace.r[0])  # nothing follows the last step
    for t in reversed(range(len(trace.r))):
        # y fed the loss and the next h.
        dL_dy = dL_dy_direct[t] + dL_dh @ net.W_fb
        # r fed the loss, y, the next r and the next h.
        dL_dr = dL_dr_direct[t] + dL_dy @ net.W_out + (1 - alpha) * dL_dr + dL_dh @ net.W
        # h fed r, with the slope f′(h).
        dL_dh = alpha * dL_dr * trace.gate[t]
        adjoints.dL_dy[t], adjoints.dL_dr[t], adjoints.dL_dh[t] = dL_dy, dL_dr, dL_dh
    return adjoints


def share_of_step(t: int, u: Array, trace: Trace, adjoints: Adjoints) -> Params:
    """What step t adds to each gradient: the adjoint of what a weight feeds, times what the weight reads."""
    r_before = trace.r[t - 1] if t else trace.r0
    y_before = trace.y[t - 1] if t else trace.y0
    dL_dh = adjoints.dL_dh[t]
    dL_dy = adjoints.dL_dy[t]
    return {
        "W": dL_dh.T @ r_before,
        "W_in": dL_dh.T @ u[t],
        "W_fb": dL_dh.T @ y_before,
        "W_out": dL_dy.T @ trace.r[t],
        "b": dL_dh.sum(axis=0),
        "b_out": dL_dy.sum(axis=0),
    }


def share_of_start(net: Network, trace: Trace, adjoints: Adjoints) -> Params:
    """The first y fed back is the readout of r0, so the readout's weights are used once before step 0."""
    dL_dy0 = adjoints.dL_dh[0] @ net.W_fb
    return {"W_out": dL_dy0.T @ trace.r0, "b_out": dL_dy0.sum(axis=0)}


def gradients(net: Network, u: Array, trace: Trace, adjoints: Adjoints) -> Params:
    """Every step uses the same weights, so their gradients are sums over the steps."""
    start = share_of_start(net, trace, adjoints)
    grads = {name: start.get(name, np.zeros_like(array)) for name, array in net.params.items()}
    for t in range(len(trace.r)):
        share = share_of_step(t, u, trace, adjoints)
        for name in grads:
            grads[name] += share[name]
    return grads


def loss_and_gradients(net: Network, batch: Batch) -> Gradient:
    trace = forward(net, batch.u, batch.whole_noise(net), batch.r0)
    loss, dL_dy_direct, dL_dr_direct = batch.direct_terms(trace.y, trace.r)
    adjoints = backward(net, trace, dL_dy_direct, dL_dr_direct)
    return Gradient(loss, gradients(net, batch.u, trace, adjoints), trace.r[-1].copy())
