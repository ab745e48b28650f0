import ast
import random
from dataclasses import fields, replace
from functools import cache, partial

import pytest
from helpers import ROOT, TINY, assert_identical
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.cli.transformers import trainer_for
from rnncount.recursive import problems, self_taught
from rnncount.recursive.evaluation import judge_working, score_frt, sound_markings
from rnncount.recursive.expressions import Solved, count_operators
from rnncount.recursive.model import decoding
from rnncount.recursive.problems import worksheet
from rnncount.recursive.self_taught import Findings, markings, search
from rnncount.recursive.settings import FRT_PRESETS
from rnncount.recursive.teacher import solution
from rnncount.recursive.tokens import split_at_marks, strip_marks

SETTINGS = FRT_PRESETS["self-taught"].replace(**TINY, batch_size=4)


@cache
def parsed(path):
    return ast.parse(path.read_text("utf-8"))


def reachable_from(module):
    """The syntax tree of the module, and of every module of the package that it imports, directly or not."""
    trees = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = ROOT / f"{name.replace('.', '/')}.py"
        if name in trees or not path.is_file():
            continue
        trees[name] = parsed(path)
        for node in ast.walk(trees[name]):
            if isinstance(node, ast.Import):
                waiting += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                assert not node.level
                waiting += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return trees


def names_in(tree):
    return {getattr(node, "id", None) or getattr(node, "attr", None) for node in ast.walk(tree)}


def test_the_learning_code_cannot_reach_the_teacher_or_evaluate_an_expression():
    assert "rnncount.recursive.teacher" in reachable_from("rnncount.recursive.frt")
    trees = reachable_from("rnncount.recursive.self_taught")
    reached = {name.removeprefix("rnncount.recursive.") for name in trees if name.startswith("rnncount.recursive.")}
    outside_the_model = {name for name in reached if not name.startswith("model.")}
    assert outside_the_model == {"self_taught", "expressions", "tokens", "settings", "trainer"}
    for name, tree in trees.items():
        assert not names_in(tree) & {"eval", "exec", "literal_eval", "__import__", "import_module", "modules"}, name
    calls = [node.func for node in ast.walk(trees["rnncount.recursive.self_taught"]) if isinstance(node, ast.Call)]
    assert not set().union(*map(names_in, calls)) & {"float", "sum"}  # it handles numbers as text alone
    assert [field.name for field in fields(Solved)] == ["question", "answer", "n_steps"]


def always_seven(rng, operators, count):
    return [replace(problem, answer="7") for problem in worksheet(rng, operators, count, 8)]


def test_every_result_in_its_examples_is_an_answer_that_it_was_given():
    trainer = self_taught.SelfTaughtTrainer(SETTINGS, always_seven)
    trainer.found = ["$1+2#-3"]
    examples = trainer.examples(random.Random(0), SETTINGS.steps, 1000)
    assert {split_at_marks(target)[1] for source, target in examples if "$" in source} == {"7"}
    assert all(strip_marks(target[:-1]) in (source, "7") for source, target in examples if "$" not in source)


@pytest.mark.parametrize("preset", ["self-taught", "self-taught-one-pass"])
def test_it_trains_on_no_held_out_text_and_on_six_operators_at_most(preset):
    trainer = trainer_for(FRT_PRESETS[preset].replace(**TINY))
    sources = [strip_marks(source) for source, _ in trainer.examples(random.Random(0), trainer.rounds, 1000)]
    assert max(map(count_operators, sources)) == 6
    assert not any(map(problems.is_held_out, sources))


def test_shuffled_worksheets_keep_the_questions_and_mix_up_the_answers():
    right = worksheet(random.Random(0), 3, 100, 8)
    shuffled = worksheet(random.Random(0), 3, 100, 8, shuffled=True)
    assert all(problem.answer == str(eval(problem.question)) for problem in right)
    assert [problem.question for problem in shuffled] == [problem.question for problem in right]
    assert sum(a.answer == b.answer for a, b in zip(right, shuffled)) < 10


def test_the_spans_to_try_include_wrong_ones_and_those_of_several_operators():
    assert markings("9-(1+2)") == ["$9-(1+2)#", "9-$(1+2)#", "9-($1+2#)"]
    assert "1-$-2+3#" in markings("1--2+3")


