"""A cell's network as training starts, from the settings, a cell that was passed in, or an existing network."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, stream
from rnncount.core.errors import InputError, require
from rnncount.core.settings import require_known
from rnncount.rnn.cells import SHIPPED, Current, Stack
from rnncount.rnn.cells.cell import Cell, require_cell
from rnncount.rnn.cells.check import check_cell
from rnncount.rnn.cells.description import arguments_of, describe_cell, is_shipped, shipped_name
from rnncount.rnn.cells.network import CellNetwork, first_arrays
from rnncount.rnn.constraints import checked_masks, no_bounds
from rnncount.rnn.initial import Start
from rnncount.rnn.settings import MAKE_UP, EngineSettings


def settle(settings: EngineSettings, init: CellNetwork | None, cell: Cell | None) -> tuple[EngineSettings, Cell]:
    """The cell to train, and settings that are true of it. One that the user stated and that is not true is refused."""
    if cell is not None:
        require_cell(cell)
        if cell.dt_ms is not None:
            settings = _at_step_of_cell(settings, cell.dt_ms, repr(cell))
    if init is not None:
        same = cell is None or describe_cell(cell.at_time_step(init.dt_ms)) == describe_cell(init.cell)
        require(same, f"the cell {cell!r} differs from that of the network to start from, {init.cell!r}")
        cell = init.cell
        if init.dt_ms is not None and "dt_ms" not in settings.stated:
            settings = _at_step_of_cell(settings, init.dt_ms, repr(init))
        has = {"output_bias": "b_out" in init.params, "learn_start": "start" in init.params}
        settings = settings.with_defaults(**{name: True for name in has if has[name]})
    cell = (cell or _named_cell(settings)).at_time_step(settings.dt_ms)
    if cell.dt_ms is None:
        settings = settings.giving_way({"train_dt_ms": 0.0}, ["train_dt_ms"], f"{cell!r}, which has no time step,")
    return settings.giving_way(_facts(cell), MAKE_UP, repr(cell)), cell


def _at_step_of_cell(settings: EngineSettings, dt_ms: float, subject: str) -> EngineSettings:
    """The step is held to the cell's own time constant, so the settings' is raised out of its way until it is known."""
    facts = {"dt_ms": dt_ms} if "tau_ms" in settings.stated else {"dt_ms": dt_ms, "tau_ms": max(settings.tau_ms, dt_ms)}
    return settings.giving_way(facts, ["dt_ms"], subject)


def _named_cell(settings: EngineSettings) -> Cell:
    require(settings.cell != "custom", "a custom cell must be passed in, from Python, as cell=")
    kind = SHIPPED[settings.cell]
    arguments = {name: value for name, value in settings.as_dict().items() if name in arguments_of(kind)}
    if kind is Current:
        if settings.rank and "dale" not in settings.stated:
            arguments["dale"] = False
        if not arguments["dale"]:
            del arguments["excitatory_fraction"]
        if not settings.spectral_radius:  # the paper's start, which only the rate network has
            del arguments["spectral_radius"]
    cell = kind(**arguments)
    return cell if settings.layers == 1 else Stack(*[cell] * settings.layers)


def _facts(cell: Cell) -> dict[str, Any]:
    """The settings that describe a cell."""
    layers = cell.layers if type(cell) is Stack else (cell,)
    facts: dict[str, Any] = {"cell": "custom", "n_neurons": cell.n_out, "layers": len(layers), "feedback": False}
    if not cell.n_noise:
        facts["noise_std"] = 0.0
    if all(describe_cell(layer) == describe_cell(layers[0]) for layer in layers) and shipped_name(layers[0]):
        facts["cell"] = shipped_name(layers[0])
        facts |= {name: getattr(layers[0], name) for name in arguments_of(type(layers[0])) if name in MAKE_UP}
    if not any(getattr(layer, "dale", False) for layer in layers):
        facts["dale"] = False
        facts.pop("excitatory_fraction", None)
    return facts


def start(
    settings: EngineSettings,
    init: CellNetwork | None,
    cell: Cell,
    n_inputs: int,
    n_outputs: int,
    masks: Mapping[str, Any] | None,
) -> Start:
    if cell.exact_gradient and not is_shipped(cell):
        _require_right_gradient(cell, n_inputs)
    params = _first_params(settings, cell, n_inputs, n_outputs) if init is None else dict(init.params)
    if settings.output_bias:
        params.setdefault("b_out", np.zeros(n_outputs))
    if settings.learn_start:
        params.setdefault("start", np.zeros(cell.n_state))
    require(params, f"{cell!r} has no arrays to train")
    given = checked_masks("masks", masks, params)
    allowed = {name: given.get(name, np.ones(array.shape, bool)) for name, array in params.items()}
    params = {name: (array * allowed[name]).astype(settings.dtype) for name, array in params.items()}

    lower, upper = _bounds(cell, params)
    for name, array in params.items():
        within = np.clip(array, lower[name], upper[name])
        require(init is None or (within == array).all(), f"{name} of the network to start from is outside its bounds")
        params[name] = within
    silenced = () if init is None else init.silenced
    net = CellNetwork(cell, params, n_inputs=n_inputs, dt_ms=settings.dt_ms, silenced=silenced)
    learner = net.replace(dt_ms=settings.train_dt_ms or settings.dt_ms)
    return Start(net, learner, allowed, (lower, upper), _unused(cell))


def _first_params(settings: EngineSettings, cell: Cell, n_inputs: int, n_outputs: int) -> Params:
    rng = stream(settings.seed, "weights")
    params = first_arrays(cell, rng, n_inputs)
    params["W_out"] = rng.uniform(-1, 1, (n_outputs, cell.n_out)) / np.sqrt(cell.n_out)
    return params


def _bounds(cell: Cell, params: Params) -> tuple[Params, Params]:
    lower, upper = no_bounds(params)
    for name, limits in cell.bounds(params).items():
        require_known("array", name, params)
        try:
            lower[name][...], upper[name][...] = limits
        except (TypeError, ValueError):
            raise InputError(f"the bounds of {name} must be (lowest, highest), each a number or of its shape") from None
        require((lower[name] <= upper[name]).all(), f"a lowest value of {name} is above its highest, or is NaN")
    return lower, upper


def _unused(cell: Cell) -> tuple[str, ...]:
    """What is merely true of a cell, such as that a GRU has no feedback, is no setting of it."""
    facts = _facts(cell)
    own = ("cell", "n_neurons", "layers", *arguments_of(SHIPPED.get(facts["cell"], Cell)))
    return tuple(name for name in MAKE_UP if name not in own or name not in facts)


def _require_right_gradient(cell: Cell, n_inputs: int) -> None:
    report = check_cell(cell, n_inputs=n_inputs)
    found = " ".join([*dict.fromkeys(report.diagnosis.values()), *report.notes])
    require(
        report.outcome != "wrong",
        f"{cell!r} fails check_cell. {found} If its backward pass is meant to differ, set exact_gradient = False",
    )
