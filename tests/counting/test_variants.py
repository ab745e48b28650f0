"""The task's variants: other codes, brief operands, other strategies, practice and a held inhibitory gain."""

import tracemalloc

import numpy as np
import pytest
from helpers import SMALL, assert_identical

import rnncount as rc
from rnncount.counting import training
from rnncount.counting.analysis import behaviour
from rnncount.counting.analysis.behaviour import reach
from rnncount.counting.task import counting_targets, counting_task, encode
from rnncount.counting.training import HeldGain
from rnncount.rnn import checks
from rnncount.rnn.initial import initial_network
from rnncount.rnn.optimiser import bounds_of
from rnncount.settings import counting_of, from_recipe


def taught(settings, net):
    """The behaviour of a readout that follows its target exactly."""
    grid = behaviour.make_grid(net.replace(provenance={"settings": settings.as_dict()}))
    return behaviour.behaviour_of(grid, counting_targets(grid.u, grid.n_steps, grid.dt_ms, settings)[..., 0])


def inhibition_over_excitation(net):
    E = net.n_excitatory
    return -net.W[:, E:].sum(axis=1) / net.W[:, :E].sum(axis=1)


def test_the_log_code_keeps_the_ends_and_squeezes_large_numbers():
    line = encode(np.array([[n, 0.0] for n in range(10)]), rc.tasks.Counting(operand_code="log"))[:, 0]
    assert line[[0, 9]] == pytest.approx([0, 9])
    assert (np.diff(line, 2) < 0).all()


@pytest.mark.parametrize(("left", "right"), [(n, 13 - n) for n in range(1, 13)])
def test_line_codes_can_be_read_back(left, right):
    u = np.array([[left, right]], float)
    tuned = encode(u, rc.tasks.Counting(operand_code="tuning", code_max=12)).reshape(2, 12)
    filled = encode(u, rc.tasks.Counting(operand_code="thermometer", code_max=12)).reshape(2, 12)
    assert (tuned.argmax(axis=1) + 1).tolist() == filled.sum(axis=1).tolist() == [left, right]


def test_brief_operands_are_gone_in_training_and_in_the_test():
    settings = SMALL.replace(show_ms=100)
    net = rc.train(settings).network
    for inputs in (counting_task(counting_of(settings), 25).inputs, behaviour.make_grid(net).inputs):
        assert inputs[:4].all()
        assert not inputs[4:].any()
    lasting = net.replace(provenance={})
    brief_y, lasting_y = (rc.evaluate(network).y for network in (net, lasting))
    np.testing.assert_allclose(brief_y[:4], lasting_y[:4], atol=1e-4)
    assert np.abs(brief_y[4] - lasting_y[4]).min() > 1e-3


@pytest.mark.parametrize(("strategy", "steps"), [("left", [2, 3, 4, 5, 5]), ("down", [2, 1, 0, -1, -1])])
def test_targets_go_up_or_down(strategy, steps):
    assert counting_targets(np.array([[2, 3]]), 5, 100, rc.Settings(strategy=strategy)).ravel().tolist() == steps


@pytest.mark.parametrize("strategy", ["left", "larger", "down"])
def test_a_perfect_counter_is_right_and_takes_100_ms_a_count(strategy):
    perfect = taught(SMALL.replace(strategy=strategy), initial_network(SMALL, 2, 1))
    assert perfect.correct.all()
    assert perfect.ms_per_count() == pytest.approx(100)
    assert perfect.ms_per_count(~perfect.grid.trained) == pytest.approx(100)


def test_an_adder_is_wrong_when_its_settings_say_subtract():
    net = rc.load("robust").replace(dt_ms=20)
    assert rc.evaluate(net).correct.all()
    assert not rc.evaluate(net.replace(provenance={"settings": {"strategy": "down"}})).correct.any()


@pytest.mark.parametrize(
    "change",
    [
        {"operand_code": "log"},
        {"show_ms": 100},
        {"strategy": "down", "practice_epochs": 1},
        {"strategy": "larger"},
        {"inhibitory_gain": 0.5, "practice_epochs": 1},
    ],
)
def test_a_variant_is_saved_and_scored_alike_after_loading(tmp_path, change):
    net = rc.train(SMALL.replace(**change), out=tmp_path).network
    loaded = rc.load(tmp_path / "model.npz")
    assert behaviour.settings_of(loaded).as_dict() == SMALL.replace(**change).as_dict()
    assert np.array_equal(rc.evaluate(loaded).error, rc.evaluate(net).error)


