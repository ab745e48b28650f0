"""Scoring and analysing any RNN on any task. This joins counting and the other tasks."""

import os
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rnncount import tasks
from rnncount.core.arrays import Seed, generator
from rnncount.core.errors import require
from rnncount.core.files import PathLike, claim_folder, prepare_folder
from rnncount.core.runs import EXPORTS
from rnncount.counting.analysis import behaviour, study
from rnncount.counting.analysis.behaviour import DIGITS, Behaviour, settings_of
from rnncount.counting.analysis.study import Study, export_counting
from rnncount.counting.task import counting_task
from rnncount.counting.training import speed_loss
from rnncount.rnn.losses import LOSSES, Loss, checked_loss, loss_of
from rnncount.rnn.network import CellNetwork, Network, require_network
from rnncount.rnn.task import Task
from rnncount.settings import Counting, counting_of
from rnncount.tasks.scoring import TaskScore, score_on, trials_to_score
from rnncount.tasks.study import TaskStudy, checked_search, export_task, study_task
from rnncount.training import COUNTING, is_counting


def evaluate(
    net: CellNetwork,
    lefts: Any = DIGITS,
    rights: Iterable[float] = DIGITS,
    trial_ms: float | None = None,
    rng: Seed = 0,
    *,
    task: Any = None,
    n_trials: int | None = None,
    loss: Any = None,
    pause: tuple[float, float] | None = None,
) -> Behaviour | TaskScore:
    """Run `net`, with noise, on `task`: anything that `train` takes, and by default the one that its file names.

    For counting, every pair of `lefts` and `rights` runs once, and the result has each one's `error`, `reaction_ms`
    and `correct`. A network that was trained with pauses can be given one, as `pause=(start_ms, end_ms)`. For any other
    task, which may stand in the place of `lefts`, the result is that of `score`.

    >>> import rnncount as rc
    >>> int(rc.evaluate(rc.load("robust")).correct.sum())
    81
    >>> net = rc.train(rc.recipe("general", epochs=1, n_neurons=10), "flip-flop").network
    >>> rc.evaluate(net, n_trials=50).y.shape
    (120, 50, 3)
    """
    task, lefts = _task_and_lefts(net, task, lefts, rights, trial_ms)
    if not is_counting(task):
        require(pause is None, "pause is for counting, and this is another task")
        return score(net, task, n_trials, rng, loss=loss)
    _refuse_on_a_grid(n_trials=n_trials, loss=loss)
    return behaviour.evaluate(net, lefts, rights, trial_ms, rng, pause)


def analyze(
    net: CellNetwork,
    lefts: Any = DIGITS,
    rights: Iterable[float] = DIGITS,
    trial_ms: float | None = None,
    rng: Seed = 0,
    *,
    task: Any = None,
    n_trials: int | None = None,
    loss: Any = None,
    progress: bool = False,
    u: Any = None,
    starts: Any = None,
    max_speed: float | None = None,
) -> Study | TaskStudy:
    """Every analysis of `net` on its task. The arguments are those of `evaluate`, and of `analyze_task`'s search.

    A rate network that counts gets the paper's analyses. The result has the `behaviour`, `number_lines`, `regimes`,
    `fixed_points` and `superposition`, and the rates `r`, (T, B, N). Problems are listed with R changing fastest, and
    `assess` judges the paper's claims on it. For any other network or task, the result is that of `analyze_task`.

    >>> import rnncount as rc
    >>> study = rc.analyze(rc.load("paper"), lefts=[2, 7], rights=[1, 4, 6])
    >>> study.behaviour.error.shape, study.r.shape
    ((6,), (2000, 6, 100))
    """
    task, lefts = _task_and_lefts(net, task, lefts, rights, trial_ms)
    is_the_papers = isinstance(net, Network) and "start" not in net.params and net.meaning.units is None
    if not ((is_counting(task) and is_the_papers) or _names_a_grid(lefts, rights, trial_ms)):
        return analyze_task(net, task, n_trials, rng, progress, loss=loss, u=u, starts=starts, max_speed=max_speed)
    _refuse_on_a_grid(n_trials=n_trials, loss=loss, u=u, starts=starts, max_speed=max_speed)
    return study.analyze(net, lefts, rights, trial_ms, rng, progress=progress)  # type: ignore[arg-type]


def export(
    study: Study | TaskStudy, folder: PathLike, overwrite: bool = False, *, progress: bool = False
) -> list[Path]:
    """Write the arrays of what `analyze` returned into `folder`, and list the files.

    A study of counting gives grid.npz, grid.csv, trajectories.npz and trajectories.csv, and any other gives study.npz.
    docs/study.md lists their columns and shapes.

    >>> import tempfile
    >>> import rnncount as rc
    >>> study = rc.analyze(rc.load("paper"), lefts=[3], rights=[4])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [path.name for path in rc.export(study, folder)]
    ['grid.npz', 'grid.csv', 'trajectories.npz', 'trajectories.csv']
    """
    require(isinstance(study, Study | TaskStudy), f"export takes what analyze returns, not a {type(study).__name__}")
    names = [name for name in EXPORTS if (name == "study.npz") == isinstance(study, TaskStudy)]
    with claim_folder(folder) as folder:
        prepare_folder(folder, names, overwrite)
        if isinstance(study, Study):
            export_counting(study, folder, progress)
        else:
            export_task(study, folder / "study.npz")
    return [folder / name for name in names]


