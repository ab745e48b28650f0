"""The checks of notebook 5, the grading of its cell, and the text that it learns from."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from rnncount.core.arrays import Array, Params, generator
from rnncount.core.errors import require
from rnncount.core.files import PathLike, read_text
from rnncount.rnn.cells import Elman
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.check import check_cell
from rnncount.rnn.losses import cross_entropy
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.simulation import simulate
from rnncount.teaching.borrowing import calls_into_solutions
from rnncount.teaching.course import slips
from rnncount.teaching.course.checking import (
    Call,
    Exercise,
    Hint,
    Passed,
    expect,
    expect_hand_in,
    expect_results,
    hints_for,
)
from rnncount.teaching.grading import FAR, LOUD, Grade

_STREAMS = 32
_LAGS = 100
_HELD_OUT = 0.1  # of the text,
_MOST_HELD_OUT = 32_000  # but no more characters than this, which take a fifth of a second
_FEWEST_CHARACTERS = 5000  # enough for two windows in each stream, and four held-out pieces
_MOST_CHARACTERS = 5_000_000  # twice what the notebook's training reads
_MOST_KINDS = 200  # each kind is an input and an output, and a text in Chinese has thousands
_RARE = "\ufffd"
_LEFT_OPEN = ("i", "dL_dh_before")  # what each stub fails to return once its `raise` is taken out


class Text:
    """A text as tokens. `streams`, (length, 32), is for training, and `held_out`, (101, pieces), for testing.

    With no file, it is the reference manual that comes with Python.
    """

    def __init__(self, file: PathLike | None = None) -> None:
        self.name = "Python's reference manual" if file is None else str(file)
        whole = _pythons_manual() if file is None else read_text(file)
        require(_RARE not in whole, f"{self.name} holds a byte that cannot be read as text; save it as UTF-8")
        require(
            len(whole) >= _FEWEST_CHARACTERS,
            f"{self.name} has {len(whole):,} characters, and training needs at least {_FEWEST_CHARACTERS:,}",
        )
        self.n_characters = len(whole)
        used = whole[:_MOST_CHARACTERS]
        commonest = [character for character, _ in Counter(used).most_common(_MOST_KINDS - 1)]
        self.alphabet = sorted({*commonest, _RARE})
        self.tokens = self.encode(used)
        n_held_out = min(int(_HELD_OUT * len(used)), _MOST_HELD_OUT)
        trained = self.tokens[:-n_held_out]
        self.streams = _side_by_side(trained, len(trained) // _STREAMS)[:, :_STREAMS]
        self.held_out = _side_by_side(self.tokens[-n_held_out:], _LAGS + 1)

    def encode(self, characters: str) -> Array:
        """A character that is not in the alphabet becomes �."""
        tokens = {character: token for token, character in enumerate(self.alphabet)}
        return np.array([tokens.get(character, tokens[_RARE]) for character in characters], int)

    def decode(self, tokens: Iterable[int]) -> str:
        return "".join(self.alphabet[token] for token in tokens)

    def network(self, cell: Cell, seed: int = 0) -> CellNetwork:
        """An untrained network round `cell`, in float32, with an input and an output for each character."""
        return _network(cell, len(self.alphabet), seed).astype(np.float32)

    def held_out_loss(self, net: CellNetwork) -> float:
        y = simulate(net, self.held_out[:-1, :, None], _LAGS).y
        return cross_entropy(y, self.held_out[1:])[0]

    def sizes_by_lag(self, net: CellNetwork) -> Array:
        """The length of the state's adjoint, as a share of that at lag 0, for a loss that reads the last step alone.

        It is the median over 32 held-out pieces, since in a plain RNN the few that explode would rule a mean.
        """
        net = net.astype(np.float64)  # in float32, a vanishing adjoint is soon zero
        pieces = self.held_out[:, :_STREAMS]
        state = np.zeros((pieces.shape[1], net.n_state))
        backs = []
        for tokens in pieces[:-1]:
            state, out, back = net.step(state, np.eye(len(self.alphabet))[tokens])
            backs.append(back)

        _, dL_dy = cross_entropy(net.read_out(out)[None], pieces[-1:])
        adjoint = np.zeros_like(state)
        adjoint[:, : net.n_neurons] = dL_dy[0] @ net.params["W_out"]  # the output is the first part of the state
        sizes = []
        for back in reversed(backs):
            sizes.append(np.linalg.norm(adjoint, axis=1))
            adjoint, _ = back(adjoint)
        return np.median(np.array(sizes) / sizes[0], axis=1)

    def __repr__(self) -> str:
        lines = [f"{self.name}: {self.n_characters:,} characters, with an alphabet of {len(self.alphabet)}."]
        if self.n_characters > _MOST_CHARACTERS:
            lines.append(f"Only the first {_MOST_CHARACTERS:,} are used.")
        n_rare = np.sum(self.tokens == self.alphabet.index(_RARE))
        if n_rare:
            lines.append(f"{n_rare:,} are of rarer kinds than the alphabet has room for, and have become {_RARE}.")
        return "\n".join([*lines, "It begins:", "", self.decode(self.tokens[:300])])


def _pythons_manual() -> str:
    """Its topics overlap, so each paragraph is kept once: else the held-out text would have been trained on."""
    from pydoc_data.topics import topics

    paragraphs = (" ".join(paragraph.split()) for topic in topics.values() for paragraph in topic.split("\n\n"))
    prose = [paragraph for paragraph in dict.fromkeys(paragraphs) if not re.search(r"[-=*~]{4}", paragraph)]
    return "\n".join(prose)


def _side_by_side(tokens: Array, length: int) -> Array:
    """Pieces of this length, each in a column."""
    return tokens[: len(tokens) // length * length].reshape(-1, length).T


def _network(cell: Cell, n_tokens: int, seed: int) -> CellNetwork:
    rng = generator(seed)
    params = cell.init(rng, n_tokens)
    W_out = rng.uniform(-1, 1, (n_tokens, cell.n_out)) / np.sqrt(cell.n_out)
    return CellNetwork(cell, {**params, "W_out": W_out, "b_out": np.zeros(n_tokens)}, n_inputs=n_tokens)


def _random_step(N: int, B: int, I: int, seed: int = 0) -> tuple[Params, Array, Array, Array, Array]:
    """The arrays, the state, the input, d_state and d_out."""
    normal = generator(seed).normal
    p = {"W": normal(0, 0.5, (4 * N, N)), "W_in": normal(0, 0.5, (4 * N, I)), "b": normal(0, 0.5, 4 * N)}
    return p, normal(size=(B, 2 * N)), normal(size=(B, I)), normal(size=(B, 2 * N)), normal(size=(B, N))


def check_lstm_step(lstm_step: Callable) -> Passed:
    p, state, u, _, _ = _random_step(N=3, B=2, I=5)
    call = Call((p, *np.hsplit(state, 2), u))
    Exercise(5, "lstm_step", slips.LSTM_STEP, ["i", "f", "g", "o", "c", "h"]).check(lstm_step, [call])
    return Passed("the four gates, the memory and the output are right")


def _step_and_back(kind: Callable, p: Params, state: Array, u: Array, d_state: Array, d_out: Array) -> Params:
    """All that one step gives. The gradients start from 1, so that = for += shows."""
    stepped = kind(d_out.shape[1]).step(p, state, u, np.zeros((len(u), 0)))
    new_state, out, back = expect_results(stepped, "the state", "h", "back")
    grads = {name: np.ones_like(array) for name, array in p.items()}
    d_before, d_u = expect_results(back(d_state, d_out, grads), "the adjoint of the state", "that of u")
    return {
        "the new state from lstm_step": new_state,
        "the output": out,
        **{f"the share of W for a_{gate}": rows - 1 for gate, rows in zip("ifgo", np.array_split(grads["W"], 4))},
        **{f"the share of {name}": grads[name] - 1 for name in ("W_in", "b")},
        "the state's adjoint": d_before,
        "dL_du": d_u,
    }


def grade_lstm(kind: Callable[[int], Cell], seed: int = 0) -> Grade:
    """`kind(n_neurons)` must be the notebook's LSTM, and pass `check_cell`. `seed` draws one further step."""
    require(isinstance(kind, type) and issubclass(kind, Cell), "the LSTM must be a subclass of rc.Cell")
    cell = kind(3)
    p = cell.init(generator(0), 2)
    with calls_into_solutions() as called, suppress(Exception):  # the checks below will say what is wrong
        _step_and_back(kind, p, *_random_step(N=3, B=2, I=2)[1:])
    report = check_cell(cell)
    result = Grade(report, (), f"the cell {cell!r}", borrowed=called[0] if called else "")
    if called:
        return result
    try:
        expect(set(p) == {"W", "W_in", "b"}, f"init makes {list(p)}, but the notebook's LSTM has W, W_in and b.")
        _expect_lstm(kind, seed)
    except Hint as hint:
        error = hint.__cause__
        blank = error.name in _LEFT_OPEN if isinstance(error, NameError) else isinstance(error, NotImplementedError)
        return replace(result, clues=(str(hint),), blank=blank)
    return replace(result, clues=() if report.ok else (*dict.fromkeys(report.diagnosis.values()), *report.notes))


