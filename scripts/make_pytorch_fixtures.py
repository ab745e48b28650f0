"""Have PyTorch write tests/data/pytorch, and train the example of docs/importing.md. It needs the extra `peers`.

Beside each model's file, expected.npz holds its inputs, targets, outputs and gradients, as PyTorch worked them out.
"""

import argparse
import io
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch import nn

import rnncount as rc

ROOT = Path(__file__).parent.parent
T, B, I, O, TOKENS = 6, 4, 3, 2, 7


class Chain(nn.Module):
    """Modules that run in `order`, whatever the order in which they were made."""

    def __init__(self, order, **modules):
        super().__init__()
        self.order = order.split()
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, x):
        for name in self.order:
            module = self.get_submodule(name)
            if isinstance(module, nn.BatchNorm1d):
                x = module(x.flatten(0, 1)).reshape(x.shape)
            else:
                x = stepped(module, x) if isinstance(module, nn.RNNCellBase) else first(module(x))
        return x


class Classifier(nn.Module):
    """Reads the final states of a bidirectional layer."""

    def __init__(self):
        super().__init__()
        self.rnn = nn.RNN(I, 2, nonlinearity="relu", bidirectional=True)
        self.drop = nn.Dropout()
        self.head = nn.Sequential(nn.Linear(4, 3), nn.ELU(), nn.Linear(3, O))

    def forward(self, x):
        h_n = self.rnn(x)[1]
        return self.head(self.drop(torch.cat([h_n[0], h_n[1]], dim=1)))


class OnXLA:
    """Is pickled as a tensor on an XLA device is, by today's PyTorch or by an earlier one."""

    def __init__(self, data):
        self.data = data

    def __reduce__(self):
        source = "cpu_tensor" if torch.is_tensor(self.data) else "numpy"
        return getattr(torch._utils, f"_rebuild_device_tensor_from_{source}"), (
            self.data,
            torch.float32,
            "xla:0",
            False,
        )


def first(result):
    return result[0] if isinstance(result, tuple) else result


def stepped(cell, x):
    state = None
    outputs = []
    for row in x:
        state = cell(row, state)
        outputs.append(first(state))
    return torch.stack(outputs)


def models():
    torch.manual_seed(0)
    cells = nn.ModuleList([nn.RNNCell(I, 5), nn.GRUCell(5, 5, bias=False), nn.LSTMCell(5, 5)])
    text = {"encoder": nn.Embedding(TOKENS, I), "lstm": nn.LSTM(I, 5, 2), "decoder": nn.Linear(5, O)}
    deep = {"enter": nn.Linear(I, 4), "relu": nn.ReLU(), "gru": nn.GRU(4, 2, 2, bidirectional=True)}
    deep |= {"ln": nn.LayerNorm(4), "fc1": nn.Linear(4, 3), "bn": nn.BatchNorm1d(3), "tanh": nn.Tanh()}
    for array in (*deep["ln"].parameters(), *deep["bn"].parameters(), deep["bn"].running_mean, deep["bn"].running_var):
        nn.init.uniform_(array, 0.5, 1.5)
    tied = Chain("encoder gru decoder", encoder=nn.Embedding(O, 4), gru=nn.GRU(4, 4), decoder=nn.Linear(4, O))
    tied.decoder.weight = tied.encoder.weight
    return {
        "tanh": nn.RNN(I, O, 2),
        "relu": Chain("rnn fc", rnn=nn.RNN(I, 5, nonlinearity="relu", bias=False), fc=nn.Linear(5, O, bias=False)),
        "gru": Chain("gru fc", gru=nn.GRU(I, 5), fc=nn.Linear(5, O)),
        "lstm": Chain("lstm fc", lstm=nn.LSTM(I, 5), fc=nn.Linear(5, O)),
        "text": Chain("module.encoder module.lstm module.decoder", module=nn.ModuleDict(text)),
        "cells": Chain("cells.0 cells.1 cells.2 head", head=nn.Linear(5, O), cells=cells),
        "deep": Chain(" ".join([*deep, "fc2"]), **deep, fc2=nn.Linear(3, O)).eval(),
        "tied": tied,
    }


