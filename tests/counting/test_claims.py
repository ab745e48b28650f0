"""Each claim both ways, on cases built by hand, and the verdicts against the controls."""

import re
import runpy
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.counting.analysis.behaviour import behaviour_of, make_grid, settings_of
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.findings import findings, key_to_verdicts
from rnncount.counting.analysis.number_lines import number_lines, representation_measures
from rnncount.counting.analysis.verdicts import (
    REFERENCE,
    Assessment,
    assess,
    behaviour_measures,
    judge,
    measure,
    measure_controls,
    untrained,
)
from rnncount.plots.sections import report_of

CLAIM = {claim.key: claim for claim in CLAIMS}
SMALL = rc.Settings(n_neurons=10, dt_ms=10)
GRID = make_grid(untrained(SMALL))
L, R = GRID.u.T
t = GRID.time_ms[:, None]


def rise(tau_ms):
    return 1 - np.exp(-t / tau_ms)


def counted(ms_per_count=100):
    """What a steady count has added so far; it starts when the first count ends."""
    return np.clip((t - 100) / ms_per_count, 0, R)


def from_readout(y):
    return behaviour_measures(behaviour_of(GRID, y))


def from_errors(error):
    return from_readout(L + counted() + error)


def from_rates(*neurons):
    """Planted rates, turned to lie along no neuron's own axis."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(12, len(neurons))))[0].T
    r = np.stack(neurons, axis=2) @ turn
    y = L * rise(10) + counted()
    return representation_measures(r, number_lines(r, behaviour_of(GRID, y)), GRID)


def from_network(W_in, W_out, b=None, W=None):
    N = len(W_in)
    W = np.zeros((N, N)) if W is None else W
    net = rc.Network(W, W_in, np.zeros((N, 1)), [W_out], b, dt_ms=10, noise_std=0)
    return measure(rc.analyze(net))


def with_extra_neuron(gain, bias=0.0):
    """An adder with a neuron that wakes only at R > 5.5, and then adds `gain` to the answer for each count."""
    return from_network([[1, 0], [0, 1], [0, 1]], [1, 1, gain], b=[0, bias, -5.5])


def mended_by_extra_neuron():
    """Every answer is 1 too high, unless R > 6.5 wakes two neurons that take the 1 away."""
    return from_network([[1, 0], [0, 1], [0, 10], [0, 10]], [1, 1, -1, 1], b=[0, 1, -64, -65])


def slow_adder():
    """Its time constant is 10 s, so a trial ends far from its fixed point."""
    return from_network([[0.01, 0], [0, 0.01]], [1, 1], W=0.99 * np.eye(2))


def with_a_past():
    """A brief early burst, which only R > 5.5 sets off, is stored for good in a neuron that is always active."""
    W = np.zeros((5, 5))
    W[2, 3] = -20  # neuron 3 follows R, and shuts the burst of neuron 2 off
    W[4, 2] = 100
    W[4, 4] = 1
    return from_network([[1, 0], [0, 1], [0, 1], [0, 1], [0.1, 0]], [1, 1, 0, 0, 0], b=[0, 0, -5.5, 0, 0], W=W)


def counter():
    return from_readout(L + counted())


def relaxer():
    """Adds without counting. Its reaction time is nearly linear in R, at a fifth of the pace."""
    return from_readout((L + R) * rise(100))


def in_turn(scale=1.0):
    return from_rates(L * rise(10), scale * counted())


def at_once():
    return from_rates(L * rise(100), R * rise(100))


BOTH_WAYS = {  # a case that meets the criterion, and then cases that do not
    "trained_accuracy": [counter, lambda: from_errors(0.6 * (L == 1) + 0.6 * (R == 1))],
    "generalises": [lambda: from_errors(0.6 * (R == 9)), lambda: from_errors(0.6 * (R >= 8))],
    "linear_time_trained": [counter, relaxer, lambda: from_readout(L + counted(np.where(R % 2, 200, 40)))],
    "linear_time_held_out": [counter, relaxer, lambda: from_readout(L + counted(100 * np.minimum(5 / R, 1) ** 0.8))],
    "same_pace": [counter, relaxer, lambda: from_readout(L + counted(60))],
    "continuous_drift": [counter, relaxer, lambda: from_readout(L + np.floor(counted()))],
    "two_components": [in_turn, lambda: from_rates(*(np.sin(k * t / 100) + 0 * L for k in (1, 2, 3)))],
    "two_number_lines": [in_turn, at_once, lambda: from_rates(L * rise(10) + counted(), 0.1 * np.sin(t / 50) + 0 * L)],
    "two_speeds": [in_turn, at_once, lambda: from_rates(L * rise(300), R * rise(10))],
    "sum_axis": [in_turn, at_once, lambda: from_rates(L * rise(10), L * rise(300))],
    "error_rises_with_right": [
        lambda: from_errors(0.02 * R + 0.5 * L),  # pooling over L would hide this rise
        lambda: from_errors(1 - 0.1 * R),
        lambda: from_errors(1e-4 * R),
    ],
    "error_falls_with_left": [
        lambda: from_errors(R - 0.01 * L),
        lambda: from_errors(0.1 * L),
        lambda: from_errors(1 - 1e-4 * L),
    ],
    "error_rises_with_distance": [lambda: with_extra_neuron(0.5), mended_by_extra_neuron],
    "trained_regimes_generalise": [
        lambda: from_network([[1, 0], [0, 1], [0, 1]], [1, 1, 1], b=[0, 0, -7.5]),
        mended_by_extra_neuron,
    ],
    "gates_cause_errors": [
        lambda: with_extra_neuron(0.5),
        lambda: with_extra_neuron(0.01, bias=1),
        lambda: with_extra_neuron(0),
    ],
    "stable_fixed_points": [lambda: with_extra_neuron(0), slow_adder],
    "superposition": [slow_adder, with_a_past],
}


@pytest.mark.parametrize("claim", CLAIMS, ids=CLAIM)
def test_each_claim_both_ways(claim):
    meets, *misses = BOTH_WAYS[claim.key]
    assert judge(claim, meets(), {}).verdict == "held"
    for case in misses:
        verdict = judge(claim, case(), {})
        assert verdict.verdict == "failed"
        missed = [check for check in verdict.checks if not check.met]
        assert missed and all(f"{check.value}, and must be {check.needs}" in verdict.reason for check in missed)


@given(st.sampled_from([each for claim in CLAIMS for each in claim.conditions]), st.integers(1, 12), st.integers(-9, 9))
def test_the_numbers_of_a_row_agree_with_its_outcome(condition, power, steps):
    for bound in condition.bounds.values():
        check = replace(condition, figure="x").check({"x": bound + steps * 10.0**-power})
        value = float(check.value.rstrip("%"))
        needs = [
            (words, float(number)) for words, number in re.findall(r"(least|most|over|under) ([-.\d]+)", check.needs)
        ]
        read = [{"least": value >= n, "most": value <= n, "over": value > n, "under": value < n}[w] for w, n in needs]
        assert len(read) == len(condition.bounds) and all(read) == check.met


def test_a_failure_names_the_condition_that_was_missed():
    near = judge(CLAIM["error_rises_with_distance"], {"error_distance_rho": 0.29996, "error_distance_change": 1}, {})
    assert near.reason.endswith("is 0.29996, and must be at least 0.3.")
    figures = {"held_out_time_r": 0.999, "held_out_ms_per_count": 16, "taught_ms_per_count": 100}
    hasty = judge(CLAIM["linear_time_held_out"], figures, {})
    assert "pace" in hasty.title and "count takes is 16%" in hasty.reason and "correlation" not in hasty.reason
    assert "cannot be measured" in judge(CLAIM["two_components"], {"variance_explained": np.nan}, {}).reason


def test_the_reference_is_the_table_of_the_results_page():
    rows = re.findall(r"\| (\d+) \| (\d+) \| (\d+) \|$", (ROOT / "docs/results.md").read_text("utf-8"), re.MULTILINE)
    shipped = [REFERENCE["verdicts"][key] for key in CLAIM]
    assert [tuple(str(row[kind]) for kind in ("held", "uninformative", "failed")) for row in shipped] == rows
    assert {sum(row.values()) for row in shipped} == {len(REFERENCE["seeds"])}


def test_the_script_counts_the_verdicts_of_every_seed(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    reference = runpy.run_path(str(ROOT / "scripts/judge_readings.py"))["reference"]
    runs = {seed: {"claims": []} for seed in REFERENCE["seeds"]}
    for key, counts in REFERENCE["verdicts"].items():
        for run, kind in zip(runs.values(), Counter(counts).elements()):
            run["claims"].append({"key": key, "verdict": kind})
    assert reference(runs) == REFERENCE
    with pytest.raises(SystemExit, match="missing"):
        reference({20: runs[20]})


def test_a_usual_failure_is_told_from_an_unusual_one():
    rare = {"held": 9, "failed": 11, "uninformative": 0}
    common = {"held": 2, "failed": 18, "uninformative": 0}
    failure = judge(CLAIM["same_pace"], relaxer(), {})
    verdicts = [replace(failure, title="Rare", reference=rare), replace(failure, title="Common", reference=common)]
    said = " ".join(key_to_verdicts(Assessment({}, {}, verdicts, {})))
    assert "1 also failed on at least 75%" in said and "likely cause for “Rare”." in said and "Common" not in said
    assert verdicts[0].on_reference_seeds == "It held on 9 of the 20 reference seeds."


@pytest.mark.parametrize("scale", [0.02, 1, 50])
def test_the_scale_of_a_component_does_not_decide_the_number_lines(scale):
    found = in_turn(scale)
    assert found["left_share"] == pytest.approx(1)
    assert found["right_share"] == pytest.approx(1, abs=1e-4)
    assert found["whitened_degrees"] == pytest.approx(90, abs=1)
    assert (found["left_half_ms"], found["right_half_ms"]) == pytest.approx((10, 600), rel=0.02)


def test_a_network_that_treats_the_operands_alike_has_shares_of_a_half():
    found = at_once()
    assert (found["left_share"], found["right_share"]) == pytest.approx((0.5, 0.5))


def test_holding_the_gates_removes_exactly_the_error_of_a_neuron_that_wakes():
    found = with_extra_neuron(0.5)
    assert found["gates_free_error"] == pytest.approx(0.5 * (7.5 - 5.5))
    assert found["gates_held_error"] == pytest.approx(0)


def test_a_control_that_meets_a_criterion_makes_it_uninformative():
    pace = CLAIM["same_pace"]
    assert judge(pace, counter(), {"adder": relaxer(), "untrained": relaxer()}).verdict == "held"
    assert judge(pace, relaxer(), {"adder": counter()}).verdict == "failed"
    for name in ("adder", "untrained"):
        verdict = judge(pace, counter(), {name: counter()})
        assert (verdict.held, verdict.verdict) == (True, "uninformative")


def test_the_adder_is_no_control_for_accuracy():
    verdict = judge(CLAIM["generalises"], counter(), {"adder": relaxer()})
    assert verdict.verdict == "held" and "no control here" in verdict.reason
    assert judge(CLAIM["generalises"], counter(), {"untrained": relaxer()}).verdict == "uninformative"


def keys(net, kind, **grid):
    return {claim.key for claim in assess(rc.analyze(net, **grid)).verdicts if claim.verdict == kind}


def test_networks_that_do_not_count_hold_no_claim_about_counting():
    """Other seeds and time steps than the controls', so that this is not so by construction."""
    other_adder = rc.train(rc.recipe("adder", seed=1, dt_ms=50, epochs=150)).network
    assert keys(other_adder, "held") == {"trained_accuracy", "generalises"}
    other_untrained = untrained(SMALL.replace(seed=5, n_neurons=100)).replace(provenance={"settings": SMALL.as_dict()})
    assert not keys(other_untrained, "held")
    assert not keys(rc.lesion(untrained(SMALL), range(10)), "held")


