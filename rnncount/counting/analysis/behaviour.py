"""What the network answers, and when: final error and reaction time on a grid of problems."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array
from rnncount.core.errors import require
from rnncount.core.memory import require_memory
from rnncount.core.statistics import mean, slope
from rnncount.counting.task import TOLERANCE, answer_of, counting_inputs, counts_of, encode, is_trained, problems
from rnncount.rnn.checks import steps_in
from rnncount.rnn.network import CellNetwork, require_network
from rnncount.rnn.simulation import readout
from rnncount.settings import Counting, Settings, counting_of, from_recipe

DIGITS = range(1, 10)
FARTHEST = 50
PACE_TOLERANCE = 0.15
_FIRST_PACED = 3  # below this, the time to retrieve L is much of the reaction time
_SETTLING_COUNTS = 10
_COPIES_OF_READOUT = 4  # held at once while reaction times are found
_COPIES_OF_INPUT = 3  # of one that changes in time
_KERNEL_BYTES = 7_000_000  # the kernel's blocks take this much, however few the problems
_COPIES_OF_STATE = 28  # of the rates and the inputs, in one block of the simulation


@dataclass(frozen=True)
class Grid:
    """The problems of a test, listed with R changing fastest, and the timing of its trials."""

    lefts: Array
    rights: Array
    u: Array  # (B, 2) the operands; the network is given `inputs`
    trained: Array  # (B,) inside the training range
    n_steps: int
    dt_ms: float
    count_ms: float
    settings: Counting  # the network's task
    pause: slice | None = None  # the steps at which every count is told to wait

    @property
    def inputs(self) -> Array:
        """What the network is given: (B, I), or (T, B, I) if the operands are removed or there is a pause."""
        paused = None
        if self.pause:
            paused = np.zeros((self.n_steps, 1), bool)
            paused[self.pause] = True
        return counting_inputs(self.u, self.n_steps, self.dt_ms, self.settings, paused)

    @property
    def counts(self) -> Array:
        """(B,): how many counts each problem takes."""
        return counts_of(self.u, self.settings)

    @property
    def answers(self) -> Array:
        """(B,): the right answers."""
        return answer_of(self.u, self.settings)

    @property
    def time_ms(self) -> Array:
        return self.dt_ms * np.arange(1, self.n_steps + 1)

    @property
    def steps_per_count(self) -> int:
        return min(max(round(self.count_ms / self.dt_ms), 1), self.n_steps)

    def table(self, values: Array) -> Array:
        """One value for each problem, as (lefts, rights)."""
        return values.reshape(len(self.lefts), len(self.rights))


@dataclass(frozen=True)
class Behaviour:
    grid: Grid
    y: Array  # (T, B)
    error: Array  # (B,) |y − the right answer| at the end of the trial
    reaction_ms: Array  # (B,)

    @property
    def correct(self) -> Array:
        return self.error < TOLERANCE

    @property
    def reaction_by_right(self) -> Array:
        """The mean reaction time at each R."""
        return self.grid.table(self.reaction_ms).mean(axis=0)

    def reaction_by_count(self, chosen: Array | None = None) -> tuple[Array, Array]:
        """Each number of counts among the `chosen` problems, (B,) booleans, and its mean reaction time."""
        keep = slice(None) if chosen is None else chosen
        counts, group = np.unique(self.grid.counts[keep], return_inverse=True)
        return counts, np.bincount(group, self.reaction_ms[keep]) / np.bincount(group)

    def ms_per_count(self, chosen: Array | None = None) -> float:
        """The slope of the mean reaction time against the number of counts; NaN if all take as many."""
        return slope(*self.reaction_by_count(chosen))

    def tables(self) -> dict[str, Any]:
        """The grid's results, as (lefts, rights)."""
        grid = self.grid
        by_problem = {"answer": self.y[-1], "error": self.error, "reaction_ms": self.reaction_ms, "counts": grid.counts}
        axes = {"lefts": grid.lefts, "rights": grid.rights, "trial_ms": grid.time_ms[-1]}
        return {**axes, **{name: grid.table(values) for name, values in by_problem.items()}}

    def summary(self) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for name, chosen in (("trained", self.grid.trained), ("held_out", ~self.grid.trained)):
            figures[f"{name}_correct"] = int(self.correct[chosen].sum())
            figures[f"{name}_total"] = int(chosen.sum())
            figures[f"{name}_mean_error"] = mean(self.error[chosen])
        return figures


def accuracy_phrase(summary: Mapping[str, Any]) -> str:
    return (
        f"{summary['trained_correct']}/{summary['trained_total']} trained and "
        f"{summary['held_out_correct']}/{summary['held_out_total']} held-out problems within 0.5"
    )


def settings_of(net: CellNetwork) -> Settings:
    """The settings that trained `net`, or the defaults if it does not record them."""
    return from_recipe(net.provenance.get("settings", {}))


def default_trial_ms(settings: Counting, largest_right: float) -> float:
    """As long as in training, or ten counts longer than the largest R if that is more."""
    return max(settings.trial_ms, settings.count_ms * (largest_right + _SETTLING_COUNTS))


