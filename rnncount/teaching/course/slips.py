"""The slips that the checks can name. This file quotes the solutions, so it is for instructors.

Each entry is what the student is told, and then each form of the slip: {a part of the solution: what stands there
instead}. `checking.py` runs these wrong solutions, so students need not spell anything as they are spelt here.
"""

from itertools import product
from typing import Any, NamedTuple

Slips = dict[Any, list[dict[str, str]]]


class Mistake(NamedTuple):
    """A classic slip in the backward pass of notebook 2."""

    name: str
    hint: str


_ADD = "Every step has a share in the gradient, so add each with += where = would overwrite the one before."
_BACK = "W is transposed on the way back. The forward pass multiplies a row by W.T, so the way back multiplies by W."


def _not_transposed(spelling: str, *names: str) -> Slips:
    """`spelling` is how the solution spells a matrix, with {} for its name."""
    rows = "Each trial is a row, so M·x is written x @ M.T."
    return {f"{M} is not transposed. {rows}": [{spelling.format(M) + ".T": spelling.format(M)}] for M in names}


def _share_transposed(name: str, adjoint: str, read: str) -> Slips:
    advice = f"Its rows belong to what {name} feeds, so the adjoint comes first in the product."
    return {f"The gradient of {name} is transposed. {advice}": [{f"{adjoint}.T @ {read}": f"{read}.T @ {adjoint}"}]}


def _slope_of_tanh(out: str, of: str) -> Slips:
    """The solution has (1 - out ** 2), where `out` is the tanh of `of`."""
    slope = f"(1 - {out} ** 2)" if out[1:] else f"(1 - {out}**2)"
    rule = f"The slope of tanh at {of} is 1 - tanh({of})**2"
    return {
        f"The slope of tanh is missing on the way back to {of}. {rule}.": [{slope: "1"}],
        f"The slope of tanh has its square missing or in the wrong place. {rule}.": [
            {slope: f"(1 - {out}) ** {power}"} for power in (1, 2)
        ],
        f"tanh is taken twice. {rule}, and {out} is tanh({of}) already.": [{slope: f"(1 - np.tanh({out}) ** 2)"}],
        f"That is the slope of the sigmoid. {rule}.": [{slope: f"{out} * (1 - {out})"}],
    }


def _euler_step(alpha: str, new: str) -> Slips:
    """The solution has (1 - alpha) * old + alpha * new."""
    return {
        "The leak is missing: a share 1 - alpha of the old value is kept.": [{f"(1 - {alpha})": "0"}],
        "The old value does not decay: the leak keeps only a share 1 - alpha of it.": [{f"(1 - {alpha})": "1"}],
        f"alpha is missing from the new part: {new} enters the rates times alpha.": [{f"+ {alpha} * ": "+ "}],
        "alpha and 1 - alpha are swapped. alpha is the share that is new.": [{alpha: f"(1 - {alpha})"}],
    }


# Notebook 1

