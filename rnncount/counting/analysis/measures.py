"""The numbers that the claims rest on. docs/results.md says how each is found."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.statistics import mean, median, pearson, slope, spearman
from rnncount.counting.analysis.behaviour import Behaviour, Grid, jumpiness
from rnncount.counting.analysis.number_lines import NumberLines
from rnncount.counting.analysis.study import Study
from rnncount.counting.task import TOLERANCE, counting_targets


def measure(study: Study) -> dict[str, Any]:
    """Every measurement by name. NaN marks one that is undefined for this network or grid."""
    behaviour = study.behaviour
    return {
        **behaviour.summary(),
        **counting_measures(behaviour),
        **representation_measures(study.number_lines, behaviour.grid),
        **error_trends(behaviour),
        **_regimes(study),
        **_fixed_points(study),
    }


def counting_measures(behaviour: Behaviour) -> dict[str, float]:
    """The pace and the smoothness of the readout, and how closely it follows the count."""
    grid = behaviour.grid
    jumps = jumpiness(behaviour)
    found = {"taught_ms_per_count": grid.count_ms}
    for name, chosen in (("trained", grid.trained), ("held_out", ~grid.trained)):
        counts, times = behaviour.reaction_by_count(chosen)
        found[f"{name}_time_r"] = pearson(counts, times)
        found[f"{name}_ms_per_count"] = slope(counts, times)
        found[f"{name}_jumpiness"] = mean(jumps[chosen & ~np.isnan(jumps)])

    # Every network is held to the same stairs, whatever target it was taught.
    stairs = grid.settings.replace(target_shape="stairs", count_delay_ms=0, speed_weight=0)
    count = counting_targets(grid.u, grid.n_steps, grid.count_ms / grid.steps_per_count, stairs)[..., 0]
    under_way = grid.time_ms[:, None] <= grid.count_ms * (grid.counts + 1)
    found["distance_from_count"] = mean(np.abs(behaviour.y - count)[under_way & grid.trained])
    return found


def representation_measures(lines: NumberLines, grid: Grid) -> dict[str, float]:
    early_total = lines.total.decoded[grid.steps_per_count - 1]
    return {
        "variance_explained": float(lines.components.explained.sum()),
        "sum_r": lines.total.correlation,
        "left_share": lines.left_share,
        "right_share": lines.right_share,
        "whitened_degrees": lines.whitened_degrees,
        "left_half_ms": lines.left_half_ms,
        "right_half_ms": lines.right_half_ms,
        "early_start_r": pearson(early_total, grid.starts),
        "early_sum_r": pearson(early_total, grid.answers),
    }


def error_trends(behaviour: Behaviour) -> dict[str, float]:
    """How held-out error goes with each operand, while the other is held fixed."""
    grid = behaviour.grid
    held_out = ~grid.trained
    L, R = grid.u[held_out].T
    error = behaviour.error[held_out]
    found = {}
    for name, operand, other in (("right", R, L), ("left", L, R)):
        rows = [other == value for value in np.unique(other)]
        found[f"error_{name}_within_rho"] = median(np.array([spearman(operand[row], error[row]) for row in rows]))
        found[f"error_{name}_change"] = median(np.array([_change(operand[row], error[row]) for row in rows]))
    return found


def _change(x: Array, error: Array) -> float:
    """How much the fitted line rises from the least x to the greatest."""
    return slope(x, error) * float(np.ptp(x))


def _regimes(study: Study) -> dict[str, float]:
    regimes = study.regimes
    error = study.behaviour.error
    held_out = ~study.behaviour.grid.trained
    return {
        "error_distance_rho": spearman(regimes.distance, error),
        "error_distance_change": _change(regimes.distance, error),
        "regimes": int(regimes.label.max()) + 1,
        "seen_regime_error": mean(error[held_out & regimes.seen_in_training]),
        "new_regime_error": mean(error[held_out & ~regimes.seen_in_training]),
    }


def _fixed_points(study: Study) -> dict[str, float]:
    points = study.fixed_points
    combined = study.superposition
    grid = study.behaviour.grid
    final_y = study.behaviour.y[-1]
    # Both sides of the causal test are at rest, so that it credits the gates with nothing that waiting would give.
    compared = ~grid.trained & points.stable
    return {
        "settled_share": mean(points.stable & (np.abs(points.readout - final_y) < TOLERANCE)),
        "superposition_problems": len(combined.problem),
        "superposition_error": mean(combined.state_error),
        "gates_free_error": mean(np.abs(points.readout - grid.answers)[compared]),
        "gates_held_error": mean(np.abs(study.readout_with_gates_held - grid.answers)[compared]),
    }
