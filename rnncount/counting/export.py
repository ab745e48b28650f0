"""A study's trajectories and grids, as .npz for Python and as tidy CSV for everything else."""

from pathlib import Path

import numpy as np

from rnncount.core.files import PathLike, atomic_write, prepare_folder, write_csv
from rnncount.counting.analysis.study import Study

EXPORTS = ("grid.npz", "grid.csv", "trajectories.npz", "trajectories.csv")


def export(study: Study, folder: PathLike, overwrite: bool = False) -> list[Path]:
    """Write the four files of EXPORTS. docs/experiments.md lists their columns."""
    folder = prepare_folder(folder, EXPORTS, overwrite)
    behaviour, grid, plane = study.behaviour, study.behaviour.grid, study.number_lines.components.scores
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

    with atomic_write(folder / "trajectories.npz") as file:
        np.savez(file, time_ms=grid.time_ms, u=grid.u, y=behaviour.y, r=study.r, pc=plane)
    rows = (
        (*problem, *values)
        for k, problem in enumerate(grid.u.tolist())
        for values in np.column_stack([grid.time_ms, behaviour.y[:, k], plane[:, k]]).round(6).tolist()
    )
    write_csv(folder / "trajectories.csv", ("left", "right", "time_ms", "y", "pc1", "pc2"), rows)
    return [folder / name for name in EXPORTS]
