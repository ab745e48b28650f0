"""Backpropagation through time, written to be read. `kernel.py` is the same function made fast.

One Euler step of equations 1 and 2, with α = dt/τ, starting from r = 0 and y = 0:

    h[t] = W·r[t−1] + W_in·u[t] + W_fb·y[t−1] + b + ξ[t]      the drive
    r[t] = (1 − α)·r[t−1] + α·relu(h[t])                      the rates      (equation 1)
    y[t] = W_out·r[t]                                         the readout    (equation 2)
    L    = mean over steps, trials and outputs of (y − target)²

Each trial is a row, so W·r is written `r @ W.T`. docs/bptt.md derives the backward pass.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, Seed
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise
from rnncount.rnn.trials import checked_input, checked_noise, checked_trials, explain_overflow


@dataclass(frozen=True)
class Trace:
    """A simulation. Index t holds the values after Euler step t + 1."""

    r: Array  # (T, B, N) rates
    y: Array  # (T, B, O) readout
    gate: Array  # (T, B, N) h > 0: the diagonal of the paper's D(t)


@dataclass(frozen=True)
class Adjoints:
    """The derivative of the loss with respect to each value of a simulation, through every later step."""

    dL_dr: Array  # (T, B, N)
    dL_dy: Array  # (T, B, O)
    dL_dh: Array  # (T, B, N)


def forward(net: Network, u: Array, xi: Array) -> Trace:
    T, B, N = xi.shape
    alpha, b = net.alpha, 0.0 if net.b is None else net.b
    trace = Trace(np.empty((T, B, N), net.dtype), np.empty((T, B, net.n_outputs), net.dtype), np.empty((T, B, N), bool))

    r, y = np.zeros_like(trace.r[0]), np.zeros_like(trace.y[0])
    for t in range(T):
        h = r @ net.W.T + u[t] @ net.W_in.T + y @ net.W_fb.T + b + xi[t]
        r = (1 - alpha) * r + alpha * np.maximum(h, 0)
        y = r @ net.W_out.T
        trace.r[t], trace.y[t], trace.gate[t] = r, y, h > 0
    return trace


def squared_error(y: Array, target: Array, mask: Array | None = None) -> tuple[float, Array]:
    """L, and its direct derivative with respect to y."""
    error = y - target
    weighted = error if mask is None else mask * error
    return float(np.mean(weighted * error)), 2 * weighted / error.size


def backward(net: Network, trace: Trace, dL_dy_direct: Array) -> Adjoints:
    """The three lines of the forward loop, last to first. Each value collects from all that it fed."""
    alpha = net.alpha
    adjoints = Adjoints(np.empty_like(trace.r), np.empty_like(trace.y), np.empty_like(trace.r))

    dL_dr, dL_dh = np.zeros_like(trace.r[0]), np.zeros_like(trace.r[0])  # nothing follows the last step
    for t in reversed(range(len(trace.r))):
        dL_dy = dL_dy_direct[t] + dL_dh @ net.W_fb  # y fed the loss and the next h
        dL_dr = dL_dy @ net.W_out + (1 - alpha) * dL_dr + dL_dh @ net.W  # r fed y, the next r and the next h
        dL_dh = alpha * dL_dr * trace.gate[t]  # h fed r, where the ReLU was open
        adjoints.dL_dy[t], adjoints.dL_dr[t], adjoints.dL_dh[t] = dL_dy, dL_dr, dL_dh
    return adjoints


def share_of_step(t: int, u: Array, trace: Trace, adjoints: Adjoints) -> Params:
    """What step t adds to each gradient: the adjoint of what a weight feeds, times what the weight reads."""
    r_before = trace.r[t - 1] if t else np.zeros_like(trace.r[0])
    y_before = trace.y[t - 1] if t else np.zeros_like(trace.y[0])
    dL_dh, dL_dy = adjoints.dL_dh[t], adjoints.dL_dy[t]
    return {
        "W": dL_dh.T @ r_before,
        "W_in": dL_dh.T @ u[t],
        "W_fb": dL_dh.T @ y_before,
        "W_out": dL_dy.T @ trace.r[t],
        "b": dL_dh.sum(axis=0),
    }


def gradients(net: Network, u: Array, trace: Trace, adjoints: Adjoints) -> Params:
    """Every step uses the same weights, so their gradients are sums over the steps."""
    grads = {name: np.zeros_like(array) for name, array in net.params.items()}
    for t in range(len(trace.r)):
        share = share_of_step(t, u, trace, adjoints)
        for name in grads:
            grads[name] += share[name]
    return grads


def simulate(net: Network, u: Any, n_steps: int, *, rng: Seed = None, noise: Any = None) -> Trace:
    """Run `n_steps` Euler steps on the input u, (B, I) if constant or else (T, B, I).

    `rng` is a generator or a seed. `noise` in its place gives ξ itself, (T, B, N).

    >>> import rnncount as rc
    >>> trace = rc.simulate(rc.load("paper"), [[3, 4]], 2000, rng=0)
    >>> trace.r.shape, round(trace.y[-1].item())
    ((2000, 1, 100), 7)
    """
    u = checked_input(net, u, n_steps)
    xi = checked_noise(net, u, rng, noise)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = forward(net, u, draw_noise(net, len(u), u.shape[1], rng) if xi is None else xi)
    if not np.isfinite(trace.y[-1]).all():
        explain_overflow(net)
    return trace


def loss_and_gradients(
    net: Network, u: Any, target: Any, *, rng: Seed = None, noise: Any = None, mask: Any = None
) -> tuple[float, Params]:
    """The readable twin of `rnncount.loss_and_gradients`, with the same arguments and results."""
    u, target, mask = checked_trials(net, u, target, mask)
    trace = simulate(net, u, len(target), rng=rng, noise=noise)
    with np.errstate(over="ignore", invalid="ignore"):
        loss, dL_dy_direct = squared_error(trace.y, target, mask)
    if not np.isfinite(loss):
        explain_overflow(net)
    return loss, gradients(net, u, trace, backward(net, trace, dL_dy_direct))
