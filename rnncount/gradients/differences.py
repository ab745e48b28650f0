"""Differences of the loss along one line, on a ladder of steps, and their extrapolation to a step of zero."""

import math
from collections.abc import Callable
from dataclasses import dataclass

EPSILON = 2.0**-52
SINGLE = 2.0**-23  # the precision of float32
RATIO = 2.1371  # between neighbouring steps; no simple fraction, so that nothing periodic keeps time with the ladder
_FIRST_STEP = 1e-5  # of the entry: near the cube root of ε, where truncation and rounding balance
_WIDEST_FIRST_STEP = 1e-4  # a large entry may well sit in a narrow feature, as in sin x at 1e10
_LAST_BITS = 1e-12  # of the entry: a narrower first step would leave no room to go down
_NARROWEST = 1e-13  # of the entries' size, along a direction: x + step is rounded too
_WIDEST = 1e300  # a wider step would overflow
_VISIBLE = 1000  # a change of this many times the noise is the loss's own
_CENTRAL_GAIN, _ONE_SIDED_GAIN = 2, 6  # how much the weights of each extrapolation magnify a rung's rounding
_SAFETY = 3  # two stages of an extrapolation may lie closer to each other than to the slope

Evaluate = Callable[[float], tuple[float, bool]]  # a distance → the loss there, and whether a gate was crossed


@dataclass(frozen=True)
class Rounding:
    noise: float  # how far it moves one value of the loss
    precision: float  # of the arithmetic in the loss
    response: float = math.inf  # how far the loss moves when every entry is pushed by a hundredth

    @property
    def single(self) -> bool:
        return self.precision >= SINGLE


class Rung:
    """How the loss changes one step ahead and one step behind."""

    def __init__(self, step: float, ahead: float, behind: float, noise: float, crossed: bool) -> None:
        self.step = step
        self.ahead = ahead
        self.behind = behind
        self.crossed = crossed  # a gate differs from the centre's
        self.central = (ahead - behind) / (2 * step)
        self.bend = ahead + behind
        self.change = max(abs(change) for change in (ahead, behind, 0.0) if math.isfinite(change))
        self.noise = max(noise, EPSILON * self.change, math.ulp(0))
        self.rounding = self.noise / step
        self.flat = abs(ahead) <= 2 * self.noise and abs(behind) <= 2 * self.noise
        self.visible = self.change > _VISIBLE * self.noise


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
        self, evaluate: Evaluate, centre: float, rounding: Rounding, origin: float, size: float, typical: float
    ) -> None:
        """`origin` is the entry that moves, or 0 if many do. `size` is its scale, and `typical` that of its array."""
        self.evaluate = evaluate
        self.centre = centre
        self.noise = noise = rounding.noise
        self.response = rounding.response
        # Near an exact fit the loss is r², with r rounded, so its noise grows as its square root.
        self._noise_of_root = noise / math.sqrt(max(abs(centre), noise)) if centre else 0.0
        self.origin = abs(origin)
        self.length = max(size, typical)
        self.span = max(self.length, 1.0)  # parameters near zero say nothing of how far the function is smooth

        narrowest = 4 * math.ulp(origin) if origin else max(_NARROWEST * size, 4 * math.ulp(0))
        self.first_step = max(min(_FIRST_STEP * size, _WIDEST_FIRST_STEP), _LAST_BITS * size, 10 * narrowest)
        self.lowest = self.level_of(narrowest) + 3  # an estimate takes three rungs
        self._seen: dict[float, tuple[float, bool]] = {}

    def level_of(self, step: float) -> int:
        return math.floor(math.log(min(step, _WIDEST), RATIO) - math.log(self.first_step, RATIO))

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
        noise = max(self.noise, self._noise_of_root * math.sqrt(abs(ahead + behind)))
        return Rung(step, ahead, behind, noise, self._seen[step][1] or self._seen[-step][1])

    def estimate(self, level: int, side: int = 0) -> Estimate:
        """From central differences, or with `side` 1 or −1 from those ahead or behind alone."""
        rungs = [self.rung(level - k) for k in (2, 1, 0)]
        steps = [rung.step / rungs[0].step for rung in rungs]
        rounding = max(rung.rounding for rung in rungs)
        if side:
            slopes = [(rung.ahead if side > 0 else -rung.behind) / rung.step for rung in rungs]
            value, spread = _extrapolate(slopes, steps, power=1)
            rounding *= _ONE_SIDED_GAIN
            kink = 0.0
        else:
            value, spread = _extrapolate([rung.central for rung in rungs], steps, power=2)
            rounding *= _CENTRAL_GAIN
            kink = _jump_in_slope(rungs, steps)
        error = _SAFETY * abs(spread) + abs(kink) + rounding
        if not math.isfinite(value + error):
            return Estimate(level, math.nan, math.inf, smooth=False)
        return Estimate(level, value, error, smooth=abs(spread) + abs(kink) / 4 <= _SAFETY * rounding)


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
