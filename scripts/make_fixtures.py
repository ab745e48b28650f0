"""Writes a tiny RNN and its half-way checkpoint into tests/data/format<N>, once for each format version.

They use what the newest format added. Never replace a released version's fixtures: they stand for users' files.
"""

from pathlib import Path

import rnncount as rc
from rnncount.core.modelfile import FORMAT_VERSION, write_model
from rnncount.rnn.trainer import Trainer
from rnncount.training import plan_run

folder = Path(__file__).parent.parent / "tests" / "data" / f"format{FORMAT_VERSION}"
folder.mkdir()
settings = rc.Settings(cell="lstm", layers=2, n_neurons=3, learn_start=True, dt_ms=50, stages=(1, 2), epochs=2)
trainer = Trainer(plan_run(settings))
for index in range(4):
    if index == 2:
        write_model(folder / "cell-checkpoint.npz", {**trainer.meta(), "rounds_done": 2}, trainer.state())
    trainer.advance(index)
rc.save(trainer.result().network, folder / "cell-model.npz")
print(f"Wrote {folder}")
