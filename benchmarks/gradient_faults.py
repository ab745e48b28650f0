"""Ten backward passes in the styles that people write, each with a fault that people make: what does the checker say?

A diagnosis is useful if it has the words listed for its pass, which name the fault or the line that holds it.
"""

import argparse
from dataclasses import dataclass

import numpy as np

import rnncount as rc

T, B, I, N, O = 12, 3, 4, 5, 2


@dataclass(frozen=True)
class Pass:
    """`run(params, faulty)` gives (loss, gradient)."""

    params: dict
    run: object


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(z):
    e = np.exp(z - z.max())
    return e / e.sum()


def weights(rng, **shapes):
    return {name: rng.normal(0, 0.4, shape) for name, shape in shapes.items()}


def zeros_like(params):
    return {name: np.zeros_like(array) for name, array in params.items()}


def characters(rng, fault):
    """Column vectors, one-hot inputs, and a dict of states with the key -1."""
    text = rng.choice(I, 41, p=[0.7, 0.1, 0.1, 0.1])

    def run(p, faulty):
        xs, hs, ps = {}, {-1: np.zeros((N, 1))}, {}
        loss = 0
        for t in range(len(text) - 1):
            xs[t] = np.eye(I)[:, [text[t]]]
            hs[t] = np.tanh(p["Wxh"] @ xs[t] + p["Whh"] @ hs[t - 1] + p["bh"])
            ps[t] = softmax(p["Why"] @ hs[t] + p["by"])
            loss -= np.log(ps[t][text[t + 1], 0])
        d = zeros_like(p)
        dh_next = 0
        for t in reversed(range(len(text) - 1)):
            dy = ps[t] - np.eye(I)[:, [text[t + 1]]]
            d["Why"] += dy @ hs[t].T
            d["by"] += dy
            dh = (p["Why"].T @ dy + dh_next) * (1 - hs[t] ** 2)
            d["Wxh"] += dh @ xs[t].T
            d["Whh"] += dh @ hs[t if faulty and fault == "time step" else t - 1].T
            d["bh"] += dh
            dh_next = p["Whh"].T @ dh
        if faulty and fault == "clip":
            d = {name: np.clip(g, -5, 5) for name, g in d.items()}
        return loss, d

    return Pass(weights(rng, Wxh=(N, I), Whh=(N, N), bh=(N, 1), Why=(I, N), by=(I, 1)), run)


def words(rng):
    """Words pick columns, and each output walks back through time in a loop of its own."""
    vocabulary = 9
    sentence = rng.integers(vocabulary, size=T + 1)

    def run(p, faulty):
        s = np.zeros((T + 1, N))  # s[-1] is the state before the first word
        for t in range(T):
            s[t] = np.tanh(p["U"][:, sentence[t]] + p["W"] @ s[t - 1])
        o = np.array([softmax(p["V"] @ state) for state in s[:T]])
        loss = -np.log(o[np.arange(T), sentence[1:]]).sum()
        o[np.arange(T), sentence[1:]] -= 1
        d = zeros_like(p)
        for t in range(T):
            d["V"] += np.outer(o[t], s[t])
            delta = p["V"].T @ o[t] * (1 - s[t] ** 2)
            for k in reversed(range(max(0, t - 3) if faulty else 0, t + 1)):
                d["W"] += np.outer(delta, s[k - 1])
                d["U"][:, sentence[k]] += delta
                delta = p["W"].T @ delta * (1 - s[k - 1] ** 2)
        return loss, d

    return Pass(weights(rng, U=(N, vocabulary), V=(vocabulary, N), W=(N, N)), run)


