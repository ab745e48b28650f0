"""A pass means that the gradient was tested, and "wrong" is never said of a right one."""

import itertools
import math
import runpy

import numpy as np
import pytest
from helpers import ROOT
from hypothesis import example, given
from hypothesis import strategies as st

import rnncount as rc

CASES = runpy.run_path(str(ROOT / "benchmarks" / "gradient_cases.py"))
ORDINARY = CASES["ordinary"](0)
AWKWARD = CASES["awkward"](0)


def outcome(f, x, g, **options):
    return rc.gradcheck(f, x, g, **options).outcome


@pytest.mark.parametrize("case", ORDINARY + AWKWARD, ids=lambda case: case.name)
def test_a_right_gradient_passes_and_no_planted_error_does(case):
    hidden = case.name in CASES["BEYOND_FLOAT64"]
    assert outcome(case.f, case.x, case.gradient) == ("cannot tell" if hidden else "right")
    for error, gradient in CASES["planted"](case).items():
        assert outcome(case.f, case.x, gradient) in (("wrong", "cannot tell") if hidden else ("wrong",)), error


@pytest.mark.parametrize("case", ORDINARY, ids=lambda case: case.name)
def test_an_ordinary_check_costs_at_most_twice_a_central_difference(case):
    calls = []
    rc.gradcheck(lambda x: calls.append(x) or case.f(x), case.x, case.gradient)
    assert len(calls) <= 2 * (2 * min(case.x.size, 204) + 16)


@given(
    loss_power=st.integers(-20, 20),
    size_power=st.integers(-9, 9),
    offset=st.sampled_from([0, 1, 1e4, 1e8, 1e11, 1e14, 1e17]),
    gap=st.sampled_from([0, 1e-14, 1e-9, 1e-5, 1e-2, 1]),
    factor=st.sampled_from([0, -1, 2, 1.02]),
    seed=st.integers(0, 10_000),
)
@example(loss_power=-12, size_power=-7, offset=1e14, gap=1e-14, factor=2, seed=5480)
@example(loss_power=-17, size_power=-7, offset=1, gap=1, factor=0, seed=4529)
def test_no_scale_offset_or_kink_gives_a_miss_or_a_false_alarm(loss_power, size_power, offset, gap, factor, seed):
    rng = np.random.default_rng(seed)
    height = 10.0**loss_power
    size = 10.0**size_power
    x = size * rng.uniform(-1.2, 1.2, 4)
    kink = x[0] - size * gap * rng.choice([-1, 1])

    def f(v):
        return height * (offset + np.sin(v / size).sum() + max(v[0] - kink, 0) / size)

    right = height * (np.cos(x / size) + [x[0] > kink, 0, 0, 0]) / size
    wrong = right * [1, 1, factor, 1]
    assert outcome(f, x, right) in (("right",) if offset <= 1e4 else ("right", "cannot tell"))
    assert outcome(f, x, wrong) in (("wrong",) if offset <= 1e8 else ("wrong", "cannot tell"))


def test_the_steepest_entry_is_not_skipped():
    x = np.array([1e-7, 0.5, 0.5])
    assert rc.gradcheck(lambda x: np.log(x).sum(), x, [-1e7, 2, 2]).parameters["x"].worst == (0,)


def test_a_zero_does_not_pass_for_a_slope_that_the_first_step_cannot_see():
    assert outcome(lambda b: (b - 1) ** 2, 1e-12, 0.0) == "wrong"
    assert outcome(lambda x: 1e11 + np.sin(x).sum(), np.arange(3.0), np.zeros(3)) == "wrong"


@pytest.mark.parametrize("seed", range(4))
def test_a_few_kinks_do_not_hide_a_missing_row(seed):
    rng = np.random.default_rng(seed)
    x, c = rng.normal(size=(2, 100, 100))
    x.flat[rng.choice(x.size, 5, replace=False)] = 0
    g = c * (x > 0)
    assert outcome(lambda x: np.sum(np.maximum(x, 0) * c), x, g, rng=seed, max_entries=20) == "right"
    g[-1] = 0
    assert outcome(lambda x: np.sum(np.maximum(x, 0) * c), x, g, rng=seed, max_entries=20) == "wrong"


