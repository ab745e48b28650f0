"""A cell with its arrays and a readout."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, chosen_neurons, finite_array
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.core.settings import require_known
from rnncount.rnn.cells.cell import Cell, Step, require_cell
from rnncount.rnn.settings import MAX_NEURONS

NETWORK_ARRAYS = ("W_out", "b_out", "start")
_CONSTANTS = ("dt_ms", "silenced", "provenance")


class CellNetwork:
    """Any cell, read out by y = W_out·out + b_out.

    `params` holds the cell's arrays; W_out, (O, n_out), without which y is the cell's output; and optionally b_out,
    (O,), and `start`, (S,), the state before the first step, which is otherwise zero. `n_inputs` is found from the
    shapes of the arrays, and is 1 if none depends on it. `dt_ms` is the time that a step stands for, if any.

    >>> import rnncount as rc
    >>> cell = rc.cells.GRU(4)
    >>> CellNetwork(cell, {**cell.init(np.random.default_rng(0), 3), "W_out": np.ones((2, 4))})
    CellNetwork(GRU(4), 3 in, 2 out, float64)
    """

    def __init__(
        self,
        cell: Cell,
        params: Mapping[str, Any],
        *,
        n_inputs: int | None = None,
        dt_ms: float | None = None,
        silenced: Any = (),
        provenance: Mapping[str, Any] | None = None,
    ) -> None:
        require_cell(cell)
        require(isinstance(params, Mapping), f"params must map names to arrays, not be a {type(params).__name__}")
        self.cell = cell
        self.params = _same_precision(params)
        self.n_inputs = _inputs_implied(cell, self.params) if n_inputs is None else whole_number("n_inputs", n_inputs)
        self._check_shapes()
        self._set_constants(dt_ms, silenced, provenance or {})

    def _check_shapes(self) -> None:
        largest = max([MAX_NEURONS, *(array.size for array in self.params.values())])
        require(self.n_inputs <= largest, f"no array is large enough for {self.n_inputs:,} inputs")
        own = _shapes(self.cell, self.n_inputs)
        for name in own:
            require(name in self.params, f"{self.cell!r} needs an array {name}")
        W_out = self.params.get("W_out")
        require(W_out is None or (W_out.ndim == 2 and W_out.size), "W_out must be a matrix of (outputs, n_out)")
        needed = {
            **own,
            "W_out": (self.n_outputs, self.n_neurons),
            "b_out": (self.n_outputs,),
            "start": (self.n_state,),
        }
        for name, array in self.params.items():
            require(is_array_name(name), f"{name!r} cannot name an array: it has a slash, or is taken")
            if own:  # a cell without `init` has whatever arrays it is given
                require_known("array", name, needed)
            shape = needed.get(name, array.shape)
            require(array.shape == shape, f"{name} has shape {array.shape}, but {self.cell!r} needs {shape}")

    def _set_constants(self, dt_ms: float | None, silenced: Any, provenance: Mapping[str, Any]) -> None:
        require(dt_ms is None or non_negative("dt_ms", dt_ms), "dt_ms must be above 0")
        self.cell = self.cell.at_time_step(dt_ms)
        self.dt_ms: Any = self.cell.dt_ms if dt_ms is None else float(dt_ms)
        self.silenced = tuple(np.flatnonzero(self.chosen(silenced)).tolist())
        self.provenance = provenance
        self.running_cell = _Lesioned(self.cell, self.chosen(silenced)) if self.silenced else self.cell

    @property
    def n_neurons(self) -> int:
        return self.cell.n_out

    @property
    def n_state(self) -> int:
        return self.cell.n_state

    @property
    def n_noise(self) -> int:
        return self.cell.n_noise

    @property
    def n_outputs(self) -> int:
        return len(self.params["W_out"]) if "W_out" in self.params else self.n_neurons

    @property
    def dtype(self) -> np.dtype:
        return next((array.dtype for array in self.params.values()), np.dtype(np.float64))

    def step(self, state: Array, u: Array) -> tuple[Array, Array, Any]:
        """One step without noise: (new_state, out, back), where `back(d_state)` gives (d_state_before, d_u)."""
        xi = np.zeros((len(state), self.n_noise), self.dtype)
        new_state, out, cell_back = self.running_cell.step(self.params, state, u, xi)

        def back(d_state: Array) -> tuple[Array, Array]:
            unwanted = {name: np.zeros_like(array) for name, array in self.params.items()}
            return cell_back(d_state, np.zeros_like(out), unwanted)

        return new_state, out, back

    def read_out(self, r: Array) -> Array:
        """y = W_out·r + b_out, for the cell's outputs r, (..., n_out)."""
        y = r
        if "W_out" in self.params:
            rows = r.reshape(-1, r.shape[-1])  # one large product is faster than one for each step
            y = (rows @ self.params["W_out"].T).reshape(*r.shape[:-1], -1)
        return y + self.params.get("b_out", 0)

    def chosen(self, neurons: Any) -> Array:
        return chosen_neurons(neurons, self.n_neurons)

    def states_of(self, neurons: Any) -> Array:
        return self.cell.states_of(self.chosen(neurons))

    def replace(self, **changes: Any) -> "CellNetwork":
        """A network with some arrays, or `dt_ms`, changed. It shares the other arrays with this one."""
        for name in changes:
            require_known("array", name, [*self.params, *_CONSTANTS])
        new = copy.copy(self)
        new.params = _same_precision({name: changes.get(name, array) for name, array in self.params.items()})
        for name, array in self.params.items():
            shape = new.params[name].shape
            require(shape == array.shape, f"{name} has shape {shape}, but this network needs {array.shape}")
        new._set_constants(*(changes.get(name, getattr(self, name)) for name in _CONSTANTS))
        return new

    def astype(self, dtype: Any) -> "CellNetwork":
        """A copy whose arithmetic runs in `dtype`."""
        return self.replace(**{name: array.astype(dtype) for name, array in self.params.items()})

    def __repr__(self) -> str:
        step = "" if self.dt_ms is None else f", dt {self.dt_ms:g} ms"
        return f"CellNetwork({self.cell!r}, {self.n_inputs} in, {self.n_outputs} out{step}, {self.dtype})"


