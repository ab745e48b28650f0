"""Trials to learn from: arrays of inputs and targets."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, fingerprint, finite_array, real_array
from rnncount.core.errors import InputError, require, whole_number
from rnncount.rnn.batch import Batch
from rnncount.rnn.checks import at_every_step, checked_start, checked_targets, counted_labels, require_loss_fits
from rnncount.rnn.losses import Loss, live_steps
from rnncount.rnn.network import CellNetwork, require_steps
from rnncount.rnn.tokens import OneHot, one_hot, tokens_of_text

MAX_CLASSES = 1_000_000  # or tokens
_ENOUGH_STEPS = 100_000
TOKENS_OR_NUMBERS = "for tokens give n_tokens, and for numbers pass inputs.astype(float), and likewise the targets"


@dataclass(frozen=True)
class Stream:
    """How the trials of a task join up again into one series."""

    lengths: tuple[int, ...]
    forecasts: tuple[int, ...]  # for each target, the input whose next value it is; empty unless all have one


@dataclass(frozen=True, eq=False)
class Task:
    """Training trials: `inputs` (B, I) or (T, B, I), `targets` (T, B, O), and optional loss weights `mask`.

    For the cross-entropy, `targets` holds integer labels, (T, B), from 0 to below `n_classes`. `mask` is (T,), (T, B)
    or (T, B, O). A target that is NaN, or that a `numpy.ma` array hides, gets a weight of 0. `stages` is a curriculum:
    stage k trains on the first `stages[k]` steps. `r0`, (B, S), gives each trial a starting state.

    Integer `inputs` of (T, B) are tokens, from 0 to below `n_tokens`. Both counts are by default one more than the
    largest value. Integers that could be either tokens or amounts are refused: give `n_tokens`, or pass floats.
    The arguments from `alphabet` on are set by `from_trials` and `from_stream`.

    >>> Task(inputs=np.ones((8, 1)), targets=np.ones((50, 8, 1))).stages
    (50,)
    """

    inputs: Array
    targets: Array
    mask: Array | None = None
    stages: tuple[int, ...] = ()
    _: KW_ONLY
    r0: Array | None = None
    n_tokens: int | None = None
    n_classes: int | None = None
    alphabet: str = ""
    spelled_targets: bool = False
    answers_last: bool = False
    stream: Stream | None = None

    def __post_init__(self) -> None:
        for name in ("inputs", "targets"):
            _refuse_unequal_lengths(name, getattr(self, name))
        targets, mask = checked_targets("targets", self.targets, self.mask)
        T, B = targets.shape[:2]
        inputs = _checked_inputs(self.inputs, T, B, self.n_tokens)
        require(
            all(inputs.shape) and inputs.shape[:-1] in ((B,), (T, B)),
            f"inputs has shape {inputs.shape}, but the targets need ({B}, inputs) or ({T}, {B}, inputs)",
        )
        listed = np.ndim(self.stages) == 1 and all(n in range(1, T + 1) for n in self.stages)
        require(listed, f"stages must list step counts from 1 to {T}, such as ({T},), and not be {self.stages}")
        stages = tuple(int(n) for n in self.stages) or (T,)
        if mask is not None:
            require(mask.any(), "mask is zero everywhere, so there is nothing to learn")
            require(
                mask[: min(stages)].any(),
                f"the loss's mask is zero throughout the stage of {min(stages)} steps, so it has nothing to learn",
            )
        r0 = None if self.r0 is None else finite_array("r0", self.r0)
        if r0 is not None:
            require(r0.ndim and r0.shape[:-1] in ((), (B,)), f"r0 has shape {r0.shape}, not ({B}, numbers of state)")
            r0 = np.broadcast_to(r0, (B, r0.shape[-1]))
        for name, value in {"inputs": inputs, "targets": targets, "mask": mask, "stages": stages, "r0": r0}.items():
            object.__setattr__(self, name, value)
        self._check_classes()

    def _check_classes(self) -> None:
        if self.targets.ndim == 3:
            require(self.n_classes is None, "n_classes is for integer labels of (steps, trials), and these are values")
            return
        largest = int(counted_labels(self.targets, self.mask).max())
        n_classes = largest + 1 if self.n_classes is None else whole_number("n_classes", self.n_classes)
        require(largest < n_classes, f"there is a label {largest}, but n_classes is {n_classes}")
        require(n_classes <= MAX_CLASSES, f"the labels make {n_classes:,} classes, and the limit is {MAX_CLASSES:,}")

    @classmethod
    def from_trials(
        cls,
        inputs: Sequence[Any],
        targets: Sequence[Any],
        mask: Sequence[Any] | None = None,
        *,
        last: bool = False,
        **others: Any,
    ) -> "Task":
        """A task from lists with one entry for each trial, of any lengths. Short trials are padded and masked.

        Trial k has inputs of (Tₖ, I), or a series, tokens or a str of (Tₖ,). Its targets are (Tₖ, O), or values or
        labels of (Tₖ,), and its mask, if any, is (Tₖ,) or (Tₖ, O). With `last=True` it has just one label, value or row
        of values, and one weight, which count at its last step. Other arguments, such as `r0`, go to the class.

        >>> task = Task.from_trials([np.ones((3, 2)), np.ones((5, 2))], [np.ones((3, 1)), np.ones((5, 1))])
        >>> task.inputs.shape, task.mask[:, 0, 0].tolist()
        ((5, 2, 2), [1.0, 1.0, 1.0, 0.0, 0.0])
        """
        require(not isinstance(inputs, str), "inputs must list the trials; for one long text use Task.from_stream")
        masks = [None] * len(inputs) if mask is None else mask
        counts = (len(inputs), len(targets), len(masks))
        require(min(counts) == max(counts) > 0, f"inputs, targets and mask must list the same trials, not {counts}")
        if all(isinstance(text, str) for text in inputs):
            inputs, targets, others = _from_text(inputs, targets, last, others)
        if last:  # one type for all trials, and a row for each, in which a masked array can still hide a label
            kind = real_array("targets", np.ma.filled(targets, 0) if np.ma.isMA(targets) else targets).dtype
            targets = [np.ma.asarray(target, kind) for target in targets]
        checked = []
        for k, trial in enumerate(zip(inputs, targets, masks)):
            try:
                checked.append(_one_trial(*trial, last))
            except InputError as error:
                raise InputError(f"trial {k}: {error}") from None
        inputs, targets, mask = zip(*checked)
        joined = _side_by_side("inputs", inputs)
        if joined.ndim == 2 and "n_tokens" not in others:
            require(joined.min() >= 0, f"inputs holds negative integers; {TOKENS_OR_NUMBERS}")
            joined = one_hot("inputs", joined, _checked_count(int(joined.max(initial=0)) + 1), np.float64)
        return cls(joined, _side_by_side("targets", targets), _side_by_side("mask", mask), answers_last=last, **others)

    @classmethod
    def from_stream(cls, inputs: Any, targets: Any, n_trials: int, mask: Any = None, **others: Any) -> "Task":
        """One long series, cut into `n_trials` pieces that train side by side. It is always scored in one piece.

        `inputs` is (L, I), or a series, tokens or a str of (L,). `targets` is (L, O), or values, labels or a str.

        >>> text = np.arange(1001) % 7
        >>> Task.from_stream(text[:-1], text[1:], n_trials=10).inputs.shape
        (100, 10, 7)
        """
        if isinstance(inputs, str):
            (inputs,), (targets,), others = _from_text([inputs], [targets], False, others)
        inputs, targets = finite_array("inputs", inputs), np.asanyarray(targets)
        arrays = {"inputs": inputs, "targets": targets, **({} if mask is None else {"mask": mask})}
        for name, array in arrays.items():
            same = inputs.ndim and inputs.shape[:1] == np.shape(array)[:1]
            require(same, f"inputs of {inputs.shape} and {name} of {np.shape(array)} must have as many steps")
        require(whole_number("n_trials", n_trials) <= len(inputs), f"{len(inputs)} steps cannot fill {n_trials} trials")

        forecasts = _forecast_inputs(inputs, targets) if targets.dtype.kind in "fiub" else ()
        if inputs.ndim == 1 and inputs.dtype.kind in "iu":
            lowest, highest = int(inputs.min()), int(inputs.max())
            numbered = "n_tokens" in others or 0 <= lowest <= highest / 2
            require(numbered, f"inputs holds integers from {lowest} to {highest}; {TOKENS_OR_NUMBERS}")
            if forecasts and "n_tokens" in others and targets.ndim == 1 and targets.dtype.kind != "f":
                others.setdefault("n_classes", others["n_tokens"])
        pieces = [np.array_split(array, n_trials) for array in arrays.values()]
        return cls.from_trials(*pieces, stream=Stream(tuple(map(len, pieces[0])), forecasts), **others)

    @property
    def n_steps(self) -> int:
        return self.targets.shape[0]

    @property
    def n_trials(self) -> int:
        return self.targets.shape[1]

    @property
    def n_inputs(self) -> int:
        return self.inputs.shape[-1]

    @property
    def n_outputs(self) -> int:
        """For labels, `n_classes`, or else one for each class up to the largest that has any weight."""
        if self.targets.ndim == 3:
            return self.targets.shape[2]
        return self.n_classes or int(counted_labels(self.targets, self.mask).max()) + 1

    def batch(self, trials: Array | slice, n_steps: int) -> tuple[Array, Array, Array | None]:
        """The inputs, targets and mask of some trials, cut to `n_steps`."""
        inputs = self.inputs[trials] if self.inputs.ndim == 2 else self.inputs[:n_steps, trials]
        mask = None if self.mask is None else self.mask[:n_steps, trials]
        return inputs, self.targets[:n_steps, trials], mask

    def fingerprint(self, text: str = "") -> str:
        return fingerprint([self.inputs, self.targets, self.mask, self.r0], text)

    def accuracy(self, y: Array) -> float:
        """The share of steps, weighted by the mask, at which the largest of y, (T, B, O), is the label.

        It is NaN if the targets are not labels. Override it to score trials in your own way.
        """
        if self.targets.ndim == 3:
            return math.nan
        return float(np.average(labels_of(y) == self.targets, weights=None if self.mask is None else self.mask[..., 0]))


TaskFunction = Callable[[np.random.Generator, int], Task]


def labels_of(y: Array) -> Array:
    """The likeliest class. A single output is the logit of a yes."""
    return y.argmax(axis=-1) if y.shape[-1] > 1 else y[..., 0] > 0


def draw_trials(task: Task | TaskFunction, rng: np.random.Generator, n_trials: int) -> Task:
    """A fixed task itself, or fresh trials from a function."""
    if isinstance(task, Task):
        return task
    trials = task(rng, n_trials)
    require(isinstance(trials, Task), f"the task's function must return an rnncount.Task, not {type(trials).__name__}")
    return trials


def kept_trials(task: Task | TaskFunction, rng: np.random.Generator, n_trials: int) -> Task:
    """Trials to hold for a whole run. A function may write its next ones over the same arrays, as neurogym does."""
    return task if isinstance(task, Task) else copy.deepcopy(draw_trials(task, rng, n_trials))


def first_part(task: Task) -> Task:
    """Enough of the trials to judge a network by, in a fraction of the time that training on them all took."""
    counted = np.arange(task.n_trials) if task.mask is None else np.flatnonzero(task.mask.any(axis=(0, 2)))
    chosen = counted[: max(_ENOUGH_STEPS // task.n_steps, 1)]
    if len(chosen) == task.n_trials:
        return task
    stream = task.stream and replace(task.stream, lengths=tuple(task.stream.lengths[k] for k in chosen))
    return Task(*task.batch(chosen, task.n_steps), r0=None if task.r0 is None else task.r0[chosen], stream=stream)


def fitted(task: Task, net: CellNetwork, loss: Loss | None) -> Task:
    """The task with its text in the network's alphabet. It is refused if it does not fit the network or the loss."""
    if task.alphabet and task.alphabet != net.meaning.alphabet:
        task = _in_alphabet(task, net.meaning.alphabet)
    if isinstance(task.inputs, OneHot):
        require(net.meaning.tokens is not False, "the task's inputs are tokens, but the network was made for values")
        largest = task.inputs.tokens.max()
        sizes = f"the task has a token {largest}, but the network {net.n_inputs} tokens"
        require(largest < net.n_inputs, f"{sizes}; a Task's n_tokens says how many a new network gets")
    else:
        sizes = f"the task has {task.n_inputs} inputs, but the network has {net.n_inputs}"
        require(task.n_inputs == net.n_inputs, sizes)
        finite_array("inputs", task.inputs, net.dtype)
    if loss is not None:
        require_loss_fits(loss, task.targets, task.mask, net.n_outputs)
    if task.stream:
        require_steps(net, "running on a stream")
    finite_array("targets", task.targets, net.dtype)
    checked_start(net, task.n_trials, task.r0)
    return task


