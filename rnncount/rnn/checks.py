"""Checks on the arrays that describe trials, and on their size. They run once, before any memory is taken."""

import warnings
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array, masked_entries, real_array
from rnncount.core.errors import DivergenceError, require, whole_number
from rnncount.core.memory import require_memory
from rnncount.rnn.losses import Loss, cross_entropy, poisson, squared_error
from rnncount.rnn.settings import MAX_STEPS
from rnncount.rnn.tokens import OneHot, one_hot

if TYPE_CHECKING:
    from rnncount.rnn.kinds import AnyNetwork

MAX_STATES = 500_000_000  # steps × trials × neurons held in memory at once
_SURELY_FITS = 10**8  # bytes; asking the system costs more than a small simulation

# Arrays of (T, B, N) that are held at once, about.
SIMULATION_ARRAYS = 4
GRADIENT_ARRAYS = {"bptt": 2, "readable": 6}  # the other methods never hold every step


def check_size(n_steps: int, n_trials: int, width: int, of: str = "neurons") -> None:
    """Refuse an array of (steps, trials, width) that is too large. `of` says what its last axis counts."""
    require(n_steps <= MAX_STEPS, f"{n_steps:,} steps were asked for, and the limit is {MAX_STEPS:,}")
    require(
        n_steps * n_trials * width <= MAX_STATES,
        f"{n_steps:,} steps x {n_trials:,} trials x {width:,} {of} is above the limit of {MAX_STATES:,} states",
    )


def check_states(n_steps: int, n_trials: int, n_neurons: int, bytes_each: int) -> None:
    """Refuse to hold every step of a batch if that is beyond the limit, or beyond this machine."""
    check_size(n_steps, n_trials, n_neurons)
    n_bytes = n_steps * n_trials * n_neurons * bytes_each
    if n_bytes > _SURELY_FITS:
        require_memory(n_bytes, f"holding {n_steps:,} steps of {n_trials:,} trials of {n_neurons:,} neurons")


def checked_input(net: "AnyNetwork", u: Any, n_steps: int, stored: int = SIMULATION_ARRAYS) -> Array:
    """`u` as (T, B, I). `stored` is the number of arrays of (T, B, S) that will be held in memory."""
    n_steps = whole_number("the number of steps", n_steps)
    I = net.n_inputs
    tokens = _tokens_in(u, n_steps, I)
    u = finite_array("u", u, net.dtype) if tokens is None else one_hot("u", tokens, I, net.dtype)
    fits = u.ndim in (2, 3) and all(u.shape) and u.shape[-1] == I and (u.ndim == 2 or len(u) == n_steps)
    require(fits, f"u has shape {u.shape}, but it must be (trials, {I}) or ({n_steps}, trials, {I})")
    if stored:
        check_states(n_steps, u.shape[-2], max(net.n_state, net.n_neurons), stored * net.dtype.itemsize)
    else:
        check_size(n_steps, u.shape[-2], net.n_outputs, "outputs")
    return at_every_step(u, n_steps)


def _tokens_in(u: Any, n_steps: int, n_inputs: int) -> Array | None:
    """Integers of (T, B) or (T, B, 1), unless they fit as ordinary inputs, which is how they were always read."""
    if isinstance(u, OneHot):
        return u.tokens
    u = real_array("u", u)
    if u.dtype.kind not in "iu" or u.ndim < 2 or len(u) != n_steps or not u.size or n_inputs == 1:
        return None
    if u.shape[2:] == (1,):
        return u[..., 0]
    if u.shape[1:] == (n_inputs,) and u.min() >= 0 and 1 < u.max() < n_inputs:
        reading = f"u is read as a constant input of {n_inputs} lines for each of {n_steps} trials"
        warnings.warn(f"{reading}; for tokens pass u[..., None], and for a constant input pass floats", stacklevel=4)
    return u if u.ndim == 2 and u.shape[1] != n_inputs else None


def at_every_step(u: Array, n_steps: int) -> Array:
    return u if u.ndim == 3 else np.broadcast_to(u, (n_steps, *u.shape))


def checked_noise(net: "AnyNetwork", u: Array, rng: Seed, noise: Any) -> Array | None:
    if noise is None:
        return None
    require(rng is None, "pass rng or noise, not both")
    noise = finite_array("noise", noise, net.dtype)
    shape = (*u.shape[:2], net.n_noise)
    require(noise.shape == shape, f"noise has shape {noise.shape}, but it must be (steps, trials, neurons) = {shape}")
    return noise


def checked_start(net: "AnyNetwork", n_trials: int, r0: Any) -> Array | None:
    """`r0` as a new array of (B, S)."""
    if r0 is None:
        return None
    r0 = finite_array("r0", r0, net.dtype)
    shape = (n_trials, net.n_state)
    require(r0.shape in (shape, shape[1:]), f"r0 has shape {r0.shape}, but it must be {shape[1:]} or {shape}")
    r0 = np.broadcast_to(r0, shape).copy()
    if net.silenced:
        r0[:, net.states_of(net.silenced)] = 0
    return r0


def checked_targets(name: str, target: Any, mask: Any, dtype: Any = None) -> tuple[Array, Array | None]:
    """Targets as (T, B, O) with a mask of that shape, or labels as (T, B) with a mask of (T, B, 1).

    Entries that a masked array hides get a weight of zero.
    """
    hidden = masked_entries(target)
    if hidden is not None:
        target = np.ma.asarray(target).filled(0)
    target = real_array(name, target)
    require(
        not np.isnan(target).any(),
        f"{name} holds NaN; where there is no target, write any number and give it a weight of 0 in mask",
    )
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
    if loss is cross_entropy:
        require(target.ndim == 2, f"cross_entropy needs integer labels of (steps, trials), not of shape {target.shape}")
        require(n_outputs > 1, "cross_entropy needs an output for each class, and so at least two")
        largest = counted_labels(target, mask).max(initial=0)
        require(largest < n_outputs, f"there is a label {largest}, but only {n_outputs} outputs")
    if loss in (squared_error, poisson):
        name = "Poisson loss" if loss is poisson else "squared error"
        require(
            target.ndim == 3,
            f"target has shape {target.shape}, but the {name} needs (steps, trials, outputs); "
            'for labels, set loss="cross_entropy"',
        )
        outputs = f"the network has {n_outputs} outputs"
        require(target.shape[2] == n_outputs, f"target has shape {target.shape}, but {outputs}")
    if loss is poisson:
        counted = True if mask is None else mask > 0
        require(target.min(initial=0, where=counted) >= 0, "the Poisson loss needs counts, but a target is negative")


def explain_overflow(net: "AnyNetwork") -> NoReturn:
    for name, array in net.params.items():
        finite_array(name, array)  # it may have been changed in place since the network was made
    raise DivergenceError(f"the activity overflowed {net.dtype}: the network is unstable on these inputs")
