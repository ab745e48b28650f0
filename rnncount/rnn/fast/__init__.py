"""The function of `bptt.py`, made fast, for any activation. `kernel.py` is the way in."""
