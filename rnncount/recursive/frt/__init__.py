"""The Forced Recursive Transformer."""
