"""One call of a student's backward pass, beside the right answer."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rnncount.core.arrays import Array, Params, real_array
from rnncount.core.errors import require
from rnncount.rnn import bptt
from rnncount.rnn.losses import squared_error
from rnncount.rnn.network import Network
from rnncount.teaching.problems import FrozenProblem

Backward = Callable[..., Any]


class Attempt:
    """`theirs` and `right` are the gradients on `problem`, and `wrong` names the arrays in which they differ."""

    def __init__(self, backward: Backward, problem: FrozenProblem) -> None:
        self.problem = problem
        self.trace = problem.trace(problem.net.params)
        self.theirs = self.again(backward, problem.net)
        self.adjoints = bptt.backward(problem.net, self.trace, squared_error(self.trace.y, problem.target)[1])
        self.right = bptt.gradients(problem.net, problem.u, self.trace, self.adjoints)
        self.wrong = [name for name in self.right if not agree(self.theirs[name], self.right[name])]

    def again(self, backward: Backward, net: Network) -> Params:
        """What `backward` gives for the same trace when it is handed `net`. It gets copies, which it may change."""
        result = backward(*copy.deepcopy((net, self.problem.u, self.trace, self.problem.target)))
        return checked_gradients(result, net.params)


def agree(found: Array, expected: Array) -> bool:
    return bool(np.abs(found - expected).max() <= 1e-6 * np.abs(expected).max() + 1e-14)


def checked_gradients(result: Any, params: Params) -> Params:
    """`result` as a dict with an array for each of `params`, or else a message that says what to return."""
    require(isinstance(result, Mapping), f"the backward pass must return a dict of arrays, not {type(result).__name__}")
    require(set(result) == set(params), f"the gradients must have the keys {list(params)}, not {list(result)}")
    grads = {name: real_array(f"the gradient of {name}", result[name]) for name in params}
    for name, weights in params.items():
        shape = grads[name].shape
        problem = f"the gradient of {name} has shape {shape}, but {name} has shape {weights.shape}"
        require(
            shape == weights.shape or shape != weights.T.shape,
            f"{problem}: it is transposed. Its rows belong to what {name} feeds, and its columns to what it reads",
        )
        require(shape == weights.shape, f"{problem}. Sum it over the steps and the trials")
    return grads
