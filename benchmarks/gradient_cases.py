"""Functions of one array with gradients derived by hand, and errors to plant in them, for gradient_checkers.py."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

# Rounding hides these functions' changes, wholly or nearly, from any finite difference.
BEYOND_FLOAT64 = {"offset of 1e16", "softmax, margin 50", "softmax, margin 30", "log-sum-exp, margin 30"}


@dataclass(frozen=True)
class Case:
    name: str
    f: Callable[[np.ndarray], float]
    x: np.ndarray
    gradient: np.ndarray


def case(name, f, gradient, x):
    x = np.array(x, float)
    return Case(name, f, x, np.array(gradient(x), float))


def summed(name, f, slope, x):
    return case(name, lambda x: np.sum(f(x)), slope, x)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def relu(x):
    return np.maximum(x, 0)


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def log_sum_exp(z):
    return z.max() + np.log(np.exp(z - z.max()).sum())


def softmax_slope(z):
    return softmax(z) - np.eye(len(z))[0]


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def rosenbrock_slope(x):
    valley = x[1:] - x[:-1] ** 2
    return np.append(-400 * x[:-1] * valley - 2 * (1 - x[:-1]), 0) + np.append(0, 200 * valley)


def least_squares(name, A, b, x):
    return case(name, lambda x: np.sum((A @ x - b) ** 2), lambda x: 2 * A.T @ (A @ x - b), x)


def recurrent(name, activation, slope, inputs, W):
    def states(W):
        r = [np.zeros(len(W))]
        for u in inputs:
            r.append(activation(W @ r[-1] + u))
        return r

    def gradient(W):
        r = states(W)
        dL_dW = np.zeros_like(W)
        dL_dr = 2 * r[-1]
        for t in reversed(range(len(inputs))):
            dL_dh = dL_dr * slope(r[t + 1])
            dL_dW += np.outer(dL_dh, r[t])
            dL_dr = W.T @ dL_dh
        return dL_dW

    return case(name, lambda W: np.sum(states(W)[-1] ** 2), gradient, W)


def elementwise(rng) -> Iterator[Case]:
    x = rng.normal(size=(3, 4))
    positive = rng.uniform(0.2, 3, 10)
    yield summed("square", np.square, lambda x: 2 * x, x)
    yield summed("cube", lambda x: x**3, lambda x: 3 * x**2, x)
    yield summed("sine", np.sin, np.cos, x)
    yield summed("exponential", np.exp, np.exp, x)
    yield summed("tanh", np.tanh, lambda x: 1 - np.tanh(x) ** 2, x)
    yield summed("sigmoid", sigmoid, lambda x: sigmoid(x) * sigmoid(-x), x)
    yield summed("softplus", lambda x: np.logaddexp(0, x), sigmoid, x)
    yield summed("swish", lambda x: x * sigmoid(x), lambda x: sigmoid(x) * (1 + x * sigmoid(-x)), x)
    yield summed("ELU", lambda x: np.where(x > 0, x, np.expm1(x)), lambda x: np.exp(np.minimum(x, 0)), x)
    yield summed("ReLU", relu, lambda x: x > 0, x + 0.5)
    yield summed("Huber", lambda x: np.where(abs(x) < 1, x**2 / 2, abs(x) - 0.5), lambda x: np.clip(x, -1, 1), x)
    yield summed("arctangent", np.arctan, lambda x: 1 / (1 + x**2), x)
    yield summed("Gaussian", lambda x: np.exp(-(x**2)), lambda x: -2 * x * np.exp(-(x**2)), x)
    yield summed("logarithm", np.log, np.reciprocal, positive)
    yield summed("square root", np.sqrt, lambda x: 0.5 / np.sqrt(x), positive)
    yield summed("entropy", lambda p: -p * np.log(p), lambda p: -np.log(p) - 1, positive / positive.sum())


def algebra(rng) -> Iterator[Case]:
    v = rng.normal(size=5)
    A = rng.normal(size=(5, 5))
    M = A + 5 * np.eye(5)
    inv = np.linalg.inv

    def top_singular_slope(M):
        U, _, Vt = np.linalg.svd(M)
        return np.outer(U[:, 0], Vt[0])

    yield case("quadratic form", lambda x: x @ A @ x, lambda x: (A + A.T) @ x, v)
    yield case("norm", np.linalg.norm, lambda x: x / np.linalg.norm(x), v)
    yield case("product", np.prod, lambda x: np.prod(x) / x, v)
    yield case("variance", np.var, lambda x: 2 * (x - x.mean()) / x.size, v)
    yield case("log-sum-exp", log_sum_exp, softmax, v)
    yield case("running sum", lambda x: np.sin(x.cumsum()).sum(), lambda x: np.cos(x.cumsum())[::-1].cumsum()[::-1], v)
    yield case("Rosenbrock", rosenbrock, rosenbrock_slope, v)
    yield case("log-determinant", lambda M: np.linalg.slogdet(M)[1], lambda M: inv(M).T, M)
    yield case("trace of an inverse", lambda M: np.trace(inv(M)), lambda M: -(inv(M) @ inv(M)).T, M)
    yield case("trace of a cube", lambda M: np.trace(M @ M @ M), lambda M: 3 * (M @ M).T, A)
    yield case("linear solve", lambda M: np.linalg.solve(M, v).sum(), lambda M: -np.outer(inv(M).sum(0), inv(M) @ v), M)
    yield case("spectral norm", lambda M: np.linalg.norm(M, 2), top_singular_slope, A)


def models(rng) -> Iterator[Case]:
    X = rng.normal(size=(12, 4))
    y = rng.choice([-1.0, 1.0], 12)
    labels = np.eye(3)[rng.integers(3, size=12)]
    w = rng.normal(size=4)
    W = rng.normal(size=(4, 3))
    inputs = rng.normal(size=(10, 5))
    wide = rng.normal(size=(16, 30)) / 5

    yield least_squares("least squares", X, y, w)
    yield case("logistic", lambda w: np.logaddexp(0, -y * (X @ w)).sum(), lambda w: -(y * sigmoid(-y * (X @ w))) @ X, w)
    yield case("hinge", lambda w: relu(1 - y * (X @ w)).sum(), lambda w: -(y * (y * (X @ w) < 1)) @ X, w)
    yield case("Poisson", lambda w: np.sum(np.exp(X @ w) - 2 * X @ w), lambda w: (np.exp(X @ w) - 2) @ X, w / 2)
    yield case(
        "softmax layer",
        lambda W: -np.sum(labels * np.log(softmax(X @ W))),
        lambda W: X.T @ (softmax(X @ W) - labels),
        W,
    )
    yield case("ReLU layer", lambda W: np.sum(relu(X @ W) ** 2), lambda W: 2 * X.T @ relu(X @ W), W)
    yield case(
        "wide tanh layer",
        lambda W: np.tanh(wide @ W).sum(),
        lambda W: wide.T @ np.cosh(wide @ W) ** -2,
        rng.normal(size=(30, 10)),
    )
    yield recurrent("tanh RNN", np.tanh, lambda r: 1 - r**2, inputs, rng.normal(size=(5, 5)) / 2)
    yield recurrent("ReLU RNN", relu, lambda r: r > 0, inputs + 0.5, rng.normal(size=(5, 5)) / 3)


def scales(rng) -> Iterator[Case]:
    x = rng.normal(size=6)
    weights = np.logspace(-4, 4, 6)
    yield summed("loss of 1e-20", lambda x: 1e-20 * np.sin(x), lambda x: 1e-20 * np.cos(x), x)
    yield summed("loss of 1e20", lambda x: 1e20 * np.sin(x), lambda x: 1e20 * np.cos(x), x)
    yield summed("parameters of 1e-9", lambda x: np.sin(1e9 * x), lambda x: 1e9 * np.cos(1e9 * x), 1e-9 * x)
    yield summed("parameters of 1e9", np.square, lambda x: 2 * x, 1e9 * x)
    yield summed("weights from 1e-4 to 1e4", lambda x: weights * x**2, lambda x: 2 * weights * x, x)
    yield summed("sine at 1e10", np.sin, np.cos, 1e10 + x)
    yield summed("x + sin x at 1e10", lambda x: x + np.sin(x), lambda x: 1 + np.cos(x), 1e10 + x)
    yield summed("sin 10,000x", lambda x: np.sin(1e4 * x), lambda x: 1e4 * np.cos(1e4 * x), x)
    yield summed("exponential at 300", np.exp, np.exp, 300 + x)
    yield summed("logarithm at 1e-7", np.log, np.reciprocal, [1e-7, 0.5, 0.5])
    yield summed("logarithm at 1e-12", np.log, np.reciprocal, [1e-12, 0.5, 0.5])
    yield case("math.log at 1e-9", lambda x: sum(map(math.log, x)), np.reciprocal, [1e-9, 1])
    yield case("math.log at 1e-170", lambda x: sum(map(math.log, x)), np.reciprocal, [1e-170, 1])
    yield summed("arcsine at 1 - 1e-8", np.arcsin, lambda x: ((1 - x) * (1 + x)) ** -0.5, [1 - 1e-8, 0.3, -0.5])
    yield summed("(x - 1)² at 1e-12", lambda x: (x - 1) ** 2, lambda x: 2 * (x - 1), [1e-12, 3e-12])


def cancellation(rng) -> Iterator[Case]:
    x = rng.uniform(-1.2, 1.2, 6)
    margin = [30.0, 0.0, -1.0]
    yield case("offset of 1e6", lambda x: 1e6 + np.sin(x).sum(), np.cos, x)
    yield case("offset of 1e11", lambda x: 1e11 + np.sin(x).sum(), np.cos, x)
    yield case("offset of 1e11, taken off", lambda x: (1e11 + np.sin(x).sum()) - 1e11, np.cos, x)
    yield case("offset of 1e16", lambda x: 1e16 + np.sin(x).sum(), np.cos, x)
    yield case("variance by moments", lambda x: np.mean(x**2) - x.mean() ** 2, lambda x: (x - x.mean()) / 3, 1e4 + x)
    yield case("softmax, margin 30", lambda z: -np.log(softmax(z)[0]), softmax_slope, margin)
    yield case("log-sum-exp, margin 30", lambda z: log_sum_exp(z) - z[0], softmax_slope, margin)
    yield case("softmax, margin 50", lambda z: -np.log(softmax(z)[0]), softmax_slope, [50.0, 0.0, -1.0])
    yield case("masked logits", lambda z: -np.log(softmax(z)[0]), softmax_slope, [0.3, -np.inf, 1.2, -0.4])
    yield case("logits masked by -1e9", lambda z: -np.log(softmax(z)[0]), softmax_slope, [0.3, -1e9, 1.2, -0.4])
    yield summed("saturated tanh", np.tanh, lambda x: 1 - np.tanh(x) ** 2, [0.5, 8, -12, 25])
    yield case("computed in float32", lambda x: np.sin(x.astype(np.float32)).sum(), np.cos, x)


def minima(rng) -> Iterator[Case]:
    A = rng.normal(size=(20, 4))
    b = rng.normal(size=20)
    w = rng.normal(size=4)
    yield case("Rosenbrock at ones", rosenbrock, rosenbrock_slope, np.ones(5))
    yield case("Rosenbrock near ones", rosenbrock, rosenbrock_slope, 1 + 1e-7 * w)
    yield least_squares("least squares, solved", A, b, np.linalg.lstsq(A, b, rcond=None)[0])
    yield least_squares("exact fit", A, A @ w, w)
    yield least_squares("exact fit, solved", A, A @ w, np.linalg.lstsq(A, A @ w, rcond=None)[0])
    yield summed("x⁴ at zero", lambda x: x**4, lambda x: 4 * x**3, np.zeros(3))
    yield summed("cosine at π", np.cos, lambda x: -np.sin(x), np.full(3, np.pi))


def kinks(rng) -> Iterator[Case]:
    x = rng.normal(size=(20, 20))
    c = rng.normal(size=x.shape)
    x.flat[rng.choice(x.size, 5, replace=False)] = 0
    yield summed("ReLU with exact zeros", lambda x: c * relu(x), lambda x: c * (x > 0), x)
    yield summed("ReLU beside its kink", relu, lambda x: x > 0, [1e-9, -1e-9, 1, 2, -1])
    yield summed("|x| with a zero", np.abs, np.sign, [0, 1, -2, 3])
    yield summed("clip at a bound", lambda x: np.clip(x, -1, 1), lambda x: abs(x) < 1, [1, 0.2, -0.7, 3, 0.5])
    yield summed("ReLU² at zero", lambda x: relu(x) ** 2, lambda x: 2 * relu(x), [0, 1, -1, 2])
    yield summed("smoothed |x|", lambda x: np.hypot(x, 1e-8), lambda x: x / np.hypot(x, 1e-8), [1e-8, -3e-8, 1])
    yield case("maximum, nearly tied", np.max, lambda x: x == x.max(), [1, 1 - 1e-9, 0.5])


def ordinary(seed: int) -> list[Case]:
    rng = np.random.default_rng(seed)
    return [*elementwise(rng), *algebra(rng), *models(rng)]


def awkward(seed: int) -> list[Case]:
    rng = np.random.default_rng(seed)
    return [*scales(rng), *cancellation(rng), *minima(rng), *kinks(rng)]


def planted(case: Case) -> dict[str, np.ndarray]:
    """Wrong gradients. At a minimum, where scaling changes nothing, they are small slopes that should not be there."""
    g = case.gradient
    if case.name in {minimum.name for minimum in minima(np.random.default_rng(0))} and np.abs(g).max() < 1e-10:
        return {f"{size:g} added": g + size for size in (1, 1e-3, 1e-6)}

    largest = np.abs(g).argmax()
    one_off = g.copy()
    one_off.flat[largest] *= 1.02
    one_flipped = g.copy()
    one_flipped.flat[largest] *= -1
    last_missing = g.copy()
    last_missing[-1] = 0
    errors = {
        "doubled": 2 * g,
        "zeros": 0 * g,
        "one entry 2% off": one_off,
        "one sign flipped": one_flipped,
        "shifted": np.roll(g, 1, axis=0),
        "last row missing": last_missing,
    }
    # A shift of equal entries is no error, and nor is a zero in place of a slope below the gradient's own rounding.
    harmless = 1e-3 * np.abs(g) + 1e-15 * np.abs(g).max()
    return {name: wrong for name, wrong in errors.items() if np.any(np.abs(wrong - g) > harmless)}
