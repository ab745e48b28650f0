"""Holding a cell's backward pass to finite differences, from one step upwards, and naming the usual slips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, Seed, flatten, generator
from rnncount.core.errors import lines_outside, require, whole_number
from rnncount.gradients.check import inner_check
from rnncount.gradients.report import GradientReport, ParameterCheck
from rnncount.rnn.batch import Batch
from rnncount.rnn.cells.cell import NETWORK_ARRAYS, Cell, first_arrays, require_cell
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.simulation import record
from rnncount.rnn.tokens import OneHot

STATE = "the state"
INPUT = "the input"
_TOLERANCE = 1e-6
_ENTRIES = 12  # of each array, one by one; random directions move all the others
_JOLT = 0.3  # of an array's size, so that zeros and symmetries in the first weights hide nothing
_SAME = 1e-9
_OTHER_SCALES = (0.1, 5, 30, 300)  # a slope that forgets a clip at 6 is right until a value gets there
_VISITED = 16  # steps of the trials, on which training checks a cell


def _run(cell: Cell, *arguments: Any, **options: Any) -> Any:
    """The cell's own steps, and not its twin."""
    return (type(cell) if cell.whole_trials else Cell).run(cell, *arguments, **options)


class _Slip(Exception):
    """A mistake that shows without finite differences: the array that it is in, and what it is."""


@dataclass(frozen=True)
class _Case:
    """Random values for a few steps. The loss is Σ d_state·(the last state) + Σ d_out·out."""

    cell: Cell
    p: Params
    state: Array
    u: Array
    xi: Array
    d_state: Array
    d_out: Array

    @property
    def point(self) -> Params:
        return {**self.p, STATE: self.state, INPUT: self.u}

    def loss(self, point: Params) -> float:
        p = {name: point[name] for name in self.p}
        state, outs, _ = _run(self.cell, p, point[STATE], point[INPUT], self.xi)
        return float(np.sum(self.d_state * state) + np.sum(self.d_out * outs))

    def claimed(self, meanwhile: Callable[[Params], object] = lambda p: None) -> Params:
        """What the backward pass says. `meanwhile` may change the arrays after the forward pass has used them."""
        p = {name: array.copy() for name, array in self.p.items()}
        _, _, back = _run(self.cell, p, self.state, self.u, self.xi, with_d_u=True)
        meanwhile(p)
        grads = {name: np.zeros_like(array) for name, array in p.items()}
        d_state, d_u = back(self.d_state, self.d_out, grads)
        return {**grads, STATE: d_state, INPUT: np.asarray(d_u)}

    def check(self, claimed: Params | None = None, only: str | None = None) -> GradientReport:
        claimed = self.claimed() if claimed is None else claimed
        names = [name for name, array in self.point.items() if array.size and only in (None, name)]
        point = {name: self.point[name] for name in names}
        grads = {name: claimed[name] for name in names}
        return inner_check(
            lambda moved: self.loss(self.point | moved), point, grads, tolerance=_TOLERANCE, max_entries=_ENTRIES
        )

    def __str__(self) -> str:
        T, B, I = self.u.shape
        return f"{T} step{'s' * (T > 1)} of {B} trial{'s' * (B > 1)} with {I} input{'s' * (I > 1)}"