def batch_for(net: CellNetwork, task: Task, trials: Array | slice, n_steps: int, **others: Any) -> Batch:
    """Some trials of a task that has been `fitted`, as the network's methods take them."""
    u, target, mask = task.batch(trials, n_steps)
    if isinstance(u, OneHot):
        u = OneHot(u.tokens, net.n_inputs, net.dtype)  # these trials may lack the last tokens
    live = None if task.mask is None else live_steps(task.mask[:, trials])
    return Batch(
        u=at_every_step(net.inward(u).astype(net.dtype), n_steps),
        target=target.astype(net.dtype) if target.ndim == 3 else target,
        mask=None if mask is None else mask.astype(net.dtype),
        r0=None if task.r0 is None else checked_start(net, target.shape[1], task.r0[trials]),
        live=None if live is None else live[:n_steps],
        **others,
    )


def _forecast_inputs(inputs: Array, targets: Array) -> tuple[int, ...]:
    """For each series of targets, the series of inputs that it is one step ahead of, gaps aside."""
    following = inputs.reshape(len(inputs), -1)[1:].T
    found: list[int] = []
    for k, series in enumerate(np.ma.masked_invalid(targets.reshape(len(inputs), -1)[:-1].T)):
        candidates = np.roll(np.arange(len(following)), -k).tolist()  # input k is the likeliest
        found.append(next((i for i in candidates if np.ma.allequal(series, following[i])), -1))
        if found[-1] < 0:
            return ()
    return tuple(found)


