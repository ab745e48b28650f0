"""rnncount import"""

import argparse
import ast
import re
import shlex
import warnings
from pathlib import Path
from typing import Any

from rnncount.cli import options
from rnncount.cli.printing import print_table, warn
from rnncount.core.errors import InputError, require
from rnncount.core.files import claim_folder, prepare_folder

_ONLY_PSYCHRNN = ("dt_ms", "tau_ms", "noise_std")


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a .keras, .h5, .pt, .pth or .npz file")
    options.add_output(parser)
    parser.add_argument("--activation", metavar="NAME", help="of an nn.RNN or of PsychRNN, if the file lacks it")
    pytorch = parser.add_argument_group("PyTorch")
    pytorch.add_argument("--layers", metavar="A,B", help="its modules and activations in order; others are left out")
    psychrnn = parser.add_argument_group("PsychRNN")
    psychrnn.add_argument("--dt-ms", type=float, metavar="MS", help="its dt")
    psychrnn.add_argument("--tau-ms", type=float, metavar="MS", help="its tau")
    psychrnn.add_argument("--noise-std", type=float, metavar="X", help="its rec_noise (default: 0)")


def run(args: argparse.Namespace) -> int:
    from rnncount.core.modelfile import CHECKPOINT, MODEL
    from rnncount.core.runs import clear_results
    from rnncount.rnn.storage import save_network

    with claim_folder(args.out) as folder:
        target = folder / MODEL
        require(not (folder / CHECKPOINT).exists(), f"{folder} holds a run's checkpoint; choose another place")
        require(target.resolve() != args.file.resolve(), f"the model would replace {args.file}; choose another place")
        prepare_folder(folder, [MODEL], args.force)
        try:
            with warnings.catch_warnings(record=True) as caught:
                net = _imported(args)
        except InputError as error:
            raise InputError(_with_flags(str(error))) from None
        for warning in caught:
            warn(f"warning: {_with_flags(str(warning.message))}")
        if target.exists():
            clear_results(folder)
        save_network(net, target)
    _describe(net, args.file)
    print(
        f"Wrote {MODEL} in {folder}. The commands evaluate, analyze, gradcheck and train --init take it, with --task."
    )
    return 0


def _imported(args: argparse.Namespace) -> Any:
    from rnncount.rnn.foreign.keras import from_keras
    from rnncount.rnn.foreign.psychrnn import from_psychrnn
    from rnncount.rnn.foreign.pytorch import from_pytorch
    from rnncount.rnn.foreign.weights import read_weights

    weights = read_weights(args.file)
    require("meta" not in weights, f"{args.file} is already an rnncount model, which every command takes as it is")
    given = {name: vars(args)[name] for name in ("activation", *_ONLY_PSYCHRNN) if vars(args)[name] is not None}
    if weights.keras:
        for name in ("layers", "activation", *_ONLY_PSYCHRNN):
            require(vars(args)[name] is None, f"{_flag(name)} is not for Keras's files, which record their layers")
        return from_keras(args.file)
    if "W_rec" in weights:
        require(args.layers is None, f"--layers is for PyTorch's files, and {args.file} is PsychRNN's")
        return from_psychrnn(weights, **given)
    for name in _ONLY_PSYCHRNN:
        require(name not in given, f"{_flag(name)} is for PsychRNN's files, and {args.file} has no W_rec")
    layers = None if args.layers is None else [name.strip() for name in args.layers.split(",")]
    return from_pytorch(weights, layers=layers, **given)


def _describe(net: Any, file: Path) -> None:
    imported = net.provenance["imported"]
    print(f"{file.name} holds a network of {imported['from']}'s: {net!r}")
    held = {ours: ours if ours in net.params else "W_out" for ours in imported["names"]}  # a tied table is W_out
    rows = [(f"  {imported['names'][ours]}", net.params[name].shape, f"is now {name}") for ours, name in held.items()]
    print_table(rows + [(f"  {name}", "", "is left out") for name in imported.get("left_out", ())])
    if imported["from"] == "PsychRNN":
        cell = net.cell
        print(f"It runs with {cell.activation} neurons, tau {cell.tau_ms:g} ms and noise {cell.noise_std:g}.")
        if cell.dale:
            print(
                f"Training keeps Dale's law, with {cell.excitatory_fraction * cell.n_neurons:.0f} excitatory neurons."
            )
        for name, digits in cell.connectivity:
            print(f"Training keeps the {''.join(digits).count('0')} absent weights of {name} at zero.")
    elif "W_out" not in net.params:
        print("There is no readout, so y is the last layer's output.")


def _with_flags(message: str) -> str:
    """The library's messages name its own arguments."""

    def as_words(match: re.Match) -> str:
        value = ast.literal_eval(match[2])
        return f"{_flag(match[1])} {shlex.quote(','.join(value) if isinstance(value, list) else str(value))}"

    return re.sub(r"\b(layers|activation|dt_ms|tau_ms)=(\['[\w.:', -]*'\]|'\w+'|[1-9]\d*)", as_words, message)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
