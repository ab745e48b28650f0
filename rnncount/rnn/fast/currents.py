"""The tuned twin of `cells.Current`. Only the recurrence runs step by step, and f is taken once a step."""

from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.fast import in_place


@np.errstate(over="ignore")  # a sigmoid is 1/(1 + e⁻ᵃ), and where e⁻ᵃ overflows it is rightly 0
def run_currents(
    p: Params, state: Array, u: Array, noise: Array | None, alpha: float, activation: str, with_d_u: bool
) -> tuple[Array, Array, Callable]:
    """What `Cell.run` returns, for x[t+1] = (1 − α)·x[t] + α·(W·f(x[t]) + W_in·u[t] + b) + noise[t]."""
    (T, B, I), N = u.shape, state.shape[1]
    W, W_in = alpha * p["W"], alpha * p["W_in"]
    inputs = u.reshape(T * B, I)
    x, r = np.empty((2, T + 1, B, N), W.dtype)
    x[0] = state
    np.matmul(inputs, W_in.T, x[1:].reshape(T * B, N))  # each x holds its drive until its turn
    x[1:] += alpha * p["b"]
    if noise is not None:
        x[1:] += noise

    f, W_T, beta = in_place.FUNCTIONS[activation], W.T.copy(), np.array(1 - alpha, W.dtype)
    zero, spare = np.zeros((2, B, N), W.dtype)
    for x_now, r_now, x_next in zip(x, r, x[1:]):
        x_next += np.multiply(x_now, beta, spare)
        f(x_now, zero, out=r_now)  # it may write over x_now
        x_next += r_now.dot(W_T, spare)
    last = x[T].copy()
    f(x[T], zero, out=r[T])

    @np.errstate(over="ignore")
    def back(d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
        d_x = np.empty_like(x)
        in_place.SLOPES[activation](x, d_x)  # each holds its slope until its turn
        d_x[T] = d_state + d_outs[-1] * d_x[T]
        for d_now, d_next, d_out in zip(d_x[-2::-1], d_x[::-1], [*d_outs[-2::-1], zero]):
            d_r = d_next.dot(W, spare)
            d_r += d_out
            d_now *= d_r
            d_now += np.multiply(d_next, beta, spare)

        delta = d_x[1:].reshape(T * B, N)
        grads["W"] += alpha * (delta.T @ r[:-1].reshape(T * B, N))
        grads["W_in"] += alpha * (delta.T @ inputs)
        grads["b"] += alpha * delta.sum(axis=0)
        return d_x[0], (delta @ W_in).reshape(T, B, I) if with_d_u else None

    return last, r[1:], back
