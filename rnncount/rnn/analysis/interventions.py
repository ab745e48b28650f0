"""Interventions on a trained network: lesions, and a pulse of current."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array
from rnncount.core.errors import require
from rnncount.rnn.limits import steps_in
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise
from rnncount.rnn.simulation import simulate
from rnncount.rnn.trials import checked_input


@dataclass(frozen=True)
class Effect:
    """The readout, (T, B, O), without and with an intervention, under the same noise."""

    label: str
    time_ms: Array
    control: Array
    treated: Array
    span_ms: tuple[float, float] | None = None  # when the intervention acted, unless throughout

    @property
    def final_shift(self) -> Array:
        return self.treated[-1] - self.control[-1]


def lesion(net: Network, neurons: Iterable[int]) -> Network:
    """A copy in which `neurons` are cut off: nothing reaches them, and they reach nothing."""
    alive = ~_chosen(net, neurons)
    cut = {
        "W": net.W * alive * alive[:, None],
        "W_in": net.W_in * alive[:, None],
        "W_fb": net.W_fb * alive[:, None],
        "W_out": net.W_out * alive,
        "b": None if net.b is None else net.b * alive,
    }
    earlier = net.provenance.get("lesioned", [])
    return net.replace(**cut, provenance={**net.provenance, "lesioned": [*earlier, *np.flatnonzero(~alive).tolist()]})


def lesion_effect(net: Network, u: Any, neurons: Iterable[int], *, trial_ms: float = 2000.0, rng: Seed = 0) -> Effect:
    """What the loss of `neurons` does to the readout on the inputs u."""
    chosen = np.flatnonzero(_chosen(net, neurons))
    u, time_ms, noise = _trial(net, u, trial_ms, rng)
    control, treated = (simulate(n, u, len(u), noise=noise).y for n in (net, lesion(net, chosen)))
    return Effect(f"Lesion of {len(chosen)} of {net.n_neurons} neurons", time_ms, control, treated)


def pulse_effect(
    net: Network,
    u: Any,
    amplitude: float,
    *,
    at_ms: float = 250.0,
    duration_ms: float = 50.0,
    neurons: Iterable[int] | None = None,
    trial_ms: float = 2000.0,
    rng: Seed = 0,
) -> Effect:
    """What adding `amplitude` to the drive of `neurons` (by default the excitatory ones) for a while does."""
    chosen = _chosen(net, range(net.n_excitatory) if neurons is None else neurons)
    u, time_ms, noise = _trial(net, u, trial_ms, rng)
    start, length = steps_in("at_ms", at_ms, net.dt_ms), steps_in("duration_ms", duration_ms, net.dt_ms)
    require(
        length and start + length <= len(u), f"the pulse must last a while and end within the {trial_ms:g} ms trial"
    )
    control = simulate(net, u, len(u), noise=noise).y
    noise[start : start + length, :, chosen] += finite_array("amplitude", amplitude, net.dtype)
    treated = simulate(net, u, len(u), noise=noise).y
    label = f"Pulse of {amplitude:g} to {chosen.sum()} neurons"
    return Effect(label, time_ms, control, treated, (at_ms, at_ms + duration_ms))


def _trial(net: Network, u: Any, trial_ms: float, rng: Seed) -> tuple[Array, Array, Array]:
    u = checked_input(net, u, steps_in("trial_ms", trial_ms, net.dt_ms))
    return u, net.dt_ms * np.arange(1, len(u) + 1), draw_noise(net, len(u), u.shape[1], rng)


def _chosen(net: Network, neurons: Iterable[int]) -> Array:
    indices = np.array(list(neurons))
    require(
        not indices.size or indices.dtype.kind in "iu", f"neurons must be whole-number indices, not {indices.dtype}"
    )
    outside = indices[(indices < 0) | (indices >= net.n_neurons)]
    require(not outside.size, f"neurons are numbered from 0 to {net.n_neurons - 1}, so there is no {outside[:1]}")
    return np.isin(np.arange(net.n_neurons), indices)
