"""Elman, GRU and LSTM against what PyTorch worked out (scripts/make_pytorch_fixtures.py), and their way in and out."""

import ast
import re
import shlex
import shutil
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, assert_close, assert_identical

import rnncount as rc
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.meaning import Meaning, Units

FILES = DATA / "pytorch"
EXAMPLE = Path(rc.__file__).parent / "pretrained" / "flip-flop.pt"
EXPECTED = rc.read_weights(FILES / "expected.npz")
DEEP = ["enter", "relu", "gru", "ln", "fc1", "bn", "tanh", "fc2"]
BOTH = "Bidirectional(GRU(2), GRU(2))"
MODELS = {
    "tanh": ({"activation": "tanh"}, "Stack(Elman(2), Elman(2))"),
    "relu": ({"activation": "relu"}, "Elman(5)"),
    "gru": ({}, "GRU(5)"),
    "lstm": ({}, "LSTM(5)"),
    "text": ({}, "Stack(Embedding(3), LSTM(5), LSTM(5))"),
    "cells": (
        {"activation": "tanh", "layers": ["cells.0", "cells.1", "cells.2", "head"]},
        "Stack(Elman(5), GRU(5), LSTM(5))",
    ),
    "deep": ({"layers": DEEP}, f"Stack(Dense(4), {BOTH}, {BOTH}, Norm(4), Dense(3), Norm(3), Pointwise(3))"),
    "tied": ({}, "TiedStack(Embedding(4), GRU(4))"),
}
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:the network is worse")


def imported(name):
    return rc.from_pytorch(FILES / f"{name}.pt", **MODELS[name][0])


def linear(name, n_in, n_out):
    return {f"{name}.weight": np.random.default_rng(n_in).normal(size=(n_out, n_in)), f"{name}.bias": np.ones(n_out)}


def listing(weights, *modules):
    """As a state dict lists its modules, those without arrays too."""
    weights = OrderedDict(weights)
    weights._metadata = {name: {"version": 1} for name in ("", *modules)}
    return weights


def gru(prefix, n_in, N, suffix="_l0"):
    arrays = rc.cells.GRU(N, bias=False).init(np.random.default_rng(0), n_in)
    return {f"{prefix}weight_ih{suffix}": arrays["W_ih"], f"{prefix}weight_hh{suffix}": arrays["W_hh"]}


@pytest.mark.parametrize("method", ["readable", "bptt", "checkpointed"])
@pytest.mark.parametrize("name", MODELS)
def test_outputs_and_gradients_are_pytorchs(name, method):
    net = imported(name)
    if net.cell.whole_trials and method == "checkpointed":
        with pytest.raises(rc.InputError, match="both ends"):
            rc.loss_and_gradients(net, EXPECTED["deep/u"], EXPECTED["deep/target"], method=method)
        return
    u, target, y = (EXPECTED[f"{name}/{key}"] for key in ("u", "target", "y"))
    assert repr(net.cell) == MODELS[name][1]
    assert_close({"y": rc.simulate(net, u, len(u)).y}, {"y": y}, 1e-13)
    _, grads = rc.loss_and_gradients(net, u, target, method=method)
    found = {key: array for key, array in rc.to_pytorch(net.replace(**grads)).items() if "running_" not in key}
    assert_close(found, {key: EXPECTED[f"{name}/grad/{key}"] for key in found}, 1e-12)
    assert len(found) == sum(key.startswith(f"{name}/grad/") for key in EXPECTED)


@pytest.mark.parametrize("name", MODELS)
def test_the_names_outlast_saving_and_fine_tuning(tmp_path, name):
    original = rc.read_weights(FILES / f"{name}.pt")
    original.pop("bn.num_batches_tracked", None)  # which PyTorch does not miss
    rc.save(imported(name), tmp_path / "a.npz")
    net = rc.load(tmp_path / "a.npz")
    assert_identical(rc.to_pytorch(net), original)
    task = rc.Task(EXPECTED[f"{name}/u"], EXPECTED[f"{name}/target"])
    rc.train(rc.recipe("general", epochs=1, trials_per_epoch=8), task, init=net, out=tmp_path / "run")
    tuned = rc.to_pytorch(rc.load(tmp_path / "run"))
    assert tuned.keys() == original.keys()
    for key, array in original.items():
        change = np.abs(tuned[key] - array).max()
        assert change < 1e-6 if "running_" in key else 1e-4 < change < 0.01
    assert name != "tied" or np.array_equal(tuned["encoder.weight"], tuned["decoder.weight"])


