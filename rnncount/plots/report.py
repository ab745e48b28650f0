"""The one writer of reports: it turns sections into figures, metrics.json and a self-contained page."""

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from rnncount.core.files import to_json, write_text
from rnncount.core.progress import Progress
from rnncount.core.runs import clear_report
from rnncount.counting.analysis.verdicts import Verdict
from rnncount.plots.style import DPI, save_figure

_PIXELS_AN_INCH = 52  # the fewest at which a figure's 12-point type can still be read
_PHONE_INCHES = 7  # a wider figure is shown on a phone a panel at a time
_MARGIN_INCHES = 0.06
_CSS = """
body{font:16px/1.5 system-ui,sans-serif;max-width:75rem;margin:2rem auto;padding:0 1rem;color:#222}
h1{line-height:1.2}p,dl,ul,figcaption{max-width:50rem}dt{font-weight:bold}dd{margin:0 0 .6rem}
table{border-collapse:collapse}
td,th{border-bottom:1px solid #ccc;padding:.35rem .7rem;text-align:left;vertical-align:top}
figure{margin:2rem 0}.picture{overflow-x:auto}svg{display:block;width:100%}.panel{display:none;margin-bottom:1rem}
figure label{color:#555;padding:.6rem 0;display:inline-block}
figure input:checked~.picture svg{max-width:none!important;min-width:calc(var(--width)*1.2)!important}
.claim{max-width:50rem;margin:2rem 0}.claim h3,.claim p{margin:.2rem 0}.claim table{width:100%;table-layout:fixed}
.claim th:first-child{width:40%}small{display:block;color:#555;font-weight:normal}
.held,.met{color:#005a8c}.failed,.missed{color:#a33f00}.uninformative{color:#555}
@media(max-width:50rem){
body{margin:1rem auto;padding:0 .6rem}h1{font-size:1.5rem}
td,th{padding:.35rem .2rem;font-size:.8rem;overflow-wrap:anywhere}
.claim th{font-size:.7rem}.claim th:first-child{width:35%}
.in-panels .whole{display:none}.panel{display:block}}"""


@dataclass(frozen=True)
class Drawing:
    name: str  # of its file, without the ending
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True)
class ReportSection:
    """A part of a report. Whatever it has is shown in the order of these fields, and all of it is plain text."""

    heading: str = ""
    paragraphs: Sequence[str] = ()
    words: Mapping[str, str] = field(default_factory=dict)  # each with its meaning
    verdicts: Sequence[Verdict] = ()
    drawings: Sequence[Drawing] = ()
    settings: Sequence[Sequence[str]] = ()  # rows of a table, which is folded away
    printed: bool = False  # a command also prints its paragraphs and verdicts


@dataclass(frozen=True)
class Report:
    title: str
    sections: Sequence[ReportSection]
    metrics: Mapping[str, Any]
    formats: Sequence[str] = ("png",)  # of each figure's files; the page shows the PNG


def write_report(report: Report, folder: Path, progress: bool = False) -> None:
    """Write report.html, metrics.json and the figures into `folder`, in place of any earlier report."""
    clear_report(folder)
    write_text(folder / "metrics.json", to_json({"label": report.title, **report.metrics}) + "\n")
    drawings = [drawing for section in report.sections for drawing in section.drawings]
    pictures = {}
    with Progress("drawing", len(drawings), show=progress) as bar:
        for done, drawing in enumerate(drawings, start=1):
            figure = drawing.draw()
            for kind in report.formats:
                save_figure(figure, folder / f"{drawing.name}.{kind}")
            pictures[drawing.name] = _picture(drawing, figure, (folder / f"{drawing.name}.png").read_bytes())
            bar.update(done)
    head = (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_elements('title', report.title)}<style>{_CSS}</style></head><body>{_elements('h1', report.title)}"
    )
    sections = (_section(section, pictures) for section in report.sections)
    write_text(folder / "report.html", "\n".join([head, *sections, "</body></html>\n"]))


def _elements(tag: str, *texts: str) -> str:
    """One element for each text that is not empty. The text is escaped."""
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts if text)


