"""The backward pass with some of its paths through time left out."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.batch import Trace
from rnncount.rnn.bptt import Adjoints
from rnncount.rnn.network import Network

PATHS = ("leak", "recurrent", "feedback")


@dataclass(frozen=True)
class Cuts:
    """The forward pass keeps every path, so the loss and its finite differences stay as they were."""

    paths: tuple[str, ...] = ()
    window: int = 0  # above 0, all paths into steps `window`, 2·`window`, … are cut too

    def is_cut(self, path: str, t: int) -> bool:
        """Whether the edge of this path from step t − 1 into step t carries no adjoint."""
        return path in self.paths or (self.window > 0 and t % self.window == 0)

    def backward(self, net: Network, trace: Trace, dL_dy_direct: Array) -> Adjoints:
        """`bptt.backward`, with a switch on each of the three terms that come from the next step."""
        alpha = net.alpha
        adjoints = Adjoints(np.empty_like(trace.r), np.empty_like(trace.y), np.empty_like(trace.r))
        dL_dr = dL_dh = np.zeros_like(trace.r[0])
        for t in reversed(range(len(trace.r))):
            leak, recurrent, feedback = (not self.is_cut(path, t + 1) for path in PATHS)
            dL_dy = dL_dy_direct[t] + feedback * dL_dh @ net.W_fb
            dL_dr = dL_dy @ net.W_out + leak * (1 - alpha) * dL_dr + recurrent * dL_dh @ net.W
            dL_dh = alpha * dL_dr * trace.gate[t]
            adjoints.dL_dy[t], adjoints.dL_dr[t], adjoints.dL_dh[t] = dL_dy, dL_dr, dL_dh
        return adjoints
