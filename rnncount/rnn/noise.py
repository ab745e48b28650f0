"""Fresh Gaussian noise, several times faster than `Generator.standard_normal`."""

import math
from itertools import pairwise

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.rnn.network import Network

LARGEST_DRAW = 6.7  # standard deviations

# These five numbers are part of what a seed means: with others, every seed gives other noise. Never tune them.
_BLOCK_VALUES = 80_000
_MAX_LEAK = 2.0**20
_ONSET = 0.12
_MIN_FIRST_STEPS = 8
_ANGLES = 4096

_COS = np.cos(2 * np.pi * (np.arange(_ANGLES * 5 // 4) + 0.5) / _ANGLES).astype(np.float32)
_SIN = _COS[_ANGLES // 4 :]  # but for its sign


def time_blocks(net: Network, n_steps: int, n_trials: int) -> list[tuple[int, int]]:
    """(start, stop) of the blocks of steps in which a seed's noise is drawn, whoever draws it."""
    length = _BLOCK_VALUES // (n_trials * net.n_neurons)
    alpha = net.dt_ms / float(np.min(net.tau_ms))
    if alpha < 1:
        length = int(min(length, math.log(_MAX_LEAK) / -math.log1p(-alpha)))
    length = max(length, 1)
    first = min(length, max(math.ceil(_ONSET / alpha), _MIN_FIRST_STEPS))
    return list(pairwise([0, *range(first, n_steps, length), n_steps]))


class NormalSource:
    """Box–Muller in float32: √(−2·ln p)·(cos θ, sin θ), from 32 random bits a pair.

    p is the whole word, so the tails reach 6.7 standard deviations. θ is looked up by its last 12 bits, which move p
    by less than 2⁻¹⁹.
    """

    def __init__(self, rng: Seed) -> None:
        # SFC64 is NumPy's fastest source, and unlike some it always fills all 64 bits.
        self.bits = np.random.SFC64(generator(rng).integers(2**63, size=2))

    def fill(self, out: Array, std: float) -> None:
        """Overwrite the contiguous array `out` with normal values."""
        flat = out.reshape(-1)
        pairs = (flat.size + 1) // 2
        if flat.dtype != np.float32 or flat.size % 2:
            exact = np.empty(2 * pairs, np.float32)
            self.fill(exact, std)
            flat[...] = exact[: flat.size]
            return
        words = self.bits.random_raw((pairs + 1) // 2).view(np.int32)[:pairs]
        first = flat[:pairs]
        radius = flat[pairs:]
        radius[...] = words
        np.abs(radius, out=radius)
        radius += np.float32(0.5)
        radius *= np.float32(2.0**-31)
        np.log(radius, out=radius)
        radius *= np.float32(-2 * std * std)
        np.sqrt(radius, out=radius)

        words &= _ANGLES - 1
        angle = words.astype(np.intp)
        _COS.take(angle, out=first, mode="wrap")
        first *= radius
        radius *= _SIN.take(angle, out=words.view(np.float32), mode="wrap")  # fresh memory costs more than the work


def draw_noise(net: Network, n_steps: int, n_trials: int, rng: Seed = None) -> Array:
    """ξ for a whole simulation, (T, B, N): the very values that passing `rng` to a simulation would use."""
    xi = np.zeros((n_steps, n_trials, net.n_neurons), net.dtype)
    if net.noise_std:
        source = NormalSource(rng)
        for start, stop in time_blocks(net, n_steps, n_trials):
            source.fill(xi[start:stop], net.noise_std)
    return xi
