"""Networks that were trained elsewhere: the files of Keras, PyTorch and PsychRNN, read with none of them."""
