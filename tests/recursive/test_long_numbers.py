"""Sums of long numbers: the test sets, the measurement, and the warnings that follow from a model's scores."""

import random
import re
from types import SimpleNamespace

import pytest
from helpers import ROOT
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.recursive import evaluation, problems
from rnncount.recursive.expressions import normalise
from rnncount.recursive.model import decoding
from rnncount.recursive.settings import FrtSettings
from rnncount.recursive.solving import chunk_size, is_hard, size_of, warning_for
from rnncount.recursive.teacher import operands, steps_of_reduction
from rnncount.recursive.tokens import strip_marks


def ordinary(digits):
    return problems.full_length_sum(random.Random(0), digits)


def hard(digits):
    return "9" * digits + "+1"


def longest_carry(a, b):
    """The most places in a row that a carry or a borrow enters."""
    large, small = sorted((abs(a), abs(b)), reverse=True)
    tens = [10**place for place in range(1, len(str(large)) + 1)]
    entered = [large % ten + small % ten >= ten if a * b > 0 else large % ten < small % ten for ten in tens]
    return max(map(len, "".join("c" if carry else " " for carry in entered).split(" ")))


@given(st.integers(0, 10**6).map(random.Random), st.integers(30, 100))
def test_the_hard_kinds_are_what_they_say(rng, digits):
    carry = problems.long_carry(rng, digits)
    assert longest_carry(*operands(carry)) >= digits // 2 - 5  # the smaller operand may end in a few zeros
    cancellation = problems.near_cancellation(rng, digits)
    assert abs(eval(cancellation)) < 10 ** (digits // 2) and size_of([cancellation])["digits"] == digits
    for expression in (carry, cancellation):
        assert is_hard(expression) and normalise(expression) == expression
    assert not is_hard(problems.full_length_sum(rng, digits))


def test_a_later_step_can_make_a_problem_hard():
    assert is_hard("426315807+123456789-549772591") and not is_hard("426315807+123456789+549772591")


def test_each_kind_is_measured_until_it_breaks_and_the_record_decides_the_warnings(cli, monkeypatch):
    def rewrite(model, texts):
        """Exact on up to 40 digits, or 30 if the sum is hard."""
        steps = [dict(steps_of_reduction(strip_marks(text), "kept")) for text in texts]
        fits = [size_of([text])["digits"] <= (31 if is_hard(strip_marks(text)) else 41) for text in texts]
        return [step[text] if fit else None for text, step, fit in zip(texts, steps, fits)]

    monkeypatch.setattr(decoding, "rewrite", rewrite)
    monkeypatch.setattr(evaluation, "rewrite", rewrite)
    model = rc.load("frt")
    model.provenance = {}
    rc.save(model, "mine.npz")
    assert cli("frt evaluate mine.npz --long --count 4 --record").code == 0
    model = rc.load("mine.npz")
    curves = evaluation.accuracy_curves(model)["digits in a number"][1]
    assert curves["random"] == [(30, 4, 4), (40, 4, 4), (50, 0, 4)]
    assert curves["long carry"] == curves["near cancellation"] == [(30, 4, 4), (40, 0, 4)]
    assert warning_for(model, ordinary(40)) is None and warning_for(model, hard(30)) is None
    assert "right on 0.0% of held-out problems" in warning_for(model, ordinary(41))
    assert "right on 0.0% of held-out sums with" in warning_for(model, hard(31))
    assert "either --long or --file" in cli("frt evaluate --long --file mine.npz").err


def scored(*rows):
    """A model that was trained on 22 digits, with scores out of 100, given as (digits, correct, hard)."""
    size = {"operators": 1, "nesting": 0, "total": 100}
    measured = [{**size, "name": "runs", "digits": n, "correct": right, "hard": runs} for n, right, runs in rows]
    return SimpleNamespace(settings=FrtSettings(), provenance={"measured": measured})


def test_random_sums_cannot_vouch_for_a_hard_one_past_the_trained_digits():
    model = scored((25, 100, False))
    assert warning_for(model, hard(22)) is None and warning_for(model, ordinary(24)) is None
    warning = warning_for(model, "-506666666666666660000888+800000000000000000099999")
    assert warning == "a number has 24 digits, and this model was trained on up to 22"


def test_the_worst_hard_kind_counts_and_a_lucky_set_hides_no_earlier_failure():
    model = scored((50, 100, False), (50, 100, True), (50, 80, True), (100, 90, False), (150, 100, False))
    assert warning_for(model, hard(22)) is None and warning_for(model, ordinary(50)) is None
    assert "right on 80.0%" in warning_for(model, hard(40))
    assert "right on 90.0%" in warning_for(model, ordinary(150))
    assert re.match("outside the measured range.*90.0%.*trained on up to 22", warning_for(model, ordinary(151)))


def test_warnings_follow_the_recorded_scores():
    model = rc.load("frt")
    assert rc.solve("1+2-3", model).warning is None
    assert "outside the measured range" in warning_for(model, "1+" * 60 + "1")
    model.provenance = {"measured": [{"operators": 2, "digits": 1, "nesting": 0, "correct": 3, "total": 4}]}
    assert "right on 75.0%" in rc.solve("1+2", model).warning
    model.provenance = {}
    assert "not been measured" in rc.solve("1+2", model).warning


def test_the_shipped_frt_warns_from_the_lengths_that_the_docs_give():
    model = rc.load("frt")
    for make, trusted in ((ordinary, 75), (hard, 40), (lambda digits: f"1-({ordinary(digits)})+2", 50)):
        assert warning_for(model, make(trusted)) is None and "was right on" in warning_for(model, make(trusted + 1))
    solution = rc.solve(ordinary(75), model)
    assert solution.correct and solution.warning is None


def test_the_docs_table_is_the_record_in_the_shipped_frt():
    curves = evaluation.accuracy_curves(rc.load("frt"))["digits in a number"][1]
    page = (ROOT / "docs" / "transformers.md").read_text("utf-8")
    for digits, _, total in curves["random"][len(evaluation.DIGIT_COUNTS) :]:
        cells = [next((f" {right} " for n, right, _ in curve if n == digits), " ") for curve in curves.values()]
        assert f"| {digits} | {total} |{'|'.join(cells)}|\n" in page


def test_long_texts_are_run_in_small_chunks_but_one_among_short_ones_changes_nothing():
    assert chunk_size(["1" * 1000] * 9) == 5 and chunk_size(["1" * 5000]) == 1
    assert chunk_size(["1" * 1000, "1+2", "3+4"]) == 500


@pytest.mark.parametrize(("name", "trusted"), [("self-taught", 8), ("wsrt", 9), ("wsrt-multi", 2)])
def test_the_other_shipped_models_warn_past_their_training(name, trusted):
    model = rc.load(name)
    for make in (ordinary, hard):
        assert warning_for(model, make(trusted)) is None
        assert all(warning_for(model, make(digits)) for digits in (*range(trusted + 1, 32), 1000))
