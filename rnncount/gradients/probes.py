"""Which slopes are measured, the cheapest evidence first: a direction through each array, its entries, then ties."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rnncount.core.arrays import Array
from rnncount.gradients.differences import EPSILON, Line, Rounding
from rnncount.gradients.measuring import measure_slope
from rnncount.gradients.problem import Problem
from rnncount.gradients.rounding import sizes, typical_size
from rnncount.gradients.verdicts import COARSEST, VERIFIED, ClaimedSlope, Finding, Probe, Standard, Trouble

TIE = "a tie"  # the label of a probe that moves entries on one kink together
_FEW = 8  # entries that cost little more one by one than together
_SPLITS = 64  # further directions that may be spent on getting round kinks
_ENOUGH_WRONG = 40  # entries of a sample: they show any pattern, and more would not change the verdict
_LAST_BITS = 128  # that a gradient summed in float32 may lose
_SINGLE_TOLERANCE = 1e-3  # what one central difference of a float32 loss can reach; the few directions try for more
_BOOST = 30  # the most that a direction favours an entry of small slope; more would bring in its curvature
_VAST = 1e100  # weights within this range keep a direction through entries of any size finite


class Prober:
    """Measures slopes among the entries of one array, or any others that are taken together."""

    def __init__(
        self, problem: Problem, entries: Array, rounding: Rounding, tolerance: float, rng: np.random.Generator
    ) -> None:
        """`entries` holds places in the flat vector, in the shape of the array."""
        self.problem = problem
        self.entries = entries
        self.movable = entries.ravel()[np.isfinite(problem.x[entries.ravel()])]
        self.rounding = rounding
        self.rng = rng
        self.typical = typical_size(problem.x[entries])
        self.typical_slope = typical_size(problem.g[entries], default=0.0)
        self.precision = float(problem.precision[entries].max(initial=rounding.precision))
        self.tolerance = tolerance
        # Until slopes have been measured, the claimed ones decide what is worth more calls.
        largest_claim = float(np.abs(problem.g).max(where=np.isfinite(problem.g), initial=0.0))
        self.standard = Standard(largest_claim, rounding.single, tolerance)
        self.known_wrong = False
        self.scout: Probe | None = None  # a first direction through all the entries, until the survey has done better
        self.probes: list[Probe] = []

    def survey(self, max_entries: int, directions: int) -> Iterator[None]:
        """Fills `probes`, and yields after each, so that the arrays can take turns."""
        sample = self._sample(max_entries)
        if directions and sample.size > _FEW:
            self.scout = self.direction(1, self.movable)
            yield
        rest = np.setdiff1d(self.movable, sample, assume_unique=True)
        n_wrong = 0
        for number, entry in enumerate(sample):
            self.probes.append(self._entry(entry))
            n_wrong += self.is_wrong(self.probes[-1])
            yield
            if number == 0 and rest.size and directions:
                yield from self._cover(rest, directions)
            if rest.size and n_wrong >= _ENOUGH_WRONG:
                break
        faults = [probe for probe in self.probes if self.is_wrong(probe)]
        if faults and not any(probe.is_entry for probe in faults):
            self._locate(faults[0].entries)
        self.scout = None

    def evidence(self) -> list[Probe]:
        """If the survey was cut short, the scout stands for the entries that it did not reach."""
        if self.scout and self.standard.judge(self.scout) in (*VERIFIED, Finding.WRONG):
            return [*self.probes, replace(self.scout, covers=self.unreached(self.probes))]
        return self.probes

    def unreached(self, probes: list[Probe]) -> int:
        return self.movable.size - sum(probe.is_entry or probe.covers for probe in probes)

    def is_wrong(self, probe: Probe) -> bool:
        return self.standard.judge(probe) is Finding.WRONG

    def _sample(self, max_entries: int) -> Array:
        """A uniform sample of a sparse gradient would be mostly zeros, so every fourth entry is one of the largest."""
        if self.movable.size <= max_entries:
            return self.movable
        by_size = self.movable[np.argsort(-np.abs(self.problem.g[self.movable]))]
        n_largest = max_entries // 4
        others = self.rng.choice(by_size[n_largest:], max_entries - n_largest, replace=False)
        return np.insert(others, 3 * np.arange(n_largest), by_size[:n_largest])

    def _cover(self, entries: Array, directions: int) -> Iterator[None]:
        """Directions through all the entries, or, where they meet a kink, through the smooth parts."""
        smooth = [entries[:0]]
        waiting = deque([entries])
        splits_left = _SPLITS
        while waiting:
            part = waiting.popleft()
            probe = self._entry(part[0]) if part.size == 1 < entries.size else self.direction(1, part)
            finding = self.standard.judge(probe)
            if finding in VERIFIED:
                smooth.append(part)
            elif finding is not Finding.WRONG and not probe.is_entry:
                pieces = _split(part, self.problem.x[part])
                if 0 < len(pieces) <= splits_left and probe.slope.trouble is not Trouble.ROUNDING:
                    splits_left -= len(pieces)
                    waiting += pieces
                    continue
                if probe.slope.sides:  # along a direction, the two sides say nothing about a claim
                    probe = replace(probe, slope=replace(probe.slope, sides=(-math.inf, math.inf)))
            self.probes.append(replace(probe, covers=0 if probe.is_entry else part.size))
            yield
        for number in range(2, directions + 1 if smooth[1:] else 0):
            self.probes.append(replace(self.direction(number, np.concatenate(smooth)), optional=True))
            yield

    def _locate(self, entries: Array) -> None:
        """Halve a wrong direction down to one wrong entry."""
        while entries.size > 1:
            first, second = np.array_split(entries, 2)
            entries = first if self.is_wrong(self.direction(1, first)) else second
        self.probes += filter(self.is_wrong, [self._entry(entries[0])])

    def _entry(self, entry: int) -> Probe:
        index = np.unravel_index(entry - self.entries.flat[0], self.entries.shape)
        return self.along(tuple(map(int, index)), np.array([entry]), np.ones(1), float(self.problem.x[entry]))

    def direction(self, number: int, entries: Array) -> Probe:
        """Directions take turns to move all entries alike, each by its own size, and most where the slope is least."""
        weights = np.ones(entries.size)
        if number % 2 == 0:
            weights = np.clip(sizes(self.problem.x[entries]) / self.typical, 1 / _VAST, _VAST)
        elif number % 4 == 3:
            slopes = np.abs(self.problem.g[entries])
            weights = np.where(slopes > 0, np.clip(self.typical_slope / slopes, 1 / _VAST, _BOOST), 1.0)
        signs = self.rng.choice([-1.0, 1.0], entries.size)
        direction = weights * signs * self.rng.uniform(0.5, 1.5, entries.size) / math.sqrt(entries.size)
        return self.along(f"direction {number}", entries, direction)

    def along(self, label: tuple[int, ...] | str, entries: Array, direction: Array, origin: float = 0.0) -> Probe:
        """`origin` is the value of the entry, if only one moves."""
        size = abs(origin) or (min(self.typical, 1.0) if isinstance(label, tuple) else self.typical)
        evaluate = self.problem.along(entries, direction)
        line = Line(evaluate, self.problem.centre, self.rounding, origin, size, self.typical)
        terms = np.nan_to_num(self.problem.g[entries], posinf=0.0, neginf=0.0) * direction
        value = float(terms.sum())
        size = max(abs(value), float(np.hypot.reduce(np.abs(terms))))  # a plain sum of squares may overflow
        coarseness = _LAST_BITS * self.precision if self.precision > EPSILON else 0.0
        if self.rounding.single and entries.size == 1:
            coarseness = max(coarseness, _SINGLE_TOLERANCE)
        tolerance = max(self.tolerance, coarseness)
        lost = coarseness * self.typical_slope
        claim = ClaimedSlope(value, size, tolerance, self.precision, lost, self.standard.negligible)
        probe = Probe(label, entries, claim, measure_slope(line, claim, self.known_wrong))
        self.standard = replace(self.standard, steepest=max(self.standard.steepest, probe.slope.swing))
        self.known_wrong |= self.is_wrong(probe)
        return probe


def ties(kinked: list[Probe], prober: Prober) -> Iterator[Probe]:
    """The ties whose claims fail together, though each passes alone.

    Each of two equal entries of max(x) may claim any slope from 0 to 1. Moved together, they have a slope of just 1.
    """
    x = prober.problem.x
    by_size: dict[float, list[Probe]] = {}
    for probe in kinked:
        by_size.setdefault(abs(x[probe.entries[0]]), []).append(probe)
    unmatched = [group[0] for group in by_size.values() if len(group) == 1]  # those of max(x + c) are not equal
    for group in [*by_size.values(), unmatched]:
        if len(group) < 2:
            continue
        entries = np.concatenate([probe.entries for probe in group])
        away_from_zero = np.where((x[entries] < 0) & (group is not unmatched), -1.0, 1.0)  # as in max |x|
        joint = prober.along(TIE, entries, away_from_zero)
        jumps = np.array([probe.slope.jump for probe in group])
        # Separate kinks, as the two bounds of a clip, only add up their jumps. Any mixture of their sides is right.
        separate = abs(joint.slope.jump - jumps.sum()) <= COARSEST * np.abs(jumps).sum()
        if not separate and prober.standard.judge(joint) in (Finding.WRONG, Finding.UNKNOWN):
            yield joint


def _split(entries: Array, x: Array) -> list[Array]:
    """Kinks lie at special values: zero, a bound, a tie. So set those apart first."""
    values, counts = np.unique(x, return_counts=True)
    if values.size == 1:
        return np.array_split(entries, entries.size) if 1 < entries.size <= _FEW else []
    if 0 not in values and counts.max() == 1:
        return np.array_split(entries, 2)
    special = x == (0 if 0 in values else values[counts.argmax()])
    return [entries[~special], entries[special]]
