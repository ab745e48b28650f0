"""From PyTorch's state dict to a network, and back. The equations are the same, so the arrays are only renamed."""

import itertools
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rnncount.core.arrays import Params
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.rnn.cells import GRU, LSTM, Bidirectional, Dense, Elman, Embedding, Norm, Stack, TiedStack
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.foreign.chain import ANSWERS, network_of, numbered
from rnncount.rnn.foreign.modules import ACTIVATIONS, ARRAYS, FINAL, NONLINEARITIES, Modules
from rnncount.rnn.foreign.weights import listed, weights_from
from rnncount.rnn.meaning import Units
from rnncount.rnn.network import CellNetwork


def from_pytorch(
    source: PathLike | Mapping[str, Any], *, activation: str | None = None, layers: Sequence[str] | None = None
) -> CellNetwork:
    """The network in a file of `torch.save` or TorchScript, or in a state dict of arrays or tensors.

    It is a chain of `nn.Embedding`, `nn.RNN`, `nn.GRU`, `nn.LSTM`, `nn.Linear` and normalising modules. `layers` names
    them, and the activations between them, in the order in which they run: ["lstm", "fc1", "relu", "fc2"]. It leaves
    out what it does not name. `activation`, "tanh" or "relu", is that of an `nn.RNN`. Each of the two is needed only
    if the file allows more than one reading.

    >>> from importlib.resources import files
    >>> from_pytorch(files("rnncount") / "pretrained" / "flip-flop.pt")
    CellNetwork(GRU(16), 3 in, 3 out, float32)
    """
    weights = weights_from(source)
    require(not weights.keras, "this file is Keras's, which from_keras opens")
    require(activation in (None, *NONLINEARITIES), f"an nn.RNN's activation is tanh or relu, not {activation!r}")
    modules = Modules(weights, activation)
    steps = _only_reading(modules) if layers is None else layers
    net = _network(modules, steps)
    if modules.need_activation(steps):
        require(activation, "the file does not say what its nn.RNN had; pass activation='tanh' or activation='relu'")
    else:
        require(not activation, f"activation={activation!r} has no effect: it is for an nn.RNN that records none")
    return net


def _network(modules: Modules, steps: Sequence[str]) -> CellNetwork:
    weights = modules.weights
    layers = modules.chain(steps)
    table = layers[0].names.get("table")
    readout = layers[-2 if layers[-1].cell in ANSWERS else -1].names.get("W")
    tied = bool(table and readout and np.array_equal(weights[table], weights[readout]))
    used = [name for layer in layers for name in layer.names.values() if not (tied and name == table)]
    for a, b in itertools.combinations(used, 2):
        shared = weights.places.get(a, a) == weights.places.get(b, b)
        require(not shared, f"{a} and {b} are one array, but only an embedding and the readout can be tied here")
    named = [modules.modules[layer.label] for layer in layers if layer.names]
    left_out = [name for name in weights if not any(name in module.names.values() for module in named)]
    return network_of(layers, weights, {"from": "PyTorch", "left_out": left_out}, tied, last=FINAL in steps)


def _only_reading(modules: Modules) -> list[str]:
    """Or else a refusal, which suggests only lists that open and that lose no array."""
    for module in modules.modules.values():
        module.layers(module.record.get("class", ""), None)  # a fault of its own is named before any in the order
    left_over = modules.left_over
    require(not left_over, f"no layer here has a place for {listed(left_over)}, which may act on the answer")
    orders = list(itertools.islice(modules.orders(), 2))
    if not orders:
        shapes = (f"{name} {x.shape}" for name, x in modules.weights.items() if re.search("weight(_ih.*)?$", name))
        raise InputError(f"these do not form one chain, in which each layer reads the one before: {listed(shapes)}")
    doubt = modules.doubt(orders)
    if not doubt:
        return orders[0]
    if unknown := modules.unknown():  # any list that we could suggest would drop them
        raise InputError(
            f"the file has modules whose work is not known here: {listed(unknown)}. Pass layers, with "
            f"{', '.join(orders[0])} in the order in which they run. Leave out any dropout, and put each activation "
            f"where it acts, as one of {', '.join(ACTIVATIONS.values())}"
        )
    readings = [modules.with_activations(order) for order in orders]
    end = max(map(readings[0].index, modules.recurrent)) + 1
    if isinstance(modules.chain([readings[0][end - 1]])[-1].cell, Bidirectional):
        readings[1:] = [[*readings[0][:end], FINAL, *readings[0][end:]]]
    elif orders[0] == list(modules.modules) and len(readings[0]) > 2:
        del readings[1:]  # the order in which they were made fits, and others would only distract
    for steps in readings:
        _network(modules, steps)  # if it cannot open, the cause is of more use than the suggestion
    more = f" and activation={modules.activation or 'tanh'!r}" if modules.need_activation(orders[0]) else ""
    raise InputError(
        f"the file allows more than one reading: {doubt}. If the model's forward is one chain, name its modules and "
        f"any activations in order, as in {' or '.join(f'layers={steps}{more}' for steps in readings)}"
    )


