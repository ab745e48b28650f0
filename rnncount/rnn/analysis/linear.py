"""How a network moves without noise, and what a nudge does: in a step, at a point of rest, and in the long run.

Under a constant input, any cell has the velocity F(s) = step(s) − s. The rate network has F(r) = τ·dr/dt =
−r + f(W*·r + d), where d = W_in·u + b*, and a step moves it by α·F. Its Jacobian is f′(h)·W* − I, with a slope a row.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require, whole_number
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.checks import check_size, explain_overflow
from rnncount.rnn.network import CellNetwork, Network, require_network, require_steps
from rnncount.rnn.tokens import OneHot, one_hot

_DIFFERENCE = 1e-6  # central differences of this size are right to about ten digits
_SAMPLES = 5
_NEUTRAL = 1e-8  # growth this slow, beside a neuron's leak, is rounding: an exact line attractor has it
_DEFECTIVE = 1e-12  # in a chain of like neurons, left and right eigenvectors are at right angles
_NUDGE = 1e-7  # of a state's typical length
_BEND = 1e-5  # over such a nudge a smooth F departs from a line by about 1e-7 of it, and a ReLU by about 0.1
_SIDES = 64
_NUDGE_LIFE = 50  # time constants, by which a passing swell of a stable point's nudge is over
_LONGEST_LIFE = 5000  # steps
_ERASED = 1e-12  # of a Jacobian's size: what rounding leaves of a direction that silent ReLUs erase
_ERASED_BY_DIFFERENCES = 1e-8  # the same, where the Jacobian comes from finite differences
_SUSPECT = 1e6  # QR's diagonal can overstate an erased direction, so near the rounding a slower test decides


class Flow:
    """The flow of any cell. The network is in float64, and u is (I,)."""

    alpha: Any = 1.0  # a step moves the state by α·F

    def __init__(self, net: Any, u: Array) -> None:
        self.net = net
        self.u = u
        self.exact = net.cell.exact_gradient  # a spike's surrogate slope is not the step's derivative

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


class Jacobians(NamedTuple):
    state: Array  # (..., S, S); [i, j] is ∂new_state[i]/∂state[j]
    input: Array  # (..., S, I)


def jacobians(net: CellNetwork, u: Any, states: Any) -> Jacobians:
    """The derivatives of one step without noise, at `states`, (..., S), under the input u, (I,), or under one token.

    The result is the pair `state`, (..., S, S), and `input`, (..., S, I). Near a fixed point, a step takes a nudge δ of
    the state and ε of the input to state·δ + input·ε. On a kink, they are those of one side.

    >>> import rnncount as rc
    >>> net = rc.Network([[0.5]], [[2.0]], [[0.0]], [[1.0]], dt_ms=20, activation="linear")
    >>> [round(matrix.item(), 6) for matrix in rc.jacobians(net, [0.0], [1.0])]
    [0.9, 0.4]
    """
    flow = flow_of(net, u)
    rows = checked_states(net, "states", states)
    S = net.n_state
    require_memory(len(rows) * S * (S + net.n_inputs) * rows.itemsize, f"holding {len(rows):,} Jacobians")
    by_state = np.empty((len(rows), S, S))
    by_input = np.empty((len(rows), S, net.n_inputs))
    for k, state in enumerate(rows):
        by_state[k], by_input[k] = flow.pull_back(np.eye(S), state, flow.u)
    shape = np.shape(states)
    return Jacobians(by_state.reshape(*shape, S), by_input.reshape(*shape, -1))


def lyapunov(net: CellNetwork, u: Any, start: Any, n_steps: int, k: int = 1, *, progress: bool = False) -> Array:
    """The k largest Lyapunov exponents, (k,), of the path without noise from the state `start`, (S,).

    Each is the rate at which a nudge grows: per second, or per step for data with no unit of time. The largest is
    below 0 on the way to a stable point, 0 on a cycle or a line attractor, and above 0 in chaos. The input u is (I,) or
    one token, or one of those for each step. The first and last tenths of the path are left out of the mean.

    An exponent is −∞ if a step erases its direction, or leaves too little of it to be told from rounding.

    >>> import rnncount as rc
    >>> leak = rc.Network([[0.0]], [[1.0]], [[0.0]], [[1.0]], tau_ms=100, dt_ms=1)
    >>> rc.lyapunov(leak, [1.0], [0.0], 100).round(1).tolist()
    [-10.1]
    """
    require_network(net)
    n_steps = whole_number("n_steps", n_steps)
    check_size(n_steps, 1, net.n_state, bytes_each=8)
    inputs = _input_of_each_step(net, u, n_steps)
    starts = checked_states(net, "start", start)
    require(len(starts) == 1, f"start must be one state, ({net.n_state},), not {len(starts)} of them")
    require(whole_number("k", k) <= net.n_state, f"a state of {net.n_state} numbers cannot have {k} exponents")
    flow = flow_of(net, np.asarray(inputs[0]))

    with Progress("following", 2 * n_steps, show=progress) as bar, np.errstate(all="ignore"):
        path = np.repeat(starts, n_steps + 1, axis=0)
        for t in range(n_steps):
            path[t + 1] = flow.net.step(path[t : t + 1], np.asarray(inputs[t : t + 1]))[0][0]
            bar.update(t)
        if not np.isfinite(path).all():
            explain_overflow(flow.net)

        exponents = _growth_per_step(flow, path, inputs, k, bar)
        if np.isneginf(exponents).any() and k < net.n_state:  # a direction that was not followed may have outlasted it
            exponents = _growth_per_step(flow, path, inputs, net.n_state, bar)
    return -np.sort(-exponents)[:k] * steps_per_second(net)


def _growth_per_step(flow: Flow, path: Array, inputs: Array, k: int, bar: Progress) -> Array:
    """Adjoints grow backward as nudges do forward. QR keeps k of them apart, and its diagonal is how each one grew."""
    n_steps, S = len(path) - 1, path.shape[1]
    settling = n_steps // 10  # the state settles in the first steps, and the adjoints in the last
    rng = np.random.default_rng(0)
    probe = rng.normal(size=S) / np.sqrt(S)  # a direction of no special kind, which shows the Jacobian's size
    adjoints = np.linalg.qr(rng.normal(size=(k, S)).T)[0]  # the first ones are the same for any k
    growth = np.zeros(k)
    for t in reversed(range(settling, n_steps)):
        pulled, _ = flow.pull_back(np.vstack([probe, adjoints.T]), path[t], np.asarray(inputs[t]))
        require(np.isfinite(pulled).all(), f"step {t} has no finite derivative, so the path has no exponents")
        rounding = np.linalg.norm(pulled[0]) * (_ERASED if flow.exact else _ERASED_BY_DIFFERENCES)
        counted = t < n_steps - settling
        adjoints, triangle = np.linalg.qr(pulled[1:].T)
        if counted and (np.abs(triangle.diagonal()) <= _SUSPECT * rounding).any():
            kept = _independent(pulled[1:], rounding)
            adjoints, triangle = np.linalg.qr(pulled[1:][kept].T)
            growth = growth[kept]
        if counted:
            growth += np.log(np.abs(triangle.diagonal()))
        bar.update(2 * n_steps - t)
    return np.append(growth / (n_steps - 2 * settling), np.full(k - len(growth), -np.inf))


def _independent(rows: Array, rounding: float) -> Array:
    """Which rows are more than a mixture of those before them."""
    kept = np.ones(len(rows), bool)
    if np.linalg.matrix_rank(rows, rounding) < len(rows):
        for j in range(len(rows)):
            so_far = rows[: j + 1][kept[: j + 1]]
            kept[j] = np.linalg.matrix_rank(so_far, rounding) == len(so_far)
    return kept


@dataclass(frozen=True)
class Modes:
    """The step's Jacobian at one point, taken apart. Mode k is column k, and the largest real part comes first."""

    change: Array  # (S,) each multiplier less 1, which keeps its digits at a small time step
    right: Array  # (S, S)
    left: Array  # (S, S)
    n_unstable: int
    stable: bool
    on_kink: bool


