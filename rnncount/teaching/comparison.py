"""The ways of getting a gradient side by side: their error, their cost, and whether they can learn to count."""

import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import DivergenceError
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.counting.analysis.behaviour import evaluate, make_grid
from rnncount.counting.task import counting_targets, counting_task
from rnncount.rnn.checks import check_size
from rnncount.rnn.gradient import checked_batch, choose_rule, loss_and_gradients
from rnncount.rnn.initial import initial_network
from rnncount.rnn.rtrl import check_sensitivities
from rnncount.settings import Counting, Settings, counting_of
from rnncount.teaching.credit import cosine, relative_error
from rnncount.training import train

SIZES = (8, 16, 32, 64)  # the numbers of neurons that are timed
_TASK = Counting()
_TIMED_SECONDS = 0.05
_ARRAYS_HELD = 10  # each of (T, B, N), at the peak of the readable BPTT


@dataclass(frozen=True)
class Contender:
    name: str
    method: str
    window: int | None = None


CONTENDERS = (
    Contender("BPTT, tuned", "bptt"),
    Contender("BPTT, readable", "readable"),
    Contender("checkpointed", "checkpointed"),
    Contender("RTRL", "rtrl"),
    Contender("truncated, 6 steps", "truncated", 6),
    Contender("truncated, 2 steps", "truncated", 2),
    Contender("local rule", "local"),
)


@dataclass(frozen=True)
class Cost:
    """Of one gradient on one batch."""

    bytes_by_steps: list[int]
    seconds_by_steps: list[float]  # processor time
    seconds_by_size: list[float]  # at the first number of steps


@dataclass(frozen=True)
class Run:
    """One method from one seed."""

    error: float  # of the gradient at the initial weights, relative to the readable BPTT's
    cosine: float
    losses: Array  # of each epoch, stage after stage; NaN if training diverged
    trained_right: int  # answers within 0.5 of the sum
    held_out_right: int


@dataclass(frozen=True)
class Comparison:
    settings: Settings
    seeds: Sequence[int]
    steps: Sequence[int]
    sizes: Sequence[int]
    n_trained: int
    n_held_out: int
    costs: dict[str, Cost]  # by the contender's name
    runs: dict[str, list[Run]]  # one for each seed


def compare_methods(
    settings: Settings, seeds: Sequence[int], steps: Sequence[int], progress: bool = False
) -> Comparison:
    """For a seed, every method starts from the same weights, and has the same optimiser and the same batches."""
    seeded = [settings.replace(seed=seed) for seed in seeds]
    net = initial_network(settings, _TASK.n_inputs, 1)
    B = settings.batch_size
    check_sensitivities(net, B)
    check_size(max(steps), B, net.n_neurons)
    require_memory(_ARRAYS_HELD * max(steps) * B * net.n_neurons * net.dtype.itemsize, "BPTT on the longest trial")

    costs = {}
    runs: dict[str, list[Run]] = {contender.name: [] for contender in CONTENDERS}
    with Progress("comparing", 1 + len(seeds), show=progress) as bar:
        for contender in CONTENDERS:
            costs[contender.name] = _cost(contender, settings, steps)
        for done, one in enumerate(seeded, start=1):
            for k, contender in enumerate(CONTENDERS):
                bar.update(done + k / len(CONTENDERS), f"seed {one.seed}, {contender.name}")
                runs[contender.name].append(_run(contender, one))
    trained = make_grid(net).trained
    return Comparison(settings, seeds, steps, SIZES, int(trained.sum()), int((~trained).sum()), costs, runs)


def _run(contender: Contender, settings: Settings) -> Run:
    net = initial_network(settings, _TASK.n_inputs, 1).astype(np.float64)
    task = counting_task(counting_of(settings), settings.dt_ms)
    u, target, _ = task.batch(np.arange(task.n_trials), task.stages[-1])
    _, exact = loss_and_gradients(net, u, target, rng=0, method="readable")
    _, grads = loss_and_gradients(net, u, target, rng=0, method=contender.method, window=contender.window)
    agreement = (relative_error(grads, exact), cosine(grads, exact))
    try:
        result = train(settings.replace(method=contender.method, window=contender.window or 0))
    except DivergenceError:
        return Run(*agreement, np.full(len(settings.stages) * settings.epochs, np.nan), 0, 0)
    score = evaluate(result.network).summary()
    return Run(*agreement, result.losses.ravel(), score["trained_correct"], score["held_out_correct"])


@np.errstate(over="ignore", invalid="ignore")  # a tiny network can overflow on a long trial, at no other cost
def _cost(contender: Contender, settings: Settings, steps: Sequence[int]) -> Cost:
    by_steps = [_one_gradient(contender, settings, n_steps) for n_steps in steps]
    by_size = [_one_gradient(contender, settings.replace(n_neurons=size), steps[0]) for size in SIZES]
    return Cost(
        bytes_by_steps=[_peak_bytes(call) for call in by_steps],
        seconds_by_steps=[_seconds(call) for call in by_steps],
        seconds_by_size=[_seconds(call) for call in by_size],
    )


def _one_gradient(contender: Contender, settings: Settings, n_steps: int) -> Callable[[], object]:
    """The method's own work, with its arguments made and checked beforehand."""
    net = initial_network(settings, _TASK.n_inputs, 1)
    u = counting_task(counting_of(settings), settings.dt_ms).inputs[: settings.batch_size]
    batch = checked_batch(net, u, counting_targets(u, n_steps, settings.dt_ms, _TASK), rng=0)
    return partial(choose_rule(net, contender.method, contender.window).method, net, batch)


def _peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _seconds(call: Callable[[], object]) -> float:
    began = time.process_time()
    calls = 0
    while time.process_time() - began < _TIMED_SECONDS:
        call()
        calls += 1
    return (time.process_time() - began) / calls
