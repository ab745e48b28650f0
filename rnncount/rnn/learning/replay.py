"""A batch's noise, read a few steps at a time like a file, so that it is never in memory whole."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.batch import Batch
from rnncount.rnn.network import Network
from rnncount.rnn.noise import NormalSource, time_blocks

Bookmark = tuple[int, Any]  # a block, and the generator's state before that block was drawn


class NoiseReplay:
    """Gives the very values of `batch.whole_noise`, which draws them in blocks. Only one block is held."""

    def __init__(self, net: Network, batch: Batch) -> None:
        n_steps, n_trials, _ = batch.u.shape
        self.net = net
        self.step_shape = (n_trials, net.n_neurons)
        self.given = batch.noise
        if self.given is None and not net.noise_std:
            self.given = np.broadcast_to(net.dtype.type(0), (n_steps, *self.step_shape))
        self.bookmark: Bookmark = (0, {})
        if self.given is None:
            self.blocks = time_blocks(net, n_steps, n_trials)
            self.source = NormalSource(batch.rng)
            self._draw(0)

    def read(self, steps: range) -> Array:
        """ξ at these steps, which follow the last ones read, or the point at which a bookmark was taken."""
        if self.given is not None:
            return self.given[steps.start : steps.stop]
        xi = np.empty((len(steps), *self.step_shape), self.net.dtype)
        for row, t in enumerate(steps):
            if t == self.first_step + len(self.block):
                self._draw(self.bookmark[0] + 1)
            xi[row] = self.block[t - self.first_step]
        return xi

    def rewind(self, bookmark: Bookmark) -> None:
        """Go back to where `self.bookmark` had this value."""
        if self.given is None:
            index, self.source.bits.state = bookmark
            self._draw(index)

    def _draw(self, index: int) -> None:
        self.bookmark = (index, self.source.bits.state)
        self.first_step, stop = self.blocks[index]
        self.block = np.empty((stop - self.first_step, *self.step_shape), self.net.dtype)
        self.source.fill(self.block, self.net.noise_std)
