"""Every feature at a small and a large size, in Python and on the command line, each beside a peer or a floor.

Times in Python are median processor milliseconds. A command's are wall seconds, with start-up. Needs a POSIX system.
"""

import timing  # isort: skip

import argparse
import os
import tempfile
import warnings
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import cells
import numpy as np
from cells_peers import torch_layers
from features_peers import adam_descent, bare_products, torch_check_cell, torch_training

import rnncount as rc
from rnncount.recursive import problems
from rnncount.teaching.course.notebooks import starter

PRODUCTS = "products"


class Case(NamedTuple):
    size: str
    ours: Callable
    peer_name: str
    peer: Callable
    command: str = ""


def own_data(steps, trials):
    rng = np.random.default_rng(0)
    arrays = {"inputs": rng.standard_normal((steps, trials, 4), "f4")}
    arrays["targets"] = np.tanh(arrays["inputs"].cumsum(axis=0)[..., :2] / 5)
    np.savez("data.npz", **arrays)
    return rc.Task(**arrays)


@cache
def flip_flop():
    """A trained rate network of 100 neurons, and states that it visits."""
    net = rc.train(rc.recipe("general"), "flip-flop").network
    trials = rc.tasks.FlipFlop()(0, 64)
    visited = rc.simulate(net, trials.inputs, trials.n_steps, rng=0).r.reshape(-1, net.n_neurons)
    return net, np.random.default_rng(0).permutation(visited)


def train(cell, large):
    neurons, steps, batch = (200, 120, 48) if large else (24, 40, 16)
    task = own_data(steps, 10 * batch)
    options = {"cell": cell, "n_neurons": neurons, "batch_size": batch, "epochs": 3 if large else 20}
    options |= {"output_bias": True, "trials_per_epoch": 0}  # an epoch is one pass
    ours = partial(rc.train, rc.recipe("general", **options), task)
    net = ours().network
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    command = f"train --task data.npz --recipe general {flags} --out run --force"
    size = f"{neurons} neurons, {10 * options['epochs']} updates of {steps} × {batch}"
    if cell in ("rate", "current"):
        return Case(size, ours, PRODUCTS, bare_products(net, 30 * options["epochs"] * steps, batch), command)
    return Case(size, ours, "PyTorch", torch_training(net, task, batch, options["epochs"]), command)


def evaluate(large):
    steps, trials = (300, 1000) if large else (40, 50)
    task = own_data(steps, trials)
    net = cells.problem("GRU", 128 if large else 24)[0]
    rc.save(net, "net.npz")
    ours = partial(rc.evaluate, net, task=task)
    size = f"GRU of {net.n_neurons}, {steps} × {trials}"
    return Case(size, ours, "PyTorch", torch_answers(net, task.inputs), "evaluate net.npz --task data.npz")


def predict(large):
    net, u, _ = cells.problem("LSTM", *((200, 300, 500) if large else (24, 40, 1)))
    rc.save(net, "net.npz")
    np.save("u.npy", u)
    ours = partial(rc.predict, net, u, trials_first=False)
    size = f"LSTM of {net.n_neurons}, {len(u)} × {u.shape[1]}"
    return Case(size, ours, "PyTorch", torch_answers(net, u), "predict net.npz u.npy --steps-first --out y.npy --force")


def torch_answers(net, u):
    import torch

    layer, readout, _ = torch_layers(net)
    return torch.inference_mode()(lambda: readout(layer(torch.tensor(u))[0]))


def analyze_counting(large):
    net = rc.load("paper")
    rights = 20 if large else 5
    ours = partial(rc.analyze, net, rights=range(1, rights + 1), trial_ms=3000)
    command = f"analyze paper --right 1-{rights} --trial-ms 3000 --out report --force"
    return Case(f"{9 * rights} problems", ours, PRODUCTS, bare_products(net, 3000, 9 * rights), command)


def analyze_task(large):
    net = flip_flop()[0]
    rc.save(net, "net.npz")
    trials = 2000 if large else 100
    ours = partial(rc.analyze, net, n_trials=trials)
    command = f"analyze net.npz --trials {trials} --out report --force"
    return Case(f"flip-flop, {trials} trials", ours, PRODUCTS, bare_products(net, 120, trials), command)


def fixed_points(large):
    net, visited = flip_flop()
    starts = visited[: 1000 if large else 20]
    ours = partial(rc.fixed_points, net, np.zeros(3), starts)
    return Case(f"{len(starts)} starts", ours, "PyTorch's Adam", adam_descent(net, starts))


def lyapunov(large):
    net, visited = flip_flop()
    k = 30 if large else 1
    ours = partial(rc.lyapunov, net, np.zeros(3), visited[0], 2000, k)
    return Case(f"{k} of 100, 2,000 steps", ours, PRODUCTS, bare_products(net.astype(float), 2000, k + 1))


