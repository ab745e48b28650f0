"""Using a trained network: its answers for whole sequences, for one step at a time, and when it is fed its own."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Seed, finite_array, generator, real_array
from rnncount.core.errors import non_negative, require, whole_number
from rnncount.rnn.activations import sigmoid
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import check_size, checked_start, explain_overflow
from rnncount.rnn.network import CellNetwork, require_network, require_steps
from rnncount.rnn.simulation import stepped_through
from rnncount.rnn.tokens import OneHot, one_hot, tokens_of_text

_MOST_TRIALS = 128  # that run side by side; more would leave the cache
_SURELY_FINITE = 1e38  # in float32


@np.errstate(over="ignore", invalid="ignore")
def predict(
    net: CellNetwork,
    u: Any,
    *,
    trials_first: bool | None = None,
    last: bool | None = None,
    r0: Any = None,
    rng: Seed = 0,
) -> Any:
    """The network's answers: probabilities, expected counts, or values in the units of its targets.

    u is one sequence, (T, I), tokens (T,) or a str, and gives (T, O). A list of sequences of any lengths gives a list.
    A batch in one array needs `trials_first`, True or False, and gives an array in the same order. With `last`, each
    sequence gives only its own last answer; that is the default for a network that was trained so. `r0` is the first
    state, (S,) or (B, S), and `rng` draws the noise of a network that has any.

    >>> import rnncount as rc
    >>> answers = rc.predict(rc.load("paper"), np.tile([3.0, 4.0], (2000, 1)))
    >>> answers.shape, round(answers[-1].item())
    ((2000, 1), 7)
    """
    require_network(net)
    for name, flag in (("trials_first", trials_first), ("last", last)):
        require(flag in (None, True, False), f"{name} must be True or False, not {flag!r}")
    last = net.meaning.last if last is None else last
    listed = trials_first is None and _is_list_of_sequences(net, u)
    trials: Any
    if listed:
        trials = [_checked(net, f"sequence {k}", sequence, ["steps"]) for k, sequence in enumerate(u)]
        require(len({trial.ndim for trial in trials}) < 2, "some of the sequences are tokens, and others are values")
    elif trials_first is None:
        trials = _checked(net, "u", u, ["steps"], "; a batch in one array needs trials_first=True or False")[None]
    else:
        batch = _checked(net, "u", u, ["trials", "steps"] if trials_first else ["steps", "trials"])
        trials = batch if trials_first else batch.swapaxes(0, 1)

    r0 = checked_start(net, len(trials), r0)
    rng = generator(rng)
    answers: Any = [None] * len(trials)
    lengths = np.array([len(trial) for trial in trials], int)
    for group in _groups(lengths, len(trials) if net.n_noise else _MOST_TRIALS):  # so the noise is that of `simulate`
        y = _side_by_side(net, [trials[k] for k in group], None if r0 is None else r0[group], rng, last)
        for k, own in zip(group, _answers(net, y)):
            answers[k] = own if last else own[: lengths[k]]
    if trials_first is None and not (listed and last):
        return answers if listed else answers[0]
    return np.stack(answers, axis=0 if trials_first or last else 1)


def _groups(lengths: Array, most: int) -> Iterator[Array]:
    """The trials that run side by side, longest first. At least half of each one's steps are not padding."""
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        group = waiting[:most]
        group = group[2 * lengths[group] >= lengths[group[0]]]
        yield group
        waiting = waiting[len(group) :]


def _side_by_side(net: CellNetwork, trials: list[Array], r0: Array | None, rng: Seed, last: bool) -> Array:
    """y, (B, T, O) or with `last` (B, O), for trials of which the first is the longest."""
    lengths = np.array([len(trial) for trial in trials])
    u = np.zeros((lengths[0], len(trials), *trials[0].shape[1:]), trials[0].dtype)
    for k, trial in enumerate(trials):
        u[: len(trial), k] = trial
    inputs: Any = OneHot(u, net.n_inputs, net.dtype) if u.ndim == 2 else net.inward(u)
    live = np.arange(len(u))[:, None] < lengths
    y, _ = stepped_through(net, Batch(inputs, r0=r0, rng=rng, live=live[..., None]), lengths - 1 if last else None)
    if not last:
        y[~live] = 0  # the padding might even overflow
    if not np.isfinite(y).all():
        explain_overflow(net)
    return y if last else y.swapaxes(0, 1)


