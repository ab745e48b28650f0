"""The shipped cells. Each is one step and its backward pass, written as a user's own `rnncount.Cell` would be.

>>> import rnncount as rc
>>> rc.cells.Stack(rc.cells.LSTM(8), rc.cells.GRU(4)).n_state
20
"""

from typing import Any

from rnncount.rnn.cells.current import Current
from rnncount.rnn.cells.dense import Dense, Norm, Pointwise
from rnncount.rnn.cells.elman import Elman
from rnncount.rnn.cells.embedding import Embedding
from rnncount.rnn.cells.gru import GRU
from rnncount.rnn.cells.keras import KerasGRU, KerasLSTM, KerasRNN
from rnncount.rnn.cells.lstm import LSTM
from rnncount.rnn.cells.rate import Rate
from rnncount.rnn.cells.stack import Bidirectional, Masked, Stack, TiedStack

__all__ = ["Rate", "Elman", "GRU", "LSTM", "Current", "Embedding", "Stack"]
__all__ += ["Dense", "Pointwise", "Norm", "Bidirectional", "Masked", "TiedStack", "KerasRNN", "KerasGRU", "KerasLSTM"]
SHIPPED: dict[str, Any] = {
    "rate": Rate,
    "elman": Elman,
    "gru": GRU,
    "lstm": LSTM,
    "current": Current,
    "embedding": Embedding,
    "stack": Stack,
    "dense": Dense,
    "pointwise": Pointwise,
    "norm": Norm,
    "bidirectional": Bidirectional,
    "masked": Masked,
    "tied-stack": TiedStack,
    "keras-rnn": KerasRNN,
    "keras-gru": KerasGRU,
    "keras-lstm": KerasLSTM,
}
