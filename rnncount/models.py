"""Saving and loading a model of any kind."""

from rnncount.core.errors import InputError
from rnncount.core.files import PathLike
from rnncount.core.modelfile import read_model
from rnncount.recursive.model.transformer import Transformer
from rnncount.recursive.storage import save_transformer, transformer_from_file
from rnncount.rnn.network import Network
from rnncount.rnn.storage import network_from_file, save_network


def load(model: PathLike) -> Network | Transformer:
    """Open a model file, a checkpoint, a run's folder or a pretrained name. Nothing is ever unpickled.

    >>> load("paper").n_neurons
    100
    """
    file = read_model(model)
    return network_from_file(file) if file.meta["kind"] == "counting" else transformer_from_file(file)


def save(model: Network | Transformer, path: PathLike) -> None:
    """Write `model` to exactly `path`, atomically, replacing any file that is there.

    >>> import tempfile
    >>> import rnncount as rc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rc.save(rc.load("paper"), f"{folder}/mine.npz")
    ...     rc.load(f"{folder}/mine.npz").n_neurons
    100
    """
    if isinstance(model, Network):
        save_network(model, path)
    elif isinstance(model, Transformer):
        save_transformer(model, path)
    else:
        raise InputError(f"save takes a model and then a path, but the model is a {type(model).__name__}")
