"""With the real PyTorch: its file comes in, is fine-tuned, and goes back. And with the real Keras."""

import importlib.util
import os
import runpy
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, assert_close

import rnncount as rc

if not importlib.util.find_spec("torch"):
    pytest.skip("the round trip needs PyTorch (the extra 'peers')", allow_module_level=True)
ACTIVATIONS = {"tanh": "tanh", "relu": "relu", "cells": "tanh"} | dict.fromkeys(["gru", "lstm", "text", "deep", "tied"])


@pytest.fixture(scope="module")
def script():
    """Importing PyTorch takes seconds, so it waits until one of these tests runs."""
    return runpy.run_path(str(ROOT / "scripts" / "make_pytorch_fixtures.py"))


@pytest.mark.parametrize("new_format", [True, False])
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_there_and_back(script, tmp_path, name, new_format):
    torch = script["torch"]
    model = script["models"]()[name]
    before = script["worked_out"](name, model)
    torch.save(script["checkpoint"](model), tmp_path / "a.pt", _use_new_zipfile_serialization=new_format)
    said = {"activation": ACTIVATIONS[name], "layers": model.order if name in ("cells", "deep") else None}
    net = rc.from_pytorch(tmp_path / "a.pt", **said)
    assert_close({"y": rc.simulate(net, before["u"], 6).y}, {"y": before["y"]}, 1e-12)
    assert_close(rc.from_pytorch(model.state_dict(), **said).params, net.params, 0)

    settings = rc.recipe("general", epochs=1, trials_per_epoch=64, learning_rate=0.05, dtype="float64")
    tuned = rc.train(settings, rc.Task(before["u"], before["target"]), init=net).network
    model.load_state_dict({key: torch.tensor(array) for key, array in rc.to_pytorch(tuned).items()})
    after = script["worked_out"](name, model)
    y = rc.simulate(tuned, after["u"], 6).y
    assert_close({"y": y}, {"y": after["y"]}, 1e-12)
    assert np.abs(y - rc.simulate(net, after["u"], 6).y).max() > 1e-3
    grads = rc.to_pytorch(tuned.replace(**rc.loss_and_gradients(tuned, after["u"], after["target"])[1]))
    grads = {key: array for key, array in grads.items() if "running_" not in key}
    assert_close(grads, {key: after[f"grad/{key}"] for key in grads}, 1e-10)


def test_a_network_that_was_made_here_loads(script):
    torch, nn = script["torch"], script["nn"]
    cell = rc.cells.Stack(rc.cells.Embedding(3), rc.cells.LSTM(5), rc.cells.LSTM(5))
    net = rc.CellNetwork(cell, {**cell.init(np.random.default_rng(0), 7), "W_out": np.ones((2, 5))})
    modules = {"embedding": nn.Embedding(7, 3), "rnn": nn.LSTM(3, 5, 2), "readout": nn.Linear(5, 2, bias=False)}
    model = script["Chain"]("embedding rnn readout", **modules).double()
    model.load_state_dict({key: torch.tensor(array) for key, array in rc.to_pytorch(net).items()})
    found = script["worked_out"]("text", model)
    assert_close({"y": rc.simulate(net, found["u"], 6).y}, {"y": found["y"]}, 1e-12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", ["whole", "old format", "in a checkpoint", "TorchScript"])
def test_a_whole_model_opens(script, tmp_path, monkeypatch, way):
    torch = script["torch"]
    monkeypatch.chdir(tmp_path)
    model = script["nn"].GRUCell(3, 4)
    if way == "TorchScript":
        torch.jit.trace(model, torch.ones(1, 3)).save("a.pt")
    else:
        content = {"epoch": 1, "model": model} if way == "in a checkpoint" else model
        torch.save(content, "a.pt", _use_new_zipfile_serialization=way != "old format")
    assert np.array_equal(rc.from_pytorch("a.pt").params["W_hh"], model.weight_hh.detach())


def test_what_a_whole_model_records_is_not_passed_over(script, tmp_path):
    torch, nn = script["torch"], script["nn"]

    def opened(*modules):
        torch.save(nn.Sequential(*modules), tmp_path / "a.pt")
        return rc.from_pytorch(tmp_path / "a.pt", layers=[str(k) for k in range(len(modules))])

    assert opened(nn.GRU(2, 2), nn.LayerNorm(2, eps=0.5)).cell.layers[1].epsilon == 0.5
    assert opened(nn.Embedding(2, 2), nn.GRU(2, 2)).meaning.tokens
    first, second = nn.Linear(2, 2), nn.Linear(2, 2)
    second.weight = first.weight
    for cause, modules in {
        "negative_slope=0.3": [nn.GRU(2, 2), nn.LeakyReLU(0.3)],
        "max_norm=1": [nn.Embedding(2, 2, max_norm=1), nn.GRU(2, 2)],
        "is a GroupNorm": [nn.GRU(2, 2), nn.GroupNorm(1, 2)],
        "are one array": [first, nn.GRU(2, 2), second],
    }.items():
        with pytest.raises(rc.InputError, match=cause):
            opened(*modules)


@pytest.mark.skipif(not importlib.util.find_spec("keras"), reason="the comparison needs Keras")
def test_random_models_of_the_real_keras(tmp_path):
    command = [sys.executable, ROOT / "scripts" / "make_keras_fixtures.py", "--random", "40", "--out", tmp_path]
    subprocess.run(command, env=os.environ | {"KERAS_BACKEND": "torch"}, check=True)
    files = [*tmp_path.glob("*.h5"), *tmp_path.glob("*.keras")]
    assert len(files) == 40
    for path in files:
        theirs = np.load(path.with_suffix(".npz"))
        assert_close({"y": rc.predict(rc.from_keras(path), theirs["x"], trials_first=True)}, {"y": theirs["y"]}, 1e-4)
