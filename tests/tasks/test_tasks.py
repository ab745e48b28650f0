import json
import os

import numpy as np
import pytest

import rnncount as rc
from rnncount.cli.tasks import CHOICES
from rnncount.tasks import TASKS

every_task = pytest.mark.parametrize("name", TASKS)
CHOICE_TASKS = [name for name in TASKS if name != "flip-flop"]
SHORT = "--n-neurons 10 --epochs 2 --trials-per-epoch 32"


@every_task
@pytest.mark.parametrize("dt_ms", [7, 20, 50])
def test_the_targets_are_right_and_other_answers_are_not(name, dt_ms):
    task = TASKS[name](dt_ms=dt_ms)
    trials = task(0, 200)
    assert (trials.n_inputs, trials.n_outputs) == (len(task.input_names), len(task.output_names))
    assert trials.n_steps * dt_ms == pytest.approx(TASKS[name]().n_steps * 20, rel=0.02)
    assert trials.accuracy(trials.targets) == 1
    assert trials.accuracy(-trials.targets) == trials.accuracy(np.nan * trials.targets) == 0
    assert trials.accuracy(np.roll(trials.targets, 1, axis=1)) < 0.62
    assert name in CHOICES


@pytest.mark.parametrize("dt_ms", [5, 50])
def test_the_ideal_observer_meets_theory_at_any_time_step(dt_ms):
    from scipy.stats import norm

    task = rc.tasks.PerceptualDecision(dt_ms=dt_ms, coherences=[0.04])
    assert task(0, 4000).ideal_accuracy == pytest.approx(norm.cdf(0.04 / (0.2 * np.sqrt(2 / 40))), abs=0.02)


@pytest.mark.parametrize("name", CHOICE_TASKS)
def test_the_ideal_observer_sees_only_the_noisy_inputs(name):
    clear, noisy = (TASKS[name](input_noise=noise)(0, 500).ideal_accuracy for noise in (1e-3, 100))
    assert clear == 1 and 0.4 < noisy < 0.62


def test_the_cue_says_which_evidence_counts():
    trials = rc.tasks.ContextDecision(input_noise=0)(0, 200)
    u = trials.inputs[20]
    attended = u[:, 4] * (u[:, 0] - u[:, 1]) + u[:, 5] * (u[:, 2] - u[:, 3])
    assert np.array_equal(trials.answer, attended < 0)


def test_a_flip_flops_target_is_its_latest_pulse():
    trials = rc.tasks.FlipFlop()(0, 20)
    held = np.zeros((20, 3))
    for u, target in zip(trials.inputs, trials.targets):
        held = np.where(u, u, held)
        assert np.array_equal(held, target)
    assert not trials.mask[trials.inputs != 0].any() and trials.mask.mean() > 0.7


def test_a_trained_flip_flop_has_eight_corners_and_saddles_between():
    plan = rc.recipe("general", n_neurons=40, dt_ms=50, epochs=30, learning_rate=6e-3)
    study = rc.analyze_task(rc.train(plan, "flip-flop").network, n_trials=200)
    points = study.fixed_points["no pulse"]
    corners = points[points.stable].y
    assert study.score.accuracy > 0.98
    assert len(corners) == len({tuple(np.sign(y)) for y in corners}) == 8 and np.abs(np.abs(corners) - 1).max() < 0.25
    assert (points.fixed & (points.n_unstable == 1)).sum() >= 6


def test_a_decision_is_learned_and_an_untrained_network_is_at_chance():
    plan = rc.recipe("general", n_neurons=30, dt_ms=50, epochs=12, learning_rate=5e-3)
    trained = rc.score(rc.train(plan, rc.tasks.PerceptualDecision).network)
    untrained = rc.score(rc.train(plan.replace(epochs=1, learning_rate=1e-9), "perceptual-decision").network)
    assert trained.ideal_accuracy - 0.03 < trained.accuracy < trained.ideal_accuracy + 0.01
    assert untrained.accuracy < 0.6
    assert trained.curves["all trials"].width == pytest.approx(trained.ideal_curves["all trials"].width, rel=0.3)


@every_task
def test_the_three_commands(cli, no_rendering, tmp_path, name):
    assert "% are right" in cli(f"train --task {name} {SHORT} --dt-ms 50 --out run").out
    assert cli("train --resume --out run").code == 0
    found = json.loads(cli("evaluate run --trials 50 --json").out)
    assert found["accuracy"] == rc.score(rc.load("run"), name, 50).accuracy
    assert cli("evaluate run --trials 50").out.endswith(f"{rc.score(rc.load('run'), n_trials=50)}\n")
    assert cli("analyze run --trials 2 --export --out report").code == 0
    page = (tmp_path / "report" / "report.html").read_text("utf-8")
    assert ("ideal observer" in page) == (name in CHOICE_TASKS) and "(fixed points)" in page
    with np.load("report/study.npz") as arrays:
        assert arrays["r"].shape[1:] == (2, 10) and arrays["points0_r"].shape[1] == 10


def test_a_file_of_arrays_and_a_network_to_start_from(cli, no_rendering):
    rng = np.random.default_rng(0)
    np.savez_compressed("mine.npz", inputs=rng.random((6, 5, 1)), targets=rng.integers(3, size=(6, 5)))
    train = f"train --task mine.npz --loss cross_entropy {SHORT}"
    assert cli(f"{train} --out first").code == 0
    assert cli(f"{train} --init first --frozen W --seed 1 --out second").code == 0
    assert np.array_equal(rc.load("first").W, rc.load("second").W)
    assert cli("train --resume --out second").code == cli("analyze second").code == 0
    assert "On 5 trials" in cli("evaluate second").out
    assert "have changed" not in cli("evaluate second").err
    np.savez("mine.npz", inputs=rng.random((6, 5, 1)), targets=rng.integers(3, size=(6, 5)))
    assert "have changed since the model was trained" in cli("evaluate second").err
    os.rename("mine.npz", "moved.npz")
    assert "name its trials with --task" in cli("evaluate second").err
    assert cli("evaluate second --task moved.npz").code == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train --task flipflop --out x", "nearest is 'flip-flop'"),
        ("train --task flip-flop --max-right 3 --out x", "max_right = 3 has no effect"),
        ("train --task flip-flop --dt-ms 150 --tau-ms 200 --out x", "shorter than dt_ms"),
        ("train --task missing.npz --out x", "No such file"),
        ("train --task unnamed.npz --out x", "needs an array called 'inputs', and holds arr_0"),
        ("train --task typo.npz --out x", "nearest is 'mask'"),
        ("train --task flip-flop --init paper --out x", "3 inputs, but the network has 2"),
        ("evaluate paper --task perceptual-decision", "1 outputs"),
        ("evaluate paper --task flip-flop --left 1-9", "--left is for the counting task"),
        ("evaluate paper --trials 5", "--trials is for a standard task"),
    ],
)
def test_bad_commands_are_refused(cli, command, message):
    np.savez("unnamed.npz", np.ones(3))
    np.savez("typo.npz", inputs=np.ones((2, 1)), targets=np.ones((3, 2, 1)), masks=np.ones(3))
    result = cli(command)
    assert result.code == 2 and message in result.err and not os.path.exists("x")