class Runner:
    """Runs a network live, one step a call, as for a sensor or a controller. `r0` and `rng` are as for `predict`.

    With `n_trials`, that many run side by side, and the inputs, the answers and the state have a row for each.

    >>> import rnncount as rc
    >>> live = rc.Runner(rc.load("paper"))
    >>> round([live.step([3, 4]) for _ in range(2000)][-1].item())
    7
    """

    def __init__(self, net: CellNetwork, *, n_trials: int | None = None, r0: Any = None, rng: Seed = 0) -> None:
        require_network(net)
        require_steps(net, "running it a step at a time")
        B = 1 if n_trials is None else whole_number("n_trials", n_trials)
        self.net = net
        self._axes = [] if n_trials is None else [B]
        self._start = Batch(np.empty((0, B)), r0=checked_start(net, B, r0)).first_state(net)
        self._rng = generator(rng)
        self._no_noise = None if net.n_noise else net.draw_noise(1, B, None)[0]
        self._tokens = bool(net.meaning.tokens)
        self.reset()

    @property
    def state(self) -> Array:
        """A copy of all that the network remembers, (S,), from which `r0=` goes on."""
        return self._stepper.state() if self._axes else self._stepper.state()[0]

    def reset(self) -> None:
        """Go back to the first state. Any noise goes on with new values."""
        self._begin(self._start.copy())

    def step(self, u: Any) -> Array:
        """The answer, (O,), after one more input: (I,), a token or a character. A refused input changes nothing."""
        usual = type(u) is np.ndarray and u.shape == self._usual_shape and u.dtype.kind == "f"
        if not (usual and math.hypot(*u.tolist()) < _SURELY_FINITE):  # the full checks take longer than a small step
            u = _checked(self.net, "u", u, self._axes)
            self._expect(tokens=u.ndim == len(self._axes))
        return _answers(self.net, self._advance(u))

    def _expect(self, tokens: bool) -> None:
        """A network that has not recorded which it takes may be given either."""
        if tokens != self._tokens:
            self._tokens = tokens
            self._begin(self._stepper.state())

    def _begin(self, state: Array) -> None:
        self._stepper = self.net.running_cell.stepper(self.net.params, state, self._tokens)
        self._usual_shape = None if self._tokens or self._axes else (self.net.n_inputs,)

    @np.errstate(over="ignore", invalid="ignore")
    def _advance(self, u: Any) -> Array:
        """y for a checked input."""
        net = self.net
        xi = net.draw_noise(1, len(self._start), self._rng)[0] if self._no_noise is None else self._no_noise
        r = self._stepper.step(OneHot(u.reshape(-1), net.n_inputs, xi.dtype) if self._tokens else net.inward(u), xi)
        y = net.read_out(r if self._axes else r[0])
        if not (np.isfinite(y).all() if self._axes else math.isfinite(y[0])):
            explain_overflow(net)
        return y


