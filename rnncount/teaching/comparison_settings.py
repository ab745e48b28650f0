"""The network on which the methods are compared. This file needs no NumPy, so that `--help` is quick."""

from rnncount.settings import Settings

# Small and coarse, so that even RTRL trains in seconds. A count is two steps.
SETTINGS = Settings(
    n_neurons=16,
    dt_ms=50,
    stages=(2, 4, 6, 10),
    epochs=60,
    batch_size=15,
    learning_rate=0.01,
    cosine_decay=True,
    keep="last",
)
