"""The fixed and slow points of any network, each once, with their linearisations.

Two searches drive the speed |F| of the flow down, so they find unstable points as readily as stable ones.
"""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import non_negative, require
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.rnn.analysis.linear import Flow, checked_states, flow_of, modes_at, steps_per_second
from rnncount.rnn.network import CellNetwork

MAX_STARTS = 100_000
SLOW = 0.1  # of the typical speed
_SPACING = 0.03  # these five are shares of the starts' typical length
_FAR = 10.0  # Newton's steps can throw a GRU's state out to where every gate is shut, and nothing moves
_SAME = 1e-6
_STILL = 1e-10
_ROUNDING = 1e-12

# With this much damping, a step hardly moves along a direction in which F changes by under 0.03 of the leak.
_LEAST_DAMPING = 1e-3
_FIRST_DAMPING = 1e-2
_MOST_DAMPING = 10.0
_NEARLY_STILL = 1e-2  # of the threshold for slow points; from there Newton's steps are quicker
_SETTLING_STEPS = 40
_NEWTON_STEPS = 20


@dataclass(frozen=True, repr=False)
class FixedPoints:
    """P points, the fixed ones first. Index it as an array to take some of them: `points[points.stable]`."""

    r: Array  # (P, N) the rates, or a cell's output
    y: Array  # (P, O)
    speed: Array  # (P,) |τ·dr/dt|, or how far a cell's state moves in a step
    fixed: Array  # (P,) the speed is zero to rounding; the others are slow points
    eigenvalues: Array  # (P, S) in continuous time, per second, with the largest real part first
    eigenvectors: Array  # (P, S, S); column k goes with eigenvalue k
    n_unstable: Array  # (P,) directions in which a nudge grows from step to step
    stable: Array  # (P,) fixed, and every small nudge dies away
    state: Array  # (P, S)
    multipliers: Array  # (P, S) what a step multiplies each eigenvector by: 1 + dt·eigenvalue
    left_eigenvectors: Array  # (P, S, S); column k, times a nudge, is how much of eigenvector k the nudge holds
    on_kink: Array  # (P,) the Jacobian differs from side to side; the fields above are those of the least stable side

    def __len__(self) -> int:
        return len(self.r)

    def __getitem__(self, chosen: Any) -> "FixedPoints":
        indices = np.atleast_1d(np.arange(len(self))[chosen])
        return FixedPoints(*(getattr(self, field.name)[indices] for field in fields(self)))

    @property
    def kinds(self) -> Array:
        """(P,) "stable", "unstable", "neutral", "slow", or "undecided": on a kink, no nudge grew but a side could."""
        cases = [~self.fixed, self.stable, self.n_unstable > 0, self.on_kink]
        return np.select(cases, ["slow", "stable", "unstable", "undecided"], "neutral")

    @property
    def overshoots(self) -> Array:
        """(P,) fixed, and stable by its eigenvalues, in continuous time, but unstable in the simulated steps."""
        return (self.kinds == "unstable") & ~self.on_kink & (self.eigenvalues.real < 0).all(axis=1)

    def summary(self) -> str:
        rare = [kind for kind in ("neutral", "undecided") if kind in self.kinds]
        text = ", ".join(f"{np.sum(self.kinds == kind)} {kind}" for kind in ("stable", "unstable", *rare, "slow"))
        if (self.fixed & self.on_kink).any():
            text += f"; {np.sum(self.fixed & self.on_kink)} on a kink"
        if self.overshoots.any():
            text += f"; {self.overshoots.sum()} would be stable in continuous time, but the step overshoots"
        return text

    def __repr__(self) -> str:
        return f"FixedPoints({self.summary()})"


def fixed_points(
    net: CellNetwork, u: Any, starts: Any, *, max_speed: float | None = None, progress: bool = False
) -> FixedPoints:
    """Search from each of `starts`, (K, S), for states at which the network stands still under the input u, (I,).

    Good starts are states that the network visits, such as `trace.state[::10]`; any shape (..., S) will do. u may be
    one token. The noise is left out, and the arithmetic is in float64. A point that no start leads to is not found.

    A slow point is one where the search comes to rest at a speed below `max_speed`, by default a tenth of the starts'
    typical speed. The speed is |τ·dr/dt|, or for a cell the distance moved in a step. A line attractor is a row of slow
    points, thinned to a spacing of 3% of the starts' typical length.

    The result has, for P distinct points, `state` (P, S), `r` (P, N), `y` (P, O), and `speed`, `fixed`, `stable`,
    `n_unstable` and `on_kink` (P,). Stability is that of the simulated step, whose Jacobian has the `multipliers`
    (P, S), and as columns the `eigenvectors` and `left_eigenvectors` (P, S, S). The `eigenvalues` are those of
    continuous time, (multiplier − 1)/dt: per second, or per step without a `dt_ms`. The largest real part is first.

    >>> import rnncount as rc
    >>> bistable = rc.Network(W=[[2.0]], W_in=[[1.0]], W_fb=[[0.0]], W_out=[[1.0]], activation="tanh")
    >>> points = rc.fixed_points(bistable, [0.0], starts=np.linspace(-1, 1, 21)[:, None])
    >>> points, sorted(points[points.stable].y.ravel().round(3).tolist())
    (FixedPoints(2 stable, 1 unstable, 0 slow), [-0.958, 0.958])
    """
    flow = flow_of(net, u)
    starts = checked_states(net, "starts", starts)
    require(len(starts) <= MAX_STARTS, f"there are {len(starts):,} starts, and the limit is {MAX_STARTS:,}")

    with Progress("searching", len(starts), show=progress) as bar, np.errstate(all="ignore"):
        search = Search(flow, starts)
        if max_speed is None:
            slow = SLOW * typical_length(np.array([flow.velocity(start) for start in starts]))
        else:
            slow = non_negative("max_speed", max_speed)
        candidates: list[Array] = []
        for done, start in enumerate(starts, start=1):
            candidates += search.points_from(start, slow)
            bar.update(done)
        return search.linearised(search.distinct(candidates))


