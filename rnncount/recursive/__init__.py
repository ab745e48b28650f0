"""The recursive transformers, which solve a long sum one reduction at a time."""
