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
from rnncount.rnn import bptt, local, rtrl
from rnncount.rnn.batch import Batch, Gradient
from rnncount.rnn.cells import loop
from rnncount.rnn.checks import (
    check_size,
    checked_input,
    checked_noise,
    checked_start,
    checked_targets,
    explain_overflow,
    require_loss_fits,
    require_room,
)
from rnncount.rnn.losses import LOSSES, Loss, checked_loss, live_steps, weight_penalty
from rnncount.rnn.network import CellNetwork, Network, require_network, require_rate_network, require_steps
from rnncount.rnn.simulation import run_through
from rnncount.settings import METHOD_NAMES

_SEE_WHOLE_TRIALS = ("bptt", "readable")  # the other methods take the loss a stretch at a time
_KERNEL_ARRAYS = 2  # of (T, B, N) that are held at once, about
_CELL_ARRAYS = 10


def loss_and_gradients(
    net: CellNetwork,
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

    The loss is the weighted mean Σ mask·error / Σ mask, so a step with a weight of 0 changes nothing. `mask` is (T,),
    (T, B) or (T, B, O). A target that is NaN, or that a `numpy.ma` array hides, gets a weight of 0.

    With `loss="squared"`, target is (T, B, O), and the error is (y − target)². With "cross_entropy", y holds logits,
    and target holds integer labels, (T, B). With "binary_cross_entropy", each y is the logit of a yes or no. With
    "poisson", y is the logarithm of the expected count. `loss` may also be a function
    `(y, target, mask) -> (value, dL_dy)`, whose mask is None, or has three axes and is scaled to a mean of 1.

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
    batch = checked_batch(net, u, target, rng, noise, mask, r0, loss, rate_penalty)
    rule.require_room(net, len(batch.u), batch.u.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        gradient = rule.gradient(net, batch)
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
    require_room(net, len(batch.u), batch.u.shape[1], _CELL_ARRAYS)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = bptt.forward(net, batch.u, batch.whole_noise(net), batch.r0)
        value, dL_dy_direct, dL_dr_direct = batch.direct_terms(trace.y, trace.r)
    if not math.isfinite(value):
        explain_overflow(net)
    return bptt.backward(net, trace, dL_dy_direct, dL_dr_direct)


def checked_batch(
    net: CellNetwork,
    u: Any,
    target: Any,
    rng: Seed = None,
    noise: Any = None,
    mask: Any = None,
    r0: Any = None,
    loss: Any = "squared",
    rate_penalty: float = 0.0,
) -> Batch:
    require_network(net)
    loss = checked_loss(loss)
    target, mask = checked_targets("target", target, mask, net.dtype)
    require_loss_fits(loss, target, mask, net.n_outputs)
    u = checked_input(net, u, len(target))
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

    name: str
    method: Callable[[Any, Batch], Gradient]
    window: int | None
    l1: float
    l2: float

    def gradient(self, net: CellNetwork, batch: Batch) -> Gradient:
        if batch.loss not in LOSSES.values() and self.name not in _SEE_WHOLE_TRIALS:
            batch = _with_loss_worked_out(net, batch.with_generator())
        if net.meaning.units:
            batch = replace(batch, loss=partial(_on_own_readout, net, batch.loss))
        loss, grads, state = self.method(net, batch)
        if not math.isfinite(loss):
            explain_overflow(net)

        if self.l1 or self.l2:
            matrices = {name: array for name, array in net.params.items() if array.ndim == 2}
            penalty, slopes = weight_penalty(matrices, self.l1, self.l2)
            loss += penalty
            for name, slope in slopes.items():
                grads[name] += slope
        return Gradient(loss, grads, state)

    def require_room(self, net: Any, n_steps: int, n_trials: int) -> None:
        """Refuse a batch whose gradient would not fit in memory."""
        check_size(n_steps, n_trials, net.n_outputs, "outputs")
        held = {"truncated": self.window or 1, "checkpointed": math.isqrt(n_steps), "rtrl": 1, "local": 1}
        arrays = _KERNEL_ARRAYS if self.name == "bptt" and _has_kernel(net) else _CELL_ARRAYS
        require_room(net, min(held.get(self.name, n_steps), n_steps), n_trials, arrays)
        if self.name == "rtrl":
            rtrl.check_sensitivities(net, n_trials)


def choose_rule(net: CellNetwork, method: str, window: int | None, l1: float = 0.0, l2: float = 0.0) -> Rule:
    require_network(net)
    require_known("method", method, METHOD_NAMES)
    if method == "truncated":
        require(window is not None, 'the method "truncated" needs a window, in steps')
        window = whole_number("window", window)
    else:
        require(window is None, f'window = {window} has no effect unless method is "truncated"')
    if method not in _SEE_WHOLE_TRIALS:
        require_steps(net, f'the method "{method}"')
    if method in ("rtrl", "local"):
        require_rate_network(net, f'the method "{method}"')

    methods: dict[str, Any] = {
        "bptt": loop.bptt,
        "readable": partial(loop.bptt, readable=True),
        "truncated": partial(loop.truncated, window=window or 1),
        "checkpointed": loop.checkpointed,
        "rtrl": rtrl.loss_and_gradients,
        "local": local.loss_and_gradients,
    }
    if _has_kernel(net):
        from rnncount.rnn.fast import kernel  # it loads SciPy, which no other network needs

        methods |= {"bptt": kernel.loss_and_gradients, "readable": bptt.loss_and_gradients}
    return Rule(method, methods[method], window, l1, l2)


def _has_kernel(net: CellNetwork) -> bool:
    return isinstance(net, Network) and "start" not in net.params


def _on_own_readout(net: Any, loss: Loss, y: Array, target: Array, mask: Array | None) -> tuple[float, Array]:
    """The methods know y as W_out·r + b_out. The loss reads it in the units of the targets."""
    value, dL_dy = loss(net.outward(y), target, mask)
    spread = net.meaning.units.output_spread
    return value, dL_dy if spread is None else (dL_dy * spread).astype(y.dtype)


def _with_loss_worked_out(net: CellNetwork, batch: Batch) -> Batch:
    """A caller's loss need not be a mean over steps. So take it on all of y, and deal out its slopes."""
    y, _ = run_through(net, batch.again())
    value, dL_dy = batch.loss(y, batch.target, batch.mask)

    def as_a_mean(y_of_stretch: Array, slopes: Array, mask: Array | None) -> tuple[float, Array]:
        return value, slopes * (len(y) / len(y_of_stretch))

    return replace(batch, target=dL_dy, mask=None, loss=as_a_mean)
