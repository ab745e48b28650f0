"""The search for a step: down the ladder until the loss is smooth, then up until the slope stands clear of rounding."""

import math
from dataclasses import replace

from rnncount.gradients.differences import RATIO, Estimate, Line, Rung
from rnncount.gradients.slopes import Claim, Slope

_THOUSANDFOLD = 9  # levels


class Search:
    def __init__(self, line: Line, claim: Claim, side: int = 0) -> None:
        self.line = line
        self.claim = claim
        self.side = side
        self.tried: list[int] = []
        self.too_wide = math.inf  # the lowest level known not to be smooth
        self.best = Estimate(0, math.nan, math.inf, smooth=False)
        self._descend()
        if self.best.smooth:
            self._climb(line.level_of(2 * line.span))
        if self.best.smooth and self.best.error > max(1e-4 * claim.size, claim.negligible) and claim.size:
            self._climb(line.level_of(1e4 * line.span))

    def _estimate(self, level: int) -> Estimate:
        for narrower in (level, level - 1):
            rung = self.line.rung(narrower)
            if confirms(rung, self.claim):
                return Estimate(narrower, rung.central, rung.rounding, smooth=True)
        self.tried.append(level)
        return self.line.estimate(level, self.side)

    def _descend(self) -> None:
        level = 0
        stride = 3
        while True:
            rung = self.line.rung(level)
            hopeless = not self.side and (not math.isfinite(rung.central) or (rung.crossed and rung.visible))
            if not hopeless or level == self.line.lowest or confirms(rung, self.claim):
                self.best = self._estimate(level)
                if self.best.smooth or level == self.line.lowest:
                    return
                if self._is_precise() and self.claim.within(self.best.value, 0.0):
                    return
            self.too_wide = level
            level = max(level - stride, self.line.lowest)
            stride += 3

    def _is_precise(self) -> bool:
        return self.best.error <= self.claim.tolerance * self.claim.scale(self.best.value)

    def _climb(self, top: int) -> None:
        while self.best.level < min(top, self.too_wide - 1):
            if self._is_precise() or self.claim.gap(self.best.value) > 1000 * self.best.error + self.claim.rounding:
                return
            level = min(self._wanted_level(top), top)
            if level >= self.too_wide:
                level = (self.best.level + int(self.too_wide)) // 2
            wider = self._estimate(level)
            consistent = abs(wider.value - self.best.value) <= 2 * (wider.error + self.best.error)
            if not (wider.smooth and consistent):
                self.too_wide = level
            elif wider.error < self.best.error:
                self.best = wider
            else:  # the noise grows as fast as the step
                return

    def _wanted_level(self, top: int) -> int:
        """Where rounding would fall below the tolerance. Until the loss moves, go slowly: it may soon level off."""
        level = self.best.level
        if not self.line.rung(level).visible:
            level += _THOUSANDFOLD
            while level < min(top, self.too_wide) and self.line.rung(level).flat:
                level += _THOUSANDFOLD
            return level
        wanted_error = self.claim.tolerance * self.claim.scale(self.best.value) / 2
        return level + levels_to_shrink(self.best.error, wanted_error)

    def slope(self) -> Slope:
        line = self.line
        best = self.best
        rung = line.rung(best.level)
        nearby = [line.rung(min(best.level, level)) for level in (0, line.level_of(2 * line.span))]
        swing = max((near.change / near.step for near in nearby if near.visible), default=0.0)
        slope = Slope(best.value, best.error, 2 * best.error, swing)
        if not math.isfinite(best.value):
            return replace(slope, trouble="the loss is not finite near the point")
        if not best.smooth:
            swing = line.rung(0).change / line.rung(0).step if best.error < line.estimate(0, self.side).error else 0.0
            slope = Slope(best.value, best.error, 1000 * best.error, swing, trouble="the loss is smooth at no step")
        elif self.claim.agrees_with(slope) and self._is_precise():
            return slope

        slope = replace(slope, doubt=max(slope.doubt, self._hidden_slope(rung)))
        return slope if self.side else self._with_kink(slope, rung.crossed)

    def _hidden_slope(self, rung: Rung) -> float:
        """A ripple lower than the noise has a slope too, and no wide step can rule it out."""
        length = self.line.length
        if rung.change <= 30 * rung.noise:
            width = max(1e-3 * min(length, 1.0), 1e-9 * length)
        elif self.claim.size:
            width = max(0.1 * min(length, 1.0), 1e-4 * length)
        else:  # no ripple would cancel the visible slope exactly
            width = 0.5 * self.line.span
        return 2 * self.line.noise.size / width

    def _with_kink(self, slope: Slope, crossed: bool) -> Slope:
        best = self.best
        levels = {*self.tried, 0} if crossed or self.too_wide <= 0 else set(self.tried)
        if best.smooth and 0 < self.too_wide < math.inf and slope.error > 1e-3 * abs(slope.value):
            levels |= {best.level + 4, best.level + 7}
        for level in sorted(levels):
            behind = self.line.estimate(level, side=-1)
            ahead = self.line.estimate(level, side=1)
            jump = abs(ahead.value - behind.value)
            error = ahead.error + behind.error
            if not 5 * error < jump:
                continue
            if best.smooth and slope.error < jump / 50 and self.line.rung(level).step > 1e-3 * self.line.span:
                break
            if best.smooth and slope.error < jump / 1000:  # a narrower step has left the kink behind
                return replace(slope, swing=max(slope.swing, jump))
            if best.smooth and slope.error < min(jump / 50, 3e-3 * abs(slope.value)):
                break
            sides = (min(behind.value, ahead.value) - error, max(behind.value, ahead.value) + error)
            on_it = not best.smooth or slope.error > jump / 4
            # Where several kinks meet, the usual conventions can give a slope outside the two sides.
            doubt = 1000 * jump if on_it else slope.doubt
            return replace(slope, doubt=doubt, sides=sides, trouble="the loss has a kink there")

        if not best.smooth and best.error > 1e6 * self.line.rung(0).rounding + self.line.estimate(0).error:
            for side in (self.line.estimate(0, side=-1), self.line.estimate(0, side=1)):
                if side.smooth:
                    sides = (side.value - side.error, side.value + side.error)
                    return replace(slope, doubt=math.inf, sides=sides, trouble="the loss jumps there")
        return replace(slope, doubt=max(slope.doubt, 10 * slope.error)) if crossed else slope


def confirms(rung: Rung, claim: Claim) -> bool:
    """A difference that matches the claim to the tolerance needs no error estimate: chance would not have done that."""
    allowed = claim.tolerance * claim.size
    straight = abs(rung.bend) / rung.step <= 1e-2 * claim.size
    return straight and rung.rounding <= allowed and claim.gap(rung.central) <= allowed + claim.rounding


def levels_to_shrink(rounding: float, wanted: float) -> int:
    """How many levels up the ladder rounding falls to what is wanted."""
    factor = rounding / wanted if wanted else math.inf
    return math.ceil(math.log(min(max(factor, RATIO), 1e30), RATIO))
