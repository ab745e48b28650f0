"""Every analysis of one counting network from one set of trials, and their export as .npz and as tidy CSV."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require
from rnncount.core.files import atomic_write, write_csv
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.counting.analysis import fixed_points as linear
from rnncount.counting.analysis.behaviour import DIGITS, Behaviour, behaviour_of, default_trial_ms, make_grid
from rnncount.counting.analysis.number_lines import NumberLines, number_lines
from rnncount.counting.task import encode, problems
from rnncount.rnn.checks import at_every_step, check_size
from rnncount.rnn.network import Network, require_rate_network
from rnncount.rnn.simulation import simulate
from rnncount.settings import Settings, counting_of

_BLOCK_VALUES = 80_000  # steps × trials × neurons that are simulated at once, so that only the rates are ever held
_BYTES_A_STEP = 130  # for one problem: its readout, components and decoded values, and the copies that fit them


@dataclass(frozen=True)
class Study:
    network: Network
    behaviour: Behaviour
    number_lines: NumberLines
    regimes: linear.Regimes
    fixed_points: linear.RestingStates
    superposition: linear.Superposition
    readout_with_gates_held: Array  # (B,) at rest, when every problem is made to use the dominant regime
    r: Array = field(repr=False)  # (T, B, N) the rates


def analyze(
    net: Network,
    lefts: Iterable[float] = DIGITS,
    rights: Iterable[float] = DIGITS,
    trial_ms: float | None = None,
    rng: Seed = 0,
    *,
    progress: bool = False,
) -> Study:
    """Simulate every pair of operands, and run all the paper's analyses on those trials."""
    require_rate_network(net, "the paper's analysis")
    grid = make_grid(net, lefts, rights, trial_ms)
    inputs = at_every_step(grid.inputs, grid.n_steps)
    r, y, active = _simulate(net, inputs, generator(rng), progress)
    behaviour = behaviour_of(grid, y)
    regimes = linear.regimes(active, grid.trained)
    u = inputs[-1]
    return Study(
        network=net,
        behaviour=behaviour,
        number_lines=number_lines(r, behaviour),
        regimes=regimes,
        fixed_points=linear.fixed_points(net, u, active),
        superposition=linear.superposition(net, u, r[-1], regimes.label, grid.trained),
        readout_with_gates_held=linear.readout_with_gates_held(net, u, active[regimes.label.argmin()]),
        r=r,
    )


def _simulate(net: Network, u: Array, rng: np.random.Generator, progress: bool) -> tuple[Array, Array, Array]:
    """The rates, (T, B, N), the readout, (T, B), and the neurons whose drive is positive at the end, (B, N)."""
    T, B, _ = u.shape
    N = net.n_neurons
    require_memory(T * B * (N * net.dtype.itemsize + _BYTES_A_STEP), f"analysing {B:,} problems of {T:,} steps")
    r = np.empty((T, B, N), net.dtype)
    y = np.empty((T, B), net.dtype)
    length = -(-_BLOCK_VALUES // (B * N))
    with Progress("analysing", T, show=progress) as bar:
        for start in range(0, T, length):
            steps = slice(start, start + length)
            trace = simulate(net, u[steps], len(u[steps]), rng=rng, r0=r[start - 1] if start else None)
            r[steps] = trace.r
            y[steps] = trace.y[..., 0]
            bar.update(start)
    return r, y, (trace.h[-1] > 0) & (trace.gate[-1] != 0)


def check_analysable(settings: Settings) -> None:
    """Refuse now what the analysis after training would refuse later."""
    require(settings.cell == "rate", f"the paper's analysis is of the rate network, and cannot take a {settings.cell}")
    encode(problems(DIGITS, DIGITS), counting_of(settings))
    n_steps = round(default_trial_ms(counting_of(settings), max(DIGITS)) / settings.dt_ms)
    check_size(n_steps, len(DIGITS) ** 2, settings.n_neurons)


def export_counting(study: Study, folder: Path, progress: bool) -> None:
    behaviour = study.behaviour
    grid = behaviour.grid
    left, right = grid.u.T
    by_problem = {
        "left": left,
        "right": right,
        "trained": grid.trained,
        "answer": behaviour.y[-1],
        "error": behaviour.error,
        "reaction_ms": behaviour.reaction_ms,
        "regime": study.regimes.label,
        "regime_distance": study.regimes.distance,
        "stable_fixed_point": study.fixed_points.stable,
    }
    with atomic_write(folder / "grid.npz") as file:
        np.savez(file, **{name: grid.table(values) for name, values in by_problem.items()})  # type: ignore[arg-type]
    write_csv(folder / "grid.csv", list(by_problem), zip(*(values.tolist() for values in by_problem.values())))
    plane = study.number_lines.components.scores
    with atomic_write(folder / "trajectories.npz") as file:
        np.savez(file, time_ms=grid.time_ms, u=grid.u, y=behaviour.y, r=study.r, pc=plane)
    columns = ("left", "right", "time_ms", "y", "pc1", "pc2")
    write_csv(folder / "trajectories.csv", columns, _trajectory_rows(behaviour, plane, progress))


def _trajectory_rows(behaviour: Behaviour, plane: Array, progress: bool) -> Iterator[list[float]]:
    grid = behaviour.grid
    with Progress("exporting", len(grid.u), show=progress) as bar:
        for k, problem in enumerate(grid.u.tolist()):
            for values in np.column_stack([grid.time_ms, behaviour.y[:, k], plane[:, k]]).round(6).tolist():
                yield problem + values
            bar.update(k + 1)
