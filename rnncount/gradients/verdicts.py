"""A claimed slope, a measured one, and the verdict on the two: right, wrong or cannot tell."""

import enum
import math
from dataclasses import dataclass
from typing import Any

from rnncount.core.arrays import Array
from rnncount.gradients.report import ParameterCheck

COARSEST = 0.01  # a pass leaves no room for an error this large, as one entry that is 2% off
_NEGLIGIBLE = 1e-6  # of the steepest slope: a saturated tanh beside live ones cannot be measured, and need not be
_LEVEL = 1e-3  # of the slopes nearby: at a minimum, a slope has no size of its own to be judged by
_CANCELLED = 16  # last bits of the steepest slope: what is left of terms that cancel, as for a bias before a softmax


class Trouble(enum.Enum):
    """Why a measurement may settle nothing."""

    ROUNDING = "rounding in the loss hides the slope"
    NOT_FINITE = "the loss is not finite near the point"
    ROUGH = "the loss is smooth at no step"
    KINK = "the loss has a kink there"
    STAIRS = "the loss moves in stairs, which may be rounding or may be meant"


@dataclass(frozen=True)
class Slope:
    value: float
    error: float  # a claim within this agrees with the measurement
    doubt: float  # a claim beyond this is wrong; in between, nothing is known
    swing: float = 0.0  # how steep the loss gets nearby: the scale on which a slope of zero is judged
    sides: tuple[float, float] | None = None  # at a kink, the range between the two one-sided slopes
    jump: float = 0.0  # and the slope ahead minus the slope behind
    blur: float = 0.0  # near a minimum, how much the slope changes within the last bits of the point
    trouble: Trouble = Trouble.ROUNDING


@dataclass(frozen=True)
class ClaimedSlope:
    value: float
    size: float  # what an error is relative to: |value|, or along a direction the norm of its terms
    tolerance: float
    precision: float  # of the arithmetic that gave it
    rounding: float  # what that arithmetic may have lost by cancellation
    negligible: float  # a slope this small is not worth more calls, given the rest of the gradient

    def gap(self, measured: float) -> float:
        return abs(measured - self.value)

    def scale(self, measured: float) -> float:
        return max(self.size, abs(measured))

    def allowance(self, measured: float) -> float:
        return self.tolerance * self.scale(measured) + self.rounding

    def within(self, measured: float, error: float) -> bool:
        return math.isfinite(measured) and self.gap(measured) <= self.allowance(measured) + error

    def agrees_with(self, slope: Slope) -> bool:
        return self.within(slope.value, slope.error)

    def refuted_by(self, slope: Slope) -> bool:
        return math.isfinite(slope.value) and not self.within(slope.value, slope.doubt)


@dataclass(frozen=True)
class Probe:
    """One entry, or one direction through many."""

    label: tuple[int, ...] | str
    entries: Array  # those that moved, as places in the flat vector
    claim: ClaimedSlope
    slope: Slope
    covers: int = 0  # entries of a direction that no other probe accounts for
    optional: bool = False  # a further direction: it can find a fault, but need not succeed

    @property
    def is_entry(self) -> bool:
        return isinstance(self.label, tuple)

    @property
    def gap(self) -> float:
        return self.claim.gap(self.slope.value)

    @property
    def bound(self) -> float:
        """The most by which the claim may be off."""
        return self.gap + self.slope.error

    @property
    def relative_error(self) -> float:
        beyond = self.gap - self.slope.error - self.claim.rounding
        return beyond / self.claim.scale(self.slope.value) if beyond > 0 else 0.0


class Finding(enum.Enum):
    RIGHT = enum.auto()
    NEGLIGIBLE = enum.auto()  # claim and slope are both too small to measure well, beside the rest of the gradient
    KINK = enum.auto()  # there is no slope, and the claim lies between those on the two sides
    UNKNOWN = enum.auto()
    WRONG = enum.auto()


VERIFIED = (Finding.RIGHT, Finding.NEGLIGIBLE)


