"""A task's study as figures, metrics and one self-contained page."""

import inspect
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from rnncount.core.files import to_json, write_text
from rnncount.core.progress import Progress
from rnncount.core.stale import clear_report
from rnncount.plots import behaviour, dynamics, network
from rnncount.plots.page import definitions, elements, figure_html, page, picture_of, settings_table, training_table
from rnncount.plots.style import save_figure
from rnncount.rnn.kinds import RATE, kind_of
from rnncount.rnn.task import Task
from rnncount.tasks.files import TaskFile
from rnncount.tasks.standard import StandardTask
from rnncount.tasks.study import TaskStudy

CAPTIONS = {
    "trials": "Example trials, a row each: what the network is given, and what it gives.",
    "behaviour": (
        "The network's choices against the strength of the evidence, with 95% intervals. The ideal observer knows the "
        "task and sees the same noisy inputs, so nothing can do better on average."
    ),
    "loss": "The loss during training. An epoch is one round of trials.",
    "weights": "The weights. Red is positive, and blue is negative.",
}
RESULTS = ("report.html", "metrics.json", *(f"{name}.png" for name in (*CAPTIONS, *dynamics.PICTURES)))


def write_task_report(study: TaskStudy, task: Any, folder: Path, model: str, progress: bool = False) -> None:
    """`task` is the one that was studied, and `model` is what the user called the network."""
    clear_report(folder)
    net = study.network
    title = f"A recurrent network on {_name(task)}"
    settings = net.provenance.get("settings", {})
    write_text(folder / "metrics.json", to_json({"label": title, **study.metrics(), "settings": settings}) + "\n")
    opening = {
        "What it must do": _goal(task, study.score.trials),
        "The network": f"{_network(net)} {_history(net, task)} It was read from {model}.",
        "What “right” means": _right(study.score.trials, study.score.accuracy),
    }
    parts = [definitions(opening), elements("h2", "What was found"), f"<ul>{elements('li', *study.findings())}</ul>"]
    with Progress("drawing", len(CAPTIONS) + len(dynamics.PICTURES), show=progress) as bar:
        for done, (name, caption, figure) in enumerate(_figures(study), start=1):
            path = folder / f"{name}.png"
            save_figure(figure, path)
            parts.append(figure_html(picture_of(figure, path.read_bytes(), caption)))
            bar.update(done)
    if isinstance(task, StandardTask):
        parts.append(settings_table("Settings of the task", type(task), task.as_dict()))
    write_text(folder / "report.html", page(title, [*parts, training_table(net.provenance)]))


def _name(task: Any) -> str:
    if isinstance(task, TaskFile):
        return f"the trials in {task.path.name}"
    return f"the {task.name if isinstance(task, StandardTask) else task} task"


def _goal(task: Any, trials: Task) -> str:
    if isinstance(task, StandardTask):
        return (
            f"{_summary(type(task))} A trial lasts {trials.n_steps * task.dt_ms:,g} ms, in steps of {task.dt_ms:g} ms."
        )
    if isinstance(task, TaskFile):
        return f"It must give the file's {'labels' if trials.targets.ndim == 2 else 'targets'}. {task.reading()}."
    return "It is shown two numbers, and its readout must count from one to the answer. These are the trained problems."


def _right(trials: Task, accuracy: float) -> str:
    if type(trials).accuracy is not Task.accuracy:
        return _summary(type(trials).accuracy)
    if math.isnan(accuracy):
        return "This task does not call a trial right or wrong. The loss says how far the readout is from its targets."
    return "A step is right if the largest output is that of its label."


def _summary(documented: Any) -> str:
    """The first paragraph of a docstring, so that a task describes itself."""
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def _network(net: Any) -> str:
    sizes = f"{net.n_inputs} input{'s' * (net.n_inputs > 1)} and {net.n_outputs} output{'s' * (net.n_outputs > 1)}"
    dale = "Under Dale's law, each neuron only excites or only inhibits. " * bool(
        net.provenance.get("settings", {}).get("dale")
    )
    neurons = f"{net.n_neurons} {net.activation} rate neurons" if kind_of(net) is RATE else f"the cell {net.cell!r}"
    return f"It has {neurons}, with {sizes}. {dale}".strip()


def _history(net: Any, task: Any) -> str:
    trained_on = net.provenance.get("task")
    if trained_on is None:
        return "It was not trained by this program."
    if trained_on == getattr(task, "name", task):
        return "It was trained on this task."
    if trained_on != "custom":
        return f"It was trained on another task, {trained_on}."
    same = isinstance(task, TaskFile) and net.provenance.get("task_file_data") == task.fingerprint()
    return "It was trained on these very trials." if same else "It was trained on other trials, of the user's own."


def _figures(study: TaskStudy) -> Iterator[tuple[str, str, Figure]]:
    net = study.network
    examples = behaviour.trials(
        study.examples, study.trace.y, net.dt_ms, input_names=study.input_names, output_names=study.output_names
    )
    yield "trials", CAPTIONS["trials"], examples
    if study.score.curves:
        curves = behaviour.psychometric(study.score.curves, ideal=study.score.ideal_curves)
        yield "behaviour", CAPTIONS["behaviour"], curves
    yield from dynamics.study_figures(study)
    if "losses" in net.provenance:
        yield "loss", CAPTIONS["loss"], network.loss_curve(net.provenance["losses"], net.provenance.get("kept_epoch"))
    yield "weights", CAPTIONS["weights"], network.weights(net)
