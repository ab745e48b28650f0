"""The adjoint against lag in a random network, as its recurrent gain grows."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array
from rnncount.rnn.network import Network
from rnncount.teaching.credit import adjoints_of_last_readout

GAINS = np.arange(31) / 10
ACTIVATIONS = ("linear", "tanh")
N_NEURONS = 100
LONGEST_LAG = 40
_TRIALS = 64  # with 8, chance turns the verdict on tanh back and forth as the gain rises
MARGIN = 10  # an adjoint within this factor of its first size has neither vanished nor exploded


@dataclass(frozen=True)
class Curve:
    size: Array  # at each lag, as a multiple of the size at lag 0

    @property
    def factor(self) -> float:
        """What one step back multiplies the size by, as a geometric mean."""
        return float(self.size[-1] ** (1 / LONGEST_LAG))

    @property
    def verdict(self) -> str:
        if self.size[-1] < 1 / MARGIN:
            return "vanishes"
        return "explodes" if self.size[-1] > MARGIN else "survives"


def random_network() -> Network:
    """At a gain of 1, its slowest mode just makes up for the leak. α is 0.5, and there is no input or feedback.

    The readout reads that mode alone. A random one would also start faster modes, whose decay would hide the balance.
    """
    rng = np.random.default_rng(0)
    W = rng.normal(size=(N_NEURONS, N_NEURONS))
    eigenvalues, left_vectors = np.linalg.eig(W.T)
    slowest = eigenvalues.real.argmax()  # with this seed it is real
    W /= eigenvalues[slowest].real
    W_out = left_vectors[None, :, slowest].real
    absent = np.zeros((N_NEURONS, 1))
    return Network(W=W, W_in=absent, W_fb=absent, W_out=W_out, dt_ms=50)


def adjoint_by_lag(net: Network, gain: float, activation: str) -> Curve:
    r0 = np.random.default_rng(1).uniform(-1, 1, (_TRIALS, N_NEURONS))
    no_input = np.zeros((_TRIALS, 1))
    no_noise = np.zeros((LONGEST_LAG + 1, _TRIALS, N_NEURONS))
    adjoints = adjoints_of_last_readout(net.replace(W=gain * net.W, activation=activation), no_input, no_noise, r0)
    lengths = np.linalg.norm(adjoints.dL_dr[::-1], axis=2)
    size = np.exp(np.log(lengths).mean(axis=1))  # a plain mean would follow the one trial that explodes most
    return Curve(size / size[0])
