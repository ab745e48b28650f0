"""A network's flow under a constant input, and two searches for where it stops.

Without noise, τ·dr/dt = F(r) = −r + f(W*·r + d), where d = W_in·u + b*. Its Jacobian is J = f′(h)·W* − I, with one
slope for each row. Both searches drive the speed |F| down, so they find unstable points as readily as stable ones.
"""

import numpy as np
from scipy.linalg import blas, lapack

from rnncount.core.arrays import Array
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.network import Network

# With this much damping, a step hardly moves along a direction in which F changes by under 0.03 a unit.
_LEAST_DAMPING = 1e-3
_FIRST_DAMPING = 1e-2
_MOST_DAMPING = 10.0
_SETTLING_STEPS = 40
_NEWTON_STEPS = 20
_ROUNDING = 1e-12


class Flow:
    def __init__(self, net: Network, u: Array) -> None:
        self.activation = ACTIVATIONS[net.activation]
        self.alive = ~net.chosen(net.silenced)
        self.W_star = net.W_star
        self.d = net.W_in @ u + net.b_star

    def velocity(self, r: Array) -> Array:
        return self.alive * self.activation.f(self.W_star @ r + self.d) - r

    def speed(self, r: Array) -> float:
        return float(np.linalg.norm(self.velocity(r)))

    def jacobian(self, r: Array) -> Array:
        slope = self.alive * self.activation.slope(self.W_star @ r + self.d)
        J = slope[:, None] * self.W_star
        J.flat[:: len(J) + 1] -= 1
        return J


def settle(flow: Flow, r: Array, slow: float) -> tuple[Array, bool]:
    """Levenberg–Marquardt steps, (JᵀJ + μ·I)·step = −Jᵀ·F, until the speed is far below `slow` or stops falling.

    The damping μ never vanishes, so a start comes to rest on the nearest part of a line attractor, and does not slide
    along it. The second result says whether it came to rest like that, at a speed below `slow`.
    """
    damping = _FIRST_DAMPING
    speed = flow.speed(r)
    for _ in range(_SETTLING_STEPS):
        J = flow.jacobian(r)
        normal = blas.dsyrk(1.0, J.T)  # the upper half of JᵀJ
        normal.flat[:: len(J) + 1] += damping
        moved = r - lapack.dposv(normal, flow.velocity(r) @ J, overwrite_a=True)[1]
        new_speed = flow.speed(moved)
        if not new_speed < speed:
            damping *= 10
            if damping > _MOST_DAMPING:
                break
            continue
        progress = 1 - new_speed / speed
        r = moved
        speed = new_speed
        if speed < 1e-2 * slow and progress > 0.5:
            return r, False
        if progress < (0.5 if speed < slow else 0.02) and damping == _LEAST_DAMPING:
            break
        damping = max(damping / 10, _LEAST_DAMPING)
    return r, speed < slow


def solve(flow: Flow, r: Array, scale: float) -> Array | None:
    """Newton's steps, J·step = −F, to a point whose speed is lost in rounding. None if they reach none."""
    for _ in range(_NEWTON_STEPS):
        F = flow.velocity(r)
        if np.linalg.norm(F) <= _ROUNDING * scale:
            return r
        if not np.isfinite(F).all():
            return None
        J = flow.jacobian(r)
        _, _, step, singular = lapack.dgesv(J, F)
        if singular:  # as on an exact line attractor, where the shortest step is the one to take
            step = np.linalg.lstsq(J, F, rcond=None)[0]
        r = r - step
    return None
