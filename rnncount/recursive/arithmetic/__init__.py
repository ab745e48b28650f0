"""Sums as text: tokens, parsing, generated problems and their right steps."""