def _expect_lstm(kind: Callable[[int], Cell], seed: int) -> None:
    exercise = Exercise(5, "LSTM", slips.LSTM, ["{}"], called_as=lambda lstm: partial(_step_and_back, lstm))
    exercise.check(kind, [Call(_random_step(N=3, B=2, I=5)), Call(_random_step(N=2, B=7, I=3))])
    p, state, u, d_state, d_out = _random_step(N=4, B=3, I=2, seed=seed)
    advice = "It is right for small adjoints, so something is clipped. Clipping belongs to the training loop."
    exercise.check(kind, [Call((p, state, u, LOUD * d_state, LOUD * d_out), "For large adjoints", advice)], FAR)


def check_lstm(kind: Callable[[int], Cell]) -> Passed:
    with hints_for(kind):
        result = grade_lstm(kind)
    expect(result.ok, result.diagnosis)
    return Passed("this is an LSTM, and its backward pass agrees with finite differences")


def check_learn(learn: Callable) -> Passed:
    def first_losses(function: Callable) -> Callable[..., tuple]:
        return lambda *arguments: tuple(itertools.islice(function(*arguments), 3))

    net = _network(Elman(4), n_tokens=6, seed=0)
    net.params["W_out"] *= 10  # so that the gradient is long enough to be clipped
    advice = "Window 1 depends on u and target alone. The later ones also depend on the state and the update."
    call = Call((net, generator(0).integers(6, size=(30, 2)), 5, 0.1), advice=advice)
    losses = [f"the loss of window {number}" for number in (1, 2, 3)]
    Exercise(5, "learn", slips.LEARN, losses, called_as=first_losses).check(learn, [call])
    return Passed("each window predicts the next tokens, and starts from the state that the last one left")


def check_probabilities(probabilities: Callable) -> Passed:
    outputs = {heat: heat * np.log([0.1, 0.2, 0.7]) + shift for heat, shift in ((1, 2), (0.5, 2), (0.01, 9))}
    calls = [Call((y, heat), f"For y = {y.round(3)} at a temperature of {heat}") for heat, y in outputs.items()]
    Exercise(5, "probabilities", slips.PROBABILITIES, ["the probability"]).check(probabilities, calls)
    return Passed("this is the softmax, and it does not overflow")


def check_hand_in(file: PathLike = "my_lstm.py") -> Passed:
    """Grade a saved file, notebook, folder or zip as `rnncount grade --function LSTM` will."""
    return expect_hand_in(file, "LSTM")
