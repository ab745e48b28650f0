"""The counting RNN: an excitatory-inhibitory rate network that adds by counting."""