FORWARD: Slips = {
    "tanh is missing: the rates are tanh(h), not h itself.": [{"np.tanh(h)": "h"}],
    "tanh goes round one term of h alone. Add both terms first, and take tanh of the sum.": [
        {"np.tanh(h)": 'np.tanh(r_before @ params["W"].T) + u[t] @ params["W_in"].T'},
        {"np.tanh(h)": 'r_before @ params["W"].T + np.tanh(u[t] @ params["W_in"].T)'},
    ],
    **_not_transposed('"{}"]', "W", "W_in", "W_out"),
    "The rates of the step before do not reach h. They are in r_before; r[t] is still zero at that point.": [
        {'r_before @ params["W"].T + ': ""}
    ],
    "The input does not reach h: the term with W_in is missing.": [{' + u[t] @ params["W_in"].T': ""}],
    "h reads the input of the step before. It should read u[t].": [{"u[t]": "u[t - 1]"}],
    "The readout reads the rates of the step before. It should read the new rates, r[t].": [
        {"y[t] = r[t]": "y[t] = r_before"}
    ],
    "The readout reads h. It should read the rates, after tanh.": [{"y[t] = r[t]": "y[t] = h"}],
    "The readout goes through tanh, but it is linear.": [{"return r, y": "return r, np.tanh(y)"}],
}
SQUARED_ERROR = {
    "The loss is a sum, but it should be a mean over steps, trials and outputs.": [{"np.mean(": "np.sum("}],
    "The loss is halved. This course's loss has no factor of 1/2.": [{"error**2)": "error**2 / 2)"}],
    "The loss is the mean size of the errors, but it should be the mean of their squares.": [
        {"error**2": "abs(error)"}
    ],
    "The loss is the square of the mean. Square each error first.": [{"np.mean(error**2)": "np.mean(error) ** 2"}],
    "dL_dy lacks the factor 2 that comes from differentiating a square.": [{"2 * error": "error"}],
    "dL_dy has the wrong sign. The error is y - target, and it grows with y.": [{"y - target": "target - y"}],
    "dL_dy is not divided by the number of entries, although the loss is their mean.": [{" / error.size": ""}],
    "dL_dy is divided by only some of T, B and O. The mean divides by all three: y.size.": [
        {"error.size": part} for part in ("len(y)", "y.shape[1]", "y.shape[2]", "y[0].size", "y[..., 0].size")
    ],
    "dL_dy is reduced to one number, but each entry of y has a derivative of its own.": [
        {"2 * error / error.size": "2 * error.mean()"}
    ],
}
FINITE_DIFFERENCES = {
    "You multiply by the step: Python reads / 2 * step as (… / 2) * step. Put brackets round 2 * step.": [
        {"(2 * step)": "2 * step"}
    ],
    "You divide by one step, but the two points are 2 * step apart.": [{"(2 * step)": "step"}],
    "The subtraction needs brackets: as it stands, only the second loss is divided.": [
        {"(ahead - behind)": "ahead - behind"}
    ],
    "The sign is wrong: subtract the loss at -step from the loss at +step.": [{"ahead - behind": "behind - ahead"}],
    "This is the forward difference. The central one also moves the entry by -step.": [
        {"original - step": "original", "(2 * step)": "step"}
    ],
    "The second loss is taken at the original value. From +step, the way to -step is two steps long.": [
        {"original - step": "original"}
    ],
    "The entry is not put back, so each later slope is measured at the wrong point.": [
        {"= original\n": "= original - step\n"},
        {"= original\n": "= original + step\n"},
    ],
    "The step is written in as a number. Use the argument `step`.": [{"    grads = ": "    step = 1e-5\n    grads = "}],
}
ORDERS = {
    "The two orders are swapped. The forward difference comes first, and has the gentler line.": [{"1, 2": "2, 1"}],
    "That is the left arm, where rounding rules. Read the right arm, which rises.": [{"1, 2": "-1, -1"}],
    "The orders are positive: on the right arm, a larger step gives a larger error.": [{"1, 2": "-1, -2"}],
    "The two orders are not equal: on the right arm, one line is steeper.": [{"1, 2": "1, 1"}, {"1, 2": "2, 2"}],
    "Those are the orders before the division by the step, which takes one off.": [{"1, 2": "2, 3"}],
}
BACKWARD = {
    _BACK: [{'dL_dh @ params["W"]': 'dL_dh @ params["W"].T'}],
    _BACK.replace("W", "W_out"): [{'@ params["W_out"]': '@ params["W_out"].T'}],
    **_share_transposed("W", "dL_dh", "r_before"),
    **_share_transposed("W_in", "dL_dh", "u[t]"),
    **_share_transposed("W_out", "dL_dy[t]", "r[t]"),
    "Nothing comes back through W. r[t] feeds h[t+1] as well as y[t], so its adjoint has two terms.": [
        {' + dL_dh @ params["W"]': ""}
    ],
    "What comes back through W is the adjoint of r[t+1]. It should be that of h[t+1], after the slope of tanh.": [
        {"    dL_dh = np.": "    dL_dr = np.", "+ dL_dh @": "+ dL_dr @"}
    ],
    **_slope_of_tanh("r[t]", "h[t]"),
    "The slope of tanh is that of the wrong step. h[t] made r[t], so take it from r[t].": [
        {"r[t] ** 2": "r_before**2"},
        {"r[t] ** 2": "r[t - 1] ** 2"},
    ],
    "The gradient of W reads r[t], but W multiplies the rates of the step before.": [{"@ r_before": "@ r[t]"}],
    "At t = 0, r[t-1] wraps round to the last step. Use r_before, which is zero there.": [{"@ r_before": "@ r[t - 1]"}],
    "The gradient of W_out reads the step before, but W_out multiplies r[t].": [{".T @ r[t]\n": ".T @ r_before\n"}],
    "The shares of W and W_in use the adjoint of r. These weights feed h, so they need its adjoint.": [
        {"dL_dh.T": "dL_dr.T"}
    ],
    "The shares of W and W_in use the adjoint of step t + 1. Compute this step's dL_dh before you use it.": [
        {"        dL_dr = ": "        later = dL_dh\n        dL_dr = ", "dL_dh.T": "later.T"}
    ],
    "dL_dh is added to, but it should be replaced. Only the gradients of the weights are sums over time.": [
        {"dL_dh = dL_dr": "dL_dh += dL_dr"}
    ],
    _ADD: [{f"{name}] +=": f"{name}] ="} for name in ("", '"W"', '"W_in"', '"W_out"')],
}

