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
    "loss": "The training loss.",
    "weights": "The weights.",
}
RESULTS = ("report.html", "metrics.json", *(f"{name}.png" for name in (*CAPTIONS, *dynamics.PICTURES)))


def write_task_report(study: TaskStudy, folder: Path, title: str, progress: bool = False) -> None:
    clear_report(folder)
    settings = study.network.provenance.get("settings", {})
    write_text(folder / "metrics.json", to_json({"label": title, **study.metrics(), "settings": settings}) + "\n")
    parts = [elements("p", *study.findings())]
    with Progress("drawing", len(CAPTIONS) + len(dynamics.PICTURES), show=progress) as bar:
        for done, (name, caption, figure) in enumerate(_figures(study), start=1):
            path = folder / f"{name}.png"
            save_figure(figure, path)
            parts.append(picture(path.read_bytes(), caption))
            bar.update(done)
    write_text(folder / "report.html", page(title, [*parts, settings_table(settings)]))


def _figures(study: TaskStudy) -> Iterator[tuple[str, str, Figure]]:
    net = study.network
    examples = behaviour.trials(
        study.examples, study.trace.y, net.dt_ms, input_names=study.input_names, output_names=study.output_names
    )
    yield "trials", CAPTIONS["trials"], examples
    if study.score.curves:
        yield (
            "behaviour",
            CAPTIONS["behaviour"],
            behaviour.psychometric(study.score.curves, ideal=study.score.ideal_curves),
        )
    yield from dynamics.study_figures(study)
    if "losses" in net.provenance:
        yield "loss", CAPTIONS["loss"], network.loss_curve(net.provenance["losses"], net.provenance.get("kept_epoch"))
    yield "weights", CAPTIONS["weights"], network.weights(net)  # type: ignore[arg-type]
