"""Interventions on a trained network: lesions, and a pulse of current."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array
from rnncount.core.errors import non_negative, require
from rnncount.rnn.analysis.linear import time_step_ms
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import explain_overflow, steps_in, tokens_in
from rnncount.rnn.network import CellNetwork, require_network, require_steps
from rnncount.rnn.simulation import batch_to_simulate, run_through

_TRIAL_MS = 2000.0
N = TypeVar("N", bound=CellNetwork)


@dataclass(frozen=True)
class Effect:
    """The readout, (T, B, O), without and with an intervention, under the same noise."""

    label: str
    time_ms: Array
    control: Array
    treated: Array
    span_ms: tuple[float, float] | None = None  # when the intervention acted, unless throughout
    timeless: bool = False  # the network's data have no unit of time, so a picture counts steps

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
    require_network(net)
    dead = net.chosen(neurons)
    indices = np.flatnonzero(dead).tolist()
    return net.replace(
        **net.cell.cut_off(net.params, dead),
        silenced=(*net.silenced, *indices),
        provenance={**net.provenance, "lesioned": [*net.provenance.get("lesioned", []), *indices]},
    )


def lesion_effect(
    net: CellNetwork, u: Any, neurons: Iterable[int], *, trial_ms: float = _TRIAL_MS, rng: Seed = 0, r0: Any = None
) -> Effect:
    """What the loss of `neurons` does to the readout, under the same noise.

    A constant input, (B, I), runs for `trial_ms`. One that varies, (T, B, I) or tokens, runs for its own length.
    `r0` is as for `simulate`. In a network without a `dt_ms`, all times count steps. The result has `control` and
    `treated`, (T, B, O), their last difference `final_shift`, and `time_ms`.

    >>> import rnncount as rc
    >>> rc.lesion_effect(rc.load("counter"), [[3, 4]], range(80, 85), trial_ms=300).treated.shape
    (300, 1, 1)
    """
    batch, time_ms = _trial(net, u, trial_ms, rng, r0)
    chosen = np.flatnonzero(net.chosen(neurons))
    control = _readout(net, batch)
    treated = _readout(lesion(net, chosen), batch)
    label = f"Lesion of {len(chosen)} of {net.n_neurons} neurons"
    return Effect(label, time_ms, control, treated, timeless=not time_step_ms(net))


def pulse_effect(
    net: CellNetwork,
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
    batch, time_ms = _trial(net, u, trial_ms, rng, r0)
    pulse, label = _pulse(net, amplitude, neurons)
    start_ms = non_negative("at_ms", at_ms)
    end_ms = start_ms + non_negative("duration_ms", duration_ms)
    dt_ms = time_ms[0]
    require(
        duration_ms and round(end_ms / dt_ms, 6) <= len(time_ms),
        f"the pulse must last a while and end within the trial, so at_ms + duration_ms is at most {time_ms[-1]:g}",
    )
    covered_ms = np.minimum(time_ms, end_ms) - np.maximum(time_ms - dt_ms, start_ms)
    share = (covered_ms / dt_ms).clip(0).round(9).astype(net.dtype)
    control = _readout(net, batch, pulse, 0 * share)  # by the same arithmetic, so the two are equal until the pulse
    treated = _readout(net, batch, pulse, share)
    return Effect(label, time_ms, control, treated, (start_ms, end_ms), not time_step_ms(net))


def _readout(net: CellNetwork, batch: Batch, pulse: Any = None, share: Any = None) -> Array:
    """y, with any `pulse`, (N,), of which each step gets its `share`, (T,)."""
    with np.errstate(over="ignore", invalid="ignore"):
        y = run_through(net, batch)[0] if pulse is None else _pulsed_readout(net, batch, pulse, share)
    if not np.isfinite(y[-1]).all():
        explain_overflow(net)
    return y


def _pulsed_readout(net: CellNetwork, batch: Batch, pulse: Array, share: Array) -> Array:
    state = batch.first_state(net)
    cell = net.running_cell
    r = np.empty((*batch.u.shape[:2], net.n_neurons), net.dtype)
    for t, xi in enumerate(batch.whole_noise(net)):
        if share[t]:
            state, xi = net.cell.pulsed(state, xi, share[t] * pulse, share.sum())
        state, r[t], _ = cell.step(net.params, state, batch.u[t], xi)
    return net.read_out(r)


def _pulse(net: CellNetwork, amplitude: Any, neurons: Iterable[int] | None) -> tuple[Array, str]:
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


def _trial(net: CellNetwork, u: Any, trial_ms: float, rng: Seed, r0: Any) -> tuple[Batch, Array]:
    """The trials with their noise, and the time after each step."""
    require_network(net)
    require_steps(net, "an intervention")
    dt_ms = net.dt_ms or 1.0
    # The default must suit any time step.
    n_steps = math.ceil(round(trial_ms / dt_ms, 6)) if trial_ms == _TRIAL_MS else steps_in("trial_ms", trial_ms, dt_ms)
    if tokens_in(net, u) is not None or np.ndim(u) == 3:
        agrees = trial_ms == _TRIAL_MS or n_steps == len(u)
        require(agrees, f"u lasts {len(u)} steps, but trial_ms makes {n_steps}; leave trial_ms out")
        n_steps = len(u)
    elif np.ndim(u) == 2:
        constant = net.dt_ms or trial_ms != _TRIAL_MS or len(u) == 1
        require(constant, "u could be one series or constant trials; pass u[:, None], or else state trial_ms")
        u = np.asarray(u, float)[None]
    batch = batch_to_simulate(net, u, n_steps, rng, None, r0)
    return replace(batch, noise=batch.whole_noise(net)), dt_ms * np.arange(1, n_steps + 1)