def _section(section: ReportSection, pictures: Mapping[str, str]) -> str:
    parts = [_elements("h2", section.heading), _elements("p", *section.paragraphs)]
    if section.words:
        entries = (_elements("dt", word) + _elements("dd", meaning) for word, meaning in section.words.items())
        parts += ["<dl>", *entries, "</dl>"]
    parts += map(_claim, section.verdicts)
    parts += [pictures[drawing.name] for drawing in section.drawings]
    if section.settings:
        rows = (f"<tr>{_elements('td', *row)}</tr>" for row in section.settings)
        parts += ["<details><summary>Show them</summary><table>", *rows, "</table></details>"]
    return "\n".join(parts)


def _claim(claim: Verdict) -> str:
    """The verdict and its reason, over a table with a row for each condition and a column for each network."""
    columns = {"this network": claim.checks, **{name: control.checks for name, control in claim.controls.items()}}
    rows = [_elements("th", "condition", *columns)]
    for checks in zip(*columns.values()):
        row = f"<td>{escape(checks[0].name)}{_elements('small', 'needs: ' + checks[0].needs)}</td>"
        for check in checks:
            outcome = "met" if check.met else "missed"
            row += f'<td>{escape(check.value)}<small class="{outcome}">{outcome}</small></td>'
        rows.append(row)
    said = f"{'Ours' if claim.source == 'ours' else 'The paper'}: {claim.paper}"
    return (
        f'<div class="claim">{_elements("h3", claim.title)}{_elements("small", said)}'
        f'<p><b class="{claim.verdict}">{claim.verdict.capitalize()}.</b> {escape(claim.reason)}</p>'
        f"{_elements('p', claim.on_reference_seeds)}<table><tr>{'</tr><tr>'.join(rows)}</tr></table></div>"
    )


def _picture(drawing: Drawing, figure: Figure, png: bytes) -> str:
    """The image is in the page once. Each panel is a window onto it, and no script is needed."""
    width, height = figure.get_size_inches()
    panels = panels_of(figure) if width > _PHONE_INCHES else []
    name = f"figure-{drawing.name}"
    data = base64.b64encode(png).decode()
    image = f'<image id="{name}" width="{width:g}" height="{height:g}" href="data:image/png;base64,{data}"/>'
    views = [_view("whole", 0, 0, width, height, image)]
    for box in panels:
        views.append(_view("panel", box.x0, height - box.y1, box.width, box.height, f'<use href="#{name}"/>'))
    return (
        f'<figure class="{"in-panels" if panels else ""}">{_elements("figcaption", drawing.caption)}'
        f'<input type="checkbox" id="{name}-large"><label for="{name}-large">&nbsp;Enlarge</label>'
        f'<div class="picture" role="img" aria-label="{escape(drawing.caption)}">{"".join(views)}</div></figure>'
    )


def _view(kind: str, x: float, y: float, width: float, height: float, content: str) -> str:
    sizes = f"--width:{width * DPI:.0f}px;max-width:var(--width);min-width:{width * _PIXELS_AN_INCH:.0f}px"
    return f'<svg class="{kind}" viewBox="{x:.3f} {y:.3f} {width:.3f} {height:.3f}" style="{sizes}">{content}</svg>'


def panels_of(figure: Figure) -> list[Bbox]:
    """Where each panel lies with its labels and its colour bar. None are given if they cannot be read apart."""
    bars = [axes for axes in figure.axes if axes.get_label() == "<colorbar>"]
    panels = [axes for axes in figure.axes if axes not in bars]
    shared = [group for axes in panels for group in (axes.get_shared_x_axes(), axes.get_shared_y_axes())]
    if (
        figure.legends
        or len(panels) < 2
        or any(len(group.get_siblings(axes)) > 1 for group in shared for axes in panels)
    ):
        return []
    boxes: dict[Any, Any] = {axes: axes.get_tightbbox() for axes in panels}
    for bar in bars:  # each stands to the right of its panel
        beside = bar.get_position()
        owner = min(panels, key=lambda axes: abs(axes.get_position().p1 - beside.p1).sum())  # noqa: B023
        boxes[owner] = Bbox.union([boxes[owner], bar.get_tightbbox()])  # type: ignore[list-item]
    return [box.transformed(figure.dpi_scale_trans.inverted()).padded(_MARGIN_INCHES) for box in boxes.values()]
