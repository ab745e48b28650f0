"""From PyTorch's state dict to a network, and back. The equations are the same, so the arrays are only renamed."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, finite_array
from rnncount.core.errors import require
from rnncount.core.files import PathLike
from rnncount.rnn.cells import GRU, LSTM, Elman, Embedding, Stack
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.stack import with_prefix
from rnncount.rnn.foreign.modules import ARRAYS, ForeignLayer, find_layers
from rnncount.rnn.foreign.weights import weights_from
from rnncount.rnn.network import CellNetwork

_ACTIVATIONS = ("tanh", "relu")  # those of nn.RNN


def from_pytorch(
    source: PathLike | Mapping[str, Any], *, activation: str | None = None, layers: Sequence[str] | None = None
) -> CellNetwork:
    """The network in a file of `torch.save`, or in a state dict of arrays or tensors.

    It may have an `nn.Embedding`; then any layers of `nn.RNN`, `nn.GRU` and `nn.LSTM`, or their `Cell` forms; then an
    `nn.Linear`, without which y is the last layer's output. Every array must find its place, unless `layers` names the
    modules that are meant, in the order in which they run. `activation`, "tanh" or "relu", is that of an `nn.RNN`,
    whose file does not say.

    >>> from importlib.resources import files
    >>> from_pytorch(files("rnncount") / "pretrained" / "flip-flop.pt")
    CellNetwork(GRU(16), 3 in, 3 out, float32)
    """
    weights = weights_from(source)
    found = find_layers(weights, layers)
    activation = _settled_activation(activation, found)
    inner = [layer for layer in found if layer.kind != "Linear"]
    cells = [_cell(layer, activation) for layer in inner]
    names = _in_one_dict([layer.names for layer in inner])
    if found[-1].kind == "Linear":
        names |= found[-1].names
    params = {ours: finite_array(theirs, weights[theirs]) for ours, theirs in names.items()}
    if found[0].kind == "Embedding":
        _warn_of_a_doubtful_table(params, names)
    left_out = [name for name in weights if name not in names.values()]
    imported = {"from": "PyTorch", "names": names, "left_out": left_out}
    cell = cells[0] if len(cells) == 1 else Stack(*cells)
    return CellNetwork(cell, params, n_inputs=found[0].n_in, provenance={"imported": imported})


def to_pytorch(net: CellNetwork) -> Params:
    """Copies of a network's arrays under PyTorch's names, for `load_state_dict` once each is made a tensor.

    They have the names that they came with. Those of a network that was made here belong to modules named `embedding`,
    `rnn` and `readout`, or `rnn0`, `rnn1` and so on if the layers differ.

    >>> import rnncount as rc
    >>> cell = rc.cells.GRU(4, bias=False)
    >>> list(to_pytorch(rc.CellNetwork(cell, {**cell.init(np.random.default_rng(0), 3), "W_out": np.ones((2, 4))})))
    ['rnn.weight_ih_l0', 'rnn.weight_hh_l0', 'readout.weight']
    """
    require(isinstance(net, CellNetwork), f"PyTorch has no layer with the equations of a {type(net).__name__}")
    require(not net.silenced, "this network has silenced neurons, which a state dict cannot hold")
    names = _usual_names(net.cell) | net.provenance.get("imported", {}).get("names", {})
    if "W_out" in net.params:
        names.setdefault("W_out", "readout.weight")
        names.setdefault("b_out", names["W_out"].removesuffix("weight") + "bias")
    for name in net.params.keys() - names.keys():
        use = "pass it to the layer as its first state" if name == "start" else "add it to the layer's output"
        warnings.warn(f"a state dict has no place for net.params[{name!r}]; in PyTorch, {use}", stacklevel=2)
    return {names[name]: array.copy() for name, array in net.params.items() if name in names}


def _settled_activation(activation: str | None, found: list[ForeignLayer]) -> str:
    has_rnn = any(layer.kind == "RNN" for layer in found)
    if activation is not None:
        require(has_rnn, f"activation={activation!r} has no effect here: only an nn.RNN has a choice of one")
        require(activation in _ACTIVATIONS, f"an nn.RNN's activation is tanh or relu, not {activation!r}")
    elif has_rnn:
        unsaid = "a state dict does not say which activation an nn.RNN had, so tanh is assumed"
        warnings.warn(f"{unsaid}; pass activation='tanh' or activation='relu'", stacklevel=3)
    return activation or "tanh"


def _cell(layer: ForeignLayer, activation: str) -> Cell:
    bias = "b_hh" in layer.names
    if layer.kind == "Embedding":
        return Embedding(layer.n_out)
    if layer.kind == "RNN":
        return Elman(layer.n_out, activation, bias=bias)
    return GRU(layer.n_out, bias=bias) if layer.kind == "GRU" else LSTM(layer.n_out, bias=bias)


def _in_one_dict(by_layer: list[dict[str, str]]) -> dict[str, str]:
    """A Stack puts the layer's number before each name."""
    if len(by_layer) == 1:
        return dict(by_layer[0])
    return {ours: theirs for k, names in enumerate(by_layer) for ours, theirs in with_prefix(k, names).items()}


def _warn_of_a_doubtful_table(params: Params, names: Mapping[str, str]) -> None:
    table, name = params["0.table"], names["0.table"]
    if len(table) == len(table.T):
        square = f"{name} is square, and is taken for an nn.Embedding"
        warnings.warn(f"{square}; if it is an nn.Linear without a bias, transpose it first", stacklevel=3)
    if "W_out" in params and np.array_equal(table, params["W_out"]):
        tied = f"{name} and {names['W_out']} are tied, but here they are two arrays"
        warnings.warn(f"{tied}: each gets its own part of the gradient, and training moves them apart", stacklevel=3)


def _usual_names(cell: Cell) -> dict[str, str]:
    cells = list(cell.layers) if type(cell) is Stack else [cell]
    by_layer = [{"table": "embedding.weight"}] if type(cells[0]) is Embedding else []
    recurrent = cells[len(by_layer) :]
    alike = all(type(layer) is type(recurrent[0]) and vars(layer) == vars(recurrent[0]) for layer in recurrent)
    for k, layer in enumerate(recurrent):
        require(type(layer) in (Elman, GRU, LSTM), f"PyTorch has no recurrent layer with the equations of {layer!r}")
        activation = getattr(layer, "activation", "tanh")
        require(activation in _ACTIVATIONS, f"an nn.RNN's activation is tanh or relu, not {activation!r}")
        pattern = f"rnn.{{}}_l{k}" if alike else f"rnn{k}.{{}}_l0"
        by_layer.append({ours: pattern.format(theirs) for theirs, ours in ARRAYS.items()})
    return with_prefix(0, by_layer[0]) if type(cell) is Stack and len(cells) == 1 else _in_one_dict(by_layer)
