"""The words of the counting report: what was run, what was found, and how to read the verdicts."""

import math
from contextlib import suppress
from typing import Any

from rnncount.counting.analysis.behaviour import accuracy_phrase, evaluate
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.study import Study
from rnncount.counting.analysis.verdicts import REFERENCE, Assessment
from rnncount.rnn.trainer import TrainingResult
from rnncount.settings import RECIPES, Settings

_USUAL = 0.75  # a claim that fails on half of the seeds is a matter of luck
_PAPER = (
    "“The paper” is “Generalization in counting recurrent neural networks arises from emergent number-line "
    "representations and stable drift dynamics”, by Strock, Tan and Menon. Its claims about such a network are tested "
    "here, with two of ours. The same tests are run on two controls, which are networks that do not count: the adder, "
    "which was taught only the final sum, and the untrained network, as it was before training."
)
_FINDINGS = {  # by the claim that must have been judged
    "same_pace": "One more count adds {trained_ms_per_count:.0f} ms on trained problems and "
    "{held_out_ms_per_count:.0f} ms on held-out ones, against a taught {taught_ms_per_count:g} ms, so {pace}.",
    "two_speeds": "L has half of its effect on the activity by {left_half_ms:.0f} ms, and R by {right_half_ms:.0f} ms, "
    "which {order} that the network takes them in turn.",
    "error_falls_with_left": "The held-out error changes by {error_right_change:+.2f} from the least R to the "
    "greatest, and by {error_left_change:+.2f} over L. In the paper it rises with R and falls with L.",
    "gates_cause_errors": "The mean held-out error at rest is {gates_free_error:.2f}, and {gates_held_error:.2f} when "
    "the same neurons are made to be active as on most trained problems.",
}


def introduction(study: Study) -> list[str]:
    """What the network is and what it was asked to do, and then the paper and the controls."""
    net = study.network
    settings = study.behaviour.grid.settings
    verb, sign = ("subtract", "down") if settings.strategy == "down" else ("add", "up")
    start, counts = ("the larger", "the smaller says") if settings.strategy == "larger" else ("L", "R says")
    if settings.target_shape == "answer":
        method = f"to {verb} without counting: its readout must give L {settings.operator} R at once"
    else:
        method = (
            f"to {verb} by counting, as a child does: its readout must start at {start}, count {sign} by one every "
            f"{settings.count_ms:g} ms, as many times as {counts}, and then stop"
        )
    task = (
        f"This is a recurrent network of {net.n_neurons} neurons, which is shown two numbers, L and R. Its task is "
        f"{method}. An answer is right if the readout ends within 0.5 of L {settings.operator} R. The trained problems "
        f"have L from {settings.min_left} to {settings.max_left} and R up to {settings.max_right}; any others are held "
        "out, to see whether it has learned a procedure."
    )
    return [task, _PAPER]


def key_to_verdicts(assessment: Assessment) -> list[str]:
    """What the verdicts mean, which failures are the usual ones, and which claims were left out."""
    seeds = REFERENCE["seeds"]
    paragraphs = [
        "A claim has failed if the network misses one of its conditions. It is uninformative if a control meets them "
        "all too, since they then cannot tell counting from its absence. Otherwise it has held. The conditions are "
        "ours, and were set after seeds 0–19 were known.",
        f"Verdicts vary with the seed. So each is compared with {len(seeds)} reference seeds: networks that were "
        f"trained with the recipe {REFERENCE['recipe']} on seeds {seeds[0]} to {seeds[-1]}.",
    ]
    failed = [claim for claim in assessment.verdicts if not claim.held]
    unusual = [f"“{claim.title}”" for claim in failed if claim.reference["failed"] < _USUAL * len(seeds)]
    if len(failed) > len(unusual):
        paragraphs[-1] += (
            f" Of the claims that failed here, {len(failed) - len(unusual)} also failed on at least {_USUAL:.0%} of "
            "those. Such a failure is a finding about the recipe, and not bad luck."
        )
    if unusual:
        paragraphs[-1] += f" This network's own seed or settings are the likely cause for {', '.join(unusual)}."
    left_out = [claim for claim in CLAIMS if claim.key in assessment.not_judged]
    return paragraphs + [f"“{claim.title}” was not judged: {assessment.not_judged[claim.key]}." for claim in left_out]


def findings(assessment: Assessment) -> list[str]:
    """One sentence each on accuracy, pace, representation, the pattern of errors and its cause, where judged."""
    held = {claim.key for claim in assessment.verdicts if claim.verdict == "held"}
    if "linear_time_trained" not in held:
        pace = "its reaction times do not show that it counts"
    else:
        pace = f"it {'goes' if 'linear_time_held_out' in held else 'does not go'} on counting beyond the trained range"
    order = "shows" if "two_speeds" in held else "does not show"
    defined = {name: value for name, value in assessment.figures.items() if not math.isnan(value)}
    sentences = [f"The network gets {accuracy_phrase(assessment.figures)}."]
    for key, words in _FINDINGS.items():
        if key not in assessment.not_judged:
            with suppress(KeyError):  # a sentence is left out if one of its measurements is undefined
                sentences.append(words.format(**defined, pace=pace, order=order))
    return sentences


def about_run(settings: Settings, result: TrainingResult, quick: bool = False) -> tuple[str, list[str], dict[str, Any]]:
    """A run's label, notes and metrics. `quick` marks one that began from the quick recipe, whatever was changed."""
    values = {**settings.as_dict(), "seed": 0}
    recipe = next((name for name, named in RECIPES.items() if named.as_dict() == values), None)
    quick = quick or recipe == "quick"
    kinds = {"quick": "QUICK run, coarser than the paper", "paper": "Reproduction", None: "Modified run"}
    kind = kinds.get("quick" if quick else recipe, f"Recipe {recipe}")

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
    return f"{kind}, seed {settings.seed}", notes, metrics
