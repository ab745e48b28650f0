"""The network's weights and constants."""

import dataclasses
import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, chosen_neurons, finite_array
from rnncount.core.errors import non_negative, require
from rnncount.core.settings import require_known
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.settings import MAX_NEURONS, check_time_step

MATRICES = ("W", "W_in", "W_fb", "W_out")
BIASES = ("b", "b_out")


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """τ·dr/dt = −r + f(W·r + W_in·u + W_fb·y + b + ξ), with y = W_out·r + b_out.

    W is (N, N), with W[i, j] from neuron j to neuron i; W_in is (N, I), W_fb (N, O) and W_out (O, N). The tonic
    input b, (N,), and the output bias b_out, (O,), are optional. `activation` names f: "relu", "tanh", "softplus",
    "sigmoid" or "linear". `tau_ms` is one time constant, or one for each neuron, (N,).

    The first `n_excitatory` neurons are excitatory, by default four fifths. Training keeps the signs to Dale's law,
    but any signs are accepted here, so that weights can be perturbed. The rates of the `silenced` neurons stay zero.

    `noise_std` is the standard deviation of ξ at this time step. With `noise_scaling="song"`, `replace` rescales it
    by √(τ/dt) when either changes, and warns. That keeps the noise's effect only if f is linear: ξ stands inside f, so
    a ReLU turns a larger ξ into a larger mean rate. The noise of `cells.Current` acts alike at any time step.

    `provenance` records how the weights were trained, and is saved with them.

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
    tau_ms: Any = 100.0  # a float, or an array of (N,)
    dt_ms: float = 1.0
    noise_std: float = 1e-3
    provenance: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    b_out: Array | None = None
    activation: str = "relu"
    noise_scaling: str = "step"
    silenced: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        self._check_weights()
        self._check_constants()

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)  # the class is frozen for everyone else

    def _check_weights(self) -> None:
        given = {name: finite_array(name, value) for name, value in self.params.items()}
        single = all(array.dtype in (np.float16, np.float32) for array in given.values())
        for name, array in given.items():
            self._set(name, array.astype(np.float32 if single else np.float64, copy=False))
        for name in MATRICES:
            shape = given[name].shape
            require(len(shape) == 2 and 0 not in shape, f"{name} must be a matrix with entries, not of shape {shape}")
        require(self.n_neurons <= MAX_NEURONS, f"W has {self.n_neurons} neurons, and the limit is {MAX_NEURONS}")
        shapes = shapes_of(self.n_neurons, self.n_inputs, self.n_outputs)
        for name, array in given.items():
            needed = shapes[name]
            require(array.shape == needed, f"{name} has shape {array.shape}, but this network needs {needed}")

    def _check_constants(self) -> None:
        N = self.n_neurons
        excitatory = round(0.8 * N) if self.n_excitatory is None else non_negative("n_excitatory", self.n_excitatory)
        require(
            excitatory in range(N + 1),
            f"n_excitatory must be a whole number from 0 to the {N} neurons, not {excitatory:g}",
        )
        self._set("n_excitatory", int(excitatory))

        tau_ms = finite_array("tau_ms", self.tau_ms, np.float64)
        require(tau_ms.shape in ((), (N,)), f"tau_ms has shape {tau_ms.shape}, but it must be one number or ({N},)")
        self._set("tau_ms", tau_ms.copy() if tau_ms.ndim else float(tau_ms))
        self._set("dt_ms", non_negative("dt_ms", self.dt_ms))
        check_time_step("dt_ms", self.dt_ms, tau_ms.min())

        self._set("noise_std", non_negative("noise_std", self.noise_std))
        require_known("activation", self.activation, ACTIVATIONS)
        require_known("noise_scaling", self.noise_scaling, ("step", "song"))
        self._set("silenced", tuple(np.flatnonzero(self.chosen(self.silenced)).tolist()))

    @property
    def params(self) -> Params:
        """The trained arrays by name, as the gradients name them. These are the network's own arrays, not copies."""
        biases = [name for name in BIASES if getattr(self, name) is not None]
        return {name: getattr(self, name) for name in (*MATRICES, *biases)}

    @property
    def n_neurons(self) -> int:
        return self.W.shape[0]

    n_state = n_noise = n_neurons  # a neuron's state is its rate, and each has noise of its own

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
    def alpha(self) -> Any:
        """α = dt/τ, the share of the way to f(h) that a rate moves in one Euler step.

        It is a float if all neurons are alike, and else (N,). A silenced neuron has α = 0.
        """
        alpha = self.dt_ms / self.tau_ms
        if self.silenced:
            alpha = alpha * ~self.chosen(self.silenced)
        return alpha.astype(self.dtype) if isinstance(alpha, np.ndarray) else alpha

    @property
    def W_star(self) -> Array:
        """W* = W + W_fb·W_out: the recurrent weights with the feedback loop folded in."""
        return self.W + np.dot(self.W_fb, self.W_out)

    @property
    def b_star(self) -> Array:
        """b* = b + W_fb·b_out, (N,): the constant input with the feedback loop folded in."""
        b = np.zeros(self.n_neurons, self.dtype) if self.b is None else self.b
        return b if self.b_out is None else b + self.W_fb @ self.b_out

    def step(self, state: Array, u: Array) -> tuple[Array, Array, Any]:
        """One step without noise: (new_state, out, back), where `back(d_state)` gives (d_state_before, d_u)."""
        activation = ACTIVATIONS[self.activation]
        alpha = self.alpha
        W_star = self.W_star
        alive = ~self.chosen(self.silenced)
        state = state * alive
        h = state @ W_star.T + u @ self.W_in.T + self.b_star
        r = (1 - alpha) * state + alpha * activation.f(h)

        def back(d_r: Array) -> tuple[Array, Array]:
            d_h = alpha * d_r * activation.slope(h)
            return ((1 - alpha) * d_r + d_h @ W_star) * alive, d_h @ self.W_in

        return r, r, back

    def read_out(self, r: Array) -> Array:
        """y = W_out·r + b_out, for rates of shape (..., N)."""
        y = r @ self.W_out.T
        return y if self.b_out is None else y + self.b_out

    def chosen(self, neurons: Any) -> Array:
        """(N,) booleans that mark a list of neuron indices."""
        return chosen_neurons(neurons, self.n_neurons)

    states_of = chosen

    def replace(self, **changes: Any) -> "Network":
        """A network with some weights or constants changed. It shares the other arrays with this one."""
        new = dataclasses.replace(self, **changes)
        if new.noise_scaling != "song":
            return new
        steps_per_tau = [np.mean(net.tau_ms) / net.dt_ms for net in (self, new)]
        rescaled = self.noise_std * math.sqrt(steps_per_tau[1] / steps_per_tau[0])
        if "noise_std" not in changes:
            new._set("noise_std", rescaled)
        followed = math.isclose(new.noise_std, rescaled)  # training at another step works it out for itself
        if followed and not math.isclose(rescaled, self.noise_std) and new.activation != "linear":
            warnings.warn(
                f'noise_scaling="song" takes noise_std from {self.noise_std:.3g} to {rescaled:.3g}. The noise stands '
                f"inside the {new.activation}, so this shifts the mean rates, and the network may behave otherwise. "
                'noise_scaling="step" keeps it as it is, and the noise of the cell Current suits any time step',
                stacklevel=2,
            )
        return new

    def astype(self, dtype: Any) -> "Network":
        """A copy whose arithmetic runs in `dtype`."""
        return self.replace(**{name: array.astype(dtype) for name, array in self.params.items()})

    def __repr__(self) -> str:
        tau = f"{np.min(self.tau_ms):g} to {np.max(self.tau_ms):g}" if np.ndim(self.tau_ms) else f"{self.tau_ms:g}"
        return (
            f"Network({self.n_neurons} neurons, {self.n_excitatory} excitatory, {self.n_inputs} in, "
            f"{self.n_outputs} out, {self.activation}, tau {tau} ms, dt {self.dt_ms:g} ms, {self.dtype})"
        )


def shapes_of(N: int, I: int, O: int) -> dict[str, tuple[int, ...]]:
    return {"W": (N, N), "W_in": (N, I), "W_fb": (N, O), "W_out": (O, N), "b": (N,), "b_out": (O,)}