@pytest.mark.parametrize("name", ["text", "cells"])
def test_a_dict_in_any_order_gives_the_same_network_and_is_not_shared(name):
    weights = dict(reversed(rc.read_weights(FILES / f"{name}.pt").items()))
    net = rc.from_pytorch(weights, **MODELS[name][0])
    for array in weights.values():
        array[...] = 0
    assert_identical(net.params, imported(name).params)


@pytest.mark.parametrize("name", ["whole-model.pt", "script.pt", "no-checksums.pt"])
def test_a_classifier_of_final_states_and_what_a_whole_model_records(name):
    said = {"layers": ["rnn", "h_n", "drop", "head.0", "head.1", "head.2"]}
    if name == "no-checksums.pt":
        said = {"layers": ["rnn", "h_n", "head.0", "elu", "head.2"], "activation": "relu"}
    else:
        with pytest.raises(rc.InputError, match="no effect"):
            rc.from_pytorch(FILES / name, **said, activation="tanh")
    y = rc.predict(rc.from_pytorch(FILES / name, **said), EXPECTED["classifier/u"], trials_first=False)
    assert_close({"y": y}, {"y": EXPECTED["classifier/y"]}, 1e-5)


def test_the_order_comes_from_the_shapes_where_they_allow_only_one():
    net = rc.from_pytorch(linear("fc", 2, 5) | gru("g2.", 4, 2) | gru("g1_", 3, 4, ""), layers=["g1_", "g2", "fc"])
    assert repr(net) == repr(rc.from_pytorch(linear("fc", 2, 5) | gru("g2.", 4, 2) | gru("g1.", 3, 4)))
    assert net.meaning.tokens is False and imported("text").meaning.tokens is True
    assert rc.from_pytorch(listing(gru("g.", 1, 4) | linear("fc", 4, 1), "g", "dropout", "fc")).n_inputs == 1
    square = {"e.weight": np.triu(np.ones((3, 3)))} | gru("g.", 3, 2)
    assert np.array_equal(rc.from_pytorch(square, layers=["e:Embedding", "g"]).params["0.table"], square["e.weight"])
    assert np.array_equal(rc.from_pytorch(square, layers=["e:Linear", "g"]).params["0.W"], square["e.weight"])


BIDIRECTIONAL = gru("g.", 3, 2) | gru("g.", 3, 2, "_l0_reverse")
DOUBTFUL = {
    "a Linear that may come first": (linear("fc", 4, 2) | gru("g.", 2, 4), r"\['fc', 'g'\] or layers=\['g', 'fc'\]"),
    "the same, by the alphabet": (gru("g.", 2, 4) | linear("inp", 4, 2), "more than one order"),
    "a Linear that must come first": (linear("fc", 5, 2) | gru("g.", 2, 4), "what acts between"),
    "an embedding or a readout": (gru("g.", 2, 2) | {"m.weight": np.ones((5, 2))}, "more than one order"),
    "a square table": ({"e.weight": np.eye(3)} | gru("g.", 3, 2), "e:Embedding.*e:Linear"),
    "side by side": (gru("gru1.", 2, 2) | gru("gru2.", 2, 2) | linear("fc", 2, 1), "whether gru1, gru2 are stacked"),
    "an encoder and a decoder": (gru("encoder.", 1, 2) | gru("decoder.", 2, 2), "are stacked"),
    "a listed relu": (listing(gru("g.", 3, 2) | linear("fc", 2, 1), "g", "relu", "fc"), "'g', 'relu', 'fc'"),
    "one that was made last": (
        listing(gru("g.", 3, 2) | linear("a", 2, 4) | linear("b", 4, 1), "g", "a", "b", "relu1"),
        "'a', 'relu1', 'b'",
    ),
    "one that serves twice": (
        listing(gru("g.", 3, 2) | linear("a", 2, 4) | linear("b", 4, 5) | linear("c", 5, 1), *"gabc", "relu"),
        "'a', 'relu', 'b', 'relu', 'c'",
    ),
    "two Linears": (linear("b", 4, 1) | linear("a", 2, 4) | gru("g.", 3, 2), "'g', 'a', 'b'"),
    "a LayerNorm": (gru("g.", 3, 2) | {"ln.weight": np.ones(2), "ln.bias": np.ones(2)}, "'g', 'ln'"),
    "final states or outputs": (BIDIRECTIONAL | linear("fc", 4, 1), "'g', 'h_n', 'fc'"),
    "everything": (FILES / "deep.pt", "relu, tanh"),
    "an nn.RNN too": (FILES / "cells.pt", "activation='tanh'"),
    "a whole model": (FILES / "whole-model.pt", "'head.0', 'head.1', 'head.2'"),
}


