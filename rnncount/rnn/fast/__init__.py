"""Tuned twins of the readable code: `kernel.py` of `bptt.py`, and `gated.py` of the GRU and the LSTM."""
