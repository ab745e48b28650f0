"""How far beyond its training a network stays right, and how far it keeps the taught pace."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.counting.analysis.behaviour import DIGITS, evaluate, settings_of
from rnncount.rnn.network import Network

FARTHEST = 50
PACE_TOLERANCE = 0.15
_FIRST_PACED = 3  # below this, the time to retrieve L is much of the reaction time


@dataclass(frozen=True)
class Reach:
    right_up_to: int  # every L in 1–9 is right for every R up to this
    on_pace_up_to: int  # and from R = 3 to this, the mean reaction time is within 15% of the taught time; else 0


def reach(net: Network) -> Reach:
    """Test R up to 50, or as far as the network's code can show."""
    farthest = int(min(FARTHEST, settings_of(net).largest_operand))
    behaviour = evaluate(net, DIGITS, range(1, farthest + 1))
    grid = behaviour.grid
    right = np.asarray(grid.table(behaviour.correct).all(axis=0))
    taught_ms = grid.count_ms * grid.table(grid.counts).mean(axis=0)
    pace = behaviour.reaction_by_right / taught_ms
    paced = _leading(right & ((np.abs(pace - 1) <= PACE_TOLERANCE) | (grid.rights < _FIRST_PACED)))
    return Reach(_leading(right), paced if paced >= _FIRST_PACED else 0)


def _leading(holds: Array) -> int:
    return int(np.cumprod(holds).sum())
