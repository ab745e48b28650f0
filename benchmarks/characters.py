"""Train a character LSTM of 128 neurons on a text, here and in PyTorch, from the same weights and on the same batches.

The text is cut into 50 trials that run side by side. Each update reads their next 50 characters, and carries the state
on. The text's last tenth is held out. Each contender trains in a process of its own, and the two take turns on one
core. Needs a POSIX system.
"""

import timing  # isort: skip

import argparse
import time
from pathlib import Path

import numpy as np
from cells_peers import torch_layers

import rnncount as rc

NEURONS = 128
TRIALS = 50
WINDOW = 50
LEARNING_RATE = 0.002
CLIP_NORM = 5.0


def prepared(path, updates, seed):
    """The first network, the characters to train on, those held out, and the number of passes."""
    alphabet, text = np.unique(np.frombuffer(path.read_bytes(), np.uint8), return_inverse=True)
    split = len(text) * 9 // 10
    fitting = [n for n in range(1, updates + 1) if updates % n == 0 and n * TRIALS * WINDOW < split]
    if not fitting:
        raise SystemExit(f"{path} is too short: one update reads {TRIALS * WINDOW:,} characters")
    windows = max(fitting)  # so that the updates are whole passes

    rng = np.random.default_rng(seed)
    cell = rc.cells.LSTM(NEURONS)
    readout = {"W_out": rng.uniform(-1, 1, (len(alphabet), NEURONS)) / NEURONS**0.5, "b_out": np.zeros(len(alphabet))}
    net = rc.CellNetwork(cell, cell.init(rng, len(alphabet)) | readout).astype("f4")
    held_out = text[split:][: (len(text) - split - 1) // TRIALS * TRIALS + 1]
    return net, text[: windows * TRIALS * WINDOW + 1], held_out, updates // windows


def ours(net, text, held_out, passes):
    """The processor seconds of training, and the held-out loss."""

    def task(characters):
        return rc.Task.from_stream(characters[:-1], characters[1:], TRIALS, n_tokens=net.n_inputs)

    settings = rc.recipe(
        "general",
        loss="cross_entropy",
        epochs=passes,
        trials_per_epoch=TRIALS,
        batch_size=TRIALS,
        update_every=WINDOW,
        learning_rate=LEARNING_RATE,
        cosine_decay=False,
        clip_norm=CLIP_NORM,
    )
    began = time.process_time()
    trained = rc.train(settings, task(text), init=net).network
    return time.process_time() - began, rc.score(trained, task(held_out)).loss


def pytorch(net, text, held_out, passes):
    import torch
    from torch.nn.functional import cross_entropy, one_hot

    layer, readout, params = torch_layers(net)
    adam = torch.optim.Adam(params.values(), LEARNING_RATE)

    def losses(characters):
        """The loss of each window in turn, and its share of all steps."""
        inputs, labels = (torch.tensor(part.reshape(TRIALS, -1).T) for part in (characters[:-1], characters[1:]))
        state = None
        for u, target in zip(inputs.split(WINDOW), labels.split(WINDOW)):
            outs, state = layer(one_hot(u, net.n_inputs).float(), state)
            yield cross_entropy(readout(outs).flatten(0, 1), target.flatten()), len(u) / len(inputs)
            state = tuple(part.detach() for part in state)

    began = time.process_time()
    for _ in range(passes):
        for loss, _ in losses(text):
            adam.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(params.values(), CLIP_NORM)
            adam.step()
    seconds = time.process_time() - began
    with torch.no_grad():
        return seconds, sum(loss.item() * share for loss, share in losses(held_out))


CONTENDERS = {"rnncount": ours, "PyTorch": pytorch}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a file, of which each byte is a character")
    parser.add_argument("--updates", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="of the first weights")
    parser.add_argument("--only", choices=CONTENDERS, help="run one, and print its seconds, its loss and its peak MB")
    args = parser.parse_args()
    if not args.text.is_file():
        parser.error(f"there is no file {args.text}")
    if args.only:
        print(*CONTENDERS[args.only](*prepared(args.text, args.updates, args.seed)), timing.megabytes())
    else:
        names = list(CONTENDERS) if timing.installed("torch") else ["rnncount"]
        command = [__file__, str(args.text), f"--updates={args.updates}", f"--seed={args.seed}", "--only"]
        print(timing.processor())
        timing.heading("", "held-out loss, nats", "training, s", "peak MB")
        for name, (_, output) in zip(names, timing.take_turns([([*command, name], Path.cwd()) for name in names])):
            seconds, loss, peak = map(float, output.split())
            timing.row(name, f"{loss:.4f}", f"{seconds:.1f}", f"{peak:.0f}")