def check_cell(cell: Cell, *, n_inputs: int | None = None, rng: Seed = 0) -> GradientReport:
    """Check a cell's `back` against finite differences of its `step`, for each array, the state and the input.

    It tries one step of one trial, then several trials, then several steps, with sizes that all differ, and then
    much smaller and larger states and inputs. The report is that of the first case that fails, and names the slip if it
    is a usual one. Give `n_inputs` if the cell needs a certain number.

    >>> import rnncount as rc
    >>> report = rc.check_cell(rc.cells.LSTM(3))
    >>> report.ok, list(report.parameters)
    (True, ['W_ih', 'W_hh', 'b_ih', 'b_hh', 'the state', 'the input'])
    """
    require_cell(cell)
    random = generator(rng)
    unlike = [size for size in range(2, 9) if size not in (cell.n_state, cell.n_out, cell.n_noise, n_inputs)]
    B = unlike[0]
    I = unlike[1] if n_inputs is None else whole_number("n_inputs", n_inputs)
    doubtful = None
    for n_steps, n_trials in ((1, 1), (1, B), (2, B), (5, B)):
        case = _random_case(cell, n_steps, n_trials, I, random)
        where = f"The smallest case that fails is {case}."
        try:
            if not cell.whole_trials:
                _inspect_one_step(case)
        except _Slip as slip:
            name, sentence = slip.args
            failed = ParameterCheck(name, 1, 0, 1, None, np.nan, np.nan, np.nan)
            return GradientReport({name: failed}, _TOLERANCE, {name: sentence}, (where,))
        report = case.check()
        if report.outcome == "wrong":
            return replace(report, diagnosis=_diagnosis(case, report), notes=(*report.notes, where))
        if not report.ok and doubtful is None:
            doubtful = replace(report, notes=(*report.notes, f"That is on {case}."))
    for scale in _OTHER_SCALES:
        case = _random_case(cell, 1, 4 * B, I, random)
        failed_report = _failure(replace(case, state=scale * case.state, u=scale * case.u), f"of a size near {scale:g}")
        if failed_report is not None:
            return failed_report
    return report if doubtful is None else doubtful


def require_right_gradient(net: CellNetwork, batch: Batch) -> None:
    """Refuse to train a cell that fails `check_cell`, or that is wrong where these trials take it."""
    cell = net.cell
    checked = check_cell(cell, n_inputs=net.n_inputs)
    report = checked if checked.outcome == "wrong" else None
    if report is None and not cell.whole_trials:
        report = _failure(_visited_case(net.astype(np.float64), batch), "from the task's own trials")
    if report is not None:
        found = " ".join([*dict.fromkeys(report.diagnosis.values()), *report.notes])
        advice = "If its backward pass is meant to differ, set exact_gradient = False"
        require(False, f"{cell!r} fails check_cell. {found} {advice}")


def _failure(case: _Case, values: str) -> GradientReport | None:
    """At extreme values a right cell may overflow, or be too flat to judge, so only a clear failure counts."""
    with np.errstate(all="ignore"):
        claimed = case.claimed()
        if not (np.isfinite(case.loss(case.point)) and np.isfinite(flatten(claimed)).all()):
            return None
        report = case.check(claimed)
    if report.outcome != "wrong":
        return None
    return replace(
        report, notes=(*report.notes, f"It fails on states and inputs {values}: is a clip or a kink left out?")
    )


