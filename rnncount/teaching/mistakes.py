"""Backward passes with classic mistakes built in, to recognise a mistake by the gradient that it gives."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.batch import Trace
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.attempt import agree


@dataclass(frozen=True)
class Departures:
    """How a backward pass departs from the right one. The defaults depart nowhere."""

    feedback: bool = True
    feedback_into_W_out: bool = True
    leak: str = "1 - alpha"  # or "0", "1", "alpha"
    recurrence: bool = True
    transposed: bool = True
    gate: str = "drive"  # or "none", "rate", "tanh"
    gate_shift: int = 0
    gate_edge: str = "wrap"  # what a shifted gate reads past the end: "wrap", "edge", "closed" or "open"
    alpha_through_time: bool = True
    alpha_into_weights: bool = True
    alpha_twice: bool = False
    state_before: bool = True
    summed_axes: tuple[int, ...] = ()
    factor_two: bool = True
    last_step_first: bool = True


@dataclass(frozen=True)
class Mistake:
    name: str
    hint: str
    forms: tuple[dict[str, Any], ...]  # the ways in which people make it


_EDGES = ("wrap", "edge", "closed", "open")
_AXES = [(0, 1, 2), (0,), (1,), (2,), (0, 1), (0, 2), (1, 2)]
MISTAKES = (
    Mistake("feedback path dropped", "y[t] also feeds h[t+1] through W_fb", ({"feedback": False},)),
    Mistake("leak dropped", "r[t] also feeds r[t+1] directly, times (1 - alpha)", ({"leak": "0"},)),
    Mistake("leak of the wrong size", "r[t+1] keeps a share 1 - alpha of r[t]", ({"leak": "1"}, {"leak": "alpha"})),
    Mistake("recurrent path dropped", "r[t] also feeds h[t+1] through W", ({"recurrence": False},)),
    Mistake("ReLU gate dropped", "dL_dh is zero wherever h <= 0; multiply by trace.gate[t]", ({"gate": "none"},)),
    Mistake(
        "ReLU gate taken from the rate", "a silent neuron's r stays above 0; use trace.gate[t]", ({"gate": "rate"},)
    ),
    Mistake(
        "ReLU gate off by one step",
        "trace.gate[t] belongs to the step that made trace.r[t]",
        tuple({"gate_shift": shift, "gate_edge": edge} for shift in (1, -1) for edge in _EDGES),
    ),
    Mistake(
        "dt/tau missing",
        "relu(h) enters r times alpha = dt/tau",
        (
            {"alpha_through_time": False, "alpha_into_weights": False},
            {"alpha_through_time": False},
            {"alpha_into_weights": False},
        ),
    ),
    Mistake(
        "dt/tau applied twice",
        "dL_dh holds alpha already, so it goes back through W as it is",
        ({"alpha_twice": True},),
    ),
    Mistake(
        "slope of tanh",
        "this network has a ReLU, whose slope is trace.gate[t]; 1 - r**2 was the slope of tanh",
        ({"gate": "tanh"},),
    ),
    Mistake(
        "W not transposed", "the forward pass has r @ W.T, so the backward has dL_dh @ W", ({"transposed": False},)
    ),
    Mistake(
        "W_out's path through the feedback missed",
        "the gradient of W_out needs all of dL_dy, with the part that returns through W_fb",
        ({"feedback_into_W_out": False},),
    ),
    Mistake(
        "sum for mean",
        "the loss is a mean over steps, trials and outputs; divide by all three",
        tuple({"summed_axes": axes} for axes in _AXES),
    ),
    Mistake("factor 2 missing", "the derivative of error**2 is 2 * error", ({"factor_two": False},)),
    Mistake("state off by one step", "h[t] reads r[t-1] and y[t-1], not r[t] and y[t]", ({"state_before": False},)),
    Mistake(
        "loop runs forward",
        "the adjoint of step t needs that of step t + 1, so visit the steps in reverse, from last to first",
        ({"last_step_first": False},),
    ),
    Mistake(
        "no path through time",
        "nothing reaches step t from step t + 1; carry dL_dr and dL_dh back from the last step to the first, "
        "through the leak, W and W_fb",
        ({"leak": "0", "recurrence": False, "feedback": False},),
    ),
)


def departing_gradients(net: Network, u: Array, trace: Trace, target: Array, how: Departures) -> Params:
    alpha = net.alpha
    gates = _gates(trace, how)
    direct = squared_error(trace.y, target)[1] * math.prod(target.shape[axis] for axis in how.summed_axes)
    if not how.factor_two:
        direct /= 2
    leak = {"1 - alpha": 1 - alpha, "0": 0.0, "1": 1.0, "alpha": alpha}[how.leak]
    W = net.W if how.transposed else net.W.T
    W = W if how.recurrence else np.zeros_like(W)
    W = alpha * W if how.alpha_twice else W
    W_fb = net.W_fb if how.feedback else np.zeros_like(net.W_fb)

    gated = np.empty_like(trace.r)
    into_y = np.empty_like(trace.y)
    dL_dr = dL_dh = np.zeros_like(trace.r[0])
    steps = range(len(target))
    for t in reversed(steps) if how.last_step_first else steps:
        dL_dy = direct[t] + dL_dh @ W_fb
        dL_dr = dL_dy @ net.W_out + leak * dL_dr + dL_dh @ W
        gated[t] = dL_dr * gates[t]
        into_y[t] = dL_dy if how.feedback_into_W_out else direct[t]
        dL_dh = gated[t] * (alpha if how.alpha_through_time else 1)

    def over_steps_and_trials(adjoint: Array, read: Array) -> Array:
        return np.tensordot(adjoint, read, axes=((0, 1), (0, 1)))

    into_h = gated * (alpha if how.alpha_into_weights else 1)
    r, y = (np.concatenate([0 * x[:1], x[:-1]]) if how.state_before else x for x in (trace.r, trace.y))
    grads = {
        "W": over_steps_and_trials(into_h, r),
        "W_in": over_steps_and_trials(into_h, u),
        "W_fb": over_steps_and_trials(into_h, y),
        "W_out": over_steps_and_trials(into_y, trace.r),
        "b": into_h.sum(axis=(0, 1)),
    }
    return {name: grads[name] for name in net.params}


def _gates(trace: Trace, how: Departures) -> Array:
    kinds = {"drive": trace.gate, "none": np.ones_like(trace.gate), "rate": trace.r > 0, "tanh": 1 - trace.r**2}
    gates = kinds[how.gate]
    shifted = np.roll(gates, how.gate_shift, axis=0)
    if how.gate_shift and how.gate_edge != "wrap":
        end = 0 if how.gate_shift > 0 else -1
        shifted[end] = gates[end] if how.gate_edge == "edge" else how.gate_edge == "open"
    return shifted


def diagnose(net: Network, u: Array, trace: Trace, target: Array, grads: Params) -> tuple[Mistake, ...]:
    """The mistake, or else the pair of mistakes, that gives `grads`. Empty if there is none."""
    for count in (1, 2):
        for mistakes in itertools.combinations(MISTAKES, count):
            for forms in itertools.product(*(mistake.forms for mistake in mistakes)):
                how = Departures(**{key: value for form in forms for key, value in form.items()})
                theirs = departing_gradients(net, u, trace, target, how)
                if all(agree(grads[name], gradient) for name, gradient in theirs.items()):
                    return mistakes
    return ()
