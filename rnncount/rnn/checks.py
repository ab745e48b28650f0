"""Checks on the arrays that describe trials, and on their size. They run once, before any memory is taken."""

import math
from typing import Any, NoReturn

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array, masked_entries, real_array
from rnncount.core.errors import DivergenceError, require, whole_number
from rnncount.core.memory import require_memory
from rnncount.rnn.losses import LOSSES, Loss, binary_cross_entropy, cross_entropy, poisson
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.tokens import OneHot, one_hot
from rnncount.settings import MAX_STEPS

MAX_STATES = 500_000_000  # steps × trials × neurons held in memory at once
_SURELY_FITS = 10**8  # bytes; asking the system costs more than a small simulation


def steps_in(name: str, duration_ms: float, dt_ms: float) -> int:
    """The number of Euler steps in a duration, which must be whole."""
    steps = duration_ms / dt_ms
    require(steps >= 0, f"{name} must be a time of 0 ms or more, not {duration_ms:g}")
    require(steps <= MAX_STEPS, f"{name} = {duration_ms:g} ms takes {steps:,.0f} steps, and the limit is {MAX_STEPS:,}")
    require(
        math.isclose(steps, round(steps), rel_tol=1e-9),
        f"a time step of {dt_ms:g} ms does not divide {name} = {duration_ms:g} ms",
    )
    return round(steps)


def check_size(n_steps: int, n_trials: int, width: int, of: str = "neurons", bytes_each: float = 0) -> None:
    """Refuse (steps, trials, width) values if they are beyond the limit, or beyond this machine at `bytes_each`."""
    require(n_steps <= MAX_STEPS, f"{n_steps:,} steps were asked for, and the limit is {MAX_STEPS:,}")
    size = n_steps * n_trials * width
    shape = f"{n_steps:,} steps x {n_trials:,} trials x {width:,} {of}"
    require(size <= MAX_STATES, f"{shape} is above the limit of {MAX_STATES:,} states")
    if size * bytes_each > _SURELY_FITS:
        require_memory(size * bytes_each, f"holding {shape}")


def require_room(net: CellNetwork, n_steps: int, n_trials: int, arrays: int) -> None:
    """Refuse to hold so many `arrays` of every step's state and output, beside a few of the readout."""
    width = max(net.n_state, net.n_neurons, net.n_outputs)
    values = arrays * (net.n_state + net.n_neurons) / 2 + 3 * net.n_outputs
    of = "outputs" if width > max(net.n_state, net.n_neurons) else "neurons"
    check_size(n_steps, n_trials, width, of, net.dtype.itemsize * values / width)


def checked_input(net: CellNetwork, u: Any, n_steps: int) -> Array:
    """`u` as the cell takes it, (T, B, I)."""
    n_steps = whole_number("the number of steps", n_steps)
    check_size(n_steps, 1, 1)
    I = net.n_inputs
    tokens = tokens_in(net, u)
    if tokens is not None:
        require(len(tokens) == n_steps, f"u holds tokens for {len(tokens)} steps, but there are {n_steps}")
        return one_hot("u", tokens, I, net.dtype)
    u = finite_array("u", u, np.float64 if net.meaning.units else net.dtype)
    fits = u.ndim in (2, 3) and all(u.shape) and u.shape[-1] == I and (u.ndim == 2 or len(u) in (1, n_steps))
    require(fits, f"u has shape {u.shape}, but it must be (trials, {I}) or ({n_steps}, trials, {I})")
    return at_every_step(net.inward(u), n_steps)


def tokens_in(net: CellNetwork, u: Any) -> Array | None:
    """The tokens, (T, B), if that is what `u` holds: integers of (T, B) or (T, B, 1) for a network that takes them."""
    takes_tokens = net.meaning.tokens
    if isinstance(u, OneHot):
        require(takes_tokens is not False, "the inputs are tokens, but this network was made for values")
        return u.tokens
    u = real_array("u", u)
    if takes_tokens is False or u.dtype.kind not in "iu" or not u.size or u.ndim < 2 or u.shape[2:] not in ((), (1,)):
        return None
    tokens = u.reshape(u.shape[:2])
    if takes_tokens or u.shape[-1] != net.n_inputs:
        return tokens
    could_be_tokens = net.n_inputs > 1 and u.min() >= 0 and u.max() < net.n_inputs and len(u) > 1
    require(
        not could_be_tokens,
        f"u holds integers of {u.shape}, and this network does not record whether it takes tokens; "
        "for tokens pass u[..., None], and for a constant input to each trial pass u.astype(float)",
    )
    return None


def at_every_step(u: Array, n_steps: int) -> Array:
    return u if u.ndim == 3 and len(u) == n_steps else np.broadcast_to(u, (n_steps, *u.shape[-2:]))


