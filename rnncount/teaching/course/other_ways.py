"""The checks of notebook 4, and the trial on which it compares the ways of getting a gradient."""

from collections.abc import Callable, Iterator

import numpy as np

from rnncount.core.arrays import Array, generator
from rnncount.rnn import bptt
from rnncount.rnn.gradient import loss_and_gradients
from rnncount.rnn.network import Network
from rnncount.teaching.course.checking import Passed, expect, expect_close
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
        12: "A window as long as the trial is plain BPTT.",
        4: "The rates run on from one window into the next. Only the adjoint is cut.",
        5: "The last window may be shorter than the others.",
    }
    for window, hint in cases.items():
        trial = Trial(T=12, N=5)
        expected = trial.gradient("truncated", window)
        expect_close(f"With a window of {window}, the gradient", truncated(trial, window), expected, hint)
    return Passed("the gradient is cut at the right steps")


def check_checkpointed(checkpointed: Callable) -> Passed:
    for T, length in ((12, 4), (23, 5)):
        trial = Trial(T, N=5)
        hint = "Take the stretches last to first, each from its own checkpoint, and hand on what each sends back."
        expect_close(f"With T = {T}, the gradient", checkpointed(trial, length), trial.gradient(), hint)
        expect(
            0 < trial.longest_stretch <= length,
            f"Use trial.backward on {length} steps at a time; your longest stretch had {trial.longest_stretch}.",
        )
    return Passed("the gradient is exact, and no stretch was longer than asked")


def check_rtrl(rtrl: Callable) -> Passed:
    cases = {
        2: "W[i, j] feeds h[i] alone, with a slope of r_before[j]. Update P before you use it.",
        3: "The direct effect is right. The old P reaches the new one through the leak, and through W.",
        9: "Three steps are right. Is P carried through every step?",
    }
    for T, hint in cases.items():
        trial = Trial(T, N=4, alpha=T / 10)
        expect_close(f"With T = {T}, the gradient", rtrl(trial), trial.gradient(), hint)
    return Passed("the gradient is that of BPTT")


def check_local(local: Callable) -> Passed:
    cases = {
        2: "The row of the trace is the neuron that the weight feeds. Update the trace before you use it.",
        9: "Two steps are right. The trace decays by the leak alone: W has no part in it.",
    }
    for T, hint in cases.items():
        trial = Trial(T, N=4, alpha=T / 20)
        expect_close(f"With T = {T}, the update", local(trial), trial.gradient("local"), hint)
    return Passed("this is the local rule")
