"""The paper's claims and two of our own, each with its criterion.

The criteria were set after seeds 0–19 of the default run were known, on the controls, on hand-built cases and on a few
trial runs. They were fixed before any of seeds 20–39 was trained. A measurement that is undefined meets no criterion.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Figures = Mapping[str, Any]
LEAST_CHANGE = 0.02  # in an error; the noise moves an answer by about a tenth of this


@dataclass(frozen=True)
class Claim:
    key: str
    title: str
    paper: str  # what the paper says, or for a claim of ours, why we ask
    criterion: str
    template: str  # the measurement, as a format over the figures
    test: Callable[[Figures], bool]
    needs: tuple[str, ...] = ()  # it is judged only where these hold; see verdicts.unmet_needs
    source: str = "paper"  # or "ours"
    undefined: str = "the activity overflows"  # when it cannot be measured
    about_accuracy: bool = False  # then a network that adds without counting is no control


def _paced(m: Figures, name: str, factor: float) -> bool:
    """Whether a count of the trained or held-out problems takes the taught time, to within a factor."""
    return 1 / factor <= m[f"{name}_ms_per_count"] / m["taught_ms_per_count"] <= factor


CLAIMS = (
    Claim(
        "trained_accuracy", "Trained problems are solved",
        "Most trained problems end within 0.5 of the answer.", "at least 8 in 9 (40 of 45)",
        "{trained_correct} of {trained_total} right",
        lambda m: 9 * m["trained_correct"] >= 8 * m["trained_total"] > 0,
        needs=("trained",), about_accuracy=True,
    ),
    Claim(
        "generalises", "Most held-out problems are solved",
        "Over half of the problems with R > 5 end within 0.5.", "more than half (19 of 36)",
        "{held_out_correct} of {held_out_total} right",
        lambda m: 2 * m["held_out_correct"] > m["held_out_total"],
        needs=("held out",), about_accuracy=True,
    ),
    Claim(
        "linear_time_trained", "Reaction time is linear in trained R",
        "Reaction time grows about linearly with the number of counts.",
        "a correlation of 0.95 with R, and a count takes from half to twice the taught time",
        "{trained_ms_per_count:.0f} ms a count; correlation {trained_time_r:.3f}",
        lambda m: m["trained_time_r"] >= 0.95 and _paced(m, "trained", 2),
        needs=("trained",),
        undefined="there is one R, or the reaction time never changes",
    ),
    Claim(
        "linear_time_held_out", "Reaction time is linear in held-out R",
        "It goes on growing beyond R = 5, because the counting is sustained.",
        "a correlation of 0.95 with R, and a count takes from half to twice the taught time",
        "{held_out_ms_per_count:.0f} ms a count; correlation {held_out_time_r:.3f}",
        lambda m: m["held_out_time_r"] >= 0.95 and _paced(m, "held_out", 2),
        needs=("held out",),
        undefined="there is one held-out R, or the reaction time never changes",
    ),
    Claim(
        "same_pace", "The pace carries over to held-out R",
        "If one procedure covers both ranges, it has one pace.",
        "in both ranges, a count takes from 3/4 to 4/3 of the taught time",
        "{held_out_ms_per_count:.0f} ms a count if held out; {trained_ms_per_count:.0f} ms if trained",
        lambda m: _paced(m, "trained", 4 / 3) and _paced(m, "held_out", 4 / 3),
        needs=("trained", "held out"), source="ours",
        undefined="a range has only one R",
    ),
    Claim(
        "continuous_drift", "Counting is a continuous drift",
        "The readout moves smoothly from the first operand to the answer, though its target jumps.",
        "under 50% of each count's movement is in its fastest fifth (jumps: 100%, steady drift: 20%), and on trained "
        "problems the readout is on average within 1 of the count",
        "{trained_jumpiness:.0%} of a move in its fastest fifth; {held_out_jumpiness:.0%} if held out; "
        "{distance_from_count:.2f} from the count",
        lambda m: m["trained_jumpiness"] < 0.5 and m["held_out_jumpiness"] < 0.5 and m["distance_from_count"] < 1,
        needs=("trained", "held out"),
        undefined="the readout settles before a whole count has passed",
    ),
    Claim(
        "two_components", "Two components hold the activity",
        "They explain 96.3% of the variance.", "at least 90%",
        "{variance_explained:.1%} of the variance",
        lambda m: m["variance_explained"] >= 0.9,
        undefined="the activity never changes",
    ),
    Claim(
        "two_number_lines", "There are two number lines",
        "Activity first moves onto a line that codes L, and then along another that codes R.",
        "L explains 2/3 of the variance of the rates after the first count, R explains 2/3 of their movement from "
        "then on, and the two lines are 30 degrees apart, as drawn in figure 2",
        "L explains {left_share:.0%}; R explains {right_share:.0%}; the lines cross at {whitened_degrees:.0f} degrees",
        lambda m: m["left_share"] >= 2 / 3 and m["right_share"] >= 2 / 3 and m["whitened_degrees"] >= 30,
        needs=("counts R",),
        undefined="the activity does not vary with both operands",
    ),
    Claim(
        "two_speeds", "They are travelled at two speeds",
        "Retrieving L is fast, and counting R is slow.",
        "R takes at least twice as long as L to have half of its final effect on the rates",
        "L has half its effect by {left_half_ms:.0f} ms; R by {right_half_ms:.0f} ms",
        lambda m: m["right_half_ms"] >= 2 * m["left_half_ms"],
        needs=("counts R",),
        undefined="the activity does not vary with both operands",
    ),
    Claim(
        "sum_axis", "A third axis codes the sum",
        "A diagonal axis follows the running total, and ends on the sum.",
        "a correlation of 0.9 with the sum at the end; after the first count, a higher one with L than with the sum",
        "final correlation {sum_r:.3f}; at first {early_start_r:.2f} with L and {early_sum_r:.2f} with the sum",
        lambda m: m["sum_r"] >= 0.9 and m["early_start_r"] > m["early_sum_r"],
        needs=("counts R", "adds"),
        undefined="the readout never settles, or the sum does not vary",
    ),
    Claim(
        "error_rises_with_right", "Error rises with R",
        "Held-out problems are harder for larger R.",
        f"at a fixed L, the median rank correlation is 0.5 or more, and the median rise {LEAST_CHANGE} or more",
        "the error changes by {error_right_change:+.2f} over R; rank correlation {error_right_within_rho:.2f}",
        lambda m: m["error_right_within_rho"] >= 0.5 and m["error_right_change"] >= LEAST_CHANGE,
        needs=("held out", "counts R"),
        undefined="there are too few held-out problems, or all have one error",
    ),
    Claim(
        "error_falls_with_left", "Error falls with L",
        "Held-out problems are easier for larger L.",
        f"at a fixed R, the median rank correlation is -0.5 or less, and the median fall {LEAST_CHANGE} or more",
        "the error changes by {error_left_change:+.2f} over L; rank correlation {error_left_within_rho:.2f}",
        lambda m: m["error_left_within_rho"] <= -0.5 and m["error_left_change"] <= -LEAST_CHANGE,
        needs=("held out", "counts R", "adds"),
        undefined="there are too few held-out problems, or all have one error",
    ),
    Claim(
        "error_rises_with_distance", "Error rises with regime distance",
        "Error grows with distance from the dominant training regime.",
        f"on all problems, the rank correlation is 0.3 or more, and the rise {LEAST_CHANGE} or more",
        "the error changes by {error_distance_change:+.2f}; rank correlation {error_distance_rho:.2f}; "
        "regimes found: {regimes}",
        lambda m: m["error_distance_rho"] >= 0.3 and m["error_distance_change"] >= LEAST_CHANGE,
        needs=("trained", "relu"),
        undefined="every problem ends equally far from the dominant regime",
    ),
    Claim(
        "trained_regimes_generalise", "Trained regimes generalise better",
        "Held-out problems do better in a regime that training visited.",
        f"a mean error at least {LEAST_CHANGE} below that in new regimes",
        "mean error {seen_regime_error:.2f} in visited regimes; {new_regime_error:.2f} in new ones",
        lambda m: m["seen_regime_error"] <= m["new_regime_error"] - LEAST_CHANGE,
        needs=("trained", "held out", "relu"),
        undefined="the held-out problems all end in visited regimes, or all in new ones",
    ),
    Claim(
        "gates_cause_errors", "Holding the gates shrinks the error",
        "If leaving the dominant regime causes the errors, then holding the network in it removes them.",
        f"the mean held-out error at the fixed points falls by half, and by {LEAST_CHANGE} or more",
        "mean error {gates_free_error:.2f} with free gates; {gates_held_error:.2f} with them held",
        lambda m: m["gates_held_error"] <= min(m["gates_free_error"] / 2, m["gates_free_error"] - LEAST_CHANGE),
        needs=("trained", "held out", "relu", "lasting input"), source="ours",
        undefined="there is no fixed point to compare",
    ),
    Claim(
        "stable_fixed_points", "Trials end near stable fixed points",
        "The settled network is near an attractor.",
        "9 in 10 problems have a self-consistent, stable fixed point whose readout is within 0.5 of the final one",
        "{settled_share:.0%} of problems",
        lambda m: m["settled_share"] >= 0.9,
        needs=("relu", "lasting input"),
    ),
    Claim(
        "superposition", "States superpose within a regime",
        "Combining trained fixed points gives a new problem's (equations 7-19).",
        "the combined state is within 5% of the simulated one, on average over held-out problems in trained regimes",
        "{superposition_error:.2%} from the simulated state, on {superposition_problems} problems",
        lambda m: m["superposition_error"] <= 0.05,
        needs=("trained", "held out", "relu", "lasting input", "scalar"),
        undefined="no held-out problem ends in a visited regime that can be combined",
    ),
)  # fmt: skip
