"""Any cell, through every part of the engine."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from helpers import assert_close, assert_identical
from hypothesis import given, settings
from hypothesis import strategies as st
from own_cells import Adapting

import rnncount as rc
from rnncount.core.modelfile import read_model
from rnncount.rnn.cells import GRU, LSTM, Current, Elman, Stack
from rnncount.rnn.tokens import OneHot

CELLS = {
    "elman": Elman(3),
    "elman without biases": Elman(3, "softplus", bias=False),
    "gru": GRU(3),
    "lstm": LSTM(3),
    "current": Current(4, noise_std=0.3, dale=True, activation="softplus"),
    "low rank": Current(4, rank=2),
    "stack": Stack(LSTM(2), Current(3, noise_std=0.2), GRU(2)),
    "own": Adapting(3),
}
every_cell = pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)
BRIEF = rc.recipe("general", epochs=4, trials_per_epoch=8, batch_size=4, learning_rate=0.02)
RNG = np.random.default_rng(0)
U, TARGET, MASK = RNG.normal(size=(7, 4, 2)), RNG.normal(size=(7, 4, 3)), RNG.random((7, 4))
MASK[5:, 0] = 0
TASK = rc.Task(U, TARGET, MASK)


def network(cell, n_inputs=2, **constants):
    rng = np.random.default_rng(1)
    shapes = {"W_out": (3, cell.n_out), "b_out": (3,), "start": (cell.n_state,)}
    params = {**cell.init(rng, n_inputs), **{name: rng.normal(0, 0.5, shape) for name, shape in shapes.items()}}
    return rc.CellNetwork(cell, params, **constants)


@every_cell
def test_each_step_passes_check_cell(cell):
    assert rc.check_cell(cell)


@every_cell
def test_the_whole_gradient_matches_finite_differences_by_each_exact_method(cell):
    net = network(cell)
    options = {"mask": MASK, "rng": 3, "rate_penalty": 0.3, "weight_l2": 0.1}
    loss, grads = rc.loss_and_gradients(net, U, TARGET, **options)

    def simulated(params):
        trace = rc.simulate(net.replace(**params), U, 7, rng=3)
        penalties = 0.3 * np.mean(trace.r[MASK > 0] ** 2)
        penalties += 0.1 * sum(np.sum(array**2) for array in params.values() if array.ndim == 2)
        return np.average(((trace.y - TARGET) ** 2).mean(axis=-1), weights=MASK) + penalties

    assert loss == pytest.approx(simulated(net.params))
    rc.assert_gradients(simulated, net.params, grads, max_entries=3, directions=2)
    for method in ({"method": "readable"}, {"method": "checkpointed"}, {"method": "truncated", "window": 7}):
        assert_close(rc.loss_and_gradients(net, U, TARGET, **options, **method)[1], grads, 1e-10)


@settings(max_examples=15)
@given(st.sampled_from(list(CELLS.values())), st.integers(1, 6))
def test_truncation_is_the_sum_over_windows_that_start_from_a_constant(cell, window):
    net = network(cell)
    noise = np.random.default_rng(2).normal(size=(7, 4, cell.n_noise))
    loss, grads = rc.loss_and_gradients(net, U, TARGET, noise=noise, method="truncated", window=window)
    total, state = dict.fromkeys(grads, 0), None
    for steps in (slice(t, t + window) for t in range(0, 7, window)):
        _, part, state = rc.loss_and_gradients(
            net, U[steps], TARGET[steps], noise=noise[steps], r0=state, return_state=True
        )
        total = {name: total[name] + part[name] * len(U[steps]) / 7 for name in total}
    assert_close(grads, total, 1e-10)
    assert loss == pytest.approx(rc.loss_and_gradients(net, U, TARGET, noise=noise)[0])
    np.testing.assert_allclose(state, rc.simulate(net, U, 7, noise=noise).state[-1], atol=1e-12)


def test_a_lesioned_cell_has_the_gradient_of_what_it_simulates():
    net = network(LSTM(3), silenced=[1])
    trace = rc.simulate(net, U, 7)
    assert not trace.state[..., [1, 4]].any() and trace.state[..., [0, 3]].all()
    rc.assert_gradients(lambda p: rc.loss_and_gradients(net.replace(**p), U, TARGET), net.params, max_entries=3)


def test_checkpointing_and_truncation_save_memory():
    net, u, target = network(Adapting(40)), np.ones((400, 8, 2)), np.ones((400, 8, 3))

    def peak(**method):
        tracemalloc.start()
        rc.loss_and_gradients(net, u, target, **method)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert max(peak(method="checkpointed"), peak(method="truncated", window=20)) < peak() / 4


def test_the_noise_of_current_spreads_it_alike_at_any_time_step():
    params = {"W": np.zeros((50, 50)), "W_in": np.zeros((50, 1)), "b": np.zeros(50)}
    net = rc.CellNetwork(Current(50, noise_std=0.5, activation="relu"), params)
    for dt_ms in (10, 2):
        x = rc.simulate(net.replace(dt_ms=dt_ms), np.zeros((80, 1)), 400 // dt_ms, rng=0).state[-1]
        assert x.std() == pytest.approx(0.5, rel=0.06) and abs(x.mean()) < 0.03


@pytest.mark.parametrize("cell", [None, LSTM(3), Adapting(3)], ids=repr)
def test_tokens_are_one_hot_inputs(cell):
    tokens = np.random.default_rng(0).integers(5, size=(7, 4))
    one_hot = np.eye(5)[tokens]
    options = {"settings": BRIEF.replace(dtype="float64", n_neurons=3), "cell": cell}
    net = rc.train(task=rc.Task(tokens, TARGET), **options).network
    assert_close(net.params, rc.train(task=rc.Task(one_hot, TARGET), **options).network.params, 1e-9)
    for u in (tokens, tokens[..., None]):
        np.testing.assert_allclose(rc.simulate(net, u, 7, rng=0).y, rc.simulate(net, one_hot, 7, rng=0).y, atol=1e-12)
    assert rc.score(net, rc.Task(tokens % 3, TARGET)).loss > 0  # these trials lack the last tokens
    with pytest.raises(rc.InputError, match="token 5"):
        rc.simulate(net, tokens + 1, 7)


@pytest.mark.parametrize("cell", [None, GRU(3), Adapting(3)], ids=repr)
def test_tokens_take_no_one_hot_array(cell):
    tokens = np.random.default_rng(0).integers(2000, size=(300, 30))
    task = rc.Task(tokens, np.ones((300, 30, 1)), n_tokens=2000)
    net = rc.train(BRIEF.replace(epochs=1, trials_per_epoch=1, n_neurons=3), task, cell=cell).network
    tracemalloc.start()
    rc.loss_and_gradients(net, tokens, task.targets)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < tokens.size * 2000 * 4 / 2


def test_tokens_that_could_be_a_constant_input_are_refused_unless_told():
    square, labels = np.arange(16).reshape(4, 4) % 4, np.zeros((4, 4), int)
    with pytest.raises(rc.InputError, match="for tokens give n_tokens"):
        rc.Task(square, labels)
    task = rc.Task(square, labels, n_tokens=6)
    assert (
        task.inputs.shape
        == pickle.loads(pickle.dumps(task)).inputs.shape
        == copy.deepcopy(task).inputs.shape
        == (4, 4, 6)
    )
    with pytest.raises(rc.InputError, match=r"for tokens pass u\[..., None\]"):
        rc.simulate(network(GRU(2), n_inputs=4), square, 4)


def test_a_one_hot_acts_as_its_array():
    tokens = np.array([[2, 0], [1, 1]])
    u, written, M = OneHot(tokens, 3, float), np.eye(3)[tokens], RNG.random((3, 2))
    for use in (
        lambda x: x @ M,
        lambda x: M @ x[0],
        lambda x: x[1].T,
        lambda x: x[:, :, 1:],
        lambda x: np.hstack([x[0], x[1]]),
    ):
        assert np.array_equal(use(u), use(written))


@pytest.mark.parametrize("name", ["lstm", "stack", "own"])
def test_a_stopped_run_resumes_to_the_same_bits_and_saves_whole(tmp_path, name):
    cell = CELLS[name]
    chosen = BRIEF.replace(learn_start=True, output_bias=True, update_every=3, keep="loss", check_every=2)
    whole = rc.train(chosen, TASK, cell=cell, validation=TASK)
    rc.train(chosen, TASK, cell=cell, validation=TASK, callback=lambda epoch: epoch.epoch == 1, out=tmp_path)
    resumed = rc.train(chosen, TASK, cell=cell, validation=TASK, out=tmp_path, resume=True)
    assert np.array_equal(resumed.validation_losses, whole.validation_losses) and whole.network.params["start"].any()
    loaded = rc.load(tmp_path, cell=cell if name == "own" else None)
    assert_identical(loaded.params, whole.network.params)
    assert np.array_equal(rc.simulate(loaded, U, 7, rng=0).y, rc.simulate(whole.network, U, 7, rng=0).y)
    assert read_model(tmp_path).meta["format_version"] == 4


def test_a_users_cell_is_handed_in_and_recognised(tmp_path):
    rc.train(BRIEF, TASK, cell=Adapting(3), out=tmp_path)
    with pytest.raises(rc.InputError, match=r"your own cell Adapting"):
        rc.load(tmp_path)
    with pytest.raises(rc.InputError, match=r"but Adapting\(4\) needs"):
        rc.load(tmp_path, cell=Adapting(4))
    with pytest.raises(rc.InputError, match="does not compute what"):
        rc.train(BRIEF, TASK, cell=Adapting(3, alpha=0.5), out=tmp_path, resume=True)


def test_masks_frozen_arrays_and_bounds_hold():
    sparse, part = np.eye(3), np.array([1, 0, 0])
    options = {"cell": Adapting(3), "masks": {"W": sparse}, "frozen": {"b": part}}
    first, later = (
        rc.train(BRIEF.replace(epochs=n, frozen="W_in", learning_rate=0.3), TASK, **options).network.params
        for n in (1, 9)
    )
    assert np.array_equal(later["W"] != 0, sparse) and np.array_equal(first["W_in"], later["W_in"])
    assert (first["b"] == later["b"]).tolist() == [True, False, False]
    bounded = Adapting(3)
    bounded.bounds = lambda p: {"gain": (0.4, [0.6, 0.6, 0.7])}
    gain = rc.train(BRIEF.replace(learning_rate=0.3), TASK, cell=bounded).network.params["gain"]
    assert np.ptp(later["gain"]) > 0.3 and gain.min() > 0.399 and (gain < [0.601, 0.601, 0.701]).all()

    dale = rc.train(BRIEF.replace(cell="current", n_neurons=5, learning_rate=0.3), TASK).network.params
    assert (
        dale["W"][:, :4].min() >= 0 >= dale["W"][:, 4:].max() and dale["W_out"][:, 4].max() <= 0 <= dale["W_in"].min()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dale": True}, "dale = True has no effect on GRU"),
        ({"feedback": True}, "feedback = True has no effect"),
        ({"n_neurons": 100}, "n_neurons = 100, but GRU.3. has 3"),
        ({"noise_std": 0.05}, "noise_std = 0.05 has no effect"),
        ({"tau_ms": 100}, "tau_ms = 100.0 has no effect on GRU"),
        ({"cell": "lstm"}, "cell = lstm, but GRU.3. has gru"),
        ({"train_dt_ms": 40}, "train_dt_ms = 40.0 has no effect"),
        ({"method": "rtrl"}, '"rtrl" needs the rate network'),
        ({"method": "local"}, '"local" needs the rate network'),
        ({"frozen": "W"}, "W cannot be frozen: the network's arrays are W_ih"),
    ],
)
def test_what_cannot_apply_to_a_cell_is_refused_if_it_was_asked_for(changes, message):
    with pytest.raises(rc.InputError, match=message):
        rc.train(BRIEF.replace(**changes), TASK, cell=GRU(3))


def test_a_file_records_only_settings_that_had_an_effect():
    def recorded(cell, **changes):
        return rc.train(BRIEF.replace(epochs=1, **changes), TASK, cell=cell).network.provenance["settings"].keys()

    assert not recorded(GRU(3), dale=False, feedback=False, noise_std=0) & {
        "dale",
        "feedback",
        "tau_ms",
        "noise_std",
        "spectral_radius",
        "max_right",
    }
    assert recorded("current", n_neurons=3) >= {"dale", "tau_ms", "noise_std", "spectral_radius"}
    assert not recorded(None, n_neurons=3) & {"rank", "stages", "window", "check_every"}
    with pytest.raises(rc.InputError, match="rank = 2 has no effect on Rate"):
        recorded(None, rank=2)


def test_a_cell_keeps_its_own_time_step():
    assert rc.train(BRIEF.replace(epochs=1), TASK, cell=Current(3, tau_ms=500, dt_ms=200)).network.dt_ms == 200
    assert rc.train(rc.recipe("robust", epochs=1, stages=[1], dt_ms=50), cell=GRU(2)).network.dt_ms == 50
    net = rc.train(BRIEF.replace(epochs=1), "flip-flop", cell=Current(3, dt_ms=50)).network
    tuned = rc.train(BRIEF.replace(epochs=1), "flip-flop", init=net).network
    finer = rc.train(BRIEF.replace(epochs=1, dt_ms=25, train_dt_ms=100), "flip-flop", init=net).network
    assert [(each.dt_ms, each.cell.dt_ms) for each in (net, tuned, finer)] == [(50, 50), (50, 50), (25, 25)]
    with pytest.raises(rc.InputError, match="dt_ms = 20.0, but Current.3. has 50"):
        rc.train(BRIEF.replace(dt_ms=20), "flip-flop", cell=Current(3, dt_ms=50))


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: rc.train(BRIEF, TASK, cell=GRU), "not its class"),
        (lambda: rc.CellNetwork(GRU(2), {}), "needs an array W_ih"),
        (lambda: rc.CellNetwork(GRU(2), {**network(GRU(2)).params, "Wout": 1}), "nearest is 'W_out'"),
        (lambda: rc.CellNetwork(GRU(2), network(GRU(3)).params), "W_ih has shape"),
        (lambda: rc.CellNetwork(GRU(2), network(GRU(2)).params, n_inputs=10**12), "no array is large enough"),
        (lambda: Current(4, rank=1, dale=True), "Dale's law cannot hold with a rank"),
        (lambda: Current(4, dt_ms=200), "above tau_ms"),
        (lambda: rc.simulate(network(LSTM(2)), U, 7, r0=np.zeros(2)), r"must be \(4,\)"),
        (lambda: rc.adjoints(network(GRU(2)), U, TARGET), "needs the rate network"),
        (lambda: rc.load("paper", cell=GRU(2)), "needs an array W_ih"),
    ],
)
def test_bad_arguments_are_named(attempt, message):
    with pytest.raises(rc.InputError, match=message):
        attempt()


def test_the_command_line_trains_resumes_scores_and_sweeps_cells(cli, no_rendering):
    short = "--n-neurons 3 --epochs 1 --trials-per-epoch 4 --dt-ms 100"
    assert cli(f"train --task flip-flop --cell lstm --layers 2 {short} --out lstm").code == 0
    assert repr(rc.load("lstm").cell) == "Stack(LSTM(3), LSTM(3))"
    assert cli("train --resume --out lstm").code == 0 and "On 9 trials" in cli("evaluate lstm --trials 9").out
    assert "dale = True has no effect" in cli(f"train --task flip-flop --cell gru --dale {short} --out no").err
    assert "held-out problems" in cli(f"train --cell gru {short} --out counts").out
    swept = cli(
        f"sweep --task flip-flop --vary cell=rate,gru,current --tau-ms 200 {short} --seeds 0 --workers 1 --out s"
    )
    assert "3 runs, 0 failed" in swept.out


def test_a_sweep_takes_a_users_cell_and_notices_another(tmp_path):
    options = {"task": TASK, "workers": 1, "out": tmp_path}
    (row,) = rc.sweep(BRIEF, [0], cell=Adapting(3), **options).rows
    assert row["scored_loss"] == rc.score(rc.train(BRIEF, TASK, cell=Adapting(3)).network, TASK).loss
    with pytest.raises(rc.InputError, match="the cell has changed"):
        rc.sweep(BRIEF, [0], cell=Adapting(3, alpha=0.3), **options)
    with pytest.raises(rc.InputError, match="n_neurons = 4, but"):
        rc.sweep(BRIEF, [0], {"n_neurons": [3, 4]}, task=TASK, cell=Adapting(3))
