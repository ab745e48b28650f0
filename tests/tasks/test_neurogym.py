"""The docs' example, against the real package. It pins its own NumPy, so CI gives it an environment of its own."""

import re

import numpy as np
import pytest
from helpers import ROOT

import rnncount as rc

neurogym = pytest.importorskip("neurogym", reason="it needs the extra `neurogym`")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_network_learns_from_a_neurogym_data_set(monkeypatch):
    seeds = iter([0, 1000])

    class Seeded(neurogym.Dataset):
        def seed(self, seed=None):
            super().seed(next(seeds))

    monkeypatch.setattr(neurogym, "Dataset", Seeded)
    (example,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "training.md").read_text("utf-8"), re.DOTALL)
    names = {"np": np, "rc": rc}
    exec(example, names)
    inputs, labels = Seeded("PerceptualDecisionMaking-v0", {"dt": 100}, batch_size=1, seq_len=22 * 1000)()
    inputs = inputs.reshape(1000, 22, 3).swapaxes(0, 1)
    labels = labels.reshape(1000, 22).T

    def right_decisions(net):
        choices = rc.simulate(net, inputs, len(inputs), rng=0).y.argmax(axis=-1)
        return (choices == labels)[labels > 0].mean()

    untrained = rc.train(names["settings"].replace(epochs=1, learning_rate=1e-9), names["trials"]).network
    assert right_decisions(names["net"]) > 0.75
    assert right_decisions(untrained) < 0.6
