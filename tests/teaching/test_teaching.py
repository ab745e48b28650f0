import numpy as np
import pytest
from helpers import assert_close

import rnncount as rc
from rnncount.teaching.credit import credit_assignment
from rnncount.teaching.grading import grade, tiny_problem
from rnncount.teaching.mistakes import MISTAKES, Departures, departing_gradients
from rnncount.teaching.worked_example import worked_example

# Written apart from the package, as a student might: one trial at a time, with column vectors and a carry.
STUDENT = """
import numpy as np

def backward(net, u, trace, target):
    T, B, N = trace.r.shape
    a = net.dt_ms / net.tau_ms
    g = {k: np.zeros_like(v) for k, v in net.params.items()}
    for i in range(B):
        r, y, on = trace.r[:, i], trace.y[:, i], trace.gate[:, i]
        carry_r, carry_y = np.zeros(N), 0.0
        for t in range(T - 1, -1, -1):
            e = 2 * (y[t] - target[t, i]) / target.size
            dy = e + carry_y
            g["W_out"] += np.outer(dy, r[t])
            dr = carry_r + net.W_out.T @ dy
            dh = a * dr * on[t]
            g["W_in"] += np.outer(dh, u[t, i])
            g["W"] += np.outer(dh, r[t - 1] * (t > 0))
            g["W_fb"] += np.outer(dh, y[t - 1] * (t > 0))
            carry_r = (1 - a) * dr + net.W.T @ dh
            carry_y = net.W_fb.T @ dh
    return g
"""
PLANTED = [
    ("e + carry_y", "e", "feedback path dropped"),
    ("(1 - a) * dr + ", "", "leak dropped"),
    (" + net.W.T @ dh", "", "recurrent path dropped"),
    (" * on[t]", "", "ReLU gate dropped"),
    ("on[t]", "(r[t] > 0)", "ReLU gate taken from the rate"),
    ("on[t]", "on[t - 1]", "ReLU gate off by one step"),
    ("on[t]", "on[max(t - 1, 0)]", "ReLU gate off by one step"),
    ("on[t]", "on[min(t + 1, T - 1)]", "ReLU gate off by one step"),
    ("a * dr * on", "dr * on", "dt/tau missing"),
    ("net.W.T @ dh", "net.W @ dh", "W not transposed"),
    ("np.outer(dy, r[t])", "np.outer(e, r[t])", "W_out's path through the feedback missed"),
    (" / target.size", "", "sum for mean"),
    (" / target.size", " / (T * B)", "sum for mean"),
    ("e = 2 * ", "e = ", "factor 2 missing"),
    ("[t - 1] * (t > 0)", "[t]", "state off by one step"),
]


def graded(source, seed=0):
    exec(source, namespace := {})
    return grade(namespace["backward"], seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_right_backward_pass_passes(seed):
    assert graded(STUDENT, seed).report.ok


@pytest.mark.parametrize(("right", "wrong", "name"), PLANTED)
def test_each_planted_mistake_is_caught_and_named(right, wrong, name):
    result = graded(STUDENT.replace(right, wrong))
    assert not result.report.ok and [mistake.name for mistake in result.mistakes] == [name]


def test_every_mistake_is_planted():
    assert {name for _, _, name in PLANTED} == {mistake.name for mistake in MISTAKES}


def test_two_mistakes_at_once_are_both_named():
    result = graded(STUDENT.replace(" * on[t]", "").replace(" / target.size", ""))
    assert [mistake.name for mistake in result.mistakes] == ["ReLU gate dropped", "sum for mean"]


def test_from_starter_to_grade_on_the_command_line(cli, tmp_path):
    assert cli("gradcheck --starter mine.py").code == 0
    assert "already exists" in cli("gradcheck --starter mine.py").err
    unfinished = cli("gradcheck --backward mine.py:backward")
    assert unfinished.code == 2 and "mine.py, line" in unfinished.err and "NotImplementedError" in unfinished.err
    cases = [
        (STUDENT, 0, "passed"),
        (STUDENT.replace("e + carry_y", "e"), 1, "feedback path dropped"),
        (STUDENT.replace("e + carry_y", "e - carry_y"), 1, "none of the classic mistakes"),
        (STUDENT.replace("return g", "return None"), 2, "dict of arrays"),
        ("def backward(:", 2, "SyntaxError"),
        ("", 2, "no function 'backward'"),
    ]
    for source, code, message in cases:
        (tmp_path / "mine.py").write_text(source)
        result = cli("gradcheck --backward mine.py:backward")
        assert result.code == code and message in result.out + result.err


def test_adjoints_are_derivatives_with_respect_to_the_drive():
    p = tiny_problem()
    dL_dh = rc.adjoints(p.net, p.u, p.target, noise=p.noise).dL_dh

    def loss(noise):
        return rc.loss_and_gradients(p.net, p.u, p.target, noise=noise["xi"])[0]

    assert rc.gradcheck(loss, {"xi": p.noise}, {"xi": dL_dh}).ok


def test_truncation_stops_the_gradient_at_each_window():
    p = tiny_problem()
    trace, in_first_window = p.trace(p.net.params), np.arange(11) < 4
    target = np.where(in_first_window[:, None, None], p.target, trace.y)
    truncated = departing_gradients(p.net, p.u, trace, target, Departures(window=4))
    assert_close(truncated, rc.loss_and_gradients(p.net, p.u, target, noise=p.noise)[1], 1e-10)

    u = p.u * in_first_window[:, None, None]  # now only the first window has input, and only the later ones have error
    trace = rc.simulate(p.net, u, 11, noise=p.noise)
    target = np.where(in_first_window[:, None, None], trace.y, p.target)
    assert not departing_gradients(p.net, u, trace, target, Departures(window=4))["W_in"].any()
    assert departing_gradients(p.net, u, trace, target, Departures(window=5))["W_in"].any()


def test_credit_starts_at_the_readout_and_the_longest_window_is_exact():
    net = rc.load("paper").replace(dt_ms=10)
    credit = credit_assignment(net)
    assert credit.size[0] == pytest.approx(np.linalg.norm(net.W_out), rel=1e-5)
    np.testing.assert_allclose(credit.paths["leak"], 0.9 * credit.size[:-1])
    assert credit.relative_error[-1] < 1e-10 and credit.relative_error[0] > 0.5


def test_the_worked_example_shows_a_closed_gate_a_clipped_weight_and_a_lower_loss(cli):
    e = worked_example()
    assert_close(e.grads, e.differences, 1e-7)
    assert np.array_equal(e.h > 0, e.trace.gate) and not e.trace.gate.all() and e.loss_after < e.loss
    out = cli("explain").out
    assert f"{e.grads['W'][0, 0]:.8f}" in out and out.count("clipped") == 1
