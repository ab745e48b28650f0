"""What a check costs: calls of a 30 × 30 tanh layer, and seconds for a word-level RNN of 8,000 words."""

import timing  # noqa: F401  # isort: skip

import itertools
import time

import numpy as np

import rnncount as rc


def tanh_layer(seed, factor=1, dtype=np.float64, stop_after=None):
    """The report, and the number of calls. After `stop_after` of them comes a Ctrl-C."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(16, 30)).astype(dtype)
    W = (rng.normal(size=(30, 30)) / np.sqrt(30)).astype(dtype)
    calls = 0

    def loss(W):
        nonlocal calls
        if calls == stop_after:
            raise KeyboardInterrupt
        calls += 1
        return np.tanh(x @ W.astype(dtype)).sum()

    return rc.gradcheck(loss, W, factor * x.T @ (1 - np.tanh(x @ W) ** 2)), calls


def word_rnn(truncate, vocabulary=8000, N=100, T=20):
    """(loss, params, gradient) for one sentence, with one product for each word, as tutorials write it."""
    rng = np.random.default_rng(0)
    words = rng.integers(vocabulary, size=T + 1)
    shapes = {"U": (N, vocabulary), "W": (N, N), "V": (vocabulary, N)}
    params = {name: rng.uniform(-1, 1, shape) / np.sqrt(shape[1]) for name, shape in shapes.items()}

    def forward(p):
        s = np.zeros((T + 1, N))
        o = np.zeros((T, vocabulary))
        for t in range(T):
            s[t] = np.tanh(p["U"][:, words[t]] + p["W"] @ s[t - 1])
            e = np.exp(p["V"] @ s[t])
            o[t] = e / e.sum()
        return s, o

    def loss(p):
        return -np.log(forward(p)[1][np.arange(T), words[1:]]).sum()

    def gradient(p):
        s, o = forward(p)
        o[np.arange(T), words[1:]] -= 1
        d = {"U": np.zeros_like(p["U"]), "W": np.zeros_like(p["W"]), "V": o.T @ s[:T]}
        for t in range(T):
            delta = p["V"].T @ o[t] * (1 - s[t] ** 2)
            for k in reversed(range(max(0, t - truncate), t + 1)):
                d["W"] += np.outer(delta, s[k - 1])
                d["U"][:, words[k]] += delta
                delta = p["W"].T @ delta * (1 - s[k - 1] ** 2)
        return d

    return loss, params, gradient


def calls_until_known_wrong(seed):
    for n in itertools.count(1):
        try:
            if tanh_layer(seed, factor=2, stop_after=n)[0].outcome == "wrong":
                return n
        except KeyboardInterrupt:  # it came before there was anything to report
            pass


if __name__ == "__main__":
    seeds = range(5)
    print("| 30 × 30 tanh layer | verdicts | calls, over five seeds |")
    for name, options in {"right": {}, "doubled": {"factor": 2}, "right, in float32": {"dtype": np.float32}}.items():
        reports, calls = zip(*(tanh_layer(seed, **options) for seed in seeds))
        print(f"| {name} | {', '.join({report.outcome for report in reports})} | {min(calls)} to {max(calls)} |")
    print("The doubled gradient is known to be wrong after", [calls_until_known_wrong(seed) for seed in seeds], "calls")

    for name, truncate in (("right", 20), ("truncated after 4 steps", 4)):
        began = time.process_time()
        report = rc.gradcheck(*word_rnn(truncate))
        print(f"\nWord-level RNN, {name}: {time.process_time() - began:.0f} s\n{report}")