def make_grid(
    net: CellNetwork,
    lefts: Iterable[float] = DIGITS,
    rights: Iterable[float] = DIGITS,
    trial_ms: float | None = None,
    pause: Any = None,
) -> Grid:
    require_network(net)
    require(net.dt_ms, "counting takes time, so the network needs a dt_ms; give it one with net.replace(dt_ms=...)")
    settings = counting_of(settings_of(net))
    require(
        (net.n_inputs, net.n_outputs) == (settings.n_inputs, 1),
        f"addition needs {settings.n_inputs} inputs and 1 output, "
        f"and this network has {net.n_inputs} and {net.n_outputs}",
    )
    L, R = (np.unique(finite_array(name, list(x), float)) for name, x in (("lefts", lefts), ("rights", rights)))
    require(L.size and R.size, "there must be at least one left and one right operand")
    paused = None if pause is None else _paused_steps(pause, net.dt_ms, settings)
    if trial_ms is None:
        counting_steps = np.ceil(round(default_trial_ms(settings, R.max()) / net.dt_ms, 6))
        trial_ms = net.dt_ms * (counting_steps + (paused.stop if paused else 0))
    require(trial_ms > 0, f"trial_ms must be above 0, not {trial_ms:g}")
    n_steps = steps_in("trial_ms", trial_ms, net.dt_ms)
    require(not paused or paused.start < n_steps, f"the pause begins after the trial of {trial_ms:g} ms has ended")
    n_problems = L.size * R.size
    changing_lines = net.n_inputs if settings.show_ms or paused else 0
    over_time = n_steps * (_COPIES_OF_READOUT + _COPIES_OF_INPUT * changing_lines)
    in_a_block = _COPIES_OF_STATE * (net.n_neurons + net.n_inputs)
    needed = _KERNEL_BYTES + n_problems * (over_time + in_a_block) * net.dtype.itemsize
    require_memory(needed, f"testing {n_problems:,} problems for {n_steps:,} steps each")
    u = problems(L, R)
    encode(u[[0, -1]], settings)  # refuses operands that the code cannot show
    if (task := net.provenance.get("task", "counting")) != "counting":
        taught = "a task of your own" if task == "custom" else f"the task {task}"
        warnings.warn(f"this network was trained on {taught}, not to add, but it is scored against L + R", stacklevel=4)
    return Grid(L, R, u, is_trained(u, settings), n_steps, net.dt_ms, settings.count_ms, settings, paused)


def _paused_steps(pause: Any, dt_ms: float, settings: Counting) -> slice:
    require(settings.pause_ms, "this network has no input for a pause; one trained with pause_ms has, such as steady")
    times = finite_array("pause", pause, float)
    require(times.shape == (2,) and times[0] < times[1], f"a pause is a start and a later end, in ms, not {pause}")
    return slice(steps_in("the pause's start", times[0], dt_ms), steps_in("the pause's end", times[1], dt_ms))


def reaction_times(y: Array, dt_ms: float) -> Array:
    """The earliest time from which y, (T, B), stays within 0.5 of its own final value. y is 0 at time 0.

    >>> reaction_times(np.array([[1.0], [3.1], [2.0], [2.8], [3.0]]), dt_ms=10)
    array([40.])
    """
    with np.errstate(invalid="ignore"):
        away = ~(np.abs(np.concatenate([np.zeros_like(y[:1]), y]) - y[-1]) < TOLERANCE)
    return dt_ms * np.where(away.any(axis=0), np.minimum(len(away) - away[::-1].argmax(axis=0), len(y)), 0.0)


def behaviour_of(grid: Grid, y: Array) -> Behaviour:
    error = np.nan_to_num(np.abs(y[-1] - grid.answers), nan=np.inf, posinf=np.inf)
    return Behaviour(grid, y, error, reaction_times(y, grid.dt_ms))


def evaluate(
    net: CellNetwork,
    lefts: Iterable[float] = DIGITS,
    rights: Iterable[float] = DIGITS,
    trial_ms: float | None = None,
    rng: Seed = 0,
    pause: Any = None,
) -> Behaviour:
    """Run every pair of operands once, with noise. The model's settings say how they are shown, and what is right."""
    grid = make_grid(net, lefts, rights, trial_ms, pause)
    return behaviour_of(grid, readout(net, grid.inputs, grid.n_steps, rng)[..., 0])


def jumpiness(behaviour: Behaviour) -> Array:
    """For each problem, the share of a count's movement that falls in its fastest fifth: 1 for jumps, 0.2 for drift.

    Averaged over the whole counts between the first count and the reaction time; NaN if there are none.
    """
    per_count = behaviour.grid.steps_per_count
    n_counts = (len(behaviour.y) - per_count) // per_count
    moves = np.abs(np.diff(behaviour.y[per_count - 1 :], axis=0))[: n_counts * per_count]
    moves = np.sort(moves.reshape(n_counts, per_count, moves.shape[1]), axis=1)
    counting = (np.arange(n_counts)[:, None] + 2) * behaviour.grid.count_ms <= behaviour.reaction_ms
    fastest = (moves[:, -max(per_count // 5, 1) :].sum(axis=1) * counting).sum(axis=0)
    total = (moves.sum(axis=1) * counting).sum(axis=0)
    return np.divide(fastest, total, out=np.full(total.shape, np.nan), where=total > 0)


@dataclass(frozen=True)
class Reach:
    right_up_to: int  # every L in 1–9 is right for every R up to this
    on_pace_up_to: int  # and from R = 3 to this, the mean reaction time is within 15% of the taught time; else 0


def reach(net: CellNetwork) -> Reach:
    """How far the answers and the pace carry. R is tested up to 50, or as far as the network's code can show."""
    farthest = int(min(FARTHEST, counting_of(settings_of(net)).largest_operand))
    behaviour = evaluate(net, DIGITS, range(1, farthest + 1))
    grid = behaviour.grid
    right = np.asarray(grid.table(behaviour.correct).all(axis=0))
    taught_ms = grid.count_ms * grid.table(grid.counts).mean(axis=0)
    pace = behaviour.reaction_by_right / taught_ms
    paced = _leading(right & ((np.abs(pace - 1) <= PACE_TOLERANCE) | (grid.rights < _FIRST_PACED)))
    return Reach(_leading(right), paced if paced >= _FIRST_PACED else 0)


def _leading(holds: Array) -> int:
    return int(np.cumprod(holds).sum())
