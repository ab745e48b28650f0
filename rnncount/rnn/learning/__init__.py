"""Other ways to get the gradient. Each takes a network and a batch, and returns the loss and the gradients."""

from typing import Any

from rnncount.rnn.learning import checkpointed, local, rtrl, truncated

METHODS: dict[str, Any] = {
    "truncated": truncated.loss_and_gradients,
    "checkpointed": checkpointed.loss_and_gradients,
    "rtrl": rtrl.loss_and_gradients,
    "local": local.loss_and_gradients,
}
