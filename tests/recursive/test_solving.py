import re
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.core.modelfile import PRETRAINED
from rnncount.recursive import problems
from rnncount.recursive.evaluation import score_frt, score_wsrt
from rnncount.recursive.expressions import is_well_formed, normalise
from rnncount.recursive.model import decoding
from rnncount.recursive.solving import solve_expressions
from rnncount.recursive.teacher import solution, value_of


@pytest.fixture(scope="module")
def model():
    return rc.load("frt")


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is 12 - (7 + -3) + 40?", 48), ("what is the value of 1+1?", 2), ("EVALUATE 5 - 7.", -2),
        ("Calculate\t3  -  - 4 .", 7), ("8 \u2212 3 \u2013 1 =", 4), ("\uff11\uff12\u00a0+\u200b \u0663 = ?", 15),
        ("(((2))) + ((3 + 4))", 9), ("-(3 + 4)", -7), ("5 - -(2 - 9)", -2), ("+(4) + +1", 5), ("--5", 5),
        ("007 + 0010", 17), ("42", 42), ("-0", 0), ("-13", -13), ("999999999 + 1", 10**9), ("1000000 - 1", 999_999),
        ("5 - 5", 0), ("12345678901234567890 - 12345678901234567891", -1), ("+".join("1" * 14), 14),
    ],
)  # fmt: skip
def test_input_as_people_type_it(model, question, answer):
    assert rc.solve(question, model).answer == answer


@pytest.mark.parametrize(
    ("question", "cause", "column"),
    [
        ("2 * 3", "multiplication", 3), ("2 x 3", "multiplication", 3), ("2(3)", "multiplication", 2),
        ("6 / 2", "division", 3), ("1.5 + 1", "decimals", 2), ("1,000", "comma", 2), ("2\u00b2", "powers", 2),
        ("(1 + 2", "never closed", 1), ("1 + 2)", "closes nothing", 6), ("12 34", "between two numbers", 4),
        ("1 +", "number is missing", 4), ("()", "number is missing", 2), ("What is 3 plus 4?", "'plus'", 11),
        ("Subtract 1 from 2.", "'Subtract'", 1), ("1 + 1 = 2", "'='", 7), ("3!", "'!'", 2), ("1+2...", "trails", 4),
        ("(" * 2000 + "1" + ")" * 2000, "nest deeper", 51), ("9" * 5000, "5,000 digits", 1),
    ],
    ids=lambda value: str(value)[:20],
)  # fmt: skip
def test_refusals_point_at_the_cause(question, cause, column):
    with pytest.raises(rc.InputError, match=rf"{re.escape(cause)}.*\(column {column}\)"):
        normalise(question)


def test_the_sum_of_the_two_longest_numbers_is_within_the_limits():
    longest = "-" + "9" * 1000
    assert normalise(f"({longest}) - ({longest})") == f"({longest})-({longest})"
    with pytest.raises(rc.InputError, match="1,001 digits; the limit is 1,000"):
        normalise(longest + "9")


def test_a_text_too_long_for_the_machine_s_memory_is_refused_before_any_pass(model, monkeypatch):
    monkeypatch.setattr("rnncount.core.memory._machine_limits", lambda: [10**8])
    assert rc.solve("1+2", model).correct
    with pytest.raises(rc.InputError, match="reading 2,001 characters .* MB of memory"):
        rc.solve("1" * 1000 + "+" + "2" * 1000, model)


def test_empty_and_overlong_questions():
    for question, cause in (("What is ?", "no expression"), ("1+" * 1050 + "1", "is 2,100"), ("1" * 10**6, "10,000")):
        with pytest.raises(rc.InputError, match=cause):
            normalise(question)


TYPED = st.recursive(
    st.integers(0, 999).map(str),
    lambda inner: (
        st.builds("{} {} {}".format, inner, st.sampled_from("+-"), inner)
        | st.builds(str.format, st.sampled_from(["({})", "-{}", "+ {}", "-( {} )"]), inner)
    ),
    max_leaves=8,
)


@given(TYPED)
def test_normalising_keeps_the_value_and_every_number(question):
    expression = normalise(question)
    assert value_of(expression) == eval(question)
    assert re.findall(r"[1-9]\d*", expression) == re.findall(r"[1-9]\d*", question)


@given(st.text(max_size=30) | st.text("0129+-() .=?\u2212", max_size=14))
def test_any_text_is_refused_or_well_formed(text):
    try:
        expression = normalise(text)
    except rc.InputError:
        return
    assert (
        is_well_formed(expression) and normalise(expression) == expression and value_of(expression) == eval(expression)
    )


@pytest.mark.parametrize(
    ("outputs", "answer", "failure"),
    [
        (["$1+2#>", "$4#!"], 4, "exact arithmetic gives 3"),
        (["$1+2#>", "$1+2#>"], None, "looped"),
        ([f"{n}+2>" for n in range(9)], None, "looped"),
        (["1+)2>"], None, "nonsense"),
        (["3"], None, "nonsense"),
        ([""], None, "nonsense"),
        (["1+2!"], None, "halted before"),
        ([None], None, "without an end token"),
    ],
)
def test_a_failing_network_is_reported_and_never_repaired(model, monkeypatch, outputs, answer, failure):
    monkeypatch.setattr(decoding, "rewrite", lambda model, texts, script=iter(outputs): [next(script)])  # noqa: B008
    result = rc.solve("1+2", model)
    assert result.answer == answer and not result.correct and failure in result.failure


def test_the_network_does_the_work():
    model = rc.load("frt")
    model.parameters.theta[...] = 0
    assert rc.solve("1+2", model).answer is None and rc.solve("7", model).answer is None
    (score,) = score_frt(model, "", ["1+2+3"])
    assert (score.correct, score.steps_correct, score.steps_total, score.mistakes) == (0, 0, 4, {"copy": 4})


def test_the_shipped_frt_extrapolates_step_by_step(model):
    expressions = problems.held_out_set(partial(problems.multi_step, operators=11), 2, seed=5)
    for expression in expressions:
        (outcome,) = decoding.run_loop(model, [expression])
        assert outcome.steps == tuple(target[:-1] for _, target in solution(expression, "kept"))
    assert (PRETRAINED / "frt.npz").stat().st_size < 3e6


@pytest.mark.parametrize("name", ["frt", "wsrt-multi"])
def test_a_listener_hears_each_pass(name):
    heard = []
    (result,) = solve_expressions(rc.load(name), ["1+2-4"], listener=heard.append)
    assert tuple(heard) == result.steps and len(heard) > 1


@pytest.mark.parametrize(("name", "operators", "digits"), [("wsrt", 1, 9), ("wsrt-multi", 3, 2)])
def test_the_shipped_wsrts_are_right_with_either_number_of_passes(name, operators, digits):
    expressions = problems.held_out_set(partial(problems.random_tree, operators=operators, max_digits=digits), 40, 5)
    plain, other = score_wsrt(rc.load(name), name, expressions)
    assert plain.correct >= 34 and other.correct >= 34
    assert len(rc.solve(expressions[0], name).steps) == operators
