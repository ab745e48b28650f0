"""PsychRNN's files, and each row of their table in docs/importing.md, against the formulas of PsychRNN 1.0.0."""

import sys
import types

import numpy as np
import pytest
from helpers import assert_identical

import rnncount as rc

T, B, N, I, O = 12, 4, 7, 3, 2
U = np.random.default_rng(1).normal(size=(T, B, I))
TARGET = np.random.default_rng(2).normal(size=(T, B, O))
TASK = rc.Task(U, TARGET)
BRIEF = rc.recipe("general", epochs=2, trials_per_epoch=16, batch_size=4, learning_rate=0.1, dtype="float64")
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:the network is worse")


def saved_weights(dale_ratio=None, read_inhibitory=True):
    """What `model.get_weights()` gives: the matrices have their signs and their connectivity applied."""
    rng = np.random.default_rng(0)
    signs = np.where(np.arange(N) < int((dale_ratio or 1) * N), 1.0, -1.0)
    weights = {"Dale_rec": np.diag(signs), "Dale_out": np.diag(signs if read_inhibitory else signs > 0)}
    matrices = {"W_in": ("input", (N, I), 1), "W_rec": ("rec", (N, N), signs)}
    matrices["W_out"] = ("output", (O, N), np.diag(weights["Dale_out"]))
    for name, (word, shape, sign) in matrices.items():
        weights[f"{word}_connectivity"] = 1.0 * (rng.random(shape) < 0.8)
        W = rng.normal(0, 0.4, shape) * weights[f"{word}_connectivity"]
        weights[name] = np.abs(W) * sign if dale_ratio else W
    others = {"b_rec": rng.normal(size=N), "b_out": rng.normal(size=O), "init_state": rng.random((1, N))}
    return {**weights, **others, "W_rec/Adam": np.ones((N, N)), "dale_ratio": dale_ratio}


def by_its_equations(weights, rec_noise, xi):
    x = weights["init_state"]
    states = []
    for u, noise in zip(U, xi):
        drive = np.maximum(x, 0) @ weights["W_rec"].T + u @ weights["W_in"].T + weights["b_rec"]
        x = 0.75 * x + 0.25 * drive + np.sqrt(2 * 0.25 * rec_noise**2) * noise
        states.append(x)
    return np.maximum(states, 0) @ weights["W_out"].T + weights["b_out"], np.array(states)


def by_its_simulator(weights, rec_noise, xi):
    simulation = pytest.importorskip("psychrnn.backend.simulation", reason="pip install --no-deps psychrnn")
    simulator = simulation.BasicSimulator(weights=weights, params={"dt": 10, "tau": 40, "rec_noise": rec_noise})
    np.random.seed(0)  # it draws xi from NumPy's global generator
    return [array.swapaxes(0, 1) for array in simulator.run_trials(U.swapaxes(0, 1))]


def opened(weights=None, **options):
    return rc.from_psychrnn(weights or saved_weights(), dt_ms=10, tau_ms=40, **{"activation": "relu", **options})


@pytest.mark.parametrize("reference", [by_its_equations, by_its_simulator])
@pytest.mark.parametrize(("dale_ratio", "rec_noise"), [(None, 0), (0.8, 0.3)])
def test_outputs_and_states_are_psychrnns(tmp_path, reference, dale_ratio, rec_noise):
    weights = saved_weights(dale_ratio)
    np.savez(tmp_path / "a.npz", **weights, transfer_function=np.maximum)
    xi = np.random.RandomState(0).normal(size=(T, B, N))
    trace = rc.simulate(opened(tmp_path / "a.npz", noise_std=rec_noise), U, T, noise=xi if rec_noise else None)
    y, states = reference(weights, rec_noise, xi)
    assert np.abs(trace.y - y).max() < 1e-13 and np.abs(trace.state - states).max() < 1e-13


@pytest.mark.parametrize("read_inhibitory", [True, False])
def test_signs_and_absent_weights_outlast_saving_and_fine_tuning(tmp_path, read_inhibitory):
    weights = saved_weights(0.8, read_inhibitory)  # 5.6 neurons, which PsychRNN rounds down
    rc.save(opened(weights), tmp_path / "a.npz")
    p = rc.train(BRIEF, TASK, init=rc.load(tmp_path / "a.npz")).network.params
    for name, word in {"W": "rec", "W_in": "input", "W_out": "output"}.items():
        assert not p[name][weights[f"{word}_connectivity"] == 0].any()
    assert p["W_in"].min() == p["W"][:, :5].min() == p["W"][:, 5:].max() == p["W_out"][:, :5].min() == 0
    assert p["W_out"][:, 5:].any() == read_inhibitory and p["W_out"][:, 5:].max() <= 0
    for ours, theirs in {"W": "W_rec", "b_out": "b_out", "start": "init_state"}.items():
        assert np.abs(p[ours] - weights[theirs]).max() > 0.05


def test_fine_tuning_resumes_to_the_same_bits(tmp_path):
    net = opened(saved_weights(0.8))
    rc.train(BRIEF, TASK, init=net, out=tmp_path, callback=lambda epoch: True)
    resumed = rc.train(BRIEF, TASK, out=tmp_path, resume=True).network
    assert_identical(resumed.params, rc.train(BRIEF, TASK, init=net).network.params)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"W_f": np.ones(2)}, "PsychRNN's LSTM"),
        ({"W_fb": np.ones(2)}, "no place for W_fb"),
        ({"b_rec": np.ones(2)}, r"b_rec has shape \(2,\)"),
        ({"b_out": None}, "b_out must hold real numbers"),
        ({"W_rec": np.ones((N, N))}, "W_rec breaks its own signs or connectivity"),
        ({"Dale_rec": -saved_weights(0.8)["Dale_rec"]}, "excitatory neurons first"),
    ],
)
def test_refusals(changes, cause):
    with pytest.raises(rc.InputError, match=cause):
        opened(saved_weights(0.8) | changes)


