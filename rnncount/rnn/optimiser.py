"""One step on a network's weights: clip the gradient, take an Adam step, and project onto the bounds."""

from rnncount.core.adam import Adam, clip_norm
from rnncount.core.arrays import Params, flatten, named_views
from rnncount.core.errors import DivergenceError
from rnncount.rnn.constraints import project
from rnncount.rnn.settings import OptimiserSettings


class Optimiser:
    """Holds the weights as one vector, `theta`. The arrays of `weights` are views of it."""

    def __init__(self, start: Params, lower: Params, upper: Params, settings: OptimiserSettings) -> None:
        self.theta = flatten(start)
        self.weights = named_views(self.theta, start)
        self.lower = flatten(lower)
        self.upper = flatten(upper)
        self.free = self.lower < self.upper
        self.longest_gradient = settings.clip_norm
        self.adam = Adam(self.theta, settings.beta1, settings.beta2, settings.epsilon, settings.weight_decay)

    def step(self, grads: Params, learning_rate: float) -> None:
        g = flatten(grads)
        g *= self.free
        clip_norm(g, self.longest_gradient)
        self.adam.step(g, learning_rate)
        project(self.theta, self.lower, self.upper)
        if not self.adam.is_finite():
            raise DivergenceError
