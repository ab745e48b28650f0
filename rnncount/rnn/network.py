"""A network: a cell, its arrays, a readout, and what its inputs and answers mean."""

import copy
import dataclasses
import math
import warnings
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, chosen_neurons, finite_array, generator
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.core.settings import require_known
from rnncount.rnn.cells import Embedding, Rate
from rnncount.rnn.cells.cell import Cell, Step, arguments_of, require_cell
from rnncount.rnn.cells.rate import MATRICES
from rnncount.rnn.meaning import Meaning
from rnncount.settings import MAX_NEURONS

_CONSTANTS = ("dt_ms", "silenced", "provenance", "meaning")
N = TypeVar("N", bound="CellNetwork")


class CellNetwork:
    """Any cell, read out by y = W_out·out + b_out.

    `params` holds the cell's arrays; W_out, (O, n_out), without which y is the cell's output; and optionally b_out,
    (O,), and `start`, (S,), the state before the first step, which is otherwise zero. `n_inputs` is found from the
    shapes of the arrays, and is 1 if none depends on it. `dt_ms` is the time that a step stands for, if any.

    The state and output of the `silenced` neurons stay zero. `provenance` records how the weights were trained, and
    `meaning` says how to read the inputs and answers, such as whether the inputs are tokens. See docs/format.md.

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
        meaning: Meaning | None = None,
    ) -> None:
        require_cell(cell)
        require(isinstance(params, Mapping), f"params must map names to arrays, not be a {type(params).__name__}")
        self.cell: Any = cell
        self.params = _same_precision(params)
        self.n_inputs = _inputs_implied(cell, self.params) if n_inputs is None else whole_number("n_inputs", n_inputs)
        self._check_shapes()
        self._set_constants(dt_ms, silenced, provenance or {}, meaning or Meaning())

    def _check_shapes(self) -> None:
        largest = max([MAX_NEURONS, *(array.size for array in self.params.values())])
        require(self.n_inputs <= largest, f"no array is large enough for {self.n_inputs:,} inputs")
        W_out = self.params.get("W_out")
        require(W_out is None or (W_out.ndim == 2 and W_out.size), "W_out must be a matrix of (outputs, n_out)")
        own = self.cell.shapes(self.n_inputs, self.n_outputs)
        optional = ("b", "W_fb") if isinstance(self.cell, Rate) else ()
        for name in own:
            require(name in self.params or name in optional, f"{self.cell!r} needs an array {name}")
        O = self.n_outputs
        needed = {**own, "W_out": (O, self.n_neurons), "b_out": (O,), "start": (self.n_state,)}
        for name, array in self.params.items():
            require(_is_array_name(name), f"{name!r} cannot name an array: it has a slash, or is taken")
            if own:  # a cell without `init` has whatever arrays it is given
                require_known("array", name, needed)
            shape = needed.get(name, array.shape)
            require(array.shape == shape, f"{name} has shape {array.shape}, but {self.cell!r} needs {shape}")

    def _set_constants(
        self, dt_ms: float | None, silenced: Any, provenance: Mapping[str, Any], meaning: Meaning
    ) -> None:
        require(dt_ms is None or non_negative("dt_ms", dt_ms), "dt_ms must be above 0")
        self.cell = self.cell.at_time_step(dt_ms)
        self.dt_ms: Any = self.cell.dt_ms if dt_ms is None else float(dt_ms)
        self.provenance = provenance
        if meaning.tokens is None and isinstance(getattr(self.cell, "layers", [self.cell])[0], Embedding):
            meaning = dataclasses.replace(meaning, tokens=True)
        meaning.require_fits(self.n_inputs, self.n_outputs)
        self.meaning = meaning

        dead = self.chosen(silenced)
        self.silenced = tuple(np.flatnonzero(dead).tolist())
        self.silent_states = self.cell.states_of(dead) if self.silenced else np.zeros(self.n_state, bool)
        self.running_cell: Cell = self.cell
        if self.silenced:
            require_steps(self, "a lesion")
            self.running_cell = _Lesioned(self.cell, ~dead, ~self.silent_states)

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
        require_steps(self, "a single step")
        xi = np.zeros((len(state), self.n_noise), self.dtype)
        new_state, out, cell_back = self.running_cell.step(self.params, state, self.inward(u), xi)

        def back(d_state: Array) -> tuple[Array, Array]:
            unwanted = {name: np.zeros_like(array) for name, array in self.params.items()}
            d_before, d_u = cell_back(d_state, np.zeros_like(out), unwanted)
            spread = self.meaning.units and self.meaning.units.input_spread
            return d_before, d_u if spread is None else d_u / spread

        return new_state, out, back

    def inward(self, u: Array) -> Array:
        """The inputs u, (..., I), as the cell takes them. That changes them only if the network standardises."""
        return u if self.meaning.units is None else self.meaning.units.inward(u).astype(self.dtype)

    def weigh(self, r: Array) -> Array:
        p = self.params
        if "W_out" not in p:
            return r + p.get("b_out", 0)
        if r.ndim > 2:  # one large product is faster than one for each step
            return self.weigh(r.reshape(-1, r.shape[-1])).reshape(*r.shape[:-1], -1)
        y = r.dot(p["W_out"].T)
        if "b_out" in p:
            y += p["b_out"]
        return y

    def outward(self, y: Array) -> Array:
        return y if self.meaning.units is None else self.meaning.units.outward(y)

    def read_out(self, r: Array) -> Array:
        """y = W_out·r + b_out in the units of the targets, for the cell's outputs r, (..., n_out)."""
        return self.outward(self.weigh(r))

    def draw_noise(self, n_steps: int, n_trials: int, rng: Seed) -> Array:
        """ξ, (T, B, n_noise): the very values that a simulation draws from `rng`, at once or a stretch at a time."""
        if not self.n_noise:
            return np.empty((n_steps, n_trials, 0), self.dtype)
        return self.cell.draw_noise(generator(rng), n_steps, n_trials).astype(self.dtype, copy=False)

    def chosen(self, neurons: Any) -> Array:
        """(N,) booleans that mark a list of neuron indices."""
        return chosen_neurons(neurons, self.n_neurons)

    def states_of(self, neurons: Any) -> Array:
        """(S,) booleans that mark the state of a list of neurons."""
        return self.cell.states_of(self.chosen(neurons))

    def replace(self: N, **changes: Any) -> N:
        """A network with some arrays or constants changed. It shares the other arrays with this one."""
        for name in changes:
            require_known("array", name, [*self.params, *_CONSTANTS])
        new = copy.copy(self)
        new.params = _same_precision({name: changes.get(name, array) for name, array in self.params.items()})
        for name, array in self.params.items():
            shape = new.params[name].shape
            require(shape == array.shape, f"{name} has shape {shape}, but this network needs {array.shape}")
        new._set_constants(*(changes.get(name, getattr(self, name)) for name in _CONSTANTS))
        return new

    def astype(self: N, dtype: Any) -> N:
        """A copy whose arithmetic runs in `dtype`."""
        return self.replace(**{name: array.astype(dtype) for name, array in self.params.items()})

    def __repr__(self) -> str:
        step = "" if self.dt_ms is None else f", dt {self.dt_ms:g} ms"
        return f"CellNetwork({self.cell!r}, {self.n_inputs} in, {self.n_outputs} out{step}, {self.dtype})"


