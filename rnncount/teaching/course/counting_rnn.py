"""The checks of notebook 2, and the network and the trials that it trains on."""

from collections.abc import Callable

import numpy as np

from rnncount.core.arrays import Array, generator
from rnncount.core.files import PathLike
from rnncount.counting.task import counting_targets, problems
from rnncount.rnn.initial import initial_network
from rnncount.rnn.network import Network
from rnncount.rnn.optimiser import bounds_of
from rnncount.rnn.simulation import simulate
from rnncount.settings import Counting, Settings
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import Call, Exercise, Passed, expect, expect_hand_in, hints_for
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
    return np.tile(pairs, (n_steps, 1, 1)), counting_targets(pairs, n_steps, _SETTINGS.dt_ms, Counting())


def training_batch(n_steps: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Fifteen of the 45 problems with L in 1–9 and R in 1–5."""
    return trials(rng.choice(_TRAINED, 15, replace=False), n_steps)


def check_euler_step(euler_step: Callable) -> Passed:
    calls = []
    for problem in graded_problems():
        trace = problem.trace
        calls.append(Call((problem.net, trace.r[1], trace.y[1], problem.u[2]), f"With alpha = {problem.net.alpha:g}"))
    Exercise(2, "euler_step", slips.EULER_STEP, ["h", "r", "y"]).check(euler_step, calls)
    return Passed("the step is right on three networks")


def check_backward(backward: Callable) -> Grade:
    with hints_for(backward):
        result = grade(backward)
    expect(result.ok, result.diagnosis)
    return result


def check_adam_step(adam_step: Callable) -> Passed:
    rng = generator(0)
    calls = []
    for t, learning_rate in enumerate((0.1, 0.03, 0.2), start=1):
        w = rng.normal(size=(2, 3))
        g, m, root = rng.normal(size=(3, 2, 3)) * [1, 1e-7, 0]  # tiny values and zeros show where ε stands
        calls.append(Call((w, g, m, root**2 / 1000, t, learning_rate), f"At t = {t}"))
    Exercise(2, "adam_step", slips.ADAM_STEP, ["w", "m", "v"], computed=["m", "v", "w"]).check(adam_step, calls)
    return Passed("three steps agree with Adam")


def check_project(project: Callable) -> Passed:
    networks = [problem.net for problem in graded_problems()]
    calls = [Call((net.params, net.n_excitatory), f"With {net.n_excitatory} excitatory neurons") for net in networks]
    Exercise(2, "project", slips.PROJECT, ["{}"]).check(project, calls)
    return Passed("every weight has its neuron's sign, and the others are as they were")


def check_counting(net: Network) -> Passed:
    lower, upper = bounds_of(net.cell, net.params)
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
