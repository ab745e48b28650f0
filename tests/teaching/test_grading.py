import cProfile
import re

import numpy as np
import pytest
from helpers import ROOT
from students import BORROWED, BY_ROWS, BY_TRIALS, RECURSIVE, changed

import rnncount as rc
from rnncount.teaching.borrowing import INTERFACE, SOLUTIONS
from rnncount.teaching.course.slips import MISTAKES
from rnncount.teaching.problems import CASES, FrozenProblem, graded_problems

CLASSIC = [
    ("e + carry_y", "e", "feedback path dropped", "the feedback alone"),
    ("(1 - a) * dr + ", "", "leak dropped", "the leak alone"),
    ("(1 - a) * dr", "a * dr", "leak of the wrong size", "no leak, recurrence"),
    ("+ net.W.T @ dh", "+ a * net.W.T @ dh", "dt/tau applied twice", "leak, recurrence and feedback"),
    ("on[t]", "(1 - r[t] ** 2)", "slope of tanh", "alpha = 1"),
    (" + net.W.T @ dh", "", "recurrent path dropped", "W alone"),
    (" * on[t]", "", "ReLU gate dropped", "closed gates"),
    ("on[t]", "(r[t] > 0)", "ReLU gate taken from the rate", "closed at step 1"),
    ("on[t]", "on[t - 1]", "ReLU gate off by one step", "closed at step 1"),
    ("on[t]", "on[max(t - 1, 0)]", "ReLU gate off by one step", "closed at step 1"),
    ("on[t]", "on[min(t + 1, T - 1)]", "ReLU gate off by one step", "closed at step 1"),
    ("a * dr * on", "dr * on", "dt/tau missing", "alpha = 0.25"),
    ("net.W.T @ dh", "net.W @ dh", "W not transposed", "W alone"),
    ("np.outer(dy, r[t])", "np.outer(e, r[t])", "W_out's path through the feedback missed", "the feedback alone"),
    (" / target.size", "", "sum for mean", "two trials"),
    (" / target.size", " / (T * B)", "sum for mean", "two outputs"),
    ("e = 2 * ", "e = ", "factor 2 missing", "alpha = 1"),
    ("[t - 1] * (t > 0)", "[t]", "state off by one step", "alpha = 1"),
    ("range(T - 1, -1, -1)", "range(T)", "loop runs forward", "the leak alone"),
    (
        "            e = ",
        "            carry_r = carry_y = 0\n            e = ",
        "no path through time",
        "the leak alone",
    ),
]
# What was changed, a part of the clue, and a part of the title of the smallest case.
OTHERS = [
    ("trace.y[t] - target[t]", "target[t] - trace.y[t]", "W, W_in, W_fb and W_out has the wrong sign", "alpha = 1"),
    ('"W_fb"] +=', '"W_fb"] -=', "of W_fb has the wrong sign", "no leak, recurrence or feedback"),
    ("] +=", "] =", "W_in and W_out holds the share of one step alone", "no leak, recurrence or feedback"),
    ('"W"] +=', '"W"] =', "of W is zero everywhere. Is nothing added to it, or is = used", "no leak, recurrence"),
    (" if t else 0 * trace.r[0]", "", "of W is wrong at t = 0 alone, where [t - 1] wraps", "alpha = 1"),
    ("dh.T @ r_before", "r_before.T @ dh", "of W is transposed", "no leak, recurrence or feedback"),
    ("dh.T @ r_before", "dh.T @ trace.r[t]", "of W is off by one step", "alpha = 1"),
    ("dy.T @ trace.r[t]", "dy.T @ r_before", "of W_out is off by one step", "alpha = 1"),
    ("trace.r[t - 1] if", "trace.r[t - 2] if", "of W is off by one step", "no leak, recurrence"),
    ("0 * trace.y[0]", "trace.y[0]", "of W_fb reads step 0's own value at t = 0", "alpha = 1"),
    ("range(T)", "range(1, T)", "W_in and W_out lacks the share of one of the first two", "alpha = 1"),
    ("dh.T @ u[t]", "dh.T @ u[t] / B", "of W_in is 1/3 of the true one", "two trials"),
    ("alpha = net.alpha", "alpha = 0.01", "stays the same when net.alpha changes", "alpha = 1"),
    ("+ dh @ net.W_fb", "- dh @ net.W_fb", "W, W_in, W_fb and W_out is wrong", "the feedback alone"),
    ("(1 - alpha) * dr", "(1 - alpha) * dr * trace.gate[t]", "W, W_in, W_fb and W_out is wrong", "three steps"),
    ("dh.T @ u[t]", "dr.T @ u[t]", "of W_in is wrong, and", "alpha = 0.25"),
    ("dh.T @", "dr.T @", "of W, W_in and W_fb is wrong, and", "alpha = 0.25"),
    (
        "trace.gate[t]",
        "(r_before @ net.W.T + u[t] @ net.W_in.T + y_before @ net.W_fb.T > 0)",
        "none of the classic mistakes",
        "noise",
    ),
    ("return grads", "return {k: g.clip(-0.1, 0.1) for k, g in grads.items()}", "is clipped", "alpha = 1"),
    ("dh.T @ u[t]", "dh.T @ u[t] / 0", "of W_in is NaN or infinite", "alpha = 1"),
]


