"""From a chain of another framework's layers to a network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rnncount.core.arrays import Params, finite_array
from rnncount.core.errors import require
from rnncount.rnn.cells import Dense, Pointwise, Stack, TiedStack
from rnncount.rnn.cells.cell import Cell
from rnncount.rnn.cells.stack import with_prefix
from rnncount.rnn.meaning import Meaning
from rnncount.rnn.network import CellNetwork

LINEAR = "linear map"
ANSWERS = ("softmax", "sigmoid", "exp")  # at the end of a chain, `predict` applies these, and y is what they take


class Link(NamedTuple):
    """A layer. `cell` may also be LINEAR or an activation's name, whose cell depends on its neighbours."""

    label: str  # its name in the file
    cell: Any
    names: dict[str, str] = {}  # our name for each array, and the file's
    n_in: int | None = None  # None if it takes any number
    n_out: int | None = None


def joined(layers: Sequence[Link], stack: type[Stack] = Stack) -> Link:
    """The layers as one cell. A linear map and the activation after it become one `Dense`."""
    cells: list[Cell] = []
    names: list[dict[str, str]] = []
    for before, layer in zip([None, *layers], layers):
        if layer.cell == LINEAR:
            cells.append(Dense(layer.n_out, bias="b" in layer.names))  # type: ignore[arg-type]
        elif isinstance(layer.cell, Cell):
            cells.append(layer.cell)
        else:
            require(layer.cell not in ("softmax", "exp"), f"the {layer.cell} of {layer.label!r} can only come last")
            require(before, f"the activation {layer.label!r} cannot come first")
            if before and before.cell == LINEAR:
                cells[-1] = Dense(cells[-1].n_out, layer.cell, bias="b" in before.names)
                continue
            cells.append(Pointwise(cells[-1].n_out, layer.cell))
        names.append(layer.names)
    if len(cells) == 1:
        return Link(layers[0].label, cells[0], names[0], layers[0].n_in, cells[0].n_out)
    return Link(layers[0].label, stack(*cells), numbered(names), layers[0].n_in, cells[-1].n_out)


def numbered(by_layer: list[dict[str, str]]) -> dict[str, str]:
    return {ours: theirs for k, names in enumerate(by_layer) for ours, theirs in with_prefix(k, names).items()}


def require_fit(layers: Sequence[Link]) -> None:
    sized = [layer for layer in layers if layer.n_in]
    for giver, taker in zip(sized, sized[1:]):
        gives = f"{giver.label!r} gives {giver.n_out}"
        require(giver.n_out == taker.n_in, f"{taker.label!r} takes {taker.n_in} inputs, but {gives}")


def network_of(
    layers: Sequence[Link], arrays: Params, imported: dict[str, Any], tied: bool = False, **known: Any
) -> CellNetwork:
    """A last linear map becomes the readout. If `tied`, it is also the first layer's table. `known` is of Meaning."""
    require_fit(layers)
    layers = list(layers)
    answer = layers.pop().cell if layers[-1].cell in ANSWERS else "y"
    readout = layers.pop().names if layers[-1].cell == LINEAR else {}
    whole = joined(layers, TiedStack if tied else Stack)
    names = whole.names | {f"{ours}_out": theirs for ours, theirs in readout.items()}
    params = {ours: finite_array(theirs, arrays[theirs]) for ours, theirs in names.items()}
    if tied:
        del params["0.table"]
    meaning = Meaning(tokens=any(name.endswith("table") for name in names), answer=answer, **known)
    provenance = {"imported": {**imported, "names": names}}
    return CellNetwork(whole.cell, params, n_inputs=whole.n_in, provenance=provenance, meaning=meaning)
