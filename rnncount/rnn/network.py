"""The network's weights and constants, and its model file."""

import dataclasses
import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import ModelFile, read_model, write_model
from rnncount.counting.settings import MAX_NEURONS, check_time_step

_MATRICES = ("W", "W_in", "W_fb", "W_out")
_CONSTANTS = ("n_excitatory", "tau_ms", "dt_ms", "noise_std")


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """τ·dr/dt = −r + relu(W·r + W_in·u + W_fb·y + b + ξ), with y = W_out·r (equations 1 and 2).

    W is (N, N), with W[i, j] from neuron j to neuron i; W_in is (N, I), W_fb (N, O) and W_out (O, N). The tonic
    input b, (N,), is optional. The first `n_excitatory` neurons are excitatory, by default four fifths. Training keeps
    the signs to Dale's law, but any signs are accepted here, so that weights can be perturbed. `provenance` records
    how the weights were trained, and is saved with them.

    >>> net = Network(W=np.zeros((5, 5)), W_in=np.ones((5, 2)), W_fb=np.ones((5, 1)), W_out=np.ones((1, 5)))
    >>> net.n_excitatory, net.alpha
    (4, 0.01)
    """

    W: Array
    W_in: Array
    W_fb: Array
    W_out: Array
    b: Array | None = None
    n_excitatory: int = None  # type: ignore[assignment]
    tau_ms: float = 100.0
    dt_ms: float = 1.0
    noise_std: float = 1e-3
    provenance: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = {name: finite_array(name, value) for name, value in self.params.items()}
        dtype = np.float32 if all(array.dtype in (np.float16, np.float32) for array in given.values()) else np.float64
        for name, array in given.items():
            object.__setattr__(self, name, array.astype(dtype, copy=False))
        self._check_shapes()
        if self.n_excitatory is None:
            object.__setattr__(self, "n_excitatory", round(0.8 * self.n_neurons))
        for name in _CONSTANTS:
            value = getattr(self, name)
            valid = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
            require(valid, f"{name} must be a finite number of 0 or more, not {value!r}")
            object.__setattr__(self, name, float(value))
        require(
            self.n_excitatory in range(self.n_neurons + 1),
            f"n_excitatory must be a whole number from 0 to the {self.n_neurons} neurons, not {self.n_excitatory:g}",
        )
        object.__setattr__(self, "n_excitatory", int(self.n_excitatory))
        check_time_step("dt_ms", self.dt_ms, self.tau_ms)

    def _check_shapes(self) -> None:
        for name in _MATRICES:
            shape = getattr(self, name).shape
            require(len(shape) == 2 and 0 not in shape, f"{name} must be a matrix with entries, not of shape {shape}")
        N, I, O = self.n_neurons, self.n_inputs, self.n_outputs
        require(N <= MAX_NEURONS, f"W has {N} neurons, and the limit is {MAX_NEURONS}")
        shapes = {"W": (N, N), "W_in": (N, I), "W_out": (O, N), "W_fb": (N, O), "b": (N,)}
        for name, shape in shapes.items():
            if (array := getattr(self, name)) is not None:
                require(array.shape == shape, f"{name} has shape {array.shape}, but this network needs {shape}")

    @property
    def params(self) -> Params:
        """The trained arrays by name, as the gradients name them. These are the network's own arrays, not copies."""
        names = _MATRICES if self.b is None else (*_MATRICES, "b")
        return {name: getattr(self, name) for name in names}

    @property
    def n_neurons(self) -> int:
        return self.W.shape[0]

    @property
    def n_inputs(self) -> int:
        return self.W_in.shape[1]

    @property
    def n_outputs(self) -> int:
        return self.W_out.shape[0]

    @property
    def dtype(self) -> np.dtype:
        return self.W.dtype

    @property
    def alpha(self) -> float:
        """α = dt/τ, the share of the way to its drive that a rate moves in one Euler step."""
        return self.dt_ms / self.tau_ms

    @property
    def W_star(self) -> Array:
        """W* = W + W_fb·W_out: the recurrent weights with the feedback loop folded in (equation 3)."""
        return self.W + np.dot(self.W_fb, self.W_out)

    def replace(self, **changes: Any) -> "Network":
        """A network with some weights or constants changed. It shares the other arrays with this one."""
        return dataclasses.replace(self, **changes)

    def astype(self, dtype: Any) -> "Network":
        """A copy whose arithmetic runs in `dtype`."""
        return self.replace(**{name: array.astype(dtype) for name, array in self.params.items()})

    def __repr__(self) -> str:
        return (
            f"Network({self.n_neurons} neurons, {self.n_excitatory} excitatory, {self.n_inputs} in, "
            f"{self.n_outputs} out, tau {self.tau_ms:g} ms, dt {self.dt_ms:g} ms, {self.dtype})"
        )


def describe(net: Network) -> dict[str, Any]:
    """The JSON part of the network's file."""
    return {**net.provenance, "kind": "counting", "network": {name: getattr(net, name) for name in _CONSTANTS}}


def save_network(net: Network, path: PathLike) -> None:
    write_model(path, describe(net), net.params)


def network_from_file(file: ModelFile) -> Network:
    try:
        weights, constants = file.weights, file.section("network")
        for name in (*_MATRICES, *_CONSTANTS):
            require(name in (weights if name in _MATRICES else constants), f"{name} is missing")
        for name in weights:
            require(name in (*_MATRICES, "b"), f"it holds an unknown array, {name!r}")
        file.section("settings")
        fields: dict[str, Any] = {**weights, **{name: constants[name] for name in _CONSTANTS}}
        return Network(**fields, provenance=file.provenance)
    except (InputError, OverflowError) as error:
        raise InputError(f"cannot load {file.path}: {error}") from None


def load_network(model: PathLike) -> Network:
    return network_from_file(read_model(model, ("counting",)))
