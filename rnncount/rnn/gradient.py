"""The one way in to a gradient: check the arguments, choose the method, add the penalties on the weights."""

import math
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, Seed
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.core.settings import require_known
from rnncount.rnn import bptt, learning
from rnncount.rnn.batch import Batch, Method
from rnncount.rnn.checks import (
    GRADIENT_ARRAYS,
    checked_input,
    checked_noise,
    checked_start,
    checked_targets,
    explain_overflow,
    require_loss_fits,
    require_network,
)
from rnncount.rnn.fast import kernel
from rnncount.rnn.losses import LOSSES, weight_penalty
from rnncount.rnn.network import MATRICES, Network

METHODS: dict[str, Any] = {"bptt": kernel.loss_and_gradients, "readable": bptt.loss_and_gradients, **learning.METHODS}


def loss_and_gradients(
    net: Network,
    u: Any,
    target: Any,
    *,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: str = "squared",
    rate_penalty: float = 0.0,
    weight_l1: float = 0.0,
    weight_l2: float = 0.0,
    method: str = "bptt",
    window: int | None = None,
) -> tuple[float, Params]:
    """The loss on a batch of trials, and its gradient for each of `net.params`.

    u is (B, I) or (T, B, I). `rng`, `noise` and `r0` are as for `simulate`.

    With `loss="squared"`, target is (T, B, O), and the loss is the mean of (y − target)². With "cross_entropy", y
    holds logits, target holds integer labels, (T, B), and the mean is over steps and trials. `mask`, of shape (T,),
    (T, B) or (T, B, O), multiplies the terms before the mean; what a `numpy.ma` target hides gets a weight of 0.

    `rate_penalty` adds that much of the mean of r². `weight_l1` and `weight_l2` add that much of Σ|w| and of Σw²,
    over the four matrices.

    `method` is "bptt", "readable" (the same, by the plain code), "checkpointed", "rtrl", "local", or "truncated",
    which needs a `window` in steps.

    >>> import rnncount as rc
    >>> loss, grads = rc.loss_and_gradients(rc.load("paper"), [[3, 4]], np.full((50, 1, 1), 3.0), rng=0)
    >>> {name: grad.shape for name, grad in grads.items()}
    {'W': (100, 100), 'W_in': (100, 2), 'W_fb': (100, 1), 'W_out': (1, 100)}
    """
    chosen = choose_method(method, window)
    l1 = non_negative("weight_l1", weight_l1)
    l2 = non_negative("weight_l2", weight_l2)
    stored = GRADIENT_ARRAYS.get(method, 0)
    batch = checked_batch(net, u, target, rng, noise, mask, r0, loss, rate_penalty, stored)
    with np.errstate(over="ignore", invalid="ignore"):
        return gradient_with_penalties(chosen, net, batch, l1, l2)


def adjoints(
    net: Network,
    u: Any,
    target: Any,
    *,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: str = "squared",
    rate_penalty: float = 0.0,
) -> bptt.Adjoints:
    """`dL_dr` and `dL_dh`, (T, B, N), and `dL_dy`, (T, B, O). The arguments are those of `loss_and_gradients`.

    >>> import rnncount as rc
    >>> rc.adjoints(rc.load("paper"), [[3, 4]], np.full((50, 1, 1), 3.0), rng=0).dL_dr.shape
    (50, 1, 100)
    """
    batch = checked_batch(net, u, target, rng, noise, mask, r0, loss, rate_penalty)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = bptt.forward(net, batch.u, batch.whole_noise(net), batch.r0)
        value, dL_dy_direct, dL_dr_direct = bptt.direct_terms(batch, trace)
    if not math.isfinite(value):
        explain_overflow(net)
    return bptt.backward(net, trace, dL_dy_direct, dL_dr_direct)


def checked_batch(
    net: Network,
    u: Any,
    target: Any,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: str = "squared",
    rate_penalty: float = 0.0,
    stored: int = GRADIENT_ARRAYS["readable"],
) -> Batch:
    require_network(net)
    require_known("loss", loss, LOSSES)
    target, mask = checked_targets("target", target, mask, net.dtype)
    require_loss_fits(loss, target, net.n_outputs)
    u = checked_input(net, u, len(target), stored)
    require(target.shape[1] == u.shape[1], f"target has shape {target.shape}, but u holds {u.shape[1]} trials")
    return Batch(
        u,
        target,
        mask,
        r0=checked_start(net, u, r0),
        noise=checked_noise(net, u, rng, noise),
        rng=rng,
        loss=LOSSES[loss],
        rate_penalty=non_negative("rate_penalty", rate_penalty),
    )


def choose_method(method: str, window: int | None) -> Method:
    require_known("method", method, METHODS)
    if method != "truncated":
        require(window is None, f'window = {window} has no effect unless method is "truncated"')
        return METHODS[method]
    require(window is not None, 'the method "truncated" needs a window, in steps')
    return partial(METHODS[method], window=whole_number("window", window))


def gradient_with_penalties(method: Method, net: Network, batch: Batch, l1: float, l2: float) -> tuple[float, Params]:
    """The method's loss and gradients, with the penalties on the weights added."""
    loss, grads = method(net, batch)
    if not math.isfinite(loss):
        explain_overflow(net)
    if l1 or l2:
        penalty, slopes = weight_penalty({name: net.params[name] for name in MATRICES}, l1, l2)
        loss += penalty
        for name, slope in slopes.items():
            grads[name] += slope
    return loss, grads
