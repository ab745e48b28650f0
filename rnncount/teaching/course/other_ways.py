"""The checks of notebook 4, and the trial on which it compares the ways of getting a gradient."""

from collections.abc import Callable, Iterator

import numpy as np

from rnncount.core.arrays import Array, generator
from rnncount.rnn import bptt
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.network import Network
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import Call, Exercise, Passed, expect
from rnncount.teaching.course.plain_rnn import random_weights


class Trial:
    """One trial of a leaky tanh network without feedback, which a student can run a stretch at a time.

    Rates and adjoints are vectors, (N,). `longest_stretch` is the most steps that `backward` has held at once.
    """

    def __init__(self, T: int, N: int = 8, alpha: float = 0.3, gain: float = 1.0, seed: int = 0) -> None:
        rng = generator(seed)
        params = random_weights(N, 2, 1, rng)
        self.T = T
        self.N = N
        self.W = params["W"] * gain / np.abs(np.linalg.eigvals(params["W"])).max()
        self.net = Network(
            self.W, params["W_in"], np.zeros((N, 1)), params["W_out"], dt_ms=100 * alpha, noise_std=0, activation="tanh"
        )
        self.alpha = self.net.alpha
        self.u = rng.normal(0, 0.5, (T, 1, 2))
        self.target = np.sin(np.arange(T) / 8).reshape(T, 1, 1)
        self.longest_stretch = 0

    def forward(self, start: int, stop: int, r: Array) -> Array:
        """The rates after steps `start` to `stop` − 1, given the rates `r` before them."""
        return self._run(start, stop, r)[0].r[-1, 0]

    def backward(self, start: int, stop: int, r: Array, dL_dr_later: Array) -> tuple[Array, Array]:
        """The share of those steps in the gradient of W, and what they send back to the rates `r` before them.

        `dL_dr_later` is what the later steps send back to the rates of step `stop` − 1.
        """
        trace, dL_dy = self._run(start, stop, r)
        self.longest_stretch = max(self.longest_stretch, len(trace.r))
        dL_dr_direct = np.zeros_like(trace.r)
        dL_dr_direct[-1] = dL_dr_later
        adjoints = bptt.backward(self.net, trace, dL_dy, dL_dr_direct)
        sent_back = (1 - self.alpha) * adjoints.dL_dr[0, 0] + adjoints.dL_dh[0, 0] @ self.W
        return bptt.gradients(self.net, self.u[start:stop], trace, adjoints)["W"], sent_back

    def steps(self) -> Iterator[tuple[Array, Array, Array]]:
        """For each step in turn: the rates before it, the slopes of tanh, and its own error at the rates."""
        r = np.zeros(self.N)
        for t in range(self.T):
            trace, dL_dy = self._run(t, t + 1, r)
            yield r, trace.gate[0, 0], dL_dy[0, 0] @ self.net.W_out
            r = trace.r[0, 0]

    def gradient(self, method: str = "bptt", window: int | None = None) -> Array:
        """The gradient of W by one of the package's own methods."""
        return loss_and_gradients(self.net, self.u, self.target, rng=0, method=method, window=window)[1]["W"]

    def _run(self, start: int, stop: int, r: Array) -> tuple[bptt.Trace, Array]:
        """A stretch, and the derivative of the whole trial's loss with respect to its readouts."""
        expect(0 <= start < min(stop, self.T), f"There are no steps from {start} to {stop} in a trial of {self.T}.")
        expect(np.shape(r) == (self.N,), f"The rates should have shape ({self.N},), not {np.shape(r)}.")
        u = self.u[start:stop]
        trace = bptt.forward(self.net, u, np.zeros((len(u), 1, self.N)), np.array([r], dtype=float))
        return trace, 2 * (trace.y - self.target[start:stop]) / self.T


def check_truncated(truncated: Callable) -> Passed:
    cases = {
        12: "This window is as long as the trial, so there is no cut yet.",
        4: "One window is right, so the fault is in what passes from one to the next.",
        5: "Windows that fill the trial are right. Here the last is shorter than the others.",
    }
    calls = [Call((Trial(T=12, N=5), window), f"With a window of {window}", cases[window]) for window in cases]
    Exercise(4, "truncated", slips.TRUNCATED, ["the gradient"]).check(truncated, calls)
    return Passed("the gradient is cut at the right steps")


def check_checkpointed(checkpointed: Callable) -> Passed:
    cases = {
        12: "Print what each call of trial.backward gets: its steps, its rates and its adjoint.",
        23: "Stretches that fill the trial are right. Here the last is shorter than the others.",
    }
    calls = [Call((Trial(T, N=5), length), f"With T = {T}", cases[T]) for T, length in zip(cases, (4, 5))]
    Exercise(4, "checkpointed", slips.CHECKPOINTED, ["the gradient"]).check(checkpointed, calls)
    trial = Trial(T=12)
    checkpointed(trial, 4)
    longest = trial.longest_stretch
    expect(0 < longest <= 4, f"Use trial.backward on 4 steps at a time; your longest stretch had {longest}.")
    return Passed("the gradient is exact, and no stretch was longer than asked")


def check_rtrl(rtrl: Callable) -> Passed:
    cases = {
        Trial(T=2, N=4, alpha=0.2): "The old P is still zero here, so the fault is in the direct effect or in the sum.",
        Trial(T=3, N=4, alpha=0.3): "Two steps are right, so the fault is in alpha, or in what the old P adds.",
        Trial(T=9, N=4, alpha=0.9): "Three steps are right, so the fault is in how P is carried further.",
    }
    calls = [Call((trial,), f"With T = {trial.T}", advice) for trial, advice in cases.items()]
    Exercise(4, "rtrl", slips.RTRL, ["the gradient"]).check(rtrl, calls)
    return Passed("the gradient is that of BPTT")


def check_local(local: Callable) -> Passed:
    cases = {
        Trial(T=2, N=4, alpha=0.1): "The old trace is still zero here, so the fault is in the new part or in the sum.",
        Trial(T=9, N=4, alpha=0.45): "Two steps are right, so the fault is in alpha, or in how the trace decays.",
    }
    calls = [Call((trial,), f"With T = {trial.T}", advice) for trial, advice in cases.items()]
    Exercise(4, "local", slips.LOCAL, ["the update"]).check(local, calls)
    return Passed("this is the local rule")
