"""The weights that training starts from: the paper's, those for any task, or an existing network's."""

from typing import Any, TypeVar

import numpy as np
from scipy.linalg import eigvals, svdvals

from rnncount.core.arrays import Array, Params, stream
from rnncount.core.errors import require
from rnncount.rnn.constraints import connections, dale_bounds, neuron_signs
from rnncount.rnn.network import MATRICES, Network
from rnncount.rnn.settings import NetworkSettings

_GAMMA_SHAPE = 0.5  # many weak weights and a few strong ones
_FEEDBACK_SHARE = 0.1  # of the paper's size
_READOUT_SHARE = 0.3
S = TypeVar("S", bound=NetworkSettings)


def initial_network(settings: NetworkSettings, allowed: Params | None = None) -> Network:
    """A new network with the connections that are `allowed`; by default, those of two inputs and one output.

    >>> net = initial_network(NetworkSettings())
    >>> bool(abs(net.W.sum(axis=1)).max() < 1e-6), bool((net.W[:, 80:] <= 0).all())
    (True, True)
    """
    allowed = allowed or connections(settings, n_inputs=2, n_outputs=1)
    rng = stream(settings.seed, "weights")
    weights: dict[str, Any] = _uniform_weights(settings, allowed, rng)
    if settings.spectral_radius:
        weights = _weights_of_radius(settings, allowed, rng, weights)
    if settings.tonic_std:
        weights["b"] = rng.normal(0, settings.tonic_std, settings.n_neurons) * allowed["b"]
    if settings.output_bias:
        weights["b_out"] = np.zeros(allowed["b_out"].shape)
    net = Network(
        **weights,
        n_excitatory=settings.n_excitatory,
        tau_ms=_time_constants(settings, rng),
        dt_ms=settings.dt_ms,
        noise_std=settings.noise_at(settings.dt_ms),
        noise_scaling=settings.noise_scaling,
        activation=settings.activation,
    )
    return net.astype(settings.dtype)


def _uniform_weights(settings: NetworkSettings, allowed: Params, rng: np.random.Generator) -> Params:
    """The paper's start: uniform with their neuron's sign, scaled to a singular value, then balanced row by row."""
    E = settings.n_excitatory
    signs = neuron_signs(settings.n_neurons, E)
    W, W_in, W_fb, W_out = (rng.random(allowed[name].shape) * allowed[name] for name in MATRICES)
    W *= signs
    W_out *= signs
    for group in ([W], [W_in, W_fb], [W_out]):
        largest = svdvals(np.hstack(group))[0]
        for matrix in group:
            matrix *= settings.singular_value / (largest or 1)
    if settings.balance:
        _balance(W[:, :E], W[:, E:])
    return {"W": W, "W_in": W_in, "W_fb": W_fb, "W_out": W_out}


def _weights_of_radius(settings: NetworkSettings, allowed: Params, rng: np.random.Generator, uniform: Params) -> Params:
    """A start for tasks that need a nonlinear memory, which the paper's W, of radius below 0.4, cannot find."""
    E = settings.n_excitatory
    if settings.dale:
        W = rng.gamma(_GAMMA_SHAPE, size=allowed["W"].shape) * allowed["W"] * neuron_signs(settings.n_neurons, E)
        W_in = rng.gamma(_GAMMA_SHAPE, size=allowed["W_in"].shape) * allowed["W_in"]
        if settings.balance:
            _balance(W[:, E:], W[:, :E])
    else:
        W = rng.normal(size=allowed["W"].shape) * allowed["W"]
        W_in = rng.normal(size=allowed["W_in"].shape) * allowed["W_in"]
    radius = np.abs(eigvals(W)).max()
    require(radius > 1e-6, "the connections allowed in W form no loop, so it cannot be given a spectral_radius")
    return {
        "W": W * settings.spectral_radius / radius,
        "W_in": W_in,
        "W_fb": _FEEDBACK_SHARE * uniform["W_fb"],
        "W_out": _READOUT_SHARE * uniform["W_out"],
    }


def _balance(scaled: Array, fixed: Array) -> None:
    """Scale each row of the first block in place, so that it cancels the same row of the second."""
    have = np.abs(scaled.sum(axis=1))
    wanted = np.abs(fixed.sum(axis=1))
    both = (have > 0) & (wanted > 0)
    scaled[both] *= (wanted[both] / have[both])[:, None]


def _time_constants(settings: NetworkSettings, rng: np.random.Generator) -> float | Array:
    if not settings.tau_max_ms:
        return settings.tau_ms
    return settings.tau_ms * (settings.tau_max_ms / settings.tau_ms) ** rng.random(settings.n_neurons)


def settings_around(init: Network, settings: S) -> S:
    """`settings` with the make-up of an existing network. One that was changed to something else is refused."""
    varied = np.ndim(init.tau_ms) and np.ptp(init.tau_ms) > 0
    own = {
        "n_neurons": init.n_neurons,
        "excitatory_fraction": init.n_excitatory / init.n_neurons,
        "tau_ms": float(np.min(init.tau_ms)),
        "tau_max_ms": float(np.max(init.tau_ms)) if varied else 0.0,
        "activation": init.activation,
    }
    # Where the network is one that these settings could have drawn, they describe it already.
    if round(settings.excitatory_fraction * init.n_neurons) == init.n_excitatory:
        del own["excitatory_fraction"]
    if varied and settings.tau_ms <= np.min(init.tau_ms) and np.max(init.tau_ms) <= settings.tau_max_ms:
        del own["tau_ms"], own["tau_max_ms"]
    for name, value in own.items():
        given = getattr(settings, name)
        require(
            given in (value, getattr(NetworkSettings, name)),
            f"{name} = {given}, but the network to start from has {value}",
        )
    if init.b is not None and not settings.tonic_std:
        own["tonic_std"] = float(np.std(init.b)) or 1.0
    return settings.replace(**own, output_bias=settings.output_bias or init.b_out is not None)


def continued_network(init: Network, settings: NetworkSettings, allowed: Params) -> Network:
    """`init` with the time step, noise and connections of `settings`. A bias that it lacks starts at zero."""
    weights = {name: init.params.get(name, 0.0) * mask for name, mask in allowed.items()}
    noise_std = settings.noise_at(settings.dt_ms)
    net = init.replace(**weights, dt_ms=settings.dt_ms, noise_std=noise_std, noise_scaling=settings.noise_scaling)
    if settings.dale:
        lower, upper = dale_bounds(net)
        for name, array in net.params.items():
            require(
                ((lower[name] <= array) & (array <= upper[name])).all(),
                f"{name} of the network to start from breaks Dale's law, and training would clip it; set dale to false",
            )
    return net.astype(settings.dtype)
