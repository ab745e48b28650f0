"""Judging each claim on a network and, by the same code, on two controls that do not count.

A criterion that a control meets cannot show that another network counts.
"""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from rnncount.core.errors import DivergenceError, require
from rnncount.counting.analysis.behaviour import Grid
from rnncount.counting.analysis.claims import CLAIMS, Claim, Figures
from rnncount.counting.analysis.measures import measure
from rnncount.counting.analysis.study import Study, analyze
from rnncount.counting.settings import Settings
from rnncount.rnn.initial import initial_network
from rnncount.rnn.network import Network
from rnncount.rnn.storage import load_network

KINDS = ("held", "failed", "uninformative")


@dataclass(frozen=True)
class Control:
    measured: str
    held: bool  # it met the criterion
    counts: bool  # it is a control for this claim


@dataclass(frozen=True)
class Verdict:
    key: str
    title: str
    paper: str
    criterion: str
    measured: str
    held: bool  # the network met the criterion
    verdict: str  # "failed" if it did not; else "uninformative" if a control met it too; else "held"
    source: str  # "paper" or "ours"
    controls: Mapping[str, Control]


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
    controls = measure_controls(study.behaviour.grid, progress)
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
        exempt = claim.about_accuracy and name == "adder"
        judged[name] = Control(_measured(claim, theirs), bool(claim.test(theirs)), counts=not exempt)

    held = bool(claim.test(figures))
    if not held:
        verdict = "failed"
    elif any(control.held and control.counts for control in judged.values()):
        verdict = "uninformative"
    else:
        verdict = "held"
    measured = _measured(claim, figures)
    return Verdict(claim.key, claim.title, claim.paper, claim.criterion, measured, held, verdict, claim.source, judged)


def _measured(claim: Claim, figures: Figures) -> str:
    measured = claim.template.format(**figures)
    return f"undefined, as when {claim.undefined}" if re.search(r"\bnan\b", measured) else measured


def measure_controls(grid: Grid, progress: bool = False) -> dict[str, Figures]:
    """The measurements of `adder` and of an untrained network, on the operands and the length of trial of `grid`.

    The untrained one has the settings and the seed of the grid's network, and is left out if its activity overflows.
    `adder` always gets plain operands, and is scored on their sum.
    """
    problems = (tuple(grid.lefts), tuple(grid.rights), float(grid.time_ms[-1]))
    controls: dict[str, Figures] = {"adder": dict(_measure_adder(problems, progress))}
    with suppress(DivergenceError):
        controls["untrained"] = _measure_on(untrained(grid.settings), problems, progress)
    return controls


def untrained(settings: Settings) -> Network:
    """The network that a run with these settings starts from."""
    net = initial_network(settings, settings.n_inputs, 1)
    return net.replace(provenance={"settings": settings.as_dict()})


@lru_cache(maxsize=8)  # every run of a sweep asks for the same one
def _measure_adder(problems: tuple, progress: bool) -> Figures:
    return _measure_on(load_network("adder"), problems, progress)


def _measure_on(net: Network, problems: tuple, progress: bool) -> Figures:
    lefts, rights, trial_ms = problems
    n_steps = math.ceil(round(trial_ms / net.dt_ms, 6))
    return measure(analyze(net, lefts, rights, n_steps * net.dt_ms, progress=progress))
