"""The gradient checker. It knows no model."""
