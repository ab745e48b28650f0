"""The slope along one line, with its error. The claim only decides how much work is done, never what is measured."""

import enum
import math
from dataclasses import replace

from rnncount.gradients.differences import Line, Noise, Rung
from rnncount.gradients.fitting import PRECISE, refine
from rnncount.gradients.ladder import Search, confirms, levels_to_shrink
from rnncount.gradients.rounding import HIGHEST_ROUNDING, edge_of_flat, jump_within, noise_within
from rnncount.gradients.slopes import Claim, Slope

COARSEST = 0.01  # a pass leaves no room for an error this large
_WIDEST_STAIR = 0.01  # across wider ones, as those of round(x), the mean slope is no evidence for a claim


class Effort(enum.IntEnum):
    LOW = 0  # the array is known to be wrong
    USUAL = 1
    HIGH = 2  # thousands of calls, if they will settle a slope on which a pass depends


def measure_slope(line: Line, claim: Claim, effort: Effort) -> Slope:
    slope = _at_a_glance(line, claim)
    if slope is not None:
        return slope

    search = Search(line, claim)
    if not math.isfinite(search.best.value):
        return _from_one_side(line, claim) or search.slope()
    if effort is Effort.LOW and search.best.smooth and claim.gap(search.best.value) > 1000 * search.best.error:
        return _allow_for_curvature(search)
    on_wide_stairs = False
    for _ in range(3):
        slope = _allow_for_curvature(search)
        noise = _second_look_at_noise(search, slope)
        if noise <= 1.5 * line.rung(search.best.level).noise:
            break
        if slope.value == 0 and noise > _WIDEST_STAIR * claim.size > 0:
            on_wide_stairs = True
        line.noise = Noise(noise)
        search = Search(line, claim)
    else:
        return replace(search.slope(), doubt=math.inf)

    if on_wide_stairs and not claim.refuted_by(slope):
        return Slope(0.0, 0.0, math.inf, trouble="the loss moves in stairs, which may be rounding or may be meant")
    if effort > Effort.LOW and search.best.smooth and _is_blurred(slope, claim) and not claim.refuted_by(slope):
        wanted = COARSEST / 2 * claim.scale(slope.value) if effort is Effort.HIGH else math.inf
        return refine(line, slope, line.rung(search.best.level).step, wanted)
    return slope


def _at_a_glance(line: Line, claim: Claim) -> Slope | None:
    """Most slopes of a right gradient are settled by one rung or two."""
    first = line.rung(0)
    if confirms(first, claim):
        return _from_rung(first)
    if not claim.within(first.central, first.rounding):
        return None

    if first.rounding <= COARSEST * claim.size:
        levels = levels_to_shrink(first.rounding, claim.tolerance * claim.size / 2)
        wider = line.rung(min(levels, line.level_of(line.span)))
        return _from_rung(wider) if confirms(wider, claim) else None

    if first.flat and claim.size <= first.noise / line.span:  # an entry that the loss does not use, or a dead unit
        wide = line.rung(line.level_of(line.span / 32))
        stays_flat = wide.flat or 0 in (wide.ahead, wide.behind)
        error = 2 * first.noise / wide.step
        if stays_flat and error < claim.negligible and line.first_step > 1e-9 * line.span:
            return Slope(0.0, error, math.inf)
    return None


def _from_rung(rung: Rung) -> Slope:
    return Slope(rung.central, rung.rounding, rung.rounding, abs(rung.central))


def _from_one_side(line: Line, claim: Claim) -> Slope | None:
    """At the edge of the function's domain."""
    narrowest = line.rung(line.lowest)
    for side, change in ((1, narrowest.ahead), (-1, narrowest.behind)):
        if math.isfinite(change):
            return Search(line, claim, side).slope()
    return None


def _is_blurred(slope: Slope, claim: Claim) -> bool:
    if slope.sides or slope.error <= max(PRECISE * claim.scale(slope.value), claim.negligible):
        return False
    is_zero = claim.scale(slope.value) <= 2 * slope.error
    return not (is_zero and slope.error <= 1e-4 * slope.swing)


def _wide_rung(line: Line) -> Rung:
    return line.rung(line.level_of(line.length / 32))


def _allow_for_curvature(search: Search) -> Slope:
    """Near a minimum, a right gradient is that of a point a few last bits away: off by curvature × that distance."""
    line = search.line
    claim = search.claim
    slope = search.slope()
    if slope.sides or claim.within(slope.value, 0.0) and claim.size:
        return slope
    near = line.rung(search.best.level)
    wide = _wide_rung(line)
    if near.step > wide.step:
        near = wide = line.rung(min(search.best.level, line.level_of(2 * line.span)))
    expected_bend = wide.bend * (near.step / wide.step) ** 2
    if not (
        math.isfinite(expected_bend)
        and wide.visible
        and abs(near.bend - expected_bend) <= abs(expected_bend) / 2 + 4 * near.noise
    ):
        return slope
    swing = abs(wide.bend) / wide.step * (line.length / wide.step)
    blur = 16 * claim.precision * swing
    return replace(slope, error=slope.error + blur, doubt=slope.doubt + blur, swing=max(slope.swing, swing / 8))


def _second_look_at_noise(search: Search, slope: Slope) -> float:
    """Before a claim is doubted, make sure that the loss is no noisier on this line than it was found to be."""
    line = search.line
    claim = search.claim
    near = line.rung(search.best.level)
    if slope.sides and not claim.refuted_by(slope):
        return 0.0
    if claim.agrees_with(slope):
        if near.flat:
            return _stairs_beside_a_flat(line, near)
        return noise_within(line, near.step / 2) if _is_blurred(slope, claim) else 0.0

    gap = claim.gap(slope.value)
    noise = (
        0.0
        if near.change == 0 or gap > 1000 * search.best.error and near.visible
        else noise_within(line, near.step / 2)
    )
    wide = _wide_rung(line)
    wide_step_differs = abs(wide.central - slope.value) > gap / 4
    could_be_rounding = gap * wide.step < 1e-9 * max(1.0, abs(line.centre))
    steps = []
    if search.too_wide < math.inf:  # the search took that for a kink or a bend, but it may have been a stair
        steps.append(line.rung(int(search.too_wide)).step)
    if could_be_rounding or line.length < 1e-3 or (near.flat and line.noise.at_loss == math.inf):
        steps += _steps_further_out(line)
    elif wide_step_differs:
        steps.append(wide.step)
    return max(noise, _stairs(line, near, steps))


def _steps_further_out(line: Line) -> list[float]:
    return [line.length / 32, line.span / 2, 4 * line.span]


def _stairs_beside_a_flat(line: Line, near: Rung) -> float:
    """A loss that is flat here, but rises ahead and falls behind, may have a slope that rounding hides."""
    for rung in (_wide_rung(line), line.rung(line.level_of(2 * line.span))):
        if not rung.flat and (rung.ahead > 0 > rung.behind or rung.ahead < 0 < rung.behind):
            height = _stairs(line, near, _steps_further_out(line))
            return height if height < HIGHEST_ROUNDING else 0.0
    return 0.0


def _stairs(line: Line, near: Rung, steps: list[float]) -> float:
    for step in steps:
        for distance in (step, -step):
            if near.change == 0 and 0 < abs(line.change(distance)) < math.inf:
                edge = edge_of_flat(line.change, distance)
                height = abs(line.change(edge))
                if height > near.noise and abs(line.change(edge * (1 + 1e-7))) == height:
                    return height
            height = jump_within(line, distance, min(1e-7 * step, near.step / 100), too_small=near.noise)
            if height:
                return height
    return 0.0
