"""Noise for the shipped cells. Sixteen random bits choose each value, several times faster than `standard_normal`."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from rnncount.core.arrays import Array


def choose_noise(rng: np.random.Generator, n_steps: int, n_trials: int, n_neurons: int) -> Array:
    """Places in `noise_values`, (T, B, N)."""
    size = n_trials * n_neurons
    # Each step takes whole words, so the values are the same however many steps are drawn at once.
    words = rng.integers(2**64, size=(n_steps, -(-size // 4)), dtype=np.uint64)
    return words.view(np.uint16)[:, :size].reshape(n_steps, n_trials, n_neurons)


@lru_cache(maxsize=4)
def noise_values(std: float) -> Array:
    """The medians of 2¹⁶ equally likely slices of the normal distribution, rising to 4.3 standard deviations."""
    upper = std * _upper_half()
    return np.concatenate([-upper[::-1], upper]).astype(np.float32)


@lru_cache
def _upper_half() -> Array:
    quantile = NormalDist().inv_cdf
    return np.array([quantile((i + 0.5) / 2**16) for i in range(2**15, 2**16)])