def batches(rng, fault):
    """Row vectors, batch first, and a squared error that is averaged over the batch."""
    x = rng.normal(size=(B, T, I))
    target = rng.normal(size=(B, T, O))

    def run(p, faulty):
        slip = fault if faulty else None
        h = np.zeros((B, T + 1, N))
        for t in range(T):
            h[:, t + 1] = np.tanh(x[:, t] @ p["Wx"] + h[:, t] @ p["Wh"] + p["b"])
        error = h[:, 1:] @ p["Wy"] + p["c"] - target
        dy = 2 * error / B
        d = {**zeros_like(p), "Wy": np.einsum("btn,bto->no", h[:, 1:], dy), "c": dy.sum((0, 1))}
        carried = np.zeros((B, N))
        for t in reversed(range(T)):
            da = (dy[:, t] @ p["Wy"].T + (0 if slip == "carry" else carried)) * (1 - h[:, t + 1] ** 2)
            d["Wx"] += x[:, t].T @ da
            d["Wh"] += h[:, t].T @ da
            d["b"] += da.mean(0) if slip == "mean" else da.sum(0)
            carried = da @ (p["Wh"] if slip == "transpose" else p["Wh"].T)
        if slip == "norm":
            norm = np.sqrt(sum(np.sum(g**2) for g in d.values()))
            d = {name: g * min(1, 5 / (norm + 1e-6)) for name, g in d.items()}
        return np.sum(error**2) / B, d

    return Pass(weights(rng, Wx=(I, N), Wh=(N, N), b=N, Wy=(N, O), c=O), run)


def gru(rng):
    """A matrix for each gate, and a list of what each step leaves for the backward pass."""
    x = rng.normal(size=(T, I))
    target = rng.normal(size=(T, O))

    def run(p, faulty):
        h = np.zeros(N)
        tape = []
        for t in range(T):
            z = sigmoid(p["Wz"] @ x[t] + p["Uz"] @ h)
            r = sigmoid(p["Wr"] @ x[t] + p["Ur"] @ h)
            n = np.tanh(p["Wn"] @ x[t] + p["Un"] @ (r * h))
            before, h = h, z * h + (1 - z) * n
            tape.append((x[t], before, z, r, n, h, p["V"] @ h - target[t]))
        d = zeros_like(p)
        dh = 0
        for x_t, before, z, r, n, h, dy in reversed(tape):
            d["V"] += np.outer(dy, h)
            dh = dh + p["V"].T @ dy
            dn = dh * (1 - z) * (1 - n**2)
            dz = dh * (before - n) * z * (1 - z)
            dr = (p["Un"].T @ dn) * before * r * (1 - r)
            for gate, delta, seen in (("z", dz, before), ("r", dr, before), ("n", dn, r * before)):
                d["W" + gate] += np.outer(delta, x_t)
                d["U" + gate] += np.outer(delta, seen)
            dh = (0 if faulty else dh * z) + p["Uz"].T @ dz + p["Ur"].T @ dr + (p["Un"].T @ dn) * r
        return sum(step[-1] @ step[-1] for step in tape) / 2, d

    shapes = {kind + gate: (N, width) for kind, width in (("W", I), ("U", N)) for gate in "zrn"}
    return Pass(weights(rng, **shapes, V=(O, N)), run)


def lstm(rng):
    """One matrix for all four gates, applied to the input and the state side by side."""
    x = rng.normal(size=(T, I))
    target = rng.normal(size=(T, O))

    def run(p, faulty):
        h = c = np.zeros(N)
        tape = []
        for t in range(T):
            z = np.concatenate([x[t], h])
            a = p["W"] @ z + p["b"]
            (i, f, o), g = sigmoid(a[: 3 * N]).reshape(3, N), np.tanh(a[3 * N :])
            c_before, c = c, f * c + i * g
            h = o * np.tanh(c)
            tape.append((z, i, f, o, g, c_before, np.tanh(c), h, p["Wy"] @ h - target[t]))
        d = zeros_like(p)
        dh_next = dc_next = 0
        for z, i, f, o, g, c_before, squashed, h, dy in reversed(tape):
            d["Wy"] += np.outer(dy, h)
            dh = p["Wy"].T @ dy + dh_next
            dc = dh * o * (1 - squashed**2) + dc_next
            gates = [dc * g * i * (1 - i), dc * c_before * f * (1 - f), dh * squashed * o * (1 - o)]
            da = np.concatenate([*gates, dc * i * (1 - g**2)])
            d["W"] += np.outer(da, z)
            d["b"] += da
            dh_next = (p["W"].T @ da)[I:]
            dc_next = dc if faulty else dc * f
        return sum(step[-1] @ step[-1] for step in tape) / 2, d

    return Pass(weights(rng, W=(4 * N, I + N), b=4 * N, Wy=(O, N)), run)


