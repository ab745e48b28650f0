"""Every analysis of one network, from one simulation."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from rnncount.core.arrays import Array, Seed
from rnncount.counting.analysis.behaviour import DIGITS, Behaviour, behaviour_of, default_trial_ms, make_grid
from rnncount.counting.analysis.fixed_points import FixedPoints, Superposition, fixed_points, superposition
from rnncount.counting.analysis.number_lines import NumberLines, number_lines
from rnncount.counting.settings import Settings
from rnncount.counting.training import checked_tasks
from rnncount.rnn.analysis.regimes import Regimes, regimes
from rnncount.rnn.limits import check_size
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate


@dataclass(frozen=True)
class Study:
    network: Network
    r: Array  # (T, B, N)
    behaviour: Behaviour
    number_lines: NumberLines
    regimes: Regimes
    fixed_points: FixedPoints
    superposition: Superposition


def analyze(
    net: Network,
    lefts: Iterable[float] = DIGITS,
    rights: Iterable[float] = DIGITS,
    trial_ms: float | None = None,
    rng: Seed = 0,
) -> Study:
    """Simulate every pair of operands once, and run all the paper's analyses on it."""
    grid = make_grid(net, lefts, rights, trial_ms)
    trace = simulate(net, grid.u, grid.n_steps, rng=rng)
    behaviour = behaviour_of(grid, trace.y[..., 0])
    final = regimes(trace.gate[-1].copy(), grid.trained)
    return Study(
        net,
        trace.r,
        behaviour,
        number_lines(trace.r, behaviour),
        final,
        fixed_points(net, grid.u, final.active),
        superposition(net, grid.u, trace.r[-1], final.label, grid.trained),
    )


def check_trainable_and_analysable(settings: Settings) -> None:
    """Refuse now what training, or the analysis after it, would refuse later."""
    checked_tasks(settings)
    n_steps = math.ceil(default_trial_ms(settings, max(DIGITS)) / settings.dt_ms)
    check_size(n_steps, len(DIGITS) ** 2, settings.n_neurons)
