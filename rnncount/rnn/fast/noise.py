"""ξ for the kernel, a block of steps at a time, and only for the neurons that the block runs on.

Each kind has a `ceiling` that no value exceeds. After `begin(steps)`, `select(active)` names the neurons that the block
runs on, or with None all. `fill(out, piece)` then writes their noise for each piece of the block in turn. A block that
is run again selects again, and gets the same values.
"""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.rnn.batch import Batch
from rnncount.rnn.cells.noise import choose_noise, noise_values
from rnncount.rnn.fast.products import shaped
from rnncount.rnn.network import Network

_LOOK_UPS = 8_192  # at a time: `take` widens its indices to 64 bits, and those should stay in the cache


class Noise:
    """No noise."""

    ceiling = 0.0

    def begin(self, steps: slice) -> None:
        pass

    def select(self, active: Array | None) -> None:
        self.active = active

    def fill(self, out: Array, piece: slice) -> None:
        out[...] = 0


class GivenNoise(Noise):
    """Noise that is handed over whole, (T, B, N)."""

    def __init__(self, xi: Array) -> None:
        self.xi = xi
        self.ceiling = float(xi.max())

    def begin(self, steps: slice) -> None:
        self.block = self.xi[steps]

    def fill(self, out: Array, piece: slice) -> None:
        if self.active is None:
            out[...] = self.block[piece]
        else:
            self.block[piece].take(self.active, axis=2, out=out, mode="wrap")  # the default mode goes through a buffer


class SeededNoise(Noise):
    """The very values of `Rate.draw_noise`. All are chosen, but only those of the selected neurons are looked up."""

    def __init__(self, net: Network, n_trials: int, rng: Seed) -> None:
        self.values = noise_values(net.noise_std).astype(net.dtype, copy=False)
        self.ceiling = float(self.values[-1])
        self.n_neurons = net.n_neurons
        self.n_trials = n_trials
        self.rng = generator(rng)

    def begin(self, steps: slice) -> None:
        self.choices: Any = choose_noise(self.rng, steps.stop - steps.start, self.n_trials, self.n_neurons)

    def select(self, active: Array | None) -> None:
        self.selected = self.choices if active is None else self.choices.take(active, axis=2)

    def fill(self, out: Array, piece: slice) -> None:
        choices = self.selected[piece].reshape(-1)
        values = out.reshape(-1)
        for start in range(0, len(values), _LOOK_UPS):
            some = slice(start, start + _LOOK_UPS)
            self.values.take(choices[some], out=values[some], mode="wrap")


class LazyNoise(SeededNoise):
    """Noise of the right distribution for training, chosen at first only for the neurons that are asked for.

    The choices are kept if the block is run again. To draw afresh would favour the noise that wakes no neuron.
    """

    def __init__(self, net: Network, n_trials: int, rng: Seed, bits: np.random.SFC64) -> None:
        super().__init__(net, n_trials, rng)
        # To make a new source of bits takes far longer than to give this one a new state.
        state = np.ones(4, np.uint64)
        state[:2] = self.rng.bit_generator.random_raw(2)
        bits.state = {"bit_generator": "SFC64", "state": {"state": state}, "has_uint32": 0, "uinteger": 0}
        bits.random_raw(12)  # mixes the state, as its own seeding does
        self.bits = bits

    def begin(self, steps: slice) -> None:
        self.n_steps = steps.stop - steps.start
        self.choices = None

    def select(self, active: Array | None) -> None:
        N = self.n_neurons
        if self.choices is None:
            self.first_active = active
            self.choices = self.selected = self._choose(N if active is None else len(active))
            return
        if self.choices.shape[2] < N:
            kept = self.choices
            self.choices = self._choose(N)
            self.choices[..., self.first_active] = kept
        super().select(active)

    def _choose(self, width: int) -> Array:
        words = self.bits.random_raw(self.n_steps * self.n_trials * width // 4 + 1)
        return shaped(words.view(np.uint16), self.n_steps, self.n_trials, width)


def noise_for(net: Network, batch: Batch, bits: np.random.SFC64) -> Noise:
    if batch.noise is not None:
        return GivenNoise(batch.noise)
    if not net.noise_std:
        return Noise()
    n_trials = batch.u.shape[1]
    return LazyNoise(net, n_trials, batch.rng, bits) if batch.any_noise else SeededNoise(net, n_trials, batch.rng)
