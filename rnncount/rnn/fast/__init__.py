"""Tuned twins of the readable code: `kernel.py` of the rate network, `gated.py` and `currents.py` of other cells."""
