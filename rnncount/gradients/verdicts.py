"""Right, wrong, or cannot tell: for one slope, and for one array."""

import enum
import math
from dataclasses import dataclass

from rnncount.gradients.measuring import COARSEST
from rnncount.gradients.report import ParameterCheck
from rnncount.gradients.slopes import Claim, Slope


class Finding(enum.Enum):
    RIGHT = enum.auto()
    NEGLIGIBLE = enum.auto()  # claim and slope are both too small to measure well, beside the rest of the gradient
    KINK = enum.auto()  # there is no slope, and the claim lies between those on the two sides
    UNKNOWN = enum.auto()
    WRONG = enum.auto()


VERIFIED = (Finding.RIGHT, Finding.NEGLIGIBLE)


@dataclass(frozen=True)
class Probe:
    """One entry, or one direction through many."""

    label: tuple[int, ...] | str
    claim: Claim
    slope: Slope
    covers: int = 0  # entries of a direction that no other probe accounts for
    optional: bool = False  # a further direction: it can find a fault, but need not succeed

    @property
    def bound(self) -> float:
        """The most by which the claim may be off."""
        return self.claim.gap(self.slope.value) + self.slope.error

    @property
    def relative_error(self) -> float:
        beyond = self.claim.gap(self.slope.value) - self.slope.error - self.claim.rounding
        return beyond / self.claim.scale(self.slope.value) if beyond > 0 else 0.0


@dataclass(frozen=True)
class Standard:
    """What counts as negligible, given the steepest slope of the loss."""

    steepest: float
    single: bool  # float32 was used

    @property
    def negligible(self) -> float:
        if self.single:
            return COARSEST * self.steepest
        # The cap keeps one huge slope from excusing ordinary ones that its rounding has drowned.
        return 1e-6 * min(self.steepest, 1.0)

    def judge(self, probe: Probe) -> Finding:
        claim = probe.claim
        slope = probe.slope
        if claim.refuted_by(slope):
            return Finding.WRONG
        scale = claim.scale(slope.value)
        if slope.sides:
            nearest = min(max(claim.value, slope.sides[0]), slope.sides[1])
            if claim.within(nearest, 0.0):
                return Finding.KINK
            return Finding.NEGLIGIBLE if claim.gap(nearest) + probe.bound <= self.negligible * 1e-6 else Finding.UNKNOWN
        if claim.agrees_with(slope) and probe.bound < max(COARSEST, 3 * claim.tolerance) * scale:
            return Finding.RIGHT
        if scale <= 2 * probe.bound and claim.agrees_with(slope) and probe.bound <= 1e-3 * slope.swing:
            return Finding.NEGLIGIBLE  # a minimum, or another point with no slope
        unused = claim.value == slope.value == 0 and probe.bound <= 1e-5 * self.steepest
        plausible = not slope.swing or claim.within(slope.value, 2 * slope.error)
        if self.steepest and plausible and (unused or probe.bound <= self.negligible):
            return Finding.NEGLIGIBLE
        return Finding.UNKNOWN


def judge_array(name: object, size: int, masked: int, probes: list[Probe], standard: Standard) -> ParameterCheck:
    found: dict[Finding, list[Probe]] = {finding: [] for finding in Finding}
    for probe in probes:
        found[standard.judge(probe)].append(probe)
    wrong = found[Finding.WRONG]
    verified = found[Finding.RIGHT] + found[Finding.NEGLIGIBLE]
    unknown = [probe for probe in found[Finding.UNKNOWN] if not probe.optional]
    checked = len(wrong) + len(verified)
    one_by_one = sum(isinstance(probe.label, tuple) for probe in verified)
    together = sum(probe.covers for probe in verified)
    on_kinks = sum(isinstance(probe.label, tuple) or probe.covers for probe in found[Finding.KINK])

    reason = ""
    if unknown:
        reason = _why_unknown(unknown)
    elif checked < len(probes) - checked or one_by_one + together < on_kinks:
        reason = "most of its entries sit on kinks, where the loss has no slope; try another point"

    # An entry says more than a direction.
    candidates = [probe for probe in wrong if isinstance(probe.label, tuple)] or wrong or unknown or verified
    worst = max(candidates, key=lambda probe: (probe.relative_error, probe.claim.gap(probe.slope.value)), default=None)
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
        verified_together=together,
        negligible=sum(isinstance(probe.label, tuple) for probe in found[Finding.NEGLIGIBLE]),
        bound=max((probe.bound / probe.claim.scale(probe.slope.value) for probe in found[Finding.RIGHT]), default=0.0),
    )


def _why_unknown(probes: list[Probe]) -> str:
    first = probes[0]
    slope = first.slope
    where = f"at {first.label}" + (f" and {len(probes) - 1} more" if len(probes) > 1 else "")
    if slope.sides:
        low, high = slope.sides
        return (
            f"{where}, the loss has a kink, and the claimed {first.claim.value:.3g} does not lie between "
            f"the slopes on its two sides, {low:.3g} and {high:.3g}"
        )
    if not math.isfinite(slope.value):
        return f"{where}, {slope.trouble}"
    error = slope.error if first.claim.agrees_with(slope) else slope.doubt
    return f"{where}, {slope.trouble} (claimed {first.claim.value:.3g}, measured {slope.value:.3g} ± {error:.1g})"
