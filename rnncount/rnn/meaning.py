"""What a network's inputs and answers mean to its user. It is saved with the network, so nothing has to be guessed."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array, finite_array
from rnncount.core.errors import require
from rnncount.core.settings import require_known
from rnncount.rnn.losses import ANSWERS


@dataclass(frozen=True, eq=False)
class Units:
    """The cell sees (u − input_mean) / input_spread, and the user sees y·output_spread + output_mean.

    Each is one number for every input or output. A side that is not scaled has None for both.
    """

    input_mean: Array | None = None
    input_spread: Array | None = None
    output_mean: Array | None = None
    output_spread: Array | None = None

    def __post_init__(self) -> None:
        for name, values in vars(self).items():
            if values is not None:
                object.__setattr__(self, name, finite_array(name, values, np.float64))
        for mean, spread in ((self.input_mean, self.input_spread), (self.output_mean, self.output_spread)):
            paired = mean is spread if mean is None or spread is None else mean.shape == spread.shape and spread.all()
            require(paired, "each mean of a network's units needs a spread, which is not 0")

    def inward(self, u: Array) -> Array:
        return u if self.input_mean is None else (u - self.input_mean) / self.input_spread

    def outward(self, y: Array) -> Array:
        if self.output_mean is None:
            return y
        return (y * self.output_spread + self.output_mean).astype(y.dtype)


@dataclass(frozen=True)
class Meaning:
    tokens: bool | None = None  # whether the inputs are tokens; None if that was never recorded
    answer: str = "y"  # what `predict` makes of y: "y", "softmax", "sigmoid" or "exp"
    last: bool = False  # it was made to answer at each trial's last step only
    shape: tuple[int, ...] = ()  # if not empty, the shape into which each answer is put
    alphabet: str = ""  # the characters that its tokens stand for
    units: Units | None = None

    def __post_init__(self) -> None:
        require_known("answer", self.answer, ("y", *ANSWERS.values()))
        object.__setattr__(self, "shape", tuple(self.shape))

    def require_fits(self, n_inputs: int, n_outputs: int) -> None:
        units = self.units or Units()
        for mean, size in ((units.input_mean, n_inputs), (units.output_mean, n_outputs)):
            require(mean is None or mean.shape == (size,), "the network's units do not fit its sizes")
        require(not self.shape or np.prod(self.shape) == n_outputs, f"{n_outputs} outputs do not fill {self.shape}")
        require(len(self.alphabet) in (0, n_inputs), f"{n_inputs} inputs do not fit the network's alphabet")