def generate(net: CellNetwork, prompt: Any, n_steps: int, *, temperature: float = 1.0, rng: Seed = 0) -> Any:
    """Run the prompt, which is one sequence, and then feed each answer back as the next input. Returns what is new.

    Values give values, (n_steps, O). Tokens give tokens, (n_steps,), and a str gives a str. Each token is drawn from
    softmax(y / temperature), so a temperature of 0 takes the likeliest.

    >>> import rnncount as rc
    >>> doubler = rc.CellNetwork(rc.cells.Elman(1, "linear", bias=False), {"W_ih": [[2.0]], "W_hh": [[0.0]]})
    >>> rc.generate(doubler, [5.0, 1.0], 3).tolist()
    [[2.0], [4.0], [8.0]]
    """
    rng = generator(rng)
    live = Runner(net, rng=rng)
    n_steps = whole_number("n_steps", n_steps)
    check_size(n_steps, 1, 1)
    temperature = non_negative("temperature", temperature)
    sizes = f"{net.n_outputs} outputs and {net.n_inputs} inputs"
    require(net.n_outputs == net.n_inputs, f"a network with {sizes} cannot be fed its own answers")
    given = _checked(net, "the prompt", prompt, ["steps"])
    tokens = given.ndim == 1
    require(tokens or temperature in (0, 1), "a temperature is for drawing tokens, and this prompt holds values")

    live._expect(tokens)
    for u in given[:-1]:
        live._advance(u)
    new = np.empty((n_steps, *given.shape[1:]), np.intp if tokens else net.dtype)
    u = given[-1]
    for t in range(n_steps):
        y = live._advance(u)
        # With Gumbel noise added, the largest of y / temperature is a draw from its softmax.
        new[t] = np.argmax(y + temperature * rng.gumbel(size=y.shape)) if tokens else _answers(net, y).ravel()
        u = new[t]
    return "".join(net.meaning.alphabet[token] for token in new) if isinstance(prompt, str) else new


def _is_list_of_sequences(net: CellNetwork, u: Any) -> bool:
    """A list of arrays or of strs always is. Nested lists are if they are nested more deeply than one sequence."""
    if not isinstance(u, list | tuple) or not u:
        return False
    if isinstance(u[0], np.ndarray | str):
        return True
    return real_array("u", u[0]).ndim > (0 if net.meaning.tokens else 1)


def _checked(net: CellNetwork, name: str, u: Any, axes: list, hint: str = "") -> Array:
    """Tokens with these axes, or values with one more. Each axis is given as its name, or as its required length."""
    if isinstance(u, str):
        require(net.meaning.alphabet, f"{name} is text, but this network has no alphabet")
        tokens = tokens_of_text(u, net.meaning.alphabet)
        u = tokens[0] if len(u) == 1 and not axes else tokens
    u = real_array(name, u)
    I = net.n_inputs
    as_tokens = net.meaning.tokens
    if as_tokens is None:  # it was never recorded. Whole numbers with no axis for the inputs can be nothing else.
        as_tokens = u.dtype.kind in "iu" and u.ndim == len(axes) and I > 1
    shape = u.shape
    if not as_tokens and I == 1 and u.ndim == len(axes):
        u = u[..., None]  # a single input needs no axis
    wanted = axes if as_tokens else [*axes, I]
    fits = u.ndim == len(wanted) and all(isinstance(want, str) or want == n for want, n in zip(wanted, u.shape))
    takes = f"{'tokens' if as_tokens else 'values'} of shape ({', '.join(map(str, wanted))})"
    require(u.size, f"{name} is empty")
    require(fits, f"{name} has shape {shape}, but this network takes {takes}{hint}")
    if not as_tokens:
        return finite_array(name, u, np.float64 if net.meaning.units else net.dtype)
    require(u.dtype.kind in "iu", f"this network takes tokens, which are integers, but {name} holds {u.dtype}")
    return one_hot(name, u, I, net.dtype).tokens


def _answers(net: CellNetwork, y: Array) -> Array:
    """What y, (..., O), means to the user. It may be written over."""
    meaning = net.meaning
    if meaning.answer == "softmax":
        y -= y.max(axis=-1, keepdims=True)
        np.exp(y, y)
        y /= y.sum(axis=-1, keepdims=True)
    elif meaning.answer != "y":
        y = sigmoid(y) if meaning.answer == "sigmoid" else np.exp(y)
    return y.reshape(*y.shape[:-1], *meaning.shape) if meaning.shape else y
