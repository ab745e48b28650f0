"""Pauses, the loss on speed, and the shipped network that was trained with both."""

import json

import numpy as np
import pytest
from helpers import SMALL, SMALL_FLAGS, assert_identical
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.counting.analysis.behaviour import Reach, reach
from rnncount.counting.task import CORNER_WEIGHT, PAUSE_INPUT, corner_weights, counting_targets, counting_task
from rnncount.counting.training import SpeedLoss
from rnncount.rnn.gradient import Rule
from rnncount.rnn.optimiser import bounds_of
from rnncount.settings import counting_of

PACED = SMALL.replace(target_shape="ramp", trial_ms=800, max_left=2, max_right=2, pause_ms=200, speed_weight=10)


@given(st.integers(0, 7), st.integers(0, 6), st.integers(0, 2))
def test_a_pause_holds_the_target_and_then_the_count_goes_on(first, length, delay):
    settings = rc.Settings(target_shape="ramp", count_delay_ms=50 * delay)
    u = np.array([[3, 4]])
    paused = np.isin(np.arange(20), range(first, first + length))[:, None]
    plain = counting_targets(u, 20, 50, settings).ravel().tolist()
    held = first + delay
    expected = plain[:held] + [plain[held]] * length + plain[held:]
    assert counting_targets(u, 20, 50, settings, paused).ravel().tolist() == expected[:20]


def test_the_target_waits_exactly_while_the_input_says_so():
    task = counting_task(counting_of(rc.recipe("steady", count_delay_ms=0)), 20)
    L, R = task.inputs[0, :, :2].T
    on = task.inputs[..., 2] == PAUSE_INPUT
    target = task.targets[..., 0]
    assert (task.inputs[..., :2] == task.inputs[0, :, :2]).all()
    np.testing.assert_allclose(target[-1], L + R)
    assert np.array_equal(np.diff(target, axis=0) > 0, (~on & (target < L + R))[:-1])
    assert on.any(axis=0).mean() == pytest.approx(0.7, abs=0.04)
    assert on.sum(axis=0).max() == 30


def test_the_pauses_are_the_same_at_any_time_step_and_differ_with_the_seed():
    coarse, fine = (
        counting_task(counting_of(PACED), dt).inputs[..., 2].sum(axis=0) / PAUSE_INPUT * dt for dt in (25, 5)
    )
    assert np.abs(coarse - fine).max() < 25
    assert not np.array_equal(*(counting_task(counting_of(PACED), 25, seed).inputs for seed in (0, 1)))


def test_the_weight_is_low_from_60_ms_before_a_corner_to_120_ms_after():
    target = counting_targets(np.array([[1, 5]]), 50, 20, rc.Settings(target_shape="ramp"))
    low = np.flatnonzero(corner_weights(target, 20) == CORNER_WEIGHT)
    assert (20 * low).tolist() == [*range(0, 121, 20), *range(440, 621, 20)]


@pytest.mark.parametrize("masked", [False, True])
def test_the_loss_on_speed_matches_finite_differences(masked):
    rng = np.random.default_rng(0)
    y, target = rng.normal(size=(2, 9, 3, 1))
    mask = rng.choice([0, CORNER_WEIGHT, 1, 1, 1], y.shape) if masked else None
    loss = SpeedLoss(weight=3, steps_per_count=4)
    rc.assert_gradients(lambda y: loss(y, target, mask)[0], y, loss(y, target, mask)[1])
    without_speed = SpeedLoss(0, 4)(y, target, mask)[1]
    assert rc.gradcheck(lambda y: loss(y, target, mask)[0], y, without_speed).outcome == "wrong"


@pytest.mark.parametrize("per_count", [5, 100])
def test_a_count_that_is_a_tenth_too_fast_costs_the_same_at_any_time_step(per_count):
    target = np.arange(20 * per_count).reshape(-1, 1, 1) / per_count

    def on_speed(y, mask=None):
        return SpeedLoss(1, per_count)(y, target, mask)[0] - SpeedLoss(0, per_count)(y, target, mask)[0]

    assert on_speed(1.1 * target) == pytest.approx(0.1**2, rel=0.02)
    assert on_speed(target + 3) == pytest.approx(0)
    assert on_speed(1.1 * target, np.full(target.shape, CORNER_WEIGHT)) == 0


def test_gradients_and_scores_each_take_the_speed_at_their_own_time_step(monkeypatch):
    learned_by = set()
    gradient = Rule.gradient

    def spy(rule, net, batch, *others):
        learned_by.add(batch.loss)
        return gradient(rule, net, batch, *others)

    monkeypatch.setattr(Rule, "gradient", spy)
    result = rc.train(PACED.replace(train_dt_ms=50, noise_std=0), validation="counting")
    assert learned_by == {SpeedLoss(10, 2)}
    found = rc.score(result.last)
    by_hand = SpeedLoss(10, 4)(found.y, found.trials.targets, found.trials.mask)[0]
    assert [found.loss, result.validation_losses[-1, -1]] == pytest.approx([by_hand] * 2, rel=1e-4)