def clumsy_pass(text):
    """A model that rewrites any span exactly, but always marks the last one, sound or not."""
    if "$" not in text:
        return markings(text)[-1] + ">"
    before, span, after = split_at_marks(text)
    return f"{before}${eval(span)}#{after}" + (">" if before or after else "!")


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (Solved("9-3-1", "5", 2), Findings(["$9-3#-1", "$6-1#"], unaided=0, solved=1)),
        (Solved("9+3+1", "13", 2), Findings(["$9+3#+1", "$12+1#"], unaided=1, solved=1)),
        (Solved("9-3-1", "7", 2), Findings(["9-$3-1#", "$9-2#"], unaided=1, solved=1)),
        (Solved("9-3-1", "5", 1), Findings(["$9-3-1#"], unaided=0, solved=1)),
        (Solved("9-3-1", "4", 2), Findings([], unaided=0, solved=0)),
        (Solved("9-3-1", "5", 3), Findings([], unaided=0, solved=0)),
    ],
)
def test_the_search_follows_the_given_answer_and_steps_whether_or_not_they_are_true(monkeypatch, problem, expected):
    monkeypatch.setattr(decoding, "rewrite", lambda model, texts: list(map(clumsy_pass, texts)))
    assert search(None, [problem]) == expected


def test_a_run_resumes_exactly_with_what_its_search_had_found(monkeypatch, tmp_path):
    monkeypatch.setattr(decoding, "rewrite", lambda model, texts: list(map(clumsy_pass, texts)))
    monkeypatch.setattr(self_taught, "SEARCH_EVERY", 32)
    monkeypatch.setattr(self_taught, "PROMOTION", 0.1)
    monkeypatch.setattr(self_taught, "SEARCHED", 16)
    monkeypatch.setattr("rnncount.core.runs.CHECKPOINT_SECONDS", 0)
    settings = SETTINGS.replace(steps=36, pretrain_share=0)
    whole = trainer_for(settings)
    whole.train()
    assert whole.found and whole.operators == 4

    stopped = trainer_for(settings)
    advance = stopped.advance

    def advance_until_stopped(step):
        if step == 3:
            monkeypatch.setattr("rnncount.core.runs.CHECKPOINT_SECONDS", 60)
            raise KeyboardInterrupt
        return advance(step)

    stopped.advance = advance_until_stopped
    with pytest.raises(KeyboardInterrupt):
        stopped.train(tmp_path)
    resumed = trainer_for(settings)
    resumed.train(tmp_path, resume=True)
    assert_identical(resumed.state(), whole.state())


@given(st.randoms(use_true_random=True), st.integers(1, 8))
def test_every_sound_marking_keeps_the_value_and_the_teachers_working_is_valid(rng, operators):
    expression = problems.random_tree(rng, operators, 3, redundant=0.2)
    for before, span, after in map(split_at_marks, sound_markings(expression)):
        assert eval(f"{before}{eval(span)}{after}") == eval(expression)
    steps = [target[:-1] for _, target in solution(expression, "kept")]
    assert list(judge_working(expression, steps)) == [None] * (len(steps) // 2)


def test_another_order_is_valid():
    steps = ["5-2-$(3-9)#", "5-2-$-6#", "$5-2#--6", "$3#--6", "$3--6#", "$9#"]
    assert list(judge_working("5-2-(3-9)", steps)) == [None] * 3


@pytest.mark.parametrize(
    ("outputs", "kind"),
    [
        (["19-$3+0#>", "19-$3#>", "$19-3#>", "$16#!"], "mark"),  # right only by the luck of the zero
        (["$19-3+0#>", "$16#!"], "mark"),
        (["$19-3#+1>", "$16#+1!"], "copy"),
        (["$19-3#+0>", "$26#+0!"], "carry"),
        (["$19-3#+0>", "$22#+0!"], "sign"),
        (["$19-3#+0!"], "halt"),
    ],
)
def test_a_step_that_is_no_valid_reduction_is_counted_by_kind(monkeypatch, outputs, kind):
    script = iter(outputs)
    monkeypatch.setattr(decoding, "rewrite", lambda model, texts: [next(script)])
    (score,) = score_frt(trainer_for(SETTINGS).model, "", ["19-3+0"])
    assert (score.steps_correct, score.steps_total, score.mistakes) == (0, 1, {kind: 1})


def test_the_shipped_model_takes_valid_steps_far_past_its_training():
    model = rc.load("self-taught")
    assert model.settings == FRT_PRESETS["self-taught"]
    for expression in problems.held_out_set(partial(problems.multi_step, operators=15), 2, seed=5):
        (score,) = score_frt(model, "", [expression])  # one alone is decoded by guessing, which is faster
        assert (score.correct, score.steps_correct, score.steps_total) == (1, 15, 15)
