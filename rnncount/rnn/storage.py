"""A network as a model file. docs/format.md describes the file."""

from typing import Any

import numpy as np

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import ModelFile, read_model, write_model
from rnncount.rnn.network import BIASES, MATRICES, Network

KIND = "counting"  # the first release's name for any RNN
_REQUIRED = ("n_excitatory", "tau_ms", "dt_ms", "noise_std")
_CONSTANTS = (*_REQUIRED, "activation", "noise_scaling", "silenced")


def describe(net: Network) -> dict[str, Any]:
    """The JSON part of the network's file."""
    constants = {name: getattr(net, name) for name in _CONSTANTS}
    return {**net.provenance, "format_version": _format_version(net), "kind": KIND, "network": constants}


def _format_version(net: Network) -> int:
    """Format 1's reader passes over constants that it does not know, so it must refuse what it would run wrongly."""
    plain = net.activation == "relu" and net.b_out is None and not np.ndim(net.alpha)
    return 1 if plain and not net.provenance.get("variant") else 2


def save_network(net: Network, path: PathLike) -> None:
    write_model(path, describe(net), net.params)


def network_from_file(file: ModelFile) -> Network:
    try:
        weights: dict[str, Any] = file.weights
        constants = {**_implied_by_provenance(file), **file.section("network")}
        for name in MATRICES:
            require(name in weights, f"{name} is missing")
        for name in _REQUIRED:
            require(name in constants, f"{name} is missing")
        for name in weights:
            require(name in (*MATRICES, *BIASES), f"it holds an unknown array, {name!r}")
        for name in constants:
            require(name in _CONSTANTS, f"it holds an unknown constant, {name!r}; a later rnncount may know it")
        return Network(**weights, **constants, provenance=file.provenance)
    except (InputError, OverflowError) as error:
        raise InputError(f"cannot load {file.path}: {error}") from None


def _implied_by_provenance(file: ModelFile) -> dict[str, Any]:
    """The first release recorded these two only in the story of the weights."""
    return {
        "noise_scaling": file.section("settings").get("noise_scaling", "step"),
        "silenced": file.meta.get("lesioned", ()),
    }


def load_network(model: PathLike) -> Network:
    return network_from_file(read_model(model, (KIND,)))