def worked_out(name, model):
    """Inputs and targets, and the model's outputs and gradients of the mean squared error."""
    n_tokens = {"text": TOKENS, "tied": O}.get(name)
    u = torch.randint(n_tokens, (T, B)) if n_tokens else torch.randn(T, B, I, dtype=torch.float64)
    target = torch.randn(T, B, O, dtype=torch.float64)
    y = first(model.double()(u))
    model.zero_grad()
    nn.functional.mse_loss(y, target).backward()
    grads = {f"grad/{key}": array.grad for key, array in model.named_parameters(remove_duplicate=False)}
    return {key: array.detach().numpy() for key, array in {"u": u, "target": target, "y": y, **grads}.items()}


def checkpoint(model):
    """With what training scripts put beside the weights. The step fills the optimiser, and changes no weight."""
    optimiser = torch.optim.Adam(model.parameters(), lr=0)
    optimiser.step()
    others = {"loss": torch.tensor(0.25), "best": np.float64(0.5), "args": argparse.Namespace(tags={"a"})}
    return {"epoch": 3, "model_state_dict": model.state_dict(), "optimizer": optimiser.state_dict(), **others}


def odd_tensors():
    """All hold quarters, which every type of float has exactly."""
    base = torch.arange(-12, 12).reshape(4, 6) / 4
    return {
        "base": base,
        "transposed": base.T,
        "slice": base[1:, 1::2],
        "expanded": base[2].expand(3, 6),
        "scalar": base[3, 1],
        "empty": base[:0],
        "parameter": nn.Parameter(base.double()),
        "half": base.half(),
        "bfloat16": base.bfloat16(),
        "long": (4 * base).long(),
        "bool": base > 0,
        "negated": base._neg_view(),
        "xla": OnXLA(base),
        "xla, earlier": OnXLA(base.numpy().T),
    }


def without_sources(scripted, path):
    """TorchScript also saves the source of PyTorch's modules, and their paths on this machine. Neither is read."""
    with zipfile.ZipFile(io.BytesIO(scripted.save_to_buffer())) as whole, zipfile.ZipFile(path, "w") as archive:
        for name in whole.namelist():
            if "/code/" not in name:
                archive.writestr(name, whole.read(name))


def write_fixtures(folder):
    folder.mkdir(exist_ok=True)
    expected = {}
    for name, model in models().items():
        expected |= {f"{name}/{key}": array for key, array in worked_out(name, model).items()}
        saved = checkpoint(model) if name in ("gru", "lstm") else model.state_dict()
        torch.save(saved, folder / f"{name}.pt", _use_new_zipfile_serialization=name not in ("lstm", "text"))
    classifier, u = Classifier().eval(), torch.randn(T, B, I)
    expected |= {"classifier/u": u.numpy(), "classifier/y": classifier(u).detach().numpy()}
    np.savez_compressed(folder / "expected.npz", **expected)
    torch.save({"epoch": 3, "model": classifier}, folder / "whole-model.pt")
    without_sources(torch.jit.script(classifier), folder / "script.pt")
    torch.serialization.set_crc32_options(False)
    torch.save(classifier.state_dict(), folder / "no-checksums.pt")
    torch.serialization.set_crc32_options(True)
    refused = {"narrow": nn.LSTM(2, 3, proj_size=2), "plain": nn.GRU(2, 2)}
    torch.save(nn.ModuleDict(refused).state_dict(), folder / "unsupported.pt")

    # A file from a GPU differs only in the device that it names for each storage. This names one from here on.
    torch.serialization.register_package(0, lambda storage: "cuda:0", lambda storage, device: None)
    torch.save(odd_tensors(), folder / "tensors.pt")
    torch.save(odd_tensors(), folder / "tensors-old.pt", _use_new_zipfile_serialization=False)


def train_example(path, n_updates=600):
    """The last weights of seed 0; nothing is chosen."""
    torch.manual_seed(0)
    model = Chain("gru readout", gru=nn.GRU(3, 16), readout=nn.Linear(16, 3))
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, n_updates)
    rng = np.random.default_rng(0)
    for _ in range(n_updates):
        trials = rc.tasks.FlipFlop()(rng, 32)
        u, target, mask = (torch.tensor(np.float32(x)) for x in (trials.inputs, trials.targets, trials.mask))
        loss = (mask * (model(u) - target) ** 2).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    torch.save({"step": n_updates, "model": model.state_dict(), "optimizer": optimiser.state_dict()}, path)


if __name__ == "__main__":
    train_example(ROOT / "rnncount" / "pretrained" / "flip-flop.pt")
    write_fixtures(ROOT / "tests" / "data" / "pytorch")
