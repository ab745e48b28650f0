"""Finding PyTorch's modules among the names of a state dict, and the order in which they run.

That order is in the model's `forward`, which no file holds. So the user is asked, unless there is only one reading.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from rnncount.core.errors import InputError, require
from rnncount.rnn.cells import GRU, LSTM, Bidirectional, Elman, Embedding, Norm
from rnncount.rnn.foreign.chain import ANSWERS, LINEAR, Link, numbered, require_fit
from rnncount.rnn.foreign.weights import Weights, listed

ARRAYS = {"weight_ih": "W_ih", "weight_hh": "W_hh", "bias_ih": "b_ih", "bias_hh": "b_hh"}  # their names, and ours
NONLINEARITIES = ("tanh", "relu")  # of an nn.RNN
FINAL = "h_n"  # in `layers`: what follows reads the final state, and not every step's output
ACTIVATIONS = {
    "ReLU": "relu", "Tanh": "tanh", "Sigmoid": "sigmoid", "Softplus": "softplus", "SiLU": "silu", "GELU": "gelu",
    "ELU": "elu", "SELU": "selu", "LeakyReLU": "leaky_relu", "Hardsigmoid": "hard_sigmoid", "Softmax": "softmax",
}  # fmt: skip
_USUAL = {"negative_slope": 0.01, "alpha": 1, "beta": 1, "approximate": "none", "max_norm": None}
_OWN_NAME = re.compile(
    r"(.*?)((?:weight|bias)(?:_(?:ih|hh|hr)(?:_l\d+)?(?:_reverse)?)?|running_mean|running_var|num_batches_tracked)",
    re.DOTALL,
)
_READOUT = re.compile(r"(fc|lin|linear|dense)\d*|.*(out|head|decod|classif|regress|final|predict).*|[hr]2[oy]", re.I)
_MOST_TO_ORDER = 6  # modules, whose 720 orders can all be tried


@dataclass
class Module:
    """The arrays that share a prefix, and what a whole pickled model records of them."""

    name: str
    prefix: str
    weights: Weights
    names: dict[str, str] = field(default_factory=dict)  # what follows the prefix, and the array to take for it

    @property
    def record(self) -> dict[str, Any]:
        return self.weights.modules.get(self.name, {})

    @property
    def is_recurrent(self) -> bool:
        return any(re.search("_(ih|hh|hr)", name) for name in self.names)

    def shape(self, name: str, n_axes: int) -> tuple[int, ...]:
        require(name in self.names, f"{self.prefix}{name} is missing")
        shape = self.weights[self.names[name]].shape
        require(len(shape) == n_axes and all(shape), f"{self.prefix}{name} has shape {shape}, which fits no layer here")
        return shape

    def taken(self, **shapes: tuple[int, ...]) -> list[str]:
        """The file's names for these arrays, once they are seen to have these shapes."""
        for name, needed in shapes.items():
            shape = self.shape(name, len(needed))
            require(shape == needed, f"{self.prefix}{name} has shape {shape}, but the arrays beside it need {needed}")
        return [self.names[name] for name in shapes]

    def layers(self, kind: str, activation: str | None) -> list[Link]:
        """`kind` is PyTorch's class, if the user or the file gives it."""
        stem = re.compile(
            re.escape(self.prefix) + r"(weight|bias)_\w*(?<!_raw)|" + re.escape(self.prefix) + "parametri.*"
        )
        others = [name for name in self.weights if stem.fullmatch(name) and not _OWN_NAME.fullmatch(name)]
        require(not others, f"{self.name!r} computes its weights from {listed(others)}; have PyTorch make them plain")
        _require_usual(self.name, self.record)
        if self.is_recurrent:
            return self._recurrent(activation)
        if "weight" in self.names and self.weights[self.names["weight"]].ndim == 1:
            require(kind in ("", "LayerNorm", "BatchNorm1d"), f"{self.name!r} is a {kind}, which cannot be imported")
            return [self._norm()]
        require(kind in ("", "Embedding", "Linear"), f"{self.name!r} is a {kind}, which cannot be imported")
        rows, columns = self.shape("weight", 2)
        if kind == "Embedding":
            require("bias" not in self.names, f"{self.name!r} has a bias, and so is no Embedding")
            return [Link(self.name, Embedding(columns), {"table": self.names["weight"]}, rows, columns)]
        bias = {"bias": (rows,)} if "bias" in self.names else {}
        return [Link(self.name, LINEAR, dict(zip("Wb", self.taken(weight=(rows, columns), **bias))), columns, rows)]

    def _norm(self) -> Link:
        (N,) = shape = self.shape("weight", 1)
        statistics = self.taken(running_mean=shape, running_var=shape) if "running_mean" in self.names else []
        cell = Norm(N, self.record.get("eps", 1e-5), *(self.weights[name] for name in statistics))
        return Link(self.name, cell, dict(zip(("gain", "b"), self.taken(weight=shape, bias=shape))), N, N)

    def _recurrent(self, activation: str | None) -> list[Link]:
        """nn.GRU numbers its layers, as in weight_hh_l0, and nn.GRUCell does not."""
        for name, whole in self.names.items():
            require("_hr" not in name, f"{whole} is the projection of an LSTM with proj_size, which no cell here has")
        n_layers = len({match[0] for name in self.names if (match := re.search(r"_l\d+", name))})
        layers = []
        for suffix in [f"_l{k}" for k in range(n_layers)] or [""]:
            layer = self._one_way(suffix, activation)
            if any(name.endswith("_reverse") for name in self.names):
                backward = self._one_way(f"{suffix}_reverse", activation)
                cell = Bidirectional(layer.cell, backward.cell)
                layer = Link(self.name, cell, numbered([layer.names, backward.names]), layer.n_in, cell.n_out)
            layers.append(layer)
        others = [name for name in self.names.values() if all(name not in layer.names.values() for layer in layers)]
        require(not others, f"no recurrent layer has such arrays as {listed(others)}")
        return layers

    def _one_way(self, suffix: str, activation: str | None) -> Link:
        rows, N = self.shape(f"weight_hh{suffix}", 2)
        fits = rows in (N, 3 * N, 4 * N)  # a block of rows for each gate
        require(fits, f"{self.prefix}weight_hh{suffix} has shape {(rows, N)}, which is that of no RNN, GRU or LSTM")
        _, n_in = self.shape(f"weight_ih{suffix}", 2)
        bias = f"bias_ih{suffix}" in self.names or f"bias_hh{suffix}" in self.names
        shapes = [(rows, n_in), (rows, N), (rows,), (rows,)][: 4 if bias else 2]
        names = self.taken(**{theirs + suffix: shape for theirs, shape in zip(ARRAYS, shapes)})
        cell: Any = (GRU if rows == 3 * N else LSTM)(N, bias=bias)
        if rows == N:
            cell = Elman(N, self.record.get("nonlinearity", activation or "tanh"), bias=bias)
        return Link(self.name, cell, dict(zip(ARRAYS.values(), names)), n_in, N)


