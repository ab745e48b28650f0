"""What a check costs, and what it says when it is cut short."""

import time

import numpy as np
import pytest

import rnncount as rc
from rnncount.gradients.check import inner_check

X = np.random.default_rng(0).normal(size=(16, 30))
W = np.random.default_rng(1).normal(size=(30, 30)) / np.sqrt(30)
PARAMS = {"W": W, "b": W[0]}
GRADS = {"W": X.T @ np.cosh(X @ W + W[0]) ** -2, "b": np.sum(np.cosh(X @ W + W[0]) ** -2, axis=0)}


class Layer:
    def __init__(self, dtype=np.float64, ctrl_c_after=None):
        self.dtype = dtype
        self.ctrl_c_after = ctrl_c_after
        self.calls = 0

    def __call__(self, p):
        if self.calls == self.ctrl_c_after:
            raise KeyboardInterrupt
        self.calls += 1
        return float(np.tanh(X.astype(self.dtype) @ p["W"].astype(self.dtype) + p["b"].astype(self.dtype)).sum())


@pytest.fixture
def slow_layer(monkeypatch):
    """Each call takes a second, by the clock that the checker reads."""
    layer = Layer()
    monkeypatch.setattr(time, "monotonic", lambda: float(layer.calls))
    return layer


def test_a_wrong_gradient_or_float32_costs_at_most_three_right_checks():
    right, doubled, single = Layer(), Layer(), Layer(np.float32)
    assert rc.gradcheck(right, PARAMS, GRADS).ok
    assert "2 times" in rc.gradcheck(doubled, PARAMS, {**GRADS, "W": 2 * GRADS["W"]}).diagnosis["W"]
    assert rc.gradcheck(single, PARAMS, GRADS).ok
    assert max(doubled.calls, single.calls) <= 3 * right.calls


@pytest.mark.parametrize("entry", [(0, 3), (17, 29)])
def test_float32_still_finds_one_entry_that_is_off_by_two_percent(entry):
    wrong = GRADS["W"].copy()
    wrong[entry] += 0.02 * np.abs(wrong).max()
    assert rc.gradcheck(Layer(np.float32), PARAMS, {**GRADS, "W": wrong}, max_entries=20).parameters["W"].worst == entry


@pytest.mark.parametrize("name", PARAMS)
def test_ctrl_c_after_some_tens_of_calls_finds_either_array_wrong(name):
    wrong = GRADS[name].copy()
    wrong[-1] = 0
    report = rc.gradcheck(Layer(ctrl_c_after=40), PARAMS, {**GRADS, name: wrong})
    assert report.interrupted and report.outcome == "wrong" and list(report.diagnosis) == [name]


def test_an_interrupted_check_is_no_pass_and_stops_the_work_around_it():
    report = rc.gradcheck(Layer(ctrl_c_after=60), PARAMS, GRADS)
    assert report.outcome == "cannot tell"
    assert "INTERRUPTED: nothing wrong so far; verified 930 of 930 entries (9" in str(report)
    with pytest.raises(KeyboardInterrupt, match="nothing wrong so far"):
        rc.assert_gradients(Layer(ctrl_c_after=60), PARAMS, GRADS)
    with pytest.raises(KeyboardInterrupt):
        inner_check(Layer(ctrl_c_after=60), PARAMS, GRADS)


@pytest.mark.parametrize(("seconds", "outcome"), [(1, "cannot tell"), (60, "right")])
def test_max_seconds_passes_only_what_was_verified(slow_layer, seconds, outcome):
    report = rc.gradcheck(slow_layer, PARAMS, GRADS, max_seconds=seconds)
    assert slow_layer.calls <= max(seconds + 1, 2)
    assert report.outcome == outcome and f"Stopped after {seconds} s" in str(report)


def test_with_no_directions_a_stopped_check_does_not_pass(slow_layer):
    report = rc.gradcheck(slow_layer, PARAMS, GRADS, max_seconds=60, directions=0)
    assert report.outcome == "cannot tell" and "stopped before it had settled" in report.parameters["b"].reason


@pytest.mark.parametrize("seconds", [0, -1, np.nan, "60"])
def test_max_seconds_must_be_a_time(seconds):
    with pytest.raises(rc.InputError, match="max_seconds must be a number above 0"):
        rc.gradcheck(Layer(), PARAMS, GRADS, max_seconds=seconds)


def test_a_long_check_shows_progress_unless_told_not_to(slow_layer, capsys):
    rc.gradcheck(slow_layer, PARAMS, GRADS, progress=False)
    assert capsys.readouterr().err == ""
    rc.gradcheck(slow_layer, PARAMS, {**GRADS, "b": -GRADS["b"]})
    assert "wrong so far: b" in capsys.readouterr().err
