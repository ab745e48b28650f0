"""Cells in layers."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.rnn.cells.cell import Bounds, Cell, Step, Stretch, require_cell
from rnncount.rnn.cells.stepper import Stepper


class Stack(Cell):
    """Layers: within a step, each cell's output is the next one's input. The state is theirs, side by side.

    The arrays of layer k are named "k.name". The output, and so the neurons that a lesion counts, are the last layer's.

    >>> import rnncount as rc
    >>> list(Stack(rc.cells.GRU(5, bias=False), rc.cells.GRU(3, bias=False)).init(np.random.default_rng(0), 2))
    ['0.W_ih', '0.W_hh', '1.W_ih', '1.W_hh']
    """

    def __init__(self, *layers: Cell) -> None:
        listed = len(layers) == 1 and isinstance(layers[0], list | tuple)
        self.layers: tuple[Cell, ...] = tuple(layers[0]) if listed else layers  # type: ignore[arg-type]
        require(self.layers, "a Stack needs at least one cell")
        for cell in self.layers:
            require_cell(cell)
        self.n_state = sum(cell.n_state for cell in self.layers)
        self.n_noise = sum(cell.n_noise for cell in self.layers)
        self.n_out = self.layers[-1].n_out
        self.exact_gradient = all(cell.exact_gradient for cell in self.layers)
        steps = {cell.dt_ms for cell in self.layers if cell.dt_ms is not None}
        require(len(steps) <= 1, f"the layers of a Stack must share a time step, not have {sorted(steps)} ms")
        self.dt_ms = next(iter(steps), None)

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        p: Params = {}
        for k, cell in enumerate(self.layers):
            p |= with_prefix(k, cell.init(rng, n_inputs))
            n_inputs = cell.n_out
        return p

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        return self._through([cell.step for cell in self.layers], p, state, u, xi)

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        """No layer reads from one above it. So each can run the whole stretch in turn, by its twin if it has one."""
        runs = [partial(cell.run, with_d_u=with_d_u or k > 0, live=live) for k, cell in enumerate(self.layers)]
        return self._through(runs, p, state, u, xi)

    def stepper(self, p: Params, state: Array, tokens: bool) -> Stepper:
        return _StackStepper(self, p, state, tokens)

    def _through(self, layers: Sequence[Callable], p: Params, state: Array, u: Array, xi: Array) -> Step:
        states = self.split_state(state)
        noises = self.split_noise(xi)
        backs = []
        signal = u
        for k, layer in enumerate(layers):
            states[k], signal, layer_back = layer(of_layer(k, p), states[k], signal, noises[k])
            backs.append(layer_back)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_states = self.split_state(d_state)
            d_signal = d_out
            for k in reversed(range(len(layers))):
                own = of_layer(k, grads)
                d_states[k], d_signal = backs[k](d_states[k], d_signal, own)
                grads.update(with_prefix(k, own))  # in case the layer wrote grads[name] = grads[name] + …
            return np.hstack(d_states), d_signal

        return np.hstack(states), signal, back

    def split_state(self, state: Array) -> list[Array]:
        return _split(state, [cell.n_state for cell in self.layers])

    def split_noise(self, xi: Array) -> list[Array]:
        return _split(xi, [cell.n_noise for cell in self.layers])

    def bounds(self, p: Params) -> Bounds:
        *below, last = range(len(self.layers))
        readout: Params = {name: p[name] for name in ("W_out", "b_out") if name in p}  # only the last layer feeds it
        found: Bounds = {}
        for k in below:
            found |= with_prefix(k, self.layers[k].bounds(of_layer(k, p)))
        for name, limits in self.layers[last].bounds({**of_layer(last, p), **readout}).items():
            found[name if name in readout else f"{last}.{name}"] = limits
        return found

    def states_of(self, neurons: Array) -> Array:
        last = self.layers[-1]
        return np.concatenate([np.zeros(self.n_state - last.n_state, bool), last.states_of(neurons)])

    def cut_off(self, p: Params, neurons: Array) -> Params:
        last = len(self.layers) - 1
        return with_prefix(last, self.layers[last].cut_off(of_layer(last, p), neurons))

    def at_time_step(self, dt_ms: float | None) -> "Stack":
        changed = copy.copy(self)
        changed.layers = tuple(cell.at_time_step(dt_ms or self.dt_ms) for cell in self.layers)
        changed.dt_ms = next((cell.dt_ms for cell in changed.layers if cell.dt_ms is not None), None)
        return changed

    def __repr__(self) -> str:
        return f"Stack({', '.join(map(repr, self.layers))})"


class _StackStepper(Stepper):
    def __init__(self, stack: Stack, p: Params, state: Array, tokens: bool) -> None:
        self.stack = stack
        layers = enumerate(zip(stack.layers, stack.split_state(state)))
        self.layers = [cell.stepper(of_layer(k, p), own, tokens and k == 0) for k, (cell, own) in layers]

    def state(self) -> Array:
        return np.hstack([layer.state() for layer in self.layers])

    def step(self, u: Array, xi: Array) -> Array:
        for layer, noise in zip(self.layers, self.stack.split_noise(xi)):
            u = layer.step(u, noise)
        return u

    def run(self, u: Array, xi: Array, states: Array | None = None) -> Array:
        records = [None] * len(self.layers) if states is None else self.stack.split_state(states)
        for layer, noise, record in zip(self.layers, self.stack.split_noise(xi), records):
            u = layer.run(u, noise, record)
        return u


def of_layer(k: int, arrays: Params) -> Params:
    """Layer k's arrays under its own names. They are not copies."""
    prefix = f"{k}."
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def with_prefix(k: int, named: dict) -> dict:
    return {f"{k}.{name}": value for name, value in named.items()}


def _split(array: Array, widths: list[int]) -> list[Array]:
    return [array[..., start:stop] for start, stop in pairwise(accumulate(widths, initial=0))]
