"""Adam (Kingma and Ba), with the decoupled weight decay of AdamW (Loshchilov and Hutter)."""

import math

import numpy as np

from rnncount.core.arrays import Array, Params

_FLUSH_EVERY = 32


class Adam:
    """Updates one flat vector θ in place.

        m ← β₁·m + (1 − β₁)·g          m̂ = m / (1 − β₁ᵗ)
        v ← β₂·v + (1 − β₂)·g²         v̂ = v / (1 − β₂ᵗ)
        θ ← θ − η·λ·θ − η·m̂ / (√v̂ + ε)

    >>> theta = np.array([1.0, 1.0])
    >>> Adam(theta).step(np.array([5.0, -0.01]), learning_rate=0.1)
    >>> theta.round(3)
    array([0.9, 1.1])
    """

    def __init__(
        self, theta: Array, beta1: float = 0.9, beta2: float = 0.999, epsilon: float = 1e-8, weight_decay: float = 0.0
    ) -> None:
        self.theta = theta
        self.beta1 = beta1
        self.beta2 = beta2
        self.epsilon = epsilon
        self.weight_decay = weight_decay
        self.reset()

    def reset(self) -> None:
        self.m = np.zeros_like(self.theta)
        self.v = np.zeros_like(self.theta)
        self.t = 0

    def step(self, g: Array, learning_rate: float) -> None:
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