def checked_noise(net: CellNetwork, u: Array, rng: Seed, noise: Any) -> Array | None:
    if noise is None:
        return None
    require(rng is None, "pass rng or noise, not both")
    noise = finite_array("noise", noise, net.dtype)
    shape = (*u.shape[:2], net.n_noise)
    require(noise.shape == shape, f"noise has shape {noise.shape}, but it must be (steps, trials, neurons) = {shape}")
    return noise


def checked_start(net: CellNetwork, n_trials: int, r0: Any) -> Array | None:
    """`r0` as a new array of (B, S)."""
    if r0 is None:
        return None
    r0 = finite_array("r0", r0, net.dtype)
    shape = (n_trials, net.n_state)
    require(r0.shape in (shape, shape[1:]), f"r0 has shape {r0.shape}, but it must be {shape[1:]} or {shape}")
    r0 = np.broadcast_to(r0, shape).copy()
    r0[:, net.silent_states] = 0
    return r0


def checked_targets(name: str, target: Any, mask: Any, dtype: Any = None) -> tuple[Array, Array | None]:
    """Targets as (T, B, O) with a mask of that shape, or labels as (T, B) with a mask of (T, B, 1).

    NaN, and whatever a masked array hides, is a gap, and gets a weight of zero.
    """
    hidden = masked_entries(target)
    target = real_array(name, target if hidden is None else np.ma.asarray(target).filled(0))
    gaps = np.isnan(target)
    if gaps.any():
        hidden = gaps if hidden is None else hidden | gaps
        target = np.where(gaps, 0, target)
    labelled = target.ndim == 2 and target.dtype.kind in "iu"
    require(
        target.size and (labelled or target.ndim == 3),
        f"{name} has shape {target.shape} and type {target.dtype}, but it must be (steps, trials, outputs), "
        "or integer labels of (steps, trials)",
    )
    shape = (*target.shape, 1) if labelled else target.shape
    mask = checked_mask(mask, shape, dtype or np.float64)
    if hidden is not None:
        weights = np.ones(shape, dtype) if mask is None else mask
        mask = weights * ~hidden.reshape(shape)
    if not labelled:
        return finite_array(name, target, dtype), mask
    lowest = counted_labels(target, mask).min(initial=0)
    require(lowest >= 0, f"{name} holds a negative label; to leave a step out, give it a weight of 0 in mask")
    return target, mask


def counted_labels(labels: Array, mask: Array | None) -> Array:
    """Those with any weight. The others are padding, and may be anything, such as PyTorch's −100."""
    return labels if mask is None else labels[mask[..., 0] > 0]


def checked_mask(mask: Any, shape: tuple[int, ...], dtype: Any) -> Array | None:
    """Loss weights as (T, B, O), from (T,), (T, B) or (T, B, O); an axis of length 1 is repeated."""
    if mask is None:
        return None
    mask = finite_array("mask", mask, dtype)
    fits = 1 <= mask.ndim <= 3 and all(have in (1, want) for have, want in zip(mask.shape, shape))
    require(fits, f"mask has shape {mask.shape}, but it must be {shape[:1]}, {shape[:2]} or {shape}")
    require((mask >= 0).all(), "mask holds a negative weight")
    return np.broadcast_to(mask.reshape(mask.shape + (1,) * (3 - mask.ndim)), shape)


def require_loss_fits(loss: Loss, target: Array, mask: Array | None, n_outputs: int) -> None:
    """`target` and `mask` have been through `checked_targets`. A caller's own loss reads them as it likes."""
    name = next((name for name, known in LOSSES.items() if loss is known), None)
    if name is None:
        return
    counted = True if mask is None else (mask > 0).reshape(target.shape)
    lowest, highest = target.min(initial=0, where=counted), target.max(initial=0, where=counted)
    if loss is cross_entropy:
        require(target.ndim == 2, f"cross_entropy needs integer labels of (steps, trials), not of shape {target.shape}")
        require(n_outputs > 1, "cross_entropy needs an output for each class, and so at least two")
        advice = "a Task's n_classes says how many a new network gets"
        require(highest < n_outputs, f"there is a label {highest}, but only {n_outputs} outputs; {advice}")
        return
    require(
        target.ndim == 3 or loss is binary_cross_entropy,
        f"target has shape {target.shape}, but the {name} loss needs (steps, trials, outputs); "
        'for labels, set loss="cross_entropy"',
    )
    fits = target.shape[2:] == (n_outputs,) or (target.ndim, n_outputs) == (2, 1)
    require(fits, f"target has shape {target.shape}, but the network has {n_outputs} outputs")
    require(loss is not poisson or lowest >= 0, "the Poisson loss needs counts, but a target is negative")
    in_range = loss is not binary_cross_entropy or 0 <= lowest <= highest <= 1
    require(in_range, f"the {name} loss needs targets from 0 to 1, but they run from {lowest:g} to {highest:g}")


def explain_overflow(net: CellNetwork) -> NoReturn:
    for name, array in net.params.items():
        finite_array(name, array)  # it may have been changed in place since the network was made
    raise DivergenceError(f"the activity overflowed {net.dtype}: the network is unstable on these inputs")
