"""The fixed and slow points of any network, each once, with their linearisations."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import linalg

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import non_negative, require
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.rnn.analysis.flow import Flow, settle, solve
from rnncount.rnn.kinds import require_network
from rnncount.rnn.network import Network

MAX_STARTS = 100_000
_SLOW = 0.01  # these four are shares of the starts' typical length
_SPACING = 0.03
_SAME = 1e-6
_STILL = 1e-10
_NEUTRAL = 1e-8  # an eigenvalue of J this near to the imaginary axis is on it


@dataclass(frozen=True, repr=False)
class FixedPoints:
    """P points, the fixed ones first. Index it as an array to take some of them: `points[points.stable]`."""

    r: Array  # (P, N)
    y: Array  # (P, O)
    speed: Array  # (P,) |τ·dr/dt|
    fixed: Array  # (P,) the speed is zero to rounding; the others are slow points
    eigenvalues: Array  # (P, N) per second, with the largest real part first
    eigenvectors: Array  # (P, N, N); column k goes with eigenvalue k
    n_unstable: Array  # (P,) eigenvalues with a positive real part
    stable: Array  # (P,) fixed, with every real part negative

    def __len__(self) -> int:
        return len(self.r)

    def __getitem__(self, chosen: Any) -> "FixedPoints":
        indices = np.atleast_1d(np.arange(len(self))[chosen])
        return FixedPoints(*(getattr(self, field.name)[indices] for field in fields(self)))

    def summary(self) -> str:
        unstable = self.fixed & (self.n_unstable > 0)
        neutral = self.fixed & ~self.stable & ~unstable
        counts = [f"{self.stable.sum()} stable", f"{unstable.sum()} unstable"]
        if neutral.any():
            counts.append(f"{neutral.sum()} neutral")
        return f"{', '.join(counts)}, {np.count_nonzero(~self.fixed)} slow"

    def __repr__(self) -> str:
        return f"FixedPoints({self.summary()})"


def fixed_points(
    net: Network, u: Any, starts: Any, *, max_speed: float | None = None, progress: bool = False
) -> FixedPoints:
    """Search from each of `starts`, (K, N), for states at which the network stands still under the input u, (I,).

    Good starts are states that the network visits, such as `trace.r[::10]`; any shape (..., N) will do. The noise is
    left out, and the arithmetic is in float64. A point that no start leads to is not found.

    A slow point is one where the search comes to rest at a speed |τ·dr/dt| below `max_speed`, by default 1% of the
    starts' typical length. A line attractor is a row of them, thinned to a spacing of 3% of that length.

    The result has, for P distinct points, `r` (P, N), `y` (P, O), `speed`, `fixed`, `stable` and `n_unstable` (P,),
    `eigenvalues` (P, N), per second and largest real part first, and `eigenvectors` (P, N, N), as columns.

    >>> import rnncount as rc
    >>> bistable = rc.Network(W=[[2.0]], W_in=[[1.0]], W_fb=[[0.0]], W_out=[[1.0]], activation="tanh")
    >>> points = rc.fixed_points(bistable, [0.0], starts=np.linspace(-1, 1, 21)[:, None])
    >>> points, sorted(points[points.stable].y.ravel().round(3).tolist())
    (FixedPoints(2 stable, 1 unstable, 0 slow), [-0.958, 0.958])
    """
    u, starts = _checked(net, u, starts)
    net = net.astype(np.float64)
    flow = Flow(net, u)
    scale = float(np.sqrt(np.mean(np.sum(starts**2, axis=1)))) or 1.0
    slow = _SLOW * scale if max_speed is None else non_negative("max_speed", max_speed)

    candidates = []
    with Progress("searching", len(starts), show=progress) as bar, np.errstate(all="ignore"):
        for done, start in enumerate(starts, start=1):
            rest, is_slow = settle(flow, start, slow)
            if is_slow:
                candidates.append(rest)
            exact = solve(flow, rest, scale)
            if exact is not None:
                candidates.append(exact)
            bar.update(done)
    return _linearised(net, flow, _distinct(flow, candidates, scale), scale)


def _checked(net: Network, u: Any, starts: Any) -> tuple[Array, Array]:
    require_network(net)
    u = finite_array("u", u, np.float64)
    require(u.shape == (net.n_inputs,), f"u has shape {u.shape}, but it must be one constant input, ({net.n_inputs},)")
    starts = finite_array("starts", starts, np.float64)
    N = net.n_neurons
    require(starts.size and starts.shape[-1:] == (N,), f"starts has shape {starts.shape}, but it must be (starts, {N})")
    starts = starts.reshape(-1, N)
    require(len(starts) <= MAX_STARTS, f"there are {len(starts):,} starts, and the limit is {MAX_STARTS:,}")
    return u, starts


def _distinct(flow: Flow, candidates: list[Array], scale: float) -> Array:
    """Slowest first. Isolated fixed points are kept however close; a continuum and slow points are thinned."""
    kept = np.empty((0, len(flow.d)))
    for r in sorted(candidates, key=flow.speed):
        distance = np.linalg.norm(kept - r, axis=1).min(initial=np.inf)
        if distance > _SPACING * scale or (distance > _SAME * scale and _is_isolated(flow, r, scale)):
            kept = np.vstack([kept, r])
    return kept


def _is_isolated(flow: Flow, r: Array, scale: float) -> bool:
    return flow.speed(r) <= _STILL * scale and linalg.svdvals(flow.jacobian(r))[-1] > _STILL / _SAME


def _linearised(net: Network, flow: Flow, r: Array, scale: float) -> FixedPoints:
    P, N = r.shape
    require_memory(P * N * N * np.dtype(complex).itemsize, f"holding the eigenvectors of {P:,} points")
    per_second = 1000 / np.broadcast_to(net.tau_ms, N)
    eigenvalues = np.empty((P, N), complex)
    eigenvectors = np.empty((P, N, N), complex)
    for k, point in enumerate(r):
        values, vectors = linalg.eig(per_second[:, None] * flow.jacobian(point))
        order = np.argsort(-values.real, kind="stable")
        eigenvalues[k] = values[order]
        eigenvectors[k] = vectors[:, order]
    speed = np.array([flow.speed(point) for point in r])
    fixed = speed <= _STILL * scale
    growth = eigenvalues.real / per_second.max()
    stable = fixed & (growth < -_NEUTRAL).all(axis=1)
    return FixedPoints(
        r, net.read_out(r), speed, fixed, eigenvalues, eigenvectors, (growth > _NEUTRAL).sum(axis=1), stable
    )
