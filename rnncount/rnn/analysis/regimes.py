"""Linear regimes: the set of active neurons at the end of each trial (equations 3 to 5)."""

from dataclasses import dataclass

import numpy as np

from rnncount.core.arrays import Array


@dataclass(frozen=True)
class Regimes:
    active: Array  # (B, N)
    label: Array  # (B,) one for each distinct set; 0 is the dominant one
    distance: Array  # (B,) neurons that differ from the dominant set
    seen_in_training: Array  # (B,) some training problem ends in the same set


def regimes(active: Array, trained: Array) -> Regimes:
    """`active` comes from the sign of the drive: a silent neuron's rate decays, but never reaches zero.

    The dominant set is the commonest among the training problems. Ties go to the set that occurs first.
    """
    sets, first, which = np.unique(active, axis=0, return_index=True, return_inverse=True)
    which = which.ravel()
    in_training = np.bincount(which[trained], minlength=len(sets))
    order = np.lexsort((first, -in_training if trained.any() else -np.bincount(which)))
    distance = (active != sets[order[0]]).sum(axis=1)
    return Regimes(active, np.argsort(order)[which], distance, in_training[which] > 0)
