"""The arrays in a file that another program wrote."""

import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.core import modelfile
from rnncount.core.arrays import Params
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.rnn.foreign import torch_file
from rnncount.rnn.foreign.torch_file import Saved, Tensor, Unopened

Keys = tuple[Any, ...]  # lead from the saved object to something inside it
_EXPECTED = "a file of torch.save or numpy.savez"
_HEAD = 32  # bytes, enough to tell the formats apart
_NAMES_SHOWN = 6


def read_weights(path: PathLike) -> Params:
    """The arrays, by name, in a file of `torch.save` or `numpy.savez`. Nothing in the file is run.

    Of a checkpoint it gives the state dict, without the optimiser, the epoch or the loss. If there are several, each
    name begins with its dict's key. bfloat16 becomes float32. The pickled entries of an .npz are passed over.

    >>> from importlib.resources import files
    >>> read_weights(files("rnncount") / "pretrained" / "flip-flop.pt")["gru.weight_hh_l0"].shape
    (48, 16)
    """
    require(isinstance(path, str | os.PathLike), f"expected the path of a file, not a {type(path).__name__}")
    try:
        arrays = _read(Path(path))
        require(arrays, "it holds no arrays, other than any that are pickled")
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return arrays


def weights_from(source: PathLike | Mapping[str, Any]) -> Params:
    """The arrays of a file, or copies of those in a dict."""
    if isinstance(source, str | os.PathLike):
        return read_weights(source)
    require(isinstance(source, Mapping), f"expected a path, or a dict of arrays, not a {type(source).__name__}")
    arrays = {}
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


def _read(path: Path) -> Params:
    head = modelfile.first_bytes(path, _HEAD)
    with modelfile.refusing_damage(*torch_file.PICKLE_DAMAGE):
        if head.startswith(b"PK"):
            with modelfile.opened_zip(path) as archive:
                return _read_zip(archive, path)
        if torch_file.OLD_MAGIC in head:
            modelfile.require_within_limit(path.stat().st_size)
            return _state_dict(torch_file.read_old_format(path.read_bytes()), path)
    require(not head.startswith(b"version https://git-lfs"), "it is only Git LFS's pointer to a file; run git lfs pull")
    require(
        head[8:10] != b'{"',
        f"it is a safetensors file; in Python, pass from_pytorch what safetensors.numpy.load_file({path.name!r}) gives",
    )
    raise InputError(f"it is not {_EXPECTED}")


def _read_zip(archive: zipfile.ZipFile, path: Path) -> Params:
    names = archive.namelist()
    pickles = [name for name in names if name.endswith("/data.pkl")]
    if not pickles:
        return modelfile.arrays_in(archive, _EXPECTED, pass_over_pickles=True)
    if any(name.endswith("/constants.pkl") for name in names):
        raise _whole_model("a TorchScript model", f"torch.jit.load({path.name!r})")
    return _state_dict(torch_file.read_zip(archive, pickles[0]), path)


def _whole_model(what: str, loading: str) -> InputError:
    line = f"torch.save({loading}.state_dict(), 'weights.pt')"
    return InputError(f"it holds {what}, which only its own code can open. Its owner should run: {line}")


def _state_dict(saved: Saved, path: Path) -> Params:
    entries = dict(_entries(saved.content, (), set()))
    tensors = {keys: entry for keys, entry in entries.items() if isinstance(entry, Tensor)}
    unopened = {keys: entry for keys, entry in entries.items() if isinstance(entry, Unopened)}
    require(() not in tensors, "it holds one tensor with no name, and not a state dict")
    state_dicts = {keys[:-1] for keys in tensors if "weight" in str(keys[-1])}
    _account_for(unopened, bool(state_dicts), path)

    named = {}
    for keys, tensor in tensors.items():
        inside = keys[:-1] in state_dicts
        if state_dicts and not inside and not tensor.shape:  # a loss or a best score
            continue
        name = _joined(keys[-1:] if inside and len(state_dicts) == 1 else keys)
        require(name not in named, f"it holds two tensors named {name}")
        named[name] = tensor
    return saved.arrays(named)


def _entries(node: Any, keys: Keys, seen: set[int]) -> Iterator[tuple[Keys, Any]]:
    """Every tensor and unopened object in a nest of dicts and lists, but for an optimiser's."""
    if isinstance(node, Tensor | Unopened):
        yield keys, node
    if isinstance(node, Tensor) or not isinstance(node, dict | list | tuple) or id(node) in seen:
        return
    seen.add(id(node))  # a pickle may hold a list within itself
    if isinstance(node, dict) and "state" in node and "param_groups" in node:
        return
    for key, child in dict.items(node) if isinstance(node, dict) else enumerate(node):
        yield from _entries(child, (*keys, key), seen)


def _account_for(unopened: Mapping[Keys, Unopened], has_state_dict: bool, path: Path) -> None:
    """Refuse or mention whatever might hold weights."""
    passed_over = []
    for keys, entry in unopened.items():
        if entry.is_module and not has_state_dict:
            inside = "".join(f"[{key!r}]" for key in keys)
            raise _whole_model("a whole pickled model", f"torch.load({path.name!r}, weights_only=False){inside}")
        is_tensor = entry.origin.startswith("torch.") and "._rebuild" in entry.origin
        require(not is_tensor, f"{_joined(keys)} is no plain tensor, but is sparse, quantised or of a rare type")
        if entry.is_module or entry.origin.endswith("multiarray._reconstruct"):
            passed_over.append(_joined(keys))
    if passed_over:
        message = f"{path.name} also holds pickled models or NumPy arrays, which are not read: {listed(passed_over)}"
        warnings.warn(message, stacklevel=2)


def _joined(keys: Keys) -> str:
    return ".".join(map(str, keys))
