"""ξ for the kernel, a block of steps at a time, and only for the neurons that the block runs on.

Each kind has a `ceiling` that no value exceeds. After `begin(steps)`, `select(active)` names the neurons that the block
runs on, or with None all. `fill(out, piece)` then writes their noise for each piece of the block in turn. A block that
is run again selects again, and gets the same values.
"""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.rnn.fast.products import shaped
from rnncount.rnn.network import Network
from rnncount.rnn.noise import LARGEST_DRAW, NormalSource, time_blocks

_LOOK_UPS = 8_192  # at a time: `take` widens its indices to 64 bits, and those should stay in the cache


class NoNoise:
    ceiling = 0.0

    def begin(self, steps: slice) -> None:
        pass

    def select(self, active: Array | None) -> None:
        pass

    def fill(self, out: Array, piece: slice) -> None:
        out[...] = 0


class GivenNoise:
    """Noise that is handed over whole, (T, B, N)."""

    def __init__(self, xi: Array) -> None:
        self.xi = xi
        self.ceiling = float(xi.max())

    def begin(self, steps: slice) -> None:
        self.block = self.xi[steps]

    def select(self, active: Array | None) -> None:
        self.active = active

    def fill(self, out: Array, piece: slice) -> None:
        _copy_neurons(self.block[piece], self.active, out)


class SeededNoise:
    """The very values of `draw_noise`, however the kernel divides the steps. `memory` holds a block, (n, B, N)."""

    def __init__(self, net: Network, n_steps: int, rng: Seed, memory: Array) -> None:
        self.ceiling = LARGEST_DRAW * net.noise_std
        self.std = net.noise_std
        self.source = NormalSource(rng)
        self.memory = memory
        self.lengths = (stop - start for start, stop in time_blocks(net, n_steps, memory.shape[1]))
        self.left_over = memory[:0]

    def begin(self, steps: slice) -> None:
        self.block = self.memory[: steps.stop - steps.start]
        self.drawn = False

    def select(self, active: Array | None) -> None:
        self.active = active
        if active is not None and not self.drawn:
            self._draw(self.block)
            self.drawn = True

    def fill(self, out: Array, piece: slice) -> None:
        if self.drawn:
            _copy_neurons(self.block[piece], self.active, out)
        else:  # a block that runs on all neurons is never run again, so its noise need not be kept
            self._draw(out)

    def _draw(self, wanted: Array) -> None:
        while len(wanted):
            if not len(self.left_over):
                length = next(self.lengths)
                fits = length <= len(wanted)
                self.left_over = wanted[:length] if fits else np.empty((length, *wanted.shape[1:]), wanted.dtype)
                self.source.fill(self.left_over, self.std)
            n = min(len(wanted), len(self.left_over))
            wanted[:n] = self.left_over[:n]  # free if it was drawn in place
            wanted = wanted[n:]
            self.left_over = self.left_over[n:]


class LazyNoise:
    """Noise of the right distribution, drawn at first only for the neurons that are asked for.

    Sixteen random bits choose one of the normal distribution's quantiles. The choices are kept if the block is run
    again. To draw afresh would favour the noise that wakes no neuron.
    """

    def __init__(self, net: Network, n_trials: int, rng: Seed, bits: np.random.SFC64) -> None:
        self.quantiles = _quantiles(net.noise_std, net.dtype)
        self.ceiling = float(self.quantiles[-1])
        self.n_trials = n_trials
        self.n_neurons = net.n_neurons
        self.bits = bits
        _reseed(bits, rng)

    def begin(self, steps: slice) -> None:
        self.n_steps = steps.stop - steps.start
        self.choices: Array | None = None

    def select(self, active: Array | None) -> None:
        if self.choices is None:
            self.first_active = active
            self.choices = self.selected = self._choose(self.n_neurons if active is None else len(active))
            return
        if self.choices.shape[2] < self.n_neurons:
            kept = self.choices
            self.choices = self._choose(self.n_neurons)
            self.choices[..., self.first_active] = kept
        self.selected = self.choices if active is None else self.choices.take(active, axis=2)

    def _choose(self, width: int) -> Array:
        words = self.bits.random_raw(self.n_steps * self.n_trials * width // 4 + 1)
        return shaped(words.view(np.uint16), self.n_steps, self.n_trials, width)

    def fill(self, out: Array, piece: slice) -> None:
        choices = self.selected[piece].reshape(-1)
        values = out.reshape(-1)
        for start in range(0, len(values), _LOOK_UPS):
            some = slice(start, start + _LOOK_UPS)
            self.quantiles.take(choices[some], out=values[some], mode="wrap")


def _reseed(bits: np.random.SFC64, rng: Seed) -> None:
    """To make a new source takes far longer. Like `NormalSource`, this uses two of rng's words, whatever follows."""
    state = np.ones(4, np.uint64)
    state[:2] = generator(rng).bit_generator.random_raw(2)
    bits.state = {"bit_generator": "SFC64", "state": {"state": state}, "has_uint32": 0, "uinteger": 0}
    bits.random_raw(12)  # mixes the state, as its own seeding does


@lru_cache(maxsize=4)
def _quantiles(std: float, dtype: np.dtype) -> Array:
    """The medians of 2¹⁶ equally likely slices of the normal distribution, in rising order."""
    normal = NormalDist(0, std)
    return np.array([normal.inv_cdf((i + 0.5) / 2**16) for i in range(2**16)], dtype)


Noise = NoNoise | GivenNoise | SeededNoise | LazyNoise


def _copy_neurons(block: Array, active: Array | None, out: Array) -> None:
    if active is None:
        out[...] = block
    else:
        block.take(active, axis=2, out=out, mode="wrap")  # the default mode goes through a buffer
