import random
import zlib
from functools import partial

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.recursive import problems
from rnncount.recursive.evaluation import adversarial_steps, mistake_kind
from rnncount.recursive.expressions import count_operators, is_well_formed, normalise
from rnncount.recursive.frt import corrupt_steps, training_examples
from rnncount.recursive.problems import read_deepmind
from rnncount.recursive.settings import FRT_PRESETS
from rnncount.recursive.teacher import reductions, solution
from rnncount.recursive.tokens import strip_marks


@given(st.randoms(use_true_random=True), st.integers(1, 12))
def test_every_reduction_keeps_the_value(rng, operators):
    shaped = problems.multi_step(rng, operators)
    tree = problems.random_tree(rng, operators, 20, redundant=0.2)
    assert count_operators(shaped) == count_operators(tree) == operators
    for expression in (shaped, tree, problems.hard_sum(rng, 22), problems.extra_long(rng), problems.simple_sum(rng)):
        stages = reductions(expression)
        assert {eval(stage) for stage in stages} == {int(stages[-1])}
        assert all(is_well_formed(stage) and normalise(stage) == stage for stage in stages)


def test_the_three_ways_of_marking():
    assert solution("-16-(-6+3)", "none") == [("-16-(-6+3)", "-16--3>"), ("-16--3", "-13!")]
    assert [target for _, target in solution("(1+2+3)", "dropped")] == ["($1+2#+3)>", "(3+3)>", "$(3+3)#>", "6!"]
    assert solution("(-3)", "kept") == [("(-3)", "$(-3)#>"), ("$(-3)#", "$-3#!")]
    assert solution("7", "kept") == [("7", "7!")]


def test_step_corruption_keeps_the_last_step_and_favours_the_first():
    rng = random.Random(0)
    draws = [[count_operators(source) for source, _ in corrupt_steps(rng, "1+2+3+4+5+6+7", "none")] for _ in range(300)]
    assert all(draw[-1] == 1 and 2 <= len(draw) <= 3 for draw in draws)
    assert sum(6 in draw for draw in draws) > 2 * sum(2 in draw for draw in draws) > 0


@pytest.mark.parametrize("preset", ["frt", "gold-marked"])
def test_training_never_sees_a_held_out_expression_or_more_than_six_operators(preset):
    settings = FRT_PRESETS[preset]
    sources = [strip_marks(source) for source, _ in training_examples(random.Random(0), settings, settings.steps, 2000)]
    assert max(map(count_operators, sources)) == 6 and not any(map(problems.is_held_out, sources))
    tested = problems.held_out_set(problems.simple_sum, 200)
    assert all(map(problems.is_held_out, tested)) and tested == problems.held_out_set(problems.simple_sum, 200)


def test_a_test_set_has_no_repeats_and_is_as_large_as_it_can_be():
    assert len(set(problems.held_out_set(partial(problems.hard_sum, max_digits=2), 500))) == 500
    every = {f"{a}{operator}{b}" for a in range(10) for operator in "+-" for b in range(10)}
    found = problems.held_out_set(partial(problems.simple_sum, max_digits=1), 1000)
    assert sorted(found) == sorted(filter(problems.is_held_out, every))
    with pytest.raises(rc.InputError, match="no held-out problem"):
        problems.held_out_set(lambda rng: "1+1", 1)


@pytest.mark.parametrize(("preset", "checksum"), [("frt", 2611415418), ("gold-marked", 1553591344)])
def test_training_data_is_that_of_the_first_release(preset, checksum):
    settings = FRT_PRESETS[preset]
    assert zlib.crc32(repr(training_examples(random.Random(0), settings, settings.steps, 2000)).encode()) == checksum


def test_pretraining_is_on_single_sums_of_non_negative_numbers():
    sources = [source for source, _ in training_examples(random.Random(0), FRT_PRESETS["small"], 0, 500)]
    assert all(sum(c in "+-" for c in source) == 1 for source in sources) and max(map(len, sources)) == 19


def test_the_adversarial_sets_hold_the_first_four_steps_of_each_kind():
    sets = adversarial_steps(["+".join("1" * 11)], "kept")
    for name in ("marking", "reduction"):
        assert [count_operators(strip_marks(source)) for source, _ in sets[name]] == [10, 9, 8, 7]


@pytest.mark.parametrize(
    ("output", "kind"),
    [("7-(1-$32#)>", "carry"), ("7-(1-$-42#)>", "sign"), ("7-(1-$-4#)>", "sign"), ("7-1-$42#>", "parenthesis"),
     ("7-(11-$42#)>", "copy"), (None, "copy"), ("7-(1-$4#2)>", "mark"), ("7-(1-$42#)!", "halt")],
)  # fmt: skip
def test_kinds_of_mistake(output, kind):
    assert mistake_kind("7-(1-$(19--23)#)", "7-(1-$42#)>", output) == kind


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_deepmind_files_as_people_save_them(tmp_path, encoding):
    text = "My problems\r\n\r\nWHAT IS 1 + 2? \r\n\r\n3\r\n-4\r\n\u22124 \r\n\r\n"
    (tmp_path / "f").write_bytes(text.encode(encoding))
    file = read_deepmind(tmp_path / "f")
    assert (file.expressions, file.faults) == (["1+2", "-4"], [])


def test_a_bad_problem_is_reported_by_line_and_shifts_nothing(tmp_path):
    (tmp_path / "f").write_text("1+1\n2+2\n4\n0.5+1\n1.5\n3+3\n7\n9\n4+4\n8\n")
    file = read_deepmind(tmp_path / "f")
    assert file.expressions == ["2+2", "4+4"]
    causes = ("line 1: no answer", "line 4: decimals", "line 6: the answer on line 7 is 7", "line 8: no answer")
    assert len(file.faults) == 4 and all(cause in fault for cause, fault in zip(causes, file.faults))
    (tmp_path / "f").write_text("\n")
    with pytest.raises(rc.InputError, match="no problem"):
        read_deepmind(tmp_path / "f")


@pytest.mark.parametrize("problem", [b"5\x963\n2", b"3-5\n\x962", b"3+5\n8\xa0"])
def test_an_unreadable_byte_is_refused_by_cause_in_a_problem_but_not_in_the_title(tmp_path, problem):
    (tmp_path / "f").write_bytes(b"\xdcbungen\n" + problem + b"\n1+1\n2\n")
    file = read_deepmind(tmp_path / "f")
    assert file.expressions == ["1+1"] and "this byte cannot be read" in file.faults[-1]
