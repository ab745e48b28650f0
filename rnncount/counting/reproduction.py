"""How a report describes the run behind it: its name, the weights that were kept, and what differs from the paper."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from rnncount.counting.analysis.behaviour import evaluate
from rnncount.counting.analysis.findings import accuracy_phrase
from rnncount.counting.recipes import RECIPES
from rnncount.counting.settings import Settings
from rnncount.rnn.network import Network
from rnncount.rnn.trainer import TrainingResult


@dataclass(frozen=True)
class About:
    label: str  # heads the report and each figure
    notes: list[str] = field(default_factory=list)
    metrics: Mapping[str, Any] = field(default_factory=dict)  # joins metrics.json


def about_model(net: Network, name: str) -> About:
    """A model that was picked from several says so in its file, and the report repeats it."""
    selected = net.provenance.get("selected")
    return About(f"Analysis of {name}", [str(selected)] if selected else [])


def about_run(settings: Settings, result: TrainingResult, quick: bool = False) -> About:
    """`quick` marks a run that began from the quick recipe, whatever was changed since."""
    recipe = next((name for name, named in RECIPES.items() if named.replace(seed=settings.seed) == settings), None)
    quick = quick or recipe == "quick"
    if quick:
        kind = "QUICK run, coarser than the paper"
    elif recipe == "paper":
        kind = "Reproduction"
    else:
        kind = f"Recipe {recipe}" if recipe else "Modified run"

    last = evaluate(result.last).summary()
    notes = []
    if settings.keep != "last":
        notes.append(
            f"The weights are those of epoch {result.kept_epoch} of the last stage, which did best on the training "
            "problems. Choosing them is an addition to the paper."
        )
    notes.append(f"The last epoch's weights get {accuracy_phrase(last)}.")
    paper = RECIPES["paper"].replace(seed=settings.seed)
    changed = [f"{name} = {value}" for name, value in settings.as_dict().items() if value != getattr(paper, name)]
    if changed:
        notes.append(f"Settings that differ from the full reproduction: {', '.join(changed)}.")
    metrics = {"quick": quick, "seed": settings.seed, "kept_epoch": result.kept_epoch, "last_epoch": last}
    return About(f"{kind}, seed {settings.seed}", notes, metrics)
