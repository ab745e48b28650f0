"""A gradient checker for any NumPy function."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, finite_array, generator, real_array
from rnncount.core.errors import require
from rnncount.core.progress import Progress
from rnncount.gradients.differences import Slope, measure_slope

_EPSILON = 2.0**-52
_COARSEST = 5e-3  # a slope that rounding blurs by more than this could hide an error of 2%


@dataclass(frozen=True)
class ParameterCheck:
    name: str
    checked: int
    skipped: int  # on a kink, or lost in rounding
    failed: int
    worst: tuple[int, ...] | str | None  # an index, "direction k", or None if nothing was checked
    analytic: float
    numeric: float
    error: float  # (|analytic − numeric| − rounding) / max(|analytic|, |numeric|), at the worst entry

    @property
    def ok(self) -> bool:
        return not self.failed and self.checked >= self.skipped

    @property
    def verdict(self) -> str:
        return "ok" if self.ok else "WRONG" if self.failed else "TOO FEW CHECKED"


@dataclass(frozen=True)
class GradientReport:
    parameters: dict[str, ParameterCheck]
    tolerance: float

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.parameters.values())

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        rows = [("parameter", "checked", "skipped", "worst entry", "analytic", "numeric", "rel. error", "")]
        for c in self.parameters.values():
            values = (
                ("-",) * 4 if c.worst is None else (c.worst, f"{c.analytic:.8e}", f"{c.numeric:.8e}", f"{c.error:.1e}")
            )
            rows.append(tuple(map(str, (c.name, c.checked, c.skipped, *values, c.verdict))))  # type: ignore[arg-type]
        widths = [max(map(len, column)) for column in zip(*rows)]
        lines = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip() for row in rows]
        if self.ok:
            lines.append(f"passed: relative error within {self.tolerance:g}, beyond rounding")
        elif wrong := [str(c.name) for c in self.parameters.values() if c.failed]:
            lines.append(f"FAILED: wrong gradient for {', '.join(wrong)}")
        else:
            lines.append("FAILED: most entries of a parameter sit on kinks or are lost in rounding; try another point")
        return "\n".join(lines)

    __repr__ = __str__


def gradcheck(
    loss_fn: Callable[[Params], Any],
    params: Mapping[str, Any],
    grads: Mapping[str, Any],
    *,
    gates_fn: Callable[[Params], Any] | None = None,
    tolerance: float = 1e-6,
    max_entries: int = 200,
    directions: int = 4,
    rng: Seed = 0,
    progress: bool = False,
) -> GradientReport:
    """Compare `grads` with central differences of `loss_fn(params)`, in float64. The caller's arrays are not touched.

    An array of up to `max_entries` has every entry checked. A larger one has that many sampled, and `directions`
    random directions, which move every entry at once. `gates_fn(params)` may return the state of every ReLU or other
    branch, as one array; kinks are then seen exactly. Without it, they show as one-sided differences that disagree.

    >>> x = np.array([1.0, -2.0, 3.0])
    >>> gradcheck(lambda p: np.sum(p["x"] ** 2), {"x": x}, {"x": 2 * x}).ok
    True
    >>> gradcheck(lambda p: 1e-10 * np.sum(p["x"] ** 2), {"x": x}, {"x": 4e-10 * x}).ok
    False
    """
    require(0 < tolerance < 1, f"tolerance must lie between 0 and 1, not {tolerance}")
    require(max_entries >= 1 and directions >= 0, "max_entries must be at least 1, and directions at least 0")
    point, claimed = _checked_arrays(params, grads)
    random = generator(rng)
    loss = _Loss(loss_fn, gates_fn, point, random)
    probes = {name: _probes(claimed[name], max_entries, directions, random) for name in point}

    measured: dict[str, list[tuple[Any, float, Slope]]] = {name: [] for name in point}
    with Progress("checking", sum(map(len, probes.values())), show=progress) as bar:
        for name in point:
            for label, where, direction in probes[name]:
                measured[name].append((label, *loss.slope(name, where, direction, claimed[name], tolerance)))
                bar.update(sum(map(len, measured.values())), str(name))
    loss.require_repeatable()

    slopes = [abs(slope.value) for rows in measured.values() for _, _, slope in rows if slope.smooth]
    negligible = _COARSEST * 1e-2 * max(slopes, default=0.0)
    return GradientReport(
        {name: _judge(name, claimed[name], measured[name], tolerance, negligible) for name in point}, tolerance
    )


def _checked_arrays(params: Mapping[str, Any], grads: Mapping[str, Any]) -> tuple[Params, Params]:
    require(isinstance(params, Mapping) and isinstance(grads, Mapping), "params and grads must be dicts of arrays")
    for name in params:
        require(name in grads, f"grads is missing the key {name!r}")
    for name in grads:
        require(name in params, f"grads has the key {name!r}, which is missing from params")
    point, claimed = {}, {}
    for name in params:
        x, g = finite_array(f"params[{name!r}]", params[name]), real_array(f"grads[{name!r}]", grads[name])
        for label, array in (("params", x), ("grads", g)):
            require(
                array.dtype.kind != "f" or array.itemsize >= 8,
                f"{label}[{name!r}] is {array.dtype}, too coarse for finite differences; compute in float64",
            )
        require(x.shape == g.shape, f"grads[{name!r}] has shape {g.shape}, but the parameter has shape {x.shape}")
        point[name], claimed[name] = x.astype(np.float64, order="C"), g.astype(np.float64, order="C")
    require(any(x.size for x in point.values()), "params holds nothing to check")
    return point, claimed


def _probes(g: Array, max_entries: int, directions: int, rng: np.random.Generator) -> list[tuple[Any, Any, Any]]:
    """(label, flat indices, direction over them) for each check of one array."""
    entries, spread = np.arange(g.size), []
    if g.size > max_entries:
        # A uniform sample of a sparse gradient would be mostly zeros, so the largest entries always go in.
        by_size, n_largest = np.argsort(-np.abs(g), axis=None), max_entries // 4
        entries = np.append(
            by_size[:n_largest], rng.choice(by_size[n_largest:], max_entries - n_largest, replace=False)
        )
        for k in range(directions):
            direction = rng.choice([-1.0, 1.0], g.size) * rng.uniform(0.5, 1.5, g.size) / math.sqrt(g.size)
            spread.append((f"direction {k + 1}", slice(None), direction))
    return [(_index(i, g), slice(i, i + 1), np.ones(1)) for i in entries] + spread


def _index(flat: Any, array: Array) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(flat, array.shape))


class _Loss:
    """The caller's function near one point. It is always handed copies, so it cannot disturb the check."""

    def __init__(self, loss_fn: Callable, gates_fn: Callable | None, point: Params, rng: np.random.Generator) -> None:
        self.loss_fn, self.gates_fn, self.point = loss_fn, gates_fn, point
        self.centre = self.value(point)
        require(math.isfinite(self.centre), f"the loss is {self.centre} at the given params")
        self.gates = self.gates_at(point)
        self.typical = {name: math.sqrt(np.mean(x * x)) if x.any() else 1.0 for name, x in point.items()}
        self.require_repeatable()
        self.noise = max(2 * _EPSILON * abs(self.centre), self._measured_noise(rng))

    def value(self, at: Params) -> float:
        with np.errstate(all="ignore"):
            loss = self.loss_fn({name: x.copy() for name, x in at.items()})
        require(not isinstance(loss, tuple), "loss_fn must return the loss alone, not a tuple")
        loss = real_array("the result of loss_fn", loss)
        require(loss.size == 1, f"loss_fn must return one number, not an array of shape {loss.shape}")
        require(loss.dtype.kind != "f" or loss.itemsize >= 8, f"loss_fn returns {loss.dtype}; compute in float64")
        return float(loss.item())

    def gates_at(self, at: Params) -> Array | None:
        return None if self.gates_fn is None else np.array(self.gates_fn({name: x.copy() for name, x in at.items()}))

    def require_repeatable(self) -> None:
        again = self.value(self.point)
        require(
            abs(again - self.centre) <= 4 * _EPSILON * abs(self.centre),
            f"the loss changes between calls with the same params ({self.centre!r}, then {again!r}); "
            "freeze its noise, dropout or other state",
        )

    def _measured_noise(self, rng: np.random.Generator) -> float:
        """Cancellation can make rounding far larger than ε·|loss|. It shows as scatter about a curve, very near by."""
        direction = {name: self.typical[name] * rng.standard_normal(x.shape) for name, x in self.point.items()}
        where = rng.uniform(0.1, 1, 12)  # to one side, so as not to straddle a kink at the centre
        for reach in (1e-9, 1e-7, 1e-5):
            moved = ({n: np.asarray(x + reach * k * direction[n]) for n, x in self.point.items()} for k in where)
            changes = np.array([self.value(at) - self.centre for at in moved])
            if not np.isfinite(changes).all():
                return 0.0
            if len(set(changes)) > len(where) // 2:  # else the steps are too small for the loss to register
                break
        return 2 * float(np.abs(changes - np.polyval(np.polyfit(where, changes, 2), where)).max())

    def slope(self, name: str, where: slice, direction: Array, g: Array, tolerance: float) -> tuple[float, Slope]:
        """The claimed and the measured slope along a direction in one array."""
        x, claimed = self.point[name].ravel()[where], np.nan_to_num(g.ravel()[where], posinf=0, neginf=0)

        def line(distance: float) -> tuple[float, bool]:
            moved = {**self.point, name: self.point[name].copy()}
            moved[name].reshape(-1)[where] += distance * direction
            return self.value(moved), self.gates is not None and not np.array_equal(self.gates_at(moved), self.gates)  # type: ignore[arg-type]

        expected = float(claimed @ direction)
        input_rounding = _EPSILON * float(np.linalg.norm(claimed * x))  # x + step is rounded too
        scale = float(abs(x[0])) if x.size == 1 and x[0] else self.typical[name]
        scale = min(scale, self.typical[name]) if scale > 1e-3 * self.typical[name] else self.typical[name]
        return expected, measure_slope(line, self.centre, self.noise + input_rounding, scale, expected, tolerance)


