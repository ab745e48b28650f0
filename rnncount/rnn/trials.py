"""Checks on the arrays that describe a batch of trials, shared by the readable code and the kernel."""

import numbers
from typing import Any, NoReturn

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array
from rnncount.core.errors import DivergenceError, require
from rnncount.counting.settings import check_size
from rnncount.rnn.network import Network


def checked_input(net: Network, u: Any, n_steps: int, stored: bool = True) -> Array:
    """`u` as (T, B, I). `stored` says whether every step's rates will be held in memory."""
    require(isinstance(net, Network), f"expected a counting Network, not {type(net).__name__}")
    whole = isinstance(n_steps, numbers.Integral) and n_steps >= 1
    require(whole, f"the number of steps must be a whole number of 1 or more, not {n_steps!r}")
    u = finite_array("u", u, net.dtype)
    I = net.n_inputs
    fits = u.ndim in (2, 3) and u.size and u.shape[-1] == I and (u.ndim == 2 or len(u) == n_steps)
    require(fits, f"u has shape {u.shape}, but it must be (trials, {I}) or ({n_steps}, trials, {I})")
    check_size(int(n_steps), u.shape[-2], net.n_neurons if stored else net.n_outputs)
    return np.broadcast_to(u, (n_steps, *u.shape[-2:]))


def checked_noise(net: Network, u: Array, rng: Seed, noise: Any) -> Array | None:
    if noise is None:
        return None
    require(rng is None, "pass rng or noise, not both")
    noise = finite_array("noise", noise, net.dtype)
    shape = (*u.shape[:2], net.n_neurons)
    require(noise.shape == shape, f"noise has shape {noise.shape}, but it must be (steps, trials, neurons) = {shape}")
    return noise


def checked_trials(net: Network, u: Any, target: Any, mask: Any) -> tuple[Array, Array, Array | None]:
    """`u` as (T, B, I), and `target` and `mask` as (T, B, O)."""
    target = finite_array("target", target, getattr(net, "dtype", None))
    require(target.ndim == 3, f"target has shape {target.shape}, but it must be (steps, trials, outputs)")
    u = checked_input(net, u, len(target))
    shape = (*u.shape[:2], net.n_outputs)
    require(target.shape == shape, f"target has shape {target.shape}, but u and the network need {shape}")
    return u, target, checked_mask(mask, shape, net.dtype)


def checked_mask(mask: Any, shape: tuple[int, ...], dtype: Any) -> Array | None:
    """Loss weights as (T, B, O), from (T,), (T, B) or (T, B, O); an axis of length 1 is repeated."""
    if mask is None:
        return None
    mask = finite_array("mask", mask, dtype)
    fits = 1 <= mask.ndim <= 3 and all(have in (1, want) for have, want in zip(mask.shape, shape))
    require(fits, f"mask has shape {mask.shape}, but it must be {shape[:1]}, {shape[:2]} or {shape}")
    require((mask >= 0).all(), "mask holds a negative weight")
    return np.broadcast_to(mask.reshape(mask.shape + (1,) * (3 - mask.ndim)), shape)


def explain_overflow(net: Network) -> NoReturn:
    for name, array in net.params.items():
        finite_array(name, array)  # it may have been changed in place since the network was made
    raise DivergenceError(f"the activity overflowed {net.dtype}: the network is unstable on these inputs")