# Notebook 2

EULER_STEP = {
    **_not_transposed("net.{}", "W", "W_in", "W_fb", "W_out"),
    "The feedback is missing from h: the readout y comes back through W_fb.": [{" + y @ net.W_fb.T": ""}],
    **_euler_step("net.alpha", "relu(h)"),
    "alpha is written in as a number. Read it from net.alpha.": [{"net.alpha": a} for a in ("0.1", "0.2", "0.3")],
    "The ReLU is missing: the rates move towards max(h, 0), not towards h.": [{"np.maximum(h, 0)": "h"}],
    "np.max(h, 0) is the largest entry along axis 0. The ReLU is np.maximum(h, 0).": [{"np.maximum": "np.max"}],
    "This network has a ReLU, not tanh.": [{"np.maximum(h, 0)": "np.tanh(h)"}],
    "The readout reads the old rates. It should read the new rates.": [
        {"    h = ": "    old = r\n    h = ", "r, r @": "r, old @"}
    ],
}
_SHIFTED_GATES = [
    f"(trace.gate[t + {shift}] if 0 <= t + {shift} < T else {at_the_end})"
    for shift in (-1, 1)
    for at_the_end in (f"trace.gate[(t + {shift}) % T]", "trace.gate[t]", 0, 1)
]
MISTAKES = {
    Mistake("W_out's path through the feedback missed", "W_out needs all of dL_dy, with what returns through W_fb"): [
        {"dL_dy = ": "returned = dL_dh @ net.W_fb; dL_dy = ", "dL_dy.T": "(dL_dy - returned).T"}
    ],
    Mistake("feedback path dropped", "y[t] also feeds h[t+1] through W_fb"): [{"net.W_fb": "(0 * net.W_fb)"}],
    Mistake("leak dropped", "r[t] also feeds r[t+1] directly, times (1 - alpha)"): [{"(1 - net.alpha)": "0"}],
    Mistake("leak of the wrong size", "r[t+1] keeps a share 1 - alpha of r[t]"): [
        {"(1 - net.alpha)": leak} for leak in ("1", "net.alpha")
    ],
    Mistake("recurrent path dropped", "r[t] also feeds h[t+1] through W"): [{"net.W\n": "net.W * 0\n"}],
    Mistake("ReLU gate dropped", "dL_dh is zero wherever h <= 0; multiply by trace.gate[t]"): [{"trace.gate[t]": "1"}],
    Mistake("ReLU gate taken from the rate", "a silent neuron's r stays above 0; use trace.gate[t]"): [
        {"trace.gate[t]": "(trace.r[t] > 0)"}
    ],
    Mistake("ReLU gate off by one step", "trace.gate[t] belongs to the step that made trace.r[t]"): [
        {"trace.gate[t]": gate} for gate in _SHIFTED_GATES
    ],
    Mistake("dt/tau missing", "relu(h) enters r times alpha = dt/tau"): [
        {"= net.alpha * ": "= "},
        {"+ dL_dh": "+ dL_dh / net.alpha"},
        {"dL_dh.T": "dL_dh.T / net.alpha"},
    ],
    Mistake("dt/tau applied twice", "dL_dh holds alpha already, so it goes back through W as it is"): [
        {"dL_dr + ": "dL_dr + net.alpha * "}
    ],
    Mistake("slope of tanh", "this network has a ReLU, whose slope is trace.gate[t], and not 1 - r**2"): [
        {"trace.gate[t]": "(1 - trace.r[t] ** 2)"}
    ],
    Mistake("W not transposed", "the forward pass has r @ W.T, so the way back has W"): [{"net.W\n": "net.W.T\n"}],
    Mistake("sum for mean", "the loss is a mean over steps, trials and outputs; divide by all three"): [
        {"target.size": f"np.prod(target.shape, where={kept})"} for kept in list(product((False, True), repeat=3))[:-1]
    ],
    Mistake("factor 2 missing", "the derivative of error**2 is 2 * error"): [{"2 * (": "("}],
    Mistake("state off by one step", "h[t] reads r[t-1] and y[t-1], not r[t] and y[t]"): [
        {"@ r_before": "@ trace.r[t]", "@ y_before": "@ trace.y[t]"}
    ],
    Mistake("loop runs forward", "step t needs the adjoint of step t + 1, so go from last to first"): [
        {"reversed(range(T))": "range(T)"}
    ],
    Mistake("no path through time", "carry dL_dr and dL_dh back from step t + 1, through the leak, W and W_fb"): [
        {"dL_dy = ": "dL_dr = dL_dh = 0 * dL_dh; dL_dy = "}
    ],
}


