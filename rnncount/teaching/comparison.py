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

# Small and coarse, so that even RTRL trains in seconds. A count is two steps.
SETTINGS = Settings(
    n_neurons=16,
    dt_ms=50,
    stages=(2, 4, 6, 10),
    epochs=60,
    batch_size=15,
    learning_rate=0.01,
    cosine_decay=True,
    keep="last",
)
SIZES = (8, 16, 32, 64)  # the numbers of neurons that are timed
_TASK = Counting()
_TIMED_SECONDS = 0.05
_ARRAYS_HELD = 10  # each of (T, B, N), at the peak of the readable BPTT
# The method and the window of each.
CONTENDERS = {
    "BPTT, tuned": ("bptt", None),
    "BPTT, readable": ("readable", None),
    "checkpointed": ("checkpointed", None),
    "RTRL": ("rtrl", None),
    "truncated, 6 steps": ("truncated", 6),
    "truncated, 2 steps": ("truncated", 2),
    "local rule": ("local", None),
}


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


def compare_methods(settings: Settings, seeds: Sequence[int], steps: Sequence[int]) -> Comparison:
    """For a seed, every method starts from the same weights, and has the same optimiser and the same batches."""
    seeded = [settings.replace(seed=seed) for seed in seeds]
    net = initial_network(settings, _TASK.n_inputs, 1)
    B = settings.batch_size
    check_sensitivities(net, B)
    check_size(max(steps), B, net.n_neurons)
    require_memory(_ARRAYS_HELD * max(steps) * B * net.n_neurons * net.dtype.itemsize, "BPTT on the longest trial")

    runs: dict[str, list[Run]] = {name: [] for name in CONTENDERS}
    with Progress("comparing", 1 + len(seeds), show=True) as bar:
        costs = {name: _cost(settings, steps, *contender) for name, contender in CONTENDERS.items()}
        for done, one in enumerate(seeded, start=1):
            for k, (name, contender) in enumerate(CONTENDERS.items()):
                bar.update(done + k / len(CONTENDERS), f"seed {one.seed}, {name}")
                runs[name].append(_run(one, *contender))
    trained = make_grid(net).trained
    return Comparison(settings, seeds, steps, SIZES, int(trained.sum()), int((~trained).sum()), costs, runs)


def _run(settings: Settings, method: str, window: int | None) -> Run:
    net = initial_network(settings, _TASK.n_inputs, 1).astype(np.float64)
    task = counting_task(counting_of(settings), settings.dt_ms)
    u, target, _ = task.batch(np.arange(task.n_trials), task.stages[-1])
    _, exact = loss_and_gradients(net, u, target, rng=0, method="readable")
    _, grads = loss_and_gradients(net, u, target, rng=0, method=method, window=window)
    agreement = (relative_error(grads, exact), cosine(grads, exact))
    try:
        result = train(settings.replace(method=method, window=window or 0))
    except DivergenceError:
        return Run(*agreement, np.full(len(settings.stages) * settings.epochs, np.nan), 0, 0)
    score = evaluate(result.network).summary()
    return Run(*agreement, result.losses.ravel(), score["trained_correct"], score["held_out_correct"])


@np.errstate(over="ignore", invalid="ignore")  # a tiny network can overflow on a long trial, at no other cost
def _cost(settings: Settings, steps: Sequence[int], method: str, window: int | None) -> Cost:
    u = counting_task(counting_of(settings), settings.dt_ms).inputs[: settings.batch_size]

    def one_gradient(n_neurons: int, n_steps: int) -> Callable[[], object]:
        """The method's own work, with its arguments made and checked beforehand."""
        net = initial_network(settings.replace(n_neurons=n_neurons), _TASK.n_inputs, 1)
        batch = checked_batch(net, u, counting_targets(u, n_steps, settings.dt_ms, _TASK), rng=0)
        return partial(choose_rule(net, method, window).method, net, batch)

    by_steps = [one_gradient(settings.n_neurons, n_steps) for n_steps in steps]
    by_size = [one_gradient(size, steps[0]) for size in SIZES]
    by_size[0]()  # what a first call sets up once is no part of a gradient's cost
    return Cost([*map(_peak_bytes, by_steps)], [*map(_seconds, by_steps)], [*map(_seconds, by_size)])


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
