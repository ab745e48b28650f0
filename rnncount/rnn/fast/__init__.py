"""The tuned paths. Each computes the same function as `bptt.py`."""
