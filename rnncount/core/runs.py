"""The loop that every trainer runs in: checkpoints, resuming, divergence, and clearing away earlier results."""

import json
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from rnncount.core.arrays import Params
from rnncount.core.errors import DivergenceError, InputError, require
from rnncount.core.files import FileInUse, PathLike, claim_folder, prepare_folder, read_text, remove, rename
from rnncount.core.modelfile import CHECKPOINT, MODEL, REPLACED, ModelFile, read_model, write_model
from rnncount.core.progress import Progress
from rnncount.core.settings import differences

CHECKPOINT_SECONDS = 3.0
Migration = Callable[[ModelFile], ModelFile]  # fills in what a checkpoint may rightly lack
_FINGERPRINTS = {
    "init": "it began from other weights",
    "own_loss": "it had another loss",
    "data": "the task or masks have changed",
    "validation": "the validation trials have changed",
}

# What the commands make from a model, which must never be seen beside a later one.
METRICS = "metrics.json"
_PAPER_PICTURES = ("figure1", "figure2", "figure3", "loss", "weights", "eigenvalues")
_TASK_PICTURES = (
    "trials",
    "behaviour",
    "components",
    "fixed-points",
    "fixed-points-2",
    "cycle",
    "contexts",
    "selection",
)
EXPORTS = ("grid.npz", "grid.csv", "trajectories.npz", "trajectories.csv", "study.npz")
REPORT = (
    "report.html",
    *(f"{name}.{kind}" for name in _PAPER_PICTURES for kind in ("png", "pdf")),
    *(f"{name}.png" for name in _TASK_PICTURES),
    *EXPORTS,
    METRICS,  # last, since it is what marks the rest as ours
)
PICTURES = ("credit.png", "accuracy.png", "embeddings.png", "attention.png", "intermediates.png")


class Resumable(Protocol):
    """Training as a sequence of rounds, each a function of the state before it and of its own number."""

    rounds: int

    def advance(self, round_index: int, /) -> str | None:
        """Do one round and describe it, or raise DivergenceError. Leaves only finite numbers in the state.

        A long round is done in parts, so that a checkpoint can fall between them. All but the last return None.
        """

    def work_done(self, rounds: int) -> float:
        """The cost of the first `rounds` rounds, in any unit."""

    def meta(self) -> dict[str, Any]:
        """The file's description. A run resumes only if this says the same of it as its checkpoint does."""

    def state(self) -> Params: ...

    def restore(self, state: Params) -> None: ...


@contextmanager
def folder_of_run(out: PathLike | None, resume: bool, overwrite: bool) -> Iterator[Path | None]:
    """Hold the folder `out`, if there is one, against any other writer."""
    if out is None:
        yield None
        return
    with claim_folder(out) as folder:
        yield open_run(folder, resume, overwrite)


def save_model(folder: Path | None, write: Callable[[Path], None]) -> None:
    if folder is None:
        return
    if (folder / REPLACED).exists() and not (folder / MODEL).exists():
        write(folder / REPLACED)  # so that the new model inherits its permissions, or its link
        rename(folder / REPLACED, folder / MODEL)
    else:
        write(folder / MODEL)


def open_run(folder: PathLike, resume: bool, overwrite: bool, results: tuple[str, ...] = ()) -> Path:
    """Refuse a `folder` in which the run would replace something unasked. Nothing in it is touched."""
    require(not (resume and overwrite), "resume=True continues a run and overwrite=True replaces it; pass only one")
    resumable = (Path(folder) / CHECKPOINT).is_file()
    require(
        resume or overwrite or not resumable,
        f"{folder} already holds a run; pass resume=True to continue it or overwrite=True to replace it, "
        "or choose another place",
    )
    return prepare_folder(folder, (MODEL, CHECKPOINT, *results), overwrite or resumable)


def saved_settings(folder: PathLike, kind: str) -> dict[str, Any]:
    """The settings of the run in `folder`; none if it was stopped before its first checkpoint."""
    checkpoint = Path(folder) / CHECKPOINT
    return read_model(checkpoint, (kind,)).section("settings") if checkpoint.is_file() else {}


def run(
    trainer: Resumable, folder: Path | None, resume: bool, show_progress: bool, migrate: Migration | None = None
) -> None:
    """Take `trainer` through all its rounds, with checkpoints in `folder` if there is one."""
    require(folder or not resume, "resuming needs the folder of the run")
    checkpoint = folder / CHECKPOINT if folder else None
    done = 0
    if checkpoint and resume and checkpoint.exists():
        done = _resume(trainer, checkpoint, migrate)
    elif folder and ((folder / MODEL).exists() or (folder / CHECKPOINT).exists()):
        # If the new run never finishes, nothing of the earlier one may pass for its result.
        clear_results(folder)
        if (folder / MODEL).exists():
            rename(folder / MODEL, folder / REPLACED)

    planned = trainer.rounds
    note = ""
    saved_at = _save(trainer, checkpoint, done)
    total = trainer.work_done(trainer.rounds)
    with Progress("training", total, trainer.work_done(done), show_progress) as progress, np.errstate(all="ignore"):
        while done < trainer.rounds:  # a trainer may lower its rounds to stop early
            try:
                news = trainer.advance(done)
            except DivergenceError as error:
                kept = f"; the last good state is in {checkpoint}" if checkpoint else ""
                raise DivergenceError(f"{error}{kept}. A lower learning_rate may help") from None
            if news is not None:
                note = news
                done += 1
            if done == trainer.rounds or time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                saved_at = _save(trainer, checkpoint, done)
            progress.update(trainer.work_done(done), note)
    if done < planned:
        progress.announce(note)


def _save(trainer: Resumable, checkpoint: Path | None, done: int) -> float:
    """Write the checkpoint, and return the time."""
    if checkpoint:
        try:
            write_model(checkpoint, {**trainer.meta(), "rounds_done": done}, trainer.state())
        except FileInUse as error:
            warnings.warn(f"{error}; training goes on, and will try again", stacklevel=1)
    return time.monotonic()


def _resume(trainer: Resumable, checkpoint: Path, migrate: Migration | None) -> int:
    meta = trainer.meta()
    file = read_model(checkpoint, (meta["kind"],))
    try:
        file = migrate(file) if migrate else file
        changed = differences(file.meta, {key: meta[key] for key in ("kind", "task") if key in meta})
        for section in ("settings", "task_settings"):
            changed += differences(file.section(section), meta.get(section, {}))
        changed = changed or [phrase for key, phrase in _FINGERPRINTS.items() if file.meta.get(key) != meta.get(key)]
        require(not changed, "; ".join(changed))
        done = file.meta.get("rounds_done")
        if type(done) is not int or not 0 <= done <= trainer.rounds:
            raise InputError("it is not a checkpoint of this run")
        file.require_arrays_like(trainer.state())
    except InputError as error:
        raise InputError(f"cannot resume from {checkpoint}: {error}") from None
    trainer.restore(file.arrays)
    return done


def clear_report(folder: Path) -> None:
    """Remove a report of any task. Without our metrics.json beside it, a loss.png is the user's own, and stays."""
    try:
        metrics = json.loads(read_text(folder / METRICS))
    except (ValueError, RecursionError):
        return
    if isinstance(metrics, dict) and {"label", "settings"} <= metrics.keys():
        remove(folder, REPORT)


def clear_results(folder: Path) -> None:
    """Clear away all that any command has made from the model in `folder`."""
    clear_report(folder)
    for name in (*EXPORTS, *PICTURES):  # nothing marks these as ours, so they are only set aside
        if (folder / name).is_file():
            rename(folder / name, folder / f"replaced-{name}")
