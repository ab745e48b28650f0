"""How credit travels back in time: the adjoints, their three paths, and what truncation loses."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, Seed, flatten
from rnncount.counting.analysis.behaviour import make_grid, settings_of
from rnncount.counting.task import counting_targets
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate
from rnncount.rnn.trials import checked_input
from rnncount.teaching.mistakes import Departures, departing_gradients

_COUNTS = 6  # the length of the paper's last stage


@dataclass(frozen=True)
class Credit:
    lag_ms: Array
    size: Array  # root mean square over trials of |d y[last] / d r[last − lag]|
    paths: dict[str, Array]  # the same for each of the three terms that sum to it, from the second lag on
    window_ms: Array
    cosine: Array  # between the truncated and the full gradient
    relative_error: Array


def credit_assignment(net: Network, rng: Seed = 0) -> Credit:
    """Follow the last readout's adjoint back through six counts, on the problems with L in 1–9 and R in 1–5."""
    net, grid = net.astype(np.float64), make_grid(net, rights=range(1, 6))
    T = max(_COUNTS * grid.steps_per_count, 2)
    target = counting_targets(grid.u, T, grid.count_ms / grid.steps_per_count, settings_of(net))
    u = checked_input(net, grid.u, T)
    trace = simulate(net, u, T, rng=rng)

    impulse = np.zeros_like(trace.y)
    impulse[-1] = 1
    back = bptt.backward(net, trace, impulse)

    def size_by_lag(adjoint: Array) -> Array:
        return np.sqrt((adjoint**2).sum(axis=2).mean(axis=1))[::-1]

    paths = {
        "leak": size_by_lag((1 - net.alpha) * back.dL_dr[1:]),
        "recurrent": size_by_lag(back.dL_dh[1:] @ net.W),
        "feedback": size_by_lag(back.dL_dh[1:] @ net.W_fb @ net.W_out),
    }
    windows = np.unique(np.geomspace(1, T, 14).round().astype(int))
    cut = np.array([flatten(departing_gradients(net, u, trace, target, Departures(window=k))) for k in windows])
    full = flatten(bptt.gradients(net, u, trace, bptt.backward(net, trace, squared_error(trace.y, target)[1])))
    length = np.linalg.norm(full) or 1.0
    cosine = cut @ full / length / np.maximum(np.linalg.norm(cut, axis=1), 1e-300)
    error = np.linalg.norm(cut - full, axis=1) / length
    return Credit(net.dt_ms * np.arange(T), size_by_lag(back.dL_dr), paths, net.dt_ms * windows, cosine, error)
