"""What a cell is, and the affine map from which the shipped ones are built."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import require, whole_number
from rnncount.rnn.cells.stepper import Stepper
from rnncount.settings import MAX_NEURONS

Back = Callable[[Array, Array, Params], tuple[Array, Array]]  # (d_state, d_out, grads) -> (d_state_before, d_u)
Step = tuple[Array, Array, Back]
# Like one step's `back`, but d_out and d_u have a row for each step. d_u is None unless `with_d_u` asked for it.
StretchBack = Callable[[Array, Array, Params], tuple[Array, Array | None]]
Stretch = tuple[Array, Array, StretchBack]
Bounds = dict[str, tuple[Any, Any]]
NETWORK_ARRAYS = ("W_out", "b_out", "start")
USUAL_DT_MS = 20.0  # of a cell that needs a time step, and is given none
_LONGEST_MEMORY = 50  # steps


class Cell:
    """One step of a recurrent network, with its backward pass. Subclass it, and write `init` and `step`.

    `n_state`, S, counts all that the cell remembers, as one array: an LSTM's is [h, c]. `n_out` counts the neurons
    that it shows to the readout or to the next cell. `n_noise` is how many standard normal numbers it wants a step.
    Training checks the backward pass first, unless `exact_gradient` is False, as for a spike's surrogate slope.

    >>> import rnncount as rc
    >>> class Leaky(rc.Cell):
    ...     n_state = n_out = 3
    ...
    ...     def init(self, rng, n_inputs):
    ...         return {"W_in": rng.normal(size=(3, n_inputs))}
    ...
    ...     def step(self, p, state, u, xi):
    ...         new_state = 0.9 * state + u @ p["W_in"].T
    ...
    ...         def back(d_state, d_out, grads):
    ...             d_new = d_state + d_out
    ...             grads["W_in"] += d_new.T @ u
    ...             return 0.9 * d_new, d_new @ p["W_in"]
    ...
    ...         return new_state, new_state, back
    >>> rc.check_cell(Leaky()).outcome
    'right'
    """

    n_state: int
    n_out: int
    n_noise: int = 0
    exact_gradient: bool = True
    whole_trials: bool = False  # it reads later steps too, so it has a `run` but no `step`
    dt_ms: float | None = None  # of a cell whose equations have a time step

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        """The first arrays, by name. `W_out`, `b_out` and `start` are the network's names, and cannot be used."""
        return {}

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        """(new_state, out, back) from the arrays p, the state (B, S), the input u (B, I) and the noise xi (B, n_noise).
        `back(d_state, d_out, grads)` takes the adjoints of new_state and out, adds to `grads[name]` for each array, and
        returns the adjoints of state and u. Neither function may change an argument other than `grads`.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method step(p, state, u, xi)")

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        """A stretch of steps: the last state, every step's output (T, B, n_out), and the backward pass of them all.

        A tuned twin takes the place of this loop. `live`, (T, B, 1), marks the steps that are not padding.
        """
        outs = np.empty((*u.shape[:2], self.n_out), state.dtype)
        backs = []
        for t in range(len(u)):
            state, outs[t], step_back = self.step(p, state, u[t], xi[t])
            backs.append(step_back)

        def back(d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
            all_d_u = np.empty(u.shape, outs.dtype) if with_d_u else None
            for t in reversed(range(len(u))):
                d_state, d_u = backs[t](d_state, d_outs[t], grads)
                if all_d_u is not None:
                    all_d_u[t] = d_u
            return d_state, all_d_u

        return np.asarray(state, outs.dtype), outs, back

    def stepper(self, p: Params, state: Array, tokens: bool) -> Stepper:
        """What runs the cell on from this state when no gradient is wanted. `tokens` says what its inputs will be."""
        return Stepper(self, p, state)

    def __init_subclass__(cls) -> None:
        """A twin computes the step that it was written for, so a subclass with another step does not inherit it."""
        for name in ("run", "stepper"):
            author = next(base for base in cls.__mro__ if name in vars(base))
            if getattr(author, "step", cls.step) is not cls.step:
                setattr(cls, name, getattr(Cell, name))

    def bounds(self, p: Params) -> Bounds:
        """(lowest, highest) for any of the arrays p, as numbers or arrays. Training keeps within them."""
        return {}

    def states_of(self, neurons: Array) -> Array:
        """Which entries of the state, (S,), belong to these neurons, (n_out,) booleans; lesions and pulses ask. Unless
        this is overridden, the state is read as blocks of n_out, the first of which is the neurons' activity.
        """
        blocks, rest = divmod(self.n_state, self.n_out)
        require(not rest, f"the state of {self!r} is not blocks of its {self.n_out} neurons, so it needs states_of")
        return np.tile(neurons, blocks)

    def cut_off(self, p: Params, neurons: Array) -> Params:
        """Changed arrays for a lesion, if a neuron whose state is held at zero would still act on the others."""
        return {}

    def at_time_step(self, dt_ms: float | None) -> "Cell":
        """The same cell with another `dt_ms`. One that has no time step is itself."""
        fits = None in (dt_ms, self.dt_ms) or dt_ms == self.dt_ms
        require(fits, f"{self!r} has dt_ms = {self.dt_ms}, and needs a method at_time_step to run at {dt_ms}")
        return self

    # The rate network's cell has its own way of doing each of the following. Few others need one.

    def first_weights(self, rng: np.random.Generator, n_inputs: int, n_outputs: int, allowed: Params) -> Params:
        weights = first_arrays(self, rng, n_inputs)
        weights["W_out"] = rng.uniform(-1, 1, (n_outputs, self.n_out)) / np.sqrt(self.n_out)
        return weights

    def shapes(self, n_inputs: int, n_outputs: int) -> dict[str, tuple[int, ...]]:
        return {name: array.shape for name, array in first_arrays(self, np.random.default_rng(0), n_inputs).items()}

    def connections(self, p: Params) -> Params:
        return {}  # for any of the arrays p, booleans that say which weights exist

    def draw_noise(self, rng: np.random.Generator, n_steps: int, n_trials: int) -> Array:
        return rng.standard_normal((n_steps, n_trials, self.n_noise), np.float32)

    def pulsed(self, state: Array, xi: Array, pulse: Array, n_steps: float) -> tuple[Array, Array]:
        push = np.zeros(self.n_state, state.dtype)  # in all, the first number of each neuron's state gets the pulse
        for neuron in np.flatnonzero(pulse):
            own = self.states_of(np.arange(self.n_out) == neuron)
            require(own.any(), f"neuron {neuron} of {self!r} has no state for a pulse to move")
            push[own.argmax()] += pulse[neuron] / n_steps
        return state + push, xi

    def __repr__(self) -> str:
        return f"{type(self).__name__}({getattr(self, 'n_out', '')})"


def require_cell(cell: Any) -> None:
    if isinstance(cell, type) and issubclass(cell, Cell):
        require(False, f"pass a cell, such as {cell.__name__}(...), and not its class")
    require(isinstance(cell, Cell), f"expected an rnncount.Cell, not {type(cell).__name__}")
    for name, least in (("n_state", 0), ("n_out", 1), ("n_noise", 0)):
        size = getattr(cell, name, None)
        valid = isinstance(size, int | np.integer) and size >= least
        require(valid, f"{type(cell).__name__}.{name} must be a whole number of {least} or more, not {size!r}")
    steps = type(cell).step is not Cell.step or cell.whole_trials
    require(steps, f"{type(cell).__name__} needs a method step(p, state, u, xi)")


def first_arrays(cell: Cell, rng: np.random.Generator, n_inputs: int) -> Params:
    """What the cell's `init` returns, checked."""
    arrays = cell.init(rng, n_inputs)
    name_of_init = f"{type(cell).__name__}.init"
    require(isinstance(arrays, Mapping), f"{name_of_init} must return arrays by name, not {type(arrays).__name__}")
    for name in NETWORK_ARRAYS:
        require(name not in arrays, f"{name_of_init} returns {name}, which belongs to the network; use another name")
    return {name: finite_array(name, array, np.float64) for name, array in arrays.items()}


