"""Analyses of any network. Each takes arrays and returns a frozen dataclass; none prints or draws."""