@pytest.fixture(autouse=True, scope="module")
def shared_forward_passes():
    """Every test here takes finite differences of the same few problems, so each forward pass is run once."""
    losses = {}
    loss = FrozenProblem.loss

    def remembered(problem, params):
        arrays = (problem.u, problem.target, problem.noise, *params.values())
        key = (str(problem), *(array.tobytes() for array in arrays))
        if key not in losses:
            losses[key] = loss(problem, params)
        return losses[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(FrozenProblem, "loss", remembered)
        yield


def function(source):
    namespace = {}
    exec(source, namespace)
    return namespace["backward"]


@pytest.mark.parametrize(("source", "seed"), [(BY_ROWS, 0), (BY_TRIALS, 1), (RECURSIVE, 2)], ids=range(3))
def test_right_answers_pass_however_they_are_written(source, seed):
    result = rc.grade(function(source), seed)
    assert result and result.report.ok
    assert (result.mistakes, result.clues, result.smallest_case) == ((), (), None)


@pytest.mark.parametrize(("right", "wrong", "name", "case"), CLASSIC)
def test_a_classic_mistake_is_named_with_its_smallest_case(right, wrong, name, case):
    result = rc.grade(function(changed(BY_TRIALS, right, wrong)))
    assert not result and not result.report.ok
    assert [mistake.name for mistake in result.mistakes] == [name]
    assert case in result.smallest_case.title


def test_every_classic_mistake_is_tried():
    assert {name for _, _, name, _ in CLASSIC} == {mistake.name for mistake in MISTAKES}


def test_two_mistakes_at_once_are_both_named():
    result = rc.grade(function(BY_TRIALS.replace(" * on[t]", "").replace(" / target.size", "")))
    assert [mistake.name for mistake in result.mistakes] == ["ReLU gate dropped", "sum for mean"]


@pytest.mark.parametrize(("right", "wrong", "clue", "case"), OTHERS)
def test_another_mistake_gets_a_clue_and_its_smallest_case(right, wrong, clue, case):
    result = rc.grade(function(changed(BY_ROWS, right, wrong)))
    assert not result and not result.mistakes
    assert clue in result.diagnosis
    assert (result.smallest_case.question in result.diagnosis) == ("none of the classic" in result.diagnosis)
    assert case in result.smallest_case.title


def test_the_smallest_case_shows_numbers_that_a_pencil_gives():
    result = rc.grade(function(changed(BY_ROWS, "dy = 2 * ", "dy = ")))
    # r = W_in·u = [2, 1], y = 0.6·2 + 0.8·1 = 2, and dL/dW_out = 2·(2 − 1.5)·r.
    assert "t = 0: u = [2], h = [2, 1], r = [2, 1], y = [2], target = [1.5]" in result.smallest_case.numbers
    assert "gradient of W_out: yours is [[1, 0.5]], expected [[2, 1]]" in result.smallest_case.numbers


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.title)
def test_a_right_answer_is_right_on_every_small_case(case):
    problem = case.problem()
    grads = function(BY_ROWS)(problem.net, problem.u, problem.trace, problem.target)
    assert rc.gradcheck(problem.loss, problem.net.params, grads).ok
    assert grads["W_in"].any() or case.closed_at == 0


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("net.alpha", "0.3"), ("net.alpha", "net.dt_ms / 100"), ("net.alpha", "30 / net.tau_ms"), ("(1 - alpha)", "0.7")],
)
def test_alpha_written_in_fails(right, wrong):
    result = rc.grade(function(changed(BY_ROWS, right, wrong)))
    assert not result.report.ok
    assert [mistake.name for mistake in result.mistakes] == ["alpha written in"]


LENGTH = "np.sqrt(sum(np.sum(g**2) for g in grads.values()))"
# Each of these is right on some small networks.
SOMETIMES_RIGHT = [
    ("return grads", "return {k: np.clip(g, -1, 1) for k, g in grads.items()}", "is clipped"),
    ("return grads", "return {k: np.clip(g, -1e6, 1e6) for k, g in grads.items()}", "is clipped"),
    ("return grads", f"return {{k: g * min(1, 5 / {LENGTH}) for k, g in grads.items()}}", "is clipped"),
    ("alpha * dr * trace.gate[t]", "np.clip(alpha * dr * trace.gate[t], -5, 5)", "an adjoint is clipped"),
    ("range(T)", "range(max(0, T - 50), T)", "go back through all the steps"),
]


