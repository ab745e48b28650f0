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
settings = rc.Settings(n_neurons=3, learn_start=True, standardise=True, dt_ms=50, stages=(1, 2), epochs=2, grace_ms=50)
trainer = Trainer(plan_run(settings))
done = 0
while done < trainer.rounds:
    done += trainer.advance(done) is not None
    if (done, trainer.place.batch) == (2, 2):  # in the middle of an epoch
        write_model(folder / "rnn-checkpoint.npz", {**trainer.meta(), "rounds_done": done}, trainer.state())
rc.save(trainer.result().network, folder / "rnn-model.npz")
print(f"Wrote {folder}")
