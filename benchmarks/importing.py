"""From a cold start: read a small network's file and run 32 short trials, here and in its framework.

It needs POSIX.
"""

import argparse
import statistics
from importlib.resources import files
from pathlib import Path

from timing import installed, measured

FILES = {
    "pytorch": str(files("rnncount") / "pretrained" / "flip-flop.pt"),
    "keras": str(Path(__file__).parent.parent / "tests" / "data" / "keras" / "3.16.0" / "forecast.h5"),
}
N_STEPS = {"pytorch": 120, "keras": 5}  # a Keras model fixes its own
OURS = """
import sys
import numpy as np
import rnncount as rc
net = rc.from_{}(sys.argv[1])
print(rc.predict(net, np.full((32, {}, 3), 0.5), trials_first=True, last=True).sum())
"""
KERAS = """
import os, sys
os.environ["KERAS_BACKEND"] = "{}"
import keras
import numpy as np
model = keras.models.load_model(sys.argv[1], compile=False)
print(model.predict(np.full((32, 5, 3), 0.5), verbose=0).sum())
"""
PYTORCH = """
import sys
import torch
model = torch.nn.ModuleDict({"gru": torch.nn.GRU(3, 16), "readout": torch.nn.Linear(16, 3)})
model.load_state_dict(torch.load(sys.argv[1])["model"])
with torch.no_grad():
    print(model.readout(model.gru(torch.full((120, 32, 3), 0.5))[0])[-1].sum().item())
"""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    contenders = {f"from_{name}": ["-c", OURS.format(name, N_STEPS[name]), file] for name, file in FILES.items()}
    if installed("torch"):
        contenders["PyTorch"] = ["-c", PYTORCH, FILES["pytorch"]]
    for backend in filter(installed, ("jax", "torch")) if installed("keras") else ():
        contenders[f"Keras on {backend}"] = ["-c", KERAS.format(backend), FILES["keras"]]
    rounds = [{name: measured(words) for name, words in contenders.items()} for _ in range(args.rounds)]

    for file in FILES.values():
        sums = [float(printed) for name, (printed, _) in rounds[0].items() if contenders[name][-1] == file]
        assert max(sums) - min(sums) < 1e-3, f"the outputs differ: {sums}"
    print(f"{'median (range)':<28}{'wall, s':>22}{'processor, s':>22}{'MB':>6}")
    for name in contenders:
        *times, megabytes = zip(*(found[name][1] for found in rounds))
        spreads = (f"{statistics.median(seconds):.2f} ({min(seconds):.2f}-{max(seconds):.2f})" for seconds in times)
        print(f"{name:<28}{''.join(f'{spread:>22}' for spread in spreads)}{statistics.median(megabytes):6.0f}")