def _judge(
    name: str, g: Array, rows: list[tuple[Any, float, Slope]], tolerance: float, negligible: float
) -> ParameterCheck:
    judged = []
    for label, analytic, slope in rows:
        size, gap = max(abs(analytic), abs(slope.value)), abs(analytic - slope.value)
        if not slope.smooth:
            continue
        error = max(gap - slope.rounding, 0.0) / size if size else 0.0
        blurred = size > 0 and slope.rounding > max(_COARSEST * size, negligible)
        if error > tolerance or not blurred:
            judged.append((error, gap, label, analytic, slope.value))
    failed, not_finite = sum(row[0] > tolerance for row in judged), np.flatnonzero(~np.isfinite(g))
    counts = (len(judged), len(rows) - len(judged))
    if not_finite.size:
        index = _index(not_finite[0], g)
        numeric = next((slope.value for label, _, slope in rows if label == index), math.nan)
        return ParameterCheck(name, *counts, max(failed, not_finite.size), index, float(g[index]), numeric, math.inf)
    error, _, worst, analytic, numeric = max(judged, key=lambda row: row[:2], default=(0.0, 0.0, None, 0.0, 0.0))
    return ParameterCheck(name, *counts, failed, worst, analytic, numeric, error)


@dataclass(frozen=True)
class StepSizeErrors:
    steps: Array
    forward: Array  # relative error of (L(θ + h) − L(θ)) / h
    central: Array  # and of (L(θ + h) − L(θ − h)) / 2h


def errors_by_step(loss_fn: Callable[[Params], Any], params: Params, grads: Params) -> StepSizeErrors:
    """How well differences of each step size h match the gradient: the median over some random directions."""
    steps, rng, centre = np.logspace(-13, -1, 25), generator(0), loss_fn(params)
    errors = np.empty((5, 2, len(steps)))
    for by_step in errors:
        direction = {name: rng.standard_normal(x.shape) for name, x in params.items()}
        length = math.sqrt(sum(float(np.sum(d * d)) for d in direction.values()))
        slope = sum(float(np.sum(grads[name] * d)) for name, d in direction.items()) / length
        for k, h in enumerate(steps):
            ahead, behind = (
                loss_fn({n: x + s * h / length * direction[n] for n, x in params.items()}) for s in (1, -1)
            )
            by_step[:, k] = np.abs(np.array([(ahead - centre) / h, (ahead - behind) / (2 * h)]) - slope)
        by_step /= abs(slope) or 1.0
    return StepSizeErrors(steps, *np.median(errors, axis=0))