def _from_text(inputs: Any, targets: Any, last: bool, others: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """Text as tokens. Targets that are text too share their alphabet."""
    also_targets = not last and all(isinstance(text, str) for text in targets)
    alphabet = "".join(sorted(set("".join([*inputs, *(targets if also_targets else ())]))))
    require(alphabet, "the text is empty")
    require(not others.keys() & {"n_tokens", "alphabet"}, "a str brings its own alphabet, so it takes no n_tokens")
    others = {"alphabet": alphabet, "n_tokens": len(alphabet), **others}
    if also_targets:
        targets = [tokens_of_text(text, alphabet) for text in targets]
        others = {"n_classes": len(alphabet), "spelled_targets": True, **others}
    return [tokens_of_text(text, alphabet) for text in inputs], targets, others


def _in_alphabet(task: Task, alphabet: str) -> Task:
    require(alphabet, "the task is text, but the network does not know which characters its tokens stand for")
    renumbered = tokens_of_text(task.alphabet, alphabet)
    changes: dict[str, Any] = {"inputs": renumbered[task.inputs.tokens], "n_tokens": len(alphabet)}  # type: ignore[attr-defined]
    if task.spelled_targets:
        changes |= {"targets": renumbered[task.targets], "n_classes": len(alphabet)}
    return replace(task, alphabet=alphabet, **changes)


def _checked_count(n_tokens: int) -> int:
    n_tokens = whole_number("n_tokens", n_tokens)
    require(n_tokens <= MAX_CLASSES, f"the inputs make {n_tokens:,} tokens, and the limit is {MAX_CLASSES:,}")
    return n_tokens


def _checked_inputs(inputs: Any, T: int, B: int, n_tokens: int | None) -> Array:
    if isinstance(inputs, OneHot):
        return one_hot("inputs", inputs.tokens, _checked_count(n_tokens or inputs.shape[-1]), np.float64)
    inputs = finite_array("inputs", inputs)
    may_be_tokens = inputs.dtype.kind in "iu" and inputs.shape in ((T, B), (T, B, 1))
    if n_tokens is not None:
        needed = f"with n_tokens, inputs must be integers of ({T}, {B}), not {inputs.dtype} of {inputs.shape}"
        require(may_be_tokens, needed)
    elif may_be_tokens and (inputs.ndim == 3 or T == B):
        require(inputs.min() < 0, f"inputs holds integers of {inputs.shape}; {TOKENS_OR_NUMBERS}")
        return inputs
    if not may_be_tokens:
        return inputs
    n_tokens = _checked_count(int(inputs.max(initial=0)) + 1 if n_tokens is None else n_tokens)
    return one_hot("inputs", inputs.reshape(T, B), n_tokens, np.float64)


def _refuse_unequal_lengths(name: str, value: Any) -> None:
    if isinstance(value, list | tuple):
        lengths = {len(entry) for entry in value if isinstance(entry, list | tuple) or np.ndim(entry)}
        require(len(lengths) <= 1, f"{name} lists arrays of unequal length; for a list of trials use Task.from_trials")


def _one_trial(inputs: Any, targets: Any, mask: Any, last: bool) -> tuple[Array, Array, Array]:
    """The three arrays of one trial, checked, as a batch of one."""
    inputs = finite_array("inputs", inputs)
    require(inputs.ndim in (1, 2), f"inputs has shape {inputs.shape}, not (steps,) or (steps, inputs)")
    require(inputs.size, "it is empty")
    n_steps = len(inputs)
    if inputs.dtype.kind in "fb":
        inputs = inputs.reshape(n_steps, -1)
    if last:
        require(np.ndim(targets) < 2, "with last=True, its target must be one label, value or row of values")
        targets = np.ma.asarray(targets)[None].repeat(n_steps, axis=0)
        mask = np.multiply.outer(np.arange(n_steps) == n_steps - 1, 1.0 if mask is None else mask)
    hint = "; for one target a trial, pass last=True" * (np.ndim(targets) == 0)
    require(np.shape(targets)[:1] == (n_steps,), f"targets must have {n_steps} steps like inputs{hint}")
    targets = np.ma.asarray(targets)
    if targets.ndim == 1 and targets.dtype.kind in "fb":  # values get an axis for their output, and truths are labels
        targets = targets[:, None] if targets.dtype.kind == "f" else targets.astype(int)
    mask = finite_array("mask", np.ones(n_steps) if mask is None else mask)
    require(mask.ndim, "mask must hold a weight for each step")
    targets, mask = checked_targets("targets", targets[:, None], mask[:, None])
    return inputs[:, None], targets, mask


def _side_by_side(name: str, trials: Sequence[Array]) -> Array:
    widths = {trial.shape[2:] for trial in trials}
    require(len(widths) == 1, f"the trials' {name} differ in width: {sorted(widths)}")
    n_steps = max(map(len, trials))
    joined = np.zeros((n_steps, len(trials), *widths.pop()), np.result_type(*{trial.dtype for trial in trials}))
    for k, trial in enumerate(trials):
        joined[: len(trial), k] = trial[:, 0]
    return joined
