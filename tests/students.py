"""Backward passes as students might write them, apart from the package's own."""

# A trial to a row, as in the starter file.
BY_ROWS = """
import numpy as np

def backward(net, u, trace, target):
    T, B, N = trace.r.shape
    alpha = net.alpha
    grads = {name: np.zeros_like(w) for name, w in net.params.items()}
    dr = dh = np.zeros((B, N))
    for t in reversed(range(T)):
        r_before = trace.r[t - 1] if t else 0 * trace.r[0]
        y_before = trace.y[t - 1] if t else 0 * trace.y[0]
        dy = 2 * (trace.y[t] - target[t]) / target.size + dh @ net.W_fb
        dr = dy @ net.W_out + (1 - alpha) * dr + dh @ net.W
        dh = alpha * dr * trace.gate[t]
        grads["W"] += dh.T @ r_before
        grads["W_in"] += dh.T @ u[t]
        grads["W_fb"] += dh.T @ y_before
        grads["W_out"] += dy.T @ trace.r[t]
    return grads
"""

# One trial at a time, with column vectors and a carry.
BY_TRIALS = """
import numpy as np

def backward(net, u, trace, target):
    T, B, N = trace.r.shape
    a = net.dt_ms / net.tau_ms
    g = {k: np.zeros_like(v) for k, v in net.params.items()}
    for i in range(B):
        r, y, on = trace.r[:, i], trace.y[:, i], trace.gate[:, i]
        carry_r, carry_y = np.zeros(N), 0.0
        for t in range(T - 1, -1, -1):
            e = 2 * (y[t] - target[t, i]) / target.size
            dy = e + carry_y
            g["W_out"] += np.outer(dy, r[t])
            dr = carry_r + net.W_out.T @ dy
            dh = a * dr * on[t]
            g["W_in"] += np.outer(dh, u[t, i])
            g["W"] += np.outer(dh, r[t - 1] * (t > 0))
            g["W_fb"] += np.outer(dh, y[t - 1] * (t > 0))
            carry_r = (1 - a) * dr + net.W.T @ dh
            carry_y = net.W_fb.T @ dh
    return g
"""

# By recursion, with the feedback folded into W. It overwrites its arguments, and returns lists in another order.
RECURSIVE = """
import numpy as np

def backward(net, u, trace, target):
    target -= trace.y
    target *= -2 / target.size
    loop = net.W + net.W_fb @ net.W_out

    def from_step(t):
        if t == len(u):
            return 0, [0 * trace.r[0]]
        later, dh = from_step(t + 1)
        dr = target[t] @ net.W_out + (1 - net.alpha) * later + dh[0] @ loop
        return dr, [np.where(trace.h[t] > 0, net.alpha * dr, 0), *dh]

    dh = np.array(from_step(0)[1])
    pairs = {"W_out": (target + dh[1:] @ net.W_fb, trace.r), "W_fb": (dh[1:-1], trace.y[:-1])}
    pairs.update(W_in=(dh[:-1], u), W=(dh[1:-1], trace.r[:-1]))
    net.W[...] = 0
    return {name: np.einsum("tbi,tbj->ij", *pair).tolist() for name, pair in pairs.items()}
"""

BORROWED = """
{imports}

def backward(net, u, trace, target):
    ours = {module}
    return ours.gradients(net, u, trace, ours.backward(net, trace, 2 * (trace.y - target) / target.size))
"""


def changed(source, right, wrong):
    assert right in source
    return source.replace(right, wrong)
