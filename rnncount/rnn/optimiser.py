"""The bounds that hold Dale's law, absent connections and frozen weights, and the optimiser that keeps within them."""

from collections.abc import Iterable

import numpy as np

from rnncount.core.adam import Adam, clip_norm
from rnncount.core.arrays import Array, Params, flatten, named_views
from rnncount.core.errors import DivergenceError, InputError, require
from rnncount.core.settings import require_known
from rnncount.rnn.cells.cell import Cell
from rnncount.settings import TrainerSettings


def bounds_of(cell: Cell, params: Params) -> tuple[Params, Params]:
    """The lowest and the highest value that the cell allows for each weight."""
    lower = {name: np.full_like(array, -np.inf) for name, array in params.items()}
    upper = {name: np.full_like(array, np.inf) for name, array in params.items()}
    for name, limits in cell.bounds(params).items():
        require_known("array", name, params)
        try:
            lower[name][...], upper[name][...] = limits
        except (TypeError, ValueError):
            raise InputError(f"the bounds of {name} must be (lowest, highest), each a number or of its shape") from None
        require((lower[name] <= upper[name]).all(), f"a lowest value of {name} is above its highest, or is NaN")
    return lower, upper


def training_bounds(
    cell: Cell, params: Params, allowed: Params, frozen_arrays: Iterable[str], frozen_parts: Params
) -> tuple[Params, Params]:
    """The cell's bounds. But an absent weight is held between 0 and 0, and a frozen one at its value."""
    frozen = dict(frozen_parts)
    spellings = {name.lower(): name for name in params}
    for word in frozen_arrays:
        name = word if word in params else spellings.get(word.lower(), "")
        require(name, f"{word} cannot be frozen: the network's arrays are {', '.join(params)}")
        frozen[name] = np.array(True)
    lower, upper = bounds_of(cell, params)
    for side in (lower, upper):
        for name, array in params.items():
            np.copyto(side[name], 0, where=~allowed[name])
            np.copyto(side[name], array, where=frozen.get(name, False))
    return lower, upper


def project(theta: Array, lower: Array, upper: Array) -> None:
    """Move every weight to the nearest value within its bounds, in place."""
    np.maximum(theta, lower, out=theta)
    np.minimum(theta, upper, out=theta)


class Optimiser:
    """A step clips the gradient, lets Adam move the weights, and projects them onto their bounds.

    The weights are held as one vector, `theta`. The arrays of `weights` are views of it.
    """

    def __init__(self, start: Params, lower: Params, upper: Params, settings: TrainerSettings) -> None:
        self.theta = flatten(start)
        self.weights = named_views(self.theta, start)
        self.lower = flatten(lower, start)
        self.upper = flatten(upper, start)
        self.free = self.lower < self.upper
        self.longest_gradient = settings.clip_norm
        self.adam = Adam(self.theta, settings.beta1, settings.beta2, settings.epsilon, settings.weight_decay)

    def step(self, grads: Params, learning_rate: float) -> None:
        g = flatten(grads, self.weights)
        g *= self.free  # or a weight that cannot move would use up the length that clipping allows
        clip_norm(g, self.longest_gradient)
        self.adam.step(g, learning_rate)
        project(self.theta, self.lower, self.upper)
        if not self.adam.is_finite():
            raise DivergenceError