@pytest.mark.parametrize("case", DOUBTFUL)
def test_a_doubt_is_refused_and_every_suggestion_opens_with_every_array(case, cli):
    source, cause = DOUBTFUL[case]
    with pytest.raises(rc.InputError, match=cause) as refusal:
        rc.from_pytorch(source)
    suggestions = re.findall(r"layers=(\[.*?\])(?: and activation='(\w+)')?", str(refusal.value))
    assert suggestions
    for layers, activation in suggestions:
        net = rc.from_pytorch(source, layers=ast.literal_eval(layers), activation=activation or None)
        assert not net.provenance["imported"]["left_out"]
    if isinstance(source, Path):
        for flags in cli("import --out in", source).err.partition(" as in ")[2].split(" or "):
            assert cli("import --force --out in", source, *shlex.split(flags.replace(" and ", " "))).code == 0


@pytest.mark.parametrize("copy", ["g.weight_hh_l0", "g.module.weight_hh_l0"])
def test_weight_dropout_gives_the_raw_weights_and_not_the_dropped_copy(copy):
    weights = gru(copy.removesuffix("weight_hh_l0"), 3, 2)
    raw = weights[copy] + 1
    assert np.array_equal(rc.from_pytorch({"g.weight_hh_l0_raw": raw} | weights).params["W_hh"], raw)


def test_layers_leaves_the_rest_out_and_records_it():
    net = rc.from_pytorch(FILES / "unsupported.pt", layers=["plain"])
    assert repr(net.cell) == "GRU(2)" and "narrow.weight_hr_l0" in net.provenance["imported"]["left_out"]


NORMALISED = gru("g.", 3, 2) | {"fc.weight_g": np.ones((1, 1)), "fc.weight_v": np.ones((1, 2)), "fc.bias": np.ones(1)}


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (FILES / "unsupported.pt", {}, "narrow.weight_hr_l0 is the projection"),
        (FILES / "gru.pt", {"layers": ["rnn"]}, "no layer 'rnn'.*there are 'gru', 'fc'"),
        (FILES / "gru.pt", {"layers": "gru"}, "a list of names"),
        (FILES / "gru.pt", {"layers": ["fc"]}, "is recurrent"),
        (FILES / "gru.pt", {"layers": ["fc", "gru"]}, "'gru' takes 3 inputs, but 'fc' gives 2"),
        (FILES / "gru.pt", {"layers": ["gru", "gru"]}, "named twice"),
        (FILES / "gru.pt", {"layers": ["relu", "gru"]}, "cannot come first"),
        (FILES / "gru.pt", {"layers": ["gru", "softmax", "fc"]}, "can only come last"),
        (FILES / "gru.pt", {"layers": ["gru", "fc", "h_n"]}, "directly after"),
        (FILES / "gru.pt", {"activation": "relu"}, "no effect"),
        (FILES / "relu.pt", {}, "pass activation='tanh' or activation='relu'"),
        (FILES / "relu.pt", {"activation": "softplus"}, "tanh or relu"),
        (DATA / "keras" / "2.15.0" / "forecast.h5", {}, "from_keras"),
        (listing(gru("g.", 3, 2) | linear("fc", 2, 1), "g", "act", "fc"), {}, r"known here: act [^=]*$"),
        (gru("g.", 3, 2) | linear("head.1", 2, 1), {}, r"known here: head.0 [^=]*$"),
        (FILES / "no-checksums.pt", {}, r"head.1 [^=]*$"),
        (gru("g.", 3, 2) | {"h0": np.ones(2)}, {}, "place for h0, which may act on the answer$"),
        (gru("g.", 3, 2) | {"norm.weight": np.ones(2)}, {}, "norm.bias is missing$"),
        (NORMALISED, {}, "'fc' computes its weights from fc.weight_g, fc.weight_v"),
        (NORMALISED, {"layers": ["g", "fc"]}, "'fc' computes its weights"),
        (gru("g.", 3, 2) | {"fc.weight": np.ones((1, 4))}, {}, r"one chain.*fc.weight \(1, 4\)$"),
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
    u = np.arange(6) if net.meaning.tokens else np.eye(6)
    back = rc.from_pytorch(weights, layers=list(dict.fromkeys(name.partition(".")[0] for name in weights)))
    assert np.array_equal(rc.predict(back, u), rc.predict(net, u))