@dataclass(frozen=True)
class Standard:
    """What counts as negligible, given the steepest slope of the loss."""

    steepest: float
    single: bool  # float32 was used
    tolerance: float  # a caller who asks for a coarse check gets one

    @property
    def negligible(self) -> float:
        # The cap keeps one huge slope from excusing ordinary ones that its rounding has drowned.
        return COARSEST * self.steepest if self.single else _NEGLIGIBLE * min(self.steepest, 1.0)

    def claims_zero(self, probe: Probe) -> bool:
        """Whether the claim is zero but for rounding. Only such a claim can be verified without a relative error."""
        leftover = _CANCELLED * probe.claim.precision * self.steepest
        return self.single or probe.claim.size <= leftover + probe.claim.rounding + probe.slope.blur

    def judge(self, probe: Probe) -> Finding:
        claim = probe.claim
        slope = probe.slope
        if claim.refuted_by(slope):
            return Finding.WRONG
        if slope.sides:
            nearest = min(max(claim.value, slope.sides[0]), slope.sides[1])
            return Finding.KINK if claim.within(nearest, 0.0) else Finding.UNKNOWN
        scale = claim.scale(slope.value)
        if claim.agrees_with(slope) and probe.bound < max(COARSEST, 3 * self.tolerance) * scale:
            return Finding.RIGHT
        if claim.agrees_with(slope) and scale / 2 <= probe.bound <= _LEVEL * slope.swing:
            return Finding.NEGLIGIBLE
        unused = claim.value == slope.value == 0 and probe.bound <= _NEGLIGIBLE * self.steepest  # in a loss of 1e9 too
        plausible = not slope.swing or claim.within(slope.value, 2 * slope.error)
        if self.steepest and plausible and (unused or probe.bound <= self.negligible):
            return Finding.NEGLIGIBLE
        return Finding.UNKNOWN


def judge_array(name: Any, size: int, masked: int, probes: list[Probe], standard: Standard) -> ParameterCheck:
    found: dict[Finding, list[Probe]] = {finding: [] for finding in Finding}
    for probe in probes:
        found[standard.judge(probe)].append(probe)
    wrong = found[Finding.WRONG]
    zeros = [probe for probe in found[Finding.NEGLIGIBLE] if standard.claims_zero(probe)]
    faint = [probe for probe in found[Finding.NEGLIGIBLE] if not standard.claims_zero(probe)]
    verified = found[Finding.RIGHT] + zeros
    unknown = [probe for probe in found[Finding.UNKNOWN] if not probe.optional]
    checked = len(wrong) + len(verified)
    one_by_one = sum(probe.is_entry for probe in verified)
    together = sum(probe.covers for probe in verified)
    on_kinks = sum(probe.is_entry or probe.covers for probe in found[Finding.KINK])

    reason = ""
    if unknown:
        reason = _why_unknown(unknown)
    elif faint and len(faint) >= len(found[Finding.RIGHT]):
        reason = _why_unknown(faint)
    elif checked < len(probes) - checked or one_by_one + together < on_kinks:
        reason = "most of its entries sit on kinks, where the loss has no slope; try another point"

    wrong_entries = [probe for probe in wrong if probe.is_entry]  # they say more than a direction
    candidates = wrong_entries or wrong or unknown or verified or faint
    worst = max(candidates, key=lambda probe: (probe.relative_error, probe.gap), default=None)
    return ParameterCheck(
        name=name,
        checked=checked,
        skipped=len(probes) - checked,
        failed=len(wrong),
        worst=worst.label if worst else None,
        analytic=worst.claim.value if worst else 0.0,
        numeric=worst.slope.value if worst else 0.0,
        error=worst.relative_error if worst else 0.0,
        reason="" if wrong else reason,
        size=size,
        verified=one_by_one + masked,
        verified_together=0 if wrong else together,
        negligible=sum(probe.is_entry for probe in zeros),
        bound=max((probe.bound / probe.claim.scale(probe.slope.value) for probe in found[Finding.RIGHT]), default=0.0),
    )


def _why_unknown(probes: list[Probe]) -> str:
    claim = probes[0].claim
    slope = probes[0].slope
    why = f"at {probes[0].label}" + (f" and {len(probes) - 1} more" if probes[1:] else "") + f", {slope.trouble.value}"
    if slope.sides:
        sides = "the slopes on its two sides, {:.3g} and {:.3g}".format(*slope.sides)
        return f"{why}, and the claimed {claim.value:.3g} does not lie between {sides}"
    error = slope.error if claim.agrees_with(slope) else slope.doubt
    numbers = f" (claimed {claim.value:.3g}, measured {slope.value:.3g} ± {error:.1g})"
    return why + numbers if math.isfinite(slope.value) else why
