"""Try every Keras and PyTorch file in a folder, and compare each that opens with its framework's own layers.

The layers are built here, so no file's code is run. If a PyTorch file asks for `layers` or `activation`, read the
model's `forward`, and put those arguments in a .json file of the same name. It needs keras and torch.
"""

import argparse
import json
import logging
import os
import warnings
import zipfile
from collections import Counter
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import h5py
import keras
import numpy as np
import torch

import rnncount as rc

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "sigmoid": torch.sigmoid, "softmax": torch.nn.Softmax(-1)}


def keras_answers(path, x):
    """Keras cannot load every file of its earlier versions, but it can load their weights into new layers."""
    if zipfile.is_zipfile(path):
        config, version = json.loads(zipfile.ZipFile(path).read("config.json"))["config"], "3"
    else:
        with h5py.File(path) as file:
            config, version = json.loads(file.attrs["model_config"])["config"], file.attrs["keras_version"]

    def built(record):
        options = {k: v for k, v in record["config"].items() if not k.endswith(("_initializer", "_regularizer"))}
        for name in ("batch_input_shape", "time_major", "implementation", "dtype"):
            options.pop(name, None)
        if version[0] == "2" and options.get("recurrent_activation") == "hard_sigmoid":
            options["recurrent_activation"] = lambda a: keras.ops.clip(0.2 * a + 0.5, 0, 1)
        options |= {name: built(options[name]) for name in ("layer", "backward_layer") if name in options}
        return getattr(keras.layers, record["class_name"])(**options)

    records = config if isinstance(config, list) else config["layers"]
    layers = [built(record) for record in records if record["class_name"] != "InputLayer"]
    model = keras.Sequential([keras.Input(x.shape[1:]), *layers])
    model.load_weights(path)
    return model.predict(x, verbose=0)


def keras_loads(path):
    """Only for files that opened here, and so hold no layer with code."""
    try:
        keras.models.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, AttributeError):
        return False
    return True


def pytorch_answers(path, x, layers=None, activation=None):
    weights = {name: torch.tensor(array) for name, array in rc.read_weights(path).items()}
    x = torch.tensor(x)
    for step in layers or dict.fromkeys(name.rpartition(".")[0] for name in weights):
        own = {name.rpartition(".")[2]: array for name, array in weights.items() if name.rpartition(".")[0] == step}
        if not own:
            x = ACTIVATIONS[step](x)
        elif "weight" in own:
            x = torch.nn.functional.linear(x, **own) if x.is_floating_point() else own["weight"][x]
        else:
            rows, N = own["weight_hh_l0"].shape
            options = {"nonlinearity": activation} if rows == N else {}
            kind = {1: torch.nn.RNN, 3: torch.nn.GRU, 4: torch.nn.LSTM}[rows // N]
            module = kind(x.shape[-1], N, sum("weight_hh" in name for name in own), batch_first=True, **options)
            module.load_state_dict(own)
            x = module(x)[0]
    return x.detach().numpy()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore")
    logging.disable()
    rng = np.random.default_rng(0)
    tally, errors = Counter(), {"Keras": [0], "PyTorch": [0]}
    for path in sorted(parser.parse_args().folder.rglob("*.*")):
        framework = {".h5": "Keras", ".keras": "Keras", ".pt": "PyTorch", ".pth": "PyTorch"}.get(path.suffix)
        if not framework:
            continue
        told = json.loads(path.with_suffix(".json").read_text()) if path.with_suffix(".json").exists() else {}
        tally[framework, "files"] += 1
        try:
            net = rc.from_keras(path) if framework == "Keras" else rc.from_pytorch(path, **told)
        except rc.InputError as error:
            print(f"{path.name}: {error}")
            continue
        tally[framework, "open when told" if told else "open as they come"] += 1
        x = rng.integers(net.n_inputs, size=(4, 20)) if net.meaning.tokens else rng.random((4, 20, net.n_inputs), "f4")
        theirs = keras_answers(path, x) if framework == "Keras" else pytorch_answers(path, x, **told)
        ours = rc.predict(net, x, trials_first=True)
        assert ours.shape == theirs.shape, path
        errors[framework].append(np.abs(ours - theirs).max() / np.abs(theirs).max())
        if framework == "Keras":
            tally[framework, f"of those load in Keras {keras.__version__}"] += keras_loads(path)
    for (framework, outcome), count in tally.items():
        print(f"{framework}: {count} {outcome}")
    for framework, found in errors.items():
        print(f"{framework}: the largest difference is {np.max(found):.1e} of the largest answer")
