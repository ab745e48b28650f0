"""A network as a model file. docs/format.md describes the file."""

from typing import Any

import numpy as np

from rnncount.core.errors import InputError, non_negative, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import ModelFile, read_model, write_model
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.description import cell_from, describe_cell
from rnncount.rnn.cells.network import CellNetwork
from rnncount.rnn.kinds import CELL, RATE, AnyNetwork, kind_of
from rnncount.rnn.network import BIASES, MATRICES, Network

KINDS = (RATE.name, CELL.name)
_REQUIRED = ("n_excitatory", "tau_ms", "dt_ms", "noise_std")
_CONSTANTS = (*_REQUIRED, "activation", "noise_scaling", "silenced")
_CELL_CONSTANTS = ("n_inputs", "dt_ms", "silenced")


def describe(net: AnyNetwork) -> dict[str, Any]:
    """The JSON part of the network's file."""
    kind = kind_of(net).name
    constants, version = _WRITERS[kind](net)
    loss = net.provenance.get("settings", {}).get("loss")
    new_loss_or_task = loss == "poisson" or {"own_loss", "later_variant"} & net.provenance.keys()
    if new_loss_or_task:  # version 0.2 would score it by another
        version = 3
    return {**net.provenance, "format_version": version, "kind": kind, "network": constants}


def save_network(net: AnyNetwork, path: PathLike) -> None:
    write_model(path, describe(net), net.params)


def load_network(model: PathLike, cell: Cell | None = None) -> Any:
    return network_from_file(read_model(model, KINDS), cell)


def network_from_file(file: ModelFile, cell: Cell | None = None) -> AnyNetwork:
    try:
        return _READERS[file.meta["kind"]](file, cell)
    except (InputError, OverflowError) as error:
        raise InputError(f"cannot load {file.path}: {error}") from None


def _rate_constants(net: Network) -> tuple[dict[str, Any], int]:
    """Format 1's reader passes over constants that it does not know, so it must refuse what it would run wrongly."""
    plain = net.activation == "relu" and net.b_out is None and not np.ndim(net.alpha)
    version = 1 if plain and not net.provenance.get("variant") else 2
    return {name: getattr(net, name) for name in _CONSTANTS}, version


def _rate_network(file: ModelFile, cell: Cell | None) -> Network:
    require(cell is None, "it holds a rate network, which has no use for a cell")
    weights: dict[str, Any] = file.weights
    constants = {**_implied_by_provenance(file), **file.section("network")}
    for name in MATRICES:
        require(name in weights, f"{name} is missing")
    for name in weights:
        require(name in (*MATRICES, *BIASES), f"it holds an unknown array, {name!r}")
    _check_constants(constants, _REQUIRED, _CONSTANTS)
    return Network(**weights, **constants, provenance=file.provenance)


def _implied_by_provenance(file: ModelFile) -> dict[str, Any]:
    """The first release recorded these two only in the story of the weights."""
    return {
        "noise_scaling": file.section("settings").get("noise_scaling", "step"),
        "silenced": file.meta.get("lesioned", ()),
    }


def _cell_constants(net: CellNetwork) -> tuple[dict[str, Any], int]:
    return {"cell": describe_cell(net.cell), **{name: getattr(net, name) for name in _CELL_CONSTANTS}}, 3


def _cell_network(file: ModelFile, cell: Cell | None) -> CellNetwork:
    constants = dict(file.section("network"))
    described = constants.pop("cell", None)
    _check_constants(constants, _CELL_CONSTANTS, _CELL_CONSTANTS)
    dt_ms = constants["dt_ms"] and non_negative("dt_ms", constants["dt_ms"])
    return CellNetwork(cell_from(described, cell, dt_ms), file.weights, **constants, provenance=file.provenance)


def _check_constants(constants: dict[str, Any], required: tuple[str, ...], known: tuple[str, ...]) -> None:
    for name in required:
        require(name in constants, f"{name} is missing")
    for name in constants:
        require(name in known, f"it holds an unknown constant, {name!r}; a later rnncount may know it")


_WRITERS: dict[str, Any] = {RATE.name: _rate_constants, CELL.name: _cell_constants}
_READERS: dict[str, Any] = {RATE.name: _rate_network, CELL.name: _cell_network}
