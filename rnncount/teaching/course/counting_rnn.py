"""The checks of notebook 2, and the network and the trials that it trains on."""

from collections.abc import Callable

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array, generator
from rnncount.counting.settings import Settings
from rnncount.counting.task import counting_targets, problems
from rnncount.rnn import bptt
from rnncount.rnn.constraints import dale_bounds
from rnncount.rnn.initial import initial_network
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate
from rnncount.teaching.course.checking import (
    Passed,
    copies,
    expect,
    expect_arrays,
    expect_close,
    expect_results,
)
from rnncount.teaching.grading import Grade, grade
from rnncount.teaching.problems import graded_problems

_SETTINGS = Settings(n_neurons=50, dt_ms=20, dtype="float64")
_TRAINED = problems(range(1, 10), range(1, 6))
_WHOLE_TRIAL = round(_SETTINGS.trial_ms / _SETTINGS.dt_ms)


def untrained_network(seed: int = 0) -> Network:
    """The paper's initial weights, for 40 excitatory and 10 inhibitory neurons and a step of 20 ms."""
    return initial_network(_SETTINGS.replace(seed=seed), 2, 1)


def trials(pairs: Array, n_steps: int) -> tuple[Array, Array]:
    """u, (T, B, 2), and the counting targets, (T, B, 1), for B pairs [L, R]."""
    pairs = np.asarray(pairs, dtype=float)
    return np.tile(pairs, (n_steps, 1, 1)), counting_targets(pairs, n_steps, _SETTINGS.dt_ms, _SETTINGS)


def training_batch(n_steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Fifteen of the 45 problems with L in 1–9 and R in 1–5."""
    return trials(rng.choice(_TRAINED, 15, replace=False), n_steps)


def check_euler_step(euler_step: Callable) -> Passed:
    for problem in graded_problems():
        net = problem.net
        u = problem.u
        trace = bptt.forward(net, u, np.zeros_like(problem.noise))
        found = euler_step(net.astype(float), trace.r[1].copy(), trace.y[1].copy(), u[2].copy())
        h, r, y = expect_results(found, "h", "r", "y")
        expect_close("h", h, trace.h[2], "It has three terms: the rates, the input and the readout that is fed back.")
        expect_close("r", r, trace.r[2], "h is right. The rates move a share net.alpha of the way to relu(h).")
        expect_close("y", y, trace.y[2], "h and r are right. The readout reads the new rates.")
    return Passed("the step is right on three networks")


def check_backward(backward: Callable) -> Grade:
    result = grade(backward)
    expect(result.ok, result.diagnosis)
    return result


def check_adam_step(adam_step: Callable) -> Passed:
    rng = generator(0)
    adam = Adam(rng.normal(size=(2, 3)))
    for t, learning_rate in enumerate((0.1, 0.03, 0.2), start=1):
        g = rng.normal(size=(2, 3)) * [1, 1e-7, 0]  # a tiny gradient shows where ε stands, and a zero that it is there
        found = adam_step(adam.theta.copy(), g.copy(), adam.m.copy(), adam.v.copy(), t, learning_rate)
        w, m, v = expect_results(found, "w", "m", "v")
        adam.step(g, learning_rate)
        expect_close(f"At t = {t}, m", m, adam.m, "Return the running mean itself, before its correction.")
        expect_close(f"At t = {t}, v", v, adam.v, "Return the running mean of g**2 itself, before its correction.")
        hint = "m and v are right. Check both corrections, the sign, and that epsilon is added after the square root."
        expect_close(f"At t = {t}, w", w, adam.theta, hint)
    return Passed("three steps agree with Adam")


def check_project(project: Callable) -> Passed:
    for problem in graded_problems():
        net = problem.net
        lower, upper = dale_bounds(net)
        expected = {name: array.clip(lower[name], upper[name]) for name, array in net.params.items()}
        hint = "A weight of the wrong sign becomes zero. In W and W_out, the sign belongs to the column."
        expect_arrays("{}", project(copies(net.params), net.n_excitatory), expected, hint)
    return Passed("every weight has its neuron's sign, and the others are as they were")


def check_counting(net: Network) -> Passed:
    lower, upper = dale_bounds(net)
    for name, array in net.params.items():
        expect(((lower[name] <= array) & (array <= upper[name])).all(), f"{name} breaks Dale's law.")
    answers = simulate(net, _TRAINED, _WHOLE_TRIAL, rng=0).y[-1, :, 0]
    n_right = int(np.sum(np.abs(answers - _TRAINED.sum(axis=1)) < 0.5))
    expect(
        n_right == len(_TRAINED), f"Only {n_right} of the {len(_TRAINED)} trained sums end within 0.5 of the answer."
    )
    return Passed(f"all {n_right} trained sums end within 0.5 of the answer, and Dale's law holds")
