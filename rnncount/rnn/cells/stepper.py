"""Steppers run a cell forward only. They hold its state from call to call, and nothing for a backward pass."""

from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params
from rnncount.rnn.fast.gated import MakeTwin

_TAPE_VALUES = 100_000  # so that a twin's few pages stay in the cache
_MOST_PAGES = 128


class Stepper:
    """The stepper of any cell, which calls its `step`."""

    def __init__(self, cell: Any, p: Params, state: Array) -> None:
        self.cell = cell
        self.p = p
        self.now = state
        self.dtype = state.dtype  # a cell may promote its arithmetic

    def state(self) -> Array:
        """A copy of the state, (B, S)."""
        return np.array(self.now, self.dtype)

    def step(self, u: Any, xi: Array) -> Array:
        """The output for one input, (B, I), or (I,) if B is 1. The next call may write over it."""
        own: Any = np.array(u, self.dtype, ndmin=2) if isinstance(u, np.ndarray) else u  # a copy, which it may keep
        self.now, out, _ = self.cell.step(self.p, self.now, own, xi)
        return np.asarray(out, self.dtype)

    def run(self, u: Array, xi: Array, states: Array | None = None) -> Array:
        """The outputs for a stretch of inputs, (T, B, I). Each step's state is written into `states`, if given."""
        if not self.cell.n_state:  # no step waits for another, so the cell may take them all at once
            return self.cell.run(self.p, self.now, u, xi)[1]
        outs = np.empty((*u.shape[:2], self.cell.n_out), self.dtype)
        for t in range(len(u)):
            outs[t] = self.step(u[t], xi[t])
            if states is not None:
                states[t] = self.now
        return outs


class TwinStepper(Stepper):
    """Goes over the same few pages of a twin's tape again and again. Between calls, the first page holds the state.

    A twin's sigmoids overflow harmlessly, so its caller should have NumPy ignore that.
    """

    def __init__(self, make: MakeTwin, p: Params, state: Array, tokens: bool) -> None:
        self.make, self.p = make, p
        twin = self.twin = make(p, len(state), slice(None) if tokens else None)
        n_steps = min(max(_TAPE_VALUES // np.prod(twin.page_shape), 1), _MOST_PAGES)
        self.tape = twin.blank_tape(n_steps + 1, state)
        self.states = twin.states(self.tape)
        self.views: list[tuple] = []
        (self.in_place,) = twin.views(self.tape[:1], self.tape[:1])
        self.u = None if tokens else self.tape[0, 1 : twin.n_first].T
        self.out = self.states[0, :, : twin.N]

    def __reduce__(self) -> tuple:
        """A copy must make its own views, or they would come loose from its tape."""
        return TwinStepper, (self.make, self.p, self.state(), self.u is None)

    def state(self) -> Array:
        return self.states[0].copy()

    def step(self, u: Any, xi: Array) -> Array:
        if self.u is not None:
            self.u[...] = u
        self.twin.forward([(self.in_place, u.tokens if self.u is None else None)])
        return self.out

    def run(self, u: Array, xi: Array, states: Array | None = None) -> Array:
        n = min(len(self.tape) - 1, len(u))
        if len(self.views) < n:
            self.views = list(self.twin.views(self.tape[:n], self.tape[1:]))
        outs = np.empty((len(u), *self.out.shape), self.out.dtype)
        for start in range(0, len(u), n):
            steps = slice(start, start + n)
            self.twin.write(self.tape, self.views, u[steps])
            written = self.states[1 : 1 + len(outs[steps])]
            outs[steps] = written[..., : self.twin.N]
            if states is not None:
                states[steps] = written
            self.states[0] = written[-1]
        return outs
