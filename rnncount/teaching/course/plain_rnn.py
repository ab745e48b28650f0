"""The checks of notebook 1, and the networks that it uses."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from rnncount.core.arrays import Params, Seed, generator
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import Call, Exercise, Passed, expect, same
from rnncount.teaching.course.notebooks import solution


def random_weights(N: int, I: int, O: int, rng: Seed = 0) -> Params:
    """W, (N, N), W_in, (N, I), and W_out, (O, N), each scaled by the number of values that it adds up."""
    random = generator(rng)
    shapes = {"W": (N, N), "W_in": (N, I), "W_out": (O, N)}
    return {name: random.normal(0, 0.8 / np.sqrt(shape[1]), shape) for name, shape in shapes.items()}


def check_forward(forward: Callable) -> Passed:
    params = random_weights(N=5, I=3, O=4)
    u = generator(0).normal(size=(6, 2, 3))
    calls = [Call((params, u[:1]), "With one step"), Call((params, u), "One step is right, but with six")]
    calls.append(Call((random_weights(N=2, I=3, O=1), np.tile(u, (1, 2, 1))), "With other sizes"))
    Exercise(1, "forward", slips.FORWARD, ["r", "y"]).check(forward, calls)
    return Passed("the rates and the readout are right")


def check_squared_error(function: Callable) -> Passed:
    calls = [Call(tuple(generator(0).normal(size=(2, *shape)))) for shape in ((5, 3, 2), (2, 4, 7))]
    Exercise(1, "squared_error", slips.SQUARED_ERROR, ["the loss", "dL_dy"]).check(function, calls)
    return Passed("the loss and its derivative are right")


def check_finite_differences(function: Callable) -> Passed:
    def loss_of(at: Params) -> float:
        return float(np.sum(at["a"] ** 3) + at["a"].sum() * np.sum(at["b"] ** 2))

    params = {"a": np.array([1.0, -2.0]), "b": np.array([[0.5, 3.0, -1.0], [2.0, 0.0, 1.5]])}
    calls = [Call((loss_of, params, step), f"With a step of {step}") for step in (0.25, 1e-4)]
    Exercise(1, "finite_differences", slips.FINITE_DIFFERENCES, ["the slope for {}"]).check(function, calls)
    handed = deepcopy(params)
    function(loss_of, handed, 0.25)
    expect(same(handed, params), "The weights have changed after the call. Leave them as you found them.")
    return Passed("these are central differences")


def check_orders(function: Callable) -> Passed:
    """The usual hint would show the right numbers, which here are the whole answer."""
    exercise = Exercise(1, "orders", slips.ORDERS)
    advice = "On the right arm, by how many powers of ten does the error fall when the step falls by one?"
    with exercise.naming_slips(function, [()]):
        expect(same(function(), exercise.solved()(), 0.1), f"The two orders are not {function()}.", advice)
    return Passed("both orders are right")


def check_backward(backward: Callable) -> Passed:
    cases = {
        (1, 1): "Nothing travels through time yet, so the fault is on the way from y to r, to h and to the weights.",
        (1, 3): "One trial is right, so the fault is in how the trials are added up.",
        (2, 3): "One step is right, so the fault is in what step 0 takes from step 1, or in the sum of their shares.",
        (7, 3): "Two steps are right, so the fault is in what a step hands on from the steps after it.",
    }
    rng = generator(0)
    calls = []
    for (T, B), advice in cases.items():
        params = random_weights(N=4 + T, I=2, O=4, rng=rng)
        u = rng.normal(size=(T, B, 2))
        r, y = solution(1, "forward")(params, u)
        calls.append(Call((params, u, r, rng.normal(size=y.shape)), f"With T = {T} and B = {B}", advice))
    Exercise(1, "backward", slips.BACKWARD, ["the gradient of {}"]).check(backward, calls)
    return Passed("the gradients are right for one step, for two, and for seven")
