"""Losses, starting states and streams, for both kinds of network."""

import numpy as np
import pytest
from helpers import assert_close, assert_identical, random_network
from scipy import special, stats

import rnncount as rc
from rnncount.core.modelfile import read_model
from rnncount.rnn.losses import poisson

RNG = np.random.default_rng(0)
U, COUNTS, MASK = RNG.normal(size=(7, 4, 2)), RNG.poisson(2, (7, 4, 1)), RNG.random((7, 4))
BRIEF = rc.recipe("general", n_neurons=4, epochs=3, trials_per_epoch=0, learning_rate=0.02)
CELL = rc.cells.Current(4, noise_std=0.2)
NETWORKS = {
    "rate": random_network(RNG, activation="tanh", dt_ms=30, noise_std=0.2),
    "cell": rc.CellNetwork(CELL, {**CELL.init(RNG, 2), "W_out": RNG.normal(size=(1, 4))}),
}
both_networks = pytest.mark.parametrize("net", NETWORKS.values(), ids=NETWORKS)
both_kinds = pytest.mark.parametrize("cell", ["rate", "gru"])


def total_squared(y, target, mask):
    """It joins all the steps, and is no mean."""
    miss = y.sum(axis=0) - target.sum(axis=0)
    return np.sum(miss**2), np.broadcast_to(2 * miss, y.shape)


def test_poisson_is_the_negative_log_likelihood_but_for_a_constant():
    y = RNG.normal(size=COUNTS.shape)
    expected = -stats.poisson.logpmf(COUNTS, np.exp(y)) - special.gammaln(COUNTS + 1)
    assert poisson(y, COUNTS, MASK[..., None] * np.ones(y.shape))[0] == pytest.approx(
        np.average(expected.mean(axis=-1), weights=MASK)
    )
    with pytest.raises(rc.InputError, match="needs counts"):
        rc.loss_and_gradients(NETWORKS["rate"], U, -COUNTS, loss="poisson")


@both_networks
@pytest.mark.parametrize("loss", ["poisson", total_squared], ids=["poisson", "own"])
def test_every_exact_method_has_the_gradient_of_the_loss(net, loss):
    options = {"loss": loss, "mask": MASK, "rng": 1, "r0": np.full(net.n_state, 0.3), "rate_penalty": 0.2}
    value, grads = rc.loss_and_gradients(net, U, COUNTS, **options)
    rc.assert_gradients(
        lambda p: rc.loss_and_gradients(net.replace(**p), U, COUNTS, **options), net.params, max_entries=3
    )
    for method in ["readable", "checkpointed", *(["rtrl"] if net is NETWORKS["rate"] else [])]:
        found = rc.loss_and_gradients(net, U, COUNTS, **options, method=method)
        assert found[0] == pytest.approx(value)
        assert_close(found[1], grads, 1e-9)
    assert rc.loss_and_gradients(net, U, COUNTS, **options, method="truncated", window=2)[0] == pytest.approx(value)


@both_networks
@pytest.mark.parametrize("method", ["bptt", "checkpointed"])
def test_the_state_that_is_returned_is_that_of_the_simulation(net, method):
    *_, state = rc.loss_and_gradients(net, U, COUNTS, rng=4, method=method, return_state=True)
    np.testing.assert_allclose(state, rc.simulate(net, U, 7, rng=4).state[-1], atol=1e-9)


@both_networks
@pytest.mark.parametrize("method", ["bptt", "readable", "checkpointed"])
def test_the_rate_penalty_leaves_out_padding(net, method):
    quiet = np.zeros((7, 4, net.n_noise))
    mask = np.arange(7)[:, None] == [6, 2, 4, 3]
    padded = np.where((np.arange(7)[:, None] <= [6, 2, 4, 3])[..., None], U, 9.0)
    first, second = (
        rc.loss_and_gradients(net, u, COUNTS, mask=mask, noise=quiet, rate_penalty=5, method=method)
        for u in (U, padded)
    )
    assert (
        first[0] == pytest.approx(second[0])
        and first[0] > rc.loss_and_gradients(net, U, COUNTS, mask=mask, noise=quiet)[0]
    )
    assert_close(first[1], second[1], 1e-9)


