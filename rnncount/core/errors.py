"""The two ways in which work stops on purpose, the commonest checks of an argument, and where an error arose."""

import math
import numbers
import traceback

_NUMPY_DISPATCH = "<__array_function__ internals>"  # before NumPy 1.25, calls pass through code that is in no module


class InputError(ValueError):
    """An argument, setting or file cannot be used. The message names the cause. The command line exits with 2.

    >>> import rnncount as rc
    >>> rc.Settings(epochs=0)
    Traceback (most recent call last):
    rnncount.core.errors.InputError: epochs must be at least 1, not 0
    """


class DivergenceError(ArithmeticError):
    """A simulation or a training run left the finite numbers. The command line exits with 1.

    >>> import rnncount as rc
    >>> rc.simulate(rc.Network(W=[[1e6]], W_in=[[1.0]], W_fb=[[0.0]], W_out=[[1.0]]), [[1]], 200)
    Traceback (most recent call last):
    rnncount.core.errors.DivergenceError: the activity overflowed float64: the network is unstable on these inputs
    """


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def non_negative(name: str, value: object) -> float:
    valid = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
    require(valid, f"{name} must be a finite number of 0 or more, not {value!r}")
    return float(value)  # type: ignore[arg-type]


def whole_number(name: str, value: object) -> int:
    valid = isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1
    require(valid, f"{name} must be a whole number of 1 or more, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def lines_outside(error: Exception, *packages: str) -> list[traceback.FrameSummary]:
    """The lines that led to `error`, the innermost last, without those of NumPy and of `packages`."""
    calls = [
        (frame, number)
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").split(".")[0] not in ("numpy", *packages)
        and frame.f_code.co_filename != _NUMPY_DISPATCH
    ]
    return traceback.StackSummary.extract(calls)
