"""Every analysis of one counting network from one set of trials, and their export as .npz and as tidy CSV."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require
from rnncount.core.files import PathLike, atomic_write, claim_folder, prepare_folder, write_csv
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.counting.analysis.behaviour import DIGITS, Behaviour, Grid, behaviour_of, default_trial_ms, make_grid
from rnncount.counting.analysis.fixed_points import (
    Regimes,
    RestingStates,
    Superposition,
    fixed_points,
    readout_with_gates_held,
    regimes,
    superposition,
)
from rnncount.counting.analysis.number_lines import NumberLines, Replay, number_lines, rates_bytes, record
from rnncount.counting.task import encode, problems
from rnncount.rnn.checks import check_size
from rnncount.rnn.network import Network, require_rate_network
from rnncount.settings import Settings, counting_of

_BYTES_A_STEP = 130  # for one problem: its readout, components and decoded values, and the copies that fit them
_BYTES_A_NEURON = 100  # for one problem: a few states, a fixed point and its eigenvalues
_BYTES_A_WEIGHT = 50  # the components and the eigenvalues each take several N × N matrices
EXPORTS = ("grid.npz", "grid.csv", "trajectories.npz", "trajectories.csv")


@dataclass(frozen=True)
class Study:
    network: Network
    behaviour: Behaviour
    number_lines: NumberLines
    regimes: Regimes
    fixed_points: RestingStates
    superposition: Superposition
    readout_with_gates_held: Array  # (B,) at rest, when every problem is made to use the dominant regime
    replay: Replay = field(repr=False)

    @cached_property
    def r(self) -> Array:
        """The rates, (T, B, N). They are large, so they are simulated again, to the same bits, when first read."""
        return self.replay.rates()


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
    require_memory(study_bytes(net, grid), f"analysing {len(grid.u):,} problems of {grid.n_steps:,} steps")
    replay = Replay(net, grid, generator(rng))
    recording = record(replay, grid, progress)
    behaviour = behaviour_of(grid, recording.y)
    final = regimes(recording.active, grid.trained)
    dominant = final.active[final.label.argmin()]
    u = grid.final_inputs
    return Study(
        network=net,
        behaviour=behaviour,
        number_lines=number_lines(recording, behaviour),
        regimes=final,
        fixed_points=fixed_points(net, u, final.active),
        superposition=superposition(net, u, recording.final, final.label, grid.trained),
        readout_with_gates_held=readout_with_gates_held(net, u, dominant),
        replay=replay,
    )


def study_bytes(net: Network, grid: Grid) -> int:
    """About the most memory that `analyze` holds at once."""
    N = net.n_neurons
    return len(grid.u) * (_BYTES_A_STEP * grid.n_steps + _BYTES_A_NEURON * N) + _BYTES_A_WEIGHT * N * N


def check_analysable(settings: Settings) -> None:
    """Refuse now what the analysis after training would refuse later."""
    require(settings.cell == "rate", f"the paper's analysis is of the rate network, and cannot take a {settings.cell}")
    encode(problems(DIGITS, DIGITS), counting_of(settings))
    n_steps = round(default_trial_ms(counting_of(settings), max(DIGITS)) / settings.dt_ms)
    check_size(n_steps, len(DIGITS) ** 2, settings.n_neurons)


def export_counting(study: Study, folder: PathLike, overwrite: bool, progress: bool) -> list[Path]:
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
    tables = {name: grid.table(values) for name, values in by_problem.items()}
    plane = study.number_lines.components.scores

    with claim_folder(folder) as folder:
        prepare_folder(folder, EXPORTS, overwrite)
        # This file comes first: if the rates do not fit in memory, nothing has been replaced.
        with atomic_write(folder / "trajectories.npz") as file:
            np.savez(file, time_ms=grid.time_ms, u=grid.u, y=behaviour.y, r=study.r, pc=plane)
        with atomic_write(folder / "grid.npz") as file:
            np.savez(file, **tables)  # type: ignore[arg-type]
        write_csv(folder / "grid.csv", list(by_problem), zip(*(values.tolist() for values in by_problem.values())))
        columns = ("left", "right", "time_ms", "y", "pc1", "pc2")
        write_csv(folder / "trajectories.csv", columns, _trajectory_rows(study, progress))
    return [folder / name for name in EXPORTS]


def _trajectory_rows(study: Study, progress: bool) -> Iterator[list[float]]:
    grid = study.behaviour.grid
    plane = study.number_lines.components.scores
    with Progress("exporting", len(grid.u), show=progress) as bar:
        for k, problem in enumerate(grid.u.tolist()):
            for values in np.column_stack([grid.time_ms, study.behaviour.y[:, k], plane[:, k]]).round(6).tolist():
                yield problem + values
            bar.update(k + 1)


def require_memory_to_export(net: Network, **problems: Any) -> None:
    """Refuse before the analysis an export that would be refused after it. `problems` go to `make_grid`."""
    grid = make_grid(net, **problems)
    require_memory(study_bytes(net, grid) + rates_bytes(net, grid), f"exporting the rates of {len(grid.u):,} problems")
