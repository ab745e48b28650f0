import json

import numpy as np
import pytest
from helpers import SMALL, assert_identical

import rnncount as rc
from rnncount.core.arrays import flatten
from rnncount.counting.task import counting_targets, counting_task, is_trained, problems
from rnncount.rnn import scoring, trainer
from rnncount.rnn.gradient import Rule
from rnncount.rnn.initial import initial_network
from rnncount.settings import RECIPES


def obeys_dale(net):
    E = net.n_excitatory
    positive = (net.W[:, :E], -net.W[:, E:], net.W_out[:, :E], -net.W_out[:, E:], net.W_in, net.W_fb)
    return all((array >= 0).all() for array in positive)


def test_the_split_is_45_and_36():
    grid = problems(range(1, 10), range(1, 10))
    trained = is_trained(grid, rc.Settings())
    assert trained.sum() == 45 and np.array_equal(counting_task(rc.tasks.Counting(), 10).inputs, grid[trained])


@pytest.mark.parametrize("dt_ms", [0.1, 1, 20, 100])
def test_the_target_is_the_same_at_any_time_step(dt_ms):
    per_count, u = round(100 / dt_ms), np.array([[2.0, 4.0]])
    expected = np.repeat([2, 3, 4, 5, 6, 6], per_count)
    assert np.array_equal(counting_targets(u, 6 * per_count, dt_ms, rc.Settings()).ravel(), expected)
    larger = counting_targets(u, 4 * per_count, dt_ms, rc.Settings(strategy="larger"))
    assert larger.ravel()[::per_count].tolist() == [4, 5, 6, 6]


def test_initial_weights_are_normalised_then_balanced():
    raw, balanced = (initial_network(rc.Settings(balance=flag, dtype="float64"), 2, 1) for flag in (False, True))
    for matrix in (raw.W, raw.W_out, np.hstack([raw.W_in, raw.W_fb])):
        assert np.linalg.norm(matrix, 2) == pytest.approx(1)
    np.testing.assert_allclose(balanced.W.sum(axis=1), 0, atol=1e-12)
    assert np.array_equal(balanced.W[:, 80:], raw.W[:, 80:]) and obeys_dale(balanced)


def test_a_short_training_learns_to_add_under_dales_law():
    net = rc.train(rc.recipe("robust", dt_ms=20, train_dt_ms=0, epochs=60, learning_rate=3e-3)).network
    assert rc.evaluate(net).correct.sum() >= 75 and obeys_dale(net) and (net.W == 0).any()


def test_one_seed_fixes_everything():
    assert_identical(rc.train(SMALL).network.params, rc.train(SMALL).network.params)


@pytest.mark.parametrize("name", [name for name in RECIPES if name != "data"])
def test_no_recipe_trains_or_chooses_on_a_held_out_problem(monkeypatch, name):
    rights = []
    readout = scoring.run_through
    gradient = Rule.gradient

    def scoring_spy(net, batch):
        rights.extend(batch.u[0, :, 1])
        return readout(net, batch)

    def learning_spy(rule, net, batch, *args):
        rights.extend(batch.u[0, :, 1])
        return gradient(rule, net, batch, *args)

    monkeypatch.setattr(scoring, "run_through", scoring_spy)
    monkeypatch.setattr(Rule, "gradient", learning_spy)
    net = rc.train(rc.recipe(name, epochs=1, trials_per_epoch=0)).network
    assert max(rights) == 5 and net.n_neurons == (12 if name == "steady" else 100) and obeys_dale(net)


OTHER_VALUES = {
    "seed": 1, "n_neurons": 11, "excitatory_fraction": 0.5, "tau_ms": 80, "dt_ms": 20, "noise_std": 0.1,
    "noise_scaling": "song", "dtype": "float64", "singular_value": 0.5, "tonic_std": 0.1, "frozen": "W",
    "count_ms": 50, "count_delay_ms": 50, "grace_ms": 50, "trial_ms": 300, "min_left": 0, "max_left": 5,
    "max_right": 4, "right_step": 0.5, "strategy": "larger", "target_shape": "ramp", "stages": (2, 3), "epochs": 5,
    "batch_size": 9, "train_dt_ms": 50, "learning_rate": 0.02, "beta1": 0.5, "beta2": 0.5, "epsilon": 0.1,
    "weight_decay": 0.1, "clip_norm": 0.1, "keep": "loss", "check_every": 4, "activation": "tanh",
    "tau_max_ms": 300, "spectral_radius": 0.9, "trials_per_epoch": 60, "rate_penalty": 1, "weight_l1": 1,
    "weight_l2": 1, "method": "local", "operand_code": "log", "code_max": 12, "tuning_width": 0.5, "show_ms": 50,
    "practice_epochs": 2, "inhibitory_gain": 0.5, "cell": "gru", "layers": 2, "rank": 2, "update_every": 3,
    "pause_ms": 100, "speed_weight": 1,
}  # fmt: skip
NEEDS = {"code_max": {"operand_code": "tuning"}, "tuning_width": {"operand_code": "tuning"}}
NEEDS |= {"layers": {"cell": "gru"}, "learn_start": {"cell": "lstm"}}
NEEDS["speed_weight"] = {"target_shape": "ramp", "keep": "loss"}
NEEDS["rank"] = {"cell": "current", "dale": False, "spectral_radius": 1}
# These cannot be changed alone. test_training_options.py, test_learning.py and test_data.py try them.
TRIED = [field for field in rc.Settings.fields().values() if field.name not in ("loss", "window", "stream_window")]