class _Lesioned(Cell):
    """A cell in which the state and the output of some neurons are held at zero."""

    def __init__(self, cell: Cell, dead: Array) -> None:
        self.cell = cell
        self.n_state, self.n_out, self.n_noise = cell.n_state, cell.n_out, cell.n_noise
        self.alive = ~dead
        self.alive_state = ~cell.states_of(dead)

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        new_state, out, cell_back = self.cell.step(p, state * self.alive_state, u, xi)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_state_before, d_u = cell_back(d_state * self.alive_state, d_out * self.alive, grads)
            return d_state_before * self.alive_state, d_u

        return new_state * self.alive_state, out * self.alive, back


def is_array_name(name: Any) -> bool:
    """A model's file keeps its description under "meta", and the training's state under names with a slash."""
    return isinstance(name, str) and "/" not in name and name not in ("meta", "file", "allow_pickle", *_CONSTANTS)


def first_arrays(cell: Cell, rng: np.random.Generator, n_inputs: int) -> Params:
    """What the cell's `init` returns, checked."""
    arrays = cell.init(rng, n_inputs)
    name_of_init = f"{type(cell).__name__}.init"
    require(isinstance(arrays, Mapping), f"{name_of_init} must return arrays by name, not {type(arrays).__name__}")
    for name in NETWORK_ARRAYS:
        require(name not in arrays, f"{name_of_init} returns {name}, which belongs to the network; use another name")
    return {name: finite_array(name, array, np.float64) for name, array in arrays.items()}


def _same_precision(params: Mapping[str, Any]) -> Params:
    given = {name: finite_array(name, value) for name, value in params.items()}
    single = all(array.dtype in (np.float16, np.float32) for array in given.values())
    return {name: array.astype(np.float32 if single else np.float64, copy=False) for name, array in given.items()}


def _shapes(cell: Cell, n_inputs: int) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in first_arrays(cell, np.random.default_rng(0), n_inputs).items()}


def _inputs_implied(cell: Cell, params: Params) -> int:
    """Find an axis that grows with the number of inputs, and read that number off its length."""
    for_one = _shapes(cell, 1)
    for name, for_two in _shapes(cell, 2).items():
        for one, two, given in zip(for_one[name], for_two, np.shape(params.get(name, 0))):
            if two > one:
                return max(1 + (given - one) // (two - one), 1)
    return 1
