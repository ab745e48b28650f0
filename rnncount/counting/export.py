"""A study's trajectories and grids, as .npz for Python and as tidy CSV for everything else."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rnncount.core.files import PathLike, atomic_write, claim_folder, prepare_folder, write_csv
from rnncount.core.memory import require_memory
from rnncount.core.progress import Progress
from rnncount.counting.analysis.behaviour import Grid
from rnncount.counting.analysis.recording import rates_bytes
from rnncount.counting.analysis.study import Study, study_bytes
from rnncount.rnn.network import Network

EXPORTS = ("grid.npz", "grid.csv", "trajectories.npz", "trajectories.csv")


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


def require_memory_to_export(net: Network, grid: Grid) -> None:
    """Refuse before the analysis an export that would be refused after it."""
    require_memory(study_bytes(net, grid) + rates_bytes(net, grid), f"exporting the rates of {len(grid.u):,} problems")
