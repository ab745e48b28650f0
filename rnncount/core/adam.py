"""Adam (Kingma and Ba), with the decoupled weight decay of AdamW (Loshchilov and Hutter)."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, flatten, named_views
from rnncount.core.errors import non_negative, require

_FLUSH_EVERY = 32


class Adam:
    """The optimiser, for a training loop of your own. It updates θ in place: one array, or arrays by name.

        m ← β₁·m + (1 − β₁)·g          m̂ = m / (1 − β₁ᵗ)
        v ← β₂·v + (1 − β₂)·g²         v̂ = v / (1 − β₂ᵗ)
        θ ← θ − η·λ·θ − η·m̂ / (√v̂ + ε)

    `Adam(net.params)` trains a network. It knows nothing of Dale's law or other bounds, which `train` keeps.

    >>> params = {"w": np.array([1.0, 1.0])}
    >>> Adam(params).step({"w": np.array([5.0, -0.01])}, learning_rate=0.1)
    >>> params["w"].round(3)
    array([0.9, 1.1])
    """

    def __init__(
        self,
        theta: Array | Mapping[str, Array],
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        self.named = theta if isinstance(theta, Mapping) else None
        for array in theta.values() if isinstance(theta, Mapping) else [theta]:
            floats = isinstance(array, np.ndarray) and array.dtype.kind == "f"
            require(floats, "Adam changes its arrays in place, so they must be NumPy arrays of floats")
        require(
            0 <= beta1 < 1 and 0 <= beta2 < 1, f"beta1 and beta2 must be from 0 to below 1, not {beta1} and {beta2}"
        )
        self.theta = flatten(theta) if isinstance(theta, Mapping) else theta
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = non_negative("epsilon", epsilon)
        self.weight_decay = non_negative("weight_decay", weight_decay)
        self.reset()

    def reset(self) -> None:
        self.m = np.zeros_like(self.theta)
        self.v = np.zeros_like(self.theta)
        self.t = 0

    def step(self, g: Any, learning_rate: float = 1e-3, *, max_norm: float = 0.0) -> None:
        """One update from the gradient g, which has θ's names and shapes. Above 0, `max_norm` limits its length."""
        if self.named is not None:
            for name, array in self.named.items():
                require(name in g and np.shape(g[name]) == array.shape, f"the gradient needs a {name} of {array.shape}")
            g = flatten(g, self.named)
            self.theta[...] = flatten(self.named)  # the caller may have changed them since
        require(np.shape(g) == self.theta.shape, f"the gradient has shape {np.shape(g)}, not {self.theta.shape}")
        if max_norm:
            g = np.array(g, self.theta.dtype)
            clip_norm(g.reshape(-1), non_negative("max_norm", max_norm))
        self._update(g, non_negative("learning_rate", learning_rate))
        if self.named is not None:
            for name, moved in named_views(self.theta, self.named).items():
                self.named[name][...] = moved

    def _update(self, g: Array, learning_rate: float) -> None:
        self.t += 1
        self.m += (1 - self.beta1) * (g - self.m)
        self.v += (1 - self.beta2) * (g * g - self.v)
        m_hat = self.m / (1 - self.beta1**self.t)
        v_hat = self.v / (1 - self.beta2**self.t)
        if self.weight_decay:
            self.theta *= 1 - learning_rate * self.weight_decay
        self.theta -= learning_rate * m_hat / (np.sqrt(v_hat) + self.epsilon)
        if self.t % _FLUSH_EVERY == 0:
            # Without gradient these decay into subnormal numbers, which many processors handle slowly.
            for decaying in (self.m, self.v, self.theta):
                decaying[np.abs(decaying) < 1e6 * np.finfo(decaying.dtype).tiny] = 0

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.theta).all() and np.isfinite(self.v).all())

    def state(self) -> Params:
        return {"adam/m": self.m, "adam/v": self.v, "adam/t": np.array(self.t)}

    def restore(self, state: Params) -> None:
        self.m[...] = state["adam/m"]
        self.v[...] = state["adam/v"]
        self.t = int(state["adam/t"])


def clip_norm(g: Array, limit: float) -> None:
    """Shrink `g` in place to a length of at most `limit`. A limit of 0 switches clipping off."""
    if not limit:
        return
    norm = math.sqrt(float(g @ g))
    if norm > limit:
        g *= limit / norm
