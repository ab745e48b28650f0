"""Interventions on a trained network: lesions, and a pulse of current."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array
from rnncount.core.errors import non_negative, require
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import checked_input, checked_start, explain_overflow
from rnncount.rnn.kinds import AnyNetwork, kind_of
from rnncount.rnn.settings import steps_in
from rnncount.rnn.simulation import simulate
from rnncount.rnn.tokens import OneHot

_TRIAL_MS = 2000.0
N = TypeVar("N", bound=AnyNetwork)


@dataclass(frozen=True)
class Effect:
    """The readout, (T, B, O), without and with an intervention, under the same noise."""

    label: str
    time_ms: Array
    control: Array
    treated: Array
    span_ms: tuple[float, float] | None = None  # when the intervention acted, unless throughout
    time_unit: str = "ms"  # or "steps", for a network without a time step

    @property
    def final_shift(self) -> Array:
        return self.treated[-1] - self.control[-1]


def lesion(net: N, neurons: Iterable[int]) -> N:
    """A copy in which `neurons` are cut off and silent: nothing reaches them, not even noise, and they reach nothing.

    A cell's neurons are its outputs, and all of the state that belongs to them is held at zero too.

    >>> import rnncount as rc
    >>> cut = rc.lesion(rc.load("counter"), range(80, 85))
    >>> bool(rc.simulate(cut, [[3, 4]], 100, rng=0).r[..., 80:85].any())
    False
    """
    kind = kind_of(net)
    dead = net.chosen(neurons)
    indices = np.flatnonzero(dead).tolist()
    return net.replace(  # type: ignore[return-value]
        **kind.cut_off(net, dead),
        silenced=(*net.silenced, *indices),
        provenance={**net.provenance, "lesioned": [*net.provenance.get("lesioned", []), *indices]},
    )


def lesion_effect(
    net: AnyNetwork, u: Any, neurons: Iterable[int], *, trial_ms: float = _TRIAL_MS, rng: Seed = 0, r0: Any = None
) -> Effect:
    """What the loss of `neurons` does to the readout, under the same noise.

    A constant input, (B, I), runs for `trial_ms`. One that varies, (T, B, I) or tokens, runs for its own length.
    `r0` is as for `simulate`. In a network without a `dt_ms`, all times count steps. The result has `control` and
    `treated`, (T, B, O), their last difference `final_shift`, and `time_ms`.

    >>> import rnncount as rc
    >>> rc.lesion_effect(rc.load("counter"), [[3, 4]], range(80, 85), trial_ms=300).treated.shape
    (300, 1, 1)
    """
    u, time_ms, noise = _trial(net, u, trial_ms, rng)
    chosen = np.flatnonzero(net.chosen(neurons))
    control = simulate(net, u, len(u), noise=noise, r0=r0).y
    treated = simulate(lesion(net, chosen), u, len(u), noise=noise, r0=r0).y
    label = f"Lesion of {len(chosen)} of {net.n_neurons} neurons"
    return Effect(label, time_ms, control, treated, time_unit=_unit(net))


def pulse_effect(
    net: AnyNetwork,
    u: Any,
    amplitude: Any,
    *,
    at_ms: float = 250.0,
    duration_ms: float = 50.0,
    neurons: Iterable[int] | None = None,
    trial_ms: float = _TRIAL_MS,
    rng: Seed = 0,
    r0: Any = None,
) -> Effect:
    """What adding `amplitude` to the pre-activation of some neurons for a while does to the readout.

    `amplitude` is one number, or one for each of `neurons`, in their order. Without `neurons`, one number goes to the
    excitatory neurons, and an array of (N,) to all. A step that the pulse covers only in part gets that share of it.
    `u`, `trial_ms`, `r0` and the result are as for `lesion_effect`.

    A cell need have no pre-activation, so its pulse is added to the state: `amplitude` in all, spread over the pulse's
    steps, to the first number of each neuron's state. Without `neurons` it goes to all of them.

    >>> import rnncount as rc
    >>> effect = rc.pulse_effect(rc.load("counter"), [[3, 4]], 0.5, trial_ms=400)
    >>> int(np.flatnonzero(effect.treated != effect.control)[0])
    250
    """
    u, time_ms, noise = _trial(net, u, trial_ms, rng)
    pulse, label = _pulse(net, amplitude, neurons)
    start_ms = non_negative("at_ms", at_ms)
    end_ms = start_ms + non_negative("duration_ms", duration_ms)
    dt_ms = time_ms[0]
    require(
        duration_ms and round(end_ms / dt_ms, 6) <= len(u),
        f"the pulse must last a while and end within the {time_ms[-1]:g} {_unit(net)} of the trial",
    )
    covered_ms = np.minimum(time_ms, end_ms) - np.maximum(time_ms - dt_ms, start_ms)
    share = (covered_ms / dt_ms).clip(0).round(9).astype(net.dtype)
    control = simulate(net, u, len(u), noise=noise, r0=r0).y
    batch = Batch(u, r0=checked_start(net, u.shape[1], r0), noise=noise)
    with np.errstate(over="ignore", invalid="ignore"):
        treated = kind_of(net).pulsed(net, batch, share, pulse)
    if not np.isfinite(treated[-1]).all():
        explain_overflow(net)
    return Effect(label, time_ms, control, treated, (start_ms, end_ms), _unit(net))


def _pulse(net: AnyNetwork, amplitude: Any, neurons: Iterable[int] | None) -> tuple[Array, str]:
    """What each neuron gets, (N,), and its description."""
    amplitude = finite_array("amplitude", amplitude, net.dtype)
    if neurons is None:
        n_excitatory = getattr(net, "n_excitatory", net.n_neurons)
        neurons = range(net.n_neurons if amplitude.shape == (net.n_neurons,) else n_excitatory)
    indices: Any = list(neurons) if np.iterable(neurons) else neurons
    n_chosen = net.chosen(indices).sum()
    require(
        amplitude.size == 1 or (amplitude.shape == (n_chosen,) and n_chosen == len(indices)),
        f"amplitude has shape {amplitude.shape}, but it must be one number or one for each of {n_chosen} neurons",
    )
    pulse = np.zeros(net.n_neurons, net.dtype)
    pulse[indices] = amplitude.ravel()
    size = f"{amplitude.min():.3g} to {amplitude.max():.3g}" if np.ptp(amplitude) else f"{amplitude.max():g}"
    return pulse, f"Pulse of {size} to {n_chosen} neurons"


def _trial(net: AnyNetwork, u: Any, trial_ms: float, rng: Seed) -> tuple[Array, Array, Array]:
    """The input as (T, B, I), the time after each step, and the noise."""
    kind = kind_of(net)
    dt_ms = net.dt_ms or 1.0
    u = u if isinstance(u, OneHot) else finite_array("u", u)
    tokens = u.ndim == 2 and u.dtype.kind in "iu" and u.shape[1] != net.n_inputs
    if u.ndim == 3 or tokens:
        n_steps = len(u)
        require(
            trial_ms == _TRIAL_MS or math.isclose(trial_ms, n_steps * dt_ms),
            f"u lasts {n_steps * dt_ms:g} {_unit(net)}, but trial_ms is {trial_ms:g}; leave trial_ms out",
        )
    elif trial_ms == _TRIAL_MS:  # the default must suit any time step
        n_steps = math.ceil(round(trial_ms / dt_ms, 6))
    else:
        n_steps = steps_in("trial_ms", trial_ms, dt_ms)
    u = checked_input(net, u, n_steps)
    return u, dt_ms * np.arange(1, n_steps + 1), kind.draw_noise(net, n_steps, u.shape[1], rng)


def _unit(net: AnyNetwork) -> str:
    return "ms" if net.dt_ms else "steps"
