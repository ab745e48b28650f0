"""Elman, GRU and LSTM against what PyTorch worked out (scripts/make_pytorch_fixtures.py), and their way in and out."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, assert_close, assert_identical

import rnncount as rc
from rnncount.rnn.gradient import loss_and_gradients

FILES = DATA / "pytorch"
EXAMPLE = Path(rc.__file__).parent / "pretrained" / "flip-flop.pt"
EXPECTED = rc.read_weights(FILES / "expected.npz")
MODELS = {
    "tanh": ("tanh", "Stack(Elman(2), Elman(2))"),
    "relu": ("relu", "Elman(5)"),
    "gru": (None, "GRU(5)"),
    "lstm": (None, "LSTM(5)"),
    "text": (None, "Stack(Embedding(3), LSTM(5), LSTM(5))"),
    "cells": ("tanh", "Stack(Elman(5), GRU(5), LSTM(5))"),
}
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def imported(name):
    return rc.from_pytorch(FILES / f"{name}.pt", activation=MODELS[name][0])


def gru(prefix, n_in, N, suffix="_l0"):
    arrays = rc.cells.GRU(N, bias=False).init(np.random.default_rng(0), n_in)
    return {f"{prefix}weight_ih{suffix}": arrays["W_ih"], f"{prefix}weight_hh{suffix}": arrays["W_hh"]}


@pytest.mark.parametrize("method", ["readable", "bptt", "checkpointed"])
@pytest.mark.parametrize("name", MODELS)
def test_outputs_and_gradients_are_pytorchs(name, method):
    net = imported(name)
    u, target, y = (EXPECTED[f"{name}/{key}"] for key in ("u", "target", "y"))
    assert repr(net.cell) == MODELS[name][1]
    assert_close({"y": rc.simulate(net, u, len(u)).y}, {"y": y}, 1e-13)
    _, grads = rc.loss_and_gradients(net, u, target, method=method)
    found = rc.to_pytorch(net.replace(**grads))
    assert_close(found, {key: EXPECTED[f"{name}/grad/{key}"] for key in found}, 1e-12)
    assert len(found) == sum(key.startswith(f"{name}/grad/") for key in EXPECTED)


@pytest.mark.parametrize("name", MODELS)
def test_the_names_outlast_saving_and_fine_tuning(tmp_path, name):
    original = rc.read_weights(FILES / f"{name}.pt")
    rc.save(imported(name), tmp_path / "a.npz")
    net = rc.load(tmp_path / "a.npz")
    assert_identical(rc.to_pytorch(net), original)
    task = rc.Task(EXPECTED[f"{name}/u"], EXPECTED[f"{name}/target"])
    rc.train(rc.recipe("general", epochs=1, trials_per_epoch=8), task, init=net, out=tmp_path / "run")
    tuned = rc.to_pytorch(rc.load(tmp_path / "run"))
    assert tuned.keys() == original.keys()
    assert all(1e-4 < np.abs(tuned[key] - array).max() < 0.01 for key, array in original.items())


@pytest.mark.parametrize("name", ["text", "cells"])
def test_a_dict_in_any_order_gives_the_same_network_and_is_not_shared(name):
    weights = dict(reversed(rc.read_weights(FILES / f"{name}.pt").items()))
    net = rc.from_pytorch(weights, activation=MODELS[name][0])
    for array in weights.values():
        array[...] = 0
    assert_identical(net.params, imported(name).params)


def test_the_order_comes_from_the_shapes_or_from_numbers():
    def order(weights, **options):
        return [name for name in rc.to_pytorch(rc.from_pytorch(weights, **options)) if "_hh" not in name]

    assert order(gru("a.", 4, 2) | gru("b_", 3, 4, "")) == ["b_weight_ih", "a.weight_ih_l0"]
    assert order(gru("g10.", 2, 2) | gru("g9.", 2, 2)) == ["g9.weight_ih_l0", "g10.weight_ih_l0"]
    either = gru("rnn.", 2, 2) | {"m.weight": np.ones((5, 2))}
    with pytest.raises(rc.InputError, match=r"more than one order.*\['m', 'rnn'\] or layers=\['rnn', 'm'\]"):
        rc.from_pytorch(either)
    assert rc.from_pytorch(either, layers=["m", "rnn"]).n_inputs == 5
    assert rc.from_pytorch(either, layers=["rnn", "m"]).n_outputs == 5


def test_layers_leaves_the_rest_out_and_records_it():
    net = rc.from_pytorch(FILES / "unsupported.pt", layers=["plain"])
    assert repr(net.cell) == "GRU(2)" and "both.weight_hh_l0_reverse" in net.provenance["imported"]["left_out"]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (FILES / "unsupported.pt", {}, "both.weight_ih_l0_reverse is of a bidirectional layer"),
        (FILES / "unsupported.pt", {"layers": ["narrow"]}, "narrow.weight_hr_l0 is the projection"),
        (FILES / "gru.pt", {"layers": ["rnn"]}, "no layer 'rnn'; there are 'gru', 'fc'"),
        (FILES / "gru.pt", {"layers": "gru"}, "a list of names"),
        (FILES / "gru.pt", {"layers": ["fc"]}, "is recurrent"),
        (FILES / "gru.pt", {"layers": ["fc", "gru"]}, "'fc' has a bias"),
        (FILES / "gru.pt", {"layers": ["gru", "gru"]}, "named twice"),
        (FILES / "gru.pt", {"activation": "relu"}, "no effect"),
        (FILES / "relu.pt", {"activation": "softplus"}, "tanh or relu"),
        (gru("g.", 3, 2) | {"h0": np.ones(2)}, {}, r"no layer has a place for h0; to go without, pass layers=\['g'\]"),
        (gru("g.", 3, 2) | {"norm.weight": np.ones(2)}, {}, "no layer has a place for norm.weight"),
        (gru("g.", 3, 2) | {"fc.weight": np.ones((1, 4))}, {}, r"one chain.*fc.weight \(1, 4\)"),
        (gru("g.", 3, 2) | {"fc.weight": np.ones((1, 4))}, {"layers": ["g", "fc"]}, "fc.weight takes 4 inputs"),
        (gru("a.", 2, 2) | gru("b.", 2, 2), {}, "more than one order"),
        (gru("g.", 3, 2) | {"g.bias_ih_l0": np.ones(6)}, {}, "g.bias_hh_l0 is missing"),
        (gru("g.", 3, 2) | gru("g.", 2, 2, "_l2"), {}, "g.weight_hh_l1 is missing"),
        (gru("g.", 3, 2) | {"g.weight": np.ones((2, 2))}, {}, "such arrays as g.weight"),
        (gru("g.", 3, 2) | {"g.weight_hh_l0": np.ones((4, 2))}, {}, "no RNN, GRU or LSTM"),
        (gru("g.", 3, 2) | {"g.weight_hh_l0": np.full((6, 2), np.nan)}, {}, "g.weight_hh_l0 holds NaN"),
        ({"fc.weight": np.ones((2, 2))}, {}, "no nn.RNN, GRU or LSTM in fc.weight"),
        ({"model": gru("", 3, 2)}, {}, "the state dict alone"),
        ([1], {}, "a path, or a dict"),
    ],
)
def test_refusals(source, options, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.from_pytorch(source, **options)


def test_what_a_file_cannot_say_is_warned_of():
    with pytest.warns(UserWarning, match="tanh is assumed"):
        assert rc.from_pytorch(FILES / "relu.pt").cell.activation == "tanh"
    with pytest.warns(UserWarning, match="e.weight is square"):
        rc.from_pytorch(gru("g.", 3, 2) | {"e.weight": np.eye(3)})
    tied = {"e.weight": np.ones((5, 2)), "fc.weight": np.ones((5, 2)), "fc.bias": np.ones(5)}
    with pytest.warns(UserWarning, match="e.weight and fc.weight are tied"):
        rc.from_pytorch(gru("g.", 2, 2) | tied)


def test_half_precision_runs_in_float32():
    halved = {name: array.astype(np.float16) for name, array in rc.read_weights(FILES / "gru.pt").items()}
    y = rc.simulate(rc.from_pytorch(halved), EXPECTED["gru/u"], 6).y
    assert y.dtype == np.float32 and np.abs(y - EXPECTED["gru/y"]).max() < 1e-3


def made_here(cell, **others):
    return rc.CellNetwork(cell, {**cell.init(np.random.default_rng(0), 6), **others})


@pytest.mark.parametrize(
    ("layers", "last"),
    [
        ([rc.cells.GRU(3)], "rnn.bias_hh_l0"),
        ([rc.cells.Embedding(2), rc.cells.LSTM(3), rc.cells.LSTM(3)], "rnn.bias_hh_l1"),
        ([rc.cells.GRU(4), rc.cells.LSTM(3)], "rnn1.bias_hh_l0"),
    ],
)
def test_a_network_that_was_made_here_goes_out_and_comes_back(layers, last):
    net = made_here(rc.cells.Stack(*layers), W_out=np.ones((2, 3)), b_out=np.ones(2))
    weights = rc.to_pytorch(net)
    assert list(weights)[-3:] == [last, "readout.weight", "readout.bias"]
    u = np.eye(6)[:4]
    assert np.array_equal(rc.simulate(rc.from_pytorch(weights), u, 3).y, rc.simulate(net, u, 3).y)


def test_what_pytorch_has_no_place_for():
    unfit = [rc.load("paper"), made_here(rc.cells.Current(3)), made_here(rc.cells.Elman(3, "softplus"))]
    for net in [*unfit, imported("gru").replace(silenced=[0])]:
        with pytest.raises(rc.InputError):
            rc.to_pytorch(net)
    with pytest.warns(UserWarning, match="'start'.*first state"):
        assert len(rc.to_pytorch(made_here(rc.cells.GRU(3), start=np.ones(3)))) == 4


def test_the_embeddings_backward_pass():
    assert rc.check_cell(rc.cells.Stack(rc.cells.Embedding(3), rc.cells.Elman(2))).ok


def test_the_commands_take_what_import_writes(cli, no_rendering):
    result = cli("import --out in", EXAMPLE)
    assert result.code == 0 and "GRU(16), 3 in, 3 out" in result.out and "gru.weight_hh_l0  (48, 16)" in result.out
    assert "--task" in cli("evaluate in").err
    assert "100.0% are right" in cli("evaluate in --task flip-flop --trials 50").out
    assert cli("analyze in --task flip-flop --trials 2 --out in").code == 0 and Path("in/report.html").exists()
    assert cli("train --init in --task flip-flop --epochs 1 --trials-per-epoch 32 --out tuned").code == 0
    assert list(rc.to_pytorch(rc.load("tuned"))) == list(rc.read_weights(EXAMPLE))
    assert "holds a run's checkpoint" in cli("import --out tuned --force", EXAMPLE).err


def test_import_speaks_of_flags_and_loses_nothing(cli):
    np.savez("model.npz", **gru("g.", 3, 2), h0=np.ones(2))
    assert "would replace model.npz" in cli("import model.npz --layers g --out . --force").err
    result = cli("import model.npz --out in")
    assert result.code == 2 and "to go without, pass --layers g" in result.err and not Path("in").exists()
    result = cli("import model.npz --layers g --out in")
    assert "is left out" in result.out and "y is the last layer's output" in result.out
    shutil.copy(FILES / "relu.pt", "a.pt")
    assert "pass --force" in cli("import a.pt --out in").err
    assert "pass --activation tanh or --activation relu" in cli("import a.pt --out in --force").err
    assert "--dt-ms is for PsychRNN's" in cli("import a.pt --dt-ms 5 --out other").err
    assert "already an rnncount model" in cli("import in/model.npz --out other").err


def test_gradcheck_of_an_imported_network_passes_and_can_fail(cli, monkeypatch):
    rc.save(rc.from_pytorch(gru("", 3, 2) | {"fc.weight": np.ones((2, 2)), "e.weight": np.ones((7, 3))}), "a.npz")
    labels = (EXPECTED["text/target"][..., 0] > 0).astype(int)
    np.savez("trials.npz", inputs=EXPECTED["text/u"], targets=labels, mask=np.arange(6) > 2)
    result = cli("gradcheck a.npz --task trials.npz")
    assert result.code == 0 and result.out.count("passed") == 2
    assert "the task has 2 inputs" in cli("gradcheck a.npz --task perceptual-decision").err
    assert "needs a MODEL" in cli("gradcheck --task flip-flop").err

    def skewed(*args, **options):
        loss, grads = loss_and_gradients(*args, **options)
        return loss, {**grads, "1.W_hh": 1.02 * grads["1.W_hh"]} if options["method"] == "bptt" else grads

    rc.save(made_here(rc.cells.Stack(rc.cells.Embedding(1), rc.cells.Elman(1, bias=False))), "b.npz")
    monkeypatch.setattr("rnncount.teaching.problems.loss_and_gradients", skewed)
    result = cli("gradcheck b.npz")
    assert result.code == 1 and result.out.count("passed") == 1 and "wrong gradient for 1.W_hh" in result.out
