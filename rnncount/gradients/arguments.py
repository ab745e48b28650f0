"""The caller's parameters: handed to their functions as float64 copies, or changed in place and restored."""

import copy
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, real_array
from rnncount.core.errors import require
from rnncount.gradients import trees
from rnncount.gradients.trees import Path

Moves = dict[Path, Array]  # new values for some of the arrays


class Arguments:
    def __init__(self, params: Any, in_place: bool) -> None:
        self.params = params
        self.in_place = in_place
        self.leaves = dict(trees.leaves(params))
        self.saved = {path: leaf.copy() for path, leaf in self.leaves.items() if _can_be_changed(leaf)}

        # Integers beside floats are labels or sizes, until a gradient says otherwise.
        kinds = {path: np.asarray(leaf).dtype.kind for path, leaf in self.leaves.items()}
        floats = [path for path, kind in kinds.items() if kind == "f"]
        integers = [path for path, kind in kinds.items() if kind in "iu"]
        self.point = {path: np.array(self.leaves[path], np.float64, order="C") for path in floats or integers}

    def vary(self, paths: list[Path]) -> None:
        """Make these leaves the point of the check. The others reach the caller's functions as they are."""
        self.point = {}
        for path in paths:
            name = trees.subscripted("params", path)
            x = real_array(name, self.leaves[path]).astype(np.float64, order="C")
            require(not np.isnan(x).any(), f"{name} holds NaN")
            require(path in self.saved or not self.in_place, f"in_place needs {name} to be a writeable array of floats")
            self.point[path] = x
        require(any(np.isfinite(x).any() for x in self.point.values()), "params holds nothing to check")

    def call(self, function: Callable, moves: Moves, *more: Any) -> Any:
        """`function` at the point, with some arrays moved. It cannot disturb the check by writing to its argument."""
        if not self.in_place:
            with np.errstate(all="ignore"):
                return function(self._copies(moves), *more)
        first = () if _takes_only(function, len(more)) else (self.params,)
        return self.while_changed(moves, lambda: function(*first, *more))

    def while_changed(self, moves: Moves, action: Callable[[], Any]) -> Any:
        """Run `action` with the caller's own arrays moved, and restore them whatever happens."""
        try:
            with np.errstate(all="ignore"):
                for path, x in moves.items():
                    self.leaves[path][...] = x
                return copy.deepcopy(action())  # the result may be a view of what is about to be restored
        finally:
            for path, x in self.saved.items():
                self.leaves[path][...] = x

    def _copies(self, moves: Moves) -> Any:
        new = {}
        for path, leaf in self.leaves.items():
            if path in self.point:
                x = np.array(moves.get(path, self.point[path]))
                new[path] = x if isinstance(leaf, np.ndarray) else x[()]  # a plain number stays a number
            else:
                new[path] = leaf.copy() if isinstance(leaf, np.ndarray) else leaf
        return trees.rebuild(self.params, new)


def _can_be_changed(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f" and leaf.flags.writeable


def _takes_only(function: Callable, n_arguments: int) -> bool:
    """A function that reads the caller's own arrays need not take them as an argument."""
    try:
        inspect.signature(function).bind(*range(n_arguments + 1))
    except TypeError:
        return True
    except ValueError:  # a built-in with no signature
        pass
    return False
