"""Gradient checks of the counting RNN: of our two implementations, and of a student's backward pass."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, real_array, stream
from rnncount.core.errors import require
from rnncount.counting.settings import Settings
from rnncount.counting.task import counting_targets
from rnncount.gradients.check import GradientReport, gradcheck
from rnncount.rnn import bptt
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.rnn.noise import draw_noise
from rnncount.teaching.mistakes import Mistake, diagnose

IMPLEMENTATIONS: dict[str, Any] = {
    "readable": partial(loss_and_gradients, method="readable"),
    "kernel": loss_and_gradients,
}
_FULL_SIZE_STEPS = 600

STARTER = '''"""Your own backward pass. Grade it with:  rnncount gradcheck --backward THIS_FILE.py:backward

The forward pass has already run, from r = 0 and y = 0, with alpha = net.alpha = dt / tau:

    h = r @ net.W.T + u[t] @ net.W_in.T + y @ net.W_fb.T + noise[t]
    r = (1 - alpha) * r + alpha * np.maximum(h, 0)
    y = r @ net.W_out.T
    trace.r[t], trace.y[t], trace.gate[t] = r, y, h > 0

    loss = np.mean((trace.y - target) ** 2)
"""

import numpy as np


def backward(net, u, trace, target):
    """u is (T, B, I); trace.r and trace.gate are (T, B, N); trace.y and target are (T, B, O)."""
    T, B, N = trace.r.shape
    grads = {name: np.zeros_like(array) for name, array in net.params.items()}  # W, W_in, W_fb, W_out

    for t in reversed(range(T)):
        r_before = trace.r[t - 1] if t else np.zeros_like(trace.r[0])
        y_before = trace.y[t - 1] if t else np.zeros_like(trace.y[0])

        # 1. dL_dy: what does y[t] feed?
        # 2. dL_dr: what does r[t] feed?
        # 3. dL_dh: what does h[t] feed?
        # 4. Add this step's share to each of the four gradients.
        raise NotImplementedError("write the backward pass here")

    return grads
'''


class FrozenProblem:
    """A batch with its noise fixed, in float64, so that the loss is a function of the weights alone."""

    def __init__(self, net: Network, u: Array, target: Array, rng: np.random.Generator) -> None:
        self.net, self.u, self.target = net.astype(np.float64), u, target
        self.noise = draw_noise(self.net, len(u), u.shape[1], rng)
        self._latest: tuple[bytes, bptt.Trace] | None = None

    def trace(self, params: Params) -> bptt.Trace:
        key = b"".join(array.tobytes() for array in params.values())
        if self._latest is None or self._latest[0] != key:  # the loss and the gates are asked for in turn
            self._latest = key, bptt.forward(self.net.replace(**params), self.u, self.noise)
        return self._latest[1]

    def loss(self, params: Params) -> float:
        return squared_error(self.trace(params).y, self.target)[0]

    def gradients(self, implementation: str) -> Params:
        return IMPLEMENTATIONS[implementation](self.net, self.u, self.target, noise=self.noise)[1]

    def check(self, grads: Params, **options: Any) -> GradientReport:
        return gradcheck(self.loss, self.net.params, grads, gates_fn=lambda p: self.trace(p).gate, **options)


def tiny_problem(seed: int = 0, tonic: bool = False) -> FrozenProblem:
    """Every size differs and the gates switch often, so that each mistake gives a gradient of its own."""
    T, B, N, I, O = 11, 3, 7, 4, 2
    normal = (rng := stream(seed, "tiny problem")).normal
    W, W_in, W_fb, W_out = (normal(0, 0.5, shape) for shape in ((N, N), (N, I), (N, O), (O, N)))
    net = Network(W, W_in, W_fb, W_out, b=normal(0, 0.5, N) if tonic else None, dt_ms=30.0, noise_std=0.1)
    return FrozenProblem(net, normal(size=(T, B, I)), normal(size=(T, B, O)), rng)


def problem_for(net: Network, seed: int = 0) -> FrozenProblem:
    """Three trials of 600 steps: additions if the network takes them, else random arrays."""
    T, rng = _FULL_SIZE_STEPS, stream(seed, "full-size problem")
    if (net.n_inputs, net.n_outputs) != (2, 1):
        return FrozenProblem(net, rng.random((T, 3, net.n_inputs)), rng.random((T, 3, net.n_outputs)), rng)
    u = rng.integers(1, (10, 6), (3, 2)).astype(float)
    return FrozenProblem(net, np.broadcast_to(u, (T, 3, 2)), counting_targets(u, T, 1.0, Settings()), rng)


@dataclass(frozen=True)
class Grade:
    report: GradientReport
    mistakes: tuple[Mistake, ...]  # those that explain a wrong gradient; empty if it is right, or matches none


def grade(backward: Callable[..., Any], seed: int = 0) -> Grade:
    """Check `backward(net, u, trace, target) -> grads` on a tiny network, and name its mistake if it is a classic."""
    problem = tiny_problem(seed)
    arguments = (problem.net, problem.u, problem.trace(problem.net.params), problem.target)
    with np.errstate(all="ignore"):
        result = backward(*copy.deepcopy(arguments))
    require(isinstance(result, Mapping), f"the backward pass must return a dict of arrays, not {type(result).__name__}")
    grads = {name: real_array(f"the gradient of {name}", value) for name, value in result.items()}
    report = problem.check(grads)
    return Grade(report, () if report.ok else diagnose(*arguments, grads))
