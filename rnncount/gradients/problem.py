"""Every way of calling the checker, reduced to one: a loss of one flat vector, and a claimed gradient like it."""

import copy
import inspect
import itertools
import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, real_array
from rnncount.core.errors import require
from rnncount.gradients import trees
from rnncount.gradients.diagnosis import listed_entries
from rnncount.gradients.differences import EPSILON, Evaluate
from rnncount.gradients.trees import Path

_REPEATABLE = 4 * EPSILON  # threads may add up the same loss in another order
# How to read a layer's result: whether its second part is a cache, and whether `vjp` takes that.
_ALL_OUTPUTS, _WITH_CACHE, _CACHE_UNUSED = (False, False), (True, True), (True, False)


class OutOfTime(BaseException):
    """Raised in place of a call of the loss, once `max_seconds` have passed."""


class Arguments:
    """The caller's parameters: handed to their functions as float64 copies, or changed in place and restored."""

    def __init__(self, params: Any, in_place: bool) -> None:
        self.params = params
        self.in_place = in_place
        self.leaves = dict(trees.leaves(params))
        arrays = {path: leaf for path, leaf in self.leaves.items() if isinstance(leaf, np.ndarray)}
        self.saved = {path: x.copy() for path, x in arrays.items() if x.dtype.kind == "f" and x.flags.writeable}

        # Integers beside floats are labels or sizes, until a gradient says otherwise.
        kinds = {path: np.asarray(leaf).dtype.kind for path, leaf in self.leaves.items()}
        floats = [path for path, kind in kinds.items() if kind == "f"]
        self.vary(floats or [path for path, kind in kinds.items() if kind in "iu"])

    def vary(self, paths: list[Path]) -> None:
        """Join these leaves into the vector `x`. The others reach the caller's functions as they are."""
        arrays = {path: real_array(trees.subscripted("params", path), self.leaves[path]) for path in paths}
        self.shapes = {path: array.shape for path, array in arrays.items()}
        edges = np.cumsum([0, *(array.size for array in arrays.values())])
        self.places = dict(zip(paths, map(slice, edges, edges[1:])))
        self.x = self.joined(arrays)

    def require_usable(self) -> None:
        for path, x in self.split(self.x).items():
            name = trees.subscripted("params", path)
            require(not np.isnan(x).any(), f"{name} holds NaN")
            require(path in self.saved or not self.in_place, f"in_place needs {name} to be a writeable array of floats")
        require(np.isfinite(self.x).any(), "params holds nothing to check")

    def joined(self, arrays: Mapping[Path, Array]) -> Array:
        return np.concatenate([np.empty(0), *(arrays[path].ravel() for path in self.places)], dtype=np.float64)

    def split(self, vector: Array) -> dict[Path, Array]:
        return {path: vector[place].reshape(self.shapes[path]) for path, place in self.places.items()}

    def call(self, function: Callable, x: Array | None = None, *more: Any) -> Any:
        """`function` at `x`, which it may write to; by default at a copy of the point of the check."""
        if self.in_place:
            first = () if _takes_only(function, len(more)) else (self.params,)
            return self.while_changed(x, lambda: function(*first, *more))
        new = self.split(self.x.copy() if x is None else x)
        for path, leaf in self.leaves.items():
            if path not in new:
                new[path] = leaf.copy() if isinstance(leaf, np.ndarray) else leaf
            elif not isinstance(leaf, np.ndarray):
                new[path] = new[path][()]  # a plain number stays a number
        return function(trees.rebuild(self.params, new), *more)

    def while_changed(self, x: Array | None, action: Callable[[], Any]) -> Any:
        """Run `action` with the caller's own arrays moved to `x`, and restore them whatever happens."""
        try:
            if x is not None:
                for path, moved in self.split(x != self.x).items():
                    if moved.any():  # an entry that stays must not undo the move of one that shares its memory
                        np.copyto(self.leaves[path], self.split(x)[path], where=moved)
            return copy.deepcopy(action())  # the result may be a view of what is about to be restored
        finally:
            self.restore()

    def restore(self) -> None:
        for path, saved in self.saved.items():
            self.leaves[path][...] = saved

    def sharing_memory(self) -> list[tuple[Path, Path]]:
        pairs = itertools.combinations(self.saved if self.in_place else (), 2)
        return [(a, b) for a, b in pairs if np.shares_memory(self.leaves[a], self.leaves[b])]

    def totals(self, grads: dict[Path, Array]) -> dict[Path, Array]:
        """Arrays that share memory move together, so their gradients add up, unless each is the total already."""

        def add_up() -> dict[Path, Array]:
            own = {path: self.leaves[path] for path in grads}
            for path, array in own.items():
                array[...] = grads[path]
            if all(np.allclose(array, grads[path], atol=0) for path, array in own.items()):
                return grads
            for array in own.values():
                array[...] = 0
            for path, array in own.items():
                array += grads[path]
            return own

        return self.while_changed(None, add_up) if self.sharing_memory() else grads


