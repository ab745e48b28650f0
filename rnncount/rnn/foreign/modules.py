"""Finding PyTorch's modules among the names of a state dict, and the order in which they run."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rnncount.core.arrays import Params
from rnncount.core.errors import InputError, require
from rnncount.rnn.foreign.weights import listed

GATES = {1: "RNN", 3: "GRU", 4: "LSTM"}  # weight_hh has a block of rows for each gate
ARRAYS = {"weight_ih": "W_ih", "weight_hh": "W_hh", "bias_ih": "b_ih", "bias_hh": "b_hh"}  # their names, and ours
_NAME = re.compile(r"(.*?)((?:weight|bias)(?:_(?:ih|hh|hr)(?:_l\d+)?(?:_reverse)?)?)", re.DOTALL)
_MOST_TO_ORDER = 6  # recurrent modules, whose 720 orders can all be tried


@dataclass(frozen=True)
class ForeignLayer:
    kind: str  # PyTorch's class: Embedding, Linear, or one of GATES
    n_in: int
    n_out: int
    names: dict[str, str]  # our name for each array, and the file's


@dataclass(frozen=True)
class Module:
    """The arrays that share a prefix."""

    name: str
    prefix: str
    arrays: Params  # by what follows the prefix

    @property
    def is_recurrent(self) -> bool:
        return any("_" in name for name in self.arrays)

    @property
    def has_matrix(self) -> bool:
        return "weight" in self.arrays and self.arrays["weight"].ndim == 2

    def shape(self, name: str, n_axes: int) -> tuple[int, ...]:
        require(name in self.arrays, f"{self.prefix}{name} is missing")
        shape = self.arrays[name].shape
        proper = len(shape) == n_axes and all(shape)
        require(proper, f"{self.prefix}{name} has shape {shape}, which fits no recurrent, linear or embedding layer")
        return shape

    def require_shape(self, name: str, needed: tuple[int, ...]) -> None:
        shape = self.shape(name, len(needed))
        require(shape == needed, f"{self.prefix}{name} has shape {shape}, but the arrays beside it need {needed}")

    def as_embedding(self) -> ForeignLayer:
        require("bias" not in self.arrays, f"{self.name!r} has a bias, but only an nn.Embedding can come first")
        n_tokens, width = self.shape("weight", 2)
        return ForeignLayer("Embedding", n_tokens, width, {"table": f"{self.prefix}weight"})

    def as_linear(self) -> ForeignLayer:
        n_out, n_in = self.shape("weight", 2)
        names = {"W_out": f"{self.prefix}weight"}
        if "bias" in self.arrays:
            self.require_shape("bias", (n_out,))
            names["b_out"] = f"{self.prefix}bias"
        return ForeignLayer("Linear", n_in, n_out, names)

    def as_recurrent(self) -> list[ForeignLayer]:
        """nn.GRU numbers its layers, as in weight_hh_l0, and nn.GRUCell does not."""
        for name in self.arrays:
            whole = self.prefix + name
            require("_reverse" not in name, f"{whole} is of a bidirectional layer, and networks here only run forward")
            require("_hr" not in name, f"{whole} is the projection of an LSTM with proj_size, which no cell here has")
        n_layers = len({name.partition("_l")[2] for name in self.arrays if "_l" in name})
        layers = [self._one_layer(suffix) for suffix in [f"_l{k}" for k in range(n_layers)] or [""]]
        used = {name for layer in layers for name in layer.names.values()}
        others = [self.prefix + name for name in self.arrays if self.prefix + name not in used]
        require(not others, f"no recurrent layer has such arrays as {listed(others)}")
        return layers

    def _one_layer(self, suffix: str) -> ForeignLayer:
        rows, N = self.shape(f"weight_hh{suffix}", 2)
        fits = rows % N == 0 and rows // N in GATES
        require(fits, f"{self.prefix}weight_hh{suffix} has shape {(rows, N)}, which is that of no RNN, GRU or LSTM")
        _, n_in = self.shape(f"weight_ih{suffix}", 2)
        shapes: dict[str, tuple[int, ...]] = {"weight_ih": (rows, n_in), "weight_hh": (rows, N)}
        if f"bias_ih{suffix}" in self.arrays or f"bias_hh{suffix}" in self.arrays:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        for name, shape in shapes.items():
            self.require_shape(name + suffix, shape)
        return ForeignLayer(GATES[rows // N], n_in, N, {ARRAYS[name]: self.prefix + name + suffix for name in shapes})


def find_layers(weights: Params, chosen: Sequence[str] | None) -> list[ForeignLayer]:
    """The layers of the `chosen` modules, or else of the one order of all modules that the shapes allow."""
    modules = _modules(weights)
    require(
        any(module.is_recurrent for module in modules.values()),
        f"no array is named like weight_hh_l0 or weight_hh, so there is no nn.RNN, GRU or LSTM in {listed(weights)}",
    )
    if chosen is not None:
        require(isinstance(chosen, list | tuple), f"layers must be a list of names, not {chosen!r}")
        for name in chosen:
            known = isinstance(name, str) and name in modules
            require(known, f"there is no layer {name!r}; there are {listed(map(repr, modules))}")
        require(len(set(chosen)) == len(chosen), "a layer is named twice, but its weights cannot be shared here")
        return _layers_of([modules[name] for name in chosen])

    for module in modules.values():
        if module.is_recurrent:
            module.as_recurrent()  # a fault of its own is named before any in the order
    candidates = [module for module in modules.values() if module.is_recurrent or module.has_matrix]
    orders = list(_orders_that_fit(candidates))
    placed = {module.prefix + name for module in candidates for name in module.arrays}
    left_over = [name for name in weights if name not in placed]
    if not orders:
        shapes = (f"{name} {array.shape}" for name, array in weights.items() if re.search("weight(_ih.*)?$", name))
        names = [module.name for module in candidates]
        raise InputError(
            "these do not form one chain of an embedding, recurrent layers and a linear layer: "
            f"{listed(shapes)}. Name the layers that are meant, in order, from layers={names}"
        )
    choices = " or ".join(f"layers={[module.name for module in order]}" for order in orders[:2])
    require(not left_over, f"no layer has a place for {listed(left_over)}; to go without, pass {choices}")
    require(len(orders) == 1, f"the shapes fit in more than one order; say which is meant, such as {choices}")
    return _layers_of(orders[0])


def _modules(weights: Params) -> dict[str, Module]:
    by_prefix: dict[str, Params] = {}
    for name, array in weights.items():
        if match := _NAME.fullmatch(name):
            by_prefix.setdefault(match[1], {})[match[2]] = array
    names = {prefix: prefix.removesuffix(".") for prefix in by_prefix}
    require(len(set(names.values())) == len(names), f"two of these prefixes differ only by a dot: {listed(names)}")
    return {name: Module(name, prefix, by_prefix[prefix]) for prefix, name in names.items()}


def _layers_of(order: Sequence[Module]) -> list[ForeignLayer]:
    require(any(module.is_recurrent for module in order), "none of the layers that are named is recurrent")
    layers = []
    for module in order:
        if module.is_recurrent:
            layers += module.as_recurrent()
        elif module is order[0]:
            layers.append(module.as_embedding())
        else:
            require(module is order[-1], f"{module.name!r} is not recurrent, and so can only come first or last")
            layers.append(module.as_linear())
    for lower, upper in itertools.pairwise(layers):
        giver, taker = (next(iter(layer.names.values())) for layer in (lower, upper))
        require(lower.n_out == upper.n_in, f"{taker} takes {upper.n_in} inputs, but {giver} gives {lower.n_out}")
    return layers


def _orders_that_fit(modules: list[Module]) -> Iterator[list[Module]]:
    """The order of a state dict is no guide: it is that in which the modules were made, or that of the alphabet."""
    plain = [module for module in modules if not module.is_recurrent]
    if len(plain) > 2:
        return
    ends = [(plain[:1], plain[1:]), (plain[1:], plain[:1])] if plain else [([], [])]
    for middle in _recurrent_orders([module for module in modules if module.is_recurrent]):
        for first, last in ends:
            order = [*first, *middle, *last]
            try:
                _layers_of(order)
            except InputError:
                continue
            yield order


def _recurrent_orders(modules: list[Module]) -> list[Sequence[Module]]:
    """Names that differ only in a number, as an nn.ModuleList's do, run in that order. Others may run in any."""
    if len({re.sub(r"\d+", "#", module.name) for module in modules}) == 1:
        return [sorted(modules, key=lambda module: [int(number) for number in re.findall(r"\d+", module.name)])]
    return list(itertools.permutations(modules)) if len(modules) <= _MOST_TO_ORDER else []
