"""A study's figures, its metrics, and one self-contained page that judges the paper's claims."""

import base64
from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from rnncount.core.files import to_json, write_text
from rnncount.core.progress import Progress
from rnncount.counting.analysis.claims import Verdict, judge, measure
from rnncount.counting.analysis.study import Study
from rnncount.plots import network, paper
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
_CSS = """body{font:16px/1.5 system-ui,sans-serif;max-width:75rem;margin:2rem auto;padding:0 1rem;color:#222}
table{border-collapse:collapse}td,th{border-bottom:1px solid #ccc;padding:.35rem .7rem;text-align:left}
img{max-width:100%}figure{margin:2rem 0}.held{color:#005a8c}.failed{color:#a33f00;font-weight:bold}"""


def write_report(
    study: Study, folder: Path, label: str, notes: list[str], extra: Mapping[str, Any], progress: bool = False
) -> list[Verdict]:
    """Write every file of RESULTS into `folder`. `label` heads each figure, and `extra` joins metrics.json."""
    net, figures = study.network, measure(study)
    verdicts = judge(figures)
    metrics = {
        "label": label,
        **extra,
        "figures": figures,
        "claims": [vars(verdict) for verdict in verdicts],
        "grid": study.behaviour.tables(),
        "settings": net.provenance.get("settings", {}),
    }
    write_text(folder / "metrics.json", to_json(metrics) + "\n")

    drawings = {
        "figure1": lambda: paper.figure1(study, label),
        "figure2": lambda: paper.figure2(study, label),
        "figure3": lambda: paper.figure3(study, label),
        "loss": lambda: network.loss_curve(np.array(net.provenance["losses"]), net.provenance.get("kept_epoch"), label),
        "weights": lambda: network.weights(net, label),
        "eigenvalues": lambda: network.eigenvalues(study, label),
    }
    if "losses" not in net.provenance:
        del drawings["loss"]
    with Progress("drawing", len(drawings), show=progress) as bar:
        for done, (name, draw) in enumerate(drawings.items(), start=1):
            figure = draw()
            save_figure(figure, folder / f"{name}.png")
            figure.set_layout_engine("none")  # the layout is settled, and takes as long as the drawing
            save_figure(figure, folder / f"{name}.pdf")
            bar.update(done)
    images = {CAPTIONS[name]: (folder / f"{name}.png").read_bytes() for name in drawings}
    write_text(folder / "report.html", render_page(label, notes, verdicts, images, metrics["settings"]))
    return verdicts


def render_page(
    label: str, notes: list[str], verdicts: list[Verdict], images: Mapping[str, bytes], settings: Mapping[str, Any]
) -> str:
    def cells(*texts: Any, tag: str = "td") -> str:
        return "".join(f"<{tag}>{escape(str(text))}</{tag}>" for text in texts)

    def claim_row(verdict: Verdict) -> str:
        word = "held" if verdict.held else "failed"
        described = cells(verdict.title, verdict.paper, verdict.measured, verdict.criterion)
        return f'<tr>{described}<td class="{word}">{word}</td></tr>'

    return "\n".join(
        [
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{escape(label)}</title>',
            f"<style>{_CSS}</style></head><body><h1>{escape(label)}</h1>",
            "<p>Measured against <i>Generalization in counting recurrent neural networks arises from emergent "
            "number-line representations and stable drift dynamics</i>, by Strock, Tan and Menon.</p>",
            cells(*notes, tag="p"),
            f"<h2>{sum(verdict.held for verdict in verdicts)} of {len(verdicts)} claims held</h2>",
            f"<table><tr>{cells('Claim', 'The paper says', 'This run measured', 'Criterion', 'Result', tag='th')}</tr>",
            *map(claim_row, verdicts),
            "</table><p>A figure that is undefined for this network counts as failed.</p><h2>Figures</h2>",
            *(
                f'<figure><img alt="{escape(caption)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
                f"<figcaption>{escape(caption)}</figcaption></figure>"
                for caption, png in images.items()
            ),
            "<details><summary>Settings</summary><table>",
            *(f"<tr>{cells(name, value)}</tr>" for name, value in settings.items()),
            "</table></details></body></html>\n",
        ]
    )
