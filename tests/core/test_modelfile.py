import functools
import io
import json
import zipfile

import numpy as np
import pytest
from helpers import DATA, altered, assert_identical, random_network
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.core import modelfile

COUNTING, FRT = (DATA / "format1" / f"{kind}-model.npz" for kind in ("counting", "frt"))


def test_a_round_trip_keeps_weights_constants_and_provenance(tmp_path):
    net = random_network(np.random.default_rng(0), tonic=True, n_excitatory=2, tau_ms=30, dt_ms=3, noise_std=0.25)
    path = tmp_path / "mon réseau"
    rc.save(net.replace(provenance={"seed": 7}), path)
    loaded = rc.load(path)
    assert_identical(loaded.params, net.params)
    assert (loaded.n_excitatory, loaded.tau_ms, loaded.dt_ms, loaded.noise_std) == (2, 30, 3, 0.25)
    assert loaded.provenance == {"seed": 7}
    with np.load(path, allow_pickle=False) as file:
        assert set(file) == {"meta", "W", "W_in", "W_fb", "W_out", "b"}
        assert json.loads(file["meta"].item())["package_version"] == rc.__version__


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        (COUNTING, {"meta": {"format_version": 99}}, "newer"),
        (COUNTING, {"meta": {"kind": "lstm"}}, "unknown kind"),
        (COUNTING, {"meta": {"network": {}}}, "n_excitatory is missing"),
        (COUNTING, {"W": np.full((5, 5), np.nan)}, "W holds NaN"),
        (COUNTING, {"W_in": np.ones((4, 2))}, r"W_in has shape \(4, 2\)"),
        (COUNTING, {"W_fb": None}, "W_fb is missing"),
        (COUNTING, {"W": np.array([{}], object)}, "pickled"),
        (COUNTING, {"W": np.array(["text"])}, "real numbers"),
        (FRT, {"embedding": np.ones((2, 2))}, "embedding has shape"),
        (FRT, {"embedding": None}, "embedding is missing"),
        (FRT, {"meta": {"settings": {"width": 10**6}}}, "width must be at most"),
    ],
)
def test_a_bad_model_is_refused_with_its_cause(tmp_path, source, changes, message):
    with pytest.raises(rc.InputError, match=message):
        rc.load(altered(source, tmp_path / "bad.npz", **changes))


def test_foreign_files_are_refused(tmp_path):
    np.savez(foreign := io.BytesIO(), x=np.ones(3))
    whole = COUNTING.read_bytes()
    cases = {b"": "empty", b"hello": "not an .npz", whole[:-40]: "truncated", foreign.getvalue(): "not an rnncount"}
    for content, message in cases.items():
        (tmp_path / "m.npz").write_bytes(content)
        with pytest.raises(rc.InputError, match=message):
            rc.load(tmp_path / "m.npz")
    with pytest.raises(rc.InputError, match="pretrained name .*paper"):
        rc.load("papre")


def test_sizes_are_refused_before_memory_is_taken(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "liar.npz", "w") as archive, archive.open("W.npy", "w") as entry:
        np.lib.format.write_array_header_1_0(entry, {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)})
    with pytest.raises(rc.InputError, match="does not fit its shape"):
        rc.load(tmp_path / "liar.npz")
    monkeypatch.setattr(modelfile, "MAX_UNPACKED_BYTES", 2**20)
    np.savez_compressed(tmp_path / "bomb.npz", W=np.zeros(2**19))
    with pytest.raises(rc.InputError, match="unpacks to 4 MB"):
        rc.load(tmp_path / "bomb.npz")


@pytest.mark.parametrize("name", ["counting-model", "counting-checkpoint", "frt-checkpoint"])
def test_a_damaged_directory_cannot_hide_an_array(tmp_path, name):
    data = bytearray((DATA / "format1" / f"{name}.npz").read_bytes())
    last_but_one = data.rindex(b"PK\x01\x02", 0, data.rindex(b"PK\x01\x02"))
    data[last_but_one + 32] = 255  # the length of its comment, which now swallows the last entry
    (tmp_path / "m.npz").write_bytes(data)
    with pytest.raises(rc.InputError, match=r"damaged: its directory lists \d+ of"):
        rc.load(tmp_path / "m.npz")


@given(st.lists(st.tuples(st.floats(0, 1, exclude_max=True), st.integers(0, 255)), min_size=1, max_size=4))
def test_damaged_bytes_give_a_refusal_or_the_same_weights(tmp_path, edits):
    data = bytearray(COUNTING.read_bytes())
    for where, value in edits:
        data[-1 - int(where**3 * len(data))] = value  # mostly in the directory at the end, which has no checksum
    (tmp_path / "m.npz").write_bytes(data)
    try:
        loaded = rc.load(tmp_path / "m.npz")
    except rc.InputError:
        return
    assert_identical(loaded.params, rc.load(COUNTING).params)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["dt_ms", "width", "x"]), inner),
    max_leaves=5,
)


def behaviour(model):
    return rc.evaluate(model, [1], [1]).y[0] if isinstance(model, rc.Network) else rc.solve("1+1", model).steps


@functools.cache
def usual_behaviour(source):
    return behaviour(rc.load(source))


@given(st.sampled_from(["kind", "format_version", "network", "settings", "measured", "losses", "task"]), JSON)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_description_gives_a_refusal_or_the_same_model(tmp_path, key, value):
    for source in (COUNTING, FRT):
        try:
            result = behaviour(rc.load(altered(source, tmp_path / "m.npz", {key: value})))
        except rc.InputError:
            continue
        assert np.array_equal(result, usual_behaviour(source))
