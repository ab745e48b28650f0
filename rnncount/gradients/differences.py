"""Differences of the loss along one line, on a ladder of steps, and their extrapolation to a step of zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass

EPSILON = 2.0**-52
RATIO = 2.1371  # between neighbouring steps; no simple fraction, so that nothing periodic keeps time with the ladder


@dataclass(frozen=True)
class Noise:
    """How far rounding moves one value of the loss."""

    size: float
    at_loss: float = math.inf  # the size of the loss where that was measured; inf if the loss hardly moved

    def after(self, bend: float) -> float:
        """Near an exact fit the loss is r², with r rounded, so its noise grows as its square root."""
        return self.size * math.sqrt(1 + min(abs(bend) / self.at_loss, 1e60))


@dataclass(frozen=True)
class Rung:
    """How the loss changes one step ahead and one step behind."""

    step: float
    ahead: float
    behind: float
    noise: float
    crossed: bool  # a gate differs from the centre's

    @property
    def central(self) -> float:
        return (self.ahead - self.behind) / (2 * self.step)

    @property
    def bend(self) -> float:
        return self.ahead + self.behind

    @property
    def rounding(self) -> float:
        return self.noise / self.step

    @property
    def change(self) -> float:
        return max(abs(change) for change in (self.ahead, self.behind, 0.0) if math.isfinite(change))

    @property
    def flat(self) -> bool:
        return abs(self.ahead) <= 2 * self.noise and abs(self.behind) <= 2 * self.noise

    @property
    def visible(self) -> bool:
        return self.change > 1000 * self.noise


@dataclass(frozen=True)
class Estimate:
    """The slope from three neighbouring rungs."""

    level: int  # of the widest
    value: float
    error: float
    smooth: bool  # the three differ by no more than rounding explains


class Line:
    """The loss along one direction. The rung at `level` has the step first_step · RATIO**level."""

    def __init__(
        self,
        evaluate: Callable[[float], tuple[float, bool]],
        centre: float,
        noise: Noise,
        origin: float,
        size: float,
        typical: float,
    ) -> None:
        """`evaluate(distance)` gives the loss and whether a gate was crossed.

        `origin` is the entry that moves, or 0 if many do. `size` is the scale of what moves, and `typical` that of
        the entries of its array.
        """
        self.evaluate = evaluate
        self.centre = centre
        self.noise = noise
        self.origin = abs(origin)
        self.length = max(size, typical)
        self.span = max(self.length, 1.0)  # parameters near zero say nothing of how far the function is smooth

        # 1e-5 of the entry balances truncation and rounding; but a large entry may well sit in a narrow feature.
        narrowest = max(4 * math.ulp(origin) if origin else 1e-30 * size, 1e-320)
        self.first_step = max(min(1e-5 * size, max(1e-4, 1e-12 * size)), 10 * narrowest)
        self.lowest = self.level_of(narrowest) + 3
        self._seen: dict[float, tuple[float, bool]] = {}

    def level_of(self, step: float) -> int:
        return math.floor((math.log(min(step, 1e300)) - math.log(self.first_step)) / math.log(RATIO))

    def exact(self, distance: float) -> float:
        """The nearest distance that can be added to the entry without rounding."""
        return math.copysign((self.origin + abs(distance)) - self.origin, distance)

    def change(self, distance: float) -> float:
        if distance not in self._seen:
            self._seen[distance] = self.evaluate(distance)
        return self._seen[distance][0] - self.centre

    def rung(self, level: int) -> Rung:
        step = self.exact(math.exp(math.log(self.first_step) + level * math.log(RATIO)))
        ahead = self.change(step)
        behind = self.change(-step)
        finite = [change for change in (ahead, behind) if math.isfinite(change)]
        largest = abs(self.centre) + max(map(abs, finite), default=0.0)
        noise = max(self.noise.after(ahead + behind if len(finite) == 2 else 0.0), EPSILON * largest, 1e-322)
        return Rung(step, ahead, behind, noise, self._seen[step][1] or self._seen[-step][1])

    def estimate(self, level: int, side: int = 0) -> Estimate:
        """From central differences, or with `side` 1 or −1 from those ahead or behind alone."""
        rungs = [self.rung(level - k) for k in (2, 1, 0)]
        steps = [rung.step / rungs[0].step for rung in rungs]
        rounding = max(rung.rounding for rung in rungs)
        if side:
            slopes = [(rung.ahead if side > 0 else -rung.behind) / rung.step for rung in rungs]
            value, spread = _extrapolate(slopes, steps, power=1)
            rounding *= 6
            kink = 0.0
        else:
            value, spread = _extrapolate([rung.central for rung in rungs], steps, power=2)
            rounding *= 2
            kink = _jump_in_slope(rungs, steps)
        error = 3 * abs(spread) + abs(kink) + rounding
        if not math.isfinite(value + error):
            return Estimate(level, math.nan, math.inf, smooth=False)
        return Estimate(level, value, error, smooth=abs(spread) + abs(kink) / 4 <= 3 * rounding)


def _extrapolate(values: list[float], steps: list[float], power: int) -> tuple[float, float]:
    """Richardson's rule for values whose error is a series in step**power. Also how far its two first stages differ."""

    def stage(narrow: float, wide: float, ratio: float) -> float:
        return narrow + (narrow - wide) / (ratio**power - 1)

    inner = stage(values[0], values[1], steps[1] / steps[0])
    outer = stage(values[1], values[2], steps[2] / steps[1])
    return stage(inner, outer, steps[2] / steps[0]), inner - outer


def _jump_in_slope(rungs: list[Rung], steps: list[float]) -> float:
    """bend / h² = jump / h + a + b·h² + …, and only the first term makes an extrapolation's stages differ."""
    _, found = _extrapolate([rung.bend / rung.step / step for rung, step in zip(rungs, steps)], steps, power=2)
    _, per_unit = _extrapolate([1 / step for step in steps], steps, power=2)
    return found / per_unit
