"""Files that Keras 2 and 3 wrote, against their own answers (scripts/make_keras_fixtures.py), whole and altered."""

import json
import shutil
import sys

import h5py
import numpy as np
import pytest
from helpers import DATA, assert_close
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc

FILES = DATA / "keras"
MODELS = [f"{v}/{name}" for v in ("2.15.0", "3.8.0", "3.16.0") for name in ("forecast.h5", "variants.h5", "text.keras")]
KERNEL = "model_weights/lstm/lstm/lstm_cell/kernel:0"


def theirs(name):
    return np.load((FILES / name).with_suffix(".npz"))


def answers(net, name):
    return {"y": rc.predict(net, theirs(name)["x"], trials_first=True)}


def altered(path, change, name="2.15.0/forecast.h5"):
    """A copy after `change(file, layers)`, where `layers` holds each layer's record by its name."""
    shutil.copy(FILES / name, path)
    with h5py.File(path, "r+") as file:
        model = json.loads(file.attrs["model_config"])
        change(file, {layer["config"]["name"]: layer for layer in model["config"]["layers"]} | {"": model})
        if "model_config" in file.attrs:
            file.attrs["model_config"] = json.dumps(model)
    return path


def option(layer, **options):
    return lambda file, layers: layers[layer]["config"].update(options)


def record(layer, **entries):
    return lambda file, layers: layers[layer].update(entries)


def kernel(make):
    def change(file, layers):
        del file[KERNEL]
        make(file)

    return change


def virtual(file):
    layout = h5py.VirtualLayout((3, 16), "f4")
    layout[:] = h5py.VirtualSource("other.h5", "w", (3, 16))
    file.create_virtual_dataset(KERNEL, layout)


@pytest.mark.parametrize("name", MODELS)
def test_the_answers_are_kerass_and_outlast_saving(tmp_path, name):
    rc.save(rc.from_keras(FILES / name), tmp_path / "a.npz")
    assert_close(answers(rc.load(tmp_path / "a.npz"), name), {"y": theirs(name)["y"]}, 1e-5)


def test_usual_layers_become_the_plain_cells():
    net = rc.from_keras(FILES / MODELS[0])
    assert repr(net) == "CellNetwork(Stack(LSTM(4), GRU(3), Dense(4)), 3 in, 6 out, float32)"
    assert net.meaning.tokens is False and rc.from_keras(FILES / MODELS[2]).meaning.tokens is True


@pytest.mark.parametrize("name", MODELS[:3])
def test_an_imported_network_is_fine_tuned(tmp_path, name):
    net = rc.from_keras(FILES / name)
    targets = np.zeros((4, net.n_outputs) if net.meaning.last else (4, 5, net.n_outputs))
    loss = "cross_entropy" if net.meaning.answer == "softmax" else "squared"
    targets = targets.argmax(axis=-1) if loss == "cross_entropy" else targets
    task = rc.Task.from_trials(list(theirs(name)["x"]), list(targets), last=net.meaning.last)
    rc.train(rc.recipe("general", epochs=2, trials_per_epoch=32, learning_rate=0.01), task, init=net, out=tmp_path)
    tuned = rc.load(tmp_path)
    before, after = (rc.score(each, task, loss=loss).loss for each in (net, tuned))
    assert tuned.meaning.answer == net.meaning.answer
    assert after < before and repr(tuned.cell) == repr(net.cell)
    assert answers(tuned, name)["y"].shape == theirs(name)["y"].shape


def test_the_forms_of_the_first_keras_2(tmp_path):
    def as_of_old(file, layers):
        layers[""]["config"] = layers[""]["config"]["layers"][1:]
        file.attrs["keras_version"] = np.bytes_("2.2.0")
        for group in file["model_weights"].values():
            group.attrs["weight_names"] = np.array(list(group.attrs["weight_names"]), "S")

    net = rc.from_keras(altered(tmp_path / "a.h5", as_of_old))
    assert_close(answers(net, MODELS[0]), {"y": theirs(MODELS[0])["y"]}, 1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (record("dropout", class_name="Lambda"), "'dropout' is a Lambda layer"),
        (record("dropout", class_name="Conv1D"), "'dropout' is a Conv1D layer"),
        (record("dense", module="my_layers"), "'dense' is a Dense layer"),
        (record("", class_name="Mine"), "subclass of Model"),
        (option("lstm", go_backwards=True), "go_backwards=True"),
        (option("lstm", return_state=True), "return_state=True"),
        (option("lstm", time_major=True), "time_major=True"),
        (option("lstm", activation="mish"), "the activation 'mish'"),
        (option("lstm", units=3), "does not fit"),
        (option("dense", lora_rank=2), "lora_rank=2"),
        (option("dense", dtype="int8_from_float32"), "dtype='int8_from_float32'"),
        (option("dense", activation="softmax"), "can only come last"),
        (option("dense", use_bias=False), "more arrays"),
        (option("reshape", target_shape=[4]), "target_shape"),
        (lambda file, layers: file.attrs.pop("model_config"), "no architecture"),
        (lambda file, layers: file.attrs.modify("keras_version", "1.2.2"), "only 2 and 3"),
        (lambda file, layers: file["model_weights/gru"].attrs.create("weight_names", []), "lacks arrays of 'gru'"),
        (kernel(lambda file: file.create_dataset(KERNEL, data=np.full((3, 16), np.nan))), "kernel:0 holds NaN"),
        (kernel(lambda file: file.create_dataset(KERNEL, (10**6, 10**6), "f4", chunks=True)), "the limit is 1024 MB"),
        (kernel(lambda file: file.update({KERNEL: h5py.ExternalLink("other.h5", "w")})), "is a link"),
        (kernel(lambda file: file.create_dataset(KERNEL, (3, 16), "f4", external="other.bin")), "outside the file"),
        (kernel(virtual), "outside"),
    ],
)
def test_refusals(tmp_path, change, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.from_keras(altered(tmp_path / "a.h5", change))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (record("gru_1", inbound_nodes=[[["masking", 0, 0, {}]]]), r"not one chain: 'gru_1' reads \['masking'\]"),
        (record("gru_1", inbound_nodes=[[["dense_2", 0, 0, {"training": True}]]]), "training=True"),
        (record("gru_1", inbound_nodes=[[["dense_2", 0, 0, {"mask": ["dense_2", 0, 0]}]]]), "called with mask"),
        (option("", output_layers=[["gru_1", 0, 0], ["activation", 0, 0]]), "its outputs are"),
        (option("batch_normalization", axis=[1]), r"axis=\[1\]"),
    ],
)
def test_refusals_of_a_functional_model(tmp_path, change, cause):
    with pytest.raises(rc.InputError, match=cause):
        rc.from_keras(altered(tmp_path / "a.h5", change, "2.15.0/variants.h5"))


@given(st.sampled_from(MODELS), st.floats(0, 0.9))
def test_a_file_that_is_cut_short_is_refused(tmp_path_factory, name, share):
    path, whole = tmp_path_factory.getbasetemp() / "cut.h5", (FILES / name).read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(rc.InputError):
        rc.from_keras(path)


def test_without_h5py_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(rc.InputError, match="pip install h5py"):
        rc.from_keras(FILES / MODELS[0])


def test_the_command(cli):
    assert "of Keras's" in cli("import --out in", FILES / MODELS[2]).out
    assert_close(answers(rc.load("in"), MODELS[2]), {"y": theirs(MODELS[2])["y"]}, 1e-5)
    assert "--layers is not for Keras's" in cli("import --out other --layers a", FILES / MODELS[2]).err