def _shares_only_if(*conditions: str) -> list[dict[str, str]]:
    """Each condition is on the step t and the trial b."""
    return [{".T @": f".T * [{condition} for b in range(B)] @"} for condition in conditions]


_LOOP = "The loop must visit every t from T - 1 down to 0."
# Slips in the four lines that add up the gradients, each of which may be made in any of them. "The gradient of W ..."
SHARES = {
    "is zero everywhere. Is nothing added to it, or is = used for +=?": _shares_only_if("0"),
    f"holds the share of one step alone. {_ADD} And return only after the loop.": _shares_only_if(
        *(f"t == {step}{trial}" for step in (0, 1, "T - 1") for trial in ("", " and b == B - 1"))
    ),
    "holds the shares of one trial alone. Add up all the trials.": _shares_only_if("b == 0", "b == B - 1"),
    f"lacks the share of one of the first two steps. {_LOOP}": _shares_only_if("t != 0", "t != 1"),
    f"lacks the share of the last step. {_LOOP}": _shares_only_if("t != T - 1"),
    "is wrong at t = 0 alone, where [t - 1] wraps round to the last step. Before the first step, r and y are zero.": [
        {" if t else": " if True else"}
    ],
    "reads step 0's own value at t = 0, but before the first step r and y are zero.": [{"np.zeros_like(t": "(t"}],
    "is off by one step. W and W_fb multiply r[t-1] and y[t-1], while W_in and W_out multiply u[t] and r[t].": [
        {"[t - 1] if t": f"[{before}] if {when}", "u[t]": f"u[{now}]", "@ trace.r[t]": f"@ trace.r[{now}]", **only}
        for before, now in (("t", "(t + 1) % T"), ("t - 2", "t - 1"))
        for when in ("True", "t > 1")
        for only in _shares_only_if("1", "t > 0", "t < T - 1")
    ],
}
ADAM_STEP = {
    "m and v are returned with their corrections. Return the running means themselves, for the next step.": [
        {"), m, v": "), m_hat, v_hat"}
    ],
    "The step uses m and v without their corrections.": [{"* m_hat": "* m", "(v_hat)": "(v)"}],
    "The step uses m without its correction.": [{"* m_hat": "* m"}],
    "The step uses v without its correction.": [{"(v_hat)": "(v)"}],
    "A correction lacks the power t. It is 1 - beta**t, which tends to 1.": [
        {"1**t": "1", "2**t": "2"},
        {"1**t": "1"},
        {"2**t": "2"},
    ],
    "The power t goes round the whole bracket. It belongs to beta alone.": [{"**t)": ") ** t"}],
    "The corrections use t + 1, but t already starts at 1.": [{"**t": " ** (t + 1)"}],
    "v is corrected with beta1. Its own constant is beta2.": [{"beta2**t": "beta1**t"}],
    "epsilon stands under the square root. Add it after the square root.": [{"v_hat) + epsilon": "v_hat + epsilon)"}],
    "epsilon is missing from the divisor, so a gradient of zero gives 0/0.": [
        {" + epsilon": ""},
        {"(np.sqrt(v_hat) + epsilon)": "np.sqrt(v_hat) + epsilon"},
    ],
    "The square root of v is missing.": [{"np.sqrt(v_hat)": "v_hat"}],
    "v averages g, but it should average its square.": [{"g**2": "g"}],
    "The step goes uphill. Subtract it from w.": [{"w - learning_rate": "w + learning_rate"}],
    "beta and 1 - beta are swapped. beta is the share of the old mean that is kept.": [
        {"beta1 * m + (1 - beta1)": "(1 - beta1) * m + beta1", "beta2 * v + (1 - beta2)": "(1 - beta2) * v + beta2"}
    ],
}
PROJECT = {
    "W has its signs by rows. W[i, j] comes from neuron j, so the sign belongs to the column.": [
        {'"W": of_neuron': '"W": of_neuron[:, None]'}
    ],
    "A weight of the wrong sign is flipped. The nearest value that is allowed is zero.": [{"0.0, w)": "-w, w)"}],
    "The two kinds are swapped. The first n_excitatory neurons have weights of 0 or more.": [{"1, -1)": "-1, 1)"}],
    "The border is off by one. The excitatory neurons are 0 to n_excitatory - 1.": [
        {"< n_excitatory": "<= n_excitatory"},
        {"< n_excitatory": "< n_excitatory - 1"},
    ],
    "W_out is left as it was. Its weights come from neurons too.": [{'"W_out": of_neuron': '"W_out": 0'}],
    "All of W_out is made positive, but its columns come from both kinds of neuron.": [
        {'"W_out": of_neuron': '"W_out": 1'}
    ],
    "W_in is left as it was. The inputs count as excitatory.": [{'"W_in": 1': '"W_in": 0'}],
    "W_fb is left as it was. The readout that is fed back counts as excitatory.": [{'"W_fb": 1': '"W_fb": 0'}],
}