@pytest.mark.parametrize("field", TRIED, ids=lambda field: field.name)
def test_every_setting_has_an_effect_and_survives_a_reload(tmp_path, monkeypatch, field):
    scores, best = [], trainer.Trainer._best_so_far
    monkeypatch.setattr(
        trainer.Trainer, "_best_so_far", lambda *given: scores.append(best(*given).score) or best(*given)
    )
    base = SMALL.replace(learning_rate=0.01, **NEEDS.get(field.name, {}))
    changed = base.replace(**{field.name: not field.default if field.type is bool else OTHER_VALUES[field.name]})
    before = flatten(rc.train(base).last.params).tobytes(), scores.copy()
    scores.clear()
    assert (flatten(rc.train(changed, out=tmp_path).last.params).tobytes(), scores) != before
    assert rc.load(tmp_path).provenance["settings"][field.name] == json.loads(json.dumps(getattr(changed, field.name)))


def test_the_kept_weights_are_the_best_that_were_checked(monkeypatch):
    errors = iter([3.0, 1.0, np.nan, 2.0, 2.0])
    monkeypatch.setattr(trainer, "score_trials", lambda *given, **how: (scoring.Score(0.0, 0.0, next(errors)), None))
    after = {}
    result = rc.train(SMALL.replace(check_every=1), callback=lambda e: after.update({(e.stage, e.epoch): e.network}))
    assert result.kept_epoch == 2 and not np.array_equal(result.network.W, result.last.W)
    assert_identical(result.network.params, after[2, 2].params)
    assert_identical(result.last.params, after[2, 4].params)


def test_masks_and_frozen_arrays_hold_exactly():
    settings = SMALL.replace(
        self_connections=False, excitatory_readout=True, feedback=False, frozen="W_in", weight_decay=0.5
    )
    mask = np.random.default_rng(0).random((10, 10)) < 0.6
    net, shorter = (rc.train(settings.replace(epochs=n), masks={"W": mask}).network for n in (20, 1))
    assert not (net.W[~mask].any() or net.W.diagonal().any() or net.W_out[:, 8:].any() or net.W_fb.any())
    assert np.array_equal(net.W_in, shorter.W_in) and not np.array_equal(net.W, shorter.W)


def test_a_task_of_ones_own_ignores_masked_targets_and_guards_its_checkpoint(tmp_path):
    rng, settings = np.random.default_rng(0), rc.Settings(n_neurons=8, dt_ms=20, epochs=3)
    inputs, targets, mask = rng.random((10, 4, 3)), rng.random((10, 4, 2)), np.arange(10) >= 5
    spoiled = np.where(mask[:, None, None], targets, 99.0)
    first = rc.train(settings, rc.Task(inputs, targets, mask), out=tmp_path)
    assert_identical(rc.train(settings, rc.Task(inputs, spoiled, mask)).network.params, first.network.params)
    with pytest.raises(rc.InputError, match="task or masks have changed"):
        rc.train(settings, rc.Task(2 * inputs, targets, mask), out=tmp_path, resume=True)
    with pytest.raises(rc.InputError, match="max_right = 3 has no effect"):
        rc.train(settings.replace(max_right=3), rc.Task(inputs, targets))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rc.train(rc.Settings(dt_ms=40)), "does not divide count_ms"),
        (lambda: rc.train(rc.Settings(trial_ms=2000.5)), "does not divide trial_ms"),
        (lambda: rc.train(rc.Settings(stages=(30,))), "longer than trial_ms"),
        (lambda: rc.train(rc.Settings(dt_ms=1e-5)), "limit"),
        (lambda: rc.train(SMALL, masks={"Win": 1}), "nearest is 'W_in'"),
        (lambda: rc.train(SMALL, masks={"W": np.ones(3)}), "mask of W has shape"),
        (lambda: rc.Task(np.ones((3, 1)), np.ones((5, 4, 1))), "inputs has shape"),
        (lambda: rc.Task(np.ones((4, 1)), np.ones((5, 4, 1)), np.zeros(5)), "zero everywhere"),
        (lambda: rc.recipe("robsut"), "nearest is 'robust'"),
    ],
)
def test_bad_plans_are_refused(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()