@pytest.mark.parametrize(("right", "wrong", "clue"), SOMETIMES_RIGHT)
def test_clipping_and_truncation_fail_alike_on_every_seed(right, wrong, clue):
    first, second = (rc.grade(function(changed(BY_ROWS, right, wrong)), seed) for seed in (0, 7))
    assert not first and not second
    assert clue in first.diagnosis and first.diagnosis == second.diagnosis


def test_an_answer_in_single_precision_passes_on_every_seed():
    backward = function(changed(BY_ROWS, "return grads", "return {k: g.astype('f4') for k, g in grads.items()}"))
    assert all(rc.grade(backward, seed) for seed in range(3))


def test_another_seed_fails_answers_that_were_learnt_by_heart():
    learnt = {}

    def learning(net, u, trace, target):
        return learnt.setdefault(u.tobytes(), function(BY_ROWS)(net, u, trace, target))

    def reciting(net, u, trace, target):
        return learnt.get(u.tobytes(), net.params)

    assert rc.grade(learning) and rc.grade(reciting)
    assert not rc.grade(reciting, seed=1)


def test_a_mistake_is_named_with_no_word_from_the_checker_before_it():
    result = rc.grade(function(changed(BY_TRIALS, "e + carry_y", "e")))
    assert result.report.diagnosis and "feedback path dropped" in str(result)
    assert not any(sentence in str(result) + result._repr_html_() for sentence in result.report.diagnosis.values())


def test_each_path_that_is_watched_for_borrowing_exists():
    assert [path for path in (*SOLUTIONS, *INTERFACE) if not (ROOT / "rnncount" / path).exists()] == []


def test_a_size_written_in_fails():
    assert "Take every size from the arrays" in rc.grade(function(changed(BY_ROWS, "target.size", "66"))).diagnosis


def test_gradients_kept_from_call_to_call_are_noticed():
    source = changed(BY_ROWS, "    return grads", "    calls.append(1)\n    grads['W'] *= len(calls)\n    return grads")
    assert "Two calls with the same arguments" in rc.grade(function("calls = []" + source)).diagnosis


def test_no_size_or_constant_is_shared_by_two_networks():
    rows = [(*p.u.shape, p.net.n_neurons, p.net.n_outputs, p.net.dt_ms, p.net.tau_ms) for p in graded_problems()]
    assert all(len(set(column)) == len(rows) for column in zip(*rows))


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("return grads", "return None", "dict of arrays, not NoneType"),
        (
            "return grads",
            "return {k: g.T for k, g in grads.items()}",
            "(4, 7), but W_in has shape (7, 4): it is transp",
        ),
        ("return grads", "return {k: g[None] for k, g in grads.items()}", "Sum it over the steps"),
        ("return grads", "return {'d' + k: g for k, g in grads.items()}", "must have the keys ['W', 'W_in'"),
    ],
)
def test_a_result_of_the_wrong_form_is_refused_with_its_cause(right, wrong, message):
    with pytest.raises(rc.InputError, match=re.escape(message)):
        rc.grade(function(changed(BY_ROWS, right, wrong)))


def test_running_our_backward_pass_is_flagged_though_its_gradient_is_right():
    module = "__import__('sys').modules['rnncount.rnn.bp' + 'tt']"
    result = rc.grade(function(BORROWED.format(imports="", module=module)))
    assert result.report.ok and not result
    assert "FLAGGED" in result.diagnosis and result.borrowed == "rnncount.rnn.bptt.backward"


@pytest.mark.parametrize("call", ["simulate(net, u, T, rng=0)", "predict(net, u[:, 0])", "Runner(net).step(u[0, 0])"])
def test_using_our_forward_pass_is_not_flagged(call):
    source = changed(BY_ROWS, "    dr = dh", f"    rc.{call}\n    dr = dh")
    with cProfile.Profile():  # the grader watches calls by the same means
        assert rc.grade(function("import rnncount as rc" + source))


def test_a_grade_shows_in_a_notebook_with_its_text_escaped():
    result = rc.grade(function(changed(BY_TRIALS, " * on[t]", "")))
    assert "ReLU gate dropped" in repr(result) and "WRONG" in repr(result)
    assert "wherever h &lt;= 0" in result._repr_html_() and "Not yet" in result._repr_html_()


def test_adjoints_are_derivatives_with_respect_to_the_pre_activation():
    p = graded_problems()[0]
    dL_dh = rc.adjoints(p.net, p.u, p.target, noise=p.noise).dL_dh

    def loss(noise):
        return rc.loss_and_gradients(p.net, p.u, p.target, noise=noise["xi"])[0]

    assert np.any(dL_dh) and rc.gradcheck(loss, {"xi": p.noise}, {"xi": dL_dh}).ok
