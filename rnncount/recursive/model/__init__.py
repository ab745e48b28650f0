"""The encoder-decoder, with each backward pass beside its forward pass."""
