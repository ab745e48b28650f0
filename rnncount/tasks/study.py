"""Every general analysis of one network on one task."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.core.files import atomic_write
from rnncount.core.pca import PrincipalComponents, principal_components
from rnncount.rnn.analysis.cycles import LimitCycle, limit_cycles
from rnncount.rnn.analysis.fixed_points import MAX_STARTS, SLOW, FixedPoints, fixed_points
from rnncount.rnn.analysis.linear import checked_states, flow_of
from rnncount.rnn.batch import Trace
from rnncount.rnn.checks import at_every_step
from rnncount.rnn.losses import live_steps
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.simulation import batch_to_simulate, record
from rnncount.rnn.task import Task
from rnncount.rnn.tokens import OneHot
from rnncount.tasks.decisions import ContextDecision
from rnncount.tasks.scoring import TaskScore
from rnncount.tasks.selection import Selection, selection
from rnncount.tasks.standard import ChoiceTrials, StandardTask

_TRIALS = 64  # whose rates are kept
_FEWEST_TRIALS = 4
_MOST_OUTPUTS = 8_000_000  # of all their steps; a large vocabulary has far more
_MOST_LISTED = 100  # outputs of each point in the metrics; the export has them all
_STARTS = 500
_CYCLE_STARTS = 8
_COMPONENTS = 3


@dataclass(frozen=True)
class TaskStudy:
    network: CellNetwork
    task: Any  # trials, a standard task, a function that makes trials, or "counting"
    score: TaskScore
    examples: Task  # the first of the trials that were scored, with their right answers taking turns
    trace: Trace  # of the examples
    groups: Array | None  # (B,) the name of each example's right answer, if it has one
    components: PrincipalComponents  # after a trial's end, its scores stay where it ended
    fixed_points: dict[str, FixedPoints]  # by the name of the constant input
    inputs: dict[str, Array]  # those constant inputs, each (I,)
    max_speed: float  # below which a point counted as slow
    limit_cycles: dict[str, list[LimitCycle]]  # by the name of the constant input
    selection: Selection | None  # for the context-dependent decision

    def findings(self) -> list[str]:
        share = self.components.explained.sum()
        found = [
            repr(self.score),
            f"{_COMPONENTS} principal components hold {share:.1%} of the variance of the neurons' activity.",
        ]
        for name, points in self.fixed_points.items():
            found.append(f"With the input held at '{name}', {_in_words(points)}")
            for cycle in self.limit_cycles[name]:
                found.append(f"Under that input the network oscillates: it has a limit cycle with {cycle.summary()}.")
        return found + (self.selection.findings() if self.selection else [])

    def metrics(self) -> dict[str, Any]:
        shown = ["speed", "fixed", "stable", "n_unstable", "on_kink", "overshoots"]
        if self.network.n_outputs <= _MOST_LISTED:
            shown.append("y")
        return {
            **self.score.figures(),
            "curves": {name: vars(curve) for name, curve in self.score.curves.items()},
            "variance_explained": self.components.explained,
            "max_speed": self.max_speed,
            "fixed_points": {
                name: {field: getattr(points, field) for field in shown} for name, points in self.fixed_points.items()
            },
            "cycle_periods_in_steps": {
                name: [cycle.period_steps for cycle in cycles] for name, cycles in self.limit_cycles.items()
            },
            **({"selection": self.selection.metrics()} if self.selection else {}),
        }


def _in_words(points: FixedPoints) -> str:
    meanings = {
        "stable": "stable fixed point{s}, to which the activity returns after a nudge",
        "unstable": "unstable fixed point{s}, which it leaves after a nudge",
        "neutral": "neutral fixed point{s}, where a nudge neither grows nor dies away",
        "undecided": "fixed point{s} on a kink, stable on some sides only, though no nudge that was tried grew",
        "slow": "slow point{s}, where the activity nearly stands still",
    }
    counts = {kind: np.sum(points.kinds == kind) for kind in meanings}
    parts = [f"{n} {meanings[kind].format(s='s' * int(n > 1))}" for kind, n in counts.items() if n]
    if not parts:
        return "the search found no state in which the activity stands still."
    text = f"the search found {'; '.join(parts)}."
    if points.overshoots.any():
        text += f" Of the unstable, {points.overshoots.sum()} would be stable in continuous time: the step overshoots."
    return text


def checked_search(net: CellNetwork, u: Any, starts: Any, max_speed: float | None) -> tuple[Any, Any, float | None]:
    """The arguments of `analyze_task`'s search, which are refused before any work. None leaves one to the trials."""
    if u is not None:
        named = u if isinstance(u, Mapping) else {"the given input": u}
        u = {str(name): flow_of(net, one).u for name, one in named.items()}
    starts = _STARTS if starts is None else starts
    starts = whole_number("starts", starts) if np.isscalar(starts) else checked_states(net, "starts", starts)
    count = starts if isinstance(starts, int) else len(starts)
    require(count <= MAX_STARTS, f"there are {count:,} starts, and the limit is {MAX_STARTS:,}")
    return u, starts, None if max_speed is None else non_negative("max_speed", max_speed)