def test_a_loss_that_is_flat_at_zero_passes_only_with_a_zero_gradient():
    def hinge(x):
        return np.maximum(1 - x, 0).sum()

    assert outcome(hinge, [3.0, 2.0], [0, 0]) == "right"
    assert outcome(hinge, [3.0, 2.0], [-1, -1]) == "wrong"


@pytest.mark.parametrize("stairs", [np.round, lambda x: np.floor(16 * x) / 16, lambda x: (1e16 + x) - 1e16])
def test_the_mean_slope_of_stairs_is_neither_passed_nor_failed(stairs):
    assert outcome(lambda x: stairs(x).sum(), [1.4, 2.2], [1, 1]) == "cannot tell"
    assert outcome(lambda x: stairs(x).sum(), [1.4, 2.2], [0, 0]) == "cannot tell"


@pytest.mark.parametrize("margin", [30, 50, 800])
def test_a_confident_softmax_still_shows_a_label_that_was_not_subtracted(margin):
    z = np.array([margin, 0, -1.0])
    assert outcome(lambda z: CASES["log_sum_exp"](z) - z[0], z, CASES["softmax"](z)) == "wrong"


def test_a_function_may_raise_outside_its_domain():
    assert outcome(lambda x: math.sqrt(x[0]) + math.log(x[1]), [4.0, 1e-170], [0.25, 1e170]) == "right"


def test_a_doubt_has_its_reason_and_the_last_line_counts_what_was_verified():
    x = np.arange(3.0)
    assert (
        str(rc.gradcheck(lambda x: np.sin(x).sum(), x, np.cos)).splitlines()[-1].startswith("passed: verified 3 of 3")
    )
    report = rc.gradcheck(lambda x: 1e17 + np.sin(x).sum(), x, np.cos)
    assert not report
    assert "rounding" in report.parameters["x"].reason
    assert str(report).splitlines()[-1] == "NOT VERIFIED: cannot tell for x; verified 0 of 3 entries"


@pytest.mark.parametrize(
    ("f", "x", "right", "wrong"),
    [
        (np.max, [2.0, 2, 0, 1, -1], [[1, 0], [0.5, 0.5]], [[0, 0], [1, 1]]),
        (lambda x: np.abs(x).max(), [2.0, -2, 0.5, 1, -1], [[0, -1], [0.5, -0.5]], [[0, 0], [1, -1]]),
        (lambda x: np.max(x + [0, 1, 0, 0, 0]), [2.0, 1, 0, 0.5, -1], [[0, 1]], [[0, 0], [1, 1]]),
        (np.max, [2.0, 2, *np.linspace(-1, 1, 300)], [[1, 0]], [[0, 0], [1, 1]]),
    ],
)
def test_tied_entries_are_checked_together(f, x, right, wrong):
    for first_two in right + wrong:
        report = rc.gradcheck(f, x, np.append(first_two, np.zeros(len(x) - 2)), max_entries=8)
        assert report.outcome == ("right" if first_two in right else "wrong")
        assert ("wrong at a tie" in str(report)) == (first_two in wrong)


def test_a_tie_may_join_two_arrays():
    params = (np.array([1.0, 2, 3]), np.array([1.0, 0, 5]))
    assert outcome(lambda p: np.maximum(*p).sum(), params, ([1, 1, 0], [0, 0, 1])) == "right"
    assert len(rc.gradcheck(lambda p: np.maximum(*p).sum(), params, ([1, 1, 0], [1, 0, 1])).diagnosis) == 2


@pytest.mark.parametrize("first_two", [[0, 0], [1, 0], [1, 1]])
def test_separate_kinks_may_each_take_either_side(first_two):
    assert outcome(lambda x: np.clip(x, 1, 3).sum(), [1.0, 3, 2, 2.5, 0], [*first_two, 1, 1, 0]) == "right"


@pytest.mark.parametrize("seed", range(6))
def test_an_exact_fit_of_large_numbers_raises_no_false_alarm(seed):
    rng = np.random.default_rng(seed)
    A = rng.normal(size=(20, 3)) * [1, 1e6, 1]
    b = A @ rng.normal(0, 10, 3)
    x = np.linalg.lstsq(A, b, rcond=None)[0]
    assert outcome(lambda x: np.sum((A @ x - b) ** 2), x, 2 * (A.T @ A @ x - A.T @ b)) != "wrong"


