"""Training on a fixed data set in its own units, with the recipe `data`."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import assert_close, assert_identical
from scipy import special

import rnncount as rc
from rnncount.rnn.trainer import Trainer
from rnncount.training import plan_run

DATA = rc.recipe("data", n_neurons=12, epochs=30, learning_rate=0.02)
RNG = np.random.default_rng(0)
WAVE = 1000 + 80 * np.sin(np.arange(200) / 2)
TRIALS = [RNG.normal(size=(n, 2)) for n in RNG.integers(2, 7, 96)]
SIGNS = np.array([trial[-1, 0] > 0 for trial in TRIALS]).astype(int)


def forecast(series, n_trials=2):
    return rc.Task.from_stream(series[:-1], series[1:], n_trials)


def test_the_users_units_change_nothing_but_the_units():
    plain, shifted = (
        rc.train(DATA.replace(dtype="float64"), forecast(series)).network for series in (WAVE, 0.01 * WAVE - 500)
    )
    assert_close(shifted.params, plain.params, 1e-6)
    y, other = (rc.simulate(net, u[:, None, None], 200).y for net, u in ((plain, WAVE), (shifted, 0.01 * WAVE - 500)))
    np.testing.assert_allclose(0.01 * y - 500, other, rtol=1e-8)
    found = rc.evaluate(plain, forecast(WAVE))
    assert found.rmse < found.baseline.rmse / 2 and found.baseline.name == "the last value"


@pytest.mark.parametrize("cell", ["gru", "rate", "current"])
@pytest.mark.parametrize("method", ["bptt", "checkpointed"])
def test_gradients_and_jacobians_are_in_the_users_units(cell, method):
    task = rc.Task(50 * RNG.normal(size=(5, 3, 2)) + 9, RNG.normal(size=(5, 3, 2)) * [1, 30])
    smooth = {} if cell == "gru" else {"activation": "tanh"}
    net = rc.train(DATA.replace(cell=cell, n_neurons=3, epochs=1, dtype="float64", **smooth), task).network

    def loss(params):
        return np.mean((rc.simulate(net.replace(**params), task.inputs, 5, rng=0).y - task.targets) ** 2)

    value, grads = rc.loss_and_gradients(net, task.inputs, task.targets, rng=0, method=method)
    assert value == pytest.approx(loss(net.params)) == rc.score(net, task).loss
    rc.assert_gradients(loss, net.params, grads, max_entries=3)
    state, u = np.full((1, 3), 0.1), task.inputs[0, :1]
    slope = (net.step(state, u + [1e-3, 0])[0] - net.step(state, u - [1e-3, 0])[0]) / 2e-3
    np.testing.assert_allclose(rc.jacobians(net, u[0], state[0]).input[:, 0], slope[0], rtol=1e-5, atol=1e-12)


def test_units_come_from_the_training_trials_alone_and_last_through_saving_and_tuning(tmp_path):
    padded = rc.Task.from_trials([WAVE[:10], WAVE[10:50]], [WAVE[:10], WAVE[10:50]])
    rc.train(DATA.replace(epochs=2), padded, validation=forecast(9 * WAVE), out=tmp_path)
    net = rc.load(tmp_path)
    tuned = rc.train(rc.recipe("general", epochs=1, trials_per_epoch=2), forecast(2 * WAVE), init=net).network
    for units in (net.meaning.units, tuned.meaning.units):
        assert [*units.input_mean, *units.output_spread] == pytest.approx([WAVE[:50].mean(), WAVE[:50].std()])


def test_validation_chooses_the_weights_and_the_choice_survives_resuming(tmp_path):
    train = rc.Task.from_trials(TRIALS[:16], SIGNS[:16], last=True)
    partly_wrong = rc.Task.from_trials(TRIALS[16:], SIGNS[16:] ^ (np.arange(80) % 4 == 0), last=True)
    settings = DATA.replace(epochs=40, learning_rate=0.05)
    result = rc.train(settings, train, validation=partly_wrong)
    assert 1 < result.kept_epoch == result.validation_losses.argmin() + 1 < 30
    assert rc.evaluate(result.network, partly_wrong).loss == pytest.approx(result.validation_losses.min())
    assert rc.train(settings, train).kept_epoch == 40

    rc.train(settings, train, validation=partly_wrong, callback=lambda epoch: epoch.epoch == 30, out=tmp_path)
    with pytest.raises(rc.InputError, match="chooses its weights on validation"):
        rc.train(settings, train, out=tmp_path, resume=True)
    resumed = rc.train(settings, train, validation=partly_wrong, out=tmp_path, resume=True)
    assert_identical(resumed.network.params, result.network.params)


@pytest.mark.parametrize(
    ("targets", "loss", "n_outputs"),
    [
        (SIGNS, None, 2),
        (SIGNS > 0, None, 2),
        (SIGNS, "binary_cross_entropy", 1),
        (np.column_stack([SIGNS, 1.0 - SIGNS]), "binary_cross_entropy", 2),
    ],
)
def test_one_label_for_each_trial_is_learned(targets, loss, n_outputs):
    task = rc.Task.from_trials(TRIALS, targets, last=True)
    net = rc.train(DATA, task, loss=loss).network
    found = rc.evaluate(net, task)
    assert found.accuracy > 0.9 > found.baseline.accuracy and net.n_outputs == n_outputs and net.meaning.last
    share = SIGNS.mean()
    assert found.baseline.loss == pytest.approx(-special.xlogy([share, 1 - share], [share, 1 - share]).sum())


def test_the_binary_cross_entropy_is_that_of_two_classes():
    net = rc.train(DATA.replace(epochs=1, dtype="float64"), rc.Task.from_trials(TRIALS, 1.0 * SIGNS, last=True)).network
    u, labels = RNG.normal(size=(4, 3, 2)), RNG.integers(2, size=(4, 3))
    y = rc.simulate(net, u, 4).y[..., 0]
    value, grads = rc.loss_and_gradients(net, u, labels, loss="binary_cross_entropy")
    assert value == pytest.approx(-np.mean(np.log(np.where(labels, special.expit(y), special.expit(-y)))))
    rc.assert_gradients(
        lambda p: rc.loss_and_gradients(net.replace(**p), u, labels, loss="binary_cross_entropy")[0], net.params, grads
    )
    with pytest.raises(rc.InputError, match="targets from 0 to 1"):
        rc.loss_and_gradients(net, u, 2 * labels, loss="binary_cross_entropy")


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"keep": "validation"}, "needs validation trials"), ({"keep": "final_error", "loss": "poisson"}, "set keep to")],
)
def test_a_way_to_choose_the_weights_that_cannot_work_is_refused(changes, message):
    with pytest.raises(rc.InputError, match=message):
        rc.train(DATA.replace(**changes), forecast(WAVE))


def test_gaps_in_the_targets_count_for_nothing():
    gap = np.arange(199) % 7 == 3
    with_nan = rc.Task.from_stream(WAVE[:-1], np.where(gap, np.nan, WAVE[1:]), 2)
    masked = rc.Task.from_stream(WAVE[:-1], WAVE[1:], 2, mask=~gap)
    first, second = (rc.train(DATA.replace(epochs=2), task).network for task in (with_nan, masked))
    assert_identical(first.params, second.params)
    assert rc.evaluate(first, with_nan).baseline.rmse == rc.evaluate(first, masked).baseline.rmse
    assert with_nan.stream.forecasts == (0,)


def test_text_brings_its_alphabet_and_other_text_is_read_in_it(tmp_path):
    text = "the rain in spain " * 20
    rc.train(DATA, forecast(text, 4), validation=forecast("spain is in pain?", 1), out=tmp_path)
    net = rc.load(tmp_path)
    assert net.meaning.alphabet == " ?aehinprst" and net.n_inputs == net.n_outputs == 11
    tokens = np.array([net.meaning.alphabet.index(letter) for letter in "in spain"])
    as_tokens = rc.Task.from_stream(tokens[:-1], tokens[1:], 1, n_tokens=11)
    assert rc.evaluate(net, forecast("in spain", 1)).loss == rc.evaluate(net, as_tokens).loss
    with pytest.raises(rc.InputError, match="'z', which is not in the network's alphabet"):
        rc.evaluate(net, forecast("spainz", 1))
    words = rc.Task.from_trials(["ab", "ba", "aab", "bba"], [1, 0, 1, 0], last=True)
    assert rc.evaluate(rc.train(DATA.replace(epochs=40), words).network, words).accuracy == 1


def test_only_a_stream_is_trained_in_windows():
    def updates(task):
        trainer = Trainer(plan_run(DATA.replace(epochs=1), task))
        while trainer.advance(0) is None:
            pass
        return trainer.optimiser.adam.t

    assert updates(forecast(WAVE)) == 4
    assert updates(rc.Task.from_trials([WAVE], [WAVE])) == 1


def test_a_run_that_ends_worse_than_its_baseline_says_so_and_names_the_scale():
    general = rc.recipe("general", n_neurons=6, epochs=1, trials_per_epoch=2)
    with pytest.warns(UserWarning, match=r"worse than answering with the last value.*scale of the inputs.*1.08e\+03"):
        rc.train(general, forecast(WAVE), cell="gru")
    with pytest.warns(UserWarning, match=r"the last value: on the training trials it has an RMSE of [\d., a-z]*$"):
        rc.train(general, forecast(WAVE / 1000), cell="gru")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        rc.train(DATA, forecast(WAVE))


def test_held_out_files_on_the_command_line_and_in_sweeps(cli, no_rendering):
    inputs = RNG.normal(size=(90, 4, 2))
    for name, rows in {"train": slice(40), "validation": slice(40, 60), "test": slice(60, 90)}.items():
        np.savez(name, inputs=inputs[rows], targets=(inputs[rows, -1, 0] > 0).astype(int))
    given = "--recipe data --epochs 3 --n-neurons 3 --task train.npz --validation validation.npz --trials-first"
    trained = cli(f"train {given} --out run")
    assert "On 40 trials" in trained.out and "On 20 trials" in trained.out and "the commonest label" in trained.out
    assert cli("train --resume --out run").out == trained.out

    assert "1 runs, 0 failed" in cli(f"sweep {given} --test test.npz --seeds 0 --workers 1 --out sweep").out
    assert "1 runs, 0 failed" in cli("sweep --resume --out sweep").out
    tasks = {name: rc.tasks.named(f"{name}.npz", None, trials_first=True) for name in ("train", "validation", "test")}
    with ThreadPoolExecutor(1) as executor:
        settings = rc.recipe("data", epochs=3, n_neurons=3)
        (row,) = rc.sweep(settings, [0], task=tasks.pop("train"), **tasks, out="sweep", executor=executor).rows
    assert row["scored_loss"] == pytest.approx(rc.evaluate(rc.load("run"), tasks["test"]).loss)


def absolute_error(y, target, mask):
    weight = (1 if mask is None else mask) / y.size
    return np.sum(weight * np.abs(y - target)), weight * np.sign(y - target)


def test_the_last_value_is_the_bar_for_any_of_several_series():
    table = np.c_[np.cos(np.arange(200)), WAVE, WAVE[::-1]]
    task = rc.Task.from_stream(table[:-1], np.where(WAVE > 1070, np.nan, WAVE)[1:], 3)
    found = rc.evaluate(plan_run(DATA, task).network, task).baseline
    assert found.name == "the last value"
    assert found.rmse == pytest.approx(np.sqrt(np.mean(np.diff(WAVE)[WAVE[1:] <= 1070] ** 2)))
    assert rc.Task.from_stream(table[:-1], table[1:, [2, 0]], 3).stream.forecasts == (2, 0)
    assert rc.Task.from_stream(table[:-1], table[1:] * [1, 1, 2], 3).stream.forecasts == ()


def test_an_own_loss_that_is_least_at_the_targets_gets_their_units_and_a_baseline():
    net = rc.train(DATA, forecast(WAVE), loss=absolute_error).network
    found = rc.evaluate(net, forecast(WAVE), loss=absolute_error)
    assert found.baseline.loss == pytest.approx(np.abs(np.diff(WAVE)).mean())
    assert found.loss < found.baseline.loss / 2
    with pytest.warns(UserWarning, match="worse than answering with the last value.* scale"):
        rc.train(DATA.replace(epochs=1, standardise=False), forecast(WAVE), loss=absolute_error)

    def root(y, target, mask):
        value = float(np.sqrt(np.mean(mask * (y - target) ** 2)))
        return value, 1 / value * mask * (y - target) / y.size

    assert plan_run(DATA, forecast(WAVE), loss=root).network.meaning.units.output_mean is not None

    def of_a_logarithm(y, counts, mask):
        return np.mean(mask * (np.exp(y) - counts * y)), mask * (np.exp(y) - counts) / y.size

    net = plan_run(DATA, forecast(WAVE / 200), loss=of_a_logarithm).network
    assert net.meaning.units.output_mean is None
    assert rc.evaluate(net, forecast(WAVE / 200), loss=of_a_logarithm).baseline is None


def test_targets_too_fine_for_float32_are_learned_in_float64():
    task = forecast(WAVE / 80 + 1e9)
    found = rc.evaluate(rc.train(DATA, task).network, task)
    assert found.rmse < found.baseline.rmse / 2
    assert plan_run(DATA, forecast(WAVE)).network.dtype == np.float32
    assert plan_run(DATA.replace(dtype="float32"), task).network.dtype == np.float32


def test_tuning_for_counts_drops_the_units_of_the_earlier_targets():
    earlier = plan_run(DATA, forecast(WAVE)).network
    counts = rc.Task.from_stream(WAVE, np.full(200, 3.0), 2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # nothing beats the mean of a constant
        tuned = rc.train(DATA.replace(loss="poisson", epochs=10), counts, init=earlier).network
    assert rc.predict(tuned, WAVE)[-1] == pytest.approx(3, rel=0.2)


def test_integer_amounts_are_not_taken_for_tokens_or_classes():
    counts = WAVE.astype(int)
    readings = [counts[:9], counts[9:30]]
    with pytest.raises(rc.InputError, match="give n_tokens"):
        plan_run(DATA, rc.Task.from_trials(readings, [0, 1], last=True))
    with pytest.raises(rc.InputError, match="negative integers"):
        rc.Task.from_trials([each - 1000 for each in readings], [0, 1], last=True)
    for task in (rc.Task.from_stream(WAVE, counts, 2), rc.Task.from_trials(TRIALS, counts[:96], last=True)):
        with pytest.raises(rc.InputError, match="give n_classes"):
            plan_run(DATA, task)
    assert plan_run(DATA, rc.Task.from_stream(WAVE, counts, 2, n_classes=1100)).network.n_outputs == 1100


def test_a_stream_of_yes_and_no_has_one_output():
    assert plan_run(DATA.replace(loss="binary_cross_entropy"), forecast(SIGNS)).network.n_outputs == 1


def test_a_stated_number_of_classes_is_never_ignored(tmp_path):
    two, five = (rc.Task.from_trials(TRIALS, SIGNS, last=True, n_classes=n) for n in (2, 5))
    with pytest.raises(rc.InputError, match="takes 2 classes"):
        plan_run(DATA.replace(loss="binary_cross_entropy"), five)
    rc.train(DATA, two, out=tmp_path, callback=lambda epoch: True)
    with pytest.raises(rc.InputError, match="cannot resume"):
        rc.train(DATA, five, out=tmp_path, resume=True)


def test_a_hidden_label_of_a_trial_is_a_gap():
    task = rc.Task.from_trials(TRIALS[:3], np.ma.array([1, 7, 0], mask=[0, 1, 0]), last=True)
    assert task.mask.sum(axis=(0, 2)).tolist() == [1, 0, 1] and task.n_outputs == 2


def test_a_classifiers_logits_are_not_scored_as_values():
    net = plan_run(DATA, rc.Task.from_trials(TRIALS, SIGNS, last=True)).network
    with pytest.raises(rc.InputError, match="integer labels"):
        rc.evaluate(net, rc.Task.from_trials(TRIALS, np.eye(2)[SIGNS], last=True))


def test_one_text_is_not_read_as_trials_of_one_character():
    with pytest.raises(rc.InputError, match="from_stream"):
        rc.Task.from_trials("hello", "ello ")


def test_a_file_of_plain_series_is_read_trials_first(tmp_path):
    series = np.arange(9.0).reshape(3, 3)
    np.savez(tmp_path / "series.npz", inputs=series, targets=[0, 1, 0])
    task = rc.tasks.named(tmp_path / "series.npz", None, trials_first=True)
    assert task.inputs[:, 0, 0].tolist() == [0, 1, 2]


def test_an_intervention_does_not_read_a_series_as_constant_trials():
    net = plan_run(DATA, forecast(WAVE)).network
    with pytest.raises(rc.InputError, match="one series or constant trials"):
        rc.lesion_effect(net, WAVE[:, None], [0])
    assert rc.lesion_effect(net, WAVE[:, None], [0], trial_ms=3).control.shape == (3, 200, 1)


def test_a_sweep_is_not_continued_with_another_number_of_classes(tmp_path, no_rendering):
    inputs, labels = np.ones((3, 4, 1)), np.tile([0, 1], (3, 2))
    settings = rc.recipe("data", n_neurons=2, epochs=1)
    with ThreadPoolExecutor(1) as executor:
        rc.sweep(settings, [0], task=rc.Task(inputs, labels), out=tmp_path, executor=executor)
        with pytest.raises(rc.InputError, match="data|task"):
            rc.sweep(settings, [0], task=rc.Task(inputs, labels, n_classes=5), out=tmp_path, executor=executor)
