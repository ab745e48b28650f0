"""How credit travels back in time: the adjoints, their three paths, and what truncation loses."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, flatten
from rnncount.core.memory import require_memory
from rnncount.counting.analysis.behaviour import make_grid
from rnncount.counting.task import counting_inputs, counting_targets
from rnncount.rnn import bptt
from rnncount.rnn.checks import at_every_step
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate

_COUNTS = 6  # the length of the paper's last stage
_WINDOWS = 14
_ARRAYS_HELD = 12  # each of (T, B, N), at the peak


@dataclass(frozen=True)
class Credit:
    lag_ms: Array
    size: Array  # root mean square over trials of |d y[last] / d r[last − lag]|
    paths: dict[str, Array]  # the same for each of the three terms that sum to it, from the second lag on
    window_ms: Array
    cosine: Array  # between the truncated and the full gradient
    relative_error: Array


def credit_assignment(net: Network, rng: Seed = 0) -> Credit:
    """Follow the last readout's adjoint back through six counts, on the problems with L in 1–9 and R in 1–5.

    The result has the adjoint's `size` at each of `lag_ms`, (T,), and its leak, recurrent and feedback `paths`, each
    (T − 1,). For each of `window_ms` it has the `cosine` and the `relative_error` of truncated BPTT's gradient.

    >>> import rnncount as rc
    >>> credit = credit_assignment(rc.load("paper").replace(dt_ms=50))
    >>> credit.size.shape, float(credit.cosine[-1].round(6))
    ((12,), 1.0)
    """
    net = net.astype(np.float64)
    grid = make_grid(net, rights=range(1, 6))
    T = max(_COUNTS * grid.steps_per_count, 2)
    B = len(grid.u)
    require_memory(_ARRAYS_HELD * T * B * net.n_neurons * net.dtype.itemsize, "following credit through this network")
    u = at_every_step(counting_inputs(grid.u, T, net.dt_ms, grid.settings), T)
    target = counting_targets(grid.u, T, grid.count_ms / grid.steps_per_count, grid.settings)
    noise = net.draw_noise(T, B, rng)

    adjoints = adjoints_of_last_readout(net, u, noise)
    paths = {
        "leak": size_by_lag((1 - net.alpha) * adjoints.dL_dr[1:]),
        "recurrent": size_by_lag(adjoints.dL_dh[1:] @ net.W),
        "feedback": size_by_lag(adjoints.dL_dh[1:] @ net.W_fb @ net.W_out),
    }

    windows = np.unique(np.geomspace(1, T, _WINDOWS).round().astype(int))
    _, full = loss_and_gradients(net, u, target, noise=noise)
    truncated = [loss_and_gradients(net, u, target, noise=noise, method="truncated", window=k)[1] for k in windows]
    return Credit(
        lag_ms=net.dt_ms * np.arange(T),
        size=size_by_lag(adjoints.dL_dr),
        paths=paths,
        window_ms=net.dt_ms * windows,
        cosine=np.array([cosine(grads, full) for grads in truncated]),
        relative_error=np.array([relative_error(grads, full) for grads in truncated]),
    )


def adjoints_of_last_readout(net: Network, u: Array, noise: Array, r0: Array | None = None) -> bptt.Adjoints:
    """The backward pass with the last y in place of the loss, so that each adjoint has come a known way."""
    trace = simulate(net, u, len(noise), noise=noise, r0=r0)
    impulse = np.zeros_like(trace.y)
    impulse[-1] = 1
    return bptt.backward(net, trace, impulse)


def size_by_lag(adjoint: Array) -> Array:
    """The root mean square over trials of the adjoint's length, from the last step back."""
    return np.sqrt((adjoint**2).sum(axis=2).mean(axis=1))[::-1]


def relative_error(grads: Params, exact: Params) -> float:
    """|grads − exact| / |exact|, with all weights as one vector."""
    error = np.linalg.norm(flatten(grads) - flatten(exact))
    return float(error / (np.linalg.norm(flatten(exact)) or 1))


def cosine(grads: Params, exact: Params) -> float:
    """1 if the two point the same way. Above 0, a small step against `grads` still lowers the loss."""
    lengths = np.linalg.norm(flatten(grads)) * np.linalg.norm(flatten(exact))
    return float(flatten(grads) @ flatten(exact) / (lengths or 1))
