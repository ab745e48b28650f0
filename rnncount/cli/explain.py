"""rnncount explain"""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import print_table
from rnncount.core.errors import require


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="plot this network's credit over time instead")
    options.add_output(parser, required=False)


def run(args: argparse.Namespace) -> int:
    if args.model:
        _plot_credit(args.model, args.out or Path("runs/explain"), args.force)
    else:
        require(
            args.out is None, "--out is for the plots of a trained network; name one, as in: explain paper --out DIR"
        )
        _print_example()
    return 0


def _plot_credit(model: str, out: Path, force: bool) -> None:
    from rnncount.core.files import prepare_file
    from rnncount.plots.gradients import credit_in_time
    from rnncount.plots.style import save_figure
    from rnncount.rnn.storage import load_network
    from rnncount.teaching.credit import credit_assignment

    net, path = load_network(model), prepare_file(out / "credit.png", force)
    credit = credit_assignment(net)
    save_figure(credit_in_time(credit, f"Credit over time in {Path(model).name}"), path)
    print("Truncated BPTT against the full gradient")
    rows = zip(credit.window_ms, credit.cosine, credit.relative_error)
    print_table(
        [("window (ms)", "cosine", "relative error"), *((f"{w:g}", f"{c:.3f}", f"{e:.3f}") for w, c, e in rows)], ">"
    )
    print(f"Wrote {path}.")


def _numbers(values: Any) -> str:
    return " ".join(f"{x + 0.0:7.4f}" for x in values.ravel())


def _section(heading: str, header: Iterable[str], rows: Iterable[Iterable[Any]]) -> None:
    print(f"\n{heading}")
    print_table([list(header), *map(list, rows)], "<>")


def _print_example() -> None:
    import numpy as np

    from rnncount.teaching.worked_example import LEARNING_RATE, worked_example

    e = worked_example()
    net, trace, back, steps = e.net, e.trace, e.adjoints, range(len(e.target))
    print(f"Neurons 0 and 1 are excitatory, neuron 2 is inhibitory. alpha = dt/tau = {net.alpha:g}; no noise.")
    print(f"u = {e.u[0, 0].tolist()} at every step.")
    for name, array in net.params.items():
        print(f"{name} = {array.tolist()}")

    _section(
        "1. Forward, from r = 0 and y = 0\n"
        "   h = W r + W_in u + W_fb y;   r = (1 - alpha) r + alpha relu(h);   y = W_out r",
        ("t", "h", "gate", "r", "y", "target"),
        (
            (t, _numbers(e.h[t]), trace.gate[t, 0] * 1, *map(_numbers, (trace.r[t], trace.y[t], e.target[t])))
            for t in steps
        ),
    )
    print(f"loss = mean (y - target)^2 = {e.loss:.6f}")

    _section(
        "2. Backward, from the last step\n"
        "   dL_dy = direct + W_fb^T dL_dh[t+1], where direct = 2 (y - target) / 4\n"
        "   dL_dr = W_out^T dL_dy + (1 - alpha) dL_dr[t+1] + W^T dL_dh[t+1]\n"
        "   dL_dh = alpha gate dL_dr",
        ("t", "direct", "dL_dy", "dL_dr", "dL_dh"),
        ((t, *(_numbers(x[t]) for x in (e.dL_dy_direct, back.dL_dy, back.dL_dr, back.dL_dh))) for t in reversed(steps)),
    )

    entries = [(f"{name}{list(index)}", name, index) for name, x in net.params.items() for index in np.ndindex(x.shape)]
    _section(
        "3. Each step's share of each gradient\n"
        "   W: dL_dh[t] r[t-1]^T;   W_in: dL_dh[t] u^T;   W_fb: dL_dh[t] y[t-1]^T;   W_out: dL_dy[t] r[t]^T",
        ("weight", *(f"t={t}" for t in steps), "gradient", "finite difference"),
        (
            (
                label,
                *(_numbers(share[name][i]) for share in e.shares),
                f"{e.grads[name][i]:.8f}",
                f"{e.differences[name][i]:.8f}",
            )
            for label, name, i in entries
        ),
    )

    _section(
        f"4. One Adam step at learning rate {LEARNING_RATE}, then the sign projection\n"
        "   On the first step m_hat = g and v_hat = g^2, so each weight moves that far against its gradient",
        ("weight", "before", "gradient", "after Adam", "projected", ""),
        (
            (
                label,
                *(_numbers(x[name][i]) for x in (net.params, e.grads, e.stepped, e.projected)),
                "" if e.stepped[name][i] == e.projected[name][i] else "wrong sign, so clipped",
            )
            for label, name, i in entries
        ),
    )
    print(f"loss after the step = {e.loss_after:.6f}")