@pytest.mark.parametrize(
    "change",
    [
        {"speed_weight": 0, "target_shape": "stairs"},
        {"pause_ms": 0},
        {"operand_code": "thermometer", "show_ms": 100},
        {"strategy": "down", "practice_epochs": 1, "grace_ms": 50},
        {"cell": "gru"},
    ],
)
def test_with_other_variants_it_is_saved_and_scored_alike(tmp_path, change):
    net = rc.train(PACED.replace(**change), out=tmp_path).network
    assert np.array_equal(rc.evaluate(rc.load(tmp_path)).error, rc.evaluate(net).error)


def test_a_stopped_run_resumes_to_the_same_bits(tmp_path):
    rc.train(PACED, out=tmp_path, callback=lambda epoch: epoch.stage == 2)
    assert_identical(rc.train(PACED, out=tmp_path, resume=True).network.params, rc.train(PACED).network.params)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"target_shape": "stairs"}, "no effect unless target_shape = ramp"),
        ({"pause_ms": 800}, "must be below trial_ms"),
        ({"pause_ms": 30}, "does not divide pause_ms"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(change, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.train(PACED.replace(**change))


def test_the_loss_on_speed_is_not_dropped_in_silence():
    with pytest.raises(rc.InputError, match="speed_weight = 10.0 has no effect on a run with a loss of your own"):
        rc.train(PACED, loss=SpeedLoss(1, 1))


@pytest.mark.parametrize(
    ("model", "arguments", "cause"),
    [
        ("counter", {"pause": (100, 200)}, "no input for a pause"),
        ("steady", {"pause": (200, 100)}, "a start and a later end"),
        ("steady", {"pause": 200}, "a start and a later end"),
        ("steady", {"pause": (-1, 200)}, "0 ms or more"),
        ("steady", {"pause": (500, 600), "trial_ms": 500}, "begins after the trial"),
        ("steady", {"pause": (100, 200), "task": "flip-flop"}, "pause is for counting"),
    ],
)
def test_a_pause_that_cannot_be_given_is_refused(model, arguments, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.evaluate(rc.load(model), **arguments)


def test_steady_keeps_dales_law_and_its_pace_to_50():
    net = rc.load("steady")
    lower, upper = bounds_of(net.cell, net.params)
    assert all(((lower[name] <= array) & (array <= upper[name])).all() for name, array in net.params.items())
    assert net.dt_ms == 1
    assert reach(net) == Reach(50, 50)


def test_steady_waits_out_a_pause_longer_than_any_in_training():
    net = rc.load("steady")
    plain, paused = (rc.evaluate(net, [1, 9], [6, 9], pause=pause) for pause in (None, (300, 1300)))
    assert paused.correct.all()
    assert np.ptp(paused.y[450:1300], axis=0).max() < 0.5
    np.testing.assert_allclose(paused.reaction_ms - plain.reaction_ms, 1000, atol=60)


def test_steady_has_one_integrator_until_neuron_1_stops_it():
    net = rc.load("steady").replace(noise_std=0)
    u = [3, 5, 0]
    trace = rc.simulate(net, [u], 1500)
    steps = rc.jacobians(net, u, trace.state[[250, -1], 0]).state
    counting, at_rest = np.sort(np.abs(np.linalg.eigvals(steps)))
    assert counting[-1] == pytest.approx(1, abs=1e-4)
    assert max(counting[-2], at_rest[-1]) < 0.996
    assert trace.gate[[250, -1], 0, 1].tolist() == [False, True]
    assert rc.lesion_effect(net, [u], [1], trial_ms=1500).final_shift.item() > 9


def test_the_idle_line_of_the_pause_does_not_keep_states_from_superposing():
    found = rc.analyze(rc.load("steady").replace(dt_ms=10)).superposition
    assert len(found.problem) > 18
    assert found.state_error.max() < 0.05


def test_the_commands_understand_pauses(cli, no_rendering):
    added = cli("add 3 7 --model steady --pause 300 600").out
    assert added.count("paused") == 3
    assert "3 + 7 = 10 (right)" in added
    paused = json.loads(cli("evaluate steady --left 3 --right 7 --pause 300 600 --json").out)
    assert paused["reaction_ms"][0][0] == pytest.approx(1000, abs=80)
    assert cli(f"train {SMALL_FLAGS} --max-left 2 --pause-ms 200 --out run").code == 0
    assert rc.load("run").n_inputs == 3
    assert cli("analyze run --left 1-2 --right 4-6 --out report").code == 0
