"""The network that training starts from: one that the settings describe, one round a given cell, or an existing one."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Params, finite_array, stream
from rnncount.core.errors import require
from rnncount.core.memory import require_memory
from rnncount.core.settings import require_known
from rnncount.rnn.cells import SHIPPED, Current, Elman, Rate, Stack
from rnncount.rnn.cells.cell import Cell, arguments_of, require_cell
from rnncount.rnn.meaning import Meaning
from rnncount.rnn.network import CellNetwork, Network, network_of
from rnncount.rnn.optimiser import bounds_of
from rnncount.rnn.storage import describe_cell, probe_cell, same_probe
from rnncount.settings import CELL_NAMES, FIELDS, NetworkSettings, Router, Settings

_FIRST_WEIGHTS = ("singular_value", "balance", "spectral_radius", "tonic_std")
_WIRING = ("dale", "feedback", "self_connections", "excitatory_readout")
_ORDER = ("W", "W_in", "W_fb", "W_out", "b", "b_out", "start")  # of the rate network's arrays, in a checkpoint too
_COPIES_OF_WEIGHTS = 12  # in float64, as they are drawn, and later beside their bounds, gradients and Adam's state
_INIT = "the network to start from"


def initial_network(settings: Settings, n_inputs: int, n_outputs: int) -> Any:
    """The network that a run with these settings starts from.

    >>> net = initial_network(Settings(), n_inputs=3, n_outputs=2)
    >>> bool(abs(net.W.sum(axis=1)).max() < 1e-6), bool((net.W[:, 80:] <= 0).all())
    (True, True)
    """
    router = Router(settings)
    cell = cell_to_train(router, None, None, settings.dt_ms)
    return first_network(router, cell, None, (n_inputs, n_outputs), settings.dt_ms, Meaning())[0]


def cell_to_train(router: Router, cell: Cell | None, init: Any, dt_ms: float, sparse: bool = False) -> Cell:
    """The cell at this time step. `sparse` says that there is a mask on W, which feedback would bypass."""
    if cell is not None:
        require_cell(cell)
    if init is not None and cell is not None:
        other = CellNetwork(cell, init.params, n_inputs=init.n_inputs, dt_ms=init.dt_ms)
        same = same_probe(probe_cell(init)["step"], probe_cell(other)["step"])
        require(same, f"the cell {cell!r} differs from that of {_INIT}, {init.cell!r}")

    if isinstance(init, Network):
        cell = _continued_rate(router, init, dt_ms, sparse)
    elif init is not None or cell is not None:
        cell = cell or init.cell
        router.fix(repr(cell), **_facts(cell, router.settings))
        if type(cell) is Rate and sparse:
            require(not cell.feedback, "feedback would bypass the mask on W; pass a Rate with feedback=False")
    else:
        cell = _named_cell(router, dt_ms, sparse)
    if cell.n_noise and "noise_std" not in router.taken:
        router.fix(repr(cell), noise_std="its own")
        router.pass_over({"noise_std": f"on {cell!r}"})
    router.explain(NetworkSettings.fields(), f"on {cell!r}")
    return cell.at_time_step(dt_ms)


def _named_cell(router: Router, dt_ms: float, sparse: bool) -> Cell:
    name = router.take("cell")
    require(name != "custom", "a custom cell must be passed in, from Python, as cell=")
    N = router.take("n_neurons")
    if name == "rate":
        router.fix("the rate network", layers=1)
        return _new_rate(router, N, dt_ms, sparse)
    if name == "current":
        cell: Cell = _new_current(router, N)
    elif name == "elman":
        cell = Elman(N, router.take("activation", "tanh"))
    else:
        cell = SHIPPED[name](N)
    return cell if router.take("layers") == 1 else Stack(*[cell] * router.take("layers"))


def _new_current(router: Router, N: int) -> Current:
    arguments = {name: router.take(name) for name in ("tau_ms", "activation", "noise_std", "rank")}
    arguments["dale"] = router.prefer("dale", False) if arguments["rank"] else router.take("dale")
    if arguments["dale"]:
        arguments["excitatory_fraction"] = router.take("excitatory_fraction")
    if router.settings.spectral_radius:  # 0 is the paper's start, which only the rate network has
        arguments["spectral_radius"] = router.take("spectral_radius")
    return Current(N, **arguments)


def _new_rate(router: Router, N: int, dt_ms: float, sparse: bool) -> Rate:
    if sparse:
        router.prefer("feedback", False)
    arguments = {name: router.take(name) for name in ("activation", "noise_scaling", *_WIRING, *_FIRST_WEIGHTS)}
    if arguments["spectral_radius"] and not arguments["dale"]:
        router.pass_over({"balance": "when W starts with random signs"})
    tau_ms = shortest = router.take("tau_ms")
    longest = router.take("tau_max_ms")
    if longest:
        require(longest > shortest, f"tau_max_ms = {longest:g} must be above tau_ms = {shortest:g}, or else 0")
        tau_ms = shortest * (longest / shortest) ** stream(router.settings.seed, "time constants").random(N)
    return Rate(
        N,
        tau_ms=tau_ms,
        dt_ms=dt_ms,
        noise_std=router.take("noise_std") * _noise_factor(arguments["noise_scaling"], shortest, dt_ms),
        n_excitatory=round(router.take("excitatory_fraction") * N),
        **arguments,
    )


def _noise_factor(scaling: str, tau_ms: float, dt_ms: float) -> float:
    return math.sqrt(2 * tau_ms / dt_ms) if scaling == "song" else 1.0


def _continued_rate(router: Router, init: Network, dt_ms: float, sparse: bool) -> Rate:
    """What the network is cannot change. Its noise and its wiring stay too, unless the user states others."""
    old = init.cell
    recorded = init.provenance.get("settings", {})
    facts = _facts(old, router.settings)
    router.fix(
        _INIT,
        **{name: facts[name] for name in facts.keys() - {"noise_std", "noise_scaling", *_WIRING, *_FIRST_WEIGHTS}},
    )
    drawn = _FIRST_WEIGHTS if init.b is not None else _FIRST_WEIGHTS[:-1]  # without a b, tonic_std says to add one
    router.fix(_INIT, **{name: recorded[name] for name in drawn if name in recorded})
    router.explain(drawn, f"on {_INIT}")

    has = {
        "dale": old.dale,
        "feedback": not sparse and (old.feedback or bool(init.W_fb.any())),
        "self_connections": old.self_connections or bool(init.W.diagonal().any()),
        "excitatory_readout": old.excitatory_readout and not init.W_out[:, old.n_excitatory :].any(),
        "noise_scaling": old.noise_scaling,
    }
    changes = {name: router.prefer(name, value) for name, value in has.items()}
    noise_std = router.prefer(
        "noise_std", old.noise_std / _noise_factor(old.noise_scaling, facts["tau_ms"], init.dt_ms)
    )
    changes["noise_std"] = noise_std * _noise_factor(changes["noise_scaling"], facts["tau_ms"], dt_ms)
    changes["tonic_std"] = old.tonic_std if init.b is not None else router.take("tonic_std")
    return Rate(**{**arguments_of(old), **changes, "dt_ms": dt_ms})


def _facts(cell: Cell, settings: Settings) -> dict[str, Any]:
    """The settings that describe a cell which is already made."""
    layers = describe_cell(cell.layers if type(cell) is Stack else [cell])
    sizes = {"n_neurons": cell.n_out, "layers": len(layers)}
    facts: dict[str, Any] = {
        "cell": "custom",
        **{name: n for name, n in sizes.items() if n <= FIELDS[name].metadata["high"]},
    }
    if any(layer != layers[0] for layer in layers) or layers[0]["name"] not in CELL_NAMES:
        return facts
    arguments = layers[0]
    facts["cell"] = arguments["name"]
    facts |= {name: value for name, value in arguments.items() if name in FIELDS and name != "dt_ms"}
    if facts["cell"] == "current" and not facts["dale"]:
        del facts["excitatory_fraction"]
    if facts["cell"] == "rate":
        # Where the settings could have drawn this cell, they describe it already.
        E, N = arguments["n_excitatory"], arguments["n_neurons"]
        facts["excitatory_fraction"] = (
            settings.excitatory_fraction if round(settings.excitatory_fraction * N) == E else E / N
        )
        shortest, longest = float(np.min(facts["tau_ms"])), float(np.max(facts["tau_ms"]))
        if settings.tau_ms <= shortest < longest <= settings.tau_max_ms:
            shortest, longest = settings.tau_ms, settings.tau_max_ms
        facts |= {"tau_ms": shortest, "tau_max_ms": longest if longest > shortest else 0.0}
    return facts


def first_network(
    router: Router,
    cell: Cell,
    init: CellNetwork | None,
    sizes: tuple[int, int],
    dt_ms: float | None,
    meaning: Meaning,
    masks: Mapping[str, Any] | None = None,
    given_start: bool = False,
) -> tuple[CellNetwork, Params]:
    """The network with its first weights, and which of them exist. `sizes` are those of its input and its output."""
    require_memory(
        8 * _COPIES_OF_WEIGHTS * cell.n_out * sum(sizes), f"a network of {sizes[0]:,} inputs and {sizes[1]:,} outputs"
    )
    seed = router.settings.seed
    params = dict(init.params) if init else cell.first_weights(stream(seed, "weights"), *sizes, {})
    if type(cell) is Rate and cell.tonic_std:
        params.setdefault("b", np.zeros(cell.n_out))
    for name, added, size in (("output_bias", "b_out", sizes[1]), ("learn_start", "start", cell.n_state)):
        if added in params:
            router.fix(_INIT, **{name: True})
        elif added == "start" and given_start:
            router.pass_over({name: "on a task that gives each trial its own r0"})
        elif router.take(name):
            params[added] = np.zeros(size)
    if type(cell) is Rate:
        params = {name: params[name] for name in _ORDER if name in params}

    given = checked_masks("masks", masks, params)
    own = cell.connections(params)
    allowed = {
        name: np.ones(array.shape, bool) & own.get(name, True) & given.get(name, True) for name, array in params.items()
    }
    if given and not init:  # the first weights may be balanced or scaled over those that exist
        params |= cell.first_weights(stream(seed, "weights"), *sizes, allowed)
    dtype = router.prefer("dtype", init.dtype.name) if init else router.take("dtype")
    params = {name: (array * allowed[name]).astype(dtype) for name, array in params.items()}

    lower, upper = bounds_of(cell, params)
    for name, array in params.items():
        params[name] = np.clip(array, lower[name], upper[name])
        rule = "Dale's law" if getattr(cell, "dale", False) else "its cell's bounds"
        advice = "; set dale to false" if type(cell) is Rate else ""
        kept = init is None or (params[name] == array).all()
        require(kept, f"{name} of {_INIT} breaks {rule}, and training would clip it{advice}")
    silenced = init.silenced if init else ()
    return network_of(cell, params, n_inputs=sizes[0], dt_ms=dt_ms, silenced=silenced, meaning=meaning), allowed


def checked_masks(argument: str, masks: Mapping[str, Any] | None, like: Params) -> Params:
    """The caller's arrays of 0 and 1 as booleans, each with the shape of its namesake in `like`."""
    if masks is None:
        return {}
    require(isinstance(masks, Mapping), f"{argument} must map names such as 'W' to arrays of 0 and 1")
    checked = {}
    for name, given in masks.items():
        require_known("array", name, like)
        mask = finite_array(f"the mask of {name}", given)
        shape = like[name].shape
        require(mask.shape == shape, f"the mask of {name} has shape {mask.shape}, but {name} is {shape}")
        require(np.isin(mask, (0, 1)).all(), f"the mask of {name} must hold only 0 and 1")
        checked[name] = mask.astype(bool)
    return checked
