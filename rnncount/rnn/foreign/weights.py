"""The arrays in a file that another program wrote."""

import io
import json
import os
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from rnncount.core import modelfile
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.rnn.foreign import torch_file
from rnncount.rnn.foreign.torch_file import Saved, Tensor, Unopened

Keys = tuple[Any, ...]  # lead from the saved object to something inside it
_EXPECTED = "a file of torch.save, numpy.savez or Keras's model.save"
_ONNX = re.compile(rb"\x08[\x01-\x1f][\x12\x1a\x3a\x42]")  # a version, and then the tag of a name or of the graph
_HEAD = 32  # bytes, enough to tell the formats apart
_NAMES_SHOWN = 6


class KerasFile(NamedTuple):
    """What Keras saves beside the arrays."""

    model: Any  # the record of its architecture, or None
    version: str
    listed: dict[str, list[str]]  # in an .h5 file, each layer's arrays. In a .keras file, each group's.
    by_class: bool  # whether the groups are named by class and count, as gru_1 is the second GRU

    def arrays_of(self, name: str, kind: str, count: int) -> list[str]:
        """Those of the layer `name`, before which come `count` layers of its `kind`, in Keras's order."""
        if self.by_class:
            name = re.sub("(?<=[a-z])(?=[A-Z])", "_", kind).lower() + (f"_{count}" if count else "")
        return self.listed.get(name, [])


class Weights(dict):
    """Arrays by name, with whatever else their file records."""

    modules: Mapping[str, dict[str, Any]] = {}  # PyTorch's, by name; a whole model gives each one's class and options
    places: Mapping[str, Any] = {}  # equal for names that stood for one tensor
    transfer_function: Any = None  # PsychRNN's, as the name of its module and its own
    keras: KerasFile | None = None


def read_weights(path: PathLike) -> Weights:
    """The arrays, by name, in a file of PyTorch, Keras or `numpy.savez`. Nothing in the file is run.

    Of a checkpoint or a whole model it gives the state dict, without the optimiser, the epoch or the loss. If there
    are several, each name begins with its dict's key. bfloat16 becomes float32. An .npz's pickles are passed over.

    >>> from importlib.resources import files
    >>> read_weights(files("rnncount") / "pretrained" / "flip-flop.pt")["gru.weight_hh_l0"].shape
    (48, 16)
    """
    require(isinstance(path, str | os.PathLike), f"expected the path of a file, not a {type(path).__name__}")
    try:
        arrays = _read(Path(path))
        require(arrays or arrays.keras, "it holds no arrays, other than any that are pickled")
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return arrays


def weights_from(source: PathLike | Mapping[str, Any]) -> Weights:
    """The arrays of a file, or copies of those in a dict."""
    if isinstance(source, str | os.PathLike):
        return read_weights(source)
    require(isinstance(source, Mapping), f"expected a path, or a dict of arrays, not a {type(source).__name__}")
    arrays = Weights()
    arrays.modules = getattr(source, "_metadata", {})  # a state dict lists its modules there
    if isinstance(source, Weights):
        vars(arrays).update(vars(source))
    for name, value in source.items():
        require(not isinstance(value, Mapping), f"{name} is a dict and no array; pass the state dict alone")
        try:
            arrays[str(name)] = np.asarray(value).copy()
        except (TypeError, ValueError, RuntimeError) as error:  # such as a tensor that is on a GPU
            raise InputError(f"{name} cannot be made an array: {error}") from None
    return arrays


def listed(names: Any) -> str:
    names = list(names)
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _read(path: Path) -> Weights:
    head = modelfile.first_bytes(path, _HEAD)
    with modelfile.refusing_damage(*torch_file.PICKLE_DAMAGE):
        if head.startswith(b"PK"):
            with modelfile.opened_zip(path) as archive:
                return _read_zip(archive, path)
        if head.startswith(b"\x89HDF"):
            with open(path, "rb") as file:
                return _read_keras(file)
        if torch_file.OLD_MAGIC in head:
            modelfile.require_within_limit(path.stat().st_size)
            return _state_dict(torch_file.read_old_format(path.read_bytes()), path)
    require(not _ONNX.match(head), "it is an ONNX model, which its own runtime runs: pip install onnxruntime")
    require(not head.startswith(b"version https://git-lfs"), "it is only Git LFS's pointer to a file; run git lfs pull")
    require(
        head[8:10] != b'{"',
        f"it is a safetensors file; in Python, pass from_pytorch what safetensors.numpy.load_file({path.name!r}) gives",
    )
    raise InputError(f"it is not {_EXPECTED}")


def _read_zip(archive: zipfile.ZipFile, path: Path) -> Weights:
    names = archive.namelist()
    if "config.json" in names:
        model, about = (json.loads(archive.read(name)) for name in ("config.json", "metadata.json"))
        return _read_keras(io.BytesIO(archive.read("model.weights.h5")), model, about["keras_version"])
    if pickles := [name for name in names if name.endswith("/data.pkl")]:
        weights = _state_dict(torch_file.read_zip(archive, pickles[0]), path)
        if any(name.endswith("/constants/0") for name in names):  # TorchScript's code has tensors of its own
            weights.modules = {**weights.modules, "constants": {}}
        return weights
    weights = Weights(modelfile.arrays_in(archive, _EXPECTED, pass_over_pickles=True))
    if "transfer_function.npy" in names and "transfer_function" not in weights:
        _, _, pickled = archive.read("transfer_function.npy").partition(b" \n")  # the end of the header
        function = torch_file.unpickled(io.BytesIO(pickled), {}).state[-1][0]
        weights.transfer_function = getattr(function, "origin", function)
    return weights