class Problem:
    """At the point `x`, the loss is `centre` and the claimed gradient is `g`."""

    def __init__(
        self, loss_fn: Callable, arguments: Arguments, grads: Any, vjp: Any, gates_fn: Any, rng: np.random.Generator
    ) -> None:
        self.loss_fn = loss_fn
        self.arguments = arguments
        self.grads = grads
        self.vjp = vjp
        self.gates_fn = gates_fn
        self.can_recompute = grads is None or callable(grads)
        self.returns_pair = grads is None and vjp is None  # (value, gradient), or a layer's (output, cache)
        self.takes_cache = False
        self.upstream: dict[Path, Array] = {}  # with `vjp`, the loss is the sum of upstream × output
        self.loss_precision = EPSILON
        self.deadline = math.inf

        if vjp is not None:
            self._choose_upstream(rng)
        self.arguments.vary([*self._claimed()])  # integers may become floats by this
        claimed = self._claimed()
        self.arguments.vary([*claimed])
        self.arguments.require_usable()
        self._settle(self.arguments.x, claimed)
        self.precision = np.empty_like(self.x)  # of each entry's gradient
        for path, g in claimed.items():
            from_copies = self.can_recompute and not arguments.in_place
            source = EPSILON if from_copies else _precision(self.arguments.leaves[path])
            self.precision[self.arguments.places[path]] = max(_precision(g), source)
        require(math.isfinite(self.centre), f"the loss is {self.centre} at the given params")
        self.require_repeatable()

    def moved(self, entries: Array | slice, shift: Array) -> Array:
        x = self.x.copy()
        x[entries] += shift
        return x

    def loss(self, x: Array) -> float:
        """NaN if `x` lies outside the function's domain. The function may write to `x`."""
        if time.monotonic() > self.deadline:
            raise OutOfTime
        try:
            return self._value(self.arguments.call(self.loss_fn, x))
        except (ValueError, ArithmeticError, AssertionError):
            return math.nan

    def at(self, x: Array) -> "Problem":
        """The same problem at another point, where the gradient is computed afresh."""
        return copy.copy(self)._settle(x, self._claimed(x))

    def _settle(self, x: Array, claimed: dict[Path, Array]) -> "Problem":
        self.x = x
        self.g = self.arguments.joined(self.arguments.totals(claimed))
        self.centre = self._value(self.arguments.call(self.loss_fn, x.copy()))
        self.gates = self._gates(x.copy())
        return self

    def along(self, entries: Array | slice, direction: Array) -> Evaluate:
        def evaluate(distance: float) -> tuple[float, bool]:
            loss = self.loss(self.moved(entries, distance * direction))
            if self.gates_fn is None or not math.isfinite(loss):
                return loss, False
            gates = self._gates(self.moved(entries, distance * direction))
            return loss, len(gates) != len(self.gates) or not all(map(np.array_equal, gates, self.gates))

        return evaluate

    def require_repeatable(self) -> None:
        again = self._value(self.arguments.call(self.loss_fn))
        require(
            abs(again - self.centre) <= _REPEATABLE * abs(self.centre),
            f"the loss changes between calls with the same params ({self.centre!r}, then {again!r}); "
            "freeze its noise, dropout or other state",
        )

    def _choose_upstream(self, rng: np.random.Generator) -> None:
        """A pair is two outputs, or an output and a cache. Take the first reading in which `vjp` runs and is linear."""
        result = self.arguments.call(self.loss_fn)
        readings = [_ALL_OUTPUTS, _WITH_CACHE, _CACHE_UNUSED] if _is_pair(result) else []
        with suppress(ValueError):  # a built-in has no signature
            if readings and "cache" in str(inspect.signature(self.vjp)):
                readings = [_WITH_CACHE, _ALL_OUTPUTS]
        is_linear = {}
        for reading in readings:
            with suppress(Exception):  # a function that is handed the wrong things may fail in any way
                self._read_as(reading, result, rng)
                once = self._claimed()
                self.upstream = {path: -2 * upstream for path, upstream in self.upstream.items()}
                is_linear[reading] = all(np.allclose(g, -2 * once[path]) for path, g in self._claimed().items())
        best = max(is_linear, key=is_linear.__getitem__, default=readings[0] if readings else _ALL_OUTPUTS)
        self._read_as(best, result, rng)

    def _read_as(self, reading: tuple[bool, bool], result: Any, rng: np.random.Generator) -> None:
        self.returns_pair, self.takes_cache = reading
        self.upstream = {path: _random_upstream(path, y, rng) for path, y in trees.leaves(self._output(result))}

    def _claimed(self, x: Array | None = None) -> dict[Path, Array]:
        grads = self._nest_of_gradients(x)
        require(grads is not None, "the gradient is None; does its function return it?")
        found = trees.matching_leaves(self.arguments.params, grads)
        return {path: _dense(path, g, np.shape(self.arguments.leaves[path])) for path, g in found if g is not None}

    def _nest_of_gradients(self, x: Array | None = None) -> Any:
        if not self.can_recompute:
            return self.grads
        result = self.arguments.call(self.loss_fn, copy.copy(x))  # a backward pass may need what it leaves behind
        if self.grads is not None:
            return self.arguments.call(self.grads, copy.copy(x))
        if self.vjp is None:
            require(_is_pair(result), "with no grads and no vjp, loss_fn must return (value, gradient)")
            return result[1]
        upstream = trees.rebuild(self._output(result), copy.deepcopy(self.upstream))
        if self.takes_cache:
            return self.arguments.call(lambda _: self.vjp(upstream, result[1]), copy.copy(x))
        return self.arguments.call(self.vjp, copy.copy(x), upstream)

    def _output(self, result: Any) -> Any:
        return result[0] if self.returns_pair else result

    def _value(self, result: Any) -> float:
        output = self._output(result)
        if self.upstream:
            pairs = [(self._real(y), self.upstream[path]) for path, y in trees.leaves(output)]
            return sum(float(np.sum(y[upstream != 0] * upstream[upstream != 0])) for y, upstream in pairs)
        require(
            not isinstance(output, tuple),
            "loss_fn must return the loss alone, not a tuple; leave out grads if it returns (value, gradient)",
        )
        loss = self._real(output)
        require(
            loss.size == 1,
            f"loss_fn must return one number, not an array of shape {loss.shape}; for a layer, give its vjp",
        )
        return float(loss.item())

    def _real(self, result: Any) -> Array:
        array = real_array("the result of loss_fn", result)
        self.loss_precision = max(self.loss_precision, _precision(array))
        return array

    def _gates(self, x: Array) -> list[Array]:
        nest = self.arguments.call(self.gates_fn, x) if self.gates_fn else {}
        return [np.array(gate) for _, gate in trees.leaves(nest)]


def _takes_only(function: Callable, n_arguments: int) -> bool:
    """A function that reads the caller's own arrays need not take them as an argument."""
    try:
        inspect.signature(function).bind(*range(n_arguments + 1))
    except (TypeError, ValueError) as error:  # ValueError: a built-in with no signature
        return isinstance(error, TypeError)
    return False


def _is_pair(result: Any) -> bool:
    return isinstance(result, tuple | list) and len(result) == 2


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
    hint = ": it looks transposed" if g.shape == shape[::-1] else ""
    require(g.shape == shape, f"{name} has shape {g.shape}, but the parameter has shape {shape}{hint}")
    return g


def _random_upstream(path: Path, output: Any, rng: np.random.Generator) -> Array:
    """Weights of both signs, none of them small. Masked outputs, at −inf, get none."""
    name = trees.subscripted("the layer's output", path)
    y = real_array(name, output)
    require(not np.isnan(y).any(), f"{name} is NaN at {listed_entries(np.isnan(y))}, with the given params")
    signs = rng.permutation(np.resize([-1.0, 1.0], y.size)).reshape(y.shape)
    return np.where(np.isinf(y), 0.0, signs * rng.uniform(0.5, 1.5, y.shape))
