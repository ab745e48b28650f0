"""The weights that training starts from: the paper's, those for any task, or an existing network's."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from scipy.linalg import eigvals, svdvals

from rnncount.core.arrays import Array, Params, stream
from rnncount.core.errors import require
from rnncount.rnn.constraints import connections, dale_bounds, neuron_signs, no_bounds
from rnncount.rnn.network import MATRICES, Network
from rnncount.rnn.settings import FIRST_WEIGHTS, ONLY_FOR_CELLS, EngineSettings, NetworkSettings

_GAMMA_SHAPE = 0.5  # many weak weights and a few strong ones
_FEEDBACK_SHARE = 0.1  # of the paper's size
_READOUT_SHARE = 0.3
_ANY_SPREAD = 1.0  # only says that there is a b
S = TypeVar("S", bound=NetworkSettings)


@dataclass(frozen=True)
class Start:
    """A network that is ready to be trained."""

    network: Any
    learner: Any  # the same at the time step of the gradients
    allowed: Params  # which weights exist
    bounds: tuple[Params, Params]  # the lowest and highest value of each
    unused: tuple[str, ...]  # settings that have no effect on it


def start(
    settings: EngineSettings,
    init: Network | None,
    cell: None,
    n_inputs: int,
    n_outputs: int,
    masks: Mapping[str, Any] | None,
) -> Start:
    allowed = connections(settings, n_inputs, n_outputs, masks)
    if masks and "W" in masks and not np.all(masks["W"]) and allowed["W_fb"].any() and allowed["W_out"].any():
        bypass = "the mask on W is bypassed: with feedback on, neurons also reach each other through the readout"
        warnings.warn(f"{bypass}; set feedback to false to prevent it", stacklevel=5)
    if init is None:
        net = initial_network(settings, n_inputs, n_outputs, masks)
        unused = []
    else:
        net = continued_network(init, settings, allowed)
        unused = [name for name in FIRST_WEIGHTS if getattr(settings, name) != _recorded(init).get(name)]
        if init.b is None:
            unused = [name for name in unused if name != "tonic_std"]  # it says whether to add a b
    dt_ms = settings.train_dt_ms or settings.dt_ms
    learner = net.replace(dt_ms=dt_ms, noise_std=settings.noise_at(dt_ms))
    bounds = dale_bounds(net) if settings.dale else no_bounds(net.params)
    return Start(net, learner, allowed, bounds, ("cell", *ONLY_FOR_CELLS, *unused))


def initial_network(
    settings: NetworkSettings, n_inputs: int, n_outputs: int, masks: Mapping[str, Any] | None = None
) -> Network:
    """A new network, with the connections that the settings and the masks allow.

    >>> net = initial_network(NetworkSettings(), n_inputs=3, n_outputs=2)
    >>> bool(abs(net.W.sum(axis=1)).max() < 1e-6), bool((net.W[:, 80:] <= 0).all())
    (True, True)
    """
    allowed = connections(settings, n_inputs, n_outputs, masks)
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


def settle(settings: S, init: Network | None, cell: Any) -> tuple[S, None]:
    """`settings` with the make-up of the network to start from, if there is one."""
    require(cell is None, "the network to start from is a rate network, so it has no use for a cell")
    settings.refuse_unused(ONLY_FOR_CELLS, "on the rate network; it is for a cell")
    if init is None:
        return settings, None
    varied = np.ndim(init.tau_ms) and np.ptp(init.tau_ms) > 0
    facts = {
        "cell": "rate",
        "n_neurons": init.n_neurons,
        "excitatory_fraction": init.n_excitatory / init.n_neurons,
        "tau_ms": float(np.min(init.tau_ms)),
        "tau_max_ms": float(np.max(init.tau_ms)) if varied else 0.0,
        "activation": init.activation,
    }
    # Where the network is one that these settings could have drawn, they describe it already.
    if round(settings.excitatory_fraction * init.n_neurons) == init.n_excitatory:
        del facts["excitatory_fraction"]
    if varied and settings.tau_ms <= np.min(init.tau_ms) and np.max(init.tau_ms) <= settings.tau_max_ms:
        del facts["tau_ms"], facts["tau_max_ms"]
    adds_b = init.b is None or not settings.tonic_std
    drawn = [name for name in FIRST_WEIGHTS if name in settings.stated and not (name == "tonic_std" and adds_b)]
    facts |= {name: _recorded(init)[name] for name in drawn if name in _recorded(init)}
    settings = settings.giving_way(facts, [*facts, *drawn], "the network to start from")

    if init.b is not None and not settings.tonic_std:
        settings = settings.with_defaults(tonic_std=_ANY_SPREAD)
    return settings.with_defaults(output_bias=settings.output_bias or init.b_out is not None), None


def _recorded(net: Network) -> Mapping[str, Any]:
    return net.provenance.get("settings", {})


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
