"""A user's own trials, as the arrays of an .npz file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rnncount.core.arrays import Params
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import read_arrays
from rnncount.core.settings import require_known
from rnncount.rnn.task import Task
from rnncount.rnn.tokens import OneHot

_ARRAYS = ("inputs", "targets", "mask", "stages", "r0", "n_tokens", "n_classes")


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskFile(Task):
    path: Path
    trials_first: bool = False  # the order of the file's axes

    def reading(self) -> str:
        """Swapped axes fit as well as the right ones, so only the user can tell that they are swapped."""
        inputs = f"{self.n_inputs} {'token' if isinstance(self.inputs, OneHot) else 'input'}{'s' * (self.n_inputs > 1)}"
        return f"{self.path.name} is read as {self.n_trials:,} trials of {self.n_steps:,} steps, with {inputs}"


def read_task(path: PathLike, trials_first: bool = False) -> TaskFile:
    """The file holds the arguments of `Task` under their names. Nothing is ever unpickled."""
    try:
        arrays = read_arrays(Path(path), "an .npz file")
        for name in _ARRAYS[:2]:
            require(name in arrays, f"it needs an array called {name!r}, and holds {', '.join(arrays) or 'none'}")
        for name in arrays:
            require_known("array", name, _ARRAYS)
        stages = tuple(arrays["stages"].ravel().tolist()) if "stages" in arrays else ()
        if trials_first:
            arrays |= _steps_first(arrays)
        others: dict[str, Any] = {"stages": stages, "r0": arrays.get("r0")}
        for name in arrays.keys() & {"n_tokens", "n_classes"}:
            require(arrays[name].size == 1, f"{name} must be one number")
            others[name] = arrays[name].item()
        others |= {"path": Path(path).resolve(), "trials_first": trials_first}
        inputs, targets, mask = arrays["inputs"], arrays["targets"], arrays.get("mask")
        if targets.ndim == 1 and inputs.ndim > 1:  # one label or value for each trial
            return TaskFile.from_trials(list(inputs.swapaxes(0, 1)), targets, mask, last=True, **others)  # type: ignore[arg-type, return-value]
        return TaskFile(inputs, targets, mask, **others)
    except InputError as error:
        raise InputError(f"cannot use {path} as a task: {error}") from None


def _steps_first(arrays: Params) -> Params:
    """Those that have axes for both trials and steps, with the two swapped. A constant input has none for steps."""
    inputs, targets = arrays["inputs"], arrays["targets"]
    tokens = inputs.dtype.kind in "iu" and inputs.shape == targets.shape[:2]
    names = ("targets", "mask", "inputs") if tokens or inputs.ndim == 3 or targets.ndim == 1 else ("targets", "mask")
    return {name: arrays[name].swapaxes(0, 1) for name in names if name in arrays and arrays[name].ndim >= 2}