# Notebook 3

_EIGENVALUES = "np.abs(np.linalg.eigvals(W)).max()"
WITH_RADIUS = {
    "You take the largest eigenvalue, but the radius is the largest absolute value: they may be negative or complex.": [
        {_EIGENVALUES: largest}
        for largest in (
            "np.linalg.eigvals(W).max()",
            "np.linalg.eigvals(W).real.max()",
            "abs(np.linalg.eigvals(W).max())",
        )
    ],
    "You drop the imaginary parts of the eigenvalues. Take their absolute values.": [{"(W)).max": "(W).real).max"}],
    "You divide by a norm of W, or by its largest entry. The spectral radius comes from its eigenvalues.": [
        {_EIGENVALUES: size} for size in ("np.linalg.norm(W, 2)", "np.linalg.norm(W)", "np.abs(W).max()")
    ],
    "You take the first eigenvalue, but they come in no order. Take the largest.": [{"(W)).max()": "(W))[0]"}],
    "W is not divided by the radius that it has already.": [{f" / {_EIGENVALUES}": ""}],
    "The result has a radius of 1. It is not multiplied by `radius`.": [{"W * radius": "W"}],
    "The factor is upside down: the new radius goes above, and the old one below.": [{"* radius /": "/ radius *"}],
}
SIZES_BY_LAG = {
    "W is the wrong way round. A step back applies its transpose, which is W.T @ x or, the same thing, x @ W.": [
        {"@ W": "@ W.T"}
    ],
    "The slopes come after the matrix. Going back, the adjoint meets the slopes of step t first, and then W.T.": [
        {"= (adjoint * slope) @": "= adjoint @", "\n    return": " * slope\n    return"}
    ],
    "The slopes are missing. Each step back multiplies by those of its own step.": [{" * slope": ""}],
    "The slopes are taken from first to last, but lag 0 is the last step.": [{"slopes[::-1]": "slopes"}],
    "The slopes are off by one step. From step t to t - 1, the adjoint meets slopes[t].": [
        {"slopes[::-1]": "np.roll(slopes, 1, axis=0)[::-1]"}
    ],
    "The lengths are taken after each step. Lag 0 is the length of dL_dr_last itself.": [
        {"norm(adjoint)": "norm((adjoint * slope) @ W)"}
    ],
    "The lengths are in the order of time. Return them by lag, with the last step first.": [
        {"np.array(sizes)": "np.array(sizes[::-1])"}
    ],
    "These are the squares of the lengths.": [{"np.array(sizes)": "np.array(sizes) ** 2"}],
}
CLIP = {
    "Each entry is clipped alone, which changes the direction. Scale all the arrays by one factor.": [
        {"factor * grad": "grad.clip(-limit, limit)"}
    ],
    "Each array is scaled by its own length. Take the length of all of them together.": [
        {"factor * grad": "grad * limit / max(np.linalg.norm(grad), limit)"}
    ],
    "A short gradient is stretched to the limit. It should stay as it is.": [
        {"max(length, limit)": "length"},
        {"max(length, limit)": "(length or 1)"},
    ],
    "The square root is missing from the length.": [{"np.sqrt(": "("}],
    "The lengths of the arrays are added. Add their squares, and take the root of that.": [
        {"np.sqrt(sum(np.sum(grad**2)": "(sum(np.linalg.norm(grad)"}
    ],
    "A long gradient is scaled to a length of 1, not to `limit`.": [
        {"limit / max(length, limit)": "1 / length if length > limit else 1"}
    ],
}
STEP_BACK = {
    _BACK: [{"dL_dh @ W": "dL_dh @ W.T"}],
    **_slope_of_tanh("c", "h"),
    "dL_dh lacks the factor 1 - z, with which c enters r.": [{"dL_dr * (1 - z)": "dL_dr"}],
    "dL_dh has the factor z, but c enters r times 1 - z.": [{"dL_dr * (1 - z)": "dL_dr * z"}],
    "dL_da lacks the slope of the sigmoid, z * (1 - z).": [{" * z * (1 - z)": ""}],
    "dL_da has only one of its two terms: z stands twice in the formula for r.": [
        {"(r_before - c)": term} for term in ("r_before", "-c")
    ],
    "dL_da has a sign wrong. A larger z gives more of r_before, and less of c.": [
        {"r_before - c": terms} for terms in ("c - r_before", "r_before + c")
    ],
    "The memory path is missing: the old rates feed the new ones directly, times z.": [{"dL_dr * z + ": ""}],
    "Nothing comes back through W: the old rates also feed h.": [{" + dL_dh @ W": ""}],
    "What comes back through W is the adjoint of r. It should be that of h.": [{"dL_dh @ W": "dL_dr @ W"}],
}

