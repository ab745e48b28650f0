"""Writes tests/data/torch_reference.npz: a loss and its gradients by PyTorch's autograd, from the equations alone."""

from pathlib import Path

import numpy as np
import torch

T, B, N, I, O = 40, 3, 6, 2, 2
DT_MS, TAU_MS = 20.0, 100.0

rng = np.random.default_rng(0)
shapes = {"W": (N, N), "W_in": (N, I), "W_fb": (N, O), "W_out": (O, N), "b": (N,)}
weights = {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}
data = {"u": rng.normal(size=(T, B, I)), "target": rng.normal(size=(T, B, O)), "noise": rng.normal(0, 0.1, (T, B, N))}

W, W_in, W_fb, W_out, b = leaves = [torch.tensor(array, requires_grad=True) for array in weights.values()]
u, target, noise = map(torch.tensor, data.values())
r, y, outputs = torch.zeros(B, N, dtype=torch.float64), torch.zeros(B, O, dtype=torch.float64), []
for t in range(T):
    r = r + DT_MS / TAU_MS * (-r + torch.relu(r @ W.T + u[t] @ W_in.T + y @ W_fb.T + b + noise[t]))
    y = r @ W_out.T
    outputs.append(y)
loss = ((torch.stack(outputs) - target) ** 2).mean()
loss.backward()

grads = {f"grad_{name}": leaf.grad.numpy() for name, leaf in zip(weights, leaves)}
path = Path(__file__).parent.parent / "tests" / "data" / "torch_reference.npz"
np.savez(path, **weights, **data, **grads, loss=loss.item(), dt_ms=DT_MS, tau_ms=TAU_MS)
print(f"Wrote {path}")