def modes_at(flow: Flow, state: Array, scale: float, leak: float, fixed: bool) -> Modes:
    """`scale` is the typical length of a state. Only a `fixed` point is judged on every side of a kink."""
    on_kink = is_on_kink(flow, state, scale, leak)
    pace = leak * float(np.max(flow.alpha))
    if not (on_kink and fixed):
        return _modes(_change(flow, state), pace, on_kink)

    # A side's own growth may lead out of that side, and crossing between stable sides may grow. So nudges are run too.
    nudges = _NUDGE * scale * _directions(len(state), _SIDES)
    growth, grown = _run_nudges(flow, state, nudges, min(round(_NUDGE_LIFE / pace), _LONGEST_LIFE))
    if growth > _BEND:
        found = _modes(_change(flow, state + grown), pace, on_kink)
        return replace(found, n_unstable=max(found.n_unstable, 1), stable=False)
    sides = (_change(flow, state + nudge) for nudge in nudges)
    worst = max(sides, key=lambda change: np.abs(1 + np.linalg.eigvals(change)).max())
    return replace(_modes(worst, pace, on_kink), n_unstable=0)


def _change(flow: Flow, state: Array) -> Array:
    """The step's Jacobian, less the identity."""
    return np.reshape(flow.alpha, (-1, 1)) * flow.jacobian(state)


