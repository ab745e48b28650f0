"""Other ways to get the gradient. Each takes a network and a batch, and returns the loss and the gradients."""
