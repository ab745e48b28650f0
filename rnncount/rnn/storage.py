"""A network as a model file, and how a user's cell or loss is recognised, since no file holds code.

docs/format.md describes the file.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import InputError, non_negative, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import ModelFile, read_model, write_model
from rnncount.rnn.cells import SHIPPED, Stack
from rnncount.rnn.cells.cell import Cell, arguments_of, require_cell
from rnncount.rnn.losses import Loss
from rnncount.rnn.meaning import Meaning, Units
from rnncount.rnn.network import CellNetwork, network_of, require_network

_CONSTANTS = ("n_inputs", "dt_ms", "silenced")
_SCALES = (0.1, 1.0, 10.0)  # a clip or a threshold shows only at some sizes
_PROBE_TRIALS = 5
_ROUNDING = 1e-6  # a user's code may work in float32


def describe(net: CellNetwork) -> dict[str, Any]:
    """The JSON part of the network's file."""
    require_network(net)
    constants = {name: getattr(net, name) for name in _CONSTANTS}
    network = {"cell": describe_cell(net.cell), **constants, "meaning": dataclasses.asdict(net.meaning)}
    if not is_shipped(net.cell):
        network["probe"] = probe_cell(net)
    return {**net.provenance, "kind": "rnn", "network": network}


def save_network(net: CellNetwork, path: PathLike) -> None:
    write_model(path, describe(net), net.params)


def load_network(model: PathLike, cell: Cell | None = None) -> Any:
    return network_from_file(read_model(model, ("rnn",)), cell)


def network_from_file(file: ModelFile, cell: Cell | None = None) -> CellNetwork:
    try:
        return _network_in(file, cell)
    except (InputError, OverflowError) as error:
        raise InputError(f"cannot load {file.path}: {error}") from None


def _network_in(file: ModelFile, given: Cell | None) -> CellNetwork:
    constants = dict(file.section("network"))
    described, probe = constants.pop("cell", None), constants.pop("probe", None)
    require(isinstance(described, Mapping), "its cell is not described")
    meaning = _meaning_from(constants.pop("meaning", {}))
    for name in constants:
        require(name in _CONSTANTS, f"it holds an unknown constant, {name!r}; a later rnncount may know it")
    if constants.get("dt_ms") is not None:
        non_negative("dt_ms", constants["dt_ms"])

    def network_with(cell: Cell) -> CellNetwork:
        return network_of(cell, file.weights, **constants, provenance=file.provenance, meaning=meaning)

    if given is None:
        return network_with(_made_again(described))
    require_cell(given)
    net = network_with(given)
    if "'custom'" not in repr(described):
        probe = probe_cell(network_with(_made_again(described)))
    same = probe is None or same_probe(probe["step"], probe_cell(net)["step"])
    require(same, f"the cell {given!r} does not compute what the one that was saved did; has a constant changed?")
    return net


def _meaning_from(saved: Any) -> Meaning:
    try:
        return Meaning(**{**saved, "units": saved.get("units") and Units(**saved["units"])})
    except (AttributeError, TypeError):
        raise InputError("the meaning of its inputs and answers is damaged, or is from a later rnncount") from None


def shipped_name(cell: Cell) -> str | None:
    """None for a user's cell, even one that is a subclass of ours."""
    return next((name for name, kind in SHIPPED.items() if type(cell) is kind), None)


def is_shipped(cell: Cell) -> bool:
    return "'custom'" not in repr(describe_cell(cell))


def describe_cell(value: Any) -> Any:
    """A shipped cell by its name and arguments, which may be cells again. A user's only by the name of its class."""
    if isinstance(value, list | tuple):
        return [describe_cell(entry) for entry in value]
    if not isinstance(value, Cell):
        return value.tolist() if isinstance(value, np.ndarray) else value
    name = shipped_name(value)
    if name is None:
        return {"name": "custom", "class": type(value).__name__}
    return {"name": name, **{key: describe_cell(entry) for key, entry in arguments_of(value).items()}}


def _made_again(saved: Any) -> Any:
    if isinstance(saved, list):
        return [_made_again(entry) for entry in saved]
    if not isinstance(saved, Mapping):
        return saved
    try:
        name = saved["name"]
        own = f"it has your own cell {saved.get('class')}, so it opens only from Python, by load(path, cell=...)"
        require(name != "custom", own)
        require(name in SHIPPED, f"it has an unknown cell, {name!r}; a later rnncount may know it")
        arguments = {key: _made_again(entry) for key, entry in saved.items() if key != "name"}
        if issubclass(SHIPPED[name], Stack):
            return SHIPPED[name](*arguments.pop("layers"), **arguments)
        return SHIPPED[name](**arguments)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the description of its cell is damaged, or is from a later rnncount ({error})") from None


def probe_cell(net: CellNetwork) -> dict[str, list[float]]:
    """A few numbers that sum up what the cell computes with these weights: in a "step", and in "training" too."""
    cell = net.cell
    p = {name: array + 0.01 * np.abs(_pattern(array.shape)) for name, array in net.params.items()}  # zeros hide things
    forward: list[Array] = []
    backward: list[Array] = []
    with np.errstate(all="ignore"):
        for scale in _SCALES:
            state = scale * _pattern((_PROBE_TRIALS, cell.n_state))
            u = scale * _pattern((2, _PROBE_TRIALS, net.n_inputs))
            xi = _pattern((2, _PROBE_TRIALS, cell.n_noise))
            state, outs, back = cell.run(p, state, u, xi)
            grads = {name: np.zeros(array.shape) for name, array in p.items()}
            d_state, _ = back(_pattern(state.shape), _pattern(outs.shape), grads)
            forward += [state, outs]
            backward += [d_state, *grads.values()]
        limits = [np.asarray(side) for pair in cell.bounds(p).values() for side in pair]
        return {"step": _summary(forward), "training": _summary([*backward, *limits, *p.values()])}


def probe_loss(loss: Loss, target: Array, mask: Array | None, n_outputs: int) -> list[float]:
    """A few numbers that sum up what the loss computes on these targets."""
    y = _pattern((*target.shape[:2], n_outputs))
    with np.errstate(all="ignore"):
        results = [loss(each, target, mask) for each in (0.5 + 0.4 * y, *(scale * y for scale in _SCALES))]
        return _summary(array for value, dL_dy in results for array in (np.asarray(value), y.size * dL_dy))


def same_probe(saved: Any, found: list[float]) -> bool:
    """Two functions are taken for the same if their probes agree to within rounding."""
    return np.shape(saved) == np.shape(found) and np.allclose(saved, found, rtol=_ROUNDING, atol=_ROUNDING)


def _pattern(shape: tuple[int, ...]) -> Array:
    """Irregular values from −1 to 1. A random generator's might change with NumPy's version."""
    count = np.arange(1.0, np.prod(shape) + 1)
    return np.sin(count + count**2 % 1009).reshape(shape)


def _summary(arrays: Iterable[Array]) -> list[float]:
    """Two numbers for each array: its typical size, and its overlap with the pattern. Any value keeps them finite."""
    numbers = []
    for array in arrays:
        values = np.arcsinh(np.nan_to_num(np.ravel(array).astype(float), nan=-7.0))
        size = max(values.size, 1)
        numbers += [float(np.abs(values).sum()) / size, float(values @ _pattern(values.shape)) / size]
    return numbers