def leaky(rng):
    """A rate network, as neuroscience writes it, with a loss at the last step alone."""
    u = rng.normal(size=(T, I))
    alpha = 0.2

    def run(p, faulty):
        x = [np.zeros(N)]
        for t in range(T):
            x.append((1 - alpha) * x[t] + alpha * (p["J"] @ np.tanh(x[t]) + p["B"] @ u[t]))
        error = p["w"] @ np.tanh(x[T]) - 1
        d = {**zeros_like(p), "w": error * np.tanh(x[T])}
        adjoint = error * p["w"] / np.cosh(x[T]) ** 2
        for t in reversed(range(T)):
            d["J"] += alpha * np.outer(adjoint, np.tanh(x[t]))
            d["B"] += alpha * np.outer(adjoint, u[t])
            adjoint = (1 if faulty else 1 - alpha) * adjoint + alpha * (p["J"].T @ adjoint) / np.cosh(x[t]) ** 2
        return error**2 / 2, d

    return Pass(weights(rng, J=(N, N), B=(N, I), w=N), run)


# Each fault, its backward pass, and the words of a useful diagnosis.
FAULTS = {
    "entries clipped at 5": (lambda rng: characters(rng, "clip"), "clipped at ±5"),
    "norm clipped at 5": (lambda rng: batches(rng, "norm"), "norm of 5"),
    "a mean over the batch in the bias alone": (lambda rng: batches(rng, "mean"), "factor differs between arrays"),
    "h[t] for h[t − 1] in the sum for W": (lambda rng: characters(rng, "time step"), "what only Whh uses"),
    "truncated after 3 steps": (words, "Is the backward pass truncated?"),
    "the adjoint never carried back": (lambda rng: batches(rng, "carry"), "Is the adjoint never carried back"),
    "W for Wᵀ in the recurrence": (lambda rng: batches(rng, "transpose"), "has Wh for its transpose"),
    "the leak left out of the adjoint": (leaky, "goes straight back in time"),
    "a GRU's direct path left out": (gru, "goes straight back in time"),
    "an LSTM's forget gate left out of dc": (lstm, "goes straight back in time"),
}


def check(backward, faulty, as_function):
    """With the gradient as a function, or only as its arrays at this one point."""
    if as_function:
        return rc.gradcheck(lambda p: backward.run(p, faulty), backward.params)
    return rc.gradcheck(lambda p: backward.run(p, False)[0], backward.params, backward.run(backward.params, faulty)[1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4], help="of the weights and the data")
    parser.add_argument("--show", action="store_true", help="print each diagnosis")
    args = parser.parse_args()
    print(f"Of {len(args.seeds)} seeds:")
    print("| fault | passes when mended | found wrong | useful, given a function | useful, given arrays |")
    for name, (make, useful) in FAULTS.items():
        counts = np.zeros(4, int)
        for seed in args.seeds:
            backward = make(np.random.default_rng(seed))
            reports = [check(backward, True, as_function) for as_function in (True, False)]
            found = all(report.outcome == "wrong" for report in reports)
            counts += [check(backward, False, True).ok, found, *(useful in str(report) for report in reports)]
            if args.show:
                print(*reports, sep="\n", end="\n\n")
        print(f"| {name} | {' | '.join(map(str, counts))} |", flush=True)
