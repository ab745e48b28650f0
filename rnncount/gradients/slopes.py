"""A claimed slope, a measured one, and how the two compare."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Slope:
    value: float
    error: float  # a claim within this agrees with the measurement
    doubt: float  # a claim beyond this is wrong; in between, nothing is known
    swing: float = 0.0  # how steep the loss gets nearby: the scale on which a slope of zero is judged
    sides: tuple[float, float] | None = None  # at a kink, the range between the two one-sided slopes
    trouble: str = "rounding in the loss hides the slope"  # the reason to give if this settles nothing


@dataclass(frozen=True)
class Claim:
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
