"""Draws the figures in docs/figures from the shipped models."""

from pathlib import Path

from PIL import Image

import rnncount as rc
from rnncount.plots import gradients, paper, transformer
from rnncount.plots.style import save_figure
from rnncount.recursive.evaluation import accuracy_curves
from rnncount.teaching.credit import credit_assignment

folder = Path(__file__).parent.parent / "docs" / "figures"
folder.mkdir(exist_ok=True)
study = rc.analyze(rc.load("paper-like"))
counters = ("paper", "robust", "counter", "steady")
behaviours = {name: rc.evaluate(rc.load(name), rights=range(1, 51)) for name in counters}
figures = {
    "figure1": paper.figure1(study),
    "figure2": paper.figure2(study),
    "figure3": paper.figure3(study),
    "pace": rc.plots.pace(behaviours),
    "credit": gradients.credit_in_time(credit_assignment(rc.load("paper"))),
    "frt-accuracy": transformer.accuracy(accuracy_curves(rc.load("frt")), ""),
}
for name, figure in figures.items():
    path = folder / f"{name}.png"
    save_figure(figure, path)
    small = Image.open(path).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)
    print(f"Wrote {path}")