@pytest.mark.parametrize("in_a_file", [True, False])
def test_the_transfer_function_is_the_files_or_is_asked_for(tmp_path, monkeypatch, in_a_file):
    def tanh(x): ...

    module = types.ModuleType("tensorflow")
    module.tanh, tanh.__module__, tanh.__qualname__ = tanh, "tensorflow", "tanh"
    monkeypatch.setitem(sys.modules, "tensorflow", module)

    def activation(function, given=None):
        weights = saved_weights() | ({"transfer_function": function} if function else {})
        np.savez(tmp_path / "a.npz", **weights)
        return opened(tmp_path / "a.npz" if in_a_file else weights, activation=given).cell.activation

    assert activation(tanh) == "tanh" and activation(np.maximum, "relu") == "relu"
    for arguments, cause in {(tanh, "relu"): "is tanh", (None,): "is missing", (np.maximum,): "not known"}.items():
        with pytest.raises(rc.InputError, match=cause):
            activation(*arguments)


def test_the_command(cli):
    np.savez("a.npz", **saved_weights(0.8))
    assert "such as --dt-ms 10 and --tau-ms 100" in cli("import a.npz --out in --tau-ms 40 --activation tanh").err
    assert "5 excitatory" in cli("import a.npz --out in --dt-ms 10 --tau-ms 40 --activation tanh --noise-std 0.1").out
    cell = rc.load("in").cell
    assert (cell.dt_ms, cell.tau_ms, cell.activation, cell.noise_std) == (10, 40, "tanh", 0.1)
    assert "--layers is for PyTorch's" in cli("import a.npz --out other --layers rnn").err


def loss(net, **options):
    return rc.loss_and_gradients(net, U, TARGET, **options)[0]


def test_row_of_the_weight_penalties():
    net, weights = opened(), saved_weights()
    strengths = {"W_rec": 0.01, "W_in": 0.01 * I / N, "W_out": 0.01 * O / N}
    for setting, power in {"weight_l1": 1, "weight_l2": 2}.items():
        theirs = sum(strength * np.mean(np.abs(weights[name]) ** power) for name, strength in strengths.items())
        assert loss(net, **{setting: 0.01 / N**2}) - loss(net) == pytest.approx(theirs)


def test_rows_of_the_mask_and_the_rate_penalty():
    output_mask = 2 * np.random.default_rng(0).random(TARGET.shape)
    y, states = by_its_equations(saved_weights(), 0, np.zeros(T))
    theirs = np.mean((output_mask * (y - TARGET)) ** 2) + 0.3 * np.mean(np.maximum(states, 0) ** 2)
    scale = np.mean(output_mask**2)  # their mean is over masked steps too
    assert scale * loss(opened(), mask=output_mask**2, rate_penalty=0.3 / scale) == pytest.approx(theirs)


def test_rows_of_a_new_network():
    cell = rc.cells.Current(N, activation="relu", spectral_radius=1.1, connectivity={"W": 1 - np.eye(N)})
    assert np.abs(np.linalg.eigvals(cell.init(np.random.default_rng(0), I)["W"])).max() == pytest.approx(1.1)
    p = rc.train(BRIEF.replace(output_bias=True, learn_start=True), TASK, cell=cell).network.params
    assert np.array_equal(p["W"] == 0, np.eye(N)) and p["b_out"].all() and p["start"].any()


@pytest.mark.parametrize(
    ("connectivity", "cause"),
    [({"W_rec": np.eye(N)}, "W_rec"), ({"W": 2 * np.eye(N)}, "0 and 1"), ({"W": np.eye(2)}, r"is \(2, 2\), but W is")],
)
def test_a_wrong_connectivity_is_refused(connectivity, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.train(BRIEF, TASK, cell=rc.cells.Current(N, connectivity=connectivity))


def test_rows_of_fixed_weights():
    net = opened()
    pinned = np.tri(N, dtype=bool)
    p = rc.train(BRIEF.replace(frozen=["W_in"]), TASK, init=net, frozen={"W": pinned}).network.params
    assert np.array_equal(p["W_in"], net.params["W_in"]) and np.array_equal(p["W"][pinned], net.params["W"][pinned])
    assert not np.array_equal(p["W"], net.params["W"])


def test_rows_of_training_iters_and_of_a_cutoff():
    asked = []

    def trials(rng, n_trials):
        asked.append(n_trials)
        return TASK

    rc.train(BRIEF, trials, init=opened())
    assert asked[1:] == [BRIEF.batch_size] * 8  # the first call only finds the sizes
    assert rc.train(BRIEF, TASK, init=opened(), validation=TASK, callback=lambda e: e.validation.loss < 99).stopped


def test_only_feedback_that_was_asked_for_bypasses_a_mask():
    apart = {"W": np.kron(np.eye(2), np.ones((3, 3)))}
    settings = BRIEF.replace(n_neurons=6, activation="tanh", noise_std=0, learning_rate=1e-3)

    def second_half_feels_the_first(net):
        nudged = rc.simulate(net, U, T, r0=[1, 1, 1, 0, 0, 0]).r
        return not np.array_equal(nudged[..., 3:], rc.simulate(net, U, T).r[..., 3:])

    assert second_half_feels_the_first(rc.train(settings.replace(feedback=True), TASK, masks=apart).network)
    assert not second_half_feels_the_first(rc.train(settings, TASK, masks=apart).network)
    assert not second_half_feels_the_first(rc.train(settings, TASK, cell="current", masks=apart).network)
