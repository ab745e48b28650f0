"""What a report says: the sections of the counting paper's report, and those of any other task's."""

import inspect
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.settings import show_value
from rnncount.counting.analysis import findings
from rnncount.counting.analysis.study import Study
from rnncount.counting.analysis.verdicts import assess
from rnncount.plots import behaviour, dynamics, network, paper
from rnncount.plots.report import Drawing, Report, ReportSection
from rnncount.rnn.analysis.linear import time_step_ms
from rnncount.rnn.network import Network
from rnncount.rnn.task import Task
from rnncount.settings import Settings
from rnncount.tasks.files import TaskFile
from rnncount.tasks.standard import StandardTask
from rnncount.tasks.study import TaskStudy

_STREAM_STEPS = 60  # of a stream, as many as can be told apart in a picture
_CAPTIONS = {
    "figure1": "Figure 1. The task (A), each problem's final error (B) and reaction time (C), and example counts (D).",
    "figure2": (
        "Figure 2. The neurons' activity in its first two principal components, coloured by L, by R and by the answer "
        "(A–C), and those three numbers as decoded from it (D–F). Solid lines are trained problems, and dashed ones "
        "are held out. An arrow shows where a larger number takes the activity; for R, that is from the end of the "
        "first count, which the dotted lines mark."
    ),
    "figure3": "Figure 3. Each problem's error (A), the regime that it ends in (B), and how unusual that is (C).",
    "eigenvalues": "Stability of the fixed points, and the test of superposition.",
    "loss": "The loss during training. An epoch is one round of trials.",
    "weights": "The weights. Red is positive, and blue is negative.",
    "trials": "Example trials, a row each: what the network is given, and what it gives.",
    "behaviour": (
        "The network's choices against the strength of the evidence, with 95% intervals. The ideal observer knows the "
        "task and sees the same noisy inputs, so nothing can do better on average."
    ),
    "components": (
        "The activity of all neurons, in the three directions along which it varies most (its principal components). "
        "Each line is one trial."
    ),
    "fixed-points": (
        "Where the activity stands still (fixed points) or nearly so (slow points) with the input held at '{}', among "
        "the trials' paths in grey. A multiplier is the factor by which one step scales a small nudge, so a point is "
        "stable if all of its multipliers lie inside the circle."
    ),
    "cycle": "With the input held at '{}', the activity settles on this closed path, a limit cycle.",
    "contexts": (
        "The mean activity during the stimulus, sorted by the motion shown (left) and by the colour (right). Both "
        "kinds of evidence move the activity up or down. In a network that does the task, only the cued kind also "
        "carries it sideways, along the slow points and toward a choice."
    ),
    "selection": (
        "Evidence pushes the activity off the line attractor, and it falls back at right angles to the selection "
        "vector. So a push counts only as far as it points along that vector, which changes with the cue."
    ),
}
_WORDS = {
    "Readout": "The network's output.",
    "Reaction time": "The time from which the readout stays within 0.5 of its final value.",
    "Fastest fifth": "It holds all of a count's movement if the readout jumps, and 20% if it drifts steadily.",
    "Gates": "A ReLU neuron is either active or silent, so it acts as a gate that is open or shut.",
    "Regime": (
        "The set of neurons that are active at the end of a trial. Within one regime the network is linear. The "
        "dominant regime is the commonest among the trained problems, and a regime's distance from it is the number of "
        "neurons that differ."
    ),
    "Fixed point": "A state in which the activity stands still. It is stable if the activity returns after a nudge.",
    "Principal components": "The directions in which the activity of all the neurons varies most.",
    "Correlation and rank correlation": "From −1 to 1: how closely two quantities follow a line, or rise together.",
}


def report_of(study: Study | TaskStudy, model: str, progress: bool = False) -> Report:
    """`model` is what the user called the network."""
    if isinstance(study, Study):
        selected = study.network.provenance.get("selected")  # a model that was picked from several says so
        return counting_report(study, f"Analysis of {model}", [str(selected)] if selected else [], {}, progress)
    net, task = study.network, study.task
    name, goal = _name_and_goal(task, study.score.trials)
    sections = [
        ReportSection("The task", [goal, _right(study.score.trials, study.score.accuracy)]),
        ReportSection("The network", [f"{_network(net)} {_history(net, task)} It was read from {model}."]),
        ReportSection("What was found", study.findings(), printed=True),
        ReportSection("Figures", drawings=[*task_drawings(study), *_network_drawings(net)]),
    ]
    if isinstance(task, StandardTask):
        sections.append(ReportSection("Settings of the task", settings=_rows(type(task), task.as_dict())))
    metrics = {**study.metrics(), "settings": net.provenance.get("settings", {})}
    return Report(f"A recurrent network on {name}", [*sections, _training(net)], metrics)


def counting_report(study: Study, label: str, notes: list[str], metrics: dict, progress: bool = False) -> Report:
    """The `label` heads the report and each figure, the `notes` join its findings, and the `metrics` its own."""
    net = study.network
    assessment = assess(study, progress=progress)
    figures = [paper.figure1, paper.figure2]
    if net.activation == "relu":
        figures.append(paper.figure3)
    if "stable_fixed_points" not in assessment.not_judged:
        figures.append(paper.eigenvalues)
    first, *others = (_drawing(figure.__name__, figure, study, label) for figure in figures)
    found = [*findings.findings(assessment), *notes]
    key = findings.key_to_verdicts(assessment)
    sections = [
        ReportSection("The task, the paper and the controls", findings.introduction(study), printed=True),
        ReportSection("What was found", found, drawings=[first], printed=True),
        ReportSection("Words used here", words=_WORDS),
        ReportSection(assessment.headline, key, verdicts=assessment.verdicts, printed=True),
        ReportSection("More figures", drawings=[*others, *_network_drawings(net, label)]),
        _training(net),
    ]
    metrics = {**metrics, **assessment.as_dict(), "grid": study.behaviour.tables()}
    return Report(label, sections, {**metrics, "settings": net.provenance.get("settings", {})}, ("png", "pdf"))


