"""How a network picks the cued evidence: the analysis of Mante, Sussillo, Shenoy and Newsome (2013).

In each context the state moves along a line of slow points that leads from one choice to the other. An input pushes it
off the line, and it falls back to where the slow mode's left eigenvector, the selection vector, says. Evidence at right
angles to that vector is forgotten, however strongly it drives the neurons.
"""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.analysis.fixed_points import FixedPoints, Search
from rnncount.rnn.analysis.linear import flow_of, jacobians
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.simulation import simulate
from rnncount.tasks.decisions import FEATURES, ContextDecision

LEAST_RATIO = 5.0
LEAST_SPAN = 0.5
MOST_CHANGE = 2.0  # over the default stimulus, a lone neuron has 9
_PLACES = 21
_TRIALS = (120, 600)  # from 10 to 50 for each path that is drawn
_MOST_STATES = 20_000_000  # at a step of 1 ms, all 600 would take a gigabyte
_NEIGHBOURS = 50
_EVIDENCE = np.array([[1, -1, 0, 0, 0, 0], [0, 0, 1, -1, 0, 0]]) / 2  # what a coherence of 1 adds to the inputs


@dataclass(frozen=True)
class Context:
    """What was found under one cue. Wherever there are two of something, motion's comes before colour's."""

    cued: int
    u: Array  # (I,) the input under which the line was sought
    line: FixedPoints  # the longest unbroken row of slow points, from choice 2 to choice 1
    span: float  # the share of the way between the two choices that it covers
    change: float  # |ln| of the slow mode's factor over the stimulus, or of a faster growth; 0 is a perfect memory
    direction: Array  # (S,) from one end of the line to the other, of length 1
    selection: Array  # (S,) the mean over the line; zero if there is no line
    pushes: Array  # (2, S) how a step of evidence for choice 1 moves the state; the mean over the line
    centre: Array  # (S,) the middle of the line
    paths: Array  # (2, coherences, steps, S) the mean state during the stimulus, by each feature's coherence

    @property
    def axes(self) -> Array:
        """(3, S) the axes of choice, motion and colour. Each loses its parts along those before it."""
        axes = np.zeros((3, len(self.direction)))
        for k, direction in enumerate([self.direction, *self.pushes]):
            axes[k] = _unit(direction - axes.T @ (axes @ direction))
        return axes

    @property
    def taken(self) -> Array:
        """(2,) how far along the line each push leaves the state."""
        return self.pushes @ self.selection

    @property
    def ratio(self) -> float:
        """The cued evidence over the other. It is negative if the cued one leads to the wrong choice."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(self.taken[self.cued] / abs(self.taken[1 - self.cued]))

    @property
    def has_line(self) -> bool:
        return self.span >= LEAST_SPAN and self.change < MOST_CHANGE

    @property
    def selects(self) -> bool:
        return self.has_line and self.ratio >= LEAST_RATIO

    def finding(self) -> str:
        cued, other = FEATURES[self.cued], FEATURES[1 - self.cued]
        if self.span < LEAST_SPAN:
            return f"With {cued} cued there is no line attractor: no row of slow points leads between the choices."
        if not self.has_line:
            return f"With {cued} cued there is no line attractor: a nudge along its slow points does not stay put."
        covers = f"{self.span:.0%} of the way between the two choices"
        line = (
            f"With {cued} cued, a line attractor (a row of slow points, along which evidence adds up) covers {covers}"
        )
        if not self.ratio > 0:
            return f"{line}, but {cued} does not move the activity along it toward the right choice."
        return f"{line}. Its selection vector takes {cued} {self.ratio:.1f} times as strongly as {other}."


@dataclass(frozen=True)
class Selection:
    contexts: tuple[Context, ...]  # motion cued, then colour cued
    coherences: Array  # those of the paths, with their signs

    @property
    def reproduced(self) -> bool:
        return all(context.selects for context in self.contexts)

    def line_under(self, u: Array) -> FixedPoints | None:
        """The line attractor that the findings describe under this input, if there is one."""
        return next((found.line for found in self.contexts if found.has_line and np.array_equal(found.u, u)), None)

    def findings(self) -> list[str]:
        verdict = "shows" if self.reproduced else "does not show"
        mechanism = (
            f"So the network {verdict} the mechanism of Mante et al. (2013). That asks for a line attractor in each "
            f"context, on which the cued evidence counts at least {LEAST_RATIO:g} times as much as the other."
        )
        return [*(context.finding() for context in self.contexts), mechanism]

    def metrics(self) -> dict[str, object]:
        shown = ("span", "change", "ratio")
        each = {FEATURES[found.cued]: {name: getattr(found, name) for name in shown} for found in self.contexts}
        return {"reproduced": self.reproduced, **each}


def selection(net: CellNetwork, task: ContextDecision, max_speed: float, rng: np.random.Generator) -> Selection:
    n_trials = int(np.clip(_MOST_STATES / (task.n_steps * net.n_state), *_TRIALS))
    trials = task.draw(rng, n_trials)
    trace = simulate(net, trials.inputs, trials.n_steps, rng=rng)
    shown = trace.state[task.steps(task.fixation_ms) : task.steps(task.fixation_ms, task.stimulus_ms)]
    coherences = np.unique([trials.conditions[feature] for feature in FEATURES])
    # The network's own choices place the line. The right answers would point it at the cued evidence in any network.
    choices = trials.choices(trace.y)

    contexts = []
    for cued, u in enumerate(task.resting_inputs().values()):
        own = trials.conditions["context"] == cued
        states = shown[:, own].astype(np.float64)
        given = [trials.conditions[feature][own] for feature in FEATURES]
        paths = np.array([[_mean_path(states[:, each == level]) for level in coherences] for each in given])
        contexts.append(_context(net, u, cued, states, choices[own], max_speed, paths))
    return Selection(tuple(contexts), coherences)


def _mean_path(states: Array) -> Array:
    """NaN for a coherence that no trial drew."""
    with np.errstate(invalid="ignore"):
        return states.sum(axis=1) / states.shape[1]


def _slowest_between(net: CellNetwork, u: Array, ends: Array, visited: Array) -> FixedPoints:
    """At evenly spaced places between the two `ends`, the slowest state near those that the trials visited there."""
    direction = _unit(ends[1] - ends[0])
    search = Search(flow_of(net, u), visited)
    found = []
    for place in np.linspace(ends[0] @ direction, ends[1] @ direction, _PLACES):
        start = visited[np.argsort(np.abs(visited @ direction - place))[:_NEIGHBOURS]].mean(axis=0)
        start += (place - start @ direction) * direction
        found.append(search.settle(start, slow=0.0, held=direction))
    return search.linearised(np.array(found))


def _context(
    net: CellNetwork, u: Array, cued: int, states: Array, choices: Array, max_speed: float, paths: Array
) -> Context:
    """`states`, (T, B, S), are those of the stimulus in the trials with this cue."""
    n_steps = len(states)
    late = states[n_steps // 2 :]
    chose_both = len(set(choices)) == 2
    ends = np.array([(late[:, choices == k] if chose_both else late).mean(axis=(0, 1)) for k in (1, 0)])
    direction = _unit(ends[1] - ends[0])
    row = _slowest_between(net, u, ends, late.reshape(-1, net.n_state))
    line = row[_longest_run(chose_both & (row.speed < max_speed))]

    growth = n_steps * np.log(np.where(line.multipliers == 0, np.finfo(float).tiny, line.multipliers))
    modes = np.abs(growth).argmin(axis=1)
    # A ReLU network's modes jump from point to point, so the line is judged by its median point.
    change = np.maximum(np.abs(growth).min(axis=1), growth.real.max(axis=1))
    vectors = [_selection_vector(line[k], mode, direction, n_steps) for k, mode in enumerate(modes)]
    where = line.state if len(line) else row.state
    return Context(
        cued=cued,
        u=u,
        line=line,
        span=max(len(line) - 1, 0) / (_PLACES - 1),
        change=float(np.median(change)) if len(line) else math.inf,
        direction=_unit(where[-1] - where[0]),
        selection=np.mean(vectors, axis=0) if len(line) else np.zeros(net.n_state),
        pushes=_EVIDENCE @ jacobians(net, u, where).input.mean(axis=0).T,
        centre=where.mean(axis=0),
        paths=paths,
    )


def _selection_vector(point: FixedPoints, mode: int, direction: Array, n_steps: int) -> Array:
    """The left eigenvector, scaled to give how far along `direction` the stimulus ends for a push during it.

    The scale matters if the mode is one of a complex pair, which turns a push slowly: it says how the two are mixed.
    """
    multiplier = point.multipliers[0, mode]
    carried = np.mean(multiplier ** np.arange(n_steps))
    vector = carried * (direction @ point.eigenvectors[0, :, mode]) * point.left_eigenvectors[0, :, mode]
    return vector.real * (2 if multiplier.imag else 1)


def _longest_run(holds: Array) -> list[int]:
    runs = [list(run) for held, run in groupby(range(len(holds)), key=lambda k: holds[k]) if held]
    return max(runs, key=len, default=[])


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1.0)
