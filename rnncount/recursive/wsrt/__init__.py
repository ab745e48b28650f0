"""The Weakly Supervised Recursive Transformer."""