# Notebook 4

_RUN_ON = "r = trial.forward(start, start + window, r)"
TRUNCATED = {
    "Every window starts from rates of zero. The rates run on through a cut; only the adjoint stops there.": [
        {_RUN_ON: "pass"}
    ],
    "The rates are run on from zero. Start trial.forward from those that the window began with.": [
        {"window, r)\n": "window, 0 * r)\n"}
    ],
    "trial.backward gets the rates after the window. It needs those before it, so run forward afterwards.": [
        {_RUN_ON: "pass", "share, _ =": f"{_RUN_ON}\n        share, _ ="}
    ],
    "What one window sends back is handed to the next. No adjoint crosses a cut, so hand each window zeros.": [
        {"    r = np.": "    later = r = np.", "share, _": "share, later", "r, np.zeros(trial.N))": "r, later)"}
    ],
    "The second result of trial.backward is taken for the rates, but it is an adjoint. Use trial.forward.": [
        {"share, _": "share, r", _RUN_ON: "pass"}
    ],
    "A window stops a step early. `stop` is not included, so it is start + window.": [
        {"start + window": "start + window - 1"}
    ],
    "`stop` is the number of a step, not a length: it is start + window.": [{"start + window": "window"}],
    "Only the last window's share is kept. Add each with +=.": [{"gradient += ": "gradient = "}],
}
CHECKPOINTED = {
    "No stretch hears from the one after it, which is truncation. Hand on what each sends back.": [
        {"], sent_back)": "], 0 * sent_back)"}
    ],
    "The stretches are taken from first to last. Each needs what the next sends back, so go in reverse.": [
        {"reversed(starts)": "starts"}
    ],
    "Each stretch starts from the rates at its end. Keep a checkpoint before you run its stretch.": [
        {"checkpoints[start], sent": "trial.forward(start, start + length, checkpoints[start]), sent"}
    ],
    "Every stretch starts from rates of zero. Start each from its own checkpoint.": [
        {"checkpoints[start], sent": "checkpoints[0], sent"}
    ],
    "Each checkpoint is run from zero. Run it from the checkpoint before.": [
        {"checkpoints[start])": "checkpoints[0])"}
    ],
    "What the stretches send back is added up. Each result already holds all that came from later ones.": [
        {"share, sent_back =": "share, new =", "        total ": "        sent_back = sent_back + new\n        total "}
    ],
    "Only one stretch's share is kept. Add each with +=.": [{"total += ": "total = "}],
}
_TRACE_SLIPS = {
    **_euler_step("trial.alpha", "tanh(h)"),
    "The slope of tanh is missing from the new part.": [{"steps():\n": "steps():\n        slope = 1 + 0 * slope\n"}],
    "`slope` is the slope of tanh already. Use it as it is.": [
        {"steps():\n": f"steps():\n        slope = {slope}\n"} for slope in ("1 - slope**2", "1 - np.tanh(slope) ** 2")
    ],
    _ADD: [{"gradient += ": "gradient = ", "estimate += ": "estimate = "}],
}
RTRL = {
    **_TRACE_SLIPS,
    "W is transposed. The sum is over m, the neuron that W[n, m] reads.": [{"nm,mij": "mn,mij"}],
    "The old P does not reach h: the sum over m is missing, which leaves the local rule.": [{"W, P)": "W, 0 * P)"}],
    "The direct effect is missing, so P stays zero. W[i, j] moves h[i] by r_before[j].": [{"+= r_before": "+= 0"}],
    "The direct effect reaches every neuron, but W[i, j] feeds h[i] alone.": [{"dh_dW[i, i]": "dh_dW[:, i]"}],
    "The direct effect has i and j swapped. W[i, j] feeds h[i], and reads r_before[j].": [
        {"dh_dW[i, i]": "dh_dW[i, :, i]"}
    ],
    "The direct effect overwrites the sum over m. Add the two.": [{"+= r_before": "= r_before"}],
    "The slope runs along the wrong axis of P. It belongs to neuron n, the first: slope[:, None, None].": [
        {"slope[:, None, None]": slope} for slope in ("slope", "slope[:, None]")
    ],
    "The error meets the P of the step before. Update P before you use it.": [
        {"        dh_dW = ": "        old = P\n        dh_dW = ", "error, P)": "error, old)"}
    ],
    "The error is summed along the wrong axis of P. It belongs to neuron n, the first.": [
        {"n,nij": axes} for axes in ("n,inj", "n,ijn")
    ],
}
LOCAL = {
    **_TRACE_SLIPS,
    "The trace is transposed. Its row i has the slope of the neuron that is fed, and its column j the rate.": [
        {"outer(slope, r_before)": "outer(r_before, slope)"}
    ],
    "slope * r_before is a vector. Each pair of neurons has a synapse, so take their outer product.": [
        {"np.outer(slope, r_before)": "slope * r_before"}
    ],
    "The error runs along the columns. It belongs to neuron i, the row: error[:, None].": [{"[:, None]": ""}],
    "The error meets the trace of the step before. Update the trace before you use it.": [
        {"        e = (": "        old = e\n        e = (", "None] * e": "None] * old"}
    ],
}

