"""The tuned twins of the LSTM, the GRU and the plain RNN, which compute what `cells/` does. See docs/kernel.md.

A twin writes on a tape, which has a page of (rows, trials) for each step. A page starts with x = [1, u, h], so one
product W·x gives the sums of all gates, each in a contiguous slot. Training keeps the whole tape, and a stepper
writes over a few pages.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any, ClassVar

import numpy as np
from numpy import add, divide, exp, multiply, subtract, tanh  # on small arrays, the lookups of "np." would show

from rnncount.core.arrays import Array, Params
from rnncount.rnn.fast import in_place
from rnncount.rnn.tokens import OneHot, among_present, sum_by_token

BLOCK_VALUES = 64_000  # steps × trials × neurons that are worked on at once; it changes the speed and the rounding
_SMALL_PRODUCT = 20_000  # multiplications that take about as long as a call
MakeTwin = Callable[[Params, int, Any], "Twin"]


class Twin(ABC):
    """A cell's weights, arranged for the tape.

    `vocabulary` is None if the inputs are values. For tokens, it picks the columns of W_ih that they stand for.
    """

    n_parts: ClassVar[int]  # of the state; the first is the output, h
    n_slots: ClassVar[int]
    n_kept: ClassVar[int] = 0  # further parts of a page, for the backward pass
    from_h: ClassVar[tuple[int, ...]]  # the slot that each gate's rows of W_hh feed; these are the last slots
    from_u: ClassVar[tuple[int, ...]]  # the same for W_ih; these are the first
    sigmoids: ClassVar[slice] = slice(0)
    back_product: Callable  # with W_hhᵀ, in the order of the slots

    def __init__(self, p: Params, n_trials: int, vocabulary: Any) -> None:
        N = self.N = p["W_hh"].shape[1]
        self.dtype = p["W_hh"].dtype
        self.one = np.ones((), self.dtype)
        self.n_first = 1 + (p["W_ih"].shape[1] if vocabulary is None else 0)  # the rows of [1, u]
        self.n_read = self.n_first + N  # the rows of x
        self.page_shape = (self.n_first + (self.n_parts + self.n_slots + self.n_kept) * N, n_trials)
        self.rows_h, self.rows_u = ((N * np.c_[list(to)] + np.arange(N)).ravel() for to in (self.from_h, self.from_u))
        negated = slice(N * (self.sigmoids.start or 0), N * self.sigmoids.stop)  # their sums are wanted as −a

        self.W = np.zeros((self.n_slots * N, self.n_read), self.dtype)
        self.W[self.rows_h, self.n_first :] = p["W_hh"]
        if "b_ih" in p:
            self.W[self.rows_u, 0] = p["b_ih"]
            self.W[self.rows_h, 0] += p["b_hh"]
        if vocabulary is None:
            self.W[self.rows_u, 1 : self.n_first] = p["W_ih"]
        else:
            self.table = p["W_ih"][:, vocabulary].take(self.rows_u.argsort(), axis=0)
            self.table[negated] *= -1
            self.columns = np.empty((len(self.table), n_trials), self.dtype)
        self.W[negated] *= -1
        self.product = _product_with(self.W, n_trials)

    def blank_tape(self, n_pages: int, state: Array) -> Array:
        tape = np.empty((n_pages, *self.page_shape), self.dtype)
        tape[:, 0] = 1
        self.states(tape)[0] = state
        return tape

    def parts(self, pages: Array, start: int, stop: int = 0) -> Array:
        """A part of N rows after [1, u], or several."""
        return pages[..., self.n_first + start * self.N : self.n_first + (stop or start + 1) * self.N, :]

    def split(self, rows: Array) -> list[Array]:
        return [rows[..., start : start + self.N, :] for start in range(0, rows.shape[-2], self.N)]

    def states(self, pages: Array) -> Array:
        """(pages, B, S), as the cell has them."""
        return self.parts(pages, 0, self.n_parts).swapaxes(1, 2)

    def look_up(self, tokens: Array) -> Array:
        return self.table.take(tokens, 1, self.columns, "wrap")  # they were checked, and this mode does not buffer

    def write(self, pages: Array, views: Iterable[tuple], u: Array) -> None:
        """Run the steps of u from the state on the first page."""
        if isinstance(u, OneHot):
            self.forward(zip(views, u.tokens))
        else:
            pages[: len(u), 1 : self.n_first] = u.swapaxes(1, 2)
            self.forward(zip(views, repeat(None, len(u))))

    @abstractmethod
    def views(self, pages: Array, following: Array) -> Iterable[tuple]:
        """For each page, the pieces that `forward` works on, with those of the following page that it writes."""

    @abstractmethod
    def forward(self, steps: Iterable[tuple[tuple, Any]]) -> None:
        """Take steps, each given as its views and its tokens, if any. It must work if the two pages are the same."""

    @abstractmethod
    def backward(self, pages: Array, d_outs: Array, d_state: Array, deltas: Array) -> None:
        """Take d_state, (S, B), back through these pages, and write δ, the adjoint of each slot's sum, for each step.

        The slopes do not depend on the adjoints, so they are written first, for all steps at once.
        """


class LSTMTwin(Twin):
    """After [1, u], a page holds h, c, the slots g, f, i and o, and the tanh of the new c."""

    n_parts, n_slots, n_kept = 2, 4, 1
    from_h = from_u = (2, 1, 0, 3)
    sigmoids = slice(1, 4)

    def views(self, pages: Array, following: Array) -> Iterable[tuple]:
        _, _, g, _, _, o, tanh_c = self.split(pages[:, self.n_first :])
        h, c, spare = self.split(self.parts(following, 0, 3))
        x, slots, sigmoids = pages[:, : self.n_read], self.parts(pages, 2, 6), self.parts(pages, 3, 6)
        c_g, f_i, products = self.parts(pages, 1, 3), self.parts(pages, 3, 5), self.parts(following, 1, 3)
        return zip(x, slots, sigmoids, g, o, c_g, f_i, products, spare, c, tanh_c, h)

    def forward(self, steps: Iterable[tuple[tuple, Any]]) -> None:
        product, one = self.product, self.one
        for (x, slots, over, g, over_o, c_g, over_f_i, products, i_g, c, tanh_c, h), tokens in steps:
            product(x, slots)
            if tokens is not None:
                slots += self.look_up(tokens)
            exp(over, over)
            add(over, one, over)  # 1/f, 1/i and 1/o
            tanh(g, g)
            divide(c_g, over_f_i, products)
            add(c, i_g, c)
            tanh(c, tanh_c)
            divide(tanh_c, over_o, h)

    def backward(self, pages: Array, d_outs: Array, d_state: Array, deltas: Array) -> None:
        _, c, g, *_, tanh_c = self.split(pages[:-1, self.n_first :])
        h = self.parts(pages[1:], 0)
        gates = divide(self.one, self.parts(pages[:-1], 3, 6))
        f, i, o = self.split(gates)
        of_g, of_f, of_i, of_o = self.split(deltas)
        subtract(self.one, gates, deltas[:, self.N :])
        of_f *= f
        of_f *= c  # c·f·(1 − f)
        of_o *= h  # tanh c·o·(1 − o)
        multiply(i, g, of_g)
        of_i *= of_g  # g·i·(1 − i)
        of_g *= g
        subtract(i, of_g, of_g)  # i·(1 − g²)
        of_c = subtract(o, multiply(h, tanh_c, i), o)  # o·(1 − tanh² c), the slope of h in c

        d_h, d_c = self.split(d_state)
        steps = (block[::-1] for block in (deltas, of_g, of_f, of_i, of_o, of_c, f, d_outs))
        for delta, d_g, d_f, d_i, d_o, through_h, f_now, d_out in zip(*steps):
            d_h += d_out
            d_o *= d_h
            through_h *= d_h
            d_c += through_h
            d_g *= d_c
            d_f *= d_c
            d_i *= d_c
            d_c *= f_now
            self.back_product(delta, d_h)


class GRUTwin(Twin):
    """After [1, u], a page holds h and the slots n, r, z and h_n. r multiplies only h_n, so that stays apart."""

    n_parts, n_slots = 1, 4
    from_u = (1, 2, 0)
    from_h = (1, 2, 3)
    sigmoids = slice(1, 3)

    def __init__(self, p: Params, n_trials: int, vocabulary: Any) -> None:
        super().__init__(p, n_trials, vocabulary)
        self.apart = self.W.size * n_trials > _SMALL_PRODUCT  # h does not reach n, so its own product skips the zeros
        self.product = _product_with(self.W[self.apart * self.N :], n_trials)
        self.product_n = self.W[: self.N, : self.n_first].copy().dot

    def views(self, pages: Array, following: Array) -> Iterable[tuple]:
        x, u = pages[:, : self.n_read], pages[:, : self.n_first]
        slots, from_u, sigmoids = self.parts(pages, 1 + self.apart, 5), self.parts(pages, 1, 4), self.parts(pages, 2, 4)
        return zip(x, slots, u, from_u, sigmoids, *self.split(pages[:, self.n_first :]), self.parts(following, 0))

    def forward(self, steps: Iterable[tuple[tuple, Any]]) -> None:
        product, one = self.product, self.one
        for (x, slots, u, from_u, over, h_before, n, over_r, over_z, h_n, h), tokens in steps:
            product(x, slots)
            if self.apart:
                self.product_n(u, n)
            if tokens is not None:
                from_u += self.look_up(tokens)
            exp(over, over)
            add(over, one, over)  # 1/r and 1/z
            divide(h_n, over_r, h_n)
            add(n, h_n, n)
            tanh(n, n)
            subtract(h_before, n, h)
            divide(h, over_z, h)
            add(h, n, h)

    def backward(self, pages: Array, d_outs: Array, d_state: Array, deltas: Array) -> None:
        _, n, _, _, r_h_n = self.split(pages[:-1, self.n_first :])
        gates = divide(self.one, self.parts(pages[:-1], 2, 4))
        r, z = self.split(gates)
        of_n, of_r, of_z, of_h_n = self.split(deltas)
        subtract(self.one, gates, deltas[:, self.N : 3 * self.N])
        multiply(n, n, of_n)
        subtract(self.one, of_n, of_n)
        of_n *= of_z  # (1 − z)·(1 − n²)
        multiply(of_n, r, of_h_n)
        of_r *= of_n
        of_r *= r_h_n  # of_n·h_n·r·(1 − r)
        of_z *= subtract(self.parts(pages[1:], 0), n, r)  # (h − n)·z·(1 − z), since the new h is n + z·(h − n)

        d_h = d_state
        steps = (block[::-1] for block in (deltas[:, self.N :], of_n, of_r, of_z, of_h_n, z, d_outs))
        for delta, d_n, d_r, d_z, d_h_n, direct, d_out in zip(*steps):
            d_h += d_out
            d_n *= d_h
            d_r *= d_h
            d_z *= d_h
            d_h_n *= d_h
            direct *= d_h
            self.back_product(delta, d_h)
            d_h += direct


class ElmanTwin(Twin):
    """After [1, u], a page holds h and one slot, the drive."""

    n_parts, n_slots = 1, 1
    from_h = from_u = (0,)

    def __init__(self, p: Params, n_trials: int, vocabulary: Any, activation: str) -> None:
        super().__init__(p, n_trials, vocabulary)
        self.activation = activation
        self.zero = np.zeros((self.N, n_trials), self.dtype)

    def views(self, pages: Array, following: Array) -> Iterable[tuple]:
        return zip(pages[:, : self.n_read], self.parts(pages, 1), self.parts(following, 0))

    def forward(self, steps: Iterable[tuple[tuple, Any]]) -> None:
        product, f, zero = self.product, in_place.FUNCTIONS[self.activation], self.zero
        for (x, drive, h), tokens in steps:
            product(x, drive)
            if tokens is not None:
                drive += self.look_up(tokens)
            f(drive, zero, out=h)

    def backward(self, pages: Array, d_outs: Array, d_state: Array, deltas: Array) -> None:
        in_place.SLOPES[self.activation](self.parts(pages[:-1], 1), deltas)
        for delta, d_out in zip(deltas[::-1], d_outs[::-1]):
            d_state += d_out
            delta *= d_state
            self.back_product(delta, d_state)


@np.errstate(over="ignore")  # a sigmoid is 1/(1 + e⁻ᵃ), and where e⁻ᵃ overflows it is rightly 0
def run_twin(make: MakeTwin, p: Params, state: Array, u: Array, with_d_u: bool) -> tuple[Array, Array, Callable]:
    """What `Cell.run` returns: the last state, every step's output, and the backward pass."""
    T, B, I = u.shape
    present, u = among_present(u) if isinstance(u, OneHot) else (None, u)
    twin = make(p, B, present)
    N = twin.N
    # The outputs take spare pages. The allocator keeps one piece for the next call, but would give two back to the
    # system, and fresh memory costs as much as the arithmetic on it.
    memory = twin.blank_tape(T + 2 + T * N // twin.page_shape[0], state)
    tape = memory[: T + 1]
    outs = memory[T + 1 :].ravel()[: T * B * N].reshape(T, B, N)
    twin.write(tape, twin.views(tape[:-1], tape[1:]), u)
    outs[...] = twin.states(tape)[1:, :, :N]
    n = min(max(BLOCK_VALUES // (B * N), 1), T)
    n_h, n_u = len(twin.rows_h), len(twin.rows_u)

    @np.errstate(over="ignore")
    def back(d_state: Array, d_outs: Array, grads: Params) -> tuple[Array, Array | None]:
        twin.back_product = _product_with(p["W_hh"].T.take(twin.rows_h.argsort(), axis=1), B)
        W_ih = p["W_ih"][twin.rows_u.argsort()] if with_d_u else p["W_ih"]
        d_state = d_state.T.astype(twin.dtype, order="C")
        d_W = np.zeros((twin.n_slots * N, twin.n_read), twin.dtype)
        d_table = np.zeros((0 if present is None else len(present), twin.n_slots * N), twin.dtype)
        d_u = np.empty((T, B, I), twin.dtype) if with_d_u else None
        block = np.empty((n, twin.n_slots * N, B), twin.dtype)

        for start in reversed(range(0, T, n)):
            steps = slice(start, start + n)
            pages = tape[start : start + n + 1]
            deltas = block[: len(pages) - 1]
            twin.backward(pages, d_outs[steps].swapaxes(1, 2).copy(), d_state, deltas)
            delta = _as_rows(deltas)
            x = _as_rows(pages[:-1, : twin.n_read])
            d_W[-n_h:] += delta[:, -n_h:].T @ x
            d_W[:-n_h, : twin.n_first] += delta[:, :-n_h].T @ x[:, : twin.n_first]  # the slots that h does not reach
            if isinstance(u, OneHot):
                d_table += sum_by_token(u[steps], delta)
            if d_u is not None:
                np.matmul(delta[:, :n_u], W_ih, d_u[steps].reshape(-1, I))

        grads["W_hh"] += d_W[twin.rows_h, twin.n_first :]
        if present is None:
            grads["W_ih"] += d_W[twin.rows_u, 1 : twin.n_first]
        else:
            grads["W_ih"][:, present] += d_table.T[twin.rows_u]
        if "b_ih" in grads:
            grads["b_ih"] += d_W[twin.rows_u, 0]
            grads["b_hh"] += d_W[twin.rows_h, 0]
        return d_state.T, d_u

    return twin.states(tape)[-1].copy(), outs, back


def _as_rows(pages: Array) -> Array:
    """(steps, n, B) as (steps · B, n)."""
    return pages.swapaxes(0, 1).reshape(pages.shape[1], -1).T  # this copy moves whole runs of trials, so it is quick


def _product_with(W: Array, B: int) -> Callable[[Array, Array], object]:
    """A function of (x, out) that writes W·x, for an x of B columns."""
    return (np.asfortranarray(W) if B == 1 else W).dot  # for one column, that order is faster by a third
