"""The slope along one line, with its error. The claim only decides how much work is done, never what is measured."""

import math
from dataclasses import replace

from rnncount.gradients.differences import RATIO, Estimate, Line, Rung
from rnncount.gradients.rounding import stair_within
from rnncount.gradients.verdicts import COARSEST, ClaimedSlope, Slope, Trouble

_PLAIN = 1000  # a gap of this many errors needs no better measurement, as that of a doubled gradient
_STRIDE = 3  # levels down, and more each time: log x at 1e-170 is defined only 500 levels below the first step
_LEAP = 9  # levels up at most, a thousandfold: a longer leap may pass over all the waves of 1e14 + sin 1e7x
_WIDE = 1 / 32  # of the entries' size: a step that no rounding hides, and over which most losses are still parabolas
_KINK = 5  # the two sides of a smooth loss differ by less than this many errors
_CLEAR = 50  # an error this far below a kink's jump shows that the step stops short of it, as for a ReLU at 1e-9
_LOOK_ABOVE = (4, 7)  # levels: beside an offset of 1e11, a kink shows only in steps wider than the last smooth one
_BLURRED = 1e-3  # but they cost calls, so only a slope with a larger relative error than this gets them
_RIPPLE = 0.1  # of the entries' size: 1e16 + sin x looks flat, so a wave this short may hide in any rounding
_LONG_RIPPLE = 1e-4  # but entries of 1e9 have longer waves, or a wrong slope there could never be refuted
_DROWNED = 100  # a loss that responds by fewer times its noise shows too little of its shape to rule out shorter waves,
_SHORT_RIPPLE = 1e-9  # so that it may hold any down to this length, as 1e13 + sin(1e4 x) / 1e4 does
_CURVATURE_BITS = 16  # at a minimum, the last bits of x by which a right gradient may be that of another point
_LIKE_ROUNDING = 1e-9  # of a loss near 1: a change this small may be lost inside it, as in a softmax with a wide margin
_HIGHEST_ROUNDING = 0.01  # higher stairs are meant, as those of floor(x), and on them a slope of zero is right
_LOOKS = 3  # for stairs; each may find higher ones than the last


def measure_slope(line: Line, claim: ClaimedSlope, known_wrong: bool) -> Slope:
    """In an array that is `known_wrong`, a plain gap is taken at its word."""
    if slope := _at_a_glance(line, claim):
        return slope
    search = StepSearch(line, claim)
    if not math.isfinite(search.best.value):  # at the edge of the function's domain, only one side has a slope
        side = 1 if math.isfinite(line.rung(line.lowest).ahead) else -1
        return StepSearch(line, claim, side).slope()
    if known_wrong and search.is_plainly_wrong() and claim.gap(search.best.value) > claim.negligible:
        return search.slope()

    on_wide_stairs = False
    for _ in range(_LOOKS):
        slope = _allow_for_curvature(search)
        noise = _stairs_nearby(search, slope)
        if noise <= 2 * line.rung(search.best.level).noise:
            # Across stairs as wide as those of round(x), the mean slope is no evidence for a claim.
            unsure = on_wide_stairs and not claim.refuted_by(slope)
            return Slope(0.0, 0.0, math.inf, trouble=Trouble.STAIRS) if unsure else slope
        on_wide_stairs |= slope.value == 0 and noise > COARSEST * claim.size > 0
        line.noise = noise
        search = StepSearch(line, claim)
    return replace(search.slope(), doubt=math.inf)


def _at_a_glance(line: Line, claim: ClaimedSlope) -> Slope | None:
    """Most slopes of a right gradient are settled by one rung or two."""
    rung = line.rung(0)
    if not _confirms(rung, claim) and claim.size and claim.within(rung.central, rung.rounding):
        rung = line.rung(min(_levels_to_shrink(rung.rounding, claim.allowance(0.0)), line.level_of(line.span)))
    if _confirms(rung, claim):
        return Slope(rung.central, rung.rounding, rung.rounding, abs(rung.central))
    if rung.flat and not claim.size:  # an entry that the loss does not use, or a dead unit
        wide = line.rung(line.level_of(_WIDE * line.span))
        if (wide.flat or 0 in (wide.ahead, wide.behind)) and 2 * wide.rounding < claim.negligible:
            return Slope(0.0, 2 * wide.rounding, math.inf)
    return None


def _confirms(rung: Rung, claim: ClaimedSlope) -> bool:
    """A difference that matches the claim to the tolerance needs no error estimate: chance would not have done that."""
    straight = abs(rung.bend) / rung.step <= COARSEST * claim.size + claim.rounding / COARSEST  # so on no kink
    return straight and rung.rounding <= claim.allowance(0.0) and claim.within(rung.central, 0.0)


def _levels_to_shrink(rounding: float, wanted: float) -> int:
    """How many levels up the ladder rounding falls to half of what is wanted."""
    return max(1, math.ceil(math.log(2 * rounding + math.ulp(0), RATIO) - math.log(wanted + math.ulp(0), RATIO)))


