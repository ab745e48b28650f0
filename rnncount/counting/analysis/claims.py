"""The paper's claims, each with a criterion that was fixed before any network was measured against it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.statistics import mean, pearson, slope, spearman
from rnncount.counting.analysis.behaviour import TOLERANCE, jumpiness
from rnncount.counting.analysis.study import Study

Figures = Mapping[str, Any]


@dataclass(frozen=True)
class Claim:
    key: str
    title: str
    paper: str
    criterion: str
    template: str  # the measurement, as a format over the figures
    test: Callable[[Figures], bool]


@dataclass(frozen=True)
class Verdict:
    key: str
    title: str
    paper: str
    criterion: str
    measured: str
    held: bool  # a figure that is undefined for this network counts as not held


CLAIMS = (
    Claim(
        "trained_accuracy", "Trained problems are solved",
        "Most trained problems end within 0.5 of the sum.", "at least 8 in 9 (40 of 45)",
        "{trained_correct} of {trained_total}",
        lambda m: 9 * m["trained_correct"] >= 8 * m["trained_total"] > 0,
    ),
    Claim(
        "generalises", "Most held-out problems are solved",
        "Over half of the problems with R > 5 end within 0.5.", "more than half (19 of 36)",
        "{held_out_correct} of {held_out_total}",
        lambda m: 2 * m["held_out_correct"] > m["held_out_total"],
    ),
    Claim(
        "linear_time_trained", "Reaction time is linear in trained R",
        "Reaction time grows about linearly with R.", "r >= 0.95 between R and its mean reaction time",
        "r = {trained_time_r:.3f}, {trained_ms_per_count:.0f} ms a count",
        lambda m: m["trained_time_r"] >= 0.95,
    ),
    Claim(
        "linear_time_held_out", "Reaction time is linear in held-out R",
        "It also grows about linearly beyond R = 5.", "r >= 0.95 between R and its mean reaction time",
        "r = {held_out_time_r:.3f}, {held_out_ms_per_count:.0f} ms a count",
        lambda m: m["held_out_time_r"] >= 0.95,
    ),
    Claim(
        "same_pace", "The pace carries over to held-out R",
        "One iterative procedure covers both ranges.", "held-out slope from half to twice the trained slope",
        "{held_out_ms_per_count:.0f} against {trained_ms_per_count:.0f} ms a count",
        lambda m: 0 < m["trained_ms_per_count"] / 2 <= m["held_out_ms_per_count"] <= 2 * m["trained_ms_per_count"],
    ),
    Claim(
        "continuous_drift", "Counting is a continuous drift",
        "The readout moves smoothly, though its target jumps.",
        "under 50% of each count's movement in its fastest fifth (jumps: 100%, steady drift: 20%)",
        "{trained_jumpiness:.0%} trained, {held_out_jumpiness:.0%} held out",
        lambda m: m["trained_jumpiness"] < 0.5 and m["held_out_jumpiness"] < 0.5,
    ),
    Claim(
        "two_components", "Two components hold the activity",
        "They explain 96.3% of the variance.", "at least 90%",
        "{variance_explained:.1%}",
        lambda m: m["variance_explained"] >= 0.9,
    ),
    Claim(
        "two_number_lines", "There are two number lines",
        "One axis codes L early on, and another codes R.",
        "r >= 0.9 for L after the first count and for R at the end, on axes at least 20 degrees apart",
        "r = {left_r:.3f} and {right_r:.3f}, {axis_angle_degrees:.0f} degrees",
        lambda m: m["left_r"] >= 0.9 and m["right_r"] >= 0.9 and m["axis_angle_degrees"] >= 20,
    ),
    Claim(
        "two_speeds", "They are travelled at two speeds",
        "Retrieving L is fast, and counting R is slow.", "at least twice as fast in the first count as while counting",
        "{speed_ratio:.1f} times as fast",
        lambda m: m["speed_ratio"] >= 2,
    ),
    Claim(
        "sum_axis", "A third axis codes the sum",
        "The settled state holds the sum along a diagonal.", "r >= 0.9 at the end",
        "r = {sum_r:.3f}",
        lambda m: m["sum_r"] >= 0.9,
    ),
    Claim(
        "error_rises_with_right", "Error rises with R",
        "Held-out problems are harder for larger R.", "Spearman rho >= 0.3 on held-out problems",
        "rho = {error_right_rho:.2f}",
        lambda m: m["error_right_rho"] >= 0.3,
    ),
    Claim(
        "error_falls_with_left", "Error falls with L",
        "Held-out problems are easier for larger L.", "Spearman rho <= -0.3 on held-out problems",
        "rho = {error_left_rho:.2f}",
        lambda m: m["error_left_rho"] <= -0.3,
    ),
    Claim(
        "error_rises_with_distance", "Error rises with regime distance",
        "Error grows with distance from the dominant training regime.", "Spearman rho >= 0.3 on all problems",
        "rho = {error_distance_rho:.2f}, {regimes} regimes",
        lambda m: m["error_distance_rho"] >= 0.3,
    ),
    Claim(
        "trained_regimes_generalise", "Trained regimes generalise better",
        "Held-out problems do better in a regime that training visited.", "lower mean error than in new regimes",
        "{seen_regime_error:.2f} against {new_regime_error:.2f}",
        lambda m: m["seen_regime_error"] < m["new_regime_error"],
    ),
    Claim(
        "stable_fixed_points", "Trials end near stable fixed points",
        "The settled network is near an attractor.",
        "9 in 10 problems have a self-consistent, stable fixed point whose readout is within 0.5 of the final one",
        "{settled_share:.0%}",
        lambda m: m["settled_share"] >= 0.9,
    ),
    Claim(
        "superposition", "States superpose within a regime",
        "Combining trained fixed points gives a new problem's (equations 7-19).",
        "the combined state is within 5% of the simulated one, on average over held-out problems in trained regimes",
        "{superposition_error:.2%} on {superposition_problems} problems",
        lambda m: m["superposition_error"] <= 0.05,
    ),
)  # fmt: skip


def measure(study: Study) -> dict[str, Any]:
    """Every figure that a claim rests on. NaN marks one that is undefined for this network or grid."""
    behaviour, lines, regimes, points = study.behaviour, study.number_lines, study.regimes, study.fixed_points
    grid, error, held_out = behaviour.grid, behaviour.error, ~behaviour.grid.trained
    figures = behaviour.summary()
    trained_right, jumps = grid.table(grid.trained).any(axis=0), jumpiness(behaviour)
    for name, columns, chosen in (("trained", trained_right, grid.trained), ("held_out", ~trained_right, held_out)):
        rights, times = grid.rights[columns], behaviour.reaction_by_right[columns]
        figures[f"{name}_time_r"], figures[f"{name}_ms_per_count"] = pearson(rights, times), slope(rights, times)
        figures[f"{name}_jumpiness"] = mean(jumps[chosen & ~np.isnan(jumps)])
    return {
        **figures,
        "variance_explained": float(lines.components.explained.sum()),
        "left_r": lines.left.correlation,
        "right_r": lines.right.correlation,
        "sum_r": lines.total.correlation,
        "axis_angle_degrees": lines.angle_degrees,
        "speed_ratio": lines.retrieval_speed / (lines.counting_speed or math.nan),
        "error_right_rho": spearman(grid.u[held_out, 1], error[held_out]),
        "error_left_rho": spearman(grid.u[held_out, 0], error[held_out]),
        "error_distance_rho": spearman(regimes.distance, error),
        "regimes": int(regimes.label.max()) + 1,
        "seen_regime_error": mean(error[held_out & regimes.seen_in_training]),
        "new_regime_error": mean(error[held_out & ~regimes.seen_in_training]),
        "consistent_share": mean(points.consistent),
        "settled_share": mean(points.stable & (np.abs(points.readout - behaviour.y[-1]) < TOLERANCE)),
        "superposition_problems": len(study.superposition.problem),
        "superposition_error": mean(study.superposition.state_error),
        "superposition_readout_error": mean(np.abs(study.superposition.predicted - study.superposition.actual)),
    }


def judge(figures: Figures) -> list[Verdict]:
    def measured(claim: Claim) -> str:
        return claim.template.format(**figures).replace("nan%", "nan").replace("nan", "undefined")

    return [Verdict(c.key, c.title, c.paper, c.criterion, measured(c), bool(c.test(figures))) for c in CLAIMS]
