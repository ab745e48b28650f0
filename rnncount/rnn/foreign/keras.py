"""From Keras's record of a model's layers, and their arrays, to a network.

Keras multiplies from the right, so its matrices are the transposes of ours. Its GRU's gates are z, r, n.
"""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import refusing_damage
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.cells import GRU, LSTM, Bidirectional, Elman, Embedding, KerasGRU, KerasLSTM, KerasRNN, Masked, Norm
from rnncount.rnn.foreign.chain import LINEAR, Link, joined, network_of, numbered, require_fit
from rnncount.rnn.foreign.weights import KerasFile, Weights, read_weights
from rnncount.rnn.network import CellNetwork

Record = dict[str, Any]  # of a layer: its class_name, its config and, in a Functional model, its inbound_nodes

_CELLS = ("SimpleRNN", "GRU", "LSTM")
_RECURRENT = "units activation use_bias return_sequences zero_output_for_mask go_backwards"
_HONOURED = {
    "Embedding": "input_dim output_dim mask_zero",
    "SimpleRNN": _RECURRENT,
    "GRU": f"{_RECURRENT} recurrent_activation reset_after",
    "LSTM": f"{_RECURRENT} recurrent_activation",
    "Bidirectional": "layer backward_layer merge_mode",
    "Dense": "units activation use_bias",
    "TimeDistributed": "layer",
    "Activation": "activation",
    "BatchNormalization": "axis epsilon center scale",
    "LayerNormalization": "axis epsilon center scale",
    "Masking": "mask_value",
    "Reshape": "target_shape",
}
_IDLE_LAYERS = ("InputLayer", "Dropout", "SpatialDropout1D", "GaussianDropout", "AlphaDropout", "GaussianNoise")
_IDLE_OPTIONS = re.compile(  # they act only in training, or on speed, or say what shape the inputs had
    r"name|trainable|seed|.*_(initializer|regularizer|constraint)|unit_forget_bias|(recurrent_)?dropout|rate|stddev"
    r"|noise_shape|(renorm_)?momentum|synchronized|unroll|implementation|use_cudnn|stateful|sparse|optional"
    r"|batch_(input_)?shape|input_(length|dim|shape)"
)
_SAME_NAMES = ("linear", "relu", "tanh", "sigmoid", "softplus", "softmax", "silu", "gelu", "elu", "selu")
_OUR_NAMES = {name: name for name in _SAME_NAMES}
_OUR_NAMES |= {"swish": "silu", "exponential": "exp", "leaky_relu": "leaky_relu_keras"}
_MASK_OPERATIONS = ("NotEqual", "Any")  # Keras 3 writes the making of a mask into a Functional model, as layers
_MASKS_END_EARLY = (3, 16)  # from this version, no mask goes on beyond a recurrent layer or a TimeDistributed


def from_keras(path: PathLike) -> CellNetwork:
    """The network in an .h5 or .keras file of Keras's `model.save`. It needs h5py, and runs nothing in the file.

    The model is a chain of embedding, recurrent, bidirectional, dense, normalising and masking layers. Then
    `predict(net, x, trials_first=True)` gives what `model.predict(x)` does. Any other layer is refused by name.

    >>> from_keras("model.keras")  # doctest: +SKIP
    CellNetwork(Stack(LSTM(64), Dense(32)), 8 in, 1 out, float32)
    """
    weights = read_weights(path)
    try:
        if weights.keras is None:
            raise InputError("it is not Keras's; from_pytorch or from_psychrnn may open it")
        with refusing_damage(LookupError, AttributeError):
            return _Model(weights, weights.keras).network()
    except InputError as error:
        raise InputError(f"cannot import {path}: {error}") from None


