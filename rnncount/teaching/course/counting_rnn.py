"""The checks of notebook 2, and the network and the trials that it trains on."""

from collections.abc import Callable
from copy import deepcopy

import numpy as np

from rnncount.core.adam import Adam
from rnncount.core.arrays import Array, generator
from rnncount.core.files import PathLike
from rnncount.counting.settings import Settings
from rnncount.counting.task import counting_targets, problems
from rnncount.rnn import bptt
from rnncount.rnn.constraints import dale_bounds
from rnncount.rnn.initial import initial_network
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import (
    Passed,
    copies,
    expect,
    expect_arrays,
    expect_close,
    expect_hand_in,
    expect_results,
    hints_for,
    naming_slips,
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
    networks = graded_problems()
    traces = [bptt.forward(problem.net, problem.u, np.zeros_like(problem.noise)) for problem in networks]
    calls = [(problem.net, trace.r[1], trace.y[1], problem.u[2]) for problem, trace in zip(networks, traces)]
    with naming_slips(euler_step, "euler_step", slips.EULER_STEP, calls):
        for arguments, trace in zip(calls, traces):
            h, r, y = expect_results(euler_step(*deepcopy(arguments)), "h", "r", "y")
            net, *others = deepcopy(arguments)
            advice = "h is right, so the fault is in the line for r."
            if np.array_equal(r, euler_step(net.replace(dt_ms=net.dt_ms / 2), *others)[1]):
                advice = "Your r stays the same when alpha changes. Read it from net.alpha."
            expect_close("h", h, trace.h[2], "Compare its three terms with the formula for h[t].")
            expect_close("r", r, trace.r[2], advice)
            expect_close("y", y, trace.y[2], "h and r are right, so the fault is in the line for y.")
    return Passed("the step is right on three networks")


def check_backward(backward: Callable) -> Grade:
    with hints_for(backward):
        result = grade(backward)
    expect(result.ok, result.diagnosis)
    return result


def check_adam_step(adam_step: Callable) -> Passed:
    rng = generator(0)
    adam = Adam(rng.normal(size=(2, 3)))
    calls = []
    results = []
    for t, learning_rate in enumerate((0.1, 0.03, 0.2), start=1):
        g = rng.normal(size=(2, 3)) * [1, 1e-7, 0]  # a tiny gradient shows where ε stands, and a zero that it is there
        calls.append(deepcopy((adam.theta, g, adam.m, adam.v, t, learning_rate)))
        adam.step(g, learning_rate)
        results.append(deepcopy(adam))

    with naming_slips(adam_step, "adam_step", slips.ADAM_STEP, calls):
        for arguments, right in zip(calls, results):
            w, m, v = expect_results(adam_step(*deepcopy(arguments)), "w", "m", "v")
            at = f"At t = {right.t}"
            expect_close(f"{at}, m", m, right.m, "Compare it with the first line of the formulas.")
            expect_close(f"{at}, v", v, right.v, "m is right. Compare v with the second line of the formulas.")
            expect_close(f"{at}, w", w, right.theta, "m and v are right, so the fault is in a correction or the step.")
    return Passed("three steps agree with Adam")


def check_project(project: Callable) -> Passed:
    networks = [problem.net for problem in graded_problems()]
    with naming_slips(project, "project", slips.PROJECT, [(net.params, net.n_excitatory) for net in networks]):
        for net in networks:
            lower, upper = dale_bounds(net)
            expected = {name: array.clip(lower[name], upper[name]) for name, array in net.params.items()}
            advice = f"The first {net.n_excitatory} of the {net.n_neurons} neurons are excitatory here."
            expect_arrays("{}", project(copies(net.params), net.n_excitatory), expected, advice)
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


def check_hand_in(file: PathLike = "my_backward.py") -> Passed:
    """Grade a saved file, notebook, folder or zip as `rnncount grade` will."""
    return expect_hand_in(file, "backward")
