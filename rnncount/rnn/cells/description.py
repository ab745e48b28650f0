"""A cell in a model's file. A shipped one is made again from its arguments, and a user's is only recognised."""

import inspect
import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import fingerprint
from rnncount.core.errors import InputError, require
from rnncount.core.settings import differences
from rnncount.rnn.cells import SHIPPED, Stack
from rnncount.rnn.cells.cell import Cell, require_cell

_SIZES = ("n_state", "n_out", "n_noise")


def shipped_name(cell: Cell) -> str | None:
    """None for a user's cell, even one that is a subclass of ours."""
    return next((name for name, kind in SHIPPED.items() if type(cell) is kind), None)


def is_shipped(cell: Cell) -> bool:
    return all(map(is_shipped, cell.layers)) if type(cell) is Stack else shipped_name(cell) is not None


def arguments_of(kind: type) -> list[str]:
    return list(inspect.signature(kind).parameters)


def describe_cell(cell: Cell) -> dict[str, Any]:
    name = shipped_name(cell)
    if name:
        return {"name": name, **{key: _described(getattr(cell, key)) for key in arguments_of(type(cell))}}
    constants = {key: getattr(cell, key) for key in dir(cell) if not key.startswith("_")}
    described = {key: _described(value) for key, value in constants.items() if not callable(value)}
    return {**described, "name": "custom", "class": type(cell).__name__}


def _described(value: Any) -> Any:
    """Plain values as they are, an array by its fingerprint, and anything else by its type."""
    if isinstance(value, Cell):
        return describe_cell(value)
    if isinstance(value, list | tuple):
        return [_described(entry) for entry in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if isinstance(value, np.ndarray) and value.dtype.kind in "fiub":
        return fingerprint([value])[:12]
    return value if isinstance(value, str | int | float | None) else type(value).__name__


def cell_from(saved: Any, given: Cell | None, dt_ms: float | None) -> Cell:
    """The cell that a file describes. A `given` one takes its place, with a warning if it differs."""
    require(isinstance(saved, Mapping), "its cell is not described")
    if given is None:
        return _made_again(saved)
    require_cell(given)
    described = json.loads(json.dumps(describe_cell(given.at_time_step(dt_ms))))
    sizes = differences(saved, {size: getattr(given, size) for size in _SIZES})
    require(not sizes, f"the cell {given!r} does not fit it: {'; '.join(sizes)}")
    changed = differences(saved, described)
    if changed:
        warnings.warn(f"the cell differs from the one that was saved: {'; '.join(changed)}", stacklevel=5)
    return given


def _made_again(saved: Any) -> Cell:
    try:
        arguments = dict(saved)
        name = arguments.pop("name")
        if name == "custom":
            raise InputError(
                f"it has your own cell {saved['class']}, so it opens only from Python, by load(path, cell=...)"
            )
        require(name in SHIPPED, f"it has an unknown cell, {name!r}; a later rnncount may know it")
        if name == "stack":
            return Stack(*map(_made_again, arguments.pop("layers")), **arguments)
        return SHIPPED[name](**arguments)
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, RecursionError):
        raise InputError("the description of its cell is damaged, or is from a later rnncount") from None