class StepSearch:
    """The search for a step: down the ladder until the loss is smooth, then up until the slope clears the rounding."""

    def __init__(self, line: Line, claim: ClaimedSlope, side: int = 0) -> None:
        self.line = line
        self.claim = claim
        self.side = side
        self.tried: set[int] = set()
        self.too_wide = math.inf  # the lowest level known not to be smooth
        self.best = Estimate(0, math.nan, math.inf, smooth=False)
        self._descend()
        if self.best.smooth:
            self._climb(line.level_of(2 * line.span))

    def _estimate(self, level: int) -> Estimate:
        for narrower in (level, level - 1):
            rung = self.line.rung(narrower)
            if _confirms(rung, self.claim):
                return Estimate(narrower, rung.central, rung.rounding, smooth=True)
        self.tried.add(level)
        return self.line.estimate(level, self.side)

    def _descend(self) -> None:
        level = 0
        stride = _STRIDE
        while True:
            rung = self.line.rung(level)
            hopeless = not self.side and (not math.isfinite(rung.central) or (rung.crossed and rung.visible))
            if not hopeless or level == self.line.lowest or _confirms(rung, self.claim):
                self.best = self._estimate(level)
                if self.best.smooth or level == self.line.lowest:
                    return
            self.too_wide = level
            level = max(level - stride, self.line.lowest)
            stride += _STRIDE

    def is_plainly_wrong(self) -> bool:
        return self.best.smooth and not self.claim.within(self.best.value, _PLAIN * self.best.error)

    def _climb(self, top: int) -> None:
        while self.best.level < min(top, self.too_wide - 1):
            wanted = self.claim.allowance(self.best.value)
            if self.best.error <= wanted or self.is_plainly_wrong():
                return
            level = min(self.best.level + min(_levels_to_shrink(self.best.error, wanted), _LEAP), top)
            if level >= self.too_wide:
                level = (self.best.level + int(self.too_wide)) // 2
            wider = self._estimate(level)
            consistent = abs(wider.value - self.best.value) <= 2 * (wider.error + self.best.error)
            if not (wider.smooth and consistent):  # beside an offset of 1e14, a step across a kink may look smooth
                self.too_wide = level
            elif wider.error < self.best.error:
                self.best = wider
            else:  # the noise grows as fast as the step
                return

    def slope(self) -> Slope:
        line, best = self.line, self.best
        if not math.isfinite(best.value):
            return Slope(best.value, math.inf, math.inf, trouble=Trouble.NOT_FINITE)
        if not best.smooth:
            return self._with_kink(Slope(best.value, best.error, _PLAIN * best.error, trouble=Trouble.ROUGH))
        nearby = [line.rung(min(best.level, level)) for level in (0, line.level_of(2 * line.span))]
        swing = max((near.change / near.step for near in nearby if near.visible), default=0.0)
        wave = max(_RIPPLE * min(line.length, 1.0), _LONG_RIPPLE * line.length)
        if line.response < _DROWNED * line.noise:
            wave = _SHORT_RIPPLE * line.length
        hidden = 2 * line.noise / (wave if self.claim.size else line.span / 2)  # no wave cancels a slope exactly
        slope = Slope(best.value, best.error, max(2 * best.error, hidden), swing)
        return slope if self.claim.within(best.value, 0.0) and best.level not in self.tried else self._with_kink(slope)

    def _with_kink(self, slope: Slope) -> Slope:
        levels = set() if self.side else set(self.tried)
        if self.best.smooth and 0 < self.too_wide < math.inf and slope.error > _BLURRED * abs(slope.value):
            levels |= {self.best.level + above for above in _LOOK_ABOVE}
        for level in sorted(levels):
            behind = self.line.estimate(level, side=-1)
            ahead = self.line.estimate(level, side=1)
            jump = ahead.value - behind.value
            error = ahead.error + behind.error
            if not abs(jump) > _KINK * error:
                continue
            if self.best.smooth and abs(jump) > _CLEAR * slope.error:
                break
            sides = (min(behind.value, ahead.value) - error, max(behind.value, ahead.value) + error)
            # Where several kinks meet, the usual conventions can give a slope outside the two sides.
            return replace(slope, doubt=_PLAIN * abs(jump), sides=sides, jump=jump, trouble=Trouble.KINK)
        return slope


def _allow_for_curvature(search: StepSearch) -> Slope:
    """Near a minimum, a right gradient is that of a point a few last bits away: off by curvature × that distance."""
    line = search.line
    slope = search.slope()
    if slope.sides or (search.claim.within(slope.value, 0.0) and search.claim.size):
        return slope
    near = line.rung(search.best.level)
    wide = line.rung(line.level_of(_WIDE * line.length))
    expected_bend = wide.bend * (near.step / wide.step) ** 2
    if not (wide.visible and abs(near.bend - expected_bend) <= abs(expected_bend) / 2 + 4 * near.noise < math.inf):
        return slope
    swing = abs(wide.bend) / wide.step * (line.length / wide.step)
    blur = _CURVATURE_BITS * search.claim.precision * swing
    nearby = max(slope.swing, swing * _WIDE)
    return replace(slope, error=slope.error + blur, doubt=slope.doubt + blur, swing=nearby, blur=blur)


def _stairs_nearby(search: StepSearch, slope: Slope) -> float:
    """Before a claim is doubted, look for stairs: on one, (1e9 + x) − 1e9 has a slope of exactly 0."""
    line, claim = search.line, search.claim
    near = line.rung(search.best.level)
    agrees = claim.agrees_with(slope)
    if (agrees and not near.flat) or (slope.sides and not claim.refuted_by(slope)):
        return 0.0
    wide = line.rung(line.level_of(_WIDE * line.length))
    further = [wide.step, line.span / 2, 4 * line.span]
    gap = claim.gap(slope.value)
    if agrees:  # a zero may hide on a stair too, if further out the loss rises on one side and falls on the other
        rungs = [wide, line.rung(line.level_of(2 * line.span))]
        steps = further if any(rung.ahead * rung.behind < 0 and not rung.flat for rung in rungs) else []
    elif near.flat or gap * wide.step < _LIKE_ROUNDING * max(1.0, abs(line.centre)):
        steps = further
    else:
        steps = [wide.step] if abs(wide.central - slope.value) > gap / 4 else []
    heights = (stair_within(line, sign * step, near) for step in steps for sign in (1, -1))
    height = next(filter(None, heights), 0.0)
    return 0.0 if agrees and height > _HIGHEST_ROUNDING else height
