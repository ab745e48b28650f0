"""Counting is one task among others, and nothing that the user states is passed over."""

import functools
import pickle

import numpy as np
import pytest
from helpers import SMALL, SMALL_FLAGS, assert_identical

import rnncount as rc
from rnncount.sweeps.plan import describe_function

BRIEF = rc.recipe("general", n_neurons=6, dt_ms=100, epochs=4, trials_per_epoch=8)
BRIEF_FLAGS = "--task flip-flop --dt-ms 100 --epochs 1 --trials-per-epoch 4"
RNG = np.random.default_rng(0)
TASK = rc.Task(RNG.random((5, 4, 2)), RNG.random((5, 4, 1)))


@pytest.fixture(scope="module")
def flip_flop():
    return rc.train(BRIEF.replace(activation="tanh"), "flip-flop").network


def test_counting_works_wherever_a_standard_task_does():
    result = rc.train(SMALL, "counting", validation="counting")
    assert_identical(result.network.params, rc.train(SMALL).network.params)
    assert result.validation_accuracies[0, 0] == 0
    assert rc.score(rc.load("robust").replace(dt_ms=20)).accuracy == 1
    assert rc.analyze_task(result.network).score.trials.n_trials == 45


def test_evaluate_analyze_and_export_take_any_network(flip_flop, tmp_path):
    expected = rc.score(flip_flop, n_trials=9).loss
    assert rc.evaluate(flip_flop, n_trials=9).loss == rc.evaluate(flip_flop, "flip-flop", n_trials=9).loss == expected
    study = rc.analyze(flip_flop, n_trials=3)
    with np.load(*rc.export(study, tmp_path)) as file:
        assert np.array_equal(file["r"], study.trace.r)
    refused = {
        "overwrite=True": lambda: rc.export(study, tmp_path),
        "takes what analyze returns": lambda: rc.export(study.score, tmp_path),
        "are for counting": lambda: rc.evaluate(flip_flop, rights=[1], task="flip-flop"),
        "n_trials has no effect": lambda: rc.evaluate(rc.load("paper"), n_trials=5),
    }
    for message, attempt in refused.items():
        with pytest.raises(rc.InputError, match=message):
            attempt()


@pytest.mark.parametrize(("answer", "stops"), [(12, False), ("yes", False), (True, True), (np.float64(1) > 0, True)])
def test_only_true_stops_a_run_and_the_progress_line_says_so(capsys, answer, stops):
    assert rc.train(BRIEF, TASK, callback=lambda epoch: answer, progress=True).stopped == stops
    assert ("stopped by the callback" in capsys.readouterr().err) == stops


@pytest.mark.parametrize(
    "flag", ["--activation relu", "--n-neurons 100", "--tau-ms 200", "--spectral-radius 3", "--cell gru"]
)
def test_a_flag_that_the_first_network_contradicts_is_refused(cli, flip_flop, flag):
    rc.save(flip_flop, "first.npz")
    result = cli(f"train {BRIEF_FLAGS} --init first.npz {flag} --out second")
    assert result.code == 2 and f"{flag.split()[0][2:].replace('-', '_')} = " in result.err


def test_how_first_weights_are_drawn_is_recorded_only_if_it_is_true_of_them(flip_flop):
    same = rc.train(BRIEF.replace(spectral_radius=1.2), "flip-flop", init=flip_flop).network
    by_hand = flip_flop.replace(provenance={})
    other = rc.train(BRIEF, "flip-flop", init=by_hand).network
    assert (
        same.provenance["settings"]["spectral_radius"] == 1.2 and "spectral_radius" not in other.provenance["settings"]
    )
    with pytest.raises(rc.InputError, match="spectral_radius = 1.2 has no effect on the network to start from"):
        rc.train(BRIEF.replace(spectral_radius=1.2), "flip-flop", init=by_hand)


def test_settings_remember_what_was_stated():
    stated = rc.recipe("general", n_neurons=100).replace(seed=0)
    assert stated.stated == pickle.loads(pickle.dumps(stated)).stated == {"n_neurons": 100, "seed": 0}
    assert stated != rc.recipe("general") and stated.as_dict() == rc.recipe("general").as_dict()
    assert rc.Settings(frozen="none").frozen == ()


@pytest.mark.parametrize("seed", range(4))
def test_a_stop_between_two_checks_leaves_no_mark_on_the_resumed_run(tmp_path, seed):
    settings = BRIEF.replace(seed=seed, epochs=6, keep="loss", check_every=3, learning_rate=0.3, cosine_decay=False)
    stopped = rc.train(settings, TASK, callback=lambda epoch: epoch.epoch == 4 + seed % 2, out=tmp_path)
    resumed, whole = rc.train(settings, TASK, out=tmp_path, resume=True), rc.train(settings, TASK)
    assert stopped.kept_epoch in (3, 4 + seed % 2) and resumed.kept_epoch == whole.kept_epoch
    assert_identical(resumed.network.params, whole.network.params)


