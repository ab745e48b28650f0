"""Running a network forward."""

from dataclasses import replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, generator
from rnncount.core.errors import require
from rnncount.rnn import bptt
from rnncount.rnn.batch import Batch, Trace
from rnncount.rnn.checks import check_size, checked_input, checked_noise, checked_start, explain_overflow, require_room
from rnncount.rnn.network import CellNetwork, Network, require_network
from rnncount.rnn.tokens import OneHot

_TRACE_ARRAYS = 4  # of (T, B, N) that a simulation holds, about
_STRETCH_VALUES = 200_000  # steps × trials × numbers of state in a stretch, when only y is wanted


def simulate(net: CellNetwork, u: Any, n_steps: int, *, rng: Seed = None, noise: Any = None, r0: Any = None) -> Trace:
    """Run `n_steps` steps on the input u, and record them all.

    u is (T, B, I), or if it is constant (B, I) or (1, B, I). A network that takes tokens is given integers of (T, B).

    `rng` is a generator or a seed. `noise` in its place gives ξ itself, (T, B, N), or a cell's standard normal numbers.
    The state starts from `r0`, (S,) or (B, S), or else from the network's own start, which is zero unless it was
    learned. So `r0=trace.state[-1]` continues a run.

    >>> import rnncount as rc
    >>> trace = rc.simulate(rc.load("paper"), [[3, 4]], 2000, rng=0)
    >>> trace.r.shape, round(trace.y[-1].item())
    ((2000, 1, 100), 7)
    """
    batch = batch_to_simulate(net, u, n_steps, rng, noise, r0)
    with np.errstate(over="ignore", invalid="ignore"):
        trace = record(net, batch)
    if not np.isfinite(trace.y[-1]).all():
        explain_overflow(net)
    return trace


def batch_to_simulate(net: CellNetwork, u: Any, n_steps: int, rng: Seed, noise: Any, r0: Any) -> Batch:
    require_network(net)
    inputs = checked_input(net, u, n_steps)
    require(
        isinstance(inputs, OneHot) or np.ndim(u) == 3 or not 1 < len(u) == n_steps,
        f"u of {(n_steps, net.n_inputs)} could be one trial of {n_steps} steps, or {n_steps} constant trials; "
        "for the first pass u[:, None], and for the second u[None]",
    )
    n_trials = inputs.shape[1]
    require_room(net, n_steps, n_trials, _TRACE_ARRAYS)
    return Batch(inputs, r0=checked_start(net, n_trials, r0), noise=checked_noise(net, inputs, rng, noise), rng=rng)


def record(net: CellNetwork, batch: Batch) -> Trace:
    xi = batch.whole_noise(net)
    first = batch.first_state(net)
    if isinstance(net, Network):  # its trace also has h and the gates
        trace = bptt.forward(net, batch.u, xi, first)
        return replace(trace, y=net.outward(trace.y), y0=net.outward(trace.y0))
    if net.cell.whole_trials:
        _, r, _ = net.cell.run(net.params, first, batch.u, xi, live=batch.live)
        return Trace(r, net.read_out(r), gate=None, r0=first, state=r[..., :0])  # type: ignore[arg-type]

    states = np.empty((*xi.shape[:2], net.n_state), net.dtype)
    r = net.running_cell.stepper(net.params, first, isinstance(batch.u, OneHot)).run(batch.u, xi, states)
    return Trace(r, net.read_out(r), gate=None, r0=first, state=states)  # type: ignore[arg-type]


def run_through(net: CellNetwork, batch: Batch) -> tuple[Array, Array]:
    """y, (T, B, O), and the last state, without holding the others. A trial that overflows ends in infinity or NaN."""
    if not isinstance(net, Network):
        return stepped_through(net, batch)
    from rnncount.rnn.fast import kernel  # it loads SciPy, which no other network needs

    y, state = kernel.run_through(net, replace(batch, r0=batch.first_state(net)))
    return net.outward(y), state


def stepped_through(net: CellNetwork, batch: Batch, at: Array | None = None) -> tuple[Array, Array]:
    """The same by the cell's stepper, for any network. `at`, (B,), asks for one step of each trial, and y is (B, O)."""
    n_steps, n_trials, _ = batch.u.shape
    first = batch.first_state(net)
    if net.cell.whole_trials:
        state, r, _ = net.cell.run(net.params, first, batch.u, batch.whole_noise(net), live=batch.live)
        return net.read_out(r if at is None else r[at, np.arange(n_trials)]), state

    stepper = net.running_cell.stepper(net.params, first, isinstance(batch.u, OneHot))
    rng = generator(batch.rng)
    length = -(-_STRETCH_VALUES // (n_trials * max(net.n_state, net.n_neurons)))
    y = np.empty((n_steps, n_trials, net.n_outputs) if at is None else (n_trials, net.n_outputs), net.dtype)
    for start in range(0, n_steps, length):
        steps = slice(start, start + length)
        u = batch.u[steps]
        r = stepper.run(u, net.draw_noise(len(u), n_trials, rng) if batch.noise is None else batch.noise[steps])
        if at is None:
            y[steps] = net.read_out(r)
        else:
            now = np.flatnonzero(at // length == start // length)
            y[now] = net.read_out(r[at[now] - start, now])
    return y, stepper.state()


def readout(net: CellNetwork, u: Any, n_steps: int, rng: Seed = None) -> Array:
    """The y of `simulate`, in far less memory."""
    u = checked_input(net, u, n_steps)
    check_size(n_steps, u.shape[1], net.n_outputs, "outputs")
    with np.errstate(over="ignore", invalid="ignore"):
        return run_through(net, Batch(u, rng=rng))[0]
