import csv

import numpy as np
import pytest

import rnncount as rc


@pytest.fixture(scope="module")
def net():
    return rc.load("counter").replace(dt_ms=10)


def test_a_lesion_equals_the_network_without_those_neurons(net):
    quiet, kept, before = net.replace(noise_std=0), np.arange(30, 100), net.W.copy()
    smaller = rc.Network(
        net.W[np.ix_(kept, kept)],
        net.W_in[kept],
        net.W_fb[kept],
        net.W_out[:, kept],
        net.b[kept],
        dt_ms=10,
        noise_std=0,
    )
    effect = rc.lesion_effect(quiet, [[3, 4]], range(30), trial_ms=300)
    np.testing.assert_allclose(effect.treated, rc.simulate(smaller, [[3, 4]], 30).y, rtol=1e-4, atol=1e-4)
    assert np.array_equal(net.W, before) and not rc.lesion_effect(net, [[3, 4]], []).final_shift.any()


def test_a_pulse_acts_from_its_start_and_not_before(net):
    effect = rc.pulse_effect(net, [[3, 4]], 0.5, at_ms=200)
    assert np.flatnonzero(effect.treated != effect.control)[0] == 20


def test_bad_interventions_are_refused(net):
    with pytest.raises(rc.InputError, match="from 0 to 99"):
        rc.lesion(net, [100])
    with pytest.raises(rc.InputError, match="within the trial.*at most 2000"):
        rc.pulse_effect(net, [[3, 4]], 1, at_ms=1990)


def test_exports_agree_with_the_study(net, tmp_path):
    study = rc.analyze(net, [1, 2], [4, 5, 6])
    rc.export(study, tmp_path)
    with np.load(tmp_path / "trajectories.npz") as paths, np.load(tmp_path / "grid.npz") as grid:
        assert np.array_equal(paths["r"], study.r) and grid["error"][1, 2] == study.behaviour.error[5]
    with open(tmp_path / "grid.csv") as file:
        assert [row["trained"] for row in csv.DictReader(file)] == ["True", "True", "False"] * 2
    last = np.loadtxt(tmp_path / "trajectories.csv", delimiter=",", skiprows=1)[-1]
    assert last[:4] == pytest.approx([2, 6, 2000, study.behaviour.y[-1, 5]])
    with pytest.raises(rc.InputError, match="already exists"):
        rc.export(study, tmp_path)


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_a_lesioned_neuron_is_silent_whatever_the_noise(net, activation):
    cut = rc.lesion(rc.lesion(net.replace(noise_std=0.15, activation=activation), [3]), [90])
    trace = rc.simulate(cut, [[3, 4]], 50, rng=0, r0=np.ones(100))
    assert not trace.r[..., [3, 90]].any() and not trace.gate[..., [3, 90]].any() and trace.r[..., 4].any()


def test_each_neuron_gets_its_own_amplitude(net):
    amplitudes = np.zeros(100)
    amplitudes[[90, 7]] = 1, 2
    for_all = rc.pulse_effect(net, [[3, 4]], amplitudes, trial_ms=400)
    assert np.array_equal(
        rc.pulse_effect(net, [[3, 4]], [1, 2], neurons=[90, 7], trial_ms=400).treated, for_all.treated
    )
    assert for_all.final_shift.any()
    with pytest.raises(rc.InputError, match="one for each of 80 neurons"):
        rc.pulse_effect(net, [[3, 4]], [1, 2])


@pytest.mark.parametrize("dt_ms", [1, 20, 30])
def test_the_default_pulse_has_its_whole_area_at_any_time_step(dt_ms):
    integrator = rc.Network([[1.0]], [[0.0]], [[0.0]], [[1.0]], dt_ms=dt_ms, activation="linear")
    assert rc.pulse_effect(integrator, [[0]], 2.0).final_shift.item() == pytest.approx(2 * 50 / 100)


def test_an_input_that_varies_sets_the_length_of_the_trial(net):
    u = np.ones((35, 1, 2))
    assert len(rc.lesion_effect(net, u, [1]).treated) == len(rc.pulse_effect(net, u, 1).treated) == 35
    with pytest.raises(rc.InputError, match="u lasts 35 steps"):
        rc.lesion_effect(net, u, [1], trial_ms=500)


class Sum(rc.Cell):
    """Adds up its input, and keeps a second number for each neuron."""

    n_state, n_out = 4, 2

    def step(self, p, state, u, xi):
        new_state = state + np.hstack([u, u])
        return new_state, new_state[:, :2] + 10 * new_state[:, 2:], None


@pytest.mark.parametrize(("dt_ms", "unit"), [(None, "step"), (3, "ms")])
def test_a_pulse_moves_a_cells_state_by_its_amplitude_at_any_time_step(dt_ms, unit):
    net = rc.CellNetwork(Sum(), {}, n_inputs=2, dt_ms=dt_ms)
    effect = rc.pulse_effect(net, [[1.0, 1]], 2.0, neurons=[1], at_ms=6, duration_ms=10, trial_ms=30, r0=[5, 0, 0, 0])
    np.testing.assert_allclose(effect.final_shift, [[0, 2]], atol=1e-9)
    assert effect.time_ms[np.flatnonzero((effect.treated != effect.control).any(axis=2))[0]] == 6 + (dt_ms or 1)
    assert effect.treated[0].tolist() == [[16, 11]] and unit in rc.plot_effect(effect).axes[-1].get_xlabel()


@pytest.mark.parametrize(
    "cell",
    [
        rc.cells.LSTM(4),
        rc.cells.Current(4, activation="sigmoid", noise_std=0.1),
        rc.cells.Stack(rc.cells.GRU(3), rc.cells.GRU(4)),
    ],
    ids=repr,
)
def test_a_lesioned_neuron_of_a_cell_acts_on_nothing(cell):
    rng = np.random.default_rng(0)
    net = rc.CellNetwork(cell, {**cell.init(rng, 5), "W_out": rng.normal(size=(2, 4))})
    tokens = rng.integers(5, size=(12, 3))
    effect = rc.lesion_effect(net, tokens, [1])
    assert effect.treated.shape == (12, 3, 2) and np.abs(effect.final_shift).min() > 0
    assert not rc.lesion_effect(net, tokens, []).final_shift.any()

    name = next(name for name in ("1.W_hh", "W_hh", "W") if name in net.params)
    rewired = net.replace(**{name: net.params[name] + 5 * (np.arange(4) == 1)})
    np.testing.assert_array_equal(rc.lesion_effect(rewired, tokens, [1]).treated, effect.treated)
    cut = rc.lesion(net, [1])
    assert not rc.pulse_effect(cut, tokens, 3.0, neurons=[1], at_ms=0, duration_ms=4).final_shift.any()
