"""Limits on sizes and time steps. They are checked before any memory is taken."""

import math
import numbers

from rnncount.core.errors import require
from rnncount.core.memory import require_memory

MAX_NEURONS = 4096
MAX_STEPS = 1_000_000
MAX_STATES = 500_000_000  # steps × trials × neurons held in memory at once
_SURELY_FITS = 10**8  # bytes; asking the system costs more than a small simulation


def non_negative(name: str, value: object) -> float:
    valid = isinstance(value, numbers.Real) and 0 <= float(value) < math.inf
    require(valid, f"{name} must be a finite number of 0 or more, not {value!r}")
    return float(value)  # type: ignore[arg-type]


def whole_number(name: str, value: object) -> int:
    valid = isinstance(value, numbers.Integral) and not isinstance(value, bool) and int(value) >= 1
    require(valid, f"{name} must be a whole number of 1 or more, not {value!r}")
    return int(value)  # type: ignore[call-overload]


def check_time_step(name: str, dt_ms: float, tau_ms: float) -> None:
    require(dt_ms > 0, f"{name} must be above 0, not {dt_ms:g}")
    require(dt_ms <= tau_ms, f"{name} = {dt_ms:g} is above tau_ms = {tau_ms:g}, so Euler steps would overshoot")


def steps_in(name: str, duration_ms: float, dt_ms: float) -> int:
    """The number of Euler steps in a duration, which must be whole."""
    steps = duration_ms / dt_ms
    require(steps >= 0, f"{name} must be a time of 0 ms or more, not {duration_ms:g}")
    require(steps <= MAX_STEPS, f"{name} = {duration_ms:g} ms takes {steps:,.0f} steps, and the limit is {MAX_STEPS:,}")
    require(
        math.isclose(steps, round(steps), rel_tol=1e-9),
        f"a time step of {dt_ms:g} ms does not divide {name} = {duration_ms:g} ms",
    )
    return round(steps)


def check_size(n_steps: int, n_trials: int, width: int, of: str = "neurons") -> None:
    """Refuse an array of (steps, trials, width) that is too large. `of` says what its last axis counts."""
    require(n_steps <= MAX_STEPS, f"{n_steps:,} steps were asked for, and the limit is {MAX_STEPS:,}")
    require(
        n_steps * n_trials * width <= MAX_STATES,
        f"{n_steps:,} steps x {n_trials:,} trials x {width:,} {of} is above the limit of {MAX_STATES:,} states",
    )


def check_states(n_steps: int, n_trials: int, n_neurons: int, bytes_each: int) -> None:
    """Refuse to hold every step of a batch if that is beyond the limit, or beyond this machine."""
    check_size(n_steps, n_trials, n_neurons)
    n_bytes = n_steps * n_trials * n_neurons * bytes_each
    if n_bytes > _SURELY_FITS:
        require_memory(n_bytes, f"holding {n_steps:,} steps of {n_trials:,} trials of {n_neurons:,} neurons")