class _Model:
    """Goes through the records in order, and gathers the layers and their arrays in our form."""

    def __init__(self, weights: Weights, file: KerasFile) -> None:
        self.weights = weights
        self.file = file
        require(self.file.model, "it holds weights but no architecture; write it with model.save, not save_weights")
        self.version = tuple(map(int, re.findall(r"\d+", self.file.version)[:2]))
        require(self.version >= (2, 0), f"it is of Keras {self.file.version or '?'}, and only 2 and 3 can be read")
        self.arrays: Params = {}
        self.layers: list[Link] = []
        self.last = False  # whether a layer has kept only its last step
        self.shape: tuple[int, ...] = ()
        self.mask: dict[str, Any] = {}  # the arguments of Masked
        self.masked = range(0)  # the layers that pass over masked steps
        self.mask_goes_on = False

    def network(self) -> CellNetwork:
        records = _chain(self.file.model)
        kinds = [record["class_name"] for record in records]
        for k, record in enumerate(records):
            kind, config = _checked(record)
            if kind not in _IDLE_LAYERS:
                require(not self.shape, f"{config['name']!r} follows a Reshape, which can only come last")
                names = self.file.arrays_of(config["name"], kind, kinds[:k].count(kind))
                arrays = (finite_array(name, self.weights[name]) for name in names)
                self._add(kind, config, arrays)
                require(next(arrays, None) is None, f"{config['name']!r} has more arrays than its options call for")
        require({*_CELLS, "Bidirectional"} & set(kinds), "it has no recurrent layer")
        require_fit(self.layers)
        if self.masked:
            start, stop = self.masked.start, self.masked.stop
            inner = joined(self.layers[start:stop])
            self.layers[start:stop] = [Link(inner.label, Masked(inner.cell, **self.mask), *inner[2:])]
        else:
            require(not self.mask.get("value"), "its Masking reaches no recurrent layer, and only zeroes some inputs")
        return network_of(self.layers, self.arrays, {"from": "Keras"}, last=self.last, shape=self.shape)

    def _add(self, kind: str, config: Record, arrays: Iterator[Array], n_axes: int = 3) -> None:
        name = config["name"]
        if kind == "Embedding":
            require(not self.layers and not self.mask, f"the Embedding {name!r} must come first")
            if config.get("mask_zero"):
                self._begin_mask(name, value=0, tokens=True)
            table = _next(arrays, name, config["input_dim"], config["output_dim"])
            self.layers.append(Link(name, Embedding(table.shape[1]), self._kept(name, table=table), *table.shape))
        elif kind == "Masking":
            self._begin_mask(name, value=config["mask_value"])
        elif kind == "Dense":
            W = _next(arrays, name, None, config["units"]).T
            b = {"b": _next(arrays, name, len(W))} if config["use_bias"] else {}
            self.layers.append(Link(name, LINEAR, self._kept(name, W=W, **b), W.shape[1], len(W)))
            self._add("Activation", config, arrays)
        elif kind == "Activation":
            if config["activation"] != "linear":
                self.layers.append(Link(name, self._activation(config, "activation")))
        elif kind == "TimeDistributed":
            inner_kind, inner = _checked(config["layer"])
            stepwise = inner_kind in ("Dense", "Activation", "BatchNormalization", "LayerNormalization", *_IDLE_LAYERS)
            require(stepwise, f"{name!r} is a TimeDistributed {inner_kind}, which cannot be imported")
            if inner_kind not in _IDLE_LAYERS:
                self._add(inner_kind, inner | {"name": name}, arrays, n_axes=2)
        elif kind.endswith("Normalization"):
            self.layers.append(self._norm(kind, config, arrays, 2 if self.last else n_axes))
        elif kind == "Reshape":
            self.shape = self._shape(config)
        else:
            self._add_recurrent(kind, config, arrays)
        if kind in (*_CELLS, "Bidirectional", "TimeDistributed") and self.version >= _MASKS_END_EARLY:
            self.mask_goes_on = False

    def _begin_mask(self, name: str, **arguments: Any) -> None:
        require(not self.mask, f"{name!r} makes a second mask, and only one can be imported")
        self.mask, self.mask_goes_on = arguments, True
        self.masked = range(len(self.layers), 0)

    def _add_recurrent(self, kind: str, config: Record, arrays: Iterator[Array]) -> None:
        name = config["name"]
        if kind == "Bidirectional":
            require(config["merge_mode"], f"{name!r} has merge_mode=None, and so two outputs")
            forward_kind, forward = _checked(config["layer"])
            backward_kind, backward = _checked(config.get("backward_layer") or config["layer"])
            a = self._recurrent(f"{name}/forward", forward_kind, forward, arrays)
            b = self._recurrent(f"{name}/backward", backward_kind, backward, arrays)
            cell = Bidirectional(a.cell, b.cell, config["merge_mode"], final=not forward["return_sequences"])
            layer = Link(name, cell, numbered([a.names, b.names]), a.n_in, cell.n_out)
            config = forward | {"zero_output_for_mask": forward["return_sequences"]}
        else:
            layer = self._recurrent(name, kind, config, arrays)
        require(not config["go_backwards"], f"{name!r} has go_backwards=True, which cannot be imported")
        self.layers.append(layer)
        self.last = not config["return_sequences"]
        if self.mask_goes_on:
            self.masked = range(self.masked.start, len(self.layers))
            self.mask["repeat"] = not config.get("zero_output_for_mask")

    def _recurrent(self, name: str, kind: str, config: Record, arrays: Iterator[Array]) -> Link:
        require(kind in _CELLS, f"{name!r} is a {kind}, and not recurrent")
        N, bias, reset_after = config["units"], config["use_bias"], config.get("reset_after", False)
        f = self._activation(config, "activation")
        gate = "" if kind == "SimpleRNN" else self._activation(config, "recurrent_activation")
        usual = (f, gate) == ("tanh", "sigmoid")
        cell: Any
        if kind == "SimpleRNN":
            cell, blocks = (Elman if f in ACTIVATIONS else KerasRNN)(N, f, bias=bias), [0]
        elif kind == "LSTM":
            cell, blocks = LSTM(N, bias=bias) if usual else KerasLSTM(N, f, gate, bias=bias), [0, 1, 2, 3]
        elif usual and reset_after:
            cell, blocks = GRU(N, bias=bias), [1, 0, 2]
        else:
            cell, blocks = KerasGRU(N, f, gate, bias=bias, reset_after=reset_after), [1, 0, 2]
        rows = np.concatenate([np.arange(N) + N * block for block in blocks])
        p = {"W_ih": _next(arrays, name, None, len(rows)).T, "W_hh": _next(arrays, name, N, len(rows)).T}
        if bias and reset_after:
            p["b_ih"], p["b_hh"] = _next(arrays, name, 2, len(rows))
        elif bias:
            p["b_ih"] = _next(arrays, name, len(rows))
            p["b_hh"] = np.zeros_like(p["b_ih"])
        return Link(name, cell, self._kept(name, **{ours: p[ours][rows] for ours in p}), p["W_ih"].shape[1], N)

    def _norm(self, kind: str, config: Record, arrays: Iterator[Array], n_axes: int) -> Link:
        name, axis = config["name"], config["axis"]
        of_neurons = np.ravel(axis).tolist() in ([-1], [n_axes - 1])
        require(of_neurons, f"{name!r} has axis={axis}, and only the last axis can be normalised here")
        p = {ours: _next(arrays, name, None) for ours, key in (("gain", "scale"), ("b", "center")) if config[key]}
        statistics = [_next(arrays, name, None) for _ in range(2 if kind == "BatchNormalization" else 0)]
        require(p or statistics, f"{name!r} has center=False and scale=False, which cannot be imported")
        like = [*p.values(), *statistics][0]
        names = self._kept(name, **{"gain": np.ones_like(like), "b": np.zeros_like(like)} | p)
        return Link(name, Norm(len(like), config["epsilon"], *statistics), names, len(like), len(like))

    def _shape(self, config: Record) -> tuple[int, ...]:
        """Of each answer. The Reshape of a whole sequence must keep its steps apart."""
        width = next((layer.n_out for layer in reversed(self.layers) if layer.n_out), 0)
        shape = config["target_shape"] if self.last else config["target_shape"][1:]
        if self.last:
            shape = [width // -math.prod(shape) if size == -1 else size for size in shape]
        fits = shape and math.prod(shape) == width and min(shape) > 0
        require(fits, f"{config['name']!r} has target_shape={config['target_shape']}, which is not one answer's")
        return tuple(shape)

    def _activation(self, config: Record, option: str) -> str:
        name = config[option]
        if name == "hard_sigmoid":
            return name if self.version >= (3, 0) else "hard_sigmoid_keras2"
        known = isinstance(name, str) and name in _OUR_NAMES
        require(known, f"{config['name']!r} has the {option} {name!r}, which cannot be imported")
        return _OUR_NAMES[name]

    def _kept(self, label: str, **arrays: Array) -> dict[str, str]:
        self.arrays |= {f"{label}/{ours}": np.ascontiguousarray(array) for ours, array in arrays.items()}
        return {ours: f"{label}/{ours}" for ours in arrays}


def _next(arrays: Iterator[Array], name: str, *shape: int | None) -> Array:
    """A layer's next array. None in `shape` stands for any length."""
    array = next(arrays, None)
    if array is None:
        raise InputError(f"it lacks arrays of {name!r}; a model that is saved before it is built has none")
    fits = array.ndim == len(shape) and all(needed in (None, size) for needed, size in zip(shape, array.shape))
    require(fits, f"an array of {name!r} has shape {array.shape}, which does not fit the layer's options")
    return array


def _checked(record: Record) -> tuple[str, Record]:
    """A layer's class and options. An option that we do not know must be off, as quantization_config=None is."""
    kind, config = record["class_name"], record["config"]
    name = config["name"]
    require(kind != "Lambda", f"{name!r} is a Lambda layer, whose code is never run here")
    known = (kind in _HONOURED or kind in _IDLE_LAYERS) and record.get("module", "keras").startswith(("keras", "tf_k"))
    require(known, f"{name!r} is a {kind} layer, which cannot be imported; these can: {', '.join(_HONOURED)}, Dropout")
    for option, value in config.items():
        if option == "dtype":
            value = value["config"]["name"] if isinstance(value, dict) else value
            whole = "|u?int\\d+" if kind in ("InputLayer", "Embedding") else ""
            harmless: object = re.fullmatch(rf"None|(mixed_)?b?float\d+{whole}", str(value))
        else:
            harmless = option in _HONOURED.get(kind, "").split() or _IDLE_OPTIONS.fullmatch(option) or not value
        require(harmless, f"{name!r} has {option}={value!r}, which cannot be imported")
    return kind, config


def _chain(model: Record) -> list[Record]:
    """The layers of a Sequential model, or of a Functional one in which each reads only the one before it."""
    kind, config = model["class_name"], model["config"]
    if kind == "Sequential":
        return config if isinstance(config, list) else config["layers"]  # a bare list up to Keras 2.2
    require(kind in ("Functional", "Model"), f"it is a subclass of Model, {kind}, whose architecture is in its code")
    records = [record for record in config["layers"] if record["class_name"] not in _MASK_OPERATIONS]
    calls = {record["name"]: _call(record) for record in config["layers"][1:]}
    masks = [None]
    for before, record in pairwise(records):
        name, options = record["name"], record["config"]
        arguments, keywords = calls[name]
        require(arguments == [before["name"]], f"it is not one chain: {name!r} reads {arguments}")
        for keyword, value in keywords.items():
            idle = value in masks if keyword == "mask" else not value
            require(idle, f"{name!r} is called with {keyword}={value!r}, which cannot be imported")
        if options.get("mask_zero") or "mask_value" in options:
            masks += [key for key, call in calls.items() if call[0] == [*arguments, options.get("mask_value", 0)]]
            masks += [key for key, call in calls.items() if call[0] == masks[-1:]]
    outputs = np.reshape(config["output_layers"], (-1, 3))[:, 0].tolist()
    require(outputs == [records[-1]["name"]], f"it is not one chain: its outputs are {outputs}")
    return records


def _call(record: Record) -> tuple[list, dict]:
    """The arguments with which a layer is called. The name of a layer stands for its output."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return [plain(entry) for entry in value]
        return value["config"]["keras_history"][0] if isinstance(value, dict) else value

    nodes = record["inbound_nodes"]
    require(len(nodes) == 1, f"it is not one chain: {record['name']!r} is called {len(nodes)} times")
    if isinstance(nodes[0], list):  # Keras 2 lists a layer, two numbers and the keywords for each argument
        return [argument[0] for argument in nodes[0]], dict(*nodes[0][0][3:])
    return plain(nodes[0]["args"]), {keyword: plain(value) for keyword, value in nodes[0]["kwargs"].items()}
