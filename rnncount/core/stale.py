"""Removing what described an earlier model, so that it is never seen beside a new one."""

import json
from pathlib import Path

from rnncount.core.files import read_text, remove, rename

METRICS = "metrics.json"
_PAPER_PICTURES = ("figure1", "figure2", "figure3", "loss", "weights", "eigenvalues")
_TASK_PICTURES = (
    "trials",
    "behaviour",
    "components",
    "fixed-points",
    "fixed-points-2",
    "cycle",
    "contexts",
    "selection",
)
EXPORTS = ("grid.npz", "grid.csv", "trajectories.npz", "trajectories.csv", "study.npz")
REPORT = (
    "report.html",
    *(f"{name}.{kind}" for name in _PAPER_PICTURES for kind in ("png", "pdf")),
    *(f"{name}.png" for name in _TASK_PICTURES),
    *EXPORTS,
    METRICS,  # last, since it is what marks the rest as ours
)
PICTURES = ("credit.png", "accuracy.png", "embeddings.png", "attention.png", "intermediates.png")


def clear_report(folder: Path) -> None:
    """Remove a report of any task. Without our metrics.json beside it, a loss.png is the user's own, and stays."""
    try:
        metrics = json.loads(read_text(folder / METRICS))
    except (ValueError, RecursionError):
        return
    if isinstance(metrics, dict) and {"label", "settings"} <= metrics.keys():
        remove(folder, REPORT)


def clear_results(folder: Path) -> None:
    """Clear away all that any command has made from the model in `folder`."""
    clear_report(folder)
    for name in (*EXPORTS, *PICTURES):  # nothing marks these as ours, so they are only set aside
        if (folder / name).is_file():
            rename(folder / name, folder / f"replaced-{name}")