class Modules:
    def __init__(self, weights: Weights, activation: str | None) -> None:
        self.weights, self.activation = weights, activation
        self.modules: dict[str, Module] = {}
        for whole in sorted(weights, key=lambda name: name.endswith("_raw")):
            # Weight dropout keeps the weights in NAME_raw, and a copy with some dropped in NAME, or in module.NAME.
            if match := _OWN_NAME.fullmatch(whole.removesuffix("_raw")):
                prefix, own = match.groups()
                if whole.endswith("_raw") and f"{prefix}module" in self.modules:
                    prefix += "module."
                name = prefix.removesuffix(".")
                module = self.modules.setdefault(name, Module(name, prefix, weights))
                require(module.prefix == prefix, f"two prefixes differ only by a dot: {module.prefix}, {prefix}")
                module.names[own] = whole
        self.recurrent = [name for name, module in self.modules.items() if module.is_recurrent]
        no_rnn = "no array is named like weight_hh_l0 or weight_hh, so there is no nn.RNN, GRU or LSTM"
        require(self.recurrent, f"{no_rnn} in {listed(weights)}")
        self.left_over = [name for name in weights if not _OWN_NAME.fullmatch(name.removesuffix("_raw"))]
        parents = {name[:end] for name in [*weights, *weights.modules] for end in range(len(name)) if name[end] == "."}
        self.bare = [name for name in weights.modules if name and name not in parents]  # modules without arrays
        for name in self.modules:  # a gap in the numbers of an nn.Sequential is one too, even if none is listed
            if match := re.fullmatch(r"(.*\.)?([1-9]\d*)", name):
                before = f"{match[1] or ''}{int(match[2]) - 1}"
                if before not in {*parents, *self.bare}:
                    self.bare.append(before)

    def chain(self, steps: Sequence[str]) -> list[Link]:
        """The layers for the user's list of modules and activations."""
        require(isinstance(steps, list | tuple), f"layers must be a list of names, not {steps!r}")
        layers: list[Link] = []
        for k, step in enumerate(steps):
            name, _, kind = str(step).partition(":")
            if name in self.modules:
                require(step not in steps[:k], f"{name!r} is named twice, but its weights cannot be shared here")
                layers += self.modules[name].layers(kind or self._kind(name, steps[k + 1 :], layers), self.activation)
            elif step == FINAL:
                after = k and steps[k - 1] in self.recurrent and not set(steps[k:]) & set(self.recurrent)
                require(after, f"{FINAL!r} must come directly after the last recurrent module")
                if isinstance(both := layers[-1].cell, Bidirectional):
                    both.final = True
            elif not (step in self.bare and self._is_idle(step)):
                activation = self._activation(step)
                choices = f"{listed(map(repr, self.modules))}, and the activations {', '.join(ACTIVATIONS.values())}"
                require(activation, f"there is no layer {step!r} that can be imported; there are {choices}")
                _require_usual(step, self.weights.modules.get(step, {}))
                layers.append(Link(step, activation))
        require(set(steps) & set(self.recurrent), "none of the layers that are named is recurrent")
        require(not any("table" in layer.names for layer in layers[1:]), "an Embedding can only come first")
        require_fit(layers)
        return layers

    def _kind(self, name: str, later: Sequence[str], earlier: list[Link]) -> str:
        """A first matrix without a bias is an Embedding or a Linear, and the next layer's width may say which."""
        module = self.modules[name]
        if "class" in module.record or earlier or list(module.names) != ["weight"]:
            return module.record.get("class", "")
        rows, columns = module.shape("weight", 2)
        require(rows != columns, f"{name}.weight is square, so write '{name}:Embedding' or '{name}:Linear' in layers")
        takers = [self.modules[step].layers("", None)[0] for step in later if step in self.modules]
        return "Linear" if takers and takers[0].n_in == rows else "Embedding"

    def _activation(self, name: str) -> str | None:
        """That of a module without arrays, by its class if the file records it, or else by a name such as relu2."""
        if kind := self.weights.modules.get(name, {}).get("class"):
            return ACTIVATIONS.get(kind)
        word = re.sub(r"^.*\.|_?\d+$", "", name).lower() if name in self.bare else name
        return word if word in ACTIVATIONS.values() else None

    def _is_idle(self, name: str) -> bool:
        kind = self.weights.modules.get(name, {}).get("class", name.rpartition(".")[2])
        return bool(re.search("drop|identity|loss|criterion", kind, re.I))

    def unknown(self) -> list[str]:
        """The modules without arrays that may act on the answer, and are not known to be one of our activations."""
        names = [name for name in self.bare if not (self._is_idle(name) or self._activation(name))]
        return [f"{name} ({self.weights.modules.get(name, {}).get('class', 'of no recorded class')})" for name in names]

    def need_activation(self, steps: Sequence[str]) -> bool:
        unsaid = [name for name in self.recurrent if name in steps and "nonlinearity" not in self.modules[name].record]
        return any("Elman" in repr(self.chain([name])[0].cell) for name in unsaid)

    def orders(self) -> Iterator[list[str]]:
        """Those in which all the modules form a chain. The first to be tried is that in which they were made."""
        names = list(self.modules)
        for first, *rest in itertools.permutations(names) if len(names) <= _MOST_TO_ORDER else [names]:
            for spelt in (first, f"{first}:Embedding", f"{first}:Linear"):
                try:
                    self.chain([spelt, *rest])
                except InputError:
                    continue
                yield [spelt, *rest]
                if spelt == first:
                    break

    def doubt(self, orders: list[list[str]]) -> str | None:
        """Why the first of these orders is not the only reading, if it is not."""
        order = orders[0]
        if acting := [name for name in self.bare if not self._is_idle(name)]:
            return f"it lists modules without arrays, {listed(acting)}, but not where they act"
        layers = self.chain(order)
        plain = [layer for layer in layers if layer.label not in self.recurrent and "table" not in layer.names]
        readout = plain == layers[-1:] and plain[0].cell == LINEAR
        if plain and not readout:
            return "it does not say what acts between its layers"
        widths = [self.modules[name].layers("", None)[0].n_in for name in self.recurrent]
        if len(set(widths)) < len(widths) or len({re.sub(r"\d+", "", name) for name in self.recurrent}) > 1:
            return f"it does not say whether {listed(self.recurrent)} are stacked, or are joined in another way"
        if readout and isinstance(layers[-2].cell, Bidirectional):
            return f"it does not say whether {order[-1]} reads each step's output, or the final state"
        # A Linear whose shape also fits before the rest is the readout only if its place and its name both say so.
        named_so = readout and order == list(self.modules) and _READOUT.fullmatch(order[-1].rpartition(".")[2])
        if len(orders) > 1 and not named_so:
            return "its shapes fit in more than one order"
        own = [name for name in self.recurrent if "." in self.modules[name].record.get("class", "")]
        return f"{listed(own)} is of the model's own class, whose equations are in its code" if own else None

    def with_activations(self, order: list[str]) -> list[str]:
        """`order`, with each activation that the file lists: between two Linears, or else where it was made."""
        steps = list(order)
        made = list(self.weights.modules)
        linear = [layer.label for layer in self.chain(order) if layer.cell == LINEAR]
        for name in filter(self._activation, self.bare):
            gaps = [k for k in range(1, len(steps)) if steps[k - 1] in linear and steps[k] in linear]
            earlier = [k + 1 for k, step in enumerate(steps) if step in made[: made.index(name)]]
            last = self._activation(name) in ("softmax", "sigmoid") and name == made[-1]
            alone = sum(self._activation(other) not in (None, *ANSWERS) for other in self.bare) == 1  # so it is reused
            places = [len(steps)] if last else gaps[: None if alone else 1] or earlier[-1:] or [1]
            for place in reversed(places):
                steps.insert(place, name)
        return steps


def _require_usual(name: str, record: dict[str, Any]) -> None:
    for option, usual in _USUAL.items():
        require(
            record.get(option, usual) == usual, f"{name!r} has {option}={record.get(option)}, which no cell here has"
        )
