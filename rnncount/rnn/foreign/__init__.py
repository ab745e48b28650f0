"""Networks that were trained elsewhere: PyTorch's and PsychRNN's files, read with neither."""