def test_validation_may_begin_or_end_on_resuming_but_not_change(tmp_path):
    def until(last, **options):
        return rc.train(BRIEF, TASK, callback=lambda epoch: epoch.epoch == last, out=tmp_path, resume=True, **options)

    until(1)
    until(2, validation=TASK)
    with pytest.raises(rc.InputError, match="validation trials have changed"):
        until(3, validation=rc.Task(TASK.inputs, 2 * TASK.targets))
    assert np.isfinite(until(3).validation_losses[0]).tolist() == [False, True, False]


def test_a_run_from_a_network_with_a_tonic_input_resumes_without_it(flip_flop, tmp_path):
    settings = rc.Settings(**BRIEF.stated)
    rc.train(settings, "flip-flop", init=flip_flop, callback=lambda epoch: epoch.epoch == 2, out=tmp_path)
    resumed = rc.train(settings, "flip-flop", out=tmp_path, resume=True)
    assert_identical(resumed.network.params, rc.train(settings, "flip-flop", init=flip_flop).network.params)


@pytest.mark.parametrize("validation", [None, rc.tasks.FlipFlop(dt_ms=100, trial_ms=600)], ids=["none", "other"])
def test_the_command_line_resumes_a_standard_task_begun_in_python(cli, validation):
    task = rc.tasks.FlipFlop(dt_ms=100, trial_ms=1000)
    rc.train(BRIEF, task, validation=validation, callback=lambda epoch: epoch.epoch == 2, out="run")
    assert cli("train --resume --out run").code == 0
    assert_identical(rc.load("run").params, rc.train(BRIEF, task).network.params)


def test_from_trials_keeps_the_subclass():
    class Mine(rc.Task):
        def accuracy(self, y):
            return 0.25

    task = Mine.from_trials([np.ones((3, 2)), np.ones((5, 2))], [np.ones((3, 1)), np.ones((5, 1))])
    assert rc.score(rc.load("paper"), task).accuracy == 0.25


def test_a_file_is_read_in_the_stated_order_and_the_user_is_told(cli):
    mask = RNG.random((5, 4))
    np.savez("steps.npz", inputs=TASK.inputs, targets=TASK.targets, mask=mask)
    np.savez("trials.npz", inputs=TASK.inputs.swapaxes(0, 1), targets=TASK.targets.swapaxes(0, 1), mask=mask.T)
    train = "train --n-neurons 3 --epochs 1 --trials-per-epoch 4 --task"
    assert "5 trials of 4 steps" in cli(f"{train} trials.npz --out swapped").err
    assert "4 trials of 5 steps" in cli(f"{train} trials.npz --trials-first --out a").err
    cli(f"{train} steps.npz --out b")
    assert_identical(rc.load("a").params, rc.load("b").params)
    assert cli("evaluate a").out == cli("evaluate b").out == cli("evaluate b --task trials.npz --trials-first").out
    assert cli("train --resume --out a").code == 0
    assert "is for a file of trials" in cli(f"{train} flip-flop --trials-first --out c").err


def test_a_sweep_gives_a_setting_to_the_conditions_that_can_use_it(cli, no_rendering):
    sweep = f"sweep {BRIEF_FLAGS} --n-neurons 3 --seeds 0 --workers 1 --vary method=bptt,truncated"
    assert "2 runs, 0 failed" in cli(f"{sweep} --window 2 --frozen none --out one").out
    both = cli(f"{sweep} --vary window=2,3 --out two").out
    assert "method=bptt\n" in both and "method=truncated, window=3\n" in both and "3 runs, 0 failed" in both
    assert "2 runs" in cli("sweep --resume --out one").out and "3 runs" in cli("sweep --resume --out two").out
    assert "needs a window" in cli(f"{sweep} --out no").err
    assert "window = 2 has no effect" in cli(f"sweep {SMALL_FLAGS} --vary method=bptt,local --window 2 --out no").err
    assert "RTRL would hold" in cli(f"sweep {BRIEF_FLAGS} --n-neurons 400 --vary method=bptt,rtrl --out no").err


def scaled(net, by):
    return by * net.W.sum()


class Above:
    def __init__(self, level):
        self.level = level

    def __call__(self, net):
        return (self.level < net.W).sum()


@pytest.mark.parametrize(
    "make",
    [
        lambda k: functools.partial(scaled, by=k),
        lambda k: lambda net, by=k: by,
        lambda k: lambda net: k * net.W.sum(),
        lambda k: eval(f"lambda net: sum(w > {k} for w in net.W)"),
        Above,
    ],
    ids=["partial", "default", "closure", "comprehension", "object"],
)
def test_a_changed_measure_is_told_from_the_same_one(make):
    assert describe_function(make(1)) == describe_function(make(1)) != describe_function(make(2))