def _array(name: str) -> Any:
    return property(lambda net: net.params.get(name))


def _constant(name: str) -> Any:
    return property(lambda net: getattr(net.cell, name))


class Network(CellNetwork):
    """The paper's rate network: τ·dr/dt = −r + f(W·r + W_in·u + W_fb·y + b + ξ), with y = W_out·r + b_out.

    It is a `CellNetwork` whose cell is `cells.Rate`, and its arrays and the cell's constants are also its attributes.

    W is (N, N), with W[i, j] from neuron j to neuron i; W_in is (N, I), W_fb (N, O) and W_out (O, N). The tonic
    input b, (N,), and the output bias b_out, (O,), are optional. `activation` names f: "relu", "tanh", "softplus",
    "sigmoid" or "linear". `tau_ms` is one time constant, or one for each neuron, (N,).

    The first `n_excitatory` neurons are excitatory, by default four fifths. Training keeps the signs to Dale's law,
    but any signs are accepted here, so that weights can be perturbed.

    `noise_std` is the standard deviation of ξ at this time step. With `noise_scaling="song"`, `replace` rescales it
    by √(τ/dt) when either changes, and warns. That keeps the noise's effect only if f is linear: ξ stands inside f, so
    a ReLU turns a larger ξ into a larger mean rate. The noise of `cells.Current` acts alike at any time step.

    >>> net = Network(W=np.zeros((5, 5)), W_in=np.ones((5, 2)), W_fb=np.ones((5, 1)), W_out=np.ones((1, 5)))
    >>> net.n_excitatory, net.alpha
    (4, 0.01)
    """

    W, W_in, W_fb, W_out, b, b_out = map(_array, (*MATRICES, "b", "b_out"))
    n_excitatory, tau_ms, activation = map(_constant, ("n_excitatory", "tau_ms", "activation"))
    noise_std, noise_scaling = map(_constant, ("noise_std", "noise_scaling"))

    def __init__(
        self,
        W: Any,
        W_in: Any,
        W_fb: Any,
        W_out: Any,
        b: Any = None,
        n_excitatory: int | None = None,
        tau_ms: Any = 100.0,
        dt_ms: float = 1.0,
        noise_std: float = 1e-3,
        provenance: Mapping[str, Any] | None = None,
        *,
        b_out: Any = None,
        activation: str = "relu",
        noise_scaling: str = "step",
        silenced: Any = (),
    ) -> None:
        given = {"W": W, "W_in": W_in, "W_fb": W_fb, "W_out": W_out, "b": b, "b_out": b_out}
        params = _same_precision(
            {name: array for name, array in given.items() if name in MATRICES or array is not None}
        )
        for name in MATRICES:
            shape = params[name].shape
            require(len(shape) == 2 and 0 not in shape, f"{name} must be a matrix with entries, not of shape {shape}")
        cell = Rate(
            len(params["W"]),
            tau_ms=tau_ms,
            dt_ms=non_negative("dt_ms", dt_ms),
            activation=activation,
            noise_std=noise_std,
            noise_scaling=noise_scaling,
            n_excitatory=n_excitatory,
        )
        super().__init__(cell, params, silenced=silenced, provenance=provenance)

    @property
    def alpha(self) -> Any:
        """α = dt/τ, the share of the way to f(h) that a rate moves in one Euler step.

        It is a float if all neurons are alike, and else (N,). A silenced neuron has α = 0.
        """
        alpha = self.cell.alpha(self.dtype)
        return (alpha * ~self.silent_states).astype(self.dtype) if self.silenced else alpha

    @property
    def W_star(self) -> Array:
        """W* = W + W_fb·W_out: the recurrent weights with the feedback loop folded in."""
        return self.W + np.dot(self.W_fb, self.W_out)

    @property
    def b_star(self) -> Array:
        """b* = b + W_fb·b_out, (N,): the constant input with the feedback loop folded in."""
        b = np.zeros(self.n_neurons, self.dtype) if self.b is None else self.b
        return b if self.b_out is None else b + self.W_fb @ self.b_out

    def replace(self, **changes: Any) -> "Network":
        """A network with some weights or constants changed. It shares the other arrays with this one."""
        constants = arguments_of(self.cell)
        arrays = {**dict.fromkeys((*MATRICES, "b", "b_out")), **self.params}
        others = {name: getattr(self, name) for name in _CONSTANTS if name != "dt_ms"}
        for name, value in changes.items():
            require_known("array", name, [*arrays, *constants, *others])
            next(owner for owner in (arrays, constants, others) if name in owner)[name] = value
        params: dict[str, Any] = {
            name: array for name, array in arrays.items() if name in MATRICES or array is not None
        }
        cell = Rate(**{**constants, "n_neurons": len(np.atleast_1d(params["W"]))})
        if cell.noise_scaling == "song" and "noise_std" not in changes:
            cell.noise_std = self._noise_for(cell)
        return network_of(cell, params, **others)

    def _noise_for(self, new: Rate) -> float:
        rescaled = self.noise_std * math.sqrt(np.mean(new.tau_ms) / np.mean(self.tau_ms) * self.dt_ms / new.dt_ms)
        if not math.isclose(rescaled, self.noise_std) and new.activation != "linear":
            warnings.warn(
                f'noise_scaling="song" takes noise_std from {self.noise_std:.3g} to {rescaled:.3g}. The noise stands '
                f"inside the {new.activation}, so this shifts the mean rates, and the network may behave otherwise. "
                'noise_scaling="step" keeps it as it is, and the noise of the cell Current suits any time step',
                stacklevel=3,
            )
        return rescaled

    def __repr__(self) -> str:
        tau = f"{np.min(self.tau_ms):g} to {np.max(self.tau_ms):g}" if np.ndim(self.tau_ms) else f"{self.tau_ms:g}"
        return (
            f"Network({self.n_neurons} neurons, {self.n_excitatory} excitatory, {self.n_inputs} in, "
            f"{self.n_outputs} out, {self.activation}, tau {tau} ms, dt {self.dt_ms:g} ms, {self.dtype})"
        )


