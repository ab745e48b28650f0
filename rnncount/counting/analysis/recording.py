"""What the analyses need of a simulation, gathered a few steps at a time, so that the rates are never all held."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.memory import require_memory
from rnncount.core.pca import PrincipalComponents, principal_axes
from rnncount.core.progress import Progress
from rnncount.counting.analysis.behaviour import Grid
from rnncount.rnn import bptt
from rnncount.rnn.batch import Trace
from rnncount.rnn.checks import checked_input, explain_overflow
from rnncount.rnn.network import Network
from rnncount.rnn.noise import NormalSource, time_blocks

Block = tuple[slice, Trace]  # some steps, and what happened in them


@dataclass(frozen=True)
class Recording:
    y: Array  # (T, B)
    components: PrincipalComponents  # the first two, over all steps and problems
    retrieved: Array  # (B, N) the rates at the end of the first count
    final: Array  # (B, N) and at the end of the trial
    active: Array  # (B, N) the neurons whose drive is positive at the end
    effect: Array  # (T, 2) how far one more of L, and one more of R, moves the rates


class Replay:
    """The trials of a grid as blocks of steps. Each pass over it simulates them again, with the same noise."""

    def __init__(self, net: Network, grid: Grid, rng: np.random.Generator) -> None:
        self.net = net.astype(net.dtype)  # a copy: the caller may change the weights before a later pass
        self.grid = grid
        self.source = NormalSource(rng)

    def __iter__(self) -> Iterator[Block]:
        net = self.net
        u = checked_input(net, self.grid.inputs, self.grid.n_steps, stored=False)
        T, B, _ = u.shape
        source = copy.deepcopy(self.source)
        r = None
        for start, stop in time_blocks(net, T, B):
            xi = np.empty((stop - start, B, net.n_neurons), net.dtype)
            source.fill(xi, net.noise_std)
            with np.errstate(over="ignore", invalid="ignore"):
                trace = bptt.forward(net, u[start:stop], xi, r)
            if not np.isfinite(trace.y[-1]).all():
                explain_overflow(net)
            r = trace.r[-1]
            yield slice(start, stop), trace

    def rates(self) -> Array:
        """(T, B, N), all at once."""
        require_memory(rates_bytes(self.net, self.grid), "holding every rate of every problem")
        r = np.empty((self.grid.n_steps, len(self.grid.u), self.net.n_neurons), self.net.dtype)
        for steps, trace in self:
            r[steps] = trace.r
        return r


def rates_bytes(net: Network, grid: Grid) -> int:
    return grid.n_steps * len(grid.u) * net.n_neurons * net.dtype.itemsize


def record(blocks: Iterable[Block], grid: Grid, progress: bool = False) -> Recording:
    """Two passes over `blocks`: the first finds the principal components, and the second projects onto them."""
    T, B = grid.n_steps, len(grid.u)
    first_count = grid.steps_per_count - 1
    to_slopes = np.linalg.pinv(grid.u - grid.u.mean(axis=0))  # (2, B): least squares on L and R
    y = []
    effect = np.empty((T, 2))
    scores = np.empty((T, B, 2))

    with Progress("analysing", 2 * T, show=progress) as bar:
        mean, axes, explained = _components(blocks, T * B, bar.update)
        for steps, trace in blocks:
            y.append(trace.y[..., 0])
            scores[steps] = (trace.r - mean) @ axes.T
            effect[steps] = np.linalg.norm(to_slopes @ trace.r, axis=2)
            if steps.start <= first_count < steps.stop:
                retrieved = trace.r[first_count - steps.start]
            bar.update(T + steps.stop)
    components = PrincipalComponents(axes, explained, scores, mean)
    return Recording(np.concatenate(y), components, retrieved, trace.r[-1], trace.h[-1] > 0, effect)


def _components(blocks: Iterable[Block], n_states: int, report: Callable[[int], None]) -> tuple[Array, Array, Array]:
    """The mean state, the first two axes, and their shares of the variance."""
    total = products = np.zeros(())
    for steps, trace in blocks:
        states = trace.r.reshape(-1, trace.r.shape[-1]).astype(np.float64)
        total = total + states.sum(axis=0)
        products = products + states.T @ states
        report(steps.stop)
    mean = total / n_states
    axes, explained = principal_axes(products - n_states * np.outer(mean, mean), 2)
    return mean, axes, explained
