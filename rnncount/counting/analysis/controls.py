"""Two networks that do not count. A criterion that one of them meets cannot show that another network does."""

import math
from contextlib import suppress
from functools import lru_cache

from rnncount.core.errors import DivergenceError
from rnncount.counting.analysis.behaviour import Grid
from rnncount.counting.analysis.claims import Figures
from rnncount.counting.analysis.measures import measure
from rnncount.counting.analysis.study import analyze
from rnncount.counting.settings import Settings
from rnncount.rnn.initial import initial_network
from rnncount.rnn.network import Network
from rnncount.rnn.storage import load_network


def measure_controls(grid: Grid, progress: bool = False) -> dict[str, Figures]:
    """The measurements of `adder` and of an untrained network, on the operands and the length of trial of `grid`.

    The untrained one has the settings and the seed of the grid's network, and is left out if its activity overflows.
    `adder` always gets plain operands, and is scored on their sum.
    """
    problems = (tuple(grid.lefts), tuple(grid.rights), float(grid.time_ms[-1]))
    controls: dict[str, Figures] = {"adder": dict(_measure_adder(problems, progress))}
    with suppress(DivergenceError):
        controls["untrained"] = _measure_on(untrained(grid.settings), problems, progress)
    return controls


def untrained(settings: Settings) -> Network:
    """The network that a run with these settings starts from."""
    net = initial_network(settings, settings.n_inputs, 1)
    return net.replace(provenance={"settings": settings.as_dict()})


@lru_cache(maxsize=8)  # every run of a sweep asks for the same one
def _measure_adder(problems: tuple, progress: bool) -> Figures:
    return _measure_on(load_network("adder"), problems, progress)


def _measure_on(net: Network, problems: tuple, progress: bool) -> Figures:
    lefts, rights, trial_ms = problems
    n_steps = math.ceil(round(trial_ms / net.dt_ms, 6))
    return measure(analyze(net, lefts, rights, n_steps * net.dt_ms, progress=progress))
