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


LSTM_STEP = """
import numpy as np
import rnncount as rc

def lstm_step(p, h_before, c_before, u):
    a = (p["W"] @ h_before.T + p["W_in"] @ u.T).T + p["b"]
    i, f, _, o = np.hsplit(1 / (1 + np.exp(-a)), 4)
    g = np.tanh(np.hsplit(a, 4)[2])
    c = i * g + c_before * f
    return i, f, g, o, c, np.tanh(c) * o
"""
LSTM = (
    LSTM_STEP
    + """
class LSTM(rc.Cell):
    def __init__(self, N):
        self.n_out, self.n_state = N, 2 * N

    def init(self, rng, n_inputs):
        N = self.n_out
        return {"W": rng.normal(size=(4 * N, N)), "W_in": rng.normal(size=(4 * N, n_inputs)), "b": np.zeros(4 * N)}

    def step(self, p, state, u, xi):
        N = self.n_out
        old_h, old_c = state[:, :N], state[:, N:]
        i, f, g, o, c, h = lstm_step(p, old_h, old_c, u)

        def back(d_state, d_out, grads):
            dh = d_out + d_state[:, :N]
            dc = dh * o / np.cosh(c) ** 2 + d_state[:, N:]
            da = np.hstack([dc * g * (i - i * i), dc * old_c * (f - f * f), dc * i * (1 - g * g), dh * h * (1 - o)])
            grads["W"] += np.einsum("bi,bj->ij", da, old_h)
            grads["W_in"] += (u.T @ da).T
            grads["b"] += sum(da)
            return np.hstack([da.dot(p["W"]), f * dc]), da.dot(p["W_in"])

        return np.hstack([h, c]), h, back
"""
)

