"""A user's own trials, as the arrays of an .npz file."""

from dataclasses import dataclass
from pathlib import Path

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import read_arrays
from rnncount.core.settings import require_known
from rnncount.rnn.task import Task
from rnncount.rnn.training import fingerprint

_ARRAYS = ("inputs", "targets", "mask", "stages")


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskFile(Task):
    path: Path

    def fingerprint(self) -> str:
        return fingerprint([self.inputs, self.targets, self.mask])


def read_task(path: PathLike) -> TaskFile:
    """The file holds the arguments of `Task` under their names. Nothing is ever unpickled."""
    try:
        arrays = read_arrays(Path(path), "an .npz file")
        for name in _ARRAYS[:2]:
            require(name in arrays, f"it needs an array called {name!r}, and holds {', '.join(arrays) or 'none'}")
        for name in arrays:
            require_known("array", name, _ARRAYS)
        stages = tuple(arrays["stages"].ravel().tolist()) if "stages" in arrays else ()
        return TaskFile(arrays["inputs"], arrays["targets"], arrays.get("mask"), stages, path=Path(path).resolve())
    except InputError as error:
        raise InputError(f"cannot use {path} as a task: {error}") from None
