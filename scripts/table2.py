"""The recursive-transformer paper's Table 2, at a size that one core can train.

Models that are already in the output folder are reused, and an interrupted one is resumed.
"""

import argparse
import os
from functools import partial
from pathlib import Path

from rnncount.core.threads import ONE_THREAD

os.environ.update(ONE_THREAD)

from rnncount.cli.printing import print_table
from rnncount.recursive import problems
from rnncount.recursive.evaluation import MISTAKE_KINDS, score_frt
from rnncount.recursive.frt import FrtTrainer
from rnncount.recursive.model.transformer import load_transformer
from rnncount.recursive.problems import read_deepmind
from rnncount.recursive.settings import FRT_PRESETS

COLUMNS = ("interp. step", "interp. total", "extrap. step", "extrap. total", "adv. marking", "adv. reduction")
# The paper's nearest variant, and its percentages in the order of COLUMNS
PAPER = {
    "budget-unmarked": ("FRT_Regular", 97.14, 88.93, 47.09, "-", "-", "-"),
    "budget-marked": ("FRT_Regular_Marked", 99.99, 99.95, 76.13, "-", 66.18, "50.00"),
    "budget-long": ("FRT_Gold_Marked", 99.99, 99.95, 97.47, 64.55, 97.99, 84.11),
    "frt": None,
}


def test_set(path, operators, count):
    if path:
        return read_deepmind(path).expressions[:count]
    shapes = (partial(problems.multi_step, operators=n) for n in operators)
    return [text for shape in shapes for text in problems.held_out_set(shape, count // len(operators))]


def percent(correct, total):
    return f"{100 * correct / total:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default="runs/table2")
    parser.add_argument("--interpolate", metavar="FILE", help="in DeepMind's format (default: ours, 3-6 operators)")
    parser.add_argument("--extrapolate", metavar="FILE", help="in DeepMind's format (default: ours, 9-11 operators)")
    parser.add_argument("--count", type=int, default=500, help="problems from the start of each set")
    args = parser.parse_args()
    near = test_set(args.interpolate, (3, 4, 5, 6), args.count)
    far = test_set(args.extrapolate, (9, 10, 11), args.count)

    rows = [("model", *COLUMNS)]
    mistakes = [("extrapolation mistakes", *MISTAKE_KINDS)]
    for preset, paper in PAPER.items():
        if not (args.out / preset / "model.npz").exists():
            FrtTrainer(FRT_PRESETS[preset]).train(args.out / preset, resume=True, progress=True)
        model = load_transformer(args.out / preset)
        within = score_frt(model, preset, near, progress=True)[0]
        beyond, *first_steps = score_frt(model, preset, far, progress=True)
        scores = (within, beyond)
        cells = [percent(*pair) for s in scores for pair in ((s.steps_correct, s.steps_total), (s.correct, s.total))]
        adversarial = [percent(s.steps_correct, s.steps_total) for s in first_steps]
        rows.append((preset, *cells, *["-", "-", *adversarial][-2:]))
        rows += [(f"  paper: {paper[0]}", *paper[1:])] if paper else []
        mistakes.append((preset, *(beyond.mistakes[kind] for kind in MISTAKE_KINDS)))
    print_table(rows, "<>")
    print()
    print_table(mistakes, "<>")
