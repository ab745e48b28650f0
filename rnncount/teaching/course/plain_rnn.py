"""The checks of notebook 1, and the networks that it uses."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, generator
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import (
    Passed,
    copies,
    expect,
    expect_arrays,
    expect_close,
    expect_results,
    naming_slips,
)


def random_weights(N: int, I: int, O: int, rng: Seed = 0) -> Params:
    """W, (N, N), W_in, (N, I), and W_out, (O, N), each scaled by the number of values that it adds up."""
    random = generator(rng)
    shapes = {"W": (N, N), "W_in": (N, I), "W_out": (O, N)}
    return {name: random.normal(0, 0.8 / np.sqrt(shape[1]), shape) for name, shape in shapes.items()}


def _example(T: int, B: int, N: int, I: int, O: int) -> tuple[Params, Network, Array, bptt.Trace]:
    """With α = 1 and no feedback, the package's network is the plain one."""
    params = random_weights(N, I, O, rng=T)
    net = Network(params["W"], params["W_in"], np.zeros((N, O)), params["W_out"], dt_ms=100.0, activation="tanh")
    u = generator(0).normal(size=(T, B, I))
    return params, net, u, bptt.forward(net, u, np.zeros((T, B, N)))


def check_forward(forward: Callable) -> Passed:
    examples = [_example(6, 2, 5, 3, 4), _example(3, 4, 2, 1, 1)]
    with naming_slips(forward, "forward", slips.FORWARD, [(params, u) for params, _, u, _ in examples]):
        for params, _, u, trace in examples:
            r, y = expect_results(forward(copies(params), u.copy()), "r", "y")
            expect(np.shape(r) == trace.r.shape, f"r has shape {np.shape(r)}, but (T, B, N) is {trace.r.shape}.")
            expect_close("r[0]", r[0], trace.r[0], "W has no part in step 0, so the fault is in the input or in tanh.")
            expect_close("r", r, trace.r, "Step 0 is right, so the fault is in what one step takes from the last.")
            expect_close("y", y, trace.y, "The rates are right, so the fault is in the line for y.")
    return Passed("the rates and the readout are right")


def check_squared_error(function: Callable) -> Passed:
    calls = [tuple(generator(0).normal(size=(2, *shape))) for shape in ((5, 3, 2), (2, 4, 7))]
    with naming_slips(function, "squared_error", slips.SQUARED_ERROR, calls):
        for y, target in calls:
            loss, dL_dy = expect_results(function(y.copy(), target.copy()), "loss", "dL_dy")
            right_loss, right_slope = squared_error(y, target)
            expect_close("The loss", loss, right_loss, "It is the mean of the squared errors, over all three axes.")
            expect_close("dL_dy", dL_dy, right_slope, "The loss is right. Differentiate it by one entry of y.")
    return Passed("the loss and its derivative are right")


def check_finite_differences(function: Callable) -> Passed:
    """The loss is a cubic, for which the central difference is known exactly at any step."""
    params = {"a": np.array([1.0, -2.0]), "b": np.array([[0.5, 3.0, -1.0], [2.0, 0.0, 1.5]])}

    def loss_of(at: Params) -> float:
        return float(np.sum(at["a"] ** 3) + at["a"].sum() * np.sum(at["b"] ** 2))

    calls = [(loss_of, params, step) for step in (0.25, 1e-4)]
    with naming_slips(function, "finite_differences", slips.FINITE_DIFFERENCES, calls):
        for _, _, step in calls:
            expected = {
                "a": 3 * params["a"] ** 2 + step**2 + np.sum(params["b"] ** 2),
                "b": 2 * params["a"].sum() * params["b"],
            }
            handed = copies(params)
            found = function(loss_of, handed, step)
            advice = "Compare your lines with the formula for the central difference."
            expect_arrays(f"With a step of {step}, the slope for {{}}", found, expected, advice)
            expect_arrays("After the call, {}", handed, params, "Leave the weights as you found them.")
    return Passed("these are central differences")


def check_orders(function: Callable) -> Passed:
    """The orders are measured here, on the exponential, and not looked up."""
    steps = np.array([1e-2, 1e-3])
    slopes = {"forward": np.expm1(steps) / steps, "central": np.sinh(steps) / steps}
    advice = "On the right arm, by how many powers of ten does the error fall when the step falls by one?"
    with naming_slips(function, "orders", slips.ORDERS, [()]):
        orders = expect_results(function(), "the order of the forward difference", "that of the central difference")
        for order, (name, slope) in zip(orders, slopes.items()):
            measured = np.log10((slope[0] - 1) / (slope[1] - 1))
            expect(abs(order - measured) < 0.2, f"The order of the {name} difference is not {order}.", advice)
    return Passed("both orders are right")


def check_backward(backward: Callable) -> Passed:
    cases = {
        (1, 1): "Nothing travels through time yet, so the fault is on the way from y to r, to h and to the weights.",
        (1, 3): "One trial is right, so the fault is in how the trials are added up.",
        (2, 3): "One step is right, so the fault is in what step 0 takes from step 1, or in the sum of their shares.",
        (7, 3): "Two steps are right, so the fault is in what a step hands on from the steps after it.",
    }
    calls = []
    gradients = []
    for T, B in cases:
        params, net, u, trace = _example(T, B, N=4 + T, I=2, O=4)
        dL_dy = generator(1).normal(size=trace.y.shape)
        right = bptt.gradients(net, u, trace, bptt.backward(net, trace, dL_dy))
        calls.append((params, u, trace.r, dL_dy))
        gradients.append({name: right[name] for name in ("W_out", "W_in", "W")})

    with naming_slips(backward, "backward", slips.BACKWARD, calls):
        for ((T, B), advice), arguments, expected in zip(cases.items(), calls, gradients):
            found = backward(*deepcopy(arguments))
            expect_arrays(f"With T = {T} and B = {B}, the gradient of {{}}", found, expected, advice)
    return Passed("the gradients are right for one step, for two, and for seven")
