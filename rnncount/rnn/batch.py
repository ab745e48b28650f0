"""One batch of trials, as every way of getting a gradient takes it."""

from collections.abc import Callable
from dataclasses import dataclass

from rnncount.core.arrays import Array, Params, Seed
from rnncount.rnn.losses import Loss, squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise


@dataclass(frozen=True)
class Batch:
    """The arrays have been checked, and are in the network's dtype. They may be the caller's, so none is written to."""

    u: Array  # (T, B, I); a constant input is a view that repeats one step
    target: Array  # (T, B, O), or labels (T, B)
    mask: Array | None = None  # (T, B, O), or with labels (T, B, 1)
    r0: Array | None = None  # (B, N); None for zeros
    noise: Array | None = None  # (T, B, N); None to draw it from rng
    rng: Seed = None
    loss: Loss = squared_error
    rate_penalty: float = 0.0
    any_noise: bool = False  # in training, the noise need only have the right distribution, not rng's usual values

    def whole_noise(self, net: Network) -> Array:
        """ξ, (T, B, N). Call it once: a generator gives new values each time."""
        n_steps, n_trials, _ = self.u.shape
        return draw_noise(net, n_steps, n_trials, self.rng) if self.noise is None else self.noise


Method = Callable[[Network, Batch], tuple[float, Params]]
