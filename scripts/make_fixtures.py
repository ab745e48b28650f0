"""Writes a tiny model and a half-way checkpoint of each kind into tests/data/format<N>, once for each format version.

Never replace a released version's fixtures: they stand for the files that users have saved.
"""

from pathlib import Path

import rnncount as rc
from rnncount.core.modelfile import FORMAT_VERSION, write_model
from rnncount.recursive.frt.training import FrtTrainer
from rnncount.recursive.settings import FrtSettings, WsrtSettings
from rnncount.recursive.wsrt.training import WsrtTrainer
from rnncount.rnn.training import CountingTrainer

folder = Path(__file__).parent.parent / "tests" / "data" / f"format{FORMAT_VERSION}"
folder.mkdir()
tiny = {
    "width": 4,
    "heads": 2,
    "feed_forward": 4,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "steps": 4,
    "batch_size": 2,
}
trainers = {
    "counting": CountingTrainer(rc.Settings(n_neurons=5, dt_ms=50, tonic_std=0.5, stages=(1, 2), epochs=2)),
    "frt": FrtTrainer(FrtSettings(**tiny)),
    "wsrt": WsrtTrainer(WsrtSettings(**tiny)),
}
for kind, trainer in trainers.items():
    for index in range(4):
        if index == 2:
            write_model(folder / f"{kind}-checkpoint.npz", {**trainer.meta(), "rounds_done": 2}, trainer.state())
        trainer.advance(index)
    rc.save(trainer.result().network if kind == "counting" else trainer.model, folder / f"{kind}-model.npz")
print(f"Wrote {folder}")
