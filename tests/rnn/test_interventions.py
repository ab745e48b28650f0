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
    with pytest.raises(rc.InputError, match="within the 2000 ms"):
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
