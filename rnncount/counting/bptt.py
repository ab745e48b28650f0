"""The import path that the first release showed. The code to read is in `rnncount/rnn/bptt.py`."""

from rnncount.rnn.bptt import (
    Adjoints,
    Trace,
    backward,
    forward,
    gradients,
    loss_and_gradients,
    share_of_step,
    simulate,
    squared_error,
)

__all__ = [
    "Adjoints",
    "Trace",
    "backward",
    "forward",
    "gradients",
    "loss_and_gradients",
    "share_of_step",
    "simulate",
    "squared_error",
]
