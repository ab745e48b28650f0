"""The two kinds of network, and the one place that chooses between them.

Both have `params`, their sizes, `step`, `read_out` and `replace`. All else that is asked of one is in its `Kind`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.core.errors import require
from rnncount.rnn import bptt, initial, noise
from rnncount.rnn.analysis.flow import Flow, RateFlow
from rnncount.rnn.batch import Batch, Trace
from rnncount.rnn.cells import initial as cell_initial
from rnncount.rnn.cells import loop
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.network import CellNetwork
from rnncount.rnn.fast import kernel
from rnncount.rnn.learning import checkpointed, local, rtrl, stretches, truncated
from rnncount.rnn.network import Network
from rnncount.rnn.settings import EngineSettings

AnyNetwork = Network | CellNetwork
Method = Callable[..., Any]  # (network, batch) -> the loss, the gradients, and perhaps the last state


@dataclass(frozen=True)
class Kind:
    name: str  # as model files have it
    methods: Mapping[str, Method]
    draw_noise: Callable[..., Array]  # (network, steps, trials, rng)
    simulate: Callable[[Any, Batch], Trace]
    run_through: Callable[[Any, Batch], tuple[Array, Array]]  # y and the last state, in little memory
    readout: Callable[[Any, Batch], Array]  # y alone, as fast as can be
    settle: Callable[..., tuple[Any, Cell | None]]  # (settings, init, cell) -> the settings as they will act, the cell
    start: Callable[..., initial.Start]  # (settings, init, cell, n_inputs, n_outputs, masks)
    flow: type[Flow]  # how it moves under a constant input
    cut_off: Callable[[Any, Array], Params]  # the arrays that a lesion of some neurons, (N,) booleans, changes
    pulsed: Callable[[Any, Batch, Array, Array], Array]  # y, given each step's share (T,) of a pulse (N,)


def _kernel_readout(net: Network, batch: Batch) -> Array:
    if batch.r0 is not None:
        return stretches.run_through(net, batch)[0]
    return kernel.readout(net, batch.u, batch.rng, batch.any_noise)


def _without_connections(net: Network, dead: Array) -> Params:
    alive = ~dead
    into = {name: net.params[name] * alive[:, None] for name in ("W_in", "W_fb")}
    tonic = {} if net.b is None else {"b": net.b * alive}
    return {"W": net.W * alive * alive[:, None], **into, "W_out": net.W_out * alive, **tonic}


def _pulse_as_current(net: Network, batch: Batch, share: Array, pulse: Array) -> Array:
    """The noise is added to the pre-activation, so a pulse can ride on it."""
    return bptt.forward(net, batch.u, batch.whole_noise(net) + share[:, None, None] * pulse, batch.r0).y


def _pulse_into_state(net: CellNetwork, batch: Batch, share: Array, pulse: Array) -> Array:
    """Over its whole length, the pulse is added to the first number of each neuron's state."""
    push = np.zeros(net.n_state, net.dtype)
    for neuron in np.flatnonzero(pulse):
        own = net.states_of([neuron])
        require(own.any(), f"neuron {neuron} of {net.cell!r} has no state for a pulse to move")
        push[own.argmax()] += pulse[neuron] / share.sum()
    xi = loop.noise_of(net, batch)
    state = loop.first_state(net, batch)
    r = np.empty((*xi.shape[:2], net.n_neurons), net.dtype)
    for t in range(len(xi)):
        state, r[t], _ = net.running_cell.step(net.params, state + share[t] * push, batch.u[t], xi[t])
    return net.read_out(r)


RATE = Kind(
    name="counting",  # the first release's name for it, whatever its task
    methods={
        "bptt": kernel.loss_and_gradients,
        "readable": bptt.loss_and_gradients,
        "truncated": truncated.loss_and_gradients,
        "checkpointed": checkpointed.loss_and_gradients,
        "rtrl": rtrl.loss_and_gradients,
        "local": local.loss_and_gradients,
    },
    draw_noise=noise.draw_noise,
    simulate=lambda net, batch: bptt.forward(net, batch.u, batch.whole_noise(net), batch.r0),
    run_through=stretches.run_through,
    readout=_kernel_readout,
    settle=initial.settle,
    start=initial.start,
    flow=RateFlow,
    cut_off=_without_connections,
    pulsed=_pulse_as_current,
)
CELL = Kind(
    name="cell",
    methods={
        "bptt": loop.bptt,
        "readable": partial(loop.bptt, run=Cell.run),
        "truncated": loop.truncated,
        "checkpointed": loop.checkpointed,
    },
    draw_noise=loop.draw_noise,
    simulate=loop.forward,
    run_through=loop.run_through,
    readout=lambda net, batch: loop.run_through(net, batch)[0],
    settle=cell_initial.settle,
    start=cell_initial.start,
    flow=Flow,
    cut_off=lambda net, dead: net.cell.cut_off(net.params, dead),
    pulsed=_pulse_into_state,
)


def kind_of(net: Any) -> Kind:
    """Refuses what is no recurrent network."""
    require(isinstance(net, AnyNetwork), f"expected an rnncount.Network or CellNetwork, not {type(net).__name__}")
    return CELL if isinstance(net, CellNetwork) else RATE


def require_network(net: Any) -> None:
    kind_of(net)


def require_rate_network(net: Any, work: str) -> None:
    require(kind_of(net) is RATE, f"{work} needs the rate network's own equation, and {net!r} has another")


def kind_to_train(settings: EngineSettings, init: AnyNetwork | None, cell: Cell | None) -> Kind:
    if init is not None:
        return kind_of(init)
    return RATE if cell is None and settings.cell == "rate" else CELL