def _drawing(name: str, plot: Any, *arguments: Any, **options: Any) -> Drawing:
    return Drawing(name, _CAPTIONS[name], partial(plot, *arguments, **options))


def task_drawings(study: TaskStudy) -> Iterator[Drawing]:
    examples, y = study.examples, study.trace.y
    if study.score.trials.stream and examples.mask[:_STREAM_STEPS].any():  # type: ignore[index]
        examples, y = Task(*examples.batch(slice(None), _STREAM_STEPS)), y[:_STREAM_STEPS]
    names = {name: getattr(study.task, name, None) for name in ("input_names", "output_names")}
    yield _drawing("trials", behaviour.trials, examples, y, time_step_ms(study.network), **names)
    if study.score.curves:
        yield _drawing("behaviour", behaviour.psychometric, study.score.curves, ideal=study.score.ideal_curves)
    groups = None if study.groups is None else np.char.add("right answer: ", study.groups)
    yield _drawing("components", dynamics.trajectories, study.components, colour_by=groups)
    for file, (name, points) in zip(("fixed-points", "fixed-points-2"), study.fixed_points.items()):
        line = study.selection.line_under(study.inputs[name]) if study.selection else None
        draw = partial(dynamics.fixed_points, points, study.components, f"Input: {name}", line=line)
        yield Drawing(file, _CAPTIONS["fixed-points"].format(name), draw)
    for name, cycle in [(name, cycle) for name, cycles in study.limit_cycles.items() for cycle in cycles][:1]:
        yield Drawing("cycle", _CAPTIONS["cycle"].format(name), partial(dynamics.limit_cycle, cycle, study.components))
    if study.selection:
        yield _drawing("contexts", dynamics.contexts, study.selection)
        yield _drawing("selection", dynamics.selection_vectors, study.selection)


def _network_drawings(net: Any, title: str = "") -> Iterator[Drawing]:
    if "losses" in net.provenance:
        yield _drawing("loss", network.loss_curve, net.provenance["losses"], net.provenance.get("kept_epoch"), title)
    yield _drawing("weights", network.weights, net, title)


def _training(net: Any) -> ReportSection:
    recorded = net.provenance.get("settings", {})
    shown = {name: value for name, value in recorded.items() if time_step_ms(net) or not name.endswith("_ms")}
    return ReportSection("Settings of the training" if shown else "", settings=_rows(Settings, shown))


def _rows(kind: Any, values: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """The `values` of some settings of this `kind`, each with its meaning."""
    meanings = {name: field.metadata.get("meaning", "") for name, field in kind.fields().items()}
    return [(name, show_value(value), meanings.get(name, "")) for name, value in values.items()]


def _name_and_goal(task: Any, trials: Task) -> tuple[str, str]:
    if isinstance(task, StandardTask):
        timing = f"A trial lasts {trials.n_steps * task.dt_ms:,g} ms, in steps of {task.dt_ms:g} ms."
        return f"the {task.name} task", f"{_summary(type(task))} {timing}"
    if isinstance(task, str):
        goal = "It is shown two numbers, and must count from one to the answer. These are the trained problems."
        return "the counting task", goal
    goal = f"It must give the {'labels' if trials.targets.ndim == 2 else 'targets'} of its trials."
    if isinstance(task, TaskFile):
        return f"the trials in {task.path.name}", f"{goal} {task.reading()}."
    return "your own trials", goal


def _right(trials: Task, accuracy: float) -> str:
    if type(trials).accuracy is not Task.accuracy:
        return _summary(type(trials).accuracy)
    if math.isnan(accuracy):
        return "This task does not call a trial right or wrong. The loss says how far the readout is from its targets."
    return "Wherever there is a label, the answer is right if the largest output is that of the label."


def _summary(documented: Any) -> str:
    """The first paragraph of a docstring, so that a task describes itself."""
    return " ".join((inspect.getdoc(documented) or "").partition("\n\n")[0].split())


def _network(net: Any) -> str:
    sizes = f"{net.n_inputs} input{'s' * (net.n_inputs > 1)} and {net.n_outputs} output{'s' * (net.n_outputs > 1)}"
    if isinstance(net, Network):
        steps = np.mean(net.tau_ms) / net.dt_ms
        neurons = f"{net.n_neurons} {net.activation} rate neurons, whose mean time constant is {steps:.3g} steps"
    else:
        neurons = f"the cell {net.cell!r}"
    text = f"It has {sizes}, and {neurons}."
    if net.provenance.get("settings", {}).get("dale"):
        text += " Under Dale's law, each neuron only excites or only inhibits."
    return text


def _history(net: Any, task: Any) -> str:
    trained_on = net.provenance.get("task")
    if trained_on is None:
        return "It was not trained by this program."
    if trained_on == getattr(task, "name", task):
        return "It was trained on this task."
    if trained_on != "custom":
        return f"It was trained on another task, {trained_on}."
    if not (isinstance(task, TaskFile) and "task_file_data" in net.provenance):
        return "It was trained on trials of your own."
    same = net.provenance["task_file_data"] == task.fingerprint()
    return "It was trained on these very trials." if same else "It was trained on other trials."
