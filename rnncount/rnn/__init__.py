"""The RNN engine. It knows no task."""