# The notebooks' exercises, not spelt as in the course: by notebook and function, a right answer, and then slips.
# A slip is what is right, what stands in its place, and a part of the hint that must name it.
EXERCISES = {
    (1, "forward"): (
        """
def forward(params, u):
    rates = [np.zeros((u.shape[1], len(params["W"])))]
    for now in u:
        rates.append(np.tanh((params["W"] @ rates[-1].T).T + now.dot(params["W_in"].T)))
    return np.array(rates[1:]), np.einsum("on,tbn->tbo", params["W_out"], rates[1:])
""",
        ("np.tanh", "", "tanh is missing"),
        ('["W"] @', '["W"].T @', "W is not transposed"),
        ('out"], rates[1:]', 'out"], rates[:-1]', "readout reads the rates of the step before"),
        ("rates[-1]", "rates[0]", "step before do not reach h"),
        ('now.dot(params["W_in"].T)', 'now @ params["W_in"]', "W_in is not transposed"),
    ),
    (1, "squared_error"): (
        """
def squared_error(y, target):
    n = np.prod(y.shape)
    return np.square(target - y).sum() / n, (y - target) * 2 / n
""",
        ("* 2 / n", "* 2 / len(y)", "only some of T, B and O"),
        ("* 2", "", "lacks the factor 2"),
        ("(y - target)", "(target - y)", "wrong sign"),
        (".sum() / n", ".sum()", "The loss is a sum"),
    ),
    (1, "finite_differences"): (
        """
def finite_differences(loss_of, params, step=1e-5):
    grads = {name: 0 * array for name, array in params.items()}
    for name, array in params.items():
        for index in np.ndindex(array.shape):
            array[index] += step
            up = loss_of(params)
            array[index] -= 2 * step
            down = loss_of(params)
            array[index] += step  # back
            grads[name][index] = (up - down) / (2*step)
    return grads
""",
        ("(2*step)", "2*step", "Put brackets round 2 * step"),
        ("(2*step)", "step", "2 * step apart"),
        ("array[index] += step  # back", "", "not put back"),
        ("up - down", "down - up", "sign is wrong"),
        ("(up - down)", "up - down", "subtraction needs brackets"),
    ),
    (1, "orders"): (
        "def orders():\n    return [1.0, 2.0]",
        ("1.0, 2.0", "2, 1", "swapped"),
        ("1.0, 2.0", "-1, -1", "left arm"),
        ("2.0", "1", "not equal"),
    ),
    (1, "backward"): (
        """
def backward(params, u, r, dL_dy):
    grads = {name: 0 * array for name, array in params.items()}
    grads["W_out"] = np.einsum("tbo,tbn->on", dL_dy, r)
    dL_dh = 0 * r[0]
    for t in range(len(u) - 1, -1, -1):
        dL_dh = (1 - r[t] * r[t]) * (dL_dh @ params["W"] + dL_dy[t].dot(params["W_out"]))
        grads["W_in"] += np.einsum("bn,bi->ni", dL_dh, u[t])
        if t > 0:
            grads["W"] += np.einsum("bi,bj->ij", dL_dh, r[t - 1])
    return grads
""",
        ('@ params["W"]', '@ params["W"].T', "W is transposed on the way back"),
        ("->ij", "->ji", "gradient of W is transposed"),
        ("r[t] * r[t]", "r[t]", "square missing"),
        ("r[t] * r[t]", "np.tanh(r[t]) ** 2", "tanh is taken twice"),
        ("(1 - r[t] * r[t]) * ", "", "slope of tanh is missing"),
        ("if t > 0", "if True", "wraps round"),
        ('"W_in"] +=', '"W_in"] =', "add each with +="),
        ('dL_dh @ params["W"] + ', "", "Nothing comes back through W"),
    ),
    (2, "euler_step"): (
        """
def euler_step(net, r, y, u):
    h = (net.W @ r.T + net.W_in @ u.T + net.W_fb @ y.T).T
    new = r + net.alpha * (h.clip(0) - r)
    return h, new, new.dot(net.W_out.T)
""",
        ("net.W @", "net.W.T @", "W is not transposed"),
        (" + net.W_fb @ y.T", "", "feedback is missing"),
        ("net.alpha", "(1 - net.alpha)", "alpha and 1 - alpha are swapped"),
        ("net.alpha * (h.clip(0) - r)", "h.clip(0) - net.alpha * r", "alpha is missing"),
        ("net.alpha", "0.3", "Read it from net.alpha"),
        ("net.alpha", "0.1", "Read it from net.alpha"),
        (".clip(0)", "", "ReLU is missing"),
        ("new.dot", "r.dot", "reads the old rates"),
    ),
    (2, "backward"): (
        BY_ROWS,
        ("dh @ net.W\n", "dh @ net.W.T\n", "W not transposed"),
        ("(1 - alpha) * dr + ", "", "leak dropped"),
        ("alpha * dr * trace", "dr * trace", "dt/tau missing"),
        ("trace.gate[t]", "(1 - trace.r[t] ** 2)", "slope of tanh"),
        ("return grads", "return {k: g.T for k, g in grads.items()}", "it is transposed"),
    ),
    (2, "adam_step"): (
        """
def adam_step(w, g, m, v, t, learning_rate, beta1=0.9, beta2=0.999, epsilon=1e-8):
    m += (1 - beta1) * (g - m)
    v += (1 - beta2) * (g * g - v)
    w -= learning_rate / (1 - beta1**t) * m / (epsilon + (v / (1 - beta2**t)) ** 0.5)
    return w, m, v
""",
        ("(epsilon + (v / (1 - beta2**t))", "((epsilon + v / (1 - beta2**t))", "after the square root"),
        ("**t", "", "lacks the power t"),
        (" / (1 - beta1**t)", "", "m without its correction"),
        ("w -=", "w +=", "uphill"),
        ("epsilon + ", "", "epsilon is missing"),
    ),
    (2, "project"): (
        """
def project(params, n_excitatory):
    for name in ("W_in", "W_fb"):
        params[name] = np.maximum(params[name], 0)
    for name in ("W", "W_out"):
        w = params[name]
        w[:, :n_excitatory] = np.maximum(w[:, :n_excitatory], 0)
        w[:, n_excitatory:] = np.minimum(w[:, n_excitatory:], 0)
    return params
""",
        ("w = params[name]", 'w = params[name].T if name == "W" else params[name]', "belongs to the column"),
        ('"W", "W_out"', '"W",', "W_out is left as it was"),
        ('"W_in", "W_fb"', '"W_in",', "W_fb is left as it was"),
        ("[:, n_excitatory:] = np.minimum(w[:, n_excitatory:], 0)", "[0, 0] += 0", "excitatory neurons"),
    ),
    (3, "with_radius"): (
        "def with_radius(W, radius):\n    return radius / max(abs(np.linalg.eig(W)[0])) * W",
        ("max(abs(np.linalg.eig(W)[0]))", "np.linalg.svd(W)[1][0]", "a norm of W"),
        ("max(abs(", "np.max((", "largest absolute value"),
        ("radius / ", "1 / ", "not multiplied by `radius`"),
    ),
    (3, "sizes_by_lag"): (
        """
def sizes_by_lag(W, slopes, dL_dr_last):
    adjoints = [dL_dr_last]
    for t in reversed(range(len(slopes))):
        adjoints.append(W.T @ (slopes[t] * adjoints[-1]))
    return np.sqrt(np.square(adjoints[:-1]).sum(axis=1))
""",
        ("W.T @", "W @", "applies its transpose"),
        ("W.T @ (slopes[t] * ", "slopes[t] * (W.T @ ", "slopes come after the matrix"),
        ("slopes[t] * ", "", "slopes are missing"),
        ("slopes[t]", "slopes[t - 1]", "off by one step"),
        ("reversed", "list", "from first to last"),
        ("[:-1]", "[1:]", "taken after each step"),
    ),
    (3, "clip"): (
        """
def clip(grads, limit):
    length = np.linalg.norm(np.concatenate([g.ravel() for g in grads.values()]))
    if length <= limit:
        return grads
    return {name: g / length * limit for name, g in grads.items()}
""",
        ("g / length * limit", "np.clip(g, -limit, limit)", "Each entry is clipped alone"),
        ("length <= limit", "False", "short gradient is stretched"),
        (" * limit for", " for", "length of 1"),
        ("values()]))", "values()])) ** 2", "square root is missing"),
    ),
    (3, "step_back"): (
        """
def step_back(W, r_before, z, c, dL_dr):
    dL_dc = dL_dr - z * dL_dr
    dL_dz = dL_dr * r_before - dL_dr * c
    dL_dh = dL_dc * (1 - c * c)
    return z * dL_dr + (W.T @ dL_dh.T).T, dL_dh, (z - z * z) * dL_dz
""",
        ("W.T @", "W @", "W is transposed"),
        (" * (1 - c * c)", "", "slope of tanh is missing"),
        ("c * c", "np.tanh(c) ** 2", "tanh is taken twice"),
        (" - dL_dr * c", "", "z stands twice"),
        ("z * dL_dr + ", "", "memory path is missing"),
    ),
    (4, "truncated"): (
        """
def truncated(trial, window):
    zero = np.zeros(trial.N)
    total = 0
    for start in range(0, trial.T, window):
        r = trial.forward(0, start, zero) if start else zero
        total += trial.backward(start, min(start + window, trial.T), r, zero)[0]
    return total
""",
        ("if start", "if False", "Every window starts from rates of zero"),
        ("(0, start, zero) if start", "(0, start + window, zero) if True", "rates after the window"),
        ("total +=", "total =", "last window's share"),
        ("min(start + window, trial.T)", "window", "not a length"),
    ),
    (4, "checkpointed"): (
        """
def checkpointed(trial, length):
    r = later = np.zeros(trial.N)
    saved = []
    for start in range(0, trial.T, length):
        saved.append((start, r))
        r = trial.forward(start, start + length, r)
    total = 0
    for start, r in saved[::-1]:
        share, later = trial.backward(start, start + length, r, later)
        total = total + share
    return total
""",
        ("share, later", "share, _", "which is truncation"),
        ("[::-1]", "", "go in reverse"),
        ("(start, r))", "(start, trial.forward(start, start + length, r)))", "rates at its end"),
        ("    saved = []", "    saved = []\n    length = trial.T", "your longest stretch had 12"),
    ),
    (4, "rtrl"): (
        """
def rtrl(trial):
    gradient = 0
    a = trial.alpha
    P = np.zeros([trial.N] * 3)
    for r_before, slope, error in trial.steps():
        dh = np.tensordot(trial.W, P, 1) + np.eye(trial.N)[:, :, None] * r_before
        P = P - a * P + a * (dh.T * slope).T
        gradient += np.tensordot(error, P, 1)
    return gradient
""",
        ("trial.W", "trial.W.T", "W is transposed"),
        ("+ a * ", "+ ", "alpha is missing"),
        ("(dh.T * slope).T", "dh", "slope of tanh is missing"),
        ("(dh.T * slope).T", "dh * slope", "wrong axis of P"),
        ("np.eye(trial.N)[:, :, None] * ", "", "reaches every neuron"),
        ("P - a * P + ", "", "leak is missing"),
    ),
    (4, "local"): (
        """
def local(trial):
    total = e = 0
    for r_before, slope, error in trial.steps():
        e = e * (1 - trial.alpha) + slope[:, None] * r_before * trial.alpha
        total = total + np.diag(error) @ e
    return total
""",
        ("slope[:, None] * r_before", "slope * r_before[:, None]", "trace is transposed"),
        (" * trial.alpha", "", "alpha is missing"),
        ("slope[:, None]", "np.ones((trial.N, 1))", "slope of tanh is missing"),
        ("np.diag(error) @ e", "error * e", "runs along the columns"),
        ("e * (1 - trial.alpha) + ", "", "leak is missing"),
    ),
    (5, "lstm_step"): (
        LSTM_STEP,
        ("np.tanh(c) * o", "c * o", "tanh is missing between c and h"),
        ("i, f, _, o", "f, i, _, o", "another order"),
        (' + p["b"]', "", "bias b is missing"),
        ("np.tanh(np.hsplit(a, 4)[2])", "_", "goes through a sigmoid"),
    ),
    (5, "LSTM"): (
        LSTM,
        (" + d_state[:, N:]", "", "c feeds the next memory"),
        ("d_out + ", "", "lacks d_out"),
        (" / np.cosh(c) ** 2", "", "slope of tanh is missing"),
        ("dc * old_c", "dc * c", "reads the new memory"),
        ("f * dc]", "dc]", "forget gate is missing"),
        ('"b"] +=', '"b"] =', "add each with +="),
        ("(f - f * f)", "(f + f * f)", "share of W for a_f is"),
        ("dh = d_out + ", "dh = d_out\n            dh += ", "changes d_out in place"),
        ('            grads["W"]', '            da = da.clip(-50, 50)\n            grads["W"]', "something is clipped"),
    ),
    (5, "learn"): (
        """
import rnncount as rc

def learn(net, streams, window, learning_rate):
    adam = rc.Adam(net.params)
    state = None
    for k in range(len(streams) // window - 1):
        u, target = streams[:-1][k * window :][:window], streams[1:][k * window :][:window]
        loss, grads, state = rc.loss_and_gradients(net, u, target, r0=state, loss="cross_entropy", return_state=True)
        adam.step(grads, learning_rate, max_norm=1.0)
        yield loss
""",
        ("grads, state =", "grads, _ =", "state is not carried over"),
        ("streams[1:]", "streams", "target is the input itself"),
        (", max_norm=1.0", "", "not clipped"),
        ("adam.step(", "dict(grads) or adam.step(", "weights never change"),
    ),
    (5, "probabilities"): (
        """
def probabilities(y, temperature):
    z = y / temperature
    return np.exp(z - np.logaddexp.reduce(z))
""",
        ("y / ", "y * ", "multiplied by the temperature"),
        ("np.exp(z - np.logaddexp.reduce(z))", "np.exp(z) / np.exp(z).sum()", "exp overflows"),
        ("np.logaddexp.reduce(z)", "z.max()", "not divided by their sum"),
    ),
}
