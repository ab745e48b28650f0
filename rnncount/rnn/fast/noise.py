"""ξ for the kernel, a block of steps at a time, and only for the neurons that the block runs on.

Each kind has a `ceiling` that no value exceeds. After `begin(steps)`, `fill(out, active)` writes the noise of the
`active` neurons, or with None of all. A block that is run again asks again, and gets the same values.
"""

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.rnn.fast.products import shaped
from rnncount.rnn.network import Network
from rnncount.rnn.noise import LARGEST_DRAW, NormalSource, time_blocks


class NoNoise:
    ceiling = 0.0

    def begin(self, steps: slice) -> None:
        pass

    def fill(self, out: Array, active: Array | None) -> None:
        out[...] = 0


class GivenNoise:
    """Noise that is handed over whole, (T, B, N)."""

    def __init__(self, xi: Array) -> None:
        self.xi = xi
        self.ceiling = float(xi.max())

    def begin(self, steps: slice) -> None:
        self.block = self.xi[steps]

    def fill(self, out: Array, active: Array | None) -> None:
        _copy_neurons(self.block, active, out)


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
        self.block: Array | None = None

    def fill(self, out: Array, active: Array | None) -> None:
        if self.block is None and active is None:  # a block that runs on all neurons is never run again
            self._draw(out)
            return
        if self.block is None:
            self.block = self.memory[: len(out)]
            self._draw(self.block)
        _copy_neurons(self.block, active, out)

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

    Those values are kept if the block is run again. To draw afresh would favour the noise that wakes no neuron.
    """

    def __init__(self, net: Network, rng: Seed, memory: Array) -> None:
        self.ceiling = LARGEST_DRAW * net.noise_std
        self.std = net.noise_std
        self.source = NormalSource(rng)
        self.memory = memory

    def begin(self, steps: slice) -> None:
        self.block = self.memory[: steps.stop - steps.start]
        self.times_asked = 0

    def fill(self, out: Array, active: Array | None) -> None:
        self.times_asked += 1
        if self.times_asked == 1:
            self.source.fill(out, self.std)
            self.first_active = active
            self.first_values = shaped(self.memory, *out.shape)
            if active is not None:
                self.first_values[...] = out
            return
        if self.times_asked == 2:
            kept = self.first_values.copy()
            self.source.fill(self.block, self.std)
            self.block[..., self.first_active] = kept
        _copy_neurons(self.block, active, out)


Noise = NoNoise | GivenNoise | SeededNoise | LazyNoise


def _copy_neurons(block: Array, active: Array | None, out: Array) -> None:
    if active is None:
        out[...] = block
    else:
        block.take(active, axis=2, out=out, mode="wrap")  # the default mode goes through a buffer
