"""A cell as a user would write it."""

import numpy as np

import rnncount as rc


class Adapting(rc.Cell):
    def __init__(self, N, alpha=0.2):
        self.n_out, self.n_state, self.n_noise, self.alpha = N, 2 * N, N, alpha

    def init(self, rng, n_inputs):
        N = self.n_out
        W, W_in = rng.normal(0, N**-0.5, (N, N)), rng.normal(size=(N, n_inputs))
        return {"W": W, "W_in": W_in, "b": np.zeros(N), "gain": np.full(N, 0.5)}

    def bounds(self, p):
        return {"gain": (0, np.inf)}

    def step(self, p, state, u, xi):
        r, a = np.split(state, 2, axis=1)
        f = np.tanh(r @ p["W"].T + u @ p["W_in"].T + p["b"] - p["gain"] * a + 0.1 * xi)
        new_r = (1 - self.alpha) * r + self.alpha * f
        new_a = 0.9 * a + 0.1 * r

        def back(d_state, d_out, grads):
            d_r, d_a = np.split(d_state, 2, axis=1)
            d_r = d_r + d_out
            d_h = self.alpha * d_r * (1 - f**2)
            grads["W"] += d_h.T @ r
            grads["W_in"] += d_h.T @ u
            grads["b"] += d_h.sum(axis=0)
            grads["gain"] -= (d_h * a).sum(axis=0)
            d_r_before = (1 - self.alpha) * d_r + d_h @ p["W"] + 0.1 * d_a
            d_a_before = 0.9 * d_a - p["gain"] * d_h
            return np.hstack([d_r_before, d_a_before]), d_h @ p["W_in"]

        return np.hstack([new_r, new_a]), new_r, back
