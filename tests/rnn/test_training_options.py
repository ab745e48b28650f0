"""Training on fresh trials, from a network, with validation, a callback, frozen weights and uneven trials."""

import shutil

import numpy as np
import pytest
from helpers import DATA, SMALL, assert_identical, random_network

import rnncount as rc
from rnncount.rnn.initial import initial_network

PLAN = rc.recipe("general", n_neurons=12, epochs=4, trials_per_epoch=24, batch_size=8)


def hold(rng, n_trials):
    """Report a constant input."""
    u = rng.random((n_trials, 1))
    return rc.Task(u, np.broadcast_to(u, (15, n_trials, 1)), mask=np.arange(15) >= 8)


def which_is_larger(rng, n_trials):
    u = rng.random((n_trials, 3))
    return rc.Task(u, np.broadcast_to(u.argmax(axis=1), (10, n_trials)), mask=np.arange(10) >= 6)


def stop_after(n):
    return lambda epoch: epoch.epoch == n


@pytest.mark.parametrize("dale", [True, False])
def test_the_general_start_has_its_spectral_radius(dale):
    net = initial_network(rc.recipe("general", dtype="float64", dale=dale), 2, 1)
    assert np.abs(np.linalg.eigvals(net.W)).max() == pytest.approx(1.2)
    assert (np.abs(net.W.sum(axis=1)).max() < 1e-12 and (net.W[:, :80] >= 0).all()) == dale


def test_every_batch_is_fresh():
    seen = []

    def recorded(rng, n_trials):
        seen.append(hold(rng, n_trials))
        return seen[-1]

    rc.train(PLAN, recorded)
    assert [task.n_trials for task in seen[1:]] == [8] * 12
    assert len({task.inputs.tobytes() for task in seen}) == 13


def test_labels_are_learned_and_validation_shows_it(capsys, monkeypatch):
    monkeypatch.setattr("rnncount.core.progress._LOG_SECONDS", 0)
    plan = PLAN.replace(loss="cross_entropy", n_neurons=30, epochs=10, trials_per_epoch=300, learning_rate=0.02)
    result = rc.train(plan, which_is_larger, validation=which_is_larger, progress=True)
    assert result.validation_accuracies[0, -1] > 0.9 and result.network.n_outputs == 3
    assert result.validation_losses[0, -1] < result.validation_losses[0, 0] / 2
    assert f"{result.validation_accuracies[0, 0]:.1%} right" in capsys.readouterr().err


def test_validation_and_callbacks_change_no_weight():
    def meddle(epoch):
        epoch.network.W[...] = 0

    plan = PLAN.replace(keep="loss", check_every=1)
    watched = rc.train(plan, hold, validation=hold, callback=meddle)
    assert_identical(watched.network.params, rc.train(plan, hold).network.params)
    assert np.isnan(watched.validation_accuracies).all() and not watched.stopped


@pytest.mark.parametrize("fine_tuned", [False, True])
def test_a_callback_stops_a_run_and_it_resumes_to_the_same_bits(tmp_path, fine_tuned):
    init = rc.train(PLAN.replace(seed=5), hold).network if fine_tuned else None
    options = {"validation": hold, "frozen": {"W": np.eye(12)}}
    stopped = rc.train(PLAN, hold, init=init, callback=stop_after(2), out=tmp_path, **options)
    assert stopped.stopped and stopped.losses.shape == (1, 2) and rc.load(tmp_path).provenance["kept_epoch"] == 2
    epochs = []
    resumed = rc.train(PLAN, hold, out=tmp_path, resume=True, callback=lambda e: epochs.append(e.epoch), **options)
    unbroken = rc.train(PLAN, hold, init=init, **options)
    assert epochs == [3, 4]
    assert_identical(resumed.network.params, unbroken.network.params)
    assert np.array_equal(resumed.validation_losses, unbroken.validation_losses)


def test_a_stop_in_a_later_stage_leaves_nan_for_the_epochs_not_run():
    result = rc.train(SMALL, callback=lambda epoch: (epoch.stage, epoch.epoch) == (2, 1))
    assert np.isnan(result.losses).tolist() == [[False] * 4, [False, True, True, True]] and result.kept_epoch == 1


def test_a_run_is_not_resumed_from_other_weights_or_on_another_task(tmp_path):
    first = rc.train(PLAN, "flip-flop", out=tmp_path / "a").network
    for message, task, options in (
        ("other weights", "flip-flop", {"init": first}),
        ("pulse_ms was 100.0", rc.tasks.FlipFlop(pulse_ms=60), {}),
        ("task was flip-flop", "context-decision", {}),
    ):
        with pytest.raises(rc.InputError, match=message):
            rc.train(PLAN, task, out=tmp_path / "a", resume=True, **options)


def test_a_released_checkpoint_is_not_resumed_with_a_setting_that_it_never_had(cli):
    shutil.copy(DATA / "format1" / "counting-checkpoint.npz", "checkpoint.npz")
    assert "activation was relu and is now tanh" in cli("train --resume --activation tanh --out .").err


