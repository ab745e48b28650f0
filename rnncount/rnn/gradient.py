"""The one way in to a gradient: check the arguments, choose the method, add the penalties on the weights."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.core.settings import require_known
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch, Gradient
from rnncount.rnn.checks import (
    GRADIENT_ARRAYS,
    checked_input,
    checked_noise,
    checked_start,
    checked_targets,
    explain_overflow,
    require_loss_fits,
)
from rnncount.rnn.kinds import AnyNetwork, Method, kind_of, require_network, require_rate_network
from rnncount.rnn.losses import LOSSES, checked_loss, live_steps, weight_penalty
from rnncount.rnn.network import Network
from rnncount.rnn.settings import METHOD_NAMES

_SEE_WHOLE_TRIALS = ("bptt", "readable")  # the other methods take the loss a stretch at a time


def loss_and_gradients(
    net: AnyNetwork,
    u: Any,
    target: Any,
    *,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: str | Callable[..., Any] = "squared",
    rate_penalty: float = 0.0,
    weight_l1: float = 0.0,
    weight_l2: float = 0.0,
    method: str = "bptt",
    window: int | None = None,
    return_state: bool = False,
) -> Any:
    """The loss on a batch of trials, and its gradient for each of `net.params`.

    `u`, `rng`, `noise` and `r0` are as for `simulate`. With `return_state`, a third result is the last state, (B, S),
    from which the next window of a stream can start.

    With `loss="squared"`, target is (T, B, O), and the loss is the mean of (y − target)². With "cross_entropy", y
    holds logits, target holds integer labels, (T, B), and the mean is over steps and trials. `mask`, of shape (T,),
    (T, B) or (T, B, O), multiplies the terms before the mean; what a `numpy.ma` target hides gets a weight of 0.
    With "poisson", y is the logarithm of the expected count, and the terms are eʸ − target·y. `loss` may also be a
    function `(y, target, mask) -> (value, dL_dy)`, whose mask is None or has three axes.

    `rate_penalty` adds that much of the mean of r², leaving out the steps after a trial's last weight in `mask`.
    `weight_l1` and `weight_l2` add that much of Σ|w| and of Σw², over every matrix.

    `method` is "bptt", "readable" (the same, by the plain code), "checkpointed", or "truncated", which needs a
    `window` in steps. A `Network` also has "rtrl" and "local".

    >>> import rnncount as rc
    >>> loss, grads = rc.loss_and_gradients(rc.load("paper"), [[3, 4]], np.full((50, 1, 1), 3.0), rng=0)
    >>> {name: grad.shape for name, grad in grads.items()}
    {'W': (100, 100), 'W_in': (100, 2), 'W_fb': (100, 1), 'W_out': (1, 100)}
    """
    rule = choose_rule(net, method, window, non_negative("weight_l1", weight_l1), non_negative("weight_l2", weight_l2))
    batch = checked_batch(net, u, target, rng, noise, mask, r0, loss, rate_penalty, GRADIENT_ARRAYS.get(method, 0))
    with np.errstate(over="ignore", invalid="ignore"):
        gradient = rule.gradient(net, batch, with_state=return_state)
    return tuple(gradient) if return_state else (gradient.loss, gradient.grads)


def adjoints(
    net: Network,
    u: Any,
    target: Any,
    *,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: str | Callable[..., Any] = "squared",
    rate_penalty: float = 0.0,
) -> bptt.Adjoints:
    """`dL_dr` and `dL_dh`, (T, B, N), and `dL_dy`, (T, B, O). The arguments are those of `loss_and_gradients`.

    >>> import rnncount as rc
    >>> rc.adjoints(rc.load("paper"), [[3, 4]], np.full((50, 1, 1), 3.0), rng=0).dL_dr.shape
    (50, 1, 100)
    """
    require_rate_network(net, "adjoints")
    batch = checked_batch(net, u, target, rng, noise, mask, r0, loss, rate_penalty)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = bptt.forward(net, batch.u, batch.whole_noise(net), batch.r0)
        value, dL_dy_direct, dL_dr_direct = bptt.direct_terms(batch, trace)
    if not math.isfinite(value):
        explain_overflow(net)
    return bptt.backward(net, trace, dL_dy_direct, dL_dr_direct)


def checked_batch(
    net: AnyNetwork,
    u: Any,
    target: Any,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: Any = "squared",
    rate_penalty: float = 0.0,
    stored: int = GRADIENT_ARRAYS["readable"],
) -> Batch:
    require_network(net)
    loss = checked_loss(loss)
    target, mask = checked_targets("target", target, mask, net.dtype)
    require_loss_fits(loss, target, mask, net.n_outputs)
    u = checked_input(net, u, len(target), stored)
    require(target.shape[1] == u.shape[1], f"target has shape {target.shape}, but u holds {u.shape[1]} trials")
    return Batch(
        u,
        target,
        mask,
        r0=checked_start(net, u.shape[1], r0),
        noise=checked_noise(net, u, rng, noise),
        rng=rng,
        loss=loss,
        live=live_steps(mask),
        rate_penalty=non_negative("rate_penalty", rate_penalty),
    )


@dataclass(frozen=True)
class Rule:
    """A way to get a network's gradient, with the penalties on its weights."""

    method: Method
    sees_whole_trials: bool
    l1: float
    l2: float

    def gradient(self, net: AnyNetwork, batch: Batch, with_state: bool = False) -> Gradient:
        loss_comes_first = batch.loss not in LOSSES.values() and not self.sees_whole_trials
        if loss_comes_first or with_state:
            batch = batch.with_generator()
            rerun = batch.again()
        if loss_comes_first:
            y, _ = kind_of(net).run_through(net, batch.again())
            batch = _with_loss_worked_out(batch, y)
        loss, grads, state = Gradient(*self.method(net, batch))
        if not math.isfinite(loss):
            explain_overflow(net)
        if with_state and state is None:
            _, state = kind_of(net).run_through(net, rerun)

        if self.l1 or self.l2:
            matrices = {name: array for name, array in net.params.items() if array.ndim == 2}
            penalty, slopes = weight_penalty(matrices, self.l1, self.l2)
            loss += penalty
            for name, slope in slopes.items():
                grads[name] += slope
        return Gradient(loss, grads, state)


def choose_rule(net: AnyNetwork, method: str, window: int | None, l1: float = 0.0, l2: float = 0.0) -> Rule:
    methods = kind_of(net).methods
    require_known("method", method, METHOD_NAMES)
    if method not in methods:
        require_rate_network(net, f'the method "{method}"')
    chosen = methods[method]
    if method == "truncated":
        require(window is not None, 'the method "truncated" needs a window, in steps')
        chosen = partial(chosen, window=whole_number("window", window))
    else:
        require(window is None, f'window = {window} has no effect unless method is "truncated"')
    return Rule(chosen, method in _SEE_WHOLE_TRIALS, l1, l2)


def _with_loss_worked_out(batch: Batch, y: Array) -> Batch:
    """A caller's loss need not be a mean over steps. So take it on all of y, and deal out its slopes."""
    value, dL_dy = batch.loss(y, batch.target, batch.mask)

    def as_a_mean(y_of_stretch: Array, slopes: Array, mask: Array | None) -> tuple[float, Array]:
        return value, slopes * (len(y) / len(y_of_stretch))

    return replace(batch, target=dL_dy, mask=None, loss=as_a_mean)