@both_kinds
@pytest.mark.parametrize("loss", ["poisson", total_squared], ids=["poisson", "own"])
def test_validation_and_scoring_use_the_loss_that_trains(tmp_path, cell, loss):
    task = rc.Task(U, COUNTS)
    result = rc.train(
        rc.Settings(n_neurons=4, dt_ms=20, epochs=2, noise_std=0),
        task,
        cell=cell,
        loss=loss,
        validation=task,
        out=tmp_path,
    )
    function = poisson if loss == "poisson" else loss
    expected = function(rc.simulate(result.last, U, 7).y, COUNTS, None)[0]
    assert result.validation_losses[0, -1] == pytest.approx(expected, rel=1e-4)
    assert rc.score(result.last, task, loss=None if loss == "poisson" else loss).loss == pytest.approx(
        expected, rel=1e-4
    )
    meta = read_model(tmp_path).meta
    assert (meta["format_version"], meta["settings"]["keep"]) == (4, "loss")


def test_a_loss_of_ones_own_is_never_taken_for_another(tmp_path):
    task = rc.Task(U, COUNTS)
    rc.train(BRIEF, task, loss=total_squared, out=tmp_path)
    with pytest.warns(UserWarning, match="a loss of your own, total_squared"):
        assert np.isnan(rc.score(rc.load(tmp_path), task).loss)
    with pytest.raises(rc.InputError, match="it had another loss"):
        rc.train(BRIEF, task, out=tmp_path, resume=True)
    with pytest.raises(rc.InputError, match="loss = poisson has no effect"):
        rc.train(BRIEF.replace(loss="poisson"), task, loss=total_squared)
    with pytest.raises(rc.InputError, match="is not the slope of its value"):
        rc.train(BRIEF, task, loss=lambda y, target, mask: (np.mean((y - target) ** 2), y - target))
    for wrong, message in ((lambda y, *_: 1.0, "must return"), (lambda y, *_: (1.0, y[0]), "dL_dy of")):
        with pytest.raises(rc.InputError, match=message):
            rc.train(BRIEF, task, loss=wrong)


@both_kinds
def test_each_trial_can_have_its_own_start(cell):
    values = np.linspace(0, 1, 8)[:, None]
    task = rc.Task(np.zeros((8, 1)), np.broadcast_to(values, (3, 8, 1)), r0=values * np.ones(4))
    net = rc.train(BRIEF.replace(epochs=60, batch_size=4, noise_std=0), task, cell=cell).network
    assert rc.score(net, task).loss < 0.1 * values.var() < rc.score(net, rc.Task(task.inputs, task.targets)).loss / 5


@both_kinds
def test_training_on_a_stream_is_ones_own_loop_with_adam(cell):
    series = np.sin(np.arange(24.0))[:, None]
    task = rc.Task.from_stream(series[:-1], series[1:], n_trials=2)
    assert task.inputs.shape == (12, 2, 1) and task.mask.sum() == 23
    settings = rc.Settings(
        n_neurons=4, dt_ms=20, epochs=1, noise_std=0, dale=False, dtype="float64", keep="last", clip_norm=0.1
    )
    net = rc.train(settings, task, cell=cell).network
    trained = rc.train(settings.replace(update_every=5), task, init=net).network

    adam, state = rc.Adam(net.params), None
    for steps in (slice(0, 5), slice(5, 10), slice(10, 12)):
        window = {"mask": task.mask[steps], "r0": state, "return_state": True}
        _, grads, state = rc.loss_and_gradients(net, task.inputs[steps], task.targets[steps], **window)
        adam.step(dict(reversed(grads.items())), 1e-3, max_norm=0.1)
    assert_close(net.params, trained.params, 1e-9)


@pytest.mark.parametrize("padding", [99, -1, -100])
def test_labels_under_a_mask_may_be_anything(padding):
    labels, mask = RNG.integers(3, size=(7, 4)), MASK > 0.3
    plain, padded = (rc.Task(U, np.where(mask, labels, filler), mask) for filler in (0, padding))
    first, second = (rc.train(BRIEF, task, loss="cross_entropy").network for task in (plain, padded))
    assert_identical(first.params, second.params)
    assert rc.score(first, plain).figures() == pytest.approx(rc.score(first, padded).figures(), nan_ok=True)
