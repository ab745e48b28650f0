"""The paper's claims and two of our own, each with its criterion.

The criteria were set after seeds 0–19 of the default run were known, on the controls, on hand-built cases and on a few
trial runs. They were fixed before any of seeds 20–39 was trained. A measurement that is undefined meets no criterion.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Figures = Mapping[str, Any]
LEAST_CHANGE = 0.02  # in an error; the noise moves an answer by about a tenth of this
_RELATIONS = {"at least": operator.ge, "at most": operator.le, "over": operator.gt, "under": operator.lt}


@dataclass(frozen=True)
class Check:
    """One condition on one network, in the words of a report."""

    name: str
    value: str
    needs: str
    met: bool


@dataclass(frozen=True)
class Condition:
    name: str
    figure: str | Callable[[Figures], float]  # the name of a measurement, or how to work it out from them
    bounds: Mapping[str, float]  # by their names in _RELATIONS
    percent: bool = False

    def check(self, figures: Figures) -> Check:
        """Numbers are shown with as many decimals as it takes for them to agree with the outcome."""
        value = figures[self.figure] if isinstance(self.figure, str) else self.figure(figures)
        met = _within(value, self.bounds)
        scale, unit = (100, "%") if self.percent else (1, "")
        for decimals in range(1 if self.percent or value > 10 else 3, 18):
            shown = round(float(scale * value), decimals) + 0.0  # adding 0 turns −0 into 0
            bounds = {relation: round(scale * bound, decimals) for relation, bound in self.bounds.items()}
            if _within(shown, bounds) == met:
                break
        needs = " and ".join(f"{relation} {bound:.15g}{unit}" for relation, bound in bounds.items())
        return Check(self.name, "undefined" if math.isnan(value) else f"{shown:.15g}{unit}", needs, met)


def _within(value: float, bounds: Mapping[str, float]) -> bool:
    return all(_RELATIONS[relation](value, bound) for relation, bound in bounds.items())


@dataclass(frozen=True)
class Claim:
    key: str
    title: str
    paper: str  # what the paper says, or for a claim of ours, why we ask
    conditions: list[Condition]  # its criterion is that all are met
    needs: tuple[str, ...] = ()  # it is judged only where these hold; see verdicts.unmet_needs
    source: str = "paper"  # or "ours"
    undefined: str = "the activity overflows"  # when it cannot be measured
    about_accuracy: bool = False  # then a network that adds without counting is no control

    def checks(self, figures: Figures) -> list[Check]:
        return [condition.check(figures) for condition in self.conditions]


def _ratio(above: str, below: str) -> Callable[[Figures], float]:
    return lambda m: m[above] / (m[below] or math.nan)


def _difference(first: str, second: str) -> Callable[[Figures], float]:
    return lambda m: m[first] - m[second]


def _pace(problems: str, factor: float) -> Condition:
    """A count of the trained or held-out problems takes the taught time, to within a factor."""
    name = f"share of the taught time that a {problems.replace('_', '-')} count takes"
    pace = _ratio(f"{problems}_ms_per_count", "taught_ms_per_count")
    return Condition(name, pace, {"at least": 1 / factor, "at most": factor}, percent=True)


def _share_mended(m: Figures) -> float:
    return (m["gates_free_error"] - m["gates_held_error"]) / (m["gates_free_error"] or math.inf)


CLAIMS = (
    Claim(
        "trained_accuracy", "Trained problems are solved",
        "Most trained problems end within 0.5 of the answer.",
        [Condition("share of right answers",
                   _ratio("trained_correct", "trained_total"), {"at least": 8 / 9}, percent=True)],
        needs=("trained",), about_accuracy=True,
    ),
    Claim(
        "generalises", "Most held-out problems are solved",
        "Over half of the problems with R > 5 end within 0.5.",
        [Condition("share of right answers",
                   _ratio("held_out_correct", "held_out_total"), {"over": 0.5}, percent=True)],
        needs=("held out",), about_accuracy=True,
    ),
    Claim(
        "linear_time_trained", "Reaction time is linear in trained R, near the taught pace",
        "Reaction time grows about linearly with the number of counts.",
        [
            Condition("correlation of reaction time with R", "trained_time_r", {"at least": 0.95}),
            _pace("trained", 2),
        ],
        needs=("trained",),
        undefined="there is one R, or the reaction time never changes",
    ),
    Claim(
        "linear_time_held_out", "Reaction time is linear in held-out R, near the taught pace",
        "It goes on growing beyond R = 5, because the counting is sustained.",
        [
            Condition("correlation of reaction time with R", "held_out_time_r", {"at least": 0.95}),
            _pace("held_out", 2),
        ],
        needs=("held out",),
        undefined="there is one held-out R, or the reaction time never changes",
    ),
    Claim(
        "same_pace", "The pace carries over to held-out R",
        "If one procedure covers both ranges, it has one pace.",
        [
            _pace("trained", 4 / 3),
            _pace("held_out", 4 / 3),
        ],
        needs=("trained", "held out"), source="ours",
        undefined="a range has only one R",
    ),
    Claim(
        "continuous_drift", "Counting is a continuous drift",
        "The readout moves smoothly from L to the answer, though its target jumps.",
        [
            Condition("share of a trained count's movement in its fastest fifth",
                      "trained_jumpiness", {"under": 0.5}, percent=True),
            Condition("share of a held-out count's movement in its fastest fifth",
                      "held_out_jumpiness", {"under": 0.5}, percent=True),
            Condition("mean distance of the readout from the count", "distance_from_count", {"under": 1}),
        ],
        needs=("trained", "held out"),
        undefined="the readout settles before a whole count has passed",
    ),
    Claim(
        "two_components", "Two components hold the activity",
        "They explain 96.3% of the variance.",
        [Condition("share of the variance that they explain", "variance_explained", {"at least": 0.9}, percent=True)],
        undefined="the activity never changes",
    ),
    Claim(
        "two_number_lines", "There are two number lines",
        "Activity first moves onto a line that codes L, and then along another that codes R.",
        [
            Condition("share of the activity after the first count that L explains",
                      "left_share", {"at least": 2 / 3}, percent=True),
            Condition("share of the later movement that R explains", "right_share", {"at least": 2 / 3}, percent=True),
            Condition("angle in degrees between the lines in figure 2", "whitened_degrees", {"at least": 30}),
        ],
        needs=("counts R",),
        undefined="the activity does not vary with both operands",
    ),
    Claim(
        "two_speeds", "They are travelled at two speeds",
        "Retrieving L is fast, and counting R is slow.",
        [Condition("ratio of the times that R and L take to have half their effect",
                   _ratio("right_half_ms", "left_half_ms"), {"at least": 2})],
        needs=("counts R",),
        undefined="the activity does not vary with both operands",
    ),
    Claim(
        "sum_axis", "A third axis codes the sum",
        "A diagonal axis follows the running total, and ends on the sum.",
        [
            Condition("axis's correlation with the sum at the end", "sum_r", {"at least": 0.9}),
            Condition("margin by which the axis first follows L better than the sum",
                      _difference("early_start_r", "early_sum_r"), {"over": 0}),
        ],
        needs=("counts R", "adds"),
        undefined="the readout never settles, or the sum does not vary",
    ),
    Claim(
        "error_rises_with_right", "Error rises with R",
        "Held-out problems are harder for larger R.",
        [
            Condition("rank correlation of the error with R at a fixed L", "error_right_within_rho", {"at least": 0.5}),
            Condition("change in the error over the held-out R", "error_right_change", {"at least": LEAST_CHANGE}),
        ],
        needs=("held out", "counts R"),
        undefined="there are too few held-out problems, or all have one error",
    ),
    Claim(
        "error_falls_with_left", "Error falls with L",
        "Held-out problems are easier for larger L.",
        [
            Condition("rank correlation of the error with L at a fixed R", "error_left_within_rho", {"at most": -0.5}),
            Condition("change in the error over L", "error_left_change", {"at most": -LEAST_CHANGE}),
        ],
        needs=("held out", "counts R", "adds"),
        undefined="there are too few held-out problems, or all have one error",
    ),
    Claim(
        "error_rises_with_distance", "Error rises with regime distance",
        "Error grows with distance from the dominant training regime.",
        [
            Condition("rank correlation of the error with the distance", "error_distance_rho", {"at least": 0.3}),
            Condition("change in the error over the distances", "error_distance_change", {"at least": LEAST_CHANGE}),
        ],
        needs=("trained", "relu"),
        undefined="every problem ends equally far from the dominant regime",
    ),
    Claim(
        "trained_regimes_generalise", "Trained regimes generalise better",
        "Held-out problems do better in a regime that training visited.",
        [Condition("mean error in new regimes less that in visited ones",
                   _difference("new_regime_error", "seen_regime_error"), {"at least": LEAST_CHANGE})],
        needs=("trained", "held out", "relu"),
        undefined="the held-out problems all end in visited regimes, or all in new ones",
    ),
    Claim(
        "gates_cause_errors", "Holding the gates shrinks the error",
        "If leaving the dominant regime causes the errors, then holding the network in it removes them.",
        [
            Condition("fall in the mean held-out error at rest",
                      _difference("gates_free_error", "gates_held_error"), {"at least": LEAST_CHANGE}),
            Condition("share of the held-out error that is removed", _share_mended, {"at least": 0.5}, percent=True),
        ],
        needs=("trained", "held out", "relu", "lasting input"), source="ours",
        undefined="there is no fixed point to compare",
    ),
    Claim(
        "stable_fixed_points", "Trials end near stable fixed points",
        "The settled network is near an attractor.",
        [Condition("share of problems that end within 0.5 of one", "settled_share", {"at least": 0.9}, percent=True)],
        needs=("relu", "lasting input"),
    ),
    Claim(
        "superposition", "States superpose within a regime",
        "Combining trained fixed points gives a new problem's (equations 7-19).",
        [Condition("mean gap between the combined state and the simulated one",
                   "superposition_error", {"at most": 0.05}, percent=True)],
        needs=("trained", "held out", "relu", "lasting input", "scalar"),
        undefined="no held-out problem ends in a visited regime that can be combined",
    ),
)  # fmt: skip