def test_the_shipped_paper_network():
    paper = rc.load("paper")
    coarse_control = {"settings": {**paper.provenance["settings"], "dt_ms": 10}}
    assessment = assess(rc.analyze(paper.replace(provenance=coarse_control)))
    verdict = {claim.key: claim.verdict for claim in assessment.verdicts}
    assert verdict["generalises"] == verdict["linear_time_trained"] == verdict["two_number_lines"] == "held"
    assert verdict["same_pace"] == verdict["error_falls_with_left"] == "failed"
    assert verdict["error_rises_with_right"] == verdict["superposition"] == "uninformative"
    said = " ".join(findings(assessment))
    assert "24/36" in said
    assert "does not go on counting" in said
    assert re.search(r"changes by \+0\.\d+ from the least R to the greatest, and by \+0\.\d+ over L", said)
    assert "which shows that the network takes them in turn" in said


@pytest.mark.parametrize(
    ("changes", "left_out", "judged"),
    [
        ({"strategy": "down"}, "sum_axis", "two_number_lines"),
        ({"strategy": "larger"}, "two_speeds", "same_pace"),
        ({"operand_code": "thermometer"}, "superposition", "stable_fixed_points"),
        ({"show_ms": 100}, "gates_cause_errors", "continuous_drift"),
        ({"activation": "tanh", "tau_max_ms": 200, "output_bias": True}, "stable_fixed_points", "two_speeds"),
        ({"max_right": 9}, "generalises", "trained_accuracy"),
    ],
)
def test_a_claim_that_does_not_apply_is_not_judged(changes, left_out, judged):
    assessment = assess(rc.analyze(untrained(SMALL.replace(**changes))))
    found = {claim.key for claim in assessment.verdicts}
    assert left_out in assessment.not_judged
    assert judged in found
    assert found == CLAIM.keys() - assessment.not_judged.keys()


