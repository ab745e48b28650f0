"""Writes a loss and its gradients by PyTorch's autograd, from the equations alone, into tests/data.

torch_reference.npz is the plain ReLU network. torch_options.npz has every option at once, for each activation and loss.
"""

from itertools import product
from pathlib import Path

import numpy as np
import torch

T, B, N, I, O = 40, 3, 6, 2, 2
DT_MS = 20.0
TAU_MS = 100.0
PENALTIES = {"rate_penalty": 0.3, "weight_l1": 0.02, "weight_l2": 0.05}
ACTIVATIONS = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "softplus": torch.nn.functional.softplus,
    "sigmoid": torch.sigmoid,
    "linear": torch.clone,
}
DATA = Path(__file__).parent.parent / "tests" / "data"


def run(w, data, f):
    """The rates and the readout."""
    r = data["r0"]
    y = r @ w["W_out"].T + w.get("b_out", 0)
    rates = []
    outputs = []
    for t in range(T):
        h = r @ w["W"].T + data["u"][t] @ w["W_in"].T + y @ w["W_fb"].T + w["b"] + data["noise"][t]
        r = r + DT_MS / data["tau_ms"] * (-r + f(h))
        y = r @ w["W_out"].T + w.get("b_out", 0)
        rates.append(r)
        outputs.append(y)
    return torch.stack(rates), torch.stack(outputs)


def tensors(arrays, **options):
    return {name: torch.tensor(array, **options) for name, array in arrays.items()}


def plain(weights, data):
    w = tensors(weights, requires_grad=True)
    given = tensors({**data, "r0": np.zeros((B, N)), "tau_ms": np.array(TAU_MS)})
    loss = ((run(w, given, torch.relu)[1] - given["target"]) ** 2).mean()
    loss.backward()
    return {"loss": loss.item(), **{f"grad_{name}": leaf.grad.numpy() for name, leaf in w.items()}}


def with_options(weights, data, activation, kind):
    w = tensors(weights, requires_grad=True)
    given = tensors(data)
    r, y = run(w, given, ACTIVATIONS[activation])
    if kind == "squared":
        terms = ((y - given["target"]) ** 2).mean(dim=2)
    else:
        terms = torch.nn.functional.cross_entropy(y.permute(0, 2, 1), given["labels"], reduction="none")
    every_weight = torch.cat([w[name].ravel() for name in ("W", "W_in", "W_fb", "W_out")])
    loss = (given["mask"] * terms).sum() / given["mask"].sum() + PENALTIES["rate_penalty"] * (r**2).mean()
    loss += PENALTIES["weight_l1"] * every_weight.abs().sum() + PENALTIES["weight_l2"] * (every_weight**2).sum()
    loss.backward()
    return np.concatenate([[loss.item()], *(leaf.grad.numpy().ravel() for leaf in w.values())])


rng = np.random.default_rng(0)
shapes = {"W": (N, N), "W_in": (N, I), "W_fb": (N, O), "W_out": (O, N), "b": (N,)}
weights = {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}
data = {"u": rng.normal(size=(T, B, I)), "target": rng.normal(size=(T, B, O)), "noise": rng.normal(0, 0.1, (T, B, N))}
np.savez(DATA / "torch_reference.npz", **weights, **data, **plain(weights, data), dt_ms=DT_MS, tau_ms=TAU_MS)

weights["b_out"] = rng.normal(size=O)
data["labels"] = rng.integers(O, size=(T, B))
data["mask"] = rng.random((T, B))
data["r0"] = rng.random((B, N))
data["tau_ms"] = rng.uniform(DT_MS, 200, N)
cases = product(ACTIVATIONS, ("squared", "cross_entropy"))
results = {f"{activation} {kind}": with_options(weights, data, activation, kind) for activation, kind in cases}
np.savez(DATA / "torch_options.npz", **weights, **data, **PENALTIES, **results, dt_ms=DT_MS)
print(f"Wrote both files in {DATA}")