def arguments_of(cell: Cell) -> dict[str, Any]:
    """What makes a shipped cell again: it keeps each of its arguments under the same name."""
    kind: Any = type(cell)
    return {name: getattr(cell, name) for name in _argument_names(kind)}


@cache
def _argument_names(kind: type) -> tuple[str, ...]:
    return tuple(inspect.signature(kind).parameters)


def check_time_step(dt_ms: float, tau_ms: float) -> None:
    require(dt_ms > 0, f"dt_ms must be above 0, not {dt_ms:g}")
    require(dt_ms <= tau_ms, f"dt_ms = {dt_ms:g} is above tau_ms = {tau_ms:g}, so Euler steps would overshoot")


def dale_bounds(p: Params, n_excitatory: int) -> Bounds:
    """A column of W or W_out has its neuron's sign. The inputs and the feedback excite, and the biases are free."""
    excitatory = np.arange(len(p["W"])) < n_excitatory
    by_column = (np.where(excitatory, 0, -np.inf), np.where(excitatory, np.inf, 0))
    bounds = {"W": by_column, "W_in": (0, np.inf), "W_fb": (0, np.inf), "W_out": by_column}
    return {name: limits for name, limits in bounds.items() if name in p}


def checked_neurons(n_neurons: int) -> int:
    n_neurons = whole_number("n_neurons", n_neurons)
    require(n_neurons <= MAX_NEURONS, f"a cell has {n_neurons:,} neurons, and the limit is {MAX_NEURONS:,}")
    return n_neurons


def affine(p: Params, W: str, b: str, x: Array) -> tuple[Array, Callable[[Array, Params], Array]]:
    """p[W]·x + p[b] for each row x, and its backward pass. A cell without biases has no p[b]."""

    def back(d: Array, grads: Params) -> Array:
        grads[W] += d.T @ x
        if b in p:
            grads[b] += d.sum(axis=0)
        return d @ p[W]

    return x @ p[W].T + p.get(b, 0), back


def uniform_weights(rng: np.random.Generator, n_gates: int, N: int, n_inputs: int, bias: bool) -> Params:
    """PyTorch's arrays and its start, uniform within ±1/√N. Each gate has a block of N rows."""
    rows = n_gates * N
    shapes: dict[str, tuple[int, ...]] = {"W_ih": (rows, n_inputs), "W_hh": (rows, N)}
    if bias:
        shapes |= {"b_ih": (rows,), "b_hh": (rows,)}
    return {name: rng.uniform(-1, 1, shape) / np.sqrt(N) for name, shape in shapes.items()}


def lasting_biases(rng: np.random.Generator, N: int) -> Array:
    """Biases with which a gate first keeps a memory for between 1 and 50 steps (Tallec and Ollivier, 2018).

    With PyTorch's biases a memory halves at every step, and match-to-category is never learned. The times are spread
    evenly on a logarithmic scale, since without quick neurons a small data set is learned slowly.
    """
    return rng.uniform(0, np.log(_LONGEST_MEMORY), N)