def lesion(large):
    net = rc.load("paper")
    u = np.tile([3.0, 4.0], (200 if large else 1, 1))
    ours = partial(rc.lesion_effect, net, u, range(10))
    return Case(f"2,000 × {len(u)}", ours, PRODUCTS, bare_products(net, 2 * 2000, len(u)))


def gradcheck(large):
    rng = np.random.default_rng(0)
    n = 500 if large else 10
    x, W = rng.normal(size=(16, n)), rng.normal(size=(n, n)) / np.sqrt(n)
    calls = []

    def loss(W):
        calls.append(None)
        return np.tanh(x @ W).sum()

    ours = partial(rc.gradcheck, loss, W, x.T @ (1 - np.tanh(x @ W) ** 2), progress=False)
    assert ours().ok
    n_calls = len(calls)
    command = "gradcheck paper" if large else "gradcheck"
    return Case(f"{n} × {n}", ours, "its calls of the loss", lambda: [loss(W) for _ in range(n_calls)], command)


def check_cell(large):
    n = 48 if large else 4
    return Case(f"LSTM of {n}", partial(rc.check_cell, rc.cells.LSTM(n)), "PyTorch's gradcheck", torch_check_cell(n))


def importing(large):
    import torch

    n = 1024 if large else 16

    def model():
        return torch.nn.ModuleDict({"lstm": torch.nn.LSTM(8, n, 2), "out": torch.nn.Linear(n, 2)})

    torch.save(model().state_dict(), "model.pt")
    theirs = partial(lambda made: made.load_state_dict(torch.load("model.pt")), model())
    command = "import model.pt --out imported --force"
    return Case(f"2 layers of {n}", partial(rc.from_pytorch, "model.pt"), "PyTorch", theirs, command)


def solve(large):
    (question,) = problems.held_out_set(partial(problems.multi_step, operators=25 if large else 2), 1)
    model = rc.load("frt")
    ours = partial(rc.solve, question, model)
    lengths = [len(text) for text in (question, *ours().steps[:-1])]
    written = sum(len(text) for text in ours().steps)
    passes = [*(bare_products(model, 1, n) for n in lengths), bare_products(model, written, 1)]
    return Case(
        f"{len(question)} characters", ours, PRODUCTS, lambda: [run() for run in passes], f"solve -- {question}"
    )


def grade(large):
    """In Python, one answer. On the command line, a class in which every other file is wrong."""
    right = starter("my_backward", solved=True)
    folder = Path("class" if large else "one")
    folder.mkdir()
    for number in range(30 if large else 1):
        (folder / f"{number}.py").write_text(right.replace("] +=", "] =") if number % 2 else right, "utf-8")
    names = {}
    exec(right.replace("] +=", "] =") if large else right, names)
    rng = np.random.default_rng(0)
    net = rc.Network(*(rng.normal(size=shape) for shape in ((5, 5), (5, 2), (5, 1), (1, 5))))
    losses = partial(rc.simulate, net, rng.normal(size=(10, 3, 2)), 10, rng=0)
    size = "a wrong answer; 30 files" if large else "a right answer; 1 file"
    ours = partial(rc.grade, names["backward"])
    return Case(size, ours, "600 small simulations", lambda: [losses() for _ in range(600)], f"grade {folder}")


FEATURES = {f"train {cell}": partial(train, cell) for cell in ("rate", "current", "elman", "gru", "lstm")} | {
    function.__name__: function
    for function in (
        *(evaluate, predict, analyze_counting, analyze_task, fixed_points, lyapunov, lesion),
        *(gradcheck, check_cell, importing, solve, grade),
    )
}


def measure(name, large, rounds, with_command):
    case = FEATURES[name](large)
    times = timing.race({"ours": case.ours, "peer": case.peer}, rounds, calls=1)
    ratio = times["peer"] / times["ours"]
    command = ["", ""]
    if case.command and with_command:
        _, (seconds, _, megabytes) = timing.measured(["-m", "rnncount", *case.command.split()], allowed=(0, 1))
        command = [f"{seconds:.1f}", f"{megabytes:.0f}"]
    timing.row(name, case.size, timing.figure(times["ours"]), case.peer_name, f"{ratio:.2f}", *command)
    return {f"{name}, {'large' if large else 'small'}: {case.peer_name} / ours": ratio}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FEATURE", help=f"by default all: {'; '.join(FEATURES)}")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each contender takes")
    parser.add_argument("--no-commands", action="store_true", help="time only the calls in Python")
    parser.add_argument("--store", action="store_true", help="keep today's ratios as the reference")
    args = parser.parse_args()
    if timing.installed("torch"):
        warnings.filterwarnings("ignore", "the network is worse")  # these runs are too short to learn
        ratios = {}
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            timing.heading("feature", "size", "ms", "beside", "its time / ours", "command, s", "MB")
            for name in args.names or FEATURES:
                for large in (False, True):
                    ratios |= measure(name, large, args.rounds, not args.no_commands)
        timing.report_ratios("features", ratios, args.store)