def _visited_case(net: CellNetwork, batch: Batch) -> _Case:
    """Single steps of the trials, side by side: those with the largest states and inputs, and some others."""
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        trace = record(net, replace(batch, rng=rng))
    states = np.nan_to_num(np.concatenate([trace.r0[None], trace.state[:-1]]), posinf=0, neginf=0)
    sizes = np.abs(states).max(axis=-1, initial=0).ravel()
    if not isinstance(batch.u, OneHot):
        sizes = sizes + np.abs(batch.u).max(axis=-1).ravel()
    rows = np.concatenate([np.argsort(sizes)[-_VISITED // 2 :], rng.integers(len(sizes), size=_VISITED // 2)])
    t, b = np.unravel_index(rows, states.shape[:2])
    cell = net.cell
    p = {name: array for name, array in net.params.items() if name not in NETWORK_ARRAYS}
    state, u = (  # off the kinks on which zeros sit
        array + 1e-3 * rng.normal(size=array.shape) for array in (states[t, b], np.asarray(batch.u[t, b], float)[None])
    )
    xi = rng.normal(size=(1, len(rows), cell.n_noise))
    return _Case(cell, p, state, u, xi, rng.normal(size=state.shape), rng.normal(size=(1, len(rows), cell.n_out)))


def _random_case(cell: Cell, T: int, B: int, I: int, rng: np.random.Generator) -> _Case:
    p = first_arrays(cell, rng, I)
    for name, array in p.items():
        p[name] = np.asarray(array + _JOLT * (np.abs(array).mean() or 1) * rng.normal(size=array.shape))
    for name, (lowest, highest) in cell.bounds(p).items():  # outside them, a logarithm or a root may be undefined
        if name in p:
            mirrored = 2 * np.clip(p[name], lowest, highest) - p[name]
            p[name] = np.asarray(np.clip(mirrored, lowest, highest))
    state = rng.uniform(-1, 1, (B, cell.n_state))
    u = rng.normal(size=(T, B, I))
    xi = rng.normal(size=(T, B, cell.n_noise))
    return _Case(cell, p, state, u, xi, rng.normal(size=state.shape), rng.normal(size=(T, B, cell.n_out)))


def _inspect_one_step(case: _Case) -> None:
    """Raise a _Slip for a wrong shape, an argument changed in place, hidden randomness, or `=` for `+=`."""
    given = {name: array.copy() for name, array in case.p.items()}
    arguments = {"state": case.state.copy(), "u": case.u[0].copy(), "xi": case.xi[0].copy()}
    watched = {f'p["{name}"]': array for name, array in given.items()} | arguments
    new_state, out, back = _called(
        "step", 3, "(new_state, out, back)", watched, case.cell.step, given, *arguments.values()
    )
    _require_shape("step", "new_state", new_state, case.state.shape, "(trials, n_state)")
    _require_shape("step", "out", out, case.d_out[0].shape, "(trials, n_out)")
    if not (np.isfinite(new_state).all() and np.isfinite(out).all()):
        raise _Slip("step", "step gives NaN or infinity on a random state and input, so it cannot be checked.")

    adjoints = {"d_state": case.d_state.copy(), "d_out": case.d_out[0].copy()}
    watched |= adjoints | {"new_state": new_state, "out": out}
    grads = {name: np.zeros_like(array) for name, array in given.items()}
    d_before, d_u = _called("back", 2, "(d_state_before, d_u)", watched, back, *adjoints.values(), grads)
    _require_shape("back", "d_state_before", d_before, case.state.shape, "that of state")
    _require_shape("back", "d_u", d_u, case.u[0].shape, "that of u")
    for name in grads.keys() - given.keys():
        raise _Slip("back", f'back writes grads["{name}"], but init makes no array of that name.')
    for name, array in given.items():
        _require_shape("back", f'grads["{name}"]', grads[name], array.shape, "that of its array")

    again, _, back = case.cell.step(given, case.state, case.u[0], case.xi[0])
    if not np.array_equal(again, new_state):
        raise _Slip("step", "step gives another result each time. Take noise from xi, and keep all memory in state.")
    from_ones = {name: np.ones_like(array) for name, array in given.items()}
    back(case.d_state, case.d_out[0], from_ones)
    for name in given:
        if np.allclose(from_ones[name], grads[name], rtol=_SAME, atol=_SAME):
            raise _Slip(name, f'back sets grads["{name}"] with =, which wipes out the later steps\' share. Use +=.')


def _called(name: str, n_results: int, results: str, watched: Params, function: Any, *arguments: Any) -> Any:
    before = {key: np.copy(array) for key, array in watched.items()}
    try:
        with np.errstate(all="ignore"):
            found = function(*arguments)
    except Exception as error:
        line = lines_outside(error)[-1]
        shapes = isinstance(error, ValueError) and any(word in str(error) for word in ("shape", "dimension"))
        hint = " The shapes do not fit: look for a transpose that is missing or extra, or a missing sum." * shapes
        hint += " Is that one of the arrays that init returns?" * isinstance(error, KeyError)
        at = f"at line {line.lineno}" + f", `{line.line}`" * bool(line.line)
        raise _Slip(name, f"{name} raises {type(error).__name__} {at}: {str(error).strip()}.{hint}") from None
    if not (isinstance(found, tuple | list) and len(found) == n_results):
        raise _Slip(name, f"{name} must return {results}.")
    for key, array in watched.items():
        if not np.array_equal(array, before[key]):
            raise _Slip(name, f"{name} changes {key} in place, and it is still needed. Write x = x + y for x += y.")
    return found


def _require_shape(function: str, name: str, array: Any, shape: tuple[int, ...], meaning: str) -> None:
    if not isinstance(array, np.ndarray | np.generic | float):
        raise _Slip(function, f"{function} gives {type(array).__name__} for {name}, which must be an array of {shape}.")
    if np.shape(array) != shape:
        hint = " It is transposed." * (np.shape(array) == shape[::-1])
        raise _Slip(function, f"{name} has the wrong shape: {np.shape(array)}, not {meaning}, {shape}.{hint}")


def _diagnosis(case: _Case, report: GradientReport) -> dict[Any, str]:
    """A slip that only a cell can make, or else what `gradcheck` saw in the numbers."""
    return {name: next(_slips(case, name), sentence) for name, sentence in report.diagnosis.items()}


def _slips(case: _Case, name: str) -> Iterator[str]:
    """Each slip is tried by an experiment on the backward pass, and is named only if the experiment confirms it."""
    subject = {STATE: "d_state_before", INPUT: "d_u"}.get(name, f'grads["{name}"]')
    claimed = case.claimed()[name]
    if len(case.u) > 1:
        yield from _slips_over_steps(case)
    if not claimed.any():
        yield f"{subject} stays zero: the path to {name} is left out."
    for matrix, array in case.p.items():
        if array.ndim == 2 and len(array) == len(array.T):
            turned = case.claimed(lambda p: np.copyto(p[matrix], p[matrix].T.copy()))  # noqa: B023
            if case.check(turned, only=name).ok:
                yield f"{subject} is right if back uses the transpose of {matrix}: a .T is missing or extra."

    alone = {"d_state": replace(case, d_out=0 * case.d_out), "d_out": replace(case, d_state=0 * case.d_state)}
    for adjoint, part in alone.items():
        if not part.claimed()[name].any() and part.check(only=name).outcome == "wrong":
            yield f"{subject} does not depend on {adjoint}: that path is left out."
    if name == STATE:
        yield from _paths_left_out(case, claimed)


def _slips_over_steps(case: _Case) -> Iterator[str]:
    """One step was right, so look for a `back` that a later step spoils."""
    first = replace(case, u=case.u[:1], xi=case.xi[:1], d_out=case.d_out[:1])
    later_step = first.claimed(lambda p: case.cell.step(p, -case.state, case.u[1], case.xi[1]))
    if any(not np.array_equal(array, later_step[name]) for name, array in first.claimed().items()):
        yield "back reads values that a later step overwrites. Keep them in step's own variables, and not on self."


def _paths_left_out(case: _Case, claimed: Array) -> Iterator[str]:
    """The old state reaches the new one through matrices, and often directly too, by a leak or a gate."""
    for matrix, array in case.p.items():
        if array.ndim == 2 and np.array_equal(claimed, case.claimed(lambda p: p[matrix].fill(0))[STATE]):  # noqa: B023
            without = replace(case, p={**case.p, matrix: 0 * array})
            if without.check(only=STATE).ok:
                yield f"d_state_before leaves out the path through {matrix}."
    no_matrices = replace(case, p={name: array * (array.ndim < 2) for name, array in case.p.items()})
    if no_matrices.check(only=STATE).outcome == "wrong":
        yield "d_state_before leaves out, or gets wrong, a direct path from the old state, as by a leak or a gate."