def test_training_starts_from_the_given_network_and_leaves_it_alone():
    init = random_network(np.random.default_rng(0), 7, 1, 1, activation="tanh", b_out=[0.3], dt_ms=20)
    init = init.replace(tau_ms=np.linspace(40, 90, 7))
    before = init.astype(np.float64).params
    plan = rc.recipe("general", epochs=1, trials_per_epoch=8, learning_rate=1e-5, dale=False)
    net = rc.train(plan, hold, init=init).network
    assert all(0 < np.abs(net.params[name] - array).max() < 2e-5 for name, array in before.items())
    assert net.activation == "tanh" and np.array_equal(net.tau_ms, init.tau_ms) and np.abs(net.b).max() < 2e-5
    assert net.provenance["settings"]["n_neurons"] == 7
    assert_identical(init.astype(np.float64).params, before)
    for change, message in (({"n_neurons": 9}, "has 7"), ({"activation": "linear"}, "has tanh"), ({"dale": 1}, "Dale")):
        with pytest.raises(rc.InputError, match=message):
            rc.train(plan.replace(**change), hold, init=init)
    assert rc.train(plan.replace(dt_ms=10), hold, init=init).network.dt_ms == 10


def test_a_lesion_lasts_through_training():
    plan = PLAN.replace(activation="softplus")
    net = rc.train(plan, hold, init=rc.lesion(rc.train(plan, hold).network, [3])).network
    assert not rc.simulate(net, [[1.0]], 20, rng=0).r[..., 3].any()


def test_part_of_a_matrix_is_frozen():
    init = rc.train(PLAN, hold).network
    block = np.zeros((12, 12), bool)
    block[:6] = True
    net = rc.train(PLAN.replace(weight_decay=0.1), hold, init=init, frozen={"W": block}).network
    assert np.array_equal(net.W[block], init.W[block]) and (net.W != init.W)[~block].mean() > 0.5


@pytest.mark.parametrize("penalty", ["rate_penalty", "weight_l1", "weight_l2"])
def test_a_penalty_shrinks_what_it_names(penalty):
    def size(net):
        return np.abs(rc.simulate(net, [[0.5]], 15, rng=0).r if penalty == "rate_penalty" else net.W).mean()

    plan = PLAN.replace(epochs=15, learning_rate=0.02)
    assert size(rc.train(plan.replace(**{penalty: 3}), hold).network) < size(rc.train(plan, hold).network) / 2


@pytest.mark.parametrize("loss", ["squared", "cross_entropy"])
def test_trials_of_unequal_length_add_up_as_they_would_alone(loss):
    rng = np.random.default_rng(0)
    net = random_network(rng, O=2, dt_ms=20, noise_std=0)
    lengths = (3, 7, 5)
    inputs = [rng.random((n, 2)) for n in lengths]
    targets = [rng.random((n, 2)) if loss == "squared" else rng.integers(2, size=n) for n in lengths]
    masks = [rng.random(n) for n in lengths]
    task = rc.Task.from_trials(inputs, targets, masks)
    together = rc.loss_and_gradients(net, task.inputs, task.targets, mask=task.mask, loss=loss)[1]["W"]
    alone = [
        mask.sum() * rc.loss_and_gradients(net, u[:, None], target[:, None], mask=mask, loss=loss)[1]["W"]
        for u, target, mask in zip(inputs, targets, masks)
    ]
    np.testing.assert_allclose(sum(mask.sum() for mask in masks) * together, sum(alone), atol=1e-12)


UNEVEN = [np.ones((3, 1)), np.ones((4, 1))]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rc.Settings(frozen={"W": np.eye(100)}), r"train\(..., frozen="),
        (lambda: rc.train(PLAN, hold, frozen=["W"]), "frozen must map"),
        (lambda: rc.train(rc.recipe("quick", grace_ms=600)), "zero throughout the stage"),
        (lambda: rc.Task(UNEVEN, UNEVEN), "Task.from_trials"),
        (lambda: rc.Task.from_trials(UNEVEN, UNEVEN[::-1]), "trial 0: targets must have 3 steps"),
        (lambda: rc.Task.from_trials(UNEVEN, UNEVEN[:1]), "the same trials"),
        (lambda: rc.train(PLAN, lambda rng, n: (1, 2)), "must return an rnncount.Task"),
        (lambda: rc.train(PLAN, 3), "a task must be"),
        (lambda: rc.train(PLAN.replace(loss="squared"), which_is_larger), 'loss="cross_entropy"'),
        (lambda: rc.train(PLAN, hold, validation="flip-flop"), "3 inputs, but the network has 1"),
        (lambda: rc.train(PLAN.replace(dt_ms=20), rc.tasks.FlipFlop(dt_ms=10)), "the task has dt_ms = 10"),
        (lambda: rc.train(PLAN.replace(train_dt_ms=40), hold), "train_dt_ms"),
        (lambda: rc.train(PLAN, hold, init="paper"), "init must be"),
        (lambda: rc.train(PLAN, hold, masks={"W": np.tri(12, k=-1)}), "form no loop"),
    ],
)
def test_bad_plans_are_refused(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()


def test_a_function_that_reuses_its_arrays_does_not_change_the_validation_trials():
    inputs = np.zeros((5, 8, 1))

    def reusing(rng, n_trials):
        inputs[...] = rng.random(inputs.shape)
        return rc.Task(inputs, inputs)

    def fresh(rng, n_trials):
        values = rng.random(inputs.shape)
        return rc.Task(values, values)

    settings = rc.recipe("general", n_neurons=5, epochs=2, trials_per_epoch=32)
    first, second = (rc.train(settings, task, validation=task).validation_losses for task in (reusing, fresh))
    assert np.array_equal(first, second)
