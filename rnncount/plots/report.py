"""A study's figures, its metrics, and one self-contained page with the verdicts on the paper's claims."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from rnncount.core.files import to_json, write_text
from rnncount.core.progress import Progress
from rnncount.core.stale import clear_report
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.findings import findings
from rnncount.counting.analysis.study import Study
from rnncount.counting.analysis.verdicts import Assessment, Control, Verdict
from rnncount.counting.reproduction import About
from rnncount.plots import network, paper, stability
from rnncount.plots.page import elements, page, picture, settings_table
from rnncount.plots.style import save_figure

CAPTIONS = {
    "figure1": "Figure 1. The task, the final error and reaction time of every problem, and example counts.",
    "figure2": "Figure 2. Activity in its first two principal components, and along the three decoded axes.",
    "figure3": "Figure 3. Error beside the linear regime in which each trial ends.",
    "loss": "The training loss. Each stage lengthens the trials.",
    "weights": "The trained weights.",
    "eigenvalues": "Stability of the fixed points, and the test of superposition.",
}
RESULTS = ("report.html", "metrics.json", *(f"{name}.{kind}" for name in CAPTIONS for kind in ("png", "pdf")))
_CONTROLS = {"adder": "Adder", "untrained": "Untrained"}
_CSS = """
.held{color:#005a8c;font-weight:bold}.failed{color:#a33f00;font-weight:bold}.uninformative{color:#555}
td{vertical-align:top}td small{display:block;color:#555;font-weight:normal}.claims{overflow-x:auto}
figure:first-of-type{margin:1rem 0}figure:first-of-type img{max-height:66vh}"""
_SOURCE = (
    "<p>The claims are those of <i>Generalization in counting recurrent neural networks arises from emergent "
    "number-line representations and stable drift dynamics</i>, by Strock, Tan and Menon, unless marked as ours. "
    "The criteria are ours, and were set after seeds 0–19 of the default run were known.</p>"
)
_KEY = (
    "The same code measures two controls that do not count: an adder, which was taught only the final sum, and an "
    "untrained network. A claim held if this network meets its criterion and no control does. It is uninformative if "
    "a control meets it too, since the criterion then cannot tell counting from its absence. The adder is no control "
    "for accuracy. A measurement that is undefined meets no criterion."
)


def write_report(study: Study, assessment: Assessment, about: About, folder: Path, progress: bool = False) -> None:
    """Write the files of RESULTS that apply to this network into `folder`, in place of any earlier report."""
    clear_report(folder)
    settings = study.network.provenance.get("settings", {})
    metrics = {
        "label": about.label,
        **about.metrics,
        **assessment.as_dict(),
        "grid": study.behaviour.tables(),
        "settings": settings,
    }
    write_text(folder / "metrics.json", to_json(metrics) + "\n")

    drawings = _drawings(study, assessment)
    with Progress("drawing", len(drawings), show=progress) as bar:
        for done, (name, draw) in enumerate(drawings.items(), start=1):
            figure = draw(title=about.label)
            save_figure(figure, folder / f"{name}.png")
            save_figure(figure, folder / f"{name}.pdf")
            bar.update(done)
    images = {CAPTIONS[name]: (folder / f"{name}.png").read_bytes() for name in drawings}
    write_text(folder / "report.html", render_page(assessment, about, images, settings))


def _drawings(study: Study, assessment: Assessment) -> dict[str, Callable[..., Figure]]:
    net = study.network
    drawings = {"figure1": partial(paper.figure1, study), "figure2": partial(paper.figure2, study)}
    if net.activation == "relu":
        drawings["figure3"] = partial(paper.figure3, study)
    if "losses" in net.provenance:
        drawings["loss"] = partial(network.loss_curve, net.provenance["losses"], net.provenance.get("kept_epoch"))
    drawings["weights"] = partial(network.weights, net)
    if "stable_fixed_points" not in assessment.not_judged:
        drawings["eigenvalues"] = partial(stability.eigenvalues, study)
    return dict(drawings)


def render_page(assessment: Assessment, about: About, images: Mapping[str, bytes], settings: Mapping[str, Any]) -> str:
    """The first of `images` opens the page, and the rest follow the verdicts."""
    first, *others = (picture(png, caption) for caption, png in images.items())
    titles = {claim.key: claim.title for claim in CLAIMS}
    left_out = [f"“{titles[key]}” was not judged: {why}." for key, why in assessment.not_judged.items()]
    header = elements("th", "Claim", "Verdict", "This network", *_CONTROLS.values(), "Criterion")
    parts = [
        first,
        elements("p", " ".join(findings(assessment)), *about.notes),
        elements("h2", assessment.headline),
        elements("p", _KEY),
        _SOURCE,
        f'<div class="claims"><table><tr>{header}</tr>',
        *map(_claim_row, assessment.verdicts),
        "</table></div>",
        elements("p", *left_out),
        elements("h2", "More figures"),
        *others,
        settings_table(settings),
    ]
    return page(about.label, parts, _CSS)


def _claim_row(claim: Verdict) -> str:
    said = f"{'Ours' if claim.source == 'ours' else 'The paper'}: {claim.paper}"
    cells = [
        f"<td>{elements('b', claim.title)}{elements('small', said)}</td>",
        f'<td class="{claim.verdict}">{claim.verdict}</td>',
        elements("td", claim.measured),
        *(_control_cell(claim.controls.get(name)) for name in _CONTROLS),
        f"<td>{elements('small', claim.criterion)}</td>",
    ]
    return f"<tr>{''.join(cells)}</tr>"


def _control_cell(control: Control | None) -> str:
    if control is None:
        return elements("td", "its activity overflowed")
    remark = "meets the criterion" if control.held else "does not meet it"
    if not control.counts:
        remark = "no control here"
    return f"<td>{elements('span', control.measured)}{elements('small', remark)}</td>"
