"""Measuring a network, and judging each claim on it and, by the same code, on two controls that do not count.

A criterion that a control meets cannot show that another network counts. docs/results.md explains the measurements.
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib import resources
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import DivergenceError, require
from rnncount.core.statistics import mean, median, pearson, slope, spearman
from rnncount.counting.analysis.behaviour import Behaviour, Grid, jumpiness, settings_of
from rnncount.counting.analysis.claims import CLAIMS, Check, Claim, Figures
from rnncount.counting.analysis.number_lines import representation_measures
from rnncount.counting.analysis.study import Study, analyze
from rnncount.counting.task import TOLERANCE, counting_targets
from rnncount.rnn.initial import initial_network
from rnncount.rnn.network import Network
from rnncount.rnn.storage import load_network
from rnncount.settings import Settings, counting_of

KINDS = ("held", "failed", "uninformative")
_CONTROLS = {"adder": "the adder", "untrained": "the untrained network"}
# The `recipe`, `seeds` and `verdicts` of the networks in docs/results.md. scripts/judge_readings.py writes it.
REFERENCE = json.loads(resources.files(__package__).joinpath("reference.json").read_text("utf-8"))


@dataclass(frozen=True)
class Control:
    checks: list[Check]
    held: bool  # it met the criterion
    counts: bool  # it is a control for this claim


@dataclass(frozen=True)
class Verdict:
    key: str
    title: str
    paper: str
    checks: list[Check]  # one for each condition of the criterion
    held: bool  # the network met them all
    verdict: str  # "failed" if it did not; else "uninformative" if a control met them too; else "held"
    reason: str
    source: str  # "paper" or "ours"
    controls: Mapping[str, Control]
    reference: Mapping[str, int]  # on how many of the reference seeds it had each kind of verdict

    @property
    def on_reference_seeds(self) -> str:
        text = f"It held on {self.reference['held']} of the {sum(self.reference.values())} reference seeds"
        others = self.reference["uninformative"]
        return f"{text}, and was uninformative on {others}." if others else f"{text}."


@dataclass(frozen=True)
class Assessment:
    figures: Figures  # the network's measurements
    controls: Mapping[str, Figures]  # and those of each control
    verdicts: list[Verdict]
    not_judged: Mapping[str, str]  # the key of each claim that does not apply, and why

    @property
    def tally(self) -> dict[str, int]:
        return {kind: sum(verdict.verdict == kind for verdict in self.verdicts) for kind in KINDS}

    @property
    def headline(self) -> str:
        words = "Of {n} claims, {held} held, {failed} failed and {uninformative} were uninformative"
        return words.format(n=len(self.verdicts), **self.tally).replace(" 1 were", " 1 was")

    def as_dict(self) -> dict[str, Any]:
        """As metrics.json holds it."""
        return {
            "tally": self.tally,
            "figures": self.figures,
            "controls": self.controls,
            "claims": [asdict(verdict) for verdict in self.verdicts],
            "not_judged": self.not_judged,
            "reference": {"recipe": REFERENCE["recipe"], "seeds": REFERENCE["seeds"]},
        }


def assess(study: Study, *, progress: bool = False) -> Assessment:
    """Judge the paper's claims on the result of `analyze`, against two networks that do not count.

    The controls are `adder`, which was taught only the final sum, and the network before training. Each of the
    `verdicts` is "held", "failed", or "uninformative" when a control meets the criterion too.

    >>> import rnncount as rc
    >>> found = {claim.key: claim.verdict for claim in assess(rc.analyze(rc.load("paper"))).verdicts}
    >>> found["two_speeds"], found["same_pace"], found["two_components"]
    ('held', 'failed', 'uninformative')
    """
    require(isinstance(study, Study), f"assess takes the result of analyze, not a {type(study).__name__}")
    figures = measure(study)
    controls = measure_controls(settings_of(study.network), study.behaviour.grid, progress)
    unmet = unmet_needs(study)
    reasons = {claim.key: [unmet[need] for need in claim.needs if need in unmet] for claim in CLAIMS}
    verdicts = [judge(claim, figures, controls) for claim in CLAIMS if not reasons[claim.key]]
    return Assessment(figures, controls, verdicts, {key: why[0] for key, why in reasons.items() if why})


def unmet_needs(study: Study) -> dict[str, str]:
    """What a claim may need that this network or grid lacks, each with the reason to give."""
    grid = study.behaviour.grid
    settings = grid.settings
    needs = {
        "trained": (grid.trained.any(), "no trained problem was tested"),
        "held out": (not grid.trained.all(), "no held-out problem was tested"),
        "counts R": (settings.strategy != "larger", "either operand may be the one that is counted"),
        "adds": (settings.strategy != "down", "the network subtracts"),
        "scalar": (settings.operand_code == "scalar", "the input is not linear in the operands"),
        "lasting input": (not settings.show_ms, "the operands are removed, so no fixed point depends on them"),
        "relu": (study.network.activation == "relu", "only ReLU has linear regimes"),
    }
    return {need: reason for need, (met, reason) in needs.items() if not met}


def judge(claim: Claim, figures: Figures, controls: Mapping[str, Figures]) -> Verdict:
    judged = {}
    for name, theirs in controls.items():
        checks = claim.checks(theirs)
        exempt = claim.about_accuracy and name == "adder"
        judged[name] = Control(checks, all(check.met for check in checks), counts=not exempt)
    rivals = [_CONTROLS[name] for name, control in judged.items() if control.held and control.counts]

    checks = claim.checks(figures)
    missed = [check for check in checks if not check.met]
    if any(check.value == "undefined" for check in missed):
        verdict, reason = "failed", f"It cannot be measured, as happens when {claim.undefined}."
    elif missed:
        verdict = "failed"
        reason = " ".join(f"The {check.name} is {check.value}, and must be {check.needs}." for check in missed)
    elif rivals:
        verdict, reason = "uninformative", f"Every condition is met, but also by {' and '.join(rivals)}."
    else:
        verdict, reason = "held", "The network meets every condition, and no control does."
    if claim.about_accuracy:
        reason += " The adder was taught the answers, so it is no control here."
    usual = REFERENCE["verdicts"][claim.key]
    return Verdict(
        claim.key, claim.title, claim.paper, checks, not missed, verdict, reason, claim.source, judged, usual
    )


def measure_controls(settings: Settings, grid: Grid, progress: bool = False) -> dict[str, Figures]:
    """The measurements of `adder` and of an untrained network, on the operands and the length of trial of `grid`.

    The untrained one is the first network of a run with these `settings`, and is left out if its activity overflows.
    `adder` always gets plain operands, and is scored on their sum.
    """
    problems = (tuple(grid.lefts), tuple(grid.rights), float(grid.time_ms[-1]))
    controls: dict[str, Figures] = {"adder": dict(_measure_adder(problems, progress))}
    with suppress(DivergenceError):
        controls["untrained"] = _measure_on(untrained(settings), problems, progress)
    return controls


def untrained(settings: Settings) -> Network:
    """The network that a run with these settings starts from."""
    net = initial_network(settings, counting_of(settings).n_inputs, 1)
    return net.replace(provenance={"settings": settings.as_dict()})


@lru_cache(maxsize=8)  # every run of a sweep asks for the same one
def _measure_adder(problems: tuple, progress: bool) -> Figures:
    return _measure_on(load_network("adder"), problems, progress)


def _measure_on(net: Network, problems: tuple, progress: bool) -> Figures:
    lefts, rights, trial_ms = problems
    n_steps = math.ceil(round(trial_ms / net.dt_ms, 6))
    return measure(analyze(net, lefts, rights, n_steps * net.dt_ms, progress=progress))


def measure(study: Study) -> dict[str, Any]:
    """Every measurement by name. NaN marks one that is undefined for this network or grid."""
    behaviour = study.behaviour
    representation = representation_measures(study.r, study.number_lines, behaviour.grid)
    return {**behaviour_measures(behaviour), **representation, **_regime_measures(study)}


def behaviour_measures(behaviour: Behaviour) -> dict[str, float]:
    """The readout's accuracy, pace and smoothness, how closely it follows the count, and the trends of its error."""
    grid = behaviour.grid
    jumps = jumpiness(behaviour)
    found = {**behaviour.summary(), "taught_ms_per_count": grid.count_ms}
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

    # How held-out error goes with each operand, while the other is held fixed.
    L, R = grid.u[~grid.trained].T
    error = behaviour.error[~grid.trained]
    for name, operand, other in (("right", R, L), ("left", L, R)):
        rows = [other == value for value in np.unique(other)]
        found[f"error_{name}_within_rho"] = median(np.array([spearman(operand[row], error[row]) for row in rows]))
        found[f"error_{name}_change"] = median(np.array([_change(operand[row], error[row]) for row in rows]))
    return found


def _change(x: Array, error: Array) -> float:
    """How much the fitted line rises from the least x to the greatest."""
    return slope(x, error) * float(np.ptp(x))


def _regime_measures(study: Study) -> dict[str, float]:
    regimes = study.regimes
    points = study.fixed_points
    grid = study.behaviour.grid
    error = study.behaviour.error
    held_out = ~grid.trained
    # Both sides of the causal test are at rest, so that it credits the gates with nothing that waiting would give.
    compared = held_out & points.stable
    return {
        "error_distance_rho": spearman(regimes.distance, error),
        "error_distance_change": _change(regimes.distance, error),
        "regimes": int(regimes.label.max()) + 1,
        "seen_regime_error": mean(error[held_out & regimes.seen_in_training]),
        "new_regime_error": mean(error[held_out & ~regimes.seen_in_training]),
        "settled_share": mean(points.stable & (np.abs(points.readout - study.behaviour.y[-1]) < TOLERANCE)),
        "superposition_problems": len(study.superposition.problem),
        "superposition_error": mean(study.superposition.state_error),
        "gates_free_error": mean(np.abs(points.readout - grid.answers)[compared]),
        "gates_held_error": mean(np.abs(study.readout_with_gates_held - grid.answers)[compared]),
    }