def _modes(change: Array, pace: float, on_kink: bool) -> Modes:
    from scipy.linalg import eig  # slow to import; NumPy gives no left eigenvectors

    values, left, right = eig(change, left=True)
    order = np.argsort(-values.real, kind="stable")
    values, left, right = values[order], left[:, order].conj(), right[:, order]
    overlap = np.sum(left * right, axis=0)
    left = left / np.where(np.abs(overlap) > _DEFECTIVE, overlap, 1)
    growth = (np.abs(1 + values) - 1) / pace
    return Modes(values, right, left, int(np.sum(growth > _NEUTRAL)), bool(np.all(growth < -_NEUTRAL)), on_kink)


def _directions(S: int, count: int) -> Array:
    """Unit vectors, (count, S), in opposite pairs. The first raises every number of the state."""
    some = np.random.default_rng(0).normal(size=(count // 2, S))
    some[0] = np.abs(some[0])
    some /= np.linalg.norm(some, axis=1, keepdims=True)
    return np.stack([some, -some], axis=1).reshape(-1, S)


def is_on_kink(flow: Flow, state: Array, scale: float, leak: float) -> bool:
    """Opposite nudges change a smooth F by opposite amounts."""
    nudges = _NUDGE * scale * _directions(len(state), 4)
    changes = np.array([flow.velocity(state + nudge) for nudge in nudges]) - flow.velocity(state)
    unmatched = np.linalg.norm(changes[::2] + changes[1::2], axis=1).max()
    return bool(unmatched > _BEND * leak * np.linalg.norm(nudges[0]))


def _run_nudges(flow: Flow, state: Array, nudges: Array, n_steps: int) -> tuple[float, Array]:
    """The largest mean growth a step, as a logarithm, and that nudge. Each is scaled back after every step."""
    size = np.linalg.norm(nudges[0])
    rest = flow.advance(state[None])
    growth = np.empty((n_steps, len(nudges)))
    for t in range(n_steps):
        nudges = flow.advance(state + nudges) - rest
        stretch = np.maximum(np.linalg.norm(nudges, axis=1) / size, np.finfo(float).tiny)
        nudges = nudges / stretch[:, None]
        growth[t] = np.log(stretch)
    lasting = growth[n_steps // 2 :].mean(axis=0)
    return float(lasting.max()), nudges[lasting.argmax()]


def time_step_ms(net: CellNetwork) -> float | None:
    """None if time is counted in steps. A rate network needs a dt_ms even for data that have no unit of time."""
    return None if net.provenance.get("timeless") else net.dt_ms


def steps_per_second(net: CellNetwork) -> float:
    """1 for a network without a time step, whose rates are given per step."""
    dt_ms = time_step_ms(net)
    return 1000 / dt_ms if dt_ms else 1.0


def flow_of(net: CellNetwork, u: Any) -> Flow:
    """The flow in float64 under the caller's u, checked."""
    require_network(net)
    u = finite_array("u", u)
    I = net.n_inputs
    if u.ndim == 0 and u.dtype.kind in "iu" and I > 1 and net.meaning.tokens is not False:
        u = np.asarray(one_hot("u", u, I, np.float64))
    require(u.shape == (I,), f"u has shape {u.shape}, but it must be one constant input, ({I},)")
    require_steps(net, "the analysis of one step")
    return (RateFlow if isinstance(net, Network) else Flow)(net.astype(np.float64), u.astype(np.float64))


def checked_states(net: CellNetwork, name: str, states: Any) -> Array:
    """The caller's (..., S) as rows, in float64."""
    S = net.n_state
    require(S, f"{net!r} remembers nothing, so it has no dynamics")
    states = finite_array(name, states, np.float64)
    require(
        states.size and states.shape[-1:] == (S,),
        f"{name} has shape {states.shape}, but it must be (..., {S}), as trace.state is",
    )
    return states.reshape(-1, S)


def _input_of_each_step(net: CellNetwork, u: Any, n_steps: int) -> Array:
    """(T, I)."""
    I = net.n_inputs
    u = u.tokens if isinstance(u, OneHot) else finite_array("u", u)
    if u.dtype.kind in "iu" and I > 1 and u.shape in ((n_steps,), (n_steps, 1)) and net.meaning.tokens is not False:
        advice = "for tokens pass u[:, None], and for a constant input pass u.astype(float)"
        require(net.meaning.tokens or u.shape != (I,), f"u holds {I} integers for a network of {I} inputs; {advice}")
        return one_hot("u", u.ravel(), I, np.float64)
    if u.ndim < 2:
        return np.broadcast_to(flow_of(net, u).u, (n_steps, I))
    require(u.shape == (n_steps, I), f"u has shape {u.shape}, but it must be ({I},) or ({n_steps}, {I})")
    return u.astype(np.float64)