@pytest.mark.parametrize("name", ["gru", "deep", "no-checksums", "made here"])
def test_the_export_takes_and_gives_the_users_units(name):
    rng = np.random.default_rng(0)
    meaning = Meaning(units=Units(*rng.uniform(1, 9, (2, 3)), *rng.uniform(1, 9, (2, 2))))
    said = {"deep": {"layers": DEEP}, "no-checksums": {"layers": ["rnn", "head.0", "head.2"], "activation": "relu"}}
    net = rc.CellNetwork(rc.cells.GRU(4), rc.cells.GRU(4).init(rng, 3) | {"W_out": np.ones((2, 4))})
    net = net if name == "made here" else rc.from_pytorch(FILES / f"{name}.pt", **said.get(name, {}))
    net = net.astype(np.float64).replace(meaning=meaning)
    back = rc.from_pytorch(rc.to_pytorch(net), **said.get(name, {}))
    u = rng.normal(5, 5, (4, 3))
    assert_close({"y": rc.predict(back, u)}, {"y": rc.predict(net, u)}, 1e-12)


def test_units_that_cannot_be_folded_in_are_refused():
    meaning = Meaning(units=Units(*np.ones((2, 6)), *np.ones((2, 2))))
    with pytest.raises(rc.InputError, match="standardises its inputs"):
        rc.to_pytorch(made_here(rc.cells.GRU(2, bias=False)).replace(meaning=meaning))
    with pytest.raises(rc.InputError, match="standardises its targets"):
        rc.to_pytorch(made_here(rc.cells.GRU(2)).replace(meaning=meaning))


def test_what_pytorch_has_no_place_for():
    unfit = [
        rc.load("paper"),
        made_here(rc.cells.Dense(3)),
        made_here(rc.cells.Current(3)),
        made_here(rc.cells.Elman(3, "softplus")),
    ]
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
    assert cli("import --out in --force", EXAMPLE).code == 0
    assert not Path("in/report.html").exists() and not Path("in/metrics.json").exists()
    assert cli("train --init in --task flip-flop --epochs 1 --trials-per-epoch 32 --out tuned").code == 0
    assert list(rc.to_pytorch(rc.load("tuned"))) == list(rc.read_weights(EXAMPLE))
    assert "holds a run's checkpoint" in cli("import --out tuned --force", EXAMPLE).err


def test_import_speaks_of_flags_and_loses_nothing(cli):
    np.savez("model.npz", **gru("g.", 3, 2), h0=np.ones(2))
    assert "would replace model.npz" in cli("import model.npz --layers g --out . --force").err
    result = cli("import model.npz --out in")
    assert result.code == 2 and "place for h0" in result.err and not Path("in").exists()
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
    monkeypatch.setattr("rnncount.cli.gradcheck.loss_and_gradients", skewed)
    result = cli("gradcheck b.npz")
    assert result.code == 1 and result.out.count("passed") == 1 and "wrong gradient for 1.W_hh" in result.out
