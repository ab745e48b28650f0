"""A study's figures, its metrics, and one self-contained page with the verdicts on the paper's claims."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from rnncount.core.files import to_json, write_text
from rnncount.core.progress import Progress
from rnncount.core.stale import clear_report
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.findings import About, findings, introduction
from rnncount.counting.analysis.study import Study
from rnncount.counting.analysis.verdicts import Assessment, Control, Verdict
from rnncount.plots import network, paper
from rnncount.plots.page import Picture, definitions, elements, figure_html, page, picture_of, training_table
from rnncount.plots.style import save_figure

CAPTIONS = {
    "figure1": "Figure 1. The task (A), each problem's final error (B) and reaction time (C), and example counts (D).",
    "figure2": (
        "Figure 2. The neurons' activity in its first two principal components, coloured by L, by R and by the answer "
        "(A–C), and those three numbers as decoded from it (D–F). Solid lines are trained problems, and dashed ones "
        "are held out. An arrow shows where a larger number takes the activity; for R, that is from the end of the "
        "first count, which the dotted lines mark."
    ),
    "figure3": "Figure 3. Each problem's error (A), the regime that it ends in (B), and how unusual that is (C).",
    "loss": "The training loss. Each stage lengthens the trials.",
    "weights": "The trained weights. Red is positive, and blue is negative.",
    "eigenvalues": "Stability of the fixed points, and the test of superposition.",
}
RESULTS = ("report.html", "metrics.json", *(f"{name}.{kind}" for name in CAPTIONS for kind in ("png", "pdf")))
_CONTROLS = {"adder": "Adder", "untrained": "Untrained"}
_CSS = """
.held{color:#005a8c;font-weight:bold}.failed{color:#a33f00;font-weight:bold}.uninformative{color:#555}
td small{display:block;color:#555;font-weight:normal}
@media(max-width:50rem){
.claims tr,.claims td{display:block;border:0;padding:.15rem 0}.claims tr:first-child{display:none}
.claims tr{border-top:1px solid #ccc;padding:.7rem 0}
.claims td[data-heading]::before{content:attr(data-heading) ": ";color:#222;font-weight:600}
.claims td[data-heading] small{display:inline;margin-left:.3rem}}"""
_WORDS = {
    "Trained and held-out problems": "Those that the network was taught, and those that it never saw.",
    "Reaction time": "The time from which the readout stays within 0.5 of its final value.",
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
    pictures = []
    with Progress("drawing", len(drawings), show=progress) as bar:
        for done, (name, draw) in enumerate(drawings.items(), start=1):
            figure = draw(title=about.label)
            save_figure(figure, folder / f"{name}.png")
            save_figure(figure, folder / f"{name}.pdf")
            pictures.append(picture_of(figure, (folder / f"{name}.png").read_bytes(), CAPTIONS[name]))
            bar.update(done)
    write_text(folder / "report.html", render_page(study, assessment, about, pictures))


def _drawings(study: Study, assessment: Assessment) -> dict[str, Callable[..., Figure]]:
    net = study.network
    drawings = {"figure1": partial(paper.figure1, study), "figure2": partial(paper.figure2, study)}
    if net.activation == "relu":
        drawings["figure3"] = partial(paper.figure3, study)
    if "losses" in net.provenance:
        drawings["loss"] = partial(network.loss_curve, net.provenance["losses"], net.provenance.get("kept_epoch"))
    drawings["weights"] = partial(network.weights, net)
    if "stable_fixed_points" not in assessment.not_judged:
        drawings["eigenvalues"] = partial(paper.eigenvalues, study)
    return dict(drawings)


def render_page(study: Study, assessment: Assessment, about: About, pictures: Sequence[Picture]) -> str:
    """The first picture comes before the verdicts, and the rest follow them."""
    first, *others = map(figure_html, pictures)
    titles = {claim.key: claim.title for claim in CLAIMS}
    left_out = [f"“{titles[key]}” was not judged: {why}." for key, why in assessment.not_judged.items()]
    header = elements("th", "Claim", "Verdict", "This network", *_CONTROLS.values(), "Criterion")
    parts = [
        elements("p", introduction(study)),
        elements("h2", "What was found"),
        elements("p", " ".join(findings(assessment)), *about.notes),
        first,
        elements("h2", "Words used here"),
        definitions(_WORDS),
        elements("h2", assessment.headline),
        elements("p", _KEY),
        _SOURCE,
        f'<table class="claims"><tr>{header}</tr>',
        *map(_claim_row, assessment.verdicts),
        "</table>",
        elements("p", *left_out),
        elements("h2", "More figures"),
        *others,
        training_table(study.network.provenance),
    ]
    return page(about.label, parts, _CSS)


def _claim_row(claim: Verdict) -> str:
    said = f"{'Ours' if claim.source == 'ours' else 'The paper'}: {claim.paper}"
    cells = [
        f"<td>{elements('b', claim.title)}{elements('small', said)}</td>",
        f'<td class="{claim.verdict}">{claim.verdict}</td>',
        _cell("This network", claim.measured),
        *(_control_cell(heading, claim.controls.get(name)) for name, heading in _CONTROLS.items()),
        _cell("Criterion", "", claim.criterion),
    ]
    return f"<tr>{''.join(cells)}</tr>"


def _control_cell(heading: str, control: Control | None) -> str:
    if control is None:
        return _cell(heading, "its activity overflowed")
    remark = "meets the criterion" if control.held else "does not meet it"
    if not control.counts:
        remark = "no control here"
    return _cell(heading, control.measured, f"({remark})")


def _cell(heading: str, text: str, remark: str = "") -> str:
    """On a phone a claim is a block and not a row, so each cell carries its column's heading."""
    return f'<td data-heading="{heading}">{elements("span", text)}{elements("small", remark)}</td>'