def _read_keras(source: BinaryIO, model: Any = None, version: str = "") -> Weights:
    """An HDF5 file: Keras's .h5, or with the `model` and `version` that lie beside it, the one inside a .keras."""
    try:
        import h5py
    except ImportError:
        raise InputError("Keras's files need h5py; install it with: pip install h5py") from None

    def text(value: Any) -> str:
        return value.decode() if isinstance(value, bytes) else value

    with h5py.File(source, "r") as file:
        links: dict[str, Any] = {}
        file.visititems_links(links.__setitem__)
        for name, link in links.items():
            require(isinstance(link, h5py.HardLink), f"{name} is a link, which could lead outside the file")
        found = {name: file[name] for name in links if not name.startswith("optimizer")}
        found = {name: entry for name, entry in found.items() if isinstance(entry, h5py.Dataset)}
        for name, entry in found.items():
            require(not (entry.external or entry.is_virtual), f"the numbers of {name} are stored outside the file")
            require(entry.dtype.kind in "fiub", f"{name} does not hold numbers")
        modelfile.require_within_limit(sum(entry.nbytes for entry in found.values()))
        weights = Weights({name.replace("\\", "/"): np.asarray(entry) for name, entry in found.items()})
        listed: dict[str, list[str]] = {}
        by_class = model is not None
        if by_class:
            for name in sorted(weights, key=lambda name: ("/backward_layer/" in name, name)):
                listed.setdefault(name.split("/")[1], []).append(name)
        elif "model_config" in file.attrs:
            model, version = json.loads(file.attrs["model_config"]), text(file.attrs.get("keras_version", ""))
            for layer, group in file["model_weights"].items():
                listed[layer] = [f"model_weights/{layer}/{text(name)}" for name in group.attrs["weight_names"]]
    weights.keras = KerasFile(model, version, listed, by_class)
    return weights


def _state_dict(saved: Saved, path: Path) -> Weights:
    entries = dict(_entries(saved.content, (), set()))
    require(not isinstance(saved.content, Tensor), "it holds one tensor with no name, and not a state dict")
    listings = {keys: getattr(entry, "_metadata", {}) for keys, entry in entries.items()}
    if not any(isinstance(entry, Tensor) and "weight" in str(keys[-1]) for keys, entry in entries.items()):
        for keys, model in list(entries.items()):
            if isinstance(model, Unopened) and model.is_module:
                del entries[keys]
                listings[keys] = {}
                entries |= {(*keys, name): entry for name, entry in _unpacked(model, "", listings[keys], set())}
    tensors = {keys: entry for keys, entry in entries.items() if isinstance(entry, Tensor)}
    state_dicts = {keys[:-1] for keys in tensors if "weight" in str(keys[-1])}
    _account_for({keys: entry for keys, entry in entries.items() if isinstance(entry, Unopened)}, path)

    def name_of(keys: Keys) -> str:
        return _joined(keys[-1:] if state_dicts == {keys[:-1]} else keys)

    named = {}
    for keys, tensor in tensors.items():
        if state_dicts and keys[:-1] not in state_dicts and not tensor.shape:  # a loss or a best score
            continue
        require(name_of(keys) not in named, f"it holds two tensors named {name_of(keys)}")
        named[name_of(keys)] = tensor
    weights = Weights(saved.arrays(named))
    weights.places = named
    weights.modules = {
        name_of((*keys, name)).rstrip("."): record for keys in state_dicts for name, record in listings[keys].items()
    }
    return weights


def _unpacked(module: Unopened, name: str, records: dict, seen: set[int]) -> Iterator[tuple[str, Any]]:
    """A whole model's tensors, named as in its state dict. Each module's class and options go into `records`."""
    seen.add(id(module))
    state = module.state
    kind = module.origin.rpartition(".")[2] if "torch.nn.modules." in module.origin else module.origin
    records[name] = {key: value for key, value in state.items() if isinstance(value, str | float | int)} | {
        "class": kind
    }
    parts = {**state.get("_parameters", {}), **state.get("_buffers", {}), **state.get("_modules", {})}
    for key, part in {**state, **parts}.items():
        inner = f"{name}.{key}".lstrip(".")
        if isinstance(part, Unopened) and part.is_module:
            yield from () if id(part) in seen else _unpacked(part, inner, records, seen)
        elif isinstance(part, Tensor) or (key in parts and part is not None):
            yield inner, part


def _entries(node: Any, keys: Keys, seen: set[int]) -> Iterator[tuple[Keys, Any]]:
    """Every tensor, dict and unopened object in a nest of dicts and lists, but for what is in an optimiser."""
    if isinstance(node, Tensor | dict):
        yield keys, node
    if isinstance(node, Tensor) or not isinstance(node, dict | list | tuple) or id(node) in seen:
        return
    seen.add(id(node))  # a pickle may hold a list within itself
    if isinstance(node, dict) and "state" in node and "param_groups" in node:
        return
    for key, child in dict.items(node) if isinstance(node, dict) else enumerate(node):
        yield from _entries(child, (*keys, key), seen)


def _account_for(unopened: Mapping[Keys, Unopened], path: Path) -> None:
    """Refuse or mention whatever might hold weights."""
    passed_over = []
    for keys, entry in unopened.items():
        is_tensor = entry.origin.startswith("torch.") and "._rebuild" in entry.origin
        require(not is_tensor, f"{_joined(keys)} is no plain tensor, but is sparse, quantised or of a rare type")
        if entry.is_module or entry.origin.endswith("multiarray._reconstruct"):
            passed_over.append(_joined(keys))
    if passed_over:
        message = f"{path.name} also holds pickled models or NumPy arrays, which are not read: {listed(passed_over)}"
        warnings.warn(message, stacklevel=2)


def _joined(keys: Keys) -> str:
    return ".".join(map(str, keys))
