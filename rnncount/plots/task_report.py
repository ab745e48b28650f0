"""A task's study as figures, metrics and one self-contained page."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from rnncount.core.files import to_json, write_text
from rnncount.core.progress import Progress
from rnncount.core.stale import clear_report
from rnncount.plots import behaviour, dynamics, network
from rnncount.plots.page import elements, page, picture, settings_table
from rnncount.plots.style import save_figure
from rnncount.tasks.study import TaskStudy

CAPTIONS = {
    "trials": "Example trials.",
    "behaviour": "The network's choices, with 95% intervals, beside the ideal observer's on the same trials.",
    "components": "The rates in their first three principal components. Dots mark the ends of trials.",
    "fixed-points": "Fixed and slow points among the trials' paths (grey), and their eigenvalues.",
    "fixed-points-2": "The same under a second constant input.",
    "loss": "The training loss.",
    "weights": "The weights.",
}
RESULTS = ("report.html", "metrics.json", *(f"{name}.png" for name in CAPTIONS))


def write_task_report(study: TaskStudy, folder: Path, title: str, progress: bool = False) -> None:
    clear_report(folder)
    settings = study.network.provenance.get("settings", {})
    write_text(folder / "metrics.json", to_json({"label": title, **study.metrics(), "settings": settings}) + "\n")
    parts = [elements("p", *study.findings())]
    with Progress("drawing", len(CAPTIONS), show=progress) as bar:
        for done, (name, figure) in enumerate(_figures(study), start=1):
            path = folder / f"{name}.png"
            save_figure(figure, path)
            parts.append(picture(path.read_bytes(), CAPTIONS[name]))
            bar.update(done)
    write_text(folder / "report.html", page(title, [*parts, settings_table(settings)]))


def _figures(study: TaskStudy) -> Iterator[tuple[str, Figure]]:
    net = study.network
    examples = behaviour.trials(
        study.examples, study.trace.y, net.dt_ms, input_names=study.input_names, output_names=study.output_names
    )
    yield "trials", examples
    if study.score.curves:
        yield "behaviour", behaviour.psychometric(study.score.curves, ideal=study.score.ideal_curves)
    yield "components", dynamics.trajectories(study.components, colour_by=study.groups)
    for file, (name, points) in zip(("fixed-points", "fixed-points-2"), study.fixed_points.items()):
        yield file, dynamics.fixed_points(points, study.components, f"Input: {name}")
    if "losses" in net.provenance:
        yield "loss", network.loss_curve(net.provenance["losses"], net.provenance.get("kept_epoch"))
    yield "weights", network.weights(net)
