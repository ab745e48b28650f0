"""ξ for the kernel, a block of steps at a time, and only for the neurons that the block runs on."""

from collections.abc import Iterator

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.rnn.network import Network
from rnncount.rnn.noise import LARGEST_DRAW, NormalSource, time_blocks


class GivenNoise:
    """Noise that is handed over whole, (T, B, N). `ceiling` is a value that none of the block's exceeds."""

    def __init__(self, xi: Array) -> None:
        self.xi = xi
        self.ceiling = max(float(xi.max()), 0.0)

    def begin(self, steps: slice) -> None:
        self.block = self.xi[steps]

    def fill(self, out: Array, active: Array | None) -> None:
        """Write the block's noise for the `active` neurons, or for all. If asked again, it gives the same values."""
        if active is None:
            out[...] = self.block
        else:
            self.block.take(active, axis=2, out=out, mode="wrap")


class NoNoise(GivenNoise):
    def __init__(self) -> None:
        self.ceiling = 0.0

    def begin(self, steps: slice) -> None:
        pass

    def fill(self, out: Array, active: Array | None) -> None:
        out[...] = 0


class SeededNoise(GivenNoise):
    """The very values of `draw_noise`, however the kernel divides the steps."""

    def __init__(self, net: Network, n_steps: int, rng: Seed, memory: Array) -> None:
        self.ceiling = LARGEST_DRAW * net.noise_std
        self.std = net.noise_std
        self.source = NormalSource(rng)
        self.memory = memory  # (steps of a block, B, N)
        self.lengths: Iterator[int] = (stop - start for start, stop in time_blocks(net, n_steps, memory.shape[1]))
        self.left_over = memory[:0]

    def begin(self, steps: slice) -> None:
        self.block = wanted = self.memory[: steps.stop - steps.start]
        while len(wanted):
            if not len(self.left_over):
                length = next(self.lengths)
                if length <= len(wanted):
                    self.source.fill(wanted[:length], self.std)
                    wanted = wanted[length:]
                    continue
                self.left_over = np.empty((length, *wanted.shape[1:]), wanted.dtype)
                self.source.fill(self.left_over, self.std)
            taken = self.left_over[: len(wanted)]
            wanted[: len(taken)] = taken
            wanted = wanted[len(taken) :]
            self.left_over = self.left_over[len(taken) :]


class LazyNoise(GivenNoise):
    """Noise of the right distribution, drawn only for the neurons that are asked for.

    What was drawn is kept if the block is run again. To draw afresh would favour the noise that wakes no neuron.
    """

    def __init__(self, net: Network, rng: Seed, memory: Array) -> None:
        self.ceiling = LARGEST_DRAW * net.noise_std
        self.std = net.noise_std
        self.source = NormalSource(rng)
        self.memory = memory

    def begin(self, steps: slice) -> None:
        self.block = self.memory[: steps.stop - steps.start]
        self.n_asked = 0

    def fill(self, out: Array, active: Array | None) -> None:
        self.n_asked += 1
        if self.n_asked == 1:
            self.source.fill(out, self.std)
            if active is not None:
                self.first_active = active
                self.first_values = self.memory.reshape(-1)[: out.size].reshape(out.shape)
                self.first_values[...] = out
            return
        if self.n_asked == 2:
            kept = self.first_values.copy()
            self.source.fill(self.block, self.std)
            self.block[..., self.first_active] = kept
        super().fill(out, active)
