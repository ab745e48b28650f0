"""Saving and loading a model of any kind."""

from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.modelfile import read_model
from rnncount.recursive.model.transformer import Transformer, save_transformer, transformer_from_file
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.network import CellNetwork
from rnncount.rnn.storage import network_from_file, save_network


def load(model: PathLike, *, cell: Cell | None = None) -> CellNetwork | Transformer:
    """Open a model file, a checkpoint, a run's folder or a pretrained name. Nothing is ever unpickled.

    A file holds no code, so a network with a cell of your own needs that `cell` passed in.

    >>> load("paper").n_neurons
    100
    """
    file = read_model(model)
    if file.meta["kind"] == "rnn":
        return network_from_file(file, cell)
    require(cell is None, f"{file.path} holds a transformer, which has no use for a cell")
    return transformer_from_file(file)


def save(model: CellNetwork | Transformer, path: PathLike) -> None:
    """Write `model` to exactly `path`, atomically, replacing any file that is there.

    >>> import tempfile
    >>> import rnncount as rc
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     rc.save(rc.load("paper"), f"{folder}/mine.npz")
    ...     rc.load(f"{folder}/mine.npz").n_neurons
    100
    """
    if isinstance(model, CellNetwork):
        save_network(model, path)
    elif isinstance(model, Transformer):
        save_transformer(model, path)
    else:
        raise InputError(f"save takes a model and then a path, but the model is a {type(model).__name__}")