def test_an_untrained_control_that_overflows_is_left_out():
    explosive = SMALL.replace(singular_value=1e3, balance=False)
    assert list(measure_controls(explosive, make_grid(untrained(explosive)))) == ["adder"]


def test_paper_like_shows_the_whole_pattern_and_says_that_it_was_selected():
    net = rc.load("paper-like")
    figures = measure(rc.analyze(net.replace(dt_ms=2)))
    met = {claim.key for claim in CLAIMS if judge(claim, figures, {}).held}
    assert {"trained_accuracy", "generalises", "two_number_lines"} <= met
    assert {"error_rises_with_right", "error_falls_with_left", "error_rises_with_distance"} <= met
    for name, selected in (("paper-like", True), ("paper", False)):
        report = report_of(rc.analyze(rc.load(name), [3], [4], trial_ms=20), name)
        assert ("Of 10 seeds" in " ".join(report.sections[1].paragraphs)) == selected
        assert "nan" not in " ".join(report.sections[1].paragraphs).split()


@pytest.mark.parametrize("name", ["paper", "paper-like", "adder", "robust", "counter", "steady"])
def test_a_shipped_network_has_the_settings_of_its_recipe(name):
    assert settings_of(rc.load(name)).as_dict() == rc.recipe(name, seed=22 if name == "paper-like" else 0).as_dict()