def score(
    net: CellNetwork, task: Any = None, n_trials: int | None = None, rng: Seed = 0, *, loss: Any = None
) -> TaskScore:
    """Run `net`, with noise, on a fixed task or on `n_trials` fresh trials (4,000 unless given).

    `task` is anything that `train` takes; by default, the one that the network's file names. For counting, that is the
    training problems. `loss`, a name or a function, is by default the one that the network was trained with.

    The result has `loss`, `accuracy`, `rmse`, `ideal_accuracy`, the psychometric `curves` by name, and the `trials`
    with their readout `y`, (T, B, O). Its `baseline` has the same scores for an answer that takes no learning: the
    commonest label, the mean, or the last value of a stream that predicts itself.

    >>> import rnncount as rc
    >>> net = rc.train(rc.recipe("general", epochs=1, n_neurons=20), "perceptual-decision").network
    >>> found = rc.score(net, n_trials=500)
    >>> found.y.shape, 0.85 < found.ideal_accuracy < 0.93
    ((65, 500, 2), True)
    """
    task = presumed_task(net, task, by_hand=None)
    loss = None if loss is None else checked_loss(loss)
    if is_counting(task):
        settings = settings_of(net)
        counting, dt_ms = counting_of(settings), net.dt_ms or settings.dt_ms
        task = counting_task(counting, dt_ms, settings.seed)
        loss = loss or speed_loss(counting, dt_ms)
    rng = generator(rng)
    trials = trials_to_score(task, n_trials, rng)
    return score_on(net, task, trials, loss or _loss_of(net, trials), rng)


def analyze_task(
    net: CellNetwork,
    task: Any = None,
    n_trials: int | None = None,
    rng: Seed = 0,
    progress: bool = False,
    *,
    loss: Any = None,
    u: Any = None,
    starts: Any = None,
    max_speed: float | None = None,
) -> TaskStudy:
    """Score `net` as `score` does, then find the components and the fixed points of the first 64 trials.

    `u` is the constant input under which to search, or several by name. A standard task names its own. For any other
    it is the median of each input, or the commonest token. `starts` is how many of the visited states to search from,
    500 unless given, or the states themselves. `max_speed` is by default a tenth of the trials' typical speed. Steps
    after a trial's last one with any weight are padding, and play no part.

    The result has `score`, `examples`, `trace`, `components`, and `fixed_points` by the name of the input.
    `findings()` says it all in sentences.

    >>> import rnncount as rc
    >>> net = rc.train(rc.recipe("general", epochs=1, n_neurons=10), "flip-flop").network
    >>> study = rc.analyze_task(net, n_trials=8)
    >>> study.components.scores.shape, list(study.fixed_points)
    ((120, 8, 3), ['no pulse'])
    """
    task = presumed_task(net, task, by_hand=None)
    search = checked_search(net, u, starts, max_speed)
    rng = generator(rng)
    return study_task(net, task, score(net, task, n_trials, rng, loss=loss), search, rng, progress)


def presumed_task(net: CellNetwork, task: Any, by_hand: str | None = COUNTING) -> Any:
    """`task` at the network's time step, or else the task that its file names. Counting stays a name.

    A rate network that was built by hand names none, and is taken to do the task `by_hand`.
    """
    require_network(net)
    if isinstance(task, Counting):
        require(task == counting_of(settings_of(net)), "a network is tested on the variant of counting that it learned")
    if task is not None:
        return COUNTING if is_counting(task) else tasks.at_time_step(task, net.dt_ms)
    named = net.provenance.get("task", by_hand if isinstance(net, Network) else None)
    task = COUNTING if named == COUNTING else tasks.of_network(net)
    require(task is not None, "this network's file does not hold its task, so pass one with task=")
    return task


def _task_and_lefts(net: CellNetwork, task: Any, lefts: Any, rights: Any, trial_ms: float | None) -> tuple[Any, Any]:
    if isinstance(lefts, str | os.PathLike | Task | Counting) or callable(lefts):
        require(task is None, "the task is given twice")
        task, lefts = lefts, DIGITS
    if _names_a_grid(lefts, rights, trial_ms):
        require(
            task is None or is_counting(task), "lefts, rights and trial_ms are for counting, and this is another task"
        )
        return COUNTING, lefts
    return presumed_task(net, task), lefts


def _names_a_grid(lefts: Any, rights: Any, trial_ms: float | None) -> bool:
    return lefts is not DIGITS or rights is not DIGITS or trial_ms is not None


def _refuse_on_a_grid(**arguments: Any) -> None:
    for name, value in arguments.items():
        require(value is None, f"{name} has no effect on counting's grid of lefts and rights")


def _loss_of(net: CellNetwork, trials: Task) -> Loss | None:
    """The loss that trained `net`. If its file names none that can read these targets, the usual one for them."""
    if "own_loss" in net.provenance:
        own = f"this network was trained with a loss of your own, {net.provenance['own_loss']}, which no file can hold"
        warnings.warn(f"{own}; the loss is NaN unless that function is passed as loss=", stacklevel=3)
        return None
    return LOSSES[loss_of(net.meaning.answer, trials.targets.ndim == 2)]
