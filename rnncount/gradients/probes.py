"""Which slopes of one array are measured: its entries, or for a large array a sample and some random directions."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rnncount.core.arrays import Array
from rnncount.gradients.differences import EPSILON, Line
from rnncount.gradients.measuring import Effort, measure_slope
from rnncount.gradients.problem import Problem
from rnncount.gradients.rounding import Rounding, sizes, typical_size
from rnncount.gradients.slopes import Claim, Slope
from rnncount.gradients.trees import Path
from rnncount.gradients.verdicts import VERIFIED, Finding, Probe, Standard

_SPLITS = 64  # further directions that may be spent on getting round kinks
_FEW = 8


class Prober:
    def __init__(
        self,
        problem: Problem,
        path: Path,
        rounding: Rounding,
        standard: Standard,
        tolerance: float,
        rng: np.random.Generator,
    ) -> None:
        self.problem = problem
        self.path = path
        self.noise = rounding.noise
        self.standard = standard
        self.rng = rng
        self.effort = Effort.HIGH
        self.shape = problem.point[path].shape
        self.x = problem.point[path].ravel()
        self.g = np.nan_to_num(problem.claimed[path].ravel(), posinf=0.0, neginf=0.0)
        self.sizes = sizes(self.x)
        self.typical = typical_size(self.x)
        self.typical_slope = typical_size(self.g) if self.g.any() else 0.0
        self.precision = max(problem.precision[path], 2.0**-23 if rounding.single else EPSILON)
        self.tolerance = max(tolerance, 128 * self.precision) if self.precision > EPSILON else tolerance

    def probe_all(self, max_entries: int, directions: int, tick: Callable[[], None]) -> list[Probe]:
        movable = np.flatnonzero(np.isfinite(self.x))
        sample = self._sample(movable, max_entries)
        probes = []
        for index in sample:
            probes.append(self.entry(index))
            tick()
        rest = np.setdiff1d(movable, sample)
        if not (rest.size and directions):
            return probes

        covering, smooth = self._cover(rest)
        probes += [probe for probe, _ in covering]
        tick()
        further = []
        for number in range(2, directions + 1 if smooth.size else 0):
            probe = self.direction(number, smooth)
            further.append((replace(probe, optional=True), smooth))
            tick()
        probes += [probe for probe, _ in further]

        faults = [(probe, where) for probe, where in covering + further if self._is_wrong(probe)]
        if faults and not any(isinstance(probe.label, tuple) and self._is_wrong(probe) for probe in probes):
            probes += self._locate(*faults[0])
        return probes

    def _sample(self, entries: Array, max_entries: int) -> Array:
        if entries.size <= max_entries:
            return entries
        # A uniform sample of a sparse gradient would be mostly zeros, so the largest entries always go in.
        by_size = entries[np.argsort(-np.abs(self.g[entries]))]
        n_largest = max_entries // 4
        others = self.rng.choice(by_size[n_largest:], max_entries - n_largest, replace=False)
        return np.append(by_size[:n_largest], others)

    def _cover(self, entries: Array) -> tuple[list[tuple[Probe, Array]], Array]:
        """One direction through all the entries; or, where that meets a kink, one through each smooth part of them."""
        done = []
        smooth = [entries[:0]]
        waiting = deque([entries])
        splits_left = _SPLITS
        while waiting:
            part = waiting.popleft()
            probe = self.entry(part[0]) if part.size == 1 < entries.size else self.direction(1, part)
            if isinstance(probe.label, str):
                probe = replace(probe, covers=part.size)
            finding = self.standard.judge(probe)
            if finding in VERIFIED:
                smooth.append(part)
            elif finding is not Finding.WRONG and isinstance(probe.label, str):
                pieces = _split(part, self.x[part])
                if pieces and len(pieces) <= splits_left and probe.slope.trouble != Slope.trouble:
                    splits_left -= len(pieces)
                    waiting += pieces
                    continue
                if probe.slope.sides:  # along a direction, the two sides say nothing about a claim
                    probe = replace(probe, slope=replace(probe.slope, sides=(-math.inf, math.inf)))
            done.append((probe, part))
        return done, np.concatenate(smooth)

    def _locate(self, fault: Probe, entries: Array) -> list[Probe]:
        """Halve a wrong direction down to one wrong entry."""
        number = int(str(fault.label).split()[-1])
        while entries.size > 1:
            first, second = np.array_split(entries, 2)
            entries = first if self._is_wrong(self.direction(number, first)) else second
        probe = self.entry(entries[0])
        return [probe] if self._is_wrong(probe) else []

    def _is_wrong(self, probe: Probe) -> bool:
        return self.standard.judge(probe) is Finding.WRONG

    def entry(self, index: int) -> Probe:
        value = float(self.g[index])
        claim = self._claim(value, abs(value))
        # In p − 1 with p near 1, as in a confident softmax, all but the last few bits cancel.
        if 0 < abs(value) < 1e-9 and any(_is_whole(value * n / (EPSILON / 2)) for n in (1, *self.shape)):
            claim = replace(claim, rounding=claim.rounding + min(2 * EPSILON, abs(value) / 2))
        evaluate = self._along(np.array([index]), np.ones(1))
        line = Line(
            evaluate, self.problem.centre, self.noise, float(self.x[index]), float(self.sizes[index]), self.typical
        )
        label = tuple(int(i) for i in np.unravel_index(index, self.shape))
        return self._measure(label, line, claim)

    def direction(self, number: int, entries: Array) -> Probe:
        """Directions take turns to move all entries alike, each by its own size, and most where the slope is least."""
        g = self.g[entries]
        weights = np.ones(entries.size)
        with np.errstate(all="ignore"):
            if number % 4 in (0, 2):
                weights = np.clip(self.sizes[entries] / self.typical, 1e-100, 1e100)
            if number % 4 == 3 and self.typical_slope:
                weights = np.clip(self.typical_slope / np.where(g == 0, self.typical_slope, np.abs(g)), 1e-12, 30)
            signs = self.rng.choice([-1.0, 1.0], entries.size)
            direction = weights * signs * self.rng.uniform(0.5, 1.5, entries.size) / math.sqrt(entries.size)
            claim = self._claim(float(g @ direction), _norm(g * direction))
            input_rounding = EPSILON * _norm(g * self.x[entries])  # x + step is rounded too
        noise = replace(self.noise, size=self.noise.size + input_rounding)
        line = Line(self._along(entries, direction), self.problem.centre, noise, 0.0, self.typical, self.typical)
        line.lowest = line.level_of(1e-13 * self.typical)
        return self._measure(f"direction {number}", line, claim)

    def _measure(self, label: tuple[int, ...] | str, line: Line, claim: Claim) -> Probe:
        effort = self.effort if isinstance(label, tuple) else min(self.effort, Effort.USUAL)
        probe = Probe(label, claim, measure_slope(line, claim, effort))
        self.standard = replace(self.standard, steepest=max(self.standard.steepest, probe.slope.swing))
        finding = self.standard.judge(probe)
        if finding is Finding.WRONG:
            self.effort = Effort.LOW
        elif finding is Finding.UNKNOWN and isinstance(label, tuple):
            self.effort = min(self.effort, Effort.USUAL)
        return probe

    def _claim(self, value: float, size: float) -> Claim:
        rounding = 128 * self.precision * self.typical_slope if self.precision > EPSILON else 0.0
        return Claim(value, max(size, abs(value)), self.tolerance, self.precision, rounding, self.standard.negligible)

    def _along(self, entries: Array, direction: Array) -> Callable[[float], tuple[float, bool]]:
        def evaluate(distance: float) -> tuple[float, bool]:
            x = self.x.copy()
            with np.errstate(over="ignore"):
                x[entries] += distance * direction
            moves = {self.path: x.reshape(self.shape)}
            loss = self.problem.loss(moves)
            return loss, math.isfinite(loss) and self.problem.crosses_a_gate(moves)

        return evaluate


def _split(entries: Array, x: Array) -> list[Array]:
    """Kinks lie at special values: zero, a bound, a tie. So set those apart first."""
    values, counts = np.unique(x, return_counts=True)
    if values.size == 1:
        return np.array_split(entries, entries.size) if 1 < entries.size <= _FEW else []
    if 0 in values:
        return [entries[x != 0], entries[x == 0]]
    if counts.max() > 1:
        special = x == values[counts.argmax()]
        return [entries[~special], entries[special]]
    return np.array_split(entries, 2)


def _norm(values: Array) -> float:
    return float(np.hypot.reduce(np.abs(values)))  # the plain sum of squares may overflow


def _is_whole(number: float) -> bool:
    return abs(number) >= 0.5 and abs(number - round(number)) <= 4 * EPSILON * abs(number)