def to_pytorch(net: CellNetwork) -> Params:
    """Copies of a network's arrays under PyTorch's names, for `load_state_dict` once each is made a tensor.

    They take and give the user's units, and have the names that they came with. Any other network must be of embedding
    and recurrent layers, which are named `embedding`, `rnn` (or `rnn0`, `rnn1` … if they differ) and `readout`.

    >>> import rnncount as rc
    >>> cell = rc.cells.GRU(4, bias=False)
    >>> list(to_pytorch(rc.CellNetwork(cell, {**cell.init(np.random.default_rng(0), 3), "W_out": np.ones((2, 4))})))
    ['rnn.weight_ih_l0', 'rnn.weight_hh_l0', 'readout.weight']
    """
    require(isinstance(net, CellNetwork), f"PyTorch has no layer with the equations of a {type(net).__name__}")
    require(not net.silenced, "this network has silenced neurons, which a state dict cannot hold")
    imported = net.provenance.get("imported", {})
    names = dict(imported["names"]) if imported.get("from") == "PyTorch" else _usual_names(net.cell)
    if "W_out" in net.params:
        names.setdefault("W_out", "readout.weight")
        names.setdefault("b_out", names["W_out"].removesuffix("weight") + "bias")
    for name in net.params.keys() - names.keys():
        use = "pass it to the layer as its first state" if name == "start" else "add it to the layer's output"
        warnings.warn(f"a state dict has no place for net.params[{name!r}]; in PyTorch, {use}", stacklevel=2)
    arrays = _in_users_units(net, net.meaning.units or Units())
    if type(net.cell) is TiedStack:
        arrays["0.table"] = arrays["W_out"]
    exported = {names[name]: array.astype(net.dtype) for name, array in arrays.items() if name in names}
    for k, layer in enumerate(getattr(net.cell, "layers", ())):
        if type(layer) is Norm and layer.mean:
            prefix = names[f"{k}.gain"].removesuffix("weight")
            exported[f"{prefix}running_mean"] = np.array(layer.mean, net.dtype)
            exported[f"{prefix}running_var"] = np.array(layer.variance, net.dtype)
    return exported


def _in_users_units(net: CellNetwork, units: Units) -> Params:
    """The arrays, with the standardising of the inputs folded into the first layer, and of y into the readout."""
    p = dict(net.params)
    if units.input_mean is not None:
        first = net.cell.layers[0] if isinstance(net.cell, Stack) else net.cell
        prefix = "0." if isinstance(net.cell, Stack) else ""
        for way in ("0.", "1.") if type(first) is Bidirectional else ("",):
            W, b = (prefix + way + name for name in (("W", "b") if type(first) is Dense else ("W_ih", "b_ih")))
            require(b in p, "this network standardises its inputs, and its first layer has no bias to hold that")
            p[W] = p[W] / units.input_spread
            p[b] = p[b] - p[W] @ units.input_mean
    if units.output_mean is not None:
        free = "W_out" in p and type(net.cell) is not TiedStack and ("b_out" in p or "imported" not in net.provenance)
        require(free, "this network standardises its targets, and has no readout with a bias of its own to hold that")
        p["W_out"] = (p["W_out"].T * units.output_spread).T
        p["b_out"] = p.get("b_out", np.zeros(net.n_outputs)) * units.output_spread + units.output_mean
    return p


def _usual_names(cell: Cell) -> dict[str, str]:
    cells = list(cell.layers) if type(cell) is Stack else [cell]
    by_layer = [{"table": "embedding.weight"}] if type(cells[0]) is Embedding else []
    recurrent = cells[len(by_layer) :]
    alike = all(type(layer) is type(recurrent[0]) and vars(layer) == vars(recurrent[0]) for layer in recurrent)
    for k, layer in enumerate(recurrent):
        require(type(layer) in (Elman, GRU, LSTM), f"{layer!r} did not come from PyTorch, and is no RNN, GRU or LSTM")
        activation = getattr(layer, "activation", "tanh")
        require(activation in NONLINEARITIES, f"an nn.RNN's activation is tanh or relu, not {activation!r}")
        pattern = f"rnn.{{}}_l{k}" if alike else f"rnn{k}.{{}}_l0"
        by_layer.append({ours: pattern.format(theirs) for theirs, ours in ARRAYS.items()})
    return numbered(by_layer) if type(cell) is Stack else by_layer[0]
