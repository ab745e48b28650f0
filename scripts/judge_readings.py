"""Prints the tables of docs/results.md, and draws its figure of the readings, from what train_readings.py saved.

    python scripts/judge_readings.py FOLDER [--figure FILE] [--paper-like FILE] [--reference FILE]

Each network's assessment is kept beside it as JSON. Delete those files to judge the networks again.
Reports quote the default run's verdicts from rnncount/counting/analysis/reference.json, which --reference remakes.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from train_readings import READINGS, RECIPE, model_path

import rnncount as rc
from rnncount.core.files import to_json, write_text
from rnncount.counting.analysis.claims import CLAIMS
from rnncount.counting.analysis.verdicts import KINDS
from rnncount.plots.style import new_figure, save_figure, styled

PATTERN = {
    "trained_accuracy",
    "generalises",
    "error_rises_with_right",
    "error_falls_with_left",
    "error_rises_with_distance",
    "two_number_lines",
}
BEST_READING = "grace"  # the recipe paper-like
NAMES = {
    "default": "default",
    "coarse": "10 ms\ngradients",
    "grace": "first 10 ms\nignored",
    "full-batch": "batch\nof 45",
    "late-count": "count\n50 ms late",
}


def assessments(folder: Path, reading: str, weights: str = "best") -> dict[int, dict]:
    found = {}
    for seed in READINGS[reading][1]:
        model = model_path(folder, reading, seed, weights)
        saved = model.with_suffix(".json")
        if model.exists():
            if not saved.exists():
                write_text(saved, to_json(rc.assess(rc.analyze(rc.load(model))).as_dict()))
            found[seed] = json.loads(saved.read_text("utf-8"))
    return found


def shows_pattern(run: dict) -> bool:
    return all(claim["held"] for claim in run["claims"] if claim["key"] in PATTERN)


def spread(values: list) -> str:
    defined = [value for value in values if value is not None]
    if not defined:
        return "undefined"
    undefined = f", {len(values) - len(defined)} undefined" if len(defined) < len(values) else ""
    return f"{np.median(defined):.3g} ({min(defined):.3g} to {max(defined):.3g}{undefined})"


def reference(runs: dict[int, dict]) -> dict:
    """How often each claim had each verdict on the default run's seeds."""
    missing = [seed for seed in READINGS["default"][1] if seed not in runs]
    if missing:
        raise SystemExit(f"the reference needs every seed of the default run, and these are missing: {missing}")
    found = Counter((claim["key"], claim["verdict"]) for run in runs.values() for claim in run["claims"])
    verdicts = {claim.key: {kind: found[claim.key, kind] for kind in KINDS} for claim in CLAIMS}
    return {"recipe": RECIPE, "seeds": list(runs), "verdicts": verdicts}


def print_default(runs: list[dict]) -> None:
    print(f"| claim | held | uninformative | failed | of {len(runs)}")
    for k, claim in enumerate(CLAIMS):
        kinds = Counter(run["claims"][k]["verdict"] for run in runs)
        print(f"| {claim.title} | {kinds['held']} | {kinds['uninformative']} | {kinds['failed']} |")
    print("\nclaims held:", spread([run["tally"]["held"] for run in runs]))
    print("\n| measurement: median (range) | the networks | adder | untrained |")
    for name in runs[0]["figures"]:
        ours = spread([run["figures"][name] for run in runs])
        adder = spread([runs[0]["controls"]["adder"][name]]).partition(" ")[0]
        untrained = spread([run["controls"]["untrained"][name] for run in runs])
        print(f"| {name} | {ours} | {adder} | {untrained} |")


@styled
def findings_by_reading(met: dict, findings: list[str]):
    """`met` gives each reading's (seeds, findings) booleans. A cell shows how many of its seeds met the criterion."""
    counts = np.array([table.sum(axis=0) for table in met.values()]).T
    seeds = np.array([len(table) for table in met.values()])
    figure, (axes,) = new_figure(1, 1, 5 + 1.05 * len(met), 1.6 + 0.42 * len(findings))
    image = axes.imshow(100 * counts / seeds, cmap="Blues", vmin=0, vmax=100, aspect="auto")
    for (row, column), count in np.ndenumerate(counts):
        colour = "w" if count > 0.6 * seeds[column] else "k"
        axes.text(column, row, f"{count}/{seeds[column]}", ha="center", va="center", color=colour)
    axes.set_xticks(range(len(met)), list(met), fontsize=11)
    axes.set_yticks(range(len(findings)), findings)
    axes.xaxis.tick_top()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, ax=axes, label="seeds that met the criterion (%)", pad=0.02)
    return figure


def select_paper_like(folder: Path) -> rc.Network:
    """The first seed of the best reading that shows the whole pattern. Its file says how it was selected."""
    runs = assessments(folder, BEST_READING)
    seeds = [seed for seed, run in runs.items() if shows_pattern(run)]
    if not seeds:
        raise SystemExit(f"none of the {len(runs)} seeds of paper-like shows the whole pattern, so none was saved")
    net = rc.load(model_path(folder, BEST_READING, seeds[0]))
    selected = (
        f"This network was selected by its results, held-out problems included. Of {len(runs)} seeds of the recipe "
        f"paper-like, {len(seeds)} showed the paper's whole pattern, and this is the first of them, seed {seeds[0]}. "
        f"The recipe is itself the best of {len(READINGS)} readings of the paper's method."
    )
    return net.replace(provenance={**net.provenance, "selected": selected})


def main(folder: Path, figure: Path | None, paper_like: Path | None, reference_file: Path | None) -> None:
    if reference_file:
        write_text(reference_file, json.dumps(reference(assessments(folder, "default")), indent=1) + "\n")
    print_default(list(assessments(folder, "default").values()))
    met = {}
    for weights in ("best", "last"):
        for reading in READINGS:
            runs = assessments(folder, reading, weights)
            if not runs:
                continue
            rows = [[*(claim["held"] for claim in run["claims"]), shows_pattern(run)] for run in runs.values()]
            met[f"{NAMES[reading]}\n({weights})"] = np.array(rows)
            shown = [sum(claim["held"] for claim in run["claims"] if claim["key"] in PATTERN) for run in runs.values()]
            print(f"\n{reading}, {weights} weights: {np.mean(shown):.1f} of the pattern's {len(PATTERN)} findings")
            print("  the whole pattern on seeds", [seed for seed, run in runs.items() if shows_pattern(run)])
            print("  held-out problems solved:", [run["figures"]["held_out_correct"] for run in runs.values()])
    if figure:
        titles = [f"{claim.title}{' *' if claim.key in PATTERN else ''}" for claim in CLAIMS]
        save_figure(findings_by_reading(met, [*titles, "The whole pattern: all six with a *"]), figure)
    if paper_like:
        rc.save(select_paper_like(folder), paper_like)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--paper-like", type=Path, help="save the selected network here")
    parser.add_argument(
        "--reference", type=Path, dest="reference_file", help="write the reports' table of verdicts here"
    )
    main(**vars(parser.parse_args()))
