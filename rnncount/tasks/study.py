"""Every general analysis of one network on one task."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.files import PathLike, atomic_write
from rnncount.core.pca import PrincipalComponents, principal_components
from rnncount.rnn.analysis.fixed_points import FixedPoints, fixed_points
from rnncount.rnn.batch import Trace
from rnncount.rnn.network import Network
from rnncount.rnn.simulation import simulate
from rnncount.rnn.task import Task
from rnncount.tasks.scoring import TaskScore
from rnncount.tasks.standard import ChoiceTrials, StandardTask

EXPORT = "study.npz"
_TRIALS = 64  # whose rates are kept
_STARTS = 500
_COMPONENTS = 3


@dataclass(frozen=True)
class TaskStudy:
    network: Network
    score: TaskScore
    examples: Task  # the first of the trials that were scored
    trace: Trace  # of the examples
    groups: Array | None  # (B,) the name of each example's right answer, if it has one
    components: PrincipalComponents
    fixed_points: dict[str, FixedPoints]  # by the name of the constant input
    input_names: tuple[str, ...] | None
    output_names: tuple[str, ...] | None

    def findings(self) -> list[str]:
        share = self.components.explained.sum()
        return [
            repr(self.score),
            f"{_COMPONENTS} components hold {share:.1%} of the variance of the rates.",
            *(f"Points under the input '{name}': {found.summary()}." for name, found in self.fixed_points.items()),
        ]

    def metrics(self) -> dict[str, Any]:
        shown = ("y", "speed", "fixed", "stable", "n_unstable")
        return {
            **self.score.figures(),
            "curves": {name: vars(curve) for name, curve in self.score.curves.items()},
            "variance_explained": self.components.explained,
            "fixed_points": {
                name: {field: getattr(points, field) for field in shown} for name, points in self.fixed_points.items()
            },
        }


def study_task(net: Any, task: Any, found: TaskScore, rng: np.random.Generator, progress: bool) -> TaskStudy:
    """`rnncount.analyze_task`, once the network has been scored."""
    trials = found.trials
    first = np.arange(min(trials.n_trials, _TRIALS))
    examples = Task(*trials.batch(first, trials.n_steps), r0=None if trials.r0 is None else trials.r0[first])
    trace = simulate(net, examples.inputs, examples.n_steps, rng=rng, r0=examples.r0)
    visited = trace.r.reshape(-1, net.n_neurons)
    starts = rng.choice(visited, min(len(visited), _STARTS), replace=False)

    standard = isinstance(task, StandardTask)
    resting = task.resting_inputs() if standard else {"median": np.median(trials.inputs.reshape(-1, net.n_inputs), 0)}
    return TaskStudy(
        net,
        found,
        examples,
        trace,
        np.array(task.output_names)[trials.answer[first]] if standard and isinstance(trials, ChoiceTrials) else None,
        principal_components(trace.r, _COMPONENTS),
        {name: fixed_points(net, u, starts, progress=progress) for name, u in resting.items()},
        task.input_names if standard else None,
        task.output_names if standard else None,
    )


def export_task(study: TaskStudy, path: PathLike) -> None:
    """The examples, their activity and the points. Those under the study's k-th input are named points<k>_…."""
    examples = study.examples
    arrays: dict[str, Any] = {
        "inputs": examples.inputs,
        "targets": examples.targets,
        "y": study.trace.y,
        "r": study.trace.r,
        "pc": study.components.scores,
    }
    for k, points in enumerate(study.fixed_points.values()):
        arrays.update({f"points{k}_{name}": values for name, values in vars(points).items()})
    with atomic_write(path) as file:
        np.savez(file, **arrays)