V = np.array([0.3, -1.1, 0.8])


def kink_beside(offset, gap):
    return lambda x: offset + np.sin(x).sum() + max(x[0] - V[0] + gap, 0)


# Each needs one of the checker's rules, without which it gets another outcome.
HARD_CASES = {
    "a gradient that cancels at a minimum": (lambda x: (x * x - 2) ** 2, 2**0.5, 1e-15, "right"),
    "stairs beside a slope": (lambda x: np.sum(np.sin(x) + ((x + 1e9) - 1e9)), V, np.cos(V) + 1, "right"),
    "a zero on a stair": (lambda x: x[0] + ((1e11 + x[1]) - 1e11), [0.3, 1e-3], [1, 0], "wrong"),
    "a zero on a stair that is meant": (lambda x: x[0] + np.round(x[1]), [0.3, 1.2], [1, 0], "right"),
    "the edge of the domain": (lambda x: np.sum(x + 0 * np.sqrt(x)), [0.0, 1], [1, 1], "right"),
    "an unused entry beside a steep one": (lambda x: 1e9 * np.sin(x[0]), V, [1e9 * np.cos(V[0]), 0, 0], "right"),
    "a kink beside an offset": (kink_beside(1e11, 1e-9), V, np.cos(V) + [1, 0, 0], "right"),
    "a wrong slope of 1e-8": (lambda x: np.sum(1 - np.cos(x)), 1e-8 * V, 1.05e-8 * V, "cannot tell"),
    "a wrong slope at 1e9": (lambda x: 1e8 + np.sin(x / 1e9).sum(), 1e9 * V, 1.02e-9 * np.cos(V), "wrong"),
    "a wrong slope in float16": (lambda x: np.sin(x.astype("f2")).sum(), V, 1.05 * np.cos(V), "cannot tell"),
}


@pytest.mark.parametrize("name", HARD_CASES)
def test_hard_cases(name):
    f, x, g, expected = HARD_CASES[name]
    assert outcome(f, x, g) == expected


FAINT = {
    "near a minimum": lambda s: (lambda x: np.sum(1 - np.cos(x)), s * V, np.sin(s * V)),
    "near a saddle": lambda s: (lambda x: 1 + np.sum(x**3), s**0.5 * V, 3 * s * V**2),
    "on an offset": lambda s: (lambda x: 1 + s * np.sin(x).sum(), V, s * np.cos(V)),
}


@pytest.mark.parametrize("slope", [1e-9, 1e-11, 1e-12, 1e-13, 2e-14])
@pytest.mark.parametrize("kind", FAINT)
def test_a_slope_that_is_too_small_to_measure_is_not_passed(kind, slope):
    f, x, g = FAINT[kind](slope)
    assert outcome(f, x, g) != "wrong" and outcome(f, x, 1.05 * g) != "right"


def test_nor_is_it_passed_beside_a_steep_array_or_counted_as_verified_within_one():
    def f(p):
        return 100 + np.sin(p[0]).sum() + 1e-13 * np.sum(p[1])

    report = rc.gradcheck(f, (V, V), (np.cos(V), np.full(3, 1.05e-13)))
    assert [check.outcome for check in report.parameters.values()] == ["right", "cannot tell"]
    within = rc.gradcheck(lambda x: f((x[:3], x[3])), np.append(V, 1), np.append(np.cos(V), 1.05e-13))
    assert "verified 3 of 4 entries" in str(within)


@pytest.mark.parametrize("offset", [1e13, 1e14, 1e16])
@pytest.mark.parametrize("trend", [0, 1])
def test_a_ripple_that_rounding_hides_raises_no_false_alarm(offset, trend):
    for height, k in itertools.product([1, 1e-2, 1e-3, 1e-4], [1e2, 1e4, 1e6]):
        g = height * k * np.cos(k * V) + trend * np.cos(V)
        assert outcome(lambda x: offset + np.sum(height * np.sin(k * x) + trend * np.sin(x)), V, g) != "wrong"  # noqa: B023