def typical_length(rows: Array) -> float:
    """The root mean square."""
    return float(np.sqrt(np.mean(np.sum(rows**2, axis=-1))))


def _length(vector: Array) -> float:
    return math.sqrt(vector @ vector)  # several times faster than np.linalg.norm, and the search asks at every step


class Search:
    """The tolerances follow the starts' typical length and the flow's leak, so no unit of state or time matters."""

    def __init__(self, flow: Flow, starts: Array) -> None:
        self.flow = flow
        self.scale = typical_length(starts) or 1.0
        self.leak = flow.leak(starts)
        self.still = _STILL * self.scale * self.leak

    def points_from(self, start: Array, slow: float) -> list[Array]:
        """The fixed point to which a start leads, and where it first came to rest if that is a slow point elsewhere."""
        rest = self.settle(start, slow)
        exact = self.solve(rest)
        found = []
        distance = math.inf if exact is None else _length(exact - rest) / self.scale
        if exact is not None and (distance < _FAR or self._is_isolated(exact)):
            found.append(exact)
        if distance > _SPACING and self.flow.speed(rest) < slow:
            found.append(rest)
        return found

    def settle(self, state: Array, slow: float, held: Array | None = None) -> Array:
        """Levenberg–Marquardt steps, (JᵀJ + μ·I)·step = −Jᵀ·F, until the speed is far below `slow` or stops falling.

        The damping μ never vanishes, so a start comes to rest on the nearest part of a line attractor, and does not
        slide along it. No step moves along `held`, a direction of length 1.
        """
        from scipy.linalg import blas, lapack

        damping = _FIRST_DAMPING
        F = self.flow.velocity(state)
        J = None
        speed = _length(F)
        for _ in range(_SETTLING_STEPS):
            if J is None:
                J = self.flow.jacobian(state)
                J = J if held is None else J - np.outer(J @ held, held)
            normal = blas.dsyrk(1.0, J.T)  # the upper half of JᵀJ
            normal.flat[:: len(J) + 1] += damping * self.leak**2
            moved = state - lapack.dposv(normal, F @ J, overwrite_a=True)[1]
            new_F = self.flow.velocity(moved)
            new_speed = _length(new_F)
            if not new_speed < speed:
                damping *= 10
                if damping > _MOST_DAMPING:
                    break
                continue
            progress = 1 - new_speed / speed
            state, F, J, speed = moved, new_F, None, new_speed
            if speed < _NEARLY_STILL * slow and progress > 0.5:
                break
            if progress < (0.5 if speed < slow else 0.02) and damping == _LEAST_DAMPING:
                break
            damping = max(damping / 10, _LEAST_DAMPING)
        return state

    def solve(self, state: Array) -> Array | None:
        """Newton's steps, J·step = −F, to a point whose speed is lost in rounding. None if they reach none."""
        from scipy.linalg import lapack

        for _ in range(_NEWTON_STEPS):
            F = self.flow.velocity(state)
            if _length(F) <= _ROUNDING * self.scale * self.leak:
                return state
            if not np.isfinite(F).all():
                return None
            J = self.flow.jacobian(state)
            _, _, step, singular = lapack.dgesv(J, F)
            if singular:  # as on an exact line attractor, where the shortest step is the one to take
                step = np.linalg.lstsq(J, F, rcond=None)[0]
            state = state - step
        return None

    def distinct(self, candidates: list[Array]) -> Array:
        """Slowest first. Isolated fixed points are kept however close; a continuum and slow points are thinned."""
        kept = np.empty((0, self.flow.net.n_state))
        for state in sorted(candidates, key=self.flow.speed):
            distance = np.linalg.norm(kept - state, axis=1).min(initial=np.inf) / self.scale
            if distance > _SPACING or (distance > _SAME and self._is_isolated(state)):
                kept = np.vstack([kept, state])
        return kept

    def _is_isolated(self, state: Array) -> bool:
        if self.flow.speed(state) > self.still:
            return False
        return np.linalg.svd(self.flow.jacobian(state), compute_uv=False)[-1] > self.leak * _STILL / _SAME

    def linearised(self, states: Array) -> FixedPoints:
        net = self.flow.net
        P, S = states.shape
        require_memory(4 * P * S * S * np.dtype(complex).itemsize, f"holding the eigenvectors of {P:,} points")
        speed = np.array([self.flow.speed(state) for state in states])
        fixed = speed <= self.still
        modes = [modes_at(self.flow, state, self.scale, self.leak, still) for state, still in zip(states, fixed)]
        change = np.array([mode.change for mode in modes], complex).reshape(P, S)
        r = self.flow.outputs_at_rest(states) if P else np.empty((0, net.n_neurons))
        return FixedPoints(
            r=r,
            y=net.read_out(r) if P else np.empty((0, net.n_outputs)),
            speed=speed,
            fixed=fixed,
            eigenvalues=change * steps_per_second(net),
            eigenvectors=np.array([mode.right for mode in modes], complex).reshape(P, S, S),
            n_unstable=np.array([mode.n_unstable for mode in modes], int),
            stable=fixed & np.array([mode.stable for mode in modes], bool),
            state=states,
            multipliers=1 + change,
            left_eigenvectors=np.array([mode.left for mode in modes], complex).reshape(P, S, S),
            on_kink=np.array([mode.on_kink for mode in modes], bool),
        )
