"""Reading files that PyTorch wrote (scripts/make_pytorch_fixtures.py), whole and damaged."""

import io
import os
import pickle
import zipfile

import numpy as np
import pytest
from helpers import DATA, assert_identical
from hypothesis import given
from hypothesis import strategies as st

import rnncount as rc
from rnncount.rnn.foreign.torch_file import OLD_MAGIC

FILES = DATA / "pytorch"
GRU_NAMES = ["gru.weight_ih_l0", "gru.weight_hh_l0", "gru.bias_ih_l0", "gru.bias_hh_l0", "fc.weight", "fc.bias"]


def rezipped(source, path, change):
    """A copy in which `change(name, data)` gives each member's bytes, or None to leave it out."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            data = change(name, old.read(name))
            if data is not None:
                new.writestr(name, data)
    return path


def zipped(path, pickled, **others):
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in {"data.pkl": pickled, **others}.items():
            archive.writestr(f"archive/{name}", data)
    return path


class Tensor:
    """Is pickled as torch.save pickles a tensor, on a storage of the numbers 0 to 5."""

    def __init__(self, shape=(2, 3), strides=(3, 1), offset=0):
        self.place = (offset, shape, strides)

    def __reduce__(self):
        return divmod, (Ellipsis, *self.place)


def saved(path, content, rebuild="_rebuild_tensor_v2", byteorder="little", view=None):
    class Pickler(pickle.Pickler):
        def persistent_id(self, item):
            return ("storage", "FloatStorage", "0", "cpu", 6, view) if item is Ellipsis else None

    file = io.BytesIO()
    Pickler(file, 2).dump(content)
    pickled = file.getvalue().replace(b"__builtin__\ndivmod", f"torch._utils\n{rebuild}".encode())
    numbers = np.arange(6).astype(">f4" if byteorder == "big" else "<f4").tobytes()
    return zipped(path, pickled, byteorder=byteorder, **{"data/0": numbers})


@pytest.mark.parametrize("name", ["tensors.pt", "tensors-old.pt"])
def test_views_and_types_from_a_gpu(name):
    assert b"cuda:0" in (FILES / name).read_bytes()
    base = np.arange(-12, 12, dtype=np.float32).reshape(4, 6) / 4
    expected = {
        "base": base,
        "transposed": base.T,
        "slice": base[1:, 1::2],
        "expanded": np.tile(base[2], (3, 1)),
        "scalar": base[3, 1],
        "empty": base[:0],
        "parameter": base.astype(np.float64),
        "half": base.astype(np.float16),
        "bfloat16": base,
        "long": (4 * base).astype(np.int64),
        "bool": base > 0,
        "negated": -base,
        "xla": base,
        "xla, earlier": base.T,
    }
    found = rc.read_weights(FILES / name)
    assert_identical(found, expected)
    assert [(x.shape, x.dtype) for x in found.values()] == [(x.shape, x.dtype) for x in expected.values()]
    found["base"][...] = 0
    assert np.array_equal(found["transposed"], base.T)


@pytest.mark.filterwarnings("error")
def test_a_checkpoint_gives_its_state_dict_in_either_format():
    assert zipfile.is_zipfile(FILES / "gru.pt") and OLD_MAGIC in (FILES / "lstm.pt").read_bytes()
    assert list(rc.read_weights(FILES / "gru.pt")) == GRU_NAMES
    assert list(rc.read_weights(str(FILES / "lstm.pt"))) == [name.replace("gru", "lstm") for name in GRU_NAMES]


def test_no_array_beside_a_state_dict_is_lost(tmp_path):
    def names(content):
        return list(rc.read_weights(saved(tmp_path / "a.pt", content)))

    scalar = Tensor((), ())
    assert names({"model": {"weight": Tensor(), "gain": scalar}, "h0": Tensor(), "loss": scalar}) == [
        "weight", "gain", "h0",
    ]  # fmt: skip
    assert names({"rnn": {"weight": Tensor()}, "fc": {"weight": Tensor()}}) == ["rnn.weight", "fc.weight"]
    assert names([{"weight": Tensor()}, 3]) == ["weight"]
    with pytest.warns(UserWarning, match="not read: W_out"):
        assert names({"model": {"weight": Tensor()}, "W_out": np.ones(3)}) == ["weight"]
    looped = {"weight": Tensor()}
    looped["itself"] = looped
    assert names(looped) == ["weight"]


def test_a_file_from_a_big_endian_machine(tmp_path):
    found = rc.read_weights(saved(tmp_path / "a.pt", {"w": Tensor()}, byteorder="big"))["w"]
    assert found.tolist() == [[0, 1, 2], [3, 4, 5]] and found.dtype.isnative


def test_a_storage_that_is_itself_a_view(tmp_path):
    path = saved(tmp_path / "a.pt", {"w": Tensor((2,), (1,), 1)}, "_rebuild_tensor", view=("1", 2, 4))
    assert rc.read_weights(path)["w"].tolist() == [3, 4]


def test_nothing_that_a_file_names_is_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    assert list(rc.read_weights(saved(tmp_path / "a.pt", {"w": Tensor(), "other": MakesAFolder()}))) == ["w"]
    np.savez(tmp_path / "a.npz", w=np.ones(2), other=MakesAFolder())
    assert list(rc.read_weights(tmp_path / "a.npz")) == ["w"]
    assert not (tmp_path / "made").exists()
    np.load(tmp_path / "a.npz", allow_pickle=True)["other"]
    assert (tmp_path / "made").exists()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["whole-model.pt", "script.pt"])
def test_a_whole_model_gives_its_state_dict(name):
    assert not any(member.CRC for member in zipfile.ZipFile(FILES / "no-checksums.pt").infolist())
    assert_identical(rc.read_weights(FILES / name), rc.read_weights(FILES / "no-checksums.pt"))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "cannot read"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("<html>Not found</html>"), "not a file of torch.save"),
        (lambda path: path.write_bytes(pickle.dumps({"w": 1})), "not a file of torch.save"),
        (lambda path: path.write_text("version https://git-lfs.example/spec/v1"), "git lfs pull"),
        (lambda path: path.write_bytes(b'\x40\0\0\0\0\0\0\0{"w":{"dtype":"F32"'), "safetensors.numpy.load_file"),
        (lambda path: path.write_bytes(b"\x08\x08\x12\x07pytorch"), "ONNX.*onnxruntime"),
        (lambda path: saved(path, {"epoch": 3}), "no arrays"),
        (lambda path: saved(path, Tensor()), "one tensor with no name"),
        (lambda path: saved(path, {"w": Tensor()}, "_rebuild_sparse_tensor"), "w is no plain tensor"),
        (lambda path: saved(path, {"w": Tensor(offset=1)}), "w reaches beyond"),
        (lambda path: saved(path, {"w": Tensor(strides=(-3, 1))}), "w has no proper shape"),
        (lambda path: saved(path, {"w": Tensor((10**6, 10**6), (0, 0))}), "the limit is 1024 MB"),
        (lambda path: zipped(path, b"\x80\x02}r\xff\xff\xff\x7f."), "numbers more objects"),
        (lambda path: rezipped(FILES / "gru.pt", path, lambda n, x: None if n.endswith("/0") else x), "damaged"),
        (lambda path: rezipped(FILES / "gru.pt", path, lambda n, x: x[8:] if n.endswith("/0") else x), "damaged"),
    ],
)
def test_refusals(tmp_path, make, cause):
    make(tmp_path / "a.pt")
    with pytest.raises(rc.InputError, match=cause):
        rc.read_weights(tmp_path / "a.pt")


@pytest.mark.parametrize("name", ["gru.pt", "lstm.pt", "expected.npz"])
def test_an_oversized_file_is_refused(monkeypatch, name):
    monkeypatch.setattr("rnncount.core.modelfile.MAX_UNPACKED_BYTES", 3000)
    with pytest.raises(rc.InputError, match="the limit is"):
        rc.read_weights(FILES / name)


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged") / "a.pt"


def garbled(data, draw):
    data = bytearray(data)
    for _ in range(draw(st.integers(1, 4))):
        data[draw(st.integers(0, len(data) - 1))] = draw(st.integers(0, 255))
    return bytes(data)


@pytest.mark.parametrize("name", ["gru.pt", "lstm.pt"])
@given(share=st.floats(0, 1, exclude_max=True))
def test_a_file_that_is_cut_short_is_refused(scratch, name, share):
    whole = (FILES / name).read_bytes()
    scratch.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(rc.InputError):
        rc.read_weights(scratch)


@given(st.data())
def test_a_garbled_zip_is_refused_or_gives_the_same_arrays(scratch, data):
    scratch.write_bytes(garbled((FILES / "relu.pt").read_bytes(), data.draw))
    try:
        found = rc.read_weights(scratch)
    except rc.InputError:
        return
    assert_identical(found, rc.read_weights(FILES / "relu.pt"))


@pytest.mark.filterwarnings("ignore")
@given(st.data(), st.booleans())
def test_garbling_that_no_checksum_covers_gives_a_network_or_one_message(scratch, data, old_format):
    if old_format:
        scratch.write_bytes(garbled((FILES / "lstm.pt").read_bytes(), data.draw))
    else:
        rezipped(FILES / "gru.pt", scratch, lambda name, x: garbled(x, data.draw) if name.endswith(".pkl") else x)
    try:
        net = rc.from_pytorch(scratch)
    except rc.InputError:
        return
    assert net.n_neurons == 5 and all(np.isfinite(array).all() for array in net.params.values())
