"""Cells that are made of cells: in layers, in both directions, or passing over masked steps."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import require
from rnncount.core.settings import require_known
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
        self.whole_trials = any(cell.whole_trials for cell in self.layers)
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
            states[k], signal, layer_back = layer(self.arrays_of(k, p), states[k], signal, noises[k])
            backs.append(layer_back)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_states = self.split_state(d_state)
            d_signal = d_out
            for k in reversed(range(len(layers))):
                own = self.arrays_of(k, grads)
                d_states[k], d_signal = backs[k](d_states[k], d_signal, own)
                _write_back(k, own, grads)
            return np.hstack(d_states), d_signal

        return np.hstack(states), signal, back

    def arrays_of(self, k: int, arrays: Params) -> Params:
        return of_layer(k, arrays)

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
        return f"{type(self).__name__}({', '.join(map(repr, self.layers))})"


class TiedStack(Stack):
    """A Stack whose first layer is an `Embedding`. In a network, the readout W_out is also its table.

    >>> import rnncount as rc
    >>> TiedStack(rc.cells.Embedding(3), rc.cells.GRU(3)).shapes(26, 26)["W_out"]
    (26, 3)
    """

    def shapes(self, n_inputs: int, n_outputs: int) -> dict[str, tuple[int, ...]]:
        shapes = super().shapes(n_inputs, n_outputs)
        require(shapes.get("0.table") == (n_inputs, self.n_out), "a TiedStack ends as wide as its Embedding")
        shapes["W_out"] = shapes.pop("0.table")
        return shapes

    def first_weights(self, rng: np.random.Generator, n_inputs: int, n_outputs: int, allowed: Params) -> Params:
        weights = super().first_weights(rng, n_inputs, n_outputs, allowed)
        return {name: array for name, array in weights.items() if name != "0.table"}

    def arrays_of(self, k: int, arrays: Params) -> Params:
        return {"table": arrays["W_out"]} if k == 0 and "W_out" in arrays else of_layer(k, arrays)


class Bidirectional(Cell):
    """Two cells, of which the second reads each trial from its last step to its first. It needs whole trials.

    Their outputs stand side by side, or `merge` is "sum", "ave" or "mul". With `final`, every step shows the backward
    cell's final output, so that at a trial's last step both have read all of it. The arrays are "0.name" and "1.name".

    >>> import rnncount as rc
    >>> Bidirectional(rc.cells.GRU(4), rc.cells.GRU(4)).n_out
    8
    """

    whole_trials = True

    def __init__(self, forward: Cell, backward: Cell, merge: str = "concat", *, final: bool = False) -> None:
        self._both = both = Stack(forward, backward)  # which knows how to share out the state and the noise
        require_known("merge", merge, _MERGES)
        require(merge == "concat" or forward.n_out == backward.n_out, f"merge={merge!r} needs cells of one width")
        self.forward, self.backward, self.merge, self.final = forward, backward, merge, bool(final)
        self.n_state, self.n_noise, self.dt_ms = both.n_state, both.n_noise, both.dt_ms
        self.exact_gradient = both.exact_gradient
        self.n_out = forward.n_out + backward.n_out if merge == "concat" else forward.n_out

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        return with_prefix(0, self.forward.init(rng, n_inputs)) | with_prefix(1, self.backward.init(rng, n_inputs))

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        T, B, _ = u.shape
        t = np.arange(T)[:, None]
        lengths = np.full(B, T) if live is None else live[..., 0].sum(axis=0)
        mirrored = np.where(t < lengths, lengths - 1 - t, t)  # the padding stays at the end
        shown = np.tile(lengths - 1, (T, 1)) if self.final else mirrored
        states, noises = self._both.split_state(state), self._both.split_noise(xi)
        states[0], a, back_of_a = self.forward.run(of_layer(0, p), states[0], u, noises[0], with_d_u, live)
        run_backward = partial(self.backward.run, of_layer(1, p), states[1], with_d_u=with_d_u, live=live)
        states[1], b, back_of_b = _in_order(run_backward, u, noises[1], mirrored, shown)
        merge, back_of_merge = _MERGES[self.merge]

        def back(d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
            d_states = self._both.split_state(d_state)
            d_u: list = [None, None]
            for k, (its_back, d) in enumerate(zip((back_of_a, back_of_b), back_of_merge(d_outs, a, b))):
                own = of_layer(k, grads)
                d_states[k], d_u[k] = its_back(d_states[k], d, own)
                _write_back(k, own, grads)
            return np.hstack(d_states), d_u[0] + d_u[1] if with_d_u else None

        return np.hstack(states), merge(a, b), back

    def bounds(self, p: Params) -> Bounds:
        return self._both.bounds({name: array for name, array in p.items() if "." in name})

    def __repr__(self) -> str:
        return f"Bidirectional({self.forward!r}, {self.backward!r})"


# Each way of merging a and b, and the adjoints of both from that of the result, d.
_MERGES: dict[str, tuple[Callable, Callable]] = {
    "concat": (lambda a, b: np.concatenate([a, b], axis=-1), lambda d, a, b: np.split(d, [a.shape[-1]], axis=-1)),
    "sum": (lambda a, b: a + b, lambda d, a, b: (d, d)),
    "ave": (lambda a, b: (a + b) / 2, lambda d, a, b: (d / 2, d / 2)),
    "mul": (lambda a, b: a * b, lambda d, a, b: (d * b, d * a)),
}


class Masked(Cell):
    """A cell that passes over each step at which every input is `value`, or with `tokens`, the token is `value`.

    There its state stays, and it repeats its latest output, or shows zeros if `repeat` is false. So the state is the
    cell's, and then that output.

    >>> import rnncount as rc
    >>> Masked(rc.cells.LSTM(4)).n_state
    12
    """

    def __init__(self, cell: Cell, value: float = 0.0, *, tokens: bool = False, repeat: bool = True) -> None:
        require_cell(cell)
        self.cell, self.tokens, self.repeat = cell, bool(tokens), bool(repeat)
        self.value = float(finite_array("value", value))
        self.n_state, self.n_out, self.n_noise = cell.n_state + cell.n_out, cell.n_out, cell.n_noise
        self.exact_gradient, self.whole_trials, self.dt_ms = cell.exact_gradient, cell.whole_trials, cell.dt_ms

    def init(self, rng: np.random.Generator, n_inputs: int) -> Params:
        return self.cell.init(rng, n_inputs)

    def _kept(self, u: Array) -> Array:
        values = u @ np.arange(u.shape[-1])[:, None] if self.tokens else u
        differs = values.astype(np.float32) != np.float32(self.value)  # so that −99.9 matches in either precision
        return differs.any(axis=-1, keepdims=True)

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        S = self.cell.n_state
        kept = self._kept(u)
        shown = kept | self.repeat
        its_state, its_out, its_back = self.cell.step(p, state[:, :S], u, xi)
        new_state = np.where(kept, np.hstack([its_state, its_out]), state)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_new = np.hstack([d_state[:, :S], d_state[:, S:] + shown * d_out])
            d_its_state, d_u = its_back(kept * d_new[:, :S], kept * d_new[:, S:], grads)
            d_before = ~kept * d_new
            d_before[:, :S] += d_its_state
            return d_before, d_u

        return new_state, shown * new_state[:, S:], back

    def run(
        self, p: Params, state: Array, u: Array, xi: Array, with_d_u: bool = False, live: Array | None = None
    ) -> Stretch:
        """A cell that takes no single steps is given shorter trials, of the kept steps alone."""
        if not self.whole_trials:
            return super().run(p, state, u, xi, with_d_u, live)
        kept = (self._kept(u) & (True if live is None else live))[..., 0]
        order = np.argsort(~kept, axis=0, kind="stable")
        shown = np.where(kept | self.repeat, kept.cumsum(axis=0) - 1, -1)
        its_live = np.take_along_axis(kept, order, axis=0)[..., None]
        S = self.cell.n_state
        run = partial(self.cell.run, p, state[:, :S], with_d_u=with_d_u, live=its_live)
        its_state, outs, its_back = _in_order(run, u, xi, order, shown)

        def back(d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
            d_its_state, d_u = its_back(d_state[:, :S], d_outs, grads)
            return np.hstack([d_its_state, d_state[:, S:]]), d_u

        return np.hstack([its_state, state[:, S:]]), outs, back

    def bounds(self, p: Params) -> Bounds:
        return self.cell.bounds(p)

    def states_of(self, neurons: Array) -> Array:
        return np.concatenate([self.cell.states_of(neurons), neurons])

    def cut_off(self, p: Params, neurons: Array) -> Params:
        return self.cell.cut_off(p, neurons)

    def __repr__(self) -> str:
        return f"Masked({self.cell!r})"


def _in_order(run: Callable[[Array, Array], Stretch], u: Array, xi: Array, order: Array, shown: Array) -> Stretch:
    """Run each trial's steps in its own `order`, (T, B). Step t then shows output number shown[t], or zeros for −1."""
    trials = np.arange(u.shape[1])
    state, outs, its_back = run(u[order, trials], xi[order, trials])
    any_shown = shown[..., None] >= 0

    def back(d_state: Array, d_shown: Array, grads: Params) -> tuple[Array, Array | None]:
        d_outs = np.zeros_like(outs)
        np.add.at(d_outs, (shown, trials), any_shown * d_shown)
        d_state, d_u = its_back(d_state, d_outs, grads)
        return d_state, None if d_u is None else d_u[np.argsort(order, axis=0), trials]

    return state, np.where(any_shown, outs[shown, trials], 0), back


class _StackStepper(Stepper):
    def __init__(self, stack: Stack, p: Params, state: Array, tokens: bool) -> None:
        self.stack = stack
        layers = enumerate(zip(stack.layers, stack.split_state(state)))
        self.layers = [cell.stepper(stack.arrays_of(k, p), own, tokens and k == 0) for k, (cell, own) in layers]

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


def _write_back(k: int, own: Params, grads: Params) -> None:
    """In case layer k wrote grads[name] = grads[name] + …, which makes a new array."""
    grads.update({name: array for name, array in with_prefix(k, own).items() if name in grads})


def _split(array: Array, widths: list[int]) -> list[Array]:
    return [array[..., start:stop] for start, stop in pairwise(accumulate(widths, initial=0))]