def study_task(
    net: CellNetwork, task: Any, score: TaskScore, search: tuple, rng: np.random.Generator, progress: bool
) -> TaskStudy:
    """`rnncount.analyze_task`, once the network has been scored and the `search` checked."""
    examples, groups = _examples(task, score.trials, net.n_outputs)
    live = _live(examples)
    batch = batch_to_simulate(net, at_every_step(examples.inputs, len(live)), len(live), rng, None, examples.r0)
    trace = record(net, replace(batch, live=live[..., None]))
    components = _components(trace.r, live)

    has_dynamics = net.n_state and not net.cell.whole_trials  # a bidirectional cell has no single step to study
    inputs, starts, max_speed = search
    if inputs is None:
        inputs = task.resting_inputs() if isinstance(task, StandardTask) else _usual_input(net, score.trials)
    if not has_dynamics:
        inputs = {}
    if isinstance(starts, int):
        starts = rng.choice(trace.state[live], min(live.sum(), starts), replace=False)
    if max_speed is None:
        max_speed = SLOW * _typical_speed(net, examples, trace) if has_dynamics else 0.0
    points = {name: fixed_points(net, u, starts, max_speed=max_speed, progress=progress) for name, u in inputs.items()}
    cycles = {name: limit_cycles(net, u, starts[:_CYCLE_STARTS], progress=progress) for name, u in inputs.items()}
    cued = selection(net, task, max_speed, rng) if isinstance(task, ContextDecision) and has_dynamics else None
    return TaskStudy(net, task, score, examples, trace, groups, components, points, inputs, max_speed, cycles, cued)


def _live(trials: Task) -> Array:
    """(T, B): the steps that are not padding."""
    live = live_steps(trials.mask)
    return np.ones((trials.n_steps, trials.n_trials), bool) if live is None else live[..., 0]


def _examples(task: Any, trials: Task, n_outputs: int) -> tuple[Task, Array | None]:
    """The first trials in which any step counts, and the names of their answers, which take turns in a picture."""
    n_trials = np.clip(_MOST_OUTPUTS // (trials.n_steps * n_outputs), _FEWEST_TRIALS, _TRIALS)
    shown = np.flatnonzero(_live(trials)[0])[:n_trials]
    groups = None
    if isinstance(trials, ChoiceTrials):
        answer = trials.answer[shown]
        turn = [np.sum(answer[:k] == answer[k]) for k in range(len(shown))]
        shown = shown[np.lexsort((answer, turn))]
        groups = np.array(task.output_names)[trials.answer[shown]] if isinstance(task, StandardTask) else None
    n_steps = trials.n_steps
    if trials.stream:  # its pieces may be of any length, and any stretch of them that counts is as good as another
        first_counted = int(trials.mask[:, shown].any(axis=(1, 2)).argmax())  # type: ignore[index]
        n_steps = first_counted + _MOST_OUTPUTS // (len(shown) * n_outputs)
    return Task(*trials.batch(shown, n_steps), r0=None if trials.r0 is None else trials.r0[shown]), groups


def _usual_input(net: CellNetwork, trials: Task) -> dict[str, Array]:
    live = _live(trials)
    if isinstance(trials.inputs, OneHot):
        token = np.bincount(trials.inputs.tokens[live]).argmax()
        name = f"the character “{net.meaning.alphabet[token]}”" if net.meaning.alphabet else f"token {token}"
        return {name: (np.arange(net.n_inputs) == token).astype(float)}
    given = trials.inputs[live[0]] if trials.inputs.ndim == 2 else trials.inputs[live]
    return {"median": np.median(given, axis=0)}


def _typical_speed(net: CellNetwork, examples: Task, trace: Trace) -> float:
    """Of the steps that the trials took, each under its own input but without noise, in the units of `max_speed`."""
    live = _live(examples)
    flow = flow_of(net, np.zeros(net.n_inputs))
    before = np.concatenate([trace.r0[None], trace.state[:-1]])
    inputs = at_every_step(examples.inputs, examples.n_steps)
    squares = np.empty(live.shape)
    for t, state in enumerate(before.astype(np.float64, copy=False)):
        moved = flow.net.step(state, np.asarray(inputs[t], np.float64))[0] - state
        squares[t] = np.sum((moved / flow.alpha) ** 2, axis=1)
    return float(np.sqrt(squares[live].mean()))


def _components(r: Array, live: Array) -> PrincipalComponents:
    found = principal_components(r[live], _COMPONENTS)
    row = np.cumsum(live).reshape(live.shape) - 1  # where each live step is among the scores
    return replace(found, scores=found.scores[np.maximum.accumulate(np.where(live, row, 0))])


def export_task(study: TaskStudy, path: Path) -> None:
    """The examples, their activity and the points. Those under the study's k-th input are named points<k>_…."""
    examples = study.examples
    arrays: dict[str, Any] = {
        "inputs": examples.inputs.tokens if isinstance(examples.inputs, OneHot) else examples.inputs,
        "targets": examples.targets,
        "y": study.trace.y,
        "r": study.trace.r,
        "pc": study.components.scores,
    }
    if examples.mask is not None:
        arrays["mask"] = examples.mask
    for k, (u, points) in enumerate(zip(study.inputs.values(), study.fixed_points.values())):
        arrays[f"points{k}_u"] = u
        arrays.update({f"points{k}_{name}": values for name, values in vars(points).items()})
    with atomic_write(path) as file:
        np.savez(file, **arrays)
