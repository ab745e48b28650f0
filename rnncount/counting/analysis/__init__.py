"""Analyses of a counting network. Each returns a frozen dataclass, and none prints or draws."""
