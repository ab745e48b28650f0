"""The checks of notebook 1, and the networks that it uses."""

from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, generator
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.course.checking import (
    Passed,
    copies,
    expect,
    expect_arrays,
    expect_close,
    expect_results,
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
    for sizes in ((6, 2, 5, 3, 4), (3, 4, 2, 1, 1)):
        params, _, u, trace = _example(*sizes)
        r, y = expect_results(forward(copies(params), u.copy()), "r", "y")
        expect(np.shape(r) == trace.r.shape, f"r has shape {np.shape(r)}, but (T, B, N) is {trace.r.shape}.")
        expect_close("r[0]", r[0], trace.r[0], "The rates before step 0 are zero, so r[0] depends on u[0] alone.")
        expect_close("r", r, trace.r, "Step 0 is right. Does each step read the rates before it, through W.T?")
        expect_close("y", y, trace.y, "The rates are right. y[t] reads the new rates, r[t].")
    return Passed("the rates and the readout are right")


def check_squared_error(function: Callable) -> Passed:
    for shape in ((5, 3, 2), (2, 4, 7)):
        y, target = generator(0).normal(size=(2, *shape))
        loss, dL_dy = expect_results(function(y.copy(), target.copy()), "loss", "dL_dy")
        right_loss, right_slope = squared_error(y, target)
        expect_close("The loss", loss, right_loss, "It is a mean over steps, trials and outputs.")
        expect_close("dL_dy", dL_dy, right_slope, "Differentiate the square, and remember what the mean divides by.")
    return Passed("the loss and its derivative are right")


def check_finite_differences(function: Callable) -> Passed:
    """The loss is a cubic, for which the central difference is known exactly at any step."""
    params = {"a": np.array([1.0, -2.0]), "b": np.array([[0.5, 3.0, -1.0], [2.0, 0.0, 1.5]])}

    def loss_of(at: Params) -> float:
        return float(np.sum(at["a"] ** 3) + at["a"].sum() * np.sum(at["b"] ** 2))

    for step in (0.5, 1e-4):
        expected = {
            "a": 3 * params["a"] ** 2 + step**2 + np.sum(params["b"] ** 2),
            "b": 2 * params["a"].sum() * params["b"],
        }
        handed = copies(params)
        hint = "Move one entry at a time, by +step and by -step, and put it back before you move the next."
        expect_arrays("The slope for {}", function(loss_of, handed, step), expected, hint)
        expect_arrays("After the call, {}", handed, params, "Leave the weights as you found them.")
    return Passed("these are central differences")


def check_orders(function: Callable) -> Passed:
    """The orders are measured here, on the exponential, and not looked up."""
    orders = expect_results(function(), "the order of the forward difference", "that of the central difference")
    steps = np.array([1e-2, 1e-3])
    slopes = {"forward": np.expm1(steps) / steps, "central": np.sinh(steps) / steps}
    for order, (name, slope) in zip(orders, slopes.items()):
        measured = np.log10((slope[0] - 1) / (slope[1] - 1))
        expect(
            abs(order - measured) < 0.2,
            f"The order of the {name} difference is not {order}. On the right arm, by how many powers of ten does the "
            "error fall when the step falls by one?",
        )
    return Passed("both orders are right")


def check_backward(backward: Callable) -> Passed:
    cases = {
        (1, 1): "Nothing travels through time yet. Check the slope of tanh, and that the rates before step 0 are zero.",
        (1, 3): "One trial is right. Add up the shares of all the trials.",
        (2, 3): "One step is right. Does r[0] collect from h[1], are both shares added, and does W read r[t-1]?",
        (7, 3): "Two steps are right. Do you hand on the whole adjoint of each step to the one before it?",
    }
    for (T, B), hint in cases.items():
        params, net, u, trace = _example(T, B, N=3 + T, I=2, O=3)
        dL_dy = generator(1).normal(size=trace.y.shape)
        right = bptt.gradients(net, u, trace, bptt.backward(net, trace, dL_dy))
        found = backward(copies(params), u.copy(), trace.r.copy(), dL_dy.copy())
        expected = {name: right[name] for name in ("W_out", "W_in", "W")}
        expect_arrays(f"With T = {T} and B = {B}, the gradient of {{}}", found, expected, hint)
    return Passed("the gradients are right for one step, for two, and for seven")