def network_of(cell: Cell, params: Mapping[str, Any], **constants: Any) -> Any:
    """A `CellNetwork`, which is a `Network` if it has the paper's equation."""
    net = object.__new__(Network if type(cell) is Rate and "W_fb" in params else CellNetwork)
    CellNetwork.__init__(net, cell, params, **constants)
    return net


def require_network(net: Any) -> None:
    require(isinstance(net, CellNetwork), f"expected an rnncount.Network or CellNetwork, not {type(net).__name__}")


def require_rate_network(net: Any, work: str) -> None:
    require_network(net)
    require(isinstance(net, Network), f"{work} needs the rate network's own equation, and {net!r} has another")
    plain = "start" not in net.params and net.meaning.units is None
    require(plain, f"{work} needs the paper's network, which has no learned start and does not standardise")


def require_steps(net: CellNetwork, work: str) -> None:
    require(not net.cell.whole_trials, f"{net.cell!r} reads each trial from both ends, so {work} is not possible")


class _Lesioned(Cell):
    """A cell in which the state and the output of some neurons are held at zero."""

    def __init__(self, cell: Cell, alive: Array, alive_state: Array) -> None:
        self.cell = cell
        self.n_state, self.n_out, self.n_noise = cell.n_state, cell.n_out, cell.n_noise
        self.alive = alive
        self.alive_state = alive_state

    def step(self, p: Params, state: Array, u: Array, xi: Array) -> Step:
        new_state, out, cell_back = self.cell.step(p, state * self.alive_state, u, xi)

        def back(d_state: Array, d_out: Array, grads: Params) -> tuple[Array, Array]:
            d_state_before, d_u = cell_back(d_state * self.alive_state, d_out * self.alive, grads)
            return d_state_before * self.alive_state, d_u

        return new_state * self.alive_state, out * self.alive, back


def _is_array_name(name: Any) -> bool:
    """A model's file keeps its description under "meta", and the training's state under names with a slash."""
    return isinstance(name, str) and "/" not in name and name not in ("meta", "file", "allow_pickle", *_CONSTANTS)


def _same_precision(params: Mapping[str, Any]) -> Params:
    given = {name: finite_array(name, value) for name, value in params.items()}
    single = all(array.dtype in (np.float16, np.float32) for array in given.values())
    return {name: array.astype(np.float32 if single else np.float64, copy=False) for name, array in given.items()}


def _inputs_implied(cell: Cell, params: Params) -> int:
    """Find an axis that grows with the number of inputs, and read that number off its length."""
    for_one = cell.shapes(1, 1)
    for name, for_two in cell.shapes(2, 1).items():
        for one, two, given in zip(for_one[name], for_two, np.shape(params.get(name, 0))):
            if two > one:
                return max(1 + (given - one) // (two - one), 1)
    return 1
