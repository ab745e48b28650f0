"""How a pair of operands is written on the network's input lines."""

import numpy as np

from rnncount.core.arrays import Array
from rnncount.core.errors import require
from rnncount.counting.settings import Settings

_LOG_SCALE = 9 / np.log(10)  # 0 and 9 stay where they are, so that only the spacing differs from the scalar code


def scalar(n: Array, settings: Settings) -> Array:
    """One line, which carries the number itself."""
    return n


def logarithmic(n: Array, settings: Settings) -> Array:
    """One line, on which large numbers lie closer together."""
    return _LOG_SCALE * np.log1p(n)


def tuning(n: Array, settings: Settings) -> Array:
    """Line k prefers the number k, and its response falls off as a Gaussian on a logarithmic axis."""
    preferred = np.arange(1, settings.code_max + 1)
    distance = (np.log1p(n) - np.log1p(preferred)) / settings.tuning_width
    return np.exp(-(distance**2) / 2)


def thermometer(n: Array, settings: Settings) -> Array:
    """The first n lines are on. A fraction turns the next one partly on."""
    return np.clip(n - np.arange(settings.code_max), 0, 1)


CODES = {"scalar": scalar, "log": logarithmic, "tuning": tuning, "thermometer": thermometer}


def encode(u: Array, settings: Settings) -> Array:
    """Pairs [L, R], (B, 2), as inputs, (B, I): the lines of L, and then those of R.

    >>> encode(np.array([[3, 1]]), Settings(operand_code="thermometer")).tolist()
    [[1, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0]]
    """
    code = settings.operand_code
    require(code == "scalar" or u.min() >= 0, f"the {code} code has no negative numbers, such as {u.min():g}")
    require(
        u.max() <= settings.largest_operand,
        f"this {code} code has lines for numbers up to code_max = {settings.code_max}, so it cannot show {u.max():g}",
    )
    return CODES[code](u[..., None], settings).reshape(len(u), -1)