# Notebook 5

LSTM_STEP = {
    **_not_transposed('"{}"]', "W", "W_in"),
    "The bias b is missing from a.": [{' + p["b"]': ""}],
    "W reads the memory. It should read the last output, h_before.": [{"a = h_before": "a = c_before"}],
    "The four parts of a are taken in another order. Here it is i, f, g, o.": [
        {"a_i, a_f, a_g, a_o =": f"{order} ="}
        for order in ("a_i, a_f, a_o, a_g", "a_f, a_i, a_g, a_o", "a_f, a_i, a_o, a_g")
    ],
    "The candidate g goes through a sigmoid. It takes tanh, so that it can be negative.": [
        {"np.tanh(a_g)": "sigmoid(a_g)"}
    ],
    "The old memory is kept by 1 - f, but f is the share that is kept.": [{"= f * c_before": "= (1 - f) * c_before"}],
    "The candidate is written by 1 - f, as in notebook 3. An LSTM has the gate i for that.": [{"i * g": "(1 - f) * g"}],
    "tanh is missing between c and h.": [{"o * np.tanh(c)": "o * c"}],
    "h shows the old memory. It should show the new one.": [{"o * np.tanh(c)": "o * np.tanh(c_before)"}],
}
LSTM = {
    "dL_dh lacks d_out: h feeds the readout as well as the next step.": [{"_later + d_out": "_later"}],
    "dL_dh lacks dL_dh_later: h feeds the next step as well as the readout.": [{"dL_dh_later + ": ""}],
    "dL_dc lacks dL_dc_later: c feeds the next memory as well as h.": [{"dL_dc_later + ": ""}],
    "dL_dc_later is multiplied by f, but step t + 1 has applied its own f already.": [
        {"dL_dc_later + ": "dL_dc_later * f + "}
    ],
    "dL_dc lacks its term through h: c feeds h as well as the next memory.": [
        {" + dL_dh * o * (1 - np.tanh(c) ** 2)": ""}
    ],
    "The gate o is missing on the way from h back to c.": [{"dL_dh * o * ": "dL_dh * "}],
    **_slope_of_tanh("np.tanh(c)", "c"),
    "The slope of tanh at c is 1 - tanh(c)**2. It needs the tanh of the new memory c, and h is not that.": [
        {"np.tanh(c) ** 2": f"{value} ** 2"} for value in ("c", "h", "np.tanh(h)", "np.tanh(c_before)")
    ],
    "The slope of a sigmoid, s * (1 - s), is missing from a gate's adjoint.": [
        *({f" * {gate} * (1 - {gate})": ""} for gate in "ifo"),
        {f" * {gate} * (1 - {gate})": "" for gate in "ifo"},
    ],
    "The slope for g is missing, or is not that of tanh. g is tanh(a_g) already, so it is 1 - g**2.": [
        {"(1 - g**2)": slope} for slope in ("1", "g * (1 - g)", "(1 - np.tanh(g) ** 2)")
    ],
    "The adjoint of f reads the new memory, but f multiplies the old one, c_before.": [
        {"dL_dc * c_before": "dL_dc * c"}
    ],
    "The adjoint of o reads c, but o multiplies tanh(c).": [{"dL_dh * np.tanh(c)": "dL_dh * c"}],
    "The adjoint of o is taken from that of c, but o feeds h.": [{"dL_da_o = dL_dh": "dL_da_o = dL_dc"}],
    "The four adjoints are joined in another order than a was split in: i, f, g, o.": [
        {"dL_da_g, dL_da_o]": "dL_da_o, dL_da_g]"},
        {"[dL_da_i, dL_da_f": "[dL_da_f, dL_da_i"},
    ],
    "The gradient of W reads the new h, but W multiplies h_before.": [{"@ h_before": "@ h"}],
    **_share_transposed("W", "dL_da", "h_before"),
    _BACK: [{'dL_da @ p["W"]': 'dL_da @ p["W"].T'}],
    "The gradient of b is a mean over the trials. It should be their sum.": [{"dL_da.sum": "dL_da.mean"}],
    "The forget gate is missing from the memory path: c_before enters c times f.": [{"dL_dc * f\n": "dL_dc\n"}],
    _ADD: [{f"{name}] +=": f"{name}] ="} for name in ("", '"W"', '"W_in"', '"b"')],
}
LEARN = {
    "The state is not carried over. Keep the third result, and hand it to the next window as r0.": [
        {"r0=state": "r0=None"}
    ],
    "The target is the input itself. It should be the token that comes next.": [
        {"start + 1 : start + window + 1": "start : start + window"}
    ],
    "The target is one step short. It needs a token for each of u's, so it ends one token later too.": [
        {"start + window + 1": "start + window"}
    ],
    "The input and the target are swapped: the target is the later of the two.": [{"net, u, target": "net, target, u"}],
    "The target is the next window. It should be this window, moved on by one token.": [
        {"start + 1 : start + window + 1": "start + window : start + 2 * window"}
    ],
    "The weights never change: call adam.step.": [{"adam.step(grads, learning_rate, max_norm=1)": "pass"}],
    "The gradient is not clipped: pass max_norm=1.": [{", max_norm=1": ""}],
    "adam.step is not given the learning rate, so it uses its own.": [{"grads, learning_rate,": "grads,"}],
}
PROBABILITIES = {
    "exp overflows at a low temperature. Subtract the largest output from all of them first.": [{"(y - y.max())": "y"}],
    "The temperature has no effect. Divide the outputs by it, inside exp.": [{" / temperature": ""}],
    "The outputs are multiplied by the temperature. Divide them by it.": [{"/ temperature": "* temperature"}],
    "The weights are not divided by their sum, so they do not add up to 1.": [{" / weights.sum()": ""}],
    "The sign is wrong: a larger output should be more likely.": [{"y - y.max()": "y.min() - y"}],
}
