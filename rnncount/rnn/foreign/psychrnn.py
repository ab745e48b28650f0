"""PsychRNN's `Basic` network, which has the equations of the cell `Current`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, finite_array
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.rnn.activations import ACTIVATIONS
from rnncount.rnn.cells import Current
from rnncount.rnn.foreign.weights import Weights, listed, weights_from
from rnncount.rnn.meaning import Meaning
from rnncount.rnn.network import CellNetwork

_NAMES = {"W": "W_rec", "W_in": "W_in", "b": "b_rec", "W_out": "W_out", "b_out": "b_out", "start": "init_state"}
_CONNECTIVITY = {"W": "rec_connectivity", "W_in": "input_connectivity", "W_out": "output_connectivity"}
_KNOWN = (*_NAMES.values(), *_CONNECTIVITY.values(), "Dale_rec", "Dale_out", "dale_ratio", "transfer_function")


def from_psychrnn(
    source: PathLike | Mapping[str, Any],
    dt_ms: float | None = None,
    tau_ms: float | None = None,
    *,
    activation: str | None = None,
    noise_std: float = 0.0,
) -> CellNetwork:
    """The network in a file of PsychRNN's `model.save`, or in the dict of `model.get_weights()`, as a `Current`.

    The file does not hold `dt`, `tau` or `rec_noise`, and up to PsychRNN 1.0.0, nor does it hold `transfer_function`.
    The other arguments give them. Dale's law and absent connections hold in later training.

    >>> weights = {"W_rec": np.eye(3), "W_in": np.ones((3, 2)), "W_out": np.ones((1, 3))}
    >>> weights |= {"b_rec": np.zeros(3), "b_out": np.zeros(1), "init_state": np.zeros((1, 3))}
    >>> from_psychrnn(weights, dt_ms=10, tau_ms=100, activation="relu")
    CellNetwork(Current(3), 2 in, 1 out, dt 10 ms, float64)
    """
    saved = weights_from(source)
    weights = _checked(saved)
    if dt_ms is None or tau_ms is None:
        raise InputError("PsychRNN's file holds neither dt nor tau; pass its own, such as dt_ms=10 and tau_ms=100")
    params = {ours: weights[theirs] for ours, theirs in _NAMES.items()}
    params["start"] = params["start"].ravel()
    exists = {ours: weights[theirs] != 0 for ours, theirs in _CONNECTIVITY.items() if theirs in weights}
    dale: dict[str, Any] = {}
    if weights.get("dale_ratio"):  # PsychRNN too ignores Dale_rec unless this is above 0
        dale = {"dale": True, "excitatory_fraction": _excitatory_fraction(weights)}
        read_out = np.broadcast_to(np.diag(weights["Dale_out"]) != 0, params["W_out"].shape)
        exists["W_out"] = exists.get("W_out", True) & read_out
    cell = Current(
        len(params["W"]),
        activation=_activation(saved, activation),
        noise_std=noise_std,
        connectivity={name: mask for name, mask in exists.items() if not mask.all()},
        dt_ms=dt_ms,
        tau_ms=tau_ms,
        **dale,
    )
    imported = {"from": "PsychRNN", "names": dict(_NAMES)}
    net = CellNetwork(cell, params, provenance={"imported": imported}, meaning=Meaning(tokens=False))
    for name, (lowest, highest) in cell.bounds(net.params).items():
        require(
            np.all((lowest <= params[name]) & (params[name] <= highest)),
            f"{_NAMES[name]} breaks its own signs or connectivity, so PsychRNN's model and its simulator would differ "
            "on it; load it in PsychRNN, and write it again with model.save",
        )
    return net


def _checked(weights: Params) -> Params:
    require("W_f" not in weights, "this is PsychRNN's LSTM, which puts a sigmoid where an LSTM here has tanh(c)")
    for name in _NAMES.values():
        require(name in weights, f"{name} is missing, so this is not a network of PsychRNN's")
    left_over = [name for name in weights if name.partition("/")[0] not in _KNOWN]  # W_rec/Adam is the optimiser's
    require(not left_over, f"PsychRNN's Basic network has no place for {listed(left_over)}")
    numbers = {name: array for name, array in weights.items() if name in _KNOWN and not array.dtype.hasobject}
    for name in ("W_in", "W_out"):
        require(weights[name].ndim == 2, f"{name} has shape {weights[name].shape}, but it must be a matrix")
    (N, I), O = weights["W_in"].shape, len(weights["W_out"])
    shapes = {
        "W_rec": (N, N), "W_in": (N, I), "W_out": (O, N), "b_rec": (N,), "b_out": (O,), "dale_ratio": (),
        "rec_connectivity": (N, N), "input_connectivity": (N, I), "output_connectivity": (O, N),
        "Dale_rec": (N, N), "Dale_out": (N, N), "init_state": (N,) if weights["init_state"].ndim == 1 else (1, N),
    }  # fmt: skip
    checked: dict[str, Array] = {}
    for name, shape in shapes.items():
        if name in numbers or name in _NAMES.values():
            checked[name] = finite_array(name, weights[name])
            require(checked[name].shape == shape, f"{name} has shape {checked[name].shape}, but must be {shape}")
    return checked


def _excitatory_fraction(weights: Params) -> float:
    """Counted from the signs, since PsychRNN rounds dale_ratio·N down, and `Current` rounds to the nearest."""
    require({"Dale_rec", "Dale_out"} <= weights.keys(), "there is a dale_ratio, but Dale_rec or Dale_out is missing")
    excitatory = np.diag(weights["Dale_rec"]) > 0
    require(
        excitatory[: excitatory.sum()].all(),
        "Dale_rec does not put the excitatory neurons first; leave dale_ratio out of the dict, and signs will be free",
    )
    return float(excitatory.mean())


def _activation(saved: Weights, given: str | None) -> str:
    """A function is known by its name only if it is TensorFlow's own."""
    function: Any = saved["transfer_function"].item() if "transfer_function" in saved else saved.transfer_function
    if callable(function):
        function = ".".join(getattr(function, name, "") for name in ("__module__", "__name__"))
    module, _, name = str(function).rpartition(".")
    if module.partition(".")[0] in ("", "tensorflow") and name in ACTIVATIONS:
        require(given in (None, name), f"the file's transfer_function is {name}, so it cannot run with {given}")
        return name
    unknown = f"the file's transfer_function is {f'{function}, which is not known here' if function else 'missing'}"
    require(given, f"{unknown}; pass the one that it was trained with, such as PsychRNN's default, activation='relu'")
    return str(given)
