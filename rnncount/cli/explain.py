"""rnncount explain"""

import argparse
from pathlib import Path

from rnncount.cli import options
from rnncount.cli.printing import print_table
from rnncount.core.errors import require
from rnncount.core.files import claim_folder, prepare_file, write_text
from rnncount.rnn.network import require_rate_network
from rnncount.rnn.storage import load_network
from rnncount.teaching.credit import credit_assignment
from rnncount.teaching.explorer.page import explorer_html
from rnncount.teaching.worked_example import explain


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="plot this network's credit over time instead")
    parser.add_argument("--html", metavar="FILE", type=Path, help="write the example as a page to step through")
    options.add_output(parser, required=False)


def run(args: argparse.Namespace) -> int:
    if args.model:
        require(args.html is None, "--html shows the worked example, not a trained network; leave out one of the two")
        _plot_credit(args.model, args.out or Path("runs/explain"), args.force)
        return 0
    require(args.out is None, "--out is for the plots of a trained network; name one, as in: explain paper --out DIR")
    if args.html is None:
        print(explain())
    else:
        write_text(prepare_file(args.html, args.force), explorer_html())
        print(f"Wrote {args.html}. Open it in a browser; it needs no network.")
    return 0


def _plot_credit(model: str, out: Path, force: bool) -> None:
    from rnncount.plots.gradients import credit_in_time
    from rnncount.plots.style import save_figure

    net = load_network(model)
    require_rate_network(net, "the plot of credit")
    with claim_folder(out):
        path = prepare_file(out / "credit.png", force)
        credit = credit_assignment(net)
        save_figure(credit_in_time(credit, f"Credit over time in {Path(model).name}"), path)

    rows = [("window (ms)", "cosine", "relative error")]
    for window, cosine, error in zip(credit.window_ms, credit.cosine, credit.relative_error):
        rows.append((f"{window:g}", f"{cosine:.3f}", f"{error:.3f}"))
    print("Truncated BPTT against the full gradient")
    print_table(rows, ">")
    print(f"Wrote {path}.")
