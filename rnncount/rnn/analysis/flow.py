"""How a network moves without noise under a constant input: its velocity F(s), and that velocity's Jacobian.

For any cell, F(s) = step(s) − s. The rate network has F(r) = τ·dr/dt = −r + f(W*·r + d), where d = W_in·u + b*, and a
step moves it by α·F. Its Jacobian is f′(h)·W* − I, with one slope for each row.
"""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.activations import ACTIVATIONS

_DIFFERENCE = 1e-6  # central differences of this size are right to about ten digits
_SAMPLES = 5


class Flow:
    """The flow of any cell. The network is in float64, and u is (I,)."""

    alpha: Any = 1.0  # a step moves the state by α·F

    def __init__(self, net: Any, u: Array) -> None:
        self.net = net
        self.u = u

    @property
    def exact(self) -> bool:
        """Whether the backward pass is the step's derivative. A spike's surrogate slope is not."""
        return self.net.cell.exact_gradient

    def step(self, states: Array) -> tuple[Array, Array, Any]:
        return self.net.step(states, np.tile(self.u, (len(states), 1)))

    def advance(self, states: Array) -> Array:
        """Each of `states`, (B, S), a step later."""
        return self.step(states)[0]

    def outputs_at_rest(self, states: Array) -> Array:
        """(B, N). A cell shows its output only as it steps."""
        return self.step(states)[1]

    def velocity(self, state: Array) -> Array:
        return self.advance(state[None])[0] - state

    def speed(self, state: Array) -> float:
        return float(np.linalg.norm(self.velocity(state)))

    def jacobian(self, state: Array) -> Array:
        identity = np.eye(len(state))
        return self.pull_back(identity, state, self.u)[0] - identity

    def pull_back(self, rows: Array, state: Array, u: Array) -> tuple[Array, Array]:
        """rows·∂step/∂state and rows·∂step/∂u, for rows of (K, S). The identity gives the step's Jacobians."""
        if self.exact:
            _, _, back = self.net.step(np.tile(state, (len(rows), 1)), np.tile(u, (len(rows), 1)))
            return back(rows)
        S = len(state)
        both = np.append(state, u)
        nudges = _DIFFERENCE * np.eye(len(both))
        above, below = (self.net.step(moved[:, :S], moved[:, S:])[0] for moved in (both + nudges, both - nudges))
        pulled = rows @ (above - below).T / (2 * _DIFFERENCE)
        return pulled[:, :S], pulled[:, S:]

    def leak(self, states: Array) -> float:
        """By how much F typically changes for a unit of state. Tolerances follow it, and so suit any time step."""
        some = states[:: -(-len(states) // _SAMPLES)]
        sizes = [np.linalg.norm(self.jacobian(state)) / np.sqrt(len(state)) for state in some]
        typical = float(np.median(sizes))
        return min(typical, 1.0) if typical > 0 else 1.0


class RateFlow(Flow):
    """The rate network's flow, from its equation, which is several times faster than from its step."""

    exact = True

    def __init__(self, net: Any, u: Array) -> None:
        super().__init__(net, u)
        self.alpha = net.dt_ms / net.tau_ms
        self.activation = ACTIVATIONS[net.activation]
        self.alive = ~net.chosen(net.silenced)
        self.W_star = net.W_star
        self.d = net.W_in @ net.inward(u) + net.b_star

    def advance(self, states: Array) -> Array:
        states = self.alive * states
        return states + self.alpha * self.velocity(states)

    def outputs_at_rest(self, states: Array) -> Array:
        return states

    def velocity(self, state: Array) -> Array:
        return self.alive * self.activation.f(state @ self.W_star.T + self.d) - state

    def jacobian(self, state: Array) -> Array:
        slope = self.alive * self.activation.slope(self.W_star @ state + self.d)
        J = slope[:, None] * self.W_star
        J.flat[:: len(J) + 1] -= 1
        return J

    def leak(self, states: Array) -> float:
        return 1.0
