"""Writes a tiny RNN and its half-way checkpoint into tests/data/format<N>, once for each format version.

They use what the newest format added. Never replace a released version's fixtures: they stand for users' files.
"""

from pathlib import Path

import rnncount as rc
from rnncount.core.modelfile import FORMAT_VERSION, write_model
from rnncount.counting.task import counting_task
from rnncount.rnn.trainer import Trainer
from rnncount.rnn.training import make_plan

folder = Path(__file__).parent.parent / "tests" / "data" / f"format{FORMAT_VERSION}"
folder.mkdir()
settings = rc.Settings(
    n_neurons=5, dt_ms=50, tonic_std=0.5, stages=(1, 2), epochs=2, activation="tanh", output_bias=True, tau_max_ms=200
)
trainer = Trainer(make_plan(settings, counting_task(settings), about={"task": "counting"}))
for index in range(4):
    if index == 2:
        write_model(folder / "counting-checkpoint.npz", {**trainer.meta(), "rounds_done": 2}, trainer.state())
    trainer.advance(index)
rc.save(trainer.result().network, folder / "counting-model.npz")
print(f"Wrote {folder}")