def test_a_line_code_refuses_what_it_cannot_show():
    net = rc.train(SMALL.replace(operand_code="thermometer")).network
    assert reach(net).right_up_to <= 9
    with pytest.raises(rc.InputError, match="code_max = 9, so it cannot show 10"):
        rc.evaluate(net, rights=[3, 10])
    with pytest.raises(rc.InputError, match="no negative numbers"):
        rc.evaluate(net, lefts=[-1, 2])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"code_max": 12}, "no effect with the scalar code"),
        ({"operand_code": "thermometer", "tuning_width": 1}, "no effect with the thermometer code"),
        ({"operand_code": "tuning", "max_left": 12}, "code_max must be at least"),
        ({"show_ms": 2000}, "must be below trial_ms"),
        ({"show_ms": 30}, "does not divide show_ms"),
        ({"target_shape": "answer", "count_delay_ms": 50}, "no effect"),
        ({"inhibitory_gain": 1, "dale": False}, "needs Dale's law"),
        ({"inhibitory_gain": 1, "frozen": ["W"]}, "cannot be frozen"),
        ({"inhibitory_gain": 1, "excitatory_fraction": 1}, "both kinds"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(change, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.train(SMALL.replace(**change))


def test_a_network_to_start_from_keeps_its_code():
    net = rc.train(SMALL.replace(operand_code="log")).network
    assert rc.train(SMALL, init=net).network.provenance["settings"]["operand_code"] == "log"


def test_practice_is_fine_tuning_on_the_answer():
    settings = SMALL.replace(practice_epochs=3, cosine_decay=True)
    epochs = []
    result = rc.train(settings, callback=epochs.append)
    before = rc.train(settings.replace(practice_epochs=0)).network
    by_hand = from_recipe(SMALL.stated, target_shape="answer", stages=[3], epochs=3, keep="last")
    assert_identical(result.network.params, rc.train(by_hand, init=before).network.params)
    assert [(epoch.stage, epoch.epoch) for epoch in epochs[-4:]] == [(2, 4), (3, 1), (3, 2), (3, 3)]
    assert_identical(epochs[-2].network.params, rc.train(settings.replace(practice_epochs=2)).network.params)


def test_practice_shortens_reaction_times():
    net = rc.load("counter").replace(dt_ms=25)
    settings = from_recipe(training.practice(rc.recipe("counter", train_dt_ms=0, practice_epochs=40).as_dict()))
    practised = rc.evaluate(rc.train(settings, init=net).network)
    assert rc.evaluate(net).ms_per_count() > 80
    assert practised.ms_per_count() < 40
    assert practised.correct[practised.grid.trained].mean() > 0.9


def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path, monkeypatch):
    monkeypatch.setattr("rnncount.core.runs.CHECKPOINT_SECONDS", 0)
    settings = SMALL.replace(practice_epochs=2, inhibitory_gain=0.7)
    for stage in (2, 3):

        def interrupt(epoch, stage=stage):
            if epoch.stage == stage:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            rc.train(settings, out=tmp_path, resume=stage == 3, callback=interrupt)
        assert not (tmp_path / "model.npz").exists()
    rc.train(settings, out=tmp_path, resume=True)
    assert_identical(rc.load(tmp_path / "model.npz").params, rc.train(settings).network.params)


@pytest.mark.parametrize("gain", [0.25, 2])
def test_the_gain_is_held_at_every_epoch_and_drifts_if_it_is_not(gain):
    settings = SMALL.replace(inhibitory_gain=gain, learning_rate=3e-3, weight_decay=0.1, practice_epochs=2)
    epochs = []
    net = rc.train(settings, callback=epochs.append).network
    for epoch in epochs:
        np.testing.assert_allclose(inhibition_over_excitation(epoch.network), gain, rtol=1e-5)
    free = rc.train(settings.replace(inhibitory_gain=0), init=net).network
    assert np.abs(inhibition_over_excitation(free) / gain - 1).max() > 0.1


def test_part_of_w_cannot_be_frozen_under_a_gain():
    with pytest.raises(rc.InputError, match="W cannot be frozen, even in part"):
        rc.train(SMALL.replace(inhibitory_gain=1), frozen={"W": np.eye(10)})


def test_the_gradient_through_the_held_gain_matches_finite_differences():
    settings = SMALL.replace(inhibitory_gain=0.6, dtype="float64")
    net = initial_network(settings, 2, 1)
    optimiser = HeldGain(0.6, net.n_excitatory, net.params, *bounds_of(net.cell, net.params), settings)
    start = optimiser.W.copy()
    weights = np.random.default_rng(0).normal(size=start.shape)

    def loss(W):
        optimiser.W[...] = W
        optimiser.hold()
        return np.sum(weights * optimiser.W**2)

    plain = 2 * weights * start
    rc.assert_gradients(loss, start, optimiser.through_hold(plain))
    assert rc.gradcheck(loss, start, plain).outcome == "wrong"


def test_a_network_of_another_task_is_not_scored_on_counting_unasked():
    counting = counting_task(counting_of(SMALL), 25)
    subtraction = rc.Task(counting.inputs, counting_targets(counting.inputs, 80, 25, SMALL.replace(strategy="down")))
    assert rc.evaluate(initial_network(SMALL, 2, 1)).error.shape == (81,)
    for cell in ("rate", "gru"):
        net = rc.train(rc.recipe("general", n_neurons=3, epochs=1, dt_ms=25), subtraction, cell=cell).network
        for test in (rc.evaluate, rc.analyze):
            with pytest.raises(rc.InputError, match="does not hold its task"):
                test(net)
    with pytest.warns(UserWarning, match="not to add"):
        rc.evaluate(net, "counting")


@pytest.mark.parametrize("change", [{}, {"show_ms": 100}])
def test_estimates_of_memory_cover_the_peak_without_doubling_it(monkeypatch, change):
    settings = SMALL.replace(dt_ms=5, max_left=60, max_right=20, stages=[1], epochs=1, trials_per_epoch=9, **change)
    net = rc.train(settings).network
    monkeypatch.setattr(checks, "_SURELY_FITS", 0)
    for module, work in ((checks, lambda: rc.train(settings)), (behaviour, lambda: rc.evaluate(net, range(100)))):
        asked = []
        monkeypatch.setattr(module, "require_memory", lambda n_bytes, work, asked=asked: asked.append(n_bytes))
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak <= asked[0] <= 2 * peak
