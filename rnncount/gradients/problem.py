"""Every way of calling the checker, reduced to one: a loss that is a number, and a claimed gradient for each array."""

import copy
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, real_array
from rnncount.core.errors import require
from rnncount.gradients import trees
from rnncount.gradients.arguments import Arguments, Moves
from rnncount.gradients.diagnosis import wrong_shape
from rnncount.gradients.differences import EPSILON
from rnncount.gradients.trees import Path

_OUT_OF_DOMAIN = (ValueError, ArithmeticError, AssertionError)


class Problem:
    def __init__(
        self,
        loss_fn: Callable,
        params: Any,
        grads: Any,
        vjp: Callable | None,
        gates_fn: Callable | None,
        in_place: bool,
        rng: np.random.Generator,
    ) -> None:
        self.loss_fn = loss_fn
        self.gates_fn = gates_fn
        self.returns_gradient = grads is None and vjp is None
        self.upstream: dict[Path, Array] = {}  # with `vjp`, the loss is the sum of upstream × output
        self.loss_precision = EPSILON
        self.arguments = Arguments(params, in_place)

        given = grads is not None and not callable(grads)
        if given:
            self._vary_what_has_a_gradient(grads)
            self._stack_lists_if_needed()
        else:  # a first gradient shows which integers are to be promoted
            self._vary_what_has_a_gradient(self._gradient(grads, vjp, rng))
            grads = self._gradient(grads, vjp, rng)
        claimed = self._vary_what_has_a_gradient(grads)

        self.point = self.arguments.point
        self.claimed = {path: g.astype(np.float64, order="C") for path, g in claimed.items()}
        self.precision = {path: _precision(g) for path, g in claimed.items()}
        if given or in_place:  # then the gradient was computed from the arrays as they are
            for path in claimed:
                self.precision[path] = max(self.precision[path], _precision(self.arguments.leaves[path]))
        self.centre = self._loss(self.arguments.call(loss_fn, {}))
        require(math.isfinite(self.centre), f"the loss is {self.centre} at the given params")
        self.gates = self._gates({})
        self.require_repeatable()

    def loss(self, moves: Moves) -> float:
        """The loss with some arrays moved; NaN if that leaves the function's domain."""
        try:
            return self._loss(self.arguments.call(self.loss_fn, moves))
        except _OUT_OF_DOMAIN:
            return math.nan

    def crosses_a_gate(self, moves: Moves) -> bool:
        gates = self._gates(moves)
        return len(gates) != len(self.gates) or not all(map(np.array_equal, gates, self.gates))

    def require_repeatable(self) -> None:
        again = self._loss(self.arguments.call(self.loss_fn, {}))
        require(
            abs(again - self.centre) <= 4 * EPSILON * abs(self.centre),
            f"the loss changes between calls with the same params ({self.centre!r}, then {again!r}); "
            "freeze its noise, dropout or other state",
        )

    def _gradient(self, grad_fn: Callable | None, vjp: Callable | None, rng: np.random.Generator) -> Any:
        result = self.arguments.call(self.loss_fn, {})  # first, since a backward pass may need what it leaves behind
        if vjp is not None:
            self.upstream = {path: _random_upstream(y, rng) for path, y in trees.leaves(result)}
            return self.arguments.call(vjp, {}, trees.rebuild(result, copy.deepcopy(self.upstream)))
        if grad_fn is not None:
            return self.arguments.call(grad_fn, {})
        is_pair = isinstance(result, tuple | list) and len(result) == 2
        require(is_pair, "with no grads and no vjp, loss_fn must return (value, gradient)")
        return result[1]

    def _vary_what_has_a_gradient(self, grads: Any) -> dict[Path, Array]:
        require(grads is not None, "the gradient is None; does its function return it?")
        found = {path: g for path, g in trees.matching_leaves(self.arguments.params, grads) if g is not None}
        self.arguments.vary(list(found))
        return {path: _dense(path, g, self.arguments.point[path].shape) for path, g in found.items()}

    def _stack_lists_if_needed(self) -> None:
        """In a dict, a list of equal arrays may also stand for one array, if the loss cannot take it as a list."""
        params = self.arguments.params
        if self.arguments.in_place or not isinstance(params, Mapping):
            return
        if all(len(path) == 1 for path in self.arguments.leaves):
            return
        try:
            self.arguments.call(self.loss_fn, {})
        except (TypeError, AttributeError):
            shapes = {(path[0], len(path), x.shape) for path, x in self.arguments.point.items()}
            if len(shapes) != len(params) or any(isinstance(part, Mapping) for part in params.values()):
                raise
            self.arguments = Arguments({name: np.asarray(part) for name, part in params.items()}, in_place=False)

    def _loss(self, result: Any) -> float:
        if self.upstream:
            return sum(self._weighted(y, self.upstream[path]) for path, y in trees.leaves(result))
        if self.returns_gradient:
            result = result[0]
        require(
            not isinstance(result, tuple),
            "loss_fn must return the loss alone, not a tuple; leave out grads if it returns (value, gradient)",
        )
        loss = self._real(result)
        require(
            loss.size == 1,
            f"loss_fn must return one number, not an array of shape {loss.shape}; for a layer, give its vjp",
        )
        return float(loss.item())

    def _weighted(self, output: Any, upstream: Array) -> float:
        used = upstream != 0
        with np.errstate(all="ignore"):
            return float(np.sum(self._real(output)[used] * upstream[used]))

    def _real(self, result: Any) -> Array:
        array = real_array("the result of loss_fn", result)
        self.loss_precision = max(self.loss_precision, _precision(array))
        return array

    def _gates(self, moves: Moves) -> list[Array]:
        if self.gates_fn is None:
            return []
        return [np.array(gate) for _, gate in trees.leaves(self.arguments.call(self.gates_fn, moves))]


def _precision(array: Any) -> float:
    dtype = np.asarray(array).dtype
    return max(float(np.finfo(dtype).eps), EPSILON) if dtype.kind == "f" else EPSILON


def _dense(path: Path, gradient: Any, shape: tuple[int, ...]) -> Array:
    name = trees.subscripted("grads", path)
    if hasattr(gradient, "toarray"):  # SciPy's sparse matrices, which hold a vector as a row or a column
        gradient = gradient.toarray()
        if len(shape) == 1 and 1 in gradient.shape:
            gradient = gradient.ravel()
    g = real_array(name, gradient)
    require(g.shape == shape, f"{name} {wrong_shape(g.shape, shape)}")
    return g


def _random_upstream(output: Any, rng: np.random.Generator) -> Array:
    """Weights of both signs, none of them small. Masked outputs, at −inf, get none."""
    y = real_array("the result of loss_fn", output)
    signs = rng.permutation(np.resize([-1.0, 1.0], y.size)).reshape(y.shape)
    return np.where(np.isinf(y), 0.0, signs * rng.uniform(0.5, 1.5, y.shape))
